"""The neighbourhood that a sensor sees as one, where that is wider than a cell."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from .data import TrainingData
from .response import Response
from .sensor import Sensor

USUAL_FOOTPRINT = 100.0  # metres: Landsat's, the finest thermal sensor in wide use
BLUR_PER_FOOTPRINT = 0.6  # Landsat's scenes are best fitted with a standard deviation of 60 to 70 m
LEAST_BLUR = 0.35  # cells: less leaves nearly all of a cell's weight on itself
MOST_BLUR = 32.0  # cells, which bounds the margins that are read
TRUNCATE = 3.0  # standard deviations


def sensor_blur(sensor: Sensor) -> np.ndarray:
    """The standard deviation of its point-spread function in cells, down and across."""
    offsets = np.indices(sensor.point_spread.shape) - sensor.radius - sensor.shift[:, None, None]
    return np.sqrt((offsets**2 * sensor.point_spread).sum((1, 2)).clip(0))


def footprint_blur(data: TrainingData, responses: Sequence[Response]) -> np.ndarray:
    """The footprint's standard deviation in the model's cells, down and across: as fitted, or the product's."""
    if fitted := [sensor_blur(response.sensor) for response in responses if response.sensor]:
        blur = np.median(fitted, axis=0)
    else:
        cells = (data.observed.footprint or USUAL_FOOTPRINT) / np.array(data.model_grid.cell_size)
        blur = BLUR_PER_FOOTPRINT * np.sqrt((cells**2 - 1).clip(0))  # a cell's own width is part of the footprint
    return np.where(blur < LEAST_BLUR, 0, blur.clip(0, MOST_BLUR))


def in_fitted_cells(blur: np.ndarray, subdivision: int) -> np.ndarray:
    """The same footprint on cells that are `subdivision` times as wide, whose own width is more of it."""
    return np.sqrt((blur**2 - (subdivision**2 - 1) / 12).clip(0)) / subdivision


def blur_radius(blur: np.ndarray) -> int:
    return int(TRUNCATE * blur.max() + 0.5)


def cells_per_footprint(blur: np.ndarray) -> float:
    """How many cells count as one independent measurement."""
    return float(np.prod(np.maximum(2 * np.pi**0.5 * blur, 1)))


def blurred(values: np.ndarray, blur: np.ndarray) -> np.ndarray:
    """Maps (row, column, ...) as footprints hold them, with zeros beyond their edges."""
    return ndimage.gaussian_filter(values, (*blur, *[0] * (values.ndim - 2)), mode="constant", truncate=TRUNCATE)
