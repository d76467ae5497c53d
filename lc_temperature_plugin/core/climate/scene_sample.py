"""Every scene of a series at the same evenly spaced cells, and the unmarked clouds that comparing them shows.

A clear scene is level + gain × pattern, where the pattern is the scenes' median. Cloud is a patch that is much colder
than that. Ground can be too, but then it is so in other scenes as well: water lags behind every hot day, crops come and
go, and land that has changed stays changed.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from ..rasters.grid import Grid, Window
from .calendars import Step
from .periods import SEASONS, YEAR, Months
from .series import Part, Series

FEWEST_SCENES = 5
SMALLEST_CLOUD = 150  # metres; a smaller one hardly shows in a thermal band
_FEWEST_WITNESSES = 3  # scenes that show a cell, for their median to be ground
_FITTED_CELLS, _FEWEST_FITTED = 2000, 100  # for a scene's level and gain
_ROUNDS = 3  # of fitting the pattern and the scenes in turn
_GROUND = 0.75  # a quantile that is ground even where most is cloud, since cloud only cools
_GAINS = 0.5, 2  # summer scenes of New York and Münster have 0.5 to 1.6
_WARM_SIDE = 0.7, 0.95, 1.12  # two quantiles, and the standard deviations between them in a normal distribution
_CORE, _RIM = 3.0, 1.5  # °C by which a cloud's middle and its rim are colder than the ground, at least
_CORE_SPREADS, _RIM_SPREADS = 5, 2  # the same in standard deviations of clear ground
_THICK_CLOUD = 25  # °C below a cell's warmest day; the clear days of one season stay within that
_WATER_COOLING = 8  # °C by which water may be colder than usual in one season
_LEAST_WARMTH = 4  # °C by which the days must differ, to tell land from water
_LEAST_SLOPE = 0.5  # of land's temperature on the day's level
_MOSTLY_CLOUD = 0.25  # of a scene: the rest is then hazy or in shadow, and is left out too
_SNOW_FREE, _SNOW_COOLING = 12, 12  # °C: ground below the first may lie beside snow that is colder by the second
_LEAST_CORRELATION = 0.5  # with the pattern, for a scene to show the ground; clear ones have over 0.7
_OVERCAST_COOLING = 5  # °C below the coldest scene that shows it
# Of all scenes together. Series that come from no satellite seldom have gaps, and should not pay for a large sample.
_SATELLITE_VALUES, _OTHER_VALUES = 2**23, 2**17
_FEWEST_CELLS, _ENOUGH_CELLS = 32, 10_000
_FITTED_VALUES = 2**20  # for levels and contrasts
_LAG_FOOTPRINTS, _LEAST_LAG = 2, 2  # a contrast spans this many footprints, and cells, so that blur does not erase it
_Slices = tuple[slice, slice]


def _quantiles(values: np.ndarray, *parts: float) -> np.ndarray:
    """(part, ...) along the first axis, without NaN. Numpy's nanquantile loops in Python."""
    ordered, last = np.sort(values, 0), np.maximum(np.isfinite(values).sum(0) - 1, 0)
    places = np.multiply.outer(parts, last)
    below, above = (np.take_along_axis(ordered, rounded(places).astype(int), 0) for rounded in (np.floor, np.ceil))
    return below + (above - below) * (places % 1).astype("f4")


