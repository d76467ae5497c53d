"""What one page says about a scenario, and its HTML in the subset that Qt can set for the PDF and the print layout."""

from __future__ import annotations

import base64
import html
from dataclasses import dataclass

import numpy as np

from ..areas import AreaUnit, area_text, area_unit
from ..climate.periods import Period
from ..cover.maps import CoverMap
from ..models.verdicts import verdict_name
from ..scenarios.apply import ScenarioResult, conclude
from ..scenarios.columns import with_range
from ..scenarios.notes import overlay_warnings
from ..scenarios.polygons import Scenario
from ..scenarios.summary import ConversionResult, polygon_verdicts
from ..text import degrees, shortened, tr
from .page import MISSING, source_lines
from .trust import judgement, quantity_name, simulation_note, surface_note

MOST_POLYGONS, MOST_CONVERSIONS = 8, 5  # that fit on the page
MOST_NAMES = 20  # of polygons, on a map
LONGEST_CELL = 60  # characters
_FILE_INPUTS = ("COVER", "MAP", "TEMPERATURE", "TEMPERATURES", "POINTS", "STATIONS", "COVARIATES")
WIDTH = 680  # of the page's text, in pixels
_STYLE = """
body { font-family: sans-serif; color: #1d2329; }
p { font-size: 13px; margin: 0 0 7px 0; }
table { margin-bottom: 12px; }
td, th { font-size: 11px; padding: 3px 5px; }
th { background: #e9edf1; }
.title { font-size: 23px; font-weight: bold; }
.headline { font-size: 17px; font-weight: bold; }
.warning { font-size: 17px; font-weight: bold; color: #b8321a; }
.small { font-size: 10px; color: #414a53; }
"""


@dataclass(frozen=True)
class Brief:
    """Plain text. Each table begins with its header."""

    period: str
    title: str
    headline: str
    detail: str
    warning: str  # against all the numbers, which comes before them
    polygons: list[list[str]]
    conversions: list[list[str]]
    notes: str
    sources: str
    names: list[str]  # for the map


def brief_of(
    result: ScenarioResult, conversions: list[ConversionResult], scenario: Scenario, baseline: CoverMap, period: int
) -> Brief:
    overlay, model = result.overlay, result.overlay.model
    name, diagnostics = model.periods[period], model.diagnostics
    headline, detail, _ = conclude(result, scenario.polygons, period)
    tone, model_headline, _ = judgement(model)
    warning = diagnostics.veto or ("" if diagnostics.quotable[period] else " ".join(diagnostics.caveats))
    notes = ["" if tone == "good" else model_headline, *([] if warning else diagnostics.warnings)]
    notes += [
        *overlay_warnings(overlay),
        simulation_note(model),
        surface_note(model),
        tr("Far-reaching effects are not counted."),
    ]
    total = tr("A total adds up an effect wherever it lands: 1 °C over 2 {unit} is 2 °C·{unit}.")
    notes.append(total.format(unit=_total_unit(conversions).name))
    if model.sites:
        notes.append(tr("Ranges are for this site, and allow for how real sites and new land differ from their class."))
    notes.append(tr("Dependable: quote it. Rough: quote its range. Unclear: it may warm or cool."))
    inputs = model.provenance.get("inputs", {})
    files = ", ".join(str(inputs[key]) for key in _FILE_INPUTS if inputs.get(key))
    sources = source_lines([*model.credits, *baseline.credits])
    if not model.credits and files:
        sources.insert(0, tr("Learned from {files}.").format(files=shortened(files, 200)))
    return Brief(
        name,
        tr("Effect on {quantity}: {period}").format(quantity=quantity_name(model), period=Period(name).label),
        headline,
        detail,
        warning,
        _polygon_table(result, scenario, period),
        _conversion_table(conversions, result, period),
        " ".join(filter(None, notes)),
        " ".join(line.rstrip(".") + "." for line in sources),
        names_on_map(result, scenario, period),
    )


def _effect_cells(value: float | None, lower: float | None, upper: float | None) -> list[str]:
    if value is None or np.isnan(value):
        return [MISSING, MISSING]
    if lower is None or upper is None:
        return [degrees(value), MISSING]
    return [degrees(value), tr("{lower} to {upper}").format(lower=degrees(lower), upper=degrees(upper))]


def _more(count: int, columns: int) -> list[list[str]]:
    return [[tr("{count:,} more").format(count=count), *[""] * (columns - 1)]] if count else []


