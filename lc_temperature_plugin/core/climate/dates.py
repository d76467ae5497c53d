"""The side file in which a temperature change keeps the means of its two dates."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from typing import Callable

import numpy as np
from osgeo import gdal

from ..errors import UserError
from ..outputs import DATES_SUFFIX, PathLike
from ..rasters.access import RasterWriter, create_raster, open_raster, read_values
from ..rasters.grid import Grid, Window

DATES = "dates"  # the side file's KIND
_TILE, _TILES_COMPARED = 256, 4
_ROUNDING = 1e-3  # °C


class DateMean:
    """The earlier or the later mean of a change, on its grid. Use it from one thread at a time."""

    def __init__(self, dataset: gdal.Dataset, grid: Grid, bands: range) -> None:
        self.grid, self._dataset, self._bands = grid, dataset, bands

    def read(self, window: Window | None = None) -> np.ndarray:
        """(period, row, column) as float32 °C, with NaN for nodata. The window may overhang."""
        return read_padded(self._read_inside, self.grid, len(self._bands), window)

    def _read_inside(self, window: Window) -> np.ndarray:
        return np.stack([read_values(self._dataset.GetRasterBand(band + 1), window) for band in self._bands])


def read_padded(read: Callable[[Window], np.ndarray], grid: Grid, bands: int, window: Window | None) -> np.ndarray:
    """Float32 (band, row, column) of a window, with NaN where it overhangs. `read` takes one inside the grid."""
    window = window or grid.whole
    values = np.full((bands, window.height, window.width), np.nan, "f4")
    inside = window.clipped(grid.whole)
    if not inside.empty:
        values[(slice(None), *inside.within(window).slices)] = read(inside)
    return values


def create_dates(layer: PathLike, grid: Grid, periods: Sequence[str]) -> AbstractContextManager[RasterWriter]:
    """Beside the staged `layer`: the earlier mean of each period, then the later."""
    bands = [f"{period} {date}" for date in ("before", "after") for period in periods]
    return create_raster(os.fspath(layer) + DATES_SUFFIX, grid, bands, {"KIND": DATES}, unit="°C")


def open_dates(
    files: Sequence[str], grid: Grid, periods: int, change: Callable[[Window], np.ndarray]
) -> tuple[DateMean, DateMean] | None:
    """The means beside one of a layer's `files`, if there are any whose difference is `change`."""
    for file in files:
        with suppress(UserError):  # missing or damaged
            dataset = open_raster(file + DATES_SUFFIX)
            shape = dataset.RasterCount, dataset.RasterYSize, dataset.RasterXSize
            if shape == (2 * periods, grid.height, grid.width):
                earlier, later = (DateMean(dataset, grid, range(first, first + periods)) for first in (0, periods))
                if _differ_by(earlier, later, change):
                    return earlier, later
    return None


def _differ_by(earlier: DateMean, later: DateMean, change: Callable[[Window], np.ndarray]) -> bool:
    tiles, compared = list(earlier.grid.whole.tiles(_TILE, _TILE)), 0
    for index in np.random.default_rng(0).permutation(len(tiles)):
        expected = change(tiles[index])
        known = np.isfinite(expected)
        if known.any():
            found = later.read(tiles[index]) - earlier.read(tiles[index])
            if not np.allclose(found[known], expected[known], 0, _ROUNDING):
                return False
            if (compared := compared + 1) == _TILES_COMPARED:
                break
    return compared > 0
