"""Whitened maps, cut into small squares."""

from __future__ import annotations

import numpy as np

from . import tuning
from .features import Features
from .whitening import Whitener

LARGEST_PATCH = 16  # cells along a side


def _most_cells(side: int) -> int:
    """The largest grid for patches of this side. The smallest gain little, so only small grids get them."""
    return tuning.MOST_PATCHES * (side**2 if side > 2 else 1)


class Patches:
    """Squares of cells, small enough for the spatial basis to be constant in each."""

    def __init__(self, features: Features, whitener: Whitener, size: int = 0) -> None:
        self.whitener, known = whitener, whitener.known
        self.size = size or next((side for side in (2, 4, 8) if known.size <= _most_cells(side)), LARGEST_PATCH)
        self._down, self._across = (-(-length // self.size) for length in known.shape)
        self._used: slice | np.ndarray = slice(None)
        self._used = np.flatnonzero(self._cut(known).any(1))
        self.known = self._cut(known)
        self.knots = np.array(np.divmod(self._used, self._across))  # (2, patch): patches down and across
        middles = ((self._cut(axis) * self.known).sum(1) / self.known.sum(1) for axis in features.places)
        self.patterns = features.basis.at(*middles)

    def _cut(self, values: np.ndarray) -> np.ndarray:
        """(row, column) as (patch, cell)."""
        padded = np.zeros((self._down * self.size, self._across * self.size), values.dtype)
        padded[: values.shape[0], : values.shape[1]] = values
        squares = padded.reshape(self._down, self.size, self._across, self.size).swapaxes(1, 2)
        return squares.reshape(-1, self.size**2)[self._used]

    def whiten(self, maps: np.ndarray) -> np.ndarray:
        """(map, row, column) whitened, as (patch, cell, map)."""
        whitened = np.empty((len(maps), *self.known.shape), "f4")
        for result, values in zip(whitened, maps):
            result[:] = self._cut(self.whitener(values))
        return np.moveaxis(whitened, 0, -1)
