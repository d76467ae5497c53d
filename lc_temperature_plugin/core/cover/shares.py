"""Class shares, and their change, on any grid."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..executor import THREADS, Executor
from ..progress import SILENT, Progress
from ..rasters.grid import Grid, Window
from .blocks import divide_into_blocks
from .layer import Cover
from .legend import Legend
from .maps import CoverMap
from .tally import Counted, Tally, count_block

_STRIP_PIECES = 2**20


class MapScan:
    """One pass over one or two maps. Iterating gives each part of the grid that has mapped land, with its tally."""

    def __init__(
        self, maps: Sequence[CoverMap], grid: Grid, executor: Executor = THREADS, progress: Progress = SILENT
    ) -> None:
        self._maps, self._executor, self._progress = tuple(maps), executor, progress
        self._blocks = list(divide_into_blocks(maps, grid))
        self.seen: list[Counter[int]] = [Counter() for _ in maps]  # km² by code for each date, so far

    @property
    def overlaps(self) -> bool:
        return bool(self._blocks)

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
        blocks = (block for _, block in self._blocks)
        results = self._executor.map(count_block, blocks, self._progress, self._maps)
        if len(self._blocks) == 1:  # not worth a thread, or a trip to a cluster
            results = (count_block(self._maps, block) for block in blocks)
        with closing(results):
            for index, counted in enumerate(results):
                self._progress.update((index + 1) / len(self._blocks))
                if counted is None:
                    continue
                for total, areas in zip(self.seen, counted.seen):
                    total.update(areas)
                if counted.areas.nnz:
                    yield self._blocks[index][0], counted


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
    areas, mapped = (
        sparse.csr_matrix((tally.areas, tally.kinds, tally.bounds), (len(tally.mapped), len(known))),
        tally.mapped,
    )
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
