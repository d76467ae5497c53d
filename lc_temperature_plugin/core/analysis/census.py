"""A census from a table or a layer: people in polygons or at points, with what is ambiguous asked about."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from osgeo import ogr

from ..errors import UserError
from ..progress import SILENT, Progress
from ..rasters.access import gdal_errors
from ..rasters.earth import spatial_reference
from ..rasters.grid import Grid
from ..scenarios.notes import NOTICEABLE
from ..scenarios.polygons import Polygon, Scenario, is_blank
from ..scenarios.records import CONTINUED, CRS, stated_crs, unquoted
from ..scenarios.value_units import EACH, Unit, unit_for
from ..tables.columns import Labels, read_columns
from ..tables.table import GEOMETRY, Table, text_of
from ..text import rounded_count, shortened, tr

MOST_MARKS = 8  # kinds of mark for a missing number: the US Census Bureau has six. More are a column of something else
_EITHER = r"[1-9]\d{0,2}[.,]\d{3}"  # thousands, or three decimals
_MISSING = r"\D*|[-−<≤].*|9{5,}([.,]0*)?"  # no figure, a negative or withheld one, or a row of nines
_AXES = r"x|lon|lng|long|longitude|east|easting", r"y|lat|latitude|north|northing"
_ENVELOPE_BYTES = (0, 32, 48, 48, 64, 0, 0, 0)  # by the flags of a GeoPackage's blob
_POINT = b"\1\1\0\0\0"  # how a flat point's WKB begins
_AT_ONCE = 100_000  # points to transform between two looks at Cancel


class CensusOptions(NamedTuple):
    field: str
    unit: str = ""  # a `Unit`'s key
    rows: str = ""  # such as "variable = total"
    add_overlaps: bool = False
    decimal_mark: str = ""  # of numbers that are text
    coordinates: Sequence[str] = ()  # the fields of x and y
    crs: str = ""  # such as "EPSG:3035"
    classes: Sequence[object] = ()
    mapped_only: bool = False


@dataclass(frozen=True)
class Census:
    polygons: Scenario
    counts: Sequence[float] | np.ndarray  # (polygon,), in `unit`
    classes: Sequence[object] = ()  # that people live on; empty: by their roles
    mapped_only: bool = False  # nobody lives where the baseline has no land cover, as on a sea that is nodata
    unit: Unit = Unit(EACH, True)  # noqa: RUF009
    add_overlaps: bool = False
    points: np.ndarray = field(default_factory=lambda: np.zeros((3, 0)))  # row, column and people, on the model's grid
    reading: str = ""  # how it was read, in a sentence
    cautions: Sequence[str] = ()


def read_census(table: Table, options: CensusOptions, grid: Grid, progress: Progress = SILENT) -> Census:
    """`grid` is the model's."""
    counted, conditions = table.require(options.field, "PEOPLE_FIELD"), _conditions(table, options.rows)
    unit = unit_for("PEOPLE_UNIT", options.unit, EACH, "", [table.fields[counted]])
    axes, system = _coordinate_fields(table, options), table.find(CRS)
    continued = [index for index, name in enumerate(table.fields) if name.startswith(CONTINUED)]
    others = [counted, *dict(conditions), system, *([] if axes else [GEOMETRY, *continued])]
    numbers, labels = read_columns(table, axes, [each for each in others if each is not None], progress)
    chosen = np.arange(len(labels[counted].codes))
    if not len(chosen):
        raise UserError(tr("{name} is empty.").format(name=table.name))
    for key, wanted in conditions:
        chosen = chosen[_rows_with(labels[key].of(chosen), wanted)]
    counts, marks = _counts(labels[counted].of(chosen), options.decimal_mark)
    wkbs: list[bytes] = []
    spread = 0
    if axes:
        spots, place = np.unique(numbers[0][chosen] + 1j * numbers[1][chosen], return_inverse=True)
    else:
        place, outlines = _outlines([labels[each] for each in (GEOMETRY, *continued)]).of(chosen)
        wkbs, spots, spread = _places(outlines, progress)
    is_polygon = np.array(list(map(bool, wkbs)) or np.zeros(len(spots)), bool)
    placed = (is_polygon | np.isfinite(spots))[place]
    if not placed.any():
        message = tr(
            "No row of {name} has a polygon or a point. Coordinates must be plain numbers, with no mark for thousands. "
            "Check them, or set PEOPLE_XY."
        )
        raise UserError(message.format(name=table.name))
    if unit.km2 and not is_polygon.any():
        raise UserError(tr("PEOPLE holds points, which have no area. Set PEOPLE_UNIT to people in each."))
    cautions = _cautions(counts, marks, placed)
    if spread:
        message = tr("Lines or groups of points in the population, whose people all count at their middle: {count:,}.")
        cautions.append(message.format(count=spread))
    counts = np.nan_to_num(counts) * placed
    if not options.add_overlaps:
        lived = counts > 0
        _refuse_repeats(table, chosen[lived], place[lived], counts[lived], is_polygon, counted, progress)
    sums = np.bincount(place, counts, len(spots))
    wkt = _crs(table, options, labels[system].cells if system is not None else [], spots, grid, progress)
    first = np.zeros(len(spots), np.intp)
    first[place] = chosen + 1
    title, kept = tr("Row {number} of PEOPLE"), np.flatnonzero(is_polygon)
    polygons = [Polygon(title.format(number=first[each]), wkbs[each]) for each in progress.watching(kept)]
    at = np.flatnonzero(np.isfinite(spots) & (unit.km2 is None))
    each = tr("in each polygon") if polygons else tr("at each point")
    reading = tr("{name}, field {field}: people {unit}, in {count:,} rows.").format(
        name=table.name, field=table.fields[counted], unit=unit.text(each), count=np.count_nonzero(placed)
    )
    if not unit.km2:
        reading += " " + tr("They add up to {people:,.0f}.").format(people=sums.sum())
    points = _on_grid(spots[at], sums[at], wkt, grid, progress)
    return Census(
        Scenario(polygons, wkt),
        sums[kept],
        *(options.classes, options.mapped_only, unit, options.add_overlaps, points, reading, cautions),
    )


