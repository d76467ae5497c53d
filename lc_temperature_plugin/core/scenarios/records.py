"""A layer's features, from QGIS or from a file, and the one set of rules that makes polygons of its rows."""

from __future__ import annotations

import json
import os
import re
import textwrap
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from itertools import chain
from pathlib import Path
from typing import Any, Callable, NamedTuple

from osgeo import gdal, ogr, osr

from ..errors import UserError
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..rasters.access import gdal_errors, open_vector
from ..rasters.earth import wkt_of
from ..tables.opening import TEXTS
from ..tables.sheets import TextTable
from ..tables.table import UNREADABLE, wrong_encoding
from ..text import tr
from .instructions import are_measures
from .polygons import (
    FROM_FIELD,
    MEASURE_FIELD,
    NO_DEFAULTS,
    PERCENT_FIELD,
    PLAN_FIELD,
    TO_FIELD,
    Defaults,
    Polygon,
    Scenario,
    find_field,
    is_blank,
    meanings_of,
    value_key,
    value_text,
)

# The columns in which a CSV file or a workbook holds polygons.
WKT, CRS, CONTINUED = "WKT", "WKT_CRS", "WKT_MORE_"
SCENARIO_FIELDS = {TO_FIELD: str, FROM_FIELD: str, PERCENT_FIELD: float, MEASURE_FIELD: str, "name": str, "plan": str}
_NAME = r"name|naam|namn|navn|nom|nome|nombre|nazwa|nimi|bezeichnung|denominazione"
_LONGEST_NAME = 31  # letters: a UUID has more
# In order of preference.
_NAME_FIELDS = (rf"^({_NAME})$", rf"^({_NAME})[_ :]|name$|[_ ]({_NAME})$", r"^(title|label|district|ward|zone|plan)$")
IN_FOLDERS, FOLDER_FIELD = (".kml", ".kmz"), "folder"  # GDAL makes a layer of each folder of one drawing
_OF_ONE_LAYER = (".geojson", ".json", ".csv", ".shp", ".dxf", ".fgb")  # some of which are slow to open
FIELD_TYPES: dict[type, tuple[int, int]] = {  # OGR's type and subtype
    str: (ogr.OFTString, ogr.OFSTNone),
    int: (ogr.OFTInteger64, ogr.OFSTNone),
    float: (ogr.OFTReal, ogr.OFSTNone),
    bool: (ogr.OFTInteger, ogr.OFSTBoolean),
    date: (ogr.OFTDate, ogr.OFSTNone),
    datetime: (ogr.OFTDateTime, ogr.OFSTNone),
    time: (ogr.OFTTime, ogr.OFSTNone),
    bytes: (ogr.OFTBinary, ogr.OFSTNone),
}


class Record(NamedTuple):
    id: int  # negative until it is saved
    wkb: bytes | None  # None: no geometry was read
    value: Callable[[int], object]  # of a field, by its index


class ConversionFields(NamedTuple):
    to_field: str = TO_FIELD
    from_field: str = FROM_FIELD
    percent_field: str = PERCENT_FIELD
    name_field: str = ""  # empty: one that looks like it
    project_field: str = PLAN_FIELD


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
    records = list(records)

    def column_of(name: str) -> list[object]:
        index = find_field(names, name) if name else -1
        return [each.value(index) for each in records] if index >= 0 else [None] * len(records)

    columns, ignored = list(map(column_of, (*fields[:3], MEASURE_FIELD))), column_of("")
    if not (defaults.ignore_fields or are_measures(columns[3])):
        ignored, columns[3] = columns[3], ignored[:]
    categories = [""] * len(records)
    if (meanings := meanings_of(defaults.class_map)) and not defaults.ignore_fields:
        categories = list(map(value_text, columns[0]))
        known = {each: meanings.get(value_key(each), each) for each in set(categories)}
        columns[0] = [known[each] for each in categories]
    for column, default in zip(columns, defaults):
        if defaults.ignore_fields:
            column[:] = [default] * len(records)
        elif not is_blank(default):
            column[:] = [default if is_blank(value) else value for value in column]
    taken = {find_field(names, name) for name in (*fields[:3], *SCENARIO_FIELDS, CRS, WKT)}
    others = (name for index, name in enumerate(names) if index not in taken)
    name_field = fields.name_field or _name_field(names) or next((n for n in others if _are_names(column_of(n))), "")
    texts = (map(value_text, column_of(name)) for name in (name_field, fields.project_field))
    polygons, unsaved, saved = [], tr("Unsaved feature {number}"), tr("Feature {id}")
    rows = zip(records, zip(*columns), ignored, categories, column_of(WKT), *texts)
    for number, (record, (new, old, percent, measure), other, category, wkt, name, plan) in enumerate(rows, 1):
        label = unsaved.format(number=number) if record.id < 0 else saved.format(id=record.id)
        label = f"{label} ({name or category})" if name or category else label
        if record.wkb is None:
            _require_no_text(wkt, label)
        polygons.append(Polygon(label, record.wkb or b"", new, old, percent, measure, name, other, category, plan))
    return polygons


