"""Text files and the sheets of workbooks: rows of text, with a header somewhere below their titles."""

from __future__ import annotations

import csv
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from operator import itemgetter, methodcaller
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import UserError
from ..rasters.access import gdal_errors, open_vector, thread_options
from ..text import tr
from .table import CHUNK, GEOMETRY, UNREADABLE, Rows, Table, field_key, wrong_encoding

_SEPARATORS = "\t;|,"  # a comma may be a decimal one, so the others win a tie
_FIRST_LINES = 200  # that may hold the header
_LONGEST_CELL = 2**27  # characters: a polygon's WKT can pass the module's own limit
_GEOMETRY_FIELDS = ("wkt", "wktgeom", "geometry", "geom")
_FIGURES = re.compile(r"[-+]?\d[-\d .,:/]*")  # a number, a date or a time
_DATE_AND_TIME = re.compile(r"\d+[-./]\d+[-./]\d+ \d\d?:\d\d")
_NUMBERED = re.compile(r"field(\d{1,4})")
_UTF_16 = re.compile(f"^{UNREADABLE}{{2}}|(?:[^\0]\0){{4}}")  # as it looks in another encoding
_WORKBOOK_DRIVERS = "XLSX", "XLS", "ODS"
_AS_TEXT = {
    f"OGR_{driver}_{option}": value
    for driver in _WORKBOOK_DRIVERS
    for option, value in (("HEADERS", "DISABLE"), ("FIELD_TYPES", "STRING"))
}


class Line(NamedTuple):
    number: int  # from 1, as an editor or a spreadsheet shows it
    cells: list[str]  # without spaces around them


class Sheet(Table):
    """Its header is the first row with the most `expected` fields, and then with the most different words."""

    crs = ""
    header: int  # the number of that row
    titles: list[Line]  # the rows above it
    matches: int  # how many of the expected fields it has

    def _find_header(self, first: Sequence[Line], expected: Sequence[str]) -> None:
        if not first:
            raise UserError(tr("{name} is empty.").format(name=self.name))

        def fit(line: Line) -> tuple[bool, int, int]:
            filled = list(filter(None, line.cells))
            words = {cell for cell in filled if not _FIGURES.fullmatch(cell)}
            return len(filled) > 1, _matches(line, expected), len(words)

        self.header, self.fields = max(first, key=fit)
        if (start := _first_readings(first, expected)) and start <= self.header:
            self.header, self.fields = start - 1, [f"field_{index + 1}" for index in range(len(self.fields))]
        self.titles = [line for line in first if line.number < self.header]
        for line in self.titles:  # a heading may stand a few rows above the others
            for index, cell in enumerate(line.cells if len(line.cells) == len(self.fields) else ()):
                if not self.fields[index] and _matches(Line(0, [cell]), expected):
                    self.fields[index] = cell
        self.matches = _matches(Line(self.header, self.fields), expected)
        self._geometry = next((index for index in map(self.find, _GEOMETRY_FIELDS) if index is not None), None)
        self.spatial = self._geometry is not None

    def find(self, name: str) -> int | None:
        """Also by its number, as in "field_3", which is how QGIS calls a column without a heading."""
        index, numbered = super().find(name), _NUMBERED.fullmatch(field_key(name))
        return (
            int(numbered[1]) - 1 if index is None and numbered and 0 < int(numbered[1]) <= len(self.fields) else index
        )

    @abstractmethod
    def lines(self) -> Iterator[Line]:
        """Every row that holds anything, the titles and the header too. Pass what is used to `require_legible`."""

    @abstractmethod
    def _body(self) -> Iterator[list[list[str]]]:
        """All rows below the header, in chunks."""

    def rows(self, fields: Sequence[int]) -> Iterator[Rows]:
        indices = [self._geometry or 0 if field == GEOMETRY else field for field in fields]
        pick = itemgetter(*indices) if indices[1:] else itemgetter(slice(indices[0], indices[0] + 1))
        done = self.header
        for chunk in self._body():
            if set(map(len, chunk)) != {len(self.fields)}:
                chunk = [self._squared(row, number) for number, row in enumerate(chunk, done + 1)]
            done += len(chunk)
            yield list(map(pick, chunk))

    def _squared(self, row: list[str], number: int) -> list[str]:
        if "".join(row[len(self.fields) :]).strip():
            raise self.too_many_cells(number)
        return row + [""] * (len(self.fields) - len(row))

    def too_many_cells(self, row: int) -> UserError:
        message = tr(
            "Row {row} of {name} has more cells than the header. Write numbers with a decimal point, as in 12.5, "
            "and put text with commas in quotes."
        )
        return UserError(message.format(row=row, name=self.name))


