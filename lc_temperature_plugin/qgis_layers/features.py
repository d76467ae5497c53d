"""From a layer's features to the core's."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time
from functools import partial
from typing import Any

from qgis.core import NULL, QgsCoordinateReferenceSystem, QgsFeature, QgsFields
from qgis.PyQt.QtCore import QByteArray, QDate, QDateTime, QMetaType, Qt, QTime

from ..core.progress import SILENT, Progress
from ..core.scenarios.polygons import NO_DEFAULTS, Defaults, Scenario
from ..core.scenarios.records import Features, Record, drawing_rank, is_blank_row, require_sound_csv
from .crs import crs_wkt
from .json_fields import SavedLayer

_Kind = QMetaType.Type
_TYPES: dict[Any, type] = {_Kind.Bool: bool, _Kind.Double: float, _Kind.QByteArray: bytes}
_TYPES |= {_Kind.QDate: date, _Kind.QDateTime: datetime, _Kind.QTime: time}
_TYPES |= dict.fromkeys((_Kind.Int, _Kind.UInt, _Kind.LongLong, _Kind.ULongLong), int)


def in_drawing_order(features: Iterable[QgsFeature]) -> list[QgsFeature]:
    return sorted(features, key=lambda feature: drawing_rank(feature.id()))


def plain_features(features: Iterable[QgsFeature], saved: SavedLayer, progress: Progress = SILENT) -> list[QgsFeature]:
    """A layer's features in drawing order, with JSON as text, and without a table's blank rows."""
    read = progress.watching(saved.with_json_as_text(features, progress))
    kept = [each for each in read if not is_blank_row(each.hasGeometry(), _values(each))]
    if kept:
        values = (value for each in progress.watching(kept) for value in each.attributes())
        require_sound_csv(saved.file, kept[0].fields().names(), values)
    return in_drawing_order(kept)


def _values(feature: QgsFeature) -> Iterator[object]:
    for index in range(len(feature.attributes())):
        yield value_of(feature, index)


def value_of(feature: QgsFeature, index: int) -> Any:
    """An attribute as a plain value; None if it is NULL or there is no such field."""
    value = feature.attribute(index) if index >= 0 else None
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, (QDate, QDateTime, QTime)):
        return value.toString(Qt.DateFormat.ISODate) or None  # with a zone only if it has one of its own
    if isinstance(value, QByteArray):
        return value.data() or None
    return None if value == NULL else value


def features_of(
    features: Iterable[QgsFeature], fields: QgsFields, crs: QgsCoordinateReferenceSystem, progress: Progress = SILENT
) -> Features:
    """Values are read when they are asked for, so every loop over them answers Cancel."""

    def value(feature: QgsFeature, index: int) -> Any:
        progress.check()
        return value_of(feature, index)

    records = [
        Record(each.id(), _wkb(each), partial(value, each)) for each in progress.watching(in_drawing_order(features))
    ]
    return Features(fields.names(), [_TYPES.get(field.type(), str) for field in fields], records, crs_wkt(crs))


def scenario_from_features(
    features: Sequence[QgsFeature], crs: QgsCoordinateReferenceSystem, defaults: Defaults = NO_DEFAULTS
) -> Scenario:
    """Polygons in the order of `in_drawing_order`."""
    return features_of(features, features[0].fields() if features else QgsFields(), crs).scenario(defaults=defaults)


def _wkb(feature: QgsFeature) -> bytes | None:
    geometry = feature.geometry()
    return (None if geometry.isNull() else b"") if geometry.isEmpty() else geometry.asWkb().data()
