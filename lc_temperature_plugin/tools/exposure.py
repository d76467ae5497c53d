"""How many people a scenario would make cooler or warmer."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..core.errors import UserError
from ..core.text import tr
from .framework import spec
from .framework.job import Job
from .shared import scenarios, temperature

if TYPE_CHECKING:
    from ..core.analysis.residents import Census


def run(job: Job) -> list[dict[str, Any]]:
    from ..core.analysis.exposure import Question, count_exposure
    from ..core.climate.layer import open_temperature
    from ..core.climate.options import MEAN

    population = _population(job)
    scenario = scenarios.read_scenario(job, scenarios.polygon_layer(job, "SCENARIO"))
    model, baseline = scenarios.model_and_baseline(job)
    zones, today = scenarios.polygon_layer(job, "ZONES") if job["ZONES"] else None, None
    if source := job["TEMPERATURE"]:
        today = open_temperature(
            source, job["UNITS"], "", MEAN, "", job.progress, scale=job["SCALE"], offset=job["OFFSET"]
        )
    question = Question(population, zones.scenario() if zones else None, job["PERIOD"], job["THRESHOLD"], today)
    report = job.output("REPORT")
    result = count_exposure(model, baseline, scenario, question, job.progress.part(0, 0.7 if report else 1))
    if report:
        from ..core.reports.exposure import write_exposure_report

        write_exposure_report(report, result, baseline, job.progress.part(0.7, 1))
    if zones:
        scenarios.write_with_results(job, "OUTPUT", zones, result.rows)
    else:
        columns = {name: str if name == "note" else float for name in result.whole}
        job.write_table("OUTPUT", columns, result.rows, [result.zones.polygons[0].wkb], model.grid.wkt)
    job.results.update({each.name: result.whole[each.keyword] for each in job.tool.results})
    return [*result.rows, result.whole]


def _population(job: Job) -> str | Census:
    from ..core.analysis.residents import Census

    if bool(job["POPULATION"]) == bool(job["PEOPLE"]):
        raise UserError(tr("Give the population in one way: as POPULATION, or as PEOPLE with PEOPLE_FIELD."))
    if job["POPULATION"]:
        return str(job["POPULATION"])
    layer = scenarios.polygon_layer(job, "PEOPLE")
    field = scenarios.field_index(job, layer, "PEOPLE_FIELD", "PEOPLE")
    return Census(layer.scenario(), layer.column(field), job["BUILT_CLASSES"], layer.names[field], job["MAPPED_ONLY"])


def _raster_or_polygons(population: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    return {"people" if given.get("people_field") and not given.get("people") else "population": population}


TOOL = spec.Tool(
    tr("People affected"),
    tr(
        "Counts the people who would be noticeably cooler or warmer if the land in your scenario changed: in each "
        "zone and in all, with a 95% range and their mean change.\n\n"
        "Give the population as a raster, or as census polygons, whose people are spread over their built land. "
        "With today's temperatures, it also gives the mean where people live, before and after."
    ),
    inputs=(
        *scenarios.INPUTS,
        spec.Raster(
            "POPULATION",
            tr("Population raster"),
            tr("People in each pixel, on any grid, or a density if its unit or name says so."),
        ),
        spec.Polygons(
            "PEOPLE",
            tr("Population polygons"),
            tr("In place of the raster: census areas or buildings, with a number of people each."),
        ),
        spec.Field(
            "PEOPLE_FIELD",
            tr("Field with their people"),
            tr("A count, or a density if its name says so."),
            layer="PEOPLE",
        ),
        spec.Polygons(
            "ZONES",
            tr("Zones to count in"),
            tr("Such as districts, in any CRS. They may overlap. Empty: the model's whole area."),
        ),
        scenarios.period(tr("Empty: the first.")),
    ),
    advanced=(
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
        spec.Names(
            "BUILT_CLASSES",
            tr("Classes that people live on"),
            tr("The classes that the polygons' people live on, separated by semicolons. Empty: those named as built."),
            separator=";",
        ),
        spec.Boolean(
            "MAPPED_ONLY",
            tr("People live only on mapped land"),
            tr(
                "For a land-cover map in which water is nodata. Otherwise, land that it does not map keeps its part of "
                "each polygon's people."
            ),
        ),
        spec.Raster(
            "TEMPERATURE",
            tr("Temperature today"),
            tr("Today's mean temperatures, of the model's kind, such as those that it was trained on."),
        ),
        temperature.UNITS,
        temperature.SCALE,
        temperature.OFFSET,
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
        [spec.Shorthand("population", tr("With people_field, it stands for people."), _raster_or_polygons)],
    ),
    run=run,
)
