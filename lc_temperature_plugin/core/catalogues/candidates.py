"""The dates on which a satellite passed over the area, in the order in which they are worth trying."""

from __future__ import annotations

import calendar
import datetime
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Callable, NamedTuple

from ..errors import UserError
from ..progress import Progress
from ..text import tr
from .area import Bounds
from .data_sets import LANDSAT
from .items import Item
from .order import Order, YearMonths
from .stac import Catalogue

_STRIPES_BEGIN = datetime.datetime(2003, 5, 31)  # Landsat 7's
_GOLDEN = 0.618  # its multiples, less their whole part, spread any number of years evenly
_AQUA_SUFFICES = 2 / 3  # of Terra's dates. Aqua passes nearer to the day's hottest and coldest hours.
_MODIS_BEND = 250  # km by which a tile's sides bend away from its footprint, which may have only the four corners
_SATELLITES = {"MYD": "Aqua", "MOD": "Terra"}


class Pass(NamedTuple):
    """A day's scenes or tiles, which count as one view."""

    day: datetime.date
    items: tuple[Item, ...]


def satellite_of(item: Item) -> str:
    return _SATELLITES.get(item.id[:3], "")


def find_passes(catalogue: Catalogue, order: Order, progress: Progress) -> list[list[Pass]]:
    """For each of the order's dates."""
    found, searched = [], order.area.degrees if order.temperature is LANDSAT else _widened(order.area.degrees)
    for date, wanted in enumerate(order.dates):
        periods = list(_periods(wanted))
        items: dict[str, Item] = {}
        for done, period in enumerate(periods):
            progress.step(date, len(order.dates)).update(done / len(periods))
            items |= {item.id: item for item in catalogue.search(order.temperature, searched, period, progress)}
        found.append([item for item in items.values() if _day(item, order).timetuple()[:2] in wanted])
    found = found if order.temperature is LANDSAT else _of_one_satellite(found)
    for date, each in enumerate(found):
        if not each:
            message = tr(
                "The catalogue has no {source} temperatures of this area in {period}. Choose other YEARS or MONTHS, "
                "or another TEMPERATURE_SOURCE."
            )
            raise UserError(message.format(source=order.temperature.title, period=order.period_text(date)))
    return [_in_turn(each, order) for each in found]


def _widened(degrees: Bounds) -> Bounds:
    west, south, east, north = degrees
    margin = _MODIS_BEND / 111 / max(math.cos(math.radians(max(abs(south), abs(north)))), 0.1)
    return max(west - margin, -180), south, min(east + margin, 180), north


def _periods(wanted: YearMonths) -> Iterator[str]:
    """Each run of months, in full times: a bare date would lose its last day."""
    for _, run in groupby(enumerate(sorted(wanted)), lambda each: 12 * each[1][0] + each[1][1] - each[0]):
        months = [each for _, each in run]
        (year, month), (last_year, last_month) = months[0], months[-1]
        last_day = calendar.monthrange(last_year, last_month)[1]
        yield f"{year}-{month:02}-01T00:00:00Z/{last_year}-{last_month:02}-{last_day}T23:59:59Z"


def _day(item: Item, order: Order) -> datetime.date:
    """For Landsat by the sun, since midnight in UTC cuts through its passes over the Pacific."""
    west, _, east, _ = order.area.degrees
    timed = order.temperature is LANDSAT and item.start.time() != datetime.time()
    return (item.start + datetime.timedelta(hours=(west + east) / 2 / 15 if timed else 0)).date()


def _newest(items: Sequence[Item]) -> list[Item]:
    """A MODIS id ends in the time at which it was processed, and a tile may have been processed twice."""
    return list({re.sub(r"\.\d{13}$", "", item.id): item for item in sorted(items, key=lambda each: each.id)}.values())


def is_sound(item: Item) -> bool:
    """Neither badly placed (Landsat's tier 2) nor striped."""
    return not (item.id.endswith("_T2") or (item.id.startswith("LE07") and item.start > _STRIPES_BEGIN))


def keeping(passes: Sequence[Pass], keep: Callable[[Item], bool]) -> list[Pass]:
    kept = (Pass(each.day, tuple(filter(keep, each.items))) for each in passes)
    return [each for each in kept if each.items]


def _of_one_satellite(dates: list[list[Item]]) -> list[list[Item]]:
    """Terra and Aqua pass three hours apart, so they are never mixed."""
    days = [Counter(name for name, _ in {(satellite_of(item), item.start) for item in items}) for items in dates]
    aqua, terra = (min(each[name] for each in days) for name in ("Aqua", "Terra"))
    other = "Terra" if aqua >= _AQUA_SUFFICES * terra else "Aqua"
    return [_newest([item for item in items if satellite_of(item) != other]) for items in dates]


def _in_turn(items: Sequence[Item], order: Order) -> list[Pass]:
    """Each year's least cloudy pass of a month, then each year's second, and so on."""
    days = defaultdict(list)
    for item in items:
        days[_day(item, order)].append(item)
    cloud = {day: min(item.cloud for item in each) for day, each in days.items()}
    turns, taken = {}, Counter[tuple[int, int]]()
    # Without cloud figures, each year starts in another week of the month.
    for day in sorted(days, key=lambda day: (cloud[day], (day.day + 8 * day.year) % 32, day)):
        turns[day] = taken[day.year, day.month], cloud[day], (day.year + 5 * day.month) * _GOLDEN % 1
        taken[day.year, day.month] += 1
    return [Pass(day, tuple(days[day])) for day in sorted(days, key=turns.__getitem__)]
