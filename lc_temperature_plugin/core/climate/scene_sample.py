"""Every scene of a series at the same few cells, gathered while the series is read."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import Callable, Optional

import numpy as np

from ..rasters.grid import Grid, Window
from .periods import SEASONS, YEAR, Months
from .series import Part, Series
from .units import celsius_values

# Of all scenes together. Series that come from no satellite seldom have gaps, and should not pay for a large sample.
_SATELLITE_VALUES, _OTHER_VALUES = 2**20, 2**17
_FEWEST_CELLS, _MOST_CELLS = 32, 40_000
_LAG_FOOTPRINTS, _LEAST_LAG = 2, 2  # a contrast spans this many footprints, and cells, so that blur does not erase it
# Takes steps' indices, their stored numbers and clear cells (step, row, column).
Recorder = Callable[[np.ndarray, np.ndarray, Optional[np.ndarray]], None]


def _paired_lines(size: int, lag: int, count: int) -> np.ndarray:
    """(2, pair): up to `count` evenly spread pairs of rows or columns, `lag` apart. None is in two pairs."""
    lag = max(min(lag, size // 2), 1)
    first = np.flatnonzero(np.arange(max(size - lag, 1)) // lag % 2 == 0)
    first = first[np.unique(((np.arange(count) + 0.5) * len(first) / count).astype(int))]
    return np.stack([first, np.minimum(first + lag, size - 1)])


def by_season(groups: Collection[Months]) -> list[list[Months]]:
    """Months that can be taken to share one pattern of temperatures. A run of months stands alone."""
    seasons = {month: season for season in SEASONS.values() if season != YEAR for month in season}
    found: dict[object, list[Months]] = defaultdict(list)
    for months in groups:
        found[(seasons[months[0]],) if len(months) == 1 else months].append(months)
    return list(found.values())


class SceneSample:
    """A scene is the maps of one time and sensor, perhaps in tiles. The cells are the corners of small squares."""

    def __init__(self, series: Series, grid: Grid) -> None:
        self.series, self._grid = series, grid
        self.scenes: dict[Part, np.ndarray] = {}  # for each step of a part's file, its scene
        self.maps: list[tuple[Part, int]] = []  # for each scene, one of its files and the step there
        self._number_scenes()
        self.weights = np.array([part.weights[index] for part, index in self.maps])
        self.of_months: dict[Months, list[int]] = defaultdict(list)
        for scene, (part, index) in enumerate(self.maps):
            self.of_months[part.file.stack.steps[index].months].append(scene)
        self.month_weights = {months: self.weights[scenes].sum() for months, scenes in self.of_months.items()}
        satellite = any(part.file.is_scene(part.used[0]) for part in series.parts)
        budget = _SATELLITE_VALUES if satellite else _OTHER_VALUES
        squares = np.clip(budget // len(self.maps), _FEWEST_CELLS, _MOST_CELLS) // 4
        lag = max(round(_LAG_FOOTPRINTS * (series.footprint or 0) / max(grid.nominal_cell_size)), _LEAST_LAG)
        rows = _paired_lines(grid.height, lag, int(np.clip(math.sqrt(squares * grid.height / grid.width), 1, squares)))
        columns = _paired_lines(grid.width, lag, squares // rows.shape[1])
        corners = np.broadcast_arrays(rows[:, None, :, None], columns[None, :, None, :])
        self._rows, self._columns = (each.ravel() for each in corners)
        self._located: dict[Grid, tuple[np.ndarray, np.ndarray]] = {}  # the same cells on each file's grid
        self.values = np.full((len(self.maps), self._rows.size), np.nan, "f4")  # (scene, cell) in °C

    def _number_scenes(self) -> None:
        numbers: dict[object, int] = {}
        repeats: Counter[object] = Counter()
        for part in self.series.parts:
            stack = part.file.stack
            self.scenes[part] = np.zeros(len(stack.steps), int)
            for index, step, overpass in zip(part.used.tolist(), part.steps, part.overpasses):
                when = step.instant, overpass.platforms, overpass.time_of_day
                repeats[when, stack.grid.transform] += 1  # maps of one place are no tiles
                scene = numbers.setdefault((when, repeats[when, stack.grid.transform]), len(numbers))
                self.scenes[part][index] = scene
                if scene == len(self.maps):
                    self.maps.append((part, index))

    def recorder(self, part: Part, window: Window) -> Recorder:
        """What keeps the sampled cells of a `window` of the part's file."""
        own = part.file.stack.grid
        if own not in self._located:
            self._located[own] = own.locate(self._grid, self._rows + 0.5, self._columns + 0.5)
        rows, columns = self._located[own]
        rows, columns = rows - window.row, columns - window.column
        cells = np.flatnonzero((rows >= 0) & (rows < window.height) & (columns >= 0) & (columns < window.width))
        picked = np.s_[:, rows[cells].astype(int), columns[cells].astype(int)]

        def record(steps: np.ndarray, stored: np.ndarray, clear: np.ndarray | None) -> None:
            values = celsius_values(stored[picked], part.file.celsius)
            known = np.isfinite(values) if clear is None else np.isfinite(values) & clear[picked]
            at = np.ix_(self.scenes[part][steps], cells)
            self.values[at] = np.where(known, values, self.values[at])  # another tile may have the cell

        return record

    def contrasts(self, scenes: list[int]) -> np.ndarray:
        """(scene, pair): the differences in °C along the squares' diagonals."""
        corners = self.values[scenes].reshape(len(scenes), 4, -1).astype(float)
        return (corners[:, :2] - corners[:, :1:-1]).reshape(len(scenes), -1)
