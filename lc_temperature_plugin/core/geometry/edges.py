"""Many polygons at once as arrays of directed edges: placing them on a grid, cutting them along it, and their areas.

GDAL rasterises by pixel centres, which loses small polygons and moves the borders of large ones.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..progress import SILENT, Progress
from ..rasters.earth import describe_crs, same_crs, transform_points
from ..rasters.grid import Grid, Window

ROW, COLUMN = 0, 1
BATCH = 2**18  # edges and cells together: some 100 MB, and a fraction of a second between two looks at Cancel
NEIGHBOURHOOD = 256  # cells along a side of the squares whose shapes stay together in batches
# Metres. In another CRS, an edge this short stays straight to about a centimetre.
LONGEST_EDGE = 500


class Edges(NamedTuple):
    """The edges of numbered shapes, in any order. Each shape's edges form closed rings; holes run backwards."""

    start: np.ndarray  # (2, edge): row and column, or y and x
    end: np.ndarray
    shape: np.ndarray  # (edge,)

    @classmethod
    def joined(cls, parts: Iterable[Edges]) -> Edges:
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts)))

    @classmethod
    def none(cls) -> Edges:
        return cls(np.zeros((2, 0)), np.zeros((2, 0)), np.zeros(0, np.intp))

    @classmethod
    def of_window(cls, window: Window) -> Edges:
        row, column, height, width = window
        corners = np.array([[row, row, row + height, row + height], [column, column + width, column + width, column]])
        return cls(corners.astype(float), np.roll(corners, -1, 1).astype(float), np.zeros(4, np.intp))

    def take(self, index: np.ndarray) -> Edges:
        return Edges(self.start.take(index, 1), self.end.take(index, 1), self.shape[index])

    def only(self, shapes: np.ndarray) -> Edges:
        """The shapes where `shapes` is true, numbered anew."""
        kept = self.take(np.flatnonzero(shapes[self.shape]))
        return kept._replace(shape=(np.cumsum(shapes) - 1)[kept.shape])

    def batches(self, side: float = 1) -> Iterator[Edges]:
        """Whole shapes under their own numbers, with about BATCH edges and squares of this `side` to a batch."""
        lengths = np.abs(self.end - self.start).sum(0) / side
        work = np.bincount(self.shape, lengths + 1) + np.abs(self.areas()) / side**2
        if work.sum() <= BATCH:
            return iter([self] if len(self.shape) else [])
        corners, batch = np.zeros((2, len(work))), np.zeros(len(work), np.intp)
        corners[:, self.shape] = self.start
        order = np.lexsort(corners // NEIGHBOURHOOD)
        batch[order] = np.cumsum(work[order]) // BATCH
        return map(self.take, index_groups(batch[self.shape]))

    def finite(self) -> Edges:
        """Without the shapes that have a NaN."""
        return self.take(np.flatnonzero(~np.isin(self.shape, self.shape[np.isnan(self.start).any(0)])))

    def turned(self, backwards: np.ndarray) -> Edges:
        """With the edges reversed where `backwards` is true."""
        return Edges(np.where(backwards, self.end, self.start), np.where(backwards, self.start, self.end), self.shape)

    def scaled(self, factor: float | np.ndarray) -> Edges:
        return Edges(self.start * factor, self.end * factor, self.shape)

    def moved(self, offset: np.ndarray) -> Edges:
        return Edges(self.start + offset, self.end + offset, self.shape)

    def areas(self, count: int = 0) -> np.ndarray:
        """Each shape's area. It is positive for shapes that run like that of `of_window`."""
        origin = np.zeros(self.shape.max(initial=0) + 1)  # near each shape, to keep small areas precise
        origin[self.shape] = self.start[COLUMN]
        middle = (self.start[COLUMN] + self.end[COLUMN]) / 2 - origin[self.shape]
        return np.bincount(self.shape, middle * (self.end[ROW] - self.start[ROW]), count)

    def densified(self, longest: float) -> Edges:
        """The same shapes with no edge longer than `longest`."""
        counts = np.ceil(np.hypot(*(self.end - self.start)) / longest).astype(np.intp).clip(1)
        edge, step = expanded(counts)
        start, end, shape = self.take(edge)
        first, second = step / counts[edge], (step + 1) / counts[edge]
        return Edges(start + (end - start) * first, np.where(second == 1, end, start + (end - start) * second), shape)

    def window(self) -> Window:
        """The cells that the shapes can touch."""
        return window_around(*self.start) if len(self.shape) else Window(0, 0, 0, 0)


class Runs(NamedTuple):
    """Stretches of one row that a shape covers evenly, in order of shape."""

    shape: np.ndarray
    row: np.ndarray
    column: np.ndarray
    length: np.ndarray
    coverage: np.ndarray  # of each cell in the stretch, signed like `Edges.areas`


def window_around(rows: np.ndarray, columns: np.ndarray) -> Window:
    """The smallest window that holds these positions."""
    top, left = int(np.floor(rows.min())), int(np.floor(columns.min()))
    return Window(top, left, int(np.floor(rows.max())) + 1 - top, int(np.floor(columns.max())) + 1 - left)


def inside(rows: np.ndarray, columns: np.ndarray, window: Window) -> np.ndarray:
    """Whether each position, in cells, lies in `window`."""
    top, left, height, width = window
    return (rows >= top) & (rows < top + height) & (columns >= left) & (columns < left + width)


def expanded(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each index repeated by its count, and the number of each repeat."""
    index = np.arange(len(counts)).repeat(counts)
    return index, np.arange(len(index)) - (np.cumsum(counts) - counts)[index]


def index_groups(keys: np.ndarray) -> list[np.ndarray]:
    """The indices of each value among `keys`, from the least value up."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(order) else []


def sorted_with(keys: np.ndarray, tags: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Keys that are not negative in order, and their tags, which are below `limit`. Both are sorted as one number."""
    bits = limit.bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        order = np.lexsort((tags, keys))
        return keys[order], tags[order]
    packed = np.sort(keys << bits | tags)
    return packed >> bits, packed & (1 << bits) - 1


def _split(edges: Edges, axis: int) -> tuple[Edges, np.ndarray, np.ndarray]:
    """Edges split at whole numbers along `axis`, the strip of each, and those that end at a split."""
    first, last = np.floor(edges.start[axis]).astype(np.intp), np.floor(edges.end[axis]).astype(np.intp)
    counts = np.abs(last - first) + 1
    edge, step = expanded(counts)
    direction = np.sign(last - first)[edge]
    strip = first[edge] + step * direction
    parts = edges.take(edge)
    leaving = np.flatnonzero(step[1:])
    start, end = parts.start.take(leaving, 1), parts.end.take(leaving, 1)
    line = strip[leaving] + (direction[leaving] > 0)
    across = start[1 - axis] + (end[1 - axis] - start[1 - axis]) * ((line - start[axis]) / (end[axis] - start[axis]))
    for along, values in (axis, line), (1 - axis, across):
        parts.end[along][leaving] = parts.start[along][leaving + 1] = values
    return parts, strip, leaving


def cut_into_strips(edges: Edges, axis: int) -> tuple[Edges, np.ndarray, np.ndarray]:
    """Shapes cut into closed strips along `axis`, with each new shape's old number and its strip."""
    parts, strip, leaving = _split(edges, axis)
    crossings = parts.end.take(leaving, 1)
    order = np.lexsort((crossings[1 - axis], crossings[axis], parts.shape[leaving]))
    leaving, crossings = leaving[order], crossings.take(order, 1)
    # Between two crossings a line is inside the shape, and closes the strips on both its sides.
    winding = np.cumsum(strip[leaving + 1] - strip[leaving])
    inside = np.arange(len(winding)).repeat(np.abs(winding))
    backwards = winding[inside] < 0
    start, end = crossings.take(inside + backwards, 1), crossings.take(inside + ~backwards, 1)
    shape, line = parts.shape[leaving[inside]], start[axis].astype(np.intp)
    closed = Edges.joined([parts, Edges(start, end, shape), Edges(end, start, shape)])
    strip = np.concatenate([strip, line - 1, line])
    lowest, count = strip.min(), np.ptp(strip) + 1
    keys, numbers = np.unique(closed.shape * count + (strip - lowest), return_inverse=True)
    return closed._replace(shape=numbers), keys // count, keys % count + lowest


def cut_into_cells(edges: Edges) -> tuple[Edges, np.ndarray, np.ndarray, np.ndarray]:
    """One piece for each shape and cell: their edges, and each piece's old number, row and column."""
    strips, shape, rows = cut_into_strips(edges, ROW)
    pieces, strip, columns = cut_into_strips(strips, COLUMN)
    return pieces, shape[strip], rows[strip], columns


def cut_into_tiles(edges: Edges, side: int, progress: Progress = SILENT) -> dict[Window, Edges]:
    """The shapes' parts in each square tile that they touch. A `side` that is a power of two loses no precision."""
    found: dict[Window, list[Edges]] = {}
    for batch in edges.batches(side):
        progress.check()
        parts, shape, rows, columns = cut_into_cells(batch.scaled(1 / side))
        tile = (rows - rows.min()) * (np.ptp(columns) + 1) + columns - columns.min()
        for part in map(parts.scaled(side).take, index_groups(tile[parts.shape])):
            window = Window(int(rows[part.shape[0]]) * side, int(columns[part.shape[0]]) * side, side, side)
            found.setdefault(window, []).append(part._replace(shape=shape[part.shape]))
    return {window: Edges.joined(found.pop(window)) for window in sorted(found)}


def coverage(edges: Edges, window: Window) -> Runs:
    """The exact part of each cell in `window` that each shape covers, counted from the window's corner."""
    edges = edges.take(np.flatnonzero(edges.start[ROW] != edges.end[ROW]))
    edges, column, _ = _split(edges.moved(-np.array([[window.row], [window.column]])), COLUMN)
    # The column travels in place of the shape's number, to be looked up after the second split.
    parts, row, _ = _split(edges._replace(shape=np.arange(len(column))), ROW)
    rise = np.where((row >= 0) & (row < window.height), parts.start[ROW] - parts.end[ROW], 0)
    column = column[parts.shape]
    # An edge covers the rest of its own cell, and every cell to the right of it.
    missed = rise * ((parts.start[COLUMN] + parts.end[COLUMN]) / 2 - column)
    stride = window.width + 2  # with a place for all that lies to either side
    places = (edges.shape[parts.shape] * window.height + row) * stride + (column + 1).clip(0, stride - 1)
    used = np.flatnonzero(rise)
    places, used = sorted_with(places[used], used, len(rise))
    last = np.flatnonzero(np.diff(places, append=-1))
    places, covered = places[last], np.cumsum(rise[used])[last]
    crossed = covered - np.bincount(np.arange(len(last)).repeat(np.diff(last, prepend=-1)), missed[used])
    # Each cell that edges cross is a run, and so is the stretch from there to the next.
    line = places // stride
    column = places - line * stride - 1
    lengths = np.zeros((len(places), 2), np.intp)
    lengths[:, 0] = (column >= 0) & (column < window.width)
    lengths[:-1, 1] = (np.diff(places) - 1) * (line[1:] == line[:-1])
    values = np.stack([crossed, covered], 1).ravel()
    run = np.flatnonzero((lengths.ravel() > 0) & (np.abs(values) > 1e-12))
    line = line[run >> 1]
    shape = line // window.height
    return Runs(shape, line - shape * window.height, column[run >> 1] + (run & 1), lengths.take(run), values[run])


def centres_inside(edges: Edges, window: Window) -> np.ndarray:
    """(row, column): whether some shape holds the centre of each cell in `window`."""
    start, end, _ = edges.moved(-0.5 - np.array([[window.row], [window.column]]))
    first, last = np.ceil([start[ROW], end[ROW]]).clip(0, window.height).astype(np.intp)
    edge, step = expanded(np.abs(last - first))
    row, (top, left), (down, across) = np.minimum(first, last)[edge] + step, start[:, edge], (end - start)[:, edge]
    column = np.ceil(left + (row - top) * across / down).clip(0, window.width).astype(np.intp)
    crossings = np.bincount(row * (window.width + 1) + column, np.sign(down), window.height * (window.width + 1))
    return crossings.reshape(window.height, -1).cumsum(1)[:, :-1] != 0


def onto_grid(edges: Edges, wkt: str, grid: Grid) -> Edges:
    """Edges in y and x of a CRS as rows and columns of `grid`, with positive areas.

    Shapes that the grid's CRS cannot show are dropped.
    """
    if len(edges.shape) and not same_crs(wkt, grid.wkt):
        edges = _transformed(edges.densified(LONGEST_EDGE / describe_crs(wkt).metres), wkt, grid.wkt).finite()
    if describe_crs(grid.wkt).geographic:
        edges = _around_the_globe(edges, grid)
    start, end = (np.stack(grid.to_cells(x, y)) for y, x in (edges.start, edges.end))
    placed = Edges(start, end, edges.shape)
    return placed.turned((placed.areas() < 0)[edges.shape])


def between_grids(edges: Edges, source: Grid, target: Grid) -> Edges:
    """Edges in rows and columns of `source`, as `onto_grid` gives them for `target`."""
    start, end = (np.stack(source.to_map(*points)[::-1]) for points in (edges.start, edges.end))
    return onto_grid(Edges(start, end, edges.shape), source.wkt, target)


def _transformed(edges: Edges, from_wkt: str, to_wkt: str) -> Edges:
    y, x = np.concatenate(edges[:2], axis=1)
    points, index = np.unique(x + 1j * y, return_inverse=True)
    start, end = np.split(np.stack(transform_points(from_wkt, to_wkt, points.real, points.imag)[::-1])[:, index], 2, 1)
    if describe_crs(to_wkt).geographic:
        # Shapes that were torn at the date line are joined again on its far side.
        turn = describe_crs(to_wkt).turn
        torn = np.isin(edges.shape, edges.shape[np.abs(end[COLUMN] - start[COLUMN]) > turn / 2])
        for longitude in start[COLUMN], end[COLUMN]:
            longitude += turn * (torn & (longitude < 0))
    return Edges(start, end, edges.shape)


def _around_the_globe(edges: Edges, grid: Grid) -> Edges:
    """Shapes within half a turn of the grid's middle, cut in two where they cross to the other side."""
    left, _, right, _ = grid.bounds
    turn = describe_crs(grid.wkt).turn
    seam = np.array([[0], [(left + right - turn) / 2]])
    in_turns = edges.moved(-seam).scaled(np.array([[1], [1 / turn]]))
    if np.all(np.abs(in_turns.start[COLUMN] - 0.5) <= 0.5):
        return edges
    parts, shape, turns = cut_into_strips(in_turns, COLUMN)
    parts = parts.moved(np.outer([0, -1], turns[parts.shape]))._replace(shape=shape[parts.shape])
    return parts.scaled(np.array([[1], [turn]])).moved(seam)
