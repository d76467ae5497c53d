"""Contrasts between nearby cells: what is left of a map without its smooth background."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

CONTRAST_RADIUS = 2.0  # cells: the standard deviation of the neighbourhood
OUTLIER_WINDOW = 7  # cells
SCREENING_CELLS = 50_000  # enough for rough linear effects
OUTLIER_FACTOR = 3.2  # times the 90th percentile of deviations: about five standard deviations


def local_mean(values: np.ndarray, known: np.ndarray, radius: float = CONTRAST_RADIUS) -> np.ndarray:
    """The weighted mean of the `known` cells around each cell; NaN far from any. `values` is (row, column, ...)."""
    extra = values.ndim - 2
    weight = ndimage.gaussian_filter(known.astype(values.dtype), radius, mode="constant")
    known, weight = (array.reshape(array.shape + (1,) * extra) for array in (known, weight))
    total = ndimage.gaussian_filter(np.where(known, values, 0), (radius, radius) + (0,) * extra, mode="constant")
    return total / np.where(weight > 0, weight, np.nan)


def filled(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """`values` with each cell that is not `known` taken from the nearest that is."""
    if known.all():
        return values
    return values[tuple(ndimage.distance_transform_edt(~known, return_distances=False, return_indices=True))]


def find_outliers(residual: np.ndarray, allowance: np.ndarray | float = 0.0) -> np.ndarray:
    """Cells whose residual lies far from its neighbours' median, by more than `allowance` °C beyond the usual."""
    known = np.isfinite(residual)
    # A smooth fill, because copies of an outlier at the edge of a gap would outvote its neighbours.
    complete = np.where(known, residual, np.nan_to_num(local_mean(residual, known))).astype("f4")
    padded = np.pad(complete, OUTLIER_WINDOW // 2, mode="reflect")
    deviation = np.empty_like(complete)
    for row in range(0, len(complete), 64):  # scipy's median filter takes over four times as long
        windows = np.lib.stride_tricks.sliding_window_view(
            padded[row : row + 63 + OUTLIER_WINDOW], (OUTLIER_WINDOW,) * 2
        )
        ordered = np.sort(windows.reshape(*windows.shape[:2], -1))
        deviation[row : row + 64] = np.abs(complete[row : row + 64] - ordered[..., OUTLIER_WINDOW**2 // 2])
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
