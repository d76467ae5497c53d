"""Building OGR's polygons and multipolygons: from other geometries, from points, and from a grid's cells."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from osgeo import gdal, gdal_array, ogr

from ..progress import Progress
from ..rasters.access import gdal_errors
from ..rasters.grid import Grid
from ..text import tr

POLYGONAL = ogr.wkbPolygon, ogr.wkbMultiPolygon
ARC_STEP = 0.5  # degrees between the points that replace a curve
SLIVER = 1e-6  # of a polygon: less is rounding
LEAST_POINTS = 4  # of a closed ring with an area
OUTLINE_TILE = 2048  # cells along a side, to outline at once
_MEMORY = "MEM" if int(gdal.VersionInfo()) >= 3110000 else "Memory"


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
    return polygons_in(polygons_in(*_without_stumps(geometry)).MakeValid(["METHOD=STRUCTURE"]))


def _without_stumps(geometry: ogr.Geometry) -> Iterator[ogr.Geometry]:
    """Its polygons without the rings of too few points to have an area, which GEOS refuses."""
    for polygon in polygons_of(geometry):
        rings, kept = list(map(polygon.GetGeometryRef, range(polygon.GetGeometryCount()))), ogr.Geometry(ogr.wkbPolygon)
        for ring in rings:
            if min(ring.GetPointCount(), rings[0].GetPointCount()) >= LEAST_POINTS:
                kept.AddGeometry(ring)
        yield kept


def polygon_through(x: np.ndarray, y: np.ndarray) -> ogr.Geometry:
    """From (corner,) coordinates, without the first corner repeated."""
    ring, polygon = ogr.Geometry(ogr.wkbLinearRing), ogr.Geometry(ogr.wkbPolygon)
    for point in (*zip(x, y), (x[0], y[0])):
        ring.AddPoint_2D(*map(float, point))
    polygon.AddGeometry(ring)
    return polygon


def rectangle(left: float, right: float, bottom: float, top: float) -> ogr.Geometry:
    return polygon_through(np.array([left, right, right, left]), np.array([bottom, bottom, top, top]))


def outlines(values: np.ndarray, chosen: np.ndarray, grid: Grid, progress: Progress) -> list[tuple[int, ogr.Geometry]]:
    """A polygon, with its value, for each patch of `chosen` cells that have the same whole number."""
    if not chosen.any():
        return []
    with gdal_errors(tr("Cells cannot be outlined.")):
        source, mask = map(gdal_array.OpenArray, (values, chosen.view("u1")))
        source.SetGeoTransform(grid.transform)
        store = ogr.GetDriverByName(_MEMORY).CreateDataSource("")
        layer = store.CreateLayer("outlines")
        layer.CreateField(ogr.FieldDefn("value", ogr.OFTInteger))
        gdal.Polygonize(source.GetRasterBand(1), mask.GetRasterBand(1), layer, 0)
        return [(each.GetField(0), each.GetGeometryRef().Clone()) for each in progress.unreported.each(layer)]
