"""A fitted Local effects model, as stored and applied."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields

import numpy as np
from scipy.ndimage import map_coordinates

from ....rasters.grid import Grid
from ...change import Change
from ...response import CellEffects, Response
from .basis import CURVES, Patterns, curves

# The standard error, as a part of the effect, for what the model's form leaves out.
FORM_ERROR = 0.02
DISPLACED_PART = 0.85
CHUNK = 20_000  # cells


@dataclass(frozen=True)
class LocalResponse(Response):
    """A cell's own effect is the sum over classes and curves of a coefficient map times the curve's change.

    Arrays with a member axis are ensembles.
    """

    kind = "local"

    box: np.ndarray  # of the patterns
    waves: np.ndarray
    frame: np.ndarray  # of the detail: its first knot's row and column, and the cells from knot to knot
    detail: np.ndarray  # (2, class, row, column): °C to add to the slopes, and their standard errors
    detail_draws: np.ndarray  # (error component, class): deals those errors to the components
    slopes: np.ndarray  # (member, class, pattern): °C for a whole cell
    bends: np.ndarray  # (member, class, pattern): the first bend, on fewer patterns
    wiggles: np.ndarray  # (member, class, curve): the other bends, alike everywhere
    fronts: np.ndarray  # (member, front, pattern): a front is the hyperbolic tangent of this map
    steps: np.ndarray  # (member, class, front, 2): the slope and first bend that a front multiplies
    sent: np.ndarray  # (member,): the part of the effect that is spread
    sent_extra: np.ndarray  # (member, class): °C more that a class spreads, and keeps less
    kernel: np.ndarray

    @property
    def displacement(self) -> tuple[float, float]:
        offsets = np.indices(self.kernel.shape[1:]) - self.kernel.shape[-1] // 2
        return tuple((offsets * self.kernel[0]).sum((1, 2)) * (self.sent[0] > DISPLACED_PART))

    def cell_effects(self, change: Change, errors: bool = True) -> CellEffects:
        members = len(self.sent) if errors else 1
        local, extra = np.zeros((2, len(change), members), "f4")
        for _, cells, class_local, class_extra in self._by_class(change, members):
            local[cells] += class_local
            extra[cells] += class_extra
        sent = local * self.sent[0] + extra
        sent[:, 1:] += local[:, :1] * self.sent[1:members]
        kept = local - sent
        if errors:
            kept, sent = (np.hstack([part, FORM_ERROR * part[:, :1]]) for part in (kept, sent))
        return CellEffects(kept.T, sent.T)

    def contributions(self, change: Change) -> CellEffects:
        kept, sent = np.zeros((2, self.slopes.shape[1], len(change)), "f4")
        for index, cells, local, extra in self._by_class(change, 1):
            sent[index, cells] = (local * self.sent[0] + extra)[:, 0]
            kept[index, cells] = local[:, 0] - sent[index, cells]
        return CellEffects(kept, sent)

    def _by_class(self, change: Change, members: int) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
        """For each class: cells where it changes, and its own effect and extra spread there, (cell, member)."""
        for start in range(0, len(change), CHUNK):
            part = slice(start, start + CHUNK)
            before, after = change.before[part], change.after[part]
            patterns = Patterns(self.box, self.waves).at(change.rows[part], change.columns[part])
            knots = (np.stack([change.rows[part], change.columns[part]]) - self.frame[:2, None]) / self.frame[2]
            sides = self._sides(patterns)[..., :members]
            for index in map(int, np.flatnonzero((before != after).any(0))):
                cells = np.flatnonzero(before[:, index] != after[:, index])
                moved = (curves(after[cells, index]) - curves(before[cells, index].astype("f8"))).T.astype("f4")
                here = patterns[cells]
                local = here @ self.slopes[:members, index].T
                if self.detail[1, index, 0, 0]:
                    value, error = (
                        map_coordinates(maps, knots[:, cells], order=1, mode="nearest")
                        for maps in self.detail[:, index]
                    )
                    local[:, 0] += value
                    local[:, 1:] += error[:, None] * self.detail_draws[: members - 1, index]
                local *= moved[:, :1]
                local += moved[:, 1:2] * (here[:, : self.bends.shape[-1]] @ self.bends[:members, index].T)
                local += moved[:, 2:] @ self.wiggles[:members, index].T
                for front, side in enumerate(sides):
                    step = moved[:, :2] @ self.steps[:members, index, front].T
                    local += step * side[cells, :1]
                    local[:, 1:] += step[:, :1] * side[cells, 1:]
                yield index, cells + start, local, moved[:, :1] * self.sent_extra[:members, index]

    def _sides(self, patterns: np.ndarray) -> np.ndarray:
        """(front, cell, member): which side of each front a cell is on, from -1 to 1."""
        height = patterns[:, : self.fronts.shape[-1]] @ self.fronts.transpose(1, 2, 0)
        # Errors are scaled draws: take them at full size, as a front is far from linear in its position.
        scale = max(len(self.sent) - 1, 1) ** 0.5
        draws = np.tanh(height[..., :1] + scale * height[..., 1:])
        # The expected side: softer than the front itself where its position is in doubt.
        sides = np.tanh(height[..., :1] / np.sqrt(1 + np.pi / 2 * (height[..., 1:] ** 2).sum(-1, keepdims=True)))
        return np.concatenate([sides, (draws - sides) / scale], axis=-1)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"spill" if name == "kernel" else name: values for name, values in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], classes: int, grid: Grid) -> LocalResponse:
        arrays = {**arrays, "kernel": arrays["spill"]}
        kinds = {"box": "i8", "waves": "i8"}
        if not all(np.all(np.abs(arrays[field.name].astype("f8")) < 1e9) for field in fields(cls)):
            raise ValueError("impossible values")
        response = cls(**{field.name: arrays[field.name].astype(kinds.get(field.name, "f4")) for field in fields(cls)})
        (members,), (waves, _), (_, fronts, front_patterns) = (
            array.shape for array in (response.sent, response.waves, response.fronts)
        )
        (_, _, bend_patterns), (_, side, _) = response.bends.shape, response.kernel.shape
        expected = {
            "box": (4,),
            "waves": (waves, 2),
            "frame": (3,),
            "detail": (2, classes, *response.detail.shape[-2:]),
            "detail_draws": (members - 1, classes),
            "slopes": (members, classes, waves + 3),
            "bends": (members, classes, bend_patterns),
            "wiggles": (members, classes, CURVES - 2),
            "fronts": (members, fronts, front_patterns),
            "steps": (members, classes, fronts, 2),
            "sent_extra": (members, classes),
            "kernel": (members, side, side),
        }
        if any(getattr(response, name).shape != shape for name, shape in expected.items()):
            raise ValueError("arrays of the wrong shape")
        sizes_fit = 1 <= members <= 512 and waves <= 1024 and fronts <= 16 and side <= 129 and side % 2 == 1
        if (
            not (sizes_fit and response.detail.size and response.frame[2] >= 1)
            or max(bend_patterns, front_patterns) > waves + 3
        ):
            raise ValueError("arrays of an impossible size")
        first, last = response.box[:2], response.box[2:]
        if (first < 0).any() or (last < first).any() or (last >= (grid.height, grid.width)).any():
            raise ValueError("patterns off the grid")
        return response
