"""Chosen cells merged into sites, and the sites' outlines within a mask."""

from __future__ import annotations

import numpy as np
from osgeo import ogr
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..geometry.edges import inside, window_around
from ..geometry.intersections import boxes_of, intersections, union
from ..geometry.multipolygons import TILE, outlines, polygons_in
from ..geometry.shapes import Shapes, in_crs
from ..progress import Progress
from ..rasters.access import gdal_errors
from ..rasters.grid import Grid
from ..text import tr
from .site_candidates import Candidates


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
    grid: Grid, cells: Candidates, site: np.ndarray, mask: Shapes | None, progress: Progress
) -> list[bytes]:
    """WKB in the grid's CRS, for each `site` (cell,). Those with a cell that is clipped are cut to the mask."""
    rows, columns, progress = cells.rows, cells.columns, progress.unreported
    parts: list[list[ogr.Geometry]] = [[] for _ in range(site.max() + 1)]
    for tile in window_around(rows, columns).tiles(TILE, TILE):
        if (here := inside(rows, columns, tile)).any():
            sites = np.full(tile[2:], -1, "i4")
            sites[rows[here] - tile.row, columns[here] - tile.column] = site[here]
            for number, polygon in outlines(sites, sites >= 0, grid.part(tile), progress):
                parts[number].append(polygon)
    with gdal_errors(tr("The sites cannot be cut to MASK. Run Fix geometries on it.")):
        if mask is not None and (clipped := np.unique(site[cells.clipped]).tolist()):
            whole = [union(parts[number], progress) for number in clipped]
            for number in clipped:
                parts[number] = []
            areas = in_crs(mask.geometries, mask.wkt, grid.wkt, progress)
            for _, index, part in intersections(areas, whole, boxes_of(progress.each(whole)), progress):
                parts[clipped[index]].append(part)
        return [bytes(polygons_in(union(each, progress)).ExportToWkb()) for each in parts]
