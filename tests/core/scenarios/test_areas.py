"""Polygons count exactly the land under them, whatever the geometry, the CRS and the baseline's form."""

import math

import numpy as np
import pytest
from helpers import CRS, LEFT, TOP, box, write_raster
from known_model import CROPS, FOREST, GRID, URBAN, applied, cells, known_model, mixed, uniform
from osgeo import ogr, osr

from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.geometry.multipolygons import polygons_in
from lc_temperature_plugin.core.rasters.grid import Grid, spatial_reference
from lc_temperature_plugin.core.scenarios import zonal

CORNERS = (5230, 5110), (7915, 5777), (6021, 7345), (5230, 5110)
TRIANGLE = "POLYGON((" + ",".join(f"{LEFT + x} {TOP - y}" for x, y in CORNERS) + "))"


def transformed(wkt, source, target, step):
    geometry = ogr.CreateGeometryFromWkt(wkt)
    geometry.Segmentize(step)
    geometry.Transform(osr.CoordinateTransformation(spatial_reference(source), spatial_reference(target)))
    return geometry


def pixel_by_pixel(wkt, chosen, transform, crs=CRS):
    """The km² of the chosen pixels inside a polygon, measured in an equal-area CRS."""
    polygon, (left, dx, _, top, _, dy), total = ogr.CreateGeometryFromWkt(wkt), transform, 0
    to_map = osr.CoordinateTransformation(spatial_reference(crs), spatial_reference(CRS))
    for row, column in np.argwhere(chosen):
        pixel = ogr.CreateGeometryFromWkt(
            box(left + column * dx, top + row * dy, left + (column + 1) * dx, top + (row + 1) * dy)
        )
        pixel.Segmentize(dx / 8)
        pixel.Transform(to_map)
        total += polygons_in(pixel.Intersection(polygon)).GetArea()
    return total / 1e6


def centred(crs, pixel, side=30, flip=1):
    x, y, _ = transformed(f"POINT({LEFT + 6500} {TOP - 6200})", CRS, crs, 1).GetPoint()
    return (x - side / 2 * pixel, pixel, 0, y + flip * side / 2 * pixel, 0, -flip * pixel)


@pytest.mark.parametrize(
    ("crs", "pixel", "flip"),
    [
        (CRS, 170, 1),
        (CRS, 170, -1),
        (CRS, 2300, 1),
        ("EPSG:4326", 0.003, 1),
        ("EPSG:4326", 0.04, 1),
        ("EPSG:3857", 300, 1),
    ],
)
def test_a_polygon_converts_exactly_the_land_under_it(tmp_path, crs, pixel, flip):
    codes, transform = mixed(3, side=30), centred(crs, pixel, flip=flip)
    result, effect, _ = applied(tmp_path, codes, [(TRIANGLE, "Forest")], raster={"crs": crs, "transform": transform})
    crops, urban = (pixel_by_pixel(TRIANGLE, codes == code, transform, crs) for code in (CROPS, URBAN))
    (row,) = result.rows
    assert row["area_km2"] == pytest.approx(ogr.CreateGeometryFromWkt(TRIANGLE).GetArea() / 1e6, 1e-4)
    assert row["converted_km2"] == pytest.approx(crops + urban, 1e-4)
    assert row["total_JJA"] == pytest.approx(-crops - 3 * urban, 1e-3)
    assert np.nansum(effect[0]) == pytest.approx(row["total_JJA"], 1e-4)


def test_reading_in_small_blocks_changes_nothing(tmp_path, monkeypatch):
    whole = applied(tmp_path, mixed(), [(TRIANGLE, "Forest")])[1]
    monkeypatch.setattr(zonal, "BLOCK_VALUES", 40)
    monkeypatch.setattr(zonal, "TILE_PIXELS", 10)
    assert applied(tmp_path, mixed(), [(TRIANGLE, "Forest")])[1] == pytest.approx(whole, abs=1e-6)


