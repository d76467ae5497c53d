"""What is left of each polygon where later ones count instead, in a time that follows the number of polygons.

Polygons of like size and place form a cluster. Going from the last polygon to the first, each cluster keeps the union
of its members so far. A polygon is then cut by a few unions, however many polygons lie on top of it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from osgeo import ogr

from .intersections import overlapping_boxes
from .multipolygons import SLIVER, polygons_in

MOST_UNMERGED = 4  # covers in a cluster: so few are quicker to subtract than to merge
SUBTRACTED_SINGLY = 12  # covers: about as many as the clusters around a polygon. More are small, and go in batches


class Boxed(NamedTuple):
    """A multipolygon and its bounding box."""

    geometry: ogr.Geometry
    left: float
    right: float
    bottom: float
    top: float

    @classmethod
    def of(cls, geometry: ogr.Geometry) -> Boxed:
        return cls(geometry, *geometry.GetEnvelope())

    def may_overlap(self, other: Boxed) -> bool:
        return (
            self.left < other.right and other.left < self.right and self.bottom < other.top and other.bottom < self.top
        )


class Overlaps:
    """Call `uncovered` for each number in `last_to_first`, in that order."""

    def __init__(self, shapes: Mapping[int, Boxed]) -> None:
        """`shapes` have an area, and come by their numbers in order."""
        self._shapes = shapes
        self.last_to_first = list(self._shapes)[::-1]
        boxes = np.array([shape[1:] for shape in self._shapes.values()]).reshape(-1, 4)
        cluster = _clusters(boxes)
        self._cluster = dict(zip(self._shapes, cluster.tolist()))
        self._covers: list[list[Boxed]] = [[] for _ in range(cluster.max(initial=-1) + 1)]
        self._around = [[covers] for covers in self._covers]  # a cluster's own come first: they hide most
        enclosing = _enclosing_boxes(boxes, cluster, len(self._covers))
        for first, second in zip(*overlapping_boxes(enclosing, enclosing).tolist()):
            if first != second:
                self._around[first].append(self._covers[second])

    def uncovered(self, number: int) -> ogr.Geometry:
        shape, cluster = self._shapes[number], self._cluster[number]
        later: list[Boxed] = []
        for covers in self._around[cluster]:
            near = [cover for cover in covers if cover.may_overlap(shape)]
            if near and len(covers) > MOST_UNMERGED:
                near = covers[:] = [Boxed.of(_union(covers))]
            later += near
        remainder = _difference(shape, later) if later else shape.geometry
        if remainder is shape.geometry or not remainder.IsEmpty():  # a hidden polygon hides nothing more
            self._covers[cluster].append(shape)
        return polygons_in() if remainder is not shape.geometry and _is_sliver(remainder, shape.geometry) else remainder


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


def _union(covers: Sequence[Boxed]) -> ogr.Geometry:
    if len(covers) == 1:
        return covers[0].geometry
    return polygons_in(*(cover.geometry for cover in covers)).UnionCascaded()


def _is_sliver(part: ogr.Geometry, whole: ogr.Geometry) -> bool:
    return bool(part.GetArea() <= SLIVER * whole.GetArea())


def _difference(shape: Boxed, covers: Sequence[Boxed]) -> ogr.Geometry:
    least, done = SLIVER * shape.geometry.GetArea(), 0
    while done < len(covers):
        size = 1 if done < SUBTRACTED_SINGLY else done // 2
        batch = [cover for cover in covers[done : done + size] if cover.may_overlap(shape)]
        done += size
        if batch and shape.geometry.Intersects(union := _union(batch)):
            rest = shape.geometry.Difference(union)
            plain = rest.GetGeometryType() in (ogr.wkbPolygon, ogr.wkbMultiPolygon) and not rest.IsEmpty()
            shape = Boxed.of(ogr.ForceToMultiPolygon(rest) if plain else polygons_in(rest))
            if shape.geometry.GetArea() <= least:
                break
    return shape.geometry
