"""Finding faulty sensors and readings in a table (station, time), by comparing each station with the network."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from .spots import MAD_TO_DEVIATION, Status, robust_deviation

LEAST_READINGS = 10  # to judge a sensor by
# A value is stuck if it repeats so often while the network moves by so many °C, and by three of the sensor's steps.
STUCK_READINGS, STUCK_CHANGE = 5, 2.0
# Each limit is a number of the network's usual deviations, and the least °C. Sites do differ on calm, clear days.
SPIKE = (8.0, 4.0)
WILD = (3.5, 1.0)
SUN_HEATED = (4.0, 0.7)
DRIFTING = (5.0, 0.4)
BLOCKS = 6  # of time, between which a drift shows
# Hours of the day from the network's warmest one, which needs no time zone.
SUNNY_HOURS, DARK_HOURS = np.arange(-5, 2), np.arange(8, 15)


@contextmanager
def empty_means_nan() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        yield


def _limit(rule: tuple[float, float], usual: float) -> float:
    return max(rule[0] * np.nan_to_num(usual), rule[1])


def runs_of(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of equal values starts, and its length."""
    starts = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    return starts, np.diff(starts, append=len(values))


@empty_means_nan()
def screen(table: np.ndarray, hours: np.ndarray | None) -> tuple[list[Status], np.ndarray]:
    """Each station's status, and the °C by which its level is in doubt. Sets faulty readings to NaN."""
    counts = np.isfinite(table).sum(1)
    level = np.nanmedian(table, 0)
    level = np.nanmedian(table - np.nanmedian(table - level, 1, keepdims=True), 0)  # by median polish
    for row in table[:] if table.shape[1] >= STUCK_READINGS else ():
        _blank_stuck(row, level)
    stuck = np.isfinite(table).sum(1) < counts / 2

    anomalies = table - level
    residuals = _unshared(anomalies)
    judged = np.isfinite(table).sum(1) >= LEAST_READINGS
    scatter = np.where(judged, MAD_TO_DEVIATION * np.nanmedian(np.abs(residuals), 1), np.nan)
    sun_heated = _sun_heated(anomalies, level, hours) & judged
    spikes = np.abs(residuals) > _limit(SPIKE, np.nanmedian(scatter)) if judged.any() else np.zeros(table.shape, bool)
    table[spikes] = residuals[spikes] = np.nan
    wild = (scatter > _limit(WILD, np.nanmedian(scatter))) | (judged & (spikes.sum(1) > counts / 4))

    blocks = np.array_split(residuals, min(BLOCKS, table.shape[1]), axis=1)
    means = [np.where(np.isfinite(each).sum(1) >= LEAST_READINGS, np.nanmean(each, 1), np.nan) for each in blocks]
    wander = np.nanstd(means, 0)
    usual = np.nan_to_num(np.nanmedian(wander))
    kinds = Status.STUCK, Status.SUN_HEATED, Status.DRIFTING, Status.WILD, Status.USED
    drifted = (wander > _limit(DRIFTING, usual)) & (wander > scatter / 2)  # a wild sensor's means wander by chance
    found = np.select([stuck, sun_heated, drifted, wild], range(4), 4)
    # A steady drift from a true start shifts the mean by √3 standard deviations.
    return [kinds[index] for index in found], 3**0.5 * np.nan_to_num(wander - 2 * usual).clip(0)


def _unshared(anomalies: np.ndarray) -> np.ndarray:
    """Without each station's usual anomaly, and without its part in the swelling of all contrasts in calm weather."""
    usual = np.nanmedian(anomalies, 1)
    residuals = anomalies - usual[:, None]
    if min(anomalies.shape) < LEAST_READINGS:
        return residuals
    # No one station or reading may shape the swelling, or a fault would explain itself.
    pattern = np.nan_to_num(usual.clip(*np.nanquantile(usual, [0.1, 0.9])) - np.nanmedian(usual))
    present, limited = np.isfinite(residuals), np.nan_to_num(residuals).clip(-SPIKE[1], SPIKE[1])
    for_network = limited.clip(-WILD[1], WILD[1])
    swelling = pattern @ for_network / (pattern**2 @ present + 1e-9)
    swelling -= np.median(swelling)
    parts = limited @ swelling / (present @ swelling**2 + 1e-9)
    # A station's contrast may vanish or double, but one that has none cannot swell.
    most = 2 * (np.abs(usual) + np.abs(pattern).max())
    residuals -= np.outer(parts.clip(-most, most), swelling)
    return residuals - np.nanmedian(residuals, 1, keepdims=True)


def _blank_stuck(row: np.ndarray, level: np.ndarray) -> None:
    at = np.flatnonzero(np.isfinite(row))
    if len(at) < STUCK_READINGS:
        return
    starts, lengths = runs_of(row[at])
    step = min(np.abs(np.diff(row[at][starts])).min(initial=np.inf), 1) if len(starts) > 1 else 0
    moved = np.maximum.reduceat(level[at], starts) - np.minimum.reduceat(level[at], starts)
    row[at[np.repeat((lengths >= STUCK_READINGS) & (moved > max(STUCK_CHANGE, 3 * step)), lengths)]] = np.nan


def _sun_heated(anomalies: np.ndarray, level: np.ndarray, hours: np.ndarray | None) -> np.ndarray:
    """Stations that are far warmer by day than others with nights like theirs."""
    none = np.zeros(len(anomalies), bool)
    if hours is None or len(np.unique(hours)) < 4:
        return none
    warmest = np.nanargmax([np.nanmean(level[hours == hour]) for hour in range(24)])
    day, night = (
        np.nanmean(anomalies[:, np.isin(hours, (warmest + each) % 24)], 1) for each in (SUNNY_HOURS, DARK_HOURS)
    )
    kept = np.isfinite(day + night)
    if kept.sum() < LEAST_READINGS:
        return none
    excess = day - np.nanmedian(day)
    for _ in range(3):  # a line through those that lie near the last one
        near = kept & (np.abs(excess) <= np.quantile(np.abs(excess[kept]), 0.8))
        line = np.linalg.lstsq(np.column_stack([night[near], np.ones(near.sum())]), day[near], rcond=None)[0]
        excess = day - line[0] * night - line[1]
    limit = _limit(SUN_HEATED, float(robust_deviation(excess)))
    return (excess > limit) & (day - night - np.nanmedian(day - night) > SUN_HEATED[1])
