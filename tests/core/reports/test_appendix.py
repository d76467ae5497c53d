"""Provenance travels from the scenes and the map, through the model, to the methods appendix."""

import html
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import write_raster
from osgeo import gdal
from scipy import ndimage

from lc_temperature_plugin import api
from lc_temperature_plugin.core.cover.maps import open_baseline
from lc_temperature_plugin.core.models.file import load_model
from lc_temperature_plugin.core.rasters.provenance import PROVENANCE_TAG, Provenance, stored_provenance
from lc_temperature_plugin.core.reports.appendix import learned_from, methods_appendix

SCENES = [f"LC08_L2SP_196024_{day}_20250101_02_T1_ST_B10.TIF" for day in ("20240813", "20230611", "20240702")]


def text_of(*given, **more):
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", "".join(methods_appendix(*given, **more)))).split())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A simulated town, prepared and trained in three runs."""
    folder, random = tmp_path_factory.mktemp("private folder"), np.random.default_rng(0)
    built = ndimage.gaussian_filter(random.normal(size=(40, 40)), 2) > 0
    write_raster(folder / "town.tif", (1 + built).astype("u1"), 500)
    (folder / "legend.csv").write_text("code,name\n1,Grassland\n2,Built-up\n")
    scenes = [
        write_raster(folder / name, (25 + 4 * built + random.normal(0, 0.3, built.shape)).astype("f4"), 500)
        for name in SCENES
    ]
    api.seasonal_temperature(scenes, folder / "lst.tif")
    given = {"grid": folder / "lst.tif", "cell_size": 300, "legend_file": folder / "legend.csv"}
    api.land_cover_shares(folder / "town.tif", folder / "shares.tif", **given)
    api.train(folder / "shares.tif", folder / "lst.tif", folder / "model.lctm", depth=3)
    return folder


def test_a_reviewer_finds_the_scenes_the_map_and_each_steps_warnings(folder):
    model = load_model(folder / "model.lctm")
    text = text_of(model, open_baseline(folder / "town.tif", model.legend), [("Plan", "<b>estate")], ["Half is off."])
    assert "Sensor Landsat, which resolves about 100 m Maps 3 in all, 2023-06-11 to 2024-08-13" in text
    assert f"2023-06-11 {SCENES[1]} 1 2024-07-02 {SCENES[2]} 1 2024-08-13 {SCENES[0]} 1" in text
    assert "town.tif, legend.csv; pixels of about 500 m" in text and "Plan <b>estate" in text
    assert re.search(
        r"Reading the temperatures .*include clouds.* Reading the map GRID is used, and CELL_SIZE is ignored. "
        r"Training DEPTH is ignored.* This run Half is off.$",
        text,
    )
    assert f"{model.scores.skill:.2f}" in text and "not known" not in text and "Not all" not in text
    assert "private folder" not in str(model.provenance) and "2023-06-11 to 2024-08-13" in learned_from(model)


def test_a_layer_made_from_another_keeps_its_record(folder):
    api.seasonal_temperature([folder / "lst.tif"], folder / "again.tif")
    first, second = (
        stored_provenance(gdal.Open(str(folder / name)).GetMetadata()) for name in ("lst.tif", "again.tif")
    )
    assert len(first.sources) == 3 and second.sources == first.sources and {*first.warnings} <= {*second.warnings}


def test_a_layer_without_a_record_is_not_said_to_be_free_of_warnings(folder):
    gdal.Translate(str(folder / "old.tif"), str(folder / "lst.tif"), metadataOptions=[f"{PROVENANCE_TAG}="])
    api.train(folder / "shares.tif", folder / "old.tif", folder / "old.lctm")
    text = text_of(load_model(folder / "old.lctm"), warnings=[])
    assert "Reading the temperatures Not all is known" in text and "old.tif" in text and "This run None." in text


@pytest.mark.parametrize("name", ["local-format-1", "local-format-2", "stations-format-2"])
def test_an_older_model_says_what_is_unknown(name):
    text = text_of(load_model(Path(__file__).parents[1] / f"models/fixtures/{name}.lctm"))
    assert "More is not known" in text and re.search("Training .*Not all is known", text)


@pytest.mark.parametrize("stored", ["{", "[]", '{"sources": [[1]]}', '{"sources": 3}'])
def test_a_damaged_record_is_unknown(stored):
    assert stored_provenance({PROVENANCE_TAG: stored}) == Provenance()
