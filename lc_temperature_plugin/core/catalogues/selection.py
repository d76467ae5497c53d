"""The passes of a satellite over the area, and which are worth their temperatures by their quality layers."""

from __future__ import annotations

import calendar
import datetime
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Callable, NamedTuple

import numpy as np

from ..climate import products
from ..errors import UserError
from ..progress import Progress
from ..rasters.grid import Grid
from ..rasters.resample import nearest_onto
from ..text import tr
from .data_sets import LANDSAT, DataSet
from .download import CachedFile, Downloader, main_grid, placed
from .hours import at_one_hour
from .items import Asset, Item
from .maps import Land
from .order import Bounds, Order, YearMonths
from .stac import Catalogue

_STRIPES_BEGIN = datetime.datetime(2003, 5, 31)  # Landsat 7's
_GOLDEN = 0.618  # its multiples, less their whole part, spread any number of years evenly
_AQUA_SUFFICES = 2 / 3  # of Terra's dates. Aqua passes nearer to the day's hottest and coldest hours.
_MODIS_BEND = 250  # km by which a tile's sides bend away from its footprint, which may have only the four corners
CLEAR = 0.7  # of what a pass sees of the area. Cloudier ones have more cloud and shadow that their flags miss.
PARTLY_CLEAR, LEAST_VIEWS = 0.3, 2  # such passes serve only where a month has fewer views than this
LEAST_ADDED = 0.002  # of what a pass shows, for another of its scenes to be read
LEAST_GAP = 0.01  # of the area: less that was never clear, such as white roofs, is not worth another scene
MOST_INTERRUPTED, MOST_UNREAD = 0.2, 0.5  # of the scenes: those that another run may get, and all that fail
LEAST_LAND = 0.02  # of the area: with less, such as an islet, it is the water that was asked for
_JUDGED_CELLS = 200  # along the area's longer side


class Pass(NamedTuple):
    """A day's scenes or tiles, which count as one view."""

    day: datetime.date
    items: tuple[Item, ...]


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
            message = tr("The catalogue has no {source} temperatures of this area in {period}.")
            cause = message.format(source=order.temperature.title, period=order.period_text(date))
            raise UserError(f"{cause} {order.remedy}")
    return [_in_turn(at_one_hour(each, order, progress), order) for each in found]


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
    timed = order.temperature is LANDSAT and item.timed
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
    days = [Counter(name for name, _ in {(item.satellite, item.start) for item in items}) for items in dates]
    aqua, terra = (min(each[name] for each in days) for name in ("Aqua", "Terra"))
    other = "Terra" if aqua >= _AQUA_SUFFICES * terra else "Aqua"
    return [_newest([item for item in items if item.satellite != other]) for items in dates]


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


def require_most(unread: Sequence[Item], tried: int, source: DataSet, downloader: Downloader) -> None:
    """A few broken scenes can be done without. Many show that the service is down, or of no use."""
    assets = [asset for item in unread for asset in (item.values, item.quality) if asset in downloader.failures]
    passing = [asset for asset in assets if asset and downloader.may_pass(asset)]
    if len(passing) > max(MOST_INTERRUPTED * tried, 1) or len(unread) > MOST_UNREAD * tried:
        cause = downloader.why_missing(next(filter(None, [*passing, *assets])))
        message = tr("The files of {source} cannot be read: {cause}. Try again later, or choose another CATALOGUE.")
        raise UserError(message.format(source=source.title, cause=cause))


def no_flags(source: DataSet) -> int:
    """The flags of a pixel that was not measured: Landsat's fill, or MODIS's sea."""
    return 1 if source is LANDSAT else 3


def product_of(source: DataSet) -> products.Product:
    return products.LANDSAT if source is LANDSAT else products.MOD11


def is_clear(flags: np.ndarray, source: DataSet) -> np.ndarray:
    return product_of(source).quality[0].usable(flags.astype("u2", copy=False))


def has_value(stored: np.ndarray, file: CachedFile) -> np.ndarray:
    return (stored > 0) & (stored != file.header.nodata)


class View(NamedTuple):
    """A pass, with only the scenes that add to it, the clearest first."""

    scenes: Pass
    flags: tuple[CachedFile, ...]
    clear: np.ndarray  # for each judged cell
    measured: np.ndarray  # those that it shows, clear or not: neither sea nor outside its scenes
    land: np.ndarray  # those that are not water, over which cloud does no harm
    holes: np.ndarray | bool = False  # those that are free of cloud, and yet have no temperature

    @property
    def clear_part(self) -> float:
        judged = self.measured & self.land if (self.measured & self.land).any() else self.measured
        return float(self.clear[judged].mean())

    @property
    def clear_land(self) -> np.ndarray:
        return self.clear[self.land]


