import json
from pathlib import Path

import numpy as np
import pytest
from cover_maps import AFTER, BEFORE, counted, write_netcdf
from helpers import read_raster, read_rows, write_raster
from qgis.core import (
    QgsColorRampShader,
    QgsPalettedRasterRenderer,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsRasterLayer,
    QgsRasterShader,
    QgsSingleBandPseudoColorRenderer,
)
from qgis.PyQt.QtGui import QColor


@pytest.fixture
def maps(tmp_path):
    folder = tmp_path / "карты 地図"
    folder.mkdir()
    return {"BEFORE": write_raster(folder / "été 1.tif", BEFORE), "AFTER": write_raster(folder / "été 2.tif", AFTER)}


def test_the_cover_layer_and_the_transitions(run, maps):
    result = run("landcoverchange", **maps, LEGEND=2, CELL_SIZE=500, OUTPUT=".tif", TRANSITIONS=".gpkg")
    layer = read_raster(result["OUTPUT"])
    assert layer.metadata["LCTEMP_FORMAT"] == "1"
    assert [tags["ROLE"] for tags in layer.band_metadata] == ["change", "change", "before", "before", "mapped"]
    tags = [layer.band_metadata[0][key] for key in ("NAME", "COLOUR", "CODES")]
    assert tags == ["Cropland", "#fffb6e", "10,11,12,20,30,40"]
    np.testing.assert_allclose(layer.bands["Grassland: change"], (counted(AFTER) - counted(BEFORE))[..., 2], atol=1e-6)
    rows = {(row["from_class"], row["to_class"]): row for row in read_rows(result["TRANSITIONS"])}
    moved = rows["Cropland", "Grassland"]
    assert (moved["from_code"], moved["to_code"]) == (10, 110)
    assert moved["area_km2"] == pytest.approx(np.sum(BEFORE != AFTER) / 100)
    assert sum(row["area_km2"] for row in rows.values()) == pytest.approx(6)


def test_the_map_of_main_changes(run, tmp_path):
    before = write_raster(
        tmp_path / "before.tif", np.array([[1, 1, 1, 2, 2, 2, 0, 0], [1, 2, 1, 2, 2, 1, 0, 1]], "u1"), nodata=0
    )
    after = write_raster(tmp_path / "after.tif", np.array([[3, 3, 1, 2, 1, 2, 1, 1], [1, 1, 1, 2, 2, 1, 1, 3]], "u1"))
    result = run(
        "landcoverchange",
        BEFORE=before,
        AFTER=after,
        CELL_SIZE=200,
        OUTPUT=".tif",
        TRANSITIONS=".gpkg",
        TRANSITION_MAP=".tif",
    )
    changes = read_raster(result["TRANSITION_MAP"])
    names = {value: name for value, name, _ in json.loads(changes.metadata["CLASSES"])}
    assert [names.get(value) for value in changes.values.ravel()] == ["1 → 3", "No change", "2 → 1", None]
    (row,) = (row for row in read_rows(result["TRANSITIONS"]) if row["map_value"] == changes.values[0, 0, 0])
    assert row["area_km2"] == pytest.approx(0.03)  # also the pixel in the cell that is nodata


def test_names_from_the_layers_paletted_style(run, maps):
    layer = QgsRasterLayer(maps["BEFORE"], "map")
    labels = {10: "Wood", 20: "20", 130: "Grass"}
    classes = [QgsPalettedRasterRenderer.Class(code, QColor(0, code, 0), label) for code, label in labels.items()]
    layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), 1, classes))
    tags = read_raster(run("landcovershares", INPUT=layer, CELL_SIZE=500, OUTPUT=".tif")["OUTPUT"]).band_metadata
    assert [(band["NAME"], band["COLOUR"]) for band in tags[:3]] == [
        ("Wood", "#000a00"),
        ("20", "#001400"),
        ("Grass", "#008200"),
    ]


