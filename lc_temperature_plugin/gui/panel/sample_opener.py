"""Making the sample in the background, and opening it in the panel."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any, Callable

from qgis.core import QgsApplication, QgsProject

from ...core.text import tr
from .. import sample
from .task import Task
from .widgets import Controls


class SampleOpener:
    def __init__(self, iface: Any, controls: Controls, choose: Callable[..., None]) -> None:
        self._iface, self._controls, self._choose, self._project = iface, controls, choose, QgsProject.instance()
        self._task: Task | None = None

    def abandon(self) -> None:
        if self._task is not None:
            self._task.abandon()

    def open(self) -> None:
        # A new folder each time, so that polygons drawn on an earlier sample are kept.
        samples = Path(QgsApplication.qgisSettingsDirPath()) / "land_cover_temperature"
        samples.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="sample-", dir=samples))
        self._controls.sample.setEnabled(False)
        self._controls.say(tr("Simulating a region and training a model on it…"))
        self._task = Task(
            tr("Making the sample"), lambda progress: sample.train_sample(folder, None, progress), self._show
        )
        self._task.start()

    def _show(self, task: Task) -> None:
        self._task = None
        self._controls.sample.setEnabled(True)
        if task.error:
            self._controls.say(task.error, problem=True)
            return
        first = not self._project.mapLayers()
        baseline, plans = sample.add_sample_layers(self._project, task.result)
        if first:
            self._project.setCrs(baseline.crs())
        self._choose(str(task.result / sample.MODEL), baseline, plans, period="JJA")
        self._iface.setActiveLayer(plans)
        canvas = self._iface.mapCanvas()
        canvas.setExtent(canvas.mapSettings().layerExtentToOutputExtent(baseline, baseline.extent()))
        canvas.refresh()
