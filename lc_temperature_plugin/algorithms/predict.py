"""The effect of a change between two maps."""

from __future__ import annotations

from typing import Any

from ..core.text import tr
from ..qgis_layers import styles
from .framework.base import Algorithm
from .framework.job import Job
from .framework.scenario_outputs import add_as_measured, add_effect_outputs, effect_paths, write_hatching


class Predict(Algorithm):
    def displayName(self) -> str:
        return tr("Effect of a mapped change")

    def shortHelpString(self) -> str:
        return tr(
            "Maps what a change between two land-cover maps does to temperature: a past change, or one from today's "
            "map to a projected one. First give the two maps to Land-cover change.\n\n"
            "The change is averaged onto the model's grid, and its classes are matched to the model's by name and "
            "code. Conversions that the model has no evidence for are left out and listed in the log."
        )

    def initAlgorithm(self, config: dict[str, Any] | None = None) -> None:
        self.add_model()
        self.add_raster("COVER", tr("Cover change"), tr("A cover layer of two dates, on any grid."))
        add_as_measured(self)
        add_effect_outputs(self)
        help = tr(
            "Each class's part of the effect, with a band for each period and class. A period's parts add up to it."
        )
        self.add_raster_output("CONTRIBUTIONS", tr("Contributions"), help, styles.effect, by_default=False)

    def execute(self, job: Job) -> None:
        from ..core.models.file import load_model
        from ..core.scenarios.predict import PredictionFiles, predict

        files = PredictionFiles(*effect_paths(job), job.output("CONTRIBUTIONS"))
        model = load_model(job.file("MODEL"))
        predict(model, job.raster("COVER"), files, job.progress, job.boolean("AS_MEASURED"))
        write_hatching(job, model.grid.wkt, model.periods[0])
