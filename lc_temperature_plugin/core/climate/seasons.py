"""Seasonal mean temperatures, and their change between two periods."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..errors import UserError
from ..outputs import PathLike, staged_outputs
from ..progress import SILENT, Progress
from ..rasters.access import RasterWriter, gdal_errors
from ..rasters.grid import Grid, Window
from ..text import tr
from .layer import create_temperature
from .options import CHANGE, MEAN, Reading, describe_quantity
from .overpass import refuse_unknown_hours, require_comparable, sensor_notes
from .periods import Months, parse_months, period_name, years_text
from .plan import Recipe, plan_grid, plan_periods
from .reading import PartReader, background
from .series import Selection, Series, common_quantity, describe, open_series, parameter_of, screened
from .source import refuse_one_scale_for_two, report_assumptions
from .totals import Totals, period_mean
from .units import COLDEST, HOTTEST

_SAMPLE_VALUES = 200_000
_FROM_THE_FILE = Reading()


def seasonal_temperature(
    temperatures: Selection,
    output: PathLike,
    months: str = "",
    reading: Reading = _FROM_THE_FILE,
    progress: Progress = SILENT,
) -> tuple[str, ...]:
    """Write the mean in °C of each season, as far as the files cover it, or of `months`. Returns the bands' names."""
    return _prepare({"INPUT": temperatures}, output, parse_months(months), reading, progress)


def temperature_change(
    before: Selection,
    after: Selection,
    output: PathLike,
    months: str = "",
    reading: Reading = _FROM_THE_FILE,
    progress: Progress = SILENT,
) -> tuple[str, ...]:
    """Write `after` minus `before` in °C, over the same months. Returns the bands' names."""
    return _prepare({"BEFORE": before, "AFTER": after}, output, parse_months(months), reading, progress)


def _prepare(
    selections: dict[str, Selection], output: PathLike, months: Months, reading: Reading, progress: Progress
) -> tuple[str, ...]:
    grids: list[Grid] = []
    given = [
        open_series(selection, reading, name, grids, progress.part(0, 0.05).step(index, len(selections)))
        for index, (name, selection) in enumerate(selections.items())
    ]
    sources = [part.source for series in given for part in series.parts]
    if not reading.quantity:
        refuse_unknown_hours([overpass for series in given for overpass in series.overpasses])
    quantity = common_quantity(sources)
    refuse_one_scale_for_two(sources, reading)
    report_assumptions(sources, progress)
    if len(given) == 2:
        _check_distinct(given[0], given[1], progress)
        require_comparable(given[0].overpasses, given[1].overpasses)
    given = [screened(series, each.quality, progress) for series, each in zip(given, selections.values())]
    with staged_outputs(file for series in given for file in series.files) as outputs:
        path, available = outputs.stage(output), given
        while True:
            plan = plan_periods(available, months)
            needed = [{group for recipes in plan.values() for group in recipes[side]} for side in range(len(given))]
            taken = [series.only(groups) for series, groups in zip(available, needed)]
            found = _write(path, taken, plan, quantity, progress.part(0.05, 1))
            if found.groups == needed:
                break
            # A month whose maps are all empty is a missing month, which may leave other periods.
            empty = [wanted - present for wanted, present in zip(needed, found.groups)]
            available = [_without(series, groups) for series, groups in zip(available, empty)]
        progress.update(1)
        _report(given, taken, list(plan), found, bool(months), progress)
    progress.info(tr("Quantity: {quantity}.").format(quantity=describe_quantity(quantity)))
    return tuple(plan)


def _without(series: Series, groups: set[Months]) -> Series:
    rest = series.only(set(series.days()) - groups)
    if not rest.parts:
        message = tr(
            "{title} has no valid temperature in the area and months chosen: every value is missing or screened "
            "out. Fetch another area or other dates."
        )
        raise UserError(message.format(title=series.parts[0].source.stack.title))
    return rest


def _check_distinct(before: Series, after: Series, progress: Progress) -> None:
    first, second = (
        {(part.source.stack.source, index) for part in series.parts for index in part.used.tolist()}
        for series in (before, after)
    )
    if first == second:
        raise UserError(tr("BEFORE and AFTER are the same maps. Choose their years with BEFORE_YEARS and AFTER_YEARS."))
    if first & second:
        progress.warn(tr("BEFORE and AFTER share some maps, which shrinks the change. Check their years."))
    elif before.years and after.years and min(before.years) > max(after.years):
        progress.warn(tr("BEFORE is later than AFTER. The result is AFTER minus BEFORE all the same."))


