"""What a campaign of stations measured: the air's temperature between them, and each day's level and intensity."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Callable, NamedTuple

import numpy as np
from scipy import ndimage, special

from ..rasters.grid import Window
from .response import INTERVAL_WIDTH

# Kinds of days that are counted, by their columns' names. Each reaches a limit: with its lowest value, or its highest.
NIGHTS, DAYS = "tropical_nights", "hot_days"
USUAL_LIMITS = {NIGHTS: 20.0, DAYS: 30.0}  # °C
_STEP = 0.02  # °C between the temperatures whose counts are worked out


class Days(NamedTuple):
    """A day's extreme at a place is its level, plus its intensity times the place's mean temperature."""

    levels: np.ndarray  # (day,) °C
    intensities: np.ndarray  # (day,)
    scatter: np.ndarray  # (day,): the standard deviation in °C of the stations around that

    def reaching(self, temperature: np.ndarray, limit: float) -> np.ndarray:
        """The expected number of days at or above `limit`, at places of these mean temperatures. NaN stays NaN."""
        return self._summed(temperature, limit, lambda chance: chance)

    def with_range(self, temperature: np.ndarray, limit: float) -> np.ndarray:
        """That number and the ends of its 95% range (3, ...), from a mean temperature and the ends of its own.

        Days near the limit may fall on either side of it, which widens the range.
        """
        count, *ends = self.reaching(temperature, limit)
        by_chance = INTERVAL_WIDTH * np.sqrt(self._summed(temperature[0], limit, lambda chance: chance * (1 - chance)))
        down, up = (np.hypot(end - count, by_chance) for end in ends)
        return np.stack([count, count - down, count + up]).clip(0, len(self.levels))

    def _summed(self, temperature: np.ndarray, limit: float, term: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Over the days: a `term` of the chance that each reaches the limit."""
        known = temperature[np.isfinite(temperature)]
        if not known.size:
            return np.full(np.shape(temperature), np.nan)
        steps = np.arange(known.min() // _STEP, known.max() // _STEP + 2) * _STEP
        chances = special.ndtr((self.levels + self.intensities * steps[:, None] - limit) / self.scatter)
        return np.interp(temperature, steps, term(chances).sum(1))


@dataclass(frozen=True)
class Campaign:
    """One period's maps, kriged from the stations onto knots. They are NaN far from every station.

    A place's temperature is the kriged one, plus the effect of how its own land cover differs from the kriged shares.
    """

    frame: np.ndarray  # the first knot's row and column, in the middle of that cell, and the cells from knot to knot
    temperature: np.ndarray  # (row, column) °C
    error: np.ndarray  # (row, column): the standard error for one spot, without that of the classes' effects
    shares: np.ndarray  # (class, row, column), as the kernel weighs them
    days: Mapping[str, Days]  # by kind, as far as the readings show them

    @property
    def window(self) -> Window:
        """The cells of the model's grid that its knots span."""
        row, column, spacing = self.frame.tolist()
        return Window(row, column, *((count - 1) * spacing + 1 for count in self.error.shape))

    def on(self, window: Window) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The temperature, its error and the shares in the cells of a window of the model's grid."""
        knots = (np.mgrid[window.slices] - self.frame[:2, None, None]) / self.frame[2]
        maps = [
            ndimage.map_coordinates(each, knots, "f4", 1, cval=np.nan)
            for each in (self.temperature, self.error, *self.shares)
        ]
        return maps[0], maps[1], np.array(maps[2:])

    def arrays(self) -> dict[str, np.ndarray]:
        maps = {name: getattr(self, name) for name in ("frame", "temperature", "error", "shares")}
        return maps | {kind: np.array(days) for kind, days in self.days.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], classes: int) -> Campaign:
        """The inverse of `arrays`. Raises ValueError or KeyError for anything that could crash or hang later."""
        frame = arrays["frame"].astype("i8")
        temperature, error, shares = (arrays[name].astype("f4") for name in ("temperature", "error", "shares"))
        days = {kind: Days(*arrays[kind].astype("f8")) for kind in USUAL_LIMITS if kind in arrays}
        fit = temperature.ndim == 2 and error.shape == temperature.shape and shares.shape == (classes, *error.shape)
        if not (fit and error.size and frame.shape == (3,) and frame[2] > 0):
            raise ValueError("a campaign of the wrong shape")
        sound = [
            each.levels.ndim == 1 and np.isfinite(np.array(each)).all() and (each.scatter > 0).all()
            for each in days.values()
        ]
        if not all(sound) or any((np.abs(each) > 1000).any() for each in (temperature, error, shares)):
            raise ValueError("impossible values in a campaign")
        return cls(frame, temperature, error, shares, days)
