"""A series read onto one grid, without what its quality layers flag and without the clouds that they miss."""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np

from ..executor import THREADS
from ..progress import SILENT, Progress
from ..rasters.grid import Grid, Window
from ..rasters.resample import average_onto
from ..text import tr
from .calendars import Step
from .quality import PLAIN_MASKS, read_clear, refuse_reversed_mask
from .scene import Fetch, Packing, Stack
from .scene_sample import FEWEST_SCENES, Lattice, SceneSample, by_season, find_clouds
from .series import Part, Series
from .units import COLDEST, HOTTEST, celsius_values

BLOCK_CELLS = 2**20
BATCH_VALUES = 2**23  # read at once, unless one stored chunk is larger
_CHUNK_VALUES = 2**24  # in a block's whole chunks
_OUTPUT_TILE = 256
_CELSIUS = Packing(np.dtype("f4"), low=COLDEST, high=HOTTEST)
_CHECKED_VALUES, _FEWEST_CHECKED, _MOST_CHECKED = 200_000, 32, 20_000  # in a series, and of each map
_KEPT_VALUES = 2**25  # scenes with no more stay in memory after the survey: 100 MB of Landsat's, with their masks
_WITNESSES = 9  # a season with fewer scenes borrows those nearest in the year
_MOST_PASSES = 3  # of one satellite by day or by night; more maps of one date come from a model
_MOST_NAMED = 30  # scenes in one message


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
            sides = (celsius_values(stored[at], file.celsius, cells) for cells in (clear[at], ~clear[at]))
            refuse_reversed_mask(layer, *sides)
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


class DatedMap(NamedTuple):
    step: Step  # its year, months and day of the month
    celsius: np.ndarray  # (row, column) as float32, with NaN for nodata and cloud


