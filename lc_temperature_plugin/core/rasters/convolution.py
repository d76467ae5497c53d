"""Convolution by the fast Fourier transform."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Callable

import numpy as np
from scipy import fft

Product = Callable[[np.ndarray, np.ndarray], np.ndarray]


def convolve(maps: np.ndarray, kernels: np.ndarray, product: Product = np.multiply) -> np.ndarray:
    """Maps (..., row, column) convolved with centred square kernels, without a margin of the kernels' radius.

    `product` multiplies the spectra of the maps and the kernels; by default their first axes broadcast.
    """
    return convolver(kernels.astype(maps.dtype), maps.shape[-2:], product)(maps)


def convolver(
    kernels: np.ndarray, shape: Iterable[int], product: Product = np.multiply
) -> Callable[[np.ndarray], np.ndarray]:
    """`convolve` for any maps of one `shape`, with the kernels transformed once."""
    side, (height, width) = kernels.shape[-1], shape
    quick = [fft.next_fast_len(int(size), real=True) for size in (height, width)]  # wrapping reaches only the margin
    spectra = fft.rfft2(kernels, quick)

    def convolved(maps: np.ndarray) -> np.ndarray:
        whole = fft.irfft2(product(fft.rfft2(maps, quick), spectra), quick, overwrite_x=True)
        return whole[..., side - 1 : height, side - 1 : width]

    return convolved