@pytest.mark.parametrize("kind", ["Exact", "Discrete", "Interpolated"])
def test_names_from_a_labelled_pseudocolour_style_loaded_or_beside_the_file(run, maps, kind):
    layer, ramp, shader = QgsRasterLayer(maps["BEFORE"], "map"), QgsColorRampShader(), QgsRasterShader()
    labels = {10: "Wood", 20: "<= 20.0000", 130: "Grass"}
    ramp.setColorRampType(getattr(QgsColorRampShader.Type, kind))
    ramp.setColorRampItemList([ramp.ColorRampItem(code, QColor(0, code, 0), label) for code, label in labels.items()])
    shader.setRasterShaderFunction(ramp)
    layer.setRenderer(QgsSingleBandPseudoColorRenderer(layer.dataProvider(), 1, shader))
    layer.saveNamedStyle(str(Path(maps["BEFORE"]).with_suffix(".qml")))
    for given in layer, maps["BEFORE"]:
        tags = read_raster(run("landcovershares", INPUT=given, CELL_SIZE=500, OUTPUT=".tif")["OUTPUT"]).band_metadata
        assert [band["NAME"] for band in tags[:3]] == ["Wood", "20", "Grass"]


def test_swapped_classes_need_same_codes(run, maps, tmp_path):
    maps["AFTER"] = write_raster(tmp_path / "swapped.tif", np.where(BEFORE < 130, 30 - BEFORE, BEFORE))
    with pytest.raises(QgsProcessingException, match="SAME_CODES"):
        run("landcoverchange", **maps, OUTPUT=".tif")
    rows = read_rows(run("landcoverchange", **maps, SAME_CODES=True, OUTPUT=".tif", TRANSITIONS=".gpkg")["TRANSITIONS"])
    assert {(row["from_code"], row["to_code"]) for row in rows} == {(10, 20), (20, 10), (130, 130)}


def test_a_netcdf_path_or_variable(run, tmp_path):
    path = write_netcdf(tmp_path / "maps.nc", {"first": (BEFORE.astype("i2"), {}), "second": (AFTER.astype("i2"), {})})
    with pytest.raises(QgsProcessingException, match="VARIABLE to one of: first, second"):
        run("landcovershares", INPUT=path, OUTPUT=".tif")
    for given in {"INPUT": path, "VARIABLE": "second"}, {"INPUT": f'NETCDF:"{path}":second'}:
        shares = read_raster(run("landcovershares", **given, GRID=path, OUTPUT=".tif")["OUTPUT"])
        np.testing.assert_array_equal(shares.bands["130: share"], AFTER == 130)


def test_codes_and_cells_can_be_left_out(run, maps):
    result = run("landcovershares", INPUT=maps["BEFORE"], CELL_SIZE=500, NO_DATA="20; 7", MIN_MAPPED=68, OUTPUT=".tif")
    mapped = 1 - counted(BEFORE)[..., 1]
    np.testing.assert_allclose(
        read_raster(result["OUTPUT"]).values[-1], np.where(mapped > 0.679, mapped, np.nan), atol=1e-6
    )
    with pytest.raises(QgsProcessingException, match="NO_DATA takes whole numbers"):
        run("landcovershares", INPUT=maps["BEFORE"], NO_DATA="sea", OUTPUT=".tif")


def test_an_input_or_an_earlier_result_is_never_lost(run, maps, tmp_path):
    with pytest.raises(QgsProcessingException, match="also an input"):
        run("landcoverchange", **maps, OUTPUT=maps["AFTER"])
    earlier = Path(run("landcoverchange", **maps, OUTPUT=".tif")["OUTPUT"])
    content, feedback = earlier.read_bytes(), QgsProcessingFeedback()
    feedback.progressChanged.connect(lambda percent: percent > 80 and feedback.cancel())
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        run("landcoverchange", feedback, **maps, CELL_SIZE=700, OUTPUT=str(earlier))
    assert earlier.read_bytes() == content
    np.testing.assert_array_equal(read_raster(maps["AFTER"]).values[0], AFTER)
