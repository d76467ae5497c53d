"""From a table, and perhaps its stations, to readings in °C with their places, times and periods."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...errors import UserError
from ...progress import SILENT, Progress
from ...rasters.earth import spatial_reference, transform_points
from ...rasters.grid import Grid
from ...text import tr
from ..options import Reading
from ..periods import parse_months
from .options import PointOptions
from .positions import Positions, locate, position_fields
from .selection import parse_hours, select
from .stations import Stations, shared_field
from .table import Labels, Table, field_key, read_columns, text_of
from .times import Times, clock_texts, parse_zone, read_times
from .values import celsius

_TITLE, _TITLES = "title", (r"(station|logger|sensor|site)(id|name|no|nr|number|code)?", "name", "id|no|nr|code")
_MOST_TITLES = 100_000  # more are the numbers of rows
_CLOCKS, _DATES = r"(date)?time(stamp)?(utc|local)?|(uhr)?zeit(stempel)?|heure|hora|hour", r"dat(e|um|a)|day|fecha"


@dataclass(frozen=True)
class Readings:
    """In the table's order. Each has a temperature, a position and, if the table has times, a time."""

    values: np.ndarray  # (reading,) °C
    positions: Positions
    moments: np.ndarray  # (reading,): indices into `times`
    times: Times | None
    groups: Labels | None
    stations: Labels | None
    titles: Labels | None  # from a field that seems to name the stations; only for showing
    periods: dict[str, np.ndarray]  # by name, which of `times` each takes
    notes: tuple[str, ...]


class _Cells(NamedTuple):
    numbers: np.ndarray
    columns: dict[str, Labels]  # by parameter
    positions: Positions


def load_readings(
    table: Table, stations: Table | None, options: PointOptions, grid: Grid, progress: Progress = SILENT
) -> Readings:
    """`grid` is the map's."""
    hours, months = parse_hours(options.hours), parse_months(options.months)
    zone = parse_zone(options.time_zone) if options.time_zone else None
    numbers, columns, positions = _read(table, stations, options, grid, progress)
    placed = np.isfinite(positions.cells).all(1)
    kept = np.flatnonzero(np.isfinite(numbers) & placed[positions.codes])
    if not len(kept):
        message = tr("No row of {name} has both a position and a number in {field}. Check VALUE_FIELD.")
        raise UserError(message.format(name=table.name, field=options.value_field))
    columns = {
        name: each.of(kept) for name, each in columns.items() if name != _TITLE or len(each.cells) < _MOST_TITLES
    }
    centre = grid.to_map(*np.median(positions.cells[placed], 0).clip(0, (grid.height, grid.width)))
    longitude, latitude = map(float, transform_points(grid.wkt, spatial_reference("EPSG:4326").ExportToWkt(), *centre))

    stamps, times = _stamps(columns), None
    if stamps:
        field = options.time_field or options.date_field
        if not any(map(text_of, stamps.cells)):
            raise UserError(tr("The field {field} holds no times. Check TIME_FIELD.").format(field=field))
        times = read_times(stamps.cells, field, options.date_order, zone)
    reading = Reading(options.units, scale=options.scale, offset=options.offset)
    season = tuple(np.unique(times.months[np.isfinite(times.written)]).tolist()) if times and times.dated else ()
    values = celsius(numbers[kept], options.value_field, reading, latitude, season)
    clock = times or Times(np.zeros(1), np.full(1, np.nan), False, False)
    moments = stamps.codes if stamps else np.zeros(len(kept), "i4")
    usable = np.flatnonzero(np.isfinite(values) & np.isfinite(clock.written)[moments])
    periods = select(clock, hours, months, (longitude, latitude), bool(zone))
    for name, chosen in periods.items():
        if not chosen[moments[usable]].any():
            message = tr("No reading falls in the period “{period}”. Check HOURS, MONTHS and TIME_ZONE.")
            raise UserError(message.format(period=name))
    message = tr("{count:,} of {total:,} rows are left out: they have no temperature, position or time.")
    notes = [message.format(count=len(numbers) - len(usable), total=len(numbers))] * (len(usable) < len(numbers))
    keys = "GROUP_FIELD", "STATION_FIELD", _TITLE
    groups, names, titles = (columns[key].of(usable).as_names() if key in columns else None for key in keys)
    positions = Positions(positions.codes[kept[usable]], positions.cells)
    return Readings(values[usable], positions, moments[usable], times, groups, names, titles, periods, tuple(notes))


