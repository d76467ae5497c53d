"""From a layer's rows to polygons, by the same rules whether QGIS or GDAL has read them."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Callable, NamedTuple

from ..errors import UserError
from ..text import tr
from .polygons import FROM_FIELD, PERCENT_FIELD, TO_FIELD, Polygon, find_field, is_blank

# The columns in which a CSV file or a workbook holds polygons.
WKT, CRS, CONTINUED = "WKT", "WKT_CRS", "WKT_MORE_"


class Record(NamedTuple):
    id: int  # negative until it is saved
    wkb: bytes | None  # None: no geometry was read
    value: Callable[[int], object]  # of a field, by its index


class ConversionFields(NamedTuple):
    to_field: str = TO_FIELD
    from_field: str = FROM_FIELD
    percent_field: str = PERCENT_FIELD


def drawing_rank(feature_id: int) -> tuple[bool, int]:
    """Saved features come by id, and then unsaved ones, whose ids count down from zero."""
    return feature_id < 0, abs(feature_id)


def is_blank_row(has_geometry: bool, values: Iterable[object]) -> bool:
    return not has_geometry and all(map(is_blank, values))


def polygons_of(
    records: Iterable[Record], names: Sequence[str], fields: ConversionFields, to_class: str
) -> list[Polygon]:
    """`names` are those of all fields. `to_class` stands in wherever the new class is missing or empty."""
    indices = [find_field(names, name) for name in (*fields, "name", WKT)]
    polygons, unsaved, saved = [], tr("Unsaved feature {number}"), tr("Feature {id}")
    for number, record in enumerate(records, 1):
        new, old, percent, name, wkt = (record.value(index) if index >= 0 else None for index in indices)
        label = unsaved.format(number=number) if record.id < 0 else saved.format(id=record.id)
        label = label if is_blank(name) else f"{label} ({name})"
        if record.wkb is None:
            _require_no_text(wkt, label)
        polygons.append(Polygon(label, record.wkb or b"", to_class if is_blank(new) else new, old, percent))
    return polygons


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
