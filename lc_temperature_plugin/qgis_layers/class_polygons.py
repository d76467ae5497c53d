"""From a layer of polygons to what a map is built from."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from qgis.core import QgsFeature, QgsFeatureRequest, QgsProcessingFeatureSource, QgsProviderRegistry, QgsVectorLayer

from ..core.cover.assembly.polygons import BATCH, Batch, PolygonSource, field_named, open_polygons
from ..core.scenarios.records import Features, require_sound_csv
from .crs import crs_wkt
from .features import in_drawing_order, value_of
from .json_fields import SavedLayer


def polygon_source(
    features: QgsProcessingFeatureSource, layer: QgsVectorLayer | None, whole: bool, class_field: str
) -> PolygonSource:
    """`whole` says that `features` are all those of `layer`."""
    field, crs = class_field and field_named(features.fields().names(), class_field), features.sourceCrs()
    wkt = crs_wkt(crs)
    rights = layer.metadata().rights() if layer else []
    if layer and whole and (file := _saved_file(layer, field)):
        source = open_polygons(file, field)
        return source._replace(wkt=wkt, credits=[*source.credits, *rights])
    return PolygonSource(_batches(features, SavedLayer.of(layer or ""), field), wkt, features.featureCount(), rights)


def held_source(features: Features, class_field: str) -> PolygonSource:
    """For a table whose polygons were text, and have all been read."""
    index = features.names.index(field_named(features.names, class_field)) if class_field else -1
    batch = [each.wkb or b"" for each in features.records], _as_text(features.column(index))
    return PolygonSource([batch], features.wkt, len(features.records))


def _as_text(values: list[object]) -> list[str | None]:
    return [None if each is None else str(each) for each in values]


def _saved_file(layer: QgsVectorLayer, field: str) -> str:
    """What GDAL can open, much faster, to get the same features as QGIS; else empty."""
    if layer.providerType() != "ogr" or layer.storageType() not in ("GPKG", "FlatGeobuf"):
        return ""
    stored = [each for each in layer.dataProvider().fields().names() if each != "fid"]
    if layer.isEditable() or layer.subsetString() or (field and field not in stored):
        return ""
    parts = {
        key: value for key, value in QgsProviderRegistry.instance().decodeUri("ogr", layer.source()).items() if value
    }
    if "layerName" in parts:
        return f"{parts['path']}|layername={parts['layerName']}" if len(parts) == 2 else ""
    return parts["path"] if len(parts) == 1 and len(layer.dataProvider().subLayers()) == 1 else ""


def _unsaved_last(features: Iterator[QgsFeature]) -> Iterator[list[QgsFeature]]:
    """In batches. QGIS gives them first, but they will be saved last, and so lie on top of their like."""
    unsaved: list[QgsFeature] = []
    while batch := in_drawing_order(islice(features, BATCH)):
        unsaved += [feature for feature in batch if feature.id() < 0]
        yield [feature for feature in batch if feature.id() >= 0]
    yield in_drawing_order(unsaved)


def _batches(source: QgsProcessingFeatureSource, saved: SavedLayer, field: str) -> Iterator[Batch]:
    index = source.fields().indexOf(field)
    request = QgsFeatureRequest().setSubsetOfAttributes([index] if field else [])
    features = source.getFeatures(request, QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks)
    require_sound_csv(saved.file, source.fields().names(), ())
    mixed = bool(field) and source.fields()[index].typeName().upper() == "JSON"
    for batch in _unsaved_last(features):
        batch = saved.with_json_as_text(batch) if mixed else batch
        values = [value_of(feature, index) for feature in batch]
        yield [feature.geometry().asWkb().data() for feature in batch], _as_text(values)
