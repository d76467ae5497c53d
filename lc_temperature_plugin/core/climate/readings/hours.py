"""Which readings a period takes: by the hour or the sun, the month and the day."""

from __future__ import annotations

import re
from datetime import date
from typing import NamedTuple

import numpy as np

from ...errors import UserError
from ...text import tr
from .. import sun
from ..periods import UNDATED, Months, period_name
from .options import PointOptions
from .times import DAY, HOUR, Times

DAYTIME, NIGHT = "Day", "Night"  # names of bands, which are never translated
TWILIGHT = 6.0  # degrees: with the sun nearer to the horizon, a reading is neither of the day nor of the night
NEAR_UTC = 1.5  # hours of solar time: further from Greenwich, hours in UTC are not those that people there mean
_RANGE = re.compile(r"(\d\d?)(?::(\d\d))?h?(?:-(\d\d?)(?::(\d\d))?h?)?")
_CLOCK_CHANGES = 2  # in a year


class Hours(NamedTuple):
    name: str
    minutes: frozenset[int]  # of the day; empty if the sun decides


def parse_hours(text: str) -> list[Hours]:
    """A period for each word or range. Single hours form one, and so do two ranges that meet at midnight,
    unless the ranges divide up the whole day.
    """
    periods: list[Hours] = []
    singles: list[Hours] = []
    for item in re.findall(r"[^\s,;+]+", re.sub(r"\s*(?:[-–—]|\.\.|\bto\b)\s*", "-", text.lower())):
        if item.title() in (DAYTIME, NIGHT):
            periods.append(Hours(item.title(), frozenset()))
        elif item != "and":
            (periods if "-" in item else singles).append(_hours(item, text))
    periods += [_joined(singles)] if singles else []
    midnight = [each for each in periods if (0 in each.minutes) != (24 * 60 - 1 in each.minutes)]
    if len(midnight) == 2 and len(_joined(periods).minutes) < 24 * 60:
        periods = [each for each in periods if each not in midnight] + [_joined(midnight)]
    return list(dict.fromkeys(periods))


def _hours(item: str, text: str) -> Hours:
    found = _RANGE.fullmatch(item)
    if not found or max(int(found[1]), int(found[3] or 0)) > 24 or max(int(found[2] or 0), int(found[4] or 0)) > 59:
        message = tr("HOURS cannot be “{text}”. Write hours as 22-5 or 13:30-16:00, or two periods as day, night.")
        raise UserError(message.format(text=text))
    hour, minute = (found[3], found[4]) if found[3] else (found[1], found[2])
    first = int(found[1]) * 60 + int(found[2] or 0)
    last = min(int(hour) * 60 + int(minute or 59), 24 * 60 - 1) if found[3] else int(hour) * 60 + int(minute or 59)
    return Hours(item.replace("h", ""), frozenset((first + step) % 1440 for step in range((last - first) % 1440 + 1)))


def _joined(parts: list[Hours]) -> Hours:
    return Hours("+".join(each.name for each in parts), frozenset().union(*(each.minutes for each in parts)))


def select(
    times: Times, hours: list[Hours], months: Months, place: tuple[float, float], zone_given: bool
) -> dict[str, np.ndarray]:
    """For each period's name, which of the times it takes. `place` is a longitude and a latitude."""
    chosen, seconds = np.isfinite(times.written), np.nan_to_num(times.written).astype("i8")
    if months:
        if not times.dated:
            raise UserError(tr("MONTHS needs dates, and the readings have none. Set TIME_FIELD, or leave it empty."))
        chosen &= np.isin(times.months, months)
    period = period_name(months) if months else ""
    if not hours:
        return {period or UNDATED: chosen}
    if not times.clocked:
        raise UserError(
            tr("HOURS needs times of day, and none were read. Set TIME_FIELD or TIME_FORMAT, or leave it empty.")
        )
    periods = {}
    for name, minutes in hours:
        if minutes:
            name += " h UTC" if not zone_given and _in_utc(times, place[0]) else " h"
            taken = np.isin(seconds % DAY // 60, list(minutes))
        else:
            taken = _sun_heights(times, *place) * (1 if name == DAYTIME else -1) > TWILIGHT
        periods[f"{period} {name}".strip()] = chosen & taken
    return periods


def _in_utc(times: Times, longitude: float) -> bool:
    """Refuses a clock on which the hours may not be those that the user means."""
    zoned = np.isfinite(times.offsets + times.written)
    offsets = times.offsets[zoned][np.argsort(times.instants[zoned])] / HOUR
    if not len(offsets):
        return False
    changes = _CLOCK_CHANGES * (np.ptp(times.instants[zoned]) // (365 * DAY) + 1)
    if (
        np.ptp(offsets) > 1
        or np.count_nonzero(np.diff(offsets)) > changes
        or (not offsets.all() and abs(longitude) / 15 > NEAR_UTC)
    ):
        message = tr(
            "The times are in UTC or in several time zones, so HOURS could be meant on more than one clock. Set "
            "TIME_ZONE to the one that you mean, such as America/Chicago or UTC."
        )
        raise UserError(message)
    return not offsets.any()


def _sun_heights(times: Times, longitude: float, latitude: float) -> np.ndarray:
    """In degrees."""
    if not (times.zoned and times.dated):
        message = tr(
            "Day and night go by the sun, which needs dates and a time zone. Set TIME_ZONE to that of the times, "
            "such as Europe/Zurich or UTC, or give HOURS on the table's own clock, such as 10-17, 22-4."
        )
        raise UserError(message)
    seconds = np.nan_to_num(times.instants).astype("i8")
    days = seconds.astype("M8[s]").astype("M8[D]")
    overhead = np.radians([sun.declination(day + 1) for day in range(366)])[(days - days.astype("M8[Y]")).astype(int)]
    angle, north = np.radians(seconds % DAY / HOUR * 15 + longitude - 180), np.radians(latitude)
    return np.degrees(np.arcsin(np.sin(north) * np.sin(overhead) + np.cos(north) * np.cos(overhead) * np.cos(angle)))


def on_chosen_days(times: Times, options: PointOptions) -> np.ndarray:
    """Which of the times lie from FIRST_DAY to LAST_DAY, and on none of SKIP_DAYS."""
    days, chosen = np.nan_to_num(times.written) // DAY, np.ones(len(times.written), bool)
    if options.first_day:
        chosen &= days >= _day(options.first_day, "FIRST_DAY", times)
    if options.last_day:
        chosen &= days <= _day(options.last_day, "LAST_DAY", times)
    for item in filter(str.strip, re.split("[,;]", options.skip_days)):
        ends = [_day(each, "SKIP_DAYS", times) for each in re.split(r"\.\.|\bto\b|–", item)]
        chosen &= (days < min(ends)) | (days > max(ends))
    return chosen


def _day(text: str, parameter: str, times: Times) -> int:
    """From 1970."""
    if not times.dated:
        message = tr("{parameter} needs dates, and the readings have none. Set TIME_FIELD, or leave it empty.")
        raise UserError(message.format(parameter=parameter))
    try:
        return (date.fromisoformat(text.strip().removesuffix("T00:00:00")) - date(1970, 1, 1)).days
    except ValueError:
        message = tr("{parameter} cannot be “{text}”. Write a day as 2024-07-31.")
        raise UserError(message.format(parameter=parameter, text=text.strip())) from None


def day_text(day: float) -> str:
    return str(np.datetime64(int(day), "D"))
