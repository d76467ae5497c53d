"""A series on one grid, without what its quality layers flag and without the clouds that its other scenes reveal."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from ..executor import THREADS
from ..progress import SILENT, Progress
from ..rasters.grid import Grid, Window
from ..text import tr
from .calendars import Step
from .clouds import FEWEST_SCENES, find_clouds
from .file_reader import BATCH_VALUES, Batch, FileReader
from .scene_sample import SceneSample, by_season
from .series import Series
from .units import COLDEST, HOTTEST

_CHECKED_VALUES, _FEWEST_CHECKED, _MOST_CHECKED = 200_000, 32, 20_000  # in a series, and of each map
_KEPT_VALUES = 2**25  # scenes with no more stay in memory after the survey: 100 MB of Landsat's, with their masks
_WITNESSES = 9  # a season with fewer scenes borrows those nearest in the year
_MOST_PASSES = 3  # of one satellite by day or by night; more maps of one date come from a model
_MOST_NAMED = 30  # scenes in one message


class DatedMap(NamedTuple):
    step: Step  # its year, months and day of the month
    celsius: np.ndarray  # (row, column) as float32, with NaN for nodata and cloud


class ScreenedSeries:
    """Going over it once, by `survey` or else by `batches` and `conclude`, checks the files and finds the clouds."""

    def __init__(self, series: Series, grid: Grid) -> None:
        self.series, self.grid, self.sample = series, grid, SceneSample(series, grid)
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
        for done, scene in enumerate(self._by_date([n for n in range(len(tiles)) if self.cloud_cover.get(n) != 1])):
            progress.update(done / len(tiles))
            celsius = np.full((window.height, window.width), np.nan, "f4")
            for reader, position in tiles[scene]:
                for batch in reader.batches(window, slice(position, position + 1)):
                    (values,) = self._without_clouds(batch).celsius()
                    np.copyto(celsius[batch.window.within(window).slices], values, where=np.isfinite(values))
            yield DatedMap(sample.steps[scene], celsius)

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

    def _find_clouds(self, groups: list[list[int]], progress: Progress) -> None:
        sample, steps = self.sample, self.sample.steps
        for scenes in groups:
            months = np.array([steps[scene].months[0] for scene in scenes])
            for season in by_season({steps[scene].months for scene in scenes}):
                progress.check()
                apart = np.abs((months[:, None] - np.ravel(season) + 6) % 12 - 6).min(1)
                limit = np.sort(apart)[:_WITNESSES].max()
                witnesses = self._by_date([scene for scene, each in zip(scenes, apart) if each <= limit])
                for scene, clouds in zip(witnesses, find_clouds(sample.maps[witnesses], sample.spacing)):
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
                "{name}: {count} of {total} scenes have unmarked clouds, which are much colder than the other scenes "
                "show the ground to be. Left out: {scenes}."
            )
            found = self.left_out
            named = ", ".join(found[:_MOST_NAMED] + (["…"] if found[_MOST_NAMED:] else []))
            progress.warn(message.format(name=self.series.name, count=len(found), total=len(steps), scenes=named))

    @property
    def left_out(self) -> list[str]:
        """Each scene with unmarked clouds, such as "1991-09-02 (100%)"."""
        steps = self.sample.steps
        return [f"{steps[scene].date_text} ({max(part, 0.01):.0%})" for scene, part in self.cloud_cover.items()]
