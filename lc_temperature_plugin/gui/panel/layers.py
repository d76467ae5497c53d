"""The panel's result layers. Their files are attached to the project, so a saved project opens with its map."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsDataProvider,
    QgsFeature,
    QgsGeometry,
    QgsMapLayer,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)

from ...core.text import tr
from ...qgis_layers import styles
from .live import Outcome

if TYPE_CHECKING:
    from ...core.scenarios.rasters import Hatching

_ROLE = "lctemp/live"


class ResultLayers:
    def __init__(self, project: QgsProject) -> None:
        self._project = project

    def all(self) -> list[QgsMapLayer]:
        return [layer for layer in self._project.mapLayers().values() if layer.customProperty(_ROLE)]

    def find(self, role: str) -> QgsMapLayer | None:
        return next((layer for layer in self.all() if layer.customProperty(_ROLE) == role), None)

    def show(self, outcome: Outcome, period: int, scenario: QgsMapLayer | None) -> None:
        """Put an outcome's maps just below the scenario layer, or take away those that no longer hold."""
        if outcome.model is None or outcome.effect is None or outcome.hatching is None:
            self._remove(self.all())
            return
        self._remove([layer for layer in self.all() if layer.customProperty(_ROLE) not in ("effect", "hatching")])
        crs = QgsCoordinateReferenceSystem.fromWkt(outcome.model.grid.wkt)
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

    def _remove(self, layers: list[QgsMapLayer]) -> None:
        for layer in layers:
            file = layer.source()
            self._project.removeMapLayer(layer)
            self._project.removeAttachedFile(file)

    def _add(self, layer: QgsMapLayer, role: str, above: QgsMapLayer | None) -> QgsMapLayer:
        layer.setCustomProperty(_ROLE, role)
        self._project.addMapLayer(layer, False)
        root = self._project.layerTreeRoot()
        node = None if above is None else root.findLayer(above)
        group, place = (root, 0) if node is None else (node.parent(), node.parent().children().index(node) + 1)
        group.insertLayer(place, layer)
        return layer

    def _load_effect(self, file: Path, crs: QgsCoordinateReferenceSystem, above: QgsMapLayer | None) -> QgsRasterLayer:
        # A new name each time: the old file may still be open for drawing.
        path = self._project.createAttachedFile("effect.tif")
        shutil.copyfile(file, path)
        layer = self.find("effect")
        if layer is None:
            layer = self._add(QgsRasterLayer(path, "effect", "gdal", _without_crs_prompt()), "effect", above)
        else:
            old = layer.source()
            layer.setDataSource(path, layer.name(), "gdal", QgsDataProvider.ProviderOptions())
            self._project.removeAttachedFile(old)
        layer.setCrs(crs)  # A GeoTIFF alone cannot hold a rotated pole.
        return layer

    def _load_hatching(self, hatching: Hatching, crs: QgsCoordinateReferenceSystem, above: QgsMapLayer | None) -> None:
        """In memory: the panel fills it again when the project is opened."""
        layer = self.find("hatching")
        if layer is None:
            source = "Polygon?crs=EPSG:4326&field=period:string&field=support:integer"
            layer = self._add(QgsVectorLayer(source, tr("Beyond the evidence"), "memory"), "hatching", above)
            layer.setCustomProperty("skipMemoryLayersCheck", 1)
        layer.setCrs(crs)
        features = [QgsFeature(layer.fields()) for _ in hatching.rows]
        for feature, row, wkb in zip(features, *hatching):
            geometry = QgsGeometry()
            geometry.fromWkb(wkb)
            feature.setGeometry(geometry)
            feature.setAttributes(list(row.values()))
        layer.dataProvider().truncate()
        layer.dataProvider().addFeatures(features)


def _without_crs_prompt() -> QgsRasterLayer.LayerOptions:
    options = QgsRasterLayer.LayerOptions(False)
    options.skipCrsValidation = True
    return options