def _first_readings(lines: Sequence[Line], expected: Sequence[str]) -> int:
    """If all fields are given by number, there may be no header: the first row with figures in two of them, or 0."""
    numbered = [_NUMBERED.fullmatch(field_key(name)) for name in expected]
    indices = {int(each[1]) - 1 for each in numbered if each and all(numbered)}
    for number, cells in lines if indices else ():
        if sum(bool(_FIGURES.match(cell)) for index, cell in enumerate(cells) if index in indices) > 1:
            return number
    return 0


def _matches(line: Line, expected: Sequence[str]) -> int:
    """How many of the names are a heading, or the start of one that goes on with a unit or a remark."""
    starts = (re.split(r"[,(\[°℃℉]", cell)[0] for cell in line.cells if re.search(r"[)\]°℃℉]|GMT|UTC", cell))
    return len(set(map(field_key, expected)).intersection(map(field_key, [*line.cells, *starts])) - {""})


def _filled(rows: Iterable[tuple[int, Sequence[str]]]) -> Iterator[Line]:
    lines = (Line(number, [cell.strip() for cell in cells]) for number, cells in rows)
    return (line for line in lines if any(line.cells))


def _split(reader: Any) -> Iterator[Line]:
    return _filled((reader.line_num, cells) for cells in reader)


class TextTable(Sheet):
    def __init__(
        self, path: str, expected: Sequence[str] = (), encoding: str = "", encoding_parameter: str = ""
    ) -> None:
        self.path, self.name, self.encoding_parameter = path, Path(path).name, encoding_parameter
        self._encoding = "utf-8-sig" if field_key(encoding) in ("", "utf8") else encoding
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        with self._opened() as file:
            texts = list(islice(file, _FIRST_LINES))
            if _UTF_16.search("".join(texts[:2])):
                raise wrong_encoding(self.name, encoding_parameter)
            splits = {each: list(_split(_reader(texts, each))) for each in _SEPARATORS + " "}

        def fit(separator: str) -> tuple[int, int]:
            """The right separator frees the expected names, divides many lines, and leaves numbers whole."""
            lines = [line for line in splits[separator] if len(line.cells) > 1]
            figures = sum(len(cell) for line in lines for cell in line.cells if _FIGURES.fullmatch(cell))
            return max((_matches(line, expected) for line in lines), default=0), len(lines) * (figures + 1)

        self.separator = max(_SEPARATORS, key=fit)
        divided = {each: sum(len(line.cells) > 1 for line in splits[each]) for each in (self.separator, " ")}
        if divided[self.separator] * 10 < divided[" "] and not fit(self.separator)[0]:
            self.separator = " "
        self._find_header(splits[self.separator], expected)

    def _squared(self, row: list[str], number: int) -> list[str]:
        """A last cell may have been split, if nothing else can explain the extra ones."""
        last = len(self.fields) - 1
        if self.separator == " " and row[last + 1 :]:  # a date and its time, under one heading
            at = next((at for at in range(len(row)) if _DATE_AND_TIME.match(" ".join(row[at : at + 2]))), None)
            row = row if at is None else [*row[:at], " ".join(row[at : at + 2]), *row[at + 2 :]]
        if self.separator == " " and row[last + 1 :] and not any(map(_FIGURES.fullmatch, row[last:])):
            return [*row[:last], " ".join(row[last:])]  # a name of several words
        if self.separator == "," and len(row) == last + 2:
            splits = [at for at in range(last + 1) if re.fullmatch(r"-?\d+,\d+", f"{row[at]},{row[at + 1]}")]
            if splits == [last]:  # a decimal comma, as iButtons write it in German
                return [*row[:last], ",".join(row[last:])]
        return super()._squared(row, number)

    def require_no_split_cells(self) -> None:
        """For a file that QGIS or GDAL has read, which drop a row's extra cells without a word."""
        for number, cells in self.lines() if self.separator != " " else ():
            extra = cells[len(self.fields) :] if number > self.header else []
            # A decimal comma before an empty last cell adds only an empty one.
            if any(extra) or (
                extra
                and self.separator == ","
                and re.search(r"(^|,)\d+,\d+,", ",".join(cell.replace(",", " ") for cell in cells))
            ):
                raise self.too_many_cells(number)

    @contextmanager
    def _opened(self) -> Iterator[Iterator[str]]:
        try:
            with Path(self.path).open(encoding=self._encoding, errors="replace", newline="") as file:
                yield file
        except OSError as error:
            message = tr("{path} cannot be read ({reason}). Check its path.")
            raise UserError(message.format(path=self.path, reason=error.strerror or error)) from error
        except (LookupError, UnicodeError) as error:
            raise wrong_encoding(self.name, self.encoding_parameter) from error
        except csv.Error as error:
            message = tr(
                "{name} cannot be read as a table ({reason}). Check its quotation marks, and save it as CSV UTF-8."
            )
            raise UserError(message.format(name=self.name, reason=error)) from error

    def lines(self) -> Iterator[Line]:
        with self._opened() as file:
            yield from _split(_reader(file, self.separator))

    def _body(self) -> Iterator[list[list[str]]]:
        with self._opened() as file:
            reader = _reader(islice(file, self.header, None), self.separator, strict=True)
            while chunk := list(islice(reader, CHUNK)):
                yield chunk


