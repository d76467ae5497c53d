"""Training data from files: everything on one grid, at the resolution of the measurements."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import PurePath

import numpy as np

from ..climate.layer import TemperatureLayer, open_temperature, wrong_kind
from ..cover.layer import CoverLayer, cover_on, open_cover
from ..cover.naming import require_same_order
from ..errors import UserError
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..rasters.access import credits_in
from ..rasters.georeference import Raster, file_of, open_georeferenced
from ..rasters.grid import Grid, Window, require_overlap
from ..rasters.provenance import Source, file_provenance
from ..text import tr
from .data import MAX_PERIODS, Observations, TrainingData
from .false_change import allow_for_false_change
from .grids import Grids, choose_grids, grid_notes
from .methods.contrasts import neighbour_regression
from .reading import Inputs, Maps, class_heights
from .sampling import is_large, sample, tiles
from .site_variation import WHOLE

LEAST_CELLS = 100
MAX_COVARIATES = 20
MOST_KEPT_SHARES = 60_000_000  # bytes in a model, which then still opens in a moment
STRIP = 512  # rows that are read at once
LARGE_CHANGE = 5.0  # °C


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
    grids, notes, source = Grids(layer.grid, layer.grid), [], None
    names = {"COVER": _name(cover)}
    if temperature is not None:
        kind = "change" if layer.two_dates else "mean"
        source = open_temperature(
            os.fspath(temperature), units, quantity, kind, variable, progress.part(0, 0.2), scale, offset
        )
        periods, quantity, names["TEMPERATURE"] = source.periods, source.quantity, _name(temperature)
        require_same_order(layer.years, source.before_years, source.after_years)
        require_overlap(layer.grid, source.grid, "COVER", "TEMPERATURE")
        grids = choose_grids(layer.grid, source)
        notes += grid_notes(grids, layer.grid, source.grid)
    grid = grids.fitted
    area = grid.covering(source.grid) if source else grid.whole
    rasters = [open_georeferenced(os.fspath(path)) for path in covariates]
    if rasters:
        names["COVARIATES"] = ", ".join(map(_name, covariates))
    _check_limits(periods, rasters, grid)

    dates = source.dates if source and check_change else None
    inputs = Inputs(layer, source, rasters, tuple(periods), grid, grids.at_centres, dates or ())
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
    observed = _observations(cells, list(compress(periods, usable)), quantity, source, grids.pixel)
    whole = partial(tiles, inputs, area, usable) if large else None
    credits = credits_in([layer.dataset.GetMetadata(), *(raster.dataset.GetMetadata() for raster in rasters)]) + (
        source.credits if source else []
    )
    data = TrainingData(
        layer.legend, grid, cells.predictors, observed, tuple(notes), names, whole, tuple(credits), grids.model
    )
    provenance = {"cover": file_provenance(layer.dataset.GetMetadata(), Source(names["COVER"]))}
    data = replace(data, provenance=provenance | ({"temperature": source.provenance} if source else {}))
    if source and data.fine_sensor and not (large or layer.two_dates):
        data = replace(data, measured_cover=_measured_cover(layer, data, area, progress))
    if dates:
        data = allow_for_false_change(data, cells.by_date, progress.part(0.8, 1))
    for note in data.notes:
        progress.info(note)
    progress.update(1)
    return data


def _measured_cover(layer: CoverLayer, data: TrainingData, area: Window, progress: Progress) -> np.ndarray | None:
    """The shares (row, column, class) in parts of WHOLE, in the model's cells under the fitted `area`."""
    window = Window(*(data.subdivision * each for each in area)).clipped(data.model_grid.whole)
    if window.height * window.width * len(data.legend) > MOST_KEPT_SHARES:
        return None
    strips = window.tiles(STRIP, window.width)
    shares = (cover_on(layer, data.model_grid.part(strip), progress.unreported).shares for strip in strips)
    return np.vstack([np.rint(WHOLE * np.nan_to_num(each)).astype("u1") for each in shares])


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
