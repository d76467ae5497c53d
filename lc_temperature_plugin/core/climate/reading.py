"""Reading a series block by block, in the order and the pieces in which its files are stored."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Callable, NamedTuple

import numpy as np

from ..progress import SILENT, Progress
from ..rasters.grid import Grid, Window
from ..rasters.resample import average_onto
from .periods import Months
from .quality import read_clear
from .quality_rules import PLAIN_MASKS, refuse_reversed_mask
from .scene_sample import SceneSample
from .series import Part
from .stack import Fetch, Stack
from .totals import Totals
from .units import celsius_values

BLOCK_CELLS = 2**20
BATCH_VALUES = 2**22  # read at once, unless one stored chunk is larger
_CHUNK_VALUES = 2**24  # in a block's whole chunks
_OUTPUT_TILE = 256
Run = Callable[[Callable[[], None]], None]


@contextmanager
def background() -> Iterator[Run]:
    """Run tasks in order on a second thread, while this one reads. NetCDF and HDF allow only one reader."""
    pending: deque[Future[None]] = deque()
    with ThreadPoolExecutor(1) as pool:

        def run(task: Callable[[], None]) -> None:
            pending.append(pool.submit(task))
            if len(pending) > 2:
                pending.popleft().result()

        yield run
        for future in pending:
            future.result()


class _Batch(NamedTuple):
    used: np.ndarray  # indices of steps
    stored: np.ndarray  # (step, row, column)
    clear: np.ndarray | None


class PartReader:
    """Adds one file's steps to the totals of an output grid's blocks, and keeps a sample for the checks."""

    def __init__(self, part: Part, grid: Grid, sample_size: int, scenes: SceneSample, keeps: bool) -> None:
        """`scenes` is filled as well. A reader that `keeps` what it loads need not read it again."""
        self._scenes, self.keeps, self._sampling = scenes, keeps, True
        self._loaded: dict[Window, list[_Batch]] = {}
        self.part, self.grid, self.stack = part, grid, part.file.stack
        self.place = grid.aligned_window(self.stack.grid)  # None if its cells are not the grid's
        layers = {flags.stack for each in part.flags.values() for flags in each}
        self.loads = bool(self.place) and all(stack.concurrent for stack in (self.stack, *layers))  # see `load`
        cells = self.stack.grid.height * self.stack.grid.width
        self._stride = max(math.isqrt(min(cells, grid.height * grid.width) // sample_size), 1)
        self._samples: list[np.ndarray] = []
        self._masks: dict[Stack, list[int]] = {}  # the positions in `used` that each plain mask screens
        for position, index in enumerate(part.used.tolist()):
            for flags in part.flags.get(index, ()):
                if flags.rule in PLAIN_MASKS:
                    self._masks.setdefault(flags.stack, []).append(position)
        self._masked: list[np.ndarray] = []  # what the samples lack, kept only to check such masks
        self._groups: list[Months] = list(dict.fromkeys(step.months for step in part.steps))

    @property
    def sample(self) -> np.ndarray:
        """Stored numbers (used step, value), with NaN where the file or its quality layer rules them out."""
        return np.concatenate([np.empty((self.part.used.size, 0), "f4"), *self._samples], axis=1)

    def check(self) -> None:
        """After the first pass: refuse the file if what was read is not ground or air temperatures."""
        self._sampling = False
        file, sample = self.part.file, self.sample
        if self._masked:
            kept, masked = (celsius_values(each, file.celsius) for each in (sample, np.hstack(self._masked)))
            for layer, positions in self._masks.items():
                refuse_reversed_mask(layer, kept[positions], masked[positions])
        file.check(sample, self.part.steps, screened=bool(self.part.flags))

    def blocks(self) -> list[Window]:
        """Blocks of the output grid that hold whole chunks of this file, so that none is decoded twice."""
        depth, rows, columns = self.stack.chunk if self.place else (1, _OUTPUT_TILE, _OUTPUT_TILE)
        cells = min(BLOCK_CELLS, max(_CHUNK_VALUES // depth, 1))
        if rows * columns > 4 * BLOCK_CELLS:  # one huge chunk, which the library caches as far as it can
            rows = 1
        tall = rows * max(min(-(-_OUTPUT_TILE // rows), cells // (rows * columns)), 1)
        width = columns * max(cells // (tall * columns), 1)
        height = tall * max(cells // (tall * min(width, self.grid.width)), 1)
        place, placement = self.place or self.grid.whole, self.stack.placement
        top = (place.row + place.height * placement.flip_rows) % -height * (height < self.grid.height)
        left = (place.column - placement.first_column) % -width * (width < self.grid.width)
        outer = Window(top, left, self.grid.height - top, self.grid.width - left)
        return [tile.clipped(self.grid.whole) for tile in outer.tiles(height, width)]

    def load(self, block: Window) -> None:
        """Read a block ahead, if it is little and can be read beside other files. Any thread may call this."""
        if not (self.loads and self.place) or (inside := self.place.clipped(block)).empty:
            return
        window = inside.within(self.place)
        little = self.keeps or self.part.used.size * window.height * window.width <= BATCH_VALUES
        if little and window not in self._loaded:
            self._loaded[window] = list(self._fetch(window))

    def add_to(self, totals: Totals, block: Window, run: Run, progress: Progress) -> None:
        if self.place is None:
            sums = average_onto(self._own_totals, self.stack.grid, self.grid.part(block), 0.5, progress=progress)
            run(partial(self._merge, totals, np.nan_to_num(sums)))
            return
        inside = self.place.clipped(block)
        if not inside.empty:
            self._read(totals, inside.within(self.place), inside.within(block), run, progress)

    def _own_totals(self, window: Window) -> np.ndarray:
        totals = Totals(window.height, window.width)
        self._read(totals, window, window.within(window), lambda task: task(), SILENT)
        return np.concatenate([totals.of(months) for months in self._groups])

    def _merge(self, totals: Totals, sums: np.ndarray) -> None:
        for months, pair in zip(self._groups, np.split(sums, len(self._groups))):
            totals.of(months)[:] += pair

    def _batches(self, cells: int) -> Iterator[tuple[int, int]]:
        """Ranges of positions in `used` that one read spans: whole chunks and, where it can, one month."""
        used, steps, run, depth = self.part.used.tolist(), self.stack.steps, self.stack.run, self.stack.chunk[0]
        most, start = max(BATCH_VALUES // cells, 1), 0
        for position in range(1, len(used)):
            first, last, index = used[start], used[position - 1], used[position]
            if (index // run, index % run // depth) == (last // run, last % run // depth):
                continue
            new_month = steps[index].months != steps[last].months and (index - first) * 8 > most
            if index // run != first // run or index > last + 1 or index + depth - first > most or new_month:
                yield start, position
                start = position
        yield start, len(used)

    def _fetch(self, window: Window) -> Iterator[_Batch]:
        part, fetch = self.part, self.stack.open()
        readers: dict[Stack, Fetch] = {}
        for start, end in self._batches(window.height * window.width):
            used = part.used[start:end]
            stored = fetch(int(used[0]), int(used[-1] - used[0]) + 1, window)
            if len(stored) > len(used):
                stored = stored[used - used[0]]
            clear = read_clear([part.flags[index] for index in used], window, readers) if part.flags else None
            yield _Batch(used, stored, clear)

    def _sampled(self, batches: Iterable[_Batch], window: Window) -> Iterator[_Batch]:
        stride, record = self._stride, self._scenes.recorder(self.part, window)
        picked = np.s_[:, -window.row % stride :: stride, -window.column % stride :: stride]
        samples, masked = [], []
        for batch in batches:
            yield batch  # first, so that it is summed meanwhile
            stored = batch.stored[picked].reshape(len(batch.used), -1)
            kept = self.stack.packing.valid(stored)
            if batch.clear is not None:
                kept &= batch.clear[picked].reshape(stored.shape)
            samples.append(np.where(kept, stored, np.float32(np.nan)))
            if self._masks:
                masked.append(np.where(kept, np.float32(np.nan), stored))
            record(*batch)
        self._samples.append(np.concatenate(samples))
        if masked:
            self._masked.append(np.concatenate(masked))

    def _read(self, totals: Totals, window: Window, at: Window, run: Run, progress: Progress) -> None:
        loaded = self._loaded.get(window) if self.keeps else self._loaded.pop(window, None)
        batches, done = loaded or self._fetch(window), 0
        for batch in self._sampled(batches, window) if self._sampling else batches:
            progress.update(done / self.part.used.size)
            run(partial(self._add, totals, at, *batch))
            done += len(batch.used)

    def _add(self, totals: Totals, at: Window, used: np.ndarray, stored: np.ndarray, clear: np.ndarray | None) -> None:
        start, part, celsius = 0, self.part, self.part.file.celsius
        offsets = [0.0] * len(used) if part.offsets is None else part.offsets[used].tolist()
        keys = zip((self.stack.steps[index].months for index in used), part.weights[used], offsets)
        for (months, weight, offset), alike in groupby(keys):
            steps = slice(start, start := start + len(list(alike)))
            mask = None if clear is None else clear[steps]
            totals.add(months, at, stored[steps], replace(celsius, offset=celsius.offset - offset), weight, mask)
