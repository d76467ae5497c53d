"""The algorithms that apply a model, through Processing, with a model trained on the simulated sample."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import box, read_raster, read_rows, write_polygons, write_raster
from osgeo import ogr
from qgis.core import (
    QgsFeature,
    QgsGeometry,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsRasterLayer,
    QgsVectorLayer,
)

from lc_temperature_plugin.core.sample.simulation import CROPS, FOREST, PIXEL, SEASONS, cover_effect

FIXTURES = Path(__file__).parent.parent / "fixtures"


@pytest.fixture(scope="module")
def given(run, sample):
    """MODEL and BASELINE."""
    dates = {"BEFORE": [sample["TEMPERATURE_BEFORE"]], "AFTER": [sample["TEMPERATURE_AFTER"]]}
    temperature = run("temperaturechange", **dates, MONTHS="6,7,8", OUTPUT=".tif")["OUTPUT"]
    maps = {"BEFORE": sample["COVER_BEFORE"], "AFTER": sample["COVER_AFTER"]}
    cover = run("landcoverchange", **maps, GRID=temperature, OUTPUT=".tif")["OUTPUT"]
    model = run("train", COVER=cover, TEMPERATURE=temperature, OUTPUT=".lctm")["OUTPUT"]
    return {"MODEL": model, "BASELINE": sample["COVER_AFTER"]}


@pytest.fixture(scope="module")
def land(sample):
    return read_raster(sample["COVER_AFTER"])


@pytest.fixture
def km(land):
    """A rectangle in km east and south of the sample's corner."""
    left, _, _, top, _, _ = land.transform
    return lambda west, north, east, south: box(
        left + west * 1e3, top - south * 1e3, left + east * 1e3, top - north * 1e3
    )


@pytest.fixture
def scenario(run, given, tmp_path):
    """The effect and the summary of polygons, or of a layer."""

    def result(polygons, **parameters):
        if isinstance(polygons, list):
            polygons = write_polygons(tmp_path / f"{len(list(tmp_path.iterdir()))}.gpkg", polygons)
        files = run("scenario", **{**given, **parameters}, SCENARIO=polygons, OUTPUT=".tif", SUMMARY=".gpkg")
        return read_raster(files["OUTPUT"]).values, read_rows(files["SUMMARY"])

    return result


def random_polygon(land, seed):
    random, (left, _, _, top, _, _) = np.random.default_rng(seed), land.transform
    angles, radii = np.sort(random.uniform(0, 2 * np.pi, 9)), random.uniform(1500, 4000, 9)
    x, y = (
        left + random.uniform(8e3, 40e3) + radii * np.cos(angles),
        top - random.uniform(8e3, 28e3) + radii * np.sin(angles),
    )
    ring = ",".join(f"{x[index]} {y[index]}" for index in [*range(9), 0])
    return ogr.CreateGeometryFromWkt(f"POLYGON(({ring}))").Buffer(0)


@pytest.mark.parametrize("seed", range(3))
def test_no_change_is_exactly_zero(scenario, land, seed):
    attributes = [{"from_class": "Forest", "percent": 100}, {"from_class": "Cropland", "percent": 0}]
    polygons = [
        (random_polygon(land, seed + 9 * n).ExportToWkt(), {"to_class": "Forest", **attributes[n]}) for n in (0, 1)
    ]
    effect, rows = scenario(polygons)
    assert not effect.any()
    assert {row[name] for row in rows for name in ("dt_JJA", "lower_JJA", "upper_JJA", "total_JJA")} == {0}


