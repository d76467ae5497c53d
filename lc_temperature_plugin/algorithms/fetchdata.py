"""Land cover, temperature and elevation from an open catalogue."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessingOutputFile, QgsProcessingOutputRasterLayer, QgsProcessingParameterFolderDestination

from ..core.text import tr
from ..qgis_layers import styles
from .framework import area_inputs
from .framework.base import Algorithm
from .framework.job import Job

_STYLES: dict[str, styles.Style] = {  # from the bottom up
    "ELEVATION": styles.elevation,
    "TEMPERATURE_CHANGE": styles.temperature,
    "TEMPERATURE": styles.temperature,
    "MAP_BEFORE": styles.classes,
    "MAP": styles.classes,
}


class FetchData(Algorithm):
    def displayName(self) -> str:
        return tr("Get data for an area")

    def shortHelpString(self) -> str:
        text = tr(
            "Fetches a land-cover map, the mean surface temperature and the elevation of an area, ready for the other "
            "tools. It reads only the area's part of each file, and only the scenes that are clear there. A town is "
            "about 30 MB.\n"
            "What was fetched is kept, so a second or interrupted run asks only for what is missing."
        )
        return f"{text}\n{area_inputs.what_is_sent()}"

    def initAlgorithm(self, config: dict[str, Any] | None = None) -> None:
        area_inputs.add_area(self)
        self.add_boolean("LOAD", tr("Add the layers to the project"), tr("They also stay in the folder."), True)
        help = tr("Where to write the layers and their record, sources.csv. Earlier fetched ones there are replaced.")
        self.add(QgsProcessingParameterFolderDestination("OUTPUT", tr("Folder")), help)
        for name, label in (
            ("MAP", tr("Land-cover map")),
            ("TEMPERATURE", tr("Mean surface temperature")),
            ("ELEVATION", tr("Elevation, if the catalogue has it")),
            ("MAP_BEFORE", tr("Earlier land-cover map, for two dates")),
            ("TEMPERATURE_CHANGE", tr("Temperature change, for two dates")),
        ):
            self.addOutput(QgsProcessingOutputRasterLayer(name, label))
        self.addOutput(QgsProcessingOutputFile("RECORD", tr("Every scene and tile, with its licence and credit")))

    def execute(self, job: Job) -> dict[str, Any]:
        from ..core.catalogues.fetch import fetch_into_folder

        folder = self.parameterAsFileOutput(job.parameters, "OUTPUT", job.context)

        def style(name: str, draft: str) -> None:
            if name in _STYLES:
                styles.save_with_file(draft, _STYLES[name])

        files = fetch_into_folder(area_inputs.order(job), folder, area_inputs.catalogue(job), job.progress, style)
        if job.boolean("LOAD"):
            job.load({files[name]: each for name, each in _STYLES.items() if name in files})
        return {"OUTPUT": folder, **dict.fromkeys(_STYLES), **files}
