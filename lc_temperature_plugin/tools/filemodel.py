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

    part, seed = job.progress.part, job["SEED"]
    mean = job.output("TEMPERATURE") or job.scratch("temperature.tif")
    scenes = Selection(job["TEMPERATURES"], job["YEARS"], job["QUALITY"])
    seasonal_temperature(scenes, mean, job["MONTHS"], temperature.reading(job), part(0, 0.2), job["HOTTEST"])
    job.names["VARIABLE"] = job.names.get("MAP_VARIABLE", "MAP_VARIABLE")  # from here on, messages mean the map's
    shares, options = job.scratch("cover.tif"), replace(cover.options(job), grid=mean, variable=job["MAP_VARIABLE"])
    land_cover_shares(cover.map_input(job, "MAP"), shares, options, progress=part(0.2, 0.35), name="MAP")
    data = load_training_data(shares, mean, job["COVARIATES"], seed=seed, progress=part(0.35, 0.4))
    data = replace(data, inputs=_given(job))
    return training.train_and_save(job, data, LOCAL_EFFECTS, Options(seed=seed), part(0.4, 1))


def _given(job: Job) -> dict[str, str]:
    """What reports list as the model's inputs. Files go without their folders."""
    from ..core.rasters.georeference import file_of

    def text(parameter: spec.Input, value: Any) -> str:
        is_file = isinstance(parameter, spec.Source)
        return Path(file_of(getattr(value, "address", value))).name if is_file else str(value)

    given = {
        each.name: ", ".join(text(each, item) for item in spec.listed(job[each.name]))
        for each in job.inputs()
        if job[each.name] is not False
    }
    return {name: value for name, value in given.items() if value and name != "SEED"}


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
        cover.VARIABLE.but(name="MAP_VARIABLE", label=tr("Land-cover variable")),
        cover.ROLES,
        *cover.LEGEND_DETAILS,
        cover.NO_DATA,
        cover.MIN_MAPPED,
        temperature.YEARS,
        *temperature.ADVANCED,
        temperature.LEVEL,
        temperature.BAND_DATES,
        temperature.HOTTEST,
        running.SEED,
    ),
    outputs=(
        training.OUTPUT,
        temperature.MEANS.but(name="TEMPERATURE", by_default=False),
        spec.report(tr("Whether to trust the model, and what it found.")),
    ),
    results=[training.SKILL],
    script=spec.Script("file_model", "cover_map temperatures output", "report", training.RETURNS_FACTS),
    aliases={"INPUT": "TEMPERATURES", "GRID": "TEMPERATURES", "COVER": "MAP"},
    run=run,
)
