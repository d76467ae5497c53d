"""From a table, and perhaps its stations, to readings in °C with their places, times and periods."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...errors import UserError
from ...progress import SILENT, Progress
from ...rasters.earth import spatial_reference, transform_points
from ...rasters.grid import Grid
from ...text import tr
from ..options import Reading
from ..periods import parse_months
from .positions import Positions, locate, position_fields
from .selection import parse_hours, select
from .stations import Stations, shared_field
from .table import Labels, Table, read_columns, text_of
from .times import Times, parse_zone, read_times
from .values import celsius


@dataclass(frozen=True)
class PointOptions:
    """How a table of readings is read. The names are those of `trainpoints`, in lower case.

    Attributes:
        value_field: The temperature. With `stations` and a column for each of them: any of those columns.
        time_field: The date and time, or the time of day beside `date_field`.
        group_field: Each reading's ride, sensor or group of stations.
        station_field, stations_field: The station's name in the readings and in the layer of stations.
        hours: Such as "22-5", or "day, night" for two periods.
        months: Such as "6-8".
        time_zone: Such as "Europe/Zurich" or "UTC+2": the clock of `hours`, and of times that state none.
        date_order: "day" or "month": which comes first in a date such as 01/02/2024.
        units: "C", "F" or "K". A temperature is number × `scale` + `offset`.
    """

    value_field: str
    time_field: str = ""
    date_field: str = ""
    group_field: str = ""
    station_field: str = ""
    stations_field: str = ""
    hours: str = ""
    months: str = ""
    time_zone: str = ""
    date_order: str = ""
    units: str = ""
    scale: float | None = None
    offset: float | None = None

    @property
    def fields(self) -> dict[str, str]:
        """Those of the readings that are named, by parameter."""
        names = "value_field", "time_field", "date_field", "group_field", "station_field"
        return {name.upper(): getattr(self, name) for name in names if getattr(self, name)}


@dataclass(frozen=True)
class Readings:
    """In the table's order. Each has a temperature, a position and, if the table has times, a time."""

    values: np.ndarray  # (reading,) °C
    positions: Positions
    moments: np.ndarray  # (reading,): indices into `times`
    times: Times | None
    groups: Labels | None
    stations: Labels | None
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
    columns = {name: column.of(kept) for name, column in columns.items()}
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
    groups, names = (columns[key].of(usable).as_names() if key in columns else None for key in ("GROUP_FIELD", "STATION_FIELD"))
    positions = Positions(positions.codes[kept[usable]], positions.cells)
    return Readings(values[usable], positions, moments[usable], times, groups, names, periods, tuple(notes))


def _stamps(columns: dict[str, Labels]) -> Labels | None:
    if "DATE_FIELD" not in columns or "TIME_FIELD" not in columns:
        return columns.get("TIME_FIELD") or columns.get("DATE_FIELD")
    codes, pairs = columns["DATE_FIELD"].paired(columns["TIME_FIELD"])
    texts = ((text_of(day).replace("T00:", " 00:").partition(" 00:")[0], text_of(clock)) for day, clock in pairs)
    return Labels(codes, [day and clock and f"{day} {clock}{':00' * (len(clock) < 3)}" for day, clock in texts])


def _read(table: Table, stations: Table | None, options: PointOptions, grid: Grid, progress: Progress) -> _Cells:
    fields = {parameter: table.require(name, parameter) for parameter, name in options.fields.items()}
    value = fields.pop("VALUE_FIELD")
    if stations is None:
        where = position_fields(table)
        (numbers,), labels = read_columns(table, [value], [*where, *fields.values()], progress)
        positions = locate(table, [labels[field] for field in where], grid, progress)
        return _Cells(numbers, {name: labels[field] for name, field in fields.items()}, positions)

    network = Stations(stations, grid, progress)
    if not options.station_field and network.names(table.fields[value]):  # a column for each station
        field = network.naming_field(table.fields, options.stations_field)
        names = network.known(table.fields, field)
        wide, labels = read_columns(table, [table.fields.index(name) for name in names], [*fields.values()], progress)
        columns = {name: Labels(np.tile(labels[at].codes, len(names)), labels[at].cells) for name, at in fields.items()}
        columns["STATION_FIELD"] = Labels(np.arange(len(names), dtype="i4").repeat(len(wide[0])), names)
        return _Cells(np.concatenate(wide), columns, network.place(columns["STATION_FIELD"], field))

    if not options.station_field:
        fields["STATION_FIELD"] = table.require(shared_field(table, stations), "STATION_FIELD")
    (numbers,), labels = read_columns(table, [value], [*fields.values()], progress)
    columns = {name: labels[field] for name, field in fields.items()}
    named = columns["STATION_FIELD"].as_names()
    field = network.naming_field(named.cells, options.stations_field, table.fields[fields["STATION_FIELD"]])
    return _Cells(numbers, columns, network.place(named, field))
