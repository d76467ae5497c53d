"""The choices that users have about temperature input. Lists of options are only ever appended to."""

from __future__ import annotations

from dataclasses import dataclass

from ..text import tr

MEAN, CHANGE = "mean", "change"
# In both lists the empty key means "from the file".
UNITS = ("", "K", "C", "F", "landsat", "modis")
QUANTITIES = (
    "",
    "air",
    "daytime surface",
    "night-time surface",
    "surface",
    "daily maximum air",
    "daily minimum air",
)


@dataclass(frozen=True)
class TemperatureOptions:
    """What settles how a file is read. An empty value leaves it to the file.

    Parameters:
        units: "K", "C", "F", or "landsat" or "modis" for those products' raw numbers.
        quantity: One of `QUANTITIES`. Daytime or night-time surface takes only the maps of that time of day.
        variable: The variable to read, in a file that has several.
        level: The height or pressure to read, in the file's own unit, or its position from 1.
        scale, offset: Temperature = stored number × scale + offset, in `units`, for every file.
    """

    units: str = ""
    quantity: str = ""
    variable: str = ""
    level: str = ""
    scale: float | None = None
    offset: float | None = None
    band_dates: str = ""  # for files that date none of their maps: a date for each, or "months"


Reading = TemperatureOptions  # the name in the scripts of version 0.2


def unit_labels() -> list[str]:
    return [
        tr("From the file"),
        tr("Kelvin (K)"),
        tr("Celsius (°C)"),
        tr("Fahrenheit (°F)"),
        tr("Landsat Collection 2 raw numbers"),
        tr("MODIS raw numbers"),
    ]


def quantity_labels() -> list[str]:
    return [
        tr("From the file"),
        tr("Air temperature"),
        tr("Daytime surface temperature"),
        tr("Night-time surface temperature"),
        tr("Surface temperature"),
        tr("Daily maximum air temperature"),
        tr("Daily minimum air temperature"),
    ]


def describe_quantity(quantity: str) -> str:
    """A quantity as words in a sentence. One that a file names in its own way is kept as it is."""
    if quantity in QUANTITIES[1:]:
        return quantity_labels()[QUANTITIES.index(quantity)].lower()
    return quantity or tr("temperature")


def temperature_name(quantity: str) -> str:
    """The same, with the word "temperature" in it."""
    text = describe_quantity(quantity)
    return text if text != quantity or "temp" in text.lower() else tr("{kind} temperature").format(kind=text)
