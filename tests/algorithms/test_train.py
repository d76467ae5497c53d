import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import planted
import pytest
from climate_files import write_netcdf
from helpers import read_raster, write_raster
from qgis.core import QgsProcessingException
from sklearn.ensemble import RandomForestRegressor

from lc_temperature_plugin.core.models.file import load_model
from lc_temperature_plugin.core.rasters.grid import Grid, spatial_reference

PERIODS = ("Year", "DJF", "MAM", "JJA", "SON")
FOREST = 1


def test_the_published_recipe_equals_scikit_learn_by_hand_for_five_periods_and_21_classes(run, tmp_path):
    names = [f"class {index}" for index in range(21)]
    conversions = [(index, (index + 4) % 21) for index in range(21)]
    levels = np.random.default_rng(0).normal(0, 2, (5, 1, 1, 21))
    data = planted.world(size=26, levels=levels, conversions=conversions, names=names, periods=PERIODS, background=0.05)
    layers = planted.write_world(data, tmp_path)
    model = run("train", **layers, METHOD=FOREST, REMOVE_BACKGROUND=False, SEED=7, OUTPUT=".lctm")["OUTPUT"]
    predicted = read_raster(run("predict", MODEL=model, COVER=layers["COVER"], OUTPUT=".tif")["OUTPUT"])

    differences = read_raster(layers["COVER"]).values[:21].reshape(21, -1).T
    for period, temperature in read_raster(layers["TEMPERATURE"]).bands.items():
        forest = RandomForestRegressor(100, min_samples_leaf=5, max_features=1 / 3, random_state=7)
        forest.fit(differences, temperature.ravel())
        by_hand = forest.predict(differences) - forest.predict(np.zeros((1, 21)))
        assert by_hand.std() > 0.01
        np.testing.assert_allclose(predicted.bands[period].ravel(), by_hand, rtol=0, atol=1e-7)
    assert predicted.names == list(PERIODS)


def test_the_default_model_and_its_report(run, tmp_path):
    log = planted.recorder()
    result = run("train", log, **planted.write_world(planted.world(), tmp_path), OUTPUT=".lctm", REPORT=".html")
    model, text = load_model(result["OUTPUT"]), planted.page_text(result["REPORT"])
    assert model.method == "Local effects" and result["SKILL"] == model.scores.skill > 0.9 and not log.warnings
    opening = text[:700]
    assert "This model can be used" in opening and "simulated air temperature" in opening
    assert "The data is simulated" in opening and re.search(r"Crops into Urban warms it", opening)
    for words in (
        "Far-reaching effects",
        "Observed against predicted",
        "dealt to 5 folds",
        "Permutation importance",
        "from the row's class to the column's",
        "The commonest changes in each period",
        "response to the amount converted",
        "The background that was removed",
        "spill-over",
        "COVER cover.tif",
        "SEED 0",
        f"numpy {np.__version__}",
    ):
        assert words in text
    assert not re.search(r'(src|href)="(?!data:)', Path(result["REPORT"]).read_text(encoding="utf-8"))


def test_no_skill_is_said_in_the_log_and_first_in_the_report(run, tmp_path):
    log, layers = planted.recorder(), planted.write_world(planted.world(levels=0, noise=0.2), tmp_path)
    result = run("train", log, **layers, OUTPUT=".lctm", REPORT=".html")
    assert result["SKILL"] < 0.02 and any("no skill" in warning for warning in log.warnings)
    opening = planted.page_text(result["REPORT"])[:600]
    assert "Do not use this model" in opening and "One finding" not in opening


def test_settings_by_hand_covariates_and_notes_reach_the_model_and_the_report(run, tmp_path):
    log, layers = planted.recorder(), planted.write_world(planted.world(size=24), tmp_path)
    temperature = read_raster(layers["TEMPERATURE"]).values.astype("f4")
    finer = write_raster(tmp_path / "finer.tif", temperature.repeat(2, 1).repeat(2, 2), planted.CELL / 2)
    height = write_raster(tmp_path / "height.tif", np.random.default_rng(0).random((24, 24)), planted.CELL)
    settings = {
        "METHOD": FOREST,
        "TREES": 7,
        "DEPTH": 5,
        "PENALTY": 2,
        "COVARIATES": [height],
        "QUANTITY": 2,
        "UNITS": 2,
    }
    result = run("train", log, COVER=layers["COVER"], TEMPERATURE=finer, **settings, OUTPUT=".lctm", REPORT=".html")
    model, text = load_model(result["OUTPUT"]), planted.page_text(result["REPORT"])
    assert len(model.responses[0].predictor.core.roots) == 7
    assert log.warnings == ["PENALTY is ignored: no chosen method has that setting."]
    assert model.provenance["notes"][0] in text and "max_depth=5" in text and "height.tif" in text
    assert "daytime surface temperature" in text and "Surface temperature is not air temperature" in text


def test_without_scikit_learn_the_default_trains_and_a_forest_says_how_to_install_it(run, tmp_path, monkeypatch):
    layers = planted.write_world(planted.world(size=16), tmp_path)
    for name in ("sklearn", "joblib"):
        monkeypatch.setitem(sys.modules, name, None)
    assert run("train", **layers, OUTPUT=".lctm")["SKILL"] > 0.5
    with pytest.raises(
        QgsProcessingException, match=r"(?s)Windows.*pip install --upgrade scikit-learn.*macOS.*Linux.*conda"
    ):
        run("train", **layers, METHOD=FOREST, OUTPUT=str(tmp_path / "forest.lctm"))
    assert not (tmp_path / "forest.lctm").exists()


def test_variable_settles_a_file_with_two_temperatures(run, tmp_path):
    grid = Grid((10, 0.5, 0, 50, 0, -0.5), 16, 16, spatial_reference("EPSG:4326").ExportToWkt())
    data, steps = replace(planted.world(False, 16, background=0), grid=grid), 0.25 + 0.5 * np.arange(16)
    variables = {
        "lat": (["lat"], 50 - steps, {"units": "degrees_north"}),
        "lon": (["lon"], 10 + steps, {"units": "degrees_east"}),
        "tasmax": (["lat", "lon"], data.observed.temperature[0], {"units": "degC"}),
        "tasmin": (["lat", "lon"], np.full((16, 16), 5, "f4"), {"units": "degC"}),
    }
    layers = {**planted.write_world(data, tmp_path), "TEMPERATURE": write_netcdf(tmp_path / "two.nc", variables)}
    with pytest.raises(QgsProcessingException, match="VARIABLE"):
        run("train", **layers, METHOD=5, OUTPUT=".lctm")
    assert run("train", **layers, METHOD=5, VARIABLE="tasmax", OUTPUT=".lctm")["SKILL"] > 0.9
