"""Seasonal mean temperatures, and their change between two periods."""

from __future__ import annotations

from collections.abc import Sequence

from ..errors import UserError
from ..outputs import PathLike, staged_outputs
from ..progress import SILENT, Progress
from ..rasters.grid import Grid
from ..rasters.provenance import record_provenance
from ..text import tr
from .averaging import Averaging, Bands, common_grid, complete_periods, months_of
from .hottest import HOTTEST
from .hottest_maps import hottest_scenes, write_with_hottest
from .options import TemperatureOptions, describe_quantity
from .periods import Months, Period, parse_months, period_name
from .provenance import provenance_of_series
from .quantities import Quantity
from .screening import ScreenedSeries
from .series import Selection, Series, common_quantity, describe, open_series, with_quality
from .temperature_file import refuse_one_scale_for_two, refuse_unknown_hours, report_assumptions, require_comparable

_FROM_THE_FILE = TemperatureOptions()


def seasonal_temperature(
    temperatures: Selection,
    output: PathLike,
    months: str = "",
    reading: TemperatureOptions = _FROM_THE_FILE,
    progress: Progress = SILENT,
    hottest: bool = False,
) -> tuple[Period, ...]:
    """Write the mean in °C of each season, as far as the files cover it, or of `months`.

    Parameters:
        temperatures: The files, their years and their quality layers.
        output: The GeoTIFF to write, as float32 (period, row, column) in °C with NaN for nodata.
        months: One period instead of the usual five, such as "6-8", "Nov-Mar" or "JJAS". Its band is named
            for those of its months that have data.
        reading: Units, variable and scale, where the files do not settle them.
        progress: Takes progress, notes and warnings.
        hottest: Adds a band for the hottest fifth of the days, unless there are too few.

    Returns:
        The bands' names, such as ("Year", "DJF", "MAM", "JJA", "SON").
    """
    return _prepare({"INPUT": temperatures}, output, parse_months(months), reading, progress, hottest)


def temperature_change(
    before: Selection,
    after: Selection,
    output: PathLike,
    months: str = "",
    reading: TemperatureOptions = _FROM_THE_FILE,
    progress: Progress = SILENT,
) -> tuple[Period, ...]:
    """Write `after` minus `before` in °C, over the same months, and return the bands' names.

    Parameters:
        before, after: The files, years and quality layers of the earlier and of the later date.
        output: The GeoTIFF to write, as float32 (period, row, column) in °C with NaN for nodata. The two means
            go beside it, under its name followed by ".dates.tif".
        months, reading, progress: As for `seasonal_temperature`.
    """
    return _prepare({"BEFORE": before, "AFTER": after}, output, parse_months(months), reading, progress)


def screen_series(
    temperatures: Selection, months: str = "", reading: TemperatureOptions = _FROM_THE_FILE, progress: Progress = SILENT
) -> ScreenedSeries:
    """The maps that `seasonal_temperature` would average, checked and with their clouds found.

    Returns:
        A series whose `scenes(window)` yields each date's map on its `grid`, as float32 (row, column) in °C with NaN
        for nodata and cloud. Each keeps its own level.
    """
    chosen = parse_months(months)
    given = [open_temperatures(temperatures, reading, progress.part(0, 0.05))]
    (screened,) = _on_one_grid(given, complete_periods(given, chosen), progress)
    screened.survey(progress.part(0.05, 1))
    return screened


def open_temperatures(temperatures: Selection, reading: TemperatureOptions, progress: Progress) -> Series:
    """The files with their dates and quality layers, for a `ScreenedSeries` of any area."""
    return _open({"INPUT": temperatures}, reading, progress)[0][0]


