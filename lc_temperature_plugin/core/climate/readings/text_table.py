"""A CSV file, with any usual separator and any lines above its header."""

from __future__ import annotations

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import TextIO

from ...errors import UserError
from ...text import tr
from .table import CHUNK, GEOMETRY, Rows, Table, field_key, number_in

SUFFIXES = (".csv", ".tsv", ".txt")
_SEPARATORS = "\t;|,"  # a comma may be a decimal one, so the others win a tie
_FIRST_LINES = 100  # that may hold the header
_GEOMETRY_FIELDS = ("wkt", "wktgeom", "geometry", "geom")


class TextTable(Table):
    def __init__(self, path: str, expected: Sequence[str] = ()) -> None:
        """The header is the first line with the most `expected` fields, and then with the most cells of text."""
        self._path, self.name, self.crs = path, Path(path).name, ""
        with self._opened() as file:
            lines = list(islice(file, _FIRST_LINES))
            if not "".join(lines).strip():
                raise UserError(tr("{name} is empty.").format(name=self.name))
            if "\0" in "".join(lines[:2]):
                raise UserError(tr("{name} is not UTF-8 text. Save it as CSV UTF-8.").format(name=self.name))
            splits = [
                (index, separator, [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])])
                for index, line in enumerate(lines)
                for separator in _SEPARATORS
            ]
        keys = {field_key(name) for name in expected} - {""}

        def fit(split: tuple[int, str, list[str]]) -> tuple[bool, int, int]:
            words = [cell for cell in split[2] if cell and number_in(cell) != number_in(cell)]
            return len(split[2]) > 1, len(keys & set(map(field_key, split[2]))), len(words)

        self._header, self._separator, self.fields = max(splits, key=fit)
        self._geometry = next((index for index in map(self.find, _GEOMETRY_FIELDS) if index is not None), None)
        self.spatial = self._geometry is not None

    @contextmanager
    def _opened(self) -> Iterator[TextIO]:
        try:
            with Path(self._path).open(encoding="utf-8-sig", errors="replace", newline="") as file:
                yield file
        except (OSError, csv.Error) as error:
            message = tr(
                "{name} cannot be read as a table ({reason}). Check its quotation marks, and save it as CSV UTF-8."
            )
            raise UserError(message.format(name=self.name, reason=error)) from error

    def rows(self, fields: Sequence[int]) -> Iterator[Rows]:
        pick = itemgetter(*(self._geometry if field == GEOMETRY else field for field in fields))
        with self._opened() as file:
            lines = islice(file, self._header + 1, None)
            reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=True)
            done = self._header + 1
            while chunk := list(islice(reader, CHUNK)):
                if set(map(len, chunk)) != {len(self.fields)}:
                    chunk = [self._squared(row, number) for number, row in enumerate(chunk, done + 1)]
                done += len(chunk)
                yield list(map(pick, chunk))

    def _squared(self, row: list[str], number: int) -> list[str]:
        if "".join(row[len(self.fields) :]).strip():
            message = tr(
                "Row {row} of {name} has more cells than the header. Write numbers with a decimal point, as in 12.5, "
                "and put text with commas in quotes."
            )
            raise UserError(message.format(row=number, name=self.name))
        return row + [""] * (len(self.fields) - len(row))
