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
from .edges import LONGEST_EDGE, Edges, index_groups, onto_grid
from .intersections import uncovered
from .multipolygons import POLYGONAL, flattened, polygons_in, polygons_of, rectangle, repair
from .wkb import edges_of

AT_ONCE, BYTES_AT_ONCE = 256, 2**21  # polygons to transform, and WKB to read, between two looks at Cancel


class Feature(Protocol):
    @property
    def label(self) -> str: ...  # names it in messages
    @property
    def wkb(self) -> bytes: ...


@dataclass(frozen=True)
class Shapes:
    """What remains of each polygon, in their own CRS."""

    geometries: list[ogr.Geometry]  # flat, possibly empty, and valid but that the parts of `stacked` ones may touch
    boxes: np.ndarray  # (shape, 4): their `boxes_of` before later ones took from them
    areas: np.ndarray  # as drawn, in the CRS's units
    repaired: np.ndarray
    near: np.ndarray  # the part that is near enough to the map to be kept
    overlapped: np.ndarray  # the part of that which later polygons took
    wkt: str

    @property
    def drawn(self) -> np.ndarray:
        """Whether each feature had any area."""
        return self.areas > 0


def edges_on(shapes: Sequence[ogr.Geometry], wkt: str, grid: Grid, progress: Progress) -> Edges:
    """Valid shapes in cells of `grid`, numbered in their order. Those that its CRS cannot show are dropped."""
    wkbs, parts = [each.ExportToWkb(ogr.wkbNDR) for each in progress.unreported.each(shapes)], [Edges.none()]
    for batch in index_groups(np.cumsum(list(map(len, wkbs))) // BYTES_AT_ONCE):
        progress.check()
        edges = onto_grid(edges_of(wkbs[batch[0] : batch[-1] + 1]), wkt, grid)
        parts.append(edges._replace(shape=edges.shape + batch[0]))
    return Edges.joined(parts)


def in_crs(shapes: Sequence[ogr.Geometry], source: str, target: str, progress: Progress) -> list[ogr.Geometry]:
    """Their edges keep their course, and each of their polygons stays valid."""
    if same_crs(source, target):
        return list(shapes)
    moved = []
    for first in range(0, len(shapes), AT_ONCE):
        progress.check()
        collection = ogr.Geometry(ogr.wkbGeometryCollection)
        for each in shapes[first : first + AT_ONCE]:
            collection.AddGeometry(each)
        collection.Segmentize(LONGEST_EDGE / describe_crs(source).metres)
        collection = ogr.CreateGeometryFromWkb(transform_wkb(source, target, bytes(collection.ExportToWkb())))
        moved += [polygons_in(*(part.MakeValid() for part in polygons_of(each))) for each in collection]
    return moved


def clean_shapes(features: Sequence[Feature], wkt: str, grid: Grid, progress: Progress) -> Shapes:
    """`valid_shapes`, of which later ones take their land from earlier ones."""
    return stacked(valid_shapes(features, wkt, grid, progress.part(0, 0.5)), features, progress.part(0.5, 1))


def valid_shapes(features: Sequence[Feature], wkt: str, grid: Grid, progress: Progress) -> Shapes:
    """`grid` is the map: what lies far outside it is cut off, because its CRS may not be able to show it."""
    count, wkt = len(features), wkt or grid.wkt
    (left, bottom, right, top), surroundings = _surroundings(grid, wkt)
    geometries, boxes, areas, repaired, near = [], [], np.zeros(count), np.zeros(count, bool), np.ones(count)
    with _naming_failures(features) as at:
        for number, polygon in enumerate(progress.each(features)):
            at[0] = number
            geometry, areas[number], repaired[number] = _valid(polygon)
            least_x, most_x, least_y, most_y = box = geometry.GetEnvelope()
            if (least_x < left or most_x > right or least_y < bottom or most_y > top) and areas[number] > 0:
                geometry = polygons_in(geometry.Intersection(surroundings))
                near[number], box = geometry.GetArea() / areas[number], geometry.GetEnvelope()
            geometries.append(geometry)
            boxes.append(box)
    return Shapes(geometries, np.reshape(boxes, (-1, 4)), areas, repaired, near, np.zeros(count), wkt)


def stacked(shapes: Shapes, features: Sequence[Feature], progress: Progress, among: np.ndarray | bool = True) -> Shapes:
    """Later shapes take their land from earlier ones. Only those where `among` is true are looked at."""
    visible, areas = list(shapes.geometries), shapes.areas * shapes.near
    chosen, left = np.flatnonzero((areas > 0) & among), areas.copy()
    with _naming_failures(features) as at:
        rests = uncovered([visible[each] for each in chosen.tolist()], shapes.boxes[chosen], areas[chosen], progress)
        for number in progress.each(chosen[::-1].tolist()):
            at[0] = number
            visible[number], left[number] = next(rests)
    return replace(shapes, geometries=visible, overlapped=((areas - left) / np.maximum(areas, 1e-300)).clip(0))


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


def _valid(polygon: Feature) -> tuple[ogr.Geometry, float, bool]:
    """A flat, straight-edged, valid polygon or multipolygon, its area, and whether it had to be repaired."""
    geometry = ogr.CreateGeometryFromWkb(polygon.wkb) if polygon.wkb else polygons_in()
    if geometry.GetGeometryType() not in POLYGONAL:
        if geometry.GetDimension() < 2 and not geometry.IsEmpty():
            message = tr("{feature}: It is a point or a line, which has no area. Buffer it to make a polygon.")
            raise UserError(message.format(feature=polygon.label))
        geometry = flattened(geometry)
    geometry.CloseRings()
    if not math.isfinite(area := geometry.GetArea()):
        raise UserError(_unusable(polygon))
    if geometry.IsValid():
        return geometry, area, False
    geometry = repair(geometry)
    return geometry, geometry.GetArea(), True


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
        turn = describe_crs(wkt).turn
        left, right, shifts = (-turn, turn, shifts) if right - left > turn / 2 else (left, right, [-turn, 0, turn])
    boxes = (rectangle(left + shift, right + shift, bottom, top) for shift in shifts)
    return (left, bottom, right, top), polygons_in(*boxes)
