"""From tables, and perhaps their stations, to readings in °C with their places, times and periods."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...errors import UserError
from ...progress import SILENT, Progress
from ...rasters.earth import transform_points
from ...rasters.grid import Grid
from ...tables.columns import Labels
from ...tables.table import Table, field_key, text_of
from ...text import tr
from ..periods import parse_months
from .gathering import DATE, FILE, GROUP, STATION, TIME, TITLE, UNIT, ZONE, Gathered, gather, named
from .headings import bare_name
from .hours import day_text, on_chosen_days, parse_hours, select
from .network import listing
from .options import PointOptions
from .positions import Positions
from .repeats import refuse_several_quantities
from .times import DAY, HOUR, Times, clock_texts, parse_zone, read_times
from .units import celsius

_MOST_TITLES = 100_000  # more are the numbers of rows
_CLOCKS, _DATES = r"(date)?time(stamp)?(utc|local)?|(uhr)?zeit(stempel)?|heure|hora|hour", r"dat(e|um|a)|day|fecha"
_USUALLY_UTC = ("messdatum", "referencetimestamp")  # at the DWD and at MeteoSwiss, whose files do not say so


@dataclass(frozen=True)
class Readings:
    """In the tables' order. Each has a temperature, a position and, if the tables have times, a time."""

    values: np.ndarray  # (reading,) °C
    positions: Positions
    moments: np.ndarray  # (reading,): indices into `times`
    times: Times | None
    groups: Labels | None
    stations: Labels | None
    files: Labels | None  # if there are several, with their own positions and no field of stations
    titles: Labels | None  # from a field or a file that seems to name the stations; only for showing
    periods: dict[str, np.ndarray]  # by name, which of `times` each takes
    options: PointOptions
    warnings: tuple[str, ...]  # on the stations, columns and files that were left out
    notes: tuple[str, ...]
    facts: tuple[tuple[str, str], ...]  # how they were read, for the log and the report

    @property
    def sensors(self) -> Labels | None:
        """What tells one ride from another."""
        return self.groups or self.stations or self.files


def load_readings(
    tables: Sequence[Table], stations: Table | None, options: PointOptions, grid: Grid, progress: Progress = SILENT
) -> Readings:
    """`grid` is the map's."""
    hours, months = parse_hours(options.hours), parse_months(options.months)
    if options.units not in ("", "C", "F", "K"):
        raise UserError(tr("Readings at points are no satellite's raw numbers. Set UNITS to °C, °F or K."))
    found = gather(tables, stations, options, grid, progress)
    for note in found.notes:
        progress.warn(note)
    numbers, positions = found.numbers, found.positions
    placed = np.isfinite(positions.cells).all(1)
    kept = np.flatnonzero(np.isfinite(numbers) & placed[positions.codes])
    if not len(kept):
        message = tr("No row of {name} has both a position and a number in {field}. Check VALUE_FIELD.")
        message += " " + tr("Check KEEP_ROWS too.") if options.keep_rows else ""
        raise UserError(message.format(name=tables[0].name, field=options.value_field))
    columns = {
        name: each.of(kept) for name, each in found.columns.items() if name != TITLE or len(each.cells) < _MOST_TITLES
    }
    centre = grid.to_map(*np.median(positions.cells[placed], 0).clip(0, (grid.height, grid.width)))
    longitude, latitude = map(float, transform_points(grid.wkt, "EPSG:4326", *centre))

    moments, times = _times(columns, options, found.zones) or (np.zeros(len(kept), "i4"), None)
    clock = times or Times(np.zeros(1), np.full(1, np.nan), False, False)
    timed, on_days = np.isfinite(clock.written)[moments], on_chosen_days(clock, options)[moments]
    if not (timed & on_days).any():
        message = tr("No reading falls on the chosen days. They run from {days}. Check FIRST_DAY and LAST_DAY.")
        raise UserError(message.format(days=_days(clock.written)))
    _require_one_quantity(found, kept, columns, moments, clock, timed, progress)
    season = tuple(np.unique(clock.months[np.isfinite(clock.written)]).tolist()) if clock.dated else ()
    wanted = np.where(timed & on_days, numbers[kept], np.nan)
    values, unit = celsius(wanted, columns[UNIT].as_names(), options, latitude, season, progress)
    usable = np.flatnonzero(np.isfinite(values))
    values, moments = values[usable], moments[usable]
    periods = select(clock, hours, months, (longitude, latitude), bool(options.time_zone))
    for name, chosen in periods.items():
        if not chosen[moments].any():
            message = tr("No reading falls in the period “{period}”. Check HOURS, MONTHS and TIME_ZONE.")
            raise UserError(message.format(period=name))
    total = len(numbers) - found.passed_over - np.count_nonzero(timed & ~on_days)
    message = tr("{count:,} of {total:,} rows are left out: they have no temperature, position or time.")
    notes = [message.format(count=total - len(usable), total=total)] if total > len(usable) else []
    groups, names, files, titles = (
        columns[key].of(usable).as_names() if key in columns else None for key in (GROUP, STATION, FILE, TITLE)
    )
    positions = Positions(positions.codes[kept[usable]], positions.cells)
    facts = _facts(tables, options, unit, values, moments, clock, periods)
    return Readings(
        values,
        positions,
        moments,
        times,
        groups,
        names,
        files,
        titles or files,
        periods,
        options,
        tuple(found.notes),
        tuple(notes),
        facts,
    )


