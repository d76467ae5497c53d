"""The land cover around points, under bells of every reach, and the covariates at them."""

from __future__ import annotations

import math
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage, special

from ....cover.build import CoverOptions, MapInput, grid_over, open_grid, shares_onto
from ....cover.layer import Cover, open_cover
from ....cover.maps import CoverMap, open_map
from ....cover.shares import shares_on
from ....errors import UserError
from ....geometry.edges import window_around
from ....outputs import PathLike
from ....progress import Progress
from ....rasters.access import credits_in
from ....rasters.georeference import open_georeferenced
from ....rasters.grid import Grid, require_overlap
from ....text import tr
from ...loading import MAX_COVARIATES
from ...reading import Inputs, class_heights
from . import tuning

MARGIN = 10_000.0  # m around the points that the model covers, where the map does
COARSE_CELL, MOST_CELLS = 40.0, 1_500_000  # of the shares that are held whole, for the wide bells
FINE_CELL, MOST_REFINEMENT = 10.0, 8  # of those that are read around the points, for the narrow ones
LEAST_CELL = 8.0  # m: the widest kernel must fit a model file
MOST_DIVIDED = 4_000_000  # cells that a coarse map's pixels are divided into: a scenario over all takes seconds
MIXED_PIXEL = 50.0  # m: larger pixels of a town or a wood also hold other land
TILE = 256  # fine cells
LEAST_MAPPED, MAPPED_REACH = 0.25, 4  # of the land under the bell of 70 m
_BLEND = 0.01  # a bell over less mapped land than this takes the shares of the next wider one


class Around(NamedTuple):
    shares: np.ndarray  # (point, reach, class)
    covariates: np.ndarray  # (point, covariate); NaN where missing
    mapped: np.ndarray  # (point,): whether the map shows land around it


