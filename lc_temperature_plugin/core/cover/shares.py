"""Class shares and their change on any grid, tile by tile, and what turned into what."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import Callable, NamedTuple

import numpy as np
from scipy import sparse

from ..executor import THREADS, Executor
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..rasters.access import create_raster
from ..rasters.earth import describe_crs
from ..rasters.georeference import CRS_TAG
from ..rasters.grid import Grid, Window
from ..text import tr
from .layer import Cover
from .legend import Legend, default_colour
from .maps import CoverMap
from .tally import BLOCK_PIXELS, Block, Counted, Tally, count_block

_STRIP_PIECES = 2**20
BLOCK_CELLS = 2**15
TILE_SIDE = 256  # the output's own blocks
_WIDEST_BLOCK = 5e6  # metres: so that a block never has the date line on both its sides
_FINEST_SPLIT = 4
NO_CHANGE, NO_DATA = 0, 65535


class MapScan:
    """One pass over one or two maps. Iterating gives each part of the grid that has mapped land, with its tally."""

    def __init__(
        self, maps: Sequence[CoverMap], grid: Grid, executor: Executor = THREADS, progress: Progress = SILENT
    ) -> None:
        self._maps, self._executor, self._progress = tuple(maps), executor, progress
        self.blocks = list(_divide_into_blocks(maps, grid))  # none if the maps miss the grid
        self.seen: list[Counter[int]] = [Counter() for _ in maps]  # km² by code for each date, so far

    def __iter__(self) -> Iterator[tuple[Window, Tally]]:
        for tile, group in groupby(self._counted(), itemgetter(0)):
            blocks = [counted for _, counted in group]
            # Speckled maps fill a tile with so many pieces that strips of it are much quicker to handle.
            strips = sum(block.areas.nnz for block in blocks) // _STRIP_PIECES + 1
            for strip in tile.tiles(-(-tile.height // strips), tile.width):
                first, size = (strip.row - tile.row) * tile.width, strip.height * tile.width
                inside = [block for block in blocks if block.cells[0] < first + size and block.cells[-1] >= first]
                if inside:
                    yield strip, Tally.of([block.between(first, first + size) for block in inside], size)

    def _counted(self) -> Iterator[tuple[Window, Counted]]:
        blocks = (block for _, block in self.blocks)
        results = self._executor.map(count_block, blocks, self._progress, self._maps)
        if len(self.blocks) == 1:  # not worth a thread, or a trip to a cluster
            results = (count_block(self._maps, block) for block in blocks)
        with closing(results):
            for index, counted in enumerate(results):
                self._progress.update((index + 1) / len(self.blocks))
                if counted is None:
                    continue
                for total, areas in zip(self.seen, counted.seen):
                    total.update(areas)
                if counted.areas.nnz:
                    yield self.blocks[index][0], counted


class Classified(NamedTuple):
    """A tally whose kinds are class indices instead of codes."""

    classes: np.ndarray  # (date, kind)
    areas: sparse.csr_matrix  # (cell, kind) in km²
    mapped: np.ndarray  # (cell,)


def classify(tally: Tally, legend: Legend) -> Classified:
    """Pieces with a code that the legend lacks are left out."""
    codes, indices = np.array(sorted(legend.by_code.items())).T
    places = np.minimum(np.searchsorted(codes, tally.codes), len(codes) - 1)
    known = (codes[places] == tally.codes).all(0)
    mapped = tally.mapped
    areas = sparse.csr_matrix((tally.areas, tally.kinds, tally.bounds), (len(mapped), len(known)))
    if not known.all():
        mapped = mapped * (areas @ known.astype("f8")) / np.maximum(areas @ np.ones(len(known)), 1e-300)
        areas.data = areas.data * known.take(areas.indices)
    return Classified(indices[places].astype("i4"), areas, mapped)


def cover_of(land: Classified, tile: Window, legend: Legend, least_mapped: float = 0) -> Cover:
    """A tile's shares. Cells with less than `least_mapped` of their area mapped are NaN."""
    areas, mapped = land.areas, np.where(land.mapped > 1 - 1e-5, 1, land.mapped)
    totals = np.where(mapped < max(least_mapped - 1e-5, 1e-9), np.nan, areas @ np.ones(areas.shape[1]))

    def as_map(sums: np.ndarray) -> np.ndarray:
        planes = np.divide(sums.T, totals, out=np.empty(sums.T.shape, "f4"))
        return np.moveaxis(planes.reshape(-1, tile.height, tile.width), 0, -1)

    # Both dates add up the same pieces in the same order, so no change is exactly zero.
    before, *later = (
        sparse.csr_matrix((areas.data, classes.take(areas.indices), areas.indptr), (len(mapped), len(legend))).toarray()
        for classes in land.classes
    )
    change = as_map(np.subtract(later[0], before, out=later[0])) if later else None
    return Cover(as_map(before), change, mapped.astype("f4").reshape(tile.height, tile.width))


