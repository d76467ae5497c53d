"""Rasters of people, weights or costs: the bands that are read, their unit, and the fill values."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from osgeo import gdal

from ..errors import UserError
from ..outputs import PathLike
from ..rasters.georeference import Raster
from ..rasters.grid import Window
from ..text import tr
from .value_units import SCORE, Unit, unit_for

ALL_BANDS = "all"
# Fill values that cannot be true ones: GHSL's -200, WorldPop's -99999, rows of nines and the ends of integer types.
CERTAIN_FILLS = np.array([-200, -999, -9999, -99999, -999999, -32767, -32768, -(2**31), 2**31 - 1, 2**32 - 1], "f4")
LEAST_HUGE_FILL = 1e15  # in size: NetCDF's 1e20 and 9.97e36, and the ends of floating-point types
POSSIBLE_FILLS = np.array([*(10**digits - 1 for digits in range(3, 10)), 32767, 32768, 65534, 65535], "f4")
SIMILAR = 0.1  # a true count has others within this part of it, and a fill value stands alone


class ValueRaster(NamedTuple):
    """A raster with what the user declares of it."""

    source: PathLike
    unit: str = ""  # a `Unit`'s key; empty: the file's own, or else the usual one
    bands: Sequence[str] = ()  # numbers or names, or ALL_BANDS. They are added up


class Parameters(NamedTuple):
    """The ids that messages name."""

    raster: str
    unit: str
    bands: str


def as_declared(given: PathLike | ValueRaster) -> ValueRaster:
    return given if isinstance(given, ValueRaster) else ValueRaster(given)


def chosen_bands(raster: Raster, wanted: Sequence[str], ids: Parameters) -> tuple[int, ...]:
    """Their numbers, from 1."""
    every = map(raster.dataset.GetRasterBand, range(1, raster.dataset.RasterCount + 1))
    names = {
        band.GetBand(): band.GetDescription().strip()
        for band in every
        if band.GetColorInterpretation() != gdal.GCI_AlphaBand
    }
    if list(map(str.lower, wanted)) == [ALL_BANDS] or (len(names) == 1 and not wanted):
        return tuple(names)
    numbers = {name.casefold(): number for number, name in names.items()} | {str(number): number for number in names}
    if wanted and all(each.casefold() in numbers for each in wanted):
        return tuple(sorted({numbers[each.casefold()] for each in wanted}))
    listed = ", ".join(f"{number} ({name})" if name else str(number) for number, name in list(names.items())[:40])
    message = tr("{parameter} has these bands: {bands}.").format(parameter=ids.raster, bands=listed)
    remedy = tr("Set {parameter} to the one to read, or to several or “all” to add them up.")
    raise UserError(f"{message} {remedy.format(parameter=ids.bands)}")


def unit_of_bands(raster: Raster, bands: Sequence[int], declared: str, usual: str, ids: Parameters) -> Unit:
    band = raster.dataset.GetRasterBand(bands[0])
    tags = {key.lower(): value for key, value in (raster.dataset.GetMetadata() | band.GetMetadata()).items()}
    names = [band.GetDescription(), *(tags.get(key, "") for key in ("long_name", "standard_name", "netcdf_varname"))]
    stated = band.GetUnitType() or tags.get("units") or tags.get("unit", "")
    return unit_for(ids.unit, declared, usual, stated, [*names, Path(raster.files[0]).stem])


def bands_text(raster: Raster, bands: Sequence[int]) -> str:
    """The file's name, and the bands if it has several."""
    name = Path(raster.files[0]).name
    if raster.dataset.RasterCount == 1:
        return name
    return tr("{name}, band {bands}").format(name=name, bands=" + ".join(map(str, bands)))


def least_doubted(declared_unit: str) -> float:
    """From where on a possible fill value is asked about. By giving the unit, a user vouches for the small ones."""
    return {"": 0, SCORE: np.inf}.get(declared_unit, 10_000)


def read_sum(
    raster: Raster, bands: Sequence[int], window: Window, ids: Parameters, least_fill: float = np.inf
) -> np.ndarray:
    """(row, column): the bands' sum, with NaN where all are nodata."""
    total = np.full(window[2:], np.nan, "f4")
    for band in map(raster.dataset.GetRasterBand, bands):
        with np.errstate(over="ignore"):
            values, stored = raster.read_values(band, window), raster.read_raw(band, window).astype("f4")
        values[np.isin(stored, CERTAIN_FILLS) | (np.abs(stored) >= LEAST_HUGE_FILL)] = np.nan
        if (values < 0).any():
            message = tr(
                "{parameter} holds the value {value:g}, but it cannot be negative. Mark it as nodata in the layer's "
                "properties, under Transparency."
            )
            raise UserError(message.format(parameter=ids.raster, value=np.nanmin(values)))
        if least_fill < np.inf:
            _refuse_fill(stored[values > 0], band.DataType == gdal.GDT_Byte, least_fill, ids)
        total = values if len(bands) == 1 else np.where(np.isnan(total), values, total + np.nan_to_num(values))
    return total


def _refuse_fill(stored: np.ndarray, in_bytes: bool, least: float, ids: Parameters) -> None:
    greatest = stored.max(initial=0)
    if greatest < least or greatest not in ([255] if in_bytes else POSSIBLE_FILLS):
        return
    if 2 * np.count_nonzero(stored == greatest) > np.count_nonzero(stored > (1 - SIMILAR) * greatest):
        message = tr(
            "{parameter} holds the value {value:.0f}, which looks like a fill value. Mark it as nodata in the "
            "layer's properties, under Transparency."
        ).format(parameter=ids.raster, value=greatest)
        raise UserError(message + " " + tr("If it is a true value, set {parameter}.").format(parameter=ids.unit))
