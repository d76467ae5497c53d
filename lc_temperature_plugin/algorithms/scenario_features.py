"""From a layer's features to a scenario, and the parameters that `scenario` and its relatives share."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable
from typing import Any

from qgis.core import (
    NULL,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFeatureRequest,
    QgsFields,
    QgsProcessingFeatureSource,
    QgsWkbTypes,
)
from qgis.PyQt.QtCore import QDate, QDateTime, Qt

from ..core.errors import UserError
from ..core.scenarios.polygons import FROM_FIELD, MAX_POLYGONS, PERCENT_FIELD, TO_FIELD, Polygon, Scenario, is_blank
from ..core.text import tr
from .base import Algorithm
from .job import Job
from .json_fields import SavedLayer, json_as_text
from .sources import given


class PolygonLayer:
    """A parameter's layer, with text for the fields that mix numbers and text."""

    def __init__(self, source: QgsProcessingFeatureSource, saved: SavedLayer) -> None:
        self.source, self.saved = source, saved

    def fields(self) -> QgsFields:
        return json_as_text(self.source.fields())

    def sourceCrs(self) -> QgsCoordinateReferenceSystem:
        return self.source.sourceCrs()


def in_drawing_order(features: Iterable[QgsFeature]) -> list[QgsFeature]:
    """Saved features by id, and then unsaved ones, whose ids count down from zero."""
    return sorted(features, key=lambda feature: (feature.id() < 0, abs(feature.id())))


def value_of(feature: QgsFeature, index: int) -> Any:
    """An attribute as a plain value; None if it is NULL or there is no such field."""
    value = feature.attribute(index) if index >= 0 else None
    if isinstance(value, (QDate, QDateTime)):
        return value.toString(Qt.DateFormat.ISODate)
    return None if value is None or (not isinstance(value, (str, int, float)) and value == NULL) else value


def wkt_of(crs: QgsCoordinateReferenceSystem) -> str:
    return str(crs.toWkt(QgsCoordinateReferenceSystem.WktVariant.WKT_PREFERRED_GDAL)) if crs.isValid() else ""


def _find_field(fields: QgsFields, name: str) -> int:
    """Also finds "From class" and "Percent (%)": to overlook those would convert too much land. -1 if none."""
    exact = int(fields.indexOf(name))
    wanted, *keys = ("".join(filter(str.isalnum, text.casefold())) for text in (name, *fields.names()))
    return keys.index(wanted) if exact < 0 and wanted in keys else exact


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
        _find_field(fields, name) for name in (to_field, from_field, percent_field, "name", "WKT")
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
    return Scenario(polygons, wkt_of(crs))


def _require_no_text(wkt: object, label: str) -> None:
    """A table's geometry that cannot be read arrives as none at all."""
    if not is_blank(wkt) and not str(wkt).strip().upper().endswith("EMPTY"):
        message = tr(
            '{feature}: Its WKT cannot be read as a geometry ("{text}"). Check that it is whole and in quotes, with '
            "decimal points, or save the polygons as a GeoPackage."
        )
        raise UserError(message.format(feature=label, text=textwrap.shorten(str(wkt), 60, placeholder="…")))


def read_features(layer: PolygonLayer) -> list[QgsFeature]:
    """Also those with invalid geometry, which is repaired later. One more than a scenario may hold is enough."""
    request = QgsFeatureRequest().setLimit(MAX_POLYGONS + 1)
    features = layer.source.getFeatures(request, QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks)
    return in_drawing_order(layer.saved.with_json_as_text(features))


def add_baseline(algorithm: Algorithm) -> None:
    algorithm.add_model()
    algorithm.add_raster(
        "BASELINE",
        tr("Land cover today"),
        tr(
            "The map that the changes start from, with the class codes that the model was trained on. It may have any "
            "pixel size and CRS, and may be a stack of class shares."
        ),
    )
    help = tr("The band of the date to start from, if the map holds several.")
    algorithm.add_band("BAND", tr("Band of the land cover"), help, "BASELINE")