def _pattern(scenes: np.ndarray, level: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """Each cell's median over the scenes. Thick cloud has no say, even where most scenes have it."""
    anomalies = (scenes - level) / gain
    anomalies[scenes < np.fmax.reduce(scenes) - _THICK_CLOUD] = np.nan
    return _quantiles(anomalies, 0.5)[0]


def follows_levels(departures: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The cells that follow the scenes' `levels`, as water does not, by their °C (scene, ...) above their usual day."""
    known, warmth = np.isfinite(departures), np.maximum(levels.ravel() - np.median(levels), -_WATER_COOLING)
    products = np.einsum("s,s...", warmth, np.where(known, departures, 0).clip(-_WATER_COOLING, None))
    squares = np.einsum("s,s...", warmth**2, known)
    return (products >= _LEAST_SLOPE * squares) | (squares < _LEAST_WARMTH**2)


def _fit(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each scene's level and gain, and its correlation with the pattern, from `values` (scene, cell)."""
    level, gain = _quantiles(values.T, _GROUND).T, np.ones((len(values), 1), "f4")
    for _ in range(_ROUNDS):
        pattern = _pattern(values, level, gain)
        residuals = values - gain * pattern
        clear = residuals > _quantiles(residuals.T, _GROUND).T - _CORE
        count = np.maximum(clear.sum(1, keepdims=True), 1)
        x, y = np.where(clear, pattern, 0), np.where(clear, values, 0)
        mean_x, mean_y = (each.sum(1, keepdims=True) / count for each in (x, y))
        xx, xy, yy = (
            (one * other).sum(1, keepdims=True) / count - means
            for one, other, means in ((x, x, mean_x**2), (x, y, mean_x * mean_y), (y, y, mean_y**2))
        )
        gain = np.clip(xy / np.maximum(xx, 1e-6), *_GAINS)
        level = mean_y - gain * mean_x
    return level.astype("f4"), gain.astype("f4"), xy / np.sqrt(np.maximum(xx * yy, 1e-6))


def _overcast(level: np.ndarray, correlation: np.ndarray) -> np.ndarray:
    """The scenes that do not show the ground, and are colder than all that do. So is snow, where it may lie."""
    clear = correlation > _LEAST_CORRELATION
    coldest = level[clear].min() if clear.sum() >= _FEWEST_WITNESSES else -np.inf
    return ~clear & (level < coldest - _OVERCAST_COOLING) & (coldest > _SNOW_FREE)


def _window_sums(values: np.ndarray, radius: int) -> np.ndarray:
    """Over the square around each cell of the last two axes. For booleans: whether any is true."""
    height, width = values.shape[-2:]
    padded = np.pad(values, [(0, 0)] * (values.ndim - 2) + [(radius, radius)] * 2, "edge")
    rows = reduce(np.add, (padded[..., shift : shift + height, :] for shift in range(2 * radius + 1)))
    return reduce(np.add, (rows[..., shift : shift + width] for shift in range(2 * radius + 1)))


def _own_eras(scenes: np.ndarray, level: np.ndarray, gain: np.ndarray, eras: np.ndarray) -> np.ndarray:
    """(scene, cell): °C above the pattern of the scenes of the same era. NaN where those are too few."""
    residuals = np.full_like(scenes, np.nan)
    for era in np.unique(eras):
        own = np.where(eras == era, scenes, np.float32(np.nan))
        witnessed = (eras == era) & (np.isfinite(own).sum(0) >= _FEWEST_WITNESSES)
        np.copyto(residuals, own - level - gain * _pattern(own, level, gain), where=witnessed)
    return residuals


def find_clouds(scenes: np.ndarray, spacing: float, eras: np.ndarray | None = None) -> np.ndarray:
    """Where the scenes are cloudy.

    Parameters:
        scenes: (scene, row, column) in °C with NaN for gaps, from the earliest, of about one time of day and year.
        spacing: Metres from one cell to the next.
        eras: Like `scenes`: numbers that differ where the land is known to have changed between two scenes.

    Returns:
        Booleans of the same shape. A scene of which much is cloud is true everywhere, if two better ones remain.
    """
    known, clouds = np.isfinite(scenes), np.zeros(scenes.shape, bool)
    compared = known.sum(0) >= _FEWEST_WITNESSES
    cells = np.flatnonzero(compared)
    cells = cells[:: max(cells.size // _FITTED_CELLS, 1)]
    if cells.size < _FEWEST_FITTED:
        return clouds
    fitted = scenes.reshape(len(scenes), -1).take(cells, 1)
    seen = fitted[np.isfinite(fitted).any(1)]
    land = follows_levels(seen - _quantiles(seen, 0.5), _quantiles(seen.T, _WARM_SIDE[1]))
    cells, fitted = cells[land], fitted[:, land]
    judged = np.isfinite(fitted).sum(1) >= _FEWEST_FITTED
    if judged.sum() < FEWEST_SCENES:
        return clouds
    level, gain, correlation = _fit(fitted[judged])
    overcast = _overcast(level.ravel(), correlation.ravel())
    clouds[np.flatnonzero(judged)[overcast]] = True
    judged[judged] = ~overcast
    scenes, known, level, gain = scenes[judged], known[judged], level[~overcast, None], gain[~overcast, None]

    pattern = np.where(compared, _pattern(scenes, level, gain), np.float32(np.nan))
    residuals, radius = scenes - level - gain * pattern, max(round(SMALLEST_CLOUD / spacing), 1)
    unwitnessed = np.zeros(scenes.shape, bool)  # a cold that begins here may be the land's own
    if eras is not None:
        changed = (eras != eras[0]).any(0)
        own = _own_eras(scenes[:, changed], level[:, 0], gain[:, 0], eras[judged][:, changed])
        residuals[:, changed] = np.where(np.isnan(own), residuals[:, changed], own)
        unwitnessed[:, changed] = np.isnan(own)
    residuals = _window_sums(np.where(known & compared, residuals, np.float32(0)), radius)
    residuals /= (2 * radius + 1) ** 2
    # How much clear ground varies is read from the warm side, for each scene and for each cell.
    sampled = np.where(np.isfinite(fitted[judged]), residuals.reshape(len(scenes), -1).take(cells, 1), np.nan)
    low, high = _quantiles(sampled.T, *_WARM_SIDE[:2])
    scene_spreads = np.minimum(high - low, 2 * np.median(high - low)) / _WARM_SIDE[2]
    cell_spreads = np.sqrt(2 * np.square(np.maximum(residuals, 0)).sum(0) / np.maximum(known.sum(0, "f4"), 1))
    # Water on a hot day is far colder than the land suggests, but hardly colder than on other days.
    usual = np.median(level) + np.median(gain) * pattern
    warmest_cloud = usual - np.where(follows_levels(scenes - usual, level), _RIM, _WATER_COOLING)

    cover = np.zeros(len(scenes))
    for index, (number, residual) in enumerate(zip(np.flatnonzero(judged), residuals)):
        spread = np.maximum(cell_spreads, scene_spreads[index])
        core = (residual < -np.maximum(_CORE_SPREADS * spread, _CORE)) & ~unwitnessed[index]
        if not core.any():
            continue
        # A cold that the scene before or after shares is a change of the land.
        passing = residual - residuals[[n for n in (index - 1, index + 1) if 0 <= n < len(scenes)]].min(0)
        snow_free = level[index] + gain[index] * pattern > _SNOW_FREE
        core &= passing < -np.maximum(_CORE_SPREADS * spread, np.where(snow_free, _CORE, _SNOW_COOLING))
        core &= scenes[index] < warmest_cloud
        if core.any():
            from scipy import ndimage

            patches, count = ndimage.label(residual < -np.maximum(_RIM_SPREADS * spread, _RIM))
            clouds[number] = _window_sums((np.bincount(patches[core], minlength=count + 1) > 0)[patches], radius)
            cover[index] = clouds[number][known[index]].mean()
    if np.count_nonzero(cover <= _MOSTLY_CLOUD) > 1:
        clouds[np.flatnonzero(judged)[cover > _MOSTLY_CLOUD]] = True
    return clouds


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
