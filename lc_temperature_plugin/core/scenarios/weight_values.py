"""What the numbers in a raster of weights are: counts, densities or fill values."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from osgeo import gdal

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

_SQUARE = r"(?:(?:square|sq) ?(?:{0})|(?:{0}) ?(?:-?2|squared|sq|carres?|cuadrados?))"
_AREAS = {  # km² of each unit of area, by its spellings
    _SQUARE.format("km|kilomet(?:er|re|ro)s?") + "|qkm|quadratkilometer": 1.0,
    "ha(?:-1)?|hectares?|hektar": 0.01,
    _SQUARE.format("m|met(?:er|re|ro)s?"): 1e-6,
    _SQUARE.format("mi|miles?"): 2.589988,
    "acres?": 0.00404686,
}
_PER = r"(?:/|\b(?:per|pro|je|par|por)) ?"
_PEOPLE = r"\b(?:people|persons?|inhabitants|inh|hab|ew|pop|population|density|dens) ?"
# "per km2", "people km2" and "km-2", but neither a "km2 grid" nor the people of Ha Noi or of Acre.
_PER_AREA = (
    rf"(?:{_PER}(?:1 ?)?|{_PEOPLE}(?!ha\b|acre)|(?:^|\b1 |{_PEOPLE})(?=\w+-\d$))(?:{{}})\b(?! grid| pixel| cell)"
)
_WORD_KM2 = r"(?:[^\W\d]|\b\d{4})(?<!grid)(?<!cell)(?<!pixel) (?:km ?-?2|qkm|sq ?km)\b(?! grid| pixel| cell)"
_PER_PIXEL = _PER + r"(?:\d+ ?k?m2? )?(?:grid ?)?(?:pixel|cell|square$)|\bppp\b|\bcounts?$"
_PRODUCTS = {r"\bpd \d{4} 1km\b|\bgpw v4 population density\b": 1.0, r"\bpph\b": 0.01}  # WorldPop's and GPW's names
_DENSITY = (
    rf"densit|densid|dichte|dichtheid|(?:\b|pop ?)dens?(?![a-z])|{_PER}(?:\d* ?k?m2?|(?:unit )?area)\b|{_PEOPLE}ha\b"
)


def density_area(raster: Raster, name: str) -> float | None:
    """The km² that each value is a number for, or None if it is a count for its pixel.

    The first of the raster's unit, names and file names that settles this counts.
    """
    unsettled = ""
    for label in _labels(raster):
        text = _plain(label)
        for spellings, km2 in _AREAS.items():
            if re.search(_PER_AREA.format(spellings), text):
                return km2
        for name, km2 in _PRODUCTS.items():
            if re.search(name, text):
                return km2
        if re.search(_WORD_KM2, text) and not re.search(_PER_PIXEL, text):  # people in any language
            return 1.0
        if re.search(_PER_PIXEL, text):
            if not unsettled or "per pixel" in text:
                return None
        elif re.search(_DENSITY, text):
            unsettled = unsettled or label
    if unsettled:
        message = tr(
            "{name} seems to hold densities (“{label}”), but does not say for what area. End its file's name with "
            "_per_km2 or _per_ha or, if it holds a count for each pixel, with _per_pixel."
        )
        raise UserError(message.format(name=name, label=unsettled))
    return None


def _labels(raster: Raster) -> Iterator[str]:
    band = raster.dataset.GetRasterBand(1)
    tags = [*band.GetMetadata().items(), *raster.dataset.GetMetadata().items()]
    yield band.GetUnitType()
    yield from (value for key, value in tags if key.lower() in ("unit", "units"))
    yield band.GetDescription()
    yield from (value for key, value in tags if key.lower() in ("long_name", "standard_name", "netcdf_varname"))
    yield from (Path(file).stem for file in raster.files)


def _plain(label: str) -> str:
    """Lower-case words, with exponents written as in km2 and km-2."""
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", label).lower().translate(str.maketrans("²¹⁻−é", "21--e", "^*{}"))
    return " ".join(re.sub(r"[^\w/-]|_|-(?![12]\b)", " ", text).split())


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
