"""A plan's own categories: the field that holds them, and the table that says what each becomes."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import NamedTuple

from qgis import core as qgs
from qgis.PyQt import QtWidgets
from qgis.PyQt.QtCore import Qt

from ...core.cover.legend import Legend
from ...core.errors import UserError
from ...core.scenarios.polygons import NO_CHANGE, TO_FIELD, find_field, value_key, value_text
from ...core.text import tr
from ...qgis_layers.features import value_of
from .widgets import plain_label, swatch

MOST_CATEGORIES = 300
_PROPERTY = "lctemp/categories"


class Categories(NamedTuple):
    """They are kept with their layer, and so in the project."""

    field: str = ""  # empty: the layer names no changes, and gets the one that is picked
    class_map: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, layer: qgs.QgsVectorLayer | None) -> Categories:
        if layer is None:
            return cls()
        names, (field, class_map) = layer.fields().names(), json.loads(layer.customProperty(_PROPERTY) or "[null, []]")
        if field == "" or field in names:
            return cls(field, tuple(map(tuple, class_map)))
        return cls(names[index] if (index := find_field(names, TO_FIELD)) >= 0 else "")

    def store(self, layer: qgs.QgsVectorLayer) -> None:
        layer.setCustomProperty(_PROPERTY, json.dumps(self))


def values_of(layer: qgs.QgsVectorLayer, field: str) -> list[str]:
    """Each once, unsaved ones too."""
    index, found = layer.fields().lookupField(field), set()
    request = qgs.QgsFeatureRequest().setFlags(qgs.QgsFeatureRequest.Flag.NoGeometry).setSubsetOfAttributes([index])
    for feature in layer.getFeatures(request):
        found.add(value_text(value_of(feature, index)))
        if len(found) > MOST_CATEGORIES:
            message = tr('The field "{field}" has more than {most} values. Choose the one with the categories.')
            raise UserError(message.format(field=field, most=MOST_CATEGORIES))
    return sorted({value_key(text): text for text in sorted(found)}.values(), key=str.casefold)


class CategoryDialog(QtWidgets.QDialog):
    def __init__(self, parent: QtWidgets.QWidget, values: Sequence[str], known: Categories, legend: Legend) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("What each category becomes"))
        self.boxes: dict[str, QtWidgets.QComboBox] = {}
        meanings = {value_key(value): meaning for value, meaning in known.class_map}
        table = QtWidgets.QTableWidget(len(values), 2)
        table.setHorizontalHeaderLabels([known.field, tr("Becomes")])
        table.horizontalHeader().setSectionResizeMode(QtWidgets.QHeaderView.ResizeMode.Stretch)
        table.verticalHeader().hide()
        for row, value in enumerate(values):
            item, box = QtWidgets.QTableWidgetItem(value or tr("(empty)")), QtWidgets.QComboBox()
            item.setFlags(Qt.ItemFlag.ItemIsEnabled)
            box.setEditable(True)
            for each in legend.classes:
                box.addItem(swatch(each.colour), each.name)
            box.addItem(NO_CHANGE)
            # Only a class's own name is taken for it: a plan's "2" need not be the map's.
            named = next((name for name in legend.names if value_key(name) == value_key(value)), "")
            box.setCurrentIndex(-1)
            box.setEditText(meanings.get(value_key(value), named or (value if "%" in value else "")))
            table.setItem(row, 0, item)
            table.setCellWidget(row, 1, box)
            self.boxes[value] = box
        text = tr("Choose a class for each, or type a design such as “{design}”. “{keep}” keeps the land as it is.")
        design = ", ".join(f"{name} {percent}%" for name, percent in zip(legend.names, (70, 30)))
        kinds = QtWidgets.QDialogButtonBox.StandardButton
        self.buttons = QtWidgets.QDialogButtonBox(kinds.Ok | kinds.Cancel)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        layout = QtWidgets.QVBoxLayout(self)
        for widget in plain_label(text.format(design=design, keep=NO_CHANGE)), table, self.buttons:
            layout.addWidget(widget)
        line = self.fontMetrics().height()
        self.resize(34 * line, min(12 + 2 * len(values), 40) * line)

    def class_map(self) -> tuple[tuple[str, str], ...]:
        return tuple((value, box.currentText().strip()) for value, box in self.boxes.items())
