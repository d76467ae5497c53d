"""Telling a cloudy scene by its temperatures alone."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .calendars import Step

_CLOUD_PART = 0.1
_WIDEST_CLEAR_SPREAD = 35  # °C between the coldest and the warmest tenth of a Landsat scene
_UNKNOWN_SENSOR_MARGIN = 15  # °C, as its scenes may be of the night


def _coldest_ground(latitude: float, step: Step) -> float:
    """A generous lower limit in °C for daytime ground."""
    summer = {6, 7, 8} if latitude > 0 else {12, 1, 2}
    if step.months and set(step.months) <= summer and abs(latitude) < 60:
        return -10
    return -10 - 1.4 * max(abs(latitude) - 25, 0)


def evidently_cloudy(celsius: np.ndarray, steps: Sequence[Step], latitude: float, landsat: bool) -> bool:
    """Whether a tenth of some step in a sample (step, value) is too cold to be ground."""
    for step, values in zip(steps, celsius):
        values = values[(values > -124) & (values < 100)]  # the range of Landsat's product
        if values.size and values.min() < 0:
            cold, warm = np.quantile(values, [_CLOUD_PART, 1 - _CLOUD_PART])
            if cold < _coldest_ground(latitude, step) - (0 if landsat else _UNKNOWN_SENSOR_MARGIN):
                return True
            if landsat and cold < 0 and warm - cold > _WIDEST_CLEAR_SPREAD:
                return True
    return False
