"""Several files as one series: which steps count, for which months, and how much."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import UserError
from ..outputs import PathLike
from ..progress import Progress
from ..rasters.earth import describe_crs
from ..rasters.grid import Grid
from ..text import tr
from .calendars import Step
from .layer import stated_kind
from .options import CHANGE, TemperatureOptions, describe_quantity
from .periods import Months, parse_years, period_name, years_text
from .quality import Flags, pair_quality
from .quantities import Quantity, temperature_preference
from .scene import Scene, Stack
from .temperature_file import Overpass, TemperatureFile, interpret, open_stack, refuse_day_with_night

_SAME_CELL = 0.1  # of a cell, between two files' centres
_SPHERE_SHIFT = 5  # cells
_GRIDS_COMPARED = 4


@dataclass(frozen=True)
class Selection:
    """The maps to average.

    Parameters:
        files: Paths, variables' URIs or `Scene`s, in any order.
        years: The calendar years to take, such as "2012-2014" or "2001,2005-2007". Empty takes all.
        quality: Quality layers, paired by date and place with the files that bring none of their own.
    """

    files: Sequence[Scene | PathLike]
    years: str = ""
    quality: Sequence[PathLike] = ()


@dataclass(frozen=True, eq=False)
class Part:
    """One file's share in a series."""

    file: TemperatureFile
    used: np.ndarray  # indices of steps
    weights: np.ndarray  # of every step, within its months
    flags: dict[int, tuple[Flags, ...]]  # empty without quality layers

    @property
    def steps(self) -> list[Step]:
        return [self.file.stack.steps[index] for index in self.used]

    @property
    def overpasses(self) -> list[Overpass]:
        return [self.file.overpasses[index] for index in self.used]


@dataclass(frozen=True)
class Series:
    name: str  # of the parameter
    parts: list[Part]

    @property
    def steps(self) -> list[Step]:
        return [step for part in self.parts for step in part.steps]

    @property
    def overpasses(self) -> list[Overpass]:
        return [overpass for part in self.parts for overpass in part.overpasses]

    @property
    def years(self) -> set[int]:
        return {step.year for step in self.steps if step.year is not None}

    @property
    def files(self) -> list[str]:
        stacks = {flags.stack for part in self.parts for each in part.flags.values() for flags in each}
        return [path for stack in (*stacks, *(part.file.stack for part in self.parts)) for path in stack.files]

    @property
    def footprint(self) -> float | None:
        """Metres that the coarsest of its known sensors resolves."""
        return max(part.file.footprint or 0 for part in self.parts) or None

    @property
    def has_scenes(self) -> bool:
        """Whether some of its maps are a satellite's views, whose gaps are passing clouds."""
        return any(part.file.is_scene(part.used[0]) for part in self.parts)

    def days(self) -> dict[Months, float]:
        """The mean length of each month that has steps, or of each run of months that steps span."""
        lengths: dict[Months, dict[int | None, float]] = defaultdict(dict)
        for step in self.steps:
            lengths[step.months][step.year] = step.days or 1
        return {months: sum(days.values()) / len(days) for months, days in lengths.items()}

    @property
    def months(self) -> set[int]:
        return {month for step in self.steps for month in step.months}

    def where(self, keep: Callable[[Step, Overpass], bool]) -> Series:
        """Only some of its maps."""
        parts = [replace(part, used=part.used[list(map(keep, part.steps, part.overpasses))]) for part in self.parts]
        return Series(self.name, [part for part in parts if part.used.size])

    def only(self, groups: Collection[Months]) -> Series:
        return self.where(lambda step, _: step.months in groups)


def _on_known_grid(stack: Stack, known: list[Grid]) -> Stack:
    """Formats round one grid differently, or give it another CRS. Resampling for that would only blur the maps."""
    grid = stack.grid
    if grid in known:
        return stack
    centres = np.meshgrid(np.linspace(0.5, grid.height - 0.5, 3), np.linspace(0.5, grid.width - 0.5, 3))
    for other in known[:_GRIDS_COMPARED]:
        alike = (other.height, other.width) == (grid.height, grid.width)
        # An export from NetCDF keeps the coordinates, but not the sphere that only the listed points show.
        spheres = sum(describe_crs(each.wkt).eccentricity == 0 for each in (grid, other))
        limit = _SPHERE_SHIFT if spheres == 1 and other.transform == grid.transform else _SAME_CELL
        if alike and np.abs(np.subtract(other.locate(grid, *centres), centres)).max() < limit:
            return replace(stack, placement=replace(stack.placement, grid=other))
    known.append(grid)
    return stack


