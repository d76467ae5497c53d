"""Fetched files laid onto one grid, with their stored numbers unchanged."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..rasters.grid import Grid
from ..rasters.resample import nearest_onto
from .area import Area
from .cache import CachedFile


def main_grid(files: Sequence[CachedFile], area: Area) -> Grid:
    """The area, on the cells that most of the files' pixels in it have. Those files are then never resampled."""
    pixels: Counter[Grid] = Counter()
    for file in files:
        pixels[next((grid for grid in pixels if grid.aligns_with(file.grid)), file.grid)] += int(
            np.prod(file.window[2:])
        )
    return area.on(pixels.most_common(1)[0][0])


def placed(file: CachedFile, grid: Grid, fill: float) -> np.ndarray:
    """The file's pixel at the centre of each cell, with `fill` beyond it."""
    aligned = file.grid.aligned_window(grid)
    window = (aligned or file.grid.covering(grid)).clipped(file.window)
    if not (aligned or window.empty):
        return nearest_onto(file.read(window), file.grid.part(window), grid, fill)
    values = np.full((grid.height, grid.width), fill, file.header.dtype)
    if aligned and not window.empty:
        values[window.within(aligned).slices] = file.read(window)
    return values
