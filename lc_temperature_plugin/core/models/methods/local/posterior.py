"""From a learned model to the response that is stored: its coefficients and kernel, with their joint errors."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import linalg

from ...data import TrainingData
from . import tuning
from .basis import CURVES
from .design import Design
from .detail import NO_DETAIL, Detail
from .fronts import FRONT_PATTERNS
from .kernel import Kernel
from .kernel_search import KernelDerivatives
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


def stored_response(
    state: State, inflation: float, data: TrainingData, contrast_error: float, seed: int
) -> tuple[LocalResponse, Kernel]:
    """On the model's grid, without detail. `contrast_error` is the relative standard error of having few scenes."""
    classes, split = len(data.legend), data.subdivision
    design, solution, _ = state
    features, form, draws = design.features, design.form, tuning.DRAWS
    # Parameters that the fit holds fixed add to the errors too.
    derivatives = KernelDerivatives(design, solution.mean, np.arange(len(form.kernel.parameters)))
    step, generator = derivatives.step(solution, derivatives.products(), inflation), np.random.default_rng(seed)
    white = _balanced_draws(generator, len(step.root) + len(solution.mean))
    kernel_errors = white[:, : len(step.root)] @ step.root
    errors = solution.deviations(white[:, len(step.root) :].T).T + kernel_errors @ step.pull
    # The last step may shut the wide bells. So near its best, the fit follows the kernel linearly.
    tables = design.by_kind(np.vstack([solution.mean + step.change @ step.pull, errors]))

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
    fitted = Kernel.of(replace(form.kernel.instrument, subdivision=split), form.kernel.parameters + step.change)
    slopes, (weight, kernel) = table("slope"), _spillover(fitted, kernel_errors)
    corners = features.basis.box.reshape(2, 2) * split + [[0], [split - 1]]
    response = LocalResponse(
        box=np.minimum(corners, (data.model_grid.height - 1, data.model_grid.width - 1)).ravel(),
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
        point_spread=fitted.point_spread.astype("f4") if features.instrument.is_sensor else np.zeros((0, 0), "f4"),
        edge_effects=table("edge")[0, :, 0],
        edge_steepness=np.array(features.instrument.edge_steepness, "f4"),
        relative_error=np.array(
            np.linalg.norm([tuning.FORM_ERROR, contrast_error, tuning.UNLOCATED_ERROR * fitted.unlocated]), "f4"
        ),
        at_bound=np.array(fitted.unlocated),
    )
    return response, fitted


def with_detail(response: LocalResponse, detail: Detail, ranked: np.ndarray) -> LocalResponse:
    """`ranked` are the classes in the order of the detail's."""
    maps = np.zeros((2, response.detail.shape[1], *detail.slopes.shape[1:]), "f4")
    maps[:, ranked[: len(detail.slopes)]] = detail.slopes, detail.errors
    return replace(response, frame=detail.frame, detail=maps)


def _spillover(kernel: Kernel, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Estimates of the part of an effect that leaves its cell on the ground, and of where it lands."""
    whole = Kernel.of(kernel.instrument, kernel.parameters, whole=True)
    maps = np.array([whole.ground, *((nudged.ground - whole.ground) / step for nudged, _, step in whole.nudged())])
    centre = maps.shape[-1] // 2
    maps[:, centre, centre] = 0
    weights, ordered = maps.sum((1, 2)), np.sort(maps[0], axis=None)
    kept = maps[0] >= ordered[np.searchsorted(ordered.cumsum(), min(LEAST_KERNEL, weights[0] / 10))]
    radius = np.abs(np.argwhere(kept) - centre).max()
    maps = (maps * kept)[:, centre - radius : centre + radius + 1, centre - radius : centre + radius + 1]
    landing = maps[0] / maps[0].sum()
    derivatives = (maps[1:] - weights[1:, None, None] * landing) / weights[0]
    estimate = np.concatenate([[landing], np.tensordot(errors, derivatives, 1)])
    return np.append(weights[0], errors @ weights[1:]).astype("f4"), estimate.astype("f4")


def _balanced_draws(generator: np.random.Generator, size: int) -> np.ndarray:
    """(draw, size) with uncorrelated columns of length exactly 1; each run of DRAWS columns is orthogonal."""
    runs = [linalg.qr(generator.standard_normal((tuning.DRAWS,) * 2))[0] for _ in range(0, size, tuning.DRAWS)]
    return np.hstack(runs)[:, :size] * generator.choice((-1, 1), size)
