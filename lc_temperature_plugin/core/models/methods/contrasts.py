"""Contrasts between nearby cells: what is left of a map without its smooth background."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from ...algebra import on_idle_cores
from ...rasters.convolution import convolve_separable, gaussian_line

CONTRAST_RADIUS = 2.0  # cells: the standard deviation of the neighbourhood
OUTLIER_WINDOW = 7  # cells
STRIP = 16  # rows whose windows are sorted together, within the processor's cache
SCREENING_CELLS = 50_000  # enough for rough linear effects
OUTLIER_FACTOR = 3.2  # times the 90th percentile of deviations: about five standard deviations


def local_mean(values: np.ndarray, known: np.ndarray, radius: float = CONTRAST_RADIUS) -> np.ndarray:
    """The weighted mean of the `known` cells around each cell; NaN far from any. `values` is (row, column, ...)."""
    weight = smoothed(known.astype(values.dtype), radius)
    total = smoothed(np.where(known, np.moveaxis(values, (0, 1), (-2, -1)), 0), radius)
    return np.moveaxis(total / np.where(weight > 0, weight, np.nan), (-2, -1), (0, 1))


def smoothed(maps: np.ndarray, radius: float) -> np.ndarray:
    """Finite maps (..., row, column) under a Gaussian of that standard deviation, with zero beyond their edges."""
    line = gaussian_line(radius, int(4 * radius + 0.5))
    return convolve_separable(maps, line, line, "constant")


def filled(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """`values` with each cell that is not `known` taken from the nearest that is."""
    if known.all():
        return values
    return values[tuple(ndimage.distance_transform_edt(~known, return_distances=False, return_indices=True))]


def find_outliers(residual: np.ndarray, allowance: np.ndarray | float = 0.0) -> np.ndarray:
    """Cells whose residual lies far from its neighbours' median, by more than `allowance` °C beyond the usual."""
    known = np.isfinite(residual)
    # A smooth fill, because copies of an outlier at the edge of a gap would outvote its neighbours.
    complete = residual if known.all() else np.where(known, residual, np.nan_to_num(local_mean(residual, known)))
    complete = complete.astype("f4")
    padded = np.pad(complete, OUTLIER_WINDOW // 2, mode="reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (OUTLIER_WINDOW,) * 2)

    def medians(row: int) -> np.ndarray:  # scipy's median filter takes over four times as long
        ordered = windows[row : row + STRIP].copy().reshape(-1, OUTLIER_WINDOW**2)
        ordered.sort()
        return ordered[:, OUTLIER_WINDOW**2 // 2].copy()

    median = np.concatenate(on_idle_cores(medians, range(0, len(complete), STRIP), complete.size))
    deviation = np.abs(complete - median.reshape(complete.shape))
    return known & (deviation > OUTLIER_FACTOR * np.quantile(deviation[known], 0.9) + allowance + 1e-3)


def neighbour_regression(
    temperature: np.ndarray, predictors: np.ndarray, usable: np.ndarray
) -> tuple[np.ndarray, float]:
    """Slopes of `predictors` (row, column, n) fitted to the steps between neighbours, and their adjusted R²."""
    stride = 1 + int(np.isfinite(temperature).sum()) // SCREENING_CELLS
    gram, moment, squares, count = np.zeros((predictors.shape[-1],) * 2), np.zeros(predictors.shape[-1]), 1e-30, 0
    for here, there in (np.s_[1::stride, :], np.s_[:-1:stride, :]), (np.s_[::stride, 1:], np.s_[::stride, :-1]):
        both = usable[here] & usable[there]
        design = (predictors[here] - predictors[there])[both]
        steps = (temperature[here] - temperature[there])[both].astype(design.dtype)
        gram += design.T @ design
        moment += design.T @ steps
        squares, count = squares + steps @ steps, count + len(steps)
    slopes = np.linalg.solve(gram + np.diag(1e-4 * gram.diagonal() + 1e-9), moment)
    return slopes, float(1 - (1 - slopes @ moment / squares) * count / max(count - len(slopes), 1))


def screen_outliers(temperature: np.ndarray, predictors: np.ndarray) -> np.ndarray:
    """Outliers before any model exists: those that no linear effect of `predictors` (row, column, n) explains."""
    known = np.isfinite(temperature)
    outliers = np.zeros_like(known)
    for _ in range(2):
        explained = predictors @ neighbour_regression(temperature, predictors, known & ~outliers)[0].astype(
            predictors.dtype
        )
        outliers = find_outliers(temperature - explained, np.abs(explained - local_mean(explained, known)))
    return outliers