def test_a_polygon_smaller_than_a_pixel_counts(tmp_path):
    square_metre = box(LEFT + 5010, TOP - 5011, LEFT + 5011, TOP - 5010)
    result, effect, _ = applied(tmp_path, uniform(CROPS), [(square_metre, "Urban")])
    assert result.rows[0]["converted_km2"] == pytest.approx(1e-6, 1e-4)
    assert effect[0].sum() == pytest.approx(2e-6, 1e-3)
    assert "smaller than a cell" in result.rows[0]["note"]


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:32632"])
def test_polygons_in_another_crs_give_the_same_map(tmp_path, crs):
    expected = applied(tmp_path, mixed(), [(TRIANGLE, "Forest")])[1]
    moved = transformed(TRIANGLE, CRS, crs, 100).ExportToWkt()
    assert applied(tmp_path, mixed(), [(moved, "Forest")], crs=crs)[1] == pytest.approx(expected, abs=1e-4)


def test_long_edges_bend_as_they_do_in_their_own_crs(tmp_path):
    """The parallel that crosses the map sags by kilometres between the corners."""
    _, latitude, _ = transformed(f"POINT({LEFT + 12000} {TOP - 12000})", CRS, "EPSG:4326", 1).GetPoint()
    north = transformed(box(0, latitude, 12, 60), "EPSG:4326", CRS, 0.001)
    expected = north.Intersection(ogr.CreateGeometryFromWkt(cells(0, 0, 24, 24))).GetArea() / 1e6
    (row,) = applied(tmp_path, uniform(CROPS), [(box(-180, latitude, 180, 90), "Forest")], crs="EPSG:4326")[0].rows
    assert row["converted_km2"] == pytest.approx(expected, 1e-5)
    assert "Part of it is off the map" in row["note"]


def test_a_stack_of_shares_is_a_baseline(tmp_path):
    shares = np.tile(np.array([0.1, 0.6, 0.3, 0], "f4")[:, None, None], (1, 8, 8))
    stack = write_raster(tmp_path / "stack.tif", shares, 3000, names=["Forest", "Crops", "Urban", "Water"])
    (row,) = applied(tmp_path, stack, [(cells(5.5, 5.5, 7.5, 8), "Forest", "Crops", 50)])[0].rows
    assert (row["area_km2"], row["converted_km2"], row["total_JJA"]) == pytest.approx((5, 1.5, -1.5), 1e-5)


def zone_km2(south, north, degrees):
    return transformed(box(0, south, degrees, north), "EPSG:4326", "EPSG:6933", 0.01).GetArea() / 1e6


def test_areas_are_true_in_large_cells_of_degrees(tmp_path):
    grid = Grid((0, 2, 0, 70, 0, -2), 5, 5, spatial_reference("EPSG:4326").ExportToWkt())
    raster = {"crs": "EPSG:4326", "transform": (0, 0.05, 0, 70, 0, -0.05)}
    polygon = [(box(4.2, 65.8, 4.7, 66), "Forest")]
    (row,) = applied(tmp_path, uniform(CROPS), polygon, known_model(grid), "EPSG:4326", raster=raster)[0].rows
    assert row["converted_km2"] == pytest.approx(zone_km2(65.8, 66, 0.5), 1e-5)


@pytest.mark.parametrize("model_crs", ["EPSG:4326", "EPSG:3832"])
def test_a_polygon_across_the_date_line(tmp_path, model_crs):
    transform = (-180, 1, 0, 10, 0, -1) if model_crs == "EPSG:4326" else (3e6, 47_000, 0, 5e5, 0, -47_000)
    grid = Grid(transform, 20, 360 if model_crs == "EPSG:4326" else 20, spatial_reference(model_crs).ExportToWkt())
    codes, raster = np.full((40, 720), CROPS, "u1"), {"crs": "EPSG:4326", "transform": (-180, 0.5, 0, 10, 0, -0.5)}
    drawn = box(179.2, 0.1, 180.6, 0.9)
    for wkt, crs in (drawn, "EPSG:4326"), (transformed(drawn, "EPSG:4326", "EPSG:3832", 9).ExportToWkt(), "EPSG:3832"):
        (row,) = applied(tmp_path, codes, [(wkt, "Forest")], known_model(grid), crs, raster=raster)[0].rows
        assert row["converted_km2"] == pytest.approx(zone_km2(0.1, 0.9, 1.4), 1e-3) and not row["note"]


