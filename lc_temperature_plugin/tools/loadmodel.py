"""Check and describe a model, or import an estimator."""

from typing import Any

from ..core.text import tr
from .framework import spec
from .framework.job import Job
from .shared import temperature, training


def run(job: Job) -> dict[str, Any]:
    from ..core.models.file import load_model, save_model
    from ..core.models.importing import import_estimator, is_model_file
    from ..core.reports.trust import describe_model

    if is_model_file(job["INPUT"]):
        model = load_model(job["INPUT"])
    else:
        about = job["COVER"], job["PERIOD"], job["TEMPERATURE"] or None, temperature.reading(job)
        model = import_estimator(job["INPUT"], job["TRUST"], *about, job.progress.part(0, 0.7))
    if output := job.output("OUTPUT"):
        save_model(model, output)
    job.progress.update(0.8)
    if report := job.output("REPORT"):
        from ..core.reports.model import write_model_report

        write_model_report(model, report)
    for name, value in describe_model(model):
        job.progress.info(f"{name}: {value}")
    return training.announce(job, model)


TOOL = spec.Tool(
    tr("Inspect or import a model"),
    tr(
        "Checks a model file (.lctm) and shows what the model is, where it applies and how good it is. Opening "
        "such a file never runs code.\n"
        "It also converts your own fitted scikit-learn estimator, saved with joblib, into a model file: a "
        "forest, histogram gradient boosting, bagged trees, a tree, a linear model, a lasso or support vectors. "
        "The estimator must predict °C (or kelvin) from one feature for each class of the cover layer: the "
        "differences in shares for two dates, or the shares for one, on a scale where a whole cell is 1."
    ),
    inputs=(
        spec.File(
            "INPUT",
            tr("Model or estimator"),
            tr("A model file (.lctm), or a joblib file."),
            argument="model",
            filter=tr("Models and estimators") + " (*.lctm *.joblib *.pkl *.pickle);;" + tr("All files") + " (*)",
            required=True,
        ),
        spec.Boolean(
            "TRUST",
            tr("I trust this joblib file"),
            tr(
                "A joblib file can run any code on this computer when it is opened. Tick this only if you made the "
                "file or trust whoever did. A model file (.lctm) does not need it."
            ),
        ),
        spec.Raster(
            "COVER",
            tr("To import: cover layer"),
            tr(
                "The layer that the estimator was fitted to. Its classes are the features, in the order of its bands "
                "unless the estimator names them, and its changes are the evidence."
            ),
        ),
        spec.Text(
            "PERIOD",
            tr("To import: period"),
            tr("What the estimator predicts, such as Year or JJA. It chooses the band of the temperature layer."),
        ),
        spec.Raster(
            "TEMPERATURE",
            tr("To import: temperature layer"),
            tr("The temperatures that the estimator was fitted to. Without them, its effects have no intervals."),
        ),
        temperature.UNITS,
    ),
    advanced=temperature.ADVANCED,
    outputs=(
        training.OUTPUT.but(help=tr("The checked or converted model.")),
        spec.report(tr("What the model is, where it applies and how good it is.")),
    ),
    results=[training.SKILL],
    script=spec.Script("inspect_model", "model", returns=training.RETURNS_FACTS),
    run=run,
)
