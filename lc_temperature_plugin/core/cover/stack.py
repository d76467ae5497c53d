"""Maps that come as one band of shares for each class, such as WRF's LANDUSEF."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from osgeo import gdal

from ..rasters.georeference import Raster
from ..rasters.grid import Window
from .layer import CoverLayer
from .legend import Legend, parse_code

_CODE_PREFIX = re.compile(r"^(class|code|cat|category|lc|frac|fraction|share)[ _=-]*", re.I)
_SLACK = 0.03  # rounded shares add up to about 1


@dataclass(frozen=True)
class ShareStack:
    bands: tuple[int, ...]
    codes: tuple[int, ...]  # one for each band
    whole: float = 1  # what a pixel's shares add up to: 1 or 100
    # Of a cover layer: the bands to add to get the later date, and the mapped part.
    change_bands: tuple[int, ...] = ()
    mapped_band: int = 0

    def read(self, raster: Raster, window: Window) -> np.ndarray:
        """(row, column, band). A pixel's shares add up to its mapped part."""
        shares = _read_bands(raster, self.bands, window) / np.float32(self.whole)
        if self.change_bands:
            shares = np.maximum(shares + _read_bands(raster, self.change_bands, window), 0)
        shares[~((shares > 1e-7) & (shares <= 1 + _SLACK))] = 0
        total = shares.sum(-1, keepdims=True)
        shares /= np.where(total > 1 - _SLACK, total, 1)
        return shares * _read_bands(raster, [self.mapped_band], window) if self.mapped_band else shares


def _read_bands(raster: Raster, bands: Sequence[int], window: Window) -> np.ndarray:
    values = np.empty((window.height, window.width, len(bands)), "f4")
    for index, band in enumerate(map(raster.dataset.GetRasterBand, bands)):
        stored = raster.read_raw(band, window)
        with np.errstate(over="ignore"):
            scaled = stored * (band.GetScale() or 1.0) + (band.GetOffset() or 0)
            values[..., index] = np.where(stored == (band.GetNoDataValue() or np.nan), 0, scaled)
    return np.nan_to_num(values, copy=False, posinf=0, neginf=0)


def stack_of_layer(layer: CoverLayer) -> ShareStack:
    """A cover layer at its only or later date."""
    count, codes = len(layer.legend), tuple(entry.codes[0] for entry in layer.legend.classes)
    first = tuple(range(1, count + 1))
    if layer.two_dates:
        return ShareStack(tuple(band + count for band in first), codes, 1, first, 2 * count + 1)
    return ShareStack(first, codes, mapped_band=count + 1)


def find_stack(
    raster: Raster, bands: Sequence[int], windows: Sequence[Window], legend: Legend | None
) -> ShareStack | None:
    """The bands as a stack, if in the sampled `windows` they are shares that add up to 1 or to 100."""
    if len(bands) < 2:
        return None
    values = np.concatenate([_read_bands(raster, bands, window).reshape(-1, len(bands)) for window in windows])
    values[(values < 0) | (values > 100 * (1 + _SLACK))] = 0
    totals = values.sum(-1)
    values, totals = values[totals > 0], totals[totals > 0]
    # Years of one map mostly repeat a code.
    if not len(values) or np.mean((values == values[:, :1]).all(1) & (values[:, 0] >= 1)) > 0.5:
        return None
    for whole in 1, 100:
        if totals.max() <= whole * (1 + _SLACK) and np.mean(totals >= whole * (1 - _SLACK)) >= 0.5:
            return ShareStack(
                tuple(bands), _codes([raster.dataset.GetRasterBand(band) for band in bands], legend), whole
            )
    return None


def _codes(bands: Sequence[gdal.Band], legend: Legend | None) -> tuple[int, ...]:
    """From the bands' descriptions or their NetCDF coordinate; failing those, the bands are classes 1, 2, 3..."""
    tags = [band.GetMetadata() for band in bands]
    descriptions = [band.GetDescription() for band in bands]
    found = [legend.find(text) for text in descriptions] if legend else []
    if legend and any(index is not None and parse_code(text) is None for text, index in zip(descriptions, found)):
        # Some bands bear the names of classes, so all must.
        return tuple(legend.classes[legend.index(text)].codes[0] for text in descriptions)
    candidates = [[parse_code(_CODE_PREFIX.sub("", text)) for text in descriptions]]
    candidates.append([parse_code(each.get("CODES", "").partition(",")[0]) for each in tags])
    candidates += [[parse_code(each.get(key, "")) for each in tags] for key in tags[0] if key.startswith("NETCDF_DIM_")]
    for listed in candidates:
        codes = tuple(code for code in listed if code is not None)
        if len(set(codes)) == len(bands):
            return codes
    from_zero = legend is not None and sorted(legend.by_code) == list(range(len(bands)))
    return tuple(range(1 - from_zero, len(bands) + 1 - from_zero))
