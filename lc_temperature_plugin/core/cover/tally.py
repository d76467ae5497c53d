"""The area of each class, or pair of classes, in each cell: the work on one block of the maps."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..geometry.grid_overlap import Overlap, overlap, positions
from ..rasters.grid import Grid, Window
from ..text import tr
from .codes import factorize, not_classes
from .maps import CoverMap

BLOCK_PIXELS = 2**22
_MOST_CODES = 1000
_SPECKLED = 0.15  # runs for each pixel, beyond which single pixels are counted sooner than runs are found
_SAMPLED_ROWS = 16  # one row in so many shows whether a block is speckled


class Block(NamedTuple):
    """One task."""

    pixels: Grid  # where the maps are compared
    windows: tuple[Window | None, ...]  # the same pixels in each map, or None if it has other pixels
    tile: Grid  # the cells to fill


class Counted(NamedTuple):
    """One block's mapped land by cell and *kind*: a code at each date."""

    codes: np.ndarray  # (date, kind)
    areas: sparse.csr_matrix  # (cell, kind) in km²
    cells: np.ndarray  # (cell,): counted row by row in the tile
    mapped: np.ndarray  # (cell,): the part of it that this land fills
    seen: list[dict[int, float]]  # for each date, km² by code, whether or not the other date is mapped there

    def between(self, first: int, end: int) -> Counted:
        """Only these cells of the tile, counted from the first."""
        part = slice(*np.searchsorted(self.cells, [first, end]).tolist())
        if part == slice(0, len(self.cells)):
            return self._replace(cells=self.cells - first)
        return self._replace(areas=self.areas[part], cells=self.cells[part] - first, mapped=self.mapped[part])


class Tally(NamedTuple):
    """A tile's mapped land, in plain arrays. Pieces are in the order of their cells, and may repeat a kind."""

    codes: np.ndarray  # (date, kind)
    areas: np.ndarray  # (piece,) in km²
    kinds: np.ndarray  # (piece,)
    bounds: np.ndarray  # (cell + 1,): where each cell's pieces begin and end
    mapped: np.ndarray  # (cell,)

    @classmethod
    def of(cls, blocks: Sequence[Counted], size: int) -> Tally:
        """From the blocks of a tile with `size` cells."""
        codes, cells, mapped = (
            np.concatenate([getattr(block, name) for block in blocks], axis=-1) for name in ("codes", "cells", "mapped")
        )
        counts = np.concatenate([np.diff(block.areas.indptr) for block in blocks])
        firsts = accumulate((block.codes.shape[1] for block in blocks), initial=0)
        kinds = np.concatenate([block.areas.indices + first for block, first in zip(blocks, firsts)])
        areas = np.concatenate([block.areas.data for block in blocks])
        joined = sparse.csr_matrix((areas, kinds, np.append(0, counts.cumsum())), (len(cells), codes.shape[1]))
        if (np.diff(cells) < 0).any():
            joined = joined[np.argsort(cells, kind="stable")]
        bounds = np.append(0, np.bincount(cells, counts, size).cumsum()).astype(joined.indptr.dtype)
        return cls(codes, joined.data, joined.indices, bounds, np.bincount(cells, mapped, size))


@dataclass(frozen=True)
class _Pieces:
    """Pieces of pixel rows that are of one class at each date."""

    bounds: np.ndarray  # where the pieces of each of the overlap's segments begin and end
    amounts: np.ndarray | None  # in pixels; None if each piece is one pixel
    tables: list[np.ndarray]  # for each date, codes
    places: list[np.ndarray]  # for each date, each piece's place in the table


def count_block(maps: Sequence[CoverMap], block: Block) -> Counted | None:
    """None if the block holds no land."""
    window = block.tile.covering(block.pixels)
    if window.empty:
        return None
    values = []
    for cover_map, own_window in zip(maps, block.windows):
        values.append(cover_map.read(own_window) if own_window else _read_onto(cover_map, block.pixels))
        if _is_empty(cover_map, values[-1]):
            return None
    shared = overlap(block.pixels, block.tile.part(window))
    pieces = _mixtures(maps, values, shared) if any(each.stack for each in maps) else _runs(values, shared)
    for cover_map, table in zip(maps, pieces.tables):
        if len(table) > _MOST_CODES:
            raise not_classes(cover_map.name, tr("it holds over {count} different values").format(count=_MOST_CODES))

    return _counted(maps, pieces, shared, window, block.tile)


