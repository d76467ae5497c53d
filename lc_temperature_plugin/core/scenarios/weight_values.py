"""What the numbers in a raster of weights are: counts or fill values."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from osgeo import gdal

from ..climate.quantities import unit_of
from ..cover.layer import is_cover_layer
from ..cover.maps import CoverMap
from ..cover.matching import kinds_of
from ..cover.naming import file_labels, names_in
from ..errors import UserError
from ..rasters.georeference import Raster
from ..rasters.grid import Window
from ..text import tr

# Fill values that cannot be counts: GHSL's -200, WorldPop's -99999, rows of nines and the ends of integer types.
CERTAIN_FILLS = np.array([-200, -999, -9999, -99999, -999999, -32767, -32768, -(2**31), 2**31 - 1, 2**32 - 1], "f4")
LEAST_HUGE_FILL = 1e15  # in size: NetCDF's 1e20 and 9.97e36, and the ends of floating-point types
POSSIBLE_FILLS = (9999, 32767, 65535, 99999, 999999)  # doubtful even in one pixel, as is 255 in a raster of bytes
LEAST_FILL = 250  # smaller whole numbers often repeat as counts
OFTEN = 10  # times that the greatest value repeats before it may be any other fill value
FAR = 20  # times the next value: more than between districts that each have one value
SIMILAR = 0.1  # a true count has others within this part of it, and a fill value stands alone
_HEIGHT_UNITS = ("m", "meter")  # not "metre", which GDAL gives any raster with a vertical CRS


def refuse_other_layers(raster: Raster, baseline: CoverMap, name: str) -> None:
    """Land cover, temperatures and elevation stand beside the population in a dialog's list."""
    band = raster.dataset.GetRasterBand(1)
    unit = band.GetUnitType()
    land = set().union(*map(kinds_of, names_in(file_labels(raster, band)).values()))
    is_baseline = raster.source == baseline.source and raster.dataset.RasterCount == 1
    if is_baseline or len(land) > 1 or is_cover_layer(raster.dataset):
        message = tr("{name} is a land-cover map. Choose a raster of counts, such as the people in each pixel.")
    elif unit_of(unit) in ("C", "K") or unit.lower() in _HEIGHT_UNITS:
        message = tr("{name} holds values in {unit}. Choose a raster of counts, such as the people in each pixel.")
    else:
        return
    raise UserError(message.format(name=name, unit=unit))


def read_weights(raster: Raster, window: Window) -> np.ndarray:
    """The first band's values, with NaN for nodata and for fill values that are not marked as such."""
    band = raster.dataset.GetRasterBand(1)
    with np.errstate(over="ignore"):
        values, stored = raster.read_values(band, window), raster.read_raw(band, window).astype("f4")
    values[np.isin(stored, CERTAIN_FILLS) | (np.abs(stored) >= LEAST_HUGE_FILL)] = np.nan
    return values


def require_counts(
    raster: Raster, window: Window, values: np.ndarray, sample: Callable[[], np.ndarray], name: str
) -> None:
    """Refuse `values`, from `read_weights`, of which some are neither counts nor certain to be fill values.

    `sample` gives values from all over the raster, since a window may lie wholly in the fill.
    """
    if (values < 0).any():
        message = tr("{name} holds the value {value:g}, but counts cannot be negative. Mark it as nodata.")
        raise UserError(message.format(name=name, value=np.nanmin(values)))
    band = raster.dataset.GetRasterBand(1)
    stored = raster.read_raw(band, window)[values > 0].astype("f4")
    for fill in (255,) if band.DataType == gdal.GDT_Byte else POSSIBLE_FILLS:
        equal = np.count_nonzero(stored == fill)
        if equal and equal > np.count_nonzero(np.abs(stored - fill) < SIMILAR * fill) - equal:
            raise _doubtful(name, fill)
    if stored.size and stored.max() >= LEAST_FILL and stored.max() % 1 == 0 and _stands_apart(values, sample()):
        raise _doubtful(name, int(stored.max()))


def _stands_apart(values: np.ndarray, sample: np.ndarray) -> bool:
    """Whether the greatest of `values` repeats often, far above all others or above values that hardly repeat."""
    levels, repeats = np.unique(np.append(values[values > 0], sample[sample > 0]), return_counts=True)
    if len(levels) < 2 or levels[-1] > np.nanmax(values) or repeats[-1] < OFTEN:
        return False
    lone_spike = repeats[-1] >= OFTEN * repeats[-OFTEN:-1].max() and levels[-2] < (1 - SIMILAR) * levels[-1]
    return bool(levels[-1] > FAR * levels[-2] or (lone_spike and len(levels) >= OFTEN))


def _doubtful(name: str, value: int) -> UserError:
    message = tr(
        "{name} holds the value {value}, which looks like a fill value and not a count. Mark it as nodata in "
        "the layer's properties, under Transparency."
    )
    return UserError(message.format(name=name, value=value))
