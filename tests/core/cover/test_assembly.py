"""Maps built from percent rasters, polygons and a class raster, against plain numpy and OGR."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import CRS, LEFT, TOP, box, read_raster, write_polygons, write_raster
from osgeo import gdal, ogr

from lc_temperature_plugin.core.cover.assembly.build import MapSources, build_map
from lc_temperature_plugin.core.cover.assembly.splitting import Split
from lc_temperature_plugin.core.cover.assembly.widths import Widths
from lc_temperature_plugin.core.cover.build import (
    DEFAULTS,
    CoverOptions,
    MapInput,
    land_cover_change,
    land_cover_shares,
)
from lc_temperature_plugin.core.cover.layer import open_cover
from lc_temperature_plugin.core.cover.legend import Legend
from lc_temperature_plugin.core.cover.maps import open_baseline
from lc_temperature_plugin.core.errors import Cancelled, UserError
from lc_temperature_plugin.core.geometry.shapes import polygon_edges
from lc_temperature_plugin.core.progress import Progress
from lc_temperature_plugin.core.rasters.earth import spatial_reference, transform_wkb

NAMES = {1: ("Built", ""), 2: ("Grass", ""), 3: ("Forest", ""), 4: ("Water", "")}
REST = "Other land"


@pytest.fixture
def build(tmp_path):
    """Shares by class name, with "mapped" and "legend". Arrays become rasters of 10 m, and lists polygons."""
    runs = []

    def run(classes=None, polygons=None, percents=None, options=DEFAULTS, names=NAMES, crs=CRS, **more):
        folder = tmp_path / str(len(runs))
        folder.mkdir()
        runs.append(warnings := [])

        def raster(name, values):
            return values if isinstance(values, str) else write_raster(folder / f"{name}.tif", values, 10)

        if polygons:
            more["polygons"] = write_polygons(folder / "p.gpkg", [(wkt, {"kind": kind}) for wkt, kind in polygons], crs)
        sources = MapSources(
            classes=None if classes is None else MapInput(raster("map", classes), style=names),
            class_field="KIND",
            percent_layers=[raster(index, values) for index, values in enumerate((percents or {}).values())],
            percent_names=", ".join(percents or ()),
            **more,
        )
        areas = build_map(sources, folder / "out.tif", options, Progress(warn=warnings.append))
        layer = open_cover(folder / "out.tif")
        cover = layer.read()
        np.testing.assert_allclose(cover.shares.sum(-1)[cover.mapped > 0], 1, atol=3e-5)
        shares = dict(zip(layer.legend.names, np.moveaxis(cover.shares, -1, 0)))
        extras = {"legend": layer.legend, "grid": layer.grid, "path": folder / "out.tif", "warnings": warnings}
        return {**shares, "mapped": cover.mapped, "m2": {name: 1e6 * area for name, area in areas.items()}, **extras}

    return run


def at(left, top, width, height):
    return box(LEFT + left, TOP - top - height, LEFT + left + width, TOP - top)


def row(*values, dtype="u1"):
    return np.array([values], dtype)


def close(actual, expected, tolerance=1e-5):
    np.testing.assert_allclose(np.ravel(actual), np.ravel(expected), atol=tolerance)


@pytest.mark.parametrize("values", [row(0, 30, 100, 254, 255), row(0, 0.3, 1, -9999, np.nan, dtype="f4")])
def test_a_percent_layer_alone_gets_a_rest_and_keeps_its_gaps(build, values):
    result = build(percents={"Trees": values})
    close(result["Trees"], [0, 0.3, 1, np.nan, np.nan])
    close(result[REST], [1, 0.7, 0, np.nan, np.nan])


@pytest.mark.parametrize("name", ["forest", "3", "Canopy", "Tree cover"])
def test_canopy_takes_the_place_of_the_maps_trees(build, name):
    result = build(row(1, 2, 3, 4), percents={name: row(30, 30, 30, 0)})
    trees = result["legend"].names[result["legend"].by_code[3]]
    assert len(result["legend"]) == 5
    close(result[trees], [0.3, 0.3, 0.3, 0])
    close(result["Built"], [0.7, 0, 0, 0])
    close(result[REST], [0, 0, 0.7, 0])


def test_roles_and_not_names_say_what_gives_way(build):
    names = {1: ("Hooned", ""), 2: ("Forest Hills", ""), 3: ("Mets", "")}
    given = {"classes": row(1, 2, 3), "percents": {"Puud": row(30, 30, 30)}, "names": names}
    with pytest.raises(UserError, match=r"no role: Puud.*ROLES"):
        build(**given)
    with pytest.raises(UserError, match="no role: Hooned; Forest Hills; Mets"):
        build(**given, options=CoverOptions(roles={"Puud": "trees"}))
    roles = {"Puud": "trees", "1": "buildings", "Forest Hills": "homes", "Mets": "trees"}
    result = build(**given, options=CoverOptions(roles=roles))
    found = {each.name: each.role for each in result["legend"].classes}
    assert found == {"Hooned": "buildings", "Forest Hills": "homes", "Puud": "trees", REST: "green"}
    close(result[REST], [0, 0, 0.7])
    with pytest.raises(UserError, match='lists "Metz"'):
        build(**given, options=CoverOptions(roles={**roles, "Metz": "trees"}))


def test_one_of_a_legends_classes_takes_the_place_of_no_other(build):
    result = build(row(41, 42), percents={"41": row(30, 0)}, names={}, options=CoverOptions("nlcd"))
    close([result["Deciduous forest"], result["Evergreen forest"]], [0.3, 0, 0, 1])


def test_a_percent_layer_that_may_repeat_a_class_is_warned_of(build):
    assert "counted twice" in build(row(1, 2), percents={"Lawn": row(30, 30)})["warnings"][0]
    assert not build(row(1, 2), percents={"Snow": row(30, 30)})["warnings"]


WOOD = np.random.default_rng(0).random((40, 40)) < 0.3
HEIGHTS = np.where(WOOD, np.random.default_rng(1).uniform(4, 25, WOOD.shape), 0).astype("f4")


@pytest.mark.parametrize(
    ("values", "nodata", "question", "answer"),
    [
        (WOOD * 255, None, "PERCENT_WHOLE", {"percent_wholes": ["255"]}),
        (WOOD * 255, 255, "PERCENT_WHOLE", {"percent_wholes": ["255"]}),
        (WOOD * 255, 0, "PERCENT_WHOLE", {"percent_wholes": ["255"], "gaps": "none"}),
        (WOOD * 50, None, "PERCENT_WHOLE", {"percent_wholes": ["50"]}),
        (np.where(WOOD, 50, 255), 255, "PERCENT_WHOLE", {"percent_wholes": ["50"], "gaps": "none"}),
        (2 - WOOD, None, "PERCENT_WHOLE", {"percent_wholes": ["1"]}),
        (np.where(WOOD, 1, 255), None, "GAPS", {"gaps": "none"}),
        (WOOD * 100, 0, "GAPS", {"gaps": "none"}),
        (np.stack([WOOD * 0, WOOD * 100]), None, "PERCENT_BANDS", {"percent_bands": ["2"]}),
    ],
)
def test_a_mask_is_asked_about_and_the_answer_settles_it(build, tmp_path, values, nodata, question, answer):
    path = write_raster(tmp_path / "mask.tif", values.astype("u1"), 10, nodata=nodata)
    with pytest.raises(UserError, match=question):
        build(percents={"Trees": path})
    close(build(percents={"Trees": path}, **answer)["Trees"], WOOD)


def test_two_values_are_percentages_if_the_user_says_so(build):
    close(build(percents={"Trees": (WOOD * 50).astype("u1")}, percent_wholes=["100"])["Trees"], WOOD / 2)
    for whole in 1, 100:
        close(build(percents={"Trees": (WOOD * whole).astype("u1")})["Trees"], WOOD)


@pytest.mark.parametrize(("name", "pixel", "unit"), [("a", 1, ""), ("city_CHM", 30, ""), ("a", 30, "m")])
def test_heights_are_not_taken_for_percent(build, tmp_path, name, pixel, unit):
    path = write_raster(tmp_path / f"{name}.tif", HEIGHTS, pixel)
    dataset = gdal.Open(path, gdal.GA_Update)
    dataset.GetRasterBand(1).SetUnitType(unit)
    del dataset
    with pytest.raises(UserError, match=r"HEIGHTS.*PERCENT_WHOLE"):
        build(percents={"Trees": path})
    close(build(percents={"Trees": path}, percent_wholes=["100"])["Trees"], HEIGHTS / 100)
    close(build(heights=path, least_height=10)["Trees"], HEIGHTS >= 10)


def test_heights_in_other_units_with_gaps_or_with_the_terrain(build, tmp_path):
    feet = write_raster(tmp_path / "feet.tif", HEIGHTS / 0.3048, 1)
    dataset = gdal.Open(feet, gdal.GA_Update)
    dataset.GetRasterBand(1).SetUnitType("ft")
    del dataset
    close(build(heights=feet, least_height=10)["Trees"], HEIGHTS >= 10)
    centimetres = write_raster(tmp_path / "cm.tif", (100 * HEIGHTS).astype("u2"), 1)
    for path in centimetres, write_raster(tmp_path / "surface.tif", HEIGHTS + 60, 1):
        with pytest.raises(UserError, match="no heights above the ground"):
            build(heights=path)
    close(build(heights=centimetres, least_height=300)["Trees"], WOOD)
    crowns = write_raster(tmp_path / "crowns.tif", np.where(WOOD, HEIGHTS, -9999), 1, nodata=-9999)
    with pytest.raises(UserError, match="GAPS"):
        build(heights=crowns)
    close(build(heights=crowns, gaps="none")["Trees"], WOOD)


def test_a_mast_does_not_make_heights_percentages(build, tmp_path):
    values = HEIGHTS.copy()
    values[0, 0] = 80
    with pytest.raises(UserError, match="Give heights as HEIGHTS"):
        build(percents={"Trees": write_raster(tmp_path / "a.tif", values, 1)})


@pytest.mark.parametrize(
    ("name", "values", "question", "answer"),
    [
        ("chm_ft", HEIGHTS / 0.3048, "LEAST_HEIGHT", {"least_height": 10}),
        ("mask", 1.0 * WOOD, "a mask", {"least_height": 1}),
        (
            "water as 101",
            np.where(WOOD, HEIGHTS, 101),
            "NO_DATA",
            {"options": CoverOptions(no_data=[101]), "gaps": "none"},
        ),
    ],
)
def test_what_is_no_height_in_metres_is_asked_about(build, tmp_path, name, values, question, answer):
    path = write_raster(tmp_path / f"{name}.tif", values.astype("f4"), 1)
    with pytest.raises(UserError, match=question):
        build(heights=path)
    close(build(heights=path, **answer)["Trees"], WOOD)


def test_heights_ask_which_classes_are_buildings(build, tmp_path):
    inputs = {"classes": row(1, 2), "names": {1: ("Trees", ""), 2: ("Hooned", "")}}
    inputs["heights"] = write_raster(tmp_path / "h.tif", row(9, 9), 10)
    with pytest.raises(UserError, match="no role: Hooned"):
        build(**inputs)
    close(build(**inputs, options=CoverOptions(roles={"Hooned": "buildings"}))["Trees"], [1, 0])


def test_the_remaining_land_of_an_earlier_result_needs_no_role(build, tmp_path):
    first = str(build(polygons=[(at(0, 0, 10, 10), "Buildings"), (at(30, 0, 10, 10), "Buildings")])["path"])
    second = build(first, names={}, heights=write_raster(tmp_path / "h.tif", row(9, 9, 0, 9), 10))
    assert (second["m2"]["Trees"], second["m2"]["Buildings"]) == pytest.approx((100, 200), 1e-2)


def test_a_lake_in_another_language_is_asked_about(build):
    ground = np.ones((20, 20), "u1")
    ground[5:15, 5:15] = 2
    inputs = {
        "classes": ground,
        "polygons": [(at(0, 0, 200, 200), "Homes")],
        "names": {1: ("Wald", ""), 2: ("See", "")},
    }
    with pytest.raises(UserError, match="Say in WATER"):
        build(**inputs)
    areas = build(**inputs, water="water", options=CoverOptions(roles={"See": "water"}))["m2"]
    assert areas["See"] == pytest.approx(1e4, 1e-3)


def test_high_buildings_are_no_trees(build, tmp_path):
    result = build(
        polygons=[(at(0, 0, 10, 10), "Buildings")], heights=write_raster(tmp_path / "h.tif", row(9, 9, 0), 10)
    )
    close([result["Buildings"], result["Trees"]], [1, 0, 0, 0, 1, 0])


@pytest.mark.parametrize("crs", [CRS, "EPSG:4326", "EPSG:3857"])
def test_trees_as_points_and_roads_as_lines(build, tmp_path, crs):
    wkts = [spatial_reference(each).ExportToWkt() for each in (CRS, crs)]

    def feature(wkt, kind, size):
        wkb = transform_wkb(*wkts, bytes(ogr.CreateGeometryFromWkt(wkt).ExportToWkb()))
        return ogr.CreateGeometryFromWkb(wkb).ExportToWkt(), {"kind": kind, "size": size, "radius": size}

    features = [
        feature(f"POINT({LEFT + 20} {TOP - 20})", "Trees", "8,0"),
        feature(f"POINT({LEFT + 20} {TOP - 20})", "Trees", "6 m"),
        feature(f"POINT Z({LEFT + 60} {TOP - 20} 5)", "Trees", ""),
        feature(f"LINESTRING({LEFT + 20} {TOP - 60},{LEFT + 120} {TOP - 60})", "Roads", "6"),
        feature(at(150, 10, 20, 20), "Buildings", "9"),
    ]
    sources = MapSources(polygons=write_polygons(tmp_path / "p.gpkg", features, crs), class_field="kind")

    def m2(widths):
        areas = build_map(replace(sources, widths=widths), tmp_path / "out.tif")
        return [1e6 * areas[name] for name in ("Trees", "Roads", "Buildings")]

    assert m2(Widths("size", 4)) == pytest.approx([20 * np.pi, 600 + 9 * np.pi, 400], 0.02)
    with pytest.raises(UserError, match="WIDTH_FACTOR"):
        m2(Widths("radius"))
    assert m2(Widths("radius", factor=2)) == pytest.approx([64 * np.pi, 1200 + 36 * np.pi, 400], 0.02)


def test_later_polygons_lie_on_top_but_hide_none_inside_them(build):
    pond, lawn, estate = at(2540, 40, 40, 20), at(2400, 20, 300, 60), at(0, 0, 2800, 100)
    result = build(polygons=[(pond, "Pond"), (lawn, "Lawn"), (at(2750, 0, 100, 100), "Wood"), (estate, "Homes")])
    assert [result["m2"][name] for name in ("Pond", "Lawn", "Wood")] == pytest.approx([800, 17200, 5000], 1e-3)


@pytest.mark.parametrize("drawn", [True, False])
def test_a_lake_under_parcels_is_asked_about(build, drawn):
    ground = np.full((20, 20), 2, "u1")
    ground[5:15, 5:15] = 2 if drawn else 4
    lake = [(at(50, 50, 100, 100), "Water")] * drawn
    parcels = [(at(x, y, 50, 100), "Homes") for x in range(0, 200, 50) for y in (0, 100)]
    with pytest.raises(UserError, match="Say in WATER"):
        build(ground, lake + parcels)
    on_top = build(ground, lake + parcels, water="water")["m2"]
    assert (on_top["Water"], on_top["Homes"]) == pytest.approx((1e4, 3e4), 1e-3)
    assert build(ground, lake + parcels, water="polygons")["m2"]["Water"] == 0
    assert build(ground, [*lake, (at(0, 90, 200, 20), "Roads")])["m2"]["Water"] == pytest.approx(8000, 1e-3)


def test_a_class_is_split_into_end_members(build, tmp_path):
    albedo = write_raster(tmp_path / "albedo.tif", row(0.05, 0.15, 0.4, np.nan, np.nan, dtype="f4"), 10)
    split = Split("built", albedo, ["Dark", "Bright"], 0.1, 0.3, quantity="albedo")
    result = build(row(1, 1, 1, 1, 2), split=split)
    close([result["Dark"], result["Bright"]], [1, 0.75, 0, np.nan, 0, 0, 0.25, 1, np.nan, 0])
    assert "no value on 25%" in result["warnings"][0]
    land_cover_shares(MapInput(result["path"]), tmp_path / "shares.tif")
    legend = open_cover(tmp_path / "shares.tif").legend
    assert legend == result["legend"]
    assert {each.name: each.role for each in legend.classes} == {"Grass": "green", "Dark": "built", "Bright": "built"}
    assert "Bright: Built where albedo is 0.3 or more" in legend.end_members()
    other = build(row(1, 1, 1, 1, 2), split=replace(split, high=0.2))["path"]
    with pytest.raises(UserError, match="same SPLIT_NAMES, SPLIT_LOW"):
        open_baseline(other, legend)
    with pytest.raises(UserError, match="same SPLIT_NAMES, SPLIT_LOW"):
        land_cover_change(MapInput(result["path"]), MapInput(other), tmp_path / "change.tif")
    for wrong, words in ({"low": 10, "high": 30}, "unit of SPLIT_LAYER"), ({"names": ["Grass", "Bright"]}, "two names"):
        with pytest.raises(UserError, match=words):
            build(row(1, 1, 1, 1, 2), split=replace(split, **wrong))


def test_the_ends_default_to_percentiles_of_the_classs_own_land(build, tmp_path):
    values = write_raster(tmp_path / "ndvi.tif", row(*range(1, 101), *[200] * 100), 10)
    result = build(row(*[1] * 100, *[2] * 100), split=Split("Built", values))
    close(result["Built (high)"][0, :100], np.clip((np.arange(1, 101) - 5) / 90, 0, 1))


def test_a_fill_value_just_over_100_is_no_canopy(build):
    with pytest.raises(UserError, match=r"from 0 to 101.*NO_DATA"):
        build(percents={"Trees": row(0, 30, 101, 101)})
    close(build(percents={"Trees": row(0, 30, 101, 103)})["Trees"], [0, 0.3, 1, 1])


def test_the_zeros_around_a_reprojected_percent_layer_are_no_bare_land(build, tmp_path):
    canopy = np.random.default_rng(0).integers(-100, 101, (200, 200)).clip(0).astype("u1")
    original, turned = write_raster(tmp_path / "canopy.tif", canopy, 10), str(tmp_path / "turned.tif")
    gdal.Warp(turned, original, dstSRS="EPSG:32634").FlushCache()
    with pytest.raises(UserError, match="zeros all around"):
        build(percents={"Trees": turned})
    middle = write_raster(
        tmp_path / "middle.tif", np.ones((20, 20), "u1"), transform=(LEFT + 900, 10, 0, TOP - 900, 0, -10)
    )
    assert np.nanmean(build(middle, percents={"Trees": turned})["Trees"]) == pytest.approx(0.25, abs=0.05)
    gdal.Translate(marked := str(tmp_path / "marked.tif"), turned, noData=255).FlushCache()
    assert build(percents={"Trees": marked})["mapped"].all()


def test_the_class_raster_under_a_built_map_is_pointed_out_as_a_baseline(build):
    found, warnings = build(row(1, 2, 3), percents={"Trees": row(30, 0, 90)}), []
    open_baseline(found["path"], found["legend"], progress=Progress(warn=warnings.append))
    assert not warnings
    open_baseline(found["path"].with_name("map.tif"), found["legend"], progress=Progress(warn=warnings.append))
    assert "use the built map" in warnings[0]


def test_canopy_lies_over_imperviousness_of_which_buildings_are_a_part(build):
    percents = {"Impervious": row(50, 90, 60), "Trees": row(30, 30, 0)}
    result = build(polygons=[(at(20, 0, 4, 10), "Buildings")], percents=percents)
    close(result["Trees"], [0.3, 0.3, 0])
    close(result["Impervious"], [0.5, 0.7, 0.2])
    close(result["Buildings"], [0, 0, 0.4])
    close(result[REST], [0.2, 0, 0.4])


def test_percentages_are_averaged_by_area_over_what_is_known(build):
    values = np.random.default_rng(0).integers(0, 101, (600, 900)).astype("u1")
    values[::7, ::5] = 255
    result = build(percents={"Trees": values}, options=CoverOptions(cell_size=30))
    blocks = np.where(values > 100, np.nan, values / 100).reshape(200, 3, 300, 3)
    close(result["Trees"], np.nanmean(blocks, (1, 3)))
    close(result["mapped"], np.isfinite(blocks).mean((1, 3)))


def test_large_pixels_are_the_mean_of_small_ones(build):
    random = np.random.default_rng(0)
    classes = random.integers(1, 5, (300, 810)).astype("u1")
    canopy = (random.integers(0, 100, classes.shape) * (classes == 2)).astype("u1")
    result = build(classes, percents={"Forest": canopy}, options=CoverOptions(cell_size=30))
    for name, fine in ("Built", classes == 1), ("Grass", (classes == 2) - canopy / 100), (REST, classes == 3):
        close(result[name], fine.reshape(100, 3, 270, 3).mean((1, 3)))


def test_coarse_canopy_stays_on_the_woods_of_a_finer_map(build, tmp_path):
    canopy = write_raster(tmp_path / "canopy.tif", row(33), 30)
    result = build(np.tile(row(1, 1, 3), (3, 1)), percents={"Forest": canopy})
    close([result["Forest"], result["Built"], result[REST]], [0.33, 0.67, 0])


def test_canopy_has_one_code_whether_or_not_polygons_have_woods(build):
    maps = [
        build(polygons=[(at(0, 0, 10, 10), name)], percents={"Canopy": row(30, 30)})
        for name in ("forest", "wood", "Trees", "lawn")
    ]
    assert len({each["legend"].classes[each["legend"].index("Canopy")].codes for each in maps}) == 1
    close(maps[0][REST], [0.7, 0.7])


def test_a_baseline_in_the_models_codes_may_be_named_for_canopy(tmp_path):
    path = write_raster(tmp_path / "more_canopy.tif", row(10, 30, 50))
    legend = Legend.of((code, f"class {code}", "") for code in (10, 30, 50))
    assert open_baseline(path, legend).sampled_codes()[0].tolist() == [10, 30, 50]


def test_a_percent_layer_in_another_crs(build, tmp_path):
    source = write_raster(tmp_path / "flat.tif", np.full((40, 40), 30, "u1"), 30, nodata=255)
    gdal.Warp(str(tmp_path / "degrees.tif"), source, dstSRS="EPSG:4326").FlushCache()
    result = build(
        np.full((100, 100), 2, "u1"), percents={"Trees": str(tmp_path / "degrees.tif")}, percent_wholes=["100"]
    )
    close(result["Trees"][result["mapped"] > 0] - 0.3, 0 * result["mapped"][result["mapped"] > 0])
    assert result["m2"]["Grass"] == pytest.approx(0.7e6, 0.03)


def test_small_buildings_keep_their_area_in_any_crs(build):
    squares = [at(3.3 + 31 * i, 2.7 + 29 * j, 3.1, 4.2) for i in range(100) for j in range(5)]
    wkts = [spatial_reference(each).ExportToWkt() for each in (CRS, "EPSG:4326")]
    moved = [transform_wkb(*wkts, bytes(ogr.CreateGeometryFromWkt(each).ExportToWkb())) for each in squares]
    for crs, shapes in (CRS, squares), ("EPSG:4326", [ogr.CreateGeometryFromWkb(each).ExportToWkt() for each in moved]):
        result = build(polygons=[(each, "ab"[index % 2]) for index, each in enumerate(shapes)], crs=crs)
        assert result["m2"]["a"] == pytest.approx(250 * 3.1 * 4.2, 1e-4)
        assert result["mapped"].min() == 1 and result["grid"].crs.IsProjected()


def test_overlapping_polygons_against_ogr(build):
    random = np.random.default_rng(1)
    centres = [f"POINT({LEFT + x} {TOP - y})" for x, y in random.uniform(0, 300, (60, 2))]
    discs = [ogr.CreateGeometryFromWkt(each).Buffer(random.uniform(3, 45), 3) for each in centres]
    discs.sort(key=lambda disc: -disc.GetArea())
    kinds = random.choice(["Built", "Forest", "Sand"], len(discs)).tolist()
    result = build(np.full((30, 30), 2, "u1"), [(disc.ExportToWkt(), kind) for disc, kind in zip(discs, kinds)])
    expected, above = {kind: np.zeros((30, 30)) for kind in kinds}, ogr.Geometry(ogr.wkbMultiPolygon)
    pixels = {(i, j): ogr.CreateGeometryFromWkt(at(10 * j, 10 * i, 10, 10)) for i, j in np.ndindex(30, 30)}
    for disc, kind in sorted(zip(discs, kinds), key=lambda pair: pair[0].GetArea()):
        visible, above = disc.Difference(above), above.Union(disc)
        for index, pixel in pixels.items():
            if pixel.Intersects(visible):
                expected[kind][index] += pixel.Intersection(visible).GetArea() / 100
    for kind, shares in expected.items():
        close(result[kind], shares, 0.05)
        assert result[kind].sum() == pytest.approx(shares.sum(), 0.002)


def test_neighbours_and_repeats_are_exact_across_tiles(build):
    west, east = at(0, 0, 2563.7, 3000), at(2563.7, 0, 1436.3, 3000)
    result = build(polygons=[(west, "a"), (east, "b"), (east, "c"), *[(at(2551.5, 2553, 15.2, 9.1), "d")] * 3])
    assert result["mapped"].min() == 1
    close(result["a"][0, 255:258], [1, 0.37, 0])
    assert result["m2"]["b"] == 0
    assert result["m2"]["d"] == pytest.approx(15.2 * 9.1, 1e-4)


@pytest.mark.parametrize(
    ("wkt", "area"),
    [
        ("POLYGON((1 1,9 9,9 1,1 9,1 1))", 32),
        ("POLYGON((0 0,0 40,40 40,40 0,0 0),(5 5,5 12,12 12,12 5,5 5))", 1551),
        ("MULTIPOLYGON(((0 0,30 0,30 30,0 30,0 0)),((20 20,50 20,50 50,20 50,20 20)))", 1700),
        ("POLYGON Z((0 0 5,13 0 5,13 7 6,0 0 5))", 45.5),
        ("MULTIPOLYGON ZM(((0 0 5 1,13 0 5 1,13 7 6 1,0 0 5 1)))", 45.5),
        ("MULTIPOLYGON(((0 0,13 0,13 7,0 0),(9 1,9 1)),((20 20,30 30,20 20)),((5 5)))", 45.5),
        ("CURVEPOLYGON(CIRCULARSTRING(0 20,40 20,0 20))", 400 * np.pi),
        ("GEOMETRYCOLLECTION(POINT(1 1),POLYGON((0 0,13 0,13 7,0 0)))", 45.5),
        ("POLYGON((-1e6 -1e6,1e6 -1e6,1e6 25,-1e6 25,-1e6 -1e6))", 1500),
    ],
)
def test_odd_geometries(build, tmp_path, wkt, area):
    ground = write_raster(tmp_path / "g.tif", np.full((6, 6), 2, "u1"), transform=(0, 10, 0, 60, 0, -10))
    result = build(ground, [(wkt, "Built"), (None, "Built"), ("POLYGON EMPTY", "Built"), ("POLYGON((1 1,1 1))", None)])
    assert 100 * result["Built"].sum() == pytest.approx(area, 1e-4)
    assert "3 features" in result["warnings"][0]


def test_a_geometry_that_is_cut_short_is_refused():
    with pytest.raises(UserError, match="cannot be read"):
        polygon_edges([bytes(ogr.CreateGeometryFromWkt(box(0, 0, 1, 1)).ExportToWkb(ogr.wkbNDR))[:-20]])


def test_the_urban_atlas_gets_its_names_and_keeps_its_gaps(build):
    codes = ["11100", "31000", "91000", None, "50000"]
    polygons = [(at(100 * index, 0, 100 - 50 * (index == 0), 100), code) for index, code in enumerate(codes)]
    result = build(polygons=polygons, options=CoverOptions(cell_size=100))
    assert result["legend"].names == ["Continuous urban fabric", "Forests", "Water"]
    close(result["mapped"], [0.5, 1, 0, 0, 1])
    filled = build(polygons=polygons, options=CoverOptions(cell_size=100), rest_name="Fields", polygon_class="water")
    close(filled["Fields"], [0.5, 0, np.nan, 0, 0])
    close(filled["Water"], [0, 0, np.nan, 1, 1])


def test_two_dates_give_a_name_the_same_code(build, tmp_path):
    before = build(polygons=[(at(0, 0, 100, 100), "park"), (at(100, 0, 100, 100), "works")])
    after = build(polygons=[(at(0, 0, 100, 100), "Allotments"), (at(100, 0, 100, 100), "Works ")])
    codes = [each["legend"].classes[each["legend"].index("works")].codes for each in (before, after)]
    assert codes[0] == codes[1]
    options = CoverOptions(cell_size=100)
    moves = land_cover_change(MapInput(before["path"]), MapInput(after["path"]), tmp_path / "c.tif", None, options)
    assert {(each.from_class, each.to_class) for each in moves} == {("park", "Allotments"), ("works", "works")}


def test_credits_are_carried(build, tmp_path):
    paths = [write_raster(tmp_path / f"{name}.tif", row(2, 3), 10, metadata={"CREDIT": name}) for name in "ab"]
    assert read_raster(build(paths[0], percents={"Trees": paths[1]})["path"]).metadata["CREDIT"] == "a\nb"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "at least one"),
        ({"percents": {"Trees": row(0, 180)}}, "from 0 to 180"),
        ({"percents": {"Trees": row(255, 254)}}, "no values"),
        ({"percents": {"Trees, Grass": row(5)}}, "1 rasters and PERCENT_NAMES has 2"),
        ({"percents": {"Trees": row(5), "trees": row(5)}}, "Two rasters"),
        ({"percents": {"Trees": np.ones((2, 2, 2), "u1")}}, "PERCENT_BANDS"),
        ({"percents": {"Trees": row(5)}, "rest_name": "trees"}, "Change REST_NAME"),
        ({"percents": {"Trees": row(5)}, "rest_name": "Unclassified"}, "count as a gap"),
        ({"polygons": [(at(0, 0, 9, 9), 12.5)]}, "such as 12.5"),
        ({"polygons": [(at(0, 0, 9, 9), " ")]}, "No polygon has a class"),
        ({"polygons": [("LINESTRING(0 0,1 1)", "road")]}, "WIDTH"),
        ({"polygons": [(at(0, 0, 9, 9), 7)], "options": CoverOptions("worldcover")}, "missing from the legend: 7"),
        ({"polygons": [(at(900, 0, 9, 9), "a")], "classes": row(1, 2)}, "do not overlap"),
        ({"polygons": [(at(0, 0, 9e5, 9e5), "a")]}, "larger PIXEL_SIZE"),
    ],
)
def test_refusals(build, arguments, message):
    with pytest.raises(UserError, match=message):
        build(**arguments)


def test_a_nodata_value_of_zero_is_ambiguous(build, tmp_path):
    with pytest.raises(UserError, match="cannot be told from a gap"):
        build(percents={"Trees": write_raster(tmp_path / "zero.tif", row(0, 30), nodata=0)})


def test_cancelling_leaves_nothing(tmp_path):
    sources = MapSources(percent_layers=[write_raster(tmp_path / "in.tif", row(0, 30))], percent_names="Trees")
    done = []
    with pytest.raises(Cancelled):
        build_map(sources, tmp_path / "out.tif", progress=Progress(done.append, lambda: max(done, default=0) > 0.56))
    assert [each.name for each in tmp_path.iterdir()] == ["in.tif"]


def canopies():
    random, (y, x) = np.random.default_rng(0), np.mgrid[:90, :90]
    smooth = (np.sin(x / 7) * np.cos(y / 9)).clip(0)
    yield "map", (100 * smooth).astype("u1")
    yield "map", smooth.astype("f4")
    yield "map", (35 * smooth).astype("u1")
    yield "map", (np.round(8 * smooth) * 10).astype("u1")
    yield "map", random.integers(0, 60, x.shape).astype("u1")
    yield "map", (random.integers(0, 5, x.shape) * 25).astype("u1")
    yield "TCD_2018", np.where(x < 40, 35, 60).astype("u1")


@pytest.mark.parametrize(("name", "values"), list(canopies()))
def test_other_tools_point_to_it_for_a_percent_raster(tmp_path, name, values):
    path = write_raster(tmp_path / f"{name}.tif", values)
    with pytest.raises(UserError, match="buildmap"):
        land_cover_shares(MapInput(path), tmp_path / "out.tif")
    with pytest.raises(UserError, match="buildmap"):
        open_baseline(path, Legend.of((code, f"class {code}", "") for code in range(10, 101, 10)))


def test_other_tools_point_to_it_for_polygons(tmp_path):
    path = write_polygons(tmp_path / "p.gpkg", [(at(0, 0, 9, 9), {})])
    for source in path, f"{path}|layername=polygons":
        with pytest.raises(UserError, match=r"INPUT is a vector layer.*buildmap"):
            land_cover_shares(MapInput(source), tmp_path / "out.tif")
