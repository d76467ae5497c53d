"""What a map's own file says: its classes' names and colours, and its year."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePath
from statistics import mean
from typing import Any

from osgeo import gdal

from ..climate.calendars import calendar_of, decode_times, is_time_unit, read_label
from ..climate.periods import years_text
from ..errors import UserError
from ..rasters.access import gdal_errors, open_vector
from ..rasters.georeference import Raster, file_of
from ..text import tr
from .legend import Legend, LegendTable, hex_colour, parse_code, tidy
from .legend_files import builtin_legend

ClassLabels = dict[int, tuple[str, str]]  # name and colour by code; either may be empty
_CODE_COLUMNS = ("value", "code", "class_code", "gridcode")
_USAGES = {
    gdal.GFU_MinMax: "value",
    gdal.GFU_Name: "name",
    gdal.GFU_Red: "red",
    gdal.GFU_Green: "green",
    gdal.GFU_Blue: "blue",
}
_MOST_ROWS = 2**16
_NAME_COLUMN = re.compile(r"name|label|class|cover|categ|descr", re.I)
YearClues = tuple[frozenset[int], ...]  # the years that each clue mentions, from the most to the least reliable
_YEAR = re.compile(r"(?<!\d)(?<!\d\.)(?:18[5-9]|19\d|2[0-2]\d)\d(?!\d|k?m(?![a-z]))")
_CORINE_YEAR = re.compile(r"clc_?(\d{4})")  # its files also bear the years of their update and version
_DATE_TAGS = ("time_coverage_start", "time_start", "rangebeginningdate", "year")


def file_labels(raster: Raster, band: gdal.Band) -> ClassLabels:
    tags = {key.rpartition("#")[2]: value for key, value in raster.dataset.GetMetadata().items()}
    return merged(
        _attribute_table(_table_columns(raster, band)),
        {code: (name, "") for code, name in enumerate(band.GetCategoryNames() or ()) if name},
        _flags(band.GetMetadata()),
        _product(tags, band),
        _palette(band),
    )


def merged(*candidates: Mapping[int, tuple[str, str]]) -> ClassLabels:
    """Each code's first name and first colour. A name that only repeats the code is none."""
    labels: ClassLabels = {}
    for given in candidates:
        for code, (name, colour) in given.items():
            known_name, known_colour = labels.get(code, ("", ""))
            name = "" if parse_code(name) == code else tidy(name)
            labels[code] = known_name or name, known_colour or colour
    return labels


def labels_of(legend: Legend) -> ClassLabels:
    return {code: (entry.name, entry.colour) for entry in legend.classes for code in entry.codes}


def named_no_data(labels: ClassLabels) -> frozenset[int]:
    """The codes with a name such as "No data" or "Clouds"."""
    return LegendTable.of((code, name, "") for code, (name, _) in labels.items() if name).no_data


def names_in(labels: ClassLabels) -> dict[int, str]:
    """The names of the codes that are land cover."""
    no_data = named_no_data(labels)
    return {code: name for code, (name, _) in merged(labels).items() if name and code not in no_data}


def _table_columns(raster: Raster, band: gdal.Band) -> dict[str, list[Any]]:
    """The attribute table by lower-case title, from GDAL or from the dBase file that Esri's tools write."""
    table = band.GetDefaultRAT()
    if table is not None and table.GetRowCount() <= _MOST_ROWS:
        rows, columns = range(table.GetRowCount()), {}
        if table.GetLinearBinning()[0]:
            _, first, size = table.GetLinearBinning()
            columns["value"] = [first + size * row for row in rows]
        for at in range(table.GetColumnCount()):
            read = table.GetValueAsString if table.GetTypeOfCol(at) == gdal.GFT_String else table.GetValueAsDouble
            title = _USAGES.get(table.GetUsageOfCol(at), "")
            title = table.GetNameOfCol(at).lower() if title in ("", *columns) else title
            columns[title] = [read(row, at) for row in rows]
        return columns
    beside = f"{raster.source}.vat.dbf"
    if not Path(beside).is_file():
        return {}
    with gdal_errors(tr("{path} cannot be read. Fetch it again, or remove it.").format(path=beside)):
        source = open_vector(beside)
        records = [feature.items() for feature in islice(source.GetLayer(0), _MOST_ROWS)] if source else []
    return {title.lower(): [record[title] for record in records] for title in (records[0] if records else ())}


