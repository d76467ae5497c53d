"""Dates in band descriptions and file names."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from .calendars import GREGORIAN, Calendar, Step
from .periods import SEASONS, YEAR, month_number, month_range, read_months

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
    if named.year is not None:  # the months of a year, or the days of a year or a month
        months = named.months or YEAR
        days = GREGORIAN.months_step(named.year, months).days
        if len(steps) == 12 and months == YEAR:
            return [GREGORIAN.months_step(named.year, (month,)) for month in YEAR]
        if len(steps) == days and not named.day and (len(months) == 1 or months == YEAR):
            first = GREGORIAN.day_number(named.year, months[0])
            return [GREGORIAN.stamp(first + index, 1) for index in range(len(steps))]
    return steps
