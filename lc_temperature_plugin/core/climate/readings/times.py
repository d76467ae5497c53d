"""When readings were taken. What could be read in two ways is refused."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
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
    r"(?P<date>\d{8}|\w{1,9}[-/. ]+\w{1,9}[-/., ]+(?:\d{4}|\d\d?)(?![\d:]))?"
    r"[t_,\s]*(?P<clock>\d\d?[:.h]?\d\d.*|\d\d? ?[ap]m)?"
)
_CLOCK = re.compile(r"(\d\d?)(?:[:.h]?(\d\d)(?:[:.]?(\d\d(?:[.,]\d+)?))?)?\s*([ap]\.?m\.?)?\s*(.*)")
_OFFSET = re.compile(r"(?:z|utc|gmt)?\s*(?:([-+])(\d\d?)(?::?(\d\d))?)?")
# Only those that mean one zone: CST, IST and BST do not.
_ZONES = {"wet": "+0", "west": "+1", "cet": "+1", "mez": "+1", "cest": "+2", "mesz": "+2", "eet": "+2", "eest": "+3"}
_BLANKS = ("", "na", "n/a", "nan", "nat", "null", "none", "-")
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


def parse_zone(text: str) -> tzinfo:
    # As a TIME_ZONE, CET has its summer time.
    if (key := text.strip().lower()) not in _ZONES and (offset := _offset(key.replace("−", "-"))) is not None:
        return timezone(timedelta(seconds=offset))
    try:
        return ZoneInfo(text.strip())
    except (KeyError, ValueError, OSError):
        message = tr("TIME_ZONE “{text}” is not known here. Write it as Europe/Zurich, as UTC or as UTC+2.")
        raise UserError(message.format(text=text)) from None


def _offset(text: str) -> float | None:
    found = _OFFSET.fullmatch(_ZONES.get(text, text))
    if not (text and found) or int(found[2] or 0) > 14:
        return None
    return (int(found[2] or 0) * HOUR + int(found[3] or 0) * 60) * (-1 if found[1] == "-" else 1)


def read_times(cells: Sequence[object], field: str, order: str = "", zone: tzinfo | None = None) -> Times:
    """`order` is one of DATE_ORDERS."""
    if order not in DATE_ORDERS:
        raise UserError(tr("DATE_ORDER cannot be “{order}”. Choose day or month.").format(order=order))
    texts = [text_of(cell).lower().lstrip("'") for cell in cells]
    texts = ["" if text in _BLANKS else text for text in texts]
    if all(number_in(text) == number_in(text) for text in texts if text) and not _compact(texts):
        times = _from_numbers(np.array([number_in(text) for text in texts]), field)
    else:
        times = _from_stamps(texts, field, order)
    if times.clocked and re.search(r"(utc|gmt)(?!\s*[-+]?\s*\d)", field, re.I) and not times.zoned:
        times = replace(times, offsets=np.zeros(len(texts)))
    if zone:
        return times.in_zone(zone)
    if times.zoned and np.isnan(times.offsets[np.isfinite(times.written)]).any():
        message = tr(
            "Some times in {field} state their time zone, and some do not. Set TIME_ZONE to that of the latter."
        )
        raise UserError(message.format(field=field))
    return times


def clock_texts(cells: Sequence[object]) -> dict[str, str]:
    """Times of day by their text, without blanks.

    Mere numbers are parts of a day, hours, or a logger's 30, 100 and 130 for 01:30.
    """
    numbers = {text: number_in(text) for text in map(text_of, cells) if text.lower() not in _BLANKS}
    if not (numbers and all(re.fullmatch(r"\d{1,4}|0[.,]\d+", text) for text in numbers)):
        return {text: f"{text}:00" if len(text) < 3 else text for text in numbers}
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
    message = tr("“{text}” in {field} cannot be read as a time. Write times as 2024-07-31 14:30, or empty that cell.")
    return UserError(message.format(text=text[:60], field=field))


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
    """Days from 1970. One order of day and month must fit all the dates that do not show their own."""
    parts = [[text[:4], text[4:6], text[6:]] if text.isdecimal() else re.findall(r"\w+", text) for text in texts]
    by_order = {each: [_day(words, each) for words in parts] for each in ([order] if order else DATE_ORDERS[1:])}
    fitting = [days for days in by_order.values() if None not in days]
    if not fitting:
        closest = min(by_order.values(), key=lambda days: days.count(None))
        raise _unreadable(texts[closest.index(None)], field)
    doubtful = [text for text, first, second in zip(texts, fitting[0], fitting[-1]) if first != second]
    if doubtful and not all("." in text for text in doubtful):  # with dots, the day always comes first
        message = tr(
            "The date “{text}” in {field} could have its day or its month first. Set DATE_ORDER, or write dates as "
            "2024-07-31."
        )
        raise UserError(message.format(text=doubtful[0], field=field))
    return [day or 0 for day in fitting[0]]


def _day(words: list[str], order: str) -> int | None:
    if len(words) != 3:
        return None
    if len(words[0]) == 4 and words[0].isdecimal():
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
