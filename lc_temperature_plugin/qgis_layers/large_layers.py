"""Layers that may be too large to hold, such as land use or readings: straight from the file, if that is the same."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from qgis import core as qgs
from qgis.PyQt.QtCore import QUrl, QUrlQuery

from ..core.cover.assembly.polygons import BATCH, Batch, PolygonSource, fields_named, open_polygons
from ..core.scenarios.records import Features, require_sound_csv
from ..core.tables.layers import VectorTable
from ..core.tables.opening import is_read_directly, open_table, open_tables
from ..core.tables.sheets import TextTable
from ..core.tables.table import CHUNK, GEOMETRY, Rows, Table
from .features import SavedLayer, in_drawing_order, value_of
from .sources import crs_wkt, given, source_of


def polygon_source(
    features: qgs.QgsProcessingFeatureSource, layer: qgs.QgsVectorLayer | None, whole: bool, wanted: Sequence[str]
) -> PolygonSource:
    """`whole` says that `features` are all those of `layer`. `wanted` are the fields of the class and the width."""
    fields, crs = fields_named(features.fields().names(), *wanted), features.sourceCrs()
    wkt = crs_wkt(crs)
    rights = layer.metadata().rights() if layer else []
    if layer and whole and (file := _saved_file(layer, fields)):
        source = open_polygons(file, *fields)
        return source._replace(wkt=wkt, credits=[*source.credits, *rights])
    return PolygonSource(_batches(features, SavedLayer.of(layer or ""), fields), wkt, features.featureCount(), rights)


def held_source(features: Features, wanted: Sequence[str]) -> PolygonSource:
    """For a table whose polygons were text, and have all been read."""
    indices = [features.names.index(field) if field else -1 for field in fields_named(features.names, *wanted)]
    batch: Batch = (
        [each.wkb or b"" for each in features.records],
        *(_as_text(features.column(index)) for index in indices),
    )
    return PolygonSource([batch], features.wkt, len(features.records))


def _as_text(values: list[object]) -> list[str | None]:
    return [None if each is None else str(each) for each in values]


def _saved_file(layer: qgs.QgsVectorLayer, fields: Sequence[str]) -> str:
    """What GDAL can open, much faster, to get the same features as QGIS; else empty."""
    if layer.providerType() != "ogr" or layer.storageType() not in ("GPKG", "FlatGeobuf"):
        return ""
    stored = [each for each in layer.dataProvider().fields().names() if each != "fid"]
    if layer.isEditable() or layer.subsetString() or not set(fields) <= {"", *stored}:
        return ""
    parts = {
        key: value
        for key, value in qgs.QgsProviderRegistry.instance().decodeUri("ogr", layer.source()).items()
        if value
    }
    if "layerName" in parts:
        return f"{parts['path']}|layername={parts['layerName']}" if len(parts) == 2 else ""
    return parts["path"] if len(parts) == 1 and len(layer.dataProvider().subLayers()) == 1 else ""


def _unsaved_last(features: Iterator[qgs.QgsFeature]) -> Iterator[list[qgs.QgsFeature]]:
    """In batches. QGIS gives them first, but they will be saved last, and so lie on top of their like."""
    unsaved: list[qgs.QgsFeature] = []
    while batch := in_drawing_order(islice(features, BATCH)):
        unsaved += [feature for feature in batch if feature.id() < 0]
        yield [feature for feature in batch if feature.id() >= 0]
    yield in_drawing_order(unsaved)


def _batches(source: qgs.QgsProcessingFeatureSource, saved: SavedLayer, fields: Sequence[str]) -> Iterator[Batch]:
    indices = [source.fields().indexOf(field) if field else -1 for field in fields]
    request = qgs.QgsFeatureRequest().setSubsetOfAttributes([index for index in indices if index >= 0])
    features = source.getFeatures(request, qgs.QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks)
    require_sound_csv(saved.file, source.fields().names(), ())
    mixed = any(source.fields()[index].typeName().upper() == "JSON" for index in indices if index >= 0)
    for batch in _unsaved_last(features):
        batch = saved.with_json_as_text(batch) if mixed else batch
        columns = (_as_text([value_of(feature, index) for feature in batch]) for index in indices)
        yield ([feature.geometry().asWkb().data() for feature in batch], *columns)


class FeatureTable(Table):
    """Any source, with its unsaved edits, filter and selection."""

    def __init__(self, source: qgs.QgsProcessingFeatureSource, layer: qgs.QgsVectorLayer | None) -> None:
        self._text_uri = layer.source() if layer is not None and layer.providerType() == "delimitedtext" else ""
        self._source, self.name, self.fields = source, source.sourceName(), source.fields().names()
        self.spatial, self.crs = source.wkbType() != qgs.QgsWkbTypes.Type.NoGeometry, crs_wkt(source.sourceCrs())

    def rows(self, fields: Sequence[int]) -> Iterator[Rows]:
        request = qgs.QgsFeatureRequest().setSubsetOfAttributes([field for field in fields if field != GEOMETRY])
        features = self._source.getFeatures(request, qgs.QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks)
        # What QGIS took for a decimal, such as 1.467, may be over a thousand.
        decimals = [field for field in fields if field >= 0 and self._source.fields()[field].typeName() == "double"]
        written = _as_written(self._text_uri, decimals) if self._text_uri and decimals else {}

        def cell(feature: qgs.QgsFeature, field: int) -> Any:
            if field in written:
                return written[field].get(feature.id())
            return bytes(feature.geometry().asWkb()) if field == GEOMETRY else value_of(feature, field)

        rows = ([cell(each, field) for field in fields] for each in features)
        while chunk := list(islice(rows, CHUNK)):
            yield chunk


def _as_written(uri: str, fields: Sequence[int]) -> dict[int, dict[int, Any]]:
    """By field and feature, the text in a delimited-text layer's file. Virtual and joined fields have none."""
    url = QUrl.fromEncoded(uri.encode())
    query = QUrlQuery(url)
    for option in "detectTypes", "field", "subset", "spatialIndex":
        query.removeAllQueryItems(option)
    query.addQueryItem("detectTypes", "no")
    url.setQuery(query)
    plain = qgs.QgsVectorLayer(bytes(url.toEncoded()).decode(), "", "delimitedtext")
    written: dict[int, dict[int, Any]] = {field: {} for field in fields if field < len(plain.fields())}
    for feature in plain.getFeatures() if written else ():
        for field, texts in written.items():
            texts[feature.id()] = value_of(feature, field)
    return written


