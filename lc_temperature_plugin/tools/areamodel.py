"""A trained model from nothing but an area."""

from pathlib import Path
from typing import Any

from ..core.text import tr
from .framework import spec
from .framework.job import Job
from .shared import area, running, training


def run(job: Job) -> dict[str, Any]:
    from ..core.models.area import area_training_data
    from ..core.models.methods.contract import Options
    from ..core.models.methods.registry import LOCAL_EFFECTS

    source = area.order(job), area.catalogue(job), Path(job.main_output).parent
    kept, seed = (job.output("BASELINE"), job.output("TEMPERATURE")), job["SEED"]
    with area_training_data(*source, *kept, seed, job.progress.part(0, 0.6)) as data:
        return training.train_and_save(job, data, LOCAL_EFFECTS, Options(seed=seed), job.progress.part(0.6, 1))


TOOL = spec.Tool(
    tr("Model for an area"),
    tr(
        "Goes from a rectangle on the map to a trained model, with no files of your own. It fetches land cover, "
        "summer surface temperature and elevation, and learns what each change of land cover does there. An area "
        "that is too small to learn from is widened.\n"
        "Read the report's first lines, which say whether to trust the model. Then draw a scenario on its map."
    )
    + "\n"
    + area.WHAT_IS_SENT,
    inputs=(*area.INPUTS, *area.EXTRAS),
    advanced=(*area.ADVANCED, running.SEED),
    outputs=(
        training.OUTPUT,
        spec.RasterOutput(
            "TEMPERATURE",
            tr("Surface temperature"),
            tr("The mean surface temperature in °C. With two dates, that of the later one."),
            style="temperature",
        ),
        spec.RasterOutput(
            "BASELINE", tr("Land cover today"), tr("The map that scenarios start from."), style="baseline"
        ),
        spec.report(tr("Whether to trust the model, what it found, and the data's sources.")),
    ),
    results=[training.SKILL],
    script=spec.Script(
        "area_model", "extent output baseline cache", "temperature report catalogue progress", training.RETURNS_FACTS
    ),
    run=run,
)