def _by_cell(pieces: _Pieces, shared: Overlap) -> sparse.csr_matrix:
    """km² by (cell, combination of places in the tables)."""
    shape = len(pieces.bounds) - 1, math.prod(map(len, pieces.tables))
    keys = pieces.places[0]
    if len(pieces.places) == 2:
        keys = keys.astype(np.min_scalar_type(shape[1]))
        keys *= len(pieces.tables[1])
        np.add(keys, pieces.places[1], out=keys, casting="unsafe")
    # With few combinations, a full table of each segment takes one pass over the pieces, and a sparse product two.
    dense, amounts = math.prod(shape) <= len(keys), pieces.amounts
    if amounts is None:
        dtype = np.min_scalar_type(np.diff(pieces.bounds).max()) if dense else np.dtype("f8")
        amounts = _ones(max(len(keys), BLOCK_PIXELS), dtype)[: len(keys)]
    by_segment = sparse.csr_matrix((amounts, keys.astype("i4"), pieces.bounds), shape)
    return sparse.csr_matrix(shared.weights @ by_segment.toarray()) if dense else shared.weights @ by_segment


def _counted(maps: Sequence[CoverMap], pieces: _Pieces, shared: Overlap, window: Window, tile: Grid) -> Counted:
    """`window` holds the cells of `shared` on the tile."""
    tables, by_cell = pieces.tables, _by_cell(pieces, shared)
    totals = by_cell.T @ np.ones(by_cell.shape[0])
    found = np.flatnonzero(totals > 0)
    places = np.unravel_index(found, [len(table) for table in tables])
    mapped, seen = np.ones(len(found), bool), []
    for cover_map, table, place in zip(maps, tables, places):
        areas = np.bincount(place, totals[found], len(table))
        seen.append(dict(zip(table[areas > 0].tolist(), areas[areas > 0].tolist())))
        mapped &= np.array([code not in cover_map.unmapped for code in table.tolist()])[place]
    codes = np.stack([table[place[mapped]] for table, place in zip(tables, places)])
    kind_of = np.full(len(totals), -1, "i4")
    kind_of[found[mapped]] = np.arange(codes.shape[1])

    kinds = kind_of.take(by_cell.indices)
    by_cell.data[(kinds < 0) | (by_cell.data < 0)] = 0
    by_kind = sparse.csr_matrix((by_cell.data, kinds, by_cell.indptr), (by_cell.shape[0], max(codes.shape[1], 1)))
    by_kind.eliminate_zeros()

    rows, columns = (np.arange(part.start, part.stop, dtype="i4") for part in window.slices)
    scales = shared.covered / np.maximum(shared.weights @ np.diff(shared.starts), 1e-30)
    filled = scales * (by_kind @ np.ones(by_kind.shape[1]))
    return Counted(codes, by_kind, (rows[:, None] * tile.width + columns).ravel(), filled, seen)


def _is_empty(cover_map: CoverMap, values: np.ndarray) -> bool:
    if cover_map.stack:
        return not values.any()
    return int(values[0, 0]) in cover_map.unmapped and (not any(values.strides) or values.min() == values.max())


def _read_onto(cover_map: CoverMap, pixels: Grid) -> np.ndarray:
    """What the map has at the centre of each of `pixels`."""
    window = cover_map.grid.covering(pixels)
    # The rim stands for everything off the map.
    window = Window(-2, -2, 1, 1) if window.empty else window.grown(1)
    values = cover_map.read(window)
    centres = np.arange(pixels.height) + 0.5, np.arange(pixels.width) + 0.5
    rows, columns = (
        np.clip(np.nan_to_num(at, copy=False), 0, size - 1).astype("i4")
        for at, size in zip(positions(cover_map.grid.part(window), pixels, *centres), values.shape)
    )
    if rows.shape[1] == columns.shape[0] == 1:
        return values.take(columns[0], axis=1).take(rows[:, 0], axis=0)
    return values.reshape(-1, *values.shape[2:]).take(rows * window.width + columns, axis=0)


