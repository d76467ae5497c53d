"""Polygons that overlap, against acting them out on a fine raster."""

from functools import reduce

import numpy as np
import pytest
from helpers import LEFT, TOP, read_raster
from known_model import (
    CROPS,
    FOREST,
    URBAN,
    WATER,
    applied,
    baseline_of,
    cells,
    known_model,
    mixed,
    scenario_of,
    uniform,
)
from osgeo import gdal, ogr

from lc_temperature_plugin.core.geometry import faces
from lc_temperature_plugin.core.geometry.nesting import acting_order, shared_areas
from lc_temperature_plugin.core.geometry.shapes import edges_of
from lc_temperature_plugin.core.progress import SILENT
from lc_temperature_plugin.core.scenarios.overlay import overlay_scenario

NAMES, SIDE, FINE = ["Forest", "Crops", "Urban", "Water"], 6, 60  # cells along the area, and pixels along a cell
CODES = mixed(codes=(FOREST, CROPS, CROPS, URBAN, WATER))
# The new classes with their percents, the class to convert, and the measure.
CHANGES = [
    ({"Urban": 100}, None, "part"),
    ({"Crops": 100}, None, "part"),
    ({"Crops": 70, "Forest": 30}, None, "part"),
    ({}, None, "part"),
    ({"Forest": 20}, "Crops", "part"),
    ({"Forest": 30}, "Urban", "part"),
    ({"Water": 100}, "Forest", "part"),
    ({"Urban": 50}, None, "part"),
    ({"Forest": 40, "Water": 10}, None, "part"),
    ({"Forest": 10}, None, "points"),
    ({"Forest": 45}, None, "target"),
]


def drawn(wkt, change):
    design, old, measure = change
    return wkt, ", ".join(f"{name} {percent}%" for name, percent in design.items()) or "no change", old, None, measure


def mask(wkt):
    raster = gdal.GetDriverByName("MEM").Create("", SIDE * FINE, SIDE * FINE)
    raster.SetGeoTransform((LEFT, 1000 / FINE, 0, TOP, 0, -1000 / FINE))
    source = gdal.OpenEx(ogr.CreateGeometryFromWkt(wkt).ExportToJson())
    raster.SetProjection(source.GetLayer(0).GetSpatialRef().ExportToWkt())
    gdal.RasterizeLayer(raster, [1], source.GetLayer(0), burn_values=[1])
    return raster.ReadAsArray() > 0


