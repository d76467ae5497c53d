"""Chosen cells merged into sites, and the sites' outlines within a mask."""

from __future__ import annotations

import numpy as np
from osgeo import ogr
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..geometry.edges import inside, window_around
from ..geometry.multipolygons import polygons_in
from ..geometry.outlines import TILE, outlines
from ..geometry.shapes import Shapes, in_crs
from ..rasters.access import gdal_errors
from ..rasters.grid import Grid
from ..text import tr


def merge_neighbours(rows: np.ndarray, columns: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Each cell's site. Cells of one kind that touch, if only at a corner, share theirs."""
    width, height = columns.max() + 2, rows.max() + 2
    keys = (kinds.astype("i8") * height + rows) * width + columns
    order = np.argsort(keys)
    wanted = keys[:, None] + np.array([1, width - 1, width, width + 1])
    found = order[np.searchsorted(keys, wanted, sorter=order).clip(0, len(keys) - 1)]
    cell, side = np.nonzero(keys[found] == wanted)
    touching = sparse.coo_matrix((np.ones(len(cell)), (cell, found[cell, side])), (len(keys),) * 2)
    return connected_components(touching, directed=False)[1]


def site_shapes(
    grid: Grid, rows: np.ndarray, columns: np.ndarray, site: np.ndarray, clipped: np.ndarray, mask: Shapes | None
) -> list[bytes]:
    """WKB in the grid's CRS, for each `site`. Those with a cell that is `clipped` are cut to the mask."""
    parts: list[list[ogr.Geometry]] = [[] for _ in range(site.max() + 1)]
    for tile in window_around(rows, columns).tiles(TILE, TILE):
        if (here := inside(rows, columns, tile)).any():
            sites = np.full(tile[2:], -1, "i4")
            sites[rows[here] - tile.row, columns[here] - tile.column] = site[here]
            for number, polygon in outlines(sites, sites >= 0, grid.part(tile)):
                parts[number].append(polygon)
    with gdal_errors(tr("The sites cannot be cut to MASK. Run Fix geometries on it.")):
        shapes = [_merged(each) for each in parts]
        if mask is not None and clipped.any():
            areas = [in_crs(each, mask.wkt, grid.wkt) for each in mask.geometries if not each.IsEmpty()]
            left, right, bottom, top = np.array([area.GetEnvelope() for area in areas]).T
            for number in np.unique(site[clipped]):
                least_x, most_x, least_y, most_y = shapes[number].GetEnvelope()
                near = np.flatnonzero((left < most_x) & (right > least_x) & (bottom < most_y) & (top > least_y))
                shapes[number] = _merged([shapes[number].Intersection(areas[area]) for area in near])
    return [bytes(shape.ExportToWkb()) for shape in shapes]


def _merged(geometries: list[ogr.Geometry]) -> ogr.Geometry:
    polygons = polygons_in(*geometries)
    return polygons if len(geometries) < 2 else polygons.UnionCascaded()
