"""One file of a series, read onto a grid in the order and the pieces in which it is stored."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ..rasters.grid import Grid, Window
from ..rasters.resample import average_onto
from .quality import PLAIN_MASKS, read_clear, refuse_reversed_mask
from .scene_sample import Lattice
from .series import Part
from .stack import Fetch, Packing, Stack
from .units import COLDEST, HOTTEST, celsius_values

BLOCK_CELLS = 2**20
BATCH_VALUES = 2**23  # read at once, unless one stored chunk is larger
_CHUNK_VALUES = 2**24  # in a block's whole chunks
_OUTPUT_TILE = 256
_CELSIUS = Packing(np.dtype("f4"), low=COLDEST, high=HOTTEST)


class Batch(NamedTuple):
    """Some maps of one file, in a window of the output grid."""

    part: Part
    used: np.ndarray  # indices of steps
    window: Window
    stored: np.ndarray  # (step, row, column)
    packing: Packing  # from `stored` to °C
    clear: np.ndarray | None  # like `stored`; None if all is clear

    def celsius(self, cells: tuple[slice, slice] = np.s_[:, :]) -> np.ndarray:
        """(step, row, column) as float32, with NaN where a value is missing or not clear."""
        picked = (slice(None), *cells)
        return celsius_values(self.stored[picked], self.packing, None if self.clear is None else self.clear[picked])


class FileReader:
    """It keeps a sample of what it reads, for the checks. Use it from one thread at a time."""

    def __init__(self, part: Part, grid: Grid, sample_size: int) -> None:
        self.part, self._grid, self._stack = part, grid, part.file.stack
        own = self._stack.grid
        self._place = grid.aligned_window(own)  # None if its cells are not the grid's
        layers = {flags.stack for each in part.flags.values() for flags in each}
        # Whether other files can be read on other threads meanwhile.
        self.concurrent = bool(self._place) and all(stack.concurrent for stack in (self._stack, *layers))
        area = grid.whole.clipped(self._place).within(self._place) if self._place else own.covering(grid)
        self._lattice = Lattice(area, max(math.isqrt(area.height * area.width // sample_size), 1))
        self._sampled = np.full((part.used.size, *self._lattice.shape), np.nan, "f4")  # stored numbers
        self._sampled_clear = np.ones(self._sampled.shape, bool)

    def check(self, clouds_sought: bool) -> float:
        """Refuse the file unless what was read is temperatures. Returns the part of its values that is none."""
        part, file = self.part, self.part.file
        stored, clear = (each.reshape(part.used.size, -1) for each in (self._sampled, self._sampled_clear))
        masks: dict[Stack, list[int]] = {}  # the positions in `used` that each plain mask screens
        for position, index in enumerate(part.used.tolist()):
            for flags in part.flags.get(index, ()):
                if flags.rule in PLAIN_MASKS:
                    masks.setdefault(flags.stack, []).append(position)
        for layer, at in masks.items():
            refuse_reversed_mask(
                layer, *(celsius_values(stored[at], file.celsius, is_) for is_ in (clear[at], ~clear[at]))
            )
        kept = clear & self._stack.packing.valid(stored)
        file.check(np.where(kept, stored, np.float32(np.nan)), part.steps, screened=clouds_sought or bool(part.flags))
        return float(np.mean(~file.celsius.valid(stored[kept]))) if kept.any() else 0

    def blocks(self) -> list[Window]:
        """Blocks of the output grid that hold whole chunks of this file, so that none is decoded twice."""
        grid, placement = self._grid, self._stack.placement
        depth, rows, columns = self._stack.chunk if self._place else (1, _OUTPUT_TILE, _OUTPUT_TILE)
        cells = min(BLOCK_CELLS, max(_CHUNK_VALUES // depth, 1))
        if rows * columns > 4 * BLOCK_CELLS:  # one huge chunk, which the library caches as far as it can
            rows = 1
        tall = rows * max(min(math.ceil(_OUTPUT_TILE / rows), cells // (rows * columns)), 1)
        width = columns * max(cells // (tall * columns), 1)
        height = tall * max(cells // (tall * min(width, grid.width)), 1)
        place = self._place or grid.whole
        first_stored_row = place.row + place.height if placement.flip_rows else place.row
        top = first_stored_row % -height if height < grid.height else 0
        left = (place.column - placement.first_column) % -width if width < grid.width else 0
        outer = Window(top, left, grid.height - top, grid.width - left)
        return [tile.clipped(grid.whole) for tile in outer.tiles(height, width)]

    def batches(self, block: Window, positions: slice = slice(None)) -> Iterator[Batch]:
        """What the file has in a block of the output grid, for some positions in `part.used`."""
        part, own = self.part, self._stack.grid
        window = self._place.clipped(block) if self._place else block
        source = window.within(self._place) if self._place else own.covering(self._grid.part(block))
        if source.empty:
            return
        read = partial(self._read, self._stack.open(), {})
        for span in self._spans(range(part.used.size)[positions], source.height * source.width):
            if self._place:
                stored, clear = read(span, source)
                yield Batch(part, part.used[span], window, stored, part.file.celsius, clear)
            else:

                def celsius(cells: Window, span: slice = span) -> np.ndarray:
                    stored, clear = read(span, cells)
                    return celsius_values(stored, part.file.celsius, clear)

                averaged = average_onto(celsius, own, self._grid.part(block), least_valid=0.5)
                yield Batch(part, part.used[span], window, averaged, _CELSIUS, None)

    def _spans(self, positions: range, cells: int) -> Iterator[slice]:
        """The positions in `used` that each read takes: whole chunks and, where it can, one month."""
        used, steps, run, depth = self.part.used.tolist(), self._stack.steps, self._stack.run, self._stack.chunk[0]
        most, start = max(BATCH_VALUES // cells, 1), positions.start
        for position in positions[1:]:
            first, last, index = used[start], used[position - 1], used[position]
            if (index // run, index % run // depth) == (last // run, last % run // depth):
                continue
            new_month = steps[index].months != steps[last].months and (index - first) * 8 > most
            if index // run != first // run or index > last + 1 or index + depth - first > most or new_month:
                yield slice(start, position)
                start = position
        yield slice(start, positions.stop)

    def _read(
        self, fetch: Fetch, layers: dict[Stack, Fetch], span: slice, window: Window
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Stored numbers and clear cells in a window of the file's own grid."""
        part, used = self.part, self.part.used[span]
        stored = fetch(int(used[0]), int(used[-1] - used[0]) + 1, window)
        if len(stored) > len(used):
            stored = stored[used - used[0]]
        clear = read_clear([part.flags[index] for index in used], window, layers) if part.flags else None
        cells, points = self._lattice.within(window)
        self._sampled[(span, *points)] = stored[(slice(None), *cells)]
        if clear is not None:
            self._sampled_clear[(span, *points)] = clear[(slice(None), *cells)]
        return stored, clear
