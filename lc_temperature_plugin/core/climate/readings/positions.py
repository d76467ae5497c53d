"""Where a table's rows lie: by their geometry, or by columns of coordinates."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from osgeo import ogr

from ...errors import UserError
from ...progress import Progress
from ...rasters.earth import spatial_reference
from ...rasters.grid import Grid
from ...tables.columns import Labels
from ...tables.sheets import Sheet
from ...tables.table import GEOMETRY, Table, field_key, number_in, text_of
from ...text import tr
from .headings import words_of
from .options import PointOptions

_DEGREES = (r"(gps)?(lon|lng|long|longitud(e|ine)?)(deg|dd|wgs84)?", r"(gps)?(lat|latitud(e|ine)?)(deg|dd|wgs84)?")
_PLANE = (r"x|xcoord\w*|pointx|east|easting", r"y|ycoord\w*|pointy|north|northing")
# Last, as they also mean length and width. An ä that is not in UTF-8 is lost.
_GERMAN_DEGREES = (r"(geo|geogr)?l(ä|ae)?nge(ngrad)?", r"(geo|geogr)?breite(ngrad)?")
_HEMISPHERES = ({"E", "W"}, {"N", "S"})
_ANGLE = re.compile(
    r"([NSEW]?)\s*(-?[\d.,]+)(?:[°º\ufffd\s]+([\d.,]+)(?:['′’\s]+([\d.,]+))?)?[°º\ufffd'′’\"″”\s]*([NSEW]?)"
)
_SEMICIRCLE = 180 / 2**31  # degrees: Garmin's unit
_E7 = 1e-7  # degrees: the unit of u-blox receivers, drones and Google's location history
_ENVELOPE_BYTES = (0, 32, 48, 48, 64, 0, 0, 0)  # by the flags of a GeoPackage's blob
_NOWHERE = (math.nan, math.nan)


class Positions(NamedTuple):
    codes: np.ndarray  # (row,): indices into `cells`
    cells: np.ndarray  # (position, 2): fractional rows and columns on the map's grid; NaN if there is none


def position_fields(table: Table, options: PointOptions) -> list[int]:
    """The geometry; or x and y, and then their hemispheres if those are in the next columns, as a GPS writes them."""
    fields = _coordinate_fields(table, options)
    after = [field + 1 for field in fields]
    if isinstance(table, Sheet) and len(fields) == 2 and max(after) < len(table.fields):
        letters = [set(map(text_of, cells)) - {""} for cells in zip(*next(table.rows(after), []))]
        if letters and all(own and own <= usual for own, usual in zip(letters, _HEMISPHERES)):
            return fields + after
    return fields


def _coordinate_fields(table: Table, options: PointOptions) -> list[int]:
    if options.x_field or options.y_field:
        return [table.require(options.x_field, "X_FIELD"), table.require(options.y_field, "Y_FIELD")]
    if table.coordinates:
        return [table.require(name, "POINTS") for name in table.coordinates]
    if table.spatial:
        return [GEOMETRY]
    for patterns in _DEGREES, _PLANE, _GERMAN_DEGREES:
        keys = list(enumerate(map(field_key, table.fields)))
        found = [[index for index, key in keys if re.fullmatch(pattern, key)] for pattern in patterns]
        if all(found):
            return [indices[0] for indices in found]
    found = [[index for index, name in enumerate(table.fields) if _has_word(name, pattern)] for pattern in _DEGREES]
    if all(len(indices) == 1 for indices in found):
        return [indices[0] for indices in found]
    message = tr(
        "{name} has no points, and no columns named lon and lat, or x and y. Set X_FIELD and Y_FIELD to two of: "
        "{fields}. If the stations' positions are in another layer, give that as STATIONS."
    )
    raise UserError(message.format(name=table.name, fields=", ".join(table.fields[:50])))


def _has_word(name: str, pattern: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in words_of(name))


def _coordinate(cell: object) -> float:
    """Also 7.25E, W 7°15'30" and a GPS's 0715.5W, which stays a number."""
    if (number := number_in(cell)) == number or not (found := _ANGLE.fullmatch(text_of(cell).upper())):
        return number
    degrees, minutes, seconds = (number_in(part or 0) for part in found.groups()[1:4])
    negative = found[2].startswith("-") or found[1] + found[5] in ("S", "W")
    return (abs(degrees) + minutes / 60 + seconds / 3600) * (-1 if negative else 1)


def _from_minutes(numbers: np.ndarray) -> np.ndarray:
    """4712.5 is 47° 12.5'."""
    degrees, minutes = np.divmod(np.abs(np.nan_to_num(numbers)), 100)
    return np.copysign(np.where(np.isfinite(numbers) & (minutes < 60), degrees + minutes / 60, np.nan), numbers)


