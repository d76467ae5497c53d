"""From a table, and perhaps its stations, to readings in °C with their places, times and periods."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import NamedTuple, cast

import numpy as np

from ...errors import UserError
from ...progress import SILENT, Progress
from ...rasters.earth import transform_points
from ...rasters.grid import Grid
from ...tables.columns import Labels, read_columns
from ...tables.table import Table, field_key, text_of
from ...text import tr
from .. import sun
from ..calendars import Step
from ..periods import UNDATED, Months, parse_months, period_name
from ..quantities import Quantity, unit_of
from ..scene import Packing, Stack
from ..units import HOTTEST_AIR, USUAL_FILLS, check_celsius, to_celsius
from .options import PointOptions
from .positions import Positions, Stations, locate, position_fields, shared_field
from .times import DAY, HOUR, Times, clock_texts, parse_zone, read_times

COLDEST, HOTTEST = -70, 65  # °C: beyond these, a logger reports a fault, such as -127 or 85
_FILLS = (*(fill for fill in USUAL_FILLS if fill), -99.9, -99.99, -999.9, 999, 999.9)
_KELVIN = (225, 325)  # of a median
_LARGEST_DIFFERENCE = 10  # K of a median: such values are differences, as to a rural station
_WARMEST_MEDIAN = 42  # °C: a mild day in °F is far likelier than a whole campaign above this
DAYTIME, NIGHT = "Day", "Night"  # names of bands, which are never translated
TWILIGHT = 6.0  # degrees: with the sun nearer to the horizon, a reading is neither of the day nor of the night
NEAR_UTC = 1.5  # hours of solar time: further from Greenwich, hours in UTC are not those that people there mean
_RANGE = re.compile(r"(\d\d?)(?::(\d\d))?h?(?:-(\d\d?)(?::(\d\d))?h?)?")
_TITLE, _TITLES = "title", (r"(station|logger|sensor|site)(id|name|no|nr|number|code)?", "name", "id|no|nr|code")
_MOST_TITLES = 100_000  # more are the numbers of rows
_CLOCKS, _DATES = r"(date)?time(stamp)?(utc|local)?|(uhr)?zeit(stempel)?|heure|hora|hour", r"dat(e|um|a)|day|fecha"


def celsius(numbers: np.ndarray, options: PointOptions, latitude: float, months: Months) -> np.ndarray:
    """NaN for fill values and impossible ones. `months` are those of the numbers, if known."""
    field = options.value_field
    if options.units not in ("", "C", "F", "K"):
        raise UserError(tr("Readings at points are no satellite's raw numbers. Set UNITS to °C, °F or K."))
    numbers = np.where(np.isin(numbers, _FILLS) | ~(np.abs(numbers) < 1e9), np.nan, numbers)
    known = np.isfinite(numbers)
    if not known.any():
        raise UserError(tr("The field {field} holds no temperatures. Check VALUE_FIELD.").format(field=field))
    packing = Packing(np.dtype("f8")).rescaled(options.scale, options.offset)
    if not packing.scale:
        raise UserError(tr("SCALE cannot be 0. Leave it empty, or give the size of one step, such as 0.1."))
    sample = numbers[known][:: known.sum() // 100_000 + 1]
    median = float(np.median(sample)) * packing.scale + packing.offset
    unit = options.units or _named_unit(field) or _evident_unit(sample, median, field, packing)
    difference = unit == "K" and abs(median) < _LARGEST_DIFFERENCE
    in_celsius = to_celsius(packing, "C" if difference else unit, "mean")
    values = numbers * in_celsius.scale + in_celsius.offset
    values[(values < COLDEST) | (values > HOTTEST)] = np.nan
    if np.isfinite(values).sum() < known.sum() / 2:
        message = tr(
            "The field {field} holds values of about {value:.5g}, which are no air temperatures in {unit}. Set UNITS "
            "to the true unit, and SCALE for scaled numbers."
        )
        raise UserError(message.format(field=field, value=median, unit="K" if unit == "K" else "°" + unit))
    if unit == "C" and months and not (options.units or _named_unit(field)):
        stack = cast(Stack, SimpleNamespace(latitudes=(latitude, latitude), title=field, packing=packing))
        check_celsius(stack, sample[None], [Step(None, months)], Quantity("air"))
    return values


def _named_unit(field: str) -> str:
    """Such as temp_f, TempC and "T (°F)"."""
    if marked := re.search(r"[°º˚\ufffd] ?([CF])\b", field):
        return marked[1]
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[CFK]\b)|(?i:(?<=temp)(?=[cfk]\b))", " ", field))
    return (unit_of(words[-1]) or "") if words else ""


def _evident_unit(sample: np.ndarray, median: float, field: str, packing: Packing) -> str:
    whole = not packing.scaled and not (sample % 1).any()  # they may be tenths of a degree
    if _KELVIN[0] < median < _KELVIN[1] and not whole:
        return "K"
    if median < _WARMEST_MEDIAN and np.quantile(sample, 0.8) * packing.scale + packing.offset < HOTTEST_AIR:
        return "C"
    message = tr(
        "The field {field} states no unit, and its values (about {value:.4g}) are too warm to be °C. Set UNITS, and "
        "SCALE for scaled numbers such as tenths of a degree."
    )
    raise UserError(message.format(field=field, value=median))


class Hours(NamedTuple):
    name: str
    minutes: frozenset[int]  # of the day; empty if the sun decides


def parse_hours(text: str) -> list[Hours]:
    """A period for each word or range. Single hours form one, and so do two ranges that meet at midnight,
    unless the ranges divide up the whole day.
    """
    periods: list[Hours] = []
    singles: list[Hours] = []
    for item in re.findall(r"[^\s,;+]+", re.sub(r"\s*(?:[-–—]|\.\.|\bto\b)\s*", "-", text.lower())):
        if item.title() in (DAYTIME, NIGHT):
            periods.append(Hours(item.title(), frozenset()))
        elif item != "and":
            (periods if "-" in item else singles).append(_hours(item, text))
    periods += [_joined(singles)] if singles else []
    midnight = [each for each in periods if (0 in each.minutes) != (24 * 60 - 1 in each.minutes)]
    if len(midnight) == 2 and len(_joined(periods).minutes) < 24 * 60:
        periods = [each for each in periods if each not in midnight] + [_joined(midnight)]
    return list(dict.fromkeys(periods))


def _hours(item: str, text: str) -> Hours:
    found = _RANGE.fullmatch(item)
    if not found or max(int(found[1]), int(found[3] or 0)) > 24 or max(int(found[2] or 0), int(found[4] or 0)) > 59:
        message = tr("HOURS cannot be “{text}”. Write hours as 22-5 or 13:30-16:00, or two periods as day, night.")
        raise UserError(message.format(text=text))
    hour, minute = (found[3], found[4]) if found[3] else (found[1], found[2])
    first = int(found[1]) * 60 + int(found[2] or 0)
    last = min(int(hour) * 60 + int(minute or 59), 24 * 60 - 1) if found[3] else int(hour) * 60 + int(minute or 59)
    return Hours(item.replace("h", ""), frozenset((first + step) % 1440 for step in range((last - first) % 1440 + 1)))


def _joined(parts: list[Hours]) -> Hours:
    return Hours("+".join(each.name for each in parts), frozenset().union(*(each.minutes for each in parts)))


def select(
    times: Times, hours: list[Hours], months: Months, place: tuple[float, float], zone_given: bool
) -> dict[str, np.ndarray]:
    """For each period's name, which of the times it takes. `place` is a longitude and a latitude."""
    chosen, seconds = np.isfinite(times.written), np.nan_to_num(times.written).astype("i8")
    if months:
        if not times.dated:
            raise UserError(tr("MONTHS needs dates, and the readings have none. Set TIME_FIELD, or leave it empty."))
        chosen &= np.isin(times.months, months)
    period = period_name(months) if months else ""
    if not hours:
        return {period or UNDATED: chosen}
    if not times.clocked:
        raise UserError(tr("HOURS needs times of day, and the readings have none. Set TIME_FIELD, or leave it empty."))
    periods = {}
    for name, minutes in hours:
        if minutes:
            name += " h UTC" if not zone_given and _in_utc(times, place[0]) else " h"
            taken = np.isin(seconds % DAY // 60, list(minutes))
        else:
            taken = _sun_heights(times, *place) * (1 if name == DAYTIME else -1) > TWILIGHT
        periods[f"{period} {name}".strip()] = chosen & taken
    return periods


def _in_utc(times: Times, longitude: float) -> bool:
    """Refuses a clock on which the hours may not be those that the user means."""
    offsets = times.offsets[np.isfinite(times.offsets)] / HOUR
    if len(offsets) and (np.ptp(offsets) > 1 or (not offsets.all() and abs(longitude) / 15 > NEAR_UTC)):
        message = tr(
            "The times are in UTC or in several time zones, so HOURS could be meant on more than one clock. Set "
            "TIME_ZONE to the one that you mean, such as America/Chicago or UTC."
        )
        raise UserError(message)
    return bool(len(offsets)) and not offsets.any()


def _sun_heights(times: Times, longitude: float, latitude: float) -> np.ndarray:
    """In degrees."""
    if not (times.zoned and times.dated):
        message = tr(
            "Day and night go by the sun, which needs dates and a time zone. Set TIME_ZONE to that of the times, "
            "such as Europe/Zurich or UTC, or give HOURS on the table's own clock, such as 10-17, 22-4."
        )
        raise UserError(message)
    seconds = np.nan_to_num(times.instants).astype("i8")
    days = seconds.astype("M8[s]").astype("M8[D]")
    overhead = np.radians([sun.declination(day + 1) for day in range(366)])[(days - days.astype("M8[Y]")).astype(int)]
    angle, north = np.radians(seconds % DAY / HOUR * 15 + longitude - 180), np.radians(latitude)
    return np.degrees(np.arcsin(np.sin(north) * np.sin(overhead) + np.cos(north) * np.cos(overhead) * np.cos(angle)))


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
    longitude, latitude = map(float, transform_points(grid.wkt, "EPSG:4326", *centre))

    stamps, times = _stamps(columns), None
    if stamps:
        field = options.time_field or options.date_field
        if not any(map(text_of, stamps.cells)):
            raise UserError(tr("The field {field} holds no times. Check TIME_FIELD.").format(field=field))
        times = read_times(stamps.cells, field, options.date_order, zone)
    season = tuple(np.unique(times.months[np.isfinite(times.written)]).tolist()) if times and times.dated else ()
    values = celsius(numbers[kept], options, latitude, season)
    clock = times or Times(np.zeros(1), np.full(1, np.nan), False, False)
    moments = stamps.codes if stamps else np.zeros(len(kept), "i4")
    usable = np.flatnonzero(np.isfinite(values) & np.isfinite(clock.written)[moments])
    periods = select(clock, hours, months, (longitude, latitude), bool(zone))
    for name, chosen in periods.items():
        if not chosen[moments[usable]].any():
            message = tr("No reading falls in the period “{period}”. Check HOURS, MONTHS and TIME_ZONE.")
            raise UserError(message.format(period=name))
    message = tr("{count:,} of {total:,} rows are left out: they have no temperature, position or time.")
    left_out = len(numbers) - len(usable)
    notes = (message.format(count=left_out, total=len(numbers)),) if left_out else ()
    keys = "GROUP_FIELD", "STATION_FIELD", _TITLE
    groups, names, titles = (columns[key].of(usable).as_names() if key in columns else None for key in keys)
    positions = Positions(positions.codes[kept[usable]], positions.cells)
    return Readings(values[usable], positions, moments[usable], times, groups, names, titles, periods, notes)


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


def _read(
    table: Table, stations: Table | None, options: PointOptions, grid: Grid, progress: Progress
) -> tuple[np.ndarray, dict[str, Labels], Positions]:
    """Each row's number, its other columns by parameter, and its position."""
    fields = {parameter: table.require(name, parameter) for parameter, name in options.fields.items()}
    value = fields.pop("VALUE_FIELD")
    if stations is None:
        where = position_fields(table)
        titles = [table.fields.index(name) for pattern in _TITLES for name in _named(table, pattern)]
        if titles and not options.station_field:
            fields[_TITLE] = titles[0]
        (numbers,), labels = read_columns(table, [value], [*where, *fields.values()], progress)
        positions = locate(table, [labels[field] for field in where], grid, progress)
        return numbers, {name: labels[field] for name, field in fields.items()}, positions

    network = Stations(stations, grid, progress)
    if not options.station_field and network.have_columns(table.fields, table.fields[value]):
        field = network.naming_field(table.fields, options.stations_field)
        names = network.known(table.fields, field)
        wide, labels = read_columns(table, [table.fields.index(name) for name in names], [*fields.values()], progress)
        columns = {name: Labels(np.tile(labels[at].codes, len(names)), labels[at].cells) for name, at in fields.items()}
        columns["STATION_FIELD"] = Labels(np.arange(len(names), dtype="i4").repeat(len(wide[0])), names)
        return np.concatenate(wide), columns, network.place(columns["STATION_FIELD"], field)

    if not options.station_field:
        fields["STATION_FIELD"] = table.require(
            options.group_field if stations.find(options.group_field) is not None else shared_field(table, stations),
            "STATION_FIELD",
        )
    (numbers,), labels = read_columns(table, [value], [*fields.values()], progress)
    columns = {name: labels[field] for name, field in fields.items()}
    named = columns["STATION_FIELD"].as_names()
    field = network.naming_field(named.cells, options.stations_field, table.fields[fields["STATION_FIELD"]])
    return numbers, columns, network.place(named, field)
