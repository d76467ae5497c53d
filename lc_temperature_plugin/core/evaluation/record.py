"""A place's scenes as one map for each year, free of each scene's level and strength of contrast."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..climate.scene_sample import follows_levels
from ..climate.screening import ScreenedSeries
from ..climate.temperature_file import SCENE_SPREAD
from ..progress import Progress

SEEN = 0.5  # of a site, for a scene to show it
_FITTED_PAIRS, _FEWEST_FITTED = 6000, 30  # of cells, for a scene's level and gain
_LAG = 4  # footprints between the two: beyond any sensor's blur, and within the same weather
_ROUNDS = 3  # of fitting the pattern and the scenes in turn
_WARM = 0.9  # a quantile that is land also where most is sea
_LEAST_WARMTH = 2  # °C by which days must differ to show which cells lag behind them
_LEAST_NOISE = 0.01  # °C, so that land which is all alike tells nothing of the gain
_LEAST_GAIN = 0.3  # of the usual contrast: a scene with less shows haze or snow, not the ground


class SceneFits(NamedTuple):
    """Each (scene,). A scene is its `level` in °C plus its `gain` times the pattern that all share."""

    level: np.ndarray
    gain: np.ndarray
    gain_error: np.ndarray  # its standard error
    weight: np.ndarray  # 1 unless it strays further from the pattern than most; 0 if it cannot be used


@dataclass(frozen=True)
class Record:
    years: np.ndarray  # (year,), ascending
    maps: np.ndarray  # (row, column, year): °C above the level, at a gain of 1; 0 where unseen
    weights: np.ndarray  # like `maps`: about the number of scenes in each
    lag: np.ndarray  # (row, column): what it gains on the land for each °C that a day is warmer; about -0.7 for water
    lag_shown: float  # the part of a true lag that `lag` holds: near 0 if the earlier days were all as warm
    scene_years: np.ndarray  # (scene,)
    fits: SceneFits
    shows: np.ndarray  # (site, scene): whether it is used, and clear over the site

    def overview(self, side: int) -> np.ndarray:
        """(row, column): the mean of all years in so many cells along a side at most, with NaN where unseen."""
        step = max(self.maps.shape[:2]) // side + 1
        maps, weights = self.maps[::step, ::step], self.weights[::step, ::step]
        return np.asarray((maps * weights).sum(-1) / np.where(weights.any(-1), weights.sum(-1), np.nan))

    def lagging(self, scenes: np.ndarray) -> np.ndarray:
        """(year,): what a lag of 1 adds to a place's `maps`, if the chosen scenes show it."""
        level, gain, _, weight = self.fits
        weights = (self.years[:, None] == self.scene_years) * (weight * scenes)
        return np.asarray(weights @ (level - np.median(level)) / np.maximum(weights @ gain, 1e-9))

    def gain(self, scenes: np.ndarray) -> tuple[float, float]:
        """The mean strength of contrast of the chosen scenes, and its standard error."""
        weights = self.fits.weight[scenes] / self.fits.weight[scenes].sum()
        return float(weights @ self.fits.gain[scenes]), float(np.linalg.norm(weights * self.fits.gain_error[scenes]))


def fit_scenes(pairs: np.ndarray, separate: float) -> SceneFits:
    """From °C (scene, 2, pair) of unchanged cells and of one near each, with NaN for gaps.

    `separate` is about how many of the pairs are independent of each other.
    """
    count = len(pairs)
    fits, used = SceneFits(np.zeros(count), np.ones(count), np.zeros(count), np.zeros(count)), _seen_enough(pairs)
    if not used.any():
        return fits
    total, pairs = pairs.shape[-1], pairs[used][..., np.isfinite(pairs[used]).any(0).all(0)].astype("f8")
    cells = pairs.reshape(len(pairs), -1)
    land = follows_levels(cells - np.nanmean(cells, 0), np.nanquantile(cells, _WARM, axis=1)).reshape(2, -1).all(0)
    if _seen_enough(pairs[..., land]).mean() > SEEN:
        pairs = pairs[..., land]
    fits.gain[used], fits.gain_error[used] = _gains(pairs[:, 0] - pairs[:, 1], separate / total)

    known, values, gain = np.isfinite(pairs[:, 0]), np.nan_to_num(pairs[:, 0]), fits.gain[used, None]
    seen, pattern = np.maximum(known.sum(1), 1), 0
    for _ in range(_ROUNDS):
        level = ((values - gain * pattern) * known).sum(1) / seen
        pattern = ((values - level[:, None]) * known).sum(0) / np.maximum((gain * known).sum(0), _LEAST_GAIN)
    variance = (np.square(values - level[:, None] - gain * pattern) * known).sum(1) / seen + 1e-6
    fits.level[used], fits.weight[used] = level, np.minimum(np.median(variance) / variance, 1) * _seen_enough(pairs)
    fits.weight[fits.gain < _LEAST_GAIN] = 0
    return fits


def _seen_enough(pairs: np.ndarray) -> np.ndarray:
    return np.asarray(np.isfinite(pairs).all(1).sum(1) >= _FEWEST_FITTED)


