"""Training data from files: everything on one grid, at the resolution of the measurements."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import PurePath

import numpy as np

from ..climate.layer import TemperatureLayer, open_temperature, wrong_kind
from ..cover.layer import open_cover
from ..cover.years import require_same_order
from ..errors import UserError
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..rasters.credits import credits_in
from ..rasters.georeference import Raster, file_of, open_georeferenced
from ..rasters.grid import Grid, Window, require_overlap
from ..text import tr
from .data import MAX_PERIODS, Observations, TrainingData
from .false_change import allow_for_false_change
from .ground import class_heights
from .methods.contrasts import neighbour_regression
from .reading import Inputs, Maps
from .resolution import LEAST_FACTOR, Lattice, find_lattice
from .sampling import evenly_ordered, is_large, sample, tiles

LEAST_CELLS = 100
MAX_COVARIATES = 20
LARGE_CHANGE = 5.0  # °C
PROBE = 768  # pixels along the square in which the resolution is examined


def load_training_data(
    cover: PathLike,
    temperature: PathLike | None,
    covariates: Sequence[PathLike] = (),
    units: str = "",
    quantity: str = "",
    seed: int = 0,
    progress: Progress = SILENT,
    periods: Sequence[str] = ("Year",),
    variable: str = "",
    scale: float | None = None,
    offset: float | None = None,
    check_change: bool = True,
) -> TrainingData:
    """Read and check what `train` learns from. Without a `temperature`, it is zero in each of `periods`.

    `check_change` tests a mapped change against both dates' temperatures, and gives data of one date if it is partly
    false. Turn it off when the background is to be kept.
    """
    layer = open_cover(cover)
    grid, at_centres, notes, source = layer.grid, False, [], None
    names = {"COVER": _name(cover)}
    area, pixel = grid.whole, None
    if temperature is not None:
        kind = "change" if layer.two_dates else "mean"
        source = open_temperature(
            os.fspath(temperature), units, quantity, kind, variable, progress.part(0, 0.2), scale, offset
        )
        periods, quantity, names["TEMPERATURE"] = source.periods, source.quantity, _name(temperature)
        require_same_order(layer.years, source.before_years, source.after_years)
        require_overlap(grid, source.grid, "COVER", "TEMPERATURE")
        measured, exact = _measured_pixels(layer.grid, source)
        (grid, at_centres), pixel = _model_grid(layer.grid, measured, exact), min(measured.cell_size)
        notes += _grid_notes(grid, layer.grid, source.grid)
        area = grid.covering(source.grid)
    rasters = [open_georeferenced(os.fspath(path)) for path in covariates]
    if rasters:
        names["COVARIATES"] = ", ".join(map(_name, covariates))
    _check_limits(periods, rasters, grid)

    dates = source.dates if source and check_change else None
    inputs = Inputs(layer, source, rasters, tuple(periods), grid, at_centres, dates or ())
    if large := is_large(inputs, area):
        cells, sampled = sample(inputs, area, seed, progress.part(0.3, 0.8))
        notes += [sampled] * bool(sampled)
    else:
        cells = inputs.read(area, progress)
    cells, usable = _usable_periods(cells, periods, notes)
    if (heights := class_heights(cells, rasters, grid)) is not None:
        cells, inputs = cells.on_the_ground(heights), replace(inputs, class_heights=heights)
        notes.append(tr("The elevation includes trees and buildings. Each class's usual height was taken off it."))
    if source and layer.two_dates and not (source.kind or units):
        _refuse_absolute(cells, names["TEMPERATURE"])
    observed = _observations(cells, list(compress(periods, usable)), quantity, source, pixel)
    whole = partial(tiles, inputs, area, usable) if large else None
    credits = credits_in([layer.dataset.GetMetadata(), *(raster.dataset.GetMetadata() for raster in rasters)]) + (
        source.credits if source else []
    )
    data = TrainingData(layer.legend, grid, cells.predictors, observed, tuple(notes), names, whole, tuple(credits))
    if dates:
        data = allow_for_false_change(data, cells.by_date, progress.part(0.8, 1))
    for note in data.notes:
        progress.info(note)
    progress.update(1)
    return data


def _observations(
    cells: Maps, periods: Sequence[str], quantity: str, source: TemperatureLayer | None, pixel: float | None
) -> Observations:
    if source is None:
        return Observations(tuple(periods), quantity, cells.by_period)
    errors = tuple(error for period, error in zip(source.periods, source.contrast_errors) if period in periods)
    return Observations(tuple(periods), quantity, cells.by_period, source.footprint, errors, pixel)


def _name(source: PathLike) -> str:
    """A file's name without its folder, since model files are passed on."""
    return PurePath(file_of(os.fspath(source))).name


