"""The outlines of chosen cells, within a mask."""

from __future__ import annotations

import numpy as np
from osgeo import ogr

from ..geometry.multipolygons import polygon_through, polygons_in
from ..geometry.placing import longest_edge
from ..geometry.shapes import Shapes
from ..rasters.access import gdal_errors
from ..rasters.earth import same_crs, transform_wkb
from ..rasters.grid import Grid
from ..text import tr


def site_shapes(
    grid: Grid, rows: np.ndarray, columns: np.ndarray, clipped: np.ndarray, mask: Shapes | None
) -> list[bytes]:
    """WKB in the grid's CRS. Cells that are `clipped` are cut to the mask."""
    x, y = grid.to_map(rows[:, None] + [0, 1, 1, 0], columns[:, None] + [0, 0, 1, 1])
    sites = [polygon_through(*corners) for corners in zip(x, y)]
    if mask is not None and clipped.any():
        with gdal_errors(tr("The sites cannot be cut to MASK. Run Fix geometries on it.")):
            parts = _in_crs(polygons_in(*mask.geometries), mask.wkt, grid.wkt)
            left, right, bottom, top = np.array([part.GetEnvelope() for part in parts]).T
            for site in np.flatnonzero(clipped):
                near = (
                    (left < x[site].max()) & (right > x[site].min()) & (bottom < y[site].max()) & (top > y[site].min())
                )
                pieces = polygons_in(*(sites[site].Intersection(parts[part]) for part in np.flatnonzero(near)))
                sites[site] = pieces if pieces.IsValid() else pieces.UnionCascaded()
    return [bytes(site.ExportToWkb()) for site in sites]


def _in_crs(multipolygon: ogr.Geometry, source: str, target: str) -> list[ogr.Geometry]:
    if not same_crs(source, target):
        multipolygon.Segmentize(longest_edge(source))
        multipolygon = ogr.CreateGeometryFromWkb(transform_wkb(source, target, bytes(multipolygon.ExportToWkb())))
    parts = (multipolygon.GetGeometryRef(index) for index in range(multipolygon.GetGeometryCount()))
    return [part.MakeValid() for part in parts]
