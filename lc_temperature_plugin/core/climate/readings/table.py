"""Tables read in bulk into arrays, from CSV or any other file. Each distinct text is parsed once."""

from __future__ import annotations

import csv
import math
import os
import re
import sqlite3
import tempfile
import unicodedata
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import lru_cache, partial
from itertools import count, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple, TextIO
from urllib.parse import quote

import numpy as np
from osgeo import gdal

from ...errors import UserError
from ...outputs import PathLike
from ...progress import Progress
from ...rasters.access import gdal_errors
from ...rasters.earth import wkt_of
from ...text import tr

GEOMETRY = -1  # in place of a field's index. Its cells are WKB, WKT, a GeoPackage's blobs or None.
CHUNK = 250  # rows: so few are freed before Python's collector runs, which would triple the time
Rows = Sequence[Sequence[Any]]
_NUMBER = re.compile(r"'?([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)\s*(?:[°o\ufffd]|deg)?\s*[cfk]?")
_ACCOUNTANTS_MINUS = re.compile(r"^\(([\d.,]+)\)$|^([\d.,]+)-$")
SUFFIXES = (".csv", ".tsv", ".txt")
_SEPARATORS = "\t;|,"  # a comma may be a decimal one, so the others win a tie
_FIRST_LINES = 100  # that may hold the header
_GEOMETRY_FIELDS = ("wkt", "wktgeom", "geometry", "geom")
_COPY = "lctemp"


class Table(ABC):
    name: str  # without a folder, since model files are passed on
    fields: list[str]
    spatial: bool  # whether it has GEOMETRY
    crs: str  # WKT; empty if unknown
    coordinates: tuple[str, str] | None = None  # the fields of x and y, if the user has named them

    @abstractmethod
    def rows(self, fields: Sequence[int]) -> Iterator[Rows]:
        """The cells of those fields, in chunks of rows."""

    def find(self, name: str) -> int | None:
        """Whatever its case and punctuation."""
        keys = [field_key(field) for field in self.fields]
        if name and name in self.fields:
            return self.fields.index(name)
        return keys.index(field_key(name)) if field_key(name) and field_key(name) in keys else None

    def require(self, name: str, parameter: str) -> int:
        if (index := self.find(name)) is None:
            message = tr('{layer} has no field "{name}". Set {parameter} to one of: {fields}.')
            fields = ", ".join(self.fields[:50])
            raise UserError(message.format(layer=self.name, name=name, parameter=parameter, fields=fields))
        return index


def field_key(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


class Labels(NamedTuple):
    """A column as its distinct cells."""

    codes: np.ndarray  # (row,): indices into `cells`
    cells: list[Any]

    def of(self, rows: np.ndarray) -> Labels:
        """Some rows, without the cells that they do not use."""
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.cells)) > 0
        return Labels((used.cumsum() - 1).astype("i4")[codes], [self.cells[index] for index in np.flatnonzero(used)])

    def paired(self, other: Labels) -> Labels:
        pairs, codes = np.unique(self.codes.astype("i8") * len(other.cells) + other.codes, return_inverse=True)
        return Labels(codes, [(self.cells[a], other.cells[b]) for a, b in zip(*np.divmod(pairs, len(other.cells)))])

    def as_names(self) -> Labels:
        """Sorted text, in which 7, 7.0 and " 7" are one name."""
        names, codes = np.unique([text_of(cell) for cell in self.cells], return_inverse=True)
        return Labels(codes.astype("i4")[self.codes], names.tolist())


def text_of(cell: object) -> str:
    text = "" if cell is None else str(cell).strip()
    return re.sub(r"^(\d+)[.,]0$", r"\1", text)


@lru_cache(maxsize=2**16)
def number_in(cell: object) -> float:
    """Also with a decimal comma or a unit. NaN for anything else, such as "NA"."""
    text = unicodedata.normalize("NFKC", str(cell)).strip().lower().replace("−", "-").replace("–", "-")
    found = _NUMBER.fullmatch(_ACCOUNTANTS_MINUS.sub(r"-\1\2", text))
    return float(found[1].replace(",", ".")) if found else math.nan


def _numbers(cells: Sequence[Any]) -> np.ndarray:
    try:
        return np.array(cells, "f8")
    except (ValueError, TypeError):
        return np.fromiter(map(number_in, cells), "f8", len(cells))


def read_columns(
    table: Table, numbers: Sequence[int], labels: Sequence[int], progress: Progress
) -> tuple[list[np.ndarray], dict[int, Labels]]:
    """Some fields as numbers, and some as labels by their index."""
    labels = list(dict.fromkeys(labels))
    coders: list[dict[Any, int]] = [defaultdict(count().__next__) for _ in labels]
    parts = [[np.zeros(0, kind)] for kind in ["f8"] * len(numbers) + ["i4"] * len(labels)]
    for rows in table.rows([*numbers, *labels]):
        progress.check()
        for index, cells in enumerate(zip(*rows)):
            if index < len(numbers):
                parts[index].append(_numbers(cells))
            else:
                parts[index].append(np.fromiter(map(coders[index - len(numbers)].__getitem__, cells), "i4", len(cells)))
    columns = [np.concatenate(each) for each in parts]
    found = (Labels(codes, list(coder)) for codes, coder in zip(columns[len(numbers) :], coders))
    return columns[: len(numbers)], dict(zip(labels, found))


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


