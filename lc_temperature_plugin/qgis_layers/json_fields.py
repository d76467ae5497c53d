"""New fields, and those that GDAL marks as JSON, read as text.

A GeoJSON property that mixes numbers and text becomes such a field. QGIS gives its values mixed types, which no writer
takes, and older versions replace them with NULL.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from qgis.core import NULL, Qgis, QgsFeature, QgsField, QgsFields, QgsProviderRegistry, QgsVectorLayer
from qgis.PyQt import QtCore

from ..core.progress import SILENT, Progress
from ..core.scenarios.records import unquoted
from ..core.text import tr


def make_fields(columns: Mapping[str, type]) -> QgsFields:
    """Fields from names and the types str and float."""
    if Qgis.QGIS_VERSION_INT >= 33800:
        types = {str: QtCore.QMetaType.Type.QString, float: QtCore.QMetaType.Type.Double}
    else:
        types = {str: QtCore.QVariant.String, float: QtCore.QVariant.Double}
    fields = QgsFields()
    for name, kind in columns.items():
        fields.append(QgsField(name, types[kind]))
    return fields


def _json_names(fields: QgsFields) -> list[str]:
    return [field.name() for field in fields if field.typeName().upper() == "JSON"]


def json_as_text(fields: QgsFields) -> QgsFields:
    """The same fields, with a text field for each JSON one."""
    plain, names = QgsFields(), _json_names(fields)
    for field in fields:
        plain.append(make_fields({field.name(): str})[0] if field.name() in names else field)
    return plain


class SavedLayer(NamedTuple):
    """Where a layer's values are stored. Any thread may use it."""

    uri: str  # empty unless OGR reads it
    file: str  # empty unless it is read from one
    edited: frozenset[tuple[int, int]] = frozenset()  # the feature id and field index of each unsaved value

    @classmethod
    def of(cls, layer: QgsVectorLayer | str) -> SavedLayer:
        if isinstance(layer, str):
            return cls(layer, layer.partition("|")[0])
        changes = layer.editBuffer().changedAttributeValues() if layer.editBuffer() else {}
        edited = frozenset((number, index) for number, values in changes.items() for index in values)
        file = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source()).get("path") or ""
        return cls(layer.source() if layer.providerType() == "ogr" else "", file, edited)

    def with_json_as_text(self, features: Iterable[QgsFeature], progress: Progress = SILENT) -> list[QgsFeature]:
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

        parts = QgsProviderRegistry.instance().decodeUri("ogr", self.uri)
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
    if value is None or value == NULL:
        return None
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
