import os
from pathlib import Path

import joblib
import numpy as np
import planted
import pytest
from helpers import read_raster, read_rows
from qgis.core import QgsProcessingException
from sklearn import ensemble, linear_model, neighbors, svm, tree
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from lc_temperature_plugin.core.models.file import load_model

DATA = planted.world(size=20, periods=("DJF", "JJA"))
FEATURES, TARGET = DATA.predictors.change.reshape(-1, 4).astype("f8"), DATA.observed.temperature[1].ravel()


@pytest.fixture(scope="module")
def layers(tmp_path_factory):
    return planted.write_world(DATA, tmp_path_factory.mktemp("world"))


@pytest.fixture
def imported(run, layers, tmp_path):
    def load(estimator, **parameters):
        joblib.dump(estimator, tmp_path / "own.joblib")
        parameters = {**layers, "PERIOD": "jja", "TRUST": True, **parameters}
        return run("loadmodel", INPUT=str(tmp_path / "own.joblib"), **parameters, OUTPUT=".lctm")

    return load


def predicted(run, layers, model):
    result = run("predict", MODEL=model, COVER=layers["COVER"], OUTPUT=".tif", LOWER=".tif")
    return (read_raster(result[name]).bands["JJA"].ravel() for name in ("OUTPUT", "LOWER"))


def test_a_model_file_is_described_and_passed_on_unchanged(run, layers):
    log, trained = planted.recorder(), run("train", **layers, METHOD=5, OUTPUT=".lctm")
    result = run("loadmodel", log, INPUT=trained["OUTPUT"], OUTPUT=".lctm", REPORT=".html")
    assert Path(result["OUTPUT"]).read_bytes() == Path(trained["OUTPUT"]).read_bytes()
    assert result["SKILL"] == trained["SKILL"]
    for text in " ".join(log.lines), planted.page_text(result["REPORT"]):
        for words in ("This model can be used", "Linear", "DJF, JJA", "Urban (30)", "x 4000000 to 4020000", "1,000 m"):
            assert words in text


@pytest.mark.parametrize(
    "method, estimator",
    [
        ("Random forest", ensemble.RandomForestRegressor(5)),
        ("Histogram gradient boosting", ensemble.HistGradientBoostingRegressor(max_iter=10)),
        ("Bagged trees", ensemble.BaggingRegressor(max_features=3)),
        ("Decision tree", GridSearchCV(tree.DecisionTreeRegressor(), {"max_depth": [2, 5]}, cv=2)),
        ("Linear", linear_model.Ridge(0.01)),
        ("Lasso", linear_model.Lasso(1e-4)),
        ("Support vector", make_pipeline(StandardScaler(), svm.SVR())),
    ],
)
def test_an_imported_estimator_predicts_as_it_did_and_has_bounds(run, layers, imported, method, estimator):
    model = imported(estimator.fit(FEATURES, TARGET))["OUTPUT"]
    effect, lower = predicted(run, layers, model)
    np.testing.assert_allclose(effect, estimator.predict(FEATURES) - estimator.predict(np.zeros((1, 4))), atol=1e-6)
    assert (lower < effect)[FEATURES.any(1)].all()
    assert load_model(model).method == method and "not been validated" in load_model(model).diagnostics.veto


@pytest.mark.parametrize("scaled", [False, True])
def test_least_squares_on_shares_with_a_fixed_sum_gives_sensible_contributions(imported, scaled):
    estimator = make_pipeline(*[StandardScaler()] * scaled, linear_model.LinearRegression()).fit(FEATURES, TARGET)
    scale = estimator[0].scale_ if scaled else 1
    estimator[-1].coef_ = (planted.LEVELS + 1e6) * scale  # as rounding can make them
    model = load_model(imported(estimator)["OUTPUT"])
    parts = model.responses[0].contributions(planted.conversion(DATA, planted.CROPS, planted.URBAN, 0.2)).direct
    assert np.abs(parts).max() < 1 and parts.sum(0) == pytest.approx(0.4)
    estimator[-1].coef_ = (planted.LEVELS + 1e15) * scale
    with pytest.raises(QgsProcessingException, match=r"rounding spoils.*Ridge"):
        imported(estimator)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_named_features_are_matched_to_their_classes(run, layers, imported):
    estimator = linear_model.Ridge(0.01).fit(FEATURES[:, [2, 0, 3, 1]], TARGET)
    expected = FEATURES[:, [2, 0, 3, 1]] @ estimator.coef_
    estimator.feature_names_in_ = np.array(["urban", "Forest: change", "40", "Crops"], object)
    np.testing.assert_allclose(next(predicted(run, layers, imported(estimator)["OUTPUT"])), expected, atol=1e-6)
    estimator.feature_names_in_[0] = "elevation"
    with pytest.raises(QgsProcessingException, match="are not the classes of COVER"):
        imported(estimator)


