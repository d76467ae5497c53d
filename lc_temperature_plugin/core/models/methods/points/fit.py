"""Fitting one period: the joint posterior of kernel, effects and errors, on all places and without each fold.

Given the kernel, the effects and the nugget are integrated exactly. Covariances are summed over, and the prior's six
parameters are drawn by adaptive multiple importance sampling. Unlike a Markov chain's, its result is a smooth function
of the data, so the same readings in other units give the same model.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, special

from ....algebra import one_thread_for_algebra
from ....progress import SILENT, Progress
from ...scores import FOLDS, Scores
from . import tuning
from .prior import Covariances, Equations, Noise, Prior, Setting, log_likelihood, nugget_of
from .spots import Places, robust_deviation

_FAINT = 1e-6  # of the largest weight: smaller ones add nothing to a mean
_WIDENING, _LEAST_VARIANCE = 1.5, 1e-4  # of a proposal, so that it covers the posterior's tails
OUTLIER_ROUNDS = 6
MOST_OUTLIERS = 0.15  # of the places: more are no outliers
MOST_FOLDS, MOST_HELD = 20, 2000  # folds, and places × folds; with few stations, a fold must not take many away


class Draws(NamedTuple):
    weights: np.ndarray  # (draw, reach) of the bells
    precisions: np.ndarray  # (draw, class, class) of the effects' prior
    log_ratios: np.ndarray  # (draw,): the prior's density, with that of the effects at zero, over the proposal's

    def thinned(self, step: int) -> Draws:
        return Draws(*(values[::step] for values in self))


@dataclass(frozen=True)
class Posterior:
    """A mixture over kernels. Each draw's moments of the effects are already multiplied by its probability."""

    weights: np.ndarray  # (draw, reach)
    probabilities: np.ndarray  # (draw,)
    first: np.ndarray  # (draw, class)
    second: np.ndarray  # (draw, class, class)
    by_noise: np.ndarray  # (covariance, reach × class + 1): times `Places.columns`, its part of the mean residual
    nugget: float  # °C²

    @cached_property
    def mean(self) -> np.ndarray:
        """(reach × class,) °C."""
        return (self.weights.T @ self.first).ravel()

    @cached_property
    def covariance(self) -> np.ndarray:
        """Of `mean`."""
        second = np.tensordot(self.weights[:, :, None] * self.weights[:, None], self.second, (0, 0))
        return second.swapaxes(1, 2).reshape(len(self.mean), -1) - np.outer(self.mean, self.mean)


def _systems(draws: Draws, equations: Equations) -> np.ndarray:
    """(draw, class + 1, class + 1): each kernel's normal equations, bordered by the temperature's products."""
    (count, reaches), classes, gram = draws.weights.shape, draws.precisions.shape[-1], equations.gram
    by_reach = gram[:-1, :-1].reshape(reaches, classes, reaches, classes).swapaxes(1, 2).reshape(reaches**2, -1)
    pairs = (draws.weights[:, :, None] * draws.weights[:, None]).reshape(count, -1)
    systems = np.empty((count, classes + 1, classes + 1))
    systems[:, :-1, :-1] = (pairs @ by_reach).reshape(count, classes, classes) + equations.nugget * draws.precisions
    systems[:, -1, :-1] = systems[:, :-1, -1] = draws.weights @ gram[-1, :-1].reshape(reaches, classes)
    systems[:, -1, -1] = gram[-1, -1]
    return systems


def _log_weights(draws: Draws, candidates: Sequence[Equations]) -> np.ndarray:
    """(covariance, draw), up to a constant."""
    rows = []
    for equations in candidates:
        systems, slack = _systems(draws, equations), abs(equations.gram[-1, -1]) + 1
        systems[:, -1, -1] += slack  # or rounding could make a perfect fit's sum of squares negative
        diagonal = np.linalg.cholesky(systems).diagonal(0, 1, 2)
        volume = np.log(diagonal[:, :-1] / equations.nugget**0.5).sum(1) + equations.log_determinant / 2
        rows.append(log_likelihood(diagonal[:, -1] ** 2 - slack, equations.freedom) - volume)
    return np.array(rows) + draws.log_ratios


def _normalised(log_weights: np.ndarray) -> np.ndarray:
    return np.exp(log_weights - special.logsumexp(log_weights))


def _log_density(scores: np.ndarray, centre: np.ndarray, factor: np.ndarray) -> np.ndarray:
    white = linalg.solve_triangular(factor, (scores - centre).T, lower=True)
    return -(white**2).sum(0) / 2 - np.log(factor.diagonal()).sum()