@pytest.mark.parametrize("seed", range(3))
def test_splitting_a_polygon_changes_nothing(scenario, land, seed):
    whole, attributes = random_polygon(land, seed), {"to_class": "Forest", "percent": 70}
    knife = whole.Centroid().Buffer(1234.5)
    effect, (row,) = scenario([(whole.ExportToWkt(), attributes)])
    again, parts = scenario(
        [(part.ExportToWkt(), attributes) for part in (whole.Difference(knife), whole.Intersection(knife))]
    )
    assert np.nanmin(effect) < -0.1 and again == pytest.approx(effect, abs=1e-5, nan_ok=True)
    for name in "area_km2", "converted_km2", "total_JJA":
        assert sum(part[name] or 0 for part in parts) == pytest.approx(row[name], 1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_undoing_a_conversion_reverses_its_effect(scenario, land, km, tmp_path, seed):
    top, left = np.random.default_rng(seed).integers(100, 500, 2)
    before, site = land.values[0].astype("u1"), np.s_[top : top + 47, left : left + 63]
    before[site] = CROPS + 1
    after = before.copy()
    after[site] = FOREST + 1
    polygon = km(*np.array([left, top, left + 63, top + 47]) * PIXEL / 1000)
    (there, _), (back, _) = (
        scenario(
            [(polygon, {"to_class": name})],
            BASELINE=write_raster(tmp_path / f"{name}.tif", codes, transform=land.transform),
        )
        for name, codes in (("Forest", before), ("Cropland", after))
    )
    assert there.min() < -1 and back == pytest.approx(-there, abs=1e-5)


def true_total(land, converted):
    """The planted °C·km² in summer, if the `converted` part of each pixel of crops were forest."""
    cover = land.values[0].astype(int) - 1
    forested = np.where(converted & (cover == CROPS), FOREST, cover)
    return (cover_effect(forested) - cover_effect(cover))[SEASONS.index("JJA")].sum() * 0.25


def test_a_polygon_gets_the_planted_effect(scenario, land, km):
    converted = np.zeros(land.values[0].shape, bool)
    converted[240:340, 360:440] = True
    _, (row,) = scenario([(km(18, 12, 22, 17), {"to_class": "Forest", "from_class": "Cropland"})])
    assert row["total_JJA"] == pytest.approx(true_total(land, converted), 0.15) and row["total_upper_JJA"] < -1


def test_the_best_sites_are_where_forest_cools_most(run, tmp_path):
    """In this world, forest cools four times as much in the east as in the west."""
    import planted

    cooling = np.linspace(0.5, 2, 40)
    levels = np.broadcast_to(planted.LEVELS, (40, 40, 4)).copy()
    levels[..., planted.FOREST] = -cooling
    data = planted.world(levels=levels)
    inputs = planted.write_world(data, tmp_path)
    given = {"MODEL": run("train", **inputs, OUTPUT=".lctm")["OUTPUT"], "BASELINE": inputs["COVER"]}
    sites = run(
        "opportunity", **given, FROM_CLASS="Crops", TO_CLASS="Forest", BUDGET_KM2=20, OUTPUT=".tif", SITES=".gpkg"
    )["SITES"]
    rows = read_rows(run("scenario", **given, SCENARIO=sites, OUTPUT=".tif", SUMMARY=".gpkg")["SUMMARY"])
    areas = np.array([row["converted_km2"] for row in rows])
    assert areas.sum() == pytest.approx(20, 1e-4) and {row["supported"] for row in rows} == {1}
    centres = [feature.geometry().centroid().asPoint() for feature in QgsVectorLayer(sites).getFeatures()]
    truth = areas @ cooling[[int(data.grid.to_cells(centre.x(), centre.y())[1]) for centre in centres]]
    assert truth > 0.95 * 20 * cooling.max()


def test_predict_recovers_a_projected_change_and_its_contributions_add_up(run, given, sample, land):
    cover = run(
        "landcoverchange", BEFORE=sample["COVER_AFTER"], AFTER=sample["COVER_FUTURE"], CELL_SIZE=250, OUTPUT=".tif"
    )
    files = run("predict", MODEL=given["MODEL"], COVER=cover["OUTPUT"], OUTPUT=".tif", CONTRIBUTIONS=".tif")
    effect = read_raster(files["OUTPUT"]).values[0]
    before, after = (raster.values[0].astype(int) - 1 for raster in (land, read_raster(sample["COVER_FUTURE"])))
    truth = (cover_effect(after) - cover_effect(before))[SEASONS.index("JJA")]
    assert np.isfinite(effect).mean() > 0.98 and np.nanstd(effect - truth) < 0.2 * truth.std()
    assert read_raster(files["CONTRIBUTIONS"]).values.sum(0) == pytest.approx(effect, abs=1e-5, nan_ok=True)


def test_compare_ranks_the_samples_plans(run, given, sample):
    plans = {"SCENARIO": sample["PLANS"], "GROUP_FIELD": "plan", "WEIGHTS": sample["POPULATION"]}
    rows = read_rows(run("comparescenarios", **given, **plans, OUTPUT=".gpkg")["OUTPUT"])
    assert [(row["plan"], row["rank"], row["rank_weighted"]) for row in rows] == [
        ("Green belt", 1, 2),
        ("Town parks", 2, 1),
        ("New suburb", 3, 3),
    ]


def test_any_polygon_layer_is_a_scenario(scenario, km):
    polygon = km(18, 12, 22, 17)
    expected = scenario([(polygon, {"to_class": "Forest", "from_class": "Cropland", "percent": 40})])[0]
    for attributes, parameters in (
        ({"TO_CLASS": "forest", "From_Class": "3", "PERCENT": "40%"}, {}),
        ({"To class ": "Forest", "From-class": "Cropland", "Percent (%)": 40}, {}),
        ({"new": 1, "old": 3, "part": "40,0"}, {"TO_FIELD": "new", "FROM_FIELD": "old", "PERCENT_FIELD": "part"}),
        ({"from_class": "cropland", "percent": 40}, {"TO_CLASS": "Forest"}),
    ):
        assert scenario([(polygon, attributes)], **parameters)[0] == pytest.approx(expected)


def test_the_summary_keeps_every_feature_and_its_own_fields(scenario, km, land):
    x, y = land.transform[0] + 20_000, land.transform[3] - 14_000
    geometries = [
        f"CURVEPOLYGON Z(CIRCULARSTRING Z({x} {y} 1,{x + 2000} {y} 1,{x} {y} 1))",
        f"POLYGON(({x} {y + 2000},{x + 2000} {y + 4000},{x + 2000} {y + 2000},{x} {y + 4000},{x} {y + 2000}))",
        None,
        km(-90, 0, -80, 5),
    ]
    rows = scenario([(wkt, {"to_class": "Forest", "Note": f"mine {n}"}) for n, wkt in enumerate(geometries)])[1]
    assert [row["area_km2"] for row in rows] == pytest.approx([np.pi, 2, 0, 0], 1e-4)
    assert [row["Note_input"] for row in rows] == [f"mine {n}" for n in range(4)]
    assert "repaired" in rows[1]["note"] and rows[3]["dt_JJA"] is None


def test_unsaved_edits_and_selections_count(run, given, scenario, km, project):
    layer = project.addMapLayer(
        QgsVectorLayer(run("newscenario", MODEL=given["MODEL"], OUTPUT=".gpkg")["OUTPUT"], "plan")
    )
    assert layer.crs().authid() == "EPSG:3035" and layer.featureCount() == 0
    assert layer.editorWidgetSetup(layer.fields().lookupField("to_class")).type() == "ValueMap"
    layer.startEditing()
    for east in 22, 21, 20:
        feature = QgsFeature(layer.fields())
        feature.setGeometry(QgsGeometry.fromWkt(km(18, 12, east, 17)))
        feature["to_class"] = "Forest"
        layer.addFeature(feature)
        if east == 22:
            assert layer.commitChanges(False)
    assert [row["area_km2"] for row in scenario(layer)[1]] == pytest.approx([5, 5, 10], 1e-5)
    layer.selectByIds([1])
    selected = QgsProcessingFeatureSourceDefinition(layer.id(), True)
    assert [row["area_km2"] for row in scenario(selected)[1]] == pytest.approx([20], 1e-5)
    layer.rollBack()


def test_a_layer_saved_by_the_first_release_still_works(scenario, tmp_path):
    layer = QgsVectorLayer(str(shutil.copy(FIXTURES / "scenario-1.gpkg", tmp_path)))
    assert layer.renderer().classAttribute() == "to_class" and layer.labelsEnabled()
    rows = scenario(layer)[1]
    assert [(row["name"], row["to_class"]) for row in rows] == [("Wood", "Forest"), ("Estate", "Built-up")]
    assert [row["area_km2"] for row in rows] == pytest.approx([20, 4], 1e-5)
    assert rows[0]["upper_JJA"] < 0 < rows[1]["lower_JJA"]


@pytest.mark.parametrize(
    ("attributes", "parameters", "message"),
    [
        ({"to_class": "Jungle", "name": "Wood"}, {}, r"Feature 1 \(Wood\): .*Jungle.*Forest \(1\)"),
        ({"kind": "Forest"}, {}, "TO_FIELD or TO_CLASS"),
        ({"to_class": "Forest"}, {"PERCENT_FIELD": "share"}, "PERCENT_FIELD to one of: fid, to_class"),
        ({"to_class": "Forest"}, {"PERIOD": "July"}, "no period"),
    ],
)
def test_a_refusal_leaves_the_earlier_file(run, given, km, tmp_path, attributes, parameters, message):
    polygons, earlier = (
        write_polygons(tmp_path / "plan.gpkg", [(km(18, 12, 22, 17), attributes)]),
        tmp_path / "effect.tif",
    )
    earlier.write_text("earlier")
    with pytest.raises(QgsProcessingException, match=message):
        run("scenario", **given, **parameters, SCENARIO=polygons, OUTPUT=str(earlier))
    assert earlier.read_text() == "earlier"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('Our plan\nWKT,to_class\n"{wkt}",Forest\n', "without polygons.*delete any title.*Our"),
        ('WKT,to_class\n"{wkt}",Forest\n"POLYGON((1 2,3",Forest\n', r"Feature 2: Its WKT cannot be read.*\(\(1 2,3"),
    ],
)
def test_a_table_whose_polygons_cannot_be_read_is_refused(scenario, km, tmp_path, text, message):
    (tmp_path / "plan.csv").write_text(text.format(wkt=km(18, 12, 22, 17)))
    with pytest.raises(QgsProcessingException, match=message):
        scenario(str(tmp_path / "plan.csv"))


