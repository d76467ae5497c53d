"""The least of a measure that brings a site to a target."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, repeat
from typing import Any

from ..core.areas import KM2_PER_HECTARE
from ..core.cover.legend import Legend
from ..core.scenarios.polygons import Polygon, find_field, period_index
from ..core.scenarios.records import CONTINUED, CRS, SCENARIO_FIELDS, WKT, Features
from ..core.text import tr
from .framework import spec
from .framework.job import Job
from .framework.naming import renamed
from .shared import documents, scenarios


def run(job: Job) -> list[dict[str, Any]]:
    from ..core.analysis.mitigation import Request, mitigate

    letterhead, layer = documents.letterhead(job), scenarios.polygon_layer(job, "SCENARIO")
    scenario = scenarios.read_scenario(job, layer)
    model, baseline = scenarios.model_and_baseline(job)
    where = scenarios.polygon_layer(job, "WHERE").scenario() if job["WHERE"] else None
    period = period_index(model.periods, job["PERIOD"])
    request = Request(job["ADD_CLASS"], job["TAKE_CLASS"], where, job["TARGET"], period)
    found = mitigate(model, baseline, scenario, request, job.progress.part(0, 0.85))
    conclusion = [renamed(each, job.names) for each in found.conclusion()]
    (job.progress.info if found.needed else job.progress.warn)(" ".join(conclusion))
    job.results |= {
        "PERCENT_NEEDED": found.needed and found.needed.percent,
        "AREA_NEEDED": found.needed and found.needed.converted_km2 / KM2_PER_HECTARE,
        "PERCENT_LIKELY": found.likely and found.likely.percent,
        "CONCLUSION": " ".join(conclusion),
    }
    _write_scenario(job, layer, [*scenario.polygons, *found.measures], model.legend, layer.wkt or model.grid.wkt)
    if report := job.output("REPORT"):
        from ..core.reports.mitigation import write_mitigation_report

        write_mitigation_report(
            report, found, baseline, conclusion, job.progress.part(0.9, 1), letterhead, documents.files(job)
        )
    return [each._asdict() for each in found.curve]


def _write_scenario(job: Job, layer: Features, polygons: Sequence[Polygon], legend: Legend, crs: str) -> None:
    """With each polygon's change written out, so that it needs none of this run's settings. Measures come last."""
    from ..core.scenarios.instructions import written_out

    rows = written_out(polygons, legend)
    ours = {find_field(layer.names, name) for name in (*SCENARIO_FIELDS, WKT, CRS)}
    kept = {at: name for at, name in enumerate(layer.names) if at not in ours and not name.startswith(CONTINUED)}
    for row, record in zip(job.progress.unreported.each(rows), chain(layer.records, repeat(None))):
        row |= {name: record and record.value(at) for at, name in kept.items()}
    types = {**SCENARIO_FIELDS, **{name: layer.types[at] for at, name in kept.items()}}
    job.write_table("OUTPUT", types, rows, [each.wkb for each in polygons], crs)
    job.style_settings["OUTPUT"] = {"legend": legend}


TOOL = spec.Tool(
    tr("How much is enough"),
    tr(
        "Finds the least of a measure, such as gardens into trees, that brings a scenario's site to a target: by "
        "default, no warmer than today. It also says how much more gives confidence, or that it cannot be reached.\n\n"
        "The measure acts after the scenario, on the land that this leaves. The site is the land under the scenario's "
        "polygons."
    ),
    inputs=(
        *scenarios.INPUTS,
        spec.Text("ADD_CLASS", tr("Class to add"), tr("Its name or code."), required=True, offers="classes"),
        spec.Text(
            "TAKE_CLASS",
            tr("Class that gives way"),
            tr("As the scenario leaves it. Empty: dry land, which is all but water and buildings."),
            offers="classes",
        ),
        spec.Polygons("WHERE", tr("Where the measure may go"), tr("Empty: on the scenario's own polygons.")),
        spec.Number(
            "TARGET",
            tr("Target"),
            tr("The most that the site's mean may change from today. Below 0, it must cool."),
            "°C",
            default=0,
            minimum=-50,
            maximum=50,
        ),
        scenarios.period(tr("The target holds for it. Empty: the first.")),
    ),
    advanced=(*scenarios.CHANGE, *scenarios.ADVANCED, *documents.LETTERHEAD),
    outputs=(
        spec.PolygonOutput(
            "OUTPUT",
            tr("Scenario with the measure"),
            tr(
                "The scenario's polygons and then the measure, at the amount that is needed or, if none is enough, at "
                "the one that cools most."
            ),
            style="scenario",
        ),
        spec.report(tr("The answer in plain words, with the site's mean for each amount.")),
    ),
    results=(
        spec.Result("PERCENT_NEEDED", tr("Percent needed"), tr("Of the class that gives way. Empty: none is enough.")),
        spec.Result("AREA_NEEDED", tr("Area needed"), unit=tr("ha")),
        spec.Result(
            "PERCENT_LIKELY",
            tr("Percent for confidence"),
            tr("All of the site's 95% range is then at or below the target. Empty: none is enough."),
        ),
        spec.Result("CONCLUSION", tr("Conclusion"), type="text"),
    ),
    script=spec.Script(
        "mitigate",
        "model baseline polygons add_class",
        "output take_class target where",
        tr("Returns the site's mean for each tenth of the measure, with the answer in its `results`."),
    ),
    run=run,
)
