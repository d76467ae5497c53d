"""Reading one window of all that a model learns from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..climate.layer import DateMean, TemperatureLayer
from ..cover.layer import CoverLayer, cover_on
from ..progress import Progress
from ..rasters.access import SURFACE_MODEL_TAG
from ..rasters.georeference import Raster
from ..rasters.grid import Grid, Window
from ..rasters.resample import average_onto
from .data import Predictors
from .methods.contrasts import local_mean

LEAST_VALID = 0.5  # of a cell that must have a temperature

_UNTAGGED_FILLS = (-9999, -99999, -32767, -32768)  # in covariates, such as the voids of an elevation model
# Metres: heights are compared between these two blurs. The first hides a shift between the layers, the second terrain.
NEAR, FAR = 45.0, 135.0


class Maps(NamedTuple):
    """Maps (row, column, ...) of one window."""

    shares: np.ndarray
    change: np.ndarray  # without classes for one date
    temperature: np.ndarray
    dates: np.ndarray  # (row, column, date, period): the means behind a change; without dates if they are not used
    covariates: np.ndarray
    places: np.ndarray
    mapped: np.ndarray

    @property
    def predictors(self) -> Predictors:
        change, (rows, columns) = self.change if self.change.size else None, np.moveaxis(self.places, -1, 0)
        return Predictors(self.shares, change, self.covariates, rows, columns, self.mapped)

    @property
    def by_period(self) -> np.ndarray:
        return np.ascontiguousarray(np.moveaxis(self.temperature, -1, 0))

    @property
    def by_date(self) -> np.ndarray:
        """(date, period, row, column)."""
        return np.moveaxis(self.dates, (0, 1), (2, 3))

    def on_the_ground(self, heights: np.ndarray) -> Maps:
        """With the `heights` (class, covariate) of its land cover taken off the covariates."""
        return self._replace(covariates=self.covariates - self.shares @ heights)

    def of_periods(self, kept: np.ndarray) -> Maps:
        return self._replace(temperature=self.temperature[..., kept], dates=self.dates[..., kept])


@dataclass(frozen=True)
class Inputs:
    cover: CoverLayer
    temperature: TemperatureLayer | None
    covariates: Sequence[Raster]
    periods: tuple[str, ...]
    grid: Grid
    at_centres: bool
    dates: Sequence[DateMean]
    class_heights: np.ndarray | None = None  # see the function of that name

    def read(self, inner: Window, progress: Progress, rim: int = 0) -> Maps | None:
        """With a `rim` of cells that have no temperature. None if no cell has everything."""
        window = inner.grown(rim)
        part, shape = self.grid.part(window), (window.height, window.width)
        temperature = np.zeros((*shape, len(self.periods)), "f4")
        if self.temperature:
            temperature = self._averaged(self.temperature, part, progress)
        temperature[~np.pad(np.ones(inner[2:], bool), rim)] = np.nan
        if np.isnan(temperature).all():
            return None
        cover = cover_on(self.cover, part, progress)
        covariates = np.concatenate(
            [np.zeros((*shape, 0), "f4"), *(_covariate(raster, part, progress) for raster in self.covariates)], axis=-1
        )
        complete = np.isfinite(cover.shares).all(-1) & np.isfinite(covariates).all(-1)
        temperature[~complete[..., None] | ~np.isfinite(temperature)] = np.nan
        if np.isnan(temperature).all():
            return None
        places = np.moveaxis(np.indices(shape, "i4"), 0, -1) + np.array(window[:2], "i4")
        change = np.zeros((*shape, 0), "f4") if cover.change is None else cover.change
        places = places.clip(0, np.array((self.grid.height - 1, self.grid.width - 1), "i4"))
        dates = np.empty((*shape, len(self.dates), len(self.periods)), "f4")
        for index, date in enumerate(self.dates):
            dates[:, :, index] = self._averaged(date, part, progress)
        maps = Maps(cover.shares, change, temperature, dates, covariates, places, cover.mapped)
        return maps if self.class_heights is None else maps.on_the_ground(self.class_heights)

    def _averaged(self, source: TemperatureLayer | DateMean, part: Grid, progress: Progress) -> np.ndarray:
        return np.moveaxis(average_onto(source.read, source.grid, part, LEAST_VALID, self.at_centres, progress), 0, -1)


def _covariate(raster: Raster, grid: Grid, progress: Progress) -> np.ndarray:
    def read(window: Window) -> np.ndarray:
        bands = (raster.dataset.GetRasterBand(index + 1) for index in range(raster.dataset.RasterCount))
        values = np.stack([raster.read_values(band, window) for band in bands])
        return np.where((np.abs(values) < 1e30) & ~np.isin(values, _UNTAGGED_FILLS), values, np.nan)

    return np.moveaxis(average_onto(read, raster.grid, grid, progress=progress), 0, -1)


def class_heights(cells: Maps, covariates: Sequence[Raster], grid: Grid) -> np.ndarray | None:
    """(class, band): the usual step at each class's edges, in the bands that are surface models. None without any.

    Left in, the height of trees would take part of their effect as a covariate's.
    """
    datasets = [raster.dataset for raster in covariates]
    surface = np.array(
        [bool(each.GetMetadataItem(SURFACE_MODEL_TAG)) for each in datasets for _ in range(each.RasterCount)]
    )
    if not surface.any():
        return None
    maps, classes = np.dstack([cells.shares, cells.covariates[..., surface]]), cells.shares.shape[-1]
    known, near = np.isfinite(maps).all(-1), max(NEAR / min(grid.cell_size), 0.5)
    contrasts = (local_mean(maps, known, near) - local_mean(maps, known, near * FAR / NEAR))[known].astype("f8")
    heights = np.zeros((classes, len(surface)), "f4")
    heights[:, surface] = np.linalg.lstsq(contrasts[:, :classes], contrasts[:, classes:], rcond=1e-2)[0]
    return heights
