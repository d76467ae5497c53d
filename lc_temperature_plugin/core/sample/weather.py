"""Monthly temperatures of the simulated region, with a planted effect of land cover."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from ..climate import periods
from .landscape import CELLS, per_cell, smooth_noise

SEASONS = tuple(name for name, months in periods.SEASONS.items() if months != periods.YEAR)
# °C by which each class (forest, grass, crops, town, water) is warmer than crops, for each season.
PLANTED = np.array(
    [
        [0.3, 0.0, 0.0, 1.0, 1.0],
        [-1.4, -0.4, 0.0, 2.0, -3.0],
        [-2.5, -0.8, 0.0, 3.0, -4.0],
        [-1.0, -0.3, 0.0, 1.6, 0.0],
    ]
)
SPILLOVER, REACH = 0.4, 1.3  # the part of an effect that is spread around its cell, and how far, in cells
_LAPSE = 0.006  # °C per metre


def cover_effect(cover: np.ndarray) -> np.ndarray:
    """°C that a map of class indices adds, (season, row, column)."""
    local = np.array([per_cell(levels[cover]) for levels in PLANTED])
    return (1 - SPILLOVER) * local + SPILLOVER * ndimage.gaussian_filter(local, (0, REACH, REACH))


def monthly_temperature(
    generator: np.random.Generator, cover: np.ndarray, elevation: np.ndarray, warming: float
) -> np.ndarray:
    """°C (month, row, column): the seasons, the terrain, that year's weather, land cover, and sensor noise."""
    effect, terrain = cover_effect(cover), _LAPSE * per_cell(elevation)
    months = []
    for month in range(12):
        seasonal = 15 + warming - 12 * np.cos(2 * np.pi * month / 12)
        weather = (
            generator.normal(0, 0.6)
            + 0.8 * smooth_noise(generator, CELLS, 14)
            + 0.1 * smooth_noise(generator, CELLS, 4)
        )
        months.append(seasonal - terrain + weather + effect[(month + 1) % 12 // 3] + generator.normal(0, 0.25, CELLS))
    return np.array(months)
