"""How much of each class lies in each polygon and cell of a grid, counted tile by tile."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Callable, NamedTuple

import numpy as np
from scipy import sparse

from ..cover.builtin import LEAST_MAPPED
from ..cover.codes import factorize
from ..cover.maps import CoverMap
from ..cover.shares import shares_on
from ..executor import THREADS, Executor
from ..geometry.edges import Edges, between_grids, coverage, cut_into_cells, cut_into_tiles, inside, window_around
from ..geometry.multipolygons import SLIVER
from ..progress import Progress
from ..rasters.grid import Grid, Window

TILE_PIXELS = 1024  # along a side
TILE_CELLS = 256
DENSE = 0.02  # of their extent: polygons that cover more are quicker in tiles of twice the side
LEAST_THREADED = 2**18  # pixels to a tile: with fewer, threads mostly wait for Python's lock
BLOCK_VALUES = 4_000_000  # read at once
MOST_HELD = 2**23  # values: enough for the largest tile of class codes
AREA_NODES = 17  # columns of a block at which true pixel areas are worked out


class ZonalTable(NamedTuple):
    """Cells that polygons touch, and pieces: one for each polygon in each cell, in order of cell."""

    rows: np.ndarray  # (cell,)
    columns: np.ndarray
    shares: np.ndarray  # (cell, class); zeros where nothing is mapped
    mapped: np.ndarray  # (cell,): the part that has land cover
    cell_areas: np.ndarray  # (cell,) km²
    polygon: np.ndarray  # (piece,)
    cell: np.ndarray
    size: np.ndarray  # (piece,): the part of its cell
    areas: np.ndarray  # (piece, class) km²

    @classmethod
    def joined(cls, tiles: Iterable[ZonalTable], classes: int) -> ZonalTable:
        index, values, shares = np.zeros(0, np.intp), np.zeros(0), np.zeros((0, classes), "f4")
        parts, cells = [cls(index, index, shares, values, values, index, index, values, shares)], 0
        for tile in tiles:
            parts.append(tile._replace(cell=tile.cell + cells))
            cells += len(tile.rows)
        return cls(*map(np.concatenate, zip(*parts)))

    def by_polygon(self, count: int) -> np.ndarray:
        """The km² (polygon, class)."""
        return np.stack([np.bincount(self.polygon, areas, count) for areas in self.areas.T], 1)

    @property
    def land(self) -> np.ndarray:
        """The km² of each cell that its shares are parts of."""
        return self.cell_areas * counted_part(self.mapped)


def counted_part(mapped: np.ndarray) -> np.ndarray:
    """The part of a cell that shares refer to: its mapped land, as in training.

    Where too little is mapped for training, the rest is taken to stay as it is, and the whole cell counts.
    Otherwise a map cropped to one field would pass that field off as the whole cell.
    """
    return np.where(mapped < LEAST_MAPPED, 1, mapped)


@dataclass(frozen=True)
class _Tabulation:
    grid: Grid
    window: Window  # of `grid`: the cells that count
    baseline: CoverMap
    least_size: np.ndarray  # (polygon,): smaller pieces are rounding
    progress: Progress


def tabulate_zones(
    edges: Edges, grid: Grid, window: Window, baseline: CoverMap, progress: Progress
) -> Iterator[ZonalTable]:
    """Tile by tile, the land inside `edges`, which are in cells of `grid`. Only cells in `window` count."""
    pixels = math.sqrt(math.prod(grid.nominal_cell_size) / math.prod(baseline.grid.nominal_cell_size))
    sizes, extent = edges.areas(), edges.window()
    tile_pixels = TILE_PIXELS * (2 if sizes.sum() > DENSE * extent.height * extent.width else 1)
    side = 2 ** round(math.log2(np.clip(tile_pixels / pixels, 1, TILE_CELLS)))
    wanted = [part for tile, part in cut_into_tiles(edges, side, progress).items() if not tile.clipped(window).empty]
    least_size = SLIVER * sizes.clip(1e-9, 1)
    job = _Tabulation(grid, window, baseline, least_size, progress.unreported)
    read = pixels**2 * sum(math.prod(part.window()[2:]) for part in wanted)
    executor = THREADS if read > LEAST_THREADED * len(wanted) else Executor(1)
    for done, table in enumerate(executor.map(_count, wanted, progress, job), 1):
        progress.update(done / len(wanted))
        if table is not None:
            yield table


def _count(job: _Tabulation, edges: Edges) -> ZonalTable | None:
    pieces, polygon, rows, columns = cut_into_cells(edges)
    size = pieces.areas(len(polygon))
    keep = inside(rows, columns, job.window) & (size > job.least_size[polygon])
    if not keep.any():
        return None
    pieces, polygon, rows, columns, size = pieces.only(keep), polygon[keep], rows[keep], columns[keep], size[keep]
    window = window_around(rows, columns)
    places, cell = np.unique((rows - window.row) * window.width + columns - window.column, return_inverse=True)
    at = np.divmod(places, window.width)
    partial = size < 1 - 1e-9
    if partial.any():
        job = replace(job, baseline=_held(job.baseline, job.grid.part(window)))
    cover = shares_on(job.baseline, job.grid, window, job.progress)
    shares, mapped, cell_areas = np.nan_to_num(cover.shares[at]), cover.mapped[at], job.grid.cell_areas(window)[at]
    areas = shares[cell] * (mapped * cell_areas)[cell, None]
    partial &= mapped[cell] > 0
    if partial.any():
        areas[partial] = _class_areas(job, pieces.only(partial), (size * cell_areas[cell])[partial])
        areas[areas < (job.least_size[polygon] * cell_areas[cell])[:, None]] = 0
    order = np.argsort(cell, kind="stable")
    cells = at[0] + window.row, at[1] + window.column, shares, mapped, cell_areas
    return ZonalTable(*cells, polygon[order], cell[order], size[order], areas[order])


def _held(baseline: CoverMap, cells: Grid) -> CoverMap:
    """The pixels under cells that polygons cut are counted twice: by cell, and by piece."""
    window = baseline.grid.covering(cells).grown(1).clipped(baseline.grid.whole)
    values = window.height * window.width * (len(baseline.stack.codes) if baseline.stack else 1)
    return baseline.holding(window) if 0 < values <= MOST_HELD else baseline


def _class_areas(job: _Tabulation, pieces: Edges, piece_areas: np.ndarray) -> np.ndarray:
    """The km² (piece, class) inside pieces of cells, whose whole areas are about `piece_areas`."""
    baseline, edges = job.baseline, between_grids(pieces, job.grid, job.baseline.grid)
    areas = np.zeros((len(piece_areas), len(baseline.legend or ())))
    coarse = math.prod(baseline.grid.nominal_cell_size) >= math.prod(job.grid.nominal_cell_size)
    if (extent := edges.window().clipped(baseline.grid.whole)).empty:
        return areas
    pixel_areas = None if coarse else _pixel_areas(baseline.grid, extent)
    for batch in edges.batches():
        if (window := batch.window().clipped(baseline.grid.whole)).empty:
            continue
        runs = coverage(batch, window)
        # The finer grid tells true areas better.
        if pixel_areas is None:
            weights = runs.coverage * piece_areas[runs.shape] / batch.areas()[runs.shape]
        else:
            weights = runs.coverage * pixel_areas(
                runs.row + window.row, runs.column + window.column + (runs.length - 1) / 2
            )
        depth = areas.shape[1] if baseline.is_stack else 1
        for block in window.tiles(max(BLOCK_VALUES // (window.width * depth), 1), window.width):
            job.progress.check()
            row = runs.row - (block.row - window.row)
            if len(here := np.flatnonzero((row >= 0) & (row < block.height))):
                piece, start = runs.shape[here], row[here] * window.width + runs.column[here]
                firsts = np.flatnonzero(np.diff(piece, prepend=-1))
                areas[piece[firsts]] += _tally(baseline, block, firsts, start, runs.length[here], weights[here])
    return areas


def _pixel_areas(grid: Grid, window: Window) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """A function from rows and columns of `grid`, within `window`, to the true km² of the pixels there."""
    step = -(-window.width // (AREA_NODES - 1))
    rows = np.arange(window.row, window.row + window.height)
    nodes = grid.areas_at(rows, window.column + step * np.arange(AREA_NODES))
    if np.ptp(nodes) <= SLIVER * nodes.mean():  # as on equal-area maps
        return lambda rows, columns: nodes.mean()

    def at(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        position = (columns - window.column) / step
        node = position.astype(np.intp)
        place = (rows - window.row) * AREA_NODES + node
        return nodes.take(place) + (nodes.take(place + 1) - nodes.take(place)) * (position - node)

    return at


def _tally(
    baseline: CoverMap, block: Window, firsts: np.ndarray, start: np.ndarray, length: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """The weighted pixels (piece, class) of runs that begin at `start` in the flattened block.

    `firsts` (piece,) are where each piece's runs begin.
    """
    offsets = np.concatenate([[0], np.cumsum(length)]).astype("i4")
    pixel = np.ones(offsets[-1], np.intp)  # steps from each pixel to the next
    pixel[offsets[:-1]] = start - np.concatenate([[0], (start + length - 1)[:-1]])
    np.cumsum(pixel, out=pixel)
    count, bounds = len(firsts), offsets[np.append(firsts, len(start))]
    values, weights, classes = baseline.read(block), weight.repeat(length), len(baseline.legend or ())
    if baseline.stack:
        shares = values.reshape(-1, values.shape[-1])
        by_band = sparse.csr_matrix((weights, pixel, bounds), (count, len(shares))) @ shares
        return by_band @ (baseline.classes_of(np.array(baseline.stack.codes))[:, None] == np.arange(classes))
    codes, places = factorize(values.take(pixel))
    column = np.maximum(baseline.classes_of(codes) + 1, 0).astype("i4")  # the first is for no class
    return sparse.csr_matrix((weights, column.take(places), bounds), (count, classes + 1)).toarray()[:, 1:]
