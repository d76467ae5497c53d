"""The cells that a model is fitted on, which are the sensor's, and those that it answers on."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..climate.layer import TemperatureLayer
from ..rasters.grid import Grid, Window
from ..text import tr
from .data import is_fine_sensor
from .footprint import USUAL_FOOTPRINT
from .resolution import LEAST_FACTOR, Lattice, find_lattice
from .sampling import evenly_ordered

PROBE = 768  # pixels along the square in which the resolution is examined
LEAST_SATELLITE_PIXEL = 20.0  # m: temperatures with finer detail were measured from the air
ENOUGH_CELLS = 4000  # a small area is fitted on cells finer than the footprint, to have this many
LEAST_ANSWER_CELL, MOST_SUBDIVISION = 10.0, 10  # m, and cells along a fitted one: they bound a kernel's size


class Grids(NamedTuple):
    fitted: Grid
    model: Grid
    pixel: float | None = None  # metres along the measured pixels
    at_centres: bool = False  # whether the temperature's pixels were made from exactly the fitted cells


def choose_grids(cover: Grid, temperature: TemperatureLayer) -> Grids:
    """A fine sensor's effects are proportional to the shares, so they hold on cells of any size. Others do not."""
    window, values = _probe(temperature, temperature.grid.covering(cover))
    down, across = find_lattice(values)
    measured, exact = _scaled(temperature.grid.part(window), down, across), down.exact and across.exact
    pixel, ratios = min(measured.cell_size), np.divide(measured.cell_size, cover.cell_size)
    if is_fine_sensor(temperature.quantity, pixel):
        cell = _side(cover)
        cells = max(round(_resolution(cover, temperature, _side(measured)) / cell), 1)
        step = min(cells, max(math.ceil(LEAST_ANSWER_CELL / cell - 0.05), math.ceil(cells / MOST_SUBDIVISION)))
        model = cover.coarsened(step)
        return Grids(model.coarsened(round(cells / step)), model, pixel)
    if ratios.max() < LEAST_FACTOR:
        return Grids(cover, cover, pixel)
    if not (measured.parallel_to(cover) and ratios.min() > 1 / LEAST_FACTOR):
        measured, exact = _scaled(cover, *(Lattice(max(ratio, 1)) for ratio in ratios)), False
    grid = _around(measured, cover)
    return Grids(grid, grid, pixel, exact)


def _side(grid: Grid) -> float:
    return math.sqrt(math.prod(grid.cell_size))


def _resolution(cover: Grid, temperature: TemperatureLayer, measured: float) -> float:
    """A fine sensor's, in metres. How smooth its map is depends on the scenes, so its footprint decides."""
    footprint = temperature.footprint or USUAL_FOOTPRINT
    if not LEAST_SATELLITE_PIXEL <= measured <= 2 * footprint:
        return measured
    area = cover.covering(temperature.grid)
    largest = _side(cover) * math.sqrt(area.height * area.width / ENOUGH_CELLS)
    return max(min(footprint, largest), _side(temperature.grid))


def _probe(temperature: TemperatureLayer, area: Window) -> tuple[Window, np.ndarray]:
    """A square with many temperatures, and those of its fullest period."""
    best = area, np.full((1, 1), np.nan)
    for tried, square in enumerate(evenly_ordered(area, PROBE, 0)):
        # Moved inside, where it would be a sliver at the edge.
        row, column = (
            min(square.row, area.row + area.height - PROBE),
            min(square.column, area.column + area.width - PROBE),
        )
        window = Window(row, column, PROBE, PROBE).clipped(area)
        values = max(temperature.read(window), key=lambda band: np.isfinite(band).sum())
        best = max(best, (window, values), key=lambda found: np.isfinite(found[1]).sum())
        if np.isfinite(best[1]).sum() * (tried + 1) > 0.75 * PROBE**2:
            break
    return best


def _scaled(grid: Grid, down: Lattice, across: Lattice) -> Grid:
    left, top = grid.to_map(down.start, across.start)
    _, dx, row_dx, _, column_dy, dy = grid.transform
    transform = float(left), dx * across.size, row_dx * down.size, float(top), column_dy * across.size, dy * down.size
    return Grid(transform, math.ceil(grid.height / down.size), math.ceil(grid.width / across.size), grid.wkt)


def _around(lattice: Grid, cover: Grid) -> Grid:
    """The cells of `lattice`, continued without end, that `cover` touches."""
    corners = np.array(lattice.locate(cover, np.array([0, cover.height]), np.array([0, cover.width])))
    first, last = np.floor(corners.min(1) + 0.01).astype(int), np.ceil(corners.max(1) - 0.01).astype(int)
    return lattice.part(Window(*map(int, first), *map(int, np.maximum(last - first, 1))))


def grid_notes(grids: Grids, cover: Grid, temperature: Grid) -> list[str]:
    fitted, model, given = (np.mean(grid.cell_size) for grid in (grids.fitted, grids.model, cover))
    if grids.fitted == cover:
        return (
            []
            if cover.aligns_with(temperature)
            else [tr("The temperatures were averaged onto the cover layer's grid.")]
        )
    if grids.fitted == grids.model:
        note = tr(
            "The temperatures hold no detail finer than about {fitted:,.0f} m, so the model works on cells of that "
            "size, not on the cover layer's {given:,.0f} m."
        )
    else:
        note = tr(
            "The model was fitted on cells of {fitted:,.0f} m, about what the sensor resolves, and answers on cells "
            "of {model:,.0f} m."
        )
    return [note.format(fitted=fitted, model=model, given=given)]
