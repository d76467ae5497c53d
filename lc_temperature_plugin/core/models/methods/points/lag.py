"""A moving sensor's lag. It shows the land that it has just passed, which would pass for a wider reach."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import signal

from ....algebra import one_thread_for_algebra
from ....progress import Progress
from .noise import Covariances
from .places import Places
from .prior import Prior
from .spots import Pooled, Track, averaging

LAGS = 10.0 * 2 ** (np.arange(10) / 2)  # m of riding, up to the 230 that a slow logger on a car takes
LEAST_GAIN = 3.0  # log evidence that the best of them hardly reaches by chance


@one_thread_for_algebra()
def with_lag(
    pooled: Pooled, track: Track, shares: np.ndarray, prior: Prior, progress: Progress
) -> tuple[Places, float]:
    """Places with the land cover as the sensor felt it, and its likeliest lag in metres. `shares` are by spot."""
    places, none = pooled.places, np.zeros(len(pooled.places), bool)
    covariances = Covariances(places, none)
    setting = next(iter(covariances.likely(prior, progress)))
    best, most = (places, 0.0), covariances.pilot(setting, prior)[0] + LEAST_GAIN
    for lag in LAGS:
        progress.check()
        lagged = replace(places, shares=_lagged(pooled, track, shares, lag))
        if (evidence := covariances.pilot(setting, prior, lagged.columns)[0]) > most:
            best, most = (lagged, float(lag)), evidence
    return best


def _lagged(pooled: Pooled, track: Track, shares: np.ndarray, lag: float) -> np.ndarray:
    """(place, reach, class): each ride's shares through a first-order filter, averaged as its readings are."""
    place, flat = pooled.place_of[track.spots], shares.reshape(len(shares), -1)
    weights = np.where(place >= 0, track.weights, 0)
    mean = averaging(place.clip(0), weights).tocsc()
    total = np.zeros((len(pooled.places), flat.shape[1]))
    for start, end, step in zip(track.starts, [*track.starts[1:], len(place)], track.steps):
        kept, passed = lag / (lag + step), flat[track.spots[start:end]]
        total += mean[:, start:end] @ signal.lfilter([1 - kept], [1, -kept], passed, 0, kept * passed[:1])[0]
    return total.reshape(pooled.places.shares.shape)
