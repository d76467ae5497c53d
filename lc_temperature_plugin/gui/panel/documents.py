"""The dialog in which a scenario's documents get their letterhead."""

from __future__ import annotations

import datetime
from functools import partial
from pathlib import Path

from qgis.core import QgsProject
from qgis.gui import QgsFileWidget
from qgis.PyQt import QtWidgets

from ...core.errors import UserError
from ...core.libraries import missing_libraries_explained
from ...core.text import tr
from ...tools.framework.naming import renamed
from ...tools.shared.documents import LETTERHEAD, PICTURES
from .widgets import button, plain_label, row_of, show_text


class DocumentDialog(QtWidgets.QDialog):
    """What is typed is kept in the project, under `scope`."""

    def __init__(self, parent: QtWidgets.QWidget, scope: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("Documents to hand in"))
        self._scope, self.chosen, kept = scope, "", stored_letterhead(scope)
        self.texts = {each.name: QtWidgets.QLineEdit(kept.get(each.name, "")) for each in LETTERHEAD[:-1]}
        self.texts["DATE"].setPlaceholderText(datetime.date.today().isoformat())
        self.logo = QgsFileWidget()
        self.logo.setFilter(PICTURES)
        self.logo.setFilePath(kept.get("LOGO", ""))
        self.buttons = {
            "BRIEF": button(tr("Brief…"), "mActionSaveAsPDF", tr("One page, as a PDF")),
            "REPORT": button(
                tr("Report…"), "mActionNewReport", tr("Every table, and a methods appendix for a reviewer")
            ),
            "ADD_LAYOUT": button(tr("Print layout"), "mActionNewLayout", tr("The brief, to edit in QGIS")),
        }
        form = QtWidgets.QFormLayout(self)
        for each, widget in zip(LETTERHEAD, (*self.texts.values(), self.logo)):
            widget.setToolTip(each.help)
            form.addRow(each.label, widget)
        self.problem = plain_label()
        self.problem.hide()
        form.addRow(self.problem)
        self.setMinimumWidth(30 * self.fontMetrics().height())
        form.addRow(row_of(*self.buttons.values()))
        for name, each in self.buttons.items():
            each.clicked.connect(partial(self._choose, name))

    def _choose(self, name: str, *_: object) -> None:
        for key, text in self.texts.items():
            QgsProject.instance().writeEntry(self._scope, key, text.text())
        try:
            with missing_libraries_explained():
                _store_logo(self._scope, self.logo.filePath())
        except UserError as error:
            show_text(self.problem, renamed(str(error), {"LOGO": LETTERHEAD[-1].label}), "bad")
            return
        self.chosen = name
        self.accept()


def stored_letterhead(scope: str) -> dict[str, str]:
    """As a tool's parameters."""
    project = QgsProject.instance()
    values = {each.name: project.readEntry(scope, each.name)[0] for each in LETTERHEAD}
    values["LOGO"] = values["LOGO"] and project.resolveAttachmentIdentifier(values["LOGO"])
    return {name: value for name, value in values.items() if value}


def _store_logo(scope: str, path: str) -> None:
    """A copy is attached to the project, and moves with it. A file that cannot be read is refused."""
    from ...core.reports.letterhead import read_logo

    project, earlier = QgsProject.instance(), stored_letterhead(scope).get("LOGO", "")
    if path == earlier:
        return
    copy = ""
    if path:
        picture, copy = read_logo(path).png, project.createAttachedFile("logo.png")
        Path(copy).write_bytes(picture)
    project.writeEntry(scope, "LOGO", copy and project.attachmentIdentifier(copy))
    if earlier:
        project.removeAttachedFile(earlier)
