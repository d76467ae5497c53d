"""Whitened maps, cut into small squares."""

from __future__ import annotations

from typing import Callable

import numpy as np

from ....algebra import on_idle_cores
from . import tuning
from .features import Features
from .whitening import Whitener

LARGEST_PATCH = 16  # cells along a side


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
