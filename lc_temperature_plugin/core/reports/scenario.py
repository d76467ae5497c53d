"""The report of one scenario: what it does in plain words, its maps, and its polygons."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..areas import AreaUnit, area_unit
from ..cover.maps import CoverMap
from ..models.model import Model
from ..models.verdicts import Verdict, verdict_name, verdicts_explained
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..scenarios.apply import ScenarioResult, conclude
from ..scenarios.columns import Row, with_range
from ..scenarios.notes import overlay_warnings, weights_warnings
from ..scenarios.overlay import Overlay
from ..scenarios.polygons import Scenario
from ..scenarios.summary import (
    MOST_CONVERSIONS,
    ConversionResult,
    Ledger,
    conversion_results,
    lacks_weights,
    polygon_verdicts,
    summary_rows,
    undependable,
)
from ..text import tr
from .brief import names_on_map
from .effect_figures import judged
from .figures import embedded, picture
from .page import Html, Tone, facts, heading, interval, number, paragraph, percent, table, verdict, write_page
from .scenario_maps import EffectMap, baseline_figure, effect_figure, name_polygons, read_effect, shared_limit
from .trust import describe_model, judgement, model_verdict, quantity_note, range_note, scope_note

MOST_ROWS = 200
MOST_MAPS = 12


def write_scenario_report(
    path: PathLike,
    result: ScenarioResult,
    baseline: CoverMap,
    scenario: Scenario,
    effect: PathLike,
    period: int = 0,
    conversions: list[ConversionResult] | None = None,
    progress: Progress = SILENT,
) -> None:
    """`result` has a summary, `effect` is its raster, and `period` is the one to lead with.

    `conversions` are the result's, if they are at hand.
    """
    overlay, rows, sums = result.overlay, result.rows, result.sums
    model, (whole,) = overlay.model, summary_rows(overlay, sums, whole=True)
    name, unit = model.periods[period], area_unit(whole["converted_km2"] or whole["area_km2"])
    order = [period, *(index for index in range(len(model.periods)) if index != period)][:MOST_MAPS]
    maps = [read_effect(model.periods[index], overlay, effect, index) for index in order]
    limit = shared_limit(maps)
    progress.check()
    main_map = named_map(maps[0], limit, names_on_map(result, scenario, maps[0].period), baseline)
    caption = tr("The expected change in each cell, spill-over included. Blue is cooler and red is warmer.")
    conversions = conversion_results(overlay) if conversions is None else conversions
    cautions = _verdict_cautions(overlay, sums, conversions, period)
    parts = [_finding(result, scenario, period, cautions), embedded(main_map, f"{caption} {_view_note(result)}")]
    parts += [
        heading(tr("All the polygons together")),
        _whole_table(model, whole, list(sums), unit),
        _reading_help(model, "weighted" in sums),
    ]
    progress.check()
    parts += _conversion_section(model, conversions, unit)
    parts += [
        heading(tr("Each polygon in {period}").format(period=name)),
        *_polygon_tables(overlay, scenario, rows, name, unit),
    ]
    progress.check()
    if maps[1:]:
        caption = tr("The colour scale is that of the first map.")
        parts += [heading(tr("Maps of the other periods")), embedded(effect_figure(maps[1:], limit=limit), caption)]
    progress.check()
    if figure := baseline_figure(overlay, baseline, maps[0].extent):
        parts += [heading(tr("The land today")), embedded(figure, tr("The land cover today under the polygons."))]
    write_page(
        path,
        tr("What this scenario would do to temperature"),
        [*parts, *about_model(model)],
        [*model.credits, *baseline.credits],
    )


def named_map(effect: EffectMap, limit: float | None, names: list[str], baseline: CoverMap) -> Any:
    figure = effect_figure([effect], baseline, limit)
    name_polygons(figure.axes[0], effect.overlay.edges, names)
    return figure


def brief_map(result: ScenarioResult, baseline: CoverMap, names: list[str], effect: PathLike, period: int) -> bytes:
    """A PNG."""
    return picture(named_map(read_effect("", result.overlay, effect, period), None, names, baseline))


def _view_note(result: ScenarioResult) -> str:
    if not result.as_measured:
        return tr("Effects are those on the ground.")
    if not any(response.sensor for response in result.overlay.model.responses):
        return tr("This model does not tell the sensor from the ground, so the effect as measured is the same.")
    return tr(
        "Maps and mean effects are as the sensor would measure them, blurred and shifted. Totals are those on the "
        "ground."
    )


def about_model(model: Model) -> list[Html]:
    height, width = model.grid.cell_size
    details = [
        *describe_model(model)[:2],
        (tr("Cell size"), tr("{width} m by {height} m").format(width=number(width, 0), height=number(height, 0))),
    ]
    return [heading(tr("The model behind these numbers")), model_verdict(model), scope_note(model), facts(details)]


def finding(model: Model, sure: bool, headline: str, *sentences: str) -> Html:
    """A report's opening box. What is wrong with the model comes before any result."""
    tone, model_headline, _ = judgement(model)
    diagnostics = model.diagnostics
    if diagnostics.veto:
        return verdict(tone, diagnostics.veto, headline, *sentences, *diagnostics.format_warnings)
    own: Tone = "good" if sure and tone == "good" else "caution"
    about = [model_headline if tone != "good" else "", *diagnostics.warnings, quantity_note(model)]
    return verdict(own, headline, *sentences, *about)


