"""The exact area of each pixel of one grid in each cell of another, in any two CRSs.

Pixel rows are cut into *segments* wherever a cell's edge passes, so that all the pixels of a segment lie alike in
the cells. The work then follows the length of the cells' edges, not the number of pixels.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..rasters.grid import TOLERANCE, Grid, interpolate

_EARTH_RADIUS = 6.4e6
_CURVE_ERROR = 1e-3  # in pixels: how far a straightened edge may lie from the true one
_SEAM = 5e6  # metres between neighbouring positions that lie on opposite edges of a world map
_PIECES = 8  # a slanted edge is followed in at least so many steps, or pixel by pixel


@dataclass(frozen=True)
class Overlap:
    shape: tuple[int, int]  # the target's
    starts: np.ndarray  # each segment's first pixel, counted row by row, and then the number of pixels
    weights: sparse.csr_matrix  # (cell, segment): km² in the cell of each of the segment's pixels
    covered: np.ndarray  # (cell,): the part of each cell that lies on the source


def overlap(source: Grid, target: Grid) -> Overlap:
    """For a source of up to a few million pixels and a target of up to a few hundred thousand cells."""
    # Edges of large cells curve, so they are followed through several points.
    points = 1 if source.parallel_to(target) else math.ceil(max(target.nominal_cell_size) / _spacing(source))
    points = min(points, 64)
    down, across = (np.arange(size * points + 1) / points for size in (target.height, target.width))
    rows, columns = positions(source, target, down, across)
    if rows.shape[1] == 1:
        return _parallel(source, rows[::points, 0], columns[0, ::points])
    return _slanted(source, (target.height, target.width), _rings(rows, points), _rings(columns, points))


def area_sums(source: Grid, target: Grid, maps: Sequence[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
    """For each cell: the sum of each map's values times their km² in it, and the part that lies on the source."""
    if not source.parallel_to(target):
        shared = overlap(source, target)
        sums = [shared.weights @ np.add.reduceat(each.ravel(), shared.starts[:-1], dtype="f8") for each in maps]
        return [each.reshape(shared.shape) for each in sums], shared.covered.reshape(shared.shape)
    # One axis after the other: the weights of every cell would take ten times as long to make as to use.
    edges = positions(source, target, np.arange(target.height + 1.0), np.arange(target.width + 1.0))
    matrices, covered, areas = [], [], source.cell_areas()
    for along, size in zip(edges, areas.shape):
        pixels, parts, on_source = _along_axis(_snapped(along.ravel()), np.arange(size + 1))
        pointers = np.arange(0, parts.size + 1, parts.shape[1])
        matrices.append(sparse.csr_matrix((parts.ravel(), pixels.ravel(), pointers), (len(parts), size)))
        covered.append(on_source)
    down, across = matrices
    return [down @ (across @ (each * areas).T).T for each in maps], np.outer(*covered)


def _spacing(source: Grid) -> float:
    """Metres over which another projection's straight lines stay straight here."""
    return math.sqrt(8 * _EARTH_RADIUS * _CURVE_ERROR * min(min(source.nominal_cell_size), 1000))


