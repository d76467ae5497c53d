"""Clouds that no quality layer marks, found by comparing each scene with the others.

A clear scene is level + gain × pattern, where the pattern is the scenes' median. Cloud is a patch that is much colder
than that. Ground can be too, but then it is so in other scenes as well: water lags behind every hot day, crops come and
go, and land that has changed stays changed.
"""

from __future__ import annotations

from functools import reduce

import numpy as np

FEWEST_SCENES = 5
SMALLEST_CLOUD = 150  # metres; a smaller one hardly shows in a thermal band
_FEWEST_WITNESSES = 3  # scenes that show a cell, for their median to be ground
_FITTED_CELLS, _FEWEST_CELLS = 2000, 100  # for a scene's level and gain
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


def _land(departures: np.ndarray, levels: np.ndarray) -> np.ndarray:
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


def find_clouds(scenes: np.ndarray, spacing: float) -> np.ndarray:
    """Where the scenes are cloudy.

    Parameters:
        scenes: (scene, row, column) in °C with NaN for gaps, from the earliest, of about one time of day and year.
        spacing: Metres from one cell to the next.

    Returns:
        Booleans of the same shape. A scene of which much is cloud is true everywhere, if two better ones remain.
    """
    known, clouds = np.isfinite(scenes), np.zeros(scenes.shape, bool)
    compared = known.sum(0) >= _FEWEST_WITNESSES
    cells = np.flatnonzero(compared)
    cells = cells[:: max(cells.size // _FITTED_CELLS, 1)]
    if cells.size < _FEWEST_CELLS:
        return clouds
    fitted = scenes.reshape(len(scenes), -1).take(cells, 1)
    seen = fitted[np.isfinite(fitted).any(1)]
    land = _land(seen - _quantiles(seen, 0.5), _quantiles(seen.T, _WARM_SIDE[1]))
    cells, fitted = cells[land], fitted[:, land]
    judged = np.isfinite(fitted).sum(1) >= _FEWEST_CELLS
    if judged.sum() < FEWEST_SCENES:
        return clouds
    level, gain, correlation = _fit(fitted[judged])
    overcast = _overcast(level.ravel(), correlation.ravel())
    clouds[np.flatnonzero(judged)[overcast]] = True
    judged[judged] = ~overcast
    scenes, known, level, gain = scenes[judged], known[judged], level[~overcast, None], gain[~overcast, None]

    pattern = np.where(compared, _pattern(scenes, level, gain), np.float32(np.nan))
    residuals, radius = scenes - level - gain * pattern, max(round(SMALLEST_CLOUD / spacing), 1)
    residuals = _window_sums(np.where(known & compared, residuals, np.float32(0)), radius)
    residuals /= (2 * radius + 1) ** 2
    # How much clear ground varies is read from the warm side, for each scene and for each cell.
    sampled = np.where(np.isfinite(fitted[judged]), residuals.reshape(len(scenes), -1).take(cells, 1), np.nan)
    low, high = _quantiles(sampled.T, *_WARM_SIDE[:2])
    scene_spreads = np.minimum(high - low, 2 * np.median(high - low)) / _WARM_SIDE[2]
    cell_spreads = np.sqrt(2 * np.square(np.maximum(residuals, 0)).sum(0) / np.maximum(known.sum(0, "f4"), 1))
    # Water on a hot day is far colder than the land suggests, but hardly colder than on other days.
    usual = np.median(level) + np.median(gain) * pattern
    warmest_cloud = usual - np.where(_land(scenes - usual, level), _RIM, _WATER_COOLING)

    cover = np.zeros(len(scenes))
    for index, (number, residual) in enumerate(zip(np.flatnonzero(judged), residuals)):
        spread = np.maximum(cell_spreads, scene_spreads[index])
        core = residual < -np.maximum(_CORE_SPREADS * spread, _CORE)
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
