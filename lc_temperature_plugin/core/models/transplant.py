"""The transplant test: given its neighbour's land cover, a place should get its neighbour's temperature."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .methods.cross_validation import Validation, to_blocks
from .scores import TransplantScores

SIDE_IN_BLURS, LEAST_SIDE = 4, 2  # of the squares that are compared: a few footprints, and at least these many cells
LEAST_MEASURED = 0.5  # of a square


class Pairs(NamedTuple):
    """°C by which a square is warmer than the next one in the same held-out block."""

    predicted: np.ndarray
    observed: np.ndarray
    block: np.ndarray


def square_side(validation: Validation, blur: np.ndarray) -> int:
    """In cells. A held-out block holds at least two along each side."""
    return int(np.clip(round(SIDE_IN_BLURS * blur.mean()), LEAST_SIDE, validation.block_size // 2))


def transplant_pairs(validation: Validation, held_out: np.ndarray, period: int, blur: np.ndarray) -> Pairs:
    """`held_out` is each cell's prediction without its fold. What the covariates explain is taken out."""
    data, side = validation.data, square_side(validation, blur)
    values = np.dstack([held_out, data.observed.temperature[period], data.predictors.covariates])
    measured = np.isfinite(values).all(-1) & ~validation.outliers[period]
    values = np.dstack([measured, np.where(measured[..., None], values, 0)])
    count = validation.block_size // side
    blocks = to_blocks(values, validation.block_size, 0)[:, : count * side, : count * side]
    sums = blocks.reshape(len(blocks), count, side, count, side, -1).sum((2, 4), dtype="f8")
    means = sums[..., 1:] / np.where(sums[..., :1] >= LEAST_MEASURED * side**2, sums[..., :1], np.nan)
    differences = np.hstack([np.diff(means, axis=axis).reshape(len(means), -1, means.shape[-1]) for axis in (1, 2)])
    block, pair = np.nonzero(np.isfinite(differences[..., 0]))
    predicted, observed, covariates = np.split(differences[block, pair], [1, 2], axis=1)
    if covariates.size:
        observed = observed - covariates @ np.linalg.lstsq(covariates, observed - predicted, rcond=None)[0]
    return Pairs(predicted[:, 0], observed[:, 0], block)


def transplant_scores(periods: Sequence[Pairs]) -> TransplantScores:
    return TransplantScores(*np.array([_scores(*pairs) for pairs in periods]).T)


def _scores(predicted: np.ndarray, observed: np.ndarray, block: np.ndarray) -> tuple[float, float, float, float]:
    if not len(block):
        return np.nan, np.nan, np.nan, np.nan
    size, error = predicted @ predicted, np.mean((observed - predicted) ** 2)
    skill = 1 - error / np.mean(observed**2) if observed.any() else 0.0
    blocks = len(np.unique(block))
    if size < 1e-12 or blocks < 2:
        return np.nan, np.nan, skill, error**0.5
    slope = predicted @ observed / size
    # Pairs in one block share their errors.
    by_block = np.bincount(block, predicted * (observed - slope * predicted))
    return slope, (by_block @ by_block * blocks / (blocks - 1)) ** 0.5 / size, skill, error**0.5
