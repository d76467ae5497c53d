"""Where a table's rows lie: by their geometry, or else by columns of coordinates."""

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
from ...text import tr
from .table import GEOMETRY, Labels, Table, field_key, number_in

_DEGREES = (
    r"(lon|lng|long|longitud(e|ine)?)(deg|dd|wgs84)?",
    r"(lat|latitud(e|ine)?)(deg|dd|wgs84)?",
)
_PLANE = (r"x|xcoord\w*|pointx|east|easting", r"y|ycoord\w*|pointy|north|northing")
# Last, as they also mean length and width. An ä that is not in UTF-8 is lost.
_GERMAN_DEGREES = (r"l(ä|ae)?nge(ngrad)?", r"breite(ngrad)?")
_ENVELOPE_BYTES = (0, 32, 48, 48, 64, 0, 0, 0)  # by the flags of a GeoPackage's blob
_NOWHERE = (math.nan, math.nan)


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
    raise UserError(
        message.format(name=table.name, x=np.median(x[known]), y=np.median(y[known]), extent=grid.extent_text)
    )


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
