"""Where a conversion would cool most."""

from typing import Any

from ..core.areas import KM2_PER_HECTARE
from ..core.errors import UserError
from ..core.scenarios.polygons import period_index
from ..core.scenarios.value_units import EACH, area_labels
from ..core.text import tr
from .framework import spec
from .framework.job import Job
from .shared import cover, people, scenarios


def run(job: Job) -> list[dict[str, Any]]:
    from ..core.analysis.opportunity import Search, find_opportunities
    from ..core.scenarios.rasters import EffectFiles
    from ..core.scenarios.value_rasters import ValueRaster

    if job["BUDGET_HA"] is not None and job["BUDGET_KM2"] is not None:
        raise UserError(tr("Give the area once: as BUDGET_HA or as BUDGET_KM2."))
    model, baseline = scenarios.model_and_baseline(job)
    plain = "to_class", "from_class", "period", "extrapolate", "max_percent", "budget_cost"
    search = Search(
        budget_km2=job["BUDGET_KM2"] if job["BUDGET_HA"] is None else job["BUDGET_HA"] * KM2_PER_HECTARE,
        mask=scenarios.polygon_layer(job, "MASK").scenario() if job["MASK"] else None,
        weights=people.weights(job, model, baseline),
        cost=ValueRaster(job["COST"], job["COST_UNIT"], job["COST_BANDS"]) if job["COST"] else None,
        **{name: job[name.upper()] for name in plain},
    )
    files, report = EffectFiles(*scenarios.paths(job)), job.output("REPORT")
    with_sites = bool(job.returns_answer or job.output("SITES") or report)
    sites = find_opportunities(model, baseline, search, files, with_sites, job.progress)
    period = model.periods[period_index(model.periods, search.period)]
    scenarios.write_hatching(job, files.support, model.grid.wkt, period)
    if not sites:
        return []
    job.style_settings["SITES"] = {"legend": model.legend, "labels": False}
    job.write_table("SITES", sites.columns, sites.rows, sites.polygons, model.grid.wkt)
    if report:
        from ..core.reports.sites import write_sites_report

        write_sites_report(report, sites, model, baseline, job.progress.part(1, 1))
    return [{**row, "wkb": wkb} for row, wkb in zip(sites.rows, sites.polygons)]


TOOL = spec.Tool(
    tr("Best sites for a change"),
    tr(
        "Answers questions such as: where would planting forest cool most?\n\n"
        "The map shows, for each cell, the total effect of converting its land, spill-over included, divided by "
        "the km² converted. The sites are the patches of cells that cool most within your budget of land or "
        "money. Each converts a part of one class, and no more than the model has evidence for. Water and buildings "
        "are never converted unless you choose them.\n\n"
        "The sites are a scenario layer: edit them, and run them through Effect of a scenario."
    ),
    inputs=(
        scenarios.MODEL,
        scenarios.BASELINE,
        scenarios.TO_CLASS.but(help=tr("A class's name or code."), required=True),
        scenarios.FROM_CLASS.but(
            help=tr("A class's name or code. Empty: dry land, which is any class but water and buildings.")
        ),
        spec.Number(
            "BUDGET_HA",
            tr("Area to convert"),
            tr("What the sites convert together. Without any budget: 1% of the land that could be converted."),
            "ha",
            minimum=0,
        ),
        spec.Polygons("MASK", tr("Search within"), tr("Only land in these polygons is considered.")),
        *people.WEIGHTS,
    ),
    advanced=(
        scenarios.period(tr("Empty: map them all, and choose the sites by the first.")),
        people.WEIGHTS_BANDS,
        spec.Number("BUDGET_KM2", tr("Area to convert"), tr("In place of hectares, for a region."), "km²", minimum=0),
        spec.Number(
            "MAX_PERCENT",
            tr("Most of a site to convert"),
            tr("Empty: 25% of built land, as by street trees and yards, and all of any other land."),
            "%",
            minimum=0,
            maximum=100,
        ),
        spec.Raster(
            "COST",
            tr("Cost of converting"),
            tr("A raster of the money for the land converted. Sites then go by their cooling for the money."),
        ),
        spec.Choice(
            "COST_UNIT",
            tr("Unit of the cost"),
            tr("What each value is for. You are asked if a name or the price makes the first choice doubtful."),
            options={"": tr("Per hectare, unless the file states a unit"), EACH: tr("Per pixel"), **area_labels()},
        ),
        spec.Names("COST_BANDS", tr("Bands of the cost"), people.BANDS_HELP),
        spec.Number(
            "BUDGET_COST",
            tr("Money to spend"),
            tr("In the cost's currency. With an area too, the first limit that is reached counts."),
            minimum=0,
        ),
        spec.Boolean(
            "EXTRAPOLATE",
            tr("Allow sites beyond the evidence"),
            tr("Also allows amounts, places and reversed conversions that the model has not seen."),
        ),
        scenarios.BAND,
        cover.ROLES,
        scenarios.SAME_CODES,
    ),
    outputs=(
        scenarios.EFFECT.but(
            label=tr("Effect per km² converted"),
            help=tr("The total effect in °C·km², or in °C times the weights, for each km² converted in the cell."),
        ),
        *scenarios.BESIDE_EFFECT,
        spec.PolygonOutput(
            "SITES",
            tr("Best sites"),
            tr("A scenario layer of the best sites, each with its rank, its area, and its effect with its 95% range."),
            style="scenario",
        ),
        spec.report(tr("What the sites do together, their map, and the curve of cooling against budget.")),
    ),
    script=spec.Script(
        "best_sites",
        "model baseline to_class",
        "output mask band progress report",
        tr("Returns a row for each site, with its wkb in the model's CRS."),
    ),
    run=run,
)