def _open(
    selections: dict[str, Selection], reading: TemperatureOptions, progress: Progress
) -> tuple[list[Series], Quantity]:
    """The series with their quality layers, and what they measure."""
    grids: list[Grid] = []
    given = [
        open_series(selection, reading, name, grids, progress.step(index, len(selections)))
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
    return [with_quality(series, each.quality, progress) for series, each in zip(given, selections.values())], quantity


def _on_one_grid(given: list[Series], bands: Bands, progress: Progress) -> list[ScreenedSeries]:
    """Of each series, the maps that lie within the bands' months."""
    months = [set(months_of(group for weights in side for group in weights)) for side in zip(*bands.values())]
    taken = [series.only(list(filter(each.issuperset, series.days()))) for series, each in zip(given, months)]
    grid = common_grid(taken, progress)
    return [ScreenedSeries(series, grid) for series in taken]


def _prepare(
    selections: dict[str, Selection],
    output: PathLike,
    months: Months,
    reading: TemperatureOptions,
    progress: Progress,
    hottest: bool = False,
) -> tuple[Period, ...]:
    given, quantity = _open(selections, reading, progress.part(0, 0.05))
    with staged_outputs(path for series in given for path in series.files) as outputs:
        path = outputs.stage(output)
        sides = _on_one_grid(given, complete_periods(given, months), progress)
        available, hot, writing = [side.series for side in sides], {}, progress.part(0.05, 1)
        if hottest:
            sides[0].survey(progress.part(0.05, 0.4))
            hot, writing = hottest_scenes(sides[0].sample, progress), progress.part(0.4, 0.7)
        means = outputs.scratch(f"{output}.means.tif") if hot else path
        while True:
            found = Averaging(sides, complete_periods(available, months))
            found.write(means, quantity, writing)
            # A month whose maps are all empty is a missing month, which may leave other periods.
            empty = [needed - present for needed, present in zip(found.needed, found.present)]
            if not any(empty):
                break
            available = list(map(_without, available, empty))
        if hot:
            write_with_hottest(means, path, sides[0], hot, progress.part(0.7, 1))
        progress.update(1)
        _report(given, found, months, progress)
        clouds = [scene for side in sides if side.cloud_cover for scene in side.left_out]
        record_provenance(path, provenance_of_series(found.all_series, progress.raised, clouds))
    progress.info(tr("Quantity: {quantity}.").format(quantity=describe_quantity(quantity)))
    return (*found.bands, HOTTEST) if hot else tuple(found.bands)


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


def _report(given: Sequence[Series], found: Averaging, months: Months, progress: Progress) -> None:
    if not found.cells.any():
        message = tr(
            "No cell has data in every month of {periods}, in each input. Add more dates or years, or choose "
            "fewer months with MONTHS."
        )
        raise UserError(message.format(periods=", ".join(found.bands)))
    for whole, series in zip(given, found.all_series):
        describe(series, progress)
        if not months and (unused := whole.months - series.months):
            message = tr("{parameter}: {months} left out, as an input has no valid temperature then.")
            progress.warn(message.format(parameter=series.name, months=period_name(unused)))
    first, last = found.all_series[0].months, found.all_series[-1].months
    if missing := set(months) - first - last:
        message = tr("MONTHS includes {missing}, for which an input has no valid temperature. The band is {period}.")
        progress.warn(message.format(missing=period_name(missing), period=period_name(first | last)))
    if first != last:
        message = tr(
            "BEFORE is of {before} and AFTER of {after}, so the change includes that of the seasons. Crops and "
            "leaves can double a contrast within a month: do not take it all for the effect of a change of land."
        )
        progress.warn(message.format(before=period_name(first), after=period_name(last)))
    if found.levels and found.has_gaps:
        progress.info(tr("Some maps have gaps. Each map's own level was removed before averaging, to leave no seams."))
    for period, cells in zip(found.bands, found.cells):
        if cells < 0.95 * found.observed:
            message = tr("{period}: {part:.0%} of the observed cells lack one of its months, and are nodata.")
            progress.warn(message.format(period=period, part=1 - cells / found.observed))
