"""Where a conversion would cool most."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..core.areas import KM2_PER_HECTARE
from ..core.errors import UserError
from ..core.scenarios.polygons import period_index
from ..core.text import tr
from ..qgis_layers.features import scenario_from_features
from .framework import scenario_inputs as inputs
from .framework.base import Algorithm
from .framework.job import Job
from .framework.scenario_outputs import add_effect_outputs, effect_paths, write_hatching


class Opportunity(Algorithm):
    def displayName(self) -> str:
        return tr("Best sites for a change")

    def shortHelpString(self) -> str:
        return tr(
            "Answers questions such as: where would planting forest cool most?\n\n"
            "The map shows, for each cell, the total effect of converting its land, spill-over included, divided by "
            "the km² converted. The sites are the patches of cells that cool most within your budget of land or "
            "money. Each converts a part of one class, and no more than the model has evidence for. Water is never "
            "converted unless you choose it.\n\n"
            "The sites are a scenario layer: edit them, and run them through Effect of a scenario."
        )

    def initAlgorithm(self, config: dict[str, Any] | None = None) -> None:
        inputs.add_baseline(self)
        self.add_listed("TO_CLASS", tr("Class to change to"), tr("A class's name or code."))
        help = tr("A class's name or code. Empty: any class but water.")
        self.add_listed("FROM_CLASS", tr("Class to convert"), help, optional=True)
        inputs.add_period(self, tr("Period"), tr("Empty: map them all, and choose the sites by the first."))
        help = tr(
            "The area that the sites convert together. Without any budget: 1% of the land that could be converted."
        )
        self.add_number("BUDGET_HA", tr("Area to convert (ha)"), help, minimum=0, optional=True)
        help = tr("The same in km², for a region.")
        self.add_number("BUDGET_KM2", tr("Or in km²"), help, minimum=0, optional=True)
        help = tr("Empty: 25% of built land, as by street trees and yards, and all of any other land.")
        self.add_number("MAX_PERCENT", tr("Most of a site to convert (%)"), help, None, 0, 100, optional=True)
        help = tr(
            "A raster of the money for each hectare converted, unless its unit or name gives another area. "
            "Sites then go by their cooling for the money."
        )
        self.add_raster("COST", tr("Cost per hectare"), help, optional=True)
        help = tr("In the cost's currency. With an area too, the first limit that is reached counts.")
        self.add_number("BUDGET_COST", tr("Money to spend"), help, minimum=0, optional=True)
        self.add_polygons("MASK", tr("Search within"), tr("Only land in these polygons is considered."), optional=True)
        inputs.add_weights(self)
        help = tr("Also allows amounts, places and reversed conversions that the model has not seen.")
        self.add_boolean("EXTRAPOLATE", tr("Allow sites beyond the evidence"), help, advanced=True)
        help = tr("The total effect in °C·km², or in °C times the weights, for each km² converted in the cell.")
        add_effect_outputs(self, tr("Effect per km² converted"), help)
        help = tr("A scenario layer of the best sites, each with its rank, its area and its effect.")
        self.add_polygon_output("SITES", tr("Best sites"), help)
        self.add_report_output(tr("What the sites do together, their map, and the curve of cooling against budget."))

    def execute(self, job: Job) -> None:
        from ..core.analysis.opportunity import Search, find_opportunities
        from ..core.scenarios.rasters import EffectFiles
        from ..qgis_layers.scenario_layer import set_up_scenario_layer

        model, baseline = inputs.model_and_baseline(job)
        mask = None
        if job.parameters.get("MASK"):
            layer = inputs.read_polygons(job, "MASK")
            mask = scenario_from_features(layer.features, layer.crs)
        search = Search(
            job.text("TO_CLASS"),
            job.text("FROM_CLASS"),
            job.text("PERIOD"),
            _budget_km2(job),
            mask,
            job.raster("WEIGHTS"),
            job.boolean("EXTRAPOLATE"),
            job.number("MAX_PERCENT"),
            job.raster("COST"),
            job.number("BUDGET_COST"),
        )
        files, report = EffectFiles(*effect_paths(job)), job.output("REPORT")
        sites = find_opportunities(model, baseline, search, files, bool(job.output("SITES") or report), job.progress)
        write_hatching(job, model.grid.wkt, model.periods[period_index(model.periods, search.period)])
        if sites:
            job.styles["SITES"] = partial(set_up_scenario_layer, legend=model.legend, labels=False)
            job.write_table("SITES", sites.columns, sites.rows, sites.polygons, model.grid.wkt)
        if sites and report:
            from ..core.reports.sites import write_sites_report

            write_sites_report(report, sites, model, baseline, job.progress.part(1, 1))


def _budget_km2(job: Job) -> float | None:
    hectares, km2 = job.number("BUDGET_HA"), job.number("BUDGET_KM2")
    if hectares is not None and km2 is not None:
        raise UserError(tr("Give the area once: as BUDGET_HA or as BUDGET_KM2."))
    return km2 if hectares is None else hectares * KM2_PER_HECTARE
