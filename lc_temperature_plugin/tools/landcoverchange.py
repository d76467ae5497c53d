"""Two land-cover maps to the change in each cell's class shares."""

from typing import Any

from ..core.text import tr
from .framework import spec
from .framework.job import Job
from .shared import cover, running

_COLUMNS = {"from_code": int, "to_code": int, "from_class": str, "to_class": str, "area_km2": float, "map_value": int}


def run(job: Job) -> list[dict[str, Any]]:
    from ..core.cover.build import land_cover_change
    from ..core.executor import open_executor

    maps = cover.map_input(job, "BEFORE", "BEFORE_BAND"), cover.map_input(job, "AFTER", "AFTER_BAND")
    files = job.main_output, job.output("TRANSITION_MAP")
    with open_executor(job["CLUSTER"]) as executor:
        rows = [row._asdict() for row in land_cover_change(*maps, *files, cover.options(job), executor, job.progress)]
    job.write_table("TRANSITIONS", _COLUMNS, rows)
    return rows


TOOL = spec.Tool(
    tr("Land-cover change"),
    tr(
        "Compares two land-cover maps and gives, for each cell of a grid, how much each class grew or shrank. "
        "Train a model on the result together with the temperature change between the same dates.\n"
        "The maps may have any size, grid and CRS, and hold class codes or one band of shares for each class. "
        "Each pixel counts by its true area in each cell, codes are never interpolated, and only land that is "
        "mapped at both dates counts."
    ),
    inputs=(
        spec.Raster("BEFORE", tr("Earlier map"), tr("The land cover at the earlier date."), required=True),
        cover.BAND.but(name="BEFORE_BAND", label=tr("Band of the earlier map"), raster="BEFORE"),
        spec.Raster(
            "AFTER", tr("Later map"), tr("The land cover at the later date, with the same class codes."), required=True
        ),
        cover.BAND.but(name="AFTER_BAND", label=tr("Band of the later map"), raster="AFTER"),
        *cover.INPUTS,
    ),
    advanced=(
        cover.ROLES,
        *cover.ADVANCED,
        spec.Boolean(
            "SAME_CODES",
            tr("Whole classes really were replaced"),
            tr("Accept maps in which one class takes another's place everywhere, which looks like renumbered codes."),
        ),
        running.CLUSTER,
    ),
    outputs=(
        spec.RasterOutput(
            "OUTPUT",
            tr("Land-cover change"),
            tr("A cover layer: each class's change in share, then its earlier share, and last the mapped part."),
            style="cover",
        ),
        spec.TableOutput(
            "TRANSITIONS",
            tr("Transitions"),
            tr("The km² that went from each class to each other, or stayed, over all mapped land on the grid."),
        ),
        spec.RasterOutput(
            "TRANSITION_MAP",
            tr("Main change"),
            tr("The conversion that covers most of each cell. Its values are the table's map_value."),
            style="classes",
        ),
    ),
    script=spec.Script(
        "land_cover_change",
        "before after output",
        "bands progress",
        tr("Returns the transitions."),
        (spec.pair("bands", "before_band", "after_band"), cover.LEAST_MAPPED_PART),
    ),
    run=run,
)
