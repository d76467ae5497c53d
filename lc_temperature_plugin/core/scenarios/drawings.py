"""Plans as CAD and Google Earth hold them: outlines that are lines, with pins and labels among them."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from osgeo import ogr

from ..geometry.multipolygons import ARC_STEP, polygon_through, polygons_in
from ..progress import Progress
from ..rasters.access import gdal_errors
from ..text import tr
from .polygons import TO_FIELD, find_field, is_blank
from .records import Features, Record

WIDEST_GAP = 0.01  # of an outline's length: its ends were meant to meet, and were not snapped
# In KML and in DXF: the field that GDAL fills for what is no land, and another that tells the format.
_PAPER = ("icon", "drawOrder"), ("PaperSpace", "EntityHandle")
_POLYGON_STARTS = {b"\1\3\0\0\0", b"\1\6\0\0\0"}  # of the WKB of a flat polygon and multipolygon


def with_areas(layer: Features, parameter: str, progress: Progress) -> Features:
    """With closed lines as polygons, and without pins, labels and open lines.

    Those stay, to be refused, if they have a class of their own or if nothing has an area.
    """
    layer = _without_paper(layer, parameter, progress)
    changes, marks, records = find_field(layer.names, TO_FIELD), [], []
    with gdal_errors(tr("{parameter} has a geometry that cannot be read. Redraw it.").format(parameter=parameter)):
        for record in progress.watching(layer.records):
            area = _area_of(record)
            if area is None and (changes < 0 or is_blank(record.value(changes))):
                marks.append(record)
            else:
                records.append(area or record)
    if not any(record.wkb for record in records):
        return layer
    if lines := [each.id for each in marks if ogr.CreateGeometryFromWkb(each.wkb).GetDimension()]:
        message = tr(
            "{parameter} has lines that are not closed, which are left out: {count:,}, such as feature {id}. To count "
            "one, close it or buffer it."
        )
        progress.warn(message.format(parameter=parameter, count=len(lines), id=lines[0]))
    if points := len(marks) - len(lines):
        message = tr("{parameter} has pins or labels, which have no area and are left out: {count:,}.")
        progress.warn(message.format(parameter=parameter, count=points))
    return replace(layer, records=records)


def _without_paper(layer: Features, parameter: str, progress: Progress) -> Features:
    """GDAL gives an outline to a picture that a plan was traced from, and to the frame of a drawing's sheet."""
    flags = [layer.names.index(field) for field, beside in _PAPER if {field, beside} <= set(layer.names)]
    land = [record for record in layer.records if not any(map(record.value, flags))] if flags else layer.records
    if count := len(layer.records) - len(land):
        message = tr("{parameter} has image overlays or parts of a print sheet, which are left out: {count:,}.")
        progress.warn(message.format(parameter=parameter, count=count))
    return replace(layer, records=land)


def _area_of(record: Record) -> Record | None:
    """None for a point or an open line."""
    if not record.wkb or record.wkb[:5] in _POLYGON_STARTS:
        return record
    geometry = ogr.CreateGeometryFromWkb(record.wkb)
    if geometry is None or geometry.GetDimension() == 2 or geometry.IsEmpty():
        return record
    area = polygons_in(*_enclosed(geometry.GetLinearGeometry(ARC_STEP)))
    return None if area.IsEmpty() else record._replace(wkb=bytes(area.ExportToIsoWkb()))


def _enclosed(geometry: ogr.Geometry) -> list[ogr.Geometry]:
    """A polygon for each closed line."""
    if geometry.GetGeometryCount():
        return [polygon for part in geometry for polygon in _enclosed(part)]
    points = [point[:2] for point in geometry.GetPoints() or ()]
    if len(points) < 4 or math.dist(points[0], points[-1]) > WIDEST_GAP * geometry.Length():
        return []
    return [polygon_through(*np.transpose(points))]
