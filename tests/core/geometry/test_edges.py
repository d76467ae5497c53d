"""Cutting and coverage against GEOS, which intersects each polygon with each cell."""

import numpy as np
import pytest
from helpers import box
from osgeo import ogr

from lc_temperature_plugin.core.geometry.edges import (
    centres_inside,
    coverage,
    cut_into_cells,
    cut_into_tiles,
    sorted_with,
)
from lc_temperature_plugin.core.geometry.multipolygons import polygon_through, polygons_in
from lc_temperature_plugin.core.geometry.shapes import edges_of, polygon_edges
from lc_temperature_plugin.core.rasters.grid import Window

SIDE = 7


def random_shapes(seed):
    """Holed, multipart shapes. Odd seeds put every corner on a grid line or half-way between two."""
    random = np.random.default_rng(seed)
    shapes = []
    for _ in range(3):
        points = random.uniform(-1, SIDE + 1, (2, 9))
        shapes.append(polygons_in(polygon_through(*(np.round(points * 2) / 2 if seed % 2 else points)).MakeValid()))
    return shapes, edges_of([each.ExportToWkb(ogr.wkbNDR) for each in shapes])


def exact(shapes):
    squares = [[ogr.CreateGeometryFromWkt(box(x, y, x + 1, y + 1)) for x in range(SIDE)] for y in range(SIDE)]
    return np.array(
        [[[polygons_in(shape.Intersection(s)).GetArea() for s in row] for row in squares] for shape in shapes]
    )


def painted(runs, count):
    values = np.zeros((count, SIDE, SIDE))
    for shape, row, column, length, part in zip(*runs):
        values[shape, row, column : column + length] += part
    return values


@pytest.mark.parametrize("seed", range(20))
def test_coverage_and_pieces_are_exact(seed):
    shapes, edges = random_shapes(seed)
    expected, window = exact(shapes), Window(0, 0, SIDE, SIDE)
    assert painted(coverage(edges, window), 3) == pytest.approx(expected, abs=1e-9)

    pieces, shape, rows, columns = cut_into_cells(edges)
    found = np.zeros((3, SIDE + 4, SIDE + 4))
    found[shape, rows + 1, columns + 1] = pieces.areas(len(shape))
    assert found[:, 1 : SIDE + 1, 1 : SIDE + 1] == pytest.approx(expected, abs=1e-9)

    by_tile = sum(painted(coverage(part, window), 3) for part in cut_into_tiles(edges, 4).values())
    assert by_tile == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("seed", range(0, 20, 2))
def test_centres_are_inside_where_geos_finds_them(seed):
    shapes, edges = random_shapes(seed)
    centres = [[ogr.CreateGeometryFromWkt(f"POINT({x}.5 {y}.5)") for x in range(2, 6)] for y in range(1, SIDE)]
    expected = [[any(shape.Contains(centre) for shape in shapes) for centre in row] for row in centres]
    assert centres_inside(edges, Window(1, 2, SIDE - 1, 4)).tolist() == expected


@pytest.mark.parametrize(
    "rings",
    [
        "(0 0,100 100,200 0,200 100,100 0,0 100,0 0)",
        "(0 0,100 0,100 100,0 100,0 0),(60 20,140 20,140 50,60 50,60 20)",
        "(0 0,100 0,100 100,0 100,0 0),(10 10,50 10,50 50,10 50,10 10),(20 20,60 20,60 60,20 60,20 20)",
    ],
)
def test_invalid_polygons_get_the_area_that_geos_repairs_them_to(rings):
    geometry = ogr.CreateGeometryFromWkt(f"POLYGON({rings})")
    edges, _ = polygon_edges([bytes(geometry.ExportToWkb(ogr.wkbNDR))])
    assert edges.areas().sum() == pytest.approx(geometry.MakeValid(["METHOD=STRUCTURE"]).GetArea())


@pytest.mark.parametrize("largest", [5, 2**52, 2**62])
def test_keys_of_any_size_are_sorted_with_their_tags(largest):
    keys = np.random.default_rng(0).integers(0, largest, 1000)
    order = np.argsort(keys, kind="stable")
    np.testing.assert_array_equal(sorted_with(keys, np.arange(1000), 1000), [keys[order], order])
