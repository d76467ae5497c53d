"""Cross-validation by downdating: each fold's part is taken out of the whole fit's normal equations."""

from __future__ import annotations

import numpy as np

from ....progress import Progress
from ...scores import FOLDS
from .design import Design
from .front_search import moved_front
from .kernel import Kernel
from .kernel_search import KernelDerivatives
from .learner import State
from .regression import Equations, Term, normal_equations, posterior
from .terms import STEPS, Terms

_NEGLIGIBLE = 1e-12  # of a prior variance


def held_out(state: State, folds: np.ndarray, progress: Progress) -> np.ndarray:
    """The °C (row, column) that land cover explains in each cell, as learned without its fold.

    Coefficients, kernel and fronts are fitted again. The noise's spectrum, the priors and the outliers carry over.
    """
    design, solution, _ = state
    features, form, patches = design.features, design.form, design.patches
    derivatives = KernelDerivatives(design, solution.mean)
    all_products, fold_of_patch = derivatives.products(), folds[tuple(patches.knots * patches.size)]
    explained = np.zeros(features.shape, "f4")
    for fold in range(FOLDS):
        progress.check()
        held = fold_of_patch == fold
        if held.all() or not held.any():
            continue
        equations = _without(design, held)
        refitted = posterior(equations, solution.prior)
        fronts = [moved_front(design, refitted.mean, index, (False, True), ~held) for index in range(len(form.fronts))]
        if fronts:  # only this fold may have shown them
            smooth = posterior(equations, refitted.prior - (1 - _NEGLIGIBLE) * design.only(refitted.prior, *STEPS))
            if smooth.evidence > refitted.evidence - sum(front.penalty for front in form.fronts):
                refitted = smooth
        step = derivatives.step(refitted, all_products - derivatives.products(held))
        # Scenarios are applied without the threshold for classification errors.
        terms = Terms(features, form._replace(fronts=fronts, error_threshold=0), design)
        kernel = Kernel.of(form.kernel.instrument, form.kernel.parameters + step.change)
        np.copyto(explained, terms.explained(refitted.mean + step.change @ step.pull, kernel), where=folds == fold)
    return explained


def _without(design: Design, held: np.ndarray) -> Equations:
    terms = [Term(term.features[held], term.patterns) for term in design.terms]
    own = normal_equations(terms, design.target[held], design.patches.patterns[held])
    whole = design.equations
    return Equations(whole.gram - own.gram, whole.moment - own.moment, whole.squares - own.squares)
