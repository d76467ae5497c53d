"""The sample with a trained model, made through the toolbox as a user would."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsProject, QgsRasterLayer, QgsVectorLayer

from ..core.progress import SILENT, Progress
from ..core.sample.contents import FILES
from ..core.text import tr
from .running import run_tool

MODEL = "simulated_model.lctm"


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
