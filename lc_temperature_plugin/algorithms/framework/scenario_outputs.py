"""The outputs that the algorithms which apply a model share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from qgis.core import QgsMapLayer, QgsProcessingContext, QgsRasterLayer, QgsVectorLayer

from ...core.text import tr
from ...qgis_layers import styles
from .base import Algorithm
from .job import Job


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
    algorithm.add_raster_output("SUPPORT", tr("Support"), help, styles.support)


def add_as_measured(algorithm: Algorithm) -> None:
    help = tr(
        "Blurs and shifts the effect as the sensor would, to compare it with a temperature image. Leave it off for "
        "the effect on the ground."
    )
    algorithm.add_boolean("AS_MEASURED", tr("Show the effect as the sensor would see it"), help, advanced=True)


def effect_paths(job: Job) -> tuple[str | None, str | None, str | None, str | None]:
    """The first fields of `EffectFiles`."""
    return job.main_output, job.output("LOWER"), job.output("UPPER"), job.output("SUPPORT")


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
