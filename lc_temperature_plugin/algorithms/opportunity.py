"""Where a conversion would cool most."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..core.text import tr
from ..qgis_layers.features import scenario_from_features
from .framework import scenario_inputs as inputs
from .framework.base import Algorithm
from .framework.job import Job
from .framework.scenario_outputs import add_effect_outputs, effect_paths


class Opportunity(Algorithm):
    def displayName(self) -> str:
        return tr("Best sites for a change")

    def shortHelpString(self) -> str:
        return tr(
            "Answers questions such as: where would planting forest cool most?\n\n"
            "The map shows, for each cell, the total effect of converting its land, spill-over included, divided by "
            "the km² converted. The sites are the cells that cool most within your budget. Each converts one class, "
            "and no more of it than the model has evidence for.\n\n"
            "The sites are a scenario layer: edit them, and run them through Effect of a scenario."
        )

    def initAlgorithm(self, config: dict[str, Any] | None = None) -> None:
        inputs.add_baseline(self)
        self.add_text("TO_CLASS", tr("Class to change to"), tr("A class's name or code."))
        help = tr("A class's name or code. Empty: any class, even water or built-up land if that cools most.")
        self.add_text("FROM_CLASS", tr("Class to convert"), help, optional=True)
        inputs.add_period(self, tr("Period"), tr("Empty: map them all, and choose the sites by the first."))
        help = tr("The area that the sites convert together. Empty: 1% of the land that could be converted.")
        self.add_number("BUDGET_KM2", tr("Area to convert (km²)"), help, minimum=0, optional=True)
        self.add_polygons("MASK", tr("Search within"), tr("Only land in these polygons is considered."), optional=True)
        inputs.add_weights(self)
        help = tr("Also allows amounts, places and reversed conversions that the model has not seen.")
        self.add_boolean("EXTRAPOLATE", tr("Allow sites beyond the evidence"), help, advanced=True)
        help = tr("The total effect in °C·km², or in °C times the weights, for each km² converted in the cell.")
        add_effect_outputs(self, tr("Effect per km² converted"), help)
        help = tr("A scenario layer of the best sites, each with its rank, its area and its effect per km².")
        self.add_polygon_output("SITES", tr("Best sites"), help)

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
            job.number("BUDGET_KM2"),
            mask,
            job.raster("WEIGHTS"),
            job.boolean("EXTRAPOLATE"),
        )
        files = EffectFiles(*effect_paths(job))
        sites = find_opportunities(model, baseline, search, files, bool(job.output("SITES")), job.progress)
        if sites:
            job.styles["SITES"] = partial(set_up_scenario_layer, legend=model.legend, labels=False)
            job.write_table("SITES", sites.columns, sites.rows, sites.polygons, model.grid.wkt)
