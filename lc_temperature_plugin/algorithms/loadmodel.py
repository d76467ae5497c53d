"""Check and describe a model, or import an estimator."""

from __future__ import annotations

from typing import Any

from ..core.text import tr
from .framework import training_inputs
from .framework.base import Algorithm
from .framework.job import Job
from .framework.temperature_inputs import add_quantity, add_units, add_variable, reading


class LoadModel(Algorithm):
    def displayName(self) -> str:
        return tr("Inspect or import a model")

    def shortHelpString(self) -> str:
        return tr(
            "Checks a model file (.lctm) and shows what the model is, where it applies and how good it is. Opening "
            "such a file never runs code.\n"
            "It also converts your own fitted scikit-learn estimator, saved with joblib, into a model file: a "
            "forest, histogram gradient boosting, bagged trees, a tree, a linear model, a lasso or support vectors. "
            "The estimator must predict °C (or kelvin) from one feature for each class of the cover layer: the "
            "differences in shares for two dates, or the shares for one, on a scale where a whole cell is 1."
        )

    def initAlgorithm(self, config: dict[str, Any] | None = None) -> None:
        files = tr("Models and estimators") + " (*.lctm *.joblib *.pkl *.pickle);;" + tr("All files") + " (*)"
        self.add_file("INPUT", tr("Model or estimator"), tr("A model file (.lctm), or a joblib file."), files)
        help = tr(
            "A joblib file can run any code on this computer when it is opened. Tick this only if you made the file "
            "or trust whoever did. A model file (.lctm) does not need it."
        )
        self.add_boolean("TRUST", tr("I trust this joblib file"), help)
        help = tr(
            "The layer that the estimator was fitted to. Its classes are the features, in the order of its bands "
            "unless the estimator names them, and its changes are the evidence."
        )
        self.add_raster("COVER", tr("To import: cover layer"), help, optional=True)
        help = tr("What the estimator predicts, such as Year or JJA. It chooses the band of the temperature layer.")
        self.add_text("PERIOD", tr("To import: period"), help, optional=True)
        help = tr("The temperatures that the estimator was fitted to. Without them, its effects have no bounds.")
        self.add_raster("TEMPERATURE", tr("To import: temperature layer"), help, optional=True)
        add_units(self)
        add_variable(self)
        add_quantity(self)
        self.add_model_output("OUTPUT", tr("Model"), tr("The checked or converted model."))
        self.add_report_output(tr("What the model is, where it applies and how good it is."))
        training_inputs.add_skill_output(self)

    def execute(self, job: Job) -> dict[str, Any]:
        from ..core.models.file import load_model, save_model
        from ..core.models.importing import import_estimator, is_model_file
        from ..core.reports.trust import describe_model

        path = job.file("INPUT")
        if is_model_file(path):
            model = load_model(path)
        else:
            about = job.raster("COVER"), job.text("PERIOD"), job.raster("TEMPERATURE") or None
            model = import_estimator(path, job.boolean("TRUST"), *about, reading(job), job.progress.part(0, 0.7))
        save_model(model, job.main_output)
        job.progress.update(0.8)
        if report := job.output("REPORT"):
            from ..core.reports.model import write_model_report

            write_model_report(model, report)
        for name, value in describe_model(model):
            job.progress.info(f"{name}: {value}")
        return training_inputs.announce(job, model)
