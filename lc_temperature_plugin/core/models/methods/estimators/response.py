"""The effect of a change under a fitted estimator."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from ....rasters.grid import Grid
from ...change import Change
from ...response import CellEffects, Response
from .predictors import FittedEstimator, checked

# The standard error for each °C by which two fits differ: the interval then just holds the other.
DISAGREEMENT = 0.6


@dataclass(frozen=True)
class Errors:
    """Where an estimator's bounds come from: a linear fit to the contrasts between nearby cells."""

    slopes: np.ndarray  # (class,): that fit, in °C for a whole cell
    slope_errors: np.ndarray  # (component, class): its sampling error, and its variation from region to region
    relative_error: np.ndarray  # (1,): the standard error, as a part of the effect, for spill-over and curvature

    def components(self, difference: np.ndarray, effect: np.ndarray) -> np.ndarray:
        linear = difference @ self.slopes
        return np.vstack(
            [DISAGREEMENT * (effect - linear), self.relative_error * linear, self.slope_errors @ difference.T]
        )


@dataclass(frozen=True)
class EstimatorResponse(Response):
    """f(difference) − f(0) for two dates, and f(after) − f(before) for one."""

    kind: ClassVar[str] = "estimator"
    predictor: FittedEstimator
    two_dates: bool
    errors: Errors | None  # None: the bounds are unknown, and come out as NaN

    def cell_effects(self, change: Change, errors: bool = True) -> CellEffects:
        difference = change.after - change.before
        moved = np.flatnonzero(difference.any(1))
        effect = np.zeros(len(change))
        effect[moved] = self._value(change.before[moved], difference[moved]) - self._start(change.before[moved])
        if not errors:
            return CellEffects(effect[None])
        if self.errors is None:
            return CellEffects(np.vstack([effect, np.where(difference.any(1), np.nan, 0)]))
        return CellEffects(np.vstack([effect, self.errors.components(difference, effect)]))

    def contributions(self, change: Change) -> CellEffects:
        """What each class adds when the classes change in turn: the mean of losses first and gains first."""
        difference = change.after - change.before
        count = np.count_nonzero(difference, axis=1)
        order = np.argsort(np.where(difference == 0, np.inf, difference), axis=1, kind="stable")
        parts, start = np.zeros_like(difference), self._start(change.before)
        for backwards in (False, True):
            done, value = np.zeros_like(difference), start.copy()
            for turn in range(count.max(initial=0)):
                cells = np.flatnonzero(count > turn)
                classes = order[cells, count[cells] - 1 - turn if backwards else turn]
                done[cells, classes] = difference[cells, classes]
                reached = self._value(change.before[cells], done[cells])
                parts[cells, classes] += (reached - value[cells]) / 2
                value[cells] = reached
        return CellEffects(parts.T)

    def _value(self, before: np.ndarray, difference: np.ndarray) -> np.ndarray:
        return self.predictor.predict(difference if self.two_dates else before + difference)

    def _start(self, before: np.ndarray) -> np.ndarray:
        return np.full(len(before), self._no_change) if self.two_dates else self.predictor.predict(before.astype("f8"))

    @cached_property
    def _no_change(self) -> float:
        return float(self.predictor.predict(np.zeros((1, len(self.predictor.order))))[0])

    def arrays(self) -> dict[str, np.ndarray]:
        errors = {} if self.errors is None else vars(self.errors)
        return {"dates": np.array([1 + self.two_dates]), **self.predictor.arrays(), **errors}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], classes: int, grid: Grid) -> EstimatorResponse:
        errors = None
        if "slopes" in arrays:
            errors = Errors(
                checked(arrays, "slopes", "f", classes),
                checked(arrays, "slope_errors", "f", classes, classes),
                checked(arrays, "relative_error", "f", 1),
            )
        return cls(FittedEstimator.from_arrays(arrays, classes), bool(checked(arrays, "dates", "i", 1)[0] == 2), errors)
