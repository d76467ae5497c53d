"""Bayesian linear regression with coefficients that vary over space, and priors learned from the data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

CHUNK = 96  # patches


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
    products = cross_products([*terms, Term(target[..., None], 1)], None, patterns)
    return Equations(products[:-1, :-1], products[:-1, -1], float(products[-1, -1]))


def cross_products(left: Sequence[Term], right: Sequence[Term] | None, patterns: np.ndarray) -> np.ndarray:
    """The inner products of the regressors of `left` with those of `right`, or else with each other."""
    first, second = _runs(left), _runs(right or left)
    pairs = [(a, b) for a in first for b in second if right or a[0] <= b[0]]
    totals = [np.zeros(((a[1] - a[0]) * (b[1] - b[0]), a[2] * b[2])) for a, b in pairs]
    for start in range(0, len(patterns), CHUNK):
        part = slice(start, start + CHUNK)
        features = [
            np.concatenate([term.features[part].swapaxes(1, 2) for term in terms], axis=1, dtype="f8")
            for terms in (left, right)
            if terms
        ]
        by_patch, here = np.matmul(features[0], features[-1].swapaxes(1, 2)), patterns[part].astype("f8")
        for (a, b), total in zip(pairs, totals):
            outer = (here[:, : a[2], None] * here[:, None, : b[2]]).reshape(len(here), -1)
            total += by_patch[:, a[0] : a[1], b[0] : b[1]].reshape(len(here), -1).T @ outer
    blocks = {}
    for (a, b), total in zip(pairs, totals):
        values = total.reshape(a[1] - a[0], b[1] - b[0], a[2], b[2]).swapaxes(1, 2)
        blocks[a, b] = values.reshape((a[1] - a[0]) * a[2], -1)
    return np.block([[blocks[a, b] if (a, b) in blocks else blocks[b, a].T for b in second] for a in first])


def _runs(terms: Sequence[Term]) -> list[tuple[int, int, int]]:
    """The first feature, the end and the number of patterns of each run of terms with equally many patterns."""
    runs, start = [], 0
    for patterns, run in groupby(terms, lambda term: term.patterns):
        end = start + sum(term.features.shape[-1] for term in run)
        runs.append((start, end, patterns))
        start = end
    return runs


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
    root: np.ndarray  # root.T @ root is the covariance
    prior: np.ndarray  # variances
    evidence: float  # log marginal likelihood, up to a constant

    @property
    def determined(self) -> np.ndarray:
        """How far the data settles each coefficient, from 0 to 1."""
        return (1 - np.einsum("ij,ij->j", self.root, self.root) / self.prior).clip(0, 1)


def _scaled_factor(gram: np.ndarray, prior: np.ndarray) -> np.ndarray:
    scale = np.sqrt(prior)
    precision = gram * scale[:, None] * scale
    precision[np.diag_indices_from(precision)] += 1 + 1e-11 * precision.diagonal()
    return linalg.cholesky(precision.T, lower=True, overwrite_a=True, check_finite=False)


def posterior(equations: Equations, prior: np.ndarray) -> Posterior:
    factor = _scaled_factor(equations.gram, prior)
    half_log_determinant = np.log(factor.diagonal()).sum()
    root = lapack.dtrtri(factor, lower=1, overwrite_c=1)[0]
    root *= np.sqrt(prior)
    mean = root.T @ (root @ equations.moment)
    return Posterior(mean, root, prior, (mean @ equations.moment - equations.squares) / 2 - half_log_determinant)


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
