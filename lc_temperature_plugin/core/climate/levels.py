"""How scenes differ: in their level, which is removed so that a mean has no seams, and in their contrasts.

The scenes of a season are fitted by least squares as value(scene, cell) = level(scene) + pattern(cell). A level thus
comes from a scene's anomaly against the others on the cells that it has, whichever cells those are.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .periods import Months
from .scene_sample import SceneSample, by_season
from .series import Series

_FULL_COVERAGE = 0.1  # a scene with less of the area counts for less in its month's level: glimpses are often cloud
_LARGE_SAMPLE = 200  # cells; a scene that has none of so many is all but empty
_LAST_RESORT = 1e-4  # the relative weight of such a scene, whose level is unknown
_LONGEST_SEASON = 6  # months
_FEWEST_STAND_INS = 2  # scenes of a season's other months, for a cell that lacks one
_LARGEST_FILL_ERROR = 0.75  # °C in a season's mean; little more than losing half of eight scenes costs
_COMPOSITE_FOOTPRINT, _COMPOSITES_A_MONTH = 750, 4  # metres and maps: the eight-day products of MODIS and VIIRS
_CLIMATOLOGY = 10  # composites for each calendar month, which three years give
_PRIOR_WEIGHT = 0.5  # degrees of freedom of the usual spread: it matters for two scenes, and hardly for ten
_WELL_SAMPLED = 5  # scenes in each month, to tell the months' own differences from those between days
_FEWEST_PAIRS = 20  # of cells, to give a scene an amplitude
_CLEAR_PATTERN = 4  # standard errors by which the scenes must agree on a pattern, for its strength to have a meaning


@dataclass(frozen=True)
class MonthLevels:
    """Months of one season that can stand in for each other."""

    levels: Mapping[Months, float]  # °C, from an arbitrary zero
    scene_weight: float

    def fill(self, totals: Mapping[Months, np.ndarray]) -> None:
        """Give cells that lack a month the pattern of their other scenes, at its level. See `Totals.groups`."""
        months = [(totals[months], np.float32(level)) for months, level in self.levels.items()]
        weight = sum(weights for (_, weights), _ in months)
        enough = weight > (_FEWEST_STAND_INS - 0.5) * self.scene_weight
        with np.errstate(invalid="ignore", divide="ignore"):
            pattern = sum(sums - level * weights for (sums, weights), level in months) / weight
        for (sums, weights), level in months:
            lacking = enough & (weights < np.sqrt(_LAST_RESORT) * self.scene_weight)
            np.copyto(sums, pattern + level, where=lacking)
            np.copyto(weights, 1, where=lacking)


def fit_levels(values: np.ndarray) -> np.ndarray:
    """The least-squares levels of `values` (scene, cell), with NaN for gaps. Only their differences have meaning."""
    known = np.isfinite(values)
    if len(values) > values.shape[1]:  # solve for whichever are fewer
        return np.nanmean(values - fit_levels(values.T), axis=1)
    # Einsum keeps to one thread: for so small a product, those of BLAS mostly wait for each other.
    counted, filled = known.astype(float), np.where(known, values, 0)
    shares = counted / counted.sum(0)
    normal = np.diag(counted.sum(1)) - np.einsum("ic,jc->ij", shares, counted)
    anomalies = filled.sum(1) - np.einsum("ic,c->i", shares, filled.sum(0))
    return np.linalg.solve(normal + 1 / len(values), anomalies)  # the added term makes them sum to zero


def _overlapping(known: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The scenes and cells of each connected part of `known` (scene, cell). Levels compare only within one."""
    left = known.any(1)
    while left.any():
        scenes = np.arange(len(known)) == left.argmax()
        while ((grown := known[:, known[scenes].any(0)].any(1)) != scenes).any():
            scenes = grown
        left &= ~scenes
        yield np.flatnonzero(scenes), np.flatnonzero(known[scenes].any(0))


