"""A week of air temperatures from loggers around the simulated town, with a planted effect and three faulty sensors."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .landscape import CENTRE, PIXEL, SHAPE, WATER, Landscape, smooth_noise

COUNT, DAYS, STEP = 90, 7, 2  # loggers, and hours between their readings
# °C by which each class (forest, grass, crops, town, water) is warmer than crops: at 03:00, and at 15:00.
PLANTED = np.array([[0.3, -0.3, 0.0, 3.0, 1.0], [-1.5, -0.3, 0.0, 1.0, -1.5]])
REACHES = (60.0, 250.0)  # m: each of these bells carries half of an effect
STUCK, WILD, SUN_HEATED = range(3)  # the first loggers
_LAPSE = 0.006  # °C per metre
_SPREAD = 5.0  # km around the town's centre


class LoggerReadings(NamedTuple):
    pixels: np.ndarray  # (logger, 2): rows and columns
    times: list[str]
    values: np.ndarray  # (logger, time) °C; NaN in gaps


def logger_readings(generator: np.random.Generator, land: Landscape) -> LoggerReadings:
    south, east = (np.indices(SHAPE) + 0.5) * PIXEL / 1000
    nearness = np.exp(-((east - CENTRE[0]) ** 2 + (south - CENTRE[1]) ** 2) / (2 * _SPREAD**2)) * (land.later != WATER)
    # Rare classes get their share of loggers, as in a well-planned network.
    chance = (nearness / np.bincount(land.later.ravel(), nearness.ravel()).clip(1)[land.later] ** 0.5).ravel()
    at = np.unravel_index(generator.choice(chance.size, COUNT, replace=False, p=chance / chance.sum()), SHAPE)
    night, day = (
        np.mean([ndimage.gaussian_filter(levels[land.later], reach / PIXEL)[at] for reach in REACHES], 0)[:, None]
        for levels in PLANTED
    )
    hours = np.arange(1, 24 * DAYS, STEP)
    sun = (1 - np.cos(2 * np.pi * (hours - 3) / 24)) / 2
    weather = 14 + 11 * sun + np.interp(hours, np.arange(DAYS + 1) * 24, generator.normal(0, 2, DAYS + 1))
    own = 0.3 * smooth_noise(generator, SHAPE, 4000 / PIXEL)[at] + generator.normal(0, 0.12, COUNT)
    values = weather + night + (day - night) * sun + (own - _LAPSE * land.elevation[at])[:, None]
    values += generator.normal(0, 0.25, values.shape)
    values[STUCK, 10:] = values[STUCK, 10]
    values[WILD] += generator.normal(0, 4, len(hours))
    values[SUN_HEATED] += 4 * sun**3
    for row in values[10:30]:  # batteries run out
        row[generator.integers(len(hours) // 3, len(hours)) :] = np.nan
    times = [f"2020-07-{1 + hour // 24:02} {hour % 24:02}:00" for hour in hours]
    return LoggerReadings(np.column_stack(at), times, values.round(2))
