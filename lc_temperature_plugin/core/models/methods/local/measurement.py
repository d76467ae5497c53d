"""What one kernel makes of maps on the ground."""

from __future__ import annotations

import numpy as np

from ....algebra import on_idle_cores
from ....rasters.convolution import Mirrored, convolve_separable
from ...sensor import mixing
from . import tuning
from .features import Features
from .kernel import BLUR, SHIFT, Kernel


class Measurement:
    """Maps are (row, column), and mirrored at their edges. Fits with the same kernel share one of these."""

    def __init__(self, features: Features, kernel: Kernel) -> None:
        self.features, self.kernel, instrument = features, kernel, features.instrument
        self._transform = Mirrored(features.shape, len(kernel.measured) // 2)
        self._spectrum = self._transform.kernel_spectrum(kernel.measured)
        self._nudges: dict[int, tuple[np.ndarray, np.ndarray | None]] = {}
        self.edges = np.zeros((0, *features.shape), "f4")  # (major class, row, column)
        if instrument.is_sensor and (kernel.parameters[BLUR] > tuning.LEAST_EDGE_BLUR or not instrument.resolves_cells):
            self.edges = _edges(features, kernel)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Through the spill-over and the point-spread function."""
        return self._transform.inverse(self._transform.map_spectrum(values) * self._spectrum)

    def sensed(self, values: np.ndarray) -> np.ndarray:
        """Through the point-spread function, if that is a sensor's."""
        return _point_spread(values, self.kernel) if self.features.instrument.is_sensor else values

    def derivatives(self, ground: np.ndarray, edge_effects: np.ndarray, parameters: np.ndarray) -> list[np.ndarray]:
        """What `ground` explains, then the derivatives of that and of the edges by some of the kernel's `parameters`."""
        nudges = self.kernel.nudged
        sides = {index: len(nudges[index][1].measured) for index in parameters}
        transforms = {side: Mirrored(ground.shape, side // 2) for side in {len(self.kernel.measured), *sides.values()}}
        spectra = {side: transform.map_spectrum(ground) for side, transform in transforms.items()}

        def derivative(index: int) -> np.ndarray:
            transform = transforms[sides[index]]
            if index not in self._nudges:
                nudged, start, step = nudges[index]
                edges = (_edges(self.features, nudged) - self.edges) / step if len(self.edges) and index < SHIFT.stop else None
                self._nudges[index] = transform.kernel_spectrum((nudged.measured - start.measured) / step), edges
            kernel, edges = self._nudges[index]
            values = transform.inverse(spectra[sides[index]] * kernel)
            return values if edges is None else values + np.tensordot(edge_effects, edges, 1)

        explained = self._transform.inverse(spectra[len(self.kernel.measured)] * self._spectrum)
        return [explained, *on_idle_cores(derivative, parameters, ground.size)]


def _point_spread(values: np.ndarray, kernel: Kernel) -> np.ndarray:
    return convolve_separable(values, kernel.point_spread.sum(1), kernel.point_spread.sum(0), "symmetric")


def _edges(features: Features, kernel: Kernel) -> np.ndarray:
    def edges(rank: int) -> np.ndarray:
        return features.net(mixing(_point_spread(features.dates[:, rank], kernel), features.instrument.edge_steepness))

    return np.array(on_idle_cores(edges, range(features.major), features.dates[0, 0].size))
