"""Fitting Local effects to every period, and again without each fold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ....algebra import on_one_core, one_thread_for_algebra
from ....errors import UserError
from ....executor import THREADS, Executor
from ....progress import Progress
from ....text import tr
from ...data import Tile, Tiles, TrainingData
from ...scores import FEW_CELLS
from ..contract import Fit, Options
from ..contrasts import local_mean
from ..cross_validation import Validation
from .detail import NO_DETAIL, Detail, Misfit, learn_detail
from .features import Features
from .folds import held_out, held_out_by_refits
from .fronts import Front
from .kernel import SHIFT, Kernel
from .learner import Checkpoint, Learner
from .posterior import inflated, stored_response, variance_inflation, with_detail
from .response import LocalResponse
from .terms import Form, Terms
from .whitening import patch_size

CELLS_AT_ONCE = 1_000_000  # over all threads, to bound the memory
BACKGROUND_REACH = 3  # steps over which the report's map of the background is smoothed
LEAST_TILE = 1000  # cells with a temperature, to estimate a spectrum from
LEAST_KNOT_SPACING, MOST_KNOTS = 8, 100_000  # of the detail; they bound its size in the model file


class _Learned(NamedTuple):
    form: Form
    coefficients: np.ndarray
    held_out: np.ndarray
    response: LocalResponse
    detail: Detail
    background: np.ndarray | None
    settings: dict[str, Any]


@one_thread_for_algebra()
def fit_local_effects(data: TrainingData, validation: Validation, options: Options, progress: Progress) -> list[Fit]:
    features = Features(data, options.remove_background)
    if not len(features.classes):
        message = tr("The land cover is the same in every cell that has a temperature: there is nothing to learn.")
        raise UserError(message)
    executor = Executor(int(np.clip(CELLS_AT_ONCE // data.observed.known.size, 1, THREADS.workers)))
    quiet, outliers, periods = progress.unreported, validation.outliers, len(data.observed.periods)

    size = patch_size(data.observed.known.size, validation.block_size)
    checkpoints: dict[int, Checkpoint] = {}

    @on_one_core()
    def learn(offered: Sequence[Front], period: int) -> _Learned:
        learner = Learner(features, data.observed.temperature[period], outliers[period], size, quiet)
        if period in checkpoints:
            learner.resume(checkpoints[period])
        else:
            learner.explore()
            checkpoints[period] = learner.fill_in()
        learner.refine(offered)
        return _finished(learner, validation, period, options)

    learned: list[_Learned] = []
    for result in executor.map(learn, range(periods), progress, ()):
        learned.append(result)
        progress.update(0.9 * len(learned) / periods)
    # A front that shows clearly in one period may be there in the others too.
    clearest = max((each.form.fronts for each in learned), key=len)
    lacking = [period for period, each in enumerate(learned) if len(each.form.fronts) < len(clearest)]
    for period, result in zip(lacking, executor.map(learn, lacking, progress, clearest)):
        learned[period] = result

    details = [each.detail for each in learned]
    if data.tiles and any(detail is not NO_DETAIL for detail in details):
        details = _details_from_tiles(data, data.tiles, features, learned, progress.part(0.9, 1))
    return [
        Fit(with_detail(each.response, detail, features.classes), each.held_out, each.background, each.settings)
        for each, detail in zip(learned, details)
    ]


def _finished(learner: Learner, validation: Validation, period: int, options: Options) -> _Learned:
    data, features, coefficients, detail = validation.data, learner.features, learner.state.solution.mean, NO_DETAIL
    temperature, size = data.observed.temperature[period], learner.state.design.patches.size
    if np.isfinite(temperature).sum() < FEW_CELLS:
        outliers = validation.outliers[period]
        explained = held_out_by_refits(features, temperature, outliers, validation.folds, size, learner.progress)
    else:
        explained = held_out(learner.state, validation.folds, learner.progress)
    if features.instrument.resolves_cells:
        design = learner.state.design
        misfit = Misfit.of(design.patches, design.whitened_slopes, design.residual(coefficients))
        # From a sample's blocks side by side, this only shows whether there is any detail.
        detail = learn_detail([misfit], features.places[:, 0, 0], design.patches.size, after_patterns=True)
    inflation = variance_inflation(learner.state.design, coefficients)
    if data.tiles and detail is not NO_DETAIL:
        learner.broaden()  # patterns that follow the detail in the blocks go astray between them
    learner.state = inflated(learner.state, inflation)
    residual, background = learner.residual(), None
    if options.remove_background:
        known = np.isfinite(residual)
        smooth = local_mean(residual, known & ~learner.outliers, BACKGROUND_REACH * features.instrument.step)
        background = np.where(known, smooth, np.nan)
    contrast_error = data.observed.contrast_errors[period] if data.observed.contrast_errors else 0.0
    response, kernel = stored_response(learner.state, inflation, data, contrast_error, options.seed)
    settings = _settings(learner, kernel, inflation)
    return _Learned(learner.form, learner.state.solution.mean, explained, response, detail, background, settings)


def _details_from_tiles(
    data: TrainingData, tiles: Tiles, like: Features, learned: list[_Learned], progress: Progress
) -> list[Detail]:
    """The detail of each period from the whole grid, for a model that was fitted to a sample of it."""
    size = LEAST_KNOT_SPACING
    while data.grid.height * data.grid.width > MOST_KNOTS * size**2:
        size *= 2

    def misfits(_: None, tile: Tile) -> dict[int, Misfit]:
        part = replace(data, predictors=tile.predictors, observed=replace(data.observed, temperature=tile.temperature))
        features, found = Features(part, bool(len(like.weather)), like), {}
        for period, (fit, temperature) in enumerate(zip(learned, tile.temperature)):
            if np.isfinite(temperature).sum() >= LEAST_TILE:
                misfit = Misfit.in_tile(Terms(features, fit.form), fit.coefficients, temperature, size)
                found[period] = misfit._replace(knots=misfit.knots + np.array(tile.window[:2])[:, None] // size)
        return found

    by_tile = list(THREADS.map(misfits, tiles(size, progress), progress))
    by_period = ([found[period] for found in by_tile if period in found] for period in range(len(learned)))
    return [
        learn_detail(found, np.zeros(2), size, not fit.form.broad) if found else NO_DETAIL
        for found, fit in zip(by_period, learned)
    ]


def _settings(learner: Learner, kernel: Kernel, inflation: float) -> dict[str, Any]:
    """For the report."""
    cell = learner.features.instrument.cell
    blur, down, right = kernel.parameters[: SHIFT.stop] * cell
    return {
        "blur beyond a cell (m)": round(blur),
        "shift down (m)": round(down),
        "shift right (m)": round(right),
        "part that spills over": round(float(kernel.weights.sum()), 3),
        "reach of the spill-over (m)": round(kernel.reach * cell),
        "fronts": len(learner.form.fronts),
        "smallest change believed (part of a cell)": learner.form.error_threshold,
        "effective coefficients": round(float(learner.state.solution.determined.sum()), 1),
        "error inflation": round(inflation**0.5, 2),
        "outliers left out": int(learner.outliers.sum()),
    }