def _gains(contrasts: np.ndarray, separate_part: float) -> tuple[np.ndarray, np.ndarray]:
    """Each scene's gain and its standard error, from `contrasts` (scene, pair) with NaN for gaps.

    Each is regressed on the mean of the others, so that its weather cannot pass for pattern. Where the land has little
    contrast to show, gains shrink to 1 and their errors grow to the usual spread.
    """
    known, contrasts = np.isfinite(contrasts), np.nan_to_num(contrasts)
    others = (contrasts.sum(0) - contrasts) / np.maximum(known.sum(0) - 1, 1) * known
    squares = np.square(others).sum(1) + 1e-9
    slopes = (others * contrasts).sum(1) / squares
    noise = (np.square(contrasts - slopes[:, None] * others) + _LEAST_NOISE**2).sum(1) / squares
    variance = noise / np.maximum(known.sum(1) * separate_part, 1)
    usual = max(float(np.average(slopes, weights=known.sum(1) + 1e-9)), 1e-3)
    trust = 1 / (1 + variance / (usual * SCENE_SPREAD) ** 2)
    return 1 + trust * (slopes / usual - 1), SCENE_SPREAD * np.sqrt(1 - trust)


def _pairs(controls: np.ndarray, lag: float) -> np.ndarray:
    """(2, pair): the flat indices of some of `controls` (row, column), and of another about `lag` from each."""
    generator = np.random.default_rng(0)
    first = np.sort(generator.permutation(np.flatnonzero(controls))[:_FITTED_PAIRS])
    turn = generator.uniform(0, 2 * np.pi, len(first))
    places = np.unravel_index(first, controls.shape) + np.rint(lag * np.array([np.cos(turn), np.sin(turn)])).astype(int)
    second = np.ravel_multi_index(tuple(places), controls.shape, "clip")
    return np.array([first, second])[:, controls.take(second) & (first != second)]


class _Lag:
    """Each cell's regression on the scenes' levels, beside its share in the pattern."""

    def __init__(self, shape: tuple[int, ...], usual_level: float) -> None:
        self._usual_level, self._sums = usual_level, np.zeros((5, *shape), "f4")

    def add(self, above: np.ndarray, known: np.ndarray, level: float, gain: float, weight: float) -> None:
        """`above` (row, column) is °C above the level times the weight, and 0 in gaps."""
        warmth, weights = level - self._usual_level, known * np.float32(weight)
        terms = (above, warmth), (above, gain), (weights, warmth**2), (weights, warmth * gain), (weights, gain**2)
        for total, (values, factor) in zip(self._sums, terms):
            total += values * np.float32(factor)

    def slopes(self) -> np.ndarray:
        by_warmth, by_gain, warmths, mixed, gains = self._sums
        overlap = mixed / np.maximum(gains, np.float32(1e-9))
        return np.asarray((by_warmth - overlap * by_gain) / (warmths - overlap * mixed + np.float32(_LEAST_WARMTH**2)))

    def shown(self) -> float:
        """The part of their true size that the slopes of the clearest cells have."""
        warmths, mixed, gains = self._sums[2:]
        spread = float(np.max(warmths - mixed**2 / np.maximum(gains, np.float32(1e-9))))
        return spread / (spread + _LEAST_WARMTH**2)


def read_record(
    scenes: ScreenedSeries,
    controls: np.ndarray,
    sites: sparse.csr_matrix,
    footprint: float,
    start: int,
    progress: Progress,
) -> Record:
    """The scenes are fitted on the sample that their survey took, and then added up.

    Parameters:
        controls: (row, column), true for land that did not change.
        sites: (site, cell), the part of each site that lies in each cell.
        footprint: The sensor's, in cells.
        start: The first year in which any of the sites changed.
    """
    scenes.survey(progress.part(0, 0.6))
    sample, numbers = scenes.sample, scenes.scene_numbers()
    sampled = controls[sample.lattice.within(scenes.grid.whole)[0]]
    points = _pairs(sampled, max(_LAG * footprint / sample.lattice.spacing, 1))
    separate = min(np.count_nonzero(controls) / (_LAG * footprint) ** 2, points.shape[1])
    fits = fit_scenes(np.array([sample.maps[number].take(points) for number in numbers]), separate)
    dates, seen = np.array([sample.steps[number].year for number in numbers]), []
    maps, weights = np.zeros((2, *controls.shape, len(np.unique(dates))), "f4")
    lag = _Lag(controls.shape, float(np.median(fits.level)))
    fitted = zip(scenes.scenes(progress=progress.part(0.6, 1)), fits.level, fits.gain, fits.weight)
    for index, (year, of_year) in enumerate(groupby(fitted, lambda each: each[0].step.year or 0)):
        total, gains = np.zeros((2, *controls.shape), "f4")
        for (_, celsius), level, gain, weight in of_year:
            known = np.isfinite(celsius)
            seen.append(sites @ known.ravel())
            above = np.where(known, (celsius - np.float32(level)) * np.float32(weight), np.float32(0))
            if year < start:
                lag.add(above, known, level, gain, weight)
            total += above
            gains += known * np.float32(gain * weight)
        # A ratio of sums, since dividing each scene by its gain would magnify the noise of the faint ones.
        maps[..., index], weights[..., index] = total / np.maximum(gains, np.float32(1e-9)), gains
    unusable = (fits.weight == 0) & fits.weight.any()  # if all are, it is controls that lack and not scenes
    shows = (np.transpose(seen) >= SEEN) & ~unusable
    return Record(np.unique(dates), maps, weights, lag.slopes(), lag.shown(), dates, fits, shows)
