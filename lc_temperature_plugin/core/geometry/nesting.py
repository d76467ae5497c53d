"""Which shapes lie inside which, and the order in which they act so that a large one does not erase those within it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..progress import Progress
from .edges import COLUMN, ROW, Edges, expanded, index_groups
from .intersections import box_pairs, overlapping_boxes

WITHIN = 0.98  # of a shape that lies wholly inside another: drawings stray a little over their boundary
MEASURE_WITHIN = 0.9  # the same for one that does not replace all land, and so erases nothing if it is moved
DETAIL_WITHIN = 0.7  # the same for a detail, whose overhang is a sliver to the shapes around it
WIDER = 1.5  # than a detail, in area for each length of outline: a plot is twice as wide as its house
SCATTERED = 0.45  # of its box: a shape that fills less is scattered. A square fills half, however it is turned
OVERHANG = 0.25  # of its own width or height, by which the box of such a shape may then stick out
EDGES_AT_ONCE = 2**16  # edges, or pairs of them, between two looks at Cancel
_LEVELS = 2**30  # heights are compared as whole numbers, so that a shape's number fits into the same sort key


def acting_order(
    edges: Edges, replacing: np.ndarray, progress: Progress, kinds: np.ndarray | None = None
) -> np.ndarray:
    """The shapes' numbers, from the first to act to the last. `edges` have positive areas.

    Shapes keep their order, but one that lies inside later ones that are `replacing` (shape,) follows those.
    Of two replacing shapes with the same outline, the later stays later. Shapes of equal `kinds` (shape,) do the same
    to the land, so their order is not looked at.
    """
    count = len(replacing)
    areas, boxes = edges.areas(count), edge_boxes(edges, count)
    kinds, within = np.arange(count) if kinds is None else kinds, np.where(replacing, WITHIN, MEASURE_WITHIN)
    widths = areas / np.maximum(np.bincount(edges.shape, np.hypot(*(edges.end - edges.start)), count), 1e-300)
    cores = boxes + OVERHANG * (boxes[:, [1, 0, 3, 2]] - boxes)
    drawn, covers = np.flatnonzero(areas > 0), np.flatnonzero((areas > 0) & replacing)

    def is_detail(inner: np.ndarray, outer: np.ndarray) -> np.ndarray:
        return (inner < outer) & (kinds[inner] != kinds[outer]) & (WIDER * widths[inner] < widths[outer])

    found, near = [np.zeros((2, 0), np.intp)], np.zeros(count, int)  # the wider shapes that may hide each detail
    for first, second in _middles_in(boxes[drawn], boxes[covers], progress):
        inner, outer = drawn[first], covers[second]
        fits = areas[inner] < areas[outer] * np.where(replacing[inner], WITHIN, 1 / MEASURE_WITHIN)
        fits &= (kinds[inner] != kinds[outer]) & ((cores[inner] - boxes[outer]) * [1, -1, 1, -1] >= 0).all(1)
        found.append(np.stack([inner[fits], outer[fits]]))
        rows = (boxes[inner, 2] + boxes[inner, 3]) / 2
        np.add.at(near, inner[(rows >= boxes[outer, 2]) & (rows <= boxes[outer, 3]) & is_detail(inner, outer)], 1)
    pairs = np.concatenate(found, 1)
    # An earlier shape matters only if it may itself be moved.
    movable = np.bincount(pairs[0, pairs[0] < pairs[1]], minlength=count) + near > 0
    pairs = pairs[:, (pairs[0] < pairs[1]) | movable[pairs[1]]]
    pairs = pairs[:, shared_areas(edges, pairs, progress) >= (within * areas)[pairs[0]]]

    # A scattered shape, such as all houses in one feature, need not have its middle on any of the plots.
    scattered = areas < SCATTERED * np.prod(boxes[:, 1::2] - boxes[:, ::2], 1)
    unsettled = near > np.bincount(pairs[0, is_detail(*pairs)], minlength=count)
    details, found = np.flatnonzero((unsettled | scattered) & (areas > 0)), [np.zeros((2, 0), np.intp)]
    for first, second in box_pairs(boxes[details], boxes[covers], progress):
        found.append(np.stack([details[first], covers[second]])[:, is_detail(details[first], covers[second])])
    pairs = np.append(pairs, _held(edges, np.concatenate(found, 1), areas, boxes, kinds, progress), 1)
    if not pairs.size:
        return np.arange(count)
    # A shape's place is the chain of those that it follows, and then its own number. Outer shapes are placed first.
    places, sizes = [(number,) for number in range(count)], areas.copy()
    np.minimum.at(sizes, pairs[0], WITHIN * areas[pairs[1]])
    for inner, outer in progress.watching(pairs.T[np.lexsort((-sizes[pairs[0]], ~replacing[pairs[0]]))].tolist()):
        chain = places[outer] if outer > inner else places[outer][:-1]
        places[inner] = max(places[inner], (*chain, inner))
    return np.array(sorted(range(count), key=places.__getitem__))


def _middles_in(inner: np.ndarray, outer: np.ndarray, progress: Progress) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """In batches, the indices of boxes of which the `inner` has its middle in the `outer`, and of a few more.

    The middles are sorted along strips as high as a box, so that each box finds its own in two runs.
    """
    if not (len(inner) and len(outer)):
        return
    least = outer[:, ::2].min(0)
    scale = (_LEVELS - 1) / (outer[:, 1::2].max(0) - least)
    middles, low, high = (
        ((each - least) * scale).clip(0, _LEVELS - 1).astype("i8").T
        for each in ((inner[:, ::2] + inner[:, 1::2]) / 2, outer[:, ::2], outer[:, 1::2])
    )
    bits = 2 * np.ceil(np.log2(high[1] - low[1] + 1) / 2).astype("i8")  # heights in steps of four, for few sorts
    for boxes in index_groups(bits):
        shift = bits[boxes[0]]
        keys = (middles[1] >> shift) * _LEVELS + middles[0]
        order, first, last = np.argsort(keys), low[1, boxes] >> shift, high[1, boxes] >> shift
        boxes, strips = np.append(boxes, boxes[last > first]), np.append(first, last[last > first])
        spans = strips * _LEVELS + np.stack([low[0, boxes], high[0, boxes]])
        for span, at in _starting_within(spans, keys[order], "left", progress):
            yield order[at], boxes[span]


def _held(
    edges: Edges,
    pairs: np.ndarray,
    areas: np.ndarray,
    boxes: np.ndarray,
    kinds: np.ndarray,
    progress: Progress,
) -> np.ndarray:
    """The `pairs` (2, pair) of a detail and a wider shape, where those of that kind hold the detail between them.

    So a street stays within a boundary that is drawn in two phases or a little too tight, and a terrace in its plots.
    """
    shared = shared_areas(edges, pairs, progress)
    touching = shared > (1 - WITHIN) * areas[pairs].min(0)
    (inner, outer), shared = pairs[:, touching], shared[touching]
    _, group, counts = np.unique(inner * (kinds.max(initial=0) + 1) + kinds[outer], False, True, True)
    # Land that is drawn twice counts once.
    several = np.unique(outer[counts[group] > 1])
    twins = several[overlapping_boxes(boxes[several], boxes[several], progress)]
    twins = twins[:, (twins[0] < twins[1]) & (kinds[twins[0]] == kinds[twins[1]])]
    twins = twins[:, shared_areas(edges, twins, progress) > (1 - MEASURE_WITHIN) * areas[twins].min(0)]
    once = ~np.isin(outer, np.where(areas[twins[0]] <= areas[twins[1]], *twins)) | (counts[group] == 1)
    held, around = (np.bincount(group, each * once)[group] for each in (shared, areas[outer]))
    allowed = np.minimum((1 - DETAIL_WITHIN) * areas[inner], (1 - WITHIN) * around)
    return np.stack([inner, outer])[:, areas[inner] - held <= allowed]


def edge_boxes(edges: Edges, count: int) -> np.ndarray:
    """(shape, 4): the least and greatest column, and the least and greatest row. Zeros for a shape without edges."""
    boxes, order = np.zeros((count, 4)), np.argsort(edges.shape, kind="stable")
    if len(order):
        firsts = np.flatnonzero(np.diff(edges.shape[order], prepend=-1))
        points = edges.start[[COLUMN, ROW]][:, order]
        ends = [extreme.reduceat(along, firsts) for along in points for extreme in (np.minimum, np.maximum)]
        boxes[edges.shape[order[firsts]]] = np.transpose(ends)
    return boxes


def shared_areas(edges: Edges, pairs: np.ndarray, progress: Progress) -> np.ndarray:
    """The area that each of `pairs` (2, pair) of shapes has in common.

    Along a row, two shapes share minus half the sum of the distances between their edges, signed by the edges'
    directions. That needs no test of whether edges cross, so shared borders and rounding do no harm.
    """
    shared = np.zeros(pairs.shape[1])
    if not pairs.size:
        return shared
    used = np.bincount(pairs.ravel(), minlength=edges.shape.max() + 1) > 0
    edges = edges.take(np.flatnonzero(used[edges.shape] & (edges.start[ROW] != edges.end[ROW])))
    rows = np.sort([edges.start[ROW], edges.end[ROW]], 0)
    levels = ((rows - rows.min()) * ((_LEVELS - 1) / np.ptp(rows))).astype("i8")
    order = np.argsort(edges.shape.astype("i8") * _LEVELS + levels[0])
    edges, rows, levels = edges.take(order), rows[:, order], levels[:, order]
    keys, counts = edges.shape.astype("i8") * _LEVELS + levels, np.bincount(edges.shape, minlength=len(used))
    firsts, (down, across) = np.cumsum(counts) - counts, edges.end - edges.start
    slope, direction = across / down, np.sign(down)

    def column(edge: np.ndarray, row: np.ndarray) -> np.ndarray:
        return edges.start[COLUMN][edge] + slope[edge] * (row - edges.start[ROW][edge])

    def distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Summed over the rows that both edges pass."""
        low, high = np.maximum(rows[0][first], rows[0][second]), np.minimum(rows[1][first], rows[1][second])
        start, end = (column(first, row) - column(second, row) for row in (low, high))
        both = np.abs(start) + np.abs(end)
        mean = both / 2 + np.minimum(start * end, 0) / np.maximum(both, 1e-300)
        return mean * (high - low).clip(0) * direction[first] * direction[second]

    # Each edge of the simpler shape is looked up among the other's, so a long boundary is not read for each plot.
    simple, other = np.where(counts[pairs[0]] <= counts[pairs[1]], pairs, pairs[::-1])
    by_other = np.argsort(other, kind="stable")
    for batch in map(by_other.take, index_groups(np.cumsum(counts[simple[by_other]]) // EDGES_AT_ONCE)):
        pair, step = expanded(counts[simple[batch]])
        own = firsts[simple[batch]][pair] + step
        asked = other[batch][pair].astype("i8") * _LEVELS + levels[:, own]
        order = np.argsort(asked[0])
        pair, own, asked = pair[order], own[order], asked[:, order]
        shapes = np.unique(other[batch])
        shape, step = expanded(counts[shapes])
        theirs = firsts[shapes][shape] + step
        for at, edge in _starting_within(asked, keys[0], "left", progress):
            shared[batch] -= np.bincount(pair[at], distances(own[at], edge), len(batch)) / 2
        for edge, at in _starting_within(keys[:, theirs], asked[0], "right", progress):
            shared[batch] -= np.bincount(pair[at], distances(own[at], theirs[edge]), len(batch)) / 2
    return shared


def _starting_within(
    spans: np.ndarray, starts: np.ndarray, side: str, progress: Progress
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Indices of `spans` (2, span) and of the ascending `starts` in them. The "right" side skips a span's own start."""
    first = np.searchsorted(starts, spans[0], "left" if side == "left" else "right")
    counts = np.searchsorted(starts, spans[1], "right") - first
    for batch in index_groups(np.cumsum(counts) // EDGES_AT_ONCE):
        progress.check()
        span, step = expanded(counts[batch])
        yield batch[span], first[batch][span] + step
