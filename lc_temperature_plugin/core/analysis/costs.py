"""What converting each class's land costs, from a raster of prices."""

from __future__ import annotations

import math

import numpy as np

from ..areas import KM2_PER_HECTARE, area_text
from ..cover.maps import CoverMap
from ..cover.shares import shares_on
from ..errors import UserError
from ..outputs import PathLike
from ..rasters.georeference import open_georeferenced
from ..rasters.grid import Grid, Window, require_overlap
from ..rasters.resample import average_onto
from ..rasters.zero_margin import refuse_zero_margin
from ..scenarios.value_rasters import (
    Parameters,
    ValueRaster,
    as_declared,
    bands_text,
    chosen_bands,
    read_sum,
    unit_of_bands,
)
from ..text import tr

COST = Parameters("COST", "COST_UNIT", "COST_BANDS")
LEAST_PRICED = 0.5  # of a class's land in a cell, for it to have a cost
LEAST_PRICE = 100  # for a hectare: no currency buys any work for less, and most prices for a m² are below it


class Costs:
    """Use it from one thread."""

    def __init__(self, given: PathLike | ValueRaster, grid: Grid, extent: Window, baseline: CoverMap) -> None:
        """`extent` is the part of the model's `grid` that is searched."""
        declared = as_declared(given)
        self._raster, self._grid, self._baseline = open_georeferenced(declared.source), grid, baseline
        require_overlap(grid, self._raster.grid, "MODEL", "COST")
        self._bands = chosen_bands(self._raster, declared.bands, COST)
        refuse_zero_margin(self._raster, grid.part(extent), "COST")
        self._unit = unit_of_bands(self._raster, self._bands, declared.unit, "ha", COST)
        name, unit = bands_text(self._raster, self._bands), self._unit.text(tr("for each pixel"))
        self.reading = tr("{name}: read as the money {unit} converted.").format(name=name, unit=unit)
        # Finer pixels than those of either raster would tell no more about a class's price.
        self._pixels = max(self._raster.grid, baseline.grid, key=lambda each: math.prod(each.cell_size))

    def require_likely(self, money: float, km2: float) -> None:
        """Ask for the unit if a budget buys more land than money can."""
        if self._unit.assumed and 0 < money < LEAST_PRICE * km2 / KM2_PER_HECTARE:
            message = tr(
                "Read per hectare, COST would buy {area} for {money:,.0f}. Set COST_UNIT to say what each value is for."
            )
            raise UserError(message.format(area=area_text(km2), money=money))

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
        return cost / np.where(priced > LEAST_PRICED * land, priced, np.nan)

    def _read(self, window: Window) -> np.ndarray:
        values = read_sum(self._raster, self._bands, window, COST)
        return (values / (self._unit.km2 or self._raster.grid.cell_areas(window))).astype("f4")[None]