def open_table(source: PathLike, expected: Sequence[str] = ()) -> Table:
    """`source` may end in "|layername=name". `expected` fields help to find a CSV file's header."""
    path, _, layer = os.fspath(source).partition("|layername=")
    if path.lower().endswith(SUFFIXES) and not path.startswith("/vsi"):
        table = TextTable(path, expected)
        if Path(path).with_suffix(".prj").is_file():
            table.crs = VectorTable(path).crs
        return table
    return VectorTable(path, layer)


class VectorTable(Table):
    """A layer that OGR opens. All but a GeoPackage's are first copied into one, which SQLite reads."""

    def __init__(self, path: str, layer: str = "", where: str = "") -> None:
        self._path, self._where, self.name = path, where, Path(path).name
        failure = tr("{path} cannot be read as one table or layer. Check it, or name one: {path}|layername=name")
        self._failure = failure.format(path=path)
        with gdal_errors(self._failure):
            dataset = gdal.OpenEx(path, gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR)
            layers = map(dataset.GetLayer, range(dataset.GetLayerCount())) if dataset else ()
            found = [each for each in layers if layer in ("", each.GetName()) and each.GetName() != "layer_styles"]
            if len(found) != 1:
                raise UserError(self._failure)
            self._layer, self._geometry = found[0].GetName(), found[0].GetGeometryColumn()
            crs = found[0].GetSpatialRef()
            self.spatial, self.crs = bool(found[0].GetLayerDefn().GetGeomFieldCount()), wkt_of(crs) if crs else ""
            self.fields = [each.name for each in found[0].schema]
            self._is_geopackage = dataset.GetDriver().ShortName == "GPKG" and Path(path).is_file()
            if self._is_geopackage and not where and found[0].GetFIDColumn():
                self.fields.append(found[0].GetFIDColumn())
            if self.crs and crs.GetName().lower().startswith("undefined"):  # a GeoPackage's word for none
                self.crs = ""

    def rows(self, fields: Sequence[int]) -> Iterator[Rows]:
        try:
            with ExitStack() as stack:
                cursor = None
                if self._is_geopackage:
                    with suppress(sqlite3.OperationalError):  # a view or a filter that needs GDAL's own functions
                        cursor = self._select(stack, self._path, self._layer, self._geometry, fields, self._where)
                if cursor is None:
                    copy = self._copied(stack.enter_context(tempfile.TemporaryDirectory()))
                    cursor = self._select(stack, copy, _COPY, _COPY + "_point", fields)
                while chunk := cursor.fetchmany(CHUNK):
                    yield chunk
        except sqlite3.Error as error:
            message = tr("{name} cannot be read ({reason}). Export the layer to a new GeoPackage, and use that.")
            raise UserError(message.format(name=self.name, reason=error)) from error

    def _copied(self, folder: str) -> str:
        copy = str(Path(folder) / "copy.gpkg")
        with gdal_errors(self._failure):
            written = gdal.VectorTranslate(
                copy,
                gdal.OpenEx(self._path, gdal.OF_VECTOR),
                options=["-unsetFid", "-mapFieldType", "Date=String,DateTime=String,Time=String"],
                format="GPKG",
                layers=[self._layer],
                layerName=_COPY,
                where=self._where or None,
                layerCreationOptions=["SPATIAL_INDEX=NO", f"FID={_COPY}_row", f"GEOMETRY_NAME={_COPY}_point"],
            )
            if not written:
                raise UserError(self._failure)
            del written  # closes the file
        return copy

    def _select(
        self, stack: ExitStack, path: str, layer: str, geometry: str, fields: Sequence[int], where: str = ""
    ) -> sqlite3.Cursor:
        """`where` is the layer's own filter, which is SQL already. The file is opened only for reading."""
        names = [geometry if field == GEOMETRY else self.fields[field] for field in fields]
        # In backticks, an unknown name is an error. In double quotes, SQLite would take it for text.
        table, *columns = ("`" + name.replace("`", "``") + "`" for name in (layer, *names))
        database = stack.enter_context(closing(sqlite3.connect(f"file://{quote(_uri_path(path))}?mode=ro", uri=True)))
        database.text_factory = partial(str, encoding="utf-8", errors="replace")
        return database.execute(f"SELECT {', '.join(columns)} FROM {table} WHERE {where or 1}")  # noqa: S608 # nosec B608


def _uri_path(path: str) -> str:
    """SQLite takes a drive or a network share only after a slash, with no host before it."""
    absolute = Path(path).absolute().as_posix()
    return absolute if absolute.startswith("/") else "/" + absolute
