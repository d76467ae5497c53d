"""A layer of stations, and how readings name them: in a field, in their columns' headings or by their files."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Callable

import numpy as np

from ...errors import UserError
from ...progress import Progress
from ...rasters.grid import Grid
from ...tables.columns import Labels, read_columns
from ...tables.table import UNREADABLE, Table, text_of
from ...text import tr
from .headings import Pattern, Words, heading_patterns, named_by_chance, stations_of_files, words_of
from .options import PointOptions
from .positions import Positions, locate, position_fields

_LISTED = 20  # names in a message


def station_key(name: object) -> str:
    """Spreadsheets drop leading zeros, and people change case."""
    text = " ".join(unicodedata.normalize("NFC", text_of(name)).casefold().split())
    return text.lstrip("0") or "0" if text.isdecimal() else text


def listing(names: Sequence[str]) -> str:
    return ", ".join(names[:_LISTED]) + ("…" if names[_LISTED:] else "")


class Stations:
    def __init__(self, table: Table, options: PointOptions, grid: Grid, progress: Progress) -> None:
        self.table, where = table, position_fields(table, options)
        _, columns = read_columns(table, [], [*where, *range(len(table.fields))], progress, legible=False)
        self._positions = locate(table, where, columns, grid, progress)
        self._names = {
            field: [text_of(cells[code]) for code in codes] for field, (codes, cells) in columns.items() if field >= 0
        }
        given = options.stations_field
        self._fields = [table.require(given, "STATIONS_FIELD")] if given else list(self._names)
        self._by_words = cache(self._words)

    def _words(self, field: int) -> dict[Words, str]:
        return {words: name for name in self._names[field] if (words := words_of(name))}

    def _best(self, count: Callable[[int], int]) -> int:
        """The field with the highest count."""
        counts = list(map(count, self._fields))
        best = [field for field, each in zip(self._fields, counts) if each == max(counts)]
        if max(counts) and len({tuple(map(station_key, self._names[field])) for field in best}) != 1:
            message = tr("Set STATIONS_FIELD to the field of {name} that names each station: one of {fields}.")
            raise UserError(message.format(name=self.table.name, fields=", ".join(self.table.fields[:50])))
        return best[0]

    def in_headings(self, headings: Sequence[str], chosen: str) -> tuple[int, Pattern, dict[str, str]]:
        """The naming field, the pattern of the `chosen` heading, and the station of each heading with that pattern."""

        @cache
        def found(field: int) -> tuple[Pattern, dict[str, str]]:
            patterns = heading_patterns(chosen, self._by_words(field))
            named = {each: heading_patterns(each, self._by_words(field)) for each in headings if patterns}
            alike = [(key, {each: own[key] for each, own in named.items() if key in own}) for key in patterns]
            alike = [each for each in alike if not named_by_chance(each[1], len(self._by_words(field)))]
            return max(alike, key=lambda each: len(set(each[1].values())), default=(((), ()), {}))

        field = self._best(lambda each: _evidence(found(each)[1].values(), 2))
        return field, *found(field)

    def of_files(self, files: Sequence[str], field: int) -> dict[str, str]:
        return stations_of_files(files, self._by_words(field))

    def naming_field(self, names: Sequence[str], files: Sequence[Sequence[str]], usual: str) -> int:
        """The `usual` one, or else the one that holds the most of the names and of the `files`' names."""
        if (index := self.table.find(usual)) in self._fields:
            return index or 0
        wanted = set(map(station_key, names))

        def count(field: int) -> int:
            held = [name for name in self._names[field] if name and station_key(name) in wanted]
            return max(_evidence([*held, *self.of_files(each, field).values()], 1) for each in files)

        return self._best(count)

    def place(self, names: Labels, field: int, notes: list[str]) -> Positions:
        """Adds a note on the stations that have no position."""
        places: dict[str, np.ndarray] = {}
        wanted = set(map(station_key, names.cells)) - {""}
        for name, cell in zip(self._names[field], self._positions.cells[self._positions.codes]):
            key = station_key(name)
            if key in wanted and np.isfinite(cell).all() and (places.setdefault(key, cell) != cell).any():
                message = tr(
                    "{name} has the station “{station}” twice, in different places. Give each place a name of its "
                    "own, in the readings too."
                )
                raise UserError(message.format(name=self.table.name, station=name))
        missing = [name for name in names.cells if name and station_key(name) not in places]
        self.table.require_legible(name for name in self._names[field] if missing and UNREADABLE in name)
        if not places:
            message = tr(
                "No reading's station (such as {names}) is in the field {field} of {name}. Check STATION_FIELD and "
                "STATIONS_FIELD."
            )
            names_field = self.table.fields[field]
            raise UserError(message.format(names=listing(missing), field=names_field, name=self.table.name))
        if missing:
            message = tr("{count} stations have readings but no position in {name}, and are left out: {names}.")
            notes.append(message.format(count=len(missing), name=self.table.name, names=listing(missing)))
        return Positions(names.codes, np.array([places.get(station_key(name), (np.nan,) * 2) for name in names.cells]))


def _evidence(names: Iterable[str], least: int) -> int:
    """The letters of the stations' names that were found, so that "L1" to "L9" beat the numbers of their rows."""
    found = set(map(station_key, names))
    return sum(map(len, found)) if len(found) >= least else 0
