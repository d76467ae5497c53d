"""The maps that temperature is regressed on, shared by all periods."""

from __future__ import annotations

import numpy as np
from scipy import fft, ndimage

from ....rasters.convolution import convolve
from ...data import TrainingData
from ..contrasts import filled, local_mean
from .basis import CURVES, Patterns, curves
from .spill import RADIUS

MOST_PATTERNS, LEAST_PATTERNS = 100, 10
MAJOR_CLASSES = 10  # these get every pattern and curve; rarer ones only the main ones
COAST_REACH = 1.5  # cells
BROAD_REACHES = (7, 13)  # cells: beyond any spill-over
CELLS_FOR_A_PATTERN = 40


class Features:
    def __init__(self, data: TrainingData, remove_background: bool) -> None:
        self.shape, self.two_dates = data.observed.known.shape, data.two_dates
        mapped = np.isfinite(data.predictors.features).all(-1)
        # Classes that vary, most informative first, so that their numbering makes no difference.
        values = data.predictors.features[data.observed.known]
        variation = values.var(0, dtype="f8")
        ranked = np.lexsort((np.round(values[: len(values) // 2].sum(0, dtype="f8"), 3), -np.round(variation, 9)))
        self.classes = ranked[variation[ranked] > 1e-12]
        self.maps = self._curve_maps(data, mapped)  # (curve, class, row, column)
        self.covariates = self._covariate_maps(data)  # (covariate, curve, row, column)
        self.broad = self._broad_maps(BROAD_REACHES * remove_background)  # (reach, major class, row, column)
        self.places = np.stack([data.predictors.rows, data.predictors.columns])

        count = int(np.clip(data.observed.known.sum() // CELLS_FOR_A_PATTERN, LEAST_PATTERNS, MOST_PATTERNS))
        self.basis = Patterns.over(
            data.predictors.rows[data.observed.known], data.predictors.columns[data.observed.known], count
        )
        self.patterns = self.basis.at(data.predictors.rows.ravel(), data.predictors.columns.ravel())  # (cell, pattern)
        self._fft_shape = [fft.next_fast_len(length + 2 * RADIUS, real=True) for length in self.shape]

    def _curve_maps(self, data: TrainingData, mapped: np.ndarray) -> np.ndarray:
        maps = np.zeros((CURVES, len(self.classes), *self.shape), "f4")
        for rank, index in enumerate(self.classes):
            layers = maps[: CURVES if rank < MAJOR_CLASSES else 2, rank]
            if data.predictors.change is not None:  # unmapped land is taken not to have changed
                rows, columns = np.nonzero(mapped & (data.predictors.change[..., index] != 0))
                share, change = (
                    data.predictors.shares[rows, columns, index],
                    data.predictors.change[rows, columns, index],
                )
                layers[:, rows, columns] = (curves(share + change) - curves(share))[: len(layers)]
                layers[0, rows, columns] = change
                continue
            layers[:] = curves(np.nan_to_num(data.predictors.shares[..., index]))[: len(layers)]
            layers -= layers[:, mapped].mean(1, dtype="f8")[:, None, None]
            if not mapped.all():  # unmapped land is taken to be like the land around it
                around = local_mean(np.moveaxis(layers, 0, -1), mapped)
                layers[:, ~mapped] = np.nan_to_num(around[~mapped]).T
        return maps

    def _broad_maps(self, reaches: tuple[int, ...]) -> np.ndarray:
        """Land cover blurred to the background's scale, standardised: weather that follows it is not its effect."""
        major = self.maps[0, :MAJOR_CLASSES]
        maps = np.zeros((len(reaches), *major.shape), "f4")
        for index, reach in enumerate(reaches):
            blurred = ndimage.gaussian_filter(major, (0, reach, reach))
            maps[index] = (blurred - blurred.mean((1, 2), keepdims=True)) / (blurred.std((1, 2), keepdims=True) + 1e-9)
        return maps

    def _covariate_maps(self, data: TrainingData) -> np.ndarray:
        """Each covariate on its range from 0 to 1, with bends, centred."""
        covariates = list(np.moveaxis(data.predictors.covariates, -1, 0))
        if (
            data.predictors.mapped is not None
        ):  # the sea has a temperature of its own, in the cells that it touches and near them
            mapped = np.nan_to_num(data.predictors.mapped)
            coasts = mapped, ndimage.gaussian_filter(mapped, COAST_REACH)
            covariates += [values for values in coasts if np.ptp(values[data.observed.known]) > 0.1]
        maps = np.zeros((len(covariates), CURVES, *self.shape), "f4")
        for index, values in enumerate(covariates):
            values = filled(values, data.observed.known)
            scaled = curves((values - values.min()) / max(np.ptp(values), 1e-30))
            maps[index] = scaled - scaled.mean((1, 2), keepdims=True)
        return maps

    def spread(self, maps: np.ndarray, kernel: np.ndarray) -> np.ndarray:
        """Maps (..., row, column) convolved with a kernel, mirrored at the edges."""
        spread = np.empty(maps.shape, "f4")
        padding = [(RADIUS, padded - length - RADIUS) for padded, length in zip(self._fft_shape, self.shape)]
        for index in np.ndindex(maps.shape[:-2]):  # one at a time, to stay in the processor's cache
            padded = np.pad(maps[index].astype("f4", copy=False), padding, "symmetric")
            spread[index] = convolve(padded, kernel)[: self.shape[0], : self.shape[1]]
        return spread
