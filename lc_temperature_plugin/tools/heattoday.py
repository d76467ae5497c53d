"""Where it is hot today, and why."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..core.errors import UserError
from ..core.text import tr
from .framework import spec
from .framework.job import Job
from .shared import cover, documents, people, scenarios, temperature, today

if TYPE_CHECKING:
    from ..core.analysis.heat.question import Vulnerable
    from ..core.scenarios.records import Features


def run(job: Job) -> list[dict[str, Any]]:
    from ..core.analysis.heat.question import HeatQuestion
    from ..core.analysis.heat.survey import HeatFiles
    from ..core.analysis.heat.today import heat_today

    letterhead = documents.letterhead(job)
    model, baseline = scenarios.model_and_baseline(job)
    layer, zones = people.zones(job) or (None, None)
    question = HeatQuestion(
        zones=zones,
        period=job["PERIOD"],
        reference=job["REFERENCE"],
        temperature=today.temperatures(job),
        limit=job["LIMIT"],
        population=people.population(job, model, baseline),
        vulnerable=_vulnerable(job, layer),
        day_limits=today.day_limits(job),
        take=job["TAKE_CLASSES"],
        add=job["ADD_CLASSES"],
        percent=job["PERCENT"],
    )
    files, report = HeatFiles(*scenarios.paths(job), job.output("AIR")), job.output("REPORT")
    heat = heat_today(model, baseline, question, files, job.progress.part(0, 0.85 if report else 1))
    scenarios.write_hatching(job, files.support, model.grid.wkt, model.periods[heat.subject.period])
    if report:
        from ..core.reports.heat import write_heat_report

        write_heat_report(report, heat, baseline, job.progress, letterhead, documents.files(job))
    if layer:
        scenarios.write_with_results(job, "TABLE", layer, heat.rows, heat.columns)
    else:
        job.write_table("TABLE", heat.columns, heat.rows, [heat.zones.polygons[0].wkb], model.grid.wkt)
    job.results["CONCLUSION"] = f"{heat.conclusion} {heat.people_text}".strip()
    return [*heat.rows, heat.whole]


def _vulnerable(job: Job, zones: Features | None) -> Vulnerable | None:
    from ..core.analysis.heat.question import Vulnerable

    if not job["VULNERABLE_FIELD"]:
        return None
    if zones is None:
        raise UserError(tr("VULNERABLE_FIELD is a field of ZONES. Give that layer too."))
    column = zones.column(scenarios.field_index(job, zones, "VULNERABLE_FIELD", "ZONES"))
    return Vulnerable.of(column, job["VULNERABLE_UNIT"], job["VULNERABLE_WEIGHT"])


_POPULATION, *_CENSUS = people.INPUTS
_MEASURE_CLASSES = spec.Names("TAKE_CLASSES", tr("Classes that may be converted"), separator=";")
TOOL = spec.Tool(
    tr("Where it is hot today, and why"),
    tr(
        "Maps how much today's land cover adds to the temperature, against open green land or a class that you choose. "
        "For each zone it gives the temperature, each class's part of it, the people above a limit, a rank, and the "
        "conversion that would cool it most.\n\n"
        "With a model from stations, it also maps the air's temperature with its range, and counts tropical nights or "
        "hot days."
    ),
    inputs=(
        scenarios.MODEL,
        scenarios.BASELINE,
        today.TEMPERATURE,
        people.ZONES,
        _POPULATION,
        spec.Text(
            "REFERENCE",
            tr("Class to compare with"),
            tr("Each class's part is what turning it into this one would take away. Empty: open green land."),
            offers="classes",
        ),
        scenarios.period(tr("Empty: the first.")),
        spec.Number(
            "LIMIT",
            tr("Count people above"),
            tr("A mean temperature of the period. Empty: that above which the hottest fifth of the land lies."),
            "°C",
            minimum=-90,
            maximum=90,
        ),
    ),
    advanced=(
        *_CENSUS,
        *people.ADVANCED,
        spec.Field(
            "VULNERABLE_FIELD",
            tr("Field with the zones' vulnerable residents"),
            tr("Such as those over 75. They count for more in the rank."),
            layer="ZONES",
        ),
        spec.Choice(
            "VULNERABLE_UNIT",
            tr("What that field holds"),
            tr("Needed unless its values can only be numbers of people."),
            options={"": tr("Not stated"), "people": tr("Numbers of people"), "percent": tr("Percent of the people")},
        ),
        spec.Number(
            "VULNERABLE_WEIGHT",
            tr("Weight of a vulnerable resident"),
            tr("Each counts as so many other people in the rank. It is your choice, and no finding."),
            default=3,
            minimum=1,
            maximum=1000,
        ),
        *today.DAY_LIMITS,
        _MEASURE_CLASSES.but(
            help=tr("To cool a zone, separated by semicolons. Empty: all but water, and buildings stay buildings.")
        ),
        _MEASURE_CLASSES.but(
            name="ADD_CLASSES", label=tr("Classes that they may become"), help=tr("Empty: all but water.")
        ),
        spec.Number(
            "PERCENT",
            tr("Percent of a zone to convert"),
            tr("To cool it. No more than 30% of any class is converted."),
            default=5,
            minimum=0.1,
            maximum=30,
        ),
        scenarios.BAND,
        cover.ROLES,
        scenarios.SAME_CODES,
        temperature.UNITS,
        temperature.SCALE,
        temperature.OFFSET,
        temperature.VARIABLE,
        *documents.LETTERHEAD,
    ),
    outputs=(
        scenarios.EFFECT.but(
            label=tr("What land cover adds"),
            help=tr("The °C by which each cell is warmer than if all the mapped land were the class to compare with."),
        ),
        spec.PolygonOutput(
            "TABLE",
            tr("Heat in each zone"),
            tr(
                "The zones with their own fields, and: temperature; from_ and each class, which with unexplained add "
                "up to it; people_above; rank; and the conversion that cools most, in the columns measure_. "
                "Unexplained is mostly the weather: unexplained_local says how a zone differs from the others."
            ),
            style="heat_rank",
        ),
        spec.report(tr("The maps, a bar and a row for each zone, and what would cool it most.")),
        spec.RasterOutput(
            "AIR",
            tr("Air temperature"),
            tr(
                "For a model from stations or rides: the mean in °C and the ends of its 95% range, and then the same "
                "for tropical nights and hot days."
            ),
            style="temperature",
            by_default=False,
        ),
        *(each.but(by_default=False) for each in scenarios.BESIDE_EFFECT),
    ),
    results=[spec.Result("CONCLUSION", tr("The result in words"), type="text")],
    script=spec.Script(
        "heat_today",
        "model baseline output",
        "temperature zones report progress",
        tr("Returns a row for each zone, and last one for all."),
        [people.SHORTHAND],
    ),
    run=run,
)
