"""Fitting Local effects to every period, and again without each fold."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, Callable, NamedTuple

import numpy as np

from ....algebra import on_one_core, one_thread_for_algebra
from ....errors import UserError
from ....executor import THREADS, Executor
from ....progress import Progress
from ....text import tr
from ...data import Tile, Tiles, TrainingData
from ...scores import FOLDS
from ..contract import Fit, Options
from ..contrasts import local_mean
from ..cross_validation import Validation
from .detail import NO_DETAIL, Detail, Misfit, learn_detail
from .features import Features
from .fronts import Front
from .kernel import SHIFT
from .learner import Learner, Outset, Smooth, Start
from .posterior import inflated, stored_response, variance_inflation, with_detail
from .response import LocalResponse
from .terms import Terms

CELLS_AT_ONCE = 1_000_000  # over all threads, to bound the memory
BACKGROUND_REACH = 3  # steps over which the report's map of the background is smoothed
LEAST_TILE = 1000  # cells with a temperature, to estimate a spectrum from
LEAST_KNOT_SPACING, MOST_KNOTS = 8, 100_000  # of the detail; they bound its size in the model file


class _Learned(NamedTuple):
    for_folds: Start
    stored: Start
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
    quiet, outliers, periods = Progress(cancelled=progress.cancelled), validation.outliers, len(data.observed.periods)

    smooth: dict[int, Smooth] = {}

    @on_one_core()
    def learn(offered: Sequence[Front], period: int) -> _Learned:
        learner = Learner(features, data.observed.temperature[period], outliers[period], quiet)
        if period in smooth:
            learner.resume(smooth[period])
        else:
            learner.explore()
            smooth[period] = learner.fill_in()
        learner.refine(offered)
        return _finished(learner, data, period, options)

    def hold_out(making: threading.Lock, job: tuple[int, Callable[[], Outset], int]) -> np.ndarray:
        """What land cover explains in one fold of one period, as learned from the others."""
        period, make_outset, fold = *job[:2], validation.folds == job[2]
        temperature = np.where(fold, np.nan, data.observed.temperature[period])
        if np.isnan(temperature).all():
            return np.zeros(fold.sum())
        with making:
            outset = make_outset()
        with on_one_core():
            return Learner(features, temperature, outset.start.outliers & ~fold, quiet).follow(outset)[fold]

    learned: list[_Learned] = []
    for result in executor.map(learn, range(periods), progress, ()):
        learned.append(result)
        progress.update(0.5 * len(learned) / periods)
    # A front that shows clearly in one period may be there in the others too.
    clearest = max((each.stored.form.fronts for each in learned), key=len)
    lacking = [period for period, each in enumerate(learned) if len(each.stored.form.fronts) < len(clearest)]
    for period, result in zip(lacking, executor.map(learn, lacking, progress, clearest)):
        learned[period] = result

    held_out = np.zeros((periods, *features.shape), "f4")
    # An outset is bulky, so the first of its folds makes it, and it goes with the last.
    outsets = (cache(partial(Outset, features, each.for_folds)) for each in learned)
    jobs = ((period, outset, fold) for period, outset in enumerate(outsets) for fold in range(FOLDS))
    for done, explained in enumerate(executor.map(hold_out, jobs, progress, threading.Lock())):
        period, fold = divmod(done, FOLDS)
        held_out[period][validation.folds == fold] = explained
        progress.update(0.5 + 0.4 * (done + 1) / (periods * FOLDS))
    details = [each.detail for each in learned]
    if data.tiles and any(detail is not NO_DETAIL for detail in details):
        details = _details_from_tiles(
            data, data.tiles, features, [each.stored for each in learned], progress.part(0.9, 1)
        )
    return [
        Fit(with_detail(each.response, detail, features.classes), explained, each.background, each.settings)
        for each, detail, explained in zip(learned, details, held_out)
    ]


def _finished(learner: Learner, data: TrainingData, period: int, options: Options) -> _Learned:
    features, start, detail = learner.features, learner.start, NO_DETAIL
    if features.instrument.resolves_cells:
        design = learner.state.design
        misfit = Misfit.of(design.patches, design.whitened_slopes, design.residual(start.coefficients))
        # From a sample's blocks side by side, this only shows whether there is any detail.
        detail = learn_detail([misfit], features.places[:, 0, 0], design.patches.size, after_patterns=True)
    inflation = variance_inflation(learner.state.design, start.coefficients)
    if data.tiles and detail is not NO_DETAIL:
        learner.broaden()  # patterns that follow the detail in the blocks go astray between them
    learner.state = inflated(learner.state, inflation)
    residual, background = learner.residual(), None
    if options.remove_background:
        known = np.isfinite(residual)
        smooth = local_mean(residual, known & ~learner.outliers, BACKGROUND_REACH * features.instrument.step)
        background = np.where(known, smooth, np.nan)
    contrast_error = data.observed.contrast_errors[period] if data.observed.contrast_errors else 0.0
    response = stored_response(learner.state, inflation, len(data.legend), contrast_error, options.seed)
    return _Learned(start, learner.start, response, detail, background, _settings(learner, inflation))


def _details_from_tiles(
    data: TrainingData, tiles: Tiles, like: Features, starts: list[Start], progress: Progress
) -> list[Detail]:
    """The detail of each period from the whole grid, for a model that was fitted to a sample of it."""
    size = LEAST_KNOT_SPACING
    while data.grid.height * data.grid.width > MOST_KNOTS * size**2:
        size *= 2

    def misfits(_: None, tile: Tile) -> dict[int, Misfit]:
        part = replace(data, predictors=tile.predictors, observed=replace(data.observed, temperature=tile.temperature))
        features, found = Features(part, bool(len(like.weather)), like), {}
        for period, (start, temperature) in enumerate(zip(starts, tile.temperature)):
            if np.isfinite(temperature).sum() >= LEAST_TILE:
                misfit = Misfit.in_tile(Terms(features, start.form), start.coefficients, temperature, size)
                found[period] = misfit._replace(knots=misfit.knots + np.array(tile.window[:2])[:, None] // size)
        return found

    by_tile = list(THREADS.map(misfits, tiles(size, progress), progress))
    by_period = ([found[period] for found in by_tile if period in found] for period in range(len(starts)))
    return [
        learn_detail(found, np.zeros(2), size, not start.form.broad) if found else NO_DETAIL
        for found, start in zip(by_period, starts)
    ]


def _settings(learner: Learner, inflation: float) -> dict[str, Any]:
    """For the report."""
    kernel, cell = learner.form.kernel, learner.features.instrument.cell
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
