"""The report on the best sites for a change."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.ticker import FuncFormatter

from .. import palette
from ..analysis.sites import Curve, Sites
from ..areas import AreaUnit, area_text, area_unit
from ..cover.maps import CoverMap
from ..models.model import Model
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..scenarios.columns import with_range
from ..scenarios.notes import overlay_warnings
from ..scenarios.polygons import FROM_FIELD, PERCENT_FIELD
from ..scenarios.summary import conversion_results
from ..text import tr
from . import page
from .appendix import methods_appendix
from .figures import embedded, new_figure
from .means import weak_conversions
from .scenario import MOST_ROWS, area_cell, finding, measure_titles, range_cell
from .scenario_maps import effect_figure, name_polygons
from .site import mapped_effect
from .trust import range_note, surface_note


def write_sites_report(
    path: PathLike, sites: Sites, model: Model, baseline: CoverMap, progress: Progress = SILENT
) -> None:
    parts = [finding(model, False, sites.conclusion)]
    if sites.overlay and sites.curve:
        overlay, period, unit = (
            sites.overlay,
            model.periods.index(sites.period),
            area_unit(sites.whole["converted_km2"]),
        )
        weak = weak_conversions(model, conversion_results(overlay, progress.unreported), period)
        cautions = [*sites.cautions, *weak, *overlay_warnings(overlay)]
        cost = tr("They cost {cost:,.0f}.").format(cost=sites.whole["cost"]) if sites.priced else ""
        cools = (with_range(sites.whole, "dt", sites.period)[2] or 0) < 0
        effect = mapped_effect(sites.period, overlay, period, progress)
        figure = effect_figure([effect], baseline)
        name_polygons(figure.axes[0], overlay.edges, [str(row["rank"]) for row in sites.rows])
        parts = [
            finding(model, cools and not cautions, sites.conclusion, cost, *cautions, surface_note(model)),
            embedded(figure, tr("The sites and their effect. Blue is cooler and red is warmer.")),
            page.heading(tr("Cooling against budget")),
            embedded(_curve_figure(sites, sites.curve, unit), _curve_caption()),
            page.heading(tr("The sites")),
            page.paragraph(_explanation(), " ", range_note(model)),
            _table(sites, unit),
        ]
        if len(sites.rows) > MOST_ROWS:
            message = tr("These are the first {shown} of {count:,} sites. The layer has all.")
            parts.append(page.paragraph(message.format(shown=MOST_ROWS, count=len(sites.rows))))
    parts.insert(1, page.facts(sites.readings))
    credits = [*model.credits, *baseline.credits]
    page.write_page(
        path,
        tr("Where would it cool most?"),
        [*parts, *methods_appendix(model, baseline, warnings=progress.raised)],
        credits,
    )


def _curve_caption() -> str:
    return tr("The best land comes first, so the curve bends where more of it would do less. The point is your budget.")


def _explanation() -> str:
    return tr(
        "A site converts a part of one class, spread over its area. Neighbouring ranks rarely differ by more than "
        "their ranges, and the map knows nothing of owners, pipes or heritage: read the sites as places to look in."
    )


def _table(sites: Sites, unit: AreaUnit) -> page.Html:
    titles, measures = measure_titles(unit), ("dt", sites.measure)
    header = [tr("Site"), tr("Converts"), tr("Area ({unit})").format(unit=unit.name)]
    header += [
        tr("Converted ({unit})").format(unit=unit.name),
        *(titles[each] for each in measures),
        *([tr("Cost")] if sites.priced else []),
    ]
    whole = {**sites.whole, "name": tr("All"), "site_km2": sites.whole["converted_km2"]}
    rows = (
        [
            row["name"],
            tr("{percent:.3g}% of {name}").format(percent=row[PERCENT_FIELD], name=row[FROM_FIELD])
            if FROM_FIELD in row
            else "",
            *(area_cell(row[key], unit) for key in ("area_km2", "site_km2")),
            *(range_cell(row, measure, sites.period, unit) for measure in measures),
            *([page.number(row["cost"], 0)] if sites.priced else []),
        ]
        for row in (whole, *sites.rows[:MOST_ROWS])
    )
    return page.table(header, rows)


def _curve_figure(sites: Sites, curve: Curve, unit: AreaUnit) -> Any:
    figure, scale = new_figure(3.6, 7), -1 if sites.weighted else -1 / unit.km2
    axes, whole = figure.subplots(), sites.whole
    across, budget = (
        (curve.cost, whole["cost"]) if sites.priced else (curve.km2 / unit.km2, whole["converted_km2"] / unit.km2)
    )
    value, lower, _ = scale * np.array(with_range(whole, sites.measure, sites.period), float)
    axes.plot(across, scale * curve.effect, color=palette.EFFECT_COLOURS[0])
    axes.errorbar([budget], [value], [np.nan_to_num(abs(lower - value))], fmt="o", color="black", capsize=4)
    axes.annotate(area_text(whole["converted_km2"]), (budget, value), (8, -12), textcoords="offset points")
    axes.set_xlabel(tr("Cost") if sites.priced else tr("Land converted ({unit})").format(unit=unit.name))
    axes.set_ylabel(tr("Cooling (°C × weight)") if sites.weighted else tr("Cooling (°C·{unit})").format(unit=unit.name))
    if sites.priced:
        axes.xaxis.set_major_formatter(FuncFormatter(lambda cost, _: f"{cost:,.12g}"))
        axes.locator_params("x", nbins=5)
    axes.grid(alpha=0.3)
    return figure
