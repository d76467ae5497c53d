"""A fitted Local effects model, as stored and applied."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy.ndimage import map_coordinates

from ....rasters.grid import Grid
from ...change import Change
from ...response import CellEffects, Response
from ...sensor import LEAST_STEEPNESS, Sensor
from .basis import CURVES, SpatialBasis, share_basis

LARGEST_KERNEL = 1025  # cells along a side
CHUNK = 20_000  # cells
DISPLACED_PART = 0.85  # of an effect: with more away from its cause, a shift is worth a warning
_TYPES = {"box": "i8", "waves": "i8", "pairs": "i8", "at_bound": "?"}


@dataclass(frozen=True)
class LocalResponse(Response):
    """A cell's own effect is the sum over classes and share basis of a coefficient map times the basis's change.

    Arrays with a component axis are estimates.
    """

    kind = "local"

    box: np.ndarray  # of the spatial basis
    waves: np.ndarray
    slopes: np.ndarray  # (component, class, pattern): °C for a whole cell
    curves: np.ndarray  # (component, class, pattern): the first curve, on fewer patterns
    fine_curves: np.ndarray  # (component, class, curve): the others, alike everywhere
    pairs: np.ndarray  # (pair, 2): classes that interact
    interactions: np.ndarray  # (component, pair): °C for the product of their shares
    fronts: np.ndarray  # (component, front, pattern): a front is the hyperbolic tangent of this map
    steps: np.ndarray  # (component, class, front, 2): the slope and first curve that a front multiplies
    frame: np.ndarray  # of the detail: its first knot's row and column, and the cells from knot to knot
    detail: np.ndarray  # (2, class, row, column): °C to add to the slopes, and their standard errors
    detail_draws: np.ndarray  # (error component, class): deals those errors to the components
    weight: np.ndarray  # (component,): the part of the effect that goes through the kernel
    class_spillover: np.ndarray  # (component, class): °C more of a class that do so; zero but in format 1
    point_spread: np.ndarray  # the sensor's; empty if the kernel holds all
    edge_effects: np.ndarray  # (class,)
    edge_steepness: np.ndarray  # ()
    relative_error: np.ndarray  # (): the standard error, as a part of the effect, that all cells share
    at_bound: np.ndarray  # (): see `unlocated`
    kernel: np.ndarray

    @property
    def sensor(self) -> Sensor | None:  # type: ignore[override]
        return (
            Sensor(self.point_spread, self.edge_effects, float(self.edge_steepness)) if self.point_spread.size else None
        )

    @property
    def unlocated(self) -> bool:
        return bool(self.at_bound)

    @property
    def displacement(self) -> tuple[float, float]:
        offsets = np.indices(self.kernel.shape[1:]) - self.kernel.shape[-1] // 2
        return tuple((offsets * self.kernel[0]).sum((1, 2)) * (self.weight[0] > DISPLACED_PART))

    def cell_effects(self, change: Change, errors: bool = True) -> CellEffects:
        components = len(self.weight) if errors else 1
        # With errors, the last component is the `relative_error`.
        own = np.zeros((len(change), components + errors), "f4")
        for _, cells, class_own in self._by_class(change, components):
            own[cells, :components] += class_own
        spillover = own * self.weight[0]
        spillover[:, 1:components] += own[:, :1] * self.weight[1:components]
        if self.class_spillover.any():
            spillover[:, :components] += (change.after - change.before) @ self.class_spillover[:components].T
        direct = np.subtract(own, spillover, out=own)
        for part in (direct, spillover) if errors else ():
            part[:, -1] = self.relative_error * part[:, 0]
        return CellEffects(direct.T, spillover.T)

    def contributions(self, change: Change) -> CellEffects:
        own = np.zeros((self.slopes.shape[1], len(change)), "f4")
        for index, cells, class_own in self._by_class(change, 1):
            own[index, cells] = class_own[:, 0]
        spillover = own * self.weight[0] + ((change.after - change.before) * self.class_spillover[0]).T.astype("f4")
        return CellEffects(own - spillover, spillover)

    def _by_class(self, change: Change, components: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """For each class: cells where it changes, and its own effect (cell, component)."""
        for start in range(0, len(change), CHUNK):
            part = slice(start, start + CHUNK)
            before, after = change.before[part], change.after[part]
            patterns = SpatialBasis(self.box, self.waves).at(change.rows[part], change.columns[part])
            knots = (np.stack([change.rows[part], change.columns[part]]) - self.frame[:2, None]) / self.frame[2]
            sides = self._sides(patterns)[..., :components]
            classes, changed = np.nonzero((before != after).T)
            steps = share_basis(after[changed, classes]) - share_basis(before[changed, classes].astype("f8"))
            steps, bounds = steps.T.astype("f4"), classes.searchsorted(np.arange(before.shape[1] + 1))
            # For the value alone, all classes' slopes cost less than picking each one's cells from the patterns.
            slopes = self.slopes[0] @ patterns.T if components == 1 else None
            middle, broad = (before + after) / 2, patterns[:, : self.curves.shape[-1]].copy()
            for index in np.flatnonzero(np.diff(bounds)).tolist():
                cells, moved = (each[bounds[index] : bounds[index + 1]] for each in (changed, steps))
                if slopes is None:
                    here = patterns if len(cells) == len(patterns) else patterns.take(cells, 0)
                    own = here @ self.slopes[:components, index].T
                else:
                    own = slopes[index].take(cells)[:, None]
                own *= moved[:, :1]
                # The other terms have few regressors each, and share one product.
                terms = [
                    (moved[:, 1:2] * broad.take(cells, 0), self.curves[:, index]),
                    (moved[:, 2:], self.fine_curves[:, index]),
                ]
                if self.detail[1, index, 0, 0]:
                    detail = [
                        map_coordinates(maps, knots[:, cells], order=1, mode="nearest")
                        for maps in self.detail[:, index]
                    ]
                    terms.append((moved[:, :1] * np.transpose(detail), self._detail_components[:, index]))
                # The change in a product is each factor's change times the mean of the other.
                pair, side = np.nonzero(self.pairs == index)
                if len(pair):
                    others = middle.take(cells, 0).take(self.pairs[pair, 1 - side], 1)
                    terms.append((moved[:, :1] * others, self.interactions[:, pair]))
                regressors, coefficients = (np.concatenate(each, 1, dtype="f4") for each in zip(*terms))
                own += regressors @ coefficients[:components].T
                for front, side in enumerate(sides):
                    step = moved[:, :2] @ self.steps[:components, index, front].T
                    own += step * side[cells, :1]
                    own[:, 1:] += step[:, :1] * side[cells, 1:]
                yield index, cells + start, own

    @cached_property
    def _detail_components(self) -> np.ndarray:
        """(component, class, 2): what the detail's value and its standard error are multiplied by."""
        components = np.zeros((*self.slopes.shape[:2], 2), "f4")
        components[0, :, 0], components[1:, :, 1] = 1, self.detail_draws
        return components

    def _sides(self, patterns: np.ndarray) -> np.ndarray:
        """(front, cell, component): which side of each front a cell is on, from -1 to 1."""
        height = patterns[:, : self.fronts.shape[-1]] @ self.fronts.transpose(1, 2, 0)
        # Errors are scaled draws: take them at full size, as a front is far from linear in its position.
        scale = max(len(self.weight) - 1, 1) ** 0.5
        draws = np.tanh(height[..., :1] + scale * height[..., 1:])
        # The expected side: softer than the front itself where its position is in doubt.
        sides = np.tanh(height[..., :1] / np.sqrt(1 + np.pi / 2 * (height[..., 1:] ** 2).sum(-1, keepdims=True)))
        return np.concatenate([sides, (draws - sides) / scale], axis=-1)

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], classes: int, grid: Grid) -> LocalResponse:
        if "spill" in arrays:
            return _Format1Response.from_arrays(_from_format_1(arrays, classes), classes, grid)
        if not all(np.all(np.abs(arrays[field.name].astype("f8")) < 1e9) for field in fields(cls)):
            raise ValueError("impossible values")
        response = cls(**{field.name: arrays[field.name].astype(_TYPES.get(field.name, "f4")) for field in fields(cls)})
        (components,), (waves, _), (_, fronts, front_patterns) = (
            array.shape for array in (response.weight, response.waves, response.fronts)
        )
        (_, _, curve_patterns), (_, side, _) = response.curves.shape, response.kernel.shape
        pairs, blur_side = len(response.pairs), len(response.point_spread)
        expected = {
            "box": (4,),
            "waves": (waves, 2),
            "slopes": (components, classes, waves + 3),
            "curves": (components, classes, curve_patterns),
            "fine_curves": (components, classes, CURVES - 2),
            "pairs": (pairs, 2),
            "interactions": (components, pairs),
            "fronts": (components, fronts, front_patterns),
            "steps": (components, classes, fronts, 2),
            "frame": (3,),
            "detail": (2, classes, *response.detail.shape[-2:]),
            "detail_draws": (components - 1, classes),
            "class_spillover": (components, classes),
            "kernel": (components, side, side),
            "point_spread": (blur_side, blur_side),
            "edge_effects": (classes,),
            "edge_steepness": (),
            "relative_error": (),
            "at_bound": (),
        }
        if any(getattr(response, name).shape != shape for name, shape in expected.items()):
            raise ValueError("arrays of the wrong shape")
        squares_fit = all(each <= LARGEST_KERNEL and each % 2 == 1 for each in (side, blur_side or 1))
        sizes_fit = 1 <= components <= 512 and max(waves, pairs) <= 1024 and fronts <= 16 and squares_fit
        if (
            not (sizes_fit and response.detail.size and response.frame[2] >= 1 and response.edge_steepness > 0)
            or max(curve_patterns, front_patterns) > waves + 3
        ):
            raise ValueError("arrays of an impossible size")
        first, last = response.box[:2], response.box[2:]
        if (first < 0).any() or (last < first).any() or (last >= (grid.height, grid.width)).any():
            raise ValueError("patterns off the grid")
        if ((response.pairs < 0) | (response.pairs >= classes)).any():
            raise ValueError("unknown classes")
        return response


