"""Where the sun stands, to within a degree or two."""

from __future__ import annotations

import math

from .calendars import Step

_TILT = 23.44  # degrees
_MARCH_EQUINOX = 80  # day of the year
_YEAR_DAYS = 365.25


def day_of_year(month: int, day: float) -> float:
    """The middle of the month, if `day` is 0."""
    return (month - 1) * _YEAR_DAYS / 12 + (day or 15)


def declination(day: float) -> float:
    """The latitude at which the sun is overhead on a day of the year."""
    return _TILT * math.sin(2 * math.pi * (day - _MARCH_EQUINOX) / _YEAR_DAYS)


def solar_hour(step: Step, longitude: float) -> float | None:
    """The local mean solar time of a step stamped in UTC; None if it has only a date."""
    return (step.day % 1 * 24 + longitude / 15) % 24 if step.day % 1 else None


def is_up(step: Step, hour: float, latitude: float) -> bool:
    place, sun = math.radians(latitude), math.radians(declination(day_of_year(step.months[0], step.day)))
    return math.cos(math.radians(15 * (hour - 12))) > -math.tan(place) * math.tan(sun)
