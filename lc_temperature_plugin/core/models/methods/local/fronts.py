"""Fronts: lines, straight or winding, across which effects change abruptly."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Callable, NamedTuple

import numpy as np
from scipy import linalg

from . import tuning
from .basis import SpatialBasis

FRONT_PATTERNS = 48


class FrontData(NamedTuple):
    """What a front is fitted to. Within a patch, its patterns count as constant for finding the next step."""

    target: np.ndarray  # (patch, cell), with independent errors of variance 1
    observe: Callable[[np.ndarray], np.ndarray]  # from a multiplier (place,) on the front's step to (patch, cell)
    patterns: np.ndarray  # (place, pattern)
    patch_patterns: np.ndarray  # (patch, pattern)


@dataclass(frozen=True)
class Front:
    shape: np.ndarray  # (pattern,): the front is the hyperbolic tangent of this map
    prior: np.ndarray  # variances
    root: np.ndarray  # root.T @ root is the shape's covariance
    penalty: float = 0.0  # the log evidence that the freedom of its shape costs
    explained: float = 0.0  # χ²
    sizes: tuple[float, float] = (0.0, 1.0)  # the level and the step that suit it best, as parts of the step given
    borrowed: bool = False  # placed by another period's temperatures

    @property
    def score(self) -> float:
        return self.explained / 2 - self.penalty

    def side(self, patterns: np.ndarray) -> np.ndarray:
        return np.tanh(patterns[..., : len(self.shape)] @ self.shape.astype("f4"))


def first_guesses(
    basis: SpatialBasis, patterns: np.ndarray, pattern: np.ndarray, weight: np.ndarray
) -> Iterator[Front]:
    """Soft fronts along the middle of a smooth `pattern`: a nearly straight one, and one that follows it."""
    bands = basis.bands[:FRONT_PATTERNS]
    design = patterns[:, : len(bands)].astype("f8")
    cut = np.average(pattern, weights=weight)
    for _ in range(10):  # halfway between the two sides' means
        sides = [side for side in (pattern > cut, pattern <= cut) if weight[side].sum() > 0]
        cut = np.mean([np.average(pattern[side], weights=weight[side]) for side in sides])
    height = 2 * (pattern - cut) / (np.sqrt(np.average((pattern - cut) ** 2, weights=weight)) + 1e-30)
    steep = (basis.side / tuning.TYPICAL_WIDTH) ** 2 / 12
    for winding in (0.05, 0.4):
        prior = steep * winding ** np.maximum(bands - 1.0, 0)
        stiffness = 1e-3 * len(design) * np.diag(steep / prior)
        yield Front(linalg.solve(design.T @ design + stiffness, design.T @ height), prior, np.diag(prior**0.5))


def locate(front: Front, bands: np.ndarray | None, data: FrontData, rounds: int) -> Front:
    """Fit `level + step × front` by Gauss-Newton steps.

    The prior is learned for each of the patterns' `bands`. Without them it is fixed, and centred on `front`.
    """
    (target, observe, patterns, patch_patterns), origin = data, front.shape * (bands is None)
    shape, prior = front.shape - origin, front.prior
    design, level = np.ascontiguousarray(patterns[:, : len(shape)].T), observe(np.ones(len(patterns), "f4"))
    by_patch = np.hstack([np.ones((len(target), 2)), patch_patterns[:, : len(shape)]])
    kinds = np.minimum(np.arange(by_patch.shape[1]), 2)  # of the level, the step and the shape's patterns

    def explain(shape: np.ndarray) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        """The χ² explained by the best level and step, those two, their regressors, and each place's side."""
        side = np.tanh((origin + shape).astype("f4") @ design)
        regressors = np.array([level, observe(side)], "f8").reshape(2, -1)
        moment = regressors @ target.ravel()
        sizes = np.linalg.lstsq(regressors @ regressors.T, moment, rcond=1e-9)[0]
        return float(sizes @ moment), sizes, regressors, side

    explained, sizes, regressors, side = explain(shape)
    for _ in range(rounds):
        maps = [*regressors, sizes[1] * observe(1 - side**2).ravel(), target.ravel() - sizes @ regressors]
        columns = np.reshape(maps, (4, *target.shape)).swapaxes(0, 1)
        products = columns @ columns.swapaxes(1, 2)  # (patch, column, column)
        precision = np.vstack(
            [by_patch[:, kinds == kind].T @ (products[:, kind, kinds] * by_patch) for kind in range(3)]
        )
        precision[np.diag_indices_from(precision)] += np.append(np.full(2, 1e-9 * precision[0, 0] + 1e-9), 1 / prior)
        covariance = np.linalg.inv(precision)
        step = (covariance @ ((products[:, 3, kinds] * by_patch).sum(0) - np.append((0, 0), shape / prior)))[2:]
        score, improvement = explained - shape @ (shape / prior), 0.0
        for length in (1, 0.4, 0.1):
            trial = shape + length * step
            result = explain(trial)
            if (improvement := result[0] - trial @ (trial / prior) - score) > 0:
                shape, (explained, sizes, regressors, side) = trial, result
                break
        penalty = (shape @ (shape / prior) + max(np.log(prior).sum() - np.linalg.slogdet(covariance[2:, 2:])[1], 0)) / 2
        previous = prior
        if bands is not None:  # learn how winding the front is
            band = bands[: len(shape)]
            determined = np.bincount(band, 1 - covariance.diagonal()[2:] / prior)
            learned = (np.bincount(band, shape**2) / (determined + 1e-3))[band].clip(1e-3, prior[0])
            prior = np.where(band > 1, learned.clip(prior / 2, prior * 3), prior)
        if improvement < 0.2 and np.abs(np.log(prior / previous)).max() < 0.3:
            break
    # Given the level and the step, whose own errors come from the regression.
    values, vectors = np.linalg.eigh(precision[2:, 2:])
    root = (vectors / np.sqrt(values.clip(1e-12))) @ vectors.T
    return Front(origin + shape, prior, root, float(penalty), explained, (sizes[0], sizes[1]))
