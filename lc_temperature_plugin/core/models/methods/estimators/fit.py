"""Training a scikit-learn method: its settings, the search for better ones, and a fit without each fold."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import threadpoolctl
from joblib import Parallel, delayed, parallel_backend
from sklearn import ensemble, linear_model, svm, tree
from sklearn.model_selection import ParameterSampler

from ....errors import UserError
from ....executor import THREADS, ClusterExecutor
from ....progress import SILENT, Progress
from ....text import tr
from ...data import TrainingData
from ...scores import FOLDS
from ..contract import Fit, Options
from ..cross_validation import Validation
from .convert import convert
from .predictors import FittedEstimator
from .response import NO_FOLD, Errors, EstimatorResponse, Pilot

AVERAGED = ("Random forest", "Bagged trees")
CELLS_PER_LEAF = 3000  # the usual leaf holds this part of the cells, which bounds a model file's size
SUPPORT_VECTOR_CELLS = 4000  # its cost grows with the square of the cells
TUNING_CELLS = 20_000
TUNING_SUPPORT_VECTOR_CELLS = 2000
CANDIDATES = 10
BATCH_CELLS = 500_000  # trees × cells that a thread fits between checks for cancelling
# What tuning tries, as multiples of the usual settings. Depth is absolute, with 0 for no limit.
SEARCH = {
    "trees": (0.5, 1, 2),
    "depth": (0, 6, 12, 24),
    "leaf_size": (1, 2, 4, 10),
    "features_per_split": (1, 2, 3),
    "learning_rate": (0.3, 1, 2),
    "penalty": (0.01, 0.1, 0.3, 1, 3, 10, 30),
}
# Found once, before any fit runs: listing the loaded libraries while another thread loads one can deadlock.
_OPENMP = None  # threadpoolctl 2 cannot remember them
if hasattr(threadpoolctl, "ThreadpoolController"):
    _OPENMP = threadpoolctl.ThreadpoolController().select(user_api="openmp")


@dataclass(frozen=True)
class Hyperparameters:
    method: str
    keys: tuple[str, ...]  # of the settings that it takes
    given: Mapping[str, float]  # by hand: never tuned
    seed: int
    factors: Mapping[str, float]  # from SEARCH
    trial: bool = False  # for scoring only: a fifth of the trees of an average predicts nearly as well

    def settings(self, features: np.ndarray, target: np.ndarray) -> dict[str, float]:
        deviation = max(float(target.std()), 1e-6)
        boosting = self.method == "Histogram gradient boosting"
        usual = {
            "trees": 100,
            "depth": 1 if "depth" in self.factors else 0,
            "leaf_size": 20 if boosting or self.method == "Decision tree" else 5,
            "features_per_split": 1 / 3,
            "learning_rate": 0.1,
            "penalty": 1 / deviation,
        }
        if self.method == "Lasso":
            # About half of what noise alone would give a class of typical variation.
            usual["penalty"] = 0.5 * deviation * max(features.std(0, dtype="f8").mean(), 1e-6) / len(target) ** 0.5
        elif not boosting:
            usual["leaf_size"] = max(usual["leaf_size"], len(target) // CELLS_PER_LEAF)
        return {name: self.given.get(name, usual[name] * self.factors.get(name, 1)) for name in self.keys}

    def estimator(self, features: np.ndarray, target: np.ndarray) -> Any:
        settings = self.settings(features, target)
        trees = int(settings.get("trees", 1))
        if self.trial and self.method in AVERAGED:
            trees = max(trees // 5, min(trees, 10))
        shape = {
            "max_depth": int(settings.get("depth", 0)) or None,
            "min_samples_leaf": int(settings.get("leaf_size", 1)),
        }
        if self.method == "Random forest":
            part = float(settings["features_per_split"])
            return ensemble.RandomForestRegressor(trees, max_features=part, random_state=self.seed, **shape)
        if self.method == "Histogram gradient boosting":
            rate = settings["learning_rate"]
            return ensemble.HistGradientBoostingRegressor(
                learning_rate=rate, max_iter=trees, early_stopping=False, random_state=self.seed, **shape
            )
        if self.method == "Bagged trees":
            return ensemble.BaggingRegressor(tree.DecisionTreeRegressor(**shape), trees, random_state=self.seed)
        if self.method == "Decision tree":
            return tree.DecisionTreeRegressor(random_state=self.seed, **shape)
        if self.method == "Linear":
            # Least squares, with just enough penalty to settle the shares' fixed sum.
            return linear_model.Ridge(1e-5)
        if self.method == "Lasso":
            return linear_model.Lasso(float(settings["penalty"]), precompute=True, max_iter=100_000)
        if self.method == "Support vector":
            return svm.SVR(C=1 / settings["penalty"], epsilon=0.1 * max(float(target.std()), 1e-6))
        raise ValueError(f"no estimator is defined for the method {self.method!r}")

    def fit(
        self, features: np.ndarray, target: np.ndarray, progress: Progress, threads: int
    ) -> tuple[FittedEstimator, dict[str, Any]]:
        """The predictor, and what it takes to repeat the fit."""
        if self.method == "Support vector":
            cells = _sample(features, SUPPORT_VECTOR_CELLS, self.seed)
            features, target = features[cells], target[cells]
        estimator = self.estimator(features, target)
        record: dict[str, Any] = {**self.settings(features, target), "cells": len(target)}
        record["estimator"] = " ".join(estimator.__repr__(N_CHAR_MAX=10_000).split())
        # Fits already run side by side, and OpenMP's own threads would only get in their way.
        with parallel_backend("threading"), _OPENMP.limit(limits=1) if _OPENMP else nullcontext():
            if self.method in AVERAGED:
                _grow(estimator, features, target, progress, threads)
            else:
                estimator.fit(features.astype("f8"), target)
        return convert(estimator)[1], record

    def tuned(self, features: np.ndarray, target: np.ndarray, folds: np.ndarray, progress: Progress) -> Hyperparameters:
        """The candidate that best predicts each half of the folds from the other half."""
        space = {name: SEARCH[name] for name in self.keys if name not in self.given}
        cells = _sample(features, TUNING_SUPPORT_VECTOR_CELLS if "vector" in self.method else TUNING_CELLS, self.seed)
        features, target = features[cells], target[cells]
        half = np.unique(folds[cells], return_inverse=True)[1] % 2 == 0
        if not space or half.all():
            return self
        count = min(CANDIDATES - 1, int(np.prod([len(values) for values in space.values()])))
        drawn = ParameterSampler(space, count, random_state=self.seed)
        candidates = [self, *(replace(self, factors=factors) for factors in drawn)]

        def error(candidate: Hyperparameters) -> float:
            total = 0.0
            for train in (half, ~half):
                progress.check()
                predictor, _ = replace(candidate, trial=True).fit(features[train], target[train], progress, 1)
                total += np.var(target[~train] - predictor.predict(features[~train].astype("f8"))) * np.mean(~train)
            return total

        errors = Parallel(THREADS.workers, backend="threading")(map(delayed(error), candidates))
        return candidates[int(np.argmin(errors))]


def _grow(estimator: Any, features: np.ndarray, target: np.ndarray, progress: Progress, threads: int) -> None:
    """Fit an average of trees a few at a time, so that it can be cancelled. The trees are the same."""
    trees, features = estimator.n_estimators, np.asfortranarray(features)
    batch = threads * max(2, BATCH_CELLS // len(target))
    for count in [*range(batch, trees, batch), trees]:
        progress.check()
        estimator.set_params(n_estimators=count, warm_start=True, n_jobs=threads).fit(features, target)


def _sample(features: np.ndarray, count: int, seed: int) -> np.ndarray:
    """At most `count` rows, favouring unusual cover: cells without change teach little."""
    if len(features) <= count:
        return np.arange(len(features))
    unusual = (np.abs(features - features.mean(0)) / np.maximum(features.std(0), 1e-3)).sum(1, dtype="f8") + 1e-9
    return np.sort(np.random.default_rng(seed).choice(len(features), count, False, unusual / unusual.sum()))


@dataclass(frozen=True)
class _Shared:
    """What all of a method's fits have in common."""

    hyperparameters: Hyperparameters
    tune: bool
    features: np.ndarray  # (cell, class)
    folds: np.ndarray  # (cell,)
    progress: Progress | None  # None on a cluster


