"""Simulated loggers and rides on any map of classes. The kernels have other forms than the model's."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Callable

import numpy as np
from scipy import ndimage, signal

KERNELS: dict[str, Callable[[np.ndarray], np.ndarray]] = {  # weights by distance in metres
    "exponential": lambda r: np.exp(-r / 150),
    "near and far": lambda r: 0.4 * np.exp(-r / 30) / 30**2 + 0.6 * np.exp(-r / 250) / 250**2,
    "power law": lambda r: (1 + (r / 60) ** 2) ** -1.25 * (r < 1200),
    "short": lambda r: np.exp(-r / 40),
    "cone": lambda r: (1 - r / 600).clip(0),
    "bell": lambda r: np.exp(-0.5 * (r / 120) ** 2),
    "disc": lambda r: (r <= 200) + 0.05 * (r <= 800),
}
RADIUS = 1500  # m of the kernels' arrays
EDGE = 1000  # m that points keep from the map's edge


@dataclass
class World:
    codes: np.ndarray  # the map, with pixels of `pixel` metres
    pixel: float
    warmth: dict[int, float]  # °C by code
    kernel: str
    seed: int
    background: float = 0.4  # °C
    own_error: float = 0.15  # °C of a station's site and calibration

    def __post_init__(self) -> None:
        self.random = np.random.default_rng(self.seed)
        self.levels = np.array([self.warmth.get(code, 0) for code in range(256)], "f4")
        smooth = ndimage.gaussian_filter(
            self.random.standard_normal(np.add(self.codes.shape, 20) // 20), 100 / self.pixel
        )
        smooth = ndimage.zoom(smooth / smooth.std(), 20, order=1)[: len(self.codes), : self.codes.shape[1]]
        self.field = self.spread(self.levels[self.codes], "symmetric") + self.background * smooth

    def spread(self, values: np.ndarray, mode: str = "constant") -> np.ndarray:
        return convolved(values, KERNELS[self.kernel], RADIUS, self.pixel, mode)

    def stations(self, count: int, hours: int, gaps: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Pixels (station, 2), and °C (station, hour) with gaps, a stuck, a wild and a sun-heated sensor."""
        random, inner = self.random, np.zeros(self.codes.shape, bool)
        edge = int(EDGE / self.pixel)
        inner[edge:-edge, edge:-edge] = True
        chance = (
            inner / np.bincount(self.codes.ravel()).clip(1)[self.codes] ** 0.5 * np.isin(self.codes, list(self.warmth))
        ).ravel()
        at = np.unravel_index(random.choice(chance.size, count, p=chance / chance.sum()), self.codes.shape)
        time = np.arange(hours)
        sun = -np.cos(2 * np.pi * (time - 3) / 24)
        weather = 14 + 5 * sun + 4 * ndimage.gaussian_filter1d(random.standard_normal(hours), 40) * 10
        own = self.field[at] + random.normal(0, self.own_error, count)
        values = weather + own[:, None] + random.normal(0, 0.3, (count, hours))
        values[0, hours // 5 :] = values[0, hours // 5]
        values[1] += random.normal(0, 4, hours)
        values[2] += 4 * sun.clip(0)
        for row in np.argsort(own)[-count // 3 :] if gaps else ():  # warm places miss the cool hours
            values[row, weather < np.quantile(weather, random.uniform(0.1, 0.5))] = np.nan
        return np.column_stack(at) + 0.5, values

    def rides(self, routes: int = 6, repeats: int = 3) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each ride's pixels (reading, 2) and °C, every 10 m of 8 km, with its own level and an evening's cooling.

        In every other world, the sensor lags by 40 m.
        """
        random, found, edge = self.random, [], EDGE / self.pixel
        street = ndimage.gaussian_filter(random.standard_normal(self.codes.shape).astype("f4"), 40 / self.pixel)
        field, span = self.field + self.own_error * street / street.std(), np.subtract(self.codes.shape, 2 * edge)
        for _ in range(routes):
            heading = random.uniform(0, 7) + np.repeat(random.normal(0, 0.7, 20).cumsum(), 40)
            path = (
                random.uniform(0.3, 0.7, 2) * span
                + np.column_stack([np.sin(heading), np.cos(heading)]).cumsum(0) * 10 / self.pixel
            )
            path = edge + np.abs((path + span) % (2 * span) - span)
            felt, kept = field[tuple(path.astype(int).T)], 0.8 * (self.seed % 2)
            felt = signal.lfilter([1 - kept], [1, -kept], felt, zi=kept * felt[:1])[0]
            for _ in range(repeats):
                phase = np.linspace(0, 1, len(path))
                noise = ndimage.gaussian_filter1d(random.normal(0, 0.6, len(path)), 8) + random.normal(
                    0, 0.05, len(path)
                )
                drift = random.normal(20, 3) - random.uniform(0.5, 1.5) * phase + 0.3 * phase**2
                found.append(
                    (
                        path + random.normal(0, 2 / self.pixel, path.shape),
                        felt + drift + noise,
                    )
                )
        return found


def convolved(values: np.ndarray, curve: Callable, radius: float, pixel: float, mode: str = "constant") -> np.ndarray:
    cells = int(radius / pixel)
    kernel = curve(pixel * np.hypot(*np.indices((2 * cells + 1,) * 2) - cells)).astype("f4")
    return signal.fftconvolve(np.pad(values.astype("f4"), cells, mode), kernel / kernel.sum(), "valid")


def write_stations(path: Path, x: np.ndarray, y: np.ndarray, values: np.ndarray) -> None:
    """A long CSV table of hourly readings."""
    times = (np.datetime64("2023-06-01T00:00") + np.arange(values.shape[1]) * np.timedelta64(1, "h")).astype(str)
    with path.open("w") as file:
        file.write("station,x,y,time,temp\n")
        for station, row in enumerate(values.tolist()):
            start = f"S{station},{x[station]:.1f},{y[station]:.1f}"
            file.writelines(f"{start},{time},{value:.2f}\n" for time, value in zip(times, row) if value == value)


def write_rides(path: Path, rides: list[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> None:
    """From each ride's x, y and °C."""
    with path.open("w") as file:
        file.write("ride,x,y,time,temp\n")
        for ride, columns in enumerate(rides):
            start = np.datetime64("2023-07-01T22:00:00") + np.timedelta64(ride, "D")
            file.writelines(
                f"R{ride},{x:.1f},{y:.1f},{start + np.timedelta64(2 * step, 's')},{value:.2f}\n"
                for step, (x, y, value) in enumerate(zip(*columns))
            )