def _from_seconds(numbers: np.ndarray) -> np.ndarray:
    """471230 is 47° 12' 30". Unless all can be read so, none is: they may be degrees times 10,000."""
    minutes, seconds = np.divmod(np.abs(np.nan_to_num(numbers)), 100)
    packed = (seconds <= 60).all() and (minutes % 100 < 60).all()
    return _from_minutes(np.sign(numbers) * (minutes + seconds / 60)) if packed else np.nan * numbers


def locate(table: Table, fields: list[int], labels: Mapping[int, Labels], grid: Grid, progress: Progress) -> Positions:
    """`fields` are those of `position_fields`, and `labels` holds their cells."""
    columns = [labels[field] for field in fields]
    if len(columns) == 1:
        codes, points = columns[0].codes, [_point(cell, table) for cell in columns[0].cells]
    else:
        for axis, letters in enumerate(columns[2:]):
            codes, pairs = columns[axis].paired(letters)
            columns[axis] = Labels(codes, [text_of(number) + text_of(letter) for number, letter in pairs])
        codes, pairs = columns[0].paired(columns[1])
        points = [(_coordinate(x), _coordinate(y)) for x, y in pairs]
    xy = np.array(points).reshape(-1, 2)
    xy[~xy.any(1)] = np.nan  # what a GPS writes without a fix
    known = np.isfinite(xy).all(1)
    if not known.any():
        raise UserError(tr("No row of {name} has a position. Check its coordinates.").format(name=table.name))
    degrees = spatial_reference("EPSG:4326").ExportToWkt()
    named_degrees = len(fields) > 1 and _has_word(table.fields[fields[0]], f"{_DEGREES[0]}|{_GERMAN_DEGREES[0]}")
    systems = [table.crs] if table.crs else [degrees, grid.wkt] if named_degrees else [grid.wkt, degrees]
    attempts = [(crs, xy) for crs in systems]
    if (
        len(fields) > 1
        and np.median(np.abs(xy[known, 1])) > 90
        and (not table.crs or spatial_reference(table.crs).IsGeographic())
    ):
        attempts += [(degrees, each) for each in (_from_minutes(xy), _from_seconds(xy), xy * _SEMICIRCLE, xy * _E7)]
    for crs, numbers in attempts:
        cells, (x, y) = np.full(xy.shape, np.nan), numbers.T
        if (sound := np.isfinite(x + y)).any():
            cells[sound] = np.column_stack(grid.locate(Grid((0, 1, 0, 0, 0, 1), 1, 1, crs), y[sound], x[sound]))
        if ((cells >= 0) & (cells < (grid.height, grid.width))).all(1).any():
            if not (table.crs or (named_degrees and crs == degrees)):
                message = tr("{name} has no CRS. Its points lie on the map in {crs}, so they are taken to be in that.")
                progress.warn(message.format(name=table.name, crs=spatial_reference(crs).GetName()))
            return Positions(codes, cells)
    message = tr(
        "No point of {name} lies on MAP. The points lie around x {x:.8g}, y {y:.8g}, and the map covers {extent}. "
        "Give the layer its right CRS, and check that x and y are not swapped. If they are scaled or packed, add "
        "fields in decimal degrees, and set X_FIELD and Y_FIELD to those."
    )
    x, y = np.median(xy[known], 0)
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