def fit_estimator(
    method: str, keys: tuple[str, ...], data: TrainingData, validation: Validation, options: Options, progress: Progress
) -> list[Fit]:
    """One fit for each period. `keys` name the settings that the method takes."""
    executor, known, periods = options.executor, data.observed.known, len(data.observed.periods)
    watched = None if isinstance(executor, ClusterExecutor) else replace(SILENT, cancelled=progress.cancelled)
    features, folds = data.predictors.features[known], validation.folds[known]
    hyperparameters = Hyperparameters(method, keys, dict(options.settings), options.seed, {})
    shared = _Shared(hyperparameters, options.tune, features, folds, watched)
    extras: list[tuple[Errors, np.ndarray | None]] = []

    def tasks() -> Iterator[tuple[int, np.ndarray]]:
        for period, name in enumerate(data.observed.periods):
            pilot = Pilot(validation, period)
            for fold in (NO_FOLD, *range(FOLDS)):
                target, background = pilot.adjusted(fold, options.remove_background)
                if np.isnan(target).all():
                    message = tr("{period} has temperatures in too small an area to test a model. Use a larger area.")
                    raise UserError(message.format(period=name))
                if fold == NO_FOLD:
                    extras.append((pilot.errors(), background))
                yield fold, target[known]

    results = []
    for result in executor.map(_fit_one, tasks(), progress, shared):
        results.append(result)
        progress.update(len(results) / (periods * (FOLDS + 1)))
    fits = []
    for period, (errors, background) in enumerate(extras):
        (predictor, record), *predictions = results[period * (FOLDS + 1) : (period + 1) * (FOLDS + 1)]
        held_out = np.full(known.shape, np.nan)
        for fold, values in enumerate(predictions):
            held_out[known & (validation.folds == fold)] = values
        response = EstimatorResponse(predictor, data.two_dates, errors)
        fits.append(Fit(response, held_out, background, record))
    return fits


def _fit_one(shared: _Shared, task: tuple[int, np.ndarray]) -> Any:
    """The predictor and its record for NO_FOLD; otherwise the predictions in the fold that was left out."""
    fold, target = task
    used, progress = np.isfinite(target), shared.progress or SILENT
    features, target = shared.features[used], target[used]
    hyperparameters = shared.hyperparameters
    if shared.tune:
        hyperparameters = hyperparameters.tuned(features, target, shared.folds[used], progress)
    if fold == NO_FOLD:
        return hyperparameters.fit(features, target, progress, THREADS.workers)
    predictor, _ = replace(hyperparameters, trial=True).fit(features, target, progress, 1)
    return _due_to_cover(predictor, shared.features[shared.folds == fold], features.mean(0, dtype="f8"))


def _due_to_cover(predictor: FittedEstimator, features: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Predictions beside that for average cover. Equal rows, of which maps have many, are predicted once."""
    rows = np.ascontiguousarray(features).view(f"V{features.itemsize * features.shape[1]}").ravel()
    _, first, same = np.unique(rows, return_index=True, return_inverse=True)
    values = predictor.predict(np.vstack([features[first], reference]))
    return values[same] - values[-1]
