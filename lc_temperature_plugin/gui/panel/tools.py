"""Taking what the panel shows into the toolbox."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingException, QgsProcessingFeatureSourceDefinition, QgsProject
from qgis.PyQt.QtCore import Qt, QUrl
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QApplication, QFileDialog

from ...algorithms.algorithm import dialog_defaults
from ...core.scenarios.polygons import FROM_FIELD, MEASURE_FIELD, MEASURES, PERCENT_FIELD, find_field
from ...core.text import tr
from .live import LiveScenario
from .widgets import Controls


class Tools:
    def __init__(self, iface: Any, controls: Controls, live: LiveScenario) -> None:
        self._iface, self._controls, self._live = iface, controls, live
        controls.export.clicked.connect(lambda: self._open("scenario", self._scenario()))
        controls.print_layout.clicked.connect(lambda: self._open("scenario", {**self._scenario(), "ADD_LAYOUT": True}))
        controls.people.clicked.connect(lambda: self._open("exposure", self._scenario()))
        controls.sites.clicked.connect(self._find_sites)
        controls.brief.clicked.connect(self._save_brief)

    def offer_choices(self, offered: bool) -> None:
        """Have the toolbox's dialogs start from the panel's model, or no longer."""
        ui = self._controls
        dialog_defaults.clear()
        if offered:
            layers = {"BASELINE": ui.baseline.currentLayer(), "SCENARIO": ui.scenario.currentLayer()}
            dialog_defaults.update({name: layer.id() for name, layer in layers.items() if layer is not None})
            dialog_defaults.update(MODEL=ui.model.filePath(), PERIOD=ui.period.currentData())

    def _model(self) -> dict[str, Any]:
        ui, setup = self._controls, self._live.setup
        baseline = ui.baseline.currentLayer()
        return {"MODEL": setup.model, "BASELINE": baseline, "BAND": setup.band, "PERIOD": ui.period.currentData()}

    def _scenario(self) -> dict[str, Any]:
        setup, layer = self._live.setup, self._controls.scenario.currentLayer()
        polygons = QgsProcessingFeatureSourceDefinition(layer.id(), setup.selected_only)
        values = {name.upper(): value for name, value in setup.defaults._asdict().items() if value}
        # The tick is out of sight, and would stay if another layer were chosen in the dialog.
        if all(find_field(layer.fields().names(), name) < 0 for name in (FROM_FIELD, PERCENT_FIELD, MEASURE_FIELD)):
            values.pop("IGNORE_FIELDS", None)
        measure = MEASURES.index(str(values.get("MEASURE", MEASURES[0])))
        return {**self._model(), **values, "MEASURE": measure, "SCENARIO": polygons}

    def _find_sites(self) -> None:
        classes = {
            "TO_CLASS": self._controls.to_class.currentData(),
            "FROM_CLASS": self._controls.from_class.currentData(),
        }
        self._open("opportunity", {**self._model(), **classes})

    def _open(self, name: str, parameters: dict[str, Any]) -> None:
        import processing

        root, layouts = QgsProject.instance().layerTreeRoot(), QgsProject.instance().layoutManager()
        old_layers, old_layouts = set(root.findLayerIds()), layouts.layouts()
        processing.execAlgorithmDialog("lctemp:" + name, parameters)
        # A scenario's saved layers would cover the live ones, and stay as they are after the next edit.
        for layer_id in set(root.findLayerIds()) - old_layers if name == "scenario" else ():
            root.findLayer(layer_id).setItemVisibilityChecked(False)
        for added in layouts.layouts():
            if added not in old_layouts:
                self._iface.openLayoutDesigner(added)

    def _save_brief(self) -> None:
        import processing

        suggestion = str(Path(QgsProject.instance().homePath() or Path.home()) / "brief.pdf")
        path, _ = QFileDialog.getSaveFileName(self._controls, tr("Save the brief"), suggestion, "PDF (*.pdf)")
        if not path:
            return
        QApplication.setOverrideCursor(Qt.CursorShape.WaitCursor)
        try:
            done = processing.run("lctemp:scenario", {**self._scenario(), "OUTPUT": "TEMPORARY_OUTPUT", "BRIEF": path})
            QDesktopServices.openUrl(QUrl.fromLocalFile(done["BRIEF"]))
        except QgsProcessingException as error:
            self._controls.say(str(error), problem=True)
        finally:
            QApplication.restoreOverrideCursor()
