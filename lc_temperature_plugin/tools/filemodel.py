"""A trained model from a map and temperatures of one date."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ..core.text import tr
from .framework import spec
from .framework.job import Job
from .shared import cover, running, temperature, training


def run(job: Job) -> dict[str, Any]:
    from ..core.climate.seasons import Selection, seasonal_temperature
    from ..core.cover.build import land_cover_shares
    from ..core.models.loading import load_training_data
    from ..core.models.methods.contract import Options
    from ..core.models.methods.registry import LOCAL_EFFECTS
    from ..core.rasters.georeference import file_of

    part, seed = job.progress.part, job["SEED"]
    mean = job.output("TEMPERATURE") or job.scratch("temperature.tif")
    scenes = Selection(job["TEMPERATURES"], job["YEARS"], job["QUALITY"])
    seasonal_temperature(scenes, mean, job["MONTHS"], temperature.reading(job), part(0, 0.2))
    shares = job.scratch(Path(file_of(job["MAP"])).stem + ".tif")  # reports name it as their source
    options = replace(cover.options(job), grid=mean, variable="")
    land_cover_shares(cover.map_input(job, "MAP"), shares, options, progress=part(0.2, 0.35), name="MAP")
    data = load_training_data(shares, mean, job["COVARIATES"], seed=seed, progress=part(0.35, 0.4))
    return training.train_and_save(job, data, LOCAL_EFFECTS, Options(seed=seed), part(0.4, 1))


TOOL = spec.Tool(
    tr("Model from your own files"),
    tr(
        "Goes from a land-cover map and the temperatures of about the same years to a trained model. It averages the "
        "temperatures, finds each class's share of their cells, and learns from the differences between nearby cells.\n"
        "Read the report's first lines, which say whether to trust the model. Then draw a scenario on the map."
    ),
    inputs=(
        cover.MAP.but(name="MAP"),
        cover.LEGEND,
        cover.LEGEND_FILE,
        temperature.FILES.but(name="TEMPERATURES", argument=""),
        temperature.MONTHS,
        temperature.UNITS,
        temperature.QUALITY,
        training.COVARIATES,
    ),
    advanced=(
        cover.BAND.but(raster="MAP"),
        cover.NO_DATA,
        temperature.YEARS,
        *temperature.ADVANCED,
        temperature.LEVEL,
        running.SEED,
    ),
    outputs=(
        training.OUTPUT,
        temperature.MEANS.but(name="TEMPERATURE", by_default=False),
        spec.report(tr("Whether to trust the model, and what it found.")),
    ),
    results=[training.SKILL],
    script=spec.Script("file_model", "cover_map temperatures output", "report", training.RETURNS_FACTS),
    aliases={"INPUT": "TEMPERATURES"},
    run=run,
)
