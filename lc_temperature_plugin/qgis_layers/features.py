"""From a layer's features to a scenario."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from qgis.core import (
    NULL,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFields,
)
from qgis.PyQt.QtCore import QDate, QDateTime, Qt

from ..core.errors import UserError
from ..core.scenarios.polygons import FROM_FIELD, PERCENT_FIELD, TO_FIELD, Polygon, Scenario, find_field, is_blank
from ..core.text import tr
from .csv_checks import require_sound_csv
from .json_fields import SavedLayer


def in_drawing_order(features: Iterable[QgsFeature]) -> list[QgsFeature]:
    """Saved features by id, and then unsaved ones, whose ids count down from zero."""
    return sorted(features, key=lambda feature: (feature.id() < 0, abs(feature.id())))


def plain_features(features: Iterable[QgsFeature], saved: SavedLayer) -> list[QgsFeature]:
    """A layer's features in drawing order, with JSON as text, and without a table's blank rows."""
    kept = [each for each in saved.with_json_as_text(features) if each.hasGeometry() or _has_values(each)]
    if kept and saved.file.lower().endswith((".csv", ".tsv", ".txt")) and Path(saved.file).is_file():
        require_sound_csv(Path(saved.file), kept)
    return in_drawing_order(kept)


def _has_values(feature: QgsFeature) -> bool:
    return not all(is_blank(value_of(feature, index)) for index in range(len(feature.attributes())))


def value_of(feature: QgsFeature, index: int) -> Any:
    """An attribute as a plain value; None if it is NULL or there is no such field."""
    value = feature.attribute(index) if index >= 0 else None
    if isinstance(value, (QDate, QDateTime)):
        return value.toString(Qt.DateFormat.ISODate)
    return None if value is None or (not isinstance(value, (str, int, float)) and value == NULL) else value


def scenario_from_features(
    features: Iterable[QgsFeature],
    crs: QgsCoordinateReferenceSystem,
    to_field: str = TO_FIELD,
    from_field: str = FROM_FIELD,
    percent_field: str = PERCENT_FIELD,
    to_class: str = "",
) -> Scenario:
    """Polygons in the order of `in_drawing_order`. `to_class` stands in wherever `to_field` is missing or empty."""
    ordered = in_drawing_order(features)
    fields = ordered[0].fields() if ordered else QgsFields()
    to_index, from_index, percent_index, name_index, wkt_index = (
        find_field(fields.names(), name) for name in (to_field, from_field, percent_field, "name", "WKT")
    )
    polygons, unsaved, saved = [], tr("Unsaved feature {number}"), tr("Feature {id}")
    for number, feature in enumerate(ordered, 1):
        label = unsaved.format(number=number) if feature.id() < 0 else saved.format(id=feature.id())
        name, target, geometry = value_of(feature, name_index), value_of(feature, to_index), feature.geometry()
        label = label if is_blank(name) else f"{label} ({name})"
        if geometry.isNull():
            _require_no_text(value_of(feature, wkt_index), label)
        polygons.append(
            Polygon(
                label,
                b"" if geometry.isEmpty() else bytes(geometry.asWkb()),
                to_class if is_blank(target) else target,
                value_of(feature, from_index),
                value_of(feature, percent_index),
            )
        )
    return Scenario(polygons, crs.toWkt(crs.WktVariant.WKT_PREFERRED_GDAL) if crs.isValid() else "")


def _require_no_text(wkt: object, label: str) -> None:
    """A table's geometry that cannot be read arrives as none at all."""
    if not is_blank(wkt) and not str(wkt).strip().upper().endswith("EMPTY"):
        message = tr(
            '{feature}: Its WKT cannot be read as a geometry ("{text}"). Check that it is whole and in quotes, with '
            "decimal points, or save the polygons as a GeoPackage."
        )
        raise UserError(message.format(feature=label, text=textwrap.shorten(str(wkt), 60, placeholder="…")))