def _named(table: Table, pattern: str) -> list[str]:
    return [name for name in table.fields if re.fullmatch(pattern, field_key(name))]


def with_own_times(table: Table, options: PointOptions) -> PointOptions:
    """With the fields of the time and the date, where their names leave no doubt."""
    clocks, dates = _named(table, _CLOCKS), _named(table, _DATES)
    if len(clocks) > 1 or len(dates) > 1:
        message = tr("The stations have many readings. Set TIME_FIELD to one of: {fields}.")
        raise UserError(message.format(fields=", ".join(clocks + dates)))
    separate = dates and not any(re.search("date|stamp|stempel", field_key(name)) for name in clocks)
    return replace(options, time_field="".join(clocks), date_field=dates[0] if separate else "")


def _stamps(columns: dict[str, Labels]) -> Labels | None:
    if "DATE_FIELD" not in columns or "TIME_FIELD" not in columns:
        return columns.get("TIME_FIELD") or columns.get("DATE_FIELD")
    codes, pairs = columns["DATE_FIELD"].paired(columns["TIME_FIELD"])
    clocks = clock_texts(columns["TIME_FIELD"].cells)
    texts = (
        (text_of(day).replace("T00:", " 00:").partition(" 00:")[0], clocks.get(text_of(at), "")) for day, at in pairs
    )
    return Labels(codes, [day and clock and f"{day} {clock}" for day, clock in texts])


def _read(table: Table, stations: Table | None, options: PointOptions, grid: Grid, progress: Progress) -> _Cells:
    fields = {parameter: table.require(name, parameter) for parameter, name in options.fields.items()}
    value = fields.pop("VALUE_FIELD")
    if stations is None:
        where = position_fields(table)
        titles = [table.fields.index(name) for pattern in _TITLES for name in _named(table, pattern)]
        if titles and not options.station_field:
            fields[_TITLE] = titles[0]
        (numbers,), labels = read_columns(table, [value], [*where, *fields.values()], progress)
        positions = locate(table, [labels[field] for field in where], grid, progress)
        return _Cells(numbers, {name: labels[field] for name, field in fields.items()}, positions)

    network = Stations(stations, grid, progress)
    if not options.station_field and network.have_columns(table.fields, table.fields[value]):
        field = network.naming_field(table.fields, options.stations_field)
        names = network.known(table.fields, field)
        wide, labels = read_columns(table, [table.fields.index(name) for name in names], [*fields.values()], progress)
        columns = {name: Labels(np.tile(labels[at].codes, len(names)), labels[at].cells) for name, at in fields.items()}
        columns["STATION_FIELD"] = Labels(np.arange(len(names), dtype="i4").repeat(len(wide[0])), names)
        return _Cells(np.concatenate(wide), columns, network.place(columns["STATION_FIELD"], field))

    if not options.station_field:
        fields["STATION_FIELD"] = table.require(
            options.group_field if stations.find(options.group_field) is not None else shared_field(table, stations),
            "STATION_FIELD",
        )
    (numbers,), labels = read_columns(table, [value], [*fields.values()], progress)
    columns = {name: labels[field] for name, field in fields.items()}
    named = columns["STATION_FIELD"].as_names()
    field = network.naming_field(named.cells, options.stations_field, table.fields[fields["STATION_FIELD"]])
    return _Cells(numbers, columns, network.place(named, field))
