"""One period's model in the making: noise, kernel, effects and fronts are improved in turn, given the others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ....progress import Progress
from . import tuning
from .design import Design, Priors
from .features import Features
from .front_search import moved_front, propose_front
from .fronts import Front
from .kernel import Kernel
from .kernel_search import first_kernel, growth, kernel_step
from .regression import Posterior
from .terms import GROUND, Form, Terms, real_part
from .whitening import Patches, Whitener

LEAST_SCALE = 0.02  # °C
SAME_NOISE = 0.03  # whitened errors whose variance is this near 1 need no new filter


class State(NamedTuple):
    design: Design
    solution: Posterior
    priors: Priors

    @property
    def score(self) -> float:
        """The penalised log marginal likelihood. It compares fits under one whitener."""
        form = self.design.form
        return self.solution.evidence - form.kernel.penalty - sum(front.penalty for front in form.fronts)


def _better(first: State, second: State) -> State:
    return second if second.score > first.score else first


class Checkpoint(NamedTuple):
    """A fit before any fronts, without its bulky regressors."""

    form: Form
    priors: Priors
    patches: Patches


class Learner:
    state: State
    patches: Patches

    def __init__(
        self, features: Features, temperature: np.ndarray, outliers: np.ndarray, patch_size: int, progress: Progress
    ) -> None:
        """`temperature` and `outliers` are maps (row, column), the first in °C with NaN where it is missing."""
        self.features, self.outliers, self._patch_size, self.progress = features, outliers, patch_size, progress
        self.temperature = temperature.astype("f8") - np.nanmedian(temperature.astype("f8"))
        deviation = np.nanstd(np.where(outliers, np.nan, self.temperature))
        self._least_class_scale = max(tuning.UNKNOWN_CLASS * float(deviation), LEAST_SCALE)

    @property
    def form(self) -> Form:
        return self.state.design.form

    def explore(self) -> None:
        """Find the noise and the kernel, with rough effects."""
        self._whiten_for(self.temperature)
        kernel = first_kernel(self.features, self.patches.whitener, self.temperature)
        scale = self._least_class_scale
        design = Design(self.features, Form(kernel, rough=True), self.patches, self.temperature)
        self.state = self._solved(design, Priors(scale / 4, 2 * scale), 2)
        self._learn_noise()
        self.state = self._fit(self.form, self._fresh_priors(), 2)
        self._optimise_kernel(3)
        self._update_noise()
        self.state = self._fit(self.form._replace(kernel=self.form.kernel.beyond_blur()), self._fresh_priors(), 3)
        self._optimise_kernel(6)

    def fill_in(self) -> Checkpoint:
        """Fit all the terms but the fronts."""
        self._update_noise()
        form = self.form._replace(rough=False, error_threshold=self._error_threshold())
        self.state = self._fit(form, self._fresh_priors(), 6)
        return Checkpoint(self.form, self.state.priors, self.patches)

    def resume(self, checkpoint: Checkpoint) -> None:
        """Go back to where `fill_in` left a fit of these temperatures."""
        form, priors, self.patches = checkpoint
        self.state = self._solved(Design(self.features, form, self.patches, self.temperature), priors, 0)

    def refine(self, offered: Sequence[Front] = ()) -> None:
        """Look for fronts, and finish the fit. `offered` are another period's fronts."""
        for front in offered:
            self._add_front(replace(front, penalty=tuning.BORROWED_PENALTY, borrowed=True))
        while self.features.instrument.resolves_cells and len(self.form.fronts) < tuning.MOST_FRONTS:
            if not self._add_front(propose_front(self.state.design, self.state.solution.mean)):
                break
        self._update_noise()
        self._refit(error_threshold=self._error_threshold())
        if self.form.fronts:
            self._move_fronts(last=True)
        self._optimise_kernel(4)

    def broaden(self) -> None:
        """Give up the finer patterns."""
        self._refit(broad=True)

    def residual(self) -> np.ndarray:
        return self.temperature - self.state.design.modelled(self.state.solution.mean)

    def _fit(self, form: Form, priors: Priors, rounds: int) -> State:
        design = Design(self.features, form, self.patches, self.temperature, self.state.design)
        return self._solved(design, priors, rounds)

    def _solved(self, design: Design, priors: Priors, rounds: int) -> State:
        self.progress.check()
        priors = priors.copy()
        return State(design, design.solve(priors, rounds), priors)

    def _refit(self, rounds: int = 2, **changes: Any) -> None:
        self.state = self._fit(self.form._replace(**changes), self.state.priors, rounds)

    def _optimise_kernel(self, steps: int) -> None:
        """Improve the kernel for as long as the score rises."""
        for _ in range(steps):
            state = self.state
            step, form = kernel_step(state.design, state.solution), state.design.form
            if step.gain < tuning.LEAST_GAIN:
                break
            for length in 1, 0.3:
                kernel = Kernel.of(form.kernel.instrument, form.kernel.parameters + length * step.change)
                trial = self._fit(
                    form._replace(kernel=kernel), state.priors.copy(growth(state.design, state.solution, kernel)), 1
                )
                if trial.score > state.score:
                    break
            else:
                break
            self.state = trial

    def _fresh_priors(self) -> Priors:
        """In proportion to the effects found so far."""
        slopes, whitened = (
            self.state.design.by_kind(self.state.solution.mean)["slope", 0],
            self.state.design.whitened_slopes,
        )
        weight = np.sqrt(np.einsum("pck,pck->k", whitened, whitened, dtype="f8")) + 1e-30
        scale = np.sqrt(np.average(((slopes - np.average(slopes, 0, weight)) ** 2).sum(1), weights=weight))
        return Priors(max(float(scale), LEAST_SCALE), max(tuning.UNKNOWN_CLASS * float(scale), self._least_class_scale))

    def _update_noise(self) -> None:
        squares = np.square(self.state.design.residual(self.state.solution.mean), dtype="f8").sum()
        if abs(squares / self.patches.known.sum() - 1) > SAME_NOISE:
            self._learn_noise()

    def _learn_noise(self) -> None:
        residual, self.outliers = self.state.design.screened_residual(self.state.solution.mean, self.temperature)
        self._whiten_for(residual)

    def _whiten_for(self, residual: np.ndarray) -> None:
        residual, features = np.where(self.outliers, np.nan, residual), self.features
        whitener = Whitener(residual, features.instrument, keeps_level=not len(features.weather))
        self.patches = Patches(features, whitener, self._patch_size)

    def _error_threshold(self) -> float:
        return error_threshold(self.state.design, self.state.solution.mean, self.patches, self.temperature)

    def _add_front(self, front: Front | None) -> bool:
        """Keep a front if the score rises with it."""
        if front is None:
            return False
        without = self.state
        self._refit(3, fronts=(*self.form.fronts, front))
        if not front.borrowed and self.state.score > without.score - tuning.FRONT_HANDICAP:
            self._move_fronts(rounds=5)
        self.state = _better(without, self.state)
        return self.state is not without

    def _move_fronts(self, last: bool = False, rounds: int = 2) -> None:
        design, mean = self.state.design, self.state.solution.mean
        self._refit(rounds, fronts=[moved_front(design, mean, index, [last]) for index in range(len(self.form.fronts))])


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