def test_a_table_may_have_rows_without_polygons(scenario, km, tmp_path):
    (tmp_path / "plan.csv").write_text(f'WKT,to_class\n"{km(18, 12, 22, 17)}",Forest\nPOLYGON EMPTY,Forest\n,Forest\n')
    assert [row["area_km2"] for row in scenario(str(tmp_path / "plan.csv"))[1]] == pytest.approx([20, 0, 0], 1e-5)


def test_a_class_that_no_polygon_needs_is_said_to_be_unused(scenario, km):
    feedback, polygons = QgsProcessingFeedback(), [(km(18, 12, 22, 17), {"to_class": "Forest"})]
    effect, _ = scenario(polygons, TO_CLASS="Built-up", feedback=feedback)
    assert "TO_CLASS is not used" in feedback.textLog() and effect == pytest.approx(scenario(polygons)[0])


def test_an_empty_layer_of_no_geometry_type_asks_for_a_polygon(scenario, tmp_path):
    source = ogr.GetDriverByName("GPKG").CreateDataSource(str(tmp_path / "empty.gpkg"))
    source.CreateLayer("plan", geom_type=ogr.wkbUnknown).CreateField(ogr.FieldDefn("to_class"))
    del source
    with pytest.raises(QgsProcessingException, match="Draw one"):
        scenario(str(tmp_path / "empty.gpkg"))


