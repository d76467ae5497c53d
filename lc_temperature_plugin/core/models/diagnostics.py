"""How far a model can be trusted, and all that must be said about it wherever it is applied."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..text import tr
from .scores import Scores

DISPLACED_CELLS = 0.75  # a smaller shift between two layers is usual


@dataclass(frozen=True)
class Diagnostics:
    periods: tuple[str, ...]
    scores: Scores | None  # None: never validated
    displacements: np.ndarray  # (period, 2): each period's `Response.displacement`
    cell_size: tuple[float, float]  # metres
    background_kept: bool
    residual_error: np.ndarray  # (period,): the °C by which a cell departs from the model; NaN if never measured

    @property
    def period_has_skill(self) -> list[bool]:
        """For each period, whether the skill is above its standard deviation over the folds."""
        return [False] * len(self.periods) if self.scores is None else list(self.scores.period_has_skill)

    @property
    def warnings(self) -> list[str]:
        return [self.veto] if self.veto else self.period_warnings + self.register_warnings

    @property
    def veto(self) -> str:
        """Why none of the model's numbers may be quoted; empty for a model with skill."""
        if self.scores is None:
            return tr("This model has not been validated, so its skill is unknown. Do not quote its numbers.")
        if not self.scores.has_skill:
            return tr(
                "This model has no skill: in places it had not seen, land cover did not help it to predict "
                "temperature. Do not quote its numbers."
            )
        return ""

    @property
    def period_warnings(self) -> list[str]:
        names = ", ".join(name for name, skilled in zip(self.periods, self.period_has_skill) if not skilled)
        message = tr("The model has no skill for {periods}: do not quote those numbers.")
        return [message.format(periods=names)] if names and not self.veto else []

    @property
    def register_warnings(self) -> list[str]:
        found = self.displacements[self.displacements.any(1) & np.array(self.period_has_skill)]
        shift = np.median(found, axis=0) if len(found) else np.zeros(2)
        message = tr(
            "Nearly all of an effect lands about {distance:.2g} km to one side of its cause. Unless wind explains "
            "that, the map and the temperatures are out of register: the totals hold, but the effect maps are shifted."
        )
        distance = np.hypot(*(shift * self.cell_size)) / 1000
        return [message.format(distance=distance)] if np.hypot(*shift) > DISPLACED_CELLS else []
