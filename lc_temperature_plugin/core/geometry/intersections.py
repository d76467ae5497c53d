"""Which of many polygons meet which of many others, the land that they share, and their union."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from osgeo import ogr

from ..progress import Progress
from .edges import index_groups
from .multipolygons import polygons_in, polygons_of, rectangle

COMPARED_AT_ONCE = 2**15  # pairs of boxes: more are quicker in two halves
SHAPES_AT_ONCE = 1024  # whose pairs are held
MERGED_AT_ONCE = 512  # polygons between two looks at Cancel
# GEOS reads all of a shape for each polygon that it cuts, so a larger shape is clipped to each half of many polygons.
LARGEST_UNCLIPPED, FEWEST_HALVED = 8192, 8  # bytes of WKB; polygons


def boxes_of(geometries: Iterable[ogr.Geometry]) -> np.ndarray:
    """(geometry, 4): left, right, bottom and top."""
    return np.array([each.GetEnvelope() for each in geometries]).reshape(-1, 4)


def overlapping_boxes(first: np.ndarray, second: np.ndarray, progress: Progress) -> np.ndarray:
    """(2, pair): the indices of boxes that do more than touch, in order."""
    found, pending = [np.zeros((2, 0), np.intp)], [(np.arange(len(first)), np.arange(len(second)))]
    while pending and len(second):
        progress.check()
        own, others = pending.pop()
        own = own[_overlap(first[own], _enclosing(second[others]))]
        if len(own) * (len(others) - 1) > COMPARED_AT_ONCE:
            pending += [(own, half) for half in _halves(second, others)]
        else:
            rows, columns = np.nonzero(_overlap(first[own, None], second[others]))
            found.append(np.stack([own[rows], others[columns]]))
    pairs = np.concatenate(found, 1)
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
    (left, right, bottom, top), other = np.moveaxis(first, -1, 0), second.T
    return (left < other[1]) & (right > other[0]) & (bottom < other[3]) & (top > other[2])


def _enclosing(boxes: np.ndarray) -> np.ndarray:
    return np.where([True, False, True, False], boxes.min(0), boxes.max(0))


def _halves(boxes: np.ndarray, chosen: np.ndarray) -> list[np.ndarray]:
    """Along the direction in which they lie furthest apart."""
    x, y = boxes[chosen, 0], boxes[chosen, 2]
    return np.array_split(chosen[np.argpartition(x if np.ptp(x) > np.ptp(y) else y, len(chosen) // 2)], 2)
