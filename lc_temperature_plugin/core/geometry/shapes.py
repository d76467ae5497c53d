"""Users' geometries made valid, limited to the map and free of overlaps, and read as edges.

WKB is read in bulk: OGR sees only the few geometries that are curved, mixed or twisted.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from osgeo import gdal, ogr

from ..errors import UserError
from ..progress import Progress
from ..rasters.access import gdal_errors
from ..rasters.earth import describe_crs, same_crs, transform_points, transform_wkb
from ..rasters.grid import Grid
from ..text import tr
from .edges import LONGEST_EDGE, Edges, expanded, index_groups, onto_grid
from .intersections import uncovered
from .multipolygons import LEAST_POINTS, POLYGONAL, SLIVER, flattened, polygons_in, polygons_of, rectangle, repair

AT_ONCE, BYTES_AT_ONCE = 256, 2**21  # polygons to transform, and WKB to read, between two looks at Cancel
_HEADER = 9  # bytes: the byte order, the type, and the number of parts or rings
_OLD_Z = 0x80000000  # marks heights in the types from before ISO's
_NOTHING = b"\x01\x06" + bytes(7)  # an empty multipolygon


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
    with suppress(RuntimeError):  # GEOS fails on a ring of too few points
        if geometry.IsValid():
            return geometry, area, False
    gdal.ErrorReset()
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


class _Rings(NamedTuple):
    points: np.ndarray  # x + iy, ring after ring
    sizes: np.ndarray  # (ring,)
    outer: np.ndarray  # (ring,): whether it starts a polygon
    feature: np.ndarray  # (ring,)


def polygon_edges(geometries: Sequence[bytes | None]) -> tuple[Edges, np.ndarray]:
    """Edges in y and x, in order of shape, and each shape's index among `geometries`. Each part is a shape."""
    wkbs = [wkb or _NOTHING for wkb in geometries]
    rings = _rings(wkbs)
    start, end, ring = _sides(rings)
    if invalid := _invalid(wkbs, rings, start, end, ring):
        for index in invalid:
            wkbs[index] = _plain(wkbs[index], invalid=True)
        rings = _rings(wkbs)
        start, end, ring = _sides(rings)
    return _oriented(rings, start, end, ring, np.cumsum(rings.outer) - 1), rings.feature[rings.outer]


def edges_of(wkbs: Sequence[bytes]) -> Edges:
    """In y and x, of valid polygons and multipolygons. Each is a shape."""
    rings = _rings(list(wkbs))
    return _oriented(rings, *_sides(rings), rings.feature)


def _oriented(rings: _Rings, start: np.ndarray, end: np.ndarray, ring: np.ndarray, shape: np.ndarray) -> Edges:
    """With holes running backwards. `shape` is by ring."""
    edges = Edges(np.stack([start.imag, start.real]), np.stack([end.imag, end.real]), ring)
    return edges.turned(((edges.areas(len(rings.sizes)) > 0) != rings.outer)[ring])._replace(shape=shape[ring])


def _unreadable() -> str:
    return tr("POLYGONS has a geometry that cannot be read. Find it with Check validity, and remove or redraw it.")


def _plain(wkb: bytes, invalid: bool = False) -> bytes:
    """A flat multipolygon with straight edges."""
    with gdal_errors(_unreadable()):
        try:
            geometry = flattened(ogr.CreateGeometryFromWkb(bytes(wkb)))
            return bytes((repair(geometry) if invalid else geometry).ExportToWkb(ogr.wkbNDR))
        except AttributeError as error:  # without its exceptions, OGR returns None
            raise UserError(_unreadable()) from error


def _at_each_byte(data: bytes, dtype: str) -> np.ndarray:
    return np.ndarray((len(data) - np.dtype(dtype).itemsize + 1,), dtype, data, strides=(1,))


