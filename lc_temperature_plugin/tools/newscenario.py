"""An empty layer to draw a scenario in."""

from pathlib import Path

from ..core.errors import UserError
from ..core.scenarios.records import SCENARIO_FIELDS
from ..core.text import tr
from .framework import spec
from .framework.job import Job
from .shared import scenarios


def run(job: Job) -> None:
    from ..core.models.file import load_model
    from ..core.saving.containers import protect_drawing

    if Path(job.main_output).suffix.lower() not in (".gpkg", ".shp"):
        raise UserError(tr("That format cannot hold an empty layer to draw in. Save OUTPUT as a GeoPackage (.gpkg)."))
    protect_drawing(*job.targets["OUTPUT"], results_too=True)
    model = load_model(job["MODEL"])
    job.write_table("OUTPUT", SCENARIO_FIELDS, [], [], model.grid.wkt)
    job.style_settings["OUTPUT"] = {"legend": model.legend}


TOOL = spec.Tool(
    tr("New scenario layer"),
    tr(
        "Makes an empty polygon layer to draw a scenario in. Its form lists the model's classes and has a slider "
        "for the percent converted. Polygons are coloured and labelled by what they become.\n\n"
        "Toggle editing, draw, and give the layer to Effect of a scenario. To compare alternatives, name each "
        "polygon's plan and use Compare scenarios."
    ),
    inputs=[scenarios.MODEL],
    outputs=[
        spec.PolygonOutput(
            "OUTPUT",
            tr("Scenario"),
            tr("The layer, in the model's CRS. A GeoPackage keeps the form and the colours inside it."),
            style="scenario",
        )
    ],
    script=spec.Script("new_scenario", "model output"),
    run=run,
)
