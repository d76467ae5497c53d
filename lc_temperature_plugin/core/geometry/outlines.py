"""Cells of a grid as polygons."""

from __future__ import annotations

import numpy as np
from osgeo import gdal, gdal_array, ogr

from ..progress import Progress
from ..rasters.access import gdal_errors
from ..rasters.grid import Grid
from ..text import tr

TILE = 2048  # cells along a side, to outline at once
_MEMORY = "MEM" if int(gdal.VersionInfo()) >= 3110000 else "Memory"


def outlines(values: np.ndarray, chosen: np.ndarray, grid: Grid, progress: Progress) -> list[tuple[int, ogr.Geometry]]:
    """A polygon, with its value, for each patch of `chosen` cells that have the same whole number."""
    if not chosen.any():
        return []
    with gdal_errors(tr("Cells cannot be outlined.")):
        source, mask = map(gdal_array.OpenArray, (values, chosen.view("u1")))
        source.SetGeoTransform(grid.transform)
        store = ogr.GetDriverByName(_MEMORY).CreateDataSource("")
        layer = store.CreateLayer("outlines")
        layer.CreateField(ogr.FieldDefn("value", ogr.OFTInteger))
        gdal.Polygonize(source.GetRasterBand(1), mask.GetRasterBand(1), layer, 0)
        return [(each.GetField(0), each.GetGeometryRef().Clone()) for each in progress.unreported.each(layer)]