def _conditions(table: Table, rows: str) -> list[tuple[int, str]]:
    """Fields, and the value that each must have."""
    parts = [[part.strip(" \"'") for part in each.split("=", 1)] for each in rows.split(";") if each.strip()]
    if any(len(each) != 2 for each in parts):
        raise UserError(tr("PEOPLE_ROWS takes fields and their values, as in: variable = total; year = 2022"))
    return [(table.require(name, "PEOPLE_ROWS"), value) for name, value in parts]


def _rows_with(column: Labels, wanted: str) -> np.ndarray:
    matches = np.array([text_of(cell).casefold() == wanted.casefold() for cell in column.cells])
    if not matches.any():
        message = tr("No row of PEOPLE has the value “{value}”. Set PEOPLE_ROWS to one of: {values}.")
        raise UserError(message.format(value=wanted, values=shortened(", ".join(map(text_of, column.cells)), 300)))
    return np.flatnonzero(matches[column.codes])


def _coordinate_fields(table: Table, options: CensusOptions) -> list[int]:
    """Those of x and y, or none for a table with geometry."""
    if named := options.coordinates or table.coordinates:
        found = [[table.require(name, "PEOPLE_XY")] for name in named]
    elif table.spatial:
        return []
    else:
        words = [re.findall(r"[a-z]+", name.lower()) for name in table.fields]
        found = [[at for at, own in enumerate(words) if any(re.fullmatch(axis, w) for w in own)] for axis in _AXES]
    if list(map(len, found)) != [1, 1]:
        message = tr(
            "{name} has no geometry. Set PEOPLE_XY to its two columns of coordinates, or join it to its polygons. Its "
            "columns are: {fields}."
        )
        raise UserError(message.format(name=table.name, fields=", ".join(table.fields[:50])))
    return list(chain(*found))


def _outlines(parts: Sequence[Labels]) -> Labels:
    """In a workbook, a long outline goes on in further columns."""
    joined = parts[0]
    for part in parts[1:]:
        codes, pairs = joined.paired(part)
        joined = Labels(codes, [f"{first or ''}{second or ''}" for first, second in pairs])
    return joined


