"""From a learned model to the response that is stored: its coefficients and kernel, with their joint errors."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import linalg

from . import tuning
from .basis import CURVES
from .design import Design
from .detail import NO_DETAIL, Detail
from .fronts import FRONT_PATTERNS
from .kernel import Kernel
from .kernel_search import kernel_step
from .learner import State
from .regression import Equations
from .response import LocalResponse

LEAST_KERNEL = 0.005  # of an effect: so much of its faint outskirts is cut off, so that an effect has an edge


def variance_inflation(design: Design, coefficients: np.ndarray) -> float:
    """How much larger the errors are than the spectrum says, in the patches that the effects are learned from."""
    features = design.whitened_slopes
    scores = np.einsum("pck,pc->pk", features, design.residual(coefficients))
    expected = np.einsum("pck,pck->k", features, features, dtype="f8")
    ratios = (scores.astype("f8") ** 2).sum(0) / (expected + 1e-30)
    return max(float(np.average(ratios, weights=np.sqrt(expected) + 1e-30)), 1.0)


def inflated(state: State, inflation: float) -> State:
    priors, (gram, moment, squares) = state.priors.copy(), state.design.equations
    equations = Equations(gram / inflation, moment / inflation, squares / inflation)
    return State(state.design, state.design.solve(priors, 3, equations), priors)


def stored_response(state: State, inflation: float, classes: int, contrast_error: float, seed: int) -> LocalResponse:
    """Without detail. `contrast_error` is the relative standard error that comes of having few scenes."""
    design, solution, _ = state
    features, form, draws = design.features, design.form, tuning.DRAWS
    generator, step = np.random.default_rng(seed), kernel_step(design, solution, inflation, stated=True)
    white = _balanced_draws(generator, len(step.root) + len(solution.root))
    kernel_errors = white[:, : len(step.root)] @ step.root
    errors = white[:, len(step.root) :] @ solution.root + kernel_errors @ step.pull
    tables = design.by_kind(np.vstack([solution.mean, errors]))

    def by_class(ranked: np.ndarray) -> np.ndarray:
        values = np.zeros((len(ranked), classes, *ranked.shape[2:]), "f4")
        values[:, features.classes[: ranked.shape[1]]] = ranked
        return values

    def table(kind: str, variant: int = 0) -> np.ndarray:
        return by_class(tables.get((kind, variant), np.zeros((1 + draws, 0, 1))))

    patterns = min(FRONT_PATTERNS, len(features.basis))
    fronts = np.zeros((1 + draws, len(form.fronts), patterns), "f4")
    steps = np.zeros((1 + draws, classes, len(form.fronts), 2), "f4")
    for index, front in enumerate(form.fronts):
        fronts[:, index] = np.vstack([front.shape, _balanced_draws(generator, patterns) @ front.root])
        steps[:, :, index] = np.concatenate([table("step", index), table("step curve", index)], axis=-1)
    slopes, (weight, kernel) = table("slope"), _spillover(form.kernel, kernel_errors)
    return LocalResponse(
        box=features.basis.box,
        waves=features.basis.waves,
        slopes=np.pad(slopes, [(0, 0), (0, 0), (0, len(features.basis) - slopes.shape[-1])]),
        curves=table("curve"),
        fine_curves=np.concatenate([table("fine curve", curve) for curve in range(CURVES - 2)], axis=-1),
        pairs=features.classes[features.pairs.reshape(-1, 2)],
        interactions=tables.get(("interaction", 0), np.zeros((1 + draws, 0, 1)))[..., 0].astype("f4"),
        fronts=fronts,
        steps=steps,
        frame=NO_DETAIL.frame,
        detail=np.zeros((2, classes, 1, 1), "f4"),
        detail_draws=by_class(_balanced_draws(generator, len(features.classes))),
        weight=weight,
        class_spillover=np.zeros((1 + draws, classes), "f4"),
        kernel=kernel,
        point_spread=form.kernel.point_spread.astype("f4") if features.instrument.is_sensor else np.zeros((0, 0), "f4"),
        edge_effects=table("edge")[0, :, 0],
        edge_steepness=np.array(features.instrument.edge_steepness, "f4"),
        relative_error=np.array(
            np.linalg.norm([tuning.FORM_ERROR, contrast_error, tuning.UNLOCATED_ERROR * form.kernel.unlocated]), "f4"
        ),
        at_bound=np.array(form.kernel.unlocated),
    )


def with_detail(response: LocalResponse, detail: Detail, ranked: np.ndarray) -> LocalResponse:
    """`ranked` are the classes in the order of the detail's."""
    maps = np.zeros((2, response.detail.shape[1], *detail.slopes.shape[1:]), "f4")
    maps[:, ranked[: len(detail.slopes)]] = detail.slopes, detail.errors
    return replace(response, frame=detail.frame, detail=maps)


def _spillover(kernel: Kernel, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Estimates of the part of an effect that leaves its cell on the ground, and of where it lands."""
    whole = Kernel.of(kernel.instrument, kernel.parameters, whole=True)
    derivatives = np.array([(nudged.ground - whole.ground) / step for nudged, _, step in whole.nudged()])
    estimate = np.concatenate([[whole.ground], np.tensordot(errors, derivatives, 1)])
    centre = estimate.shape[-1] // 2
    estimate[:, centre, centre] = 0
    weight = estimate.sum((1, 2))
    ordered = np.sort(estimate[0], axis=None)
    kept = estimate[0] >= ordered[np.searchsorted(ordered.cumsum(), min(LEAST_KERNEL, weight[0] / 10))]
    estimate[0] *= kept * weight[0] / estimate[0][kept].sum()
    estimate[1:] = (estimate[1:] - weight[1:, None, None] * estimate[0] / weight[0]) * kept
    radius = np.abs(np.argwhere(kept) - centre).max()
    inner = slice(centre - radius, centre + radius + 1)
    return weight.astype("f4"), (estimate[:, inner, inner] / weight[0]).astype("f4")


def _balanced_draws(generator: np.random.Generator, size: int) -> np.ndarray:
    """(draw, size) with uncorrelated columns of length exactly 1; each run of DRAWS columns is orthogonal."""
    runs = [linalg.qr(generator.standard_normal((tuning.DRAWS,) * 2))[0] for _ in range(0, size, tuning.DRAWS)]
    return np.hstack(runs)[:, :size] * generator.choice((-1, 1), size)
