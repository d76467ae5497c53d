"""The brief as HTML, in the subset that Qt can set too. The PDF and the print layout show this text."""

from __future__ import annotations

import base64
import html

from .brief import Brief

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
