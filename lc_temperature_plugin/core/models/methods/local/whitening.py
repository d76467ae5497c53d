"""What land cover does not explain: the filter that turns it into independent errors, and filtered maps in patches."""

from __future__ import annotations

import math
from typing import Callable

import numpy as np
from scipy import fft, ndimage, sparse

from ....algebra import on_idle_cores
from ..contrasts import local_mean
from . import tuning
from .features import Features
from .kernel import Instrument

LEAST_POWER = 1e-8  # °C²
_RIM = 2  # cells
_SAME_GAIN = 0.03  # filters that differ by less give the same fit, and errors within 3%
_FEW_WAVES = 100  # along an axis: matrices transform so many in less time than the fast transform takes for all
LARGEST_PATCH = 16  # cells along a side


class GapFiller:
    """Fills gaps from the cells around them, in the same linear way for every map, and pads to a quick size."""

    def __init__(self, known: np.ndarray) -> None:
        self.shape = tuple(fft.next_fast_len(size, real=True) for size in known.shape)
        self._padding = [(0, padded - size) for padded, size in zip(self.shape, known.shape)]
        self.known = known = np.pad(known, self._padding)
        # Cells on a gap's rim take a mean of their neighbours. Deeper ones take the nearest of those.
        rim = ndimage.maximum_filter(known, 2 * _RIM + 1) & ~known
        rows, columns = np.nonzero(rim)
        down, across = np.indices((2 * _RIM + 1,) * 2).reshape(2, 1, -1) - _RIM
        near_rows, near_columns = rows[:, None] + down, columns[:, None] + across
        weights = np.pad(known, _RIM)[near_rows + _RIM, near_columns + _RIM] / (down**2 + across**2 + 1e-9) ** 2
        weights /= weights.sum(1, keepdims=True)
        cell, place = np.nonzero(weights)
        neighbours = (near_rows * self.shape[1] + near_columns)[cell, place]
        self._means = sparse.csr_matrix(
            (weights[cell, place].astype("f4"), (cell, neighbours)), (len(rows), known.size)
        )
        self._rim, self._deep = np.flatnonzero(rim), np.flatnonzero(~(rim | known))
        self._nearest = self._deep
        if len(self._deep):
            nearest = ndimage.distance_transform_edt(~(rim | known), return_distances=False, return_indices=True)
            self._nearest = np.ravel_multi_index(tuple(nearest.reshape(2, -1)[:, self._deep]), self.shape)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        filled = np.zeros(self.shape, "f4")
        filled[: values.shape[0], : values.shape[1]] = values
        flat = filled.ravel()
        flat[self._rim] = self._means @ flat
        flat[self._deep] = flat[self._nearest]
        return filled


class Whitener:
    """Generalised least squares by a filter: each wavelength counts by how little of the residual it holds.

    Temperatures and regressors go through the same filling and filter, so gaps bias nothing.
    """

    _filter: np.ndarray

    def __init__(self, residual: np.ndarray, instrument: Instrument, keeps_level: bool) -> None:
        """`residual` has NaN in the gaps."""
        self.known = known = np.isfinite(residual)
        self._fill = GapFiller(known)
        down, across = (np.arange(size) / (2 * size) for size in self._fill.shape)
        frequency = np.hypot(down[:, None] / instrument.stretch, across * instrument.stretch)
        self._rings = _Rings(frequency, known.sum() / frequency.size)
        self.weights = known.astype("f4")
        residual = np.nan_to_num(residual)
        spectrum = fft.dctn(self._fill(residual), norm="ortho", overwrite_x=True)
        self._set_power(self._rings.means(spectrum**2) + LEAST_POWER, keeps_level)
        # Gaps and edges leak power into short waves, which hardly happens once the residual is nearly white.
        whitened = np.zeros(self._fill.shape, "f4")
        whitened[: known.shape[0], : known.shape[1]] = self._weighted(self._filtered(spectrum))
        power = self._power * self._rings.means(fft.dctn(whitened, norm="ortho") ** 2) * whitened.size / known.sum()
        self._set_power(power + LEAST_POWER, keeps_level)
        self._reweigh(self._weighted(self._filtered(spectrum)) ** 2, instrument.resolves_cells)
        if not instrument.resolves_cells:
            logs = np.log([instrument.cell / tuning.TELLING_WAVELENGTH, *self._rings.frequencies])
            self._filter = self._filter.clip(0, math.exp(-np.interp(logs[0], logs[1:], np.log(self._power)) / 2))
        # The filter is often the same for all but the longest waves, and then only those need be found.
        differs = np.abs(self._filter - self._filter[-1, -1]) > _SAME_GAIN * self._filter[-1, -1]
        counts = [1 + np.flatnonzero(differs.any(axis)).max(initial=0) for axis in (1, 0)]
        self._waves = list(map(_cosines, counts, self._fill.shape)) if max(counts) <= _FEW_WAVES else []

    def _set_power(self, power: np.ndarray, keeps_level: bool) -> None:
        power = np.maximum.accumulate(power[::-1])[::-1]  # no long wave is trusted more than a shorter one
        # A smooth map has next to no power in its shortest waves, where rounding and the blur's shape would rule.
        floor = tuning.NOISE_FLOOR * np.interp(tuning.FLOOR_FREQUENCY, self._rings.frequencies, power)
        self._power = np.maximum(power, floor)
        self._filter = np.exp(self._rings.interpolated(-np.log(self._power) / 2)).astype("f4")
        self._filter[0, 0] *= keeps_level

    def _reweigh(self, squares: np.ndarray, locally: bool) -> None:
        """Trust each cell by how rough the residual is there: cloud edges, coasts and hills are noisier.

        With small pixels, roughness goes with the class, so weighing `locally` would favour some classes.
        """
        known = self.known
        overall = max(float(squares[known].mean()), 0.5)
        beside_gap = known & ~ndimage.minimum_filter(known, 3)
        variance = np.ones(known.shape, "f4")
        if beside_gap.any():
            variance[beside_gap] = max(float(squares[beside_gap].mean()) / overall, 1)
        if locally and tuning.WEIGHT_REACH:
            variance *= np.maximum(local_mean(squares / variance, known, tuning.WEIGHT_REACH) / overall, 0.5)
        self.weights = np.where(known, (overall * variance) ** -0.5, 0).astype("f4")

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """A map (row, column) whitened, with zero in the gaps."""
        filled = self._fill(values)
        if not self._waves:
            return self._weighted(self._filtered(fft.dctn(filled, norm="ortho", overwrite_x=True)))
        (down, across), level = self._waves, self._filter[-1, -1]
        damped = down @ filled @ across.T * (self._filter[: len(down), : len(across)] - level)
        filled *= level
        filled += down.T @ (damped @ across)
        return self._weighted(filled)

    def _filtered(self, spectrum: np.ndarray) -> np.ndarray:
        return fft.idctn(spectrum * self._filter, norm="ortho", overwrite_x=True)

    def _weighted(self, padded: np.ndarray) -> np.ndarray:
        return padded[: self.known.shape[0], : self.known.shape[1]] * self.weights


