"""Where a table's rows lie: by their geometry, by columns of coordinates, or by a layer of stations."""

from __future__ import annotations

import math
import re
import struct
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from osgeo import ogr

from ...errors import UserError
from ...progress import Progress
from ...rasters.earth import spatial_reference
from ...rasters.grid import Grid
from ...tables.columns import Labels, read_columns
from ...tables.table import GEOMETRY, Table, field_key, number_in, text_of
from ...text import tr

_DEGREES = (r"(lon|lng|long|longitud(e|ine)?)(deg|dd|wgs84)?", r"(lat|latitud(e|ine)?)(deg|dd|wgs84)?")
_PLANE = (r"x|xcoord\w*|pointx|east|easting", r"y|ycoord\w*|pointy|north|northing")
# Last, as they also mean length and width. An ä that is not in UTF-8 is lost.
_GERMAN_DEGREES = (r"l(ä|ae)?nge(ngrad)?", r"breite(ngrad)?")
_ENVELOPE_BYTES = (0, 32, 48, 48, 64, 0, 0, 0)  # by the flags of a GeoPackage's blob
_NOWHERE = (math.nan, math.nan)
_LISTED = 8  # names in a message


class Positions(NamedTuple):
    codes: np.ndarray  # (row,): indices into `cells`
    cells: np.ndarray  # (position, 2): fractional rows and columns on the map's grid; NaN if there is none


def position_fields(table: Table) -> list[int]:
    if table.coordinates:
        return [table.require(name, "POINTS") for name in table.coordinates]
    if table.spatial:
        return [GEOMETRY]
    for patterns in _DEGREES, _PLANE, _GERMAN_DEGREES:
        keys = list(enumerate(map(field_key, table.fields)))
        found = [[index for index, key in keys if re.fullmatch(pattern, key)] for pattern in patterns]
        if all(found):
            return [indices[0] for indices in found]
    message = tr(
        "{name} has no points, and no columns named lon and lat, or x and y. If the stations' positions are in "
        "another layer, give that as STATIONS."
    )
    raise UserError(message.format(name=table.name))


def locate(table: Table, columns: list[Labels], grid: Grid, progress: Progress) -> Positions:
    """`columns` are those of `position_fields`."""
    if len(columns) == 1:
        codes, points = columns[0].codes, [_point(cell, table) for cell in columns[0].cells]
    else:
        codes, pairs = columns[0].paired(columns[1])
        points = [(number_in(x), number_in(y)) for x, y in pairs]
    x, y = np.array(points).reshape(-1, 2).T
    x[(x == 0) & (y == 0)] = np.nan  # what a GPS writes without a fix
    known = np.isfinite(x + y)
    degrees = spatial_reference("EPSG:4326").ExportToWkt()
    longitude = f"{_DEGREES[0]}|{_GERMAN_DEGREES[0]}"
    named_degrees = not table.spatial and re.fullmatch(longitude, field_key(table.fields[position_fields(table)[0]]))
    for crs in [table.crs] if table.crs else [degrees, grid.wkt] if named_degrees else [grid.wkt, degrees]:
        cells = np.full((len(x), 2), np.nan)
        if known.any():
            cells[known] = np.column_stack(grid.locate(Grid((0, 1, 0, 0, 0, 1), 1, 1, crs), y[known], x[known]))
        if ((cells >= 0) & (cells < (grid.height, grid.width))).all(1).any():
            if not (table.crs or (named_degrees and crs == degrees)):
                message = tr("{name} has no CRS. Its points lie on the map in {crs}, so they are taken to be in that.")
                progress.warn(message.format(name=table.name, crs=spatial_reference(crs).GetName()))
            return Positions(codes, cells)
    if not known.any():
        raise UserError(tr("No row of {name} has a position. Check its coordinates.").format(name=table.name))
    message = tr(
        "No point of {name} lies on MAP. The points lie around x {x:.8g}, y {y:.8g}, and the map covers {extent}. "
        "Give the layer its right CRS, and check that x and y are not swapped."
    )
    x, y = np.median(x[known]), np.median(y[known])
    raise UserError(message.format(name=table.name, x=x, y=y, extent=grid.extent_text))


