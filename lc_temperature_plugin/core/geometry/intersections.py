"""Which of many polygons meet, the land that they share, and what is left of each where later ones count instead.

Polygons of like size and place form a cluster. Going from the last polygon to the first, each cluster keeps the union
of its members so far. A polygon is then cut by a few unions, however many polygons lie on top of it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from osgeo import ogr

from ..progress import Progress
from .edges import index_groups
from .multipolygons import POLYGONAL, SLIVER, polygons_in, polygons_of, rectangle

COMPARED_AT_ONCE = 2**15  # pairs of boxes: more are quicker in two halves
SHAPES_AT_ONCE = 1024  # whose pairs are held
MERGED_AT_ONCE = 512  # polygons between two looks at Cancel
# GEOS reads all of a shape for each polygon that it cuts, so a larger shape is clipped to each half of many polygons.
LARGEST_UNCLIPPED, FEWEST_HALVED = 8192, 8  # bytes of WKB; polygons
MOST_UNMERGED = 4  # covers in a cluster: so few are quicker to subtract than to merge
SUBTRACTED_SINGLY = 12  # covers: about as many as the clusters around a polygon. More are small, and go in batches
MOST_SUBTRACTED = 1024  # covers: GEOS reads every hole again for each batch, so a shape under more is cut in two


def boxes_of(geometries: Iterable[ogr.Geometry]) -> np.ndarray:
    """(geometry, 4): left, right, bottom and top."""
    return np.array([each.GetEnvelope() for each in geometries]).reshape(-1, 4)


def box_pairs(first: np.ndarray, second: np.ndarray, progress: Progress) -> Iterator[np.ndarray]:
    """In batches (2, pair): the indices of boxes that do more than touch."""
    pending = [(np.arange(len(first)), np.arange(len(second)))]
    while pending and len(second):
        progress.check()
        own, others = pending.pop()
        own = own[_overlap(first[own], _enclosing(second[others]))]
        if len(own) * (len(others) - 1) > COMPARED_AT_ONCE:
            pending += [(own, half) for half in _halves(second, others)]
        else:
            rows, columns = np.nonzero(_overlap(first[own, None], second[others]))
            yield np.stack([own[rows], others[columns]])


def overlapping_boxes(first: np.ndarray, second: np.ndarray, progress: Progress) -> np.ndarray:
    """(2, pair): all `box_pairs`, in order."""
    pairs = np.concatenate([np.zeros((2, 0), np.intp), *box_pairs(first, second, progress)], 1)
    return pairs[:, np.argsort(pairs[0] * len(second) + pairs[1])]


def intersections(
    shapes: Sequence[ogr.Geometry], others: Sequence[ogr.Geometry], boxes: np.ndarray, progress: Progress
) -> Iterator[tuple[int, int, ogr.Geometry]]:
    """The indices of a shape and of one of `others`, whose `boxes` are given, and land that they share.

    A pair comes once for each of the shape's polygons. The land is the other itself if that polygon holds all of it.
    """

    def within(shape: ogr.Geometry, near: np.ndarray) -> Iterator[tuple[int, ogr.Geometry]]:
        if len(near) >= FEWEST_HALVED and shape.WkbSize() > LARGEST_UNCLIPPED:
            for half in _halves(boxes, near):
                progress.check()
                yield from within(polygons_in(shape.Intersection(rectangle(*_enclosing(boxes[half])))), half)
        elif not shape.IsEmpty():
            prepared = shape.CreatePreparedGeometry()
            for index in near.tolist():
                progress.check()
                if prepared.Contains(other := others[index]):
                    yield index, other
                elif prepared.Intersects(other) and not (part := polygons_in(shape.Intersection(other))).IsEmpty():
                    yield index, part

    for first in range(0, len(shapes), SHAPES_AT_ONCE):
        numbers = range(len(shapes))[first : first + SHAPES_AT_ONCE]
        polygons = [(number, polygon) for number in numbers for polygon in polygons_of(shapes[number])]
        own, other = overlapping_boxes(boxes_of(polygon for _, polygon in polygons), boxes, progress)
        for pairs in index_groups(own):
            number, polygon = polygons[own[pairs[0]]]
            yield from ((number, index, part) for index, part in within(polygon, other[pairs]))


def union(shapes: Sequence[ogr.Geometry], progress: Progress) -> ogr.Geometry:
    """Of valid polygons and multipolygons."""
    progress.check()
    if len(shapes) <= MERGED_AT_ONCE:
        return shapes[0] if len(shapes) == 1 else polygons_in(*shapes).UnionCascaded() if shapes else polygons_in()
    halves = _halves(boxes_of(progress.unreported.each(shapes)), np.arange(len(shapes)))
    first, second = (union([shapes[each] for each in half.tolist()], progress) for half in halves)
    progress.check()
    return first.Union(second)


def _overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    (left, right, bottom, top), other = np.moveaxis(first, -1, 0), second.T.copy()
    return (left < other[1]) & (right > other[0]) & (bottom < other[3]) & (top > other[2])


def _enclosing(boxes: np.ndarray) -> np.ndarray:
    return np.where([True, False, True, False], boxes.min(0), boxes.max(0))


def _halves(boxes: np.ndarray, chosen: np.ndarray) -> list[np.ndarray]:
    """Along the direction in which they lie furthest apart."""
    x, y = boxes[chosen, 0], boxes[chosen, 2]
    return np.array_split(chosen[np.argpartition(x if np.ptp(x) > np.ptp(y) else y, len(chosen) // 2)], 2)


class _Cover(NamedTuple):
    geometry: ogr.Geometry
    left: float
    right: float
    bottom: float
    top: float


def uncovered(
    shapes: Sequence[ogr.Geometry],
    boxes: np.ndarray,
    areas: np.ndarray,
    progress: Progress,
    hiding: np.ndarray | bool = True,
) -> Iterator[tuple[ogr.Geometry, float]]:
    """From the last shape to the first: what the later ones that are `hiding` leave of it, and the area of that.

    `boxes` come from `boxes_of`, and `areas` (shape,) are above zero. The polygons of what is left may touch.
    """
    cluster = _clusters(boxes)
    covers: list[list[_Cover]] = [[] for _ in range(cluster.max(initial=-1) + 1)]
    around = [[own] for own in covers]  # a cluster's own come first: they hide most
    enclosing = _enclosing_boxes(boxes, cluster, len(covers))
    for first, second in zip(*overlapping_boxes(enclosing, enclosing, progress).tolist()):
        if first != second:
            around[first].append(covers[second])
    columns = boxes, areas, cluster, np.broadcast_to(hiding, len(shapes))
    for shape, box, area, own, hides in zip(shapes[::-1], *(each[::-1].tolist() for each in columns)):
        later: list[_Cover] = []
        for group in around[own]:
            near = _reaching(group, *box)
            if near and len(group) > MOST_UNMERGED:
                merged = union([each.geometry for each in group], progress)
                near = group[:] = [_Cover(merged, *merged.GetEnvelope())]
            later += near
        rest, rest_area = _difference(shape, area, later, progress) if later else (shape, area)
        if rest_area and hides:  # a hidden polygon hides nothing more
            covers[own].append(_Cover(shape, *box))
        yield (rest, rest_area) if rest_area > SLIVER * area else (polygons_in(), 0.0)


def without(shape: ogr.Geometry, others: Sequence[ogr.Geometry], progress: Progress) -> ogr.Geometry:
    """What `others` leave of a shape. Its polygons may touch."""
    area = shape.GetArea()
    rest, rest_area = _difference(shape, area, [_Cover(each, *each.GetEnvelope()) for each in others], progress)
    return rest if rest_area > SLIVER * area else polygons_in()


def _reaching(covers: Sequence[_Cover], left: float, right: float, bottom: float, top: float) -> list[_Cover]:
    return [it for it in covers if it.left < right and left < it.right and it.bottom < top and bottom < it.top]


def _clusters(boxes: np.ndarray) -> np.ndarray:
    """Each box's cluster: the square that holds its centre, in a grid whose side is a power of two near its size.

    Clusters of larger boxes come first: they hide most.
    """
    left, right, bottom, top = boxes.T
    side = 2 ** np.round(np.log2(np.maximum(right - left, top - bottom)))
    keys = np.stack([-side, (left + right) / 2 // side, (bottom + top) / 2 // side], 1)
    return np.unique(keys, axis=0, return_inverse=True)[1].ravel()


def _enclosing_boxes(boxes: np.ndarray, cluster: np.ndarray, count: int) -> np.ndarray:
    outwards, enclosing = np.array([-1, 1, -1, 1]), np.full((count, 4), -np.inf)
    np.maximum.at(enclosing, cluster, boxes * outwards)
    return enclosing * outwards


def _difference(
    shape: ogr.Geometry, area: float, covers: Sequence[_Cover], progress: Progress
) -> tuple[ogr.Geometry, float]:
    if len(covers) > MOST_SUBTRACTED:
        corners = np.array([(each.left, each.bottom) for each in covers])
        axis, halves = int(np.ptp(corners, axis=0).argmax()), np.array([shape.GetEnvelope()] * 2)
        halves[0, 2 * axis + 1] = halves[1, 2 * axis] = np.median(corners[:, axis])
        near = [_reaching(covers, *box) for box in halves.tolist()]
        if max(map(len, near)) < len(covers):
            parts = [polygons_in(shape.Intersection(rectangle(*box))) for box in halves]
            rests, areas = zip(*(_difference(part, part.GetArea(), own, progress) for part, own in zip(parts, near)))
            return polygons_in(*rests), sum(areas)
    least, done = SLIVER * area, 0
    while done < len(covers) and area > least:
        size = 1 if done < SUBTRACTED_SINGLY else done // 2
        batch = _reaching(covers[done : done + size], *shape.GetEnvelope()) if done else covers[:1]
        done += size
        if batch:
            shape = shape.Difference(union([each.geometry for each in batch], progress))
            shape = shape if shape.GetGeometryType() in POLYGONAL else polygons_in(shape)
            area = shape.GetArea()
    return shape, area