def _cosines(count: int, size: int) -> np.ndarray:
    """The first rows of the cosine transform's matrix."""
    return fft.idct(np.eye(count, size), norm="ortho").astype("f4")


class _Rings:
    """Frequencies in rings that widen outwards, each with enough coefficients to estimate its power."""

    def __init__(self, frequency: np.ndarray, known_part: float) -> None:
        self._log = np.log(np.maximum(frequency, 1e-9), dtype="f4")
        fine = ((self._log.max() - self._log) / np.log(tuning.RING_WIDTH)).astype(np.intp)
        counts = np.bincount(fine.ravel()[1:], minlength=fine.max() + 1) * known_part
        ring_of, ring, held = np.zeros(len(counts), np.intp), 0, 0.0
        for index in reversed(range(len(counts))):
            if held >= tuning.RING_COEFFICIENTS and counts[: index + 1].sum() >= tuning.RING_COEFFICIENTS:
                ring, held = ring + 1, 0.0
            ring_of[index], held = ring, held + counts[index]
        self._ring = ring_of[fine].ravel()[1:]  # without the mean
        self._counts = np.bincount(self._ring)
        self.frequencies = np.exp(self.means(self._log))

    def means(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._ring, values.ravel()[1:]) / self._counts

    def interpolated(self, values: np.ndarray) -> np.ndarray:
        """Linear in the log of the frequency."""
        return np.interp(self._log, np.log(self.frequencies), values)


def patch_size(cells: int, block_size: int) -> int:
    """Cells along a side, for a grid of so many. Each patch lies within one of validation's blocks."""
    # The smallest gain little, so only small grids get them.
    fitting = (side for side in (2, 4, 8) if cells <= tuning.MOST_PATCHES * (side**2 if side > 2 else 1))
    return min(next(fitting, LARGEST_PATCH), block_size)


class Patches:
    """Squares of cells, small enough for the spatial basis to be constant in each."""

    def __init__(self, features: Features, whitener: Whitener, size: int) -> None:
        self.whitener, self.size, known = whitener, size, whitener.known
        down, across = (-(-length // self.size) for length in known.shape)
        self._padded = down * self.size, across * self.size
        # (patch, row in it): the index of that run of cells in the padded map
        self._runs = (
            np.arange(down * self.size * across).reshape(down, -1, across).swapaxes(1, 2).reshape(-1, self.size)
        )
        used = np.flatnonzero(self.cut(known).any(1))
        self._runs = self._runs[used]
        self.known = self.cut(known)
        self.knots = np.array(np.divmod(used, across))  # (2, patch): patches down and across
        middles = ((self.cut(axis) * self.known).sum(1) / self.known.sum(1) for axis in features.places)
        self.patterns = features.basis.at(*middles)

    def cut(self, values: np.ndarray) -> np.ndarray:
        """(row, column) as (patch, cell)."""
        padded = np.zeros(self._padded, values.dtype)
        padded[: values.shape[0], : values.shape[1]] = values
        return padded.reshape(-1, self.size).take(self._runs, axis=0).reshape(-1, self.size**2)

    def whiten(
        self, maps: np.ndarray | list[np.ndarray], first: Callable[[np.ndarray], np.ndarray] = np.asarray
    ) -> np.ndarray:
        """(map, row, column) whitened, as (patch, cell, map). Each map `first` goes through a function."""
        whitened = np.empty((len(maps), *self.known.shape), "f4")

        def whiten(index: int) -> None:
            whitened[index] = self.cut(self.whitener(first(maps[index])))

        on_idle_cores(whiten, range(len(maps)), self.whitener.known.size)
        return np.moveaxis(whitened, 0, -1)
