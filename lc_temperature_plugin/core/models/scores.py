"""How well a model predicts places that it has not seen."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

FOLDS = 5
LEAST_SKILL = 1e-3
FEW_CELLS = 250  # with 100, weather alone has scored a skill of 0.6; from here on, downdated folds agree with refits
SLOPE_TOLERANCE = 0.25  # a transplant slope further from 1 makes effects wrong by more than most of their intervals


class TransplantScores(NamedTuple):
    """Of held-out differences between neighbourhoods, each (period,); NaN where there are too few."""

    slope: np.ndarray  # of observed on predicted
    slope_error: np.ndarray  # its standard error
    skill: np.ndarray
    rmse: np.ndarray  # °C

    @property
    def miscalibrated(self) -> np.ndarray:
        """Whether the slope is far from 1, and by more than chance."""
        return np.abs(self.slope - 1) > np.maximum(SLOPE_TOLERANCE, 2 * self.slope_error)


@dataclass(frozen=True)
class Scores:
    """Errors on held-out contrasts, each (period, fold). The baseline is the same without land cover."""

    cells: np.ndarray
    squared_error: np.ndarray  # mean, °C²
    absolute_error: np.ndarray  # mean, °C
    baseline_squared_error: np.ndarray
    baseline_absolute_error: np.ndarray
    transplant: TransplantScores | None = None  # format 1 has none

    def pooled(self, errors: np.ndarray) -> np.ndarray:
        """One of the errors over all folds: (period,)."""
        return (errors * self.cells).sum(1) / np.maximum(self.cells.sum(1), 1)

    @property
    def rmse(self) -> np.ndarray:
        return np.sqrt(self.pooled(self.squared_error))

    @property
    def mae(self) -> np.ndarray:
        return self.pooled(self.absolute_error)

    @property
    def period_skill(self) -> np.ndarray:
        return _skill(self.pooled(self.squared_error), self.pooled(self.baseline_squared_error))

    @property
    def fold_skill(self) -> np.ndarray:
        return _skill(self.squared_error, self.baseline_squared_error)

    @property
    def period_skill_sd(self) -> np.ndarray:
        """The standard deviation of each period's skill over the folds."""
        return self.fold_skill.std(1, ddof=1)

    @property
    def period_has_skill(self) -> np.ndarray:
        return self.period_skill > self.period_skill_sd.clip(LEAST_SKILL)

    @property
    def skill(self) -> float:
        return float(self.period_skill.mean())

    @property
    def skill_sd(self) -> float:
        """The standard deviation of the skill over the folds."""
        return float(self.fold_skill.mean(0).std(ddof=1))

    @property
    def has_skill(self) -> bool:
        return self.skill > max(self.skill_sd, LEAST_SKILL)


def _skill(error: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    return np.where(baseline > 1e-12, 1 - error / np.maximum(baseline, 1e-12), 0)
