import re
from pathlib import Path

import numpy as np
import pytest
from cover_maps import named_map
from helpers import LEFT, TOP, box, read_raster, write_polygons, write_raster
from qgis.core import (
    QgsFeature,
    QgsGeometry,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsRasterLayer,
    QgsVectorLayer,
)

from lc_temperature_plugin.core.cover.maps import open_baseline
from lc_temperature_plugin.core.models.file import load_model
from lc_temperature_plugin.core.sample.contents import LEGEND
from lc_temperature_plugin.qgis_layers.styles import in_class_colours


def plot(index):
    return box(LEFT + 100 * index, TOP - 100, LEFT + 100 * index + 100, TOP)


@pytest.fixture
def plots(tmp_path, project):
    features = [(plot(index), {"use": name}) for index, name in enumerate(["Grün", "Water", "Built"])]
    return project.addMapLayer(QgsVectorLayer(write_polygons(tmp_path / "plots.gpkg", features), "plots"))


def hectares(run, polygons, **more):
    layer = read_raster(run("buildmap", POLYGONS=polygons, OUTPUT=".tif", **{"CLASS_FIELD": "use", **more})["OUTPUT"])
    shares = ((tags["NAME"], values) for tags, values in zip(layer.band_metadata, layer.values) if "NAME" in tags)
    return {name: round(np.nansum(values) / 100, 3) for name, values in shares if np.nansum(values)}


def test_selections_filters_and_unsaved_edits_count(run, plots):
    assert hectares(run, plots) == hectares(run, plots.source()) == {"Grün": 1, "Water": 1, "Built": 1}
    assert hectares(run, plots, CLASS_FIELD=None, POLYGON_CLASS="Roofs") == {"Roofs": 3}
    plots.selectByIds([1, 2])
    assert hectares(run, QgsProcessingFeatureSourceDefinition(plots.id(), True)) == {"Grün": 1, "Water": 1}
    plots.setSubsetString("use <> 'Grün'")
    assert hectares(run, plots) == {"Water": 1, "Built": 1}
    plots.setSubsetString("")
    plots.startEditing()
    feature = QgsFeature(plots.fields())
    feature["use"] = "water"
    feature.setGeometry(QgsGeometry.fromWkt(plot(2)))
    plots.addFeature(feature)
    assert hectares(run, plots) == {"Grün": 1, "Water": 2}
    plots.rollBack()


def test_it_is_drawn_in_class_colours_with_their_names(run, plots, tmp_path):
    canopy = write_raster(tmp_path / "canopy.tif", np.array([[80, 0, 10]], "u1"))
    parameters = {"POLYGONS": plots, "CLASS_FIELD": "use", "PERCENT_LAYERS": [canopy], "PERCENT_NAMES": "Trees"}
    with pytest.raises(QgsProcessingException, match="no role: Grün"):
        run("buildmap", **parameters, OUTPUT=".tif")
    parameters["ROLES"] = ["Grün", "green"]
    layer = QgsRasterLayer(run("buildmap", **parameters, OUTPUT=".tif")["OUTPUT"])
    colours = {label: colour.rgb() for label, colour in layer.renderer().legendSymbologyItems()}
    block = layer.renderer().block(1, layer.extent(), 3, 1)
    assert [block.color(0, column) for column in range(3)] == [colours[name] for name in ("Trees", "Water", "Built")]


def test_the_style_draws_a_class_raster(sample, plugin):
    layer = QgsRasterLayer(sample["COVER_AFTER"])
    in_class_colours(layer, open_baseline(sample["COVER_AFTER"], LEGEND))
    drawn = {each.value: each.label for each in layer.renderer().classes()}
    assert set(np.unique(read_raster(sample["COVER_AFTER"]).values)) <= set(drawn)
    assert not any(map(str.isdigit, drawn.values()))


def test_a_model_learns_from_it_and_takes_it_as_a_baseline(run, tmp_path):
    random = np.random.default_rng(0)
    classes = np.kron(random.integers(1, 3, (10, 10)), np.ones((8, 8))).astype("u1")
    canopy = np.kron(random.integers(0, 101, (16, 16)), np.ones((5, 5))).astype("u1")
    surface = 30 - 0.05 * canopy + random.normal(0, 0.1, canopy.shape)
    layers = {
        "INPUT": write_raster(tmp_path / "map.tif", classes),
        "PERCENT_NAMES": "Canopy",
        "ROLES": "1=built; 2=green",
    }
    built = run("buildmap", **layers, PERCENT_LAYERS=[write_raster(tmp_path / "c.tif", canopy)], OUTPUT=".tif")[
        "OUTPUT"
    ]
    temperature = write_raster(tmp_path / "t.tif", surface.astype("f4"))
    model = run("train", COVER=built, TEMPERATURE=temperature, UNITS=2, OUTPUT=".lctm")["OUTPUT"]
    plan = write_polygons(tmp_path / "plan.gpkg", [(box(LEFT, TOP - 8000, LEFT + 8000, TOP), {})])
    effect = run("scenario", MODEL=model, BASELINE=built, SCENARIO=plan, TO_CLASS="Canopy", OUTPUT=".tif")["OUTPUT"]
    assert read_raster(effect).values[0].mean() == pytest.approx(-5 * (1 - canopy.mean() / 100), rel=0.02)


