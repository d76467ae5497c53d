"""The simulated region: its land, its temperatures with their planted effects, and its loggers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage, spatial

from ..climate import periods

PIXEL, PIXELS_PER_CELL = 50, 10  # metres; a temperature cell is 500 m wide
CELLS = (72, 96)
SHAPE = (CELLS[0] * PIXELS_PER_CELL, CELLS[1] * PIXELS_PER_CELL)
FOREST, GRASS, CROPS, TOWN, WATER = range(5)
# Places, in km east and south of the north-west corner.
CENTRE = (28.0, 19.0)
_VILLAGES = ((9.0, 15.0), (41.0, 28.5), (21.0, 31.0), (38.0, 8.0), (23.0, 7.0))
_LAKE = (12.0, 25.0)
_PARCELS = 7000
SEASONS = tuple(name for name, months in periods.SEASONS.items() if months != periods.YEAR)
# °C by which each class (forest, grass, crops, town, water) is warmer than crops, for each season.
PLANTED = np.array(
    [[0.3, 0.0, 0.0, 1.0, 1.0], [-1.4, -0.4, 0.0, 2.0, -3.0], [-2.5, -0.8, 0.0, 3.0, -4.0], [-1.0, -0.3, 0.0, 1.6, 0.0]]
)
SPILLOVER, REACH = 0.4, 1.3  # the part of an effect that is spread around its cell, and how far, in cells
_LAPSE = 0.006  # °C per metre
COUNT, DAYS, STEP = 90, 7, 2  # loggers, and hours between their readings
# °C by which each class (forest, grass, crops, town, water) is warmer than crops: at 03:00, and at 15:00.
PLANTED_IN_AIR = np.array([[0.3, -0.3, 0.0, 3.0, 1.0], [-1.5, -0.3, 0.0, 1.0, -1.5]])
REACHES = (60.0, 250.0)  # m: each of these bells carries half of an effect
STUCK, WILD, SUN_HEATED = range(3)  # the first loggers
_SPREAD = 5.0  # km around the town's centre


@dataclass(frozen=True)
class Landscape:
    """Maps of SHAPE. Cover maps hold class indices."""

    earlier: np.ndarray
    later: np.ndarray
    projected: np.ndarray
    elevation: np.ndarray  # metres
    density: np.ndarray  # of settlement, from 0 to 1


def smooth_noise(generator: np.random.Generator, shape: tuple[int, ...], scale: float) -> np.ndarray:
    """A random field with mean 0 and spread 1, whose features are about `scale` cells wide."""
    spectrum = ndimage.fourier_gaussian(np.fft.rfft2(generator.standard_normal(shape)), scale, n=shape[1])
    field = np.fft.irfft2(spectrum, shape)
    return (field - field.mean()) / field.std()


def draw_landscape(generator: np.random.Generator) -> Landscape:
    def noise(km: float) -> np.ndarray:
        return smooth_noise(generator, SHAPE, km * 1000 / PIXEL)

    def distance(place: tuple[float, float], stretch: float = 1) -> np.ndarray:
        return np.hypot((east - place[0]) / stretch, south - place[1])

    south, east = (np.indices(SHAPE) + 0.5) * PIXEL / 1000
    valley = _LAKE[1] - 0.27 * (east - _LAKE[0]) + 1.2 * np.sin((east - _LAKE[0]) / 3.1)
    from_river = np.abs(south - valley + 0.22 * noise(0.5))
    shore = distance(_LAKE, 1.7) + 0.3 * noise(0.7) + 0.08 * noise(0.2) - 2.4
    water = (shore < 0) | (from_river < 0.09)
    upland = np.tanh(np.minimum(from_river, np.maximum(shore, 0)) / 11)
    elevation = 80 + upland**2 * (330 + 60 * noise(2.5) + 25 * noise(0.8))

    # Land is used, and changes hands, by the parcel.
    seeds = generator.integers(0, SHAPE, (_PARCELS, 2))
    pixels = np.indices(SHAPE).reshape(2, -1).T
    turn = np.array([[0.94, 0.34], [-0.34, 0.94]])
    parcel = spatial.cKDTree(seeds @ turn).query(pixels @ turn, p=np.inf)[1].reshape(SHAPE)

    def by_parcel(field: np.ndarray, scatter: float) -> np.ndarray:
        return (field[seeds[:, 0], seeds[:, 1]] + scatter * generator.standard_normal(_PARCELS))[parcel]

    wooded = by_parcel(2.8 * upland + 0.45 * noise(1.2) + 0.25 * noise(0.4), 0.15)
    grazed = by_parcel(0.5 * noise(1) + 1.5 * np.exp(-from_river) + upland, 0.6)
    rural = np.select([wooded > 2.05, grazed > 1.1], [FOREST, GRASS], CROPS)

    density = np.max([np.exp(-distance(CENTRE, 1.25) / 3), *(0.8 * np.exp(-distance(at)) for at in _VILLAGES)], 0)
    roads = np.zeros(SHAPE, bool)
    for village in _VILLAGES:
        along = np.subtract(village, CENTRE)
        offset = np.stack([east - CENTRE[0], south - CENTRE[1]], -1)
        part = offset @ along / (along @ along)
        aside = offset @ (along[1], -along[0]) / np.hypot(*along) + 0.5 * np.sin(part * 2 * np.pi)
        roads |= (np.abs(aside) < 0.03) & (part > 0) & (part < 1)
    pressure = np.log(density) + 0.2 * noise(0.5) + 0.13 * noise(0.08)

    def changed(cover: np.ndarray, town_limit: float) -> np.ndarray:
        new = cover.copy()
        for old, to in (CROPS, FOREST), (GRASS, FOREST), (FOREST, CROPS), (FOREST, GRASS), (CROPS, GRASS):
            new[(cover == old) & (by_parcel(noise(0.45), 0.3) > 1.65)] = to
        new[(pressure > town_limit) & (cover != WATER)] = TOWN
        new[(cover == TOWN) & ~roads & (by_parcel(noise(0.3), 0.2) > 1.5)] = GRASS
        return new

    earlier = np.select([water, roads | (pressure > -0.9)], [WATER, TOWN], rural).astype("u1")
    later = changed(earlier, -1.2)
    return Landscape(earlier, later, changed(later, -1.45), elevation, density)


def per_cell(values: np.ndarray) -> np.ndarray:
    """The mean of a pixel map in each temperature cell."""
    return values.reshape(CELLS[0], PIXELS_PER_CELL, CELLS[1], PIXELS_PER_CELL).mean((1, 3))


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
        for levels in PLANTED_IN_AIR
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
