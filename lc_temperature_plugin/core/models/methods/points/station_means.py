"""Each station's mean over all times, whatever its gaps."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from .screening import empty_means_nan

INTENSITY_SPREAD = 0.5  # the prior's standard deviation: contrasts all but vanish in wind, and double on calm nights
LEAST_INTENSITY = 0.1  # so that a station that saw only such times keeps a finite mean
MOST_ROUNDS, SETTLED = 20, 0.002  # of fitting the intensities and the stations in turn, until they move so many °C


@empty_means_nan()
def station_means(table: np.ndarray, sound: np.ndarray, days: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each station's mean, its standard error, and the part of the network that it is in, from (station, time).

    A reading is its time's level, plus its station's offset times the time's intensity. Without gaps, that gives plain
    means. Parts that never measure at the same time have levels of their own. -1 is no part.
    """
    present = np.isfinite(table) & sound[:, None]
    present &= present.sum(0) > 1
    linked, sizes, filled = present.any(1), present.sum(0), np.where(present, table, 0)
    parts, offsets, intensity = np.full(len(table), -1), np.zeros(len(table)), np.ones(table.shape[1])
    if table.shape[1] == 1:
        parts[linked], offsets = 0, filled[:, 0] - filled.sum() / max(sizes[0], 1)
    elif linked.any():
        links = sparse.bmat([[None, sparse.csr_matrix(present)], [sparse.csr_matrix(present.shape[::-1]), None]])
        of_stations, of_times = np.split(csgraph.connected_components(links, directed=False)[1], [len(table)])
        parts[linked] = np.unique(of_stations[linked], return_inverse=True)[1]
        offsets, intensity = _offsets(present, filled, of_times)
    level = (filled.sum(0) - intensity * (offsets @ present)) / sizes
    anomalies = table - level
    seen = np.nan_to_num(np.nanmean(np.where(np.isfinite(anomalies), intensity, np.nan), 1), nan=1)
    starts = np.flatnonzero(np.diff(days, prepend=np.nan) != 0)
    # Readings of one day share its weather, so days count and not readings.
    independent = np.logical_or.reduceat(present, starts, axis=1).sum(1).clip(1) if len(starts) else 1
    scatter = np.nan_to_num(np.nanstd(anomalies, 1))
    scatter = np.maximum(scatter, np.median(scatter))
    return np.nanmean(anomalies, 1) / seen + np.nanmean(level), scatter / np.sqrt(independent) / seen, parts


def _offsets(present: np.ndarray, filled: np.ndarray, part: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By station, and the intensity by time. Its mean is 1 over the times of each `part`."""
    sizes, weights = present.sum(0).clip(1), present.astype("f8")
    departures = filled - weights * (filled.sum(0) / sizes)
    totals, intensity = departures.sum(1), np.ones(len(sizes))

    def solved() -> np.ndarray:
        scaled = weights * np.sqrt(intensity / sizes)
        return np.linalg.solve(np.diag(weights @ intensity + 1e-6) - scaled @ scaled.T, totals)

    offsets, has_gaps = solved(), not present[np.ix_(present.any(1), present.any(0))].all()
    for _ in range(MOST_ROUNDS * has_gaps):
        products, squares = offsets @ departures, offsets**2 @ weights - (offsets @ weights) ** 2 / sizes
        unexplained = np.vdot(departures, departures) - intensity @ (2 * products - intensity * squares)
        prior = max(unexplained / weights.sum(), 1e-6) / INTENSITY_SPREAD**2
        intensity = ((products + prior) / (squares + prior)).clip(LEAST_INTENSITY)
        intensity /= (np.bincount(part, intensity) / np.bincount(part).clip(1))[part]
        earlier, offsets = offsets, solved()
        if np.abs(offsets - earlier).max() < SETTLED:
            break
    return offsets, intensity
