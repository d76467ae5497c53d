"""The report on a model that was trained from stations or traverses."""

from __future__ import annotations

import numpy as np

from ..analysis.marginal_effects import LATTICE, Intervention, frequent_changes
from ..models.change import Change
from ..models.methods.points.response import half_distance
from ..models.methods.points.spots import Status
from ..models.methods.points.training import TrainedPoints
from ..models.model import Model
from ..models.response import half_width
from ..models.support import SUPPORTED
from ..models.verdicts import by_width, judge, verdicts_explained
from ..outputs import PathLike
from ..rasters.earth import spatial_reference, transform_points
from ..rasters.grid import Window
from ..scenarios.regions import with_footprints
from ..text import tr
from . import page, points_figures
from .effect_figures import change_name, judged, leading
from .model import about_section, repeat_section, skill_section
from .page import Html
from .trust import model_verdict, scope_note

RADII = (50, 150, 500)  # m of the round sites in the table of effects
LISTED = 40  # sensors that were left out


def write_points_report(trained: TrainedPoints, path: PathLike) -> None:
    model = trained.model
    parts = [
        model_verdict(model, _reach_finding(trained)),
        scope_note(model),
        *_effect_section(model),
        page.heading(tr("How far it reaches")),
        points_figures.distance_figure(trained),
        *skill_section(model),
        points_figures.held_out_figure(trained),
        page.heading(tr("The network")),
        points_figures.network_figure(trained),
        *_left_out_section(trained),
        *_sites_section(trained),
        *about_section(model),
        *repeat_section(model),
    ]
    page.write_page(path, tr("Trained model: air temperature from stations or traverses"), parts, model.credits)


def _reach_finding(trained: TrainedPoints) -> str:
    model = trained.model
    if model.scores is None or not model.diagnostics.quotable.any():
        return ""
    period = int(np.argmax(model.scores.period_skill * model.diagnostics.quotable))
    metres = half_distance(trained.factors[period].weights[0], trained.fits[model.periods[period]].places.reaches)
    text = tr("About half of what land cover does to a place comes from the land within {metres:,.0f} m ({period}).")
    return text.format(metres=float(f"{metres:.2g}"), period=model.periods[period])


def _effect_section(model: Model) -> list[Html]:
    parts, changes = [page.heading(tr("What each change does"))], frequent_changes(model, model.support.events, 0, None)
    if not changes:
        return [*parts, page.paragraph(tr("The places differ too little for any change to get a number."))]
    rows = []
    for entry in (changes[index] for index in leading(model, changes)):
        for period, name in enumerate(model.periods):
            cells = [_site_effect(model, entry, period, radius) for radius in RADII]
            rows.append([change_name(model, entry), name, *cells])
    header = [tr("Change"), tr("Period")]
    header += [tr("Site {width:,} m wide").format(width=2 * radius) for radius in RADII]
    text = tr(
        "Air mixes, so a small site changes its own temperature much less than a large one does. These are the °C in "
        "the middle of a round site that is wholly converted, with their 95% intervals. The reverse change has the "
        "opposite effect."
    )
    veto = [page.paragraph(page.element("b", model.diagnostics.veto))] if model.diagnostics.veto else []
    return [*parts, *veto, page.paragraph(text), page.table(header, rows), page.paragraph(verdicts_explained())]


def _site_effect(model: Model, entry: Intervention, period: int, radius: float) -> Html:
    """As a scenario would give it, where the evidence for the change is nearest."""
    support, sizes = model.supports[period], np.array(model.grid.cell_size)
    if not support.known[entry[:2]]:
        return judged(page.number(None), 0)
    lattice = (np.indices((LATTICE, LATTICE)).reshape(2, -1).T + 0.5) * (model.grid.height, model.grid.width) / LATTICE
    old, new = (np.full(len(lattice), index) for index in entry[:2])
    middle = lattice[support.remoteness(old, new, *lattice.T).argmin()].astype(int)
    reach = int(radius / sizes.min()) + 1
    offsets = np.indices((2 * reach + 1,) * 2).reshape(2, -1).T - reach
    amounts = ((radius - np.hypot(*(offsets * sizes).T)) / sizes.mean() + 0.5).clip(0, 1)
    amounts *= min(np.pi * radius**2 / sizes.prod() / amounts.sum(), 1)
    rows, columns = (middle + offsets[amounts > 0]).T
    before = np.eye(len(model.legend))[np.full(len(rows), entry.old)]
    change = with_footprints(Change.single(rows, columns, before, *entry[:2], amounts[amounts > 0]), support.blur)
    estimate = model.effect(change, Window(int(middle[0]), int(middle[1]), 1, 1), period)[:, 0, 0]
    value, margin = estimate[0], half_width(estimate)
    within = np.mean(support.levels(change) == SUPPORTED)
    verdict = judge(model.diagnostics, by_width(np.array([value]), margin, margin), within, np.zeros(1))[period]
    return judged(page.interval(value, value - margin, value + margin), verdict)


def _left_out_section(trained: TrainedPoints) -> list[Html]:
    periods: dict[tuple[str, str], list[str]] = {}
    for row in trained.residuals:
        if row["status"] != Status.USED.value:
            periods.setdefault((row["station"], row["note"]), []).append(row["period"])
    if not periods:
        return [page.paragraph(tr("No station or ride was left out."))]
    rows = [[*key, ", ".join(dict.fromkeys(names))] for key, names in list(periods.items())[:LISTED]]
    text = tr("These were left out. The layer “Stations and their errors” lists them all.")
    return [page.paragraph(text), page.table([tr("Station or ride"), tr("Why"), tr("Periods")], rows)]


def _sites_section(trained: TrainedPoints) -> list[Html]:
    if not (sites := trained.site_rows):
        return []
    x, y = np.array([(site["x"], site["y"]) for site in sites]).T
    degrees = transform_points(trained.land.map_grid.wkt, spatial_reference("EPSG:4326").ExportToWkt(), x, y)
    rows = [
        [site["rank"], site["land"], page.number(north, 5), page.number(east, 5), page.percent(site["narrowing"] / 100)]
        for site, east, north in zip(sites, *degrees)
    ]
    text = tr(
        "Loggers at these places would narrow the intervals most. The last column is the expected gain from each "
        "together with those above it, over the whole area. Any safe, shaded spot with like surroundings does as well."
    )
    header = [tr("Site"), tr("Mostly"), tr("Latitude"), tr("Longitude"), tr("Intervals narrower by")]
    return [page.heading(tr("Where new loggers would teach most")), page.paragraph(text), page.table(header, rows)]
