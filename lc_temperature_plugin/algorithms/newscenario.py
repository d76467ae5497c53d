"""An empty layer to draw a scenario in."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import QgsCoordinateReferenceSystem

from ..core.errors import UserError
from ..core.text import tr
from ..qgis_layers.containers import protect_drawing
from .framework.base import Algorithm
from .framework.job import Job


class NewScenario(Algorithm):
    def displayName(self) -> str:
        return tr("New scenario layer")

    def shortHelpString(self) -> str:
        return tr(
            "Makes an empty polygon layer to draw a scenario in. Its form lists the model's classes and has a slider "
            "for the percent converted. Polygons are coloured and labelled by what they become.\n\n"
            "Toggle editing, draw, and give the layer to Effect of a scenario. To compare alternatives, name each "
            "polygon's plan and use Compare scenarios."
        )

    def initAlgorithm(self, config: dict[str, Any] | None = None) -> None:
        self.add_model()
        help = tr("The layer, in the model's CRS. A GeoPackage keeps the form and the colours inside it.")
        self.add_polygon_output("OUTPUT", tr("Scenario"), help)

    def execute(self, job: Job) -> None:
        from ..core.models.file import load_model
        from ..qgis_layers.scenario_layer import set_up_scenario_layer, write_empty_layer

        if Path(job.main_output).suffix.lower() not in (".gpkg", ".shp"):
            raise UserError(
                tr("That format cannot hold an empty layer to draw in. Save OUTPUT as a GeoPackage (.gpkg).")
            )
        protect_drawing(str(job.targets["OUTPUT"]))
        model = load_model(job.file("MODEL"))
        write_empty_layer(job.main_output, QgsCoordinateReferenceSystem.fromWkt(model.grid.wkt))
        job.styles["OUTPUT"] = partial(set_up_scenario_layer, legend=model.legend)