def is_narrowed(value: Any) -> bool:
    """Whether a parameter's value asks for only some of a layer's features."""
    if not isinstance(value, qgs.QgsProcessingFeatureSourceDefinition):
        return False
    return bool(value.selectedFeaturesOnly or value.featureLimit >= 0 or getattr(value, "filterExpression", ""))


def file_table(
    layer: qgs.QgsVectorLayer, expected: Sequence[str], encoding: str = "", parameter: str = ""
) -> Table | None:
    """None if the layer shows anything but what its file holds.

    `expected` are fields that will be read. The `encoding` that `parameter` gives a text file outranks the layer's.
    """
    fields = layer.fields()
    derived = [
        field.name()
        for index, field in enumerate(fields)
        if fields.fieldOrigin(index) != qgs.QgsFields.FieldOrigin.OriginProvider
    ]
    read = {"ogr": _ogr_table, "delimitedtext": _text_table}.get(layer.providerType())
    table = None if layer.isModified() or derived or not read else read(layer, expected, encoding, parameter)
    if table is None or any(table.find(name) is None for name in expected if name in fields.names()):
        return None
    table.crs = crs_wkt(layer.crs())
    return table


def field_names(value: Any) -> list[str]:
    """For a dialog: those of a parameter's layer or first file, which QGIS would miss below a title."""
    context = qgs.QgsProcessingContext()
    context.setProject(qgs.QgsProject.instance())
    item = next(given(value, context, rasters=False), None)
    if item is None:
        return []
    source = source_of(item)
    if is_read_directly(source) and (isinstance(item, str) or file_table(item, ())):
        return list(_headings(source, Path(source.partition("|")[0]).stat().st_mtime))
    layer = qgs.QgsProcessingUtils.mapLayerFromString(item, context) if isinstance(item, str) else item
    return list(layer.fields().names()) if isinstance(layer, qgs.QgsVectorLayer) else []


@lru_cache(maxsize=2)
def _headings(source: str, changed: float) -> tuple[str, ...]:
    """Each of a dialog's lists asks for them."""
    return tuple(dict.fromkeys(name for table in open_tables(source) for name in table.fields if name))


def _declared(encoding: str) -> str:
    """A layer has the system's until somebody chooses one."""
    return "" if encoding == "System" else encoding


def _ogr_table(layer: qgs.QgsVectorLayer, expected: Sequence[str], encoding: str, parameter: str) -> Table | None:
    parts = qgs.QgsProviderRegistry.instance().decodeUri("ogr", layer.source())
    stated = {key for key, value in parts.items() if value}
    path, name, subset = parts["path"], parts["layerName"] or "", layer.subsetString()
    if (
        stated - {"path", "layerName", "subset"}
        or not Path(path).is_file()
        or subset.lstrip().lower().startswith("select")
    ):
        return None
    own = _declared(layer.dataProvider().encoding())
    if is_read_directly(path):
        source = f"{path}|layername={name}" if name else path
        return None if subset else open_table(source, expected, encoding or own, parameter)
    if not name and len(layer.dataProvider().subLayers()) > 1:
        return None
    if not encoding and own.upper() not in ("", "UTF-8"):  # Qt and GDAL differ on the names and letters of others
        return None
    return VectorTable(path, name, subset, encoding or own, parameter)


def _text_table(layer: qgs.QgsVectorLayer, expected: Sequence[str], encoding: str, parameter: str) -> Table | None:
    url = QUrl.fromEncoded(layer.source().encode())
    options = dict(QUrlQuery(url).queryItems(QUrl.ComponentFormattingOption.FullyDecoded))
    if layer.subsetString() or options.get("type", "csv") != "csv" or {"xyDms", "wktField"} & options.keys():
        return None
    table = TextTable(url.toLocalFile(), expected, encoding or _declared(options.get("encoding", "")), parameter)
    if "xField" in options:
        table.coordinates = options["xField"], options["yField"]
    # A title that QGIS took for the header declares nothing.
    untitled = table.titles and table.matches and not options.keys() & {"xField", "skipLines"}
    return table if untitled or table.fields == layer.fields().names()[: len(table.fields)] else None
