"""The roles that a model's classes lack, as the panel asks for them. They are kept with the land cover's layer."""

from __future__ import annotations

import json
from collections.abc import Mapping

from qgis.core import QgsMapLayer
from qgis.PyQt import QtWidgets

from ...core.cover.builtin import role_titles
from ...core.text import tr
from .widgets import plain_label

_PROPERTY = "lctemp/roles"


def stored_roles(layer: QgsMapLayer | None) -> dict[str, str]:
    """By class name."""
    return {} if layer is None else dict(json.loads(layer.customProperty(_PROPERTY) or "{}"))


class RoleDialog(QtWidgets.QDialog):
    def __init__(self, parent: QtWidgets.QWidget | None, layer: QgsMapLayer, roles: Mapping[str, str]) -> None:
        """`roles` are by class name, and empty where there is none."""
        from ...core.cover.words import suggested_role

        super().__init__(parent)
        self.setWindowTitle(tr("What kind of land each class is"))
        self._layer, self.boxes = layer, {name: QtWidgets.QComboBox() for name in roles}
        form, page, scroller = QtWidgets.QFormLayout(), QtWidgets.QWidget(), QtWidgets.QScrollArea()
        for name, box in self.boxes.items():
            box.addItem(tr("Not given"), "")
            for role, title in role_titles().items():
                box.addItem(f"{role}: {title}", role)
            box.setCurrentIndex(max(box.findData(roles[name] or suggested_role(name)), 0))
            form.addRow(plain_label(name), box)
        page.setLayout(form)
        scroller.setWidget(page)
        scroller.setWidgetResizable(True)
        kinds = QtWidgets.QDialogButtonBox.StandardButton
        buttons = QtWidgets.QDialogButtonBox(kinds.Ok | kinds.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        layout = QtWidgets.QVBoxLayout(self)
        for widget in plain_label(tr("Some are only suggested by their names. Check each.")), scroller, buttons:
            layout.addWidget(widget)
        self.setMinimumWidth(36 * self.fontMetrics().height())
        self.accepted.connect(self._store)

    def _store(self) -> None:
        roles = {name: box.currentData() for name, box in self.boxes.items() if box.currentData()}
        self._layer.setCustomProperty(_PROPERTY, json.dumps(roles))