def add_scenario(algorithm: Algorithm) -> None:
    help = tr("Where the land changes, in any CRS. Where polygons overlap, the later one counts.")
    algorithm.add_polygons("SCENARIO", tr("Polygons"), help)


def add_fields(algorithm: Algorithm) -> None:
    algorithm.add_text(
        "TO_CLASS",
        tr("Class to change to, where a polygon names none"),
        tr("A class's name or code. With it, any polygon layer is a scenario."),
        optional=True,
    )
    for name, label, help in (
        ("TO_FIELD", tr("Field of the new class"), tr("Holds a class's name or code. Empty: the field to_class.")),
        (
            "FROM_FIELD",
            tr("Field of the class to convert"),
            tr("Only this class is converted or, without a value, every class. Empty: the field from_class, if any."),
        ),
        (
            "PERCENT_FIELD",
            tr("Field of the percent converted"),
            tr("From 0 to 100, and 100 without a value. Empty: the field percent, if any."),
        ),
    ):
        algorithm.add_field(name, label, help, "SCENARIO", optional=True, advanced=True)


def add_weights(algorithm: Algorithm) -> None:
    algorithm.add_raster(
        "WEIGHTS",
        tr("People, or other weights"),
        tr(
            "A raster of counts in each pixel, on any grid, or of densities if its unit or name says so. Effects are "
            "then also summed over those who feel them."
        ),
        optional=True,
    )


def add_period(algorithm: Algorithm, label: str, help: str) -> None:
    algorithm.add_text("PERIOD", label, tr("A period of the model, such as Year or JJA.") + " " + help, optional=True)


def required_source(job: Job, name: str) -> PolygonLayer:
    source = job.features(name)
    if source is None:
        raise UserError(tr("{name} cannot be opened as a layer of polygons. Check its path.").format(name=name))
    if source.wkbType() == QgsWkbTypes.Type.NoGeometry and source.featureCount():
        message = tr(
            "{name} is a table without polygons. In a CSV file, the first row must name the columns, and one must be "
            "WKT: delete any title above that row. The columns found are: {fields}."
        )
        raise UserError(message.format(name=name, fields=", ".join(source.fields().names())))
    return PolygonLayer(source, SavedLayer.of(next(given(job.parameters.get(name), job.context, rasters=False), "")))


def field_index(job: Job, source: PolygonLayer, parameter: str, layer: str = "SCENARIO") -> int:
    """The field that a parameter names."""
    index = _find_field(source.fields(), job.text(parameter))
    if index < 0:
        message = tr('{layer} has no field "{name}". Set {parameter} to one of: {fields}.')
        raise UserError(
            message.format(
                layer=layer, name=job.text(parameter), parameter=parameter, fields=", ".join(source.fields().names())
            )
        )
    return index


def read_scenario(job: Job, source: PolygonLayer, features: list[QgsFeature]) -> Scenario:
    names = []
    for parameter, default in ("TO_FIELD", TO_FIELD), ("FROM_FIELD", FROM_FIELD), ("PERCENT_FIELD", PERCENT_FIELD):
        names.append(job.text(parameter) or default)
        if names[-1] != default:
            field_index(job, source, parameter)
    if not source.sourceCrs().isValid():
        job.progress.warn(tr("SCENARIO has no CRS, so it is taken to be in the model's."))
    if _find_field(source.fields(), names[1]) < 0:
        job.progress.info(tr("SCENARIO has no field from_class and FROM_FIELD is empty, so every class is converted."))
    if _find_field(source.fields(), names[2]) < 0:
        job.progress.info(tr("SCENARIO has no field percent and PERCENT_FIELD is empty, so 100% is converted."))
    to_field, from_field, percent_field = names
    to_index = _find_field(source.fields(), to_field)
    if job.text("TO_CLASS") and features and not any(is_blank(value_of(each, to_index)) for each in features):
        message = tr('TO_CLASS is not used, because every polygon names its own class in the field "{name}".')
        job.progress.warn(message.format(name=to_field))
    return scenario_from_features(
        features, source.sourceCrs(), to_field, from_field, percent_field, job.text("TO_CLASS")
    )
