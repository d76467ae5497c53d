"""What it costs to convert land, from a raster."""

from __future__ import annotations

import numpy as np

from ..areas import KM2_PER_HECTARE
from ..errors import UserError
from ..outputs import PathLike
from ..rasters.georeference import open_georeferenced
from ..rasters.grid import Grid, Window, require_overlap
from ..rasters.resample import average_onto
from ..scenarios.weight_values import read_weights
from ..text import tr


class Costs:
    """The first band is the money for each hectare converted. Use it from one thread."""

    def __init__(self, source: PathLike, grid: Grid) -> None:
        self._raster, self._grid = open_georeferenced(source), grid
        require_overlap(grid, self._raster.grid, "MODEL", "COST")

    def per_km2(self, window: Window) -> np.ndarray:
        """NaN where most of a cell has no cost."""
        return average_onto(self._read, self._raster.grid, self._grid.part(window), 0.5)[0] / KM2_PER_HECTARE

    def _read(self, window: Window) -> np.ndarray:
        values = read_weights(self._raster, window)
        if (values < 0).any():
            message = tr("COST holds the value {value:g}, but a cost cannot be negative. Mark it as nodata.")
            raise UserError(message.format(value=np.nanmin(values)))
        return values[None]
