"""From a posterior to the response that is stored: one slope for each class, and a wide kernel."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from ....rasters.grid import Grid
from ...change import Change
from ...response import CellEffects, Response
from ..local.kernel import Instrument, Kernel
from ..local.response import LARGEST_KERNEL
from . import tuning
from .fit import PointFit
from .prior import covariance_root

_MOST_COMPONENTS = 512  # that a file may hold: a fit has about one for each class
_HEDGE = 0.2  # of the effects' variance: keeps the kernel near its plain mean where no effect is clear


class Factors(NamedTuple):
    """Estimates whose product, to first order, is each class's effect through each bell."""

    effects: np.ndarray  # (component, class) °C
    weights: np.ndarray  # (component, reach)


def factors_of(fit: PointFit) -> Factors:
    """Wider kernels go with larger effects, so each kernel counts by the size of the effects that it finds."""
    found, common = fit.posterior, fit.places.shares.mean((0, 1))
    centring = np.eye(len(common)) - common  # only differences between classes mean anything
    first, second = found.first @ centring.T, centring @ found.second @ centring.T
    effects = first.sum(0)
    spread = second.sum(0) - np.outer(effects, effects)
    hedge = _HEDGE * common @ spread.diagonal() + 1e-12
    along = common * effects / (common @ effects**2 + hedge)
    weights = ((first @ along + (1 - along @ effects) * found.probabilities) @ found.weights).clip(0)
    weights /= weights.sum()

    departures = found.weights - weights
    sizes = np.einsum("k,dkl,l->d", along, second, along) + (1 - along @ effects) * found.probabilities
    misfits = _misfits(weights, fit.places.reaches)
    shapes = tuning.SKEW**2 * departures.T @ (sizes[:, None] * departures) + misfits.T @ misfits
    # The modes that most change how much of an effect lies within each distance.
    within = np.tri(len(weights))
    modes = np.linalg.eigh(within @ shapes @ within.T)[1][:, :0:-1][:, : tuning.KERNEL_MODES]
    onto, back = modes.T @ within, np.linalg.solve(within, modes).T
    cross = onto @ departures.T @ (second @ along - np.outer(first @ along, effects))
    root = covariance_root(np.block([[spread, cross.T], [cross, onto @ shapes @ onto.T]]))[:-1]
    return Factors(np.vstack([effects, root[:, : len(effects)]]), np.vstack([weights, root[:, len(effects) :] @ back]))


def _misfits(weights: np.ndarray, reaches: np.ndarray) -> np.ndarray:
    """(error, reach): how the weights would change with longer reaches, and with a faint tail."""
    moved = np.append(weights[:-1] * tuning.REACH_ERROR / np.diff(np.log(reaches)), 0)
    tail = np.exp(-2 * np.log(reaches / tuning.TAIL_REACH) ** 2)
    return np.array([np.roll(moved, 1) - moved, tuning.TAIL_ERROR * (tail / tail.sum() - weights)])


def _kernel(weights: np.ndarray, reaches: np.ndarray, grid: Grid) -> np.ndarray:
    height, width = grid.cell_size
    cell = math.sqrt(height * width)
    instrument = Instrument(cell, height / cell, None, is_sensor=False, is_air=True)
    radius = math.ceil(tuning.BELL_RADIUS * reaches[-1] / min(height, width))
    bells = [Kernel(instrument, np.array([reach / cell, 0, 0]), (radius, 0)).point_spread for reach in reaches]
    kernel = np.tensordot(weights, np.array(bells), 1)
    distances = np.hypot(*(np.indices(kernel.shape[1:]) - radius) * np.array([height, width])[:, None, None]) // cell
    rings = np.bincount(distances.astype(int).ravel(), kernel[0].ravel())
    kept = distances <= np.searchsorted(rings.cumsum(), 1 - tuning.LEAST_KERNEL)
    kernel *= kept / kernel[0][kept].sum()
    margin = np.argwhere(kept).min()
    return kernel[:, margin : len(kept) - margin, margin : len(kept) - margin]


@dataclass(frozen=True)
class PointResponse(Response):
    """Each class has one slope, alike everywhere. The kernel holds all of the effect, even what stays in its cell."""

    kind = "points"

    slopes: np.ndarray  # (component, class): an estimate of the °C for a whole cell
    relative_error: np.ndarray  # (): the standard error, as a part of the effect, that all cells share
    kernel: np.ndarray

    @classmethod
    def of(cls, factors: Factors, reaches: np.ndarray, grid: Grid) -> PointResponse:
        """`reaches` (reach,) are the bells' standard deviations in metres."""
        arrays = factors.effects, tuning.FORM_ERROR, _kernel(factors.weights, reaches, grid)
        return cls(*(np.asarray(each, "f4") for each in arrays))

    def cell_effects(self, change: Change, errors: bool = True) -> CellEffects:
        slopes = self.slopes[:1]
        if errors:
            slopes = np.vstack([self.slopes, self.relative_error * slopes])
        effects = slopes @ (change.after - change.before).T.astype("f4")
        return CellEffects(np.zeros_like(effects), effects)

    def contributions(self, change: Change) -> CellEffects:
        parts = ((change.after - change.before) * self.slopes[0]).T.astype("f4")
        return CellEffects(np.zeros_like(parts), parts)

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], classes: int, grid: Grid) -> PointResponse:
        if not all(np.all(np.abs(arrays[field.name].astype("f8")) < 1e9) for field in fields(cls)):
            raise ValueError("impossible values")
        response = cls(*(arrays[field.name].astype("f4") for field in fields(cls)))
        components, side, width = response.kernel.shape
        if response.slopes.shape != (components, classes) or width != side or response.relative_error.shape:
            raise ValueError("arrays of the wrong shape")
        if not (1 <= components <= _MOST_COMPONENTS and side <= LARGEST_KERNEL and side % 2):
            raise ValueError("arrays of an impossible size")
        return response


def part_within(weights: np.ndarray, reaches: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """(..., radius): the part of a place's response that is due to the land within each radius in metres."""
    return weights @ -np.expm1(-0.5 * (radii / reaches[:, None]) ** 2)


def half_distance(weights: np.ndarray, reaches: np.ndarray) -> float:
    """The metres within which half of it arises, from the `weights` (reach,) of bells with `reaches` in metres."""
    radii = np.geomspace(reaches[0] / 2, 2 * reaches[-1], 200)
    return float(np.interp(0.5, part_within(weights, reaches, radii), radii))
