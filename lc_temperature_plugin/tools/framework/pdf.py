"""A page of HTML as a one-page PDF. Qt sets the text, so that every script is shaped and can be searched.

It needs PyQt, but not QGIS.
"""

from __future__ import annotations

import importlib
import importlib.util
import sys
from pathlib import Path
from typing import Any

from ...core.errors import UserError
from ...core.reports.brief import WIDTH
from ...core.text import tr

_MARGIN = 14  # millimetres
_BINDINGS = "PyQt6", "PyQt5"
_applications: list[Any] = []  # Qt's fonts need one, which must then last


def save_page(path: str, page: str) -> None:
    """As a PDF, unless `path` ends in .html."""
    file = Path(path)
    file.write_bytes(page.encode() if file.suffix.lower() in (".html", ".htm") else _as_pdf(page))


def _qt() -> tuple[Any, Any]:
    """QtCore and QtGui, of the binding that is loaded already if there is one."""
    for binding in [each for each in _BINDINGS if f"{each}.QtCore" in sys.modules] or _BINDINGS:
        if importlib.util.find_spec(binding):
            return importlib.import_module(f"{binding}.QtCore"), importlib.import_module(f"{binding}.QtGui")
    raise UserError(tr("A PDF needs Qt. Install it with “pip install PyQt6”, or give BRIEF a name that ends in .html."))


def _as_pdf(page: str) -> bytes:
    core, gui = _qt()
    if core.QCoreApplication.instance() is None:
        # Elsewhere there is always a display, and only the system's own platform finds the fonts.
        _applications.append(gui.QGuiApplication(["", "-platform", "offscreen"] if sys.platform == "linux" else [""]))
    document, content = gui.QTextDocument(), core.QBuffer()
    document.setUseDesignMetrics(True)
    document.setHtml(page)
    document.setTextWidth(WIDTH)
    content.open(core.QIODevice.OpenModeFlag.WriteOnly)
    writer = gui.QPdfWriter(content)
    writer.setTitle(document.metaInformation(gui.QTextDocument.MetaInformation.DocumentTitle))
    writer.setResolution(96)
    writer.setPageSize(gui.QPageSize(gui.QPageSize.PageSizeId.A4))
    writer.setPageMargins(core.QMarginsF(*[_MARGIN] * 4), gui.QPageLayout.Unit.Millimeter)
    painter = gui.QPainter(writer)
    scale = min(writer.width() / document.size().width(), writer.height() / document.size().height())
    painter.scale(scale, scale)
    document.drawContents(painter)
    painter.end()
    return bytes(content.data())
