"""The size below which the maps' changes leave no trace in the temperature, being classification errors."""

from __future__ import annotations

import numpy as np

from . import tuning
from .patches import Patches
from .terms import GROUND, Terms, real_part


def error_threshold(terms: Terms, mean: np.ndarray, patches: Patches, temperature: np.ndarray) -> float:
    """The one of ERROR_THRESHOLDS under which a fit explains most. One date has no changes, and so no threshold."""
    features, thresholds = terms.features, tuning.ERROR_THRESHOLDS
    if not features.two_dates:
        return 0.0
    unthresholded = Terms(features, terms.form._replace(error_threshold=0), terms)
    ground = np.stack([unthresholded.map_of(mean, *GROUND)] * len(thresholds))
    table = terms.by_kind(mean)["slope", 0].astype("f4")
    slopes = table @ features.patterns[:, : table.shape[1]].T
    for change, slope in zip(features.slopes, slopes):  # small changes act by their slopes alone
        small = np.flatnonzero((change != 0) & (np.abs(change) < 2 * thresholds[-1]))
        amounts = change.ravel()[small]
        effect = amounts * slope[small]
        for values, threshold in zip(ground[1:], thresholds[1:]):
            values.ravel()[small] -= effect * (1 - real_part(amounts, threshold))
    effects = patches.whiten(ground, terms.measurement.spread).reshape(-1, len(ground)).astype("f8")
    others = terms.due_to_covariates(mean) + terms.map_of(mean, "weather", "edge")
    target = patches.whiten(np.nan_to_num(temperature - others)[None]).ravel()
    explained = (target @ effects) ** 2 / (np.einsum("nk,nk->k", effects, effects) + 1e-30)
    clear = explained.max() > explained[0] + tuning.ERROR_GAIN
    return thresholds[explained.argmax()] if clear else 0.0