@lru_cache(maxsize=2)
def _ones(size: int, dtype: np.dtype) -> np.ndarray:
    """Shared, as filling fresh memory for each block would cost more than counting it."""
    return np.ones(size, dtype)


def _narrowed(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`factorize`, with a table that starts and ends at codes that occur."""
    table, places = factorize(codes)
    first, last = int(places.min()), int(places.max())
    return table[first : last + 1], places - places.dtype.type(first) if first else places


def _changes(flat: Sequence[np.ndarray]) -> np.ndarray:
    """(pixel + 1,): whether a pixel differs from the one before in some map."""
    begins = np.zeros(flat[0].size + 1, bool)
    np.not_equal(flat[0][1:], flat[0][:-1], out=begins[1:-1])
    for codes in flat[1:]:
        begins[1:-1] |= codes[1:] != codes[:-1]
    return begins


def _runs(values: Sequence[np.ndarray], shared: Overlap) -> _Pieces:
    """Neighbouring pixels are mostly alike, so everything after this step handles runs of them."""
    flat, sample = [codes.ravel() for codes in values], _changes([codes[::_SAMPLED_ROWS].ravel() for codes in values])
    if np.count_nonzero(sample) > _SPECKLED * len(sample):
        tables, places = zip(*map(_narrowed, flat))
        return _Pieces(shared.starts, None, list(tables), list(places))
    begins = _changes(flat)
    begins[shared.starts] = True
    starts = np.flatnonzero(begins)
    begins[:] = False
    begins[shared.starts] = True
    bounds = np.flatnonzero(begins.take(starts))
    tables, places = zip(*(_narrowed(codes.take(starts[:-1])) for codes in flat))
    return _Pieces(bounds, np.subtract(starts[1:], starts[:-1], dtype="f8"), list(tables), list(places))


def _mixtures(maps: Sequence[CoverMap], values: Sequence[np.ndarray], shared: Overlap) -> _Pieces:
    """Within a pixel, what can stay does, and each class's loss goes to the gains in proportion."""
    tables, shares = [], []
    for cover_map, stored in zip(maps, values):
        if cover_map.stack:
            table, amounts = np.array(cover_map.stack.codes), stored.reshape(-1, stored.shape[-1])
        else:
            table = np.unique(stored)
            amounts = stored.reshape(-1, 1) == table
        tables.append(table)
        shares.append(amounts.astype("f8"))
    if len(maps) == 1:
        pixels, place = np.nonzero(shares[0])
        return _Pieces(np.searchsorted(pixels, shared.starts), shares[0][pixels, place], tables, [place])

    totals = [each.sum(1, keepdims=True) for each in shares]
    lost, gained = (each * np.minimum(*totals) / np.maximum(total, 1e-30) for each, total in zip(shares, totals))
    _, earlier, later = np.intersect1d(tables[0], tables[1], return_indices=True)
    stayed = np.minimum(lost[:, earlier], gained[:, later])
    lost[:, earlier] -= stayed
    gained[:, later] -= stayed
    gained[gained < 1e-7] = 0
    gained /= np.maximum(gained.sum(1, keepdims=True), 1e-30)
    losing, loser = np.nonzero(lost > 1e-7)
    moved = gained[losing] * lost[losing, loser][:, None]
    loss, gainer = np.nonzero(moved)
    staying, both = np.nonzero(stayed)
    pixels = np.append(staying, losing[loss])
    order = np.argsort(pixels, kind="stable")
    amounts = np.append(stayed[staying, both], moved[loss, gainer])[order]
    places = [np.append(earlier[both], loser[loss])[order], np.append(later[both], gainer)[order]]
    return _Pieces(np.searchsorted(pixels[order], shared.starts), amounts, tables, places)
