"""Self-contained HTML pages. A plain string is always text; only `Html` passes unescaped."""

from __future__ import annotations

import html
import math
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Literal

from ..about import VERSION
from ..outputs import PathLike
from ..text import tr
from .letterhead import NO_LETTERHEAD, Letterhead

Tone = Literal["good", "caution", "bad"]
MISSING = "–"
LOGO_HEIGHT = 64  # pixels

_STYLE = """
body { font: 16px/1.5 system-ui, "Segoe UI", sans-serif; color: #1d2329; background: #fff;
       max-width: 62rem; margin: 2rem auto; padding: 0 1.25rem; overflow-wrap: break-word; }
h1 { font-size: 1.7rem; margin-bottom: .6rem; }
h2 { font-size: 1.25rem; margin-top: 2.4rem; border-bottom: 1px solid #d5dae0; }
h3 { font-size: 1.05rem; margin: 1.6rem 0 .2rem; }
h2, h3 { break-after: avoid; }
tr, .verdict { break-inside: avoid; }
td ul { margin: 0; padding-left: 1.1rem; }
.logo { float: right; margin: 0 0 .5rem 1.5rem; }
.byline { color: #525c66; margin-top: 0; }
.verdict { clear: right; border-left: .4rem solid; padding: .5rem 1.1rem; margin: 1rem 0; }
.verdict p { margin: .4rem 0; }
.verdict .headline { font-size: 1.2rem; font-weight: 600; }
.tag { padding: 0 .35rem; border-radius: .2rem; white-space: nowrap; }
.good { border-color: #00795c; background: #e8f5f0; }
.caution { border-color: #c98500; background: #fdf4e0; }
.bad { border-color: #b8321a; background: #fcebe7; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; margin: .8rem 0; font-size: .9rem; }
th, td { padding: .3rem .7rem; text-align: left; vertical-align: top; border-bottom: 1px solid #e3e7eb; }
thead th { border-bottom: 2px solid #98a2ad; vertical-align: bottom; }
.facts th { white-space: nowrap; }
.facts td { overflow-wrap: anywhere; }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
th.number { white-space: normal; }
summary { cursor: pointer; color: #0b5cad; }
figure { margin: 1.4rem 0; break-inside: avoid; }
.side-by-side { display: flex; flex-wrap: wrap; column-gap: 1.5rem; }
.side-by-side figcaption { width: 0; min-width: 100%; }
img { max-width: 100%; height: auto; }
figcaption, footer, small { color: #525c66; font-size: .85rem; }
footer { margin-top: 3rem; }
@media print { html { font-size: 80%; } body { font-size: 1rem; } }
"""


class Html(str):
    """Markup that is safe as it stands."""


class Number(Html):
    """A formatted number: tables align it to the right."""


def escaped(content: object) -> Html:
    return content if isinstance(content, Html) else Html(html.escape(str(content)))


def element(tag: str, *content: object, style: str = "") -> Html:
    """`tag` and `style` (a CSS class) are the caller's own literals."""
    opening = f'{tag} class="{style}"' if style else tag
    return Html(f"<{opening}>{''.join(map(escaped, content))}</{tag}>")


def number(value: float | None, digits: int = 2, signed: bool = False, unit: str = "") -> Number:
    """A number with a true minus sign, or a dash for None and NaN. What rounds to zero has no sign."""
    if value is None or not math.isfinite(value):
        return Number(MISSING)
    rounded = round(float(value), digits) + 0.0
    return Number(f"{rounded:{'+' if signed and rounded else ''},.{digits}f}".replace("-", "−") + escaped(unit))


def percent(part: float, digits: int = 0) -> Number:
    return number(100 * part, digits, unit="%")


def interval(value: float | None, lower: float | None, upper: float | None, digits: int = 2) -> Number:
    """A signed value above the ends of its interval or range, for a table's cell."""
    if value is None or not math.isfinite(value):
        return Number(MISSING)
    ends = tr("{lower} to {upper}").format(lower=number(lower, digits, True), upper=number(upper, digits, True))
    return Number(f"{number(value, digits, True)}<br>{element('small', ends)}")


def heading(text: str) -> Html:
    return element("h2", text)


def paragraph(*content: object) -> Html:
    return element("p", *content)


def bullets(items: Iterable[object]) -> Html:
    return element("ul", *(element("li", item) for item in items))


def verdict(tone: Tone, headline: str, *sentences: str) -> Html:
    """The coloured box that a report opens with. Empty sentences are left out."""
    lines = [paragraph(sentence) for sentence in sentences if sentence]
    return element("div", element("p", headline, style="headline"), *lines, style=f"verdict {tone}")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Html:
    """Plain numbers get two decimals, and None a dash."""
    cells = [[_formatted(value) for value in row] for row in rows]
    styles = ["number" if any(isinstance(row[at], Number) for row in cells) else "" for at in range(len(header))]

    def line(tag: str, values: Sequence[object]) -> Html:
        return element("tr", *(element(tag, value, style=style) for value, style in zip(values, styles)))

    body = element("tbody", *(line("td", row) for row in cells))
    return element("div", element("table", element("thead", line("th", header)), body), style="scroll")


def _formatted(value: object) -> object:
    if isinstance(value, Real):
        return number(float(value), 0 if isinstance(value, Integral) else 2)
    return MISSING if value is None else value


def facts(pairs: Iterable[tuple[str, object]]) -> Html:
    """A table of names and values."""
    rows = (element("tr", element("th", name), element("td", value)) for name, value in pairs)
    return element("table", *rows, style="facts")


def source_lines(credits: Iterable[str]) -> list[str]:
    lines = [tr("Data: {credit}").format(credit=credit) for credit in dict.fromkeys(credits)]
    return [*lines, tr("Made with Land Cover Temperature {version}.").format(version=VERSION)]


def write_page(
    path: PathLike,
    title: str,
    parts: Iterable[Html],
    credits: Iterable[str] = (),
    letterhead: Letterhead = NO_LETTERHEAD,
) -> None:
    """Write a page that fetches and runs nothing. Give it a staged path (see `outputs`)."""
    footer = element("footer", *map(paragraph, source_lines(credits)))
    byline = " · ".join(filter(None, [title if letterhead.title else "", letterhead.byline]))
    title = letterhead.title or title
    lines = [
        '<!DOCTYPE html>\n<html><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; """
        """style-src 'unsafe-inline'">""",
        f"{element('title', title)}<style>{_STYLE}</style></head><body>",
        letterhead.logo.tag(LOGO_HEIGHT, 'class="logo"') if letterhead.logo else "",
        element("h1", title),
        element("p", byline, style="byline") if byline else "",
        *map(escaped, parts),
        f"{footer}</body></html>\n",
    ]
    Path(path).write_text("\n".join(lines), encoding="utf-8", errors="replace")
