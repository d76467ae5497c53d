"""Alternative plans, ranked."""

from typing import Any

from ..core.text import tr
from .framework import spec
from .framework.job import Job
from .shared import documents, people, scenarios


def run(job: Job) -> list[dict[str, Any]]:
    from ..core.analysis.plan_comparison import DIFFERENCE_COLUMNS, compare_scenarios
    from ..core.scenarios.summary import column_types

    letterhead, layer = documents.letterhead(job), scenarios.polygon_layer(job, "SCENARIO")
    groups, scenario = (
        layer.column(scenarios.field_index(job, layer, "GROUP_FIELD")),
        scenarios.read_scenario(job, layer),
    )
    model, baseline = scenarios.model_and_baseline(job)
    weights = people.weights(job, model, baseline)
    comparison = compare_scenarios(model, baseline, scenario, groups, job["PERIOD"], weights, job.progress.part(0, 0.9))
    job.write_table("OUTPUT", column_types(comparison.rows), comparison.rows)
    job.write_table("DIFFERENCES", DIFFERENCE_COLUMNS, comparison.differences)
    if report := job.output("REPORT"):
        from ..core.reports.plan_comparison import write_comparison_report

        about = weights.reading if weights else "", baseline, letterhead, documents.files(job)
        write_comparison_report(report, comparison, job.progress.part(0.9, 1), *about)
    return list(comparison.rows)


TOOL = spec.Tool(
    tr("Compare scenarios"),
    tr(
        "Compares alternative plans in °C over the same ground, with the status quo and with each other. It ranks "
        "them by their total effect, by their effect per km² converted and, with a population "
        "raster, by their effect on people. The coolest comes first.\n\n"
        "Draw all the plans in one layer, with a field that names each polygon's plan. Each plan is worked out "
        "alone, so plans may overlap.\n\n"
        "Two plans are told apart only if the 95% range of their difference excludes zero. The table and the "
        "report say when it does not. A plan gets no rank if too much of it lies off the map."
    ),
    inputs=(
        *scenarios.INPUTS,
        spec.Field(
            "GROUP_FIELD",
            tr("Field that names the plan"),
            tr("Polygons with the same value in this field form one plan."),
            layer="SCENARIO",
            default="plan",
            required=True,
        ),
        *people.WEIGHTS,
        scenarios.period(tr("Plans are ranked by it. Empty: the first.")),
    ),
    advanced=(people.WEIGHTS_BANDS, *scenarios.CHANGE, *scenarios.ADVANCED, *documents.LETTERHEAD),
    outputs=(
        spec.TableOutput(
            "OUTPUT",
            tr("Ranked plans"),
            tr(
                "A row for each plan: its ranks, the plans it ties with, its mean over the ground (dt), its areas, "
                "and its effects with their 95% "
                "ranges (site_lower_, site_upper_) and intervals."
            ),
        ),
        spec.TableOutput(
            "DIFFERENCES",
            tr("Differences"),
            tr("Each plan against the status quo and against the others: the mean °C over the ground, with its range."),
            by_default=False,
        ),
        spec.report(tr("The ranking in plain words, with a chart and maps on one colour scale.")),
    ),
    script=spec.Script(
        "compare_scenarios",
        "model baseline polygons",
        "group_field period band weights progress to_class to_field from_field percent_field "
        "from_class percent measure",
        tr("Returns a row for each plan, the coolest first."),
    ),
    run=run,
)