def _require_one_quantity(
    found: Gathered,
    kept: np.ndarray,
    columns: dict[str, Labels],
    moments: np.ndarray,
    clock: Times,
    timed: np.ndarray,
    progress: Progress,
) -> None:
    """`columns`, `moments` and `timed` are those of the `kept` rows."""
    sensors = np.unique(found.positions.cells @ [1, 1j], return_inverse=True)[1][found.positions.codes[kept]]
    for key in columns.keys() & {STATION, GROUP, TITLE}:
        codes, cells = columns[key]
        if key != TITLE or len(cells) < len(kept) / 3:  # or else it numbers the rows
            sensors = sensors * len(cells) + codes
    # With a date or an hour alone, repeats are of other hours or days.
    seconds = clock.instants[moments[timed]] if clock.dated and clock.clocked else None
    refuse_several_quantities(found.parts, kept[timed], sensors[timed], seconds, progress)


def with_own_times(table: Table, options: PointOptions) -> PointOptions:
    """With the fields of the time and the date, where their names leave no doubt."""
    clocks, dates = named(table, _CLOCKS), named(table, _DATES)
    if len(clocks) > 1 or len(dates) > 1:
        message = tr("The stations have many readings. Set TIME_FIELD to one of: {fields}.")
        raise UserError(message.format(fields=", ".join(clocks + dates)))
    separate = dates and not any(re.search("date|stamp|stempel", bare_name(name)) for name in clocks)
    return replace(options, time_field="".join(clocks), date_field=dates[0] if separate else "")


def _times(columns: dict[str, Labels], options: PointOptions, zones: set[str]) -> tuple[np.ndarray, Times] | None:
    """Each row's index into the times, and those. `zones` are those that the tables mention."""
    stamps, field = _stamps(columns, options), options.time_field or options.date_field
    if stamps is None:
        return None
    (codes, cells), offsets = stamps, columns[ZONE].cells
    if len(offsets) > 1:
        codes, pairs = stamps.paired(columns[ZONE])
        cells, offsets = map(list, zip(*pairs))
    zone = parse_zone(options.time_zone) if options.time_zone else None
    own_zone = parse_zone(options.readings_zone, "READINGS_ZONE") if options.readings_zone else None
    hints = [] if own_zone else sorted(zones) + ["UTC"] * (field_key(field) in _USUALLY_UTC)
    times = read_times(
        cells, field, options.date_order, own_zone or zone, options.time_format, np.array(offsets, float), hints
    )
    return codes, times.in_zone(zone) if zone and own_zone else times


def _stamps(columns: dict[str, Labels], options: PointOptions) -> Labels | None:
    if DATE not in columns or TIME not in columns:
        return columns.get(TIME) or columns.get(DATE)
    codes, pairs = columns[DATE].paired(columns[TIME])
    cells = columns[TIME].cells
    clocks = {text: text for text in map(text_of, cells)} if options.time_format else clock_texts(cells)
    texts = (
        (text_of(day).replace("T00:", " 00:").partition(" 00:")[0], clocks.get(text_of(at), "")) for day, at in pairs
    )
    return Labels(codes, [day and clock and f"{day} {clock}" for day, clock in texts])


def _days(seconds: np.ndarray) -> str:
    first, last = (day_text(each(seconds) // DAY) for each in (np.nanmin, np.nanmax))
    return tr("{first} to {last}").format(first=first, last=last)


def _facts(
    tables: Sequence[Table],
    options: PointOptions,
    unit: str,
    values: np.ndarray,
    moments: np.ndarray,
    clock: Times,
    periods: dict[str, np.ndarray],
) -> tuple[tuple[str, str], ...]:
    names = [f"{table.name} ({table.sheet})" if table.sheet else table.name for table in tables]
    taken = np.any(list(periods.values()), 0)[moments]
    low, high = np.quantile(values[taken], [0.01, 0.99])
    spread = tr("{count:,}, nearly all from {low:.1f} to {high:.1f} °C").format(count=taken.sum(), low=low, high=high)
    facts = [(tr("Tables"), listing(names)), (tr("Temperature field"), options.value_field), (tr("Unit"), unit)]
    facts += [(tr("Rows to keep"), options.keep_rows)] if options.keep_rows else []
    facts.append((tr("Readings"), spread))
    used = np.bincount(moments[taken], minlength=len(clock.written)) > 0
    if clock.dated:
        days = tr("{count:,}, from {days}")
        facts.append(
            (tr("Days"), days.format(count=len(np.unique(clock.written[used] // DAY)), days=_days(clock.written[used])))
        )
    if not clock.clocked:
        return (*facts, (tr("Hours"), tr("No times of day were read")))
    offsets = np.unique(clock.offsets[used & np.isfinite(clock.offsets)] / HOUR)
    zone = options.time_zone or ", ".join(f"UTC{each:+g}".removesuffix("+0") for each in offsets)
    spans = [_hours_in(clock.written[used & chosen]) for chosen in periods.values()]
    hours = "; ".join(f"{name}: {span}" for name, span in zip(periods, spans)) if len(spans) > 1 else spans[0]
    return (*facts, (tr("Hours"), hours), (tr("Clock"), zone or tr("That of the table, which states no time zone")))


def _hours_in(seconds: np.ndarray) -> str:
    """From the first time of day to the last, which are those around the longest gap."""
    minutes = np.unique(seconds % DAY // 60).astype(int)
    gaps = np.diff(minutes, prepend=minutes[-1] - DAY // 60)
    first = int(gaps.argmax())
    start, end = (f"{each // 60:02}:{each % 60:02}" for each in (minutes[first], minutes[first - 1]))
    return tr("{first} to {last}").format(first=start, last=end)
