"""What is assumed before any reading: how land cover acts, and the covariance of all that is not land cover."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import linalg, special
from scipy.linalg import lapack

from ....progress import Progress
from . import tuning
from .spots import Places

# Indices: whether the background is rough, its length and its variance; the length and variance of shared errors.
Setting = tuple[int, ...]
CURVATURE = 0.3  # the variance of a covariate's square: cold air pools in valleys
_AMPLITUDES = 2.0 ** np.arange(-4, 17)  # of the prior's variance over the nugget, for the pilot fit


@dataclass(frozen=True)
class Prior:
    """Its parameters (draw, parameter) are standard normal scores of those in `tuning.PRIOR`."""

    reaches: np.ndarray
    roles: Sequence[str]  # of the classes; empty for none

    def weights(self, scores: np.ndarray) -> np.ndarray:
        """(draw, reach): the part of an effect in each bell."""
        near, far, width, odds = self._values(scores)[:4, :, None]
        steps = np.log(self.reaches)
        edges = np.concatenate([[-np.inf], (steps[1:] + steps[:-1]) / 2, [np.inf]])
        humps = [np.diff(special.ndtr((edges - at) / (np.exp(width) + tuning.LEAST_WIDTH))) for at in (near, far)]
        return humps[0] + special.expit(odds) * (humps[1] - humps[0])

    def covariances(self, scores: np.ndarray) -> np.ndarray:
        """(draw, class, class) of the classes' effects, in °C²."""
        ranked, own = np.exp(2 * self._values(scores)[4:, :, None, None])
        warmth, looseness = self._ranking
        return ranked * np.outer(warmth, warmth) + own * np.diag(looseness**2)

    @cached_property
    def root(self) -> np.ndarray:
        """Its product with its transpose is the usual covariance of the effects by (reach, class)."""
        weights = self.weights(np.random.default_rng(0).standard_normal((tuning.PRIOR_DRAWS, len(tuning.PRIOR))))
        usual = self.covariances(np.zeros((1, len(tuning.PRIOR))))[0]
        return np.kron(covariance_root(weights.T @ weights / len(weights)).T, covariance_root(usual).T)

    @cached_property
    def _ranking(self) -> tuple[np.ndarray, np.ndarray]:
        warmth = np.array([tuning.USUAL_WARMTH.get(role, 0.0) for role in self.roles])
        return warmth, np.where(np.isin(self.roles, ("", "water")), tuning.LOOSELY_RANKED, 1)

    @staticmethod
    def _values(scores: np.ndarray) -> np.ndarray:
        return (tuning.PRIOR[:, 0] + tuning.PRIOR[:, 1] * scores.clip(-5, 5)).T


def covariance_root(covariance: np.ndarray) -> np.ndarray:
    """Rows from the largest down, such that root.T @ root is the covariance."""
    variances, directions = np.linalg.eigh(covariance)
    return (directions * np.sqrt(variances.clip(0))).T[::-1]


class Equations(NamedTuple):
    """Generalised least squares under one covariance."""

    gram: np.ndarray  # of `Places.columns`
    log_determinant: float
    freedom: float  # degrees of it
    nugget: float  # °C², by a pilot fit


class Noise(NamedTuple):
    setting: Setting
    equations: Equations
    weighted: np.ndarray  # the columns times the inverse covariance
    precisions: np.ndarray  # (place,): the diagonal of that inverse
    held_out: np.ndarray  # the columns, less what the other folds predict of them
    fold_determinants: np.ndarray  # (fold,): what leaving each out adds to the log determinant

    def without(self, fold: int, held: np.ndarray, count: int) -> Equations:
        """The equations without the places that are `held`, of which `count` had weight."""
        gram, determinant, freedom, nugget = self.equations
        gram = gram - self.weighted[held].T @ self.held_out[held]
        return Equations(gram, determinant + self.fold_determinants[fold], max(freedom - count, 1), nugget)


def log_likelihood(squares: np.ndarray, freedom: float) -> np.ndarray:
    """Of a weighted sum of squares, with the nugget integrated out."""
    return -(freedom + tuning.NUGGET_STRENGTH) / 2 * np.log(nugget_of(squares, freedom))


def nugget_of(squares: np.ndarray, freedom: float) -> np.ndarray:
    return (np.maximum(squares, 0) + tuning.NUGGET_STRENGTH * tuning.NUGGET**2) / (freedom + tuning.NUGGET_STRENGTH)


