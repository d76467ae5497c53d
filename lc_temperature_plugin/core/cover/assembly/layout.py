"""The extent and the pixels of a built map."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ...errors import UserError
from ...rasters.earth import describe_crs, transform_points
from ...rasters.grid import Grid, require_overlap
from ...text import tr
from ..build import MAX_CELLS, grid_over
from .polygons import Polygons
from .widths import true_to_scale

POLYGON_PIXEL = 10  # metres, where no raster sets the size: finer than any thermal sensor
_MOST_PARTS = 10  # of a pixel's side: from the 10 m of the usual maps to the 100 m of a thermal sensor
# Footprints fill less than this part of the squares, of so many metres, that they lie in. Land-use maps fill them all.
_FOOTPRINT_FILL, _FOOTPRINT_SQUARE = 0.6, 50


def extent_of(polygons: Polygons) -> Grid:
    """One cell that holds them all."""
    left, bottom, right, top = polygons.bounds
    crs = describe_crs(polygons.wkt)
    if crs.geographic and max(abs(bottom), abs(top)) * crs.unit > math.pi / 2 + 1e-6:
        message = tr("The coordinates of POLYGONS are no degrees, but its CRS is {crs}. Assign it its right CRS.")
        raise UserError(message.format(crs=crs.name))
    return Grid((left, right - left, 0, top, 0, bottom - top), 1, 1, polygons.wkt)


def are_footprints(polygons: Polygons) -> bool:
    """Whether they are small and stand apart, as buildings do."""
    extent = extent_of(polygons)
    metres = np.divide(extent.cell_size, (-extent.transform[5], extent.transform[1]))
    row, column = np.floor(polygons.corners * (metres / _FOOTPRINT_SQUARE)[:, None])
    squares = np.count_nonzero(np.diff(np.sort(row * 2**24 + column))) + 1
    return bool(polygons.areas.sum() * metres.prod() < _FOOTPRINT_FILL * squares * _FOOTPRINT_SQUARE**2)


def leading(classes: Grid | None, percents: Sequence[Grid]) -> Grid | None:
    """The pixels on which the inputs are laid over each other.

    They are a percent raster's, which does not say where in a pixel its trees stand: on a finer class raster, it would
    thin the woods and plant the roofs beside them.
    """
    return min(percents, key=lambda each: round(math.log(math.prod(each.cell_size)) * 100), default=classes)


def choose_grid(
    lead: Grid | None, rasters: Sequence[tuple[str, Grid]], limit: Grid | None, pixel_size: float | None
) -> Grid:
    """The pixels of `lead`, one of the named `rasters`, where all of them and `limit` overlap."""
    if pixel_size is not None and not 0 < pixel_size < math.inf:
        raise UserError(tr("PIXEL_SIZE must be a length in metres, above zero."))
    if limit and not rasters:
        return _grid_around(limit, pixel_size or POLYGON_PIXEL)
    name, grid = next(each for each in rasters if each[1] is lead)
    for other_name, other in [*rasters, *([("POLYGONS", limit)] if limit else [])]:
        grid = grid.part(require_overlap(grid, other, name, other_name))
    return grid_over(grid, pixel_size) if pixel_size else grid


def _grid_around(extent: Grid, pixel_size: float) -> Grid:
    """On whole multiples of the size, so that the maps of two dates have the same pixels."""
    wkt = true_to_scale(extent)
    x, y = extent.to_map(*np.meshgrid(np.linspace(0, 1, 17), np.linspace(0, 1, 17)))
    if wkt != extent.wkt:
        x, y = transform_points(extent.wkt, wkt, x, y)
    if not np.isfinite([x, y]).all():
        raise UserError(tr("POLYGONS spans too much of the globe for one map. Clip it to your area, or give a GRID."))
    step = pixel_size / describe_crs(wkt).unit
    left, bottom = (math.floor(each.min() / step + 1e-6) for each in (x, y))
    right, top = (math.ceil(each.max() / step - 1e-6) for each in (x, y))
    return Grid((left * step, step, 0, top * step, 0, -step), max(top - bottom, 1), max(right - left, 1), wkt)


def subdivision(grid: Grid, lead: Grid) -> int:
    """Into how many parts to divide a pixel's side, so that what lies on what is settled on pixels like `lead`'s."""
    affordable = math.isqrt(MAX_CELLS // (grid.height * grid.width))
    return max(min(round(math.sqrt(math.prod(grid.cell_size) / math.prod(lead.cell_size))), _MOST_PARTS, affordable), 1)


def check_size(grid: Grid) -> None:
    if grid.height * grid.width > MAX_CELLS:
        message = tr(
            "The map would have {width:,} by {height:,} pixels, and the limit is {limit:,}. Give a larger PIXEL_SIZE, "
            "or a GRID of your area."
        )
        raise UserError(message.format(width=grid.width, height=grid.height, limit=MAX_CELLS))