def _places(cells: Sequence[Any], progress: Progress) -> tuple[list[bytes], np.ndarray, int]:
    """Each cell as a polygon's WKB or else as x + iy, which is NaN for a polygon and for no geometry.

    Last comes the number of those that are more than the point that stands for them.
    """
    wkbs, spots, spread = [b""] * len(cells), np.full(len(cells), np.nan, complex), 0
    unreadable = tr("PEOPLE has a geometry that cannot be read. Check that each WKT is whole and in quotes.")
    with gdal_errors(unreadable):
        for index, cell in enumerate(progress.watching(cells)):
            if isinstance(cell, bytes) and cell.startswith(b"GP"):
                cell = cell[8 + _ENVELOPE_BYTES[cell[3] >> 1 & 7] :]
            if isinstance(cell, bytes) and cell.startswith(_POINT):
                spots[index] = complex(*struct.unpack("<2d", cell[5:21]))
            elif cell if isinstance(cell, bytes) else not is_blank(cell):
                read = ogr.CreateGeometryFromWkb if isinstance(cell, bytes) else ogr.CreateGeometryFromWkt
                if (geometry := read(cell)) is None:
                    raise UserError(unreadable)
                left, right, bottom, top = geometry.GetEnvelope()
                if geometry.GetDimension() == 2 and _has_area(geometry):
                    wkbs[index] = cell if isinstance(cell, bytes) else bytes(geometry.ExportToIsoWkb())
                elif not geometry.IsEmpty():  # a polygon that has collapsed keeps its people
                    spots[index] = complex(left + right, bottom + top) / 2
                    spread += geometry.GetDimension() < 2 and (left, bottom) != (right, top)
    return wkbs, spots, spread


def _has_area(geometry: ogr.Geometry) -> bool:
    """The halves of a bow tie cancel."""
    if geometry.GetArea() > 0:
        return True
    with suppress(UserError), gdal_errors(""):
        return getattr(geometry.ConvexHull(), "GetDimension", int)() == 2
    return False


def _crs(
    table: Table, options: CensusOptions, stated: list[Any], spots: np.ndarray, grid: Grid, progress: Progress
) -> str:
    if options.crs:
        with suppress(UserError):
            return stated_crs([options.crs], table.name)
        raise UserError(tr("PEOPLE_CRS names no known CRS. Write it as in EPSG:3035."))
    if wkt := table.crs or stated_crs(stated, table.name):
        return wkt
    in_degrees = np.isfinite(spots).any() and np.nanmax(np.abs(spots)) <= math.hypot(180, 90)
    wkt = spatial_reference("EPSG:4326").ExportToWkt() if in_degrees else grid.wkt
    message = tr("PEOPLE has no CRS, so it is taken to be in {crs}. If it is not, set PEOPLE_CRS.")
    progress.warn(message.format(crs=spatial_reference(wkt).GetName()))
    return str(wkt)


def _on_grid(spots: np.ndarray, people: np.ndarray, wkt: str, grid: Grid, progress: Progress) -> np.ndarray:
    plane, found = Grid((0, 1, 0, 0, 0, 1), 1, 1, wkt), [np.zeros((3, 0))]
    for first in progress.watching(range(0, len(spots), _AT_ONCE)):
        part = slice(first, first + _AT_ONCE)
        points = np.stack([*grid.locate(plane, spots[part].imag, spots[part].real), people[part]])
        found.append(points[:, (points[:2] >= 0).all(0) & (points[0] < grid.height) & (points[1] < grid.width)])
    return np.hstack(found)


def _cautions(counts: np.ndarray, marks: Sequence[str], placed: np.ndarray) -> list[str]:
    cautions = []
    if missing := np.count_nonzero(np.isnan(counts) & placed):
        message = tr("Rows of the population that have no number, and count as nobody: {count:,}.").format(
            count=missing
        )
        cautions.append(f"{message} ({', '.join(marks)})" if marks else message)
    if people := np.nansum(counts[~placed]):
        message = tr("Rows of the population that have no place are left out, with {people} people.")
        cautions.append(message.format(people=rounded_count(people)))
    return cautions