def in_km(wkt):
    """WKT whose x and y are written in km from a point on the map."""
    geometry = ogr.CreateGeometryFromWkt(wkt)
    pending = [geometry]
    while pending:
        part = pending.pop()
        pending.extend(part.GetGeometryRef(index) for index in range(part.GetGeometryCount()))
        for index in range(0 if part.GetGeometryCount() else part.GetPointCount()):
            x, y, z = part.GetPoint(index)
            point = LEFT + 5300 + 1000 * x, TOP - 15200 + 1000 * y
            part.SetPoint(index, *point, z) if z else part.SetPoint_2D(index, *point)
    return geometry.ExportToIsoWkt()


@pytest.mark.parametrize(
    ("wkt", "km2"),
    [
        ("POLYGON((0 0,4 0,4 4,0 4,0 0),(1 1,3 1,3 2,1 2,1 1))", 14),
        ("POLYGON((0 0,0 4,4 4,4 0,0 0),(1 1,3 1,3 2,1 2,1 1))", 14),
        ("MULTIPOLYGON(((0 0,1 0,1 1,0 1,0 0)),((5 5,5 7,7 7,7 5,5 5)))", 5),
        ("MULTIPOLYGON(((0 0,2 0,2 2,0 2,0 0)),((1 1,3 1,3 3,1 3,1 1)))", 7),
        ("POLYGON((0 0,2 2,2 0,0 2,0 0))", 2),
        ("POLYGON((0 0,2 0,2 2,0 2))", 4),
        ("POLYGON Z((0 0 5,2 0 900,2 2 5,0 2 5,0 0 5))", 4),
        ("CURVEPOLYGON(CIRCULARSTRING(0 0,4 0,0 0))", 4 * math.pi),
        ("MULTISURFACE(CURVEPOLYGON(CIRCULARSTRING(0 0,2 0,0 0)))", math.pi),
        ("GEOMETRYCOLLECTION(POINT(0 0),POLYGON((0 0,2 0,2 2,0 0)))", 2),
    ],
)
def test_every_form_of_polygon(tmp_path, wkt, km2):
    (row,) = applied(tmp_path, uniform(CROPS), [(in_km(wkt), "Forest")])[0].rows
    assert row["converted_km2"] == pytest.approx(km2, 1e-4)


def test_the_later_polygon_counts_where_they_overlap(tmp_path):
    polygons = [
        (cells(6.2, 6.2, 6.7, 6.7), "Urban"),
        (cells(5, 5, 8.33, 8), "Urban"),
        (cells(7.25, 5, 10, 8), "Forest"),
    ]
    hidden, first, last = applied(tmp_path, uniform(CROPS), polygons)[0].rows
    assert (first["converted_km2"], first["total_JJA"]) == pytest.approx((6.75, 13.5), 1e-5)
    assert (last["converted_km2"], last["total_JJA"]) == pytest.approx((8.25, -8.25), 1e-5)
    assert (hidden["area_km2"], hidden["dt_JJA"]) == (0, None)
    assert "cover all of it" in hidden["note"] and "cover part of it" in first["note"] and not last["note"]


def test_polygons_without_land_get_a_note_and_no_number(tmp_path):
    codes = uniform(CROPS)
    codes[:50, :50] = 0
    polygons = [None, "POLYGON EMPTY", cells(900, 5, 905, 9), cells(1, 1, 3, 3), cells(4, 1, 8, 3)]
    result, effect, _ = applied(tmp_path, codes, [(wkt, "Forest" if wkt else None) for wkt in polygons])
    assert [row["dt_JJA"] for row in result.rows[:4]] == [None] * 4
    assert ["no geometry" in row["note"] for row in result.rows[:4]] == [True, True, False, False]
    assert all("off the map" in row["note"] for row in result.rows[2:])
    assert result.rows[4]["area_km2"] == pytest.approx(6, 1e-5)
    assert np.isnan(effect[0, 1, 1])
    assert "no result: 4" in result.warnings[0]


