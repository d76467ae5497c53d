"""Compare methods."""

from dataclasses import replace
from typing import Any

from ..core.text import tr
from .framework import spec
from .framework.job import Job
from .shared import running, training


def run(job: Job) -> list[dict[str, Any]]:
    from ..core.analysis.method_comparison import COLUMNS, compare
    from ..core.executor import open_executor
    from ..core.models.file import save_model

    options = training.options(job, job["METHODS"])
    with open_executor(job["CLUSTER"]) as executor:
        data = training.data(job, job.progress.part(0, 0.05))
        comparison = compare(data, job["METHODS"], replace(options, executor=executor), job.progress.part(0.05, 0.9))
    model = comparison.winner.model
    save_model(model, job.main_output)
    job.write_table("SCORES", COLUMNS, comparison.rows())
    if report := job.output("REPORT"):
        from ..core.reports.method_comparison import write_methods_report

        write_methods_report(comparison, report, job.progress.part(0.9, 1))
    job.progress.info(comparison.finding)
    training.announce(job, model)
    job.results["WINNER"] = model.method
    return comparison.rows()


TOOL = spec.Tool(
    tr("Compare methods"),
    tr(
        "Trains several methods and scores them, beside a model with no effect at all, on the same held-out "
        "blocks and the same target. It says whether the winner's lead is more than noise, and saves the "
        "winner.\n"
        "Every method but Local effects needs scikit-learn. If the provider's settings name a Dask cluster, "
        "their folds run there."
    ),
    inputs=(
        *training.LAYERS,
        spec.Choices(
            "METHODS",
            tr("Methods"),
            tr("The methods to compare. Bagged trees and Random forest take the longest."),
            options=training.METHOD_LABELS,
            default=list(range(len(training.METHOD_LABELS))),
            required=True,
        ),
        *training.INPUTS,
    ),
    advanced=(*training.ADVANCED, running.CLUSTER),
    outputs=(
        training.OUTPUT.but(label=tr("Best model"), help=tr("The model of the method with the highest skill.")),
        spec.TableOutput(
            "SCORES",
            tr("Scores"),
            tr(
                "A row for each method and period: RMSE and MAE in °C and skill, each with its standard deviation over "
                "the folds (_sd), and the seconds that the method took."
            ),
        ),
        spec.report(tr("The ranking, whether to trust the winner, and what it found.")),
    ),
    results=(training.SKILL, spec.Result("WINNER", tr("Best method"), type="text")),
    script=spec.Script(
        "compare_methods",
        "cover temperature output",
        "methods covariates options progress",
        tr("Returns the scores."),
        [training.OPTIONS],
    ),
    run=run,
)
