"""Convolution: by the fast Fourier transform or, for a separable kernel, by banded matrices."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, linalg

BAND = 32  # lines that one matrix gives. Fewer waste less on zeros; more suit the processor.


def convolve(maps: np.ndarray, kernels: np.ndarray) -> np.ndarray:
    """Maps (..., row, column) convolved with centred square kernels, without a margin of the kernels' radius.

    Their first axes broadcast.
    """
    transform = Transform(maps.shape[-2:], kernels.shape[-1] // 2)
    return transform.inverse(transform.forward(maps) * transform.forward(kernels.astype(maps.dtype)))


class Transform:
    """The steps of `convolve`, for spectra that are used again. Maps have one `shape`, and kernels one `radius`."""

    def __init__(self, shape: Iterable[int], radius: int) -> None:
        self._inner = [slice(2 * radius, size) for size in shape]
        # Wrapping reaches only the margin.
        self._height, self._width = (fft.next_fast_len(int(inner.stop), real=True) for inner in self._inner)

    def forward(self, values: np.ndarray) -> np.ndarray:
        return fft.fft(fft.rfft(values, self._width), self._height, axis=-2, overwrite_x=True)

    def inverse(self, spectra: np.ndarray) -> np.ndarray:
        """It overwrites `spectra`."""
        return self._inverse(spectra, *self._inner)

    def corner(self, spectra: np.ndarray, height: int, width: int) -> np.ndarray:
        """As `inverse`, but from the first row and column on, where only zeros may have wrapped."""
        return self._inverse(spectra, slice(height), slice(width))

    def _inverse(self, spectra: np.ndarray, rows: slice, columns: slice) -> np.ndarray:
        return fft.irfft(fft.ifft(spectra, axis=-2, overwrite_x=True)[..., rows, :], self._width)[..., columns]


class Mirrored(Transform):
    """For maps that keep their `shape`, being mirrored at their edges. It works in single precision."""

    def __init__(self, shape: Iterable[int], radius: int) -> None:
        super().__init__([size + 2 * radius for size in shape], radius)
        self.radius = radius

    def map_spectrum(self, values: np.ndarray) -> np.ndarray:
        return self.forward(np.pad(values.astype("f4", copy=False), self.radius, "symmetric"))

    def kernel_spectrum(self, kernel: np.ndarray) -> np.ndarray:
        return self.forward(kernel.astype("f4"))


def convolve_separable(maps: np.ndarray, down: np.ndarray, across: np.ndarray, mode: str) -> np.ndarray:
    """Finite maps (..., row, column) convolved with the outer product of two centred kernels.

    They are continued beyond their edges by a `mode` of `numpy.pad`. This takes a fifth of the time of scipy's filters.
    """
    (height, width), lines = maps.shape[-2:], (down, across)
    margins = [(len(line) // 2, len(line) // 2 + -size % BAND) for line, size in zip(lines, (height, width))]
    values = np.pad(maps, [(0, 0)] * (maps.ndim - 2) + margins, mode)  # type: ignore[call-overload]
    for line in across, down:  # each pass transposes
        matrix = linalg.convolution_matrix(line[::-1].astype(maps.dtype), BAND).T
        windows = sliding_window_view(values, matrix.shape[1], -1)[..., ::BAND, :]
        bands = matrix @ np.moveaxis(windows, -3, -1)
        values = bands.reshape(*maps.shape[:-2], bands.shape[-3] * BAND, bands.shape[-1])
    return values[..., :height, :width]


def gaussian_line(deviation: float, radius: int) -> np.ndarray:
    """A centred Gaussian that sums to 1."""
    line = np.exp(-0.5 * (np.arange(-radius, radius + 1) / max(deviation, 1e-9)) ** 2)
    return line / line.sum()