def range_cell(row: Row, measure: str, period: str, unit: AreaUnit) -> Html:
    """A measure above its range, with enough decimals to show a small one."""
    scale = 1 / unit.km2 if measure == "total" else 1
    value, lower, upper = (each and each * scale for each in with_range(row, measure, period))
    return interval(value, lower, upper, _digits(value or 0, lower or 0, upper or 0))


def measure_titles(unit: AreaUnit) -> dict[str, str]:
    return {
        "dt": tr("Mean effect (°C)"),
        "total": tr("Total (°C·{unit})").format(unit=unit.name),
        "per_km2": tr("Per {unit} converted (°C·{unit})").format(unit=unit.name),
        "weighted": tr("Weighted (°C × weight)"),
    }


def area_cell(km2: float, unit: AreaUnit) -> Html:
    return number(km2 / unit.km2, _digits(km2 / unit.km2))


def _digits(*values: float) -> int:
    size = max(map(abs, values))
    return next(
        (digits for least, digits in ((100, 0), (10, 1), (0.1, 2), (0.01, 3)) if size >= least), 4 if size else 2
    )


def weak_conversions(model: Model, results: list[ConversionResult], period: int) -> list[str]:
    """A sentence that names those without a dependable number, if there are any."""
    names = [
        f"{each.name(model.legend)} ({verdict_name(each.verdicts[period])})" for each in undependable(results, period)
    ]
    message = tr("These changes have no dependable number: {changes}.")
    return [message.format(changes="; ".join(names))] if names and not model.diagnostics.veto else []


def _verdict_cautions(
    overlay: Overlay, sums: dict[str, Ledger], results: list[ConversionResult], period: int
) -> list[str]:
    """Which of the scenario's own conversions, or else how many of its polygons, are not dependable."""
    if overlay.model.diagnostics.veto:
        return []
    if weak := weak_conversions(overlay.model, results, period):
        return weak
    count = (polygon_verdicts(overlay, sums)[:, period] < Verdict.DEPENDABLE).sum()
    return [tr("Polygons that have no dependable number: {count:,}.").format(count=count)] if count else []


def _conversion_section(model: Model, results: list[ConversionResult], unit: AreaUnit) -> list[Html]:
    rows = [
        [
            result.name(model.legend),
            area_cell(result.area, unit),
            *(judged(interval(*effect), own) for effect, own in zip(result.effect, result.verdicts)),
        ]
        for result in results[:MOST_CONVERSIONS]
    ]
    text = tr(
        "The largest changes, in °C on the converted land if all of their spill-over stayed there. A small site itself "
        "changes less. Each verdict holds for the amount in this scenario."
    )
    listing = table([tr("Change"), tr("Converted ({unit})").format(unit=unit.name), *model.periods], rows)
    return [heading(tr("Each change")), paragraph(text, " ", verdicts_explained()), listing] if rows else []


def _finding(result: ScenarioResult, scenario: Scenario, period: int, cautions: list[str]) -> Html:
    headline, detail, clear = conclude(result, scenario.polygons, period)
    warnings = [*cautions, *overlay_warnings(result.overlay), *weights_warnings(lacks_weights(result.sums))]
    return finding(result.overlay.model, clear and not warnings, headline, detail, *warnings)


def _whole_table(model: Model, whole: Row, measures: Sequence[str], unit: AreaUnit) -> Html:
    titles = measure_titles(unit)
    rows = ([titles[each], *(range_cell(whole, each, period, unit) for period in model.periods)] for each in measures)
    return table(["", *model.periods], rows)


def _reading_help(model: Model, weighted: bool) -> Html:
    return paragraph(
        tr(
            "The mean effect is that of all the polygons, averaged over the land under them. The total adds up a "
            "polygon's own effect wherever it lands: 1 °C over 2 ha is 2 °C·ha. "
        ),
        range_note(model),
        " " + tr("For the number of people who would feel it, run “People affected”.") if weighted else "",
    )


def _polygon_tables(
    overlay: Overlay, scenario: Scenario, rows: Sequence[Row], period: str, unit: AreaUnit
) -> list[Html]:
    largest = sorted(range(len(rows)), key=lambda index: -abs(rows[index][f"total_{period}"] or 0))
    shown = sorted(largest[:MOST_ROWS])
    header = [
        tr("Polygon"),
        tr("Change"),
        tr("Area ({unit})").format(unit=unit.name),
        tr("Converted ({unit})").format(unit=unit.name),
        tr("Within the evidence"),
    ]
    header += [measure_titles(unit)[measure] for measure in ("dt", "total")]
    lines, notes = [], []
    for index in shown:
        row, name = rows[index], scenario.polygons[index].title
        lines.append(
            [
                *(name, overlay.instructions[index].describe(overlay.model.legend)),
                *(
                    area_cell(row["area_km2"], unit),
                    area_cell(row["converted_km2"], unit),
                    percent(row[f"supported_{period}"]),
                ),
                *(range_cell(row, measure, period, unit) for measure in ("dt", "total")),
            ]
        )
        if note := row["note"].removeprefix(overlay.model.diagnostics.veto).strip():
            notes.append((name, note))
    parts = [table(header, lines)]
    if len(shown) < len(rows):
        message = tr("These are the {shown} of {count:,} polygons with the largest totals. The summary layer has all.")
        parts.append(paragraph(message.format(shown=len(shown), count=len(rows))))
    parts += [facts(notes)] if notes else []
    periods = overlay.model.periods
    if len(periods) > 1:
        means = (
            [scenario.polygons[index].title, *(range_cell(rows[index], "dt", each, unit) for each in periods)]
            for index in shown
        )
        parts += [heading(tr("Mean effects in every period (°C)")), table([tr("Polygon"), *periods], means)]
    return parts
