"""Compare methods."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from qgis.core import QgsProcessingOutputString

from ..core.models.methods.registry import METHODS
from ..core.text import tr
from .framework import training_inputs
from .framework.base import Algorithm
from .framework.job import Job


class Compare(Algorithm):
    def displayName(self) -> str:
        return tr("Compare methods")

    def shortHelpString(self) -> str:
        return tr(
            "Trains several methods and scores them, beside a baseline with no effect at all, on the same held-out "
            "blocks and the same target. It says whether the winner's lead is more than noise, and saves the "
            "winner.\n"
            "Every method but Local effects needs scikit-learn. If the provider's settings name a Dask cluster, "
            "their folds run there."
        )

    def initAlgorithm(self, config: dict[str, Any] | None = None) -> None:
        training_inputs.add_layers(self)
        help = tr("The methods to compare. Bagged trees and Random forest take the longest.")
        labels = [method.label for method in METHODS.values()]
        self.add_choice("METHODS", tr("Methods"), help, labels, list(range(len(labels))))
        training_inputs.add_options(self)
        self.add_model_output("OUTPUT", tr("Best model"), tr("The model of the method with the highest skill."))
        help = tr(
            "A row for each method and period: RMSE and MAE in °C and skill, each with its standard deviation over "
            "the folds (_sd), and the seconds that the method took."
        )
        self.add_table_output("SCORES", tr("Scores"), help)
        self.add_report_output(tr("The ranking, whether to trust the winner, and what it found."))
        training_inputs.add_skill_output(self)
        self.addOutput(QgsProcessingOutputString("WINNER", tr("Best method")))

    def execute(self, job: Job) -> dict[str, Any]:
        from ..core.analysis.method_comparison import COLUMNS, compare
        from ..core.executor import open_executor
        from ..core.models.file import save_model

        methods = [name for index, name in enumerate(METHODS) if index in job.choices("METHODS")]
        options = training_inputs.training_options(job, methods)
        with open_executor(job.cluster_address) as executor:
            data = training_inputs.training_data(job, job.progress.part(0, 0.05))
            comparison = compare(data, methods, replace(options, executor=executor), job.progress.part(0.05, 0.9))
        model = comparison.winner.model
        save_model(model, job.main_output)
        job.write_table("SCORES", COLUMNS, comparison.rows())
        if report := job.output("REPORT"):
            from ..core.reports.method_comparison import write_comparison_report

            write_comparison_report(comparison, report, job.progress.part(0.9, 1))
        job.progress.info(comparison.finding)
        return {**training_inputs.announce(job, model), "WINNER": model.method}
