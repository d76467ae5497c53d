"""Where polygons overlap, the later one counts, however many there are."""

import numpy as np
import pytest
from osgeo import ogr

from lc_temperature_plugin.core.geometry import intersections
from lc_temperature_plugin.core.geometry.intersections import boxes_of, union
from lc_temperature_plugin.core.geometry.multipolygons import polygons_in, rectangle
from lc_temperature_plugin.core.progress import SILENT

LAYOUTS = "scattered", "pile", "rings", "copies", "sizes"


def buffers(layout, count):
    random = np.random.default_rng(0)
    centres, radii = random.uniform(-20, 20, (count, 2)), np.full(count, 5.0)
    centres *= {"pile": 0.05, "rings": 0, "copies": 0}.get(layout, 1)
    radii *= {"rings": np.linspace(1, 0.1, count), "sizes": random.lognormal(-1, 1, count)}.get(layout, 1)
    points = (ogr.CreateGeometryFromWkt(f"POINT({x} {y})") for x, y in centres)
    return [polygons_in(point.Buffer(radius, 4)) for point, radius in zip(points, radii)]


def uncovered(geometries):
    areas = np.array([each.GetArea() for each in geometries])
    return [rest for rest, _ in intersections.uncovered(geometries, boxes_of(geometries), areas, SILENT)][::-1]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_polygon_loses_exactly_what_later_ones_cover(layout):
    geometries, later = buffers(layout, 200), polygons_in()
    for geometry, left in zip(geometries[::-1], uncovered(geometries)[::-1]):
        assert left.SymDifference(geometry.Difference(later)).GetArea() <= 1e-6 * geometry.GetArea()
        later = later.Union(geometry)


def test_a_polygon_under_very_many_is_cut_up_and_loses_the_same_land(monkeypatch):
    monkeypatch.setattr(intersections, "MOST_SUBTRACTED", 8)
    large, small = rectangle(-18, 25, -25, 15), [each.Centroid().Buffer(1, 4) for each in buffers("scattered", 150)]
    left, expected = uncovered([large, *small])[0], large.Difference(union(small, SILENT))
    assert left.GetGeometryCount() > 8 and left.GetArea() == pytest.approx(expected.GetArea())
    assert left.UnionCascaded().SymDifference(expected).GetArea() < 1e-9


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_work_follows_the_number_of_polygons(layout, monkeypatch):
    """Counted in geometries that are merged or cut, since times vary."""
    handled = []
    monkeypatch.setattr(intersections, "union", lambda parts, _: handled.append(len(parts)) or union(parts, SILENT))
    uncovered(buffers(layout, 300))
    first = sum(handled)
    uncovered(buffers(layout, 1200))
    assert 0 < sum(handled) - first <= 6 * first
