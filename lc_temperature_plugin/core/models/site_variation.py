"""How real sites differ from their class: what each measures today, and how far a new one may stray."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from .change import Change

# Standard errors. docs/accuracy.md gives the real changes that they were checked on.
NEW_LAND_ERROR = (
    0.15  # of an effect: new greenery cooled 0.74 of what established greenery does, new building warmed 1.21
)
MAP_ERROR = 0.1  # of an effect: two maps of the same land differ on about this much of it
LEVER_ERROR = 0.45  # of an effect between end members: brightening cooled up to twice what one date predicts
ANOMALY_ERROR = 0.5  # of an anomaly: it may belong to the land next door, or to the scenes' weather
LEFT_BY_ANOMALY = 0.5  # of the old land's variance, where its anomaly is known
WHOLE = 255  # a stored share of 1
SMALLEST_SITE = 0.01  # km²: smaller ones vary no more than this one, for all that a satellite can tell
SMALL_SITE_EXPONENT = 0.25  # below the sizes that were measured, the scatter grows as area to minus this


@dataclass(frozen=True)
class SiteVariation:
    """One period's. Scatter is the standard deviation in °C, on the ground, of wholly converted sites."""

    scatter: np.ndarray  # (class,): at the first of `sizes`
    sizes: np.ndarray  # (size,) km², ascending
    decay: np.ndarray  # (size,): the scatter at each size, as a part of that at the first
    relative_error: np.ndarray  # (): of an effect, for new land and for errors in the map
    anomaly: np.ndarray  # (row, column): °C above the model, less the surroundings; NaN if unmeasured. May be empty.
    frame: np.ndarray  # of `anomaly`: its corner's row and column, and the model's cells along one of its own
    cover: np.ndarray  # (row, column, class) of the model's cells from that corner: the land that was measured

    @classmethod
    def of_scatter(cls, scatter: np.ndarray, sizes: np.ndarray, decay: np.ndarray, two_dates: bool) -> SiteVariation:
        """Without anomalies. Two dates have seen new land themselves."""
        relative_error = MAP_ERROR if two_dates else np.hypot(MAP_ERROR, NEW_LAND_ERROR)
        none = np.zeros((0, 0), "f2"), np.array([0, 0, 1]), np.zeros((0, 0, len(scatter)), "u1")
        return cls(scatter, sizes, decay, np.array(relative_error), *none)

    def decay_at(self, km2: np.ndarray | float) -> np.ndarray:
        size = np.maximum(km2, min(SMALLEST_SITE, self.sizes[0]))
        below = (self.sizes[0] / np.minimum(size, self.sizes[0])) ** SMALL_SITE_EXPONENT
        return below * np.interp(np.log(size), np.log(self.sizes), self.decay)

    def anomaly_effects(self, change: Change) -> np.ndarray:
        """(cell, class) °C. An anomaly belongs to the land that was measured: it goes with it, and returns with it."""
        if not self.anomaly.size:
            return np.zeros((len(change), 1))
        anomaly = ndimage.map_coordinates(self._maps[0], self._knots(change), order=1, mode="nearest")
        measured = self._measured_shares(change)
        return anomaly[:, None] * (np.minimum(change.after, measured) - np.minimum(change.before, measured))

    def loads(self, change: Change, effect: np.ndarray, levers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Standard deviations in °C of each cell's `effect`: the scatter before any `decay`, and the relative error.

        New land tends to be warmer whichever way it changes, so the second does not cancel between gains and losses.
        It is larger for the conversions that are `levers` (from, to).
        """
        cell, old, new, amount = change.conversions
        left: np.ndarray | float = 1.0
        if self.anomaly.size:
            measured = ndimage.map_coordinates(self._maps[1], self._knots(change), order=0, mode="nearest")
            measured = measured * np.minimum(change.before, self._measured_shares(change)).sum(1)
            left = 1 - (1 - LEFT_BY_ANOMALY) * measured[cell]
        scatter = np.sqrt(self.scatter[new] ** 2 + left * self.scatter[old] ** 2)
        moved, relative_error = amount * (old != new), self.relative_error
        if levers.any():
            part = change.per_cell(moved * levers[old, new]) / np.maximum(change.per_cell(moved), 1e-30)
            relative_error = np.hypot(relative_error, LEVER_ERROR * part)
        return change.per_cell(moved * scatter), relative_error * np.abs(effect)

    @cached_property
    def _maps(self) -> tuple[np.ndarray, np.ndarray]:
        """The anomaly and where it is measured, with a rim that stands for all the land beyond."""
        return np.pad(np.nan_to_num(self.anomaly.astype("f4")), 1), np.pad(np.isfinite(self.anomaly), 1).astype("u1")

    def _measured_shares(self, change: Change) -> np.ndarray:
        places = zip((change.rows, change.columns), self.frame, self.cover.shape)
        return self.cover[tuple((at - corner).clip(0, size - 1) for at, corner, size in places)] / WHOLE

    def _knots(self, change: Change) -> np.ndarray:
        return (np.stack([change.rows, change.columns]) - self.frame[:2, None] + 0.5) / self.frame[2] + 0.5
