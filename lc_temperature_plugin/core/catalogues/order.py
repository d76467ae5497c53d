"""What to fetch: the user's area and choices with their defaults, checked before anything is asked for."""

from __future__ import annotations

import datetime
import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..climate import hottest as hottest_days
from ..climate.periods import SEASONS, Months, parse_months, parse_years, period_name, years_text
from ..errors import UserError
from ..rasters.earth import describe_crs, spatial_reference, transform_points
from ..rasters.grid import Grid, Window
from ..text import tr
from .data_sets import CCI, COVER_SOURCES, ELEVATION, LANDSAT, MODIS_DAY, TEMPERATURE_SOURCES, WORLDCOVER, DataSet

Bounds = tuple[float, float, float, float]  # west, south, east and north
_EDGE_POINTS = 17  # along each side, which curves in another CRS
TOWN_KM2 = 2500  # beyond this, Landsat is a long download and MODIS has enough cells to learn from
RECENT_YEARS = 4  # enough clear scenes in a cloudy climate, and little change of the land
EQUATORIAL = 10  # degrees of latitude within which no season is much warmer
LONGEST_SIDE = 4  # times the side of the largest square: a long strip costs as much in blocks and tiles
# Views of each place in a season, and in each month. One scene's contrasts vary by 18%, so the mean of 18 is within
# about 4%, and twice as many would gain one point.
VIEWS, LEAST_VIEWS_A_MONTH = 18, 3
ALBEDO_VIEWS = 3  # the fewest whose median outvotes a cloud that the flags miss
LEAST_SIDE, LEAST_CELLS_ACROSS = 4000, 40  # metres, and temperature cells, that a model needs to be tested on
_BLOCK = 512  # pixels, which a window overhangs

YearMonths = frozenset[tuple[int, int]]


@dataclass(frozen=True)
class Area:
    grid: Grid  # of one cell

    @classmethod
    def of(cls, left: float, bottom: float, right: float, top: float, wkt: str) -> Area:
        if not (np.isfinite([left, bottom, right, top]).all() and left < right and bottom < top):
            raise UserError(tr("EXTENT is empty. Draw a rectangle on the map, or take a layer's extent."))
        if not (wkt and describe_crs(wkt).radius):
            raise UserError(tr("EXTENT has no CRS. Add it, as in 7.5,7.75,51.9,52.03 [EPSG:4326]."))
        return cls(Grid((left, right - left, 0, top, 0, bottom - top), 1, 1, wkt))

    @cached_property
    def sides(self) -> tuple[float, float]:
        """Its height and width in metres."""
        return self.grid.cell_size

    @property
    def km2(self) -> float:
        return math.prod(self.sides) / 1e6

    @property
    def size_text(self) -> str:
        height, width = (float(f"{side / 1000:.3g}") for side in self.sides)
        return tr("{width:,g} × {height:,g} km").format(width=width, height=height)

    def at_least(self, metres: float) -> Area:
        """Widened about its centre, so that no side is shorter."""
        down, across = (max(metres / side, 1) for side in self.sides)
        left, bottom, right, top = self.grid.bounds
        x, y = (right - left) * (across - 1) / 2, (top - bottom) * (down - 1) / 2
        return Area.of(left - x, bottom - y, right + x, top + y, self.grid.wkt)

    @staticmethod
    def _points() -> list[np.ndarray]:
        return list(np.meshgrid(*[np.linspace(0, 1, _EDGE_POINTS)] * 2))

    @cached_property
    def degrees(self) -> Bounds:
        wgs84 = spatial_reference("EPSG:4326").ExportToWkt()
        x, y = transform_points(self.grid.wkt, wgs84, *self.grid.to_map(*self._points()))
        if not (np.abs(y) <= 90).all():
            message = tr("EXTENT ({extent}) is not on the Earth. Check its CRS and the order of its numbers.")
            raise UserError(message.format(extent=self.grid.extent_text))
        if np.ptp(x) > 180 or np.abs(x).max() > 180:
            raise UserError(tr("EXTENT crosses the 180° meridian or a pole. Choose an area on one side of it."))
        return float(x.min()), float(y.min()), float(x.max()), float(y.max())

    def on(self, lattice: Grid) -> Grid:
        """The cells of `lattice`, continued without end, that cover it."""
        positions = np.reshape(lattice.locate(self.grid, *self._points()), (2, -1))
        first, last = np.floor(positions.min(1) + 0.01), np.ceil(positions.max(1) - 0.01)
        return lattice.part(Window(*map(int, first), *map(int, np.maximum(last - first, 1))))

    def holds(self, grid: Grid) -> np.ndarray:
        """(row, column): the cells of a small grid whose centres lie inside it."""
        positions = self.grid.locate(grid, *(np.indices((grid.height, grid.width)) + 0.5))
        return np.abs(np.subtract(positions, 0.5)).max(0) <= 0.5


