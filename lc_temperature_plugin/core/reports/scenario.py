"""The report of one scenario: what it does in plain words, its maps, and its polygons."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..cover.maps import CoverMap
from ..models.model import Model
from ..models.verdicts import Verdict, verdict_name, verdicts_explained
from ..outputs import PathLike
from ..scenarios.apply import ScenarioResult
from ..scenarios.conversions import ConversionResult, conversion_results, undependable
from ..scenarios.notes import area_text, overlay_warnings, weights_warnings
from ..scenarios.overlay import Overlay
from ..scenarios.polygons import Scenario, describe_instruction
from ..scenarios.summary import Row, bounded_names, owner_verdicts, summary_rows
from ..scenarios.totals import Ledger, lacks_weights
from ..text import tr
from .effect_figures import judged
from .figures import embedded
from .page import Html, Tone, facts, heading, interval, number, paragraph, percent, table, verdict, write_page
from .scenario_maps import baseline_figure, effect_figure, name_polygons, read_effect, shared_limit
from .trust import judgement, model_verdict, quantity_note, scope_note

MOST_ROWS = 200
MOST_MAPS = 12
MOST_CONVERSIONS = 30


def write_scenario_report(
    path: PathLike, result: ScenarioResult, baseline: CoverMap, scenario: Scenario, effect: PathLike, period: int = 0
) -> None:
    """`result` has a summary, `effect` is its raster, and `period` is the one to lead with."""
    overlay, rows, sums = result.overlay, result.rows, result.sums
    model, (whole,) = overlay.model, summary_rows(overlay, sums, whole=True)
    name = model.periods[period]
    order = [period, *(index for index in range(len(model.periods)) if index != period)][:MOST_MAPS]
    maps = [read_effect(model.periods[index], overlay, effect, index) for index in order]
    limit = shared_limit(maps)
    main_map = effect_figure(maps[:1], limit, 1)
    name_polygons(main_map.axes[0], overlay.edges, [polygon.label for polygon in scenario.polygons])
    caption = tr("The expected change in each cell, spill-over included. Blue is cooler and red is warmer.")
    conversions = conversion_results(overlay)
    cautions = _verdict_cautions(overlay, sums["total"], conversions, period)
    parts = [
        _finding(overlay, whole, rows, sums, name, cautions),
        embedded(main_map, f"{caption} {_view_note(result)}"),
    ]
    parts += [heading(tr("All the polygons together")), _whole_table(model, whole, list(sums)), _reading_help()]
    parts += _conversion_section(model, conversions)
    parts += [
        heading(tr("Each polygon in {period}").format(period=name)),
        *_polygon_tables(overlay, scenario, rows, name),
    ]
    if maps[1:]:
        caption = tr("The colour scale is that of the first map.")
        parts += [heading(tr("Maps of the other periods")), embedded(effect_figure(maps[1:], limit, 2), caption)]
    if figure := baseline_figure(overlay, baseline, maps[0].extent):
        parts += [heading(tr("The land today")), embedded(figure, tr("The baseline map under the polygons."))]
    write_page(
        path,
        tr("What this scenario would do to temperature"),
        [*parts, *about_model(model)],
        [*model.credits, *baseline.credits],
    )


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
        (tr("Method"), model.method),
        (tr("Learned from"), tr("Two dates") if model.two_dates else tr("One date")),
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


def bounded(row: Row, measure: str, period: str) -> Html:
    """A measure above its bounds, with enough decimals to show a small one."""
    value, lower, upper = (row[name] for name in bounded_names(measure, period))
    return interval(value, lower, upper, _digits(value or 0, lower or 0, upper or 0))


def measure_titles() -> dict[str, str]:
    return {
        "dt": tr("Mean effect (°C)"),
        "total": tr("Total (°C·km²)"),
        "per_km2": tr("Per km² converted (°C·km²)"),
        "weighted": tr("Weighted (°C × weight)"),
    }


def area_cell(km2: float) -> Html:
    return number(km2, _digits(km2))


def _digits(*values: float) -> int:
    size = max(map(abs, values))
    return next(
        (digits for least, digits in ((100, 0), (10, 1), (0.1, 2), (0.01, 3)) if size >= least), 4 if size else 2
    )


def _conversion_name(model: Model, result: ConversionResult) -> str:
    return f"{model.legend.names[result.old]} → {model.legend.names[result.new]}"


def _verdict_cautions(overlay: Overlay, totals: Ledger, results: list[ConversionResult], period: int) -> list[str]:
    """Which of the scenario's own conversions, or else how many of its polygons, are not dependable."""
    if overlay.model.diagnostics.veto:
        return []
    if weak := undependable(results, period):
        names = (f"{_conversion_name(overlay.model, each)} ({verdict_name(each.verdicts[period])})" for each in weak)
        return [tr("These changes have no dependable number: {changes}.").format(changes="; ".join(names))]
    count = (owner_verdicts(overlay, overlay.owner, totals)[:, period] < Verdict.DEPENDABLE).sum()
    return [tr("Polygons that have no dependable number: {count:,}.").format(count=count)] if count else []


