"""Overlapping shapes as faces: pieces of land that do not overlap, each with the stack of shapes that act on it.

Most drawings only nest: houses lie in plots, and plots in a boundary. A face is then the edges of one shape with those
of the shapes inside it turned round, and nothing needs cutting. GEOS cuts only the shapes whose borders cross.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from osgeo import ogr
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..errors import UserError
from ..progress import Progress
from ..rasters.access import gdal_errors
from ..rasters.grid import Grid
from ..text import tr
from .edges import Edges, expanded, index_groups
from .intersections import box_pairs, boxes_of, intersections, uncovered, without
from .multipolygons import SLIVER, polygons_of
from .nesting import acting_order, edge_boxes, shared_areas
from .shapes import Shapes, edges_on

ROUNDING = 1e-4  # of the smaller of two shapes: so much may overlap or stick out where corners are rounded to 1 mm
MOST_PAIRS = 40  # of boxes, for each shape: a deeper pile is quicker to cut than to sort out
MAX_FACES = 500_000

Stack = tuple[int, ...]
_Face = tuple[ogr.Geometry, Stack]


@dataclass(frozen=True)
class Faces:
    edges: Edges  # in cells. A face may have several parts, and edges that cancel
    stacks: list[Stack]  # for each face, the numbers of its shapes from the first to act to the last
    order: np.ndarray  # all shapes, from the first to act to the last

    def __len__(self) -> int:
        return len(self.stacks)

    @cached_property
    def sizes(self) -> np.ndarray:
        """(face,) in cells."""
        return self.edges.areas(len(self))

    @cached_property
    def members(self) -> sparse.csr_matrix:
        """(shape, face): 1 where it acts."""
        face = np.arange(len(self)).repeat(np.fromiter(map(len, self.stacks), np.intp))
        shape = np.fromiter(chain.from_iterable(self.stacks), np.intp)
        return sparse.csr_matrix((np.ones(len(face)), (shape, face)), (len(self.order), len(self)))


class _Rule:
    """Which of the shapes over one place act there."""

    def __init__(self, order: np.ndarray, replacing: np.ndarray, kinds: np.ndarray) -> None:
        self.rank, self.replacing, self.kinds = np.argsort(order), replacing, kinds
        self._rank, self._replacing, self._kinds = self.rank.tolist(), replacing.tolist(), kinds.tolist()

    def stack(self, shapes: Iterable[int]) -> Stack:
        latest: dict[int, int] = {}
        for shape in sorted(shapes, key=self._rank.__getitem__, reverse=True):
            latest.setdefault(self._kinds[shape], shape)
            if self._replacing[shape]:
                break
        return tuple(reversed(latest.values()))


def faces_of(
    shapes: Shapes, edges: Edges, replacing: np.ndarray, kinds: np.ndarray, grid: Grid, progress: Progress
) -> Faces:
    """`edges` are those of the valid `shapes`, in cells of `grid`.

    Shapes act in their `acting_order`. One that is `replacing` (shape,) ends all before it, and of those with equal
    `kinds` (shape,) only the last acts.
    """
    order = acting_order(edges, replacing, progress.unreported, kinds)
    rule, areas = _Rule(order, replacing, kinds), edges.areas(len(order))
    knot, around = _knots(edges, areas, progress.unreported)
    tangled, drawn = np.bincount(knot)[knot] > 1, areas > 0
    parts: list[tuple[int, Stack]] = [(number, (number,)) for number in np.flatnonzero(drawn & ~tangled).tolist()]
    chosen, cut = order[(drawn & tangled)[order]], []
    # Knots within equally many shapes do not overlap.
    groups = index_groups(np.array([len(around[number]) for number in chosen.tolist()]))
    for done, group in enumerate(groups):
        cut += _cut(shapes, chosen[group], rule, progress.step(done, len(groups)))
    parts += [(len(order) + number, stack) for number, (_, stack) in enumerate(cut)]
    pieces = edges_on([geometry for geometry, _ in cut], shapes.wkt, grid, progress)
    outlines = Edges.joined([edges, pieces._replace(shape=pieces.shape + len(order))])

    numbers: dict[Stack, int] = {}
    terms = []  # an outline, a face, and whether it is taken from that face
    for outline, own in progress.watching(parts):
        outer = around[own[0]]
        below, here = (rule.stack(outer), rule.stack((*outer, *own))) if outer or own[1:] else ((), own)
        if here != below:
            terms.append((outline, numbers.setdefault(here, len(numbers)), False))
            terms += [(outline, numbers.setdefault(below, len(numbers)), True)] if below else []
    outline_of, face, taken = np.array(terms, np.intp).reshape(-1, 3).T
    sizes = outlines.areas(len(order) + len(cut))[outline_of]
    net, gross = (np.bincount(face, each, len(numbers)) for each in (sizes * (1 - 2 * taken), sizes))
    counts = np.bincount(outlines.shape, minlength=len(order) + len(cut))
    term, step = expanded(counts[outline_of])
    edge = np.argsort(outlines.shape, kind="stable")[(np.cumsum(counts) - counts)[outline_of[term]] + step]
    kept = net > ROUNDING * gross / 2
    found = outlines.take(edge)._replace(shape=face[term]).turned(taken[term] > 0).only(kept)
    return Faces(found, [stack for stack, is_kept in zip(numbers, kept.tolist()) if is_kept], order)


def _knots(edges: Edges, areas: np.ndarray, progress: Progress) -> tuple[np.ndarray, list[list[int]]]:
    """For each shape: its knot, which it shares with those whose borders cross it, and the shapes around that knot."""
    count, drawn = len(areas), np.flatnonzero(areas > 0)
    around: list[list[int]] = [[] for _ in range(count)]
    boxes, found, total = edge_boxes(edges, count)[drawn], [np.zeros((2, 0), np.intp)], 0
    for first, second in box_pairs(boxes, boxes, progress):
        found.append(drawn[np.stack([first, second])[:, first < second]])
        if (total := total + found[-1].shape[1]) > MOST_PAIRS * count:
            return np.zeros(count, np.intp), around
    pairs = np.concatenate(found, 1)
    pairs = np.where(areas[pairs[0]] <= areas[pairs[1]], pairs, pairs[::-1])
    part = shared_areas(edges, pairs, progress) / areas[pairs[0]]
    (inner, outer), crossing = pairs[:, part > ROUNDING], part[part > ROUNDING] < 1 - ROUNDING
    while True:
        links = sparse.csr_matrix((np.ones(crossing.sum()), (inner[crossing], outer[crossing])), (count, count))
        knot = connected_components(links, directed=False)[1].astype("i8")
        apart = knot[inner] != knot[outer]
        # A shape holds all of a knot or none of it, unless rounding hid a crossing.
        _, same, held = np.unique(knot[inner] * count + outer, return_inverse=True, return_counts=True)
        if not (partly := apart & (held[same] < np.bincount(knot)[knot[inner]])).any():
            break
        crossing |= partly
    for shape, holder in zip(inner[apart].tolist(), outer[apart].tolist()):
        around[shape].append(holder)
    return knot, around


def _cut(shapes: Shapes, chosen: np.ndarray, rule: _Rule, progress: Progress) -> list[_Face]:
    """The faces of the `chosen` shapes, which come in acting order."""
    with gdal_errors(tr("The polygons cannot be laid over each other. Run Fix geometries on them.")):
        try:
            geometries, replacing = [shapes.geometries[each] for each in chosen.tolist()], rule.replacing[chosen]
            areas = (shapes.areas * shapes.near)[chosen]
            rests = uncovered(geometries, shapes.boxes[chosen], areas, progress, replacing)
            left: list[_Face] = [(rest, (at,)) for at, (rest, _) in zip(progress.each(chosen[::-1].tolist()), rests)]
            left.reverse()
            if replacing.all():
                return left
            kinds = np.where(replacing, -1, rule.kinds[chosen])
            layers = [_single_parts(left[each] for each in group.tolist()) for group in index_groups(kinds)]
            first = int(replacing.any())  # the replacing ones no longer overlap
            return _overlaid([*layers[:first], *(_once(each, progress) for each in layers[first:])], progress)
        except AttributeError as error:  # without its exceptions, OGR returns None
            raise RuntimeError(error) from error


def _single_parts(faces: Iterable[_Face]) -> list[_Face]:
    """What is left of a shape may have parts that touch, which GEOS does not take together."""
    return [(polygon.Clone(), stack) for geometry, stack in faces for polygon in polygons_of(geometry)]


def _once(layer: list[_Face], progress: Progress) -> list[_Face]:
    """Land under several faces of one kind belongs to the last."""
    if len(layer) < 2:
        return layer
    layer = [face for face in layer if face[0].GetArea() > 0]
    geometries = [geometry for geometry, _ in layer]
    rests = uncovered(geometries, boxes_of(geometries), np.array([each.GetArea() for each in geometries]), progress)
    return _single_parts((rest, stack) for (_, stack), (rest, _) in zip(progress.watching(layer[::-1]), rests))


def _overlaid(layers: Sequence[list[_Face]], progress: Progress) -> list[_Face]:
    """The faces within each layer do not overlap."""
    if len(layers) == 1:
        return layers[0]
    halves = layers[: len(layers) // 2], layers[len(layers) // 2 :]
    first, second = sorted((_overlaid(half, progress) for half in halves), key=len)
    geometries = [[geometry for geometry, _ in layer] for layer in (first, second)]
    covers: list[list[list[ogr.Geometry]]] = [[[] for _ in layer] for layer in geometries]
    faces: list[_Face] = []
    for one, other, shared in intersections(geometries[0], geometries[1], boxes_of(geometries[1]), progress):
        if shared.GetArea() > SLIVER * min(first[one][0].GetArea(), second[other][0].GetArea()):
            faces.append((shared, first[one][1] + second[other][1]))
            covers[0][one].append(second[other][0])
            covers[1][other].append(first[one][0])
        if len(faces) > MAX_FACES:
            message = tr(
                "The polygons cut each other into more than {limit:,} pieces. Give fewer different changes to polygons "
                "that overlap, or dissolve them."
            )
            raise UserError(message.format(limit=MAX_FACES))
    return _single_parts(chain(faces, _rests(first, covers[0], progress), _rests(second, covers[1], progress)))


def _rests(layer: list[_Face], covers: list[list[ogr.Geometry]], progress: Progress) -> Iterator[_Face]:
    for (geometry, stack), own in zip(progress.watching(layer), covers):
        yield without(geometry, own, progress) if own else geometry, stack
