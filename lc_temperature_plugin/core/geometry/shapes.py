"""Users' geometries made valid, limited to the map and free of overlaps."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from osgeo import gdal, ogr

from ..errors import UserError
from ..progress import Progress
from ..rasters.access import gdal_errors
from ..rasters.earth import describe_crs, same_crs, transform_points, transform_wkb
from ..rasters.grid import Grid
from ..text import tr
from .edges import Edges
from .multipolygons import ARC_STEP, polygons_in, rectangle
from .placing import full_turn, longest_edge
from .stacking import Boxed, Overlaps
from .wkb import edges_of

AT_ONCE = 256  # polygons between two looks at Cancel


class Feature(Protocol):
    @property
    def label(self) -> str: ...  # names it in messages
    @property
    def wkb(self) -> bytes: ...


@dataclass(frozen=True)
class Shapes:
    """What remains of each polygon, in their own CRS."""

    geometries: list[ogr.Geometry]  # multipolygons, possibly empty
    areas: np.ndarray  # as drawn, in the CRS's units
    repaired: np.ndarray
    near: np.ndarray  # the part that is near enough to the map to be kept
    overlapped: np.ndarray  # the part of that which later polygons took
    wkt: str

    @property
    def drawn(self) -> np.ndarray:
        """Whether each feature had any area."""
        return self.areas > 0

    def edges(self) -> Edges:
        return edges_of(self.geometries)


def in_crs(multipolygons: Sequence[ogr.Geometry], source: str, target: str, progress: Progress) -> list[ogr.Geometry]:
    """Valid multipolygons, whose edges keep their course."""
    if same_crs(source, target):
        return list(multipolygons)
    moved = []
    for first in range(0, len(multipolygons), AT_ONCE):
        progress.check()
        collection = ogr.Geometry(ogr.wkbGeometryCollection)
        for each in multipolygons[first : first + AT_ONCE]:
            collection.AddGeometry(each)
        collection.Segmentize(longest_edge(source))
        collection = ogr.CreateGeometryFromWkb(transform_wkb(source, target, bytes(collection.ExportToWkb())))
        moved += [polygons_in(each.MakeValid()) for each in collection]
    return moved


def clean_shapes(features: Sequence[Feature], wkt: str, grid: Grid, progress: Progress) -> Shapes:
    """`valid_shapes`, of which later ones take their land from earlier ones."""
    return stacked(valid_shapes(features, wkt, grid, progress.part(0, 0.5)), features, progress.part(0.5, 1))


def valid_shapes(features: Sequence[Feature], wkt: str, grid: Grid, progress: Progress) -> Shapes:
    """`grid` is the map: what lies far outside it is cut off, because its CRS may not be able to show it."""
    count, wkt = len(features), wkt or grid.wkt
    (left, bottom, right, top), surroundings = _surroundings(grid, wkt)
    geometries, areas, repaired, near = [], np.zeros(count), np.zeros(count, bool), np.ones(count)
    with _naming_failures(features) as at:
        for number, polygon in enumerate(features):
            at[0] = number
            if number % AT_ONCE == 0:
                progress.update(number / count)
            geometry, repaired[number] = _valid(polygon)
            area = areas[number] = geometry.GetArea()
            least_x, most_x, least_y, most_y = geometry.GetEnvelope()
            if area > 0 and (least_x < left or most_x > right or least_y < bottom or most_y > top):
                geometry = polygons_in(geometry.Intersection(surroundings))
                near[number] = geometry.GetArea() / area
            geometries.append(geometry)
    return Shapes(geometries, areas, repaired, near, np.zeros(count), wkt)


def stacked(shapes: Shapes, features: Sequence[Feature], progress: Progress, among: np.ndarray | bool = True) -> Shapes:
    """Later shapes take their land from earlier ones. Only those where `among` is true are looked at."""
    visible, overlapped, areas = list(shapes.geometries), np.zeros(len(features)), shapes.areas * shapes.near
    with _naming_failures(features) as at:
        overlaps = Overlaps({each: Boxed.of(visible[each]) for each in np.flatnonzero((areas > 0) & among).tolist()})
        for done, number in enumerate(overlaps.last_to_first):
            at[0] = number
            if done % 16 == 0:
                progress.update(done / len(overlaps.last_to_first))
            if (rest := overlaps.uncovered(number)) is not visible[number]:
                visible[number], overlapped[number] = rest, 1 - rest.GetArea() / areas[number]
    return replace(shapes, geometries=visible, overlapped=overlapped)


@contextmanager
def _naming_failures(features: Sequence[Feature]) -> Iterator[list[int]]:
    """Gives a list in which to keep the number of the feature at hand. A guard for each would double the time."""
    at = [0]
    with gdal_errors(tr("The polygons cannot be used. Run Fix geometries on them.")):
        try:
            yield at
        except (RuntimeError, AttributeError) as error:  # without its exceptions, OGR returns None
            raise UserError(f"{_unusable(features[at[0]])} ({gdal.GetLastErrorMsg()})") from error


def extent_of(features: Sequence[Feature]) -> tuple[float, float, float, float]:
    """The least and greatest x, and the least and greatest y, of features that `clean_shapes` accepts."""
    with gdal_errors(""):
        return tuple(polygons_in(*(_valid(polygon)[0] for polygon in features)).GetEnvelope())


def _unusable(polygon: Feature) -> str:
    return tr("{feature}: Its geometry cannot be used. Draw it again, or run Fix geometries.").format(
        feature=polygon.label
    )


def _valid(polygon: Feature) -> tuple[ogr.Geometry, bool]:
    """A flat, straight-edged, valid multipolygon, and whether it had to be repaired."""
    geometry = ogr.CreateGeometryFromWkb(polygon.wkb) if polygon.wkb else polygons_in()
    if geometry is None:
        raise UserError(_unusable(polygon))
    if geometry.IsEmpty():
        return polygons_in(), False
    if (kind := geometry.GetGeometryType()) == ogr.wkbPolygon:
        geometry = ogr.ForceToMultiPolygon(geometry)
    elif kind != ogr.wkbMultiPolygon:
        geometry = _plain(geometry, polygon)
    geometry.CloseRings()
    if not math.isfinite(geometry.GetArea()):
        raise UserError(_unusable(polygon))
    if geometry.IsValid():
        return geometry, False
    # By structure, parts that overlap are merged. By default they would cancel.
    repaired = geometry.MakeValid(["METHOD=STRUCTURE"])
    if repaired is None:
        raise UserError(_unusable(polygon))
    return polygons_in(repaired), True


def _plain(geometry: ogr.Geometry, polygon: Feature) -> ogr.Geometry:
    if geometry.GetDimension() < 2:
        message = tr("{feature}: It is a point or a line, which has no area. Buffer it to make a polygon.")
        raise UserError(message.format(feature=polygon.label))
    geometry.FlattenTo2D()
    if geometry.HasCurveGeometry():
        geometry = geometry.GetLinearGeometry(ARC_STEP)
    collection = geometry.GetGeometryType() == ogr.wkbGeometryCollection
    return ogr.ForceToMultiPolygon(polygons_in(geometry) if collection else geometry)


def _surroundings(grid: Grid, wkt: str) -> tuple[tuple[float, ...], ogr.Geometry]:
    """Generous bounds of the grid in another CRS, and the area within them, repeated east and west for degrees."""
    x, y = grid.to_map(*np.meshgrid(np.linspace(0, grid.height, 9), np.linspace(0, grid.width, 9)))
    if not same_crs(wkt, grid.wkt):
        x, y = transform_points(grid.wkt, wkt, x, y)
        if np.isnan(x).any() or grid.size_metres > 1.5e7:
            x = y = np.array([-1e9, 1e9])
    margin = 0.1 * max(np.ptp(x), np.ptp(y))
    left, bottom, right, top = x.min() - margin, y.min() - margin, x.max() + margin, y.max() + margin
    shifts = [0.0]
    if describe_crs(wkt).geographic:
        turn = full_turn(wkt)
        left, right, shifts = (-turn, turn, shifts) if right - left > turn / 2 else (left, right, [-turn, 0, turn])
    boxes = (rectangle(left + shift, right + shift, bottom, top) for shift in shifts)
    return (left, bottom, right, top), polygons_in(*boxes)