@dataclass
class _Month:
    waiting: list[Pass]
    views: np.ndarray | int = 0  # of each judged cell
    taken: list[View] = field(default_factory=list)
    cloudy: list[View] = field(default_factory=list)

    def gains(self, clear: np.ndarray | bool, measured: np.ndarray | bool, wanted: int) -> bool:
        """Whether a view fills a gap, or lowers the variance of the mean by more than where all cells have `wanted`."""
        gain = np.mean(clear / ((self.views + 1) * (self.views + 2))) / np.mean(measured)
        fills = np.mean(clear & (self.views == 0)) > LEAST_GAP
        return bool(fills or gain > 1 / ((wanted + 0.5) * (wanted + 1.5)))

    def take(self, view: View) -> None:
        self.views = self.views + view.clear
        self.taken.append(view)


class _Cells(NamedTuple):
    """A coarse grid over the area."""

    grid: Grid
    inside: np.ndarray  # (row, column)
    land: np.ndarray  # for each cell inside


class Judge:
    def __init__(self, order: Order, land: Land, downloader: Downloader) -> None:
        self._order, self._land, self._downloader = order, land, downloader
        self._cells: _Cells | None = None
        self.unread: list[Item] = []  # whose flags could not be fetched
        self._judged: set[Item] = set()

    def choose(self, passes: Sequence[Pass], progress: Progress) -> dict[int, list[View]]:
        """The views of each month that has any. Flags are fetched in rounds, until more would add little."""
        wanted = self._order.views_a_month
        months = {month: _Month([each for each in passes if each.day.month == month]) for month in self._order.months}
        done = 0
        while unfinished := [month for month in months.values() if month.waiting and month.gains(True, True, wanted)]:
            tried = []
            for month in unfinished:
                count = max(wanted - len(month.taken), 2)
                tried += month.waiting[:count]
                del month.waiting[:count]
            step = progress.part(done / len(passes), (done := done + len(tried)) / len(passes))
            for view in self._views(tried, step):
                month = months[view.scenes.day.month]
                if view.clear_part < CLEAR:
                    month.cloudy.append(view)
                elif month.gains(view.clear, view.measured, wanted):
                    month.take(view)
        for month in months.values():
            for view in sorted(month.cloudy, key=lambda each: -each.clear_part):
                if view.clear_part >= PARTLY_CLEAR and month.gains(view.clear, view.measured, LEAST_VIEWS):
                    month.take(view)
        return {number: month.taken for number, month in months.items() if month.taken}

    def _views(self, passes: Sequence[Pass], progress: Progress) -> list[View]:
        items = [item for each in passes for item in each.items if item not in self.unread]
        files = self._downloader.fetch((item.quality for item in items if item.quality), progress)
        flags = {item: files[item.quality] for item in items if item.quality in files}
        self._judged.update(items)
        self.unread += [item for item in items if item not in flags]
        require_most(self.unread, len(self._judged), self._order.temperature, self._downloader)
        flags = {item: file for item, file in flags.items() if not file.window.empty}
        found = (self._view(each, {item: flags[item] for item in each.items if item in flags}) for each in passes)
        return [view for view in found if view]

    def _view(self, scenes: Pass, files: dict[Item, CachedFile]) -> View | None:
        if not files:
            return None
        source, (grid, inside, land) = self._order.temperature, self._judged_cells(list(files.values()))
        flags = {item: placed(file, grid, no_flags(source))[inside].astype("u2") for item, file in files.items()}
        measured = np.any([each & no_flags(source) != no_flags(source) for each in flags.values()], 0)
        own = {item: is_clear(each, source) for item, each in flags.items()}
        clear, needed = np.zeros(len(measured), bool), []
        for item in sorted(own, key=lambda each: -own[each].sum()):
            if np.sum(own[item] & ~clear) > LEAST_ADDED * measured.sum():
                clear |= own[item]
                needed.append(item)
        if not needed:
            return None
        return View(Pass(scenes.day, tuple(needed)), tuple(map(files.__getitem__, needed)), clear, measured, land)

    def _judged_cells(self, files: Sequence[CachedFile]) -> _Cells:
        if self._cells is None:
            fine = main_grid(files, self._order.area)
            grid = fine.coarsened(math.ceil(max(fine.height, fine.width) / _JUDGED_CELLS))
            inside = self._order.area.holds(grid)
            inside = inside if inside.any() else ~inside
            land = nearest_onto(self._land.dry, self._land.grid, grid, 0)[inside] > 0
            self._cells = _Cells(grid, inside, land | (land.mean() < LEAST_LAND))
        return self._cells

    def with_values(self, view: View, files: Mapping[Asset, CachedFile]) -> View:
        """Clear only where there is a temperature: whatever its flags, Landsat has none without an emissivity."""
        grid, inside, _ = self._judged_cells(view.flags)
        own = (files[item.values] for item in view.scenes.items if item.values in files)
        valued = [has_value(placed(file, grid, 0), file)[inside] for file in own]
        holes = view.clear & ~np.any(valued, 0) if valued else False
        return view._replace(clear=view.clear & np.any(valued, 0), holes=holes)
