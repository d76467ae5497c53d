"""One land-cover map to each cell's class shares."""

from ..core.text import tr
from .framework import spec
from .framework.job import Job
from .shared import cover, running


def run(job: Job) -> None:
    from ..core.cover.build import land_cover_shares
    from ..core.executor import open_executor

    with open_executor(job["CLUSTER"]) as executor:
        land_cover_shares(cover.map_input(job, "INPUT"), job.main_output, cover.options(job), executor, job.progress)


TOOL = spec.Tool(
    tr("Land-cover shares"),
    tr(
        "Gives the share of each land-cover class in each cell of a grid. Train a model on the result together "
        "with the mean temperature of the same years: this works with one map, and where little has changed.\n"
        "The map may have any size, grid and CRS, and hold class codes or one band of shares for each class. "
        "Each pixel counts by its true area in each cell, and codes are never interpolated."
    ),
    inputs=(cover.MAP, cover.BAND, *cover.INPUTS, cover.ROLES),
    advanced=(*cover.ADVANCED, running.CLUSTER),
    outputs=[
        spec.RasterOutput(
            "OUTPUT",
            tr("Land-cover shares"),
            tr("A cover layer: each class's share of the cell's mapped land, and last the mapped part."),
            style="cover",
        )
    ],
    script=spec.Script("land_cover_shares", "cover_map output", "band progress", shorthands=[cover.LEAST_MAPPED_PART]),
    run=run,
)
