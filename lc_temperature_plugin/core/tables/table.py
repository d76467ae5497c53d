"""What all tables have in common, and what their cells hold."""

from __future__ import annotations

import math
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from ..errors import UserError
from ..text import shortened, tr

GEOMETRY = -1  # in place of a field's index. Its cells are WKB, WKT, a GeoPackage's blobs or None.
CHUNK = 250  # rows: so few are freed before Python's collector runs, which would triple the time
Rows = Sequence[Sequence[Any]]
_NUMBER = re.compile(r"'?([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)\s*(?:[°o\ufffd]|deg)?\s*[cfk]?")
_ACCOUNTANTS_MINUS = re.compile(r"^\(([\d.,]+)\)$|^([\d.,]+)-$")
_FLAGGED = re.compile(r"([-+]0\d{3}|\+9999),([0-9a-z])")  # NOAA's ISD: a whole number, and then its quality
_DOUBTED = "2367"  # its codes for suspect and erroneous
UNREADABLE = "\ufffd"  # stands for bytes that are no letter in the table's encoding


class Table(ABC):
    name: str  # without a folder, since model files are passed on
    fields: list[str]
    spatial: bool  # whether it has GEOMETRY
    crs: str  # WKT; empty if unknown
    coordinates: tuple[str, str] | None = None  # the fields of x and y, if the user has named them
    path = ""  # of its file, if it is read from one
    sheet = ""  # its name in a workbook
    other_sheets: Sequence[Table] = ()  # of its workbook, with fewer of the expected fields
    own_groups = False  # whether it numbers its tracks from 0, as every other file of its kind does
    encoding_parameter = ""  # by which the user can declare its encoding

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
            self.require_legible_headings(self.fields)
            message = tr('{layer} has no field "{name}". Set {parameter} to one of: {fields}.')
            fields = ", ".join(self.fields[:50])
            raise UserError(message.format(layer=self.name, name=name, parameter=parameter, fields=fields))
        return index

    def require_legible_headings(self, headings: Iterable[str]) -> None:
        """A degree sign is known by its place."""
        self.require_legible(re.sub(UNREADABLE + r"(?=\s?[CF]\b)", "°", heading) for heading in headings)

    def require_legible(self, cells: Iterable[object]) -> None:
        """Refuse text that has lost letters. Such bytes in a title, or in a column that is not used, do no harm."""
        for cell in cells:
            if isinstance(cell, str) and UNREADABLE in cell:
                raise wrong_encoding(self.name, self.encoding_parameter, cell)


def wrong_encoding(name: str, parameter: str = "", text: str = "") -> UserError:
    cause = tr("{name} is not UTF-8 text, or not in the encoding that was given for it.").format(name=name)
    example = tr("“{text}” has lost letters.").format(text=shortened(text, 60)) if text else ""
    remedy = tr("Save it as CSV UTF-8.")
    if parameter:
        remedy = tr("Set {parameter} to its encoding, such as windows-1252 or UTF-16, or save it as CSV UTF-8.")
    return UserError(" ".join(filter(None, (cause, example, remedy.format(parameter=parameter)))))


def field_key(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def text_of(cell: object) -> str:
    text = "" if cell is None else str(cell).strip()
    return re.sub(r"^(\d+)[.,]0$", r"\1", text)


@lru_cache(maxsize=2**16)
def number_in(cell: object) -> float:
    """Also with a decimal comma or a unit. NaN for anything else, such as "NA"."""
    text = unicodedata.normalize("NFKC", str(cell)).strip().lower().replace("−", "-").replace("–", "-")
    if flagged := _FLAGGED.fullmatch(text):
        return math.nan if flagged[2] in _DOUBTED else float(flagged[1])
    found = _NUMBER.fullmatch(_ACCOUNTANTS_MINUS.sub(r"-\1\2", text))
    return float(found[1].replace(",", ".")) if found else math.nan
