"""Cross-validation by downdating: each fold's part is taken out of the whole fit's normal equations."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from ....progress import Progress
from ...scores import FOLDS
from .design import Design
from .features import Features, blurred
from .front_search import moved_front
from .kernel import Kernel
from .kernel_search import KernelDerivatives, kernel_step
from .learner import Learner, State
from .regression import Equations, Term, normal_equations, posterior
from .terms import GROUND, STEPS, Terms

RIM = 1  # cells
_NEGLIGIBLE = 1e-12  # of a prior variance


def held_out(state: State, folds: np.ndarray, progress: Progress) -> np.ndarray:
    """The °C (row, column) that land cover explains in each cell, as learned without its fold.

    Coefficients, kernel and fronts are fitted again. The noise's spectrum, the priors and the outliers carry over.
    """
    design, solution, _ = state
    features, form, patches = design.features, design.form, design.patches
    derivatives = KernelDerivatives(design, solution.mean)
    all_products, fold_of_patch = derivatives.products(), folds[tuple(patches.knots * patches.size)]
    applied = Terms(features, form._replace(error_threshold=0), design)  # as in a scenario
    explained = np.zeros(features.shape, "f4")
    for fold in range(FOLDS):
        progress.check()
        held = fold_of_patch == fold
        if held.all() or not held.any():
            continue
        equations = _without(design, held)
        refitted = posterior(equations, solution.prior)
        if form.fronts:  # only this fold may have shown them
            smooth = posterior(equations, refitted.prior - (1 - _NEGLIGIBLE) * design.only(refitted.prior, *STEPS))
            if smooth.evidence > refitted.evidence - sum(front.penalty for front in form.fronts):
                refitted = smooth
        step = derivatives.step(refitted, all_products - derivatives.products(held))
        kernel = Kernel.of(form.kernel.instrument, form.kernel.parameters + step.change)
        coefficients = refitted.mean + step.change @ step.pull
        ground = applied.map_of(coefficients, *GROUND)
        # The filter carries a held-out cell into its neighbours, which would show where a front runs.
        clear = patches.cut(~ndimage.maximum_filter(folds == fold, 2 * RIM + 1))
        for index, side in enumerate(design.sides):
            front = moved_front(design, refitted.mean, index, (False, True), clear)
            level, size = (0, 1) if front.borrowed else front.sizes
            moved = level + size * front.side(features.patterns).reshape(side.shape) - side
            ground += design.step_map(coefficients, index) * moved
        found = blurred(ground, kernel.measured) + applied.map_of(coefficients, "edge")
        np.copyto(explained, found, where=folds == fold)
    return explained


def held_out_by_refits(
    features: Features, temperature: np.ndarray, outliers: np.ndarray, folds: np.ndarray, size: int, progress: Progress
) -> np.ndarray:
    """As `held_out`, but nothing carries over. `size` is that of the patches."""
    explained = np.zeros(features.shape, "f4")
    for held in (folds == fold for fold in range(FOLDS)):
        learner = Learner(features, np.where(held, np.nan, temperature), outliers & ~held, size, progress)
        learner.explore()
        learner.fill_in()
        learner.refine()
        design, solution, _ = learner.state
        step, kernel = kernel_step(design, solution), design.form.kernel
        kernel = Kernel.of(kernel.instrument, kernel.parameters + step.change)
        terms = Terms(features, design.form._replace(kernel=kernel, error_threshold=0))
        np.copyto(explained, terms.explained(solution.mean + step.change @ step.pull), where=held)
    return explained


def _without(design: Design, held: np.ndarray) -> Equations:
    terms = [Term(term.features[held], term.patterns) for term in design.terms]
    own = normal_equations(terms, design.target[held], design.patches.patterns[held])
    whole = design.equations
    return Equations(whole.gram - own.gram, whole.moment - own.moment, whole.squares - own.squares)
