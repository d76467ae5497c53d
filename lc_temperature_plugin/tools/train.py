"""Train a model."""

from typing import Any

from ..core.text import tr
from .framework import spec
from .framework.job import Job
from .shared import training


def run(job: Job) -> dict[str, Any]:
    options = training.options(job, [job["METHOD"]])
    data = training.data(job, job.progress.part(0, 0.1))
    return training.train_and_save(job, data, job["METHOD"], options, job.progress.part(0.1, 1))


TOOL = spec.Tool(
    tr("Train a model"),
    tr(
        "Learns what each change of land cover does to temperature, from two dates or from the differences "
        "between nearby cells at one date. If the two dates' temperatures show that part of the mapped change "
        "never happened, it says so and compares nearby cells instead.\n"
        "The model is tested on blocks of the map that it has not seen. The report's first lines say whether to "
        "trust it. Its skill is 1 for a perfect model, and 0 for one that does no better than ignoring land "
        "cover.\n"
        "Next, draw polygons in a new scenario layer and apply the model to them."
    ),
    inputs=(
        *training.LAYERS,
        spec.Choice(
            "METHOD",
            tr("Method"),
            tr(
                "Local effects suits nearly every use: it learns effects that differ between regions, grow with the "
                "amount converted and spill over to nearby cells. The others need scikit-learn. Random forest with the "
                "background kept is the recipe of Kolevatova and others (2021)."
            ),
            options=training.METHOD_LABELS,
            required=True,
        ),
        *training.INPUTS,
    ),
    advanced=training.ADVANCED,
    outputs=(training.OUTPUT, spec.report(tr("Whether to trust the model, what it found, and how to repeat the run."))),
    results=[training.SKILL],
    script=spec.Script(
        "train",
        "cover temperature output",
        "report method covariates options progress",
        training.RETURNS_FACTS,
        [training.OPTIONS],
    ),
    run=run,
)
