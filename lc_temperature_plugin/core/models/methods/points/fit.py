"""Fitting one period: to all places, and again without each fold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from ....algebra import one_thread_for_algebra
from ....progress import SILENT, Progress
from ...scores import FOLDS, Scores
from . import tuning
from .inference import Posterior, draw, posterior
from .noise import Covariances, Equations, Noise, Setting, log_likelihood
from .places import Places, robust_deviation
from .prior import Prior

OUTLIER_ROUNDS = 6
MOST_OUTLIERS = 0.15  # of the places: more are no outliers
MOST_FOLDS, MOST_HELD = 20, 2000  # folds, and places × folds; with few stations, a fold must not take many away


@dataclass(frozen=True)
class PointFit:
    places: Places
    posterior: Posterior
    outliers: np.ndarray  # (place,)
    folds: np.ndarray  # (place,)
    errors: np.ndarray  # (place,): measured minus predicted without its fold, in °C
    baseline_errors: np.ndarray  # the same without land cover
    background: tuple[float, float]  # its standard deviation in °C, and its length in m

    @property
    def explained(self) -> np.ndarray:
        """(place,): the °C by which land cover makes each warmer than the average one."""
        return self.places.columns[:, :-1] @ self.posterior.mean


@one_thread_for_algebra()
def fit_places(places: Places, names: Sequence[str], seed: int = 0, progress: Progress = SILENT) -> PointFit:
    """`names` are those of the classes."""
    prior, folds = Prior(places.reaches, names), _folds(places.groups, seed)
    outliers, start = np.zeros(len(places), bool), None
    for remaining in range(OUTLIER_ROUNDS)[::-1]:
        covariances = Covariances(places, outliers)
        likely = covariances.likely(prior, progress, start)
        start, draws = next(iter(likely)), draw(prior, list(likely.values()), seed, progress)
        found = posterior(draws, list(likely.values()))
        best = list(likely)[found.by_noise[:, -1].argmax()]
        if places.mobile or not remaining:  # a ride's readings were screened against their neighbours
            break
        more = _outliers(covariances.noise(best, likely[best], folds), found, outliers)
        if (more == outliers).all():
            break
        outliers = more
    progress.update(0.4)

    noises, errors = _noises(covariances, likely, folds, progress), np.zeros(len(places))
    for fold in range(folds.max() + 1):
        held = folds == fold
        rest = [noise.without(fold, held, (held & ~outliers).sum()) for noise in noises]
        parts = posterior(draws.thinned(tuning.FOLD_THINNING), rest, False).by_noise
        errors[held] = sum(noise.held_out[held] @ part for noise, part in zip(noises, parts))
        progress.update(0.5 + 0.3 * fold / (folds.max() + 1))
    baseline = _baseline_errors(
        _noises(covariances, covariances.likely(None, progress, best), folds, progress), folds, outliers
    )
    if places.mobile:
        errors, baseline = (_within_rides(each, places, folds) for each in (errors, baseline))
    background = (found.nugget * tuning.BACKGROUND_VARIANCES[best[2]]) ** 0.5, tuning.BACKGROUND_LENGTHS[best[1]]
    return PointFit(places, found, outliers, folds, errors, baseline, background)


def _noises(
    covariances: Covariances, likely: dict[Setting, Equations], folds: np.ndarray, progress: Progress
) -> list[Noise]:
    noises = []
    for setting, equations in likely.items():
        progress.check()
        noises.append(covariances.noise(setting, equations, folds))
    return noises


def _folds(groups: np.ndarray, seed: int) -> np.ndarray:
    """Whole groups, dealt at random to a multiple of FOLDS."""
    _, group = np.unique(groups, return_inverse=True)
    count = max(min(group.max() + 1, MOST_FOLDS, MOST_HELD // len(groups)) // FOLDS, 1) * FOLDS
    return np.random.default_rng(seed).permutation(group.max() + 1)[group] % count


def _outliers(noise: Noise, found: Posterior, known: np.ndarray) -> np.ndarray:
    """Those `known`, and the places that are far from what all the others predict of them."""
    features = noise.weighted[:, :-1]
    leverage = np.einsum("pi,pi->p", features @ found.covariance, features) / found.nugget
    precisions = np.maximum(noise.precisions - leverage, 0.1 * noise.precisions)
    errors = (noise.weighted[:, -1] - features @ found.mean) / precisions
    scores = np.where(known, np.nan, errors * precisions**0.5)
    usual = np.abs(scores - np.nanmedian(scores)) <= tuning.OUTLIER_SCORE * robust_deviation(scores)
    scores = np.nan_to_num(np.abs(scores - scores[usual].mean())) / max(scores[usual].std(), 1e-9)
    # A wild station drags its neighbours' predictions along, so only the worst go in one round.
    far = (scores > max(tuning.OUTLIER_SCORE, scores.max() / 2)) & (np.abs(errors) > tuning.LEAST_OUTLIER)
    return known | far if (known | far).mean() <= MOST_OUTLIERS else known


def _baseline_errors(noises: Sequence[Noise], folds: np.ndarray, outliers: np.ndarray) -> np.ndarray:
    errors = np.zeros(len(folds))
    for fold in range(folds.max() + 1):
        held = folds == fold
        rest = [noise.without(fold, held, (held & ~outliers).sum()) for noise in noises]
        evidence = [log_likelihood(each.gram[-1, -1], each.freedom) - each.log_determinant / 2 for each in rest]
        errors[held] = special.softmax(evidence) @ [noise.held_out[held, -1] for noise in noises]
    return errors


def _within_rides(errors: np.ndarray, places: Places, folds: np.ndarray) -> np.ndarray:
    """Without the level and drift of rides that were never seen, which nothing could predict."""
    result = errors.copy()
    for fold in range(folds.max() + 1):
        levels = places.levels[folds == fold]
        result[folds == fold] -= levels @ np.linalg.lstsq(levels, errors[folds == fold], rcond=0.05)[0]
    return result


def scores_of(fits: Sequence[PointFit]) -> Scores:
    """Outliers are not scored."""
    tables = []
    for fit in fits:
        folds, errors, baseline = (each[~fit.outliers] for each in (fit.folds % FOLDS, fit.errors, fit.baseline_errors))
        counts = np.bincount(folds, minlength=FOLDS).astype("f8")
        measures = errors**2, np.abs(errors), baseline**2, np.abs(baseline)
        tables.append([counts, *(np.bincount(folds, each, FOLDS) / counts.clip(1) for each in measures)])
    return Scores(*np.swapaxes(tables, 0, 1))
