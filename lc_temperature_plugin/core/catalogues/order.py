"""What to fetch: the user's choices with their defaults, checked before anything is contacted."""

from __future__ import annotations

import datetime
import math
from dataclasses import dataclass, replace

from ..climate.periods import SEASONS, Months, parse_months, parse_years, period_name, years_text
from ..errors import UserError
from ..text import tr
from .area import Area
from .data_sets import CCI, COVER_SOURCES, ELEVATION, LANDSAT, MODIS_DAY, TEMPERATURE_SOURCES, WORLDCOVER, DataSet

TOWN_KM2 = 2500  # beyond this, Landsat is a long download and MODIS has enough cells to learn from
RECENT_YEARS = 4  # enough clear scenes in a cloudy climate, and little change of the land
EQUATORIAL = 10  # degrees of latitude within which no season is much warmer
LONGEST_SIDE = 4  # times the side of the largest square: a long strip costs as much in blocks and tiles
# Views of each place in a season, and in each month. One scene's contrasts vary by 18%, so the mean of 18 is within
# about 4%, and twice as many would gain one point.
VIEWS, LEAST_VIEWS_A_MONTH = 18, 3
LEAST_SIDE, LEAST_CELLS_ACROSS = 4000, 40  # metres, and temperature cells, that a model needs to be tested on
_BLOCK = 512  # pixels, which a window overhangs

YearMonths = frozenset[tuple[int, int]]


@dataclass(frozen=True)
class Order:
    area: Area
    temperature: DataSet
    cover: DataSet
    months: Months
    dates: tuple[YearMonths, ...]  # the only date, or the earlier and the later

    @property
    def views_a_month(self) -> int:
        return max(math.ceil(VIEWS / len(self.months)), LEAST_VIEWS_A_MONTH)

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

        scenes = self.views_a_month * len(self.months) * size(self.temperature, self.temperature.pixel)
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
) -> Order:
    """The sources are keys of TEMPERATURE_SOURCES and COVER_SOURCES. `before_years` asks for two dates."""
    temperature = TEMPERATURE_SOURCES[temperature_source] or (LANDSAT if _fits(area, TOWN_KM2) else MODIS_DAY)
    cover = COVER_SOURCES[cover_source]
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
    return Order(area, temperature, cover, season, tuple(dates))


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