def acted_out(polygons):
    """The change in shares (row, column, class). Each pixel keeps the list of polygons that still count on it."""
    masks = [mask(wkt) for wkt, _ in polygons]
    whole = [
        old is None and measure == "part" and sum(design.values()) in (0, 100) for _, (design, old, measure) in polygons
    ]
    shapes, order = [ogr.CreateGeometryFromWkt(wkt) for wkt, _ in polygons], []
    areas = [each.GetArea() for each in shapes]
    widths = [each.GetArea() / each.Boundary().Length() for each in shapes]

    def is_held(detail, number):
        """By the later, wider polygons with the same change as that one."""
        around = [
            each
            for each in range(detail + 1, len(shapes))
            if polygons[each][1] == polygons[number][1] != polygons[detail][1]
            and widths[each] > 1.5 * widths[detail]
            and shapes[each].Intersection(shapes[detail]).GetArea() > 0.02 * min(areas[each], areas[detail])
        ]
        land = reduce(ogr.Geometry.Union, [shapes[each] for each in around], shapes[number])
        outside = shapes[detail].Difference(land).GetArea()
        return number in around and outside <= min(0.3 * areas[detail], 0.02 * land.GetArea())

    def is_inside(each, number):
        shared = (masks[each] & masks[number]).sum() / masks[each].sum()
        return shared >= 0.98 and areas[each] < 0.98 * areas[number] if whole[each] else shared >= 0.9

    for number in range(len(masks)):
        within = [each for each in order if whole[number] and (is_inside(each, number) or is_held(each, number))]
        order = [*(each for each in order if each not in within), number, *within]
    today = np.eye(4)[np.kron(CODES[: SIDE * 10, : SIDE * 10] // 10 - 1, np.ones((FINE // 10,) * 2, int))]
    land = today.copy()
    for at, number in enumerate(order):
        design, old, measure = change = polygons[number][1]
        own = masks[number].copy()
        for later in order[at + 1 :]:
            own &= ~masks[later] if whole[later] or polygons[later][1] == change else True
        if not (own.any() and design):
            continue
        new, here = np.array([design.get(name, 0) / 100 for name in NAMES]), land[own]
        source = np.array([name == old if old else measure == "part" or name != "Water" for name in NAMES])
        source &= whole[number] | (new == 0)
        if measure != "part":
            wanted = max(new.sum() * len(here) - (measure == "target") * here[:, new > 0].sum(), 0)
            new = (new > 0) * min(wanted / max(here[:, source].sum(), 1e-9), 1)
        land[own] = here - here * source * new.sum() + (here * source).sum(1, keepdims=True) * new
    return (land - today).reshape(SIDE, FINE, SIDE, FINE, 4).mean((1, 3))


def computed(folder, polygons):
    model = known_model()
    scenario = scenario_of([drawn(*each) for each in polygons])
    change = overlay_scenario(model, baseline_of(folder, CODES, model), scenario, SILENT).change
    found = np.zeros((SIDE, SIDE, 4))
    found[change.rows, change.columns] = change.after - change.before
    return found


def rectangles(random, count):
    """On few lines, so that many share borders, nest or coincide."""
    lines = np.array([0, 0.35, 1, 1.5, 2.45, 3, 4.25, 5.05, 6])
    for _ in range(count):
        (left, right), (top, bottom) = (np.sort(random.choice(lines, 2, replace=False)) for _ in range(2))
        yield cells(left, top, right, bottom)


def stars(random, count):
    for _ in range(count):
        angles, size = np.linspace(0, 2 * np.pi, 9)[:-1] + random.random(), random.choice([0.4, 1, 2.4])
        points = complex(*random.uniform(size, SIDE - size, 2)) + size * random.uniform(0.6, 1, 8) * np.exp(1j * angles)
        yield (
            "POLYGON((" + ",".join(f"{LEFT + 1000 * z.real} {TOP - 1000 * z.imag}" for z in [*points, points[0]]) + "))"
        )


def random_plan(shapes, seed, count):
    random = np.random.default_rng(seed)
    return [(wkt, CHANGES[random.integers(len(CHANGES))]) for wkt in shapes(random, count)]


@pytest.mark.parametrize("seed", range(12))
def test_rectangles_end_as_on_the_raster(tmp_path, seed):
    polygons = random_plan(rectangles, seed, 3 + seed)
    assert computed(tmp_path, polygons) == pytest.approx(acted_out(polygons), abs=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_slanted_polygons_end_as_on_the_raster(tmp_path, seed, monkeypatch):
    polygons = random_plan(stars, seed, 14)
    found = computed(tmp_path, polygons)
    assert np.abs(found).max() > 0.1 and found == pytest.approx(acted_out(polygons), abs=4e-3)
    monkeypatch.setattr(faces, "MOST_PAIRS", 0)  # GEOS then cuts them all
    assert computed(tmp_path, polygons) == pytest.approx(found, abs=1e-4)


def test_shared_areas_are_those_of_geos():
    random = np.random.default_rng(0)
    shapes = [ogr.CreateGeometryFromWkt(wkt) for wkt in (*stars(random, 12), *rectangles(random, 12))]
    shapes.append(shapes[-1].Buffer(500).Difference(shapes[-1]))
    edges, pairs = (
        edges_of([bytes(each.ExportToWkb(ogr.wkbNDR)) for each in shapes]),
        np.indices((25, 25)).reshape(2, -1),
    )
    expected = [shapes[first].Intersection(shapes[second]).GetArea() for first, second in pairs.T]
    assert shared_areas(edges, pairs, SILENT) == pytest.approx(expected, abs=0.01)


def test_a_shape_follows_the_later_ones_around_it():
    house, garden, street, boundary = cells(1, 1, 2, 2), cells(0, 0, 3, 3), cells(0, 3, 6.05, 4), cells(0, 0, 6, 6)
    wkts = house, garden, street, cells(5, 5, 7, 7), boundary, boundary
    edges = edges_of([bytes(ogr.CreateGeometryFromWkt(wkt).ExportToWkb(ogr.wkbNDR)) for wkt in wkts])
    assert acting_order(edges, np.ones(6, bool), SILENT).tolist() == [3, 4, 5, 1, 0, 2]


def test_each_polygon_has_the_land_that_it_converts_last(tmp_path):
    site, houses = cells(4, 4, 8, 8), cells(5, 5, 7, 7)
    polygons = [(houses, "Urban"), (site, "Forest", "Urban", 25), (site, "Forest", "Crops", 50)]
    result, effect, files = applied(tmp_path, uniform(CROPS), polygons, land_cover=tmp_path / "after.tif")
    found = [[row[name] for name in ("area_km2", "converted_km2", "total_JJA")] for row in result.rows]
    assert np.array(found) == pytest.approx(np.array([[4, 3, 6], [16, 1, -1], [16, 6, -6]]), 1e-5)
    assert "convert some of its new land again" in result.rows[0]["note"]
    assert result.rows[2]["dt_JJA"] == pytest.approx(effect[0, 4:8, 4:8].mean(), 1e-4)
    after = read_raster(files.land_cover).values[0]
    assert [(after == code).sum() for code in (URBAN, FOREST)] == pytest.approx([300, 700], 0.03)


@pytest.mark.parametrize(
    ("design", "old", "measure", "forest"),
    [
        ("Crops 70%, Forest 30%", None, None, 0.3),
        ("Crops 70%, Forest 30%", "Crops", "target", 0.3),
        ("Crops 50%, Forest 30%", "Crops", None, 0.3),
        ("Crops 66%, Forest 33%", None, None, 1 / 3),
    ],
)
def test_a_design_may_name_the_class_that_is_there(tmp_path, design, old, measure, forest):
    (row,) = applied(tmp_path, uniform(CROPS), [(cells(4, 4, 6, 6), design, old, None, measure)])[0].rows
    assert (row["converted_km2"], row["total_JJA"]) == pytest.approx((4 * forest, -4 * forest), 1e-5)


@pytest.mark.parametrize(("east", "kept"), [(8.02, True), (9, False)])
def test_a_street_that_leaves_a_boundary_stored_last_is_named(tmp_path, east, kept):
    plan = [(cells(4, 5, east, 6), "Urban"), (cells(4, 7, 5, 8), "Forest"), (cells(4.1, 7.1, 4.9, 7.9), "Urban")]
    result = applied(tmp_path, uniform(CROPS), [*plan, (cells(4, 4, 8, 8), "Crops")])[0]
    assert result.rows[0]["converted_km2"] == pytest.approx(4.02 if kept else 1, 1e-5)
    assert ["all land: Feature 1. To keep" in each for each in result.warnings] == [True] * (not kept)


def together(*wkts):
    return "MULTIPOLYGON(" + ",".join(each[len("POLYGON") :] for each in wkts) + ")"


PLOTS = [(cells(x, 4, x + 2, 7), "Crops") for x in (4, 6, 8)]


@pytest.mark.parametrize(
    ("first", "later", "km2"),
    [
        (cells(3.9, 5, 4.9, 6), [(cells(4, 4, 8, 8), "Crops")], 1),  # a boundary that is too tight
        (cells(4, 5, 10, 5.2), [(cells(x, 4, x + 3, 8), "Crops") for x in (4, 7)], 1.2),  # in two phases
        (cells(5.5, 5, 6.5, 6), PLOTS * 2, 1),  # a house on two plots, which are drawn twice
        (together(cells(4.5, 5, 5.5, 6), cells(8.5, 5, 9.5, 6)), PLOTS[::2], 2),
        (together(cells(4.5, 5, 5.5, 6), cells(8.5, 5, 9.5, 6)), [*PLOTS, (cells(3, 3, 11, 8), "no change")], 2),
        (cells(3.5, 5, 4.5, 6), PLOTS * 2, 0.5),  # only half of it is covered, however often
        (cells(5, 4, 7, 7), PLOTS, 0),  # a plot of an older layout
        (cells(4, 4, 10, 7), PLOTS, 0),  # a boundary that is stored first
    ],
)
def test_a_detail_stays_on_the_wider_polygons_that_hold_it(tmp_path, first, later, km2):
    row = applied(tmp_path, uniform(CROPS), [(first, "Urban"), *later])[0].rows[0]
    assert row["converted_km2"] == pytest.approx(km2, abs=1e-4)


@pytest.mark.parametrize(("margin", "km2", "warned"), [(0.05, 4.1**2 / 2, False), (0.5, 4.5, True)])
def test_a_measure_that_is_drawn_loosely_around_a_later_boundary(tmp_path, margin, km2, warned):
    measure = cells(4 - margin, 4 - margin, 8 + margin, 8 + margin), "Forest", "Crops", 50
    result = applied(tmp_path, uniform(CROPS), [measure, (cells(4, 4, 8, 8), "Crops")])[0]
    assert result.rows[0]["converted_km2"] == pytest.approx(km2, 1e-4)
    assert any("lose most" in each for each in result.warnings) == warned
