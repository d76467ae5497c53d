"""The cells that a model learns from."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Callable, NamedTuple

import numpy as np

from ..climate.quantities import Quantity
from ..cover.legend import Legend
from ..progress import Progress
from ..rasters.grid import Grid, Window
from ..rasters.provenance import Provenance

MAX_PERIODS = 12
SMALL_PIXEL = 400.0  # m: finer pixels see mixed land as edges, where a curve would describe the map's errors


def is_fine_sensor(quantity: str, pixel: float) -> bool:
    """Whether temperatures with pixels of so many metres show single woods and lakes, as Landsat's do."""
    return not Quantity(quantity).is_air and pixel < SMALL_PIXEL


@dataclass(frozen=True)
class Predictors:
    """What may explain temperature, as maps (row, column, ...) of the whole grid or of a mosaic of sampled blocks."""

    shares: np.ndarray  # (row, column, class) at the only or the earlier date; NaN where unmapped
    change: np.ndarray | None  # (row, column, class), as the cover layer stores it
    covariates: np.ndarray  # (row, column, covariate); NaN where missing
    rows: np.ndarray  # (row, column): where each cell lies on the training data's grid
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
    # For each period, the relative standard error of its contrasts that is due to few scenes or false change.
    contrast_errors: tuple[float, ...] = ()
    pixel: float | None = None  # metres along the measured pixels, which may be finer than the cells

    @cached_property
    def known(self) -> np.ndarray:
        """Cells with a temperature in some period."""
        return np.isfinite(self.temperature).any(0)


class Tile(NamedTuple):
    """A part of the training data's grid. Its rim has land cover but no temperature."""

    window: Window
    predictors: Predictors
    temperature: np.ndarray  # (period, row, column)
    dates: np.ndarray  # (date, period, row, column): the means behind a change, if they are used


# Reads a whole grid in tiles whose corners, with and without the rim, lie at multiples of some number of cells.
Tiles = Callable[[int, Progress], Iterator[Tile]]


@dataclass(frozen=True)
class TrainingData:
    legend: Legend
    grid: Grid  # of the cells that are fitted
    predictors: Predictors
    observed: Observations
    notes: tuple[str, ...] = ()  # what was done to the input, for the log and the report
    inputs: Mapping[str, str] = field(default_factory=dict)  # file names, by parameter
    tiles: Tiles | None = None  # if the maps are a sample
    credits: tuple[str, ...] = ()  # of the inputs
    finer_grid: Grid | None = None  # if the model answers on smaller cells: with the same corner, and dividing `grid`'s
    class_contrasts: np.ndarray | None = None  # see `Trace`; only if a change was checked against both dates
    measured_cover: np.ndarray | None = None  # see `SiteVariation.cover`; only if anomalies can be kept
    provenance: Mapping[str, Provenance] = field(default_factory=dict)  # of the "cover" and the "temperature"

    @property
    def model_grid(self) -> Grid:
        return self.finer_grid or self.grid

    @property
    def subdivision(self) -> int:
        """The model's cells along the side of a fitted one."""
        return round(self.grid.cell_size[0] / self.model_grid.cell_size[0])

    @property
    def fine_sensor(self) -> bool:
        """The sensor's own pixels decide, so that the user's choice of cells does not."""
        cell = math.sqrt(math.prod(self.grid.cell_size))
        return is_fine_sensor(self.observed.quantity, min(cell, self.observed.pixel or cell))

    def model_cells(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows and columns on the model's grid of the middles of some `cells`, which index the flattened maps."""
        rows, columns = (
            np.minimum(places.ravel()[cells] * self.subdivision + self.subdivision // 2, size - 1)
            for places, size in zip((self.predictors.rows, self.predictors.columns), self.model_grid.whole[2:])
        )
        return rows, columns

    @property
    def two_dates(self) -> bool:
        return self.predictors.change is not None