def _rings(wkbs: list[bytes]) -> _Rings:
    """Replaces what is no polygon or multipolygon in `wkbs`."""
    data, lengths = b"".join([*wkbs, bytes(32)]), np.fromiter(map(len, wkbs), np.intp, len(wkbs))
    words, ends = _at_each_byte(data, "<u4"), np.cumsum(lengths)
    starts = ends - lengths
    types = words[starts + 1].astype(np.int64)
    extra, kind = np.divmod(np.where(types >= _OLD_Z, types - _OLD_Z + 1000, types), 1000)
    multi = kind == ogr.wkbMultiPolygon
    odd = (_at_each_byte(data, "u1")[starts] != 1) | ~(multi | (kind == ogr.wkbPolygon)) | (extra > 3)
    if odd.any():
        for index in np.flatnonzero(odd).tolist():
            wkbs[index] = _plain(wkbs[index])
        return _rings(wkbs)
    stride = 16 + 8 * ((extra + 1) // 2)  # bytes to a point, with Z, M or both
    first, feature, sizes, outer = _walk(
        words, starts + _HEADER * multi, ends, np.where(multi, words[starts + 5], 1), stride
    )
    ring, step = expanded(sizes)
    points = _at_each_byte(data, "<c16")[first[ring] + step * stride[feature][ring]]
    if not np.isfinite(points).all():
        for index in set(feature[ring[~np.isfinite(points)]].tolist()):
            wkbs[index] = _NOTHING
        return _rings(wkbs)
    return _Rings(points, sizes, outer.astype(bool), feature)


def _walk(words: np.ndarray, at: np.ndarray, ends: np.ndarray, parts: np.ndarray, stride: np.ndarray) -> np.ndarray:
    """(4, ring): its first byte, feature, size and whether it is outer. `at` is each feature's first polygon."""
    single, more = (parts == 1) & (words[at + 5] == 1), []
    for feature in np.flatnonzero(~single).tolist():  # most have one ring, and need no loop
        place, end, step = int(at[feature]), int(ends[feature]), int(stride[feature])
        for _ in range(parts[feature]):
            if (place := place + _HEADER) > end:
                raise UserError(_unreadable())
            for ring in range(words.item(place - 4)):
                more.append((place + 4, feature, words.item(place), ring == 0))
                if (place := place + 4 + step * words.item(place)) > end:
                    raise UserError(_unreadable())
    table = np.stack([at + _HEADER + 4, np.arange(len(at)), words[at + _HEADER], single])[:, single]
    if (table[0] + table[2] * stride[single] > ends[single]).any():
        raise UserError(_unreadable())
    table = np.hstack([table, np.array(more, np.intp).reshape(-1, 4).T])
    return table[:, np.argsort(table[0], kind="stable")]


def _following(sizes: np.ndarray) -> np.ndarray:
    """For items that come ring after ring, the next one around each ring."""
    sizes = sizes[sizes > 0]
    following = np.arange(1, sizes.sum() + 1)
    following[np.cumsum(sizes) - 1] -= sizes
    return following


def _sides(rings: _Rings) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The start, end and ring of each side that has a length. Open rings are closed."""
    end = rings.points[_following(rings.sizes)]
    kept = np.flatnonzero(end != rings.points)
    return rings.points[kept], end[kept], np.arange(len(rings.sizes)).repeat(rings.sizes)[kept]


def _invalid(wkbs: list[bytes], rings: _Rings, start: np.ndarray, end: np.ndarray, ring: np.ndarray) -> list[int]:
    """Features to repair. OGR is asked only about those with holes, or with lobes that cancel."""
    count = len(rings.sizes)
    twisted = set(rings.feature[_twisted(end - start, ring, count) | (rings.sizes < LEAST_POINTS)].tolist())
    origin = rings.points[(np.cumsum(rings.sizes) - rings.sizes)[ring]]
    areas = np.bincount(ring, ((start - origin).conj() * (end - origin)).imag, count)
    flat = np.abs(areas) <= SLIVER * np.bincount(ring, np.abs(end - start), count) ** 2
    doubtful = set(rings.feature[flat | ~rings.outer].tolist()) - twisted
    with gdal_errors(_unreadable()):
        return [*twisted, *(index for index in doubtful if not _is_valid(wkbs[index]))]


def _is_valid(wkb: bytes) -> bool:
    geometry = ogr.CreateGeometryFromWkb(bytes(wkb))
    geometry.CloseRings()
    return bool(geometry.IsValid())


def _twisted(steps: np.ndarray, ring: np.ndarray, count: int) -> np.ndarray:
    """The rings that do not turn exactly once, such as a bow tie, whose halves would cancel."""
    sizes = np.bincount(ring, minlength=count)
    turns = np.bincount(ring, np.angle(steps[_following(sizes)] * steps.conj()), count) / (2 * np.pi)
    return (np.abs(np.abs(turns) - 1) > 0.25) & (sizes > 3)
