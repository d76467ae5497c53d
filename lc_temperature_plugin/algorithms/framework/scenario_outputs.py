"""The outputs that the algorithms which apply a model share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from qgis.core import (
    QgsFeature,
    QgsField,
    QgsFields,
    QgsMapLayer,
    QgsProcessingContext,
    QgsRasterLayer,
    QgsVectorLayer,
    QgsWkbTypes,
)

from ...core.text import tr
from ...qgis_layers import styles, tables
from .base import Algorithm
from .job import Job
from .scenario_inputs import PolygonLayer


def add_effect_outputs(algorithm: Algorithm, label: str = "", help: str = "") -> None:
    """OUTPUT, its bounds and its support."""
    help = help or tr("The expected change in °C, with a band for each period.")
    algorithm.add_raster_output("OUTPUT", label or tr("Effect"), help, styles.effect)
    help = tr("The lower end of the expected effect's 95% interval.")
    algorithm.add_raster_output("LOWER", tr("Lower bound"), help, styles.effect, by_default=False)
    help = tr("The upper end of the expected effect's 95% interval.")
    algorithm.add_raster_output("UPPER", tr("Upper bound"), help, styles.effect, by_default=False)
    help = tr(
        "For each period and each cell that changes: 2 within the model's evidence, 1 extrapolated, 0 no evidence."
    )
    algorithm.add_raster_output("SUPPORT", tr("Support"), help, styles.support, by_default=False)
    help = tr("The cells with a support of 1 or 0 in each period, as polygons that are hatched over the effect.")
    algorithm.add_polygon_output("HATCHING", tr("Beyond the evidence"), help)


def add_as_measured(algorithm: Algorithm) -> None:
    help = tr(
        "Blurs and shifts the effect as the sensor would, to compare it with a temperature image. Leave it off for "
        "the effect on the ground."
    )
    algorithm.add_boolean("AS_MEASURED", tr("Show the effect as the sensor would see it"), help, advanced=True)


def effect_paths(job: Job) -> tuple[str | None, str | None, str | None, str | None]:
    """The first fields of `EffectFiles`. Call `write_hatching` when they are written."""
    return job.main_output, job.output("LOWER"), job.output("UPPER"), _support_path(job)


def _support_path(job: Job) -> str | None:
    return job.output("SUPPORT") or (job.scratch("support.tif") if job.output("HATCHING") else None)


def write_hatching(job: Job, crs: str, period: str) -> None:
    """Styled for `period`."""
    from ...core.scenarios.hatching import COLUMNS, hatching_of

    if job.output("HATCHING") and (support := _support_path(job)):
        job.styles["HATCHING"] = partial(styles.hatching, period=period)
        job.write_table("HATCHING", COLUMNS, *hatching_of(support), crs)


def load_now(
    algorithm: Algorithm, context: QgsProcessingContext, results: Mapping[str, Any], names: Iterable[str]
) -> dict[str, QgsMapLayer]:
    """Add outputs to the project at once, in the styles stored with them, and keep Processing from doing so again."""
    layers, pending = {}, context.layersToLoadOnCompletion()
    for name in filter(results.get, names):
        definition = algorithm.parameterDefinition(name)
        kind = QgsRasterLayer if definition.type() == "rasterDestination" else QgsVectorLayer
        layers[name] = context.project().addMapLayer(kind(results[name], definition.description()))
        pending.pop(results[name], None)
    context.setLayersToLoadOnCompletion(pending)
    return layers


def write_with_results(path: str, layer: PolygonLayer, rows: Sequence[Mapping[str, Any]]) -> None:
    """The features with their own fields, renamed where a result takes the name, and then the results."""
    results = tables.make_fields({name: str if name == "note" else float for name in rows[0]})
    taken = {name.lower() for name in results.names()}
    in_use = taken | {name.lower() for name in layer.fields.names()}
    fields = QgsFields()
    for own in layer.fields:
        field = QgsField(own)
        if field.name().lower() in taken:
            while field.name().lower() in in_use:
                field.setName(field.name() + "_input")
        fields.append(field)
    fields.extend(results)

    def summarised() -> Iterator[QgsFeature]:
        for original, row in zip(layer.features, rows):
            feature, geometry = QgsFeature(fields), original.geometry()
            feature.setAttributes([*original.attributes(), *row.values()])
            if not geometry.isEmpty():
                if geometry.wkbType() not in (QgsWkbTypes.Type.Polygon, QgsWkbTypes.Type.MultiPolygon):
                    geometry.convertToStraightSegment()
                    geometry.convertGeometryCollectionToSubclass(QgsWkbTypes.GeometryType.PolygonGeometry)
                    geometry.get().dropZValue()
                    geometry.get().dropMValue()
                geometry.convertToMultiType()
                feature.setGeometry(geometry)
            yield feature

    tables.write_features(path, fields, summarised(), QgsWkbTypes.Type.MultiPolygon, layer.crs)
