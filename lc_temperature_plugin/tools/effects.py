"""Tabulate what each change does."""

from pathlib import Path
from typing import Any

from ..core.errors import UserError
from ..core.models.methods.registry import FREQUENT_EVENTS
from ..core.scenarios.polygons import Polygon, Scenario, is_blank
from ..core.text import tr
from .framework import spec
from .framework.job import Job
from .shared import scenarios, training


def run(job: Job) -> list[dict[str, Any]]:
    from ..core.analysis.effects import tabulate_effects
    from ..core.models.file import load_model

    model, percent, least, report = load_model(job["MODEL"]), job["PERCENT"], job["LEAST_EVENTS"], job.output("REPORT")
    regions = _regions(job) if job["REGIONS"] else {}
    effects = tabulate_effects(model, job["COVER"], percent, regions, least, job.progress.part(0, 0.6 if report else 1))
    job.write_table("OUTPUT", effects.columns, effects.rows())
    if report:
        from ..core.reports.effects import write_effects_report

        given = {"MODEL": Path(job["MODEL"]).name, "PERCENT": percent, "LEAST_EVENTS": least}
        write_effects_report(effects, report, given, job.progress.part(0.6, 1))
    training.announce(job, model)
    job.progress.info(effects.selection_note)
    for warning in effects.warnings:
        job.progress.warn(warning)
    job.results["LEFT_OUT"] = effects.regions[0].left_out
    return effects.rows()


def _regions(job: Job) -> dict[str, Scenario]:
    layer = scenarios.polygon_layer(job, "REGIONS")
    field = scenarios.field_index(job, layer, "REGION_FIELD", "REGIONS") if job["REGION_FIELD"] else -1
    if not layer.records:
        raise UserError(tr("REGIONS has no polygons. Choose another layer, or leave it empty for the whole area."))
    groups: dict[str, list[Polygon]] = {}
    for name, polygon in zip(layer.column(field), layer.scenario().polygons):
        name = polygon.label if is_blank(name) else f"{name:.15g}" if isinstance(name, float) else str(name).strip()
        groups.setdefault(name, []).append(polygon)
    return {name: Scenario(polygons, layer.wkt) for name, polygons in groups.items()}


TOOL = spec.Tool(
    tr("Effects of each change"),
    tr(
        "Inserts each land-cover change into a model and tabulates its effect in °C for each period, spill-over "
        "included, for the whole area and for each region.\n"
        "lower_ and upper_ are the 95% interval: how well the expected effect is known. "
        "prediction_lower_ and prediction_upper_ are the 95% range of what a single cell might show.\n"
        "Only changes that are frequent enough to trust are listed. The log and the report count the others, "
        "and name classes that vary together too closely to be told apart."
    ),
    inputs=(
        scenarios.MODEL,
        spec.Raster(
            "COVER",
            tr("Cover layer"),
            tr("Normally the one that the model learned from. It says where each change occurs, and how often."),
            required=True,
        ),
        spec.Number(
            "PERCENT",
            tr("Percent of a cell converted"),
            tr("If empty, each change gets an amount that is usual in the data. The table shows it."),
            minimum=0.01,
            maximum=100,
        ),
        spec.Polygons(
            "REGIONS",
            tr("Regions"),
            tr("Polygons in any CRS, each of which gets its own rows. A cell belongs where its centre lies."),
        ),
        spec.Field(
            "REGION_FIELD",
            tr("Field with the regions' names"),
            tr("Polygons with the same name form one region. If empty, each polygon is a region."),
            layer="REGIONS",
        ),
    ),
    advanced=[
        spec.Number(
            "LEAST_EVENTS",
            tr("Fewest cells that show a change"),
            tr("A change is listed only if this many cells show it, both in the region and in the training data."),
            default=FREQUENT_EVENTS,
            minimum=5,
            integer=True,
            required=True,
        )
    ],
    outputs=(
        spec.TableOutput("OUTPUT", tr("Effects"), tr("A row for each region and change.")),
        spec.report(tr("The table, with figures of the effects and a check for collinearity.")),
    ),
    results=[spec.Result("LEFT_OUT", tr("Changes left out as too rare"))],
    script=spec.Script("effects", "model cover", "percent progress", tr("Returns a row for each region and change.")),
    run=run,
)
