import json
import os
import subprocess
import sys

import numpy as np
import planted
import pytest
from checkout import ROOT
from helpers import altered
from planted import CROPS, URBAN
from sklearn import ensemble, linear_model, svm, tree

from lc_temperature_plugin.core.models.file import save_model
from lc_temperature_plugin.core.models.methods.contract import Options
from lc_temperature_plugin.core.models.methods.cross_validation import Validation
from lc_temperature_plugin.core.models.methods.estimators import fit
from lc_temperature_plugin.core.models.training import train

BY_HAND = {"trees": 9, "depth": 7, "leaf_size": 3, "features_per_split": 0.5, "learning_rate": 0.3, "penalty": 0.002}
SHAPE = {"max_depth": 7, "min_samples_leaf": 3}


def effects_by_hand(estimator, data):
    features = data.predictors.change.reshape(-1, len(data.legend)).astype("f8")
    estimator.fit(features, data.observed.temperature[0].ravel().astype("f8"))
    return estimator.predict(features) - estimator.predict(0 * features[:1])


@pytest.mark.parametrize(
    "method, estimator",
    [
        ("Random forest", ensemble.RandomForestRegressor(9, max_features=0.5, random_state=4, **SHAPE)),
        ("Histogram gradient boosting", ensemble.HistGradientBoostingRegressor(learning_rate=0.3, max_iter=9, **SHAPE)),
        ("Bagged trees", ensemble.BaggingRegressor(tree.DecisionTreeRegressor(**SHAPE), 9, random_state=4)),
        ("Decision tree", tree.DecisionTreeRegressor(random_state=4, **SHAPE)),
        ("Linear", linear_model.Ridge(1e-5)),
        ("Lasso", linear_model.Lasso(0.002, precompute=True)),
        ("Support vector", svm.SVR(C=500)),
    ],
)
def test_settings_given_by_hand_give_scikit_learns_own_fit(method, estimator, monkeypatch):
    monkeypatch.setattr(fit, "BATCH_CELLS", 1)  # as for large data, where trees are grown a few at a time
    data = planted.world(size=16)
    if method == "Support vector":
        estimator.set_params(epsilon=0.1 * data.observed.temperature.astype("f8").std())
    model = train(data, method, Options(False, seed=4, settings=BY_HAND)).model
    found = model.totals(planted.observed_change(model, data), 0)[0]
    np.testing.assert_allclose(found, effects_by_hand(estimator, data), rtol=0, atol=1e-8)


@pytest.mark.parametrize("remove_background", [True, False])
def test_a_fold_has_no_say_in_its_own_prediction_even_with_tuning(remove_background):
    data = planted.world(size=24)
    validation = Validation(data, 0)
    fold = validation.folds == 2
    altered = planted.with_temperature(data, np.where(fold, -data.observed.temperature, data.observed.temperature))
    other = Validation(altered, 0)
    other.outliers = validation.outliers
    options = Options(remove_background, tune=True)
    first, second = (train(each.data, "Decision tree", options, validation=each) for each in (validation, other))
    np.testing.assert_allclose(first.fits[0].held_out[fold], second.fits[0].held_out[fold], atol=1e-9)
    assert not np.allclose(first.fits[0].held_out[~fold], second.fits[0].held_out[~fold], atol=0.01)


def test_tuning_smooths_noisy_data_and_keeps_what_was_given():
    data, given = planted.world(size=24, noise=0.6), {"trees": 4, "depth": 30}
    usual, tuned = (train(data, "Random forest", Options(tune=tune, settings=given)) for tune in (False, True))
    assert tuned.model.scores.skill > usual.model.scores.skill
    assert tuned.fits[0].settings["leaf_size"] > usual.fits[0].settings["leaf_size"]
    assert given.items() <= tuned.fits[0].settings.items()


@pytest.mark.parametrize("method", ["Lasso", "Support vector"])
def test_tuning_lowers_the_penalty_for_clean_data(method):
    data = planted.world(size=16, background=0, noise=0)
    usual, tuned = (train(data, method, Options(tune=tune)).fits[0].settings["penalty"] for tune in (False, True))
    assert tuned < usual / 2


def test_support_vectors_learn_from_a_sample_that_favours_change(monkeypatch):
    monkeypatch.setattr(fit, "SUPPORT_VECTOR_CELLS", 150)
    data = planted.world(size=48, levels=0, background=0)
    change = data.predictors.change * (np.random.default_rng(0).random((48, 48, 1)) < 0.06)
    data = altered(planted.with_temperature(data, data.observed.temperature + change @ planted.LEVELS), change=change)
    result = train(data, "Support vector")
    assert result.fits[0].settings["cells"] == 150
    assert result.model.totals(planted.conversion(data, CROPS, URBAN, 0.2), 0)[0].mean() == pytest.approx(0.4, abs=0.08)


def test_the_background_that_is_removed_is_the_planted_one():
    data, still = planted.world(background=2), planted.world(background=0)
    background = train(data, "Linear").fits[0].background
    assert (
        np.corrcoef(background.ravel(), (data.observed.temperature - still.observed.temperature).ravel())[0, 1] > 0.95
    )


def test_wild_temperatures_do_not_reach_the_trees():
    data = planted.world()
    data.observed.temperature[0, 5::8, 3::8] += 40
    result = train(data, "Random forest", Options(settings={"trees": 10}))
    assert np.abs(result.model.totals(planted.observed_change(result.model, data), 0)[0]).max() < 2


APPLY = """
import json, sys
sys.modules.update(sklearn=None, joblib=None, threadpoolctl=None)
import numpy as np
from lc_temperature_plugin.core.models.file import load_model
model, cells = load_model(sys.argv[1]), np.load(sys.argv[2])
change = model.support.explain(cells["rows"], cells["columns"], cells["before"], cells["after"])
print(json.dumps(model.totals(change, 0)[0].tolist()))
"""


@pytest.mark.parametrize("python", [sys.executable, os.environ.get("LCTEMP_OTHER_PYTHON")], ids=["this", "other"])
def test_a_saved_forest_predicts_as_scikit_learn_did_in_any_python_and_without_it(python, tmp_path):
    if not python:
        pytest.skip("LCTEMP_OTHER_PYTHON does not name another QGIS's Python")
    data = planted.world(size=16)
    model = train(data, "Random forest", Options(False, settings={"trees": 20})).model
    save_model(model, tmp_path / "forest.lctm")
    change = planted.observed_change(model, data)
    np.savez(tmp_path / "cells.npz", rows=change.rows, columns=change.columns, before=change.before, after=change.after)
    # Each Python finds its own libraries.
    shared = {key: value for key, value in os.environ.items() if key in ("HOME", "TMPDIR", "PATH")}
    command = [python, "-c", APPLY, tmp_path / "forest.lctm", tmp_path / "cells.npz"]
    printed = subprocess.check_output(command, cwd=ROOT, env=None if python == sys.executable else shared)
    forest = ensemble.RandomForestRegressor(20, min_samples_leaf=5, max_features=1 / 3, random_state=0)
    np.testing.assert_allclose(json.loads(printed), effects_by_hand(forest, data), rtol=0, atol=1e-10)