def _fill_error(anomalies: np.ndarray, month: np.ndarray) -> float:
    """The root mean square error in a season's mean if a month is filled, tried on cells that have the month."""
    known, members = np.isfinite(anomalies), np.unique(month)[:, None] == month
    sums, counts = (np.array([each[own].sum(0) for own in members]) for each in (np.where(known, anomalies, 0), known))
    other_sums, other_counts = sums.sum(0) - sums, counts.sum(0) - counts
    tried = (counts > 0) & (other_counts >= _FEWEST_STAND_INS)
    errors = sums[tried] / counts[tried] - other_sums[tried] / other_counts[tried]
    return float(np.sqrt(np.mean(errors**2)) / len(members)) if errors.size else np.inf


class Levels:
    """What a sample shows of a series' levels."""

    def __init__(self, sample: SceneSample, periods: Sequence[Collection[Months]]) -> None:
        """`periods` are the months of each band. A single one of up to half a year counts as a season."""
        self._sample = sample
        self.offsets = np.zeros(len(sample.steps))  # °C by which each scene is warmer than its month
        self.factors = np.ones(len(sample.steps))  # on each scene's weight
        self.stand_ins: list[MonthLevels] = []
        one_season = len(periods) == 1 and sum(map(len, periods[0])) <= _LONGEST_SEASON
        for season in [list(periods[0])] if one_season else by_season(sample.of_months):
            self._fit_season(season)

    def _fit_season(self, season: list[Months]) -> None:
        sample = self._sample
        scenes = np.concatenate([sample.of_months[months] for months in season])
        month = np.repeat(np.arange(len(season)), [len(sample.of_months[months]) for months in season])
        known = np.isfinite(sample.values[scenes])
        seen = known.any(0).sum()
        # A gap in a monthly mean or in model output is no passing cloud, and stays a gap.
        passing_gaps = all(part.file.is_scene(index) for part, index in (sample.sources[scene] for scene in scenes))
        if seen >= _LARGE_SAMPLE:
            self.factors[scenes[~known.any(1)]] = _LAST_RESORT
        for members, cells in _overlapping(known):
            values = sample.values[scenes[members]].take(cells, axis=1).astype(float)
            weights = sample.weights[scenes[members]]
            levels, trust = fit_levels(values), np.minimum(np.isfinite(values).mean(1) / _FULL_COVERAGE, 1)
            month_levels = {}
            for index in np.unique(month[members]):
                own = month[members] == index
                level = np.average(levels[own], weights=(weights * trust)[own])
                self.offsets[scenes[members[own]]] = levels[own] - level
                if trust[own].sum() >= 1:
                    month_levels[season[index]] = float(level)
            comparable = len(cells) == seen and len(month_levels) > 1 and passing_gaps
            if comparable and _fill_error(values - levels[:, None], month[members]) <= _LARGEST_FILL_ERROR:
                self.stand_ins.append(MonthLevels(month_levels, float(np.median(weights))))


def is_climatology(series: Series) -> bool:
    """Whether it is years of eight-day composites, which keep the plain mean that other tools give for them."""
    dates = {step.instant for step in series.steps}
    in_one_month = Counter((year, months) for year, months, _ in dates)
    coarse = all((part.file.footprint or 0) >= _COMPOSITE_FOOTPRINT for part in series.parts)
    composites = coarse and max(in_one_month.values()) <= _COMPOSITES_A_MONTH
    return composites and len(dates) >= _CLIMATOLOGY * len(series.days())


def has_gaps(sample: SceneSample) -> bool:
    """Whether a sampled cell has some of a month's scenes but not all. An empty scene leaves no seam."""
    for scenes in sample.of_months.values():
        known = np.isfinite(sample.values[scenes])
        if np.count_nonzero(known) < known.any(0).sum() * known.any(1).sum():
            return True
    return False


class Spread(NamedTuple):
    variance: float  # of the scenes' amplitudes, relative to their mean
    degrees_of_freedom: float


