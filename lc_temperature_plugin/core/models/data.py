"""The cells that a model learns from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..cover.legend import Legend
from ..rasters.grid import Grid

MAX_PERIODS = 12


@dataclass(frozen=True)
class Predictors:
    """What may explain temperature, as maps (row, column, ...) of the whole grid or of a mosaic of sampled blocks."""

    shares: np.ndarray  # (row, column, class) at the only or the earlier date; NaN where unmapped
    change: np.ndarray | None  # (row, column, class), as the cover layer stores it
    covariates: np.ndarray  # (row, column, covariate); NaN where missing
    rows: np.ndarray  # (row, column): where each cell lies on the model's grid
    columns: np.ndarray
    mapped: np.ndarray | None = None  # (row, column): the part of each cell with land cover, if not all

    @property
    def features(self) -> np.ndarray:
        """The share differences for two dates, the shares for one."""
        return self.shares if self.change is None else self.change


@dataclass(frozen=True)
class Observations:
    """What was measured, in the cells of the predictors."""

    periods: tuple[str, ...]
    quantity: str
    temperature: np.ndarray  # (period, row, column) in °C; NaN where it or any predictor is missing
    footprint: float | None = None  # metres that the sensor resolves, if its product is known
    # For each period, the relative standard error of its contrasts that is due to having few scenes.
    contrast_errors: tuple[float, ...] = ()

    @cached_property
    def known(self) -> np.ndarray:
        """Cells with a temperature in some period."""
        return np.isfinite(self.temperature).any(0)


@dataclass(frozen=True)
class TrainingData:
    legend: Legend
    grid: Grid  # the model's
    predictors: Predictors
    observed: Observations
    notes: tuple[str, ...] = ()  # what was done to the input, for the log and the report
    inputs: Mapping[str, str] = field(default_factory=dict)  # file names, by parameter

    @property
    def two_dates(self) -> bool:
        return self.predictors.change is not None
