"""CF time: every calendar, and numbers "since" an epoch as dates."""

from __future__ import annotations

import datetime
import math
import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any, Callable, NamedTuple

from ..errors import UserError
from ..text import tr
from .periods import YEAR, Months, month_range

_LENGTHS = (31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_REFORM = (1582, 10, 15)
_MOST_YEARS = 1_000_000
_LONGEST_MONTHLY_STEP = 45  # days; a longer step covers several months


class Step(NamedTuple):
    """When one map of a series applies. What is not known is None, empty or zero."""

    year: int | None = None
    months: Months = ()
    day: float = 0  # of the month, with the time of day as its fraction
    days: float = 0  # in its months, by its own calendar
    length: float = 0  # in days, between its bounds

    @property
    def instant(self) -> tuple[int | None, Months, float]:
        """Equal for two steps at the same time. Monthly means may be stamped with any day."""
        return self.year, self.months, 0 if self.length >= 28 else round(self.day, 4)

    @property
    def date_text(self) -> str:
        """Such as 2019-07-15, as far as it is known."""
        return "-".join(f"{int(part):02}" for part in (self.year, *self.months[:1], self.day) if part)


class Calendar(NamedTuple):
    """Days are numbered from the start of year 0."""

    leap_rule: str = "none"  # or "julian", "gregorian", or "mixed" for Julian until October 1582
    lengths: tuple[int, ...] = _LENGTHS
    leap_year: int = 0
    leap_month: int = 2

    def _leaps_before(self, year: int) -> int:
        if self.leap_rule == "none":
            return 0
        leaps = (year - self.leap_year % 4 + 3) // 4
        return leaps if self.leap_rule == "julian" else leaps - (year + 99) // 100 + (year + 399) // 400

    def _month_starts(self, year: int) -> list[int]:
        """Thirteen day numbers, the last of them in the next year."""
        lengths = list(self.lengths)
        lengths[self.leap_month - 1] += self._leaps_before(year + 1) - self._leaps_before(year)
        return list(accumulate(lengths, initial=year * sum(self.lengths) + self._leaps_before(year)))

    def day_number(self, year: int, month: int, day: int = 1) -> int:
        """A month beyond 12 runs on into later years."""
        year, month = year + (month - 1) // 12, (month - 1) % 12 + 1
        if self.leap_rule == "mixed" and (year, month, day) < _REFORM:
            return _JULIAN.day_number(year, month, day) - 2
        return _starts(self, year)[month - 1] + day - 1

    def date(self, number: int) -> tuple[int, int, int]:
        if self.leap_rule == "mixed" and number < _REFORM_DAY:
            return _JULIAN.date(number + 2)
        year = math.floor(number / (sum(self.lengths) + self._leaps_before(400) / 400)) + 1
        while _starts(self, year)[0] > number:
            year -= 1
        month = bisect_right(_starts(self, year), number)
        return year, month, number - _starts(self, year)[month - 1] + 1

    def month_length(self, year: int, month: int) -> int:
        return _starts(self, year)[month] - _starts(self, year)[month - 1]

    def has(self, year: int, month: int, day: int) -> bool:
        return 1 <= month <= 12 and 1 <= day <= self.month_length(year, month)

    def months_step(self, year: int | None, months: Months) -> Step:
        """A step that covers whole months."""
        days = sum(self.month_length(1 if year is None else year, month) for month in months)
        return Step(year, months, 0, days, days)

    def stamp(self, time: float, length: float = 0) -> Step:
        """The step at a fractional day number."""
        number, minute = divmod(round(time * 1440), 1440)  # 23:59:59.99 is rounding, and means midnight
        year, month, day = self.date(number)
        return Step(year, (month,), day + minute / 1440, self.month_length(year, month), length)

    def between(self, start: float, end: float) -> Step:
        """The step between two bounds."""
        start, end = sorted((start, end))
        middle = self.stamp((start + end) / 2, end - start)
        if end - start <= _LONGEST_MONTHLY_STEP:
            return middle
        first, last = self.stamp(start + 14), self.stamp(end - 14)
        # Over several years, bounds run from the first year's first month to the last year's last month.
        year = middle.year if end - start < sum(self.lengths) + 14 else None
        return self.months_step(year, month_range(first.months[0], last.months[0]))


_starts = lru_cache(maxsize=1024)(Calendar._month_starts)
GREGORIAN = Calendar("gregorian")
_JULIAN = Calendar("julian")
_REFORM_DAY = GREGORIAN.day_number(*_REFORM)
_CALENDARS = {
    name: calendar
    for names, calendar in (
        (("", "standard", "gregorian", "utc", "tai"), Calendar("mixed")),
        (("prolepticgregorian", "iso8601"), GREGORIAN),
        (("julian",), _JULIAN),
        (("noleap", "365day", "365"), Calendar()),
        (("allleap", "366day", "366"), Calendar(lengths=(31, 29, *_LENGTHS[2:]))),
        (("360day", "360", "uniform30day"), Calendar(lengths=(30,) * 12)),
    )
    for name in names
}
_PER_DAY = {
    name: count
    for names, count in (
        (("week",), 1 / 7),
        (("day", "d"), 1),
        (("hour", "hr", "h"), 24),
        (("minute", "min"), 1440),
        (("second", "sec", "s"), 86400),
        (("millisecond", "msec", "ms"), 86400e3),
        (("microsecond", "us"), 86400e6),
        (("nanosecond", "ns"), 86400e9),
    )
    for name in names
}
_MONTHS_IN = {"month": 1, "mon": 1, "year": 12, "yr": 12, "common_year": 12}
# The time zone is left aside: a month belongs to the file's own clock.
_SINCE = re.compile(
    r"(\w{1,20}) (?:since|after|from|ref) (-?\d{1,6})(?:[-/](\d\d?)(?:[-/](\d\d?))?)?"
    r"(?:[ t_](\d\d?)(?::(\d\d?)(?::(\d\d?(?:\.\d*)?))?)?)? ?(?:z|utc|gmt)? ?(?:[+-]?\d\d?(?::?\d\d)?)?",
    re.ASCII,
)


def step_at(time: datetime.date) -> Step:
    """A datetime without a time zone is in UTC."""
    if not isinstance(time, datetime.datetime):
        return GREGORIAN.stamp(GREGORIAN.day_number(time.year, time.month, time.day))
    utc = time.utctimetuple()
    minutes = max(utc.tm_hour * 60 + utc.tm_min, 1)  # a whole day number means that the hour is unknown
    return GREGORIAN.stamp(GREGORIAN.day_number(utc.tm_year, utc.tm_mon, utc.tm_mday) + minutes / 1440)


def calendar_of(attributes: Mapping[str, Any]) -> Calendar:
    """The calendar that a time variable names, or spells out with month_lengths."""
    name, lengths = str(attributes.get("calendar") or ""), attributes.get("month_lengths")
    if isinstance(lengths, tuple) and len(lengths) == 12 and all(length in range(1, 100) for length in lengths):
        leap_year, leap_month = attributes.get("leap_year"), attributes.get("leap_month", 2)
        if isinstance(leap_year, (int, float)) and math.isfinite(leap_year) and leap_month in range(1, 13):
            return Calendar("julian", tuple(map(int, lengths)), int(leap_year), int(leap_month))
        return Calendar(lengths=tuple(map(int, lengths)))
    calendar = _CALENDARS.get(re.sub(r"[\s_-]", "", name.lower()).removesuffix("s"))
    if calendar is None:
        message = tr("The time axis has the calendar “{name}”, which has no months. Give the file a CF calendar.")
        raise UserError(message.format(name=name))
    return calendar


def is_time_unit(units: str) -> bool:
    return bool(re.search(r"\w\s+(since|after|as\s+%)", units, re.I))


def _clock(units: str, calendar: Calendar) -> Callable[[float], float]:
    """A function from a time axis's values to fractional day numbers."""
    text = " ".join(units.lower().split())
    if text.startswith("day as %y%m%d"):  # CDO's absolute time
        return lambda value: _absolute(calendar, value)
    match = _SINCE.fullmatch(text)
    if match:
        unit = match[1] if match[1] in _PER_DAY else match[1].removesuffix("s")
        year, month, day = (int(part or 1) for part in match.group(2, 3, 4))
        hour, minute, second = (float(part or 0) for part in match.group(5, 6, 7))
        time = (hour + minute / 60 + second / 3600) / 24
        if calendar.has(year, month, day) and time <= 1:
            epoch = calendar.day_number(year, month, day) + time
            if unit in _PER_DAY:
                return lambda value: epoch + value / _PER_DAY[unit]
            if unit in _MONTHS_IN:
                return lambda value: _months_later(calendar, year, month + value * _MONTHS_IN[unit], day + time)
    message = tr("The time axis has the units “{units}”. Give it units such as “days since 2000-01-01”.")
    raise UserError(message.format(units=units))


def _absolute(calendar: Calendar, value: float) -> float:
    year, month, day = int(value) // 10000, int(value) // 100 % 100, int(value) % 100
    return calendar.day_number(year, month, day) + value % 1 if calendar.has(year, month, day) else math.nan


def _months_later(calendar: Calendar, year: int, month: float, day: float) -> float:
    whole = math.floor(month + 1e-3)
    start, end = calendar.day_number(year, whole), calendar.day_number(year, whole + 1)
    return start + min(day - 1, end - start - 0.5) + max(month - whole, 0) * (end - start)


def decode_times(
    values: Sequence[float], units: str, calendar: Calendar, bounds: Sequence[Sequence[float]] | None = None
) -> list[Step]:
    """One step for each value of a time axis, in CF `units`. `bounds` (step, 2) outrank them where they are sound."""
    clock = _clock(units, calendar)

    def day_number(value: float) -> float | None:
        time = clock(value) if abs(value) < 1e19 else math.nan
        return time if abs(time) < _MOST_YEARS * 365 else None

    steps = []
    for index, value in enumerate(values):
        start, end = (None, None) if bounds is None else map(day_number, bounds[index])
        if start is not None and end is not None and start != end:
            steps.append(calendar.between(start, end))
        elif (time := day_number(value)) is not None:
            steps.append(calendar.stamp(time))
        else:
            message = tr("The time axis holds {value}, which is no date in “{units}”. Repair or fetch the file again.")
            raise UserError(message.format(value=value, units=units))
    # The mean of several winters is bounded by a January and a December, like a mean of whole years.
    others = {month for step in steps if step.year is None and step.months != YEAR for month in step.months}
    rest = tuple(month for month in YEAR if month not in others) or YEAR
    return [calendar.months_step(None, rest) if step[:2] == (None, YEAR) else step for step in steps]
