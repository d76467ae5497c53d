"""All zones together count each place once, however they lie in the cells."""

import numpy as np
import pytest
from known_model import cells, known_model, scenario_of

from lc_temperature_plugin.core.analysis.residents import place_zones
from lc_temperature_plugin.core.progress import SILENT

GRID = known_model().grid


def assert_counted_once(rectangles):
    """Their sides are in cells, and whole numbers of half cells."""
    zones = place_zones(scenario_of([(cells(*sides),) for sides in rectangles]), GRID, SILENT)
    union = np.zeros((2 * GRID.height, 2 * GRID.width), bool)
    for left, top, right, bottom in (2 * np.array(rectangles)).astype(int):
        union[top:bottom, left:right] = True
    own = [(right - left) * (bottom - top) for left, top, right, bottom in rectangles]
    assert zones.members @ zones.edges.areas(len(zones.shapes)) == pytest.approx([*own, union.sum() / 4])


@pytest.mark.parametrize(
    "rectangles",
    [
        [(0, 0, 2.5, 4), (2.5, 0, 6, 4)],
        [(0, 0, 2.5, 4), (0, 0, 2.5, 4)],
        [(1, 1, 1.5, 4), (1, 1, 1.5, 4)],
        [(0, 0, 2.5, 4), (2, 0, 2.5, 4)],
        [(2, 0, 2.5, 4), (0, 0, 2.5, 4)],
        [(0, 0, 9, 9), (3, 3, 5, 5), (9, 0, 12, 9)],
    ],
    ids=["touching", "twice", "half cells twice", "strip on an edge", "strip under an edge", "nested"],
)
def test_zones_whose_parts_of_a_cell_add_up_to_one(rectangles):
    assert_counted_once(rectangles)


def test_random_zones():
    random = np.random.default_rng(0)
    for _ in range(200):
        corners = random.integers(0, 12, (random.integers(2, 6), 2)) / 2
        assert_counted_once(np.hstack([corners, corners + random.integers(1, 8, corners.shape) / 2]).tolist())
