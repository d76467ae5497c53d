"""What is left of each polygon where later ones count instead, in a time that follows the number of polygons.

Polygons of like size and place form a cluster. Going from the last polygon to the first, each cluster keeps the union
of its members so far. A polygon is then cut by a few unions, however many polygons lie on top of it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from osgeo import ogr

from ..progress import Progress
from .intersections import overlapping_boxes, union
from .multipolygons import POLYGONAL, SLIVER, polygons_in, rectangle

MOST_UNMERGED = 4  # covers in a cluster: so few are quicker to subtract than to merge
SUBTRACTED_SINGLY = 12  # covers: about as many as the clusters around a polygon. More are small, and go in batches
MOST_SUBTRACTED = 1024  # covers: GEOS reads every hole again for each batch, so a shape under more is cut in two


class _Cover(NamedTuple):
    geometry: ogr.Geometry
    left: float
    right: float
    bottom: float
    top: float


def uncovered(
    shapes: Sequence[ogr.Geometry], boxes: np.ndarray, areas: np.ndarray, progress: Progress
) -> Iterator[tuple[ogr.Geometry, float]]:
    """From the last shape to the first: what the later ones leave of it, and the area of that.

    `boxes` come from `boxes_of`, and `areas` (shape,) are above zero. The polygons of what is left may touch.
    """
    cluster = _clusters(boxes)
    covers: list[list[_Cover]] = [[] for _ in range(cluster.max(initial=-1) + 1)]
    around = [[own] for own in covers]  # a cluster's own come first: they hide most
    enclosing = _enclosing_boxes(boxes, cluster, len(covers))
    for first, second in zip(*overlapping_boxes(enclosing, enclosing, progress).tolist()):
        if first != second:
            around[first].append(covers[second])
    for shape, box, area, own in zip(shapes[::-1], *(each[::-1].tolist() for each in (boxes, areas, cluster))):
        later: list[_Cover] = []
        for group in around[own]:
            near = _reaching(group, *box)
            if near and len(group) > MOST_UNMERGED:
                merged = union([each.geometry for each in group], progress)
                near = group[:] = [_Cover(merged, *merged.GetEnvelope())]
            later += near
        rest, rest_area = _difference(shape, area, later, progress) if later else (shape, area)
        if rest_area:  # a hidden polygon hides nothing more
            covers[own].append(_Cover(shape, *box))
        yield (rest, rest_area) if rest_area > SLIVER * area else (polygons_in(), 0.0)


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
