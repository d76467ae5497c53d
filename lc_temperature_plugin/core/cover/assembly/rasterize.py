"""The part of each pixel that each class of overlapping shapes shows.

Each shape's coverage is exact. Only where the outlines of several pass through one pixel do 64 sample points tell how
much of a shape lies under the others, so shapes that touch or repeat each other stay exact too.
"""

from __future__ import annotations

import numpy as np

from ...geometry.edges import COLUMN, ROW, Edges, Runs, coverage, expanded, sorted_with
from ...rasters.grid import Window

_FULL = 1 - 1e-9
_RUNS_AT_ONCE = 4096  # bounds the memory, however many shapes are stacked
# The samples are 8 rows of 8, one bit each. Each row is shifted, so that all 64 lie in different columns.
_SHIFTS = (np.arange(8) * 3 % 8 + 0.5) / 8
_ROW_BITS = np.uint64(0xFF) << np.arange(0, 64, 8, dtype="u8")
_BITS_FROM = np.array([(0xFF << column & 0xFF) << 8 * row for row in range(8) for column in range(8)], "u8")
_BIT_COUNTS = np.unpackbits(np.arange(256, dtype="u1")[:, None], axis=1).sum(1).astype("u1")


def rasterize(edges: Edges, classes: np.ndarray, count: int, window: Window) -> np.ndarray:
    """Float32 (class, row, column). Shapes are numbered from the bottom up, and `classes` has each one's class."""
    size = window.height * window.width
    runs = coverage(edges, window)
    amounts = np.abs(runs.coverage)
    top = np.full(size, -1)  # the highest shape that fills each pixel
    full = np.flatnonzero(amounts >= _FULL)
    for start in range(0, len(full), _RUNS_AT_ONCE):
        run, pixel = _pixels(runs, full[start : start + _RUNS_AT_ONCE], window.width)
        top[pixel] = runs.shape[run]
    run, pixel = _pixels(runs, np.flatnonzero(amounts < _FULL), window.width)
    above = np.flatnonzero(runs.shape[run] > top[pixel])
    shape, pixel, amounts = runs.shape[run[above]], pixel[above], amounts[run[above]]
    shared = np.flatnonzero(np.bincount(pixel, minlength=size)[pixel] > 1)
    if len(shared):
        shared = shared[np.argsort(pixel[shared] * len(classes) - shape[shared])]
        masks = _sample_masks(edges, len(classes), shape[shared], pixel[shared], window)
        amounts[shared] = _visible(amounts[shared], masks, pixel[shared])
    shares = np.bincount(classes[shape] * size + pixel, amounts, count * size).astype("f4")
    filled = np.flatnonzero(top >= 0)
    shares[classes[top[filled]] * size + filled] += np.maximum(1 - np.bincount(pixel, amounts, size)[filled], 0)
    return shares.reshape(count, window.height, window.width)


def _pixels(runs: Runs, chosen: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The run and the pixel, counted row by row, of each pixel in the chosen runs."""
    index, step = expanded(runs.length[chosen])
    return chosen[index], (runs.row[chosen] * width + runs.column[chosen])[index] + step


def _sample_masks(edges: Edges, count: int, shape: np.ndarray, pixel: np.ndarray, window: Window) -> np.ndarray:
    """The samples of each pixel that lie in each shape: those with an odd number of its edges to their left."""
    edges = edges.take(np.flatnonzero(np.bincount(shape, minlength=count)[edges.shape]))
    edges = edges.turned(edges.start[ROW] > edges.end[ROW]).moved(-np.array([[window.row], [window.column]])).scaled(8)
    first, last = (np.ceil(at[ROW] - 0.5).clip(0, 8 * window.height).astype(np.intp) for at in edges[:2])
    edge, line = expanded(last - first)
    line += first[edge]
    rise, run = edges.end - edges.start
    slope = run / np.where(last > first, rise, 1)
    across = (edges.start[COLUMN] + (0.5 - edges.start[ROW]) * slope)[edge] + line * slope[edge]
    column = np.ceil(across - _SHIFTS[line & 7]).clip(0, 8 * window.width).astype(np.intp)
    keys = (edges.shape[edge] * window.height + (line >> 3)) * (window.width + 1) + (column >> 3)
    keys, place = sorted_with(keys, (line & 7) * 8 + (column & 7), 64)
    passed, crossing = (
        np.bitwise_xor.accumulate(np.append(np.uint64(0), bits)) for bits in (_ROW_BITS[place >> 3], _BITS_FROM[place])
    )
    wanted = (shape * window.height + pixel // window.width) * (window.width + 1) + pixel % window.width
    low, high = keys.searchsorted(wanted), keys.searchsorted(wanted, "right")
    return passed[low] ^ crossing[low] ^ crossing[high]


def _bit_count(masks: np.ndarray) -> np.ndarray:
    return _BIT_COUNTS[masks.view("u1")].reshape(-1, 8).sum(1)


def _visible(amounts: np.ndarray, masks: np.ndarray, pixel: np.ndarray) -> np.ndarray:
    """What shows of each piece. They come pixel by pixel, from the top down."""
    begins = np.diff(pixel, prepend=-1) != 0
    group = np.cumsum(begins) - 1
    taken, reach = masks.copy(), 1  # by each piece and all above it
    while (same := group[reach:] == group[:-reach]).any():
        taken[reach:] |= taken[:-reach] * same
        reach *= 2
    hidden = masks & np.roll(taken, 1) * ~begins
    cut = np.flatnonzero(hidden)
    shown, estimated = amounts.copy(), np.zeros(len(amounts))
    shown[cut] = 0
    estimated[cut] = amounts[cut] * (1 - _bit_count(hidden[cut]) / _bit_count(masks[cut]))
    # Estimates must neither overfill a pixel nor open a gap in one that is covered.
    room, wanted = np.maximum(1 - np.bincount(group, shown), 0), np.bincount(group, estimated)
    covered = ~taken[np.roll(begins, -1)] == 0
    shown += estimated * np.where(covered | (wanted > room), room / np.maximum(wanted, 1e-12), 1)[group]
    return shown / np.maximum(np.bincount(group, shown), 1)[group]
