"""How surely a few scenes give the strength of fine contrasts, which is greater on some days than on others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .periods import Months
from .scene_sample import SceneSample, by_season

_PRIOR_WEIGHT = 0.5  # degrees of freedom of the usual spread: it matters for two scenes, and hardly for ten
_WELL_SAMPLED = 5  # scenes in each month, to tell the months' own differences from those between days
_FEWEST_PAIRS = 20  # of cells, to give a scene an amplitude
_CLEAR_PATTERN = 4  # standard errors by which the scenes must agree on a pattern, for its strength to have a meaning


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
