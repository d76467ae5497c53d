"""What one page says about a scenario, and its HTML in the subset that Qt can set for the PDF and the print layout."""

from __future__ import annotations

import base64
import html
from collections.abc import Sequence
from dataclasses import dataclass

from ..areas import AreaUnit, area_unit
from ..climate.periods import Period
from ..models.model import Model
from ..scenarios.answer import Mean
from ..scenarios.notes import overlay_warnings
from ..text import shortened, tr
from .appendix import earlier_warnings, learned_from
from .findings import Findings
from .letterhead import Letterhead
from .means import largest, mean_cells, mean_header, shared_cells_note, uneven_note, view_note, weak_conversions
from .page import source_lines
from .trust import judgement, quantity_name, simulation_note, surface_note

MOST_ROWS = 6  # of projects and of categories, that fit on the page
LONGEST_CELL = 60  # characters
WIDTH, LOGO_HEIGHT = 680, 52  # in pixels: of the page's text, and of a logo
_COLUMNS = 27, 12, 17, 11, 19, 14  # percent
_STYLE = """
body { font-family: sans-serif; color: #1d2329; }
p { font-size: 13px; margin: 0 0 7px 0; }
table { margin-bottom: 9px; }
.rows td, .rows th { font-size: 11px; padding: 2px 5px; }
th { background: #e9edf1; }
.title { font-size: 21px; font-weight: bold; margin-bottom: 2px; }
.byline { color: #414a53; margin-bottom: 2px; }
.headline { font-size: 17px; font-weight: bold; }
.warning { font-size: 17px; font-weight: bold; color: #b8321a; }
.small { font-size: 10px; color: #414a53; }
"""
Table = list[list[str]]  # its header first


@dataclass(frozen=True)
class Brief:
    """Plain text."""

    letterhead: Letterhead
    subject: str  # the title, unless the letterhead has one
    headline: str
    detail: str
    warning: str  # against all the numbers, which comes before them
    tables: list[Table]
    notes: str
    sources: str

    @property
    def title(self) -> str:
        return self.letterhead.title or self.subject


def brief_of(findings: Findings, letterhead: Letterhead) -> Brief:
    result, baseline, _, period, answer, conversions, _ = findings
    overlay = result.overlay
    model, diagnostics = overlay.model, overlay.model.diagnostics
    tone, model_headline, _ = judgement(model)
    warning = diagnostics.veto or ("" if diagnostics.quotable[period] else " ".join(diagnostics.caveats))
    notes = ["" if tone == "good" else model_headline, *([] if warning else diagnostics.warnings)]
    notes += [*weak_conversions(model, conversions, period, MOST_ROWS), *overlay_warnings(overlay)]
    categories = answer.categories if len(answer.categories) > 1 else []
    notes += [shared_cells_note(model) if categories else "", uneven_note(model)]
    notes += [simulation_note(model), surface_note(model), tr("Far-reaching effects are not counted.")]
    if model.sites:
        notes.append(tr("Ranges are for this site, and allow for how real sites and new land differ from their class."))
    notes.append(tr("Dependable: quote it. Rough: quote its range. Unclear: it may warm or cool."))
    sources = [shortened(learned_from(model), 400), *source_lines([*model.credits, *baseline.credits])]
    if count := len(earlier_warnings(model)):
        sources.insert(1, tr("Warnings on that data: {count}, in the report's appendix.").format(count=count))
    whole = [] if answer.projects else [answer.site]
    groups = [
        (tr("Project"), [], answer.projects),
        (
            tr("Site and categories") if whole and categories else tr("Site") if whole else tr("Category"),
            whole,
            categories,
        ),
        (tr("Neighbours"), [], answer.neighbours),
    ]
    unit = area_unit(answer.site.area_km2)
    return Brief(
        letterhead,
        subject_of(model, period),
        answer.headline,
        f"{answer.detail} {view_note(result)}" if result.as_measured else answer.detail,
        warning,
        [_mean_table(title, first, means, model, unit) for title, first, means in groups if first or means],
        " ".join(filter(None, notes)),
        " ".join(line.rstrip(".") + "." for line in sources if line),
    )


def subject_of(model: Model, period: int) -> str:
    text = tr("Effect on {quantity}: {period}")
    return text.format(quantity=quantity_name(model), period=Period(model.periods[period]).label)


def _mean_table(title: str, first: Sequence[Mean], means: Sequence[Mean], model: Model, unit: AreaUnit) -> Table:
    shown = [means[at] for at in largest(means, MOST_ROWS + (len(means) == MOST_ROWS + 1))]
    named = (each._replace(name=shortened(each.name, LONGEST_CELL)) for each in (*first, *shown))
    rows = [mean_header(title, model, unit), *(list(map(str, mean_cells(each, unit))) for each in named)]
    if more := len(means) - len(shown):
        rows.append([tr("{count:,} more").format(count=more), *[""] * (len(_COLUMNS) - 1)])
    return rows


def brief_page(brief: Brief, map_png: bytes) -> str:
    picture = f'<p><img src="data:image/png;base64,{base64.b64encode(map_png).decode()}" width="{WIDTH - 10}"></p>'
    logo = f'<td align="right">{brief.letterhead.logo.tag(LOGO_HEIGHT)}</td>' if brief.letterhead.logo else ""
    top = f'<table width="100%" cellspacing="0" cellpadding="0"><tr><td>{titles(brief)}</td>{logo}</tr></table>'
    head = f'<meta charset="utf-8"><title>{_text(brief.title)}</title><style>{_STYLE}</style>'
    body = top + above_map(brief) + picture + below_map(brief)
    return f'<!DOCTYPE html><html><head>{head}</head><body style="max-width: {WIDTH}px">{body}</body></html>'


def styled(part: str) -> str:
    """`titles`, `above_map` or `below_map`, to show by itself."""
    return f"<style>{_STYLE}</style>{part}"


def titles(brief: Brief) -> str:
    lines = brief.subject if brief.letterhead.title else "", brief.letterhead.byline
    return _paragraph(brief.title, "title") + "".join(_paragraph(line, "byline") for line in lines)


def above_map(brief: Brief) -> str:
    parts = (brief.warning, "warning"), (brief.headline, "headline"), (brief.detail, "")
    return "".join(_paragraph(*part) for part in parts)


def below_map(brief: Brief) -> str:
    notes = _paragraph(brief.notes, "small") + _paragraph(brief.sources, "small")
    return "".join(map(_table, brief.tables)) + notes


def _text(text: str) -> str:
    """A print layout would evaluate what stands between [% and %], and $CURRENT_DATE."""
    return html.escape(text).replace("[", "&#91;").replace("$", "&#36;")


def _paragraph(text: str, style: str) -> str:
    return f'<p class="{style}">{_text(text)}</p>\n' if text else ""


def _table(rows: Table) -> str:
    def line(tag: str, row: list[str]) -> str:
        cells = (f'<{tag} align="left" width="{width}%">{_text(cell)}</{tag}>' for cell, width in zip(row, _COLUMNS))
        return f"<tr>{''.join(cells)}</tr>\n"

    lines = line("th", rows[0]) + "".join(line("td", row) for row in rows[1:])
    return f'<table class="rows" width="100%" cellspacing="0">\n{lines}</table>\n'
