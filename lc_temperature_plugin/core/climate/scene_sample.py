"""Every scene of a series at the same evenly spaced cells, gathered while the series is read."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..rasters.grid import Grid, Window
from .calendars import Step
from .clouds import SMALLEST_CLOUD
from .periods import SEASONS, YEAR, Months
from .series import Part, Series

# Of all scenes together. Series that come from no satellite seldom have gaps, and should not pay for a large sample.
_SATELLITE_VALUES, _OTHER_VALUES = 2**23, 2**17
_FEWEST_CELLS, _ENOUGH_CELLS = 32, 10_000
_FITTED_VALUES = 2**20  # for levels and contrasts
_LAG_FOOTPRINTS, _LEAST_LAG = 2, 2  # a contrast spans this many footprints, and cells, so that blur does not erase it
_Slices = tuple[slice, slice]


class Lattice(NamedTuple):
    """One cell near the middle of each square of `spacing` × `spacing` cells in an area: its points."""

    area: Window
    spacing: int

    def _axes(self) -> list[range]:
        row, column, height, width = self.area
        return [
            range(start + min(self.spacing, size) // 2, start + size, self.spacing)
            for start, size in ((row, height), (column, width))
        ]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self._axes()))

    def within(self, window: Window) -> tuple[_Slices, _Slices]:
        """The points that lie in a window, as slices of its cells and as slices of the lattice."""
        cells, points = [], []
        for axis, start, size in zip(self._axes(), window[:2], window[2:]):
            first, end = (max(math.ceil((edge - axis.start) / axis.step), 0) for edge in (start, start + size))
            inside = axis[first:end]
            cells.append(slice(inside[0] - start, inside[-1] - start + 1, axis.step) if inside else slice(0))
            points.append(slice(first, end))
        return (cells[0], cells[1]), (points[0], points[1])

    def spread(self, values: np.ndarray, window: Window) -> np.ndarray:
        """From `values` (..., row, column) at the points, that of the nearest point for each cell of a window."""
        rows, columns = (
            np.minimum((np.arange(cells.start, cells.stop) - start) // self.spacing, count - 1)
            for cells, start, count in zip(window.slices, self.area[:2], self.shape)
        )
        return values[..., rows[0] : rows[-1] + 1, :].take(columns, -1).take(rows - rows[0], -2)


def by_season(groups: Collection[Months]) -> list[list[Months]]:
    """Months that can be taken to share one pattern of temperatures. A run of months stands alone."""
    seasons = {month: season for season in SEASONS.values() if season != YEAR for month in season}
    found: dict[object, list[Months]] = defaultdict(list)
    for months in groups:
        found[(seasons[months[0]],) if len(months) == 1 else months].append(months)
    return list(found.values())


class SceneSample:
    """A scene is the maps of one time and sensor, perhaps in tiles."""

    def __init__(self, series: Series, grid: Grid) -> None:
        self.series = series
        self.scenes: dict[Part, np.ndarray] = {}  # for each step of a part's file, its scene; -1 if it is not used
        self.sources: list[tuple[Part, int]] = []  # for each scene, one of its files and the step there
        self._number_scenes()
        self.steps: list[Step] = [part.file.stack.steps[index] for part, index in self.sources]
        self.weights = np.array([part.weights[index] for part, index in self.sources])
        self.of_months: dict[Months, list[int]] = defaultdict(list)
        for scene, step in enumerate(self.steps):
            self.of_months[step.months].append(scene)
        cells, self._cell_size = grid.height * grid.width, max(grid.nominal_cell_size)
        most = max((_SATELLITE_VALUES if series.has_scenes else _OTHER_VALUES) // len(self.steps), _FEWEST_CELLS)
        wanted = min(math.isqrt(cells // _ENOUGH_CELLS), round(SMALLEST_CLOUD / self._cell_size))
        self.lattice = Lattice(grid.whole, max(wanted, math.ceil(math.sqrt(cells / most))))
        self.spacing = self.lattice.spacing * self._cell_size  # metres
        self.maps = np.full((len(self.steps), *self.lattice.shape), np.nan, "f4")  # (scene, row, column) in °C

    def _number_scenes(self) -> None:
        numbers: dict[object, int] = {}
        repeats: Counter[object] = Counter()
        for part in self.series.parts:
            stack = part.file.stack
            self.scenes[part] = np.full(len(stack.steps), -1)
            for index, step, overpass in zip(part.used.tolist(), part.steps, part.overpasses):
                when = step.instant, overpass.platforms, overpass.time_of_day
                repeats[when, stack.grid.transform] += 1  # maps of one place are no tiles
                scene = numbers.setdefault((when, repeats[when, stack.grid.transform]), len(numbers))
                self.scenes[part][index] = scene
                if scene == len(self.sources):
                    self.sources.append((part, index))

    def record(self, scenes: np.ndarray, points: _Slices, celsius: np.ndarray) -> None:
        at = (scenes, *points)
        self.maps[at] = np.where(np.isnan(celsius), self.maps[at], celsius)  # another tile may have the point

    @cached_property
    def _fitted(self) -> tuple[np.ndarray, int]:
        """As much of `maps` as levels and contrasts need, and the points that a contrast spans there."""
        stride = math.ceil(math.sqrt(self.maps[0].size / max(_FITTED_VALUES // len(self.maps), _FEWEST_CELLS)))
        metres = max(_LAG_FOOTPRINTS * (self.series.footprint or 0), _LEAST_LAG * self._cell_size)
        maps = np.ascontiguousarray(self.maps[:, ::stride, ::stride])
        return maps, max(min(round(metres / self.spacing / stride), min(maps.shape[1:]) // 2), 1)

    @property
    def values(self) -> np.ndarray:
        """(scene, cell) in °C. Ask for it only once `maps` are complete."""
        return self._fitted[0].reshape(len(self.maps), -1)

    def contrasts(self, scenes: list[int]) -> np.ndarray:
        """(scene, pair): differences in °C along the diagonals of small squares. No cell is in two pairs."""
        maps, lag = self._fitted
        maps, rows = maps[scenes], np.flatnonzero(np.arange(maps.shape[1] - lag) // lag % 2 == 0)
        return (maps[:, rows, lag:] - maps[:, rows + lag, :-lag]).reshape(len(scenes), -1)
