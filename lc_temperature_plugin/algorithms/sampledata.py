"""Create the sample data."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingParameterFolderDestination

from ..core.outputs import staged_outputs
from ..core.text import tr
from ..qgis_layers import point_outputs, styles
from ..qgis_layers.containers import protect_other_layers
from .framework.base import Algorithm
from .framework.job import Job


class SampleData(Algorithm):
    def displayName(self) -> str:
        return tr("Create sample data (simulated)")

    def shortHelpString(self) -> str:
        return tr(
            "Writes a small simulated region, 48 by 36 km, with a town, fields, forests and a lake. None of it is "
            "real.\n"
            "It has all that the other tools need: land-cover maps for 2005 and 2020 and a projected one for 2035, "
            "monthly temperatures for 2005 and 2020, a legend, elevation, population, two districts, a week of air "
            "temperatures from loggers, and three plans to try as scenarios.\n"
            "The temperatures hold a known effect of each class, listed in the folder's README, so that you can see "
            "how well a model finds it."
        )

    def initAlgorithm(self, config: dict[str, Any] | None = None) -> None:
        self.add_boolean(
            "LOAD",
            tr("Add the layers to the project"),
            tr("Adds the maps, the temperatures and the plans. The other files are in the folder."),
            True,
        )
        self.add_seed()
        self.add(
            QgsProcessingParameterFolderDestination("OUTPUT", tr("Sample folder")),
            tr("Where to write the files. An earlier sample there is replaced."),
        )

    def execute(self, job: Job) -> dict[str, Any]:
        from ..core.sample.contents import FILES, LEGEND
        from ..core.sample.files import write_sample
        from ..qgis_layers.scenario_layer import set_up_scenario_layer

        folder = self.parameterAsFileOutput(job.parameters, "OUTPUT", job.context)
        layer_styles: dict[str, styles.Style] = {
            "TEMPERATURE_BEFORE": styles.temperature,
            "TEMPERATURE_AFTER": styles.temperature,
            "COVER_BEFORE": styles.classes,
            "COVER_AFTER": styles.classes,
            "PLANS": partial(set_up_scenario_layer, legend=LEGEND),
        }
        for name in FILES.values():
            protect_other_layers(str(Path(folder) / name))
        with staged_outputs() as outputs:
            staged = {key: outputs.stage(Path(folder) / name) for key, name in FILES.items()}
            write_sample(staged, job.seed, job.progress)
            unloaded = {"COVER_FUTURE": styles.classes, "DISTRICTS": styles.outline, "LOGGERS": point_outputs.stations}
            unloaded["POPULATION"] = styles.population
            for key, style in {**layer_styles, **unloaded}.items():
                styles.save_with_file(staged[key], style)
            job.progress.check()
        if job.boolean("LOAD"):
            job.load({str(Path(folder) / FILES[key]): style for key, style in layer_styles.items()})
        return {"OUTPUT": folder}
