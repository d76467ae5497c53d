"""Many polygons against many, compared with trying every pair."""

import numpy as np
import pytest

from lc_temperature_plugin.core.geometry import intersections as module
from lc_temperature_plugin.core.geometry.intersections import boxes_of, intersections, overlapping_boxes, union
from lc_temperature_plugin.core.geometry.multipolygons import polygon_through, rectangle
from lc_temperature_plugin.core.progress import SILENT


def test_boxes_that_only_touch_are_no_pair(monkeypatch):
    monkeypatch.setattr(module, "COMPARED_AT_ONCE", 50)
    corners = np.random.default_rng(0).integers(0, 30, (2, 200, 2)).repeat(2, -1)
    first, second = corners + np.array([[[0, 3, 0, 2]], [[0, 1, 0, 5]]])
    expected = [
        [i, j]
        for i, a in enumerate(first.tolist())
        for j, b in enumerate(second.tolist())
        if max(a[0], b[0]) < min(a[1], b[1]) and max(a[2], b[2]) < min(a[3], b[3])
    ]
    assert overlapping_boxes(first, second, SILENT).T.tolist() == expected


def test_a_shape_of_many_vertices_is_clipped_first_and_gives_the_same_parts():
    angles = np.linspace(0, 2 * np.pi, 2000, endpoint=False)
    radii = 5 + np.sin(9 * angles) + np.random.default_rng(0).normal(0, 0.05, len(angles))
    shape = polygon_through(radii * np.cos(angles), radii * np.sin(angles))
    squares = [rectangle(x, x + 1, y, y + 1) for x in range(-7, 7) for y in range(-7, 7)]
    assert shape.WkbSize() > module.LARGEST_UNCLIPPED
    parts = {index: part for _, index, part in intersections([shape], squares, boxes_of(squares), SILENT)}
    areas = [parts[index].GetArea() if index in parts else 0 for index in range(len(squares))]
    assert areas == pytest.approx([shape.Intersection(each).GetArea() for each in squares], abs=1e-9)
    assert parts[7 * 14 + 7] is squares[7 * 14 + 7]


def test_a_union_in_halves_is_whole(monkeypatch):
    monkeypatch.setattr(module, "MERGED_AT_ONCE", 5)
    merged = union([rectangle(x, x + 2, y, y + 1) for x in range(9) for y in range(7)], SILENT)
    assert merged.IsValid() and merged.SymDifference(rectangle(0, 10, 0, 7)).IsEmpty()