def _refuse_repeats(
    table: Table,
    rows: np.ndarray,
    place: np.ndarray,
    counts: np.ndarray,
    is_polygon: np.ndarray,
    counted: int,
    progress: Progress,
) -> None:
    """A census in long form has a place once for each variable. A few households share a point in any register."""
    repeats, most = np.bincount(place, minlength=len(is_polygon)), np.zeros(len(is_polygon))
    shared = repeats[place] > 1
    np.maximum.at(most, place[shared], counts[shared])
    matters = counts[shared].sum() - most.sum() > NOTICEABLE * counts.sum()
    twice = np.flatnonzero((repeats > 1) & (is_polygon | matters))
    if not len(twice):
        return
    first, second = rows[place == twice[0]][:2].tolist()
    every = enumerate(chain.from_iterable(progress.watching(table.rows(range(len(table.fields))))))
    pair = [row for number, row in every if number in (first, second)]
    differing = [
        f"{name} = {shortened(text_of(one), 40)}"
        for index, (name, one, other) in enumerate(zip(table.fields, *pair))
        if one != other and index != counted and name.lower() != "fid"
    ]
    message = tr("Rows {first} and {second} of PEOPLE have the same place, so its people may be counted twice.")
    hint = tr("The first differs by: {values}.").format(values="; ".join(differing[:5])) if differing else ""
    raise UserError(
        " ".join(filter(None, (message.format(first=first + 1, second=second + 1), hint, overlap_remedy())))
    )


def overlap_remedy() -> str:
    return tr(
        "Set PEOPLE_ROWS to the rows that count, as in “variable = total”. If the rows hold different people, such as "
        "age groups, tick ADD_OVERLAPS."
    )


def _counts(column: Labels, mark: str) -> tuple[np.ndarray, list[str]]:
    """(row,) with NaN where there is none, and the marks that stand for that. Text has one decimal mark throughout."""
    cells = [re.sub(r"[\s'’]", "", unquoted(each) or "") if isinstance(each, str) else each for each in column.cells]
    missing = [is_blank(cell) or bool(re.fullmatch(_MISSING, str(cell))) for cell in cells]
    marks = [text_of(cell) for cell, absent in zip(column.cells, missing) if absent and not is_blank(cell)]
    if all(missing) or len(marks) > MOST_MARKS:
        message = tr("PEOPLE_FIELD holds values that are not numbers of people, such as “{value}”. Choose another.")
        raise UserError(message.format(value=shortened(marks[0], 60) if marks else ""))
    mark = mark or _decimal_mark([cell for cell, absent in zip(cells, missing) if isinstance(cell, str) and not absent])
    grouping, counts = "," if mark == "." else ".", np.full(len(cells), np.nan)
    written = re.compile(
        rf"\+?(\d*|[1-9]\d{{0,2}}([{grouping}]\d{{2,3}})*[{grouping}]\d{{3}})([{mark}]\d*)?(e[-+]?\d+)?", re.I
    )
    for index in np.flatnonzero(~np.array(missing)):
        number = cells[index]
        if isinstance(number, str) and written.fullmatch(number):
            with suppress(ValueError):
                number = float(number.replace(grouping, "").replace(mark, "."))
        if not (isinstance(number, (int, float)) and number < math.inf):
            message = tr("PEOPLE_FIELD holds “{value}”, which is not a number of people. Correct or empty it.")
            raise UserError(message.format(value=shortened(column.cells[index], 60)))
        counts[index] = number
    return counts[column.codes], marks


def _decimal_mark(texts: Sequence[str]) -> str:
    other = {".": ",", ",": "."}
    doubtful = [text for text in texts if re.fullmatch(_EITHER, text)]
    for text in texts:
        marks = re.findall("[.,]", text)
        if marks and not re.fullmatch(_EITHER, text):
            return other[marks[-1]] if marks.count(marks[-1]) > 1 else marks[-1]
    if not doubtful:
        return "."
    mark = doubtful[0][-4]
    if any(re.fullmatch(r"[1-9]\d*", text) for text in texts):  # with three decimals, one in a thousand is whole
        return other[mark]
    message = tr(
        "PEOPLE_FIELD holds text such as “{text}”, in which the mark could set apart thousands or decimals. Set "
        "PEOPLE_DECIMALS."
    )
    raise UserError(message.format(text=doubtful[0]))
