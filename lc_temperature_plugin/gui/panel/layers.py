"""The panel's layers: the results that it shows, and the pen that gives newly drawn polygons the picked change.

The results' files are attached to the project, so a saved project opens with its map.
"""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis import core as qgs
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt, QTimer

from ...core.scenarios.polygons import MEASURES, TO_FIELD, find_field
from ...core.scenarios.records import SCENARIO_FIELDS
from ...core.text import tr
from ...qgis_layers import styles
from ...qgis_layers.features import make_fields
from .live import Outcome

if TYPE_CHECKING:
    from ...core.scenarios.rasters import Hatching

_ROLE = "lctemp/live"


class ResultLayers:
    def __init__(self, project: qgs.QgsProject) -> None:
        self._project = project
        self._placed_by = ""  # the id of the scenario layer

    def all(self) -> list[qgs.QgsMapLayer]:
        return [layer for layer in self._project.mapLayers().values() if layer.customProperty(_ROLE)]

    def find(self, role: str) -> qgs.QgsMapLayer | None:
        return next((layer for layer in self.all() if layer.customProperty(_ROLE) == role), None)

    def show(self, outcome: Outcome, period: int, scenario: qgs.QgsMapLayer | None) -> None:
        """Put an outcome's maps next to the scenario layer, or take away those that no longer hold."""
        if outcome.model is None or outcome.effect is None or outcome.hatching is None:
            self._remove(self.all())
            return
        key = "" if scenario is None else scenario.id()
        kept = ("effect", "hatching") if self._placed_by in ("", key) else ()
        self._remove([layer for layer in self.all() if layer.customProperty(_ROLE) not in kept])
        self._placed_by = key
        crs = qgs.QgsCoordinateReferenceSystem.fromWkt(outcome.model.grid.wkt)
        first = self.find("effect") is None
        effect = self._load_effect(outcome.effect, crs, scenario)
        self._load_hatching(outcome.hatching, crs, scenario)
        self.show_period(outcome, period)
        if first:
            self._project.layerTreeRoot().findLayer(effect).setExpanded(True)

    def show_period(self, outcome: Outcome, period: int) -> None:
        layer = self.find("effect")
        if layer is not None and outcome.model is not None and outcome.rows:
            layer.setName(tr("Temperature effect, {period}").format(period=outcome.model.periods[period]))
            styles.effect(layer, period + 1)
        if (hatching := self.find("hatching")) is not None and outcome.model is not None and outcome.rows:
            styles.hatching(hatching, outcome.model.periods[period])

    def _remove(self, layers: list[qgs.QgsMapLayer]) -> None:
        for layer in layers:
            file = layer.source()
            self._project.removeMapLayer(layer)
            self._project.removeAttachedFile(file)

    def _add(self, layer: qgs.QgsMapLayer, role: str, above: qgs.QgsMapLayer | None) -> qgs.QgsMapLayer:
        layer.setCustomProperty(_ROLE, role)
        self._project.addMapLayer(layer, False)
        root = self._project.layerTreeRoot()
        node = None if above is None else root.findLayer(above)
        group, place = (root, 0) if node is None else (node.parent(), node.parent().children().index(node))
        if node is not None and _is_filled(above):  # it would hide them
            place -= role == "hatching" and place > 0
        else:
            place += node is not None
        group.insertLayer(place, layer)
        return layer

    def _load_effect(
        self, file: Path, crs: qgs.QgsCoordinateReferenceSystem, above: qgs.QgsMapLayer | None
    ) -> qgs.QgsRasterLayer:
        # A new name each time: the old file may still be open for drawing.
        path = self._project.createAttachedFile("effect.tif")
        shutil.copyfile(file, path)
        layer = self.find("effect")
        if layer is None:
            layer = self._add(qgs.QgsRasterLayer(path, "effect", "gdal", _without_crs_prompt()), "effect", above)
        else:
            old = layer.source()
            layer.setDataSource(path, layer.name(), "gdal", qgs.QgsDataProvider.ProviderOptions())
            self._project.removeAttachedFile(old)
        layer.setCrs(crs)  # A GeoTIFF alone cannot hold a rotated pole.
        return layer

    def _load_hatching(
        self, hatching: Hatching, crs: qgs.QgsCoordinateReferenceSystem, above: qgs.QgsMapLayer | None
    ) -> None:
        """In memory: the panel fills it again when the project is opened."""
        layer = self.find("hatching")
        if layer is None:
            source = "Polygon?crs=EPSG:4326&field=period:string&field=support:integer"
            layer = self._add(qgs.QgsVectorLayer(source, tr("Beyond the evidence"), "memory"), "hatching", above)
            layer.setCustomProperty("skipMemoryLayersCheck", 1)
        layer.setCrs(crs)
        features = [qgs.QgsFeature(layer.fields()) for _ in hatching.rows]
        for feature, row, wkb in zip(features, *hatching):
            geometry = qgs.QgsGeometry()
            geometry.fromWkb(wkb)
            feature.setGeometry(geometry)
            feature.setAttributes(list(row.values()))
        layer.dataProvider().truncate()
        layer.dataProvider().addFeatures(features)


