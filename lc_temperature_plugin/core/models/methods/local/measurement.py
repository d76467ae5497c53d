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
        self._transform = Mirrored(features.shape, sum(kernel.radii))
        self._spectrum = self._transform.kernel_spectrum(kernel.measured)
        self._nudged = list(kernel.nudged())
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
        """What `ground` explains, then its and the edges' derivatives by some of the kernel's `parameters`."""
        radii = list({self._transform.radius, *(self._transform_for(index).radius for index in parameters)})
        transforms = [Mirrored(ground.shape, radius) for radius in radii]
        spectra = dict(zip(radii, on_idle_cores(lambda each: each.map_spectrum(ground), transforms, ground.size)))

        def derivative(index: int | None) -> np.ndarray:
            if index is None:
                return self._transform.inverse(spectra[self._transform.radius] * self._spectrum)
            transform, (kernel, edges) = self._transform_for(index), self._derivative(index)
            values = transform.inverse(spectra[transform.radius] * kernel)
            return values + np.tensordot(edge_effects, edges, 1) if len(edges) else values

        return on_idle_cores(derivative, [None, *parameters], ground.size)

    def _transform_for(self, index: int) -> Mirrored:
        """A bell without weight has no room in the kernel, but needs it for its derivative."""
        return Mirrored(self.features.shape, sum(self._nudged[index][0].radii))

    def _derivative(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """Of the kernel's spectrum by one parameter, and of the edges if they depend on it."""
        (nudged, start, step), edges = self._nudged[index], self.edges[:0]
        if len(self.edges) and index < SHIFT.stop:
            edges = _edges(self.features, nudged)
            edges -= self.edges
            edges /= step
        return self._transform_for(index).kernel_spectrum((nudged.measured - start.measured) / step), edges


def _point_spread(values: np.ndarray, kernel: Kernel) -> np.ndarray:
    return convolve_separable(values, kernel.point_spread.sum(1), kernel.point_spread.sum(0), "symmetric")


def _edges(features: Features, kernel: Kernel) -> np.ndarray:
    edges = np.empty((features.major, *features.shape), "f4")

    def find(rank: int) -> None:
        sensed = _point_spread(features.dates[:, rank], kernel)
        edges[rank] = features.net(mixing(sensed, features.instrument.edge_steepness))

    on_idle_cores(find, range(features.major), edges[0].size)
    return edges
