"""A fitted response to land cover, and the form in which its effects carry their uncertainty.

An *estimate* is an array whose first axis holds the value at index 0 and, after it, independent error components: a
low-rank root of the covariance. Sums, means and differences of estimates are estimates, so any polygon or plan gets
its interval from the joint uncertainty of its cells.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import numpy as np

from ..rasters.grid import Grid
from .change import Change
from .sensor import Sensor

# A 95% interval in standard errors, which are themselves estimated.
INTERVAL_WIDTH = 2.0
NEGLIGIBLE_VARIANCE = 1e-8  # of the largest: intervals then keep four digits


def half_width(estimate: np.ndarray) -> np.ndarray:
    """Half the 95% interval around `estimate[0]`."""
    return INTERVAL_WIDTH * np.sqrt(np.einsum("e...,e...->...", estimate[1:], estimate[1:]))


def low_rank(errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Error components (component, ...) as a mixing (component, few) of few arrays (few, ...)."""
    flat = errors.reshape(len(errors), math.prod(errors.shape[1:])).astype("f8")
    gram = flat @ flat.T
    if not (len(gram) and np.isfinite(gram).all()):
        return np.eye(len(gram)), errors
    variances, mixing = np.linalg.eigh(gram)
    mixing = mixing[:, variances > NEGLIGIBLE_VARIANCE * variances[-1]]
    return mixing, (mixing.T @ flat).astype(errors.dtype).reshape(mixing.shape[1], *errors.shape[1:])


class CellEffects(NamedTuple):
    """Each changed cell's effect in °C, as estimates of shape (component, cell)."""

    direct: np.ndarray  # lands on the cell itself
    spillover: np.ndarray | None = None  # is convolved by `Response.kernel`

    @property
    def values(self) -> CellEffects:
        """Without their errors."""
        return CellEffects(self.direct[:1], None if self.spillover is None else self.spillover[:1])


class Response(ABC):
    """One period's fitted response to land cover. Applying it needs only numpy and scipy."""

    kind: ClassVar[str]  # names the subclass in model files
    # The estimate (component, row, column) of where `spillover` lands, centred on its cause. Its value sums to 1.
    kernel: np.ndarray | None = None
    sensor: Sensor | None = None  # None: the effect is measured as it is

    @property
    def unlocated(self) -> bool:
        """Whether the effect is found as far from its cause as the fit can look, as with weather."""
        return False

    @property
    def displacement(self) -> tuple[float, float]:
        """Cells down and across to where an effect lands, if hardly any of it stays on its cause; otherwise zero."""
        return 0, 0

    @abstractmethod
    def cell_effects(self, change: Change, errors: bool = True) -> CellEffects:
        """f(after) − f(before). Without `errors`, the estimates hold the value alone."""

    @abstractmethod
    def contributions(self, change: Change) -> CellEffects:
        """Each class's part of the value, as (class, cell) in place of estimates. The parts add up to it."""

    @abstractmethod
    def arrays(self) -> dict[str, np.ndarray]:
        """Everything to store, as plain numeric arrays with names that match [a-z_]+."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], classes: int, grid: Grid) -> Response:
        """The inverse of `arrays`. Raises ValueError or KeyError for anything that could crash or hang later."""
