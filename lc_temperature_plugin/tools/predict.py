"""The effect of a change between two maps."""

from ..core.text import tr
from .framework import spec
from .framework.job import Job
from .shared import scenarios


def run(job: Job) -> None:
    from ..core.models.file import load_model
    from ..core.scenarios.predict import PredictionFiles, predict

    model, files = load_model(job["MODEL"]), PredictionFiles(*scenarios.paths(job), job.output("CONTRIBUTIONS"))
    predict(model, job["COVER"], files, job.progress, job["AS_MEASURED"])
    scenarios.write_hatching(job, files.support, model.grid.wkt, model.periods[0])


TOOL = spec.Tool(
    tr("Effect of a mapped change"),
    tr(
        "Maps what a change between two land-cover maps does to temperature: a past change, or one from today's "
        "map to a projected one. First give the two maps to Land-cover change.\n\n"
        "The change is averaged onto the model's grid, and its classes are matched to the model's by name and "
        "code. Conversions that the model has no evidence for are left out and listed in the log."
    ),
    inputs=(
        scenarios.MODEL,
        spec.Raster("COVER", tr("Cover change"), tr("A cover layer of two dates, on any grid."), required=True),
    ),
    advanced=[scenarios.AS_MEASURED],
    outputs=(
        scenarios.EFFECT,
        *scenarios.BESIDE_EFFECT,
        spec.RasterOutput(
            "CONTRIBUTIONS",
            tr("Contributions"),
            tr("Each class's part of the effect, with a band for each period and class. They add up to it."),
            style="effect",
            by_default=False,
        ),
    ),
    script=spec.Script("predict", "model cover output", "progress as_measured"),
    run=run,
)