def _largest(result: ScenarioResult, period: int) -> list[int]:
    totals = [abs(row[f"total_{result.overlay.model.periods[period]}"] or 0) for row in result.rows]
    return sorted(np.argsort(np.negative(totals), kind="stable")[:MOST_POLYGONS].tolist())


def names_on_map(result: ScenarioResult, scenario: Scenario, period: int) -> list[str]:
    """One for each polygon. Of many polygons, only those in the brief's table have theirs."""
    listed = range(MOST_NAMES) if len(result.rows) <= MOST_NAMES else _largest(result, period)
    return [each.title if at in listed else "" for at, each in enumerate(scenario.polygons)]


def _polygon_table(result: ScenarioResult, scenario: Scenario, period: int) -> list[list[str]]:
    overlay, rows, name = result.overlay, result.rows, result.overlay.model.periods[period]
    verdicts = polygon_verdicts(overlay, result.sums)[:, period]
    header = [
        tr("Polygon"),
        tr("Change"),
        tr("Area"),
        tr("Converted"),
        tr("Mean, °C"),
        overlay.model.range_name,
        tr("Verdict"),
    ]
    lines = [
        [
            shortened(scenario.polygons[index].title, LONGEST_CELL),
            shortened(overlay.instructions[index].describe(overlay.model.legend), LONGEST_CELL),
            area_text(rows[index]["area_km2"]),
            area_text(rows[index]["converted_km2"] or rows[index]["unsupported_km2"]),
            *_effect_cells(*with_range(rows[index], "dt", name)),
            verdict_name(verdicts[index])
            if rows[index]["converted_km2"] or rows[index]["unsupported_km2"]
            else MISSING,
        ]
        for index in _largest(result, period)
    ]
    return [header, *lines, *_more(len(rows) - len(lines), len(header))]


def _total_unit(conversions: list[ConversionResult]) -> AreaUnit:
    return area_unit(sum(each.area for each in conversions))


def _conversion_table(conversions: list[ConversionResult], result: ScenarioResult, period: int) -> list[list[str]]:
    """Totals, because °C for each unit converted would pass for what a small site feels."""
    unit = _total_unit(conversions)
    total = tr("Total, °C·{unit}").format(unit=unit.name)
    header = [tr("Conversion"), tr("Converted"), total, result.overlay.model.range_name, tr("Verdict")]
    lines = [
        [
            shortened(each.name(result.overlay.model.legend), LONGEST_CELL),
            area_text(each.area),
            *_effect_cells(*(each.effect[period] * each.area / unit.km2)),
            verdict_name(each.verdicts[period]),
        ]
        for each in conversions[:MOST_CONVERSIONS]
    ]
    return [header, *lines, *_more(len(conversions) - len(lines), len(header))]


def brief_page(brief: Brief, map_png: bytes) -> str:
    picture = f'<p><img src="data:image/png;base64,{base64.b64encode(map_png).decode()}" width="{WIDTH - 10}"></p>'
    head = f'<meta charset="utf-8"><title>{_text(brief.title)}</title><style>{_STYLE}</style>'
    body = above_map(brief) + picture + below_map(brief)
    return f'<!DOCTYPE html><html><head>{head}</head><body style="max-width: {WIDTH}px">{body}</body></html>'


def styled(part: str) -> str:
    """`above_map` or `below_map`, to show by itself."""
    return f"<style>{_STYLE}</style>{part}"


def above_map(brief: Brief) -> str:
    parts = (brief.title, "title"), (brief.warning, "warning"), (brief.headline, "headline"), (brief.detail, "")
    return "".join(_paragraph(*part) for part in parts)


def below_map(brief: Brief) -> str:
    notes = _paragraph(brief.notes, "small") + _paragraph(brief.sources, "small")
    return _table(brief.polygons) + _table(brief.conversions) + notes


def _text(text: str) -> str:
    """A print layout would evaluate what stands between [% and %], and $CURRENT_DATE."""
    return html.escape(text).replace("[", "&#91;").replace("$", "&#36;")


def _paragraph(text: str, style: str) -> str:
    return f'<p class="{style}">{_text(text)}</p>\n' if text else ""


def _table(rows: list[list[str]]) -> str:
    if len(rows) < 2:
        return ""
    lines = (
        "<tr>" + "".join(f'<{tag} align="left">{_text(cell)}</{tag}>' for cell in row) + "</tr>\n"
        for tag, row in zip(["th", *["td"] * len(rows)], rows)
    )
    return f'<table width="100%" cellspacing="0">\n{"".join(lines)}</table>\n'
