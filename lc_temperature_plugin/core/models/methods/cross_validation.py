"""Held-out spatial blocks, and the scores that every method gets on them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np
from scipy import ndimage

from ...algebra import on_idle_cores
from ..data import TrainingData
from ..scores import FOLDS, Scores
from .contrasts import CONTRAST_RADIUS, screen_outliers

LEAST_BLOCKS = 10


class Validation:
    """Square blocks of the training data dealt to folds, and the contrasts that are scored in them."""

    def __init__(self, data: TrainingData, seed: int) -> None:
        self.data = data
        height, width = data.observed.known.shape
        # The largest blocks of which there are plenty. Each size is a multiple of the next.
        for size, least in ((32, 60), (16, LEAST_BLOCKS), (8, FOLDS), (4, 0)):
            self.block_size = size
            cells = to_blocks(data.observed.known, size, False).sum((1, 2))
            if np.count_nonzero(cells >= size * size / 8) >= least:
                break
        # Dealt in order of how much land cover varies in them, so that every fold gets its part.
        shares = to_blocks(np.where(data.observed.known[..., None], data.predictors.features, np.nan), size, np.nan)
        variation = sum(np.nansum(np.diff(shares, axis=axis) ** 2, (1, 2, 3), "f8") for axis in (1, 2))
        order = np.lexsort((-cells, -np.round(variation, 3)))
        random = np.random.default_rng(seed)
        dealt = np.empty(len(cells), int)
        dealt[order] = np.concatenate([random.permutation(FOLDS) for _ in range(0, len(cells), FOLDS)])[: len(cells)]
        # (row, column): each cell's fold
        self.folds = from_blocks(np.broadcast_to(dealt[:, None, None], (len(dealt), size, size)), (height, width))

    @cached_property
    def outliers(self) -> np.ndarray:
        """(period, row, column): temperatures too far from their neighbours' to be believed. Never scored."""
        predictors = np.concatenate([self.data.predictors.features, self.data.predictors.covariates], axis=-1)
        predictors[~self.data.observed.known] = 0
        screen, temperature = partial(screen_outliers, predictors=predictors), self.data.observed.temperature
        return np.stack(on_idle_cores(screen, temperature, temperature[0].size))

    def contrasts(self, values: np.ndarray, period: int) -> np.ndarray:
        """A map minus the mean of nearby cells in the same block; NaN where the period is not scored."""
        scored = np.isfinite(self.data.observed.temperature[period]) & ~self.outliers[period]
        blocks = to_blocks(np.where(scored, values, 0).astype("f8"), self.block_size, 0)
        weights = to_blocks(scored, self.block_size, False).astype("f8")
        smoothing = ndimage.gaussian_filter1d(np.eye(self.block_size), CONTRAST_RADIUS, mode="constant")
        total, weight = (smoothing @ array @ smoothing for array in (blocks, weights))
        return from_blocks(blocks - total / np.where(weights > 0, weight, np.nan), scored.shape)

    def errors(self, held_out: np.ndarray | float, period: int) -> np.ndarray:
        """The map of errors in contrasts, after allowing for the covariates."""
        errors = self.contrasts(self.data.observed.temperature[period].astype("f8") - held_out, period)
        if self.data.predictors.covariates.shape[-1]:
            scored = np.isfinite(errors)
            covariates = np.moveaxis(self.data.predictors.covariates, -1, 0)
            design = np.stack([self.contrasts(values, period)[scored] for values in covariates], axis=1)
            errors[scored] -= design @ np.linalg.lstsq(design, errors[scored], rcond=None)[0]
        return errors

    def score(self, held_out: Sequence[np.ndarray]) -> Scores:
        """Scores of one held-out prediction for each period."""
        tables = []
        for period, prediction in enumerate(held_out):
            ours, baseline = self.errors(prediction, period), self.errors(0.0, period)
            scored = np.isfinite(baseline)
            folds = self.folds[scored]
            cells = np.bincount(folds, minlength=FOLDS)
            losses = [np.abs(errors[scored]) ** power for errors in (ours, baseline) for power in (2, 1)]
            tables.append([cells, *(np.bincount(folds, loss, FOLDS) / np.maximum(cells, 1) for loss in losses)])
        return Scores(*np.moveaxis(np.array(tables), 1, 0))


def to_blocks(values: np.ndarray, size: int, fill: float) -> np.ndarray:
    """(row, column, ...) as (block, row, column, ...), padded with `fill` to whole blocks."""
    height, width, *rest = values.shape
    padded = np.pad(values, [(0, -height % size), (0, -width % size)] + [(0, 0)] * len(rest), constant_values=fill)
    down, across = padded.shape[0] // size, padded.shape[1] // size
    return padded.reshape(down, size, across, size, *rest).swapaxes(1, 2).reshape(down * across, size, size, *rest)


def from_blocks(blocks: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The inverse of `to_blocks`."""
    _, size, _, *rest = blocks.shape
    down, across = -(-shape[0] // size), -(-shape[1] // size)
    whole = blocks.reshape(down, across, size, size, *rest).swapaxes(1, 2).reshape(down * size, across * size, *rest)
    return whole[: shape[0], : shape[1]]
