"""Convolution by the fast Fourier transform."""

from __future__ import annotations

from typing import Callable

import numpy as np
from scipy import fft

Product = Callable[[np.ndarray, np.ndarray], np.ndarray]


def convolve(maps: np.ndarray, kernels: np.ndarray, product: Product = np.multiply) -> np.ndarray:
    """Maps (..., row, column) convolved with centred square kernels, without a margin of the kernels' radius.

    `product` multiplies the spectra of the maps and the kernels; by default their first axes broadcast.
    """
    side, (height, width) = kernels.shape[-1], maps.shape[-2:]
    shape = [fft.next_fast_len(size, real=True) for size in (height, width)]  # wrapping reaches only the margin
    spectra = product(fft.rfft2(maps, shape), fft.rfft2(kernels.astype(maps.dtype), shape))
    return fft.irfft2(spectra, shape, overwrite_x=True)[..., side - 1 : height, side - 1 : width]