def _open_files(
    paths: Sequence[Scene | PathLike], options: TemperatureOptions, grids: list[Grid], progress: Progress
) -> list[TemperatureFile]:
    files: dict[tuple[str, str], TemperatureFile] = {}
    for index, path in enumerate(paths):
        progress.update(index / len(paths))
        stack = _on_known_grid(open_stack(path, options, temperature_preference), grids)
        if stated_kind(stack) == CHANGE:
            message = tr("{title} is already a temperature change. Give the temperatures themselves.")
            raise UserError(message.format(title=stack.title))
        files[os.path.realpath(stack.files[0]), stack.name] = interpret(stack, options)
    return list(files.values())


def common_quantity(files: Sequence[TemperatureFile]) -> Quantity:
    """What all the files measure. "surface" agrees with "daytime surface"; day and night do not agree."""
    named = {file.quantity: file for file in files if file.quantity}
    refined = any(not quantity.is_air and quantity != "surface" for quantity in named)
    exact = [quantity for quantity in named if quantity != "surface" or not refined]
    if len(exact) > 1:
        message = tr(
            "{first} holds {one}, but {second} holds {other}. Give one kind of temperature or, "
            "if they are the same, set QUANTITY."
        )
        one, other = exact[:2]
        titles = {"first": named[one].stack.title, "second": named[other].stack.title}
        raise UserError(message.format(one=describe_quantity(one), other=describe_quantity(other), **titles))
    return exact[0] if exact else Quantity()


def _check_dates(files: Sequence[TemperatureFile], years: bool) -> None:
    """Maps without a month can be averaged only with others like them, each of its own year or place."""
    steps = [(step, file.stack) for file in files for step in file.stack.steps]
    undated = [(step, stack) for step, stack in steps if not step.months or (years and step.year is None)]
    if not undated:
        return
    distinct = len({(step.year, stack.grid.transform) for step, stack in steps}) == len(steps)
    yearless = {step.year is None for step, _ in steps}
    if len(undated) < len(steps) or not distinct or len(yearless) > 1 or (years and True in yearless):
        message = tr(
            "{title} has a map without a date. Dates come from a time axis, from band descriptions or from "
            "file names: write them as 2019-07-15 or 2019-07. Or give its bands' dates as BAND_DATES. If its bands are "
            "different variables, set VARIABLE."
        )
        raise UserError(message.format(title=undated[0][1].title))


def _cadence(steps: Sequence[Step]) -> float:
    """The days that each step of a regular series stands for, up to a month; 0 if that is not known."""
    if all(step.length for step in steps):
        return min(float(np.median([step.length for step in steps])), 28)
    times = np.unique([((step.year or 0) * 12 + sum(step.months[:1])) * 30.44 + step.day for step in steps])
    gaps = np.diff(times)
    if gaps.size < 2 or np.mean(np.abs(gaps / np.median(gaps) - 1) < 0.2) < 0.8:
        return 0
    return min(float(np.median(gaps)), 28)


def _weights(files: Sequence[TemperatureFile], progress: Progress) -> list[np.ndarray]:
    """Hourly and daily files count by the time that they cover, and steps that files repeat count once."""
    cadences = np.array([_cadence(file.stack.steps) for file in files])
    if not cadences.all() or cadences.max() < 1.5 * cadences.min():
        cadences[:] = 1
    keys = [[(file.stack.grid.transform, step.instant) for step in file.stack.steps] for file in files]
    repeats = Counter(key for each in keys for key in set(each))
    variables: dict[object, Stack] = {}
    for file, each in zip(files, keys):
        for key in each if file.stack.name else ():
            if (other := variables.setdefault(key, file.stack)).name.lower() != file.stack.name.lower():
                message = tr("{first} and {second} are different variables at the same times. Give only one of them.")
                raise UserError(message.format(first=other.title, second=file.stack.title))
    if repeated := sum(count > 1 for count in repeats.values()):
        message = tr("{count} time steps occur in more than one file. Each counts once, as the mean of its files.")
        progress.warn(message.format(count=repeated))
    return [cadence / np.array([repeats[key] for key in each]) for cadence, each in zip(cadences, keys)]


