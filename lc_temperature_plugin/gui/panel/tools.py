"""The panel's ways into the toolbox: making a model to start from, and saving what the panel shows."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Callable

from qgis import core as qgs
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt, QUrl
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QApplication, QFileDialog

from ...algorithms.algorithm import dialog_defaults
from ...algorithms.settings import profile_folder
from ...core.errors import UserError
from ...core.progress import Progress
from ...core.scenarios.polygons import FROM_FIELD, MEASURE_FIELD, MEASURES, PERCENT_FIELD, TO_FIELD, find_field
from ...core.scenarios.records import USUAL_FIELDS
from ...core.text import tr
from ...qgis_layers.sources import area_of
from ...qgis_layers.styles import subdue
from .. import running
from ..project_files import home_folder, new_folder
from ..running import run_tool
from .documents import DocumentDialog, stored_letterhead
from .live import LiveScenario, Task
from .widgets import Controls

_MODEL, _BASELINE, _TEMPERATURE, _SCENARIO = "model.lctm", "land_cover.tif", "temperature.tif", "scenario.gpkg"
_REPORT = "model.html"  # named after the model, which is how the panel finds it


class Tools:
    def __init__(self, iface: Any, controls: Controls, live: LiveScenario, scope: str) -> None:
        self._iface, self._controls, self._live, self._scope = iface, controls, live, scope
        controls.export.clicked.connect(lambda: self._open("scenario", self._scenario() | stored_letterhead(scope)))
        controls.heat.clicked.connect(self._map_heat)
        controls.mitigate.clicked.connect(self._mitigate)
        controls.people.clicked.connect(lambda: self._open("exposure", self._scenario()))
        controls.sites.clicked.connect(self._find_sites)
        controls.documents.clicked.connect(self._make_document)

    def offer_choices(self, offered: bool) -> None:
        """Have the toolbox's dialogs start from the panel's model, or no longer."""
        ui = self._controls
        dialog_defaults.clear()
        if offered:
            layers = {"BASELINE": ui.baseline.currentLayer(), "SCENARIO": ui.scenario.currentLayer()}
            dialog_defaults.update({name: layer.id() for name, layer in layers.items() if layer is not None})
            dialog_defaults.update(MODEL=ui.model.filePath(), PERIOD=ui.period.currentData(), **self._categories())

    def _model(self) -> dict[str, Any]:
        ui, setup = self._controls, self._live.setup
        baseline = ui.baseline.currentLayer()
        given = {"MODEL": setup.model, "BASELINE": baseline, "BAND": setup.band, "PERIOD": ui.period.currentData()}
        roles = [cell for name, role in setup.roles if ui.to_class.findData(name) >= 0 for cell in (name, role)]
        return {**given, "ROLES": roles} if roles else given

    def _map_heat(self) -> None:
        """A model that the panel made has its temperatures beside it."""
        given, model = self._model(), Path(self._live.setup.model)
        if model.name == _MODEL and model.with_name(_TEMPERATURE).exists():
            given["TEMPERATURE"] = str(model.with_name(_TEMPERATURE))
        self._open("heattoday", given)

    def _categories(self) -> dict[str, Any]:
        setup = self._live.setup
        cells = [cell for row in setup.defaults.class_map for cell in row]
        field = {} if setup.fields == USUAL_FIELDS else {"TO_FIELD": setup.fields.to_field}
        return {**field, "CLASS_MAP": cells} if cells else field

    def _scenario(self) -> dict[str, Any]:
        setup, layer = self._live.setup, self._controls.scenario.currentLayer()
        polygons = qgs.QgsProcessingFeatureSourceDefinition(layer.id(), setup.selected_only)
        values = {name.upper(): value for name, value in setup.defaults._asdict().items() if value}
        values |= self._categories()
        # The tick is out of sight, and would stay if another layer were chosen in the dialog.
        if all(
            find_field(layer.fields().names(), name) < 0
            for name in (TO_FIELD, FROM_FIELD, PERCENT_FIELD, MEASURE_FIELD)
        ):
            values.pop("IGNORE_FIELDS", None)
        measure = MEASURES.index(str(values.get("MEASURE", MEASURES[0])))
        return {**self._model(), **values, "MEASURE": measure, "SCENARIO": polygons}

    def _find_sites(self) -> None:
        classes = {
            "TO_CLASS": self._controls.to_class.currentData(),
            "FROM_CLASS": self._controls.from_class.currentData(),
        }
        self._open("opportunity", {**self._model(), **classes})

    def _mitigate(self) -> None:
        ui = self._controls
        classes = {"ADD_CLASS": ui.to_class.currentData(), "TAKE_CLASS": ui.from_class.currentData()}
        self._open("mitigate", self._scenario() | classes | stored_letterhead(self._scope))

    def _open(self, name: str, parameters: dict[str, Any]) -> None:
        import processing

        root = qgs.QgsProject.instance().layerTreeRoot()
        old_layers = set(root.findLayerIds())
        with self._opening_new_layouts():
            results = processing.execAlgorithmDialog("lctemp:" + name, parameters)
        if results.get("CONCLUSION"):
            self._controls.say(results["CONCLUSION"], tone="answer")
        # A scenario's saved layers would cover the live ones, and stay as they are after the next edit.
        for layer_id in set(root.findLayerIds()) - old_layers if name == "scenario" else ():
            root.findLayer(layer_id).setItemVisibilityChecked(False)

    @contextmanager
    def _opening_new_layouts(self) -> Iterator[None]:
        layouts = qgs.QgsProject.instance().layoutManager()
        earlier = layouts.layouts()
        yield
        for added in layouts.layouts():
            if added not in earlier:
                self._iface.openLayoutDesigner(added)

    def _make_document(self) -> None:
        import processing

        dialog = DocumentDialog(self._controls, self._scope)
        dialog.exec()
        dialog.deleteLater()
        name, wanted = dialog.chosen, dialog.chosen == "ADD_LAYOUT" or self._ask_for_file(dialog.chosen)
        if not wanted:
            return
        parameters = {**self._scenario(), **stored_letterhead(self._scope), "OUTPUT": "TEMPORARY_OUTPUT", name: wanted}
        with self._opening_new_layouts():
            QApplication.setOverrideCursor(Qt.CursorShape.WaitCursor)
            try:
                done = processing.run("lctemp:scenario", parameters, feedback=running.PanelFeedback(Progress()))
                if name in done:
                    QDesktopServices.openUrl(QUrl.fromLocalFile(done[name]))
            except qgs.QgsProcessingException as error:
                self._controls.say(str(error), problem=True)
            finally:
                QApplication.restoreOverrideCursor()

    def _ask_for_file(self, output: str) -> str:
        """Empty if no `output` or no file was chosen."""
        if not output:
            return ""
        name, kinds = {"BRIEF": ("brief.pdf", "PDF (*.pdf)"), "REPORT": ("report.html", "HTML (*.html)")}[output]
        suggestion = str(Path(qgs.QgsProject.instance().homePath() or Path.home()) / name)
        return str(QFileDialog.getSaveFileName(self._controls, tr("Save the document"), suggestion, kinds)[0])


class Starter:
    def __init__(self, iface: Any, controls: Controls, choose: Callable[..., None]) -> None:
        self._iface, self._controls, self._choose, self._project = iface, controls, choose, qgs.QgsProject.instance()
        self._task: Task | None = None
        self._dialog: Any = None

    def abandon(self) -> None:
        if self._dialog is not None and not sip.isdeleted(self._dialog):
            self._dialog.algorithmFinished.disconnect(self._show_own)
        self._dialog = None
        if self._task is not None:
            self._task.abandon()
            self._task = None
            self._controls.show_work("")

    def cancel(self) -> None:
        if self._task is not None:
            self._task.cancel()

    def open_sample(self) -> None:
        text = tr("Simulating a region and training a model on it…")
        self._start(text, profile_folder() / "sample", partial(running.train_sample, report=None), self._show_sample)

    def describe_area(self) -> None:
        """Say what "Use this area" would fetch. Nothing is contacted."""
        try:
            text = self._order_text()
        except UserError as error:
            text = str(error)
        self._controls.area_size.setText(text)

    def _order_text(self) -> str:
        from ...core.catalogues.order import make_order

        canvas = self._iface.mapCanvas()
        if not canvas.layers() or not canvas.mapSettings().destinationCrs().isValid():
            raise UserError(
                tr("Add a map, such as OpenStreetMap under XYZ Tiles in the Browser, and zoom to your town.")
            )
        area = area_of(canvas.extent(), canvas.mapSettings().destinationCrs())
        albedo = self._controls.cool_roofs.isChecked()
        try:
            return make_order(area, albedo=albedo).large_enough_to_learn().size_text
        except UserError:
            message = tr(
                "The map shows {size}, which cannot be fetched. Zoom in to a town, or a region of up to 300 km."
            )
            if albedo:
                message = tr("The map shows {size}. For cool roofs, zoom in to a town of up to 100 km.")
            raise UserError(message.format(size=area.size_text)) from None

    def use_area(self) -> None:
        try:
            size = self._order_text()
        except UserError as error:
            self._controls.say(str(error), problem=True)
            return
        canvas = self._iface.mapCanvas()
        extent = qgs.QgsReferencedRectangle(canvas.extent(), canvas.mapSettings().destinationCrs())
        train = partial(_train_area, extent, self._controls.cool_roofs.isChecked())
        self._start(size, home_folder(self._project) / "area", train, self._show_area)

    def use_own_files(self) -> None:
        """The tool's own dialog, which has all that a refusal may ask for. It stays open, with its log."""
        import processing

        self.abandon()
        folder = new_folder(home_folder(self._project) / "model")
        names = {"OUTPUT": _MODEL, "TEMPERATURE": _TEMPERATURE, "REPORT": _REPORT}
        outputs = {key: str(folder / name) for key, name in names.items()}
        self._dialog = processing.createAlgorithmDialog("lctemp:filemodel", outputs)
        self._dialog.algorithmFinished.connect(self._show_own)
        self._dialog.show()

    def _show_own(self, successful: bool, results: dict[str, Any]) -> None:
        if not successful:
            return
        given, model = self._dialog.createProcessingParameters(), Path(results["OUTPUT"])
        drawing = model.with_name(f"{model.stem}_{_SCENARIO}")
        try:
            if not drawing.exists():
                run_tool("newscenario", MODEL=model, OUTPUT=drawing)
        except qgs.QgsProcessingException as error:
            self._controls.say(str(error), problem=True)
            return
        baseline = self._layer(qgs.QgsRasterLayer, given["MAP"], tr("Land cover today"))
        scenario = self._layer(qgs.QgsVectorLayer, str(drawing), tr("Scenario"))
        self._choose("", None, None)  # or the panel would miss that a model was trained anew under its name
        self._choose(str(model), baseline, scenario, given.get("BAND") or -1)
        self._iface.setActiveLayer(scenario)

    def _layer(self, kind: Any, source: str, name: str) -> Any:
        """The project's layer with that id or source, or else a new one on top."""
        context = qgs.QgsProcessingContext()
        context.setProject(self._project)
        layer = qgs.QgsProcessingUtils.mapLayerFromString(source, context, False)
        if layer is None:
            layer = self._project.addMapLayer(kind(source, name), False)
            self._project.layerTreeRoot().insertLayer(0, layer)
        return layer

    def _start(self, text: str, stem: Path, work: Callable[..., Any], show: Callable[[Path, Any], None]) -> None:
        folder = new_folder(stem)

        def finish(task: Task) -> None:
            self._task = None
            self._controls.show_work("")
            if task.error:
                shutil.rmtree(folder, ignore_errors=True)
                self._controls.say(task.error, problem=True)
            else:
                show(folder, task.result)

        self._controls.show_work(text)
        self._task = Task(tr("Making a model"), lambda progress: work(folder, progress=progress), finish)
        self._task.progressChanged.connect(self._controls.show_progress)
        self._task.said.connect(self._controls.show_step)
        self._task.start()

    def _show_sample(self, folder: Path, _: object) -> None:
        first = not self._project.mapLayers()
        baseline, plans = running.add_sample_layers(self._project, folder)
        if first:
            self._project.setCrs(baseline.crs())
        self._choose(str(folder / running.MODEL), baseline, plans, period="JJA")
        self._iface.setActiveLayer(plans)
        canvas = self._iface.mapCanvas()
        canvas.setExtent(canvas.mapSettings().layerExtentToOutputExtent(baseline, baseline.extent()))
        canvas.refresh()

    def _show_area(self, folder: Path, warnings: list[str]) -> None:
        temperature = qgs.QgsRasterLayer(str(folder / _TEMPERATURE), tr("Surface temperature"))
        baseline = qgs.QgsRasterLayer(str(folder / _BASELINE), tr("Land cover today"))
        scenario = qgs.QgsVectorLayer(str(folder / _SCENARIO), tr("Scenario"))
        subdue(baseline)
        for layer in temperature, baseline, scenario:
            self._project.addMapLayer(layer, False)
            self._project.layerTreeRoot().insertLayer(0, layer).setItemVisibilityChecked(layer is not temperature)
        self._choose(str(folder / _MODEL), baseline, scenario)
        self._iface.setActiveLayer(scenario)
        title, bar = tr("Land cover temperature"), self._iface.messageBar()
        bar.pushSuccess(title, tr("The model, its report and its layers are in {folder}.").format(folder=folder))
        if warnings:
            bar.pushWarning(title, " ".join(warnings))


def _train_area(extent: qgs.QgsReferencedRectangle, albedo: bool, folder: Path, progress: Progress) -> list[str]:
    """Returns the warnings."""
    warnings: list[str] = []
    outputs = {"OUTPUT": _MODEL, "BASELINE": _BASELINE, "TEMPERATURE": _TEMPERATURE, "REPORT": _REPORT}
    paths = {key: folder / name for key, name in outputs.items()}
    run_tool("areamodel", replace(progress, warn=warnings.append), EXTENT=extent, WITH_ALBEDO=albedo, **paths)
    run_tool("newscenario", MODEL=folder / _MODEL, OUTPUT=folder / _SCENARIO)
    return warnings
