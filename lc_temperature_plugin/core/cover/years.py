"""The years of two maps, and whether temperatures run the same way in time."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import PurePath
from statistics import mean

from osgeo import gdal

from ..climate.calendars import calendar_of, decode_times, is_time_unit
from ..climate.labels import read_label
from ..climate.periods import years_text
from ..errors import UserError
from ..rasters.georeference import Raster, file_of
from ..text import tr

YearClues = tuple[frozenset[int], ...]  # the years that each clue mentions, from the most to the least reliable
_YEAR = re.compile(r"(?<!\d)(?<!\d\.)(?:18[5-9]|19\d|2[0-2]\d)\d(?!\d|k?m(?![a-z]))")
_CORINE_YEAR = re.compile(r"clc_?(\d{4})")  # its files also bear the years of their update and version
_DATE_TAGS = ("time_coverage_start", "time_start", "rangebeginningdate", "year")


def year_clues(raster: Raster, band: gdal.Band) -> YearClues:
    tags = {key.rpartition("#")[2].lower(): value for key, value in raster.dataset.GetMetadata().items()}
    path = PurePath(file_of(raster.source))
    texts = (
        band.GetDescription(),
        raster.variable.short_name if raster.variable else "",
        next((tags[key] for key in _DATE_TAGS if key in tags), ""),
        path.stem,
        path.parent.name if path.parent.name.isdecimal() else "",
    )
    return (_axis_years(raster, band), *map(_years_in, texts))


def _years_in(text: str) -> frozenset[int]:
    years = _CORINE_YEAR.findall(text.lower()) or _YEAR.findall(text.lower()) or [read_label(text)[0].year]
    return frozenset(int(year) for year in years if year)


def _axis_years(raster: Raster, band: gdal.Band) -> frozenset[int]:
    """From the band's place on a NetCDF axis, which a GeoTIFF made from the file keeps."""
    tags = raster.dataset.GetMetadata()
    for key, value in band.GetMetadata().items():
        axis = key.removeprefix("NETCDF_DIM_")
        units = tags.get(f"{axis}#units", "")
        if axis != key and is_time_unit(units):
            with suppress(UserError, ValueError):  # a map needs no date
                calendar = calendar_of({"calendar": tags.get(f"{axis}#calendar")})
                return frozenset(step.year for step in decode_times([float(value)], units, calendar) if step.year)
        elif axis != key and axis.lower() in ("year", "years", "time"):
            return _years_in(value)
    return frozenset()


def years_of(before: YearClues, after: YearClues) -> tuple[int, int] | None:
    """The year of each map, if both are known. What both mention, such as a version or a CRS, dates neither."""
    first, second = (
        next((min(own - shared) for own, shared in zip(clues, others) if len(own - shared) == 1), None)
        for clues, others in ((before, after), (after, before))
    )
    return (first, second) if first and second and first != second else None


def require_same_order(cover_years: Sequence[int] | None, before: Collection[int], after: Collection[int]) -> None:
    """Refuse a change in land cover that runs against the temperatures' years: every effect would change sign."""
    if cover_years and before and after and (cover_years[1] - cover_years[0]) * (mean(after) - mean(before)) < 0:
        message = tr(
            "BEFORE and AFTER are in opposite orders: the land cover goes from {cover[0]} to {cover[1]}, and the "
            "temperature from {temperature[0]} to {temperature[1]}. Every effect would have the wrong sign. Swap "
            "BEFORE and AFTER in Land-cover change or in Temperature change. If a year is wrong, correct it in the "
            "file's name or band description."
        )
        raise UserError(message.format(cover=cover_years, temperature=[years_text(before), years_text(after)]))