def _check_limits(periods: Sequence[str], covariates: Sequence[Raster], grid: Grid) -> None:
    if len(periods) > MAX_PERIODS:
        message = tr(
            "TEMPERATURE has {count} bands, and the limit is {limit}. Average them with lctemp:seasonaltemperature."
        )
        raise UserError(message.format(count=len(periods), limit=MAX_PERIODS))
    if (count := sum(raster.dataset.RasterCount for raster in covariates)) > MAX_COVARIATES:
        message = tr("COVARIATES have {count} bands, and the limit is {limit}. Keep those that matter most.")
        raise UserError(message.format(count=count, limit=MAX_COVARIATES))
    for raster in covariates:
        require_overlap(grid, raster.grid, "COVER", "COVARIATES")


def _refuse_absolute(cells: Maps, name: str) -> None:
    """Mild temperatures could be differences, but not if they follow the land cover more than its change."""
    for values in np.moveaxis(cells.temperature, -1, 0):
        if abs(np.nanmedian(values)) > LARGE_CHANGE:
            predictors = cells.change, np.dstack([cells.change, cells.shares])
            by_change, by_both = (neighbour_regression(values, each, np.isfinite(values))[1] for each in predictors)
            if by_both > 2 * max(by_change, 0) + 0.05:
                raise wrong_kind(name, "mean", stated=False)


def _usable_periods(cells: Maps | None, periods: Sequence[str], notes: list[str]) -> tuple[Maps, np.ndarray]:
    """Leave out the periods with too few cells, and say so."""
    counts = np.zeros(len(periods), int) if cells is None else np.isfinite(cells.temperature).sum((0, 1))
    if cells is None or counts.max() < LEAST_CELLS:
        raise UserError(
            tr(
                "Only {count} cells have land cover, a temperature and every covariate, at the resolution at which "
                "the temperature was measured. At least {least} are needed, and 500 or more are advisable. Use a "
                "larger area, finer temperatures or layers with fewer gaps."
            ).format(count=counts.max(), least=LEAST_CELLS)
        )
    enough = counts >= LEAST_CELLS
    message = tr("{period} is left out: only {count} cells have a temperature.")
    notes += [
        message.format(period=period, count=count) for period, count in zip(periods, counts) if count < LEAST_CELLS
    ]
    return cells.of_periods(enough), enough


def _measured_pixels(cover: Grid, temperature: TemperatureLayer) -> tuple[Grid, bool]:
    """Pixels of the size at which the temperature was measured, and whether they are exactly those."""
    window, values = _probe(temperature, temperature.grid.covering(cover))
    down, across = find_lattice(values)
    return _scaled(temperature.grid.part(window), down, across), down.exact and across.exact


def _model_grid(cover: Grid, measured: Grid, exact: bool) -> tuple[Grid, bool]:
    """The cover's grid or, if the temperature was measured more coarsely, one of that size.

    The second value says whether the temperature's pixels were made from exactly those cells.
    """
    ratios = np.divide(measured.cell_size, cover.cell_size)
    if ratios.max() < LEAST_FACTOR:
        return cover, False
    if measured.parallel_to(cover) and ratios.min() > 1 / LEAST_FACTOR:
        return _around(measured, cover), exact
    return _around(_scaled(cover, *(Lattice(max(ratio, 1)) for ratio in ratios)), cover), False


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


def _grid_notes(grid: Grid, cover: Grid, temperature: Grid) -> list[str]:
    if grid is not cover:
        note = tr(
            "The temperatures hold no detail finer than about {size:,.0f} m, so the model works on cells of that "
            "size, not on the cover layer's {cover:,.0f} m."
        )
        return [note.format(size=np.mean(grid.cell_size), cover=np.mean(cover.cell_size))]
    return [] if grid.aligns_with(temperature) else [tr("The temperatures were averaged onto the cover layer's grid.")]