@dataclass(frozen=True)
class Order:
    area: Area
    temperature: DataSet
    cover: DataSet
    months: Months
    dates: tuple[YearMonths, ...]  # the only date, or the earlier and the later
    hottest: bool = False  # adds a period for the hottest days
    albedo: bool = False

    @property
    def views_a_month(self) -> int:
        views = max(VIEWS, hottest_days.FEW_DAYS / hottest_days.PART * self.hottest)
        return max(math.ceil(views / len(self.months)), LEAST_VIEWS_A_MONTH)

    @property
    def remedy(self) -> str:
        """For a period without scenes."""
        return tr("Choose other YEARS or MONTHS, or another TEMPERATURE_SOURCE.")

    def years(self, date: int = -1) -> set[int]:
        return {year for year, _ in self.dates[date]}

    def period_text(self, date: int = -1) -> str:
        return f"{period_name(self.months)} {years_text(self.years(date))}"

    def large_enough_to_learn(self) -> Order:
        side = max(LEAST_SIDE, LEAST_CELLS_ACROSS * max(self.temperature.pixel, self.cover.pixel))
        return replace(self, area=self.area.at_least(side)) if min(self.area.sides) < side else self

    @property
    def megabytes(self) -> float:
        """Roughly, with an empty cache."""

        def size(data_set: DataSet, pixel: float) -> float:
            return data_set.bytes_per_pixel * math.prod(side / pixel + _BLOCK for side in self.area.sides)

        files = self.views_a_month * len(self.months) + self.albedo * ALBEDO_VIEWS * len(LANDSAT.colours)
        scenes = files * size(self.temperature, self.temperature.pixel)
        heights = size(ELEVATION, max(ELEVATION.pixel, self.temperature.pixel / 4))
        return (len(self.dates) * (scenes + size(self.cover, self.cover.pixel)) + heights) / 1e6

    @property
    def size_text(self) -> str:
        return tr("{size}: {temperature} and {cover}, about {megabytes:,.0f} MB.").format(
            size=self.area.size_text,
            temperature=self.temperature.title,
            cover=self.cover.title,
            megabytes=float(f"{self.megabytes:.1g}"),
        )


def make_order(
    area: Area,
    years: str = "",
    months: str = "",
    temperature_source: str = "",
    cover_source: str = "worldcover",
    before_years: str = "",
    today: datetime.date | None = None,
    hottest: bool = False,
    albedo: bool = False,
) -> Order:
    """The sources are keys of TEMPERATURE_SOURCES and COVER_SOURCES. `before_years` asks for two dates."""
    extra = "HOTTEST" if hottest else "WITH_ALBEDO" if albedo else ""
    temperature = TEMPERATURE_SOURCES[temperature_source] or (LANDSAT if extra or _fits(area, TOWN_KM2) else MODIS_DAY)
    cover = COVER_SOURCES[cover_source]
    if extra and (temperature is not LANDSAT or not _fits(area, LANDSAT.most_km2)):  # MODIS's are means of eight days
        message = tr(
            "{parameter} needs Landsat's single scenes, of an area of up to {km2:,} km². Switch it off, or choose "
            "Landsat as TEMPERATURE_SOURCE and such an area."
        )
        raise UserError(message.format(parameter=extra, km2=LANDSAT.most_km2))
    _refuse_large(area, temperature, cover)
    season = parse_months(months) or warm_season((area.degrees[1] + area.degrees[3]) / 2)
    dates = [_in_years(years, "YEARS", season) or _recent(season, today or datetime.date.today())]
    if earlier := _in_years(before_years, "BEFORE_YEARS", season):
        if cover is WORLDCOVER:
            message = tr(
                "WorldCover's years were made in different ways, so they cannot show a change. For two dates, set "
                "COVER_SOURCE to Impact Observatory or ESA CCI."
            )
            raise UserError(message)
        if max(earlier) >= min(dates[0]):
            message = tr("BEFORE_YEARS must end before YEARS begin, in {year}.")
            raise UserError(message.format(year=min(dates[0])[0]))
        dates.insert(0, earlier)
        if extra:
            message = tr("{parameter} is for one date. Switch it off, or leave BEFORE_YEARS empty.")
            raise UserError(message.format(parameter=extra))
    return Order(area, temperature, cover, season, tuple(dates), hottest, albedo)


def warm_season(latitude: float) -> Months:
    return SEASONS["Year" if abs(latitude) < EQUATORIAL else "JJA" if latitude > 0 else "DJF"]


def _in_years(text: str, parameter: str, months: Months) -> YearMonths:
    years = parse_years(text, parameter)
    if years and not 1982 <= min(years) <= max(years) <= datetime.date.today().year:
        message = tr("{parameter} cannot be “{text}”. The satellites' temperatures run from 1982 until today.")
        raise UserError(message.format(parameter=parameter, text=text))
    return frozenset((year, month) for year in years for month in months)


def _recent(months: Months, today: datetime.date) -> YearMonths:
    """The last few times that each month has ended."""
    ages = range(RECENT_YEARS)
    return frozenset((today.year - (month >= today.month) - age, month) for month in months for age in ages)


def _fits(area: Area, km2: float) -> bool:
    return area.km2 <= km2 and max(area.sides) <= LONGEST_SIDE * 1000 * km2**0.5


def _refuse_large(area: Area, temperature: DataSet, cover: DataSet) -> None:
    tightest = min(temperature, cover, key=lambda data_set: data_set.most_km2)
    if _fits(area, tightest.most_km2):
        return
    if not _fits(area, CCI.most_km2):
        remedy = tr("Zoom in, or draw a smaller EXTENT.")
    elif _fits(area, cover.most_km2):
        remedy = tr("Choose a smaller area, or set TEMPERATURE_SOURCE to MODIS.")
    else:
        remedy = tr("Choose a smaller area, or set COVER_SOURCE to ESA CCI and TEMPERATURE_SOURCE to MODIS.")
    message = tr("The area is {size}, and the limit for {source} is {km2:,} km², such as {side:,.0f} × {side:,.0f} km.")
    limit = {"source": tightest.title, "km2": tightest.most_km2, "side": tightest.most_km2**0.5}
    raise UserError(f"{message.format(size=area.size_text, **limit)} {remedy}")
