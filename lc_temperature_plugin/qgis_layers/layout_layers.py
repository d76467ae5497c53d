"""The layers of a print layout. Their files are attached to the project, and so are saved and moved with it."""

from __future__ import annotations

import json
import shutil
import struct
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from qgis import core as qgs

from ..core.geometry.multipolygons import outlines
from ..core.progress import SILENT
from ..core.rasters.access import create_raster
from ..core.rasters.grid import Grid
from ..core.reports.site import SiteMap
from ..core.saving.tables import Geometries, columns_of, write_table
from ..core.scenarios.rasters import HATCHING_COLUMNS
from ..core.text import tr
from . import styles
from .scenario_layer import haloed_labels

_UNMAPPED = -1


class SiteLayers(NamedTuple):
    """None has nothing to show."""

    effect: qgs.QgsRasterLayer
    land: list[qgs.QgsRasterLayer]  # before and after
    hatching: qgs.QgsVectorLayer | None
    boundary: qgs.QgsVectorLayer | None
    names: qgs.QgsVectorLayer | None


def add_site_layers(project: qgs.QgsProject, site: SiteMap, title: str) -> SiteLayers:
    """In a group that is switched off, where they can be restyled."""
    effect, model = site.effect, site.effect.overlay.model
    period, cells = model.periods[effect.period], model.grid.part(effect.extent).resized(*effect.values.shape)
    group = project.layerTreeRoot().addGroup(tr("Layout: {title}").format(title=title))
    group.setItemVisibilityChecked(False)
    group.setExpanded(False)
    with tempfile.TemporaryDirectory() as folder:
        store = _Store(project, group, Path(folder), model.grid.wkt)
        points = [struct.pack("<BIdd", 1, 1, *map(float, model.grid.to_map(*each[1:]))) for each in site.names]
        names = store.vector(tr("Names"), {"name": str}, [{"name": each.text} for each in site.names], points, True)
        wkb = _outlines(site.boundary, site.pixels)
        boundary = store.vector(tr("Site boundary"), {"part": int}, [{"part": at} for at in range(len(wkb))], wkb)
        patches = [(level, wkb) for level, at in effect.beyond_evidence().items() for wkb in _outlines(at, cells)]
        rows = [{"period": period, "support": int(level)} for level, _ in patches]
        hatching = store.vector(tr("Beyond the evidence"), HATCHING_COLUMNS, rows, [wkb for _, wkb in patches])
        shown = store.raster(tr("Effect"), effect.values, cells, {}, np.nan)
        classes = [[at, model.legend.names[at], model.legend.classes[at].colour] for at in site.classes]
        land = [
            store.raster(name, values, site.pixels, {"CLASSES": json.dumps(classes)}, _UNMAPPED)
            for name, values in zip((tr("Land before"), tr("Land after")), site.land)
        ]
    styles.effect(shown)
    for each in land:
        styles.classes(each)
    if hatching is not None:
        styles.hatching(hatching, period)
    if boundary is not None:
        styles.outline(boundary, 0.3)
    if names is not None:
        names.setRenderer(qgs.QgsNullSymbolRenderer())
        names.setLabeling(haloed_labels('"name"', above_points=True))
        names.setLabelsEnabled(True)
    return SiteLayers(shown, land, hatching, boundary, names)


def _outlines(chosen: np.ndarray, grid: Grid) -> list[bytes]:
    return [bytes(polygon.ExportToWkb()) for _, polygon in outlines(chosen.astype("u1"), chosen, grid, SILENT)]


class _Store(NamedTuple):
    project: qgs.QgsProject
    group: qgs.QgsLayerTreeGroup
    folder: Path  # for drafts
    crs: str

    def raster(
        self, name: str, values: np.ndarray, grid: Grid, tags: Mapping[str, str], nodata: float
    ) -> qgs.QgsRasterLayer:
        with create_raster(
            path := self.folder / "map.tif", grid, [name], tags, (), values.dtype.name, nodata
        ) as raster:
            raster.write(values[None])
        options = qgs.QgsRasterLayer.LayerOptions(False)
        options.skipCrsValidation = True
        return self._added(qgs.QgsRasterLayer(self._attached(path), name, "gdal", options))

    def vector(
        self,
        name: str,
        types: Mapping[str, type],
        rows: Sequence[Mapping[str, Any]],
        wkb: Sequence[bytes],
        points: bool = False,
    ) -> qgs.QgsVectorLayer | None:
        if not rows:
            return None
        path = self.folder / "shapes.gpkg"
        write_table(str(path), columns_of(types, rows), Geometries(wkb, self.crs, points))
        return self._added(qgs.QgsVectorLayer(self._attached(path), name, "ogr"))

    def _attached(self, draft: Path) -> str:
        return str(shutil.copyfile(draft, self.project.createAttachedFile(draft.name)))

    def _added(self, layer: Any) -> Any:
        layer.setCrs(qgs.QgsCoordinateReferenceSystem.fromWkt(self.crs))  # a GeoTIFF cannot hold a rotated pole
        layer.setCustomProperty(styles.OF_LAYOUT, True)
        self.group.addLayer(self.project.addMapLayer(layer, False)).setExpanded(False)
        return layer
