"""From a learned model to what is stored: its errors, its held-out predictions and its background."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import linalg, special

from ..contract import Fit
from ..contrasts import local_mean
from .basis import CURVES
from .design import MOST_FRONTS, Design, Form
from .detail import learn_detail
from .fronts import FRONT_PATTERNS
from .learner import TILE, Learner
from .regression import Equations, Term, cross_products, posterior, posterior_mean
from .response import LocalResponse
from .spill import OWN, Spill

DRAWS = 48
RIVAL = Spill.round(0.9, 2.0)  # the spill-over under which small effects could hide large ones


def finish(learner: Learner, scout: Learner, classes: int, block_size: int) -> Fit:
    """`scout` is the learner itself, or one that has explored a part of its grid."""
    design = learner.design
    inflation = _inflation(design, learner.solution.mean)
    gram, moment, squares = design.equations
    equations = Equations(gram / inflation, moment / inflation, squares / inflation)
    learner.solution = design.solve(learner.priors, 3, equations)

    residual, background = learner.residual(), None
    if learner.options.remove_background:
        known, broad = np.isfinite(residual), design.map_of(learner.solution.mean, "broad")
        background = np.where(known, broad + local_mean(residual, known & ~learner.wild, 3), np.nan)
    response = _response(learner, scout, equations.gram, inflation, classes)
    if block_size < TILE:  # a tile must not mix the folds
        form = Form(learner.spill, learner.fronts, learner.flicker, rough=False, final=True)
        design = Design(learner.features, learner.tiled(residual, block_size), learner.temperature, form)
    held_out = _held_out(design, learner.solution.prior / inflation, learner.folds)
    return Fit(response, held_out, background, _settings(learner, inflation))


def _inflation(design: Design, coefficients: np.ndarray) -> float:
    """How much larger the errors are than the noise model says, in the patches that the effects are learned from."""
    features = design.whitened("slope")
    scores = np.einsum("pck,pc->pk", features, design.residual(coefficients))
    expected = np.einsum("pck,pck->k", features, features, dtype="f8")
    ratios = (scores.astype("f8") ** 2).sum(0) / (expected + 1e-30)
    return max(float(np.average(ratios, weights=np.sqrt(expected) + 1e-30)), 1.0)


def _held_out(design: Design, prior: np.ndarray, folds: np.ndarray) -> np.ndarray:
    held_out = np.zeros(folds.shape, "f4")
    gram, moment, _ = design.equations
    for fold, own in enumerate(design.fold_equations):
        mean = posterior_mean(gram - own.gram, moment - own.moment, prior)
        np.copyto(held_out, design.with_flicker(0).explained(mean), where=folds == fold)
    return held_out


def _response(learner: Learner, scout: Learner, gram: np.ndarray, inflation: float, classes: int) -> LocalResponse:
    """The solution, with errors drawn from the joint posterior of the effects and the spill-over."""
    design, features, spill, mean = learner.design, learner.features, learner.spill, learner.solution.mean
    slopes, local = spill.spread_slopes(), design.local(mean)
    kernels = np.concatenate([[spill.spread - OWN], spill.sent * slopes[1:]])
    moves = Term(design.patches.whiten(np.stack([features.spread(local, kernel) for kernel in kernels])), 1)
    products = cross_products([*design.terms, moves], [moves], design.patches.patterns) / inflation
    joint = np.hstack([np.vstack([gram, products[: len(mean)].T]), products])
    prior = np.concatenate([learner.solution.prior, spill.prior_spread**2])
    root = posterior(Equations(joint, np.zeros(len(joint)), 0), prior).root

    generator = np.random.default_rng(learner.options.seed)
    front_draws = generator.standard_normal((MOST_FRONTS, DRAWS, FRONT_PATTERNS)) / DRAWS**0.5
    errors, spill_errors = np.split(_balanced_draws(generator, len(root)) @ root, [len(mean)], axis=1)
    tables = design.by_kind(np.vstack([mean, errors]))
    tables["slope", 0][1:, :, 0] += _rival_errors(learner, scout, generator)

    def by_class(ranked: np.ndarray) -> np.ndarray:
        values = np.zeros((len(ranked), classes, *ranked.shape[2:]), "f4")
        values[:, features.classes] = ranked
        return values

    def table(kind: str, variant: int = 0) -> np.ndarray:
        return by_class(tables[kind, variant])

    detail = learn_detail(design, mean)
    detail_draws = _balanced_draws(generator, len(features.classes))

    patterns = min(FRONT_PATTERNS, len(features.basis))
    fronts = np.zeros((1 + DRAWS, len(learner.fronts), patterns), "f4")
    steps = np.zeros((1 + DRAWS, classes, len(learner.fronts), 2), "f4")
    for index, front in enumerate(learner.fronts):
        fronts[:, index] = np.vstack([front.shape, front_draws[index, :, :patterns] @ front.root])
        steps[:, :, index] = np.concatenate([table("step", index), table("step bend", index)], axis=-1)
    return LocalResponse(
        box=features.basis.box,
        waves=features.basis.waves,
        frame=detail.frame,
        detail=by_class(np.stack([detail.slopes, detail.errors])),
        detail_draws=by_class(detail_draws),
        slopes=table("slope"),
        bends=table("bend"),
        wiggles=np.concatenate([table("wiggle", curve) for curve in range(2, CURVES)], axis=-1),
        fronts=fronts,
        steps=steps,
        sent=np.append(spill.sent, spill_errors[:, 0]).astype("f4"),
        sent_extra=table("extra")[..., 0],
        kernel=_trimmed(np.concatenate([[spill.spread], np.tensordot(spill_errors, slopes, 1)])),
    )


def _rival_errors(learner: Learner, scout: Learner, generator: np.random.Generator) -> np.ndarray | float:
    """Errors (draw, class rank) in the slopes, for the chance that a much wider spill-over is the true one."""
    for judge in dict.fromkeys((scout, learner)):
        own, rival = judge.trial(learner.spill), judge.trial(RIVAL)
        chance = special.expit(rival.merit - own.merit)
        if chance < 1e-4:
            return 0.0
    own_slopes, slopes = (trial.design.by_kind(trial.solution.mean)["slope", 0][:, 0] for trial in (own, rival))
    draws = rival.design.by_kind(_balanced_draws(generator, len(rival.solution.root)) @ rival.solution.root)
    return (chance / 2) ** 0.5 * (draws["slope", 0][..., 0] + _balanced_draws(generator, 1) * (slopes - own_slopes))


def _balanced_draws(generator: np.random.Generator, size: int) -> np.ndarray:
    """(draw, size) with uncorrelated columns of length exactly 1; each run of DRAWS columns is orthogonal."""
    runs = [linalg.qr(generator.standard_normal((DRAWS, DRAWS)))[0] for _ in range(0, size, DRAWS)]
    return np.hstack(runs)[:, :size] * generator.choice((-1, 1), size)


def _trimmed(spill: np.ndarray) -> np.ndarray:
    """The spread without its negligible outskirts, so that an effect has an edge."""
    spill = spill * (spill[0] > 2e-3 * spill[0].max())
    spill[0] /= spill[0].sum()
    spill[1:] -= spill[1:].sum((1, 2), keepdims=True) * spill[0]
    centre = spill.shape[-1] // 2
    radius = np.abs(np.argwhere(spill[0]) - centre).max()
    return spill[:, centre - radius : centre + radius + 1, centre - radius : centre + radius + 1].astype("f4")


def _settings(learner: Learner, inflation: float) -> dict[str, Any]:
    down, across = learner.spill.drift
    return {
        "part spread": round(learner.spill.sent, 3),
        "reach (cells)": round(learner.spill.reach, 2),
        "drift down (cells)": round(down, 2) + 0.0,  # never -0.0
        "drift right (cells)": round(across, 2) + 0.0,
        "fronts": len(learner.fronts),
        "map flicker (part of a cell)": learner.flicker,
        "effective coefficients": round(float(learner.solution.determined.sum()), 1),
        "noise of one cell (°C)": round(float(learner.noise[0] ** 0.5), 3),
        "error inflation": round(inflation**0.5, 2),
        "wild cells left out": int(learner.wild.sum()),
    }
