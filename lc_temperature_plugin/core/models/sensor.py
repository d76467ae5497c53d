"""What stands between the ground and its measurement."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..rasters.convolution import convolve

LEAST_STEEPNESS = 0.5  # nearly s(1 - s), yet large enough for single precision


def mixing(blurred_shares: np.ndarray, steepness: float) -> np.ndarray:
    """How much edge a class has in the sensor's footprint: 0 in pure land and without it, and at most ¼.

    It is nearly s(1 - s) if the `steepness` is small. In a large cell, a small share has most of the edge already.
    """

    def arch(share: np.ndarray) -> np.ndarray:
        return np.expm1(-steepness * share) / math.expm1(-steepness) - share

    return arch(blurred_shares) / float(4 * arch(np.linspace(0, 1, 101)).max())


class Sensor(NamedTuple):
    point_spread: np.ndarray  # (side, side): its blur and shift, centred on the cause. It sums to 1.
    edge_effects: np.ndarray  # (class,): °C for each unit of `mixing`, where the map's edges are not the ground's
    edge_steepness: float = LEAST_STEEPNESS

    @property
    def radius(self) -> int:
        return len(self.point_spread) // 2

    @property
    def shift(self) -> np.ndarray:
        """Cells down and across from a place on the map to where it is measured."""
        return ((np.indices(self.point_spread.shape) - self.radius) * self.point_spread).sum((1, 2))

    def measured(self, effect: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """The estimate (component, row, column) that it would see of one on the ground, less a margin of `radius`.

        `before` and `after` are the shares (class, row, column) of all those cells, with NaN where none is known.
        """
        seen, known = convolve(effect, self.point_spread), np.isfinite(before[0])
        weight = np.maximum(convolve(known.astype("f4"), self.point_spread), 1e-3)
        for index in np.flatnonzero(self.edge_effects):
            shares = np.nan_to_num(np.stack([before[index], after[index]]).astype("f4"))
            earlier, later = mixing(convolve(shares, self.point_spread) / weight, self.edge_steepness)
            seen[0] += self.edge_effects[index] * (later - earlier)
        return seen
