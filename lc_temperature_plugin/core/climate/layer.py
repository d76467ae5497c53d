"""Temperature layers: ours, with the side file of a change's two dates, and any raster whose bands are periods."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Callable

import numpy as np
from osgeo import gdal

from ..errors import UserError
from ..outputs import DATES_SUFFIX, PathLike
from ..progress import SILENT, Progress
from ..rasters.access import RasterWriter, create_raster, credits_in, open_raster, read_values
from ..rasters.georeference import CRS_TAG
from ..rasters.grid import Grid, Window
from ..rasters.resample import read_padded
from ..text import tr
from . import units as unit_checks
from .options import CHANGE, MEAN, TemperatureOptions
from .periods import Period, parse_years, period_name
from .provenance import provenance_of_file
from .quantities import temperature_preference
from .scene import Stack
from .temperature_file import TemperatureFile, interpret, open_stack, report_assumptions

DATES = "dates"  # the side file's KIND
_TILE, _TILES_COMPARED = 256, 4
_ROUNDING = 1e-3  # °C
FORMAT = 1
MOST_PERIODS = 24
_LARGEST_CHANGE = 15  # °C; a map whose median is beyond this holds absolute temperatures


class DateMean:
    """The earlier or the later mean of a change, on its grid. Use it from one thread at a time."""

    def __init__(self, dataset: gdal.Dataset, grid: Grid, bands: range) -> None:
        self.grid, self._dataset, self._bands = grid, dataset, bands

    def read(self, window: Window | None = None) -> np.ndarray:
        """(period, row, column) as float32 °C, with NaN for nodata. The window may overhang."""
        return read_padded(self._read_inside, self.grid, window or self.grid.whole, len(self._bands))

    def _read_inside(self, window: Window) -> np.ndarray:
        return np.stack([read_values(self._dataset.GetRasterBand(band + 1), window) for band in self._bands])


def create_dates(layer: PathLike, grid: Grid, periods: Sequence[str]) -> AbstractContextManager[RasterWriter]:
    """Beside the staged `layer`: the earlier mean of each period, then the later."""
    bands = [f"{period} {date}" for date in ("before", "after") for period in periods]
    return create_raster(os.fspath(layer) + DATES_SUFFIX, grid, bands, {"KIND": DATES}, unit="°C")


def open_dates(
    files: Sequence[str], grid: Grid, periods: int, change: Callable[[Window], np.ndarray]
) -> tuple[DateMean, DateMean] | None:
    """The means beside one of a layer's `files`, if there are any whose difference is `change`."""
    for file in files:
        with suppress(UserError):  # missing or damaged
            dataset = open_raster(file + DATES_SUFFIX)
            shape = dataset.RasterCount, dataset.RasterYSize, dataset.RasterXSize
            if shape == (2 * periods, grid.height, grid.width):
                earlier, later = (DateMean(dataset, grid, range(first, first + periods)) for first in (0, periods))
                if _differ_by(earlier, later, change):
                    return earlier, later
    return None


def _differ_by(earlier: DateMean, later: DateMean, change: Callable[[Window], np.ndarray]) -> bool:
    tiles, compared = list(earlier.grid.whole.tiles(_TILE, _TILE)), 0
    for index in np.random.default_rng(0).permutation(len(tiles)):
        expected = change(tiles[index])
        known = np.isfinite(expected)
        if known.any():
            found = later.read(tiles[index]) - earlier.read(tiles[index])
            if not np.allclose(found[known], expected[known], 0, _ROUNDING):
                return False
            if (compared := compared + 1) == _TILES_COMPARED:
                break
    return compared > 0


class TemperatureLayer:
    """Use it from one thread at a time."""

    def __init__(self, file: TemperatureFile, kind: str | None) -> None:
        stack = file.stack
        self.grid, self.files, self.quantity = stack.grid, stack.files, file.quantity
        self.periods, self.credits = _period_names(stack), credits_in([stack.tags])
        self.provenance = provenance_of_file(file)
        self.kind = kind  # "mean" or "change"; None if the file does not say
        # The years on each side of a change; empty if the layer does not record them.
        self.before_years, self.after_years = (
            parse_years(str(stack.tags.get(key, "")), key) for key in ("BEFORE_YEARS", "AFTER_YEARS")
        )
        self.footprint = file.footprint  # metres that the sensor resolves; None if that is not known
        # For each period, the relative standard error of the strength of fine contrasts; empty if not known.
        errors = tuple(error for error in map(file.contrast_error, range(len(self.periods))) if error is not None)
        self.contrast_errors = errors if len(errors) == len(self.periods) else ()
        self.dates: tuple[DateMean, DateMean] | None = None  # the earlier and the later mean of a change
        self._celsius, self._fetch = file.celsius, stack.open()

    def read(self, window: Window | None = None) -> np.ndarray:
        """(period, row, column) as float32 °C, with NaN for nodata. The window may overhang."""
        return read_padded(self._read_inside, self.grid, window or self.grid.whole, len(self.periods))

    def _read_inside(self, window: Window) -> np.ndarray:
        return unit_checks.celsius_values(self._fetch(0, len(self.periods), window), self._celsius)


def _period_names(stack: Stack) -> tuple[Period, ...]:
    names: list[str] = []
    for number, (label, step) in enumerate(zip(stack.labels, stack.steps), 1):
        if "GRIB_ELEMENT" in stack.tags or not label:
            label = period_name(step.months) if step.months else f"Band{number}"
        taken = [name.casefold() for name in names]
        names.append(f"{label}_{number}" if label.casefold() in taken else label)
    return tuple(map(Period, names))


