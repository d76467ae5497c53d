"""A layer of readings or stations as a table for the core: straight from its file, if that gives the same rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsFeatureRequest,
    QgsFields,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsProviderRegistry,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.PyQt.QtCore import QUrl, QUrlQuery

from ..core.climate.readings.table import CHUNK, GEOMETRY, SUFFIXES, Rows, Table, TextTable, VectorTable
from .crs import crs_wkt
from .features import value_of


class FeatureTable(Table):
    """Any source, with its unsaved edits, filter and selection."""

    def __init__(self, source: QgsProcessingFeatureSource) -> None:
        self._source, self.name, self.fields = source, source.sourceName(), source.fields().names()
        self.spatial, self.crs = source.wkbType() != QgsWkbTypes.Type.NoGeometry, crs_wkt(source.sourceCrs())

    def rows(self, fields: Sequence[int]) -> Iterator[Rows]:
        request = QgsFeatureRequest().setSubsetOfAttributes([field for field in fields if field != GEOMETRY])
        features = self._source.getFeatures(request, QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks)
        rows = (
            [bytes(each.geometry().asWkb()) if field == GEOMETRY else value_of(each, field) for field in fields]
            for each in features
        )
        while chunk := list(islice(rows, CHUNK)):
            yield chunk


def is_narrowed(value: Any) -> bool:
    """Whether a parameter's value asks for only some of a layer's features."""
    if not isinstance(value, QgsProcessingFeatureSourceDefinition):
        return False
    return bool(value.selectedFeaturesOnly or value.featureLimit >= 0 or getattr(value, "filterExpression", ""))


def file_table(layer: QgsVectorLayer, expected: Sequence[str]) -> Table | None:
    """None if the layer shows anything but what its file holds. `expected` are fields that will be read."""
    fields = layer.fields()
    derived = [
        field.name()
        for index, field in enumerate(fields)
        if fields.fieldOrigin(index) != QgsFields.FieldOrigin.OriginProvider
    ]
    if layer.isModified() or derived:
        return None
    table = {"ogr": _ogr_table, "delimitedtext": _text_table}.get(layer.providerType(), lambda *_: None)(
        layer, expected
    )
    if table is None or any(table.find(name) is None for name in expected if name in fields.names()):
        return None
    table.crs = crs_wkt(layer.crs())
    return table


def _ogr_table(layer: QgsVectorLayer, expected: Sequence[str]) -> Table | None:
    parts = QgsProviderRegistry.instance().decodeUri("ogr", layer.source())
    given = {key for key, value in parts.items() if value}
    path, subset = parts["path"], layer.subsetString()
    if (
        given - {"path", "layerName", "subset"}
        or not Path(path).is_file()
        or subset.lstrip().lower().startswith("select")
    ):
        return None
    if path.lower().endswith(SUFFIXES):
        return None if subset else TextTable(path, expected)
    if not parts["layerName"] and len(layer.dataProvider().subLayers()) > 1:
        return None
    return VectorTable(path, parts["layerName"] or "", subset)


def _text_table(layer: QgsVectorLayer, expected: Sequence[str]) -> Table | None:
    url = QUrl.fromEncoded(layer.source().encode())
    options = dict(QUrlQuery(url).queryItems(QUrl.ComponentFormattingOption.FullyDecoded))
    utf8 = options.get("encoding", "UTF-8").upper() == "UTF-8"
    if (
        layer.subsetString()
        or not utf8
        or options.get("type", "csv") != "csv"
        or {"xyDms", "wktField"} & options.keys()
    ):
        return None
    table = TextTable(url.toLocalFile(), expected)
    if "xField" in options:
        table.coordinates = options["xField"], options["yField"]
    return table if table.fields == layer.fields().names()[: len(table.fields)] else None
