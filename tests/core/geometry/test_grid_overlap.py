import numpy as np
import pytest
from osgeo import ogr

from lc_temperature_plugin.core.geometry.grid_overlap import area_sums, overlap
from lc_temperature_plugin.core.rasters.grid import Grid, spatial_reference

LAEA, UTM, DEGREES = (spatial_reference(f"EPSG:{code}").ExportToWkt() for code in (3035, 32632, 4326))
SOURCE = Grid((4_000_000, 100, 0, 3_000_000, 0, -100), 30, 36, LAEA)


def outline(rows, columns):
    return ogr.CreateGeometryFromWkt("POLYGON((" + ",".join(f"{x} {y}" for y, x in zip(rows, columns)) + "))")


def by_clipping(source, target, chosen):
    """km² of the chosen pixels in each cell, by intersecting polygons."""
    land = ogr.Geometry(ogr.wkbMultiPolygon)
    for row, column in np.argwhere(chosen):
        land.AddGeometry(outline(row + np.array([0, 0, 1, 1, 0]), column + np.array([0, 1, 1, 0, 0])))
    land = land.UnionCascaded()
    down, across = (np.interp(np.arange(33) / 8, range(5), ring) for ring in ([0, 0, 1, 1, 0], [0, 1, 1, 0, 0]))
    areas = np.zeros((target.height, target.width))
    for row, column in np.ndindex(areas.shape):
        common = land.Intersection(outline(*source.locate(target, row + down, column + across)))
        areas[row, column] = common.GetArea() / 100 if common.GetDimension() == 2 else 0
    return areas


def near(wkt, size, height, width):
    """A grid in another CRS that starts a little outside the source."""
    x, y = Grid((0, 1, 0, 0, 0, 1), 1, 1, wkt).locate(SOURCE, np.array(-2.3), np.array(-1.7))[::-1]
    return Grid((float(x), size, 0, float(y), 0, -size), height, width, wkt)


TARGETS = {
    "whole pixels": Grid((4_000_000, 500, 0, 3_000_000, 0, -500), 6, 8, LAEA),
    "odd cells": Grid((3_999_870, 437, 0, 3_000_055, 0, -391), 9, 10, LAEA),
    "finer than the pixels": Grid((4_000_910, 37, 0, 2_999_020, 0, -41), 12, 12, LAEA),
    "south up": Grid((4_000_020, 730, 0, 2_996_900, 0, 730), 5, 5, LAEA),
    "rotated": Grid((4_001_500, 300, -280, 3_000_400, -280, -300), 8, 8, LAEA),
    "rotated and fine": Grid((4_001_500, 30, 20, 2_999_000, 20, -30), 12, 12, LAEA),
    "sheared": Grid((4_001_000, 32, 67, 2_999_000, -0.8, -34), 20, 20, LAEA),
    "mirrored": Grid((4_001_000, -230, 67, 2_999_000, -20, -240), 6, 6, LAEA),
    "UTM": near(UTM, 450, 9, 10),
    "degrees": near(DEGREES, 0.006, 7, 11),
}


@pytest.mark.parametrize("name", TARGETS)
def test_areas_equal_those_of_clipped_polygons(name):
    target, chosen = TARGETS[name], np.random.default_rng(0).random((30, 36)) < 0.4
    (sums,), on_source = area_sums(SOURCE, target, [chosen])
    expected = by_clipping(SOURCE, target, chosen)
    assert expected.max() > 0
    np.testing.assert_allclose(sums, expected, atol=1e-3 * target.cell_areas().mean())
    covered = by_clipping(SOURCE, target, np.ones((30, 36))) / target.cell_areas()
    np.testing.assert_allclose(on_source, covered, atol=1e-3)


@pytest.mark.parametrize("name", TARGETS)
def test_the_weights_of_segments_give_the_same_areas(name):
    chosen, shared = np.random.default_rng(0).random((30, 36)) < 0.4, overlap(SOURCE, TARGETS[name])
    found = shared.weights @ np.add.reduceat(1.0 * chosen.ravel(), shared.starts[:-1])
    expected = by_clipping(SOURCE, TARGETS[name], chosen).ravel()
    np.testing.assert_allclose(found, expected, atol=1e-3 * TARGETS[name].cell_areas().mean())


def test_large_slanted_cells_are_within_a_thousandth():
    target, chosen = near(UTM, 2100, 2, 2), np.random.default_rng(1).random((30, 36)) < 0.5
    (sums,), _ = area_sums(SOURCE, target, [chosen])
    np.testing.assert_allclose(sums, by_clipping(SOURCE, target, chosen), atol=4e-3)


def test_pixels_in_degrees_count_by_their_true_area():
    source = Grid((0, 1, 0, 90, 0, -1), 90, 10, DEGREES)
    (total,), _ = area_sums(source, Grid((0, 10, 0, 90, 0, -90), 1, 1, DEGREES), [np.ones((90, 10))])
    assert total.item() == pytest.approx(510_065_622 / 72)
