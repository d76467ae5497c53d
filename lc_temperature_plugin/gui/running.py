"""Running the toolbox's algorithms from the panel, as a user would: any one, or those that train on the sample."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)

from ..core.progress import SILENT, Progress
from ..core.sample.contents import FILES
from ..core.text import tr

MODEL = "simulated_model.lctm"


class PanelFeedback(QgsProcessingFeedback):
    """Hands a job's own `Progress` to an algorithm, whose `Job` looks for it."""

    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self.job_progress = progress


def run_tool(name: str, progress: Progress = SILENT, /, **parameters: Any) -> dict[str, Any]:
    """Run an algorithm in this thread, whichever it is."""
    algorithm = QgsApplication.processingRegistry().algorithmById("lctemp:" + name)
    values = {key: str(value) if isinstance(value, Path) else value for key, value in parameters.items()}
    return dict(algorithm.run(values, QgsProcessingContext(), PanelFeedback(progress), {}, False)[0])


def train_sample(folder: Path, report: Path | None = None, progress: Progress = SILENT) -> Path:
    """Write the sample and its MODEL into `folder`, and return it."""
    files = {key: str(folder / name) for key, name in FILES.items()}
    cover, temperature = folder / "simulated_cover_change.tif", folder / "simulated_temperature_change.tif"
    run_tool("sampledata", OUTPUT=folder)
    progress.update(0.3)
    run_tool(
        "temperaturechange",
        BEFORE=[files["TEMPERATURE_BEFORE"]],
        AFTER=[files["TEMPERATURE_AFTER"]],
        OUTPUT=temperature,
    )
    run_tool(
        "landcoverchange", BEFORE=files["COVER_BEFORE"], AFTER=files["COVER_AFTER"], GRID=temperature, OUTPUT=cover
    )
    progress.update(0.5)
    run_tool("train", COVER=cover, TEMPERATURE=temperature, OUTPUT=folder / MODEL, REPORT=report)
    return folder


def add_sample_layers(project: QgsProject, folder: Path) -> tuple[QgsRasterLayer, QgsVectorLayer]:
    """The baseline and the plans."""
    baseline = QgsRasterLayer(str(folder / FILES["COVER_AFTER"]), tr("Land cover 2020 (simulated)"))
    plans = QgsVectorLayer(str(folder / FILES["PLANS"]), tr("Plans (simulated)"))
    for layer in baseline, plans:
        project.addMapLayer(layer, False)
        project.layerTreeRoot().insertLayer(0, layer)
    return baseline, plans