def _reader(texts: Iterable[str], separator: str, strict: bool = False) -> Any:
    """Sensors write a NUL for a missing letter, and memory cards fill gaps with them."""
    cleaned = map(methodcaller("replace", "\0", ""), texts)
    return csv.reader(cleaned, delimiter=separator, skipinitialspace=True, strict=strict)


class Worksheet(Sheet):
    def __init__(self, path: str, sheet: str, rows: Sequence[Sequence[str]], expected: Sequence[str]) -> None:
        """`rows` are equally long."""
        self.path, self.name, self.sheet, self._rows = path, Path(path).name, sheet, rows
        self._find_header(list(islice(self.lines(), _FIRST_LINES)), expected)

    def lines(self) -> Iterator[Line]:
        return _filled(enumerate(self._rows, 1))

    def _body(self) -> Iterator[list[list[str]]]:
        for start in range(self.header, len(self._rows), CHUNK):
            yield list(map(list, self._rows[start : start + CHUNK]))


def _as_text(cell: str | bytes) -> str:
    """GDAL gives what is not UTF-8 as bytes, or with escapes."""
    return (cell if isinstance(cell, bytes) else cell.encode(errors="surrogateescape")).decode(errors="replace")


def worksheets(path: str, expected: Sequence[str] = (), encoding: str = "") -> list[Worksheet]:
    """Those that hold anything, or another file's layers. Dates come as "2024/07/31 14:30:00"."""
    failure = tr("{path} cannot be read as a table. Check its path, or save it as CSV UTF-8.").format(path=path)
    sheets = []
    with thread_options(_AS_TEXT), gdal_errors(failure):
        book = open_vector(path, encoding)
        if book is None:
            raise UserError(failure)
        for layer in map(book.GetLayer, range(book.GetLayerCount())):
            fields = range(layer.GetLayerDefn().GetFieldCount())
            rows = [[_as_text(row.GetFieldAsString(field)) for field in fields] for row in layer]
            if book.GetDriver().ShortName not in _WORKBOOK_DRIVERS:
                rows.insert(0, [_as_text(each.name) for each in layer.schema])
            if any(cell.strip() for row in rows for cell in row):
                sheets.append(Worksheet(path, layer.GetName(), rows, expected))
    return sheets
