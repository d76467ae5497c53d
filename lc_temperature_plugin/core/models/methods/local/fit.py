"""Fitting Local effects to every period."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ....algebra import one_thread_for_algebra
from ....errors import UserError
from ....executor import THREADS, Executor
from ....progress import Progress
from ....text import tr
from ...data import TrainingData
from ..contract import Fit, Options
from ..cross_validation import Validation
from .features import Features
from .finish import finish
from .fronts import Front
from .learner import Learner

SCOUT_SIDE = 144  # cells: on a much larger grid, the first look is taken at a square of this size
CELLS_AT_ONCE = 600_000  # over all threads, to bound the memory


@one_thread_for_algebra()
def fit_local_effects(data: TrainingData, validation: Validation, options: Options, progress: Progress) -> list[Fit]:
    features = Features(data, options.remove_background)
    if not len(features.classes):
        message = tr("The land cover is the same in every cell that has a temperature: there is nothing to learn.")
        raise UserError(message)
    square = _liveliest_square(features, data.observed.known)
    scout_features = square and Features(_cropped(data, square), options.remove_background)
    wild, folds = validation.outliers, validation.folds

    def fit_all(periods: Sequence[int], offered: list[Front], progress: Progress) -> list[tuple[Fit, list[Front]]]:
        done = dict.fromkeys(periods, 0.0)

        def fit(_: None, period: int) -> tuple[Fit, list[Front]]:
            def report(fraction: float) -> None:
                done[period] = fraction
                progress.report(sum(done.values()) / len(done))

            own = replace(progress, report=report)
            temperature = data.observed.temperature[period]
            learner = scout = Learner(features, temperature, wild[period], folds, options)
            if square and scout_features and np.isfinite(temperature[square]).sum() > SCOUT_SIDE**2 / 8:
                scout = Learner(scout_features, temperature[square], wild[period][square], folds[square], options)
                scout.explore(own.part(0, 0.1))
            learner.explore(own.part(0.1, 0.4), None if scout is learner else scout)
            learner.refine(offered, own.part(0.4, 0.9), thrifty=scout is not learner)
            result = finish(learner, scout, len(data.legend), validation.block_size)
            own.update(1)
            return result, learner.fronts

        workers = int(np.clip(CELLS_AT_ONCE // data.observed.known.size, 1, THREADS.workers))
        return list(Executor(workers).map(fit, periods, progress))

    results = fit_all(range(len(data.observed.periods)), [], progress.part(0, 0.9))
    # A front that shows clearly in one period may be there in the others too.
    clearest = max((fronts for _, fronts in results), key=len)
    lacking = [period for period, (_, fronts) in enumerate(results) if len(fronts) < len(clearest)]
    for period, result in zip(lacking, fit_all(lacking, clearest, progress.part(0.9, 1))):
        results[period] = result
    return [fit for fit, _ in results]


def _liveliest_square(features: Features, known: np.ndarray) -> tuple[slice, slice] | None:
    """Where land cover differs most from cell to cell; None if the grid is small enough to explore whole."""
    if known.size < 3 * SCOUT_SIDE**2:
        return None
    liveliness = np.zeros(known.shape, "f4")
    for shares in features.maps[0]:
        liveliness[:-1] += np.diff(shares, axis=0) ** 2 * (known[1:] & known[:-1])
    sums = ndimage.uniform_filter(liveliness, SCOUT_SIDE, mode="constant")
    centre = np.unravel_index(sums.argmax(), sums.shape)
    top, left = (max(min(int(at) - SCOUT_SIDE // 2, size - SCOUT_SIDE), 0) for at, size in zip(centre, known.shape))
    return np.s_[top : top + SCOUT_SIDE, left : left + SCOUT_SIDE] if sums.max() > 0 else None


def _cropped(data: TrainingData, square: tuple[slice, slice]) -> TrainingData:
    maps = {name: values[square] for name, values in vars(data.predictors).items() if values is not None}
    observed = replace(data.observed, temperature=data.observed.temperature[(slice(None), *square)])
    return replace(data, predictors=replace(data.predictors, **maps), observed=observed)