def _conversion_section(model: Model, results: list[ConversionResult]) -> list[Html]:
    rows = [
        [
            _conversion_name(model, result),
            area_cell(result.area),
            *(judged(interval(*effect), own) for effect, own in zip(result.effect, result.verdicts)),
        ]
        for result in results[:MOST_CONVERSIONS]
    ]
    text = tr("The largest changes, in °C·km² on the ground for each km² converted.")
    listing = table([tr("Change"), tr("Converted (km²)"), *model.periods], rows)
    return [heading(tr("Each change")), paragraph(text, " ", verdicts_explained()), listing] if rows else []


def _finding(
    overlay: Overlay, whole: Row, rows: Sequence[Row], sums: Mapping[str, Ledger], period: str, cautions: list[str]
) -> Html:
    value, lower, upper = (whole[name] for name in bounded_names("dt", period))
    warnings = [
        *cautions,
        *overlay_warnings(overlay),
        *weights_warnings(lacks_weights(sums)),
    ]
    if value is None:
        headline = tr("{period}: the model has no evidence for this change, so it gives no number.")
        return finding(overlay.model, False, headline.format(period=period), *warnings)
    if not whole["converted_km2"]:
        return finding(
            overlay.model, True, tr("These polygons change no land, so they change no temperature."), *warnings
        )
    if lower is None:
        headline = tr("{period}: the estimate under the polygons is {value} °C, but the model gives no range for it.")
        return finding(overlay.model, False, headline.format(period=period, value=number(value, 2, True)), *warnings)
    clear, digits = lower > 0 or upper < 0, _digits(lower, upper)
    cooler = sum((row[f"upper_{period}"] or 0) < 0 for row in rows)
    warmer = sum((row[f"lower_{period}"] or 0) > 0 for row in rows)
    if cooler and warmer:
        warnings.insert(
            0,
            tr("Polygons that get cooler: {cooler:,}. Polygons that get warmer: {warmer:,}.").format(
                cooler=cooler, warmer=warmer
            ),
        )
    if not clear and cooler and warmer:
        headline = tr("{period}: some polygons would cool and others would warm, with no clear balance.")
    elif not clear:
        headline = tr("{period}: the model cannot tell whether the land under the polygons would warm or cool.")
    elif value < 0:
        headline = tr("{period}: the land under the polygons would be {size} °C cooler on average.")
    else:
        headline = tr("{period}: the land under the polygons would be {size} °C warmer on average.")
    detail = tr(
        "The mean's 95% range is {lower} to {upper} °C. Of the polygons' {area}, {converted} would be converted."
    ).format(
        lower=number(lower, digits, True),
        upper=number(upper, digits, True),
        area=area_text(whole["area_km2"]),
        converted=area_text(whole["converted_km2"]),
    )
    headline = headline.format(period=period, size=number(abs(value), digits))
    return finding(overlay.model, clear and not warnings, headline, detail, *warnings)


def _whole_table(model: Model, whole: Row, measures: Sequence[str]) -> Html:
    rows = ([measure_titles()[each], *(bounded(whole, each, period) for period in model.periods)] for each in measures)
    return table(["", *model.periods], rows)


def _reading_help() -> Html:
    return paragraph(
        tr(
            "The mean effect is that of all the polygons, averaged over the land under them. The total adds up a "
            "polygon's own effect wherever it lands: 1 °C over 2 km² is 2 °C·km². Below each number is its 95% range."
        )
    )


def _polygon_tables(overlay: Overlay, scenario: Scenario, rows: Sequence[Row], period: str) -> list[Html]:
    largest = sorted(range(len(rows)), key=lambda index: -abs(rows[index][f"total_{period}"] or 0))
    shown = sorted(largest[:MOST_ROWS])
    header = [tr("Polygon"), tr("Change"), tr("Area (km²)"), tr("Converted (km²)"), tr("Within the evidence")]
    header += [measure_titles()[measure] for measure in ("dt", "total")]
    lines, notes = [], []
    for index in shown:
        row, name = rows[index], scenario.polygons[index].label
        lines.append(
            [
                *(name, describe_instruction(overlay.instructions[index], overlay.model.legend)),
                *(area_cell(row["area_km2"]), area_cell(row["converted_km2"]), percent(row[f"supported_{period}"])),
                *(bounded(row, measure, period) for measure in ("dt", "total")),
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
            [scenario.polygons[index].label, *(bounded(rows[index], "dt", each) for each in periods)] for index in shown
        )
        parts += [heading(tr("Mean effects in every period (°C)")), table([tr("Polygon"), *periods], means)]
    return parts