MIXED = [
    {"plan": 1, "to_class": 1, "from_class": None, "percent": 10},
    {"plan": "1.10", "to_class": "Forest", "from_class": 3, "percent": "40%"},
    {"plan": "1.1", "to_class": 1, "from_class": "Cropland", "percent": 2.5},
]
CLEAN = [
    {"plan": "1", "to_class": "Forest", "from_class": "", "percent": 10.0},
    {"plan": "1.10", "to_class": "Forest", "from_class": "Cropland", "percent": 40.0},
    {"plan": "1.1", "to_class": "Forest", "from_class": "Cropland", "percent": 2.5},
]


@pytest.fixture
def geojson(km, tmp_path):
    def write(name, properties):
        shapes = (ogr.CreateGeometryFromWkt(km(18, top, 22, top + 2)) for top in (11, 13, 15))
        features = [
            {"type": "Feature", "properties": values, "geometry": json.loads(shape.ExportToJson())}
            for shape, values in zip(shapes, properties)
        ]
        crs, path = {"type": "name", "properties": {"name": "EPSG:3035"}}, tmp_path / f"{name}.geojson"
        path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": features}))
        return str(path)

    return write


@pytest.mark.parametrize("step", [1, -1])
def test_fields_that_mix_numbers_and_text_are_read_and_kept(run, given, scenario, geojson, step):
    mixed, clean = geojson("mixed", MIXED[::step]), geojson("clean", CLEAN[::step])
    rows, expected = scenario(mixed)[1], [row["converted_km2"] for row in scenario(clean)[1]]
    assert [row["converted_km2"] for row in rows] == pytest.approx(expected) and min(expected) > 0
    for row, typed in zip(rows, MIXED[::step]):
        assert {name: row[name] for name in typed} == {name: value and str(value) for name, value in typed.items()}
    ranked, wanted = (
        read_rows(run("comparescenarios", **given, SCENARIO=path, GROUP_FIELD="plan", OUTPUT=".gpkg")["OUTPUT"])
        for path in (mixed, clean)
    )
    assert ranked == wanted and len(ranked) == 3


