"""The size below which the maps' changes leave no trace in the temperature, being classification errors."""

from __future__ import annotations

import numpy as np

from . import tuning
from .patches import Patches
from .terms import GROUND, Terms, belief


class Thresholds:
    """What a fit would explain under each of ERROR_THRESHOLDS. One date has no changes, and so no threshold."""

    def __init__(self, terms: Terms, mean: np.ndarray) -> None:
        features, thresholds = terms.features, tuning.ERROR_THRESHOLDS
        self._effects: list[np.ndarray] = []
        if not features.two_dates:
            return
        believing = Terms(features, terms.form._replace(error_threshold=0), terms)
        ground = np.stack([believing.map_of(mean, *GROUND)] * len(thresholds))
        table = terms.by_kind(mean)["slope", 0].astype("f4")
        slopes = table @ features.patterns[:, : table.shape[1]].T
        for change, slope in zip(features.slopes, slopes):  # small changes act by their slopes alone
            small = np.flatnonzero((change != 0) & (np.abs(change) < 2 * thresholds[-1]))
            amounts = change.ravel()[small]
            effect = amounts * slope[small]
            for values, threshold in zip(ground[1:], thresholds[1:]):
                values.ravel()[small] -= effect * (1 - belief(amounts, threshold))
        self._effects = [terms.measurement.spread(values) for values in ground]
        self._others = terms.due_to_covariates(mean) + terms.map_of(mean, "weather", "edge")

    def best(self, patches: Patches, temperature: np.ndarray) -> float:
        if not self._effects:
            return 0.0
        effects = patches.whiten(self._effects).reshape(-1, len(self._effects)).astype("f8")
        target = patches.whiten(np.nan_to_num(temperature - self._others)[None]).ravel()
        explained = (target @ effects) ** 2 / (np.einsum("nk,nk->k", effects, effects) + 1e-30)
        clear = explained.max() > explained[0] + tuning.ERROR_GAIN
        return tuning.ERROR_THRESHOLDS[explained.argmax()] if clear else 0.0
