"""The report on who would be cooler or warmer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import palette
from ..analysis.exposure import Exposure, zone_range
from ..analysis.heat.air_map import Count
from ..cover.maps import CoverMap
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..scenarios.columns import Row
from ..scenarios.summary import conversion_results
from ..text import rounded_count, tr
from . import page
from .appendix import methods_appendix
from .figures import embedded, label, name_ticks, new_figure
from .heat import before_and_after
from .means import weak_conversions
from .scenario import MOST_ROWS, finding
from .scenario_maps import effect_figure
from .site import mapped_effect
from .trust import range_note, surface_note

MOST_BARS = 20


def write_exposure_report(path: PathLike, result: Exposure, baseline: CoverMap, progress: Progress = SILENT) -> None:
    overlay, model = result.overlay, result.overlay.model
    cautions = [
        *weak_conversions(model, conversion_results(overlay, progress.unreported), result.period),
        *result.warnings,
    ]
    parts = [
        finding(
            model, not cautions, result.conclusion, result.mean_text, result.counts_text, *cautions, surface_note(model)
        )
    ]
    counted = tr("{people:,.0f}, in the zones and the model's area").format(people=result.whole["people"])
    parts.append(page.facts([(tr("Population"), result.reading), (tr("People counted"), counted)]))
    named = [(polygon.title, row) for polygon, row in zip(result.zones.polygons, result.rows)]
    named.sort(key=lambda each: -((each[1]["people_cooler"] or 0) + (each[1]["people_warmer"] or 0)))
    if len(named) > 1 and (result.whole["people_cooler"] or result.whole["people_warmer"]):
        caption = tr("People in the zones that are most affected, with the {kind}.").format(kind=model.range_name)
        parts.append(embedded(_bars(named[:MOST_BARS], result.threshold), caption))
    listed = [(tr("All zones"), result.whole), *named[:MOST_ROWS]] if len(named) > 1 else named
    explanation = tr(
        "People count by the expected effect in the cell where they live. Errors in the population are not in "
        "the ranges. Means are over all of a zone's people. People who would move in or out are not allowed for."
    )
    parts += [
        page.heading(tr("Each zone")),
        _table(listed, result.threshold, result.counts),
        page.paragraph(explanation, " ", range_note(model)),
    ]
    if len(named) > MOST_ROWS:
        message = tr("These are the {shown} of {count:,} zones that are most affected. The layer has all.")
        parts.append(page.paragraph(message.format(shown=MOST_ROWS, count=len(named))))
    notes = [
        (name, note) for name, row in named[:MOST_ROWS] if (note := row["note"].removeprefix(model.diagnostics.veto))
    ]
    effect = mapped_effect(model.periods[result.period], overlay, result.period, progress)
    figure = effect_figure([effect], baseline)
    parts += [
        page.facts(notes),
        page.heading(tr("The effect")),
        embedded(figure, tr("Blue is cooler and red is warmer.")),
    ]
    title, credits = tr("Who would be cooler or warmer?"), [*model.credits, *baseline.credits]
    page.write_page(path, title, [*parts, *methods_appendix(model, baseline, warnings=progress.raised)], credits)


def _people(row: Row, side: str) -> page.Html | None:
    if row[f"people_{side}"] is None:
        return None
    count, lower, upper = map(rounded_count, zone_range(row, f"people_{side}"))
    ends = page.element("small", tr("{lower} to {upper}").format(lower=lower, upper=upper))
    return page.Number(count if upper == "0" else f"{count}<br>{ends}")


def _table(named: list[tuple[str, Row]], threshold: float, counts: Sequence[Count]) -> page.Html:
    temperatures = [name for name in ("temperature_before", "temperature_after") if name in named[0][1]]
    header = [tr("Zone"), tr("People"), tr("At least {threshold:g} °C cooler").format(threshold=threshold)]
    header += [tr("At least {threshold:g} °C warmer").format(threshold=threshold), tr("Mean change (°C)")]
    header += [tr("{days}, before and after").format(days=count.title) for count in counts]
    rows = (
        [
            *(name, page.number(row["people"], 0), _people(row, "cooler"), _people(row, "warmer")),
            page.interval(*zone_range(row, "mean_dt")),
            *(before_and_after(row[f"{count.kind}_before"], row, count.kind) for count in counts),
            *(page.number(row[key], 1) for key in temperatures),
        ]
        for name, row in named
    )
    return page.table([*header, tr("Before (°C)"), tr("After (°C)")] if temperatures else header, rows)


def _bars(named: list[tuple[str, Row]], threshold: float) -> Any:
    figure = new_figure(1.2 + 0.32 * len(named))
    axes = figure.subplots()
    sides = (
        ("cooler", palette.EFFECT_COLOURS[1], tr("At least {threshold:g} °C cooler")),
        ("warmer", palette.EFFECT_COLOURS[-2], tr("At least {threshold:g} °C warmer")),
    )
    shown = [side for side in sides if any(zone_range(row, f"people_{side[0]}")[2] for _, row in named)]
    for place, (side, colour, name) in enumerate(shown):
        count, *ends = np.nan_to_num(np.array([zone_range(row, f"people_{side}") for _, row in named], float).T)
        at = np.arange(len(named)) + (place - (len(shown) - 1) / 2) * 0.38
        errors = np.abs(ends - count)
        axes.barh(
            at, count, 0.7 / len(shown), color=colour, xerr=errors, capsize=2, label=name.format(threshold=threshold)
        )
    name_ticks(axes.yaxis, range(len(named)), [label(name) for name, _ in named])
    axes.invert_yaxis()
    axes.set_xlabel(tr("People"))
    axes.legend(frameon=False, fontsize=9)
    return figure
