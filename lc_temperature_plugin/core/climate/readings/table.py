"""Any table, read once into arrays. It may have millions of rows, so each distinct cell is looked at only once."""

from __future__ import annotations

import math
import re
import unicodedata
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from ...errors import UserError
from ...progress import Progress
from ...text import tr

GEOMETRY = -1  # in place of a field's index. Its cells are WKB, WKT, a GeoPackage's blobs or None.
CHUNK = 250  # rows: so few are freed before Python's collector runs, which would triple the time
Rows = Sequence[Sequence[Any]]
_NUMBER = re.compile(r"'?([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)\s*(?:[°o\ufffd]|deg)?\s*[cfk]?")
_ACCOUNTANTS_MINUS = re.compile(r"^\(([\d.,]+)\)$|^([\d.,]+)-$")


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
