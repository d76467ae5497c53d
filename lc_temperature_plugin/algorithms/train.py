"""Train a model."""

from __future__ import annotations

from typing import Any

from ..core.models.methods.registry import METHODS
from ..core.text import tr
from .framework import training_inputs
from .framework.base import Algorithm
from .framework.job import Job


class Train(Algorithm):
    def displayName(self) -> str:
        return tr("Train a model")

    def shortHelpString(self) -> str:
        return tr(
            "Learns what each change of land cover does to temperature, from two dates or from the differences "
            "between nearby cells at one date. If the two dates' temperatures show that part of the mapped change "
            "never happened, it says so and compares nearby cells instead.\n"
            "The model is tested on blocks of the map that it has not seen. The report's first lines say whether to "
            "trust it. Its skill is 1 for a perfect model, and 0 for one that does no better than ignoring land "
            "cover.\n"
            "Next, draw polygons in a new scenario layer and apply the model to them."
        )

    def initAlgorithm(self, config: dict[str, Any] | None = None) -> None:
        training_inputs.add_layers(self)
        help = tr(
            "Local effects suits nearly every use: it learns effects that differ between regions, grow with the "
            "amount converted and spill over to nearby cells. The others need scikit-learn. Random forest with the "
            "background kept is the recipe of Kolevatova and others (2021)."
        )
        self.add_choice("METHOD", tr("Method"), help, [method.label for method in METHODS.values()])
        training_inputs.add_options(self)
        self.add_model_output("OUTPUT", tr("Model"), tr("The trained model, which the other tools apply."))
        self.add_report_output(tr("Whether to trust the model, what it found, and how to repeat the run."))
        training_inputs.add_skill_output(self)

    def execute(self, job: Job) -> dict[str, Any]:
        method = list(METHODS)[job.choice("METHOD")]
        options = training_inputs.training_options(job, [method])
        data = training_inputs.training_data(job, job.progress.part(0, 0.1))
        return training_inputs.train_and_save(job, data, method, options, job.progress.part(0.1, 1))