class ScreenedSeries:
    """Going over it once, by `survey` or else by `batches` and `conclude`, checks the files and finds the clouds."""

    def __init__(self, series: Series, grid: Grid, changes: np.ndarray | None = None) -> None:
        """`changes` (change, row, column) are years from which a cell is known to be other land than before, or 0."""
        self.series, self.grid, self.sample = series, grid, SceneSample(series, grid)
        self._changes = changes
        self.cloud_cover: dict[int, float] = {}  # by scene of `sample`: the part of it that was found to be cloud
        self._clouds = np.zeros(self.sample.maps.shape, bool)
        self._concluded = False
        size = int(np.clip(_CHECKED_VALUES // len(series.steps), _FEWEST_CHECKED, _MOST_CHECKED))
        self._readers = [FileReader(part, grid, size) for part in series.parts]
        self._kept: dict[Window, list[Batch]] = {}

    def scenes(self, window: Window | None = None, progress: Progress = SILENT) -> Iterator[DatedMap]:
        """Each scene in a window inside `grid`, from the earliest. Tiles are joined, and cloudy scenes are skipped."""
        self.survey()
        window, sample = window or self.grid.whole, self.sample
        tiles: list[list[tuple[FileReader, int]]] = [[] for _ in sample.steps]
        for reader in self._readers:
            for position, scene in enumerate(sample.scenes[reader.part][reader.part.used]):
                tiles[scene].append((reader, position))
        for done, scene in enumerate(self.scene_numbers()):
            progress.update(done / len(tiles))
            celsius = np.full((window.height, window.width), np.nan, "f4")
            for reader, position in tiles[scene]:
                for batch in reader.batches(window, slice(position, position + 1)):
                    (values,) = self._without_clouds(batch).celsius()
                    np.copyto(celsius[batch.window.within(window).slices], values, where=np.isfinite(values))
            yield DatedMap(sample.steps[scene], celsius)

    def scene_numbers(self) -> list[int]:
        """Once surveyed: the places in `sample` of those that `scenes` yields."""
        return self._by_date([scene for scene in range(len(self.sample.steps)) if self.cloud_cover.get(scene) != 1])

    def blocks(self) -> list[Window]:
        """Windows that cover the grid, and suit the way in which the longest file is stored."""
        return max(self._readers, key=lambda reader: reader.part.used.size).blocks()

    def batches(self, block: Window, progress: Progress) -> Iterator[Batch]:
        """All maps in a block, in the order that is quickest to read."""
        done, count = 0, sum(part.used.size for part in self.series.parts)
        for batch in self._kept.get(block) or self._read(block, progress):
            progress.update(done / count)
            done += len(batch.used)
            yield self._without_clouds(batch)
            if not self._concluded:
                cells, points = self.sample.lattice.within(batch.window)
                self.sample.record(self.sample.scenes[batch.part][batch.used], points, batch.celsius(cells))

    def _read(self, block: Window, progress: Progress) -> Iterator[Batch]:
        def read_ahead(_: None, reader: FileReader) -> Iterator[Batch]:
            little = reader.part.used.size * block.height * block.width <= BATCH_VALUES
            return iter(list(reader.batches(block))) if reader.concurrent and little else reader.batches(block)

        with closing(THREADS.map(read_ahead, self._readers, progress)) as files:
            for batches in files:
                yield from batches

    def _without_clouds(self, batch: Batch) -> Batch:
        scenes = self.sample.scenes[batch.part][batch.used]
        if self.cloud_cover.keys().isdisjoint(scenes.tolist()):
            return batch
        clear = ~self.sample.lattice.spread(self._clouds[scenes], batch.window)
        return batch._replace(clear=clear if batch.clear is None else clear & batch.clear)

    def survey(self, progress: Progress = SILENT, blocks: list[Window] | None = None) -> None:
        """Go over the series, unless that was done. If it is small, its `blocks` are kept for the next time."""
        if self._concluded:
            return
        blocks = blocks or self.blocks()
        small = len(self.series.steps) * self.grid.height * self.grid.width <= _KEPT_VALUES
        for number, block in enumerate(blocks):
            batches = self.batches(block, progress.step(number, len(blocks)))
            self._kept[block] = list(deque(batches, maxlen=None if small else 0))
        self.conclude(progress)

    def conclude(self, progress: Progress) -> None:
        """Once every block was read: refuse files that are not temperatures, and find the clouds."""
        if self._concluded:
            return
        self._concluded = True
        groups = self._comparable_scenes()
        if stray := max(reader.check(clouds_sought=bool(groups)) for reader in self._readers):
            message = tr(
                "About {part:.2%} of a file's values lie outside {low} to {high} °C. They are read as missing."
            )
            progress.warn(message.format(part=stray, low=COLDEST, high=HOTTEST))
        if groups:
            self._find_clouds(groups, progress)

    def _by_date(self, scenes: list[int]) -> list[int]:
        steps = self.sample.steps
        return sorted(scenes, key=lambda scene: (steps[scene].year or 0, steps[scene].months, steps[scene].day))

    def _comparable_scenes(self) -> list[list[int]]:
        """A fine sensor's scenes by time of day, where there are enough to find clouds."""
        groups: dict[str, list[int]] = {}
        for scene, (part, index) in enumerate(self.sample.sources):
            if part.file.fine_sensor and part.file.is_scene(index):
                groups.setdefault(part.file.overpasses[index].time_of_day, []).append(scene)
        dates = [Counter(self.sample.steps[scene].date_text for scene in scenes) for scenes in groups.values()]
        return [
            scenes
            for scenes, counts in zip(groups.values(), dates)
            if len(scenes) >= FEWEST_SCENES and max(counts.values()) <= _MOST_PASSES
        ]

    def _eras(self, scenes: list[int]) -> np.ndarray | None:
        """(scene, row, column) of the sample: how many of its changes each cell has been through."""
        if self._changes is None:
            return None
        changes = self._changes[(slice(None), *self.sample.lattice.within(self.grid.whole)[0])]
        return np.array([(changes <= (self.sample.steps[scene].year or 0)).sum(0, "u1") for scene in scenes])

    def _find_clouds(self, groups: list[list[int]], progress: Progress) -> None:
        sample, steps = self.sample, self.sample.steps
        for scenes in groups:
            months = np.array([steps[scene].months[0] for scene in scenes])
            for season in by_season({steps[scene].months for scene in scenes}):
                progress.check()
                apart = np.abs((months[:, None] - np.ravel(season) + 6) % 12 - 6).min(1)
                limit = np.sort(apart)[:_WITNESSES].max()
                witnesses = self._by_date([scene for scene, each in zip(scenes, apart) if each <= limit])
                found_clouds = find_clouds(sample.maps[witnesses], sample.spacing, self._eras(witnesses))
                for scene, clouds in zip(witnesses, found_clouds):
                    if steps[scene].months in season:
                        self._clouds[scene] = clouds
        for scene in self._by_date(np.flatnonzero(self._clouds.any((1, 2))).tolist()):
            self.cloud_cover[scene] = float(self._clouds[scene][np.isfinite(sample.maps[scene])].mean())
        sample.maps[self._clouds] = np.nan
        for part in self.series.parts:  # cloud that most scenes share cannot be found
            if not part.flags:
                part.file.refuse_cloud(sample.maps[sample.scenes[part][part.used]], part.steps)
        if self.cloud_cover:
            message = tr(
                "{parameter}: {count} of {total} scenes have unmarked clouds, which are much colder than the other "
                "scenes show the ground to be. Left out: {scenes}."
            )
            found = self.left_out
            named = ", ".join(found[:_MOST_NAMED] + (["…"] if found[_MOST_NAMED:] else []))
            progress.warn(message.format(parameter=self.series.name, count=len(found), total=len(steps), scenes=named))

    @property
    def left_out(self) -> list[str]:
        """Each scene with unmarked clouds, such as "1991-09-02 (100%)"."""
        steps = self.sample.steps
        return [f"{steps[scene].date_text} ({max(part, 0.01):.0%})" for scene, part in self.cloud_cover.items()]
