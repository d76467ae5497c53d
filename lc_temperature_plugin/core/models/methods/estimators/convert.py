"""From a fitted scikit-learn estimator to plain arrays."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from sklearn import ensemble, linear_model, svm, tree
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from ....errors import UserError
from ....text import tr
from .predictors import KERNELS, LARGEST_VALUE, Coefficients, Core, FittedEstimator, SupportVectors, Trees

if not hasattr(ensemble, "HistGradientBoostingRegressor"):  # before scikit-learn 1.0
    from sklearn.experimental import enable_hist_gradient_boosting  # noqa: F401

_METHODS = (
    ("Random forest", (ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor)),
    ("Histogram gradient boosting", (ensemble.HistGradientBoostingRegressor,)),
    ("Bagged trees", (ensemble.BaggingRegressor,)),
    ("Decision tree", (tree.DecisionTreeRegressor,)),
    ("Linear", (linear_model.LinearRegression, linear_model.Ridge, linear_model.RidgeCV)),
    ("Lasso", (linear_model.Lasso, linear_model.LassoCV, linear_model.ElasticNet, linear_model.ElasticNetCV)),
    ("Support vector", (svm.SVR, svm.NuSVR, svm.LinearSVR)),
)


class _Nodes(NamedTuple):
    """One tree as scikit-learn numbers it, from the root at 0."""

    is_leaf: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray


def convert(estimator: Any, order: np.ndarray | None = None) -> tuple[str, FittedEstimator]:
    """The estimator's method and its predictor. `order` is the class of each feature, if they differ."""
    count = estimator.n_features_in_
    scaling = np.array([np.zeros(count), np.ones(count)])
    if isinstance(estimator, Pipeline):
        *steps, estimator = (step for _, step in estimator.steps if step not in (None, "passthrough"))
        if [type(step) for step in steps] not in ([], [StandardScaler]):
            raise _unsupported(" + ".join(type(step).__name__ for step in [*steps, estimator]))
        for scaler in steps:
            scaling[0] = scaler.mean_ if scaler.with_mean else 0
            scaling[1] = scaler.scale_ if scaler.with_std else 1
    method = next((name for name, kinds in _METHODS if isinstance(estimator, kinds)), None)
    if method is None:
        raise _unsupported(type(estimator).__name__)
    return method, FittedEstimator(_core(estimator, scaling[1]), np.arange(count) if order is None else order, scaling)


def _core(estimator: Any, scale: np.ndarray) -> Core:
    if isinstance(estimator, ensemble.HistGradientBoostingRegressor):
        if estimator.loss in ("poisson", "gamma") or estimator.is_categorical_ is not None:
            raise _unsupported(tr("boosting with categories or a logarithmic loss"))
        tables = (predictor.nodes for (predictor,) in estimator._predictors)
        columns = "feature_idx", "num_threshold", "left", "right", "value"
        return _trees(_Nodes(nodes["is_leaf"] > 0, *(nodes[name] for name in columns)) for nodes in tables)
    if isinstance(estimator, tree.DecisionTreeRegressor):
        return _trees([_grown(estimator, 1)])
    if hasattr(estimator, "estimators_"):
        members = estimator.estimators_
        subsets = getattr(estimator, "estimators_features_", [None] * len(members))
        return _trees(_grown(member, 1 / len(members), seen) for member, seen in zip(members, subsets))
    if hasattr(estimator, "coef_"):
        weights = _dense(estimator.coef_).ravel()
        if isinstance(estimator, linear_model.LinearRegression):
            # Shares have a fixed sum, so least squares may add any constant, however large, to every class's weight.
            plain = weights / scale
            weights -= np.median(plain[np.abs(plain) >= 1e-6 * np.abs(plain).max()]) * scale  # absent classes have 0
        return Coefficients(weights)
    if estimator.kernel not in KERNELS:
        raise _unsupported(tr("support vectors with a kernel of your own"))
    return SupportVectors(
        _dense(estimator.support_vectors_),
        _dense(estimator.dual_coef_).ravel(),
        np.array([KERNELS.index(estimator.kernel), estimator.degree]),
        np.array([estimator._gamma, estimator.coef0], "f8"),
    )


def _dense(values: Any) -> np.ndarray:
    return np.array(values.toarray() if hasattr(values, "toarray") else values, "f8")


def _grown(member: Any, weight: float, columns: np.ndarray | None = None) -> _Nodes:
    if not isinstance(member, tree.DecisionTreeRegressor):
        raise _unsupported(tr("bagging of {kind}").format(kind=type(member).__name__))
    nodes = member.tree_
    feature = nodes.feature if columns is None else columns[nodes.feature.clip(0)]
    left, right = nodes.children_left, nodes.children_right
    return _Nodes(left < 0, feature, nodes.threshold, left, right, nodes.value[:, 0, 0] * weight)


def _trees(trees: Iterable[_Nodes]) -> Trees:
    parts, splits, leaves = [], 0, 0
    for is_leaf, feature, threshold, left, right, value in trees:
        split = ~is_leaf
        links = np.where(is_leaf, ~(leaves + np.cumsum(is_leaf) - 1), splits + np.cumsum(split) - 1).astype("i4")
        children = np.stack([links[left[split]], links[right[split]]], axis=1)
        parts.append((links[:1], feature[split].astype("i2"), _floored(threshold[split]), children, value[is_leaf]))
        splits, leaves = splits + len(children), leaves + len(children) + 1
    return Trees(*map(np.concatenate, zip(*parts)))


def _floored(thresholds: np.ndarray) -> np.ndarray:
    """The float32 thresholds that part float32 features exactly as these do."""
    thresholds = thresholds.clip(-LARGEST_VALUE / 2, LARGEST_VALUE / 2)
    nearest = thresholds.astype("f4")
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def _unsupported(kind: str) -> UserError:
    kinds = ", ".join(kind.__name__ for _, kinds in _METHODS for kind in kinds)
    message = tr(
        "This kind of estimator cannot be imported: {kind}. Use one of {kinds}, alone or after a StandardScaler."
    )
    return UserError(message.format(kind=kind, kinds=kinds))