def _attribute_table(columns: Mapping[str, list[Any]]) -> ClassLabels:
    count = max(map(len, columns.values()), default=0)
    listed = next((columns[title] for title in _CODE_COLUMNS if title in columns), range(count))
    texts = {
        title: [value if isinstance(value, str) and parse_code(value) is None else "" for value in values]
        for title, values in columns.items()
        if not re.search(r"colou?r|rgb|hex", title)
    }
    # Of several levels of names, such as CORINE's LABEL1 to LABEL3, the finest tells the classes apart.
    distinct = {title: len(set(filter(None, values))) for title, values in texts.items()}
    usable = [title for title in texts if distinct[title] > len(list(filter(None, texts[title]))) / 2]
    best = max(usable, key=lambda title: (bool(_NAME_COLUMN.search(title)), distinct[title]), default=None)
    names, colours = texts[best] if best else [""] * count, [""] * count
    for titles in ("red", "green", "blue"), ("r", "g", "b"):
        levels = [columns.get(title, [None]) for title in titles]
        if count and all(isinstance(level, (int, float)) for channel in levels for level in channel):
            scale = 255 if max(map(max, levels)) <= 1 else 1
            colours = [hex_colour(scale * level for level in colour) for colour in zip(*levels)]
    codes = (parse_code(str(code)) for code in listed)
    return {code: (name, colour) for code, name, colour in zip(codes, names, colours) if code is not None}


def _flags(tags: Mapping[str, str]) -> ClassLabels:
    """CF's `flag_values` and `flag_meanings`."""
    codes = [int(float(code)) for code in re.findall(r"-?\d+(?:\.\d*)?", tags.get("flag_values", ""))]
    if tags.get("_Unsigned", "").lower() == "true":
        codes = [code + 256 if -128 <= code < 0 else code for code in codes]
    names, colours = tags.get("flag_meanings", "").split(), tags.get("flag_colors", "").lower().split()
    if len(codes) != len(names):
        return {}
    if len(colours) == len(codes) - 1 and "no_data" in names:  # ESA CCI gives that code no colour
        colours.insert(names.index("no_data"), "")
    if len(colours) != len(codes) or not all(re.fullmatch(r"(#[0-9a-f]{6})?", colour) for colour in colours):
        colours = [""] * len(codes)
    return dict(zip(codes, zip(names, colours)))


def _product(tags: Mapping[str, str], band: gdal.Band) -> ClassLabels:
    """The ways in which WRF, MODIS and WorldCover state their classes."""
    if tags.get("MMINLU", "").strip() == "MODIFIED_IGBP_MODIS_NOAH":
        return labels_of(builtin_legend("wrf").legend)
    band_tags = band.GetMetadata()
    if band_tags.get("units") == "class number":
        listed = {name: parse_code(value) for name, value in band_tags.items()}
        others = ("_", "NETCDF", "STATISTICS", "valid_", "missing_", "scale_", "add_")
        return {code: (name, "") for name, code in listed.items() if code is not None and not name.startswith(others)}
    lines = re.findall(r"^\s*(\d+) +(\S.*)$", tags.get("legend", ""), re.M)
    return {int(code): (name, "") for code, name in lines}


def _palette(band: gdal.Band) -> ClassLabels:
    palette = band.GetColorTable()
    count = min(palette.GetCount(), 1024) if palette else 0
    return {code: ("", hex_colour(palette.GetColorEntry(code)[:3])) for code in range(count)}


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
