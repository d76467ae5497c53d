"""Pixels that are unmapped whatever they hold: under a mask, transparent, or in a gap of a mosaic."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from osgeo import gdal

from ..rasters.georeference import Raster
from ..rasters.grid import Window
from ..rasters.no_data import Ranges, within

_TILE = re.compile(r'<DstRect xOff="([^"]+)" yOff="([^"]+)" xSize="([^"]+)" ySize="([^"]+)"')


@dataclass(frozen=True)
class Mask:
    alpha_band: int = 0
    tiles: tuple[Window, ...] = ()  # of a mosaic, in stored rows and columns
    no_data: Ranges = ()

    def read(self, raster: Raster, band: gdal.Band, window: Window) -> np.ndarray | None:
        """True where a pixel is unmapped; None if none is."""
        hidden = []
        if band.GetMaskFlags() in (0, gdal.GMF_PER_DATASET):
            hidden.append(raster.read_raw(band.GetMaskBand(), window) == 0)
        if self.alpha_band:
            hidden.append(raster.read_raw(raster.dataset.GetRasterBand(self.alpha_band), window) == 0)
        if self.no_data:
            hidden.append(within(raster.read_values(band, window), self.no_data))
        if self.tiles:
            hidden.append(raster.placement.read(window, self._gaps))
        return np.any(hidden, axis=0) if any(each.any() for each in hidden) else None

    def _gaps(self, stored: Window) -> np.ndarray:
        gaps = np.ones((stored.height, stored.width), bool)
        for tile in self.tiles:
            if not (part := tile.clipped(stored)).empty:
                gaps[part.within(stored).slices] = False
        return gaps


def alpha_band(raster: Raster, samples: Sequence[Window]) -> int:
    """Its number, or 0. The fourth of four bands of bytes is often called alpha although it holds data."""
    last = raster.dataset.GetRasterBand(raster.dataset.RasterCount)
    if last.GetBand() == 1 or last.GetColorInterpretation() != gdal.GCI_AlphaBand:
        return 0
    on_or_off = all(np.isin(raster.read_raw(last, window), (0, 255, 65535)).all() for window in samples)
    return last.GetBand() if on_or_off else 0


def mosaic_tiles(band: gdal.Band) -> tuple[Window, ...]:
    """Where a virtual raster's sources lie; empty for any other file."""
    places = [_TILE.search(source) for source in (band.GetMetadata("vrt_sources") or {}).values()]
    tiles = tuple(_window(*map(float, place.groups())) for place in places if place)
    return tiles if len(tiles) == len(places) else ()


def _window(x: float, y: float, width: float, height: float) -> Window:
    return Window(round(y), round(x), round(y + height) - round(y), round(x + width) - round(x))