def _in_years(files: Sequence[TemperatureFile], text: str, parameter: str, progress: Progress) -> list[np.ndarray]:
    wanted = parse_years(text, parameter)
    _check_dates(files, bool(wanted))
    steps = [file.stack.steps for file in files]
    present = {step.year for each in steps for step in each if step.year is not None}
    if wanted and not wanted & present:
        message = tr("{parameter} asks for {wanted}, but the files cover {present}.")
        raise UserError(message.format(parameter=parameter, wanted=years_text(wanted), present=years_text(present)))
    if wanted - present:
        message = tr("{parameter} includes {missing}, which the files do not cover.")
        progress.warn(message.format(parameter=parameter, missing=years_text(wanted - present)))
    return [np.flatnonzero([not wanted or step.year in wanted for step in each]) for each in steps]


def _at_time_of_day(series: Series, quantity: Quantity, progress: Progress) -> Series:
    """Only the maps of the day, or of the night, if `quantity` asks for one. Any other quantity takes both."""
    if not quantity:
        refuse_day_with_night(series.overpasses)
    if not (wanted := quantity.time_of_day):
        return series
    kept = series.where(lambda _, overpass: overpass.time_of_day in (wanted, ""))
    names = {"parameter": series.name, "quantity": describe_quantity(quantity)}
    if not kept.parts:
        message = tr("QUANTITY asks for {quantity}, but {parameter} has no map of that time of day. Change either.")
        raise UserError(message.format(**names))
    if count := len(series.steps) - len(kept.steps):
        message = tr("{parameter}: {count} maps are left out, as they are not {quantity}.")
        progress.warn(message.format(count=count, **names))
    return kept


def open_series(
    selection: Selection, options: TemperatureOptions, name: str, grids: list[Grid], progress: Progress
) -> Series:
    """`name` is INPUT, BEFORE or AFTER. `grids` gathers those of the job's files. Quality layers are paired later."""
    if not selection.files:
        raise UserError(tr("Choose at least one temperature file for {parameter}.").format(parameter=name))
    files = _open_files(selection.files, options, grids, progress)
    used = _in_years(files, selection.years, parameter_of(name, "YEARS"), progress)
    parts = [Part(file, each, np.empty(0), {}) for file, each in zip(files, used) if each.size]
    parts = _at_time_of_day(Series(name, parts), Quantity(options.quantity), progress).parts
    weights = _weights([part.file for part in parts], progress)
    return Series(name, [replace(part, weights=each) for part, each in zip(parts, weights)])


def parameter_of(series: str, name: str) -> str:
    return name if series == "INPUT" else f"{series}_{name}"


def with_quality(series: Series, quality: Sequence[PathLike], progress: Progress) -> Series:
    parameter = parameter_of(series.name, "QUALITY")
    files, used = [part.file for part in series.parts], [part.used for part in series.parts]
    paired = pair_quality(files, used, quality, parameter)
    unscreened = [file.product for file, flags in zip(files, paired) if not flags]
    if cloudy := [product.family for product in unscreened if product and product.keeps_clouds]:
        message = tr("{product}'s scenes include clouds. Give each one's QA_PIXEL or cloud mask as {parameter}.")
        progress.warn(message.format(product=cloudy[0], parameter=parameter))
    return Series(series.name, [replace(part, flags=flags) for part, flags in zip(series.parts, paired)])


def describe(series: Series, progress: Progress) -> None:
    """Log what is averaged, and warn of months that are barely covered."""
    counts = Counter(step.months for step in series.steps)
    first = series.parts[0].file.stack
    progress.info(
        tr("{parameter}: {variable}. Maps: {steps}. Files: {files}. Years: {years}. Months: {months}.").format(
            parameter=series.name,
            steps=sum(counts.values()),
            variable=first.name or first.file_name,
            files=len(series.parts),
            years=years_text(series.years) or tr("unknown"),
            months=period_name(series.months) if series.months else tr("unknown"),
        )
    )
    usual = np.quantile(list(counts.values()), 0.75)
    if thin := {month for months, count in counts.items() if usual >= 20 and count < usual / 4 for month in months}:
        message = tr("{parameter} has far fewer maps in {months} than in other months, so their mean is less certain.")
        progress.warn(message.format(parameter=series.name, months=period_name(thin)))
