"""What drawn polygons would do to temperature."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from qgis.core import (
    QgsFeature,
    QgsField,
    QgsFields,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsWkbTypes,
)
from qgis.PyQt.QtCore import QThread

from ..core.errors import UserError
from ..core.text import tr
from ..qgis_layers import styles, tables
from .framework import scenario_inputs as inputs
from .framework.base import Algorithm
from .framework.job import Job
from .framework.scenario_outputs import add_as_measured, add_effect_outputs, effect_paths, load_now


class ScenarioAlgorithm(Algorithm):
    def displayName(self) -> str:
        return tr("Effect of a scenario")

    def shortHelpString(self) -> str:
        return tr(
            "Maps how much warmer or cooler it would get if the land in your polygons changed, and sums this up for "
            "each polygon.\n\n"
            "A polygon's to_class is what its land becomes. Its from_class limits the change to one class, and its "
            "percent to a part of the land. Areas are exact, so a polygon smaller than a pixel still counts.\n\n"
            "The effect lies on the model's grid and includes what spills over to nearby cells. A conversion that the "
            "model has no evidence for gets no number: it is left out, and the polygon's note says so."
        )

    def initAlgorithm(self, config: dict[str, Any] | None = None) -> None:
        inputs.add_baseline(self)
        inputs.add_scenario(self)
        inputs.add_fields(self)
        inputs.add_weights(self)
        inputs.add_period(self, tr("Period to show"), tr("All are worked out. Empty: show the first."))
        help = tr("Adds a page with the map, its legend, a scale bar and the table to the project's layouts.")
        self.add_boolean("ADD_LAYOUT", tr("Add a print layout"), help)
        add_as_measured(self)
        add_effect_outputs(self)
        help = tr(
            "The polygons with their areas, the mean effect over each (dt) and its 95% bounds, each one's own total "
            "in °C·km² with spill-over, the part that is within the evidence, and a note."
        )
        self.add_polygon_output("SUMMARY", tr("Summary"), help, styles.outline)
        help = tr(
            "The baseline map around the polygons, after the change. It is a picture of the scenario: whole pixels "
            "change, and a percent is scattered evenly."
        )
        self.add_raster_output("LAND_COVER", tr("Land cover after"), help, styles.classes, by_default=False)
        help = tr("The exact change in each cell's class shares, as a cover layer.")
        self.add_raster_output("COVER_CHANGE", tr("Cover change"), help, styles.cover, by_default=False)
        self.add_report_output(tr("The result in plain words, with maps and the table of polygons."))

    def execute(self, job: Job) -> None:
        from ..core.scenarios.apply import ScenarioFiles, apply_scenario
        from ..core.scenarios.polygons import period_index

        layer = inputs.read_polygons(job, "SCENARIO")
        scenario = inputs.read_scenario(job, layer)
        model, baseline = inputs.model_and_baseline(job)
        band = period_index(model.periods, job.text("PERIOD")) + 1
        for name in "OUTPUT", "LOWER", "UPPER":
            job.styles[name] = partial(styles.effect, band=band)
        job.styles["SUPPORT"] = partial(styles.support, band=band)
        files = ScenarioFiles(*effect_paths(job), *map(job.output, ("LAND_COVER", "COVER_CHANGE")))
        summary, report = job.output("SUMMARY"), job.output("REPORT")
        if job.boolean("ADD_LAYOUT") and not summary:
            raise UserError(tr("The print layout needs the summary. Do not skip SUMMARY, or untick ADD_LAYOUT."))
        weights, period = job.raster("WEIGHTS"), model.periods[band - 1]
        summed, as_measured = bool(summary or report), job.boolean("AS_MEASURED")
        result = apply_scenario(model, baseline, scenario, files, weights, job.progress, summed, as_measured)
        if report:
            from ..core.reports.scenario import write_scenario_report

            write_scenario_report(report, result, baseline, scenario, job.main_output, band - 1)
        if summary:
            _write_summary(summary, layer, result.rows)
        self._layout_period = period if job.boolean("ADD_LAYOUT") else ""

    def processAlgorithm(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback | None
    ) -> dict[str, Any]:
        self._results = super().processAlgorithm(parameters, context, feedback)
        return self._results

    def postProcessAlgorithm(self, context: QgsProcessingContext, feedback: QgsProcessingFeedback) -> dict[str, Any]:
        """The project may be changed only here, and only on its own thread: a model may run this on another."""
        project = context.project()
        if self._layout_period and not (project and project.thread() == QThread.currentThread()):
            feedback.pushWarning(tr("No print layout was added: run this algorithm by itself, in an open project."))
        elif self._layout_period:
            from ..qgis_layers.layout import add_scenario_layout

            layers = load_now(self, context, self._results, ("OUTPUT", "SUPPORT", "SUMMARY"))
            add_scenario_layout(
                project, layers["OUTPUT"], layers["SUMMARY"], self._layout_period, layers.get("SUPPORT")
            )
        return self._results


def _write_summary(path: str, layer: inputs.PolygonLayer, rows: Sequence[Mapping[str, Any]]) -> None:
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
                geometry.convertToStraightSegment()
                geometry.convertGeometryCollectionToSubclass(QgsWkbTypes.GeometryType.PolygonGeometry)
                geometry.get().dropZValue()
                geometry.get().dropMValue()
                geometry.convertToMultiType()
                feature.setGeometry(geometry)
            yield feature

    tables.write_features(path, fields, summarised(), QgsWkbTypes.Type.MultiPolygon, layer.crs)