def test_shares_are_of_the_mapped_land_as_in_training(tmp_path):
    codes = uniform(CROPS)
    codes[50:60, 50:53] = 0
    result, effect, _ = applied(tmp_path, codes, [(cells(5, 5, 6, 6), "Forest")])
    assert effect[0].sum() == pytest.approx(-1, 1e-5)
    assert (result.rows[0]["converted_km2"], result.rows[0]["total_JJA"]) == pytest.approx((0.7, -0.7), 1e-5)


def test_a_map_cropped_to_the_site_does_not_pass_for_the_whole_cell(tmp_path):
    polygon = [(cells(5.2, 5.2, 5.5, 5.5), "Urban")]
    expected = applied(tmp_path, uniform(CROPS), polygon)[1]
    raster = {"transform": (LEFT + 5200, 100, 0, TOP - 5200, 0, -100)}
    result, effect, _ = applied(tmp_path, uniform(CROPS)[:3, :3], polygon, raster=raster)
    assert effect == pytest.approx(expected, abs=1e-6)
    assert "mostly unmapped" in result.rows[0]["note"]


def test_a_polygon_of_two_points_stops_nothing(tmp_path):
    stump = f"POLYGON(({LEFT} {TOP},{LEFT} {TOP}))"
    rows = applied(tmp_path, uniform(CROPS), [(cells(1, 1, 3, 3), "Forest"), (stump, "Forest")])[0].rows
    assert rows[0]["converted_km2"] == pytest.approx(4, 1e-3) and not rows[1]["converted_km2"]


@pytest.mark.parametrize(
    ("polygons", "message"),
    [
        ([], "no polygon"),
        ([(None, "Forest")], "no polygon"),
        ([(box(5, 50, 6, 51), "Forest")], f"x 5 to 6, y 50 to 51.*BASELINE covers x {LEFT}"),
        ([(TRIANGLE, "Forest"), ("LINESTRING(0 0,1 1)", "Forest")], "Feature 2: It is a point or a line"),
        ([(TRIANGLE, "Jungle")], r'Feature 1: .*"Jungle".*Forest \(10\); Crops'),
        ([(TRIANGLE, "Forest", "99")], 'Feature 1: .*"99"'),
        ([(TRIANGLE, " ")], "Feature 1: .*TO_CLASS"),
        *(([(TRIANGLE, "Forest", None, bad)], "Feature 1: Its percent") for bad in (101, -1, "half", "4 0", math.inf)),
    ],
)
def test_refusals_name_the_cause(tmp_path, polygons, message):
    with pytest.raises(UserError, match=message):
        applied(tmp_path, uniform(CROPS), polygons)


@pytest.mark.parametrize(
    ("attributes", "part"),
    [
        ((" fOREST ", "CROPS", "40%"), 0.4),
        ((10, 20.0, "40,5"), 0.405),
        (("10.0", "", " 40.5 % "), 0.405),
        (("Forest", math.nan, math.nan), 1),
        (("Forest", None, ""), 1),
        (("Forest", None, 0), 0),
    ],
)
def test_attributes_as_users_type_them(tmp_path, attributes, part):
    (row,) = applied(tmp_path, uniform(CROPS), [(cells(5, 5, 7, 7), *attributes)])[0].rows
    assert row["converted_km2"] == pytest.approx(4 * part, 1e-5)


def test_a_baseline_with_other_codes_is_refused(tmp_path):
    with pytest.raises(UserError, match="do not fit the model"):
        applied(tmp_path, mixed(codes=(1, 2, FOREST)), [(TRIANGLE, "Forest")], known_model(GRID))


def test_many_later_polygons_are_all_cut_out(tmp_path):
    holes = [(cells(3 + step / 4, 4, 3.3 + step / 4, 5), "Urban") for step in range(30)]
    rows = applied(tmp_path, uniform(CROPS), [(cells(2, 2, 12, 12), "Forest"), *holes])[0].rows
    assert [row["area_km2"] for row in rows] == pytest.approx([100 - 7.55, *[0.25] * 29, 0.3], 1e-5)
