"""Alternative plans, ranked."""

from __future__ import annotations

from typing import Any

from ..core.text import tr
from ..qgis_layers.features import value_of
from .framework import scenario_inputs as inputs
from .framework.base import Algorithm
from .framework.job import Job


class CompareScenarios(Algorithm):
    def displayName(self) -> str:
        return tr("Compare scenarios")

    def shortHelpString(self) -> str:
        return tr(
            "Ranks alternative plans by their total effect, by their effect per km² converted and, with a population "
            "raster, by their effect on people. The coolest comes first.\n\n"
            "Draw all the plans in one layer, with a field that names each polygon's plan. Each plan is worked out "
            "alone, so plans may overlap.\n\n"
            "Two plans are told apart only if the 95% interval of their difference excludes zero. The table and the "
            "report say when it does not. A plan gets no rank if too much of it lies off the map."
        )

    def initAlgorithm(self, config: dict[str, Any] | None = None) -> None:
        inputs.add_baseline(self)
        inputs.add_scenario(self)
        help = tr("Polygons with the same value in this field form one plan.")
        self.add_field("GROUP_FIELD", tr("Field that names the plan"), help, "SCENARIO")
        self.parameterDefinition("GROUP_FIELD").setGuiDefaultValueOverride("plan")  # or a dialog would take fid
        inputs.add_fields(self)
        inputs.add_weights(self)
        inputs.add_period(self, tr("Period to rank by"), tr("Empty: the first."))
        help = tr("A row for each plan: its ranks, the plans it ties with, its areas, and its effects with 95% bounds.")
        self.add_table_output("OUTPUT", tr("Ranked plans"), help)
        self.add_report_output(tr("The ranking in plain words, with a chart and maps on one colour scale."))

    def execute(self, job: Job) -> None:
        from ..core.analysis.plan_comparison import compare_scenarios
        from ..core.scenarios.summary import column_types

        layer = inputs.read_polygons(job, "SCENARIO")
        group, scenario = inputs.field_index(job, layer, "GROUP_FIELD"), inputs.read_scenario(job, layer)
        groups = [value_of(feature, group) for feature in layer.features]
        model, baseline = inputs.model_and_baseline(job)
        period, weights, report = job.text("PERIOD"), job.raster("WEIGHTS"), job.output("REPORT")
        comparison = compare_scenarios(model, baseline, scenario, groups, period, weights, job.progress.part(0, 0.9))
        job.write_table("OUTPUT", column_types(comparison.rows), comparison.rows)
        if report:
            from ..core.reports.plan_comparison import write_comparison_report

            write_comparison_report(report, comparison, job.progress.part(0.9, 1))