@dataclass
class _Found:
    """What the data turned out to hold."""

    groups: list[set[Months]]  # for each series, the months with a value somewhere
    cells: np.ndarray  # for each period, those with a result
    observed: int = 0  # cells with a value in some month of every series
    stray: float = 0  # the largest part of a file's values that were no temperatures


def _write(
    path: str, all_series: Sequence[Series], plan: dict[str, list[Recipe]], quantity: str, progress: Progress
) -> _Found:
    grid = plan_grid(all_series, progress)
    size = int(np.clip(_SAMPLE_VALUES // sum(part.used.size for each in all_series for part in each.parts), 32, 20_000))
    readers = [[PartReader(part, grid, size) for part in series.parts] for series in all_series]
    years = {parameter_of(series.name, "YEARS"): years_text(series.years) for series in all_series if series.years}
    found = _Found([set() for _ in all_series], np.zeros(len(plan), int))
    kind = CHANGE if len(all_series) == 2 else MEAN
    notes = years | sensor_notes([overpass for series in all_series for overpass in series.overpasses])
    with create_temperature(path, grid, list(plan), kind, quantity, notes) as writer:
        _stream(grid, readers, partial(_finish_block, writer, grid, list(plan.values()), found), progress)
    for reader in (reader for each in readers for reader in each):
        source, sample = reader.part.source, reader.sample
        reader.check()
        known = sample[np.isfinite(sample)]
        found.stray = max(found.stray, 1 - source.celsius.valid(known).mean() if known.size else 0)
    return found


def _stream(grid: Grid, readers: Sequence[Sequence[PartReader]], finish: partial[None], progress: Progress) -> None:
    tasks = [(side, reader) for side, each in enumerate(readers) for reader in each]
    blocks = max((reader for _, reader in tasks), key=lambda reader: reader.part.used.size).blocks()
    with background() as run:
        for number, block in enumerate(blocks):
            totals = [Totals(block.height, block.width) for _ in readers]
            for index, (side, reader) in enumerate(tasks):
                reader.add_to(totals[side], block, run, progress.step(number, len(blocks)).step(index, len(tasks)))
            run(partial(finish, block, totals))


def _finish_block(
    writer: RasterWriter,
    grid: Grid,
    plan: Sequence[Sequence[Recipe]],
    found: _Found,
    block: Window,
    totals: list[Totals],
) -> None:
    means = [each.means() for each in totals]
    observed = np.ones((block.height, block.width), bool)
    for groups, each in zip(found.groups, means):
        known = {months: np.isfinite(values) for months, values in each.items()}
        groups.update(months for months, cells in known.items() if cells.any())
        observed &= np.logical_or.reduce(list(known.values()), initial=False)
    found.observed += int(np.count_nonzero(observed))
    for band, recipes in enumerate(plan if observed.any() else ()):
        periods = [period_mean(*pair) for pair in zip(means, recipes)]
        values = periods[1] - periods[0] if len(periods) == 2 else periods[0]
        if cells := np.count_nonzero(np.isfinite(values)):
            found.cells[band] += cells
            writer.write(np.asarray(values, "f4")[None], block.row, block.column, band)
    if block.column + block.width == grid.width:
        with gdal_errors(tr("The output cannot be written. Check the free space.")):
            writer.dataset.FlushCache()  # or GDAL keeps every block in memory


def _report(
    given: Sequence[Series],
    taken: Sequence[Series],
    periods: list[str],
    found: _Found,
    custom: bool,
    progress: Progress,
) -> None:
    if not found.cells.any():
        message = tr(
            "No cell has data in every month of {periods}, in each input. Add more dates or years, or choose "
            "fewer months with MONTHS."
        )
        raise UserError(message.format(periods=", ".join(periods)))
    for whole, series in zip(given, taken):
        describe(series, progress)
        covered = [{month for months in each.days() for month in months} for each in (whole, series)]
        if not custom and (unused := covered[0] - covered[1]):
            message = tr("{name}: {months} left out, as an input has no valid temperature then.")
            progress.warn(message.format(name=series.name, months=period_name(unused)))
    if found.stray:
        message = tr("About {part:.2%} of a file's values lie outside {low} to {high} °C. They are read as missing.")
        progress.warn(message.format(part=found.stray, low=COLDEST, high=HOTTEST))
    for period, cells in zip(periods, found.cells):
        if cells < 0.95 * found.observed:
            message = tr("{period}: {part:.0%} of the observed cells lack one of its months, and are nodata.")
            progress.warn(message.format(period=period, part=1 - cells / found.observed))
