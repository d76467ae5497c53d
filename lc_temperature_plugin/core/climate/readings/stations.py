"""Joining a table of readings to a layer of stations."""

from __future__ import annotations

import numpy as np

from ...errors import UserError
from ...progress import Progress
from ...rasters.grid import Grid
from ...text import tr
from .positions import Positions, locate, position_fields
from .table import Labels, Table, read_columns, text_of

_LISTED = 8  # names in a message


def station_key(name: object) -> str:
    """Spreadsheets drop leading zeros, and people change case."""
    text = text_of(name).casefold()
    return str(int(text)) if text.isdecimal() else text


def shared_field(readings: Table, stations: Table) -> str:
    """The one field that both have."""
    names = [name for name in readings.fields if name.lower() not in ("", "fid") and stations.find(name) is not None]
    if len(names) != 1:
        message = tr("Set STATION_FIELD to the field of {name} that names each reading's station: one of {fields}.")
        raise UserError(message.format(name=readings.name, fields=", ".join(readings.fields[:50])))
    return names[0]


class Stations:
    def __init__(self, table: Table, grid: Grid, progress: Progress) -> None:
        self._table, self._progress, fields = table, progress, position_fields(table)
        _, self._columns = read_columns(table, [], [*fields, *range(len(table.fields))], progress)
        self._positions = locate(table, [self._columns[field] for field in fields], grid, progress)

    def _keys(self, field: int) -> list[str]:
        codes, cells = self._columns[field]
        return [station_key(cells[code]) for code in codes]

    def have_columns(self, columns: list[str], chosen: str) -> bool:
        """Whether the `chosen` column of the readings is named after a station, as others are."""
        named = (self.known(columns, field) for field in range(len(self._table.fields)))
        return any(chosen in each and len(each) > 1 for each in named)

    def naming_field(self, names: list[str], given: str, usual: str = "") -> int:
        """The field that is `given`, or else the `usual` one, or else the one that holds the most of the names."""
        if given:
            return self._table.require(given, "STATIONS_FIELD")
        if (index := self._table.find(usual)) is not None:
            return index
        wanted = set(map(station_key, names))
        counts = [len(wanted.intersection(self._keys(field))) for field in range(len(self._table.fields))]
        best = [field for field, count in enumerate(counts) if count == max(counts)]
        if len({tuple(self._keys(field)) for field in best}) != 1:
            message = tr("Set STATIONS_FIELD to the field of {name} that names each station: one of {fields}.")
            raise UserError(message.format(name=self._table.name, fields=", ".join(self._table.fields[:50])))
        return best[0]

    def known(self, names: list[str], field: int) -> list[str]:
        keys = set(self._keys(field)) - {""}
        return [name for name in names if station_key(name) in keys]

    def place(self, names: Labels, field: int) -> Positions:
        places: dict[str, np.ndarray] = {}
        wanted = set(map(station_key, names.cells)) - {""}
        for key, cell in zip(self._keys(field), self._positions.cells[self._positions.codes]):
            if key in wanted and np.isfinite(cell).all() and (places.setdefault(key, cell) != cell).any():
                message = tr(
                    "{name} has the station “{station}” twice, in different places. Give each place a name of its "
                    "own, in the readings too."
                )
                raise UserError(message.format(name=self._table.name, station=key))
        if not places:
            message = tr(
                "No reading's station (such as {names}) is in the field {field} of {name}. Check STATION_FIELD and "
                "STATIONS_FIELD."
            )
            listed = ", ".join(names.cells[:_LISTED])
            raise UserError(message.format(names=listed, field=self._table.fields[field], name=self._table.name))
        if missing := [name for name in names.cells if name and station_key(name) not in places]:
            message = tr("{count} stations have readings but no position in {name}, and are left out: {names}.")
            listed = ", ".join(missing[:_LISTED]) + "…" * (len(missing) > _LISTED)
            self._progress.warn(message.format(count=len(missing), name=self._table.name, names=listed))
        return Positions(names.codes, np.array([places.get(station_key(name), (np.nan,) * 2) for name in names.cells]))