def test_a_layer_of_trees_gets_its_crowns(run):
    layer = QgsVectorLayer("Point?crs=EPSG:3035&field=use:string&field=crown:double", "trees", "memory")
    for east, crown in (50, 20), (150, None):
        feature = QgsFeature(layer.fields())
        feature.setAttributes(["Trees", crown])
        feature.setGeometry(QgsGeometry.fromWkt(f"POINT({LEFT + east} {TOP})"))
        layer.dataProvider().addFeature(feature)
    assert hectares(run, layer, WIDTH_FIELD="crown", WIDTH=10)["Trees"] == round(125 * np.pi / 1e4, 3)


def test_same_codes_settles_a_baseline_whose_names_contradict_the_models(run, tmp_path):
    classes = np.kron(np.random.default_rng(0).integers(1, 3, (10, 10)), np.ones((4, 4))).astype("u1")
    baseline = named_map(tmp_path / "map.tif", classes, {1: "Mobile home park", 2: "Grass"})
    (legend := tmp_path / "legend.csv").write_text("code,name\n1,Built-up\n2,Grass\n")
    noise = np.random.default_rng(1).normal(0, 0.05, classes.shape)
    temperature = write_raster(tmp_path / "t.tif", (30 + 4 * (classes == 1) + noise).astype("f4"))
    cover = run("landcovershares", INPUT=baseline, LEGEND_FILE=str(legend), GRID=temperature, OUTPUT=".tif")["OUTPUT"]
    model = run("train", COVER=cover, TEMPERATURE=temperature, UNITS=2, OUTPUT=".lctm")["OUTPUT"]
    plan = write_polygons(tmp_path / "plan.gpkg", [(box(LEFT, TOP - 4000, LEFT + 4000, TOP), {"to_class": "Grass"})])
    inputs = {"MODEL": model, "BASELINE": baseline, "SCENARIO": plan, "OUTPUT": ".tif"}
    with pytest.raises(QgsProcessingException, match="SAME_CODES"):
        run("scenario", **inputs)
    assert run("scenario", **inputs, SAME_CODES=True)["MEAN_DT"] == pytest.approx(-4 * np.mean(classes == 1), rel=0.1)


def test_a_lever_reaches_the_model_its_report_and_the_range(run, tmp_path):
    random = np.random.default_rng(0)
    classes = np.kron(random.integers(1, 3, (10, 10)), np.ones((8, 8))).astype("u1")
    albedo = np.kron(random.uniform(0.1, 0.3, (16, 16)), np.ones((5, 5))).astype("f4")
    surface = 30 + (classes == 1) * (8 - 20 * albedo) + random.normal(0, 0.05, albedo.shape)
    split = {"SPLIT_CLASS": "1", "SPLIT_NAMES": "Dark, Bright", "SPLIT_LOW": 0.1, "SPLIT_HIGH": 0.3}
    layers = {
        "INPUT": write_raster(tmp_path / "map.tif", classes),
        "SPLIT_LAYER": write_raster(tmp_path / "albedo.tif", albedo),
    }
    built = run("buildmap", **layers, **split, ROLES=["1", "homes"], OUTPUT=".tif")["OUTPUT"]
    temperature = write_raster(tmp_path / "t.tif", surface.astype("f4"))
    trained = run("train", COVER=built, TEMPERATURE=temperature, UNITS=2, OUTPUT=".lctm", REPORT=".html")
    assert [each.role for each in load_model(trained["OUTPUT"]).legend.classes] == ["", "homes", "homes"]
    report = Path(trained["REPORT"]).read_text("utf-8")
    assert "Bright: 1 where albedo.tif is 0.3 or more" in report
    assert re.search("Dark → Bright.*?(dependable|rough)", report[report.index("<h2>What each") :], re.S)[1] == "rough"
    assert f">{np.sum(classes == 2):,}<" in report  # hectares

    plan = write_polygons(tmp_path / "plan.gpkg", [(box(LEFT, TOP - 8000, LEFT + 8000, TOP), {})])
    inputs = {"MODEL": trained["OUTPUT"], "BASELINE": built, "SCENARIO": plan, "FROM_CLASS": "Dark", "OUTPUT": ".tif"}
    lever, other = (run("scenario", **inputs, TO_CLASS=name) for name in ("Bright", "2"))
    assert lever["MEAN_DT"] == pytest.approx(-20 * np.mean((classes == 1) * (0.3 - albedo)), rel=0.05)
    assert lever["MEAN_LOWER"] < 1.9 * lever["MEAN_DT"] and other["MEAN_LOWER"] > 1.6 * other["MEAN_DT"]


def test_polygons_given_as_a_map_are_pointed_to_it(run, plots, project):
    scratch = project.addMapLayer(QgsVectorLayer("Polygon?crs=EPSG:3035", "scratch", "memory"))
    for value in plots, plots.id(), plots.source(), scratch, scratch.id():
        with pytest.raises(QgsProcessingException, match="buildmap"):
            run("landcovershares", INPUT=value, OUTPUT=".tif")
