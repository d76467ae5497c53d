"""Continuous values moved from one grid to another."""

from __future__ import annotations

from typing import Callable

import numpy as np
from osgeo import gdal, gdal_array

from ..progress import SILENT, Progress
from ..text import tr
from .access import gdal_errors
from .earth import on_proj_thread
from .grid import Grid, Window

Reader = Callable[[Window], np.ndarray]  # (band, row, column) with NaN for nodata
MOST_VALUES = 8_000_000  # read at once


def average_onto(
    read: Reader,
    source: Grid,
    target: Grid,
    least_valid: float = 0.0,
    at_centres: bool = False,
    progress: Progress = SILENT,
    outside: float = np.nan,
) -> np.ndarray:
    """The source's mean over each target cell, as float32 (band, row, column).

    A cell is NaN unless more than `least_valid` of it has values. `at_centres` takes the value at
    the cell's centre instead, which undoes an interpolation from the target's cells. `outside` is the
    value just beyond the source's edge.
    """
    bands = len(read(Window(0, 0, 1, 1)))
    aligned = source.aligned_window(target)
    if aligned is not None:
        return read_padded(read, source, aligned, bands, outside)
    result = np.full((bands, target.height, target.width), np.nan, "f4")
    pending, method = [target.whole], "bilinear" if at_centres else "average"
    while pending:
        progress.check()
        window = pending.pop()
        part = target.part(window)
        needed = source.covering(part)
        if needed.empty:
            continue
        if needed.height * needed.width * bands > MOST_VALUES and window.height * window.width > 1:
            pending.extend(window.tiles(-(-window.height // 2), -(-window.width // 2)))
            continue
        # With a margin of nodata, cells that overhang the source know how much of them is missing.
        needed = needed.grown(min(2 + max(needed.height // window.height, needed.width // window.width), 256))
        values = read_padded(read, source, needed, bands, outside)
        valid = np.isfinite(values)
        values[~valid] = 0
        valid = valid[:1] if (valid == valid[0]).all() else valid
        means = np.zeros((bands + len(valid), part.height, part.width), "f4")
        _warped(np.concatenate([values, valid]), means, source.part(needed), part, method)
        total, weight = np.split(means, [bands])
        result[(slice(None), *window.slices)] = total / np.where(weight > max(least_valid, 1e-6), weight, np.nan)
    return result


def read_padded(read: Reader, source: Grid, window: Window, bands: int, outside: float = np.nan) -> np.ndarray:
    """Float32 (band, row, column) of a window, with `outside` where it reaches beyond the source."""
    values = np.full((bands, window.height, window.width), outside, "f4")
    inside = window.clipped(source.whole)
    if not inside.empty:
        values[(slice(None), *inside.within(window).slices)] = read(inside)
    return values


def nearest_onto(values: np.ndarray, source: Grid, target: Grid, fill: float) -> np.ndarray:
    """The pixel (row, column) at the centre of each target cell, in its own type, with `fill` beyond the source."""
    return _warped(values, np.full((target.height, target.width), fill, values.dtype), source, target, "near")


@on_proj_thread
def _warped(values: np.ndarray, result: np.ndarray, source: Grid, target: Grid, method: str) -> np.ndarray:
    # A scale of 1 keeps GDAL from widening the interpolation to the target's cells.
    options = ["XSCALE=1", "YSCALE=1"] if method == "bilinear" else []
    with gdal_errors(tr("A raster cannot be brought onto the other grid. Check the CRS of both.")):
        datasets = [gdal_array.OpenArray(array) for array in (result, values)]
        target.apply_to(datasets[0])
        source.apply_to(datasets[1])
        gdal.Warp(*datasets, resampleAlg=method, warpOptions=options, errorThreshold=0.01)
        datasets[0].FlushCache()
    return result