# Format 1 had other names, and neither a sensor nor interactions.
_NEW_NAMES = {
    "bends": "curves",
    "wiggles": "fine_curves",
    "sent": "weight",
    "sent_extra": "class_spillover",
    "spill": "kernel",
}


def _added_in_format_2(components: int, classes: int) -> dict[str, np.ndarray]:
    return {
        "pairs": np.zeros((0, 2)),
        "interactions": np.zeros((components, 0)),
        "point_spread": np.zeros((0, 0)),
        "edge_effects": np.zeros(classes),
        "edge_steepness": np.array(LEAST_STEEPNESS),
        "relative_error": np.array(0.02),
        "at_bound": np.array(False),
    }


def _from_format_1(arrays: Mapping[str, np.ndarray], classes: int) -> dict[str, np.ndarray]:
    renamed = {_NEW_NAMES.get(name, name): values for name, values in arrays.items()}
    return renamed | _added_in_format_2(len(arrays["sent"]), classes)


class _Format1Response(LocalResponse):
    """It is saved as it was read."""

    def arrays(self) -> dict[str, np.ndarray]:
        old_names, added = {new: old for old, new in _NEW_NAMES.items()}, _added_in_format_2(0, 0)
        return {old_names.get(name, name): values for name, values in super().arrays().items() if name not in added}
