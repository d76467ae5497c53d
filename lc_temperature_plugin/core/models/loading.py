"""Training data from files: everything on one grid, at the resolution of the measurements."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from ..climate.dates import DateMean
from ..climate.layer import TemperatureLayer, open_temperature, wrong_kind
from ..cover.layer import CoverLayer, cover_on, open_cover
from ..cover.years import require_same_order
from ..errors import UserError
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..rasters.georeference import Raster, file_of, open_georeferenced
from ..rasters.grid import Grid, Window, require_overlap
from ..rasters.resample import average_onto
from ..text import tr
from .data import MAX_PERIODS, Observations, Predictors, TrainingData
from .false_change import allow_for_false_change
from .methods.contrasts import neighbour_regression
from .resolution import LEAST_FACTOR, Lattice, find_lattice
from .sampling import BLOCK, MOST_BLOCKS, MOST_VALUES, RIM, evenly_ordered, mosaic

LEAST_CELLS = 100
MAX_COVARIATES = 20
LEAST_VALID = 0.5  # of a cell that must have a temperature
LARGE_CHANGE = 5.0  # °C
PROBE = 768  # pixels along the square in which the resolution is examined


class _Maps(NamedTuple):
    """Maps (row, column, ...) of one window."""

    shares: np.ndarray
    change: np.ndarray  # without classes for one date
    temperature: np.ndarray
    dates: np.ndarray  # (row, column, date, period): the means behind a change; without dates if they are not used
    covariates: np.ndarray
    places: np.ndarray
    mapped: np.ndarray


@dataclass(frozen=True)
class _Inputs:
    cover: CoverLayer
    temperature: TemperatureLayer | None
    covariates: Sequence[Raster]
    periods: tuple[str, ...]
    grid: Grid
    at_centres: bool
    dates: Sequence[DateMean]

    def read(self, window: Window, progress: Progress) -> _Maps | None:
        """None if no cell there has everything."""
        part, shape = self.grid.part(window), (window.height, window.width)
        temperature = np.zeros((*shape, len(self.periods)), "f4")
        if self.temperature:
            temperature = self._averaged(self.temperature, part, progress)
        if np.isnan(temperature).all():
            return None
        cover = cover_on(self.cover, part, progress)
        covariates = np.concatenate(
            [np.zeros((*shape, 0), "f4"), *(_covariate(raster, part, progress) for raster in self.covariates)], axis=-1
        )
        complete = np.isfinite(cover.shares).all(-1) & np.isfinite(covariates).all(-1)
        temperature[~complete[..., None] | ~np.isfinite(temperature)] = np.nan
        if np.isnan(temperature).all():
            return None
        places = np.moveaxis(np.indices(shape, "i4"), 0, -1) + np.array(window[:2], "i4")
        change = np.zeros((*shape, 0), "f4") if cover.change is None else cover.change
        places = np.minimum(places, np.array((self.grid.height - 1, self.grid.width - 1), "i4"))
        dates = np.empty((*shape, len(self.dates), len(self.periods)), "f4")
        for index, date in enumerate(self.dates):
            dates[:, :, index] = self._averaged(date, part, progress)
        return _Maps(cover.shares, change, temperature, dates, covariates, places, cover.mapped)

    def _averaged(self, source: TemperatureLayer | DateMean, part: Grid, progress: Progress) -> np.ndarray:
        return np.moveaxis(average_onto(source.read, source.grid, part, LEAST_VALID, self.at_centres, progress), 0, -1)


def _covariate(raster: Raster, grid: Grid, progress: Progress) -> np.ndarray:
    def read(window: Window) -> np.ndarray:
        bands = (raster.dataset.GetRasterBand(index + 1) for index in range(raster.dataset.RasterCount))
        values = np.stack([raster.read_values(band, window) for band in bands])
        return np.where(np.abs(values) < 1e30, values, np.nan)  # untagged fill values

    return np.moveaxis(average_onto(read, raster.grid, grid, progress=progress), 0, -1)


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
    area = grid.whole
    if temperature is not None:
        kind = "change" if layer.two_dates else "mean"
        source = open_temperature(
            os.fspath(temperature), units, quantity, kind, variable, progress.part(0, 0.2), scale, offset
        )
        periods, quantity, names["TEMPERATURE"] = source.periods, source.quantity, _name(temperature)
        require_same_order(layer.years, source.before_years, source.after_years)
        require_overlap(grid, source.grid, "COVER", "TEMPERATURE")
        grid, at_centres = _measured_grid(layer.grid, source)
        notes += _grid_notes(grid, layer.grid, source.grid)
        area = grid.covering(source.grid)
    rasters = [open_georeferenced(os.fspath(path)) for path in covariates]
    if rasters:
        names["COVARIATES"] = ", ".join(map(_name, covariates))
    _check_limits(periods, rasters, grid)

    dates = source.dates if source and check_change else None
    inputs = _Inputs(layer, source, rasters, tuple(periods), grid, at_centres, dates or ())
    if area.height * area.width * (len(layer.legend) + 5) <= MOST_VALUES:
        cells = inputs.read(area, progress)
    else:
        cells, sampled = _sample(inputs, area, seed, progress.part(0.3, 0.8))
        notes += [sampled] * bool(sampled)
    cells, periods = _usable_periods(cells, periods, notes)
    if source and layer.two_dates and not (source.kind or units):
        _refuse_absolute(cells, names["TEMPERATURE"])
    change, (rows, columns) = cells.change if layer.two_dates else None, np.moveaxis(cells.places, -1, 0)
    predictors = Predictors(cells.shares, change, cells.covariates, rows, columns, cells.mapped)
    data = TrainingData(
        layer.legend, grid, predictors, _observations(cells, periods, quantity, source), tuple(notes), names
    )
    if dates:
        data = allow_for_false_change(data, np.moveaxis(cells.dates, (0, 1), (2, 3)), progress.part(0.8, 1))
    for note in data.notes:
        progress.info(note)
    progress.update(1)
    return data


def _observations(cells: _Maps, periods: Sequence[str], quantity: str, source: TemperatureLayer | None) -> Observations:
    temperature = np.ascontiguousarray(np.moveaxis(cells.temperature, -1, 0))
    if source is None:
        return Observations(tuple(periods), quantity, temperature)
    errors = tuple(error for period, error in zip(source.periods, source.contrast_errors) if period in periods)
    return Observations(tuple(periods), quantity, temperature, source.footprint, errors)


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


def _refuse_absolute(cells: _Maps, name: str) -> None:
    """Mild temperatures could be differences, but not if they follow the land cover more than its change."""
    for values in np.moveaxis(cells.temperature, -1, 0):
        if abs(np.nanmedian(values)) > LARGE_CHANGE:
            predictors = cells.change, np.dstack([cells.change, cells.shares])
            by_change, by_both = (neighbour_regression(values, each, np.isfinite(values))[1] for each in predictors)
            if by_both > 2 * max(by_change, 0) + 0.05:
                raise wrong_kind(name, "mean", stated=False)


def _usable_periods(cells: _Maps | None, periods: Sequence[str], notes: list[str]) -> tuple[_Maps, list[str]]:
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
    cells = cells._replace(temperature=cells.temperature[..., enough], dates=cells.dates[..., enough])
    return cells, [p for p, kept in zip(periods, enough) if kept]


def _sample(inputs: _Inputs, area: Window, seed: int, progress: Progress) -> tuple[_Maps | None, str]:
    """A mosaic of blocks from all over the area, and what to say about it."""
    blocks: list[_Maps] = []
    step, count = BLOCK - 2 * RIM, 0
    for window in evenly_ordered(area, step, seed):
        progress.update(min(count / (MOST_BLOCKS * step**2), 1))
        if count >= MOST_BLOCKS * step**2 or len(blocks) == 2 * MOST_BLOCKS:
            note = tr(
                "The grid has {total:,} cells. The model learned from {count:,} of them, in {blocks} whole blocks "
                "spread over the area, which the maps in the report show side by side."
            ).format(total=area.height * area.width, count=count, blocks=len(blocks))
            break
        if not (cells := inputs.read(window.grown(RIM), progress)):
            continue
        rim = np.ones((BLOCK, BLOCK), bool)
        rim[RIM:-RIM, RIM:-RIM] = False
        cells.temperature[rim] = np.nan
        known = np.isfinite(cells.temperature).any(-1)
        features = (cells.change if inputs.cover.two_dates else cells.shares)[known]
        if known.any() and np.ptp(features, axis=0).any():  # uniform land teaches nothing
            blocks.append(cells._replace(places=cells.places.clip(0)))
            count += int(known.sum())
    else:
        note = tr("The grid is large, so the maps in the report show its blocks with data side by side.")
    if not blocks:
        return None, ""
    return _Maps(*(mosaic(list(maps), 0 if maps[0].dtype.kind == "i" else np.nan) for maps in zip(*blocks))), note


def _measured_grid(cover: Grid, temperature: TemperatureLayer) -> tuple[Grid, bool]:
    """The cover's grid or, if the temperature was measured more coarsely, one of that size.

    The second value says whether the temperature's pixels were made from exactly those cells.
    """
    window, values = _probe(temperature, temperature.grid.covering(cover))
    down, across = find_lattice(values)
    measured = _scaled(temperature.grid.part(window), down, across)
    ratios = np.divide(measured.cell_size, cover.cell_size)
    if ratios.max() < LEAST_FACTOR:
        return cover, False
    if measured.parallel_to(cover) and ratios.min() > 1 / LEAST_FACTOR:
        return _around(measured, cover), down.exact and across.exact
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
