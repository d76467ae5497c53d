"""Rasters of the percent of each pixel that one class covers, such as tree canopy."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from ...errors import UserError
from ...outputs import PathLike
from ...progress import Progress
from ...rasters.access import credits_in
from ...rasters.georeference import Raster, open_georeferenced
from ...rasters.grid import Grid, Window
from ...rasters.resample import average_onto
from ...rasters.zero_margin import refuse_zero_margin
from ...text import tr
from ..codes import PERCENT_FILLS, PERCENT_UNITS
from ..cover_map import Mask, alpha_band, mosaic_tiles, sample_windows
from ..matching import by_colours
from ..naming import file_labels

_OVERSHOOT = 0.05  # of the whole: what cubic resampling or a regression leaves beyond the range
_LEAST_FILLED = 0.005  # of the pixels: so many of one or two values over 100 are no overshoot
_HUGE = 1e9  # fill values of floats, such as -3.4e38
_READ_SIDE = 2048


@dataclass(frozen=True)
class PercentLayer:
    """Holds no open file, so that any thread can read it."""

    name: str  # of its class
    source: PathLike
    grid: Grid
    files: tuple[str, ...]
    credits: tuple[str, ...]
    mask: Mask
    fills: tuple[int, ...]
    whole: float = 100  # the value of a pixel that is fully covered

    def values(self, raster: Raster, window: Window) -> np.ndarray:
        """With NaN in the gaps."""
        band = raster.dataset.GetRasterBand(1)
        values, hidden = raster.read_values(band, window), self.mask.read(raster, band, window)
        odd = (values < 0) | (values > 100)
        values[odd] = np.where(np.isin(values[odd], self.fills) | (np.abs(values[odd]) > _HUGE), np.nan, values[odd])
        return values if hidden is None else np.where(hidden, np.float32(np.nan), values)

    def on(self, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        """The class's share of the part of each pixel that has values, and that part."""
        raster = open_georeferenced(self.source)

        def read(window: Window) -> np.ndarray:
            shares = (self.values(raster, window) / np.float32(self.whole)).clip(0, 1)
            return np.stack([np.nan_to_num(shares), np.isfinite(shares)])

        amount, known = np.nan_to_num(average_onto(read, self.grid, grid, outside=0))
        return np.minimum(amount / np.maximum(known, 1e-9), 1), known


def open_percent(source: PathLike, name: str, no_data: Collection[int]) -> PercentLayer:
    raster = open_georeferenced(source)
    dataset, alpha = raster.dataset, alpha_band(raster, sample_windows(raster.grid.whole))
    band = dataset.GetRasterBand(1)
    if dataset.RasterCount - bool(alpha) > 1:
        message = tr(
            'The percent layer "{name}" has {count} bands. Save the one that you mean with Raster > Conversion > '
            "Rearrange Bands, and give that."
        )
        raise UserError(message.format(name=name, count=dataset.RasterCount))
    if by_colours(file_labels(raster, band)):
        message = tr('The percent layer "{name}" has the colours of a map of land-cover classes. Give it as INPUT.')
        raise UserError(message.format(name=name))
    mask, credits = Mask(alpha, mosaic_tiles(band), raster.no_data), credits_in([dataset.GetMetadata()])
    return PercentLayer(
        name, source, raster.grid, tuple(raster.files), tuple(credits), mask, (*PERCENT_FILLS, *no_data)
    )


def with_scale(layer: PercentLayer, area: Grid, progress: Progress) -> PercentLayer:
    """The layer, once all its values in `area`, and samples of the others, show whether 1 or 100 is the whole."""
    raster, low, high, gaps = open_georeferenced(layer.source), np.inf, -np.inf, False
    refuse_zero_margin(raster, area, tr('The percent layer "{name}"').format(name=layer.name))
    windows = [*layer.grid.covering(area).tiles(_READ_SIDE, _READ_SIDE), *sample_windows(layer.grid.whole)]
    least_over, over, seen = np.inf, 0, 0  # of the values over 100
    for window in progress.each(windows):
        values = layer.values(raster, window)
        low, high = np.fmin.reduce(values, None, initial=low), np.fmax.reduce(values, None, initial=high)
        beyond = values[values > 100]
        least_over, over, seen = beyond.min(initial=least_over), over + beyond.size, seen + values.size
        gaps = gaps or bool(np.isnan(values).any())
        raster.dataset.FlushCache()  # or GDAL keeps every block in memory
    if gaps and raster.dataset.GetRasterBand(1).GetNoDataValue() == 0:
        message = tr(
            'The percent layer "{name}" has 0 as its nodata value, so land with 0% cannot be told from a gap. If 0 '
            "means 0%, untick the layer's nodata value under Properties > Transparency, or assign it the nodata "
            "value 255 with Raster > Conversion > Translate."
        )
        raise UserError(message.format(name=layer.name))
    if low > high:
        message = tr('The percent layer "{name}" has no values in this area. Check its nodata value and its CRS.')
        raise UserError(message.format(name=layer.name))
    in_percent = raster.dataset.GetRasterBand(1).GetUnitType().lower() in PERCENT_UNITS
    whole = 100 if in_percent or high > 1 + _OVERSHOOT or high == 0 else 1
    filled = high - least_over in (0, 1) and high % 1 == 0 and over > _LEAST_FILLED * seen
    if low < -_OVERSHOOT * whole or high > (1 + _OVERSHOOT) * whole or filled:
        message = tr(
            'The percent layer "{name}" has values from {low:g} to {high:g}, and must run from 0 to 100 or from 0 to '
            "1. Put fill values in NO_DATA, or rescale it with the raster calculator."
        )
        raise UserError(message.format(name=layer.name, low=low, high=high))
    if whole == 1:
        progress.info(tr('"{name}" has no value above 1, so 1 is taken as 100%.').format(name=layer.name))
    return replace(layer, whole=whole)
