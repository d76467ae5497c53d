"""Training a scikit-learn method: for each period, one fit on all cells and one without each fold."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ....errors import UserError
from ....executor import THREADS, ClusterExecutor
from ....progress import SILENT, Progress
from ....text import tr
from ...data import TrainingData
from ...scores import FOLDS
from ..contract import Fit, Options
from ..cross_validation import Validation
from .pilot import NO_FOLD, Pilot
from .predictors import FittedEstimator
from .response import Errors, EstimatorResponse
from .settings import Hyperparameters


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
