"""From a layer's features to the core's.

A GeoJSON property that mixes numbers and text becomes a JSON field, which is read as text here: QGIS gives its values
mixed types, which no writer takes, and older versions replace them with NULL.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, time
from functools import partial
from typing import Any, NamedTuple

from qgis import core as qgs
from qgis.PyQt import QtCore
from qgis.PyQt.QtCore import QByteArray, QDate, QDateTime, QMetaType, Qt, QTime

from ..core.progress import SILENT, Progress
from ..core.scenarios.polygons import NO_DEFAULTS, Defaults, Scenario
from ..core.scenarios.records import (
    USUAL_FIELDS,
    ConversionFields,
    Features,
    Record,
    drawing_rank,
    is_blank_row,
    require_sound_csv,
    unquoted,
)
from ..core.text import tr
from .sources import crs_wkt

_Kind = QMetaType.Type
_TYPES: dict[Any, type] = {_Kind.Bool: bool, _Kind.Double: float, _Kind.QByteArray: bytes}
_TYPES |= {_Kind.QDate: date, _Kind.QDateTime: datetime, _Kind.QTime: time}
_TYPES |= dict.fromkeys((_Kind.Int, _Kind.UInt, _Kind.LongLong, _Kind.ULongLong), int)


def in_drawing_order(features: Iterable[qgs.QgsFeature]) -> list[qgs.QgsFeature]:
    return sorted(features, key=lambda feature: drawing_rank(feature.id()))


def plain_features(
    features: Iterable[qgs.QgsFeature], saved: SavedLayer, progress: Progress = SILENT
) -> list[qgs.QgsFeature]:
    """A layer's features in drawing order, with JSON as text, and without a table's blank rows."""
    read = progress.watching(saved.with_json_as_text(features, progress))
    kept = [each for each in read if not is_blank_row(each.hasGeometry(), _values(each))]
    if kept:
        values = (value for each in progress.watching(kept) for value in each.attributes())
        require_sound_csv(saved.file, kept[0].fields().names(), values)
    return in_drawing_order(kept)


def _values(feature: qgs.QgsFeature) -> Iterator[object]:
    for index in range(len(feature.attributes())):
        yield value_of(feature, index)


def value_of(feature: qgs.QgsFeature, index: int) -> Any:
    """An attribute as a plain value; None if it is NULL or there is no such field."""
    value = feature.attribute(index) if index >= 0 else None
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, (QDate, QDateTime, QTime)):
        text = value.toString(Qt.DateFormat.ISODateWithMs)  # with a zone only if it has one of its own
        return text.replace(".000", "") or None
    if isinstance(value, QByteArray):
        return value.data() or None
    return None if value == qgs.NULL else value


def features_of(
    features: Iterable[qgs.QgsFeature],
    fields: qgs.QgsFields,
    crs: qgs.QgsCoordinateReferenceSystem,
    progress: Progress = SILENT,
) -> Features:
    """Values are read when they are asked for, so every loop over them answers Cancel."""

    def value(feature: qgs.QgsFeature, index: int) -> Any:
        progress.check()
        return value_of(feature, index)

    records = [
        Record(each.id(), _wkb(each), partial(value, each)) for each in progress.watching(in_drawing_order(features))
    ]
    return Features(fields.names(), [_TYPES.get(field.type(), str) for field in fields], records, crs_wkt(crs))


def scenario_from_features(
    features: Sequence[qgs.QgsFeature],
    crs: qgs.QgsCoordinateReferenceSystem,
    defaults: Defaults = NO_DEFAULTS,
    fields: ConversionFields = USUAL_FIELDS,
) -> Scenario:
    """Polygons in the order of `in_drawing_order`."""
    return features_of(features, features[0].fields() if features else qgs.QgsFields(), crs).scenario(fields, defaults)


def _wkb(feature: qgs.QgsFeature) -> bytes | None:
    geometry = feature.geometry()
    return (None if geometry.isNull() else b"") if geometry.isEmpty() else geometry.asWkb().data()


def make_fields(columns: Mapping[str, type]) -> qgs.QgsFields:
    """Fields from names and the types str and float."""
    if qgs.Qgis.QGIS_VERSION_INT >= 33800:
        types = {str: QtCore.QMetaType.Type.QString, float: QtCore.QMetaType.Type.Double}
    else:
        types = {str: QtCore.QVariant.String, float: QtCore.QVariant.Double}
    fields = qgs.QgsFields()
    for name, kind in columns.items():
        fields.append(qgs.QgsField(name, types[kind]))
    return fields


def _json_names(fields: qgs.QgsFields) -> list[str]:
    return [field.name() for field in fields if field.typeName().upper() == "JSON"]


def json_as_text(fields: qgs.QgsFields) -> qgs.QgsFields:
    """The same fields, with a text field for each JSON one."""
    plain, names = qgs.QgsFields(), _json_names(fields)
    for field in fields:
        plain.append(make_fields({field.name(): str})[0] if field.name() in names else field)
    return plain


class SavedLayer(NamedTuple):
    """Where a layer's values are stored. Any thread may use it."""

    uri: str  # empty unless OGR reads it
    file: str  # empty unless it is read from one
    edited: frozenset[tuple[int, int]] = frozenset()  # the feature id and field index of each unsaved value

    @classmethod
    def of(cls, layer: qgs.QgsVectorLayer | str) -> SavedLayer:
        if isinstance(layer, str):
            return cls(layer, layer.partition("|")[0])
        changes = layer.editBuffer().changedAttributeValues() if layer.editBuffer() else {}
        edited = frozenset((number, index) for number, values in changes.items() for index in values)
        file = qgs.QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source()).get("path") or ""
        return cls(layer.source() if layer.providerType() == "ogr" else "", file, edited)

    def with_json_as_text(
        self, features: Iterable[qgs.QgsFeature], progress: Progress = SILENT
    ) -> list[qgs.QgsFeature]:
        """The layer's features, on the fields of `json_as_text`."""
        features = list(progress.watching(features))
        names = _json_names(features[0].fields()) if features else []
        if not names:
            return features
        fields, stored = json_as_text(features[0].fields()), self._stored_text(names, progress) if self.uri else {}
        for feature in progress.watching(features):
            values = feature.attributes()
            for name in names:
                index = fields.indexOf(name)
                saved = (feature.id(), name) in stored and (feature.id(), index) not in self.edited
                values[index] = stored[feature.id(), name] if saved else _as_text(values[index])
            feature.setFields(fields)
            feature.setAttributes(values)
        return features

    def _stored_text(self, names: Sequence[str], progress: Progress) -> dict[tuple[int, str], str | None]:
        """By feature id and field name."""
        from osgeo import gdal

        from ..core.rasters.access import gdal_errors

        parts = qgs.QgsProviderRegistry.instance().decodeUri("ogr", self.uri)
        path = "".join(parts.get(key) or "" for key in ("vsiPrefix", "path", "vsiSuffix"))
        failure = tr("The fields that mix numbers and text cannot be read from {path}. Check that the file is whole.")
        with gdal_errors(failure.format(path=path)):
            dataset = gdal.OpenEx(path, gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR)
            if dataset is None:
                return {}  # `gdal_errors` refuses it
            layer = dataset.GetLayer(parts.get("layerName") or parts.get("layerId") or 0)
            names = [name for name in names if layer.GetLayerDefn().GetFieldIndex(name) >= 0]
            return {
                (row.GetFID(), name): unquoted(row.GetFieldAsString(name))
                for row in progress.watching(layer)
                for name in names
            }


def _as_text(value: object) -> str | None:
    if value is None or value == qgs.NULL:
        return None
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
