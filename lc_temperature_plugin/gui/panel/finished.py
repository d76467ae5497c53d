"""The panel's page for a finished project: draw the site, give the years of the works, and get what was measured."""

from __future__ import annotations

import datetime
import shutil
from functools import partial
from pathlib import Path
from typing import Any

from qgis import core as qgs
from qgis.PyQt import QtWidgets
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtGui import QDesktopServices

from ...core.errors import UserError
from ...core.progress import Progress
from ...core.text import tr
from ...qgis_layers import styles
from ...qgis_layers.features import SavedLayer, plain_features, scenario_from_features
from ...qgis_layers.sources import crs_wkt
from ...tools.shared.area import WHAT_IS_SENT
from ..project_files import home_folder, new_folder
from ..running import run_tool
from .live import Task
from .widgets import button, layer_box, plain_label, row_of, show_text

FIRST_YEAR = 1985  # Landsat's thermal record begins in the year before
_SITES, _RESULT, _REPORT = "sites.gpkg", "measured.gpkg", "report.html"


class FinishedPage(QtWidgets.QWidget):
    def __init__(self, iface: Any) -> None:
        super().__init__()
        self._iface, self._project, self._report = iface, qgs.QgsProject.instance(), ""
        self._task: Task | None = None
        self.sites = layer_box(qgs.QgsMapLayerProxyModel.Filter.PolygonLayer, tr("If some are selected, only those"))
        self.draw = button(tr("Draw"), "mActionCapturePolygon", tr("Click the corners, then right-click to finish"))
        self.first_year, self.last_year = QtWidgets.QSpinBox(), QtWidgets.QSpinBox()
        for box in self.first_year, self.last_year:
            box.setRange(FIRST_YEAR - 1, datetime.date.today().year)
            box.setSpecialValueText(tr("Year…"))
        self.measure = button(tr("Measure"), "mActionStart", tr("Fetch Landsat's scenes of the years before and after"))
        self.own_scenes = button(tr("Use my own scenes…"), "mActionAddRasterLayer", tr("Or add maps and a model"))
        self.progress, self.cancel = QtWidgets.QProgressBar(), button(tr("Cancel"), "mTaskCancel", "")
        self.answer, self.report = plain_label(), button(tr("Report"), "mActionNewReport", tr("Year by year"))
        self._arrange()
        self.first_year.valueChanged.connect(lambda year: self.last_year.setValue(max(year, self.last_year.value())))
        self.draw.clicked.connect(self._draw)
        self.measure.clicked.connect(self._measure)
        self.own_scenes.clicked.connect(self._open_dialog)
        self.cancel.clicked.connect(lambda: self._task and self._task.cancel())
        self.report.clicked.connect(lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(self._report)))
        self._say("")

    def _arrange(self) -> None:
        text = tr("What did a park or an estate really do? The site is compared with like land that did not change.")
        form = QtWidgets.QFormLayout()
        form.addRow(tr("Site"), row_of(self.sites, self.draw))
        years = row_of(self.first_year, QtWidgets.QLabel(tr("to")), self.last_year)
        years.addStretch()
        form.addRow(tr("Works from"), years)
        layout = QtWidgets.QVBoxLayout(self)
        layout.addWidget(plain_label(text))
        layout.addLayout(form)
        layout.addLayout(row_of(self.measure, self.own_scenes))
        layout.addLayout(row_of(self.progress, self.cancel))
        layout.addWidget(self.answer)
        layout.addWidget(self.report)
        layout.addStretch()
        layout.addWidget(plain_label(WHAT_IS_SENT))

    def abandon(self) -> None:
        if self._task is not None:
            self._task.abandon()
        self._task = None
        self._say("")

    def _say(self, text: str, tone: str = "", report: str = "") -> None:
        show_text(self.answer, text, tone)
        self._report, working = report, self._task is not None
        self.report.setVisible(bool(report))
        self.progress.setValue(0)
        for widget in self.progress, self.cancel:
            widget.setVisible(working)
        for widget in self.measure, self.own_scenes:
            widget.setEnabled(not working)

    def _add(self, path: Path, name: str) -> qgs.QgsVectorLayer:
        layer = self._project.addMapLayer(qgs.QgsVectorLayer(str(path), name), False)
        self._project.layerTreeRoot().insertLayer(0, layer)
        return layer

    def _draw(self) -> None:
        crs = self._iface.mapCanvas().mapSettings().destinationCrs()
        if self.sites.currentLayer() is None:
            if not crs.isValid():
                self._say(tr("Add a map, such as OpenStreetMap under XYZ Tiles in the Browser, and zoom to your town."))
                return
            try:
                path = _write_sites(new_folder(home_folder(self._project) / "sites"), [], [], crs_wkt(crs))
            except (OSError, UserError) as error:
                self._say(str(error), "bad")
                return
            layer = self._add(path, tr("Finished sites"))
            styles.outline(layer)
            form = layer.editFormConfig()
            form.setSuppress(qgs.QgsEditFormConfig.FeatureFormSuppress.SuppressOn)
            layer.setEditFormConfig(form)
            self.sites.setLayer(layer)
        layer = self.sites.currentLayer()
        if layer.isEditable() or layer.startEditing():
            self._iface.setActiveLayer(layer)
            self._iface.actionAddFeature().trigger()
        else:
            self._say(tr("The layer cannot be edited. Choose none, and Draw makes one that can."), "bad")

    def _years(self) -> dict[str, int]:
        boxes = {"START_YEAR": self.first_year, "END_YEAR": self.last_year}
        return {name: box.value() for name, box in boxes.items() if box.value() >= FIRST_YEAR}

    def _measure(self) -> None:
        layer = self.sites.currentLayer()
        if layer is None or not layer.featureCount() or "START_YEAR" not in self._years():
            self._say(tr("Draw the site or choose its layer, and give the years of the works."), "caution")
            return
        folder = new_folder(home_folder(self._project) / "finished")
        try:
            given = layer.getSelectedFeatures() if layer.selectedFeatureCount() else layer.getFeatures()
            polygons = scenario_from_features(plain_features(given, SavedLayer.of(layer)), layer.crs()).polygons
            _write_sites(
                folder, [each.name for each in polygons], [each.wkb for each in polygons], crs_wkt(layer.crs())
            )
        except (OSError, UserError) as error:
            self._say(str(error), "bad")
            return
        self._task = Task(
            tr("Measuring a site"), partial(_evaluate, folder, self._years()), partial(self._show, folder)
        )
        self._task.progressChanged.connect(self._show_progress)
        self._say(tr("Fetching the scenes of the years before and after…"))
        self._task.start()

    def _show_progress(self, percent: float) -> None:
        self.progress.setValue(round(percent))

    def _show(self, folder: Path, task: Task) -> None:
        self._task = None
        if task.error:
            shutil.rmtree(folder, ignore_errors=True)
            self._say(task.error, "bad")
        else:
            self._add(folder / _RESULT, tr("Measured change"))
            self._say(task.result["CONCLUSION"], "answer", task.result["REPORT"])

    def _open_dialog(self) -> None:
        import processing

        given: dict[str, Any] = {**self._years()}
        if (layer := self.sites.currentLayer()) is not None:
            given["SITES"] = qgs.QgsProcessingFeatureSourceDefinition(layer.id(), layer.selectedFeatureCount() > 0)
        results = processing.execAlgorithmDialog("lctemp:evaluate", given)
        if results.get("CONCLUSION"):
            self._say(results["CONCLUSION"], "answer", results.get("REPORT") or "")


def _write_sites(folder: Path, names: list[str], wkb: list[bytes], crs: str) -> Path:
    from ...core.saving.tables import Geometries, write_table

    folder.mkdir(parents=True)
    write_table(str(folder / _SITES), {"name": (str, names)}, Geometries(wkb, crs))
    return folder / _SITES


def _evaluate(folder: Path, years: dict[str, int], progress: Progress) -> dict[str, Any]:
    files = {"SITES": folder / _SITES, "OUTPUT": folder / _RESULT, "REPORT": folder / _REPORT}
    return run_tool("evaluate", progress, **files, **years)
