"""A small simulated town with loggers and rides, and the effect that is planted in it."""

import csv
from functools import cache

import numpy as np
from helpers import LEFT, TOP, write_raster
from scipy import ndimage

PIXEL, SIDE, REACH = 20, 300, 110  # m, pixels, m
NAMES = {1: "Built-up", 2: "Forest", 3: "Grass"}
WARMTH = np.array([0, 2.0, -1.0, 0])  # °C by code


@cache
def town():
    generator = np.random.default_rng(0)
    fields = [
        sum(size * ndimage.gaussian_filter(generator.standard_normal((SIDE, SIDE)), size) for size in (3, 10))
        for _ in NAMES
    ]
    return (1 + np.argmax(fields, 0)).astype("u1")


def warmth(codes, scale=1.0):
    return ndimage.gaussian_filter(scale * WARMTH[codes], REACH / PIXEL)


def write_town(folder):
    """The map and its legend."""
    (folder / "legend.csv").write_text("code,name\n" + "".join(f"{code},{name}\n" for code, name in NAMES.items()))
    return write_raster(folder / "town.tif", town(), PIXEL), str(folder / "legend.csv")


def to_map(pixels):
    return LEFT + PIXEL * (pixels[..., 1] + 0.5), TOP - PIXEL * (pixels[..., 0] + 0.5)


def loggers(count=70, hours=72, scale=1.0, seed=1):
    """Pixels (logger, 2), each one's true anomaly, and °C (logger, hour)."""
    generator = np.random.default_rng(seed)
    pixels = np.column_stack(np.divmod(generator.choice(260**2, count, replace=False), 260)) + 20
    own = warmth(town(), scale)[tuple(pixels.T)] + 0.002 * pixels[:, 0] + generator.normal(0, 0.12, count)
    weather = 18 - 5 * np.cos(2 * np.pi * (np.arange(hours) - 3) / 24) + np.linspace(-3, 3, hours)
    return pixels, own, (weather + own[:, None] + generator.normal(0, 0.15, (count, hours))).round(2)


def long_rows(pixels, values):
    start = np.datetime64("2024-07-01T00:00")
    return [
        {"logger": f"L{index}", "x": x, "y": y, "time": str(start + np.timedelta64(hour, "h")), "temp": value}
        for index, (x, y) in enumerate(zip(*to_map(pixels)))
        for hour, value in enumerate(values[index].tolist())
        if value == value
    ]


def ride_rows(routes=5, repeats=2):
    """Straight routes, always ridden the same way while the evening cools."""
    generator, field, rows = np.random.default_rng(2), warmth(town()), []
    for ride in range(routes * repeats):
        along = np.arange(20, 280, 0.5)
        pixels = np.column_stack([np.full(len(along), 40 + 50 * (ride % routes)), along])
        values = ndimage.map_coordinates(field, pixels.T, order=1) + generator.normal(0, 0.05, len(along))
        values += generator.normal(20, 3) - generator.uniform(1, 3) * np.linspace(0, 1, len(along))
        start = np.datetime64("2024-07-01T22:00:00") + np.timedelta64(ride, "D")
        rows += [
            {
                "ride": f"R{ride}",
                "x": x,
                "y": y,
                "time": str(start + np.timedelta64(2 * step, "s")),
                "temp": round(value, 2),
            }
            for step, (x, y, value) in enumerate(zip(*to_map(pixels), values.tolist()))
        ]
    return rows


def write_rows(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return str(path)
