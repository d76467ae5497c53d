"""A brief as a one-page PDF. Qt sets the text, so that every script is shaped and can be searched."""

from __future__ import annotations

import html
from pathlib import Path
from typing import TYPE_CHECKING

from qgis.PyQt.QtCore import QBuffer, QIODevice, QMarginsF, QUrl
from qgis.PyQt.QtGui import QImage, QPageLayout, QPageSize, QPainter, QPdfWriter, QTextDocument

if TYPE_CHECKING:
    from ..core.reports.brief import Brief

_MARGIN = 14  # millimetres
_WIDTH = 680  # of the text, in the units of its sizes
_STYLE = """
body { font-size: 13px; color: #1d2329; }
p { margin: 0 0 7px 0; }
td, th { font-size: 11px; padding: 3px 5px; }
th { background: #e9edf1; }
.title { font-size: 23px; font-weight: bold; }
.headline { font-size: 17px; font-weight: bold; }
.warning { font-size: 17px; font-weight: bold; color: #b8321a; }
.small { font-size: 10px; color: #414a53; }
"""


def write_brief(path: str, brief: Brief, map_png: bytes) -> None:
    picture, document = QImage.fromData(map_png), QTextDocument()
    document.addResource(QTextDocument.ResourceType.ImageResource, QUrl("map"), picture)
    document.setDefaultStyleSheet(_STYLE)
    document.setUseDesignMetrics(True)
    parts = [_paragraph(text, style) for text, style in ((brief.title, "title"), (brief.warning, "warning"))]
    parts += [_paragraph(brief.headline, "headline"), _paragraph(brief.detail)]
    parts.append(
        f'<p><img src="map" width="{_WIDTH - 10}" height="{(_WIDTH - 10) * picture.height() // picture.width()}"></p>'
    )
    parts += [_table(brief.polygons), _table(brief.conversions)]
    document.setHtml("".join(["<body>", *parts, _paragraph(brief.notes, "small"), _paragraph(brief.sources, "small")]))
    document.setTextWidth(_WIDTH)
    content = QBuffer()
    content.open(QIODevice.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(content)
    writer.setTitle(brief.title)
    writer.setResolution(96)
    writer.setPageSize(QPageSize(QPageSize.PageSizeId.A4))
    writer.setPageMargins(QMarginsF(*[_MARGIN] * 4), QPageLayout.Unit.Millimeter)
    painter = QPainter(writer)
    scale = min(writer.width() / document.size().width(), writer.height() / document.size().height())  # always one page
    painter.scale(scale, scale)
    document.drawContents(painter)
    painter.end()
    Path(path).write_bytes(bytes(content.data()))


def _paragraph(text: str, style: str = "") -> str:
    return f'<p class="{style}">{html.escape(text)}</p>' if text else ""


def _table(rows: list[list[str]]) -> str:
    lines = (
        "".join(f'<{tag} align="left">{html.escape(cell)}</{tag}>' for cell in row)
        for tag, row in zip(["th", *["td"] * len(rows)], rows)
    )
    return (
        f'<table width="100%" cellspacing="0" style="margin-bottom: 12px"><tr>{"</tr><tr>".join(lines)}</tr></table>'
        * (len(rows) > 1)
    )
