"""What drawn polygons would do to temperature."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingParameterFileDestination,
)
from qgis.PyQt.QtCore import QThread

from ..core.errors import UserError
from ..core.text import tr
from ..qgis_layers import styles
from .framework import scenario_inputs as inputs
from .framework.base import Algorithm
from .framework.job import Job
from .framework.scenario_outputs import (
    add_as_measured,
    add_effect_outputs,
    effect_paths,
    load_now,
    write_hatching,
    write_with_results,
)

if TYPE_CHECKING:
    from ..core.cover.maps import CoverMap
    from ..core.reports.brief import Brief
    from ..core.scenarios.apply import ScenarioResult
    from ..core.scenarios.polygons import Scenario


class ScenarioAlgorithm(Algorithm):
    def displayName(self) -> str:
        return tr("Effect of a scenario")

    def shortHelpString(self) -> str:
        return tr(
            "Maps how much warmer or cooler it would get if the land in your polygons changed, and sums this up for "
            "each polygon.\n\n"
            "A polygon's to_class is what its land becomes. Its from_class limits the change to one class, and its "
            "percent to a part of the land, to points added, or to a target share. "
            "Areas are exact, so a polygon smaller than a pixel still counts.\n\n"
            "The effect lies on the model's grid and includes what spills over to nearby cells. A conversion that the "
            "model has no evidence for gets no number: it is left out, and the polygon's note says so."
        )

    def initAlgorithm(self, config: dict[str, Any] | None = None) -> None:
        inputs.add_baseline(self)
        inputs.add_scenario(self)
        inputs.add_fields(self)
        inputs.add_weights(self)
        inputs.add_period(self, tr("Period to show"), tr("All are worked out. Empty: show the first."))
        help = tr("Adds a page with what the brief holds to the project's layouts, where you can edit it.")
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
        help = tr("One page: the conclusion, the map, the polygons, the verdict on each conversion, and the sources.")
        self.add_output(QgsProcessingParameterFileDestination("BRIEF", tr("Brief"), "PDF (*.pdf)"), help, None, False)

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
        summary, report, layout = job.output("SUMMARY"), job.output("REPORT"), job.boolean("ADD_LAYOUT")
        if layout and not summary:
            raise UserError(tr("The print layout needs the summary. Do not skip SUMMARY, or untick ADD_LAYOUT."))
        pages = bool(report or layout or job.output("BRIEF"))
        weights, as_measured = job.raster("WEIGHTS"), job.boolean("AS_MEASURED")
        result = apply_scenario(
            model, baseline, scenario, files, weights, job.progress, bool(summary or pages), as_measured
        )
        write_hatching(job, model.grid.wkt, model.periods[band - 1])
        if summary:
            write_with_results(summary, layer, result.rows)
        brief = _write_pages(job, result, scenario, baseline, band - 1) if pages else None
        self._layout = (brief, baseline) if layout and brief else None

    def processAlgorithm(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback | None
    ) -> dict[str, Any]:
        if self.parameterAsBoolean(parameters, "ADD_LAYOUT", context) and not parameters.get("HATCHING"):
            parameters = {**parameters, "HATCHING": "TEMPORARY_OUTPUT"}
        self._results = super().processAlgorithm(parameters, context, feedback)
        return self._results

    def postProcessAlgorithm(self, context: QgsProcessingContext, feedback: QgsProcessingFeedback) -> dict[str, Any]:
        """The project may be changed only here, and only on its own thread: a model may run this on another."""
        project = context.project()
        if self._layout and not (project and project.thread() == QThread.currentThread()):
            feedback.pushWarning(tr("No print layout was added: run this algorithm by itself, in an open project."))
        elif self._layout:
            from ..qgis_layers.layout import add_scenario_layout

            layers = load_now(self, context, self._results, ("OUTPUT", "HATCHING", "SUMMARY"))
            add_scenario_layout(project, layers["OUTPUT"], layers["HATCHING"], layers["SUMMARY"], *self._layout)
        return self._results


def _write_pages(job: Job, result: ScenarioResult, scenario: Scenario, baseline: CoverMap, period: int) -> Brief:
    """REPORT and BRIEF, if they are wanted."""
    from ..core.reports.brief import brief_of
    from ..core.scenarios.conversions import conversion_results

    conversions = conversion_results(result.overlay)
    brief = brief_of(result, conversions, scenario, baseline, period)
    if report := job.output("REPORT"):
        from ..core.reports.scenario import write_scenario_report

        write_scenario_report(report, result, baseline, scenario, job.main_output, period, conversions)
    if path := job.output("BRIEF"):
        from ..core.reports.scenario import brief_map
        from ..qgis_layers.brief import write_brief

        write_brief(path, brief, brief_map(result, baseline, brief.names, job.main_output, period))
    return brief