def _is_filled(layer: qgs.QgsVectorLayer) -> bool:
    symbols = layer.renderer().symbols(qgs.QgsRenderContext()) if layer.renderer() else []
    fills = (fill for each in symbols for fill in each.symbolLayers() if isinstance(fill, qgs.QgsSimpleFillSymbolLayer))
    return any(fill.brushStyle() == Qt.BrushStyle.SolidPattern and fill.color().alpha() for fill in fills)


def _without_crs_prompt() -> qgs.QgsRasterLayer.LayerOptions:
    options = qgs.QgsRasterLayer.LayerOptions(False)
    options.skipCrsValidation = True
    return options


class Pen:
    """Until editing stops, the held layer's default values are the pen's and its form stays shut."""

    def __init__(self) -> None:
        self._layer: qgs.QgsVectorLayer | None = None
        self._values: Mapping[str, Any] = {}
        self._own_defaults: dict[str, qgs.QgsDefaultValue] = {}
        self._own_suppression: Any = None
        self.to_field = TO_FIELD  # takes the new class; empty if the layer names no changes

    def pick(self, values: Mapping[str, Any]) -> None:
        """The fields' values from now on, by their usual names."""
        self._values = values
        if self._layer is None or sip.isdeleted(self._layer):
            return
        if TO_FIELD in self._fields(self._layer):
            self.add_missing_fields(self._layer)
        for name, index in self._fields(self._layer).items():
            self._own_defaults.setdefault(
                self._layer.fields().at(index).name(), self._layer.defaultValueDefinition(index)
            )
            self._layer.setDefaultValueDefinition(
                index, qgs.QgsDefaultValue(qgs.QgsExpression.quotedValue(values[name]))
            )

    def add_missing_fields(self, layer: qgs.QgsVectorLayer) -> None:
        """Those that the picked change needs in a layer that is being edited."""
        usual = (None, 100, MEASURES[0])  # what a missing field means
        needed = [
            name for name, value in self._values.items() if value not in usual and name not in self._fields(layer)
        ]
        for field in make_fields({name: SCENARIO_FIELDS[name] for name in needed}):
            layer.addAttribute(field)

    def hold(self, layer: qgs.QgsVectorLayer) -> None:
        self.release()
        self._layer = layer
        self._own_suppression = layer.editFormConfig().suppress()
        _suppress(layer, qgs.QgsEditFormConfig.FeatureFormSuppress.SuppressOn)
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

    def _resume(self, layer: qgs.QgsVectorLayer) -> None:
        if not sip.isdeleted(layer) and layer.isEditable():
            self.hold(layer)

    def repaint_selected(self, layer: qgs.QgsVectorLayer) -> None:
        """Give the selected polygons the picked conversion, as one step to undo."""
        layer.beginEditCommand(tr("Change the conversion"))
        values = {index: self._values[name] for name, index in self._fields(layer).items()}
        for feature_id in layer.selectedFeatureIds():
            layer.changeAttributeValues(feature_id, values)
        layer.endEditCommand()
        layer.triggerRepaint()

    def _fields(self, layer: qgs.QgsVectorLayer) -> dict[str, int]:
        """None of a layer that names no conversions: its percent or measure is something else."""
        own = {name: self.to_field if name == TO_FIELD else name for name in self._values}
        found = {name: index for name in own if (index := find_field(layer.fields().names(), own[name])) >= 0}
        return found if self.to_field and TO_FIELD in found else {}


def _suppress(layer: qgs.QgsVectorLayer, suppression: Any) -> None:
    form = layer.editFormConfig()
    form.setSuppress(suppression)
    layer.setEditFormConfig(form)