def positions(source: Grid, target: Grid, down: np.ndarray, across: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Source rows and columns, (down, across), of a lattice on the target; NaN where it has none.

    If the grids are parallel, the rows come as (down, 1) and the columns as (1, across).
    """
    if source.parallel_to(target):
        return source.locate(target, down[:, None], np.zeros(1))[0], source.locate(target, np.zeros(1), across[None])[1]
    counts = [
        max(min(math.ceil(np.ptp(at) * size / _spacing(source)) + 1, len(at)), 2)
        for at, size in zip((down, across), target.nominal_cell_size)
    ]
    nodes = [np.linspace(at[0], max(at[-1], at[0] + 1e-3), count) for at, count in zip((down, across), counts)]
    rows, columns = source.locate(target, *np.meshgrid(*nodes, indexing="ij"))
    for axis in 0, 1:
        seam = np.abs(np.diff(columns, axis=axis, append=np.nan)) * source.nominal_cell_size[1] > _SEAM
        columns[seam] = np.nan
    if max(np.ptp(rows, axis=1).max(), np.ptp(columns, axis=0).max()) < TOLERANCE and np.isfinite(columns).all():
        return np.interp(down, nodes[0], rows[:, 0])[:, None], np.interp(across, nodes[1], columns[0])[None]
    return interpolate(rows, nodes[0], nodes[1], down, across), interpolate(columns, nodes[0], nodes[1], down, across)


def _parallel(source: Grid, row_edges: np.ndarray, column_edges: np.ndarray) -> Overlap:
    row_edges, column_edges = _snapped(row_edges), _snapped(column_edges)
    inside = np.clip(column_edges, 0, source.width)
    cuts = np.unique(np.concatenate([[0, source.width], np.floor(inside), np.ceil(inside)])).astype(np.intp)
    rows, row_parts, rows_covered = _along_axis(row_edges, np.arange(source.height + 1))
    pieces, piece_parts, columns_covered = _along_axis(column_edges, cuts)
    # Each is (cell row, cell column, piece of a pixel row, pixel row).
    segments = (rows * (len(cuts) - 1))[:, None, None, :] + pieces[None, :, :, None]
    parts = row_parts[:, None, None, :] * piece_parts[None, :, :, None]
    areas = source.areas_at(np.arange(source.height), (cuts[:-1] + cuts[1:] - 1) / 2)
    parts *= areas.take(segments)
    pointers = np.arange(0, parts.size + 1, parts[0, 0].size, dtype="i4")
    weights = sparse.csr_matrix((parts.ravel(), segments.ravel(), pointers), (len(pointers) - 1, areas.size))
    weights.eliminate_zeros()
    starts = np.append(np.arange(source.height)[:, None] * source.width + cuts[:-1], source.height * source.width)
    return Overlap((len(rows), len(pieces)), starts, weights, np.outer(rows_covered, columns_covered).ravel())


def _snapped(edges: np.ndarray) -> np.ndarray:
    """Cell edges that miss a pixel's edge only by rounding, moved onto it."""
    whole = np.round(edges)
    return np.where(np.abs(edges - whole) < TOLERANCE * min(abs(edges[1] - edges[0]), 1), whole, edges)


def _along_axis(edges: np.ndarray, cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each cell between `edges`: the pieces between `cuts` in it, their parts in it, and its part on them."""
    low, high = np.minimum(edges[:-1], edges[1:]), np.maximum(edges[:-1], edges[1:])
    first = np.clip(np.searchsorted(cuts, low, "right") - 1, 0, len(cuts) - 2)
    counts = np.minimum(np.searchsorted(cuts, high), len(cuts) - 1) - first
    steps = np.arange(max(counts.max(), 1))
    pieces = np.minimum(first[:, None] + steps, len(cuts) - 2)
    lengths = np.minimum(cuts[pieces + 1], high[:, None]) - np.maximum(cuts[pieces], low[:, None])
    lengths = np.maximum(lengths, 0) * (steps < counts[:, None])
    return pieces.astype("i4"), lengths / np.diff(cuts)[pieces], lengths.sum(1) / (high - low)


def _rings(lattice: np.ndarray, points: int) -> np.ndarray:
    """(cell, corner): each cell's closed outline, from a lattice with `points` steps to a cell."""
    steps, far, near = np.arange(points), np.full(points, points), np.zeros(points, int)
    down, across = (
        np.concatenate([near, steps, far, far - steps, [0]]),
        np.concatenate([steps, far, far - steps, near, [0]]),
    )
    rows, columns = (np.arange(0, size - 1, points) for size in lattice.shape)
    corners = (rows[:, None] * lattice.shape[1] + columns).ravel()
    return lattice.take(corners[:, None] + down * lattice.shape[1] + across)


def _slanted(source: Grid, shape: tuple[int, int], y: np.ndarray, x: np.ndarray) -> Overlap:
    height, width = source.height, source.width
    sizes = (np.diff(y) * (x[:, 1:] + x[:, :-1] - 2 * x[:, :1])).sum(1) / 2  # in pixels
    turning, sizes = -np.sign(sizes), np.abs(sizes)
    cells = np.flatnonzero((sizes > 0) & (y.max(1) > 0) & (y.min(1) < height) & (x.max(1) > 0) & (x.min(1) < width))
    stride = max(int(np.median(np.ptp(x[cells], axis=1)) / _PIECES), 1) if cells.size else 1
    cell, row, left, right, depth = _spans(cells, y[cells], x[cells], height, width, stride)
    depth *= turning.take(cell)

    first, last = left.astype(np.intp), np.ceil(right).astype(np.intp) - 1
    sampled = source.areas_at(np.arange(height), np.arange(0, width, stride) + (stride - 1) / 2)
    areas = depth * sampled.take(row * sampled.shape[1] + (first + last) // (2 * stride))
    missed_left, missed_right = areas * (left - first), areas * (last + 1 - right)
    first += row * width
    last += row * width

    cut = np.zeros(height * width + 1, bool)
    for at in 0, -1, first, first + 1, last, last + 1:
        cut[at] = True
    starts = np.flatnonzero(cut)
    segment_at = np.empty(len(cut), "i4")
    segment_at[starts] = np.arange(len(starts), dtype="i4")
    first, last = segment_at.take(first), segment_at.take(last)
    counts = last - first + 1
    segments, bounds = _ranges(first, counts)
    parts = np.repeat(areas, counts)
    parts[bounds[:-1]] -= missed_left
    parts[bounds[1:] - 1] -= missed_right
    pointers = bounds[np.searchsorted(cell, np.arange(len(sizes) + 1))]
    weights = sparse.csr_matrix((parts, segments, pointers), (len(sizes), len(starts) - 1))
    covered = np.bincount(cell, depth * (right - left), len(sizes)) / np.where(sizes > 0, sizes, 1)
    return Overlap(shape, starts, weights, covered)


def _spans(
    cells: np.ndarray, y: np.ndarray, x: np.ndarray, height: int, width: int, stride: int
) -> tuple[np.ndarray, ...]:
    """Outlines as strips within pixel rows, by cell: cell, row, left, right, and the part of the row's depth.

    Each short piece of an outline is taken as an upright step at its middle, which keeps the area on either side.
    Going along a row, the depth inside the cell changes at each step by that step's height. Its sign follows
    the outline's direction; in a sheared cell, steps can pass each other, and strips of the other sign make up for it.
    """
    cell = np.repeat(cells, y.shape[1] - 1)
    y0, y1, x0, x1 = y[:, :-1].ravel(), y[:, 1:].ravel(), x[:, :-1].ravel(), x[:, 1:].ravel()
    # Cut at every `stride` columns, with everything beyond the source's sides in one piece.
    first, last = (
        np.clip(np.floor(at / stride), -1, width // stride + 1) for at in (np.minimum(x0, x1), np.maximum(x0, x1))
    )
    counts = (last - first + 1).astype(np.intp)
    column, bounds = _ranges(first.astype(np.intp), counts)
    edge = np.repeat(np.arange(len(counts)), counts)
    run, rise = (x1 - x0)[edge], (y1 - y0)[edge]
    with np.errstate(divide="ignore", invalid="ignore"):
        low, high = (column * stride - x0[edge]) / run, ((column + 1) * stride - x0[edge]) / run
    low[bounds[:-1]], high[bounds[1:] - 1] = x1 < x0, x1 >= x0
    ends = y0[edge] + rise * low, y0[edge] + rise * high
    top, bottom = np.clip(np.minimum(*ends), 0, height), np.clip(np.maximum(*ends), 0, height)
    kept = np.flatnonzero(bottom > top)
    edge, top, bottom, slope = edge[kept], top[kept], bottom[kept], run[kept] / rise[kept]

    # Cut at every row.
    first = top.astype(np.intp)
    counts = np.ceil(bottom).astype(np.intp) - first
    row, bounds = _ranges(first, counts)
    upper, lower = row.astype("f8"), row + 1.0
    upper[bounds[:-1]], lower[bounds[1:] - 1] = top, bottom
    at = (upper + lower) * np.repeat(slope / 2, counts) + np.repeat(x0[edge] - slope * y0[edge], counts)
    np.clip(at, 0, width, out=at)
    step = (lower - upper) * np.repeat(np.sign(rise[kept]), counts)
    line = np.repeat(cell[edge] * height, counts) + row

    order = np.argsort(line * (width + 1.0) + at, kind="stable")
    line, at, depth = line.take(order), at.take(order), np.cumsum(step.take(order))
    kept = np.flatnonzero((line[1:] == line[:-1]) & (at[1:] > at[:-1]) & (np.abs(depth[:-1]) > 1e-9))
    line = line.take(kept)
    cell = line // height
    return cell, line - cell * height, at.take(kept), at.take(kept + 1), depth.take(kept)


def _ranges(first: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ranges of `counts` numbers from `first`, joined, and the bounds between them."""
    bounds = np.zeros(len(counts) + 1, first.dtype)
    np.cumsum(counts, out=bounds[1:])
    return np.arange(bounds[-1], dtype=first.dtype) + np.repeat(first - bounds[:-1], counts), bounds
