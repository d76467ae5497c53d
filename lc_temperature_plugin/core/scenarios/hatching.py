"""The land beyond a model's evidence as polygons, which a map can hatch."""

from __future__ import annotations

from typing import NamedTuple

from ..geometry.multipolygons import TILE, outlines
from ..models.support import SUPPORTED
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..rasters.access import open_raster, read_raw
from ..rasters.grid import Grid

COLUMNS = {"period": str, "support": int}


class Hatching(NamedTuple):
    rows: list[dict[str, object]]  # with COLUMNS
    polygons: list[bytes]  # WKB in the raster's CRS


def hatching_of(support: PathLike, progress: Progress = SILENT) -> Hatching:
    """From a raster of support with a band for each period."""
    dataset, found = open_raster(support), Hatching([], [])
    grid = Grid.of(dataset)
    for band in map(dataset.GetRasterBand, range(1, dataset.RasterCount + 1)):
        for tile in grid.whole.tiles(TILE, TILE):
            levels = read_raw(band, tile)
            for level, polygon in outlines(levels, levels < SUPPORTED, grid.part(tile), progress):
                found.rows.append({"period": band.GetDescription(), "support": level})
                found.polygons.append(bytes(polygon.ExportToWkb()))
    return found
