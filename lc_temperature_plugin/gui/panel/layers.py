"""The panel's result layers. Their files are attached to the project, so a saved project opens with its map."""

from __future__ import annotations

import shutil
from pathlib import Path

from qgis.core import QgsCoordinateReferenceSystem, QgsDataProvider, QgsMapLayer, QgsProject, QgsRasterLayer

from ...core.text import tr
from ...qgis_layers import styles
from .live import Outcome

_ROLE = "lctemp/live"


class ResultLayers:
    def __init__(self, project: QgsProject) -> None:
        self._project = project

    def all(self) -> list[QgsRasterLayer]:
        return [layer for layer in self._project.mapLayers().values() if layer.customProperty(_ROLE)]

    def find(self, role: str) -> QgsRasterLayer | None:
        return next((layer for layer in self.all() if layer.customProperty(_ROLE) == role), None)

    def show(self, outcome: Outcome, period: int, scenario: QgsMapLayer | None) -> None:
        """Put an outcome's maps just below the scenario layer, or take away those that no longer hold."""
        if outcome.model is None or outcome.effect is None or outcome.support is None:
            for layer in self.all():
                file = layer.source()
                self._project.removeMapLayer(layer)
                self._project.removeAttachedFile(file)
            return
        crs = QgsCoordinateReferenceSystem.fromWkt(outcome.model.grid.wkt)
        first = self.find("effect") is None
        effect = self._load("effect", outcome.effect, crs, scenario)
        self._load("support", outcome.support, crs, scenario).setName(tr("Support"))
        self.show_period(outcome, period)
        if first:
            self._project.layerTreeRoot().findLayer(effect).setExpanded(True)

    def show_period(self, outcome: Outcome, period: int) -> None:
        layer = self.find("effect")
        if layer is not None and outcome.model is not None and outcome.rows:
            layer.setName(tr("Temperature effect, {period}").format(period=outcome.model.periods[period]))
            styles.effect(layer, period + 1)
        if (support := self.find("support")) is not None and outcome.rows:
            styles.support(support, period + 1)

    def _load(
        self, role: str, file: Path, crs: QgsCoordinateReferenceSystem, above: QgsMapLayer | None
    ) -> QgsRasterLayer:
        # A new name each time: the old file may still be open for drawing.
        path = self._project.createAttachedFile(f"{role}.tif")
        shutil.copyfile(file, path)
        layer = self.find(role)
        if layer is None:
            layer = QgsRasterLayer(path, role, "gdal", _without_crs_prompt())
            layer.setCustomProperty(_ROLE, role)
            self._project.addMapLayer(layer, False)
            root = self._project.layerTreeRoot()
            node = None if above is None else root.findLayer(above)
            group, place = (root, 0) if node is None else (node.parent(), node.parent().children().index(node) + 1)
            group.insertLayer(place, layer)
        else:
            old = layer.source()
            layer.setDataSource(path, layer.name(), "gdal", QgsDataProvider.ProviderOptions())
            self._project.removeAttachedFile(old)
        layer.setCrs(crs)  # A GeoTIFF alone cannot hold a rotated pole.
        return layer


def _without_crs_prompt() -> QgsRasterLayer.LayerOptions:
    options = QgsRasterLayer.LayerOptions(False)
    options.skipCrsValidation = True
    return options