class Covariances:
    """The covariances that a period's errors may have, on a grid of settings."""

    def __init__(self, places: Places, ignored: np.ndarray) -> None:
        """Places that are `ignored` get no weight, but are still predicted."""
        self.places = places
        varying = places.covariates[:, np.ptp(places.covariates, axis=0) > 0]
        scores = (varying - varying.mean(0)) / varying.std(0)
        free = np.column_stack([np.ones(len(places)), places.levels, scores])
        self._fixed = tuning.FREE * free @ free.T + CURVATURE * (scores**2 / 2) @ (scores**2 / 2).T
        self._fixed[np.diag_indices(len(places))] += np.where(ignored, 1e9, places.variances)
        sizes = np.linalg.svd(free[~ignored], compute_uv=False) ** 2 * tuning.FREE
        self._freedom = max(float((~ignored).sum() - (sizes / (1 + sizes)).sum()), 1)
        shares = places.membership is not None or places.dense
        lengths = int((places.distances.max() > tuning.BACKGROUND_LENGTHS).sum())
        self.shape = (
            *(2, max(lengths, 1), len(tuning.BACKGROUND_VARIANCES)),
            *(len(tuning.SHARED_LENGTHS) if places.dense else 1, len(tuning.SHARED_VARIANCES) if shares else 1),
        )
        self._background, self._shared = lru_cache(8)(self._background_of), lru_cache(3)(self._shared_of)

    def _background_of(self, rough: int, length: int) -> np.ndarray:
        scaled = self.places.distances / tuning.BACKGROUND_LENGTHS[length]
        return matern(scaled) if rough else np.exp(-(scaled**2).clip(0, 99) / 2)

    def _shared_of(self, length: int) -> np.ndarray | float:
        places = self.places
        fading = matern(places.distances / tuning.SHARED_LENGTHS[length]) if places.dense else 1.0
        if places.membership is None:
            return fading * places.dense
        members = places.membership / np.linalg.norm(places.membership, axis=1, keepdims=True)
        return members @ members.T * fading

    def _factor(self, setting: Setting) -> np.ndarray:
        covariance = self._fixed + tuning.BACKGROUND_VARIANCES[setting[2]] * self._background(*setting[:2])
        covariance += tuning.SHARED_VARIANCES[setting[4]] * self._shared(setting[3])
        return linalg.cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)

    def pilot(
        self, setting: Setting, prior: Prior | None, columns: np.ndarray | None = None
    ) -> tuple[float, Equations]:
        """The log evidence with each class's effect at each reach left free or, without a prior, at zero.

        `columns` stand in for those of the places.
        """
        factor, columns = self._factor(setting), self.places.columns if columns is None else columns
        white = linalg.solve_triangular(factor, columns, lower=True, check_finite=False)
        gram, determinant = white.T @ white, 2 * float(np.log(factor.diagonal()).sum())
        squares, penalty = gram[-1:, -1], np.zeros(1)
        if prior:
            sizes, directions = np.linalg.eigh(prior.root.T @ gram[:-1, :-1] @ prior.root)
            moments, shrunk = gram[-1, :-1] @ prior.root @ directions, sizes.clip(0) + 1 / _AMPLITUDES[:, None]
            squares, penalty = squares - (moments**2 / shrunk).sum(1), np.log(shrunk * _AMPLITUDES[:, None]).sum(1)
        evidence = log_likelihood(squares, self._freedom) - (determinant + penalty) / 2
        nugget = float(nugget_of(squares[evidence.argmax()], self._freedom))
        return float(evidence.max()), Equations(gram, determinant, self._freedom, nugget)

    def likely(self, prior: Prior | None, progress: Progress, start: Setting | None = None) -> dict[Setting, Equations]:
        """The settings with the most evidence, the best first, by a best-first search."""
        # A short background can pass for shared errors, and the reverse, so there are several starts.
        lengths, variances, shared = ([size // 4, 3 * size // 4] for size in np.take(self.shape, [1, 2, 4]).tolist())
        starts = [start] if start else product([1], lengths, variances, [self.shape[3] // 3], shared)
        tried, expanded = {setting: self.pilot(setting, prior) for setting in dict.fromkeys(starts)}, set()
        # Length and variance trade against each other, so they also move together.
        moves = [*np.eye(5, dtype=int), np.array([0, 1, 1, 0, 0]), np.array([0, 0, 1, 0, 1]), np.array([0, 0, 0, 1, 1])]
        most = tuning.MOST_TRIED // (2 if len(self.places) > tuning.MOST_PLACES / 2 else 1)
        while True:
            ranked = sorted(tried, key=lambda setting: -tried[setting][0])
            ranked = [each for each in ranked if tried[each][0] > tried[ranked[0]][0] - tuning.NEGLIGIBLE]
            waiting = [setting for setting in ranked if setting not in expanded]
            if not waiting or (len(tried) >= most and ranked[0] in expanded):
                # Evenly from the best to the worst, so that a vague posterior stays vague.
                return {setting: tried[setting][1] for setting in ranked[:: -(-len(ranked) // tuning.MOST_KEPT)]}
            expanded.add(waiting[0])
            for move, sign in product(moves, (1, -1)):
                progress.check()
                setting = tuple(map(int, waiting[0] + sign * move))
                if setting not in tried and all(0 <= index < size for index, size in zip(setting, self.shape)):
                    tried[setting] = self.pilot(setting, prior)

    def noise(self, setting: Setting, equations: Equations, folds: np.ndarray) -> Noise:
        """With all that leaving out a fold needs, by the partitioned inverse."""
        inverse = np.tril(lapack.dpotri(self._factor(setting), lower=1, overwrite_c=1)[0])
        inverse += np.tril(inverse, -1).T
        weighted = inverse @ self.places.columns
        held_out, determinants = np.empty_like(weighted), np.zeros(folds.max() + 1)
        for fold in range(len(determinants)):
            held = np.flatnonzero(folds == fold)
            factor = linalg.cho_factor(inverse[np.ix_(held, held)], check_finite=False)
            held_out[held] = linalg.cho_solve(factor, weighted[held], check_finite=False)
            determinants[fold] = 2 * np.log(factor[0].diagonal()).sum()
        equations = equations._replace(gram=self.places.columns.T @ weighted)
        return Noise(setting, equations, weighted, inverse.diagonal().copy(), held_out, determinants)


def matern(scaled: np.ndarray) -> np.ndarray:
    """The correlation with a smoothness of 3/2."""
    return (1 + 3**0.5 * scaled) * np.exp(-(3**0.5) * scaled.clip(0, 40))
