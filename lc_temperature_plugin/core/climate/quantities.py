"""What a variable measures and in which unit, from its name and attributes."""

from __future__ import annotations

import re
from collections.abc import Mapping

from .products import DAY, NIGHT

_DEGREES = r"(?:deg(?:rees?)?|°|º|˚|o)?"
_UNITS = {
    "K": re.compile(rf"{_DEGREES}(?:k|kelvins?)"),
    "C": re.compile(rf"{_DEGREES}(?:c|cel[sc]ius|centigrade|℃)(?:degrees?)?"),
    "F": re.compile(rf"{_DEGREES}(?:f|fahrenheit|℉)"),
}
_NO_UNIT = {"", "1", "none", "unknown", "na", "n/a", "dn", "unitless", "deg", "degree", "degrees"}
_DESCRIPTIONS = ("standard_name", "long_name", "description", "GRIB_COMMENT")
_NOT_THE_TEMPERATURE = re.compile(
    r"dew|wet.?bulb|soil|potential|virtual|apparent|\b(sea|lake|snow|ice|err|error|uncertainty|std|stderr|spread)\b"
    r"|\b(qc|qa|quality|emis|view|range)\b"
)
_SURFACE = re.compile(r"\b(lst|lstday|lstnight|tsk|skt|ts|tskin)\b|skin temp|(?<!near )surface temp|land surface")
_AIR = re.compile(
    r"(air|near surface) temp|\b2 ?m(etre|eter)?\b.*temp|temp.*\b2 ?m\b|\b(t2m?|2t|tas|tg|tavg|tmean|2 htgl tmp)\b"
)
_MAXIMUM = re.compile(r"\b(tasmax|tmax|tx|mx2t|t2max|tmmx)\b|maximum.*temp")
_MINIMUM = re.compile(r"\b(tasmin|tmin|tn|mn2t|t2min|tmmn)\b|minimum.*temp")
SURFACE_AT = {DAY: "daytime surface", NIGHT: "night-time surface", "": "surface"}
_TIMES_OF_DAY = {
    DAY: re.compile(r"(?<!\b\d )(?<!\b1[06] )\b(lst)?day\b|daytime"),  # but not "8 day"
    NIGHT: re.compile(r"\b(lst)?night"),
}


class Quantity(str):
    """What a temperature is of: one of the options' quantities, or a file's own words. Empty if it is not known."""

    @property
    def is_air(self) -> bool:
        return "air" in self.lower()

    @property
    def is_surface(self) -> bool:
        """Whether it is said to be. An unknown quantity is neither this nor air."""
        return "surface" in self.lower() and not self.is_air

    @property
    def time_of_day(self) -> str:
        """DAY, NIGHT or empty."""
        return time_of_day_in(self)

    @property
    def extreme(self) -> str:
        """The word minimum or maximum, if it is a day's."""
        return next((each for each in ("minimum", "maximum") if each in self.lower()), "")


def time_of_day_in(name: str) -> str:
    """DAY or NIGHT, if a name has just one of the words."""
    words = _words(name, {})
    found = [time for time, pattern in _TIMES_OF_DAY.items() if pattern.search(words)]
    return found[0] if len(found) == 1 else ""


def unit_of(tag: str) -> str | None:
    """K, C or F; empty if the tag says nothing; None if it names something else."""
    text = re.sub(r"[\s_.\[\]()-]", "", tag.lower())
    return "" if text in _NO_UNIT else next((unit for unit, form in _UNITS.items() if form.fullmatch(text)), None)


def _words(name: str, attributes: Mapping[str, object]) -> str:
    text = " ".join([name, *(str(attributes.get(key) or "") for key in _DESCRIPTIONS)])
    return re.sub(r"[\W_]+", " ", text.lower())


def quantity_of(name: str, attributes: Mapping[str, object]) -> str:
    """One of the options' quantities; empty if the file does not tell."""
    words = _words(name, attributes)
    if _NOT_THE_TEMPERATURE.search(words):
        return ""
    if _SURFACE.search(words) and "air temp" not in words:
        return SURFACE_AT[time_of_day_in(words)]
    if _MAXIMUM.search(words):
        return "daily maximum air"
    if _MINIMUM.search(words):
        return "daily minimum air"
    return "air" if _AIR.search(words) else ""


def quantity_in_file_name(stem: str) -> str:
    """Names as short as t2 or ts mean too many things in a file's name."""
    return quantity_of(re.sub(r"(?<![a-z\d])(t[2sgxn]|2t)(?![a-z\d])", "", stem.lower()), {})


def temperature_preference(name: str, attributes: Mapping[str, object]) -> int:
    """Air and surface temperatures come before other temperatures, and those before the rest."""
    unit = unit_of(str(attributes.get("units") or ""))
    if unit is None:
        return 0
    return 2 if quantity_of(name, attributes) else int(bool(unit or re.search(r"temp|\btmp\b", name.lower())))


def names_quality(name: str) -> bool:
    return bool(re.search(r"(?<![a-z])(qc|qa)(?![a-z])", name.lower()))