def shares_on(cover_map: CoverMap, grid: Grid, window: Window, progress: Progress = SILENT) -> Cover:
    """The shares of the classes in a map's legend on a window of any grid; NaN where nothing is mapped."""
    legend = cover_map.legend or Legend(())
    shares = np.full((window.height, window.width, len(legend)), np.nan, "f4")
    mapped = np.zeros(shares.shape[:2], "f4")
    scan = MapScan([cover_map], grid.part(window), progress=progress)
    for tile, tally in scan:
        shares[tile.slices], _, mapped[tile.slices] = cover_of(classify(tally, legend), tile, legend)
    cover_map.check_fit(np.array(list(scan.seen[0]), int), np.array(list(scan.seen[0].values())))
    return Cover(shares, None, mapped)


def finest(maps: Sequence[CoverMap]) -> CoverMap:
    """The map with the smallest pixels; of two alike, the first."""
    return min(maps, key=lambda each: round(math.log(math.prod(each.grid.cell_size)) * 100))


def _divide_into_blocks(maps: Sequence[CoverMap], grid: Grid) -> Iterator[tuple[Window, Block]]:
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
                yield tile, Block(placed.part(window).subdivided(split), windows, cells)


def _nests(fine: Grid, coarse: Grid) -> bool:
    """Whether every pixel of `fine` lies in one pixel of `coarse`."""
    corners = np.array(fine.locate(coarse, np.array([0, 1, coarse.height]), np.array([0, 1, coarse.width])))
    return fine.parallel_to(coarse) and bool(np.abs(corners - np.round(corners)).max() < 1e-3)


def _turns(pixels: Grid, cells: Grid) -> list[Grid]:
    """The pixels and, in longitudes and latitudes, the same a full turn to either side."""
    crs = describe_crs(pixels.wkt)
    if not (crs.geographic and pixels.same_crs(cells)):
        return [pixels]
    left, *rest = pixels.transform
    return [replace(pixels, transform=(left + turns * crs.turn, *rest)) for turns in (0, -1, 1)]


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


class Transition(NamedTuple):
    from_code: int
    to_code: int
    from_class: str
    to_class: str
    area_km2: float
    map_value: int  # in the map of main changes


def pair_areas(land: Classified, count: int) -> np.ndarray:
    """km² by (earlier class, later class)."""
    by_kind = land.areas.T @ np.ones(land.areas.shape[0])
    return np.bincount(land.classes[0] * count + land.classes[1], by_kind, count**2).reshape(count, count)


def transition_table(legend: Legend, areas: np.ndarray) -> list[Transition]:
    """Every pair that occurs, land that stayed included."""
    rows = []
    for old_index, new_index in np.argwhere(areas > 0).tolist():
        old, new = legend.classes[old_index], legend.classes[new_index]
        value = NO_CHANGE if old_index == new_index else old_index * len(legend) + new_index
        area = float(f"{areas[old_index, new_index]:.8g}")  # further digits are rounding
        rows.append(Transition(old.codes[0], new.codes[0], old.name, new.name, area, value))
    return rows


def main_changes(land: Classified, tile: Window, count: int, missing: np.ndarray) -> np.ndarray:
    """The map value of the conversion that covers most of each cell."""
    old_index, new_index = land.classes
    moved = np.flatnonzero(old_index != new_index)
    pair_of = sparse.csr_matrix(
        (np.ones(len(moved)), (moved, (old_index * count + new_index)[moved])), (len(old_index), count**2)
    )
    by_pair = land.areas @ pair_of
    values = np.full(missing.size, NO_CHANGE, "u2")
    if by_pair.nnz:
        changed = np.flatnonzero(sizes := np.diff(by_pair.indptr))
        most = np.maximum.reduceat(by_pair.data, by_pair.indptr[changed])
        # Of equal ones, the lowest value.
        main = np.where(by_pair.data >= np.repeat(most * (1 - 1e-6), sizes[changed]), by_pair.indices, NO_DATA)
        values[changed] = np.minimum.reduceat(main, by_pair.indptr[changed])
    return np.where(missing, np.uint16(NO_DATA), values.reshape(tile.height, tile.width))


@contextmanager
def create_transition_map(path: PathLike, grid: Grid, legend: Legend) -> Iterator[Callable[[np.ndarray, Window], None]]:
    """Yields a writer of tiles. The metadata `CLASSES` lists the values with names and colours, the commonest first."""
    cells = np.zeros(NO_DATA + 1, int)  # by value

    def write(values: np.ndarray, tile: Window) -> None:
        raster.write(values[None], tile.row, tile.column)
        cells[:] += np.bincount(values.ravel(), minlength=len(cells))

    with create_raster(path, grid, [tr("Main change")], {CRS_TAG: grid.wkt}, dtype="u2", nodata=NO_DATA) as raster:
        yield write
        values = np.flatnonzero(cells[1:NO_DATA]) + 1
        classes = [[NO_CHANGE, tr("No change"), "#f2f2f2"]]
        for rank, value in enumerate(values[np.argsort(-cells[values], kind="stable")].tolist()):
            old_index, new_index = divmod(value, len(legend))
            classes.append([value, f"{legend.names[old_index]} → {legend.names[new_index]}", default_colour(rank + 1)])
        raster.dataset.SetMetadataItem("CLASSES", json.dumps(classes))
