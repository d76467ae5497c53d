"""Dividing the work: tiles of cells, and for each tile the blocks of pixels that lie under it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..rasters.earth import describe_crs
from ..rasters.grid import Grid, Window
from .maps import CoverMap
from .tally import BLOCK_PIXELS, Block

BLOCK_CELLS = 2**15
TILE_SIDE = 256  # the output's own blocks
_WIDEST_BLOCK = 5e6  # metres: so that a block never has the date line on both its sides
_FINEST_SPLIT = 4


def finest(maps: Sequence[CoverMap]) -> CoverMap:
    """The map with the smallest pixels; of two alike, the first."""
    return min(maps, key=lambda each: round(math.log(math.prod(each.grid.cell_size)) * 100))


def divide_into_blocks(maps: Sequence[CoverMap], grid: Grid) -> Iterator[tuple[Window, Block]]:
    """Each block with its tile's window on `grid`, tile by tile."""
    lead = finest(maps)
    per_cell = math.prod(grid.cell_size) / math.prod(lead.grid.cell_size)
    offsets = [each.grid.aligned_window(lead.grid) for each in maps]
    # Where the maps' pixel edges differ, they are compared on parts of pixels.
    split = 1
    if not all(offset or _nests(lead.grid, each.grid) for each, offset in zip(maps, offsets)):
        # Edges that cross at a slant make no systematic error, so only very small cells need it there.
        across = math.sqrt(per_cell) * (1 if all(lead.grid.parallel_to(each.grid) for each in maps) else 3)
        split, offsets = (_FINEST_SPLIT if across < 16 else 2 if across < 64 else 1), [None] * len(maps)
    classes = max(len(each.stack.codes) if each.stack else 1 for each in maps)
    pixels = min(BLOCK_PIXELS // (split**2 * (1 if classes == 1 else 2 * max(classes, 16))), BLOCK_CELLS * per_cell)
    if not all(offsets):  # looking up each pixel in the other map takes more memory
        pixels = min(pixels, BLOCK_PIXELS / (4 * split**2))
    in_strips = lead.block[1] >= lead.grid.width
    for tile in grid.whole.tiles(TILE_SIDE, TILE_SIDE * (4 if in_strips else 1)):
        cells = grid.part(tile)
        for placed in _turns(lead.grid, grid):
            for window in _block_windows(lead, placed.covering(cells), pixels, in_strips):
                windows = tuple(
                    offset and window._replace(row=window.row + offset.row, column=window.column + offset.column)
                    for offset in offsets
                )
                yield tile, Block(_split(placed.part(window), split), windows, cells)


def _nests(fine: Grid, coarse: Grid) -> bool:
    """Whether every pixel of `fine` lies in one pixel of `coarse`."""
    corners = np.array(fine.locate(coarse, np.array([0, 1, coarse.height]), np.array([0, 1, coarse.width])))
    return fine.parallel_to(coarse) and bool(np.abs(corners - np.round(corners)).max() < 1e-3)


def _split(grid: Grid, parts: int) -> Grid:
    transform = tuple(value if index in (0, 3) else value / parts for index, value in enumerate(grid.transform))
    return Grid(transform, grid.height * parts, grid.width * parts, grid.wkt)


def _turns(pixels: Grid, cells: Grid) -> list[Grid]:
    """The pixels and, in longitudes and latitudes, the same a full turn to either side."""
    crs = describe_crs(pixels.wkt)
    if not (crs.geographic and pixels.same_crs(cells)):
        return [pixels]
    turn, (left, *rest) = round(2 * math.pi / crs.unit), pixels.transform
    return [replace(pixels, transform=(left + turns * turn, *rest)) for turns in (0, -1, 1)]


def _block_windows(cover_map: CoverMap, window: Window, pixels: float, in_strips: bool) -> Iterator[Window]:
    """`window` in parts of about so many pixels, cut where the file's own blocks end so that each is decoded once."""
    if window.empty:
        return
    stored_height, stored_width = cover_map.block
    if stored_height * stored_width > 4 * BLOCK_PIXELS:
        stored_height = stored_width = 1
    width = window.column + window.width if in_strips else _multiple(2 * math.sqrt(pixels), stored_width, pixels)
    width = min(width, max(int(_WIDEST_BLOCK / cover_map.grid.nominal_cell_size[1]), 1))
    height = _multiple(pixels / min(width, window.width), stored_height, pixels)
    top, left = window.row // height * height, window.column // width * width
    padded = Window(top, left, window.row + window.height - top, window.column + window.width - left)
    for part in padded.tiles(height, width):
        yield part.clipped(window)


def _multiple(size: float, unit: int, pixels: float) -> int:
    """About `size`, in whole units unless one unit is far too much."""
    return max(int(size // unit), 1) * unit if unit <= 4 * size or pixels >= BLOCK_PIXELS else max(int(size), 1)
