"""Bayesian linear regression with coefficients that vary over space, and priors learned from the data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import combinations_with_replacement, groupby
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from ....algebra import on_idle_cores

CHUNK = 97  # patches that are multiplied at once. An odd number keeps their maps from sharing lines of the cache.
PARTS = 4  # of the patches, for as many cores


class Term(NamedTuple):
    """Whitened features (patch, cell, feature), each multiplied by the first few spatial patterns."""

    features: np.ndarray
    patterns: int


class Equations(NamedTuple):
    """Normal equations. Coefficients run by term, then by feature, then by pattern."""

    gram: np.ndarray
    moment: np.ndarray
    squares: float


def normal_equations(terms: Sequence[Term], target: np.ndarray, patterns: np.ndarray) -> Equations:
    """For a whitened `target` (patch, cell), where `patterns` (patch, pattern) are constant within a patch."""
    terms = [*terms, Term(target[..., None], 1)]
    runs = _runs(terms)
    pairs = list(combinations_with_replacement(runs, 2))

    def sums(patches: np.ndarray) -> list[np.ndarray]:
        totals: list[Any] = [0] * len(pairs)
        for start in range(0, len(patches), CHUNK):
            part = slice(patches[start], patches[start : start + CHUNK][-1] + 1)
            features = np.concatenate([np.moveaxis(term.features[part], -1, 0) for term in terms], dtype="f8")
            here = np.ascontiguousarray(patterns[part].T, "f8")
            for index, pair in enumerate(pairs):
                totals[index] += _products(features, here, *pair)
        return totals

    # The parts do not depend on the number of cores, so neither does the rounding.
    parts = np.array_split(np.arange(len(patterns)), min(PARTS, -(-len(patterns) // CHUNK)))
    totals = (reduce(np.add, each) for each in zip(*on_idle_cores(sums, parts, target.size)))
    blocks = {pair: _as_block(total, *pair) for pair, total in zip(pairs, totals)}
    products = np.block([[blocks[a, b] if a <= b else blocks[b, a].T for b in runs] for a in runs])
    return Equations(products[:-1, :-1], products[:-1, -1], float(products[-1, -1]))


class _Run(NamedTuple):
    """Features, one after the other, with equally many patterns."""

    start: int
    stop: int
    patterns: int


def _runs(terms: Sequence[Term]) -> list[_Run]:
    runs, start = [], 0
    for patterns, run in groupby(terms, lambda term: term.patterns):
        runs.append(_Run(start, start + sum(term.features.shape[-1] for term in run), patterns))
        start = runs[-1].stop
    return runs


def _products(features: np.ndarray, patterns: np.ndarray, first: _Run, second: _Run) -> np.ndarray:
    """(pair of features, pair of patterns), from `features` (feature, patch, cell) and `patterns` (pattern, patch).

    A run with itself is symmetric in both, so it gets only the pairs of the upper triangles.
    """
    left, right = (features[run.start : run.stop] for run in (first, second))
    if first.patterns == second.patterns == 1:
        return left.reshape(len(left), -1) @ right.reshape(len(right), -1).T
    by_patch = np.matmul(left.swapaxes(0, 1), np.moveaxis(right, 0, -1)).reshape(patterns.shape[1], -1)
    if first != second:
        outer = patterns[: first.patterns, None] * patterns[: second.patterns]
        return by_patch.T @ outer.reshape(-1, len(by_patch)).T
    (one, other), (row, column) = _triangle(first.patterns), _triangle(len(left))
    outer = patterns[one]
    outer *= patterns[other]
    return by_patch[:, row * len(left) + column].T @ outer.T


def _as_block(products: np.ndarray, first: _Run, second: _Run) -> np.ndarray:
    """The sum of `_products` as the coefficients of one run by those of the other."""
    left, right = first.stop - first.start, second.stop - second.start
    if first == second and first.patterns > 1:
        products = products.take(_places(left), axis=0).take(_places(first.patterns), axis=1)
    return products.reshape(left, right, first.patterns, -1).swapaxes(1, 2).reshape(left * first.patterns, -1)


@cache
def _triangle(size: int) -> tuple[np.ndarray, ...]:
    return np.triu_indices(size)


def _places(size: int) -> np.ndarray:
    """Where each entry of a symmetric matrix lies in its upper triangle."""
    places, (row, column) = np.empty((size, size), np.intp), _triangle(size)
    places[row, column] = places[column, row] = np.arange(len(row))
    return places.ravel()


def projections(terms: Sequence[Term], maps: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """The inner products (coefficient, map) of the regressors with whitened `maps` (patch, cell, map)."""

    def project(term: Term) -> np.ndarray:
        by_patch = np.matmul(term.features.swapaxes(1, 2), maps).astype("f8")
        return np.tensordot(patterns[:, : term.patterns], by_patch, (0, 0)).swapaxes(0, 1).reshape(-1, maps.shape[-1])

    return np.concatenate(on_idle_cores(project, terms, maps[..., 0].size))


def fitted(terms: Sequence[Term], coefficients: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """The whitened prediction (patch, cell)."""
    total = np.zeros(terms[0].features.shape[:2], "f4")
    for term, values in zip(terms, split([(term.features.shape[-1], term.patterns) for term in terms], coefficients)):
        total += np.matmul(term.features, (patterns[:, : term.patterns] @ values.T).astype("f4")[..., None])[..., 0]
    return total


def split(shapes: Sequence[tuple[int, int]], coefficients: np.ndarray) -> list[np.ndarray]:
    """(..., coefficient) as one (..., feature, pattern) array for each term's numbers of features and patterns."""
    parts = np.split(coefficients, np.cumsum([features * patterns for features, patterns in shapes])[:-1], axis=-1)
    return [part.reshape(*coefficients.shape[:-1], *shape) for part, shape in zip(parts, shapes)]


