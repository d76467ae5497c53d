"""Points and lines made into areas: trees by their crowns, and roads by their widths."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from osgeo import ogr

from ...errors import UserError
from ...progress import Progress
from ...rasters.access import gdal_errors
from ...rasters.earth import LON_LAT, describe_crs, spatial_reference, transform_points, transform_wkb, wkt_of
from ...rasters.grid import Grid
from ...tables.table import number_in
from ...text import tr
from .polygons import Batch, PolygonSource

_TRUE_SCALE = 0.02  # a CRS further than this from true scale gives way to UTM
_WIDEST = 100  # metres: no crown or carriageway is wider
_OTHER_UNIT = re.compile(r"radius|rayon|(?<![a-z])(rad|r|cm|dm|ft|feet|inch|inches)(?![a-z])", re.I)
_SIDES = 12
# Of a polygon with the area of a circle of diameter 1.
_CROWN = np.exp(2j * np.pi * (np.arange(_SIDES + 1) % _SIDES) / _SIDES) * math.sqrt(
    math.pi / (2 * _SIDES * math.sin(2 * math.pi / _SIDES))
)
_POINT, _RING = struct.pack("<BI", 1, ogr.wkbPoint), struct.pack("<BIII", 1, ogr.wkbPolygon, 1, _SIDES + 1)


class Widths(NamedTuple):
    """Of lines, and the diameters of points."""

    field: str = ""
    metres: float | None = None  # where the field has none
    factor: float | None = None  # metres of width for 1 in the field. None: 1, unless that is in doubt.


def true_to_scale(extent: Grid) -> str:
    """The CRS of `extent` or, if that is in degrees or distorts it, the UTM zone of its centre."""
    scale = math.sqrt(math.prod(extent.cell_size) / math.prod(extent.nominal_cell_size))
    if describe_crs(extent.wkt).geographic or abs(scale - 1) > _TRUE_SCALE:
        longitude, latitude = transform_points(extent.wkt, wkt_of(spatial_reference(LON_LAT)), *extent.to_map(0.5, 0.5))
        if np.isfinite(longitude) and np.isfinite(latitude):
            zone = (32601 if latitude >= 0 else 32701) + int((longitude + 180) // 6 % 60)
            return wkt_of(spatial_reference(f"EPSG:{zone}"))
    return extent.wkt


def widened(source: PolygonSource, widths: Widths, progress: Progress) -> PolygonSource:
    """With its points and lines as polygons, in a CRS that is true to scale."""
    if widths.factor is None and _OTHER_UNIT.search(widths.field):
        raise _other_unit(tr('WIDTH_FIELD is called "{name}".').format(name=widths.field))
    batches, held, wkt = iter(source.batches), [], source.wkt
    for batch in batches:
        held.append(batch)
        with gdal_errors(_unusable()):
            geometries = (ogr.CreateGeometryFromWkb(bytes(wkb)) for wkb in batch[0] if wkb)
            box = next((each.GetEnvelope() for each in geometries if each and not each.IsEmpty()), None)
        if box:
            wkt = true_to_scale(Grid((box[0], 1e-3, 0, box[2], 0, -1e-3), 1, 1, wkt))
            break
    return source._replace(batches=_batches(chain(held, batches), source.wkt, wkt, widths, progress), wkt=wkt)


def _unusable() -> str:
    return tr("A geometry of POLYGONS cannot be used. Check its CRS, or run Fix geometries.")


def _other_unit(cause: str) -> UserError:
    remedy = tr(
        "Set WIDTH_FACTOR to the metres of width or diameter for 1 in that field: 1 for metres, 2 for a radius, 0.01 "
        "for centimetres or 0.3048 for feet."
    )
    return UserError(f"{cause} {remedy}")


def _batches(batches: Iterator[Batch], old: str, new: str, widths: Widths, progress: Progress) -> Iterator[Batch]:
    for wkbs, values, cells in batches:
        texts = (cell.decode(errors="replace") if isinstance(cell, bytes) else cell for cell in cells)
        metres = np.array([number_in(str(text)) for text in texts]) * (widths.factor or 1)
        if widths.factor is None and (metres > _WIDEST).any():
            raise _other_unit(tr("WIDTH_FIELD has values such as {value:g}.").format(value=np.nanmax(metres)))
        metres = np.where(metres > 0, metres, widths.metres or 0)
        with gdal_errors(_unusable()):
            areas = _areas([bytes(wkb or b"") for wkb in wkbs], metres / describe_crs(new).unit, old, new, progress)
        yield areas, values, cells


def _areas(wkbs: list[bytes], widths: np.ndarray, old: str, new: str, progress: Progress) -> Sequence[Any]:
    """Those without a width stay points and lines."""
    is_point = np.array([wkb[:5] == _POINT for wkb in wkbs], bool)
    points = np.flatnonzero(is_point & (widths > 0)).tolist()
    x, y = np.frombuffer(b"".join(wkbs[at][5:21] for at in points), "<f8").reshape(-1, 2).T
    if points and old != new:
        x, y = transform_points(old, new, x, y)
    for at, ring in zip(points, ((x + 1j * y)[:, None] + widths[points, None] * _CROWN).astype("<c16")):
        wkbs[at] = _RING + ring.tobytes() if ring[0] == ring[0] else b""
    for at in progress.watching(np.flatnonzero(~is_point).tolist()):
        if wkbs[at]:
            wkbs[at] = wkbs[at] if old == new else transform_wkb(old, new, wkbs[at])
            geometry = ogr.CreateGeometryFromWkb(wkbs[at])
            if geometry and geometry.GetDimension() < 2 and widths[at] > 0:
                wkbs[at] = bytes(geometry.GetLinearGeometry().Buffer(widths[at] / 2, 8).ExportToIsoWkb(ogr.wkbNDR))
    return wkbs