def amplitude_spread(contrasts: np.ndarray, weights: np.ndarray) -> Spread:
    """From `contrasts` (scene, pair) with NaN for gaps: each scene is regressed on the mean of the others."""
    known, own = np.isfinite(contrasts), np.nan_to_num(contrasts)
    count = known.sum(0)
    shared = known & (count > 1)
    own, others = own * shared, (own.sum(0) - own) / np.maximum(count - 1, 1) * shared
    usable = (shared.sum(1) >= _FEWEST_PAIRS) & others.any(1)
    if usable.sum() < 2:
        return Spread(0, 0)
    own, others, weights = own[usable], others[usable], weights[usable] / weights[usable].sum()
    power = (others**2).sum(1)
    slopes = (own * others).sum(1) / power
    noise = (((own - slopes[:, None] * others) * others) ** 2).sum(1) / power**2  # each slope's sampling variance
    mean, scenes = weights @ slopes, 1 / (weights @ weights)
    if mean <= _CLEAR_PATTERN * np.sqrt(weights**2 @ noise) or scenes <= 1:
        return Spread(0, 0)
    # Noise in the others' mean lowers all slopes alike. Leaving a strong scene out of that mean raises its slope.
    relative, rest = slopes / mean, len(slopes) - 1
    amplitudes = (rest + 1) * relative / (rest + np.maximum(relative, 0))
    variance = weights @ (amplitudes - weights @ amplitudes) ** 2 * scenes / (scenes - 1)
    return Spread(max(variance - weights @ noise / mean**2 * rest / (rest + 1), 0), scenes - 1)


def _stratum_error(sample: SceneSample, months: Mapping[Months, float]) -> tuple[float | None, float]:
    """The relative standard error of the mean of some months of one season, and the size of its contrasts in °C."""
    scenes = [scene for each in months for scene in sample.of_months[each]]
    counted = sample.weights * np.isfinite(sample.values).mean(1)
    shares = [(counted[sample.of_months[each]], weight) for each, weight in months.items()]
    weights = np.concatenate([share * weight / (share.sum() or 1) for share, weight in shares])
    contrasts = sample.contrasts(scenes)
    seen = np.isfinite(contrasts).any(0)
    if not seen.any():
        return None, 0
    size = float(np.sqrt(np.mean(np.nanmean(contrasts[:, seen], axis=0) ** 2)))
    weights /= weights.sum()
    spread = amplitude_spread(contrasts, weights)
    stated = [part.file.contrast_error(index) for part, index in (sample.sources[scene] for scene in scenes)]
    if None not in stated:
        prior = weights @ np.square(np.array(stated))
    elif spread.degrees_of_freedom:
        prior = spread.variance
    else:
        return None, size
    variance = np.average([prior, spread.variance], weights=[_PRIOR_WEIGHT, spread.degrees_of_freedom])
    return float(np.sqrt(variance * (weights @ weights))), size


def _period_error(sample: SceneSample, months: Mapping[Months, float]) -> float | None:
    """Contrasts follow the time of year, which is no error. So only differences within a season, or month, count."""
    by_month = all(len(sample.of_months[each]) >= _WELL_SAMPLED for each in months)
    groups = [[each] for each in months] if by_month else by_season(months)
    strata = [{each: months[each] for each in group} for group in groups]
    errors, sizes = zip(*(_stratum_error(sample, stratum) for stratum in strata))
    parts = np.multiply(sizes, [sum(stratum.values()) for stratum in strata])
    if all(error is None for error in errors) or not parts.any():
        return None
    return float(np.linalg.norm(parts * [error or 0 for error in errors]) / parts.sum())


def contrast_errors(
    samples: Sequence[SceneSample], periods: Sequence[Sequence[Mapping[Months, float]]]
) -> tuple[float, ...]:
    """For each period, given as its months' weights in each sample's series. Empty if nothing is known.

    A change shows the contrasts of either date, so it gets the root mean square of their errors.
    """
    found = [[error for error in map(_period_error, samples, weights) if error is not None] for weights in periods]
    if not any(found):
        return ()
    return tuple(min(float(np.sqrt(np.mean(np.square(errors or [0])))), 1) for errors in found)