def _are_names(values: Sequence[object]) -> bool:
    """Short texts that begin with a letter and all differ."""
    texts = all(isinstance(each, str) and each[:1].isalpha() and len(each) <= _LONGEST_NAME for each in values)
    return texts and len(set(values)) == len(values)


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
    if not (path.lower().endswith(TEXTS) and file.is_file()):
        return
    stored = file.read_bytes()
    # GDAL ends a row at a NUL. UTF-16 is full of them, and QGIS can be told to read that.
    cut_short = b"\0" in stored and any(name.encode(errors="replace") in stored for name in names if len(name) > 1)
    if cut_short or any(UNREADABLE in str(value) for value in chain(names, values)):
        raise wrong_encoding(file.name)
    if b"\0" not in stored and stored.strip() and (table := TextTable(path, names)).matches:
        table.require_no_split_cells()


def read_features(source: PathLike, progress: Progress = SILENT) -> Features:
    """`source` may end in "|layername=name". Without that, all folders of a KML file are read."""
    path, _, name = os.fspath(source).partition("|layername=")
    failure = tr("{path} cannot be read as one layer of polygons. Check it, or name one: {path}|layername=name")
    if path.lower().endswith(".csv"):
        failure = tr("{path} has no polygons. Its first row must name the columns, one of them WKT: delete any title.")
    with gdal_errors(failure.format(path=path)):
        dataset = _opened(path)
        layers = map(dataset.GetLayer, range(dataset.GetLayerCount())) if dataset else ()
        found = [each for each in layers if name in ("", each.GetName()) and _holds_polygons(each)]
        if not found:
            raise UserError(failure.format(path=path))
        if found[1:] and path.lower().endswith(IN_FOLDERS):
            features = _joined([(each.GetName(), _features_in(each, progress)) for each in found])
        else:
            features = _features_in(_only_layer(found, _address(path)), progress)
        names, records = features.names, features.records
        if gdal.GetLastErrorType() >= gdal.CE_Failure:  # as in old GDALs, for a row with broken WKT
            features.scenario()  # names that row
    require_sound_csv(path, names, (row.value(index) for row in records for index in range(len(names))))
    return with_text_geometry(features, path)


def has_several_layers(path: str) -> bool:
    """Beside a GeoPackage's styles. False for what cannot be opened."""
    if path.lower().endswith(_OF_ONE_LAYER):
        return False
    with suppress(UserError), gdal_errors(""):
        dataset = _opened(path)
        layers = map(dataset.GetLayer, range(dataset.GetLayerCount())) if dataset else ()
        return sum(each.GetName() != "layer_styles" for each in layers) > 1
    return False


def _address(path: str) -> str:
    return "/vsizip/" + path if path.lower().endswith(".zip") and not path.startswith("/vsi") else path


def _opened(path: str) -> gdal.Dataset | None:
    return open_vector(_address(path))


def _only_layer(layers: Sequence[ogr.Layer], path: str) -> ogr.Layer:
    """Points have no area, so they are no rival."""
    points = ogr.wkbPoint, ogr.wkbMultiPoint
    layers = [each for each in layers if ogr.GT_Flatten(each.GetGeomType()) not in points] or layers
    if layers[1:]:
        names = [each.GetName() for each in layers]
        message = tr("{name} has the layers {layers}. Choose one as a layer, or write it so: {path}|layername={first}")
        raise UserError(message.format(name=Path(path).name, layers=", ".join(names[:50]), path=path, first=names[0]))
    return layers[0]


def _features_in(layer: ogr.Layer, progress: Progress) -> Features:
    schema, crs = layer.schema, layer.GetSpatialRef()
    names, types = [str(_legible(each.name)) for each in schema], list(map(_type_of, schema))
    rows = (_record(row, types) for row in progress.watching(layer))
    records = sorted(filter(None, rows), key=lambda row: drawing_rank(row.id))
    return Features(names, types, records, wkt_of(crs) if crs else "")


