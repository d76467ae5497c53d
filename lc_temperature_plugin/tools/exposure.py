"""How many people a scenario would make cooler or warmer."""

from __future__ import annotations

from typing import Any

from ..core.text import tr
from .framework import spec
from .framework.job import Job
from .shared import people, scenarios, temperature, today


def run(job: Job) -> list[dict[str, Any]]:
    from ..core.analysis.exposure import Question, count_exposure

    scenario = scenarios.read_scenario(job, scenarios.polygon_layer(job, "SCENARIO"))
    model, baseline = scenarios.model_and_baseline(job)
    if (population := people.population(job, model, baseline)) is None:
        raise people.one_way()
    layer, zones = people.zones(job) or (None, None)
    question = Question(
        population, zones, job["PERIOD"], job["THRESHOLD"], today.temperatures(job), today.day_limits(job)
    )
    report = job.output("REPORT")
    result = count_exposure(model, baseline, scenario, question, job.progress.part(0, 0.7 if report else 1))
    if report:
        from ..core.reports.exposure import write_exposure_report

        write_exposure_report(report, result, baseline, job.progress.part(0.7, 1))
    if layer:
        scenarios.write_with_results(job, "OUTPUT", layer, result.rows)
    else:
        columns = {name: str if name == "note" else float for name in result.whole}
        job.write_table("OUTPUT", columns, result.rows, [result.zones.polygons[0].wkb], model.grid.wkt)
    job.results.update({each.name: result.whole[each.keyword] for each in job.tool.results})
    return [*result.rows, result.whole]


TOOL = spec.Tool(
    tr("People affected"),
    tr(
        "Counts the people who would be noticeably cooler or warmer if the land in your scenario changed: in each "
        "zone and in all, with a 95% range and their mean change.\n\n"
        "Give the population as a raster, as points, or as census polygons, whose people are spread over their "
        "built land. With today's temperatures, it also gives the mean where people live, before and after. With a "
        "model from stations, it counts their tropical nights or hot days too."
    ),
    inputs=(
        *scenarios.INPUTS,
        *people.INPUTS,
        people.ZONES,
    ),
    advanced=(
        scenarios.period(tr("Empty: the first.")),
        spec.Number(
            "THRESHOLD",
            tr("Least change that counts"),
            tr("People count as cooler or warmer where the expected change is at least this."),
            "°C",
            default=0.5,
            minimum=0,
        ),
        *scenarios.CHANGE,
        *scenarios.ADVANCED,
        *people.ADVANCED,
        today.TEMPERATURE,
        *today.DAY_LIMITS,
        temperature.UNITS,
        temperature.SCALE,
        temperature.OFFSET,
        temperature.VARIABLE,
    ),
    outputs=(
        spec.PolygonOutput(
            "OUTPUT",
            tr("People affected"),
            tr(
                "The zones with their own fields, and: people; people_cooler and people_warmer; mean_dt, the mean "
                "change over all of a zone's people, each with its 95% range (_site_lower, _site_upper) and its "
                "interval (_lower, _upper); and a note."
            ),
            style="people_affected",
        ),
        spec.report(tr("The result in plain words, with a chart, the table of zones and a map.")),
    ),
    results=(
        spec.Result("PEOPLE", tr("People in all zones")),
        spec.Result("PEOPLE_COOLER", tr("Those cooler")),
        spec.Result("PEOPLE_WARMER", tr("Those warmer")),
        spec.Result("MEAN_DT", tr("The mean change of all"), unit="°C"),
    ),
    script=spec.Script(
        "exposure",
        "model baseline polygons",
        "population people_field zones period threshold temperature report band progress mapped_only",
        tr("Returns a row for each zone, and last one for all."),
        [people.SHORTHAND],
    ),
    run=run,
)