def _proposal(scores: np.ndarray, log_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A normal distribution over the weighted draws, which are tempered until enough of them count."""

    def surplus(power: float) -> float:
        return float(1 / (_normalised(power * log_weights) ** 2).sum() - tuning.LEAST_EFFECTIVE)

    weights = _normalised(log_weights * (1 if surplus(1) > 0 else optimize.brentq(surplus, 0, 1)))
    covariance = _WIDENING * np.cov(scores.T, aweights=weights) + _LEAST_VARIANCE * np.eye(scores.shape[1])
    return weights @ scores, np.linalg.cholesky(covariance)


def draw(prior: Prior, candidates: Sequence[Equations], seed: int, progress: Progress) -> Draws:
    """Kernels and priors of the effects, most of them from where the posterior lies."""
    generator, size = np.random.default_rng(seed), len(tuning.PRIOR)
    proposals, counts = [(np.zeros(size), np.eye(size))], [tuning.PRIOR_DRAWS, *[tuning.ROUND_DRAWS] * tuning.ROUNDS]
    scores, evidence = np.zeros((0, size)), np.zeros(0)

    def draws_at(scores: np.ndarray, log_ratios: np.ndarray | float) -> Draws:
        covariances = prior.covariances(scores)
        return Draws(
            prior.weights(scores), np.linalg.inv(covariances), log_ratios - np.linalg.slogdet(covariances)[1] / 2
        )

    for count in counts:
        progress.check()
        centre, factor = proposals[-1]
        new = centre + generator.standard_normal((count, size)) @ factor.T
        scores = np.vstack([scores, new])
        evidence = np.append(evidence, special.logsumexp(_log_weights(draws_at(new, 0.0), candidates), 0))
        densities = [_log_density(scores, *proposal) + np.log(each) for proposal, each in zip(proposals, counts)]
        log_ratios = _log_density(scores, *proposals[0]) - special.logsumexp(densities, 0)
        proposals.append(_proposal(scores, evidence + log_ratios))
    return draws_at(scores, log_ratios)


def posterior(draws: Draws, candidates: Sequence[Equations], errors: bool = True) -> Posterior:
    """Without `errors`, the second moments are left at zero."""
    probabilities = _normalised(_log_weights(draws, candidates))
    probabilities *= probabilities > _FAINT * probabilities.max()
    probabilities /= probabilities.sum()
    first, second = np.zeros(draws.precisions.shape[:2]), np.zeros(draws.precisions.shape)
    by_noise, nugget = np.zeros((len(candidates), len(candidates[0].gram))), 0.0
    for equations, own, row in zip(candidates, probabilities, by_noise):
        if not len(kept := np.flatnonzero(own)):
            continue
        systems, own = _systems(Draws(*(values[kept] for values in draws)), equations), own[kept]
        means = np.linalg.solve(systems[:, :-1, :-1], systems[:, :-1, -1:])
        nuggets = nugget_of(systems[:, -1, -1] - (systems[:, -1:, :-1] @ means)[:, 0, 0], equations.freedom - 2)
        first[kept] += own[:, None] * means[..., 0]
        if errors:
            spread = nuggets[:, None, None] * np.linalg.inv(systems[:, :-1, :-1])
            second[kept] += own[:, None, None] * (spread + means * means.swapaxes(1, 2))
        row[:-1], row[-1] = -(draws.weights[kept].T @ (own[:, None] * means[..., 0])).ravel(), own.sum()
        nugget += own @ nuggets
    return Posterior(draws.weights, probabilities.sum(0), first, second, by_noise, float(nugget))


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
def fit_places(places: Places, roles: Sequence[str], seed: int = 0, progress: Progress = SILENT) -> PointFit:
    """`names` are those of the classes."""
    prior, folds = Prior(places.reaches, roles), _folds(places.groups, seed)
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
    without_cover = _noises(covariances, covariances.likely(None, progress, best), folds, progress)
    baseline = _background_errors(without_cover, folds, outliers)
    if places.mobile:
        errors, baseline = (_within_rides(each, places, folds) for each in (errors, baseline))
    background = (found.nugget * tuning.BACKGROUND_VARIANCES[best[2]]) ** 0.5, tuning.BACKGROUND_LENGTHS[best[1]]
    return PointFit(places, found, outliers, folds, errors, baseline, background)


def _noises(
    covariances: Covariances, likely: dict[Setting, Equations], folds: np.ndarray, progress: Progress
) -> list[Noise]:
    return [covariances.noise(setting, likely[setting], folds) for setting in progress.unreported.each(likely)]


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


def _background_errors(noises: Sequence[Noise], folds: np.ndarray, outliers: np.ndarray) -> np.ndarray:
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
