"""Variation in the effects that is too fine for the patterns, as on a large grid: kriged from patch to patch."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .design import Design

LEAST_SIGNIFICANCE = 3.0  # standard errors by which neighbouring patches must agree in their misfit
SMOOTHINGS = (0.7, 1.0, 1.4, 2.0, 2.8, 4.0)  # patches
UNSEEN = 0.015  # the part of the variance that lies within patches, however much is known of them
LAGS = np.arange(1, 5)  # patches


class Detail(NamedTuple):
    frame: np.ndarray  # the first knot's row and column, and the cells from knot to knot
    slopes: np.ndarray  # (class rank, row, column): °C to add to a class's slope
    errors: np.ndarray  # their standard errors


def learn_detail(design: Design, coefficients: np.ndarray) -> Detail:
    patches, whitened = design.patches, design.whitened("slope")
    classes, knots = whitened.shape[-1], patches.positions
    shape = tuple(knots.max(1) + 1)
    gram, score = np.zeros((*shape, classes, classes), "f4"), np.zeros((*shape, classes), "f4")
    gram[knots[0], knots[1]] = np.matmul(whitened.swapaxes(1, 2), whitened)
    score[knots[0], knots[1]] = np.einsum("pck,pc->pk", whitened, design.residual(coefficients))
    variance, smoothing = _variation(gram, score)

    places = design.features.places
    frame = np.append(places[:, 0, 0] + (patches.size - 1) / 2, patches.size).astype("f4")
    mosaic = any((np.diff(position, axis=axis) != 1).any() for axis, position in enumerate(places))
    if mosaic or not variance:  # between sampled blocks, only the size of the variation is known
        return Detail(frame, np.zeros((classes, 1, 1)), np.full((classes, 1, 1), (2 * variance) ** 0.5))
    # The patterns have taken the broad part of the variation, so the rest looks smaller and finer than it is.
    variance, smoothing = 4 * variance, 2 * smoothing
    # The error left by a Wiener filter, given the information around each knot.
    around = ndimage.gaussian_filter(np.einsum("ijkk->kij", gram), (0, smoothing, smoothing), mode="constant")
    strength = np.maximum(4 * np.pi * smoothing**2 * variance * around, 1e-6)
    errors = np.sqrt(variance * (np.log1p(strength) / strength + UNSEEN))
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
    if found[0] <= LEAST_SIGNIFICANCE * scatter[0] ** 0.5:
        return 0.0, 0.0
    correlations = np.exp(-((LAGS / np.array(SMOOTHINGS)[:, None]) ** 2) / 4)
    covariance = (found / np.maximum(expected, 1e-300)).clip(0)
    best = np.argmax((correlations @ covariance) ** 2 / (correlations**2).sum(1))
    return float(covariance[0] / correlations[best, 0]), SMOOTHINGS[best]


def _kriged(gram: np.ndarray, score: np.ndarray, variance: float, smoothing: float) -> np.ndarray:
    """The posterior mean of smoothed white noise, by conjugate gradients."""

    def smooth(values: np.ndarray) -> np.ndarray:
        blurred = ndimage.gaussian_filter(values, (smoothing, smoothing, 0), mode="reflect")
        return blurred * (4 * np.pi * smoothing**2 * variance) ** 0.5

    rest = smooth(score.astype("f8"))
    noise, direction, size = np.zeros_like(rest), rest.copy(), np.vdot(rest, rest)
    enough = 1e-6 * size
    for _ in range(200):
        image = direction + smooth(np.matmul(gram, smooth(direction).astype("f4")[..., None])[..., 0].astype("f8"))
        step = size / np.vdot(direction, image)
        noise += step * direction
        rest -= step * image
        previous, size = size, np.vdot(rest, rest)
        if size < enough:
            break
        direction = rest + size / previous * direction
    return smooth(noise)
