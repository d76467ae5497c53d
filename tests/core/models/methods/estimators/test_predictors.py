"""Plain arrays predict as scikit-learn does, and damaged ones are refused."""

import numpy as np
import planted
import pytest
import sklearn
from sklearn import ensemble, linear_model, svm, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from lc_temperature_plugin.core.models.methods.estimators.convert import convert
from lc_temperature_plugin.core.models.methods.estimators.predictors import MOST_DEPTH, FittedEstimator

ABSOLUTE_LOSS = "least_absolute_deviation" if sklearn.__version__.startswith("0.") else "absolute_error"
ESTIMATORS = [
    ensemble.RandomForestRegressor(7, random_state=0),
    ensemble.ExtraTreesRegressor(5, random_state=0),
    ensemble.HistGradientBoostingRegressor(max_iter=15),
    ensemble.HistGradientBoostingRegressor(loss=ABSOLUTE_LOSS, max_iter=5),
    ensemble.BaggingRegressor(n_estimators=6, max_features=3, bootstrap_features=True, random_state=0),
    tree.DecisionTreeRegressor(random_state=0),
    tree.DecisionTreeRegressor(min_samples_leaf=10_000),
    linear_model.Ridge(1e-5),
    linear_model.Lasso(1e-3),
    svm.SVR(),
    svm.SVR(epsilon=100),
    svm.SVR(kernel="linear"),
    svm.SVR(kernel="poly", coef0=0.5, gamma=2),
    svm.NuSVR(kernel="sigmoid", gamma=0.5),
    make_pipeline(StandardScaler(), svm.SVR()),
    make_pipeline(StandardScaler(with_mean=False), linear_model.Lasso(1e-3)),
]


def table(seed):
    """Hundredths put many values exactly on the thresholds between others."""
    data = planted.world(size=24, seed=seed)
    return data.predictors.change.reshape(-1, 4).astype("f8"), data.observed.temperature.ravel()


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_effects_equal_scikit_learns(estimator):
    estimator.fit(*table(0))
    predictor = FittedEstimator.from_arrays(convert(estimator)[1].arrays(), 4)
    features = np.vstack([np.zeros(4), table(1)[0], 3 * table(2)[0].astype("f4")])
    ours, theirs = predictor.predict(features), estimator.predict(features)
    np.testing.assert_allclose(ours - ours[0], theirs - theirs[0], rtol=0, atol=1e-10)
    assert predictor.predict(features[:0]).shape == (0,)


def forest_arrays():
    estimator = ensemble.RandomForestRegressor(3, max_depth=4, random_state=0).fit(*table(0))
    return convert(estimator)[1].arrays()


@pytest.mark.parametrize(
    "name, index, value",
    [
        ("children", (1, 0), 0),  # a cycle
        ("children", (0, 0), 10**6),
        ("children", (0, 1), -(10**6)),
        ("roots", 1, 0),
        ("feature", 0, 4),
        ("feature", 0, -1),
        ("threshold", 0, np.nan),
        ("leaves", 0, np.inf),
        ("order", 0, 1),
        ("scaling", (1, 0), 0),
    ],
)
def test_altered_trees_are_refused(name, index, value):
    arrays = forest_arrays()
    arrays[name][index] = value
    with pytest.raises(ValueError):
        FittedEstimator.from_arrays(arrays, 4)


def test_a_tree_that_is_one_endless_chain_is_refused():
    splits = MOST_DEPTH + 2
    children = np.stack([np.arange(1, splits + 1), ~np.arange(splits)], axis=1)
    children[-1, 0] = ~splits
    chain = {"roots": np.array([0]), "feature": np.zeros(splits, "i2"), "threshold": np.ones(splits, "f4")}
    with pytest.raises(ValueError, match="deep"):
        FittedEstimator.from_arrays(
            {**forest_arrays(), **chain, "children": children, "leaves": np.ones(splits + 1)}, 4
        )


@pytest.mark.parametrize(
    "estimator", [tree.DecisionTreeRegressor(max_depth=4), svm.SVR(), linear_model.Ridge()], ids=repr
)
def test_any_damage_is_refused_or_harmless(estimator):
    features, target = table(0)
    whole, random, refused = convert(estimator.fit(features, target))[1].arrays(), np.random.default_rng(0), 0
    for _ in range(300):
        name = random.choice(list(whole))
        values = whole[name].copy()
        values.flat[random.integers(values.size)] = random.choice([0, -1, 3, 30_000, -30_000])
        retyped = values.astype(random.choice(["f2", "f4", "i1", "u8", "?"]))
        damaged = [values, retyped, values[1:], values.ravel()[0], values[None]][random.integers(5)]
        try:
            predictor = FittedEstimator.from_arrays({**whole, name: damaged}, 4)
        except ValueError:
            refused += 1
        else:
            assert np.isfinite(predictor.predict(features[:50])).all()
    assert refused > 150