def _refuse_series(stack: Stack) -> None:
    steps = stack.steps
    dated = any(step.year is not None and len(step.months) == 1 for step in steps)
    years = {step.year for step in steps} - {None}
    if len(steps) > MOST_PERIODS or stack.run < len(steps) or (len(steps) > 1 and (dated or len(years) > 1)):
        message = tr(
            "{title} is a time series of {count} maps. Prepare it first with “Seasonal temperature” "
            "(seasonaltemperature) for one date, or with “Temperature change” (temperaturechange) for two."
        )
        raise UserError(message.format(title=stack.title, count=len(steps)))


def _evident_kind(stack: Stack, units: str, stored: np.ndarray) -> str | None:
    """What a plain raster's values show it to be. Mild temperatures in °C could be either."""
    unit = unit_checks.stated_unit(stack, units)
    medians = np.abs([unit_checks.typical(stack, step) for step in stored])
    largest = max(medians[np.isfinite(medians)], default=0)
    if unit in ("landsat", "modis") or largest > 100:
        return MEAN
    if unit == "K":
        return CHANGE if largest <= _LARGEST_CHANGE or units else MEAN
    # By giving the unit, a user vouches for a large difference.
    return MEAN if not units and largest > _LARGEST_CHANGE * (1.8 if unit == "F" else 1) else None


def wrong_kind(title: str, kind: str, stated: bool) -> UserError:
    if kind == MEAN:
        message = tr(
            "{title} holds absolute temperatures, but the land cover is a change between two dates. Make a "
            "difference with “Temperature change” (temperaturechange), or use the shares of one date (landcovershares)."
        )
        remedy = tr("If it does hold differences, set UNITS.")
    else:
        message = tr(
            "{title} holds a temperature change, but the land cover is of one date. Use “Seasonal temperature” "
            "(seasonaltemperature), or the change between two dates (landcoverchange)."
        )
        remedy = tr("If it holds temperatures in another unit than K, set UNITS.")
    return UserError(message.format(title=title) + ("" if stated else f" {remedy}"))


def stated_kind(stack: Stack) -> str | None:
    """The kind of a layer of ours. Our other layers, and those of later releases, are refused."""
    kind, version = stack.tags.get("KIND"), str(stack.tags.get("LCTEMP_FORMAT", FORMAT))
    if kind == DATES:
        message = tr("{title} only accompanies a temperature change. Choose that layer, whose name lacks “{suffix}”.")
        raise UserError(message.format(title=stack.file_name, suffix=DATES_SUFFIX))
    if ("LCTEMP_FORMAT" in stack.tags or kind == "effect") and kind not in (MEAN, CHANGE):
        message = tr("{title} is a land cover or effect layer. Choose a layer of temperatures.")
        raise UserError(message.format(title=stack.file_name))
    if not version.isdecimal() or int(version) > FORMAT:
        message = tr("{title} was written by a newer release. Update the plugin to read it.")
        raise UserError(message.format(title=stack.file_name))
    return kind if kind in (MEAN, CHANGE) else None


def open_temperature(
    source: PathLike,
    units: str = "",
    quantity: str = "",
    expected_kind: str | None = None,
    variable: str = "",
    progress: Progress = SILENT,
    scale: float | None = None,
    offset: float | None = None,
) -> TemperatureLayer:
    """Open a layer to learn from, whose `read` gives (period, row, column) in °C.

    One that is evidently not of `expected_kind`, MEAN or CHANGE, is refused. For the rest, see `TemperatureOptions`.
    """
    options = TemperatureOptions(units, quantity, variable, scale=scale, offset=offset)
    stack = open_stack(source, options, temperature_preference, every_band=True)
    kind = stated_kind(stack)
    _refuse_series(stack)
    stored = unit_checks.sample(stack, len(stack.steps))
    kind = kind or _evident_kind(stack, units, stored)
    opened = interpret(stack, options, kind or expected_kind or MEAN, stored)
    if (kind or expected_kind) == CHANGE:
        unit_checks.check_any_temperature(stack, opened.unit, opened.celsius, stored)
    elif "KIND" not in stack.tags:
        opened.check(stored, stack.steps, screened=False)
    if kind and expected_kind and kind != expected_kind:
        raise wrong_kind(stack.title, kind, "KIND" in stack.tags)
    report_assumptions([opened], progress)
    layer = TemperatureLayer(opened, kind)
    if kind == CHANGE and "DATES_FILE" in stack.tags:
        layer.dates = open_dates(layer.files, layer.grid, len(layer.periods), layer.read)
        if layer.dates is None:
            message = tr(
                "{title}{suffix}, which holds the temperatures of both dates, is missing or does not match the layer. "
                "Without it, errors in the land cover maps cannot be told from real change, and effects may come out "
                "too small. Copy and rename the two files together, or run “Temperature change” again."
            )
            progress.warn(message.format(title=stack.file_name, suffix=DATES_SUFFIX))
    return layer


def create_temperature(
    path: PathLike, grid: Grid, periods: Sequence[str], kind: str, quantity: str, notes: Mapping[str, str]
) -> AbstractContextManager[RasterWriter]:
    """A writer of (period, row, column) in °C. Give it a staged path. `notes` are further metadata."""
    metadata = {"LCTEMP_FORMAT": str(FORMAT), "KIND": kind, "QUANTITY": quantity or "unspecified", **notes}
    if not grid.crs.GetAuthorityCode(None):
        metadata[CRS_TAG] = grid.wkt
    return create_raster(path, grid, periods, metadata, unit="°C")
