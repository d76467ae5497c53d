"""Permutation importance: how much worse a model predicts when one class is shuffled between cells."""

from __future__ import annotations

import numpy as np

from ..models.change import Change, Conversions
from ..models.data import TrainingData
from ..models.model import Model
from ..progress import SILENT, Progress
from .marginal_effects import with_share

TRIES = 400  # cells for each class


def permutation_importance(
    model: Model, data: TrainingData, errors: np.ndarray, progress: Progress = SILENT
) -> np.ndarray:
    """(period, class): the rise in RMSE, in °C, from the held-out `errors` (period, row, column).

    Each cell in turn takes the class's share, or its change, from another cell; the other classes make room.
    What the cell would spill over counts as its own error.
    """
    generator = np.random.default_rng(0)
    cells = np.flatnonzero(np.isfinite(errors).any(0))
    features, classes = data.predictors.features.reshape(-1, len(data.legend)), len(data.legend)
    tried, values, weights = [], [], []
    for column in features[cells].T:
        # Only cells whose value differs need trying, so a rare class is measured as well as a common one.
        shuffled = generator.permutation(column)
        differing = np.flatnonzero(shuffled != column)
        sample = generator.choice(differing, min(TRIES, len(differing)), replace=False)
        tried.append(cells[sample])
        values.append(shuffled[sample])
        weights.append(np.full(len(sample), len(differing) / len(cells) / max(len(sample), 1)))
    shuffled_class = np.repeat(np.arange(classes), [len(each) for each in tried])
    cell, value, weight = map(np.concatenate, (tried, values, weights))
    before = data.predictors.shares.reshape(-1, classes)[cell].astype("f8")
    actual, share = before, value.astype("f8")
    if data.two_dates:
        actual, share = before + features[cell], (before[np.arange(len(cell)), shuffled_class] + value).clip(0, 1)
    altered = with_share(actual, shuffled_class, share)
    # What a pure cell gives up goes to the commonest other class.
    commonest = np.argsort(-before.sum(0))[:2]
    altered[np.arange(len(cell)), commonest[(shuffled_class == commonest[0]) * 1]] += (1 - altered.sum(1)).clip(0)
    position = data.model_cells(cell)
    changes = [_between(*position, before, after) for after in (actual, altered)]
    importance = np.zeros((len(model.periods), classes))
    for period in range(len(model.periods)):
        progress.update(period / len(model.periods))
        first, second = (model.typical.totals(change, period, errors=False)[0] for change in changes)
        error, squared = np.nan_to_num(errors[period].ravel()[cell]), np.nanmean(errors[period] ** 2)
        rise = np.bincount(shuffled_class, weight * ((error - (second - first)) ** 2 - error**2), classes)
        importance[period] = np.sqrt((squared + rise).clip(0)) - np.sqrt(squared)
    return importance


def _between(rows: np.ndarray, columns: np.ndarray, before: np.ndarray, after: np.ndarray) -> Change:
    """A change with this outcome, routed through the class that moves most. Responses see only the outcome."""
    difference = after - before
    hub = np.abs(difference).argmax(1)
    cell, new = np.nonzero(difference)
    return Change(rows, columns, before, Conversions(cell, hub[cell], new, difference[cell, new]))
