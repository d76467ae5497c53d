"""When readings were taken. What could be read in two ways is refused."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from ...errors import UserError
from ...tables.table import field_key, number_in, text_of
from ...text import tr
from ..periods import month_number
from .options import DATE_ORDERS

DAY, HOUR = 86400, 3600
_EPOCH = datetime(1970, 1, 1)
_STAMP = re.compile(
    r"(?:[a-z]{3,9},?\s(?=\d+[-/. ]\w+[-/. ]\d{4}))?"  # a weekday
    r"(?P<date>\d{8}|\d{5,6}(?=\s|$)|\w{1,9}[-/. ]+\w{1,9}[-/., ]+(?:\d{4}|\d\d?)(?![\d:]))?"
    r"[t_,\s]*(?P<clock>\d\d?[:.h]?\d\d.*|\d\d? ?[ap]m|(?<=[t\s])\d\d?)?"
)
_CLOCK = re.compile(r"(\d\d?)(?:[:.h]?(\d\d)(?:[:.]?(\d\d(?:[.,]\d+)?))?)?\s*([ap]\.?m\.?)?\s*(.*)")
_OFFSET = re.compile(r"(?:z|utc|gmt)?\s*(?:([-+])(\d\d?)(?::?(\d\d))?)?")
# Only those that mean one zone: CST, IST and BST do not.
_ZONES = {"wet": "+0", "west": "+1", "cet": "+1", "mez": "+1", "cest": "+2", "mesz": "+2", "eet": "+2", "eest": "+3"}
_ZONES |= {"edt": "-4", "est": "-5", "cdt": "-5", "mdt": "-6", "mst": "-7", "pdt": "-7", "pst": "-8", "zulu": "z"}
_WITH_SUMMER_TIME = ("wet", "cet", "eet")  # as a TIME_ZONE
NAMED_ZONE = re.compile(
    r"(?:Africa|America|Asia|Atlantic|Australia|Europe|Pacific|Etc|US)/[\w/+-]+"
    r"|(?:utc|gmt)(?:[\s_]*[-+−–]?\s*\d+(?:[:.]\d+)?| \w+ time)?",
    re.I,
)
# Also what only looks like a zone, such as BST or Eastern Daylight Time.
ZONE_IN_HEADING = re.compile(
    rf"{NAMED_ZONE.pattern}|(?<![a-z])(?:{'|'.join(_ZONES)})(?![a-z])|[-+]\d\d:?\d\d\b"
    r"|(?<=[(\[])(?:z|[-+]\d\d?|\w[\w ]* (?:standard|daylight|summer) time)(?=[)\]])"
    r"|(?-i:(?<=[a-z(\[/ _])[A-Z]{1,2}[SD]T(?=[)\]/ ]|$))",
    re.I,
)
_NO_DATE = re.compile(r"^1899.12.3\d[ T]")  # a spreadsheet's, before a time of day
_DIGIT = re.compile(r"\d")
_MONTH, _DAY, _HOUR = "(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])", r"([01]\d|2[0-4])"
_LIKE_UNIX_TIME = re.compile(  # ten digits, in any order of day and month
    rf"(\d\d{_MONTH}{_DAY}|({_DAY}{_MONTH}|{_MONTH}{_DAY})\d\d){_HOUR}[0-5]\d|({_DAY}{_MONTH}|{_MONTH}{_DAY})20\d\d{_HOUR}"
)
_BEYOND_CHANCE = 10  # Unix times that all look like dates
_SCATTERED = 10  # times as long a span of days makes an order of day, month and year doubtful
_SPREADSHEET_DAYS, _SPREADSHEET_EPOCH = (29_000, 73_000), 25_569  # 1979 to 2099; the number of 1 January 1970


@dataclass(frozen=True)
class Times:
    """Arrays (time,) of each distinct time. `instants` are seconds from 1970 in UTC, and `months` count from 1."""

    written: np.ndarray  # seconds from 1970 on the table's own clock; NaN if it is missing
    offsets: np.ndarray  # seconds by which that clock is ahead of UTC; NaN if it is not stated
    dated: bool
    clocked: bool  # with neither, they are mere numbers that put readings in order

    @property
    def instants(self) -> np.ndarray:
        return self.written - np.nan_to_num(self.offsets)

    @property
    def months(self) -> np.ndarray:
        return np.nan_to_num(self.written).astype("i8").astype("M8[s]").astype("M8[M]").astype(int) % 12 + 1

    @property
    def zoned(self) -> bool:
        return bool(np.isfinite(self.offsets).any())

    def in_zone(self, zone: tzinfo) -> Times:
        """On that zone's clock. Times without a zone of their own are taken to be in it."""
        if not (self.dated and self.clocked):
            return self
        stated, seconds = np.isfinite(self.offsets), np.nan_to_num(self.instants)
        keys, index = np.unique(seconds // 900 * 2 + stated, return_inverse=True)  # zones change on a quarter hour
        moments = ((_EPOCH + timedelta(seconds=key // 2 * 900), key % 2) for key in keys.tolist())
        local = (
            at.replace(tzinfo=timezone.utc).astimezone(zone) if utc else at.replace(tzinfo=zone) for at, utc in moments
        )
        offsets = np.array([(at.utcoffset() or timedelta()).total_seconds() for at in local])[index]
        return Times(np.where(stated, self.instants + offsets, self.written), offsets, True, True)


def heading_offset(heading: str) -> float | None:
    """Seconds by which the clock is ahead of UTC, if a heading names one zone, as "Date Time, GMT+02:00" does."""
    offsets = {_offset("".join(each.lower().split())) for each in ZONE_IN_HEADING.findall(heading)}
    return offsets.pop() if len(offsets) == 1 else None


def parse_zone(text: str, parameter: str = "TIME_ZONE") -> tzinfo:
    if (key := text.strip().lower()) not in _WITH_SUMMER_TIME and (offset := _offset(key)) is not None:
        return timezone(timedelta(seconds=offset))
    try:
        return ZoneInfo(text.strip())
    except (KeyError, ValueError, OSError):
        message = tr("{parameter} “{text}” is not known here. Write it as Europe/Zurich, as UTC or as UTC+2.")
        raise UserError(message.format(parameter=parameter, text=text)) from None


def _offset(text: str) -> float | None:
    found = _OFFSET.fullmatch(_ZONES.get(text, text).replace("−", "-").replace("–", "-"))
    if not (text and found) or int(found[2] or 0) > 14:
        return None
    return (int(found[2] or 0) * HOUR + int(found[3] or 0) * 60) * (-1 if found[1] == "-" else 1)


def read_times(
    cells: Sequence[object],
    field: str,
    order: str = "",
    zone: tzinfo | None = None,
    time_format: str = "",
    offsets: np.ndarray | float = math.nan,
    hints: Iterable[str] = (),
) -> Times:
    """`order` is one of DATE_ORDERS. `offsets` are those that the cells' headings state, or NaN.

    `hints` are zones that the table mentions. Unless `zone` agrees with each, the user is asked.
    """
    if order not in DATE_ORDERS:
        raise UserError(tr("DATE_ORDER cannot be “{order}”. Choose day, month or year.").format(order=order))
    texts = [text_of(cell).lower().lstrip("'") for cell in cells]
    texts = [text if _DIGIT.search(text) else "" for text in texts]  # such as "NA", or "Mean" below a table
    if not any(texts):
        raise UserError(tr("The field {field} holds no times. Check TIME_FIELD.").format(field=field))
    if time_format:
        times = _from_format(texts, field, time_format)
    elif _compact(texts):
        times = _from_stamps([text + "00" * (len(text) == 10) for text in texts], field, order)
    elif len(texts) > _BEYOND_CHANCE and all(_LIKE_UNIX_TIME.fullmatch(text.zfill(10)) for text in texts if text):
        raise _unreadable(next(filter(None, texts)), field)
    elif all(number_in(text) == number_in(text) for text in texts if text):
        times = _from_numbers(np.array([number_in(text) for text in texts]), field)
    else:
        times = _from_stamps(texts, field, order)
    if times.clocked:
        times = replace(times, offsets=np.where(np.isnan(times.offsets), offsets, times.offsets))
    if zone:
        for hint in hints:
            _require_agreement(times, zone, hint, field)
        return times.in_zone(zone)
    if times.zoned and np.isnan(times.offsets[np.isfinite(times.written)]).any():
        message = tr(
            "Some times in {field} state their time zone, and some do not. Set READINGS_ZONE to that of the latter."
        )
        raise UserError(message.format(field=field))
    return times


def _require_agreement(times: Times, zone: tzinfo, hint: str, field: str) -> None:
    if not (times.dated and times.clocked and np.isnan(times.offsets[np.isfinite(times.written)]).any()):
        return
    with suppress(UserError):
        other = times.in_zone(parse_zone(hint))
        if np.array_equal(other.instants, times.in_zone(zone).instants, equal_nan=True):
            return
    message = tr(
        "The times in {field} may be in {hint}, and not in TIME_ZONE. Set READINGS_ZONE to the zone that they are in, "
        "such as UTC, UTC-6 or Europe/London."
    )
    raise UserError(message.format(field=field, hint=hint))


def clock_texts(cells: Sequence[object]) -> dict[str, str]:
    """Times of day by their text, without blanks.

    Mere numbers are parts of a day, hours, a logger's 30, 100 and 130 for 01:30, or a GPS's 13000.
    """
    numbers = {text: number_in(text) for text in map(text_of, cells) if _DIGIT.search(text)}
    gps = [re.fullmatch(r"(\d{1,6})([.,]\d+)?", text) for text in numbers]
    if all(gps) and any(found and len(found[1]) > 4 for found in gps):
        return {found[0]: found[1].zfill(6) + (found[2] or "") for found in gps if found}
    if not (numbers and all(re.fullmatch(r"\d{1,4}|0[.,]\d+", text) for text in numbers)):
        return {text: f"{text}:00" if len(text) < 3 else _NO_DATE.sub("", text) for text in numbers}
    if any(number % 1 for number in numbers.values()) and max(numbers.values()) <= 1:
        seconds = {text: round(number * DAY) for text, number in numbers.items()}
        return {text: f"{at // HOUR}:{at // 60 % 60:02}:{at % 60:02}" for text, at in seconds.items()}
    minutes = max(numbers.values()) > 24 or any(len(text) == 4 for text in numbers)
    return {text: text.zfill(4) if minutes else f"{text}:00" for text in numbers}


def _compact(texts: Sequence[str]) -> bool:
    """Such as 20230515, 2023051514 and 202305151430."""
    pattern = re.compile(r"(19[7-9]|20\d)\d(0[1-9]|1[0-2])([0-2]\d|3[01])(\d\d){0,3}")
    return all(pattern.fullmatch(text) for text in texts if text)


def _from_numbers(numbers: np.ndarray, field: str) -> Times:
    known, unstated = numbers[np.isfinite(numbers)], np.full(len(numbers), np.nan)
    for unit in 1, 1e3:  # Unix time
        if known.min() > 3e8 * unit and known.max() < 4e9 * unit:
            return Times(numbers / unit, np.zeros(len(numbers)), True, True)
    if re.search("hour|stunde|heure|hora|^h$|^hr$", field_key(field)) and known.min() >= 0 and known.max() <= 24:
        return Times(numbers * HOUR, unstated, False, True)
    if known.min() > _SPREADSHEET_DAYS[0] and known.max() < _SPREADSHEET_DAYS[1] and "sec" not in field.lower():
        return Times(np.round((numbers - _SPREADSHEET_EPOCH) * DAY), unstated, True, bool((known % 1).any()))
    return Times(numbers, unstated, False, False)


def _unreadable(text: str, field: str) -> UserError:
    message = tr(
        "“{text}” in {field} cannot be read as a time. Set TIME_FORMAT to how the times are written, such as "
        "%d.%m.%Y %H:%M for 31.07.2024 14:30, or check DATE_ORDER."
    )
    return UserError(message.format(text=text[:60], field=field))


def _from_format(texts: Sequence[str], field: str, time_format: str) -> Times:
    written, offsets = np.full((2, len(texts)), np.nan)
    # Spreadsheets drop leading zeros, without which 13000 would be 13:00:00.
    widths = [_width(part) for part in time_format.split()]
    for index, text in enumerate(texts):
        if len(words := text.split()) == len(widths):
            text = " ".join(word.zfill(width) if word.isdecimal() else word for word, width in zip(words, widths))
        if text:
            try:
                moment = datetime.strptime(text.upper(), time_format)
            except (ValueError, re.error):
                message = tr("“{text}” in {field} is not written as TIME_FORMAT says ({format}). Check both.")
                raise UserError(message.format(text=text[:60], field=field, format=time_format)) from None
            written[index] = (moment.replace(tzinfo=None) - _EPOCH).total_seconds()
            offsets[index] = math.nan if (offset := moment.utcoffset()) is None else offset.total_seconds()
    dated, clocked = (bool(re.search(f"%[{letters}]", time_format)) for letters in ("djxc", "HIXc"))
    return Times(written if dated else written % DAY, offsets, dated, clocked)


def _width(part: str) -> int:
    """The digits of a format such as %d%m%y. 0 for any other."""
    return len(part) + 2 * part.count("Y") + part.count("j") if re.fullmatch("(%[YymdjHMS])+", part) else 0


def _from_stamps(texts: Sequence[str], field: str, order: str) -> Times:
    days: dict[str, int] = {"": 0}
    day_codes, clocks = np.zeros(len(texts), int), np.full((len(texts), 2), np.nan)
    for index, text in enumerate(texts):
        found = _STAMP.fullmatch(text)
        if not found or (clock := _clock(found["clock"] or "")) is None:
            raise _unreadable(text, field)
        day_codes[index], clocks[index] = days.setdefault(found["date"] or "", len(days)), clock
    dated, clocked = len(days) > 1, bool(np.isfinite(clocks[:, 0]).any())
    seconds = np.array([np.nan, *_days(list(days)[1:], field, order)])[day_codes] * DAY if dated else 0 * clocks[:, 0]
    # Spreadsheets write midnight as a bare date, and databases write a bare date as midnight.
    clocked = clocked and bool(np.nan_to_num(clocks[:, 0]).any() or not dated)
    offsets = clocks[:, 1] if clocked else np.full(len(texts), np.nan)
    return Times(seconds + np.nan_to_num(clocks[:, 0]), offsets, dated, clocked)


@lru_cache(maxsize=2**17)
def _clock(text: str) -> tuple[float, float] | None:
    """Seconds since midnight, and the zone's offset."""
    if not text:
        return math.nan, math.nan
    found = _CLOCK.fullmatch(text)
    if not found or (offset := _offset(found[5]) if found[5] else math.nan) is None:
        return None
    hour, minute, second = int(found[1]), int(found[2] or 0), float((found[3] or "0").replace(",", "."))
    if hour > (12 if found[4] else 24) or minute > 59 or second >= 61:
        return None
    return (hour % 12 + 12 * (found[4][0] == "p") if found[4] else hour) * HOUR + minute * 60 + second, offset


def _days(texts: Sequence[str], field: str, order: str) -> list[int]:
    """Days from 1970. One order of day, month and year must fit all the dates that do not show their own."""
    parts = list(map(_date_parts, texts))
    by_order = {each: [_day(words, each) for words in parts] for each in ([order] if order else DATE_ORDERS[1:])}
    fitting = {each: [day or 0 for day in days] for each, days in by_order.items() if None not in days}
    if not fitting:
        if all(text.isdecimal() and _SPREADSHEET_DAYS[0] < int(text) < _SPREADSHEET_DAYS[1] for text in texts):
            return [int(text) - _SPREADSHEET_EPOCH for text in texts]
        closest = min(by_order.values(), key=lambda days: days.count(None))
        raise _unreadable(texts[closest.index(None)], field)
    if all("." in text for text in texts) and "day" in fitting:  # with dots, the month never comes first
        fitting.pop("month", None)
    # Few write a short year first. It is asked about only if the days would otherwise lie years apart.
    if len(fitting) > 1 and "year" in fitting:
        spans = {each: max(days) - min(days) for each, days in fitting.items()}
        if spans.pop("year") * _SCATTERED >= min(spans.values()):
            del fitting["year"]
    if doubtful := [text for text, *days in zip(texts, *fitting.values()) if len(set(days)) > 1]:
        message = tr("The date “{text}” in {field} can be read in more than one order. Set DATE_ORDER.")
        raise UserError(message.format(text=doubtful[0], field=field))
    return next(iter(fitting.values()))


def _date_parts(text: str) -> list[str]:
    if not text.isdecimal():
        return re.findall(r"\w+", text)
    digits = text.zfill(6)  # a GPS's ddmmyy may have lost its first zero
    return [digits[:-4], digits[-4:-2], digits[-2:]]


def _day(words: list[str], order: str) -> int | None:
    if len(words) != 3:
        return None
    if words[0].isdecimal() and (len(words[0]) == 4 or (order == "year" and len(words[2]) < 4)):
        year, month, day = words
    elif words[0].isalpha() or (order == "month" and words[1].isdecimal()):
        month, day, year = words
    else:
        day, month, year = words
    try:
        century = 0 if len(year) == 4 else 2000 if int(year) < 70 else 1900
        return (date(century + int(year), month_number(month) or 0, int(day)) - _EPOCH.date()).days
    except ValueError:
        return None
