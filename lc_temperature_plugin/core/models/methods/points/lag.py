"""A moving sensor's delay. It shows the land that it has just passed, which would pass for a wider reach."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import signal

from ....algebra import one_thread_for_algebra
from ....progress import Progress
from ....text import tr
from .noise import Covariances
from .places import Places
from .prior import Prior
from .spots import Pooled, Track, averaging

LAGS = 10.0 * 2 ** (np.arange(15) / 2)  # m of riding, up to the 1,280 of a slow logger on a car
SHIFTS = np.outer([1, -1], 40.0 * 1.3 ** np.arange(12)).ravel()  # m, up to 700: a minute or two between two clocks
LEAST_GAIN = 6.0  # log evidence. The best of so many reaches 3 by chance in a quarter of campaigns without an effect.


class Delay(NamedTuple):
    """In metres of riding."""

    lag: float = 0  # of a first-order filter
    shift: float = 0  # by which the readings are of earlier places, as when the logger's clock is ahead of the GPS's

    def notes(self, period: str) -> list[str]:
        lag = tr("The sensor lags by about {metres:.0f} m of the ride ({period}). That was allowed for.")
        if self.lag == LAGS[-1]:
            lag = tr("The sensor lags by {metres:.0f} m of the ride or more ({period}). Effects may be too small.")
        shift = tr(
            "The readings fit the land about {metres:.0f} m along the ride from their positions ({period}). That was "
            "allowed for, but check the logger's clock against the GPS's."
        )
        return [text.format(metres=abs(metres), period=period) for text, metres in zip((lag, shift), self) if metres]


@one_thread_for_algebra()
def with_delay(
    pooled: Pooled, track: Track, shares: np.ndarray, prior: Prior, progress: Progress
) -> tuple[Places, Delay]:
    """Places with the land cover as the sensor felt it, and its likeliest delay. `shares` are by spot."""
    places, none = pooled.places, np.zeros(len(pooled.places), bool)
    covariances = Covariances(places, none)
    setting = next(iter(covariances.likely(prior, progress)))

    def delayed(delay: Delay) -> Places:
        return replace(places, shares=_delayed(pooled, track, shares, delay)) if any(delay) else places

    @cache
    def score(delay: Delay) -> float:
        progress.check()
        return covariances.pilot(setting, prior, delayed(delay).columns)[0] - LEAST_GAIN * np.count_nonzero(delay)

    best = max([Delay(), *map(Delay, LAGS), *(Delay(0, shift) for shift in SHIFTS)], key=score)
    if any(best):  # each can pass for a part of the other
        best = max((best._replace(lag=lag) for lag in (0, *LAGS)), key=score)
        best = max((best._replace(shift=shift) for shift in (0, *SHIFTS)), key=score)
    return delayed(best), best


def _delayed(pooled: Pooled, track: Track, shares: np.ndarray, delay: Delay) -> np.ndarray:
    """(place, reach, class): each ride's shares, shifted and filtered, and then averaged as its readings are."""
    place, flat = pooled.place_of[track.spots], shares.reshape(len(shares), -1)
    weights = np.where(place >= 0, track.weights, 0)
    mean = averaging(place.clip(0), weights).tocsc()
    total = np.zeros((len(pooled.places), flat.shape[1]))
    for start, end, step in zip(track.starts, [*track.starts[1:], len(place)], track.steps):
        felt = (np.arange(start, end) - round(delay.shift / max(step, 1e-3))).clip(start, end - 1)
        kept, passed = delay.lag / (delay.lag + step + 1e-9), flat[track.spots[felt]]
        total += mean[:, start:end] @ signal.lfilter([1 - kept], [1, -kept], passed, 0, kept * passed[:1])[0]
    return total.reshape(pooled.places.shares.shape)
