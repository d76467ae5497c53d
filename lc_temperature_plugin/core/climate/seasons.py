"""Seasonal mean temperatures, and their change between two periods."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial

import numpy as np

from ..errors import UserError
from ..outputs import DATES_SUFFIX, PathLike, staged_outputs
from ..progress import SILENT, Progress
from ..rasters.access import RasterWriter, gdal_errors
from ..rasters.grid import Grid, Window
from ..text import tr
from .coverage import MonthWeights, common_grid, complete_periods
from .dates import create_dates
from .layer import create_temperature
from .options import CHANGE, MEAN, Reading, describe_quantity
from .overpass import refuse_unknown_hours, require_comparable, sensor_notes
from .periods import Months, parse_months, period_name, years_text
from .reading import PartReader, background
from .series import Selection, Series, common_quantity, describe, open_series, parameter_of, screened
from .temperature_file import refuse_one_scale_for_two, report_assumptions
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
    """Write the mean in °C of each season, as far as the files cover it, or of `months`.

    Parameters:
        temperatures: The files, their years and their quality layers.
        output: The GeoTIFF to write, as float32 (period, row, column) in °C with NaN for nodata.
        months: One season instead of the usual five periods, such as "6-8", "Nov-Mar" or "JJAS".
        reading: Units, variable and scale, where the files do not settle them.
        progress: Takes progress, notes and warnings.

    Returns:
        The bands' names, such as ("Year", "DJF", "MAM", "JJA", "SON").
    """
    return _prepare({"INPUT": temperatures}, output, parse_months(months), reading, progress)


def temperature_change(
    before: Selection,
    after: Selection,
    output: PathLike,
    months: str = "",
    reading: Reading = _FROM_THE_FILE,
    progress: Progress = SILENT,
) -> tuple[str, ...]:
    """Write `after` minus `before` in °C, over the same months.

    Parameters:
        before, after: The files, years and quality layers of the earlier and of the later period.
        output: The GeoTIFF to write, as float32 (period, row, column) in °C with NaN for nodata. The two means
            go beside it, under its name followed by ".dates.tif".
        months: One season instead of the usual five periods, such as "6-8", "Nov-Mar" or "JJAS".
        reading: Units, variable and scale, where the files do not settle them.
        progress: Takes progress, notes and warnings.

    Returns:
        The bands' names, such as ("Year", "DJF", "MAM", "JJA", "SON").
    """
    return _prepare({"BEFORE": before, "AFTER": after}, output, parse_months(months), reading, progress)


def _prepare(
    selections: dict[str, Selection], output: PathLike, months: Months, reading: Reading, progress: Progress
) -> tuple[str, ...]:
    grids: list[Grid] = []
    given = [
        open_series(selection, reading, name, grids, progress.part(0, 0.05).step(index, len(selections)))
        for index, (name, selection) in enumerate(selections.items())
    ]
    files = [part.file for series in given for part in series.parts]
    if not reading.quantity:
        refuse_unknown_hours([overpass for series in given for overpass in series.overpasses])
    quantity = common_quantity(files)
    refuse_one_scale_for_two(files, reading)
    report_assumptions(files, progress)
    if len(given) == 2:
        _check_distinct(given[0], given[1], progress)
        require_comparable(given[0].overpasses, given[1].overpasses)
    given = [screened(series, each.quality, progress) for series, each in zip(given, selections.values())]
    with staged_outputs(path for series in given for path in series.files) as outputs:
        path, available = outputs.stage(output), given
        while True:
            bands = complete_periods(available, months)
            needed = [{group for weights in bands.values() for group in weights[side]} for side in range(len(given))]
            taken = [series.only(groups) for series, groups in zip(available, needed)]
            writing = progress.part(0.05, 1)
            found = _Averaging(taken, bands, common_grid(taken, writing))
            found.write(path, quantity, writing)
            if found.groups == needed:
                break
            # A month whose maps are all empty is a missing month, which may leave other periods.
            empty = [wanted - present for wanted, present in zip(needed, found.groups)]
            available = [_without(series, groups) for series, groups in zip(available, empty)]
        progress.update(1)
        _report(given, found, bool(months), progress)
    progress.info(tr("Quantity: {quantity}.").format(quantity=describe_quantity(quantity)))
    return tuple(bands)


def _without(series: Series, groups: set[Months]) -> Series:
    rest = series.only(set(series.days()) - groups)
    if not rest.parts:
        message = tr(
            "{title} has no valid temperature in the area and months chosen: every value is missing or screened "
            "out. Fetch another area or other dates."
        )
        raise UserError(message.format(title=series.parts[0].file.stack.title))
    return rest


def _check_distinct(before: Series, after: Series, progress: Progress) -> None:
    first, second = (
        {(part.file.stack.source, index) for part in series.parts for index in part.used.tolist()}
        for series in (before, after)
    )
    if first == second:
        raise UserError(tr("BEFORE and AFTER are the same maps. Choose their years with BEFORE_YEARS and AFTER_YEARS."))
    if first & second:
        progress.warn(tr("BEFORE and AFTER share some maps, which shrinks the change. Check their years."))
    elif before.years and after.years and min(before.years) > max(after.years):
        progress.warn(tr("BEFORE is later than AFTER. The result is AFTER minus BEFORE all the same."))


class _Averaging:
    """One pass over the data, which writes the layer and notes what the data turned out to hold."""

    def __init__(self, all_series: Sequence[Series], bands: dict[str, list[MonthWeights]], grid: Grid) -> None:
        self.all_series, self.bands, self.grid = all_series, bands, grid
        self.groups: list[set[Months]] = [set() for _ in all_series]  # the months with a value somewhere
        self.cells = np.zeros(len(bands), int)  # for each period, those with a result
        self.observed = 0  # cells with a value in some month of every series
        self.stray = 0.0  # the largest part of a file's values that were no temperatures

    def write(self, path: str, quantity: str, progress: Progress) -> None:
        sides, grid = self.all_series, self.grid
        size = int(np.clip(_SAMPLE_VALUES // sum(len(series.steps) for series in sides), 32, 20_000))
        readers = [(side, PartReader(part, grid, size)) for side, series in enumerate(sides) for part in series.parts]
        blocks = max((reader for _, reader in readers), key=lambda reader: reader.part.used.size).blocks()
        years = {parameter_of(series.name, "YEARS"): years_text(series.years) for series in sides if series.years}
        notes = years | sensor_notes([overpass for series in sides for overpass in series.overpasses])
        if footprints := [reader.part.file.footprint or 0 for _, reader in readers if reader.part.file.footprint]:
            notes["FOOTPRINT"] = f"{max(footprints):g}"
        kind, periods = CHANGE if len(sides) == 2 else MEAN, list(self.bands)
        if kind == CHANGE:
            notes["DATES_FILE"] = "*" + DATES_SUFFIX
        layer = create_temperature(path, grid, periods, kind, quantity, notes)
        side_file = create_dates(path, grid, periods) if kind == CHANGE else nullcontext()
        with layer as writer, side_file as dates, background() as run:
            for number, block in enumerate(blocks):
                totals, step = [Totals(block.height, block.width) for _ in sides], progress.step(number, len(blocks))
                for index, (side, reader) in enumerate(readers):
                    reader.add_to(totals[side], block, run, step.step(index, len(readers)))
                run(partial(self._finish_block, writer, dates, block, totals))
        for _, reader in readers:
            reader.check()
            known = (sample := reader.sample)[np.isfinite(sample)]
            self.stray = max(self.stray, 1 - reader.part.file.celsius.valid(known).mean() if known.size else 0)

    def _finish_block(
        self, writer: RasterWriter, dates: RasterWriter | None, block: Window, totals: list[Totals]
    ) -> None:
        means = [each.means() for each in totals]
        observed = np.ones((block.height, block.width), bool)
        for groups, each in zip(self.groups, means):
            known = {months: np.isfinite(values) for months, values in each.items()}
            groups.update(months for months, cells in known.items() if cells.any())
            observed &= np.logical_or.reduce(list(known.values()), initial=False)
        self.observed += int(np.count_nonzero(observed))
        for band, weights in enumerate(self.bands.values() if observed.any() else ()):
            periods = [period_mean(*pair) for pair in zip(means, weights)]
            values = periods[1] - periods[0] if len(periods) == 2 else periods[0]
            if cells := np.count_nonzero(np.isfinite(values)):
                self.cells[band] += cells
                writer.write(np.asarray(values, "f4")[None], block.row, block.column, band)
                if dates:
                    for side, mean in enumerate(periods):
                        dates.write(
                            np.asarray(mean, "f4")[None], block.row, block.column, side * len(self.bands) + band
                        )
        if block.column + block.width == self.grid.width:
            with gdal_errors(tr("The output cannot be written. Check the free space.")):
                for output in filter(None, (writer, dates)):
                    output.dataset.FlushCache()  # or GDAL keeps every block in memory


def _report(given: Sequence[Series], found: _Averaging, custom: bool, progress: Progress) -> None:
    if not found.cells.any():
        message = tr(
            "No cell has data in every month of {periods}, in each input. Add more dates or years, or choose "
            "fewer months with MONTHS."
        )
        raise UserError(message.format(periods=", ".join(found.bands)))
    for whole, series in zip(given, found.all_series):
        describe(series, progress)
        if not custom and (unused := whole.months - series.months):
            message = tr("{name}: {months} left out, as an input has no valid temperature then.")
            progress.warn(message.format(name=series.name, months=period_name(unused)))
    if found.stray:
        message = tr("About {part:.2%} of a file's values lie outside {low} to {high} °C. They are read as missing.")
        progress.warn(message.format(part=found.stray, low=COLDEST, high=HOTTEST))
    for period, cells in zip(found.bands, found.cells):
        if cells < 0.95 * found.observed:
            message = tr("{period}: {part:.0%} of the observed cells lack one of its months, and are nodata.")
            progress.warn(message.format(period=period, part=1 - cells / found.observed))
