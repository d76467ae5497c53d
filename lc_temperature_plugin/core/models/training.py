"""From training data to a validated model."""

from __future__ import annotations

import platform
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy
from osgeo import gdal

from ..about import VERSION
from ..progress import SILENT, Progress
from ..rasters.provenance import MOST_WARNINGS
from .change import Change, Conversions
from .data import TrainingData
from .footprint import footprint_blur, in_fitted_cells
from .methods.contract import Fit, Options
from .methods.cross_validation import Validation
from .methods.registry import LOCAL_EFFECTS, METHODS, require_methods
from .model import Model
from .response import Response, half_width
from .scores import Scores
from .site_learning import learn_sites
from .support import NeighbourhoodSupport
from .support_gathering import gather_support
from .transplant import transplant_pairs, transplant_scores

DEFAULTS = Options()
PROBES = 2000  # conversions that are tried to find the size of a typical effect
LEAST_TRACE = (
    0.5  # of the difference between its classes: a conversion that surely did less is in doubt. Real ones did 0.74.
)


@dataclass(frozen=True)
class Trained:
    model: Model
    data: TrainingData
    validation: Validation
    fits: Sequence[Fit]  # one for each period
    seconds: float


def train(
    data: TrainingData,
    method: str = LOCAL_EFFECTS,
    options: Options = DEFAULTS,
    progress: Progress = SILENT,
    validation: Validation | None = None,
) -> Trained:
    """Fit one of `METHODS` to every period and score it on held-out blocks."""
    require_methods([method])
    start = time.perf_counter()
    validation = validation or Validation(data, options.seed)
    fits = METHODS[method].fit(data, validation, options, progress.part(0, 0.95))
    responses = [fit.response for fit in fits]
    blur = in_fitted_cells(footprint_blur(data, responses), data.subdivision)
    pairs = []
    for period, fit in enumerate(fits):
        progress.check()
        pairs.append(transplant_pairs(validation, fit.held_out, period, blur))
    scores = replace(validation.score([fit.held_out for fit in fits]), transplant=transplant_scores(pairs))
    provenance = {
        "remove_background": options.remove_background,
        "tune": options.tune,
        "seed": options.seed,
        "settings": [fit.settings for fit in fits],
    }
    sites = []
    for period, (fit, skill) in enumerate(zip(fits, scores.period_has_skill)):
        progress.check()
        sites.append(learn_sites(data, period, fit.held_out, blur, skill))
    progress.check()
    model = replace(assemble(data, method, responses, scores, provenance, progress), sites=tuple(sites))
    progress.update(1)
    return Trained(model, data, validation, fits, time.perf_counter() - start)


def assemble(
    data: TrainingData,
    method: str,
    responses: Sequence[Response],
    scores: Scores | None,
    provenance: dict[str, Any],
    progress: Progress = SILENT,
) -> Model:
    """A model from fitted responses, with the evidence that `data` holds."""
    supports = gather_support(data, footprint_blur(data, responses))
    for period, (support, response) in enumerate(zip(supports, responses)):
        progress.check()
        supports[period] = replace(
            _with_effects(data, support, response, period), noise=_noise(scores, provenance, period)
        )
    versions = {"Land Cover Temperature": VERSION, "Python": platform.python_version(), "GDAL": gdal.__version__}
    versions |= {"numpy": np.__version__, "scipy": scipy.__version__}
    if method != LOCAL_EFFECTS and (sklearn := sys.modules.get("sklearn")):
        versions["scikit-learn"] = sklearn.__version__
    about_data: dict[str, Any] = {"cells": int(data.observed.known.sum())}
    about_data |= {"inputs": dict(data.inputs), "notes": list(data.notes)}
    about_data |= {"credits": list(data.credits)} if data.credits else {}
    about_data |= {name: each.as_json() for name, each in data.provenance.items()}
    if progress.raised is not None:
        about_data["warnings"] = list(dict.fromkeys(progress.raised))[:MOST_WARNINGS]
    return Model(
        method,
        data.legend,
        data.model_grid,
        data.observed.periods,
        data.observed.quantity,
        data.two_dates,
        tuple(responses),
        tuple(supports),
        scores,
        {**about_data, "versions": versions, **provenance},
    )


def _noise(scores: Scores | None, provenance: dict[str, Any], period: int) -> float:
    """The °C by which a neighbourhood departs from the model or, where that was not measured, a cell."""
    if scores is None:
        return float(np.nan_to_num(provenance.get("residual_error") or 0.0))
    between_two = scores.transplant.rmse[period] if scores.transplant else np.nan
    return float(between_two / 2**0.5 if np.isfinite(between_two) else scores.rmse[period])


def _with_effects(
    data: TrainingData, support: NeighbourhoodSupport, response: Response, period: int
) -> NeighbourhoodSupport:
    """With what follows from trying each conversion seen at its typical amount: `effect_scale` and `untraced`."""
    old, new = np.nonzero(support.seen)
    if not len(old):
        return support
    places = max(1, min(PROBES // len(old), 25))
    picked = np.linspace(0, data.observed.known.sum() - 1, places + 2)[1:-1].astype(int)
    rows, columns = data.model_cells(np.tile(np.flatnonzero(data.observed.known)[picked], len(old)))
    old, new = old.repeat(places), new.repeat(places)
    amount, cells = support.typical[old, new].clip(1e-3, 1), np.arange(len(old))
    before = np.zeros((len(cells), len(data.legend)))
    before[cells, old], before[cells, new] = (1 + amount) / 2, (1 - amount) / 2
    change, checked = Change(rows, columns, before, Conversions(cells, old, new, amount)), data.class_contrasts
    direct, spillover = response.cell_effects(change, checked is not None)
    estimate = (direct if spillover is None else direct + spillover) / amount
    scale = float(np.sqrt(np.average(estimate[0] ** 2, weights=support.events[old, new] * amount**2)))
    untraced = np.zeros(support.events.shape)
    if checked is not None:
        by_conversion, pairs = estimate.reshape(len(estimate), -1, places), (old[::places], new[::places])
        largest = np.sqrt(np.mean(by_conversion[0] ** 2, 1)) + half_width(by_conversion.mean(2))
        untraced[pairs] = checked[period][pairs] * (largest < LEAST_TRACE * checked[period][pairs])
    return replace(support, effect_scale=scale, untraced=np.maximum(untraced, untraced.T))