def _point(cell: bytes | str | None, table: Table) -> tuple[float, float]:
    if not cell:
        return _NOWHERE
    if isinstance(cell, bytes):
        cell = cell[8 + _ENVELOPE_BYTES[cell[3] >> 1 & 7] :] if cell.startswith(b"GP") else cell
        if cell.startswith(b"\1\1\0\0\0") and len(cell) == 21:  # by far the commonest, and ten times as fast
            return struct.unpack("<2d", cell[5:])
    geometry = None
    with suppress(RuntimeError):
        geometry = ogr.CreateGeometryFromWkb(cell) if isinstance(cell, bytes) else ogr.CreateGeometryFromWkt(cell)
    if geometry is None or geometry.IsEmpty():
        return _NOWHERE
    left, right, bottom, top = geometry.GetEnvelope()
    if (left, bottom) != (right, top):
        message = tr("{name} holds lines, polygons or groups of points. Give one point for each station or reading.")
        raise UserError(message.format(name=table.name))
    return left, bottom


def station_key(name: object) -> str:
    """Spreadsheets drop leading zeros, and people change case."""
    text = text_of(name).casefold()
    return str(int(text)) if text.isdecimal() else text


def shared_field(readings: Table, stations: Table) -> str:
    """The one field that both have."""
    names = [name for name in readings.fields if name.lower() not in ("", "fid") and stations.find(name) is not None]
    if len(names) != 1:
        message = tr("Set STATION_FIELD to the field of {name} that names each reading's station: one of {fields}.")
        raise UserError(message.format(name=readings.name, fields=", ".join(readings.fields[:50])))
    return names[0]


class Stations:
    def __init__(self, table: Table, grid: Grid, progress: Progress) -> None:
        self._table, self._progress, fields = table, progress, position_fields(table)
        _, self._columns = read_columns(table, [], [*fields, *range(len(table.fields))], progress)
        self._positions = locate(table, [self._columns[field] for field in fields], grid, progress)

    def _keys(self, field: int) -> list[str]:
        codes, cells = self._columns[field]
        return [station_key(cells[code]) for code in codes]

    def have_columns(self, columns: list[str], chosen: str) -> bool:
        """Whether the `chosen` column of the readings is named after a station, as others are."""
        named = (self.known(columns, field) for field in range(len(self._table.fields)))
        return any(chosen in each and len(each) > 1 for each in named)

    def naming_field(self, names: list[str], given: str, usual: str = "") -> int:
        """The field that is `given`, or else the `usual` one, or else the one that holds the most of the names."""
        if given:
            return self._table.require(given, "STATIONS_FIELD")
        if (index := self._table.find(usual)) is not None:
            return index
        wanted = set(map(station_key, names))
        counts = [len(wanted.intersection(self._keys(field))) for field in range(len(self._table.fields))]
        best = [field for field, count in enumerate(counts) if count == max(counts)]
        if len({tuple(self._keys(field)) for field in best}) != 1:
            message = tr("Set STATIONS_FIELD to the field of {name} that names each station: one of {fields}.")
            raise UserError(message.format(name=self._table.name, fields=", ".join(self._table.fields[:50])))
        return best[0]

    def known(self, names: list[str], field: int) -> list[str]:
        keys = set(self._keys(field)) - {""}
        return [name for name in names if station_key(name) in keys]

    def place(self, names: Labels, field: int) -> Positions:
        places: dict[str, np.ndarray] = {}
        wanted = set(map(station_key, names.cells)) - {""}
        for key, cell in zip(self._keys(field), self._positions.cells[self._positions.codes]):
            if key in wanted and np.isfinite(cell).all() and (places.setdefault(key, cell) != cell).any():
                message = tr(
                    "{name} has the station “{station}” twice, in different places. Give each place a name of its "
                    "own, in the readings too."
                )
                raise UserError(message.format(name=self._table.name, station=key))
        if not places:
            message = tr(
                "No reading's station (such as {names}) is in the field {field} of {name}. Check STATION_FIELD and "
                "STATIONS_FIELD."
            )
            listed = ", ".join(names.cells[:_LISTED])
            raise UserError(message.format(names=listed, field=self._table.fields[field], name=self._table.name))
        if missing := [name for name in names.cells if name and station_key(name) not in places]:
            message = tr("{count} stations have readings but no position in {name}, and are left out: {names}.")
            listed = ", ".join(missing[:_LISTED]) + ("…" if missing[_LISTED:] else "")
            self._progress.warn(message.format(count=len(missing), name=self._table.name, names=listed))
        return Positions(names.codes, np.array([places.get(station_key(name), (np.nan,) * 2) for name in names.cells]))
