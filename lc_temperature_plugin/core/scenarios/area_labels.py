"""The area that a number is for, as a unit, a band's name, a file's name or a field's name says."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..errors import UserError
from ..rasters.georeference import Raster

_SQUARE = r"(?:(?:square|sq) ?(?:{0})|(?:{0}) ?(?:-?2|squared|sq|carres?|cuadrados?))"
_AREAS = {  # km² of each unit of area, by its spellings
    _SQUARE.format("km|kilomet(?:er|re|ro)s?") + "|qkm|kmq|quadratkilometer": 1.0,
    "ha(?:-1)?|hectares?|hektar": 0.01,
    _SQUARE.format("m|met(?:er|re|ro)s?") + "|qm|mq|quadratmeter": 1e-6,
    _SQUARE.format("ft|foot|feet"): 9.290304e-8,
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
# As in "pop grid km2" and "per cell of 2,500 m2", but not "cost grid m2" or "cost grid 2025 m2".
_CELL_SIZE = r"\b(?:grid|cell|pixel)s? (?:of )?(?:(?!(?:19|20)\d\d\b)\d[\d ]*(?:sq |square )?[a-z]+2?|km2|ha)$"
_PRODUCTS = {r"\bpd \d{4} 1km\b|\bgpw v4 population density\b": 1.0, r"\bpph\b": 0.01}  # WorldPop's and GPW's names
_DENSITY = (
    r"densit|densid|dichte|dichtheid|(?:\b|pop ?)dens?(?![a-z])"
    rf"|{_PER}(?:\d* ?k?m2?|\d+ ?ha|(?:unit )?area)\b|{_PEOPLE}ha\b"
)


def _stated_area(label: str) -> float | None:
    """The km² in "per hectare" and the like."""
    return next((km2 for units, km2 in _AREAS.items() if re.search(_PER_AREA.format(units), _plain(label))), None)


def closing_area(label: str) -> float | None:
    """Also for "per 100 m²", and a unit that merely ends the label, as in cost_m2.

    A raster of people may name its pixels in that way."""
    text = _plain(label)
    for units, km2 in _AREAS.items():
        if several := re.search(rf"{_PER}(\d+(?: \d{{3}})*) ?(?:{units})\b(?! grid| pixel| cell)", text):
            return int(several[1].replace(" ", "")) * km2
    text = re.sub(_CELL_SIZE, "", text)
    found = (km2 for units, km2 in _AREAS.items() if re.search(rf"{_PER}(?:{units})\b|\b(?:{units})$", text))
    return _stated_area(label) or next(found, None)


def density_area(labels: Iterable[str], refusal: str) -> float | None:
    """The km² that each value is a number for, or None if it is a count. The first label that settles this counts.

    `refusal` has a place for the `{label}` of a density that names no area.
    """
    unsettled = ""
    for label in labels:
        text = _plain(label)
        if km2 := _stated_area(label):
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
        raise UserError(refusal.format(label=unsettled))
    return None


def labels_of_raster(raster: Raster) -> Iterator[str]:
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
