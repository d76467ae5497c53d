"""Tabulate what each change does."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingOutputNumber

from ..core.errors import UserError
from ..core.models.methods.registry import FREQUENT_EVENTS
from ..core.scenarios.polygons import Polygon, Scenario, is_blank
from ..core.text import tr
from ..qgis_layers.features import scenario_from_features, value_of
from .framework import scenario_inputs as inputs
from .framework.base import Algorithm
from .framework.job import Job
from .framework.training_inputs import announce


class Effects(Algorithm):
    def displayName(self) -> str:
        return tr("Effects of each change")

    def shortHelpString(self) -> str:
        return tr(
            "Inserts each land-cover change into a model and tabulates its effect in °C for each period, spill-over "
            "included, for the whole area and for each region.\n"
            "lower_ and upper_ are the 95% confidence interval: how well the average effect is known. "
            "prediction_lower_ and prediction_upper_ are the 95% prediction interval: what a single cell might "
            "show.\n"
            "Only changes that are frequent enough to trust are listed. The log and the report count the others, "
            "and name classes that vary together too closely to be told apart."
        )

    def initAlgorithm(self, config: dict[str, Any] | None = None) -> None:
        self.add_model()
        help = tr("Normally the one that the model learned from. It says where each change occurs, and how often.")
        self.add_raster("COVER", tr("Cover layer"), help)
        help = tr("If empty, each change gets an amount that is usual in the data. The table shows it.")
        self.add_number("PERCENT", tr("Percent of a cell converted"), help, None, 0.01, 100, optional=True)
        help = tr("Polygons in any CRS, each of which gets its own rows. A cell belongs where its centre lies.")
        self.add_polygons("REGIONS", tr("Regions"), help, optional=True)
        help = tr("Polygons with the same name form one region. If empty, each polygon is a region.")
        self.add_field("REGION_FIELD", tr("Field with the regions' names"), help, "REGIONS", optional=True)
        help = tr("A change is listed only if this many cells show it, both in the region and in the training data.")
        self.add_number(
            "LEAST_EVENTS", tr("Fewest cells that show a change"), help, FREQUENT_EVENTS, 5, integer=True, advanced=True
        )
        self.add_table_output("OUTPUT", tr("Effects"), tr("A row for each region and change."))
        self.add_report_output(tr("The table, with figures of the effects and a check for collinearity."))
        self.addOutput(QgsProcessingOutputNumber("LEFT_OUT", tr("Changes left out as too rare")))

    def execute(self, job: Job) -> dict[str, Any]:
        from ..core.analysis.effects import tabulate_effects
        from ..core.models.file import load_model

        model, percent, report = load_model(job.file("MODEL")), job.number("PERCENT"), job.output("REPORT")
        least = job.integer("LEAST_EVENTS") or FREQUENT_EVENTS
        progress = job.progress.part(0, 0.6 if report else 1)
        effects = tabulate_effects(model, job.raster("COVER"), percent, _regions(job), least, progress)
        job.write_table("OUTPUT", effects.columns, effects.rows())
        if report:
            from ..core.reports.effects import write_effects_report

            given = {"MODEL": Path(job.file("MODEL")).name, "PERCENT": percent, "LEAST_EVENTS": least}
            write_effects_report(effects, report, given, job.progress.part(0.6, 1))
        announce(job, model)
        job.progress.info(effects.selection_note)
        for warning in effects.warnings:
            job.progress.warn(warning)
        return {"LEFT_OUT": effects.regions[0].left_out}


def _regions(job: Job) -> dict[str, Scenario]:
    if not job.parameters.get("REGIONS"):
        return {}
    layer = inputs.read_polygons(job, "REGIONS")
    field = inputs.field_index(job, layer, "REGION_FIELD", "REGIONS") if job.text("REGION_FIELD") else -1
    if not layer.features:
        raise UserError(tr("REGIONS has no polygons. Choose another layer, or leave it empty for the whole area."))
    whole = scenario_from_features(layer.features, layer.crs)
    groups: dict[str, list[Polygon]] = {}
    for feature, polygon in zip(layer.features, whole.polygons):
        name = value_of(feature, field)
        name = polygon.label if is_blank(name) else f"{name:.15g}" if isinstance(name, float) else str(name).strip()
        groups.setdefault(name, []).append(polygon)
    return {name: Scenario(polygons, whole.wkt) for name, polygons in groups.items()}
