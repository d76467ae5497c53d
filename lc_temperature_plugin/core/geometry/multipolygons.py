"""Building OGR's polygons and multipolygons."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from osgeo import ogr

POLYGONAL = ogr.wkbPolygon, ogr.wkbMultiPolygon
ARC_STEP = 0.5  # degrees between the points that replace a curve
SLIVER = 1e-6  # of a polygon: less is rounding


def polygons_of(*geometries: ogr.Geometry) -> Iterator[ogr.Geometry]:
    """Each polygon in these geometries, without their lines and points. It lasts only as long as its geometry."""
    for geometry in geometries:
        if geometry.GetGeometryType() != ogr.wkbPolygon:
            yield from polygons_of(*map(geometry.GetGeometryRef, range(geometry.GetGeometryCount())))
        elif not geometry.IsEmpty():
            yield geometry


def polygons_in(*geometries: ogr.Geometry) -> ogr.Geometry:
    """One multipolygon of their `polygons_of`."""
    result = ogr.Geometry(ogr.wkbMultiPolygon)
    for polygon in polygons_of(*geometries):
        result.AddGeometry(polygon)
    return result


def flattened(geometry: ogr.Geometry) -> ogr.Geometry:
    """A multipolygon without heights or curves, from a geometry of any type."""
    geometry.FlattenTo2D()
    return polygons_in(ogr.ForceToMultiPolygon(geometry.GetLinearGeometry(ARC_STEP)))


def repair(geometry: ogr.Geometry) -> ogr.Geometry:
    """A valid multipolygon. By structure, parts that overlap are merged; by default they would cancel."""
    geometry.CloseRings()
    return polygons_in(geometry.MakeValid(["METHOD=STRUCTURE"]))


def polygon_through(x: np.ndarray, y: np.ndarray) -> ogr.Geometry:
    ring, polygon = ogr.Geometry(ogr.wkbLinearRing), ogr.Geometry(ogr.wkbPolygon)
    for point in (*zip(x, y), (x[0], y[0])):
        ring.AddPoint_2D(*map(float, point))
    polygon.AddGeometry(ring)
    return polygon


def rectangle(left: float, right: float, bottom: float, top: float) -> ogr.Geometry:
    return polygon_through(np.array([left, right, right, left]), np.array([bottom, bottom, top, top]))
