"""Stations that measured at other hours of the day than the rest, where contrasts differ between those hours."""

from __future__ import annotations

import numpy as np

from .screening import LEAST_READINGS, empty_means_nan

MOST_LEAN = 0.3  # on a clock face of radius 1: as for a station that lacks six hours in a row
HARMLESS = 0.1  # °C by which such hours may move a station's mean: less than its site's own error
LEAST_WITNESSES = 5  # stations with the usual hours, to show that
_CLOCK = np.exp(2j * np.pi * np.arange(24) / 24)


@empty_means_nan()
def of_other_hours(table: np.ndarray, hours: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """From (station, time), each time's hour, and each station's part of the network."""
    counts = np.column_stack([np.isfinite(table[:, hours == hour]).sum(1) for hour in range(24)])
    judged, found = (parts >= 0) & (counts.sum(1) >= LEAST_READINGS), np.zeros(len(table), bool)
    for part in np.unique(parts[judged]):
        own = np.flatnonzero(judged & (parts == part))
        usual = np.sort(counts[own], axis=0)[-LEAST_WITNESSES:][0]  # the hours that enough stations have
        excess = counts[own] / counts[own].sum(1, keepdims=True) - usual / usual.sum()
        leans = np.abs(excess @ _CLOCK) > MOST_LEAN
        leaning, witnesses = own[leans], own[~leans]
        if len(witnesses) < LEAST_WITNESSES:
            found[leaning] = True
        elif len(leaning):
            moved = np.std(_daily_cycles(table[witnesses], hours) @ excess[leans].T, axis=0)
            unwitnessed = ~counts[witnesses].any(0)
            found[leaning] = (moved > HARMLESS) | counts[leaning][:, unwitnessed].any(1)
    return found


def _daily_cycles(table: np.ndarray, hours: np.ndarray) -> np.ndarray:
    """(station, hour): how each station's difference from the others varies through the day."""
    anomalies = table - np.nanmean(table, 0)
    for axis in 1, 0, 1:  # so that gaps do not move a time's level
        anomalies -= np.nanmean(anomalies, axis, keepdims=True)
    return np.nan_to_num(np.column_stack([np.nanmean(anomalies[:, hours == hour], 1) for hour in range(24)]))
