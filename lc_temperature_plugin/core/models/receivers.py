"""An effect's sums over a few areas, without a map of each of its error components."""

from __future__ import annotations

import numpy as np

from ..geometry.edges import inside
from ..rasters.convolution import Transform
from ..rasters.grid import Window
from .change import Change
from .response import CellEffects

MOST_AREAS = 16  # each takes two or three transforms, and all the components of an estimate some fifty
ROUNDING = 1e-6  # of a transform in single precision, as a part of its largest value


class Receivers:
    """Works out what each area receives from each cell, and sums that in place of `Model.landed`'s maps."""

    def __init__(self, kernel: np.ndarray, weights: np.ndarray, window: Window) -> None:
        """`kernel` is a response's. `weights` (area, row, column) are on `window`, and not negative."""
        radius, weights = kernel.shape[-1] // 2, weights.astype("f4", copy=False)
        self._kernel, self._window, self._canvas = kernel[:, ::-1, ::-1].astype("f4"), window, window.grown(radius)
        self._transform = transform = Transform(self._canvas[2:], radius)
        spectra = transform.forward(weights)
        self._weights, self._conjugates = weights, spectra.conj()
        spectra *= transform.forward(self._kernel[0])
        self._received = np.ascontiguousarray(transform.corner(spectra, *self._canvas[2:]))
        self._rounding = ROUNDING * self._received.max((1, 2))

    @staticmethod
    def suit(kernel: np.ndarray | None, areas: int) -> bool:
        """Whether they are quicker than the maps."""
        return kernel is not None and areas <= MOST_AREAS

    def sums(self, effects: CellEffects, change: Change) -> np.ndarray:
        """The estimate (component, area). Each cell of the `change` is listed once, inside the window or not."""
        direct, spillover = effects
        sums = (direct @ _at_cells(self._weights, self._window, change).T).astype("f8")
        if spillover is None:
            return sums
        received = _at_cells(self._received, self._canvas, change)
        spilled = spillover @ received.T
        # The kernel's own errors act on what is sent over each distance to an area.
        errors = self._kernel[1 : len(spillover)]
        sent = self._transform.forward(change.placed(spillover[0].astype("f4"), self._canvas))
        by_distance = self._transform.corner(self._conjugates * sent, *errors.shape[1:])
        spilled[1 : len(errors) + 1] += np.tensordot(errors, by_distance, ((1, 2), (1, 2)))
        # Areas out of reach stay exactly zero.
        return sums + spilled * (received.max(1, initial=0) > self._rounding)


def _at_cells(maps: np.ndarray, window: Window, change: Change) -> np.ndarray:
    """(map, cell) from maps of `window`, and zero beyond it."""
    places = (change.rows - window.row) * window.width + (change.columns - window.column)
    return maps.reshape(len(maps), -1).take(places, 1, mode="clip") * inside(change.rows, change.columns, window)
