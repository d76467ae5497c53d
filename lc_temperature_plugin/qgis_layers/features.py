"""From a layer's features to a scenario."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from qgis.core import NULL, QgsCoordinateReferenceSystem, QgsFeature
from qgis.PyQt.QtCore import QDate, QDateTime, Qt

from ..core.scenarios.csv_checks import require_sound_csv
from ..core.scenarios.polygons import NO_DEFAULTS, Defaults, Scenario
from ..core.scenarios.records import USUAL_FIELDS, ConversionFields, Record, drawing_rank, is_blank_row, polygons_of
from .crs import crs_wkt
from .json_fields import SavedLayer


def in_drawing_order(features: Iterable[QgsFeature]) -> list[QgsFeature]:
    return sorted(features, key=lambda feature: drawing_rank(feature.id()))


def plain_features(features: Iterable[QgsFeature], saved: SavedLayer) -> list[QgsFeature]:
    """A layer's features in drawing order, with JSON as text, and without a table's blank rows."""
    kept = [each for each in saved.with_json_as_text(features) if not is_blank_row(each.hasGeometry(), _values(each))]
    if kept:
        require_sound_csv(saved.file, kept[0].fields().names(), (value for each in kept for value in each.attributes()))
    return in_drawing_order(kept)


def _values(feature: QgsFeature) -> Iterator[object]:
    for index in range(len(feature.attributes())):
        yield value_of(feature, index)


def value_of(feature: QgsFeature, index: int) -> Any:
    """An attribute as a plain value; None if it is NULL or there is no such field."""
    value = feature.attribute(index) if index >= 0 else None
    if isinstance(value, (QDate, QDateTime)):
        return value.toString(Qt.DateFormat.ISODate)
    return None if value is None or (not isinstance(value, (str, int, float)) and value == NULL) else value


def scenario_from_features(
    features: Iterable[QgsFeature],
    crs: QgsCoordinateReferenceSystem,
    fields: ConversionFields = USUAL_FIELDS,
    defaults: Defaults = NO_DEFAULTS,
) -> Scenario:
    """Polygons in the order of `in_drawing_order`."""
    ordered = in_drawing_order(features)
    polygons = polygons_of(map(_record, ordered), ordered[0].fields().names() if ordered else [], fields, defaults)
    return Scenario(polygons, crs_wkt(crs))


def _record(feature: QgsFeature) -> Record:
    geometry = feature.geometry()
    wkb = (None if geometry.isNull() else b"") if geometry.isEmpty() else geometry.asWkb().data()
    return Record(feature.id(), wkb, partial(value_of, feature))
