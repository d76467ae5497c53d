"""Building OGR's polygons and multipolygons."""

from __future__ import annotations

import numpy as np
from osgeo import ogr

ARC_STEP = 0.5  # degrees between the points that replace a curve
SLIVER = 1e-6  # of a polygon: less is rounding


def polygons_in(*geometries: ogr.Geometry) -> ogr.Geometry:
    """One multipolygon of all the polygons in these geometries, without their lines and points."""
    result = ogr.Geometry(ogr.wkbMultiPolygon)
    pending = list(geometries)
    while pending:
        geometry = pending.pop()
        if geometry.GetGeometryType() == ogr.wkbPolygon:
            if not geometry.IsEmpty():
                result.AddGeometry(geometry)
        elif geometry.GetDimension() == 2:
            pending.extend(geometry.GetGeometryRef(index) for index in range(geometry.GetGeometryCount()))
    return result


def polygon_through(x: np.ndarray, y: np.ndarray) -> ogr.Geometry:
    ring, polygon = ogr.Geometry(ogr.wkbLinearRing), ogr.Geometry(ogr.wkbPolygon)
    for point in (*zip(x, y), (x[0], y[0])):
        ring.AddPoint_2D(*map(float, point))
    polygon.AddGeometry(ring)
    return polygon


def rectangle(left: float, right: float, bottom: float, top: float) -> ogr.Geometry:
    return polygon_through(np.array([left, right, right, left]), np.array([bottom, bottom, top, top]))
