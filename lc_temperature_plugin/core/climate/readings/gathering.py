"""The rows of any number of tables, long or with a column for each station, as one long table."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from ...errors import UserError
from ...progress import Progress
from ...rasters.grid import Grid
from ...tables.columns import Labels, read_columns, stacked
from ...tables.sheets import Sheet
from ...tables.table import Table, field_key, text_of
from ...text import tr
from .headings import bare_name, find_column, require_column, stated_unit, words_of
from .network import Stations, listing, station_key
from .options import PointOptions
from .positions import Positions, locate, position_fields
from .times import NAMED_ZONE, ZONE_IN_HEADING, heading_offset
from .units import cell_unit, refuse_hinted_unit, units_in

# The columns that are gathered, besides those that a parameter names.
UNIT, ZONE, FILE, TITLE = "unit", "zone", "file", "title"
TIME, DATE, GROUP, STATION = "TIME_FIELD", "DATE_FIELD", "GROUP_FIELD", "STATION_FIELD"
_TITLES = (r"(station|logger|sensor|site)s?(id|name|no|nr|number|code)?", "name", "id|no|nr|code")
_UNIT_COLUMN = r"units?|einheit|unité|unidad"
_JOINERS = {DATE: "-", TIME: ":"}  # of several fields, as in year+month+day
_LEAST_COLUMNS = 8  # that contain a station's name, to outweigh a field of stations: T1 and T2 may be sensors


class Part(NamedTuple):
    """One column of temperatures."""

    table: Table
    numbers: np.ndarray  # (row,); NaN also for rows that are not kept
    columns: dict[str, Labels]
    used: frozenset[int]  # the table's fields that were read


class Gathered(NamedTuple):
    parts: list[Part]  # in the order of the rows
    numbers: np.ndarray  # (row,)
    columns: dict[str, Labels]
    positions: Positions
    passed_over: int  # rows that KEEP_ROWS or their unit rule out
    notes: list[str]
    zones: set[str]  # that the times' headings and the titles mention


def named(table: Table, pattern: str) -> list[str]:
    return [name for name in table.fields if re.fullmatch(pattern, bare_name(name))]


def gather(
    tables: Sequence[Table], stations: Table | None, options: PointOptions, grid: Grid, progress: Progress
) -> Gathered:
    reader = _Reader(options, progress)
    if stations is None:
        parts, positions = reader.with_positions(tables, grid)
        columns = _stacked_columns(parts)
    else:
        network = Stations(stations, options, grid, progress)
        parts, field = reader.wide(tables, network) or reader.long(tables, network)
        columns = _stacked_columns(parts)
        positions = network.place(columns[STATION].as_names(), field, reader.notes)
    numbers = np.concatenate([part.numbers for part in parts])
    read = {part.table for part in parts}
    if unread := [other.sheet for table in tables for other in table.other_sheets if other not in read]:
        message = tr("These sheets are left out, since they lack some of the fields: {names}.")
        reader.notes.append(message.format(names=listing(list(dict.fromkeys(unread)))))
    return Gathered(parts, numbers, columns, positions, reader.passed_over, reader.notes, reader.zones)


def _stacked_columns(parts: Sequence[Part]) -> dict[str, Labels]:
    names = dict.fromkeys(name for part in parts for name in part.columns)
    return {name: stacked([part.columns.get(name) or _all(part, "") for part in parts]) for name in names}


def _all(part: Part, cell: object) -> Labels:
    return Labels(np.zeros(len(part.numbers), "i4"), [cell])


def _file_names(tables: Sequence[Table]) -> list[list[str]]:
    """Each table's name, and then the same after its folder's. A sheet among several goes by its own."""
    paths = [PurePath(table.path or table.name) for table in tables]
    own = [table.sheet if table.sheet and paths.count(path) > 1 else path.stem for table, path in zip(tables, paths)]
    above = [path.parent.name if name == path.stem else path.stem for name, path in zip(own, paths)]
    return [own, [f"{folder}/{name}" for folder, name in zip(above, own)]]


def _conditions(text: str) -> list[tuple[str, str]]:
    conditions = [each.partition("=") for each in text.split(";") if each.strip()]
    if not all(sign for _, sign, _ in conditions):
        message = tr("KEEP_ROWS cannot be “{text}”. Write a field and its value, as in: parameter = temperature")
        raise UserError(message.format(text=text))
    return [(field.strip(" \"'"), station_key(value.strip(" \"'"))) for field, _, value in conditions]


class _Reader:
    def __init__(self, options: PointOptions, progress: Progress) -> None:
        self.options, self.progress = options, progress
        self.notes: list[str] = []
        self.zones: set[str] = set()
        self.passed_over = 0

    def with_positions(self, tables: Sequence[Table], grid: Grid) -> tuple[list[Part], Positions]:
        """Of tables that hold their own."""
        parts, found, failures, progress = [], [], [], self.progress
        own, with_folder = _file_names(tables)
        for table, name in zip(tables, own if len(set(own)) == len(own) else with_folder):
            where, fields = position_fields(table, self.options), {}
            titles = [each for pattern in _TITLES for each in named(table, pattern)]
            if self.options.station_field and (len(tables) == 1 or self._has(table, self.options.station_field)):
                fields[STATION] = require_column(table, self.options.station_field, STATION)
            elif titles and not self.options.station_field:
                fields[TITLE] = table.fields.index(titles[0])
            (part,), labels = self._read(table, {self._value(table): ""}, fields, where)
            if len(tables) > 1:
                part.columns.setdefault(STATION if self.options.station_field else FILE, _all(part, name))
                if table.own_groups and GROUP in part.columns:
                    codes, cells = part.columns[GROUP]
                    part.columns[GROUP] = Labels(codes, [f"{name} {cell}" for cell in cells])
            try:
                found.append(locate(table, where, labels, grid, progress))
            except UserError as error:
                failures.append((table.name, error))
                continue
            parts.append(part)
            progress = replace(progress, warn=lambda text: None)  # what the first file lacks, all do
        if not parts:
            raise failures[0][1]
        if failures:
            message = tr("{count} files have no point on MAP, and are left out: {names}.")
            self.notes.append(message.format(count=len(failures), names=listing([name for name, _ in failures])))
        starts = np.cumsum([0, *(len(each.cells) for each in found)])
        codes = np.concatenate([each.codes + start for each, start in zip(found, starts.tolist())])
        return parts, Positions(codes, np.vstack([each.cells for each in found]))

    def wide(self, tables: Sequence[Table], network: Stations) -> tuple[list[Part], int] | None:
        """With the field that names the stations. None unless each station has a column."""
        if self.options.station_field:
            return None
        chosen = (
            table.fields[at] for table in tables if (at := find_column(table, self.options.value_field)) is not None
        )
        others = [other for table in tables for other in table.other_sheets]
        headings = list(dict.fromkeys(heading for table in (*tables, *others) for heading in table.fields))
        field, pattern, stations = network.in_headings(headings, next(chosen, ""))
        named_otherwise = len(tables) > 1 or (any(pattern) and self._shared(tables[0], network.table))
        if len(set(stations.values())) < (_LEAST_COLUMNS if named_otherwise else 2):
            return None
        parts, dropped = [], []
        more = stations.keys() - {heading for table in tables for heading in table.fields}
        for table in (*tables, *(other for other in others if more.intersection(other.fields))):
            own = {index: stations[name] for index, name in enumerate(table.fields) if name in stations}
            found, _ = self._read(table, own or {self._value(table): ""}, {}, [], " ".join(pattern[0] + pattern[1]))
            parts += [
                part._replace(columns={**part.columns, STATION: _all(part, name)})
                for part, name in zip(found, own.values())
            ]
            dropped += [name for index, name in enumerate(table.fields) if name and index not in found[0].used]
        if dropped := list(dict.fromkeys(dropped)):
            tables[0].require_legible_headings(dropped)
            dropped.sort(key=lambda name: not set(pattern[1]) <= set(words_of(name)))
            message = tr(
                "{count} columns are left out, since they name no station of {name}, or another quantity than "
                "VALUE_FIELD: {names}."
            )
            self.notes.append(message.format(count=len(dropped), name=network.table.name, names=listing(dropped)))
        return parts, field

    def long(self, tables: Sequence[Table], network: Stations) -> tuple[list[Part], int]:
        """With the field that names the stations. A table without a field of stations is one station's."""
        parts, usual, several = [], "", len(tables) > 1
        for table in tables:
            given, value = self.options.station_field, self._value(table)
            names = [given] if given else self._shared(table, network.table)
            if len(names) > 1 or not (names or several):
                message = tr(
                    "Set STATION_FIELD to the field of {name} that names each reading's station: one of {fields}. "
                    "If each station has a column, its heading must contain the name that it has in STATIONS."
                )
                raise UserError(message.format(name=table.name, fields=", ".join(table.fields[:50])))
            has_field = names and (not several or self._has(table, names[0]))
            fields = {STATION: require_column(table, names[0], STATION)} if has_field else {}
            (part,), _ = self._read(table, {value: ""}, fields, [])
            if fields and several and not given and _counts_rows(part.columns[STATION]):
                del part.columns[STATION]
            elif fields:
                usual = table.fields[fields[STATION]]
            parts.append(part)
        unnamed = [index for index, part in enumerate(parts) if STATION not in part.columns]
        files = [[names[index] for index in unnamed] for names in _file_names(tables)]
        cells = [cell for part in parts if STATION in part.columns for cell in part.columns[STATION].cells]
        field = network.naming_field(cells, files, usual)
        found = [(names, network.of_files(names, field)) for names in files]
        names, stations = max(found, key=lambda each: len(set(each[1].values())))
        for index, name in zip(unnamed, names):
            parts[index].columns[STATION] = _all(parts[index], stations.get(name, name))
        return parts, field

    def _has(self, table: Table, name: str) -> bool:
        return find_column(table, name) is not None

    def _value(self, table: Table) -> int:
        return require_column(table, self.options.value_field, "VALUE_FIELD")

    def _shared(self, table: Table, stations: Table) -> list[str]:
        """The fields that both have, and that may name the stations."""
        if stations.find(self.options.group_field) is not None:
            return [self.options.group_field]
        taken = {"", "fid", *map(field_key, self.options.fields.values())}
        shared = set(map(field_key, stations.fields)) - taken
        return [name for name in table.fields if field_key(name) in shared]

    def _fields(self, table: Table, parameter: str) -> list[int]:
        name = self.options.fields[parameter]
        names = name.split("+") if parameter in _JOINERS and not self._has(table, name) else [name]
        if not all(self._has(table, each.strip()) for each in names):
            names = [name]
        return [require_column(table, each.strip(), parameter) for each in names]

    def _read(
        self, table: Table, values: dict[int, str], fields: dict[str, int], where: list[int], name: str | None = None
    ) -> tuple[list[Part], dict[int, Labels]]:
        """A part for each of the `values`' fields, and the labels of all other fields that were read.

        `fields` are read besides those that the options name. `name` is the values' heading without the station.
        """
        wanted = {key: self._fields(table, key) for key in (TIME, DATE, GROUP) if key in self.options.fields}
        wanted |= {key: [index] for key, index in fields.items()}
        conditions = [
            (require_column(table, field, "KEEP_ROWS"), value) for field, value in _conditions(self.options.keep_rows)
        ]
        unit_fields = [table.fields.index(each) for each in named(table, _UNIT_COLUMN)]
        unit_fields = unit_fields if len(unit_fields) == 1 else []
        others = [*where, *(index for each in wanted.values() for index in each), *dict(conditions), *unit_fields]
        texts: list[set[object]] = [set() for _ in values]
        numbers, labels = read_columns(table, list(values), others, self.progress, legible=False, texts=texts)
        for key in wanted.keys() & {STATION, GROUP}:
            table.require_legible(labels[wanted[key][0]].cells)
        columns = {
            key: _joined([labels[index] for index in each], _JOINERS.get(key, "")) for key, each in wanted.items()
        }
        if TITLE in columns and any("\ufffd" in str(cell) for cell in columns[TITLE].cells):
            del columns[TITLE]  # it is only for showing
        kept = np.ones(len(numbers[0]), bool)
        for index, value in conditions:
            codes, cells = labels[index]
            kept &= np.array([station_key(cell) == value for cell in cells], bool)[codes]
        of_rows = None
        for codes, cells in (labels[index] for index in unit_fields):
            if units_in(cells) or any("%" in str(cell) for cell in cells):  # or else a unit is a device
                of_rows = Labels(codes, list(map(cell_unit, cells)))
                kept &= np.array([bool(cell_unit(cell)) or not text_of(cell) for cell in cells], bool)[codes]
        clock = " ".join(table.fields[index] for key in _JOINERS for index in wanted.get(key, ()))
        around = [" ".join(line.cells) for line in table.titles] if isinstance(table, Sheet) else []
        around += [str(cell) for index in wanted.get(TIME, ()) for cell in labels[index].cells[:1]]  # a row of units
        self.zones.update(ZONE_IN_HEADING.findall(clock) or NAMED_ZONE.findall(" | ".join(around)))
        parts = []
        for index, own, remarks in zip(values, numbers, texts):
            part = Part(table, np.where(kept, own, np.nan), {**columns}, frozenset([*values, *labels]))
            heading, units = table.fields[index], units_in(remarks)
            is_name = station_key(heading) == station_key(values[index])
            if len(units) > 1:
                codes, written = read_columns(table, [], [index], self.progress, legible=False)[1][index]
                part.columns[UNIT] = Labels(codes, list(map(cell_unit, written)))
            else:
                unit = "".join(units) or ("" if is_name else stated_unit(heading.replace(f"({values[index]})", "")))
                if not (unit or of_rows or self.options.units):
                    refuse_hinted_unit(heading if name is None else name, heading)
                part.columns[UNIT] = of_rows or _all(part, unit)
            part.columns[ZONE] = _all(part, heading_offset(clock))
            parts.append(part)
            self.passed_over += int((~kept).sum())
        return parts, labels


def _joined(columns: Sequence[Labels], joiner: str) -> Labels:
    def join(first: Labels, second: Labels) -> Labels:
        codes, pairs = first.paired(second)
        texts = ((text_of(start), text_of(end)) for start, end in pairs)
        return Labels(codes, [start and end and start + joiner + end.zfill(2) for start, end in texts])

    return reduce(join, columns)


def _counts_rows(column: Labels) -> bool:
    """Loggers number their readings in a column that may be called "No." or "id", as the stations' is."""
    numbers = [int(text) for text in map(text_of, column.cells) if text.isdecimal()]
    return len(numbers) > max(2, 0.9 * len(column.codes)) and numbers[0] < 2 and bool((np.diff(numbers) == 1).all())
