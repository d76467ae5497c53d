"""From a layer's rows to polygons, by the same rules whether QGIS or GDAL has read them."""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Callable, NamedTuple

from ..errors import UserError
from ..text import tr
from .instructions import are_measures
from .polygons import (
    FROM_FIELD,
    MEASURE_FIELD,
    NO_DEFAULTS,
    PERCENT_FIELD,
    TO_FIELD,
    Defaults,
    Polygon,
    Scenario,
    find_field,
    is_blank,
)

# The columns in which a CSV file or a workbook holds polygons.
WKT, CRS, CONTINUED = "WKT", "WKT_CRS", "WKT_MORE_"
SCENARIO_FIELDS = {TO_FIELD: str, FROM_FIELD: str, PERCENT_FIELD: float, MEASURE_FIELD: str, "name": str, "plan": str}
_NAME = r"name|naam|namn|navn|nom|nome|nombre|nazwa|nimi|bezeichnung|denominazione"
# In order of preference.
_NAME_FIELDS = (rf"^({_NAME})$", rf"^({_NAME})[_ :]|name$|[_ ]({_NAME})$", r"^(title|label|district|ward|zone|plan)$")
_SEPARATORS = ",;\t|"


class Record(NamedTuple):
    id: int  # negative until it is saved
    wkb: bytes | None  # None: no geometry was read
    value: Callable[[int], object]  # of a field, by its index


class ConversionFields(NamedTuple):
    to_field: str = TO_FIELD
    from_field: str = FROM_FIELD
    percent_field: str = PERCENT_FIELD
    name_field: str = ""  # empty: one that looks like it


USUAL_FIELDS = ConversionFields()


@dataclass(frozen=True)
class Features:
    """A layer with nothing of QGIS or GDAL left."""

    names: Sequence[str]  # of its fields
    types: Sequence[type]  # of their values, though dates and times come as text
    records: Sequence[Record]  # in drawing order
    wkt: str  # its CRS; empty: none

    def column(self, index: int) -> list[Any]:
        """A field's values. All are None for the index -1, which `find_field` gives for a missing one."""
        return [record.value(index) if index >= 0 else None for record in self.records]

    def scenario(self, fields: ConversionFields = USUAL_FIELDS, defaults: Defaults = NO_DEFAULTS) -> Scenario:
        return Scenario(polygons_of(self.records, self.names, fields, defaults), self.wkt)


def drawing_rank(feature_id: int) -> tuple[bool, int]:
    """Saved features come by id, and then unsaved ones, whose ids count down from zero."""
    return feature_id < 0, abs(feature_id)


def is_blank_row(has_geometry: bool, values: Iterable[object]) -> bool:
    return not has_geometry and all(map(is_blank, values))


def polygons_of(
    records: Iterable[Record], names: Sequence[str], fields: ConversionFields, defaults: Defaults
) -> list[Polygon]:
    """`names` are those of all fields."""
    records, name_field = list(records), fields.name_field or _name_field(names)
    indices = [find_field(names, name) if name else -1 for name in (*fields[:3], MEASURE_FIELD, name_field, WKT)]
    columns: list[list[object]] = [
        [each.value(index) for each in records] if index >= 0 else [None] * len(records) for index in indices
    ]
    ignored: list[object] = [None] * len(records)
    if not (defaults.ignore_fields or are_measures(columns[3])):
        ignored, columns[3] = columns[3], ignored[:]
    for column, default in zip(columns[:4], defaults):
        if defaults.ignore_fields:
            column[:] = [default] * len(records)
        elif not is_blank(default):
            column[:] = [default if is_blank(value) else value for value in column]
    polygons, unsaved, saved = [], tr("Unsaved feature {number}"), tr("Feature {id}")
    for number, (record, new, old, percent, measure, name, wkt) in enumerate(zip(records, *columns), 1):
        label = unsaved.format(number=number) if record.id < 0 else saved.format(id=record.id)
        name = "" if is_blank(name) else str(name).strip()
        label = f"{label} ({name})" if name else label
        if record.wkb is None:
            _require_no_text(wkt, label)
        polygons.append(Polygon(label, record.wkb or b"", new, old, percent, measure, name, ignored[number - 1]))
    return polygons


def _name_field(names: Sequence[str]) -> str:
    usable = [name for name in names if not re.search(r"class|file", name, re.I)]
    found = (name for pattern in _NAME_FIELDS for name in usable if re.search(pattern, name.strip(), re.I))
    return next(found, "")


def _require_no_text(wkt: object, label: str) -> None:
    """A table's geometry that cannot be read arrives as none at all."""
    if not is_blank(wkt) and not str(wkt).strip().upper().endswith("EMPTY"):
        message = tr(
            '{feature}: Its WKT cannot be read as a geometry ("{text}"). Check that it is whole and in quotes, with '
            "decimal points, or save the polygons as a GeoPackage."
        )
        raise UserError(message.format(feature=label, text=textwrap.shorten(str(wkt), 60, placeholder="…")))


def unquoted(text: str) -> str | None:
    """A JSON field's text. GeoJSON's driver gives a string bare, and a GeoPackage may hold it in quotes."""
    if text.startswith('"'):
        with suppress(ValueError):
            return str(json.loads(text))
    return None if text in ("", "null") else text


def require_sound_csv(path: str, names: Sequence[str], values: Iterable[object]) -> None:
    """Refuse a CSV file if letters or cells were lost in reading its fields' `names` and `values`. Others pass."""
    file = Path(path)
    if not (path.lower().endswith((".csv", ".tsv", ".txt")) and file.is_file()):
        return
    text = file.read_text("utf-8-sig", "replace")
    # GDAL ends a row at a NUL. UTF-16 is full of them, and QGIS can be told to read that.
    cut_short = "\0" in text and any(name in text for name in names if len(name) > 1)
    if cut_short or any("\ufffd" in str(value) for value in chain(names, values)):
        message = tr("{path} is not UTF-8 text, so some of its letters cannot be read. Save it as CSV UTF-8.")
        raise UserError(message.format(path=file))
    lines = re.sub(r'"([^"]*)"', lambda quoted: re.sub(f"[{_SEPARATORS}\n]", " ", quoted[1]), text).split("\n")
    header = next((line for line in lines if set(names) & set(re.split(f"[{_SEPARATORS}]", line))), "")
    separator = max(_SEPARATORS, key=header.count)
    for row, line in enumerate(lines, 1) if header else ():
        extra = line.split(separator)[header.count(separator) + 1 :]
        # A decimal comma before an empty last cell adds only an empty one.
        if "".join(extra).strip() or (extra and separator == "," and re.search(r"(^|,)\d+,\d+,", line)):
            message = tr(
                "Row {row} of {path} has more cells than the header. Write numbers with a decimal point, as in 12.5, "
                "and put WKT and other text with commas in quotes."
            )
            raise UserError(message.format(row=row, path=file))
