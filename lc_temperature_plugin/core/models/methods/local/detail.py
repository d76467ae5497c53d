"""Variation in the effects that is too fine for the patterns, as on a large grid: kriged from patch to patch."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.sparse.linalg import LinearOperator, cg

from . import tuning
from .terms import Terms
from .whitening import Patches, Whitener

LAGS = np.arange(1, 5)  # patches


class Detail(NamedTuple):
    frame: np.ndarray  # the first knot's row and column, and the cells from knot to knot
    slopes: np.ndarray  # (class rank, row, column): °C to add to a class's slope
    errors: np.ndarray  # their standard errors


class Misfit(NamedTuple):
    """For each patch, the normal equations of what its slopes still lack."""

    knots: np.ndarray  # (2, patch)
    gram: np.ndarray  # (patch, class rank, class rank)
    moment: np.ndarray  # (patch, class rank)

    @classmethod
    def of(cls, patches: Patches, slopes: np.ndarray, residual: np.ndarray) -> Misfit:
        """From whitened `slopes` (patch, cell, class rank) and `residual` (patch, cell)."""
        return cls(patches.knots, np.matmul(slopes.swapaxes(1, 2), slopes), np.einsum("pck,pc->pk", slopes, residual))

    @classmethod
    def in_tile(cls, terms: Terms, coefficients: np.ndarray, temperature: np.ndarray, size: int) -> Misfit:
        """Of the major classes, in a part of the grid that the fit did not see."""
        features = terms.features
        residual, outliers = terms.screened_residual(coefficients, temperature)
        residual[outliers] = np.nan
        patches = Patches(features, Whitener(residual, features.instrument, keeps_level=False), size)
        slopes = patches.whiten(terms.blocks[0].maps, terms.measurement.spread)
        return cls.of(patches, slopes, patches.whiten(np.nan_to_num(residual)[None])[..., 0])


NO_DETAIL = Detail(np.array([0, 0, 1], "f4"), np.zeros((0, 1, 1)), np.zeros((0, 1, 1)))


def learn_detail(misfits: Iterable[Misfit], corner: np.ndarray, size: int, after_patterns: bool) -> Detail:
    """For patches of `size` cells, on a lattice that starts at the row and column `corner`."""
    parts, grams, moments = zip(*misfits)
    knots = tuple(np.hstack(parts))
    shape, classes = tuple(np.max(knots, axis=1) + 1), moments[0].shape[1]
    gram, score = np.zeros((*shape, classes, classes), "f4"), np.zeros((*shape, classes), "f4")
    gram[knots], score[knots] = np.concatenate(grams), np.concatenate(moments)
    variance, smoothing = _variation(gram, score)
    if not variance:
        return NO_DETAIL
    frame = np.append(corner + (size - 1) / 2, size).astype("f4")
    if (
        after_patterns
    ):  # they have taken the broad part of the variation, so the rest looks smaller and finer than it is
        variance, smoothing = 4 * variance, 2 * smoothing
    # The error left by a Wiener filter, given the information around each knot.
    around = ndimage.gaussian_filter(np.einsum("ijkk->kij", gram), (0, smoothing, smoothing), mode="constant")
    strength = np.maximum(4 * np.pi * smoothing**2 * variance * around, 1e-6)
    errors = np.sqrt(variance * (np.log1p(strength) / strength + tuning.UNSEEN))
    return Detail(frame, np.moveaxis(_kriged(gram, score, variance, smoothing), -1, 0), errors)


def _variation(gram: np.ndarray, score: np.ndarray) -> tuple[float, float]:
    """The variance of the missed slopes and their smoothing, from how the misfits of nearby patches agree."""
    found, expected, scatter = np.zeros((3, len(LAGS)))
    for index, lag in enumerate(LAGS):
        for here, there in ((np.s_[lag:, :], np.s_[:-lag, :]), (np.s_[:, lag:], np.s_[:, :-lag])):
            products = (score[here] * score[there]).sum(-1, dtype="f8")
            found[index] += products.sum()
            scatter[index] += (products**2).sum()
            expected[index] += np.einsum("ijkl,ijkl->", gram[here], gram[there], dtype="f8")
    if found[0] <= tuning.DETAIL_SIGNIFICANCE * scatter[0] ** 0.5:
        return 0.0, 0.0
    correlations = np.exp(-((LAGS / np.array(tuning.SMOOTHINGS)[:, None]) ** 2) / 4)
    covariance = (found / np.maximum(expected, 1e-300)).clip(0)
    best = np.argmax((correlations @ covariance) ** 2 / (correlations**2).sum(1))
    return float(covariance[0] / correlations[best, 0]), tuning.SMOOTHINGS[best]


def _kriged(gram: np.ndarray, score: np.ndarray, variance: float, smoothing: float) -> np.ndarray:
    """The posterior mean of smoothed white noise."""

    def smooth(values: np.ndarray) -> np.ndarray:
        spread = ndimage.gaussian_filter(values.reshape(score.shape), (smoothing, smoothing, 0), mode="reflect")
        return spread * (4 * np.pi * smoothing**2 * variance) ** 0.5

    def precision(noise: np.ndarray) -> np.ndarray:
        return noise + smooth(np.matmul(gram, smooth(noise).astype("f4")[..., None]).astype("f8")).ravel()

    moment = smooth(score.astype("f8")).ravel()
    operator = LinearOperator((score.size, score.size), precision, dtype="f8")
    return smooth(cg(operator, moment, atol=1e-3 * np.linalg.norm(moment), maxiter=200)[0])
