"""Dates: every CF calendar, numbers "since" an epoch, and dates in band descriptions and file names."""

from __future__ import annotations

import datetime
import math
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from pathlib import PurePath
from typing import Any, Callable, NamedTuple

from ..errors import UserError
from ..text import tr
from .periods import SEASONS, YEAR, Months, month_number, month_range, period_name, read_months

_LENGTHS = (31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_REFORM = (1582, 10, 15)
_MOST_YEARS = 1_000_000
_LONGEST_MONTHLY_STEP = 45  # days; a longer step covers several months
_YEAR = r"(?P<year>(?:18[5-9]|19\d|2[0-2]\d)\d)"
_MONTH = r"(?P<month>0[1-9]|1[0-2])"
_WORD = (
    r"(?<![a-z])(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?![a-z])"
)
# Without a T, only a whole time or one with a colon is told from a second date or a serial number.
_BEFORE_CLOCK = r"(?:[-_ ]?t|[-_ .](?=\d{6}(?!\d)|\d\d[-_.]\d\d[-_.]\d\d(?!\d)|\d\d[:h]\d\d))?"
_CLOCK = (
    rf"(?:{_BEFORE_CLOCK}(?P<hour>[01]\d|2[0-3])(?P<tick>[-_:.h]?)(?P<minute>[0-5]\d)(?:(?P=tick)[0-5]\d)?"
    r"|t?(?:\d\d){1,3})?"
)
# From the most to the least telling. The first that matches dates the text.
_PATTERNS = [
    re.compile(rf"(?<!\d){pattern}(?!\d)", re.ASCII)
    for pattern in (
        # MODIS, ECOSTRESS and early Landsat
        rf"(?:(?<![a-z])a|doy|l[cetom]\d{{7}}){_YEAR}(?P<ordinal>\d{{3}}){_CLOCK}",
        rf"(?P<year>\d{{4}})-{_MONTH}-(?P<day>\d\d)[t_ ](?P<hour>\d\d):(?P<minute>\d\d):\d\d",  # any model year
        rf"{_YEAR}(?P<mark>[-_./]?){_MONTH}(?P=mark)(?P<day>\d\d){_CLOCK}",
        rf"{_YEAR}(?P<mark>[-_./])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)(?![a-z])",
        rf"(?P<day>\d\d?)[-_ ]?{_WORD}[-_ ]?{_YEAR}",
        rf"{_WORD} (?P<day>\d\d?),? {_YEAR}",
        rf"(?P<day>\d\d?)\.(?P<month>\d\d?)\.{_YEAR}",
        rf"(?<![a-z])(?P<either>\d\d?)(?P<mark>[-_/])(?P<other>\d\d?)(?P=mark){_YEAR}",
        rf"{_YEAR}[-_]?(?P<ordinal>\d{{3}})(?![a-z])",
        rf"{_YEAR}[-_./m]?{_MONTH}(?!k?m(?![a-z]))",
        rf"{_YEAR}[-_](?P<month>[1-9])(?![a-z])",
        rf"(?<![a-z]){_MONTH}[-_./]{_YEAR}(?![-_]\d{{4}})",
    )
]
_LONE_YEAR = re.compile(rf"(?<!\d){_YEAR}(?!\d|k?m(?![a-z]))", re.ASCII)
_MONTH_WORD = re.compile(_WORD)
_QUARTERS = "|".join(name.lower() for name, months in SEASONS.items() if months != YEAR)
_SEASON = re.compile(rf"(?<![a-z])({_QUARTERS}|jjas|djfm|mjjas|annual)(?![a-z])")
_NUMBERED_MONTH = re.compile(rf"(?:tavg|tmean|tmin|tmax|tas|tasmin|tasmax|month)_?{_MONTH}(?!\d)")  # WorldClim, CHELSA
_COORDINATE = re.compile(r"(?<![a-z\d.])\d{1,3}\.\d{3,}(?=[_ ,-])")
_LANDSAT = re.compile(r"(?<![a-z])l[cetom]0?[4-9](?:_|\d{13})")
LANDSAT_NAME = rf"{_LANDSAT.pattern}|landsat|(?<![a-z])st_b(10|6)(?!\d)"
_LONGEST_LABEL = 300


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


def _date(found: dict[str, str], calendar: Calendar) -> tuple[float, float] | None:
    """The first day number of what a pattern found, and the one after its last."""
    year, hour, minute = (int(found.get(part) or 0) for part in ("year", "hour", "minute"))
    time = hour / 24 + minute / 1440 if hour < 24 and minute < 60 else 0
    if "ordinal" in found:
        start = calendar.day_number(year, 1) + int(found["ordinal"]) - 1
        return (start + time, start + 1) if calendar.date(start)[0] == year else None
    if "either" in found:
        month, day = sorted((int(found["either"]), int(found["other"])))
        if month != day <= 12:  # day and month could be in either order
            return None
    else:
        month, day = month_number(found["month"]) or 0, int(found.get("day", 1))
    if not calendar.has(year, month, day):
        return None
    start = calendar.day_number(year, month, day)
    if "day" not in found and "either" not in found:
        return start, calendar.day_number(year, month + 1)
    return start + time, start + 1


def _dates(text: str, pattern: re.Pattern[str], calendar: Calendar) -> Iterator[tuple[re.Match[str], float, float]]:
    for match in pattern.finditer(text):
        if date := _date(match.groupdict(), calendar):
            yield (match, *date)


def read_label(label: str, calendar: Calendar = GREGORIAN) -> tuple[Step, str]:
    """The time that a label names, as far as it does, and the text after that."""
    text = _COORDINATE.sub("", label.strip().lower()[:_LONGEST_LABEL])
    for pattern in _PATTERNS:
        dates = list(_dates(text, pattern, calendar))
        if not dates:
            if "either" in pattern.groupindex and pattern.search(text):
                break
            continue
        (match, start, end), (last, _, last_end) = dates[0], dates[:2][-1]
        joined = re.fullmatch(r"[-_ –]+(to[-_ ]+)?", text[match.end() : last.start()])
        if joined and last_end > end and not _LANDSAT.search(text):  # Landsat's second date is of its processing
            return calendar.between(start, last_end), text[last.end() :]
        step = calendar.stamp(start)
        return (calendar.months_step(step.year, step.months) if end - start > 1 else step), text[match.end() :]
    return _read_words(text, calendar)


def _read_words(text: str, calendar: Calendar) -> tuple[Step, str]:
    years = list(_LONE_YEAR.finditer(text))
    year = int(years[0]["year"]) if len({match["year"] for match in years}) == 1 else None
    words = list(_MONTH_WORD.finditer(text)) or list(_NUMBERED_MONTH.finditer(text))
    numbers = [month_number(match["month"]) or 1 for match in words]
    if text == "year":
        return calendar.months_step(None, YEAR), ""
    if season := _SEASON.search(text):
        words, months = [season], read_months(season[1]) or ()
    elif "+" in text and words:
        months = read_months(text) or ()
    else:
        months = month_range(numbers[0], numbers[-1]) if 0 < len(numbers) <= 2 else ()
    return calendar.months_step(year, months), text[max((match.end() for match in years + words), default=0) :]


def date_bands(descriptions: Sequence[str], path: str) -> list[Step]:
    """A step for each band, from its description or else from the file's name."""
    named = read_label(PurePath(path).stem)[0]
    steps = [read_label(description)[0] for description in descriptions]
    if all(step.months for step in steps):
        return [GREGORIAN.months_step(named.year, step.months) if step.year is None else step for step in steps]
    if len(steps) == 1:
        return [named if named.months or steps[0].year is None else steps[0]]
    if any(step.year is not None or step.months for step in steps):
        return steps
    if named.year is not None:  # the days of a year or a month. Twelve maps may be months or scenes
        months = named.months or YEAR
        days = GREGORIAN.months_step(named.year, months).days
        if len(steps) == days and not named.day and (len(months) == 1 or months == YEAR):
            first = GREGORIAN.day_number(named.year, months[0])
            return [GREGORIAN.stamp(first + index, 1) for index in range(len(steps))]
    return steps


def declared_dates(text: str, count: int, path: str) -> list[Step]:
    """A step for each of a file's undated maps, from BAND_DATES. Months take their year from the file's name."""
    labels = [period_name((month,)) for month in YEAR] if text.lower() == "months" else re.split(r"[,;]\s*", text)
    steps = date_bands(labels, path)
    if len(steps) != count or not all(step.months for step in steps):
        message = tr(
            "{path} has {count} maps without a date. BAND_DATES takes a date for each, as in “2019-06-14, 2019-07-02”, "
            "or “months” for January to December."
        )
        raise UserError(message.format(path=path, count=count))
    return steps
