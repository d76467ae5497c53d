"""Where polygons overlap, the later one counts, however many there are."""

import numpy as np
import pytest
from osgeo import ogr

from lc_temperature_plugin.core.geometry import stacking as overlaps
from lc_temperature_plugin.core.geometry.multipolygons import polygons_in

LAYOUTS = "scattered", "pile", "rings", "copies", "sizes"


def buffers(layout, count):
    random = np.random.default_rng(0)
    centres, radii = random.uniform(-20, 20, (count, 2)), np.full(count, 5.0)
    centres *= {"pile": 0.05, "rings": 0, "copies": 0}.get(layout, 1)
    radii *= {"rings": np.linspace(1, 0.1, count), "sizes": random.lognormal(-1, 1, count)}.get(layout, 1)
    points = (ogr.CreateGeometryFromWkt(f"POINT({x} {y})") for x, y in centres)
    return [polygons_in(point.Buffer(radius, 4)) for point, radius in zip(points, radii)]


def uncovered(geometries):
    cutter = overlaps.Overlaps(dict(enumerate(map(overlaps.Boxed.of, geometries))))
    return [cutter.uncovered(number) for number in cutter.last_to_first][::-1]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_polygon_loses_exactly_what_later_ones_cover(layout):
    geometries, later = buffers(layout, 200), polygons_in()
    for geometry, left in zip(geometries[::-1], uncovered(geometries)[::-1]):
        assert left.SymDifference(geometry.Difference(later)).GetArea() <= 1e-6 * geometry.GetArea()
        later = later.Union(geometry)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_work_follows_the_number_of_polygons(layout, monkeypatch):
    """Counted in geometries that are merged or cut, since times vary."""
    handled = []
    monkeypatch.setattr(overlaps, "polygons_in", lambda *parts: handled.append(len(parts)) or polygons_in(*parts))
    uncovered(buffers(layout, 300))
    first = sum(handled)
    uncovered(buffers(layout, 1200))
    assert 0 < sum(handled) - first <= 6 * first
