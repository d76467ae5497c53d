"""One period's model in the making: noise, kernel, effects and fronts are improved in turn, given the others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from ....algebra import on_idle_cores
from ....progress import Progress
from . import tuning
from .design import Design, Priors
from .features import Features
from .front_search import moved_front, propose_front
from .fronts import Front
from .kernel import Kernel
from .kernel_search import first_kernel, growth, kernel_step
from .patches import Patches
from .regression import Posterior
from .terms import GROUND, Form, Terms
from .thresholds import Thresholds
from .whitening import Whitener

LEAST_SCALE = 0.02  # °C
SHARED_VALUES = 25_000_000  # of blurred maps that the folds share: 100 MB
CONVERGED = 1.0  # a smaller rise in the log posterior is not worth a step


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


class Start(NamedTuple):
    """What a fit ended with, without its bulky regressors."""

    form: Form
    coefficients: np.ndarray
    priors: Priors
    outliers: np.ndarray


class Smooth(NamedTuple):
    """A fit before any fronts, without its bulky regressors."""

    form: Form
    priors: Priors
    patches: Patches


class Outset:
    """What the folds of a period share: the whole fit, and the maps that follow from it."""

    def __init__(self, features: Features, start: Start) -> None:
        self.start = start
        terms = Terms(features, start.form)
        self.terms = Terms(features, start.form._replace(fronts=()), terms)  # each fold makes the steps anew
        self.modelled, self.thresholds = terms.modelled(start.coefficients), Thresholds(terms, start.coefficients)
        terms.measurement.keep_derivatives()
        blocks = [block for block in terms.blocks if block.kind in GROUND]
        blocks = list(compress(blocks, np.cumsum([block.maps.size for block in blocks]) <= SHARED_VALUES))
        ends = np.cumsum([len(block.maps) for block in blocks], dtype=int)
        # One large array goes back to the system when it is freed. Many small ones may not.
        maps = np.empty((ends.max(initial=0), *features.shape), "f4")
        sources = [values for block in blocks for values in block.maps]
        spread = terms.measurement.spread
        on_idle_cores(lambda index: np.copyto(maps[index], spread(sources[index])), range(len(maps)), maps[:1].size)
        self.measured = dict(zip(map(terms.identity, blocks), np.split(maps, ends[:-1])))


class Learner:
    state: State
    patches: Patches

    def __init__(self, features: Features, temperature: np.ndarray, outliers: np.ndarray, progress: Progress) -> None:
        """`temperature` has NaN where it is missing or held out."""
        self.features, self.outliers, self.progress = features, outliers, progress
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
        self._climb(3)
        self._learn_noise()
        self.state = self._fit(self.form._replace(kernel=self.form.kernel.beyond_blur()), self._fresh_priors(), 3)
        self._climb(6)

    def fill_in(self) -> Smooth:
        """Fit all the terms but the fronts."""
        self._learn_noise()
        form = self.form._replace(rough=False, error_threshold=self._error_threshold())
        self.state = self._fit(form, self._fresh_priors(), 6)
        return Smooth(self.form, self.state.priors, self.patches)

    def resume(self, smooth: Smooth) -> None:
        """Go back to where `fill_in` left a fit of these temperatures."""
        self.patches = smooth.patches
        self.state = self._solved(Design(self.features, smooth.form, self.patches, self.temperature), smooth.priors, 0)

    def refine(self, offered: Sequence[Front] = ()) -> None:
        """Look for fronts, and finish the fit. `offered` are another period's fronts."""
        for front in offered:
            self._add_front(replace(front, penalty=tuning.BORROWED_PENALTY, borrowed=True))
        while self.features.instrument.resolves_cells and len(self.form.fronts) < tuning.MOST_FRONTS:
            if not self._add_front(propose_front(self.state.design, self.state.solution.mean)):
                break
        self._learn_noise()
        self._refit(error_threshold=self._error_threshold())
        if self.form.fronts:
            self._move_fronts(last=True)
        self._climb(4)

    def broaden(self) -> None:
        """Give up the finer patterns."""
        self._refit(broad=True)

    @property
    def start(self) -> Start:
        return Start(self.form, self.state.solution.mean, self.state.priors, self.outliers)

    def follow(self, outset: Outset) -> np.ndarray:
        """Fit everything again to these temperatures, setting out from another fit. Gives what land cover explains."""
        self._whiten_for(self.temperature - outset.modelled)
        form = outset.start.form._replace(error_threshold=outset.thresholds.best(self.patches, self.temperature))
        design = Design(self.features, form, self.patches, self.temperature, outset.terms, outset.measured)
        self.state = self._solved(design, outset.start.priors, 2)
        if self.form.fronts:
            self._move_fronts()
            self.state = _better(self.state, self._fit(self.form._replace(fronts=()), self.state.priors, 4))
        # So near its best, the fit follows the kernel linearly.
        step, kernel = kernel_step(self.state.design, self.state.solution), self.form.kernel
        kernel = Kernel.of(kernel.instrument, kernel.parameters + step.change)
        terms = Terms(self.features, self.form._replace(error_threshold=0), self.state.design)  # as it is applied
        return terms.explained(self.state.solution.mean + step.change @ step.pull, kernel)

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

    def _climb(self, steps: int) -> None:
        """Improve the kernel for as long as the score rises."""
        for _ in range(steps):
            state = self.state
            step, form = kernel_step(state.design, state.solution), state.design.form
            if step.gain < CONVERGED:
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

    def _learn_noise(self) -> None:
        residual, self.outliers = self.state.design.screened_residual(self.state.solution.mean, self.temperature)
        self._whiten_for(residual)

    def _whiten_for(self, residual: np.ndarray) -> None:
        residual, features = np.where(self.outliers, np.nan, residual), self.features
        whitener = Whitener(residual, features.instrument, keeps_level=not len(features.weather))
        self.patches = Patches(features, whitener)

    def _error_threshold(self) -> float:
        return Thresholds(self.state.design, self.state.solution.mean).best(self.patches, self.temperature)

    def _add_front(self, front: Front | None) -> bool:
        """Keep a front if the score rises with it."""
        if front is None:
            return False
        without = self.state
        self._refit(3, fronts=(*self.form.fronts, front))
        if not front.borrowed:
            self._move_fronts(rounds=5)
        self.state = _better(without, self.state)
        return self.state is not without

    def _move_fronts(self, last: bool = False, rounds: int = 2) -> None:
        design, mean = self.state.design, self.state.solution.mean
        self._refit(rounds, fronts=[moved_front(design, mean, index, last) for index in range(len(self.form.fronts))])