class Factor(NamedTuple):
    """One learned multiplier of the prior variance, shared by the coefficients of a group."""

    groups: np.ndarray  # for each coefficient; group 0 stays at 1
    strength: float  # how many observations' worth the multiplier is held towards 1


@dataclass(frozen=True)
class Posterior:
    mean: np.ndarray
    factor: np.ndarray  # the lower Cholesky factor of the precision, in units of the prior's standard deviations
    prior: np.ndarray  # variances
    evidence: float  # log marginal likelihood, up to a constant

    @property
    def determined(self) -> np.ndarray:
        """How far the data settles each coefficient, from 0 to 1."""
        inverse = lapack.dtrtri(self.factor.T)[0]
        return (1 - np.einsum("ij,ij->i", inverse, inverse)).clip(0, 1)

    def standardised(self, moments: np.ndarray) -> np.ndarray:
        """R @ `moments` (coefficient, column), where R.T @ R is the covariance."""
        return lapack.dtrtrs(self.factor.T, moments * np.sqrt(self.prior)[:, None], trans=1)[0]

    def deviations(self, standard: np.ndarray) -> np.ndarray:
        """R.T @ `standard` (coefficient, column): draws from the posterior, if those are standard normal."""
        return lapack.dtrtrs(self.factor.T, standard)[0] * np.sqrt(self.prior)[:, None]


def posterior(equations: Equations, prior: np.ndarray) -> Posterior:
    scale = np.sqrt(prior)
    precision = equations.gram * scale[:, None]
    precision *= scale
    precision[np.diag_indices_from(precision)] += 1 + 1e-11 * precision.diagonal()
    factor = np.linalg.cholesky(precision.T)  # unlike scipy's, it lets other threads run
    mean = scale * lapack.dpotrs(factor.T, scale * equations.moment)[0]
    evidence = (mean @ equations.moment - equations.squares) / 2 - np.log(factor.diagonal()).sum()
    return Posterior(mean, factor, prior, evidence)


def learn_prior(
    equations: Equations, base: np.ndarray, factors: Sequence[Factor], multipliers: list[np.ndarray], rounds: int
) -> Posterior:
    """Raise the evidence by MacKay's fixed-point updates. `multipliers`, one array a factor, change in place."""

    def prior() -> np.ndarray:
        return base * np.prod([values[factor.groups] for factor, values in zip(factors, multipliers)], axis=0)

    result = posterior(equations, prior())
    for _ in range(rounds):
        determined = result.determined
        for factor, values in zip(factors, multipliers):
            size = np.bincount(factor.groups, result.mean**2 / prior(), len(values)) * values
            count = np.bincount(factor.groups, determined, len(values))
            values[1:] = ((size + factor.strength) / (count + factor.strength))[1:]
        previous, result = result, posterior(equations, prior())
        if abs(result.evidence - previous.evidence) < 0.5:
            break
    return result
