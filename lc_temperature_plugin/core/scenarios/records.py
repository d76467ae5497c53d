"""From a layer's rows to polygons, by the same rules whether QGIS or GDAL has read them."""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Callable, NamedTuple

from ..errors import UserError
from ..text import tr
from .instructions import are_measures
from .polygons import FROM_FIELD, MEASURE_FIELD, PERCENT_FIELD, TO_FIELD, Defaults, Polygon, find_field, is_blank

# The columns in which a CSV file or a workbook holds polygons.
WKT, CRS, CONTINUED = "WKT", "WKT_CRS", "WKT_MORE_"
_NAME = r"name|naam|namn|navn|nom|nome|nombre|nazwa|nimi|bezeichnung|denominazione"
# In order of preference.
_NAME_FIELDS = (rf"^({_NAME})$", rf"^({_NAME})[_ :]|name$|[_ ]({_NAME})$", r"^(title|label|district|ward|zone|plan)$")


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


def whole_wkt(names: Sequence[str], value: Callable[[str], object]) -> str:
    """A row's outline, from all the columns that it runs over. `value` takes a column's name."""
    return "".join(str(value(name) or "") for name in (WKT, *(each for each in names if each.startswith(CONTINUED))))


def stated_crs(cells: Iterable[object], table: str) -> str:
    """The one CRS that the cells of the column WKT_CRS name, if any."""
    systems = {str(cell) for cell in cells if cell}
    if len(systems) > 1:
        message = tr("The rows of {name} differ in {column}. Bring the polygons into one CRS.")
        raise UserError(message.format(name=table, column=CRS))
    return "".join(systems)


def unquoted(text: str) -> str | None:
    """A JSON field's text. GeoJSON's driver gives a string bare, and a GeoPackage may hold it in quotes."""
    if text.startswith('"'):
        with suppress(ValueError):
            return str(json.loads(text))
    return None if text in ("", "null") else text
