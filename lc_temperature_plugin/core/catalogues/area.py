"""The rectangle that a user asks for."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import UserError
from ..rasters.earth import describe_crs, spatial_reference, transform_points
from ..rasters.grid import Grid, Window
from ..text import tr

Bounds = tuple[float, float, float, float]  # west, south, east and north
_EDGE_POINTS = 17  # along each side, which curves in another CRS


@dataclass(frozen=True)
class Area:
    grid: Grid  # of one cell

    @classmethod
    def of(cls, left: float, bottom: float, right: float, top: float, wkt: str) -> Area:
        if not (np.isfinite([left, bottom, right, top]).all() and left < right and bottom < top):
            raise UserError(tr("EXTENT is empty. Draw a rectangle on the map, or take a layer's extent."))
        if not (wkt and describe_crs(wkt).radius):
            raise UserError(tr("EXTENT has no CRS. Add it, as in 7.5,7.75,51.9,52.03 [EPSG:4326]."))
        return cls(Grid((left, right - left, 0, top, 0, bottom - top), 1, 1, wkt))

    @cached_property
    def sides(self) -> tuple[float, float]:
        """Its height and width in metres."""
        return self.grid.cell_size

    @property
    def km2(self) -> float:
        return math.prod(self.sides) / 1e6

    @property
    def size_text(self) -> str:
        height, width = (float(f"{side / 1000:.3g}") for side in self.sides)
        return tr("{width:,g} × {height:,g} km").format(width=width, height=height)

    def at_least(self, metres: float) -> Area:
        """Widened about its centre, so that no side is shorter."""
        down, across = (max(metres / side, 1) for side in self.sides)
        left, bottom, right, top = self.grid.bounds
        x, y = (right - left) * (across - 1) / 2, (top - bottom) * (down - 1) / 2
        return Area.of(left - x, bottom - y, right + x, top + y, self.grid.wkt)

    @staticmethod
    def _points() -> list[np.ndarray]:
        return list(np.meshgrid(*[np.linspace(0, 1, _EDGE_POINTS)] * 2))

    @cached_property
    def degrees(self) -> Bounds:
        wgs84 = spatial_reference("EPSG:4326").ExportToWkt()
        x, y = transform_points(self.grid.wkt, wgs84, *self.grid.to_map(*self._points()))
        if not (np.abs(y) <= 90).all():
            message = tr("EXTENT ({extent}) is not on the Earth. Check its CRS and the order of its numbers.")
            raise UserError(message.format(extent=self.grid.extent_text))
        if np.ptp(x) > 180 or np.abs(x).max() > 180:
            raise UserError(tr("EXTENT crosses the 180° meridian or a pole. Choose an area on one side of it."))
        return float(x.min()), float(y.min()), float(x.max()), float(y.max())

    def on(self, lattice: Grid) -> Grid:
        """The cells of `lattice`, continued without end, that cover it."""
        positions = np.reshape(lattice.locate(self.grid, *self._points()), (2, -1))
        first, last = np.floor(positions.min(1) + 0.01), np.ceil(positions.max(1) - 0.01)
        return lattice.part(Window(*map(int, first), *map(int, np.maximum(last - first, 1))))

    def holds(self, grid: Grid) -> np.ndarray:
        """(row, column): the cells of a small grid whose centres lie inside it."""
        positions = self.grid.locate(grid, *(np.indices((grid.height, grid.width)) + 0.5))
        return np.abs(np.subtract(positions, 0.5)).max(0) <= 0.5