def _joined(folders: Sequence[tuple[str, Features]]) -> Features:
    """One after another, with all their fields, and with each one's name in FOLDER_FIELD."""
    types: dict[str, type] = {}
    for _, layer in folders:
        types |= {name: kind if types.get(name, kind) is kind else str for name, kind in zip(layer.names, layer.types)}
    types.setdefault(FOLDER_FIELD, str)
    records: list[Record] = []
    for folder, layer in folders:
        for record in layer.records:
            own = {FOLDER_FIELD: folder} | {name: record.value(index) for index, name in enumerate(layer.names)}
            records.append(Record(len(records) + 1, record.wkb, list(map(own.get, types)).__getitem__))
    return Features(list(types), list(types.values()), records, folders[0][1].wkt)


def with_text_geometry(features: Features, table: str) -> Features:
    """With the polygons and the CRS in the columns of a CSV file or a workbook, where the reader found none."""
    names = features.names
    if (column := find_field(names, CRS)) < 0:
        return features
    if WKT in names and all(record.wkb is None for record in features.records):
        parts = [names.index(WKT), *(index for index, name in enumerate(names) if name.startswith(CONTINUED))]
        texts = ("".join(str(part or "") for part in row) for row in zip(*map(features.column, parts)))
        records = [record._replace(wkb=_parsed(text)) for record, text in zip(features.records, texts)]
        features = replace(features, records=records)
    return features if features.wkt else replace(features, wkt=stated_crs(features.column(column), table))


def _type_of(field: ogr.FieldDefn) -> type:
    if field.type == ogr.OFTInteger:
        return bool if field.GetSubType() == ogr.OFSTBoolean else int
    return next((kind for kind, (stored, _) in FIELD_TYPES.items() if stored == field.type), str)


def _holds_polygons(layer: ogr.Layer) -> bool:
    return bool(layer.GetLayerDefn().GetGeomFieldCount()) or {WKT, CRS} <= {each.name for each in layer.schema}


def _legible(value: object) -> object:
    """GDAL passes on bytes that are not UTF-8. They become U+FFFD, as in QGIS."""
    raw = value.encode("utf-8", "surrogateescape") if isinstance(value, str) else value
    return raw.decode("utf-8", "replace") if isinstance(raw, bytes) else raw


def _record(feature: ogr.Feature, types: list[type]) -> Record | None:
    """None for a blank row."""
    values = [_legible(feature.GetField(index)) for index in range(len(types))]
    for index, value in enumerate(values):
        if value is not None and types[index] is bytes:
            values[index] = bytes(feature.GetFieldAsBinary(index))
        elif isinstance(value, str) and feature.GetFieldDefnRef(index).GetSubType() == ogr.OFSTJSON:
            values[index] = unquoted(value)
    wkb = _wkb(feature.GetGeometryRef())
    return None if is_blank_row(wkb is not None, values) else Record(feature.GetFID(), wkb, values.__getitem__)


def _wkb(geometry: ogr.Geometry | None) -> bytes | None:
    return None if geometry is None else b"" if geometry.IsEmpty() else bytes(geometry.ExportToIsoWkb())


def _parsed(text: str) -> bytes | None:
    with suppress(UserError), gdal_errors(""):  # `polygons_of` refuses it, and names the row
        return _wkb(ogr.CreateGeometryFromWkt(text))
    return None


def stated_crs(cells: list[object], table: str) -> str:
    """The one CRS that the cells of the column WKT_CRS name, if any."""
    systems = {str(cell).strip() for cell in cells if cell}
    if len(systems) > 1:
        message = tr("The rows of {name} differ in {column}. Bring the polygons into one CRS.")
        raise UserError(message.format(name=table, column=CRS))
    text, crs = "".join(systems), osr.SpatialReference()
    # Only a code goes to SetFromUserInput, which would open a file or a URL that a cell names.
    code = re.fullmatch(r"(?:(\w+):)?(\d+)", text)
    urn = code and f"urn:ogc:def:crs:{(code[1] or 'EPSG').upper()}::{code[2]}"
    with suppress(UserError), gdal_errors(""):
        if not text or not (crs.SetFromUserInput(urn) if urn else crs.ImportFromWkt(text)):
            return text and wkt_of(crs)
    message = tr("The column {column} of {path} names no known CRS. Write it as in EPSG:4326.")
    raise UserError(message.format(column=CRS, path=table))