class Surroundings:
    """Points are fractional rows and columns on the map's own grid."""

    def __init__(
        self,
        given: MapInput,
        cover_map: CoverMap,
        options: CoverOptions,
        covariates: Sequence[PathLike],
        points: np.ndarray,
        progress: Progress,
    ) -> None:
        self.map_grid, self.notes = cover_map.grid, []
        pixel = min(cover_map.grid.cell_size)
        if pixel > MIXED_PIXEL and not cover_map.stack:
            note = tr(
                "MAP has pixels of {size:.0f} m, whose classes are mixed land. A pure wood or estate changes the "
                "temperature more than the model says."
            )
            self.notes.append(note.format(size=math.sqrt(math.prod(cover_map.grid.cell_size))))
        on_map = points[((points >= 0) & (points < (self.map_grid.height, self.map_grid.width))).all(1)]
        if not len(on_map):
            raise UserError(tr("No point with a reading lies on MAP. Choose a map of the same area."))
        window = window_around(*on_map.astype(int).T).grown(math.ceil(MARGIN / pixel)).clipped(self.map_grid.whole)
        ground = self.map_grid.part(window)
        height, width = np.multiply(ground.cell_size, window[2:])
        coarse = max(COARSE_CELL, FINE_CELL * math.ceil(math.sqrt(height * width / MOST_CELLS) / FINE_CELL))
        self.coarse = grid_over(ground, coarse)
        self._fine = grid_over(ground, max(FINE_CELL, coarse / MOST_REFINEMENT))
        self.model_grid = _model_grid(ground, options)
        rasters = [open_georeferenced(os.fspath(path)) for path in covariates]
        for raster in rasters:
            require_overlap(ground, raster.grid, "MAP", "COVARIATES")
        if sum(raster.dataset.RasterCount for raster in rasters) > MAX_COVARIATES:
            message = tr("COVARIATES may have {limit} bands. Keep those that matter most.")
            raise UserError(message.format(limit=MAX_COVARIATES))
        with tempfile.TemporaryDirectory() as folder:
            path = str(Path(folder) / "cover.tif")
            shares_onto(given, path, self.coarse, options, progress.part(0, 0.8), "MAP")
            layer = open_cover(path)
            self.legend = layer.legend
            maps = Inputs(layer, None, rasters, ("",), self.coarse, False, ()).read(self.coarse.whole, progress)
            del layer  # closes the file
        if maps is None:
            raise UserError(tr("COVARIATES have no values where MAP has land. Choose layers of the same area."))
        if (heights := class_heights(maps, rasters, self.coarse)) is not None:
            maps = maps.on_the_ground(heights)
            note = tr("The elevation includes trees and buildings. Each class's usual height was taken off it.")
            self.notes.append(note)
        self.maps, self._land = maps, _land(Cover(maps.shares, None, maps.mapped))
        self.credits = [*cover_map.credits, *credits_in(raster.dataset.GetMetadata() for raster in rasters)]
        table = options.legend_table()
        no_data = {*options.no_data, *(table.no_data if table else ())}
        self._map = open_map(given.source, given.band, self.legend, "MAP", options.variable, no_data, given.style)

    def on(self, grid: Grid, points: np.ndarray) -> np.ndarray:
        return np.column_stack(grid.locate(self.map_grid, *points.T))

    def covariates_at(self, points: np.ndarray) -> np.ndarray:
        """(point, covariate); NaN where missing."""
        return _interpolated(self.maps.covariates, self.on(self.coarse, points))

    def around(self, points: np.ndarray, progress: Progress) -> Around:
        narrow = np.count_nonzero(2 * max(self.coarse.cell_size) > tuning.REACHES)
        land = np.zeros((len(points), len(tuning.REACHES), len(self.legend)))
        coarse, fine, sizes = self.on(self.coarse, points), self.on(self._fine, points), self._fine.cell_size
        inside = np.flatnonzero(((coarse >= 0) & (coarse < self._land.shape[:2])).all(1))
        land[inside, narrow:] = _under_bells(self._land, coarse[inside], self.coarse.cell_size, tuning.REACHES[narrow:])
        margin = math.ceil(tuning.BELL_RADIUS * tuning.REACHES[narrow - 1] / min(sizes)) + 1
        tiles = np.unique(fine[inside] // TILE, axis=0, return_inverse=True)[1].ravel()
        for tile in range(tiles.max(initial=-1) + 1):
            progress.update(tile / (tiles.max() + 1))
            own = inside[tiles == tile]
            window = window_around(*fine[own].astype(int).T).grown(margin).clipped(self._fine.whole)
            cover = shares_on(self._map, self._fine, window, Progress(cancelled=progress.cancelled))
            land[own, :narrow] = _under_bells(_land(cover), fine[own] - window[:2], sizes, tuning.REACHES[:narrow])
        mapped, wider = land.sum(2), np.zeros((len(points), len(self.legend)))
        for reach in range(len(tuning.REACHES))[::-1]:  # unmapped land is taken to be like the land around it
            filled = land[:, reach] + (_BLEND - mapped[:, reach, None]).clip(0) * wider
            wider = land[:, reach] = filled / np.maximum(filled.sum(1, keepdims=True), 1e-30)
        return Around(land, self.covariates_at(points), mapped[:, MAPPED_REACH] >= LEAST_MAPPED)


def _model_grid(ground: Grid, options: CoverOptions) -> Grid:
    """Cells of a whole number of pixels, or whole parts of one, unless the user asks for others.

    In coarse cells, a polygon's effect would be averaged with that of the land around it.
    """
    if options.grid:
        grid = open_grid(options.grid).grid
        grid = grid.part(require_overlap(grid, ground, "GRID", "MAP"))
    elif options.cell_size:
        grid = grid_over(ground, options.cell_size)
    else:
        ratio = tuning.CELL / math.sqrt(math.prod(ground.cell_size))
        pixels, most = max(round(ratio), 1), math.isqrt(MOST_DIVIDED // (ground.height * ground.width))
        parts = max(min(round(1 / ratio), most), 1)
        left, dx, row_dx, top, column_dy, dy = ground.transform
        transform = left, *np.multiply([dx, row_dx], pixels / parts).tolist()
        transform += top, *np.multiply([column_dy, dy], pixels / parts).tolist()
        grid = Grid(transform, -(-ground.height * parts // pixels), -(-ground.width * parts // pixels), ground.wkt)
    if min(grid.cell_size) < LEAST_CELL:
        message = tr(
            "Cells under {least:.0f} m are too small for the air. Change GRID or CELL_SIZE, or leave them empty."
        )
        raise UserError(message.format(least=LEAST_CELL))
    return grid


def _land(cover: Cover) -> np.ndarray:
    """(row, column, class): parts of the whole cell."""
    return np.nan_to_num(cover.shares * cover.mapped[..., None])


def _under_bells(land: np.ndarray, points: np.ndarray, sizes: tuple[float, float], reaches: np.ndarray) -> np.ndarray:
    """(point, reach, class)."""
    result = np.zeros((len(points), len(reaches), land.shape[-1]))
    # Cells blur the land and the bell alike, by their width.
    deviations = [np.sqrt(np.maximum((reaches / size) ** 2 - 1 / 12, 0.1))[:, None] for size in sizes]
    for point, row in zip(points if len(reaches) else (), result):
        edges = [
            np.arange(
                max(int(at - tuning.BELL_RADIUS * each.max()), 0),
                min(int(at + tuning.BELL_RADIUS * each.max()) + 1, size) + 1,
            )
            for at, each, size in zip(point, deviations, land.shape)
        ]
        down, across = (np.diff(special.ndtr((along - at) / each)) for along, at, each in zip(edges, point, deviations))
        part = land[edges[0][0] : edges[0][-1], edges[1][0] : edges[1][-1]]
        by_column = (down.astype("f4") @ part.reshape(len(part), -1)).reshape(len(reaches), *part.shape[1:])
        row[:] = np.einsum("rc,rck->rk", across, by_column)
    return result


def _interpolated(maps: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(point, band) of maps (row, column, band), from those of the four nearest cells that have a value."""
    values = np.zeros((len(points), maps.shape[-1]))
    for band, plane in enumerate(np.moveaxis(maps, -1, 0)):
        total, weight = (
            ndimage.map_coordinates(each, points.T - 0.5, "f8", 1, "nearest")
            for each in (np.nan_to_num(plane), np.isfinite(plane).astype("f4"))
        )
        values[:, band] = total / np.where(weight > 1e-6, weight, np.nan)
    return values