def test_a_mixed_field_follows_selections_and_unsaved_edits(scenario, geojson, project):
    layer = project.addMapLayer(QgsVectorLayer(geojson("mixed", MIXED), "plan"))
    layer.startEditing()
    assert layer.changeAttributeValue(1, layer.fields().indexOf("percent"), "20%")
    layer.selectByIds([1, 2])
    rows = scenario(QgsProcessingFeatureSourceDefinition(layer.id(), True))[1]
    assert [row["percent"] for row in rows] == ["20%", "2.5"]
    layer.rollBack()


def test_a_new_scenario_layer_never_replaces_a_drawing(run, given, tmp_path):
    path = run("newscenario", MODEL=given["MODEL"], OUTPUT=str(tmp_path / "plan.gpkg"))["OUTPUT"]
    run("newscenario", MODEL=given["MODEL"], OUTPUT=path)
    layer = QgsVectorLayer(path, "plan")
    layer.dataProvider().addFeatures([QgsFeature(layer.fields())])
    with pytest.raises(QgsProcessingException, match="already holds polygons"):
        run("newscenario", MODEL=given["MODEL"], OUTPUT=path)
    assert len(read_rows(path)) == 1


@pytest.mark.parametrize(
    ("cells", "encoding", "refusal"),
    [
        ("Münster,12.5", "cp1252", "Save it as CSV UTF-8"),
        ("Münster,12,5", "utf-8", "Row 2 .* more cells than the header"),
        ('"Münster, Nord",12.5\n,,,,\n', "utf-8", None),
    ],
)
def test_a_csv_scenario_is_read_whole_or_refused(run, given, km, tmp_path, cells, encoding, refusal):
    crs = QgsRasterLayer(given["BASELINE"]).crs().authid()
    table = tmp_path / "plan.csv"
    table.write_text(f'WKT,WKT_CRS,to_class,name,percent\n"{km(5, 5, 8, 8)}",{crs},Forest,{cells}\n', encoding)
    parameters = {**given, "SCENARIO": str(table), "OUTPUT": ".tif", "SUMMARY": ".gpkg"}
    if refusal:
        with pytest.raises(QgsProcessingException, match=refusal):
            run("scenario", **parameters)
    else:
        assert [row["name"] for row in read_rows(run("scenario", **parameters)["SUMMARY"])] == ["Münster, Nord"]


def test_a_site_plan_is_read_answered_and_mitigated(run, given, km, tmp_path):
    features = [(km(12, 12, 14, 14), {"Nutzung": "Haus"}), (km(10, 10, 16, 16), {"Nutzung": "Garten"})]
    plan = {"SCENARIO": write_polygons(tmp_path / "plan.gpkg", features), "TO_FIELD": "Nutzung", "PERIOD": "JJA"}
    with pytest.raises(QgsProcessingException, match='no class "Haus", "Garten"'):
        run("scenario", **given, **plan, OUTPUT=".tif")
    plan["CLASS_MAP"] = ["Haus", "Built-up", "Garten", "Cropland 90%, Built-up 10%"]
    alone = run("scenario", **given, **plan, OUTPUT=".tif", OVERVIEW=".gpkg")
    site, *others = read_rows(alone["OVERVIEW"])
    assert [site[name] for name in ("dt", "site_lower", "site_upper")] == [
        alone[name] for name in ("MEAN_DT", "MEAN_LOWER", "MEAN_UPPER")
    ]
    assert [row["name"] for row in others][:2] == ["Garten", "Haus"] and others[-1]["kind"] == "neighbours"
    measure = {"ADD_CLASS": "Forest", "TAKE_CLASS": "Cropland", "TARGET": alone["MEAN_DT"] - 0.1}
    enough = run("mitigate", **given, **plan, **measure, OUTPUT=".gpkg")
    assert [(row["Nutzung"], row["percent"]) for row in read_rows(enough["OUTPUT"])] == [
        ("Haus", 100),
        ("Garten", None),
        (None, enough["PERCENT_NEEDED"]),
    ]
    after = run("scenario", **given, SCENARIO=enough["OUTPUT"], PERIOD="JJA", OUTPUT=".tif")["MEAN_DT"]
    assert measure["TARGET"] - 0.003 < after <= measure["TARGET"] + 1e-6
