"""What land cover does not explain: its covariance, and the filter that makes it white."""

from __future__ import annotations

import numpy as np
from scipy import optimize
from scipy.linalg import lapack
from scipy.special import comb

from ..cross_validation import to_blocks

# The covariance is a sum of Gaussian bumps with these ranges in cells (down, across): first the
# cell's own noise, then round bumps, then the oblong ones of oblong pixels and of scan lines.
_OWN = 1e-3
RANGES = np.array(
    [(size, size) for size in (_OWN, 0.6, 1, 1.6, 2.5, 4, 6.5, 10, 16, 32)]
    + [pair[::step] for pair in ((1, _OWN), (2, 0.7), (4, 1.5), (30, _OWN)) for step in (1, -1)]
)
BACKGROUND = RANGES.min(1) >= 4  # the components that count as background
# Weather may coincide with where the land changed, so broad patterns get less trust than their size earns.
BACKGROUND_CAUTION = 2.0
DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
ORDERS_AND_LAGS = ((4, 1), (4, 2), (2, 1), (2, 2), (2, 3), (2, 4), (2, 6), (2, 8), (1, 1), (1, 4), (1, 8))
LEAST_VARIANCE = 1e-8  # °C²
LEAST_OWN_PART = 0.03  # of the finest contrasts' variance, so that smooth fields do not magnify rounding


def _bumps(down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Each component's correlation at the given offsets: (..., component)."""
    return np.exp(-0.5 * ((down[..., None] / RANGES[:, 0]) ** 2 + (across[..., None] / RANGES[:, 1]) ** 2))


def estimate_noise(residual: np.ndarray) -> np.ndarray:
    """The variance of each component, matched to the mean squared differences of a map with NaN gaps."""
    residual = residual.astype("f4")
    observed, expected, weights = [], [], []
    for order, lag in ORDERS_AND_LAGS:
        steps = np.arange(order + 1)
        stencil = (-1.0) ** steps * comb(order, steps)
        apart = (steps[:, None] - steps) * lag
        for down, across in DIRECTIONS:
            squares = _difference(residual, order, down * lag, across * lag) ** 2
            squares = squares[np.isfinite(squares)]
            if squares.size >= 20:
                observed.append(squares.mean(dtype="f8") + LEAST_VARIANCE)
                expected.append(np.einsum("i,j,ijc->c", stencil, stencil, _bumps(apart * down, apart * across)))
                weights.append(np.sqrt(squares.size) / lag / observed[-1])
    variances = np.zeros(len(RANGES))
    if not observed:  # scattered cells
        variances[0] = np.nanvar(residual) + LEAST_VARIANCE
        return variances
    design = np.array(expected) * np.array(weights)[:, None]
    norms = np.linalg.norm(design, axis=0) + 1e-300
    variances = optimize.nnls(design / norms, np.multiply(observed, weights), maxiter=10_000)[0] / norms
    finest = variances @ (6 - 8 * _bumps(np.ones(1), np.zeros(1))[0] + 2 * _bumps(np.full(1, 2), np.zeros(1))[0]) / 6
    variances[0] = max(variances[0], LEAST_OWN_PART * finest, 1e-7 * variances.sum(), LEAST_VARIANCE)
    return variances


def _difference(values: np.ndarray, order: int, down: int, across: int) -> np.ndarray:
    if across < 0:
        values, across = values[:, ::-1], -across
    for _ in range(order):
        height, width = max(values.shape[0] - down, 0), max(values.shape[1] - across, 0)
        values = values[down:, across:] - values[:height, :width]
    return values


class Whitener:
    """Generalised least squares tile by tile: turns maps into contrasts with independent errors of variance 1."""

    def __init__(self, variances: np.ndarray, known: np.ndarray, size: int, remove_background: bool) -> None:
        self.size = size
        masks = to_blocks(known, size, False).reshape(-1, size * size)
        self.tiles = np.flatnonzero(masks.any(1))
        self.known = masks[self.tiles]  # (tile, cell)
        self.weights = np.ones(len(self.tiles), "f4")

        offsets = np.arange(size)
        by_offset = _bumps(*np.meshgrid(offsets, offsets, indexing="ij")) @ (
            variances * np.where(BACKGROUND, BACKGROUND_CAUTION * remove_background, 1)
        )
        if remove_background:  # each tile has a level of its own
            by_offset += 100 * by_offset[0, 0]
        down, across = (np.abs(axis.ravel()[:, None] - axis.ravel()) for axis in np.indices((size, size)))
        covariance = by_offset[down, across]

        same: dict[bytes, list[int]] = {}
        for index, mask in enumerate(self.known):
            same.setdefault(mask.tobytes(), []).append(index)
        # Tiles with the same gaps share a filter, which is zero in the gaps.
        self._filters: list[tuple[list[int], np.ndarray]] = []
        self._filter_of = np.zeros(len(self.tiles), int)
        for indices in same.values():
            mask = self.known[indices[0]]
            with_gaps = np.where(mask[:, None] & mask, covariance, 0) + np.diag(~mask)
            inverse = lapack.dtrtri(np.linalg.cholesky(with_gaps).T, overwrite_c=1)[0] * mask
            inverse[np.abs(inverse) < 1e-20] = 0  # subnormal numbers are very slow
            self._filter_of[indices] = len(self._filters)
            self._filters.append((indices, inverse.astype("f4")))

    def tiled(self, maps: np.ndarray) -> np.ndarray:
        """(map, row, column) as (map, tile, cell), without filtering."""
        tiled = np.empty((len(maps), *self.known.shape), maps.dtype)
        for values, plane in zip(tiled, maps):
            values[:] = to_blocks(plane, self.size, 0).reshape(-1, self.size**2)[self.tiles]
        return tiled

    def tile(self, index: int, values: np.ndarray) -> np.ndarray:
        """One tile's (map, cell) values, whitened."""
        return values @ self._filters[self._filter_of[index]][1] * self.weights[index]

    def __call__(self, maps: np.ndarray) -> np.ndarray:
        """(map, row, column) whitened, as (map, tile, cell) with zero in the gaps."""
        tiled = self.tiled(maps.astype("f4", copy=False))
        for indices, inverse in self._filters:
            for start in range(0, len(indices), 64):
                some = indices[start : start + 64]
                whitened = tiled[:, some].reshape(-1, len(inverse)) @ inverse
                tiled[:, some] = whitened.reshape(len(maps), len(some), -1) * self.weights[some, None]
        return tiled

    def reweigh(self, residual: np.ndarray) -> None:
        """Trust each tile by how rough its residual is: coasts, hills and cloud edges are noisier."""
        borrowed = 40  # cells' worth of the area-wide variance
        self.weights[:] = 1
        squares, cells = (self(residual[None]) ** 2).sum((0, 2)), self.known.sum(1)
        overall = max(squares.sum() / cells.sum(), 0.5)
        self.weights[:] = np.maximum((squares + borrowed * overall) / (cells + borrowed), overall / 2) ** -0.5
