"""The report on a model that was trained from stations or traverses, with its figures."""

from __future__ import annotations

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..analysis.marginal_effects import LATTICE, Intervention, frequent_changes
from ..models.change import Change
from ..models.methods.points.response import half_distance, part_within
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
from . import page
from .effect_figures import change_name, judged, leading
from .figures import DIVERGING, NO_DATA, SERIES, embedded, label, label_panels, new_figure, panels, symmetric_limit
from .model import about_section, repeat_section, skill_section
from .page import Html
from .trust import model_verdict, scope_note

RADII = (50, 150, 500)  # m of the round sites in the table of effects
LISTED = 40  # sensors that were left out
MARGIN = 700.0  # m of map around the network
LISTED_CLASSES = 12


def write_points_report(trained: TrainedPoints, path: PathLike) -> None:
    model = trained.model
    parts = [
        model_verdict(model, _reach_finding(trained)),
        scope_note(model),
        page.heading(tr("How the readings were read")),
        page.facts(trained.facts),
        *([page.bullets(trained.warnings)] if trained.warnings else []),
        *_effect_section(model),
        page.heading(tr("How far it reaches")),
        distance_figure(trained),
        *skill_section(model),
        held_out_figure(trained),
        page.heading(tr("The network")),
        network_figure(trained),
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


def distance_figure(trained: TrainedPoints) -> Html:
    figure, radii = new_figure(3.4, 7), np.geomspace(10, 2500, 80)
    axes = figure.subplots()
    for index, ((period, fit), factors) in enumerate(zip(trained.fits.items(), trained.factors)):
        estimate, colour = 100 * part_within(factors.weights, fit.places.reaches, radii), SERIES[index % len(SERIES)]
        bounds = (estimate[0] + np.outer((-1, 1), half_width(estimate))).clip(0, 100)
        axes.fill_between(radii, *bounds, color=colour, alpha=0.15, linewidth=0)
        axes.plot(radii, estimate[0], color=colour, label=label(period))
    axes.set(xscale="log", xlim=radii[[0, -1]], ylim=(0, 100))
    axes.set(xlabel=tr("Distance (m)"), ylabel=tr("Part of the effect (%)"))
    ticks = [10, 30, 100, 300, 1000, 2000]
    axes.set_xticks(ticks)
    axes.set_xticklabels([f"{tick:,}" for tick in ticks])
    axes.grid(color="#e3e7eb")
    axes.legend(frameon=False, fontsize=9, loc="upper left")
    caption = tr(
        "How much of land cover's effect on a place comes from the land within each distance, with its 95% interval. "
        "A wide band means that the readings cannot tell."
    )
    return embedded(figure, caption)


def held_out_figure(trained: TrainedPoints) -> Html:
    figure, every = panels(len(trained.fits), 3.0, 3)
    for axes, (period, fit) in zip(every, trained.fits.items()):
        measured, size = fit.places.values, 14 if len(fit.places) < 200 else 4
        axes.scatter((measured - fit.baseline_errors), measured, size, "#b8bfc6", label=tr("Without land cover"))
        axes.scatter((measured - fit.errors), measured, size, SERIES[1], label=tr("With land cover"))
        axes.plot(*[[measured.min(), measured.max()]] * 2, color="#525c66", linewidth=0.8)
        axes.set_title(label(period), fontsize=10)
    every[0].legend(frameon=False, fontsize=8)
    label_panels(every, tr("Predicted (°C)"), tr("Measured (°C)"))
    return embedded(figure, tr("Each place's mean temperature, against what was predicted without its group."))


def network_figure(trained: TrainedPoints) -> Html:
    land, period = trained.land, trained.model.periods[0]
    grid, rows = land.coarse, [row for row in trained.residuals if row["period"] == period]
    down, across = grid.to_cells(*np.array([(row["x"], row["y"]) for row in rows]).T)
    used = np.array([row["status"] == Status.USED.value for row in rows])
    margin = MARGIN / min(grid.cell_size)
    top, left = (max(along[used].min() - margin, 0) for along in (down, across))
    bottom, right = min(down[used].max() + margin, grid.height), min(across[used].max() + margin, grid.width)
    figure = new_figure(float(np.clip(6.5 * (bottom - top) / (right - left), 3.5, 7.5)))
    axes = figure.subplots()
    colours = 0.45 + 0.55 * np.array([to_rgb(each.colour) for each in land.legend.classes])
    picture = land.maps.shares @ colours.astype("f4")
    axes.imshow(
        np.where(np.isnan(picture), to_rgb(NO_DATA), picture).clip(0, 1), extent=(0, grid.width, grid.height, 0)
    )
    errors = np.array([row["residual"] for row in rows], float)[used]
    limit, many = symmetric_limit(errors, 0.98), used.sum() > 300
    style = {
        "cmap": DIVERGING,
        "vmin": -limit,
        "vmax": limit,
        "edgecolors": "#202020",
        "linewidths": 0.15 if many else 0.6,
    }
    dots = axes.scatter(across[used], down[used], 12 if many else 40, errors, **style)
    figure.colorbar(dots, ax=axes, shrink=0.6, extend="both", label=tr("Measured minus predicted (°C)"))
    axes.plot(across[~used], down[~used], "kx", markersize=6)
    for rank, site in enumerate(trained.sites, 1):
        row, column = land.on(grid, site.point[None])[0]
        axes.plot(column, row, "*", color=SERIES[7], markeredgecolor="black", markersize=12)
        axes.annotate(str(rank), (column, row), xytext=(6, 4), textcoords="offset points", fontsize=9)
    north_up = (bottom, top) if grid.transform[5] < 0 else (top, bottom)
    axes.set(xlim=(left, right), ylim=north_up, xticks=[], yticks=[], aspect=grid.cell_size[0] / grid.cell_size[1])
    axes.set_xlabel(tr("{width:,.1f} km").format(width=(right - left) * grid.cell_size[1] / 1000))
    common = np.argsort(-np.nansum(land.maps.shares, (0, 1)))[:LISTED_CLASSES]
    keys = [Patch(color=colours[index], label=label(land.legend.names[index], 20)) for index in common]
    keys += [Line2D([], [], marker="x", color="black", linestyle="", label=tr("Left out"))]
    keys += [
        Line2D(
            [],
            [],
            marker="*",
            color=SERIES[7],
            markeredgecolor="black",
            markersize=10,
            linestyle="",
            label=tr("New site"),
        )
    ]
    axes.legend(handles=keys, loc="upper right", bbox_to_anchor=(0, 1), frameon=False, fontsize=9)
    caption = tr(
        "Each place's error when it was held out ({period}). Patches of one colour point to a cause that the model "
        "lacks, such as a valley."
    )
    return embedded(figure, caption.format(period=period))
