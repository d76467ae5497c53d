"""A trained model from nothing but an area."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..core.text import tr
from ..qgis_layers import styles
from .framework import area_inputs, training_inputs
from .framework.base import Algorithm
from .framework.job import Job


class AreaModel(Algorithm):
    def displayName(self) -> str:
        return tr("Model for an area")

    def shortHelpString(self) -> str:
        text = tr(
            "Goes from a rectangle on the map to a trained model, with no files of your own. It fetches land cover, "
            "summer surface temperature and elevation, and learns what each change of land cover does there. An area "
            "that is too small to learn from is widened.\n"
            "Read the report's first lines, which say whether to trust the model. Then draw a scenario on the baseline."
        )
        return f"{text}\n{area_inputs.what_is_sent()}"

    def initAlgorithm(self, config: dict[str, Any] | None = None) -> None:
        area_inputs.add_area(self)
        self.add_seed()
        self.add_model_output("OUTPUT", tr("Model"), tr("The trained model, which the other tools apply."))
        help = tr("The mean surface temperature in °C. With two dates, that of the later one.")
        self.add_raster_output("TEMPERATURE", tr("Surface temperature"), help, styles.temperature)
        help = tr("The land-cover map, which scenarios start from.")
        self.add_raster_output("BASELINE", tr("Baseline"), help, styles.classes)
        self.add_report_output(tr("Whether to trust the model, what it found, and the data's sources."))
        training_inputs.add_skill_output(self)

    def execute(self, job: Job) -> dict[str, Any]:
        from ..core.models.area import area_training_data
        from ..core.models.methods.contract import Options
        from ..core.models.methods.registry import LOCAL_EFFECTS

        order, catalogue = area_inputs.order(job), area_inputs.catalogue(job)
        kept = job.output("BASELINE"), job.output("TEMPERATURE")
        folder, fetching = Path(job.main_output).parent, job.progress.part(0, 0.6)
        with area_training_data(order, catalogue, folder, *kept, job.seed, fetching) as data:
            options = Options(seed=job.seed)
            return training_inputs.train_and_save(job, data, LOCAL_EFFECTS, options, job.progress.part(0.6, 1))