def test_without_temperatures_there_are_effects_but_no_intervals(run, layers, imported):
    estimator = linear_model.Ridge(0.01).fit(FEATURES, TARGET)
    result = imported(estimator, TEMPERATURE=None, PERIOD="JJA", REPORT=".html")
    effect, lower = predicted(run, layers, result["OUTPUT"])
    np.testing.assert_allclose(effect, FEATURES @ estimator.coef_, atol=1e-6)
    assert np.isnan(lower[FEATURES.any(1)]).all() and "no intervals" in planted.page_text(result["REPORT"])
    table = run("effects", MODEL=result["OUTPUT"], COVER=layers["COVER"], OUTPUT=".gpkg", REPORT=".html")["OUTPUT"]
    row = read_rows(table)[0]
    assert "not been validated" in row["note"]
    assert row["dt_JJA"] and row["lower_JJA"] is None and row["prediction_lower_JJA"] is None


@pytest.mark.parametrize(
    "make, parameters, cause",
    [
        (lambda: linear_model.Ridge().fit(FEATURES, TARGET), {"COVER": None}, "give COVER"),
        (lambda: linear_model.Ridge().fit(FEATURES, TARGET), {"PERIOD": ""}, "PERIOD.*DJF, JJA"),
        (lambda: linear_model.Ridge().fit(FEATURES[:, :3], TARGET), {}, "3 features.*4 classes"),
        (lambda: linear_model.Ridge(), {}, "no fitted"),
        (lambda: {"model": 1}, {}, "no fitted.*dict"),
        (lambda: linear_model.Ridge().fit(FEATURES, np.c_[TARGET, TARGET]), {}, "several values"),
        (lambda: neighbors.KNeighborsRegressor().fit(FEATURES, TARGET), {}, "cannot be imported: KNeighbors"),
        (lambda: tree.DecisionTreeClassifier().fit(FEATURES, TARGET > 0), {}, "cannot be imported"),
        (lambda: ensemble.BaggingRegressor(svm.SVR(), 2).fit(FEATURES, TARGET), {}, "bagging of SVR"),
        (lambda: make_pipeline(PolynomialFeatures(), svm.SVR()).fit(FEATURES, TARGET), {}, "PolynomialFeatures"),
    ],
)
def test_what_cannot_be_imported_is_refused_with_the_cause(imported, make, parameters, cause):
    with pytest.raises(QgsProcessingException, match=cause):
        imported(make(), **parameters)


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_only_loadmodel_with_trust_ever_unpickles(run, layers, tmp_path):
    mark, own, renamed = tmp_path / "ran", str(tmp_path / "own.joblib"), str(tmp_path / "own.lctm")
    for path in own, renamed:
        joblib.dump(MakesAFolder(mark), path)
    for algorithm, parameters, cause in (
        ("loadmodel", {"INPUT": own, "OUTPUT": ".lctm"}, "TRUST"),
        ("loadmodel", {"INPUT": renamed, "TRUST": True, "OUTPUT": ".lctm"}, "not a model file"),
        ("effects", {"MODEL": own, "OUTPUT": ".gpkg"}, "MODEL|not a model file"),
        ("predict", {"MODEL": own, "OUTPUT": ".tif"}, "MODEL|not a model file"),
    ):
        with pytest.raises(QgsProcessingException, match=cause):
            run(algorithm, COVER=layers["COVER"], **parameters)
    assert not mark.exists()
    with pytest.raises(QgsProcessingException, match="no fitted"):
        run("loadmodel", INPUT=own, TRUST=True, COVER=layers["COVER"], OUTPUT=".lctm")
    assert mark.exists()
