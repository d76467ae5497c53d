"""Gives newly drawn polygons the conversion that is picked in the panel."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from qgis.core import QgsDefaultValue, QgsEditFormConfig, QgsExpression, QgsVectorLayer
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QTimer

from ...core.scenarios.polygons import MEASURES, TO_FIELD, find_field
from ...core.scenarios.records import SCENARIO_FIELDS
from ...core.text import tr
from ...qgis_layers.json_fields import make_fields


class Pen:
    """Until editing stops, the held layer's default values are the pen's and its form stays shut."""

    def __init__(self) -> None:
        self._layer: QgsVectorLayer | None = None
        self._values: Mapping[str, Any] = {}
        self._own_defaults: dict[str, QgsDefaultValue] = {}
        self._own_suppression: Any = None

    def pick(self, values: Mapping[str, Any]) -> None:
        """The fields' values from now on."""
        self._values = values
        if self._layer is None or sip.isdeleted(self._layer):
            return
        if TO_FIELD in self._fields(self._layer):
            self.add_missing_fields(self._layer)
        for name, index in self._fields(self._layer).items():
            self._own_defaults.setdefault(name, self._layer.defaultValueDefinition(index))
            self._layer.setDefaultValueDefinition(index, QgsDefaultValue(QgsExpression.quotedValue(values[name])))

    def add_missing_fields(self, layer: QgsVectorLayer) -> None:
        """Those that the picked change needs in a layer that is being edited."""
        usual = (None, 100, MEASURES[0])  # what a missing field means
        needed = [
            name for name, value in self._values.items() if value not in usual and name not in self._fields(layer)
        ]
        for field in make_fields({name: SCENARIO_FIELDS[name] for name in needed}):
            layer.addAttribute(field)

    def hold(self, layer: QgsVectorLayer) -> None:
        self.release()
        self._layer = layer
        self._own_suppression = layer.editFormConfig().suppress()
        _suppress(layer, QgsEditFormConfig.FeatureFormSuppress.SuppressOn)
        layer.editingStopped.connect(self.release)
        self.pick(self._values)

    def release(self) -> None:
        layer, self._layer = self._layer, None
        if layer is not None and not sip.isdeleted(layer):
            layer.editingStopped.disconnect(self.release)
            _suppress(layer, self._own_suppression)
            for name, default in self._own_defaults.items():
                layer.setDefaultValueDefinition(find_field(layer.fields().names(), name), default)
        self._own_defaults = {}

    def lift(self) -> None:
        """Let go until the present event is over, so that a project being saved keeps the layer's own settings."""
        if (layer := self._layer) is not None:
            self.release()
            QTimer.singleShot(0, lambda: self._resume(layer))

    def _resume(self, layer: QgsVectorLayer) -> None:
        if not sip.isdeleted(layer) and layer.isEditable():
            self.hold(layer)

    def repaint_selected(self, layer: QgsVectorLayer) -> None:
        """Give the selected polygons the picked conversion, as one step to undo."""
        layer.beginEditCommand(tr("Change the conversion"))
        values = {index: self._values[name] for name, index in self._fields(layer).items()}
        for feature_id in layer.selectedFeatureIds():
            layer.changeAttributeValues(feature_id, values)
        layer.endEditCommand()
        layer.triggerRepaint()

    def _fields(self, layer: QgsVectorLayer) -> dict[str, int]:
        """None of a layer that names no conversions: its percent or measure is something else."""
        found = {name: index for name in self._values if (index := find_field(layer.fields().names(), name)) >= 0}
        return found if TO_FIELD in found else {}


def _suppress(layer: QgsVectorLayer, suppression: Any) -> None:
    form = layer.editFormConfig()
    form.setSuppress(suppression)
    layer.setEditFormConfig(form)
