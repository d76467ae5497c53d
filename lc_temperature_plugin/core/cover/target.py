"""The grid of a new cover layer."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import count

from ..errors import UserError
from ..outputs import PathLike
from ..rasters.earth import describe_crs
from ..rasters.georeference import Raster, open_georeferenced
from ..rasters.grid import Grid, require_overlap
from ..text import tr
from .maps import CoverMap
from .shares import finest

MAX_CELLS = 500_000_000
_CELLS_ACROSS = 300  # when no size is given
_TRUE_SCALE = 0.02  # a projection within this of true scale keeps its own round metres


def open_grid(source: PathLike) -> Raster:
    """A raster whose grid is wanted. Of a file's variables, the first temperature serves, or else the first."""
    order = count(2)

    def prefer(name: str, attributes: Mapping[str, object]) -> float:
        return (str(attributes.get("units")).lower() in ("k", "kelvin", "degc", "celsius")) + 1 / next(order)

    return open_georeferenced(source, prefer=prefer)


def common_ground(maps: Sequence[CoverMap]) -> Grid:
    """The part of the finest map that the other covers too."""
    lead = finest(maps)
    grid = lead.grid
    for other in maps:
        if other is not lead:
            grid = grid.part(require_overlap(grid, other.grid, lead.name, other.name))
    return grid


def grid_over(ground: Grid, cell_size: float | None) -> Grid:
    """Cells of so many metres from the corner of `ground`; by default, of a whole number of its pixels."""
    if cell_size is None:
        down = across = float(max(round(math.sqrt(ground.height * ground.width) / _CELLS_ACROSS), 1))
    elif not 0 < cell_size < math.inf:
        raise UserError(tr("CELL_SIZE must be a length in metres, above zero."))
    else:
        size, nominal = ground.cell_size, ground.nominal_cell_size
        if not describe_crs(ground.wkt).geographic:
            scale = math.sqrt(math.prod(size) / math.prod(nominal))
            size = nominal if abs(scale - 1) < _TRUE_SCALE else (nominal[0] * scale, nominal[1] * scale)
        down, across = cell_size / size[0], cell_size / size[1]
    left, dx, row_dx, top, column_dy, dy = ground.transform
    transform = (left, dx * across, row_dx * down, top, column_dy * across, dy * down)
    height, width = (max(math.ceil(cells - 1e-6), 1) for cells in (ground.height / down, ground.width / across))
    return Grid(tuple(float(f"{value:.15g}") for value in transform), height, width, ground.wkt)


def check_size(grid: Grid) -> None:
    if grid.height * grid.width > MAX_CELLS:
        raise UserError(
            tr(
                "The result would have {width:,} by {height:,} cells, and the limit is {limit:,}. Give a coarser "
                "GRID or a larger CELL_SIZE, which is in metres also for a map in degrees."
            ).format(width=grid.width, height=grid.height, limit=MAX_CELLS)
        )
