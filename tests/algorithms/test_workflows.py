"""The ready-made models, and the sample whose planted effect they must find."""

from pathlib import Path

import numpy as np
import pytest
from helpers import box, read_raster, read_rows, write_polygons
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingModelAlgorithm,
    QgsProcessingOutputLayerDefinition,
)

from lc_temperature_plugin.core.about import RESOURCES
from lc_temperature_plugin.core.sample.simulation import CROPS, FOREST, PIXEL, PIXELS_PER_CELL, SEASONS, cover_effect

ROWS, COLUMNS = slice(340, 420), slice(240, 360)  # pixels of farmland between the lake and the town


@pytest.fixture
def inputs(sample, tmp_path):
    left, _, _, top, _, _ = read_raster(sample["COVER_AFTER"]).transform
    edges = left + COLUMNS.start * PIXEL, top - ROWS.stop * PIXEL, left + COLUMNS.stop * PIXEL, top - ROWS.start * PIXEL
    plan = write_polygons(tmp_path / "plan.gpkg", [(box(*edges), {"from_class": "Cropland", "to_class": "Forest"})])
    return {
        "onedate": {"INPUT": sample["COVER_AFTER"], "TEMPERATURE": [sample["TEMPERATURE_AFTER"]], "SCENARIO": plan},
        "twodates": {
            "BEFORE": sample["COVER_BEFORE"],
            "AFTER": sample["COVER_AFTER"],
            "TEMPERATURE_BEFORE": [sample["TEMPERATURE_BEFORE"]],
            "TEMPERATURE_AFTER": [sample["TEMPERATURE_AFTER"]],
            "SCENARIO": plan,
        },
    }


def planted_effect(sample):
    """The true mean effect over the plan, by season."""
    before = read_raster(sample["COVER_AFTER"]).values[0].astype(int) - 1
    after = before.copy()
    after[ROWS, COLUMNS][before[ROWS, COLUMNS] == CROPS] = FOREST
    rows, columns = (slice(part.start // PIXELS_PER_CELL, part.stop // PIXELS_PER_CELL) for part in (ROWS, COLUMNS))
    return (cover_effect(after) - cover_effect(before))[:, rows, columns].mean((1, 2))


def run_model(algorithm, parameters, **outputs):
    """Outputs are given by their labels, because their names differ between QGIS versions."""
    import processing

    names = {each.description(): each.name() for each in algorithm.destinationParameterDefinitions()}
    chosen = {"Model": "TEMPORARY_OUTPUT", "Effect": "TEMPORARY_OUTPUT", **outputs}
    results = processing.run(algorithm, {**parameters, **{names[label]: str(path) for label, path in chosen.items()}})
    return {label: results[names[label]] for label in chosen}


def from_toolbox(name):
    return QgsApplication.processingRegistry().createAlgorithmById("lctemp:" + name)


@pytest.mark.parametrize("name", ["onedate", "twodates"])
def test_a_model_finds_the_planted_effect(plugin, sample, inputs, tmp_path, name):
    results = run_model(from_toolbox(name), inputs[name], Summary=tmp_path / "summary.gpkg")
    (row,) = read_rows(results["Summary"])
    assert [row[f"dt_{season}"] for season in SEASONS] == pytest.approx(planted_effect(sample), abs=0.2)
    assert "simulated" in read_raster(results["Effect"]).metadata["QUANTITY"]
    assert Path(results["Effect"]).with_suffix(".qml").exists()


def test_the_files_for_the_model_designer_run(plugin, inputs):
    for name, parameters in inputs.items():
        model = QgsProcessingModelAlgorithm()
        assert model.fromFile(str(RESOURCES / "models" / f"{name}.model3"))
        assert np.nanmin(read_raster(run_model(model, parameters)["Effect"]).bands["JJA"]) < -1


def test_no_step_overwrites_the_input_of_another(plugin, sample, inputs, tmp_path):
    temperature = tmp_path / "temperature.tif"
    gdal.Translate(str(temperature), sample["TEMPERATURE_AFTER"])
    before = temperature.read_bytes()
    with pytest.raises(QgsProcessingException, match="also an input"):
        run_model(from_toolbox("onedate"), {**inputs["onedate"], "TEMPERATURE": [str(temperature)]}, Effect=temperature)
    assert temperature.read_bytes() == before
    with pytest.raises(QgsProcessingException, match="also an input"):
        parameters = {**inputs["onedate"], "TEMPERATURE": [str(temperature)]}
        run_model(from_toolbox("onedate"), parameters, Effect=temperature.with_suffix(""))


def test_a_late_failure_leaves_the_earlier_model(plugin, inputs, tmp_path):
    folder = tmp_path / "results"
    folder.mkdir()
    (folder / "model.lctm").write_text("earlier")
    with pytest.raises(QgsProcessingException):
        run_model(from_toolbox("onedate"), {**inputs["onedate"], "PERIOD": "Monsoon"}, Model=folder / "model.lctm")
    assert [file.read_text() for file in folder.iterdir()] == ["earlier"]


def test_results_are_loaded_styled_from_where_they_are_saved(project, inputs, tmp_path):
    import processing

    model, plan, context = from_toolbox("onedate"), inputs["onedate"]["SCENARIO"], QgsProcessingContext()
    context.setProject(project)
    names = {each.description(): each.name() for each in model.destinationParameterDefinitions()}
    sources = {"Effect": str(tmp_path / "effect.tif"), "Summary": plan + "|layername=summary"}
    chosen = {names[label]: QgsProcessingOutputLayerDefinition(path, project) for label, path in sources.items()}
    parameters = {**inputs["onedate"], **chosen, names["Model"]: str(tmp_path / "model")}
    results = processing.runAndLoadResults(model, parameters, QgsProcessingFeedback(), context)
    layers = project.mapLayers().values()
    assert {layer.source() for layer in layers} == set(sources.values())
    assert all(layer.isValid() for layer in layers)
    assert {layer.renderer().type() for layer in layers} == {"singlebandpseudocolor", "singleSymbol"}
    assert Path(results[names["Model"]]).samefile(tmp_path / "model.lctm") and ".lctemp-" not in str(
        results["CHILD_RESULTS"]
    )


def test_the_outputs_keep_their_ids_whatever_their_labels(plugin):
    outputs = plugin.provider.algorithm("onedate").destinationParameterDefinitions()
    labels = {each.name().rpartition(":")[2].lower(): each.description() for each in outputs}
    assert labels["support"] == "Evidence" and {"effect", "summary", "model"} <= set(labels)
