"""What it costs to convert land, from a raster."""

from __future__ import annotations

import math

import numpy as np

from ..areas import KM2_PER_HECTARE
from ..cover.maps import CoverMap
from ..cover.shares import shares_on
from ..errors import UserError
from ..outputs import PathLike
from ..progress import Progress
from ..rasters.georeference import open_georeferenced
from ..rasters.grid import Grid, Window, require_overlap
from ..rasters.resample import average_onto
from ..rasters.zero_margin import refuse_zero_margin
from ..scenarios.area_labels import closing_area, labels_of_raster
from ..scenarios.weight_values import read_weights
from ..text import tr

LEAST_PRICED = 0.5  # of a class's land in a cell, for it to have a cost


class Costs:
    """The first band is the money for each hectare converted, unless it names another area. Use it from one thread."""

    def __init__(self, source: PathLike, grid: Grid, extent: Window, baseline: CoverMap, progress: Progress) -> None:
        """`extent` is the part of the model's `grid` that is searched."""
        self._raster, self._grid, self._baseline = open_georeferenced(source), grid, baseline
        require_overlap(grid, self._raster.grid, "MODEL", "COST")
        refuse_zero_margin(self._raster, grid.part(extent), "COST")
        self._km2 = next(filter(None, map(closing_area, labels_of_raster(self._raster))), KM2_PER_HECTARE)
        progress.info(tr("COST is read as the money for each {area:,.6g} m².").format(area=1e6 * self._km2))
        # Finer pixels than those of either raster would tell no more about a class's price.
        self._pixels = max(self._raster.grid, baseline.grid, key=lambda each: math.prod(each.cell_size))

    def per_km2(self, window: Window, classes: np.ndarray) -> np.ndarray:
        """(class, row, column): the mean over each class's own land in a cell, since prices follow the land's use."""

        def read(pixels: Window) -> np.ndarray:
            cost = average_onto(self._read, self._raster.grid, self._pixels.part(pixels), LEAST_PRICED)
            cover = shares_on(self._baseline, self._pixels, pixels)
            land = np.nan_to_num(np.moveaxis(cover.shares[..., classes], -1, 0)) * cover.mapped
            return np.concatenate([land * np.nan_to_num(cost), land * np.isfinite(cost), land])

        # A cell may overhang the map by any amount, but not the costs.
        least = LEAST_PRICED if self._pixels is self._raster.grid else 0
        means = average_onto(read, self._pixels, self._grid.part(window), least)
        cost, priced, land = np.split(means, 3)
        return cost / np.where(priced > LEAST_PRICED * land, priced, np.nan) / self._km2

    def _read(self, window: Window) -> np.ndarray:
        values = read_weights(self._raster, window)
        if (values < 0).any():
            message = tr("COST holds the value {value:g}, but a cost cannot be negative. Mark it as nodata.")
            raise UserError(message.format(value=np.nanmin(values)))
        return values[None]
