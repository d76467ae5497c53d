"""The rule of support in model files of format 1, which must keep their bounds. No new model uses it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .change import Change
from .support import Support

# Standard errors added beyond the evidence, as parts of the effect or of a typical effect.
AMOUNT_ERROR, PLACE_ERROR, UNSEEN_ERROR = 0.08, 0.05, 0.7


@dataclass(frozen=True)
class ZonalSupport(Support):
    """Amounts are those of single cells, places are square zones, and all periods share their events."""

    places: np.ndarray  # (from, to, zone row, zone column): seen in or near the zone
    zone_size: int  # cells

    def remoteness(self, old: np.ndarray, new: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        zone = tuple(
            (position // self.zone_size).clip(0, count - 1)
            for position, count in zip((rows, columns), self.places.shape[2:])
        )
        return 1.0 - (self.places[(old, new, *zone)] | self.places[(new, old, *zone)])

    def extrapolation_error(self, change: Change, effect: np.ndarray) -> np.ndarray:
        amount = change.conversions.amount
        beyond, elsewhere = self.extrapolation(change)
        per_unit = np.abs(effect) / np.maximum(change.per_cell(amount), 1e-12)
        # Far beyond the evidence, even a small estimate may hide an effect of the usual size.
        usual = change.per_cell(amount * beyond**10 * UNSEEN_ERROR) * self.effect_scale
        own = change.per_cell(amount * np.hypot(AMOUNT_ERROR * beyond, PLACE_ERROR * elsewhere)) * per_unit
        return np.hypot(usual, own)
