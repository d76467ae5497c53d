"""Runs inside the QGIS desktop: installs the zip and uses the plugin with the mouse.

What it sees goes to seen.json. Pictures go to the folder LCTEMP_SCREENSHOTS, if that is set.
"""

import faulthandler
import json
import os
import shutil
import sys
import time
import traceback
from pathlib import Path

import numpy as np
import processing
import pyplugin_installer
import qgis.utils
from osgeo import gdal
from processing.tools.dataobjects import createContext
from qgis.core import (
    NULL,
    QgsApplication,
    QgsFeature,
    QgsGeometry,
    QgsLayoutExporter,
    QgsPointXY,
    QgsProcessingModelAlgorithm,
    QgsProcessingUtils,
    QgsProject,
    QgsRectangle,
    QgsSettings,
    QgsVectorLayer,
)
from qgis.gui import QgsMessageBar
from qgis.PyQt.QtCore import QCoreApplication, QEvent, QObject, QPoint, Qt, QTimer, QUrl, pyqtSlot
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QAction, QApplication, QDockWidget, QFileDialog, QLineEdit, QTextEdit, QTreeView

PLUGIN = "lc_temperature_plugin"
iface, project, here = qgis.utils.iface, QgsProject.instance(), Path.cwd()
window, canvas = iface.mainWindow(), iface.mapCanvas()
seen = {"exceptions": []}


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline and not seen["exceptions"], seen["exceptions"] or "waited too long"
        QTest.qWait(10)


def click(widget, button=Qt.MouseButton.LeftButton, at=None):
    QTest.mouseClick(widget, button, Qt.KeyboardModifier.NoModifier, at or widget.rect().center())


def picture(name, widget=window):
    if folder := os.environ.get("LCTEMP_SCREENSHOTS"):
        for bar in window.findChildren(QgsMessageBar):
            for _ in bar.items():
                bar.popWidget()
        QTest.qWait(800)
        wait_until(lambda: not canvas.isDrawing())
        widget.grab().save(str(Path(folder) / f"{name}.png"))


def desktop():
    return qgis.utils.plugins[PLUGIN].desktop


def rows():
    panel = desktop().panel
    wait_until(lambda: not panel.live.busy)
    assert not panel.outcome.error, panel.outcome.error
    return list(panel.outcome.rows)


def install():
    QgsSettings().setValue("Processing/Configuration/LCTEMP_CATALOGUE", os.environ["LCTEMP_CATALOGUE"])
    pyplugin_installer.instance().installFromZipFile(os.environ["LCTEMP_ZIP"])
    click(iface.pluginToolBar().widgetForAction(desktop().panel_action))


def draw_polygon(corners):
    for corner in corners:
        pixel = canvas.getCoordinateTransform().transform(QgsPointXY(*corner))
        click(canvas.viewport(), at=QPoint(round(pixel.x()), round(pixel.y())))
    click(canvas.viewport(), Qt.MouseButton.RightButton)


def use_this_area():
    panel = desktop().panel
    ui = panel.controls
    click(ui.area)
    seen["without a map"] = ui.status.text()
    background = iface.addRasterLayer(os.environ["LCTEMP_BACKGROUND"], "A simulated town")
    QTest.qWait(300)
    centre = background.extent().center()
    canvas.setExtent(QgsRectangle.fromCenterAndSize(centre, 7000, 7000))
    canvas.refresh()
    seen["size"] = ui.area_size.text()
    click(ui.area)
    wait_until(lambda: ui.progress.value() > 5 or ui.area.isEnabled())
    click(ui.cancel)
    wait_until(ui.area.isEnabled)
    seen["cancelled"] = ui.status.text()
    click(ui.area)
    wait_until(ui.area.isEnabled)
    seen["area opened"] = rows()
    assert panel.outcome.model is not None, ui.status.text()
    ui.from_class.setCurrentText("Built-up")
    ui.to_class.setCurrentText("Tree cover")
    click(ui.draw)
    draw_polygon((centre.x() + x, centre.y() + y) for x, y in ((-900, -600), (800, -700), (900, 700), (-700, 800)))
    seen["area drawn"] = rows()
    seen["area layers"] = [layer.name() for layer in project.layerTreeRoot().layerOrder()]
    seen["area report"] = ui.report.isVisible()
    project.layerTreeRoot().findLayer(background).setItemVisibilityChecked(False)
    iface.messageBar().clearWidgets()
    picture("area")
    ui.scenario.currentLayer().rollBack()
    iface.newProject(False)
    rows()


def open_the_sample():
    panel = desktop().panel
    click(panel.controls.sample)
    wait_until(lambda: panel.outcome.rows or panel.controls.sample.isEnabled())
    seen["opened"] = rows()
    picture("sample")


def draw():
    panel = desktop().panel
    ui = panel.controls
    ui.from_class.setCurrentText("Cropland")
    ui.to_class.setCurrentText("Forest")
    click(ui.draw)
    extent = ui.baseline.currentLayer().extent()
    canvas.zoomByFactor(0.7, QgsPointXY(extent.center().x() + 1000, extent.center().y()))
    corners = (12, 17), (17.5, 18), (18, 21), (11.5, 20.5)
    draw_polygon((extent.xMinimum() + 1000 * east, extent.yMaximum() - 1000 * south) for east, south in corners)
    seen["drawn"] = rows()
    seen["table"] = [[ui.effects.index(row, column).data() for column in range(5)] for row in range(len(rows()))]
    picture("panel")
    for key, action in ("undone", "mActionUndo"), ("redone", "mActionRedo"):
        window.findChild(QAction, action).trigger()
        seen[key] = rows()


def change_the_selected_polygon():
    ui = desktop().panel.controls
    click(ui.table.viewport(), at=ui.table.visualRect(ui.effects.index(4, 0)).center())
    ui.to_class.setCurrentText("Water")
    click(ui.apply)
    seen["without evidence"] = rows()[-1]
    window.findChild(QAction, "mActionUndo").trigger()
    rows()


def inputs():
    ui = desktop().panel.controls
    return {
        "MODEL": ui.model.filePath(),
        "BASELINE": ui.baseline.currentLayer(),
        "SCENARIO": ui.scenario.currentLayer(),
    }


def compare_with_the_algorithm():
    effect, summary = str(here / "effect.tif"), str(here / "summary.gpkg")
    processing.run("lctemp:scenario", {**inputs(), "OUTPUT": effect, "SUMMARY": summary})
    layer = QgsVectorLayer(summary)
    seen["algorithm"] = [
        {name: None if value == NULL else value for name, value in zip(layer.fields().names(), feature.attributes())}
        for feature in layer.getFeatures()
    ]
    shown, computed = (
        gdal.Open(path).ReadAsArray() for path in (desktop().panel.layers.find("effect").source(), effect)
    )
    seen["largest map difference"] = float(np.nanmax(np.abs(shown - computed)))


def save_and_reopen():
    inputs()["SCENARIO"].commitChanges()
    rows()
    assert project.write(str(here / "project.qgz"))
    iface.newProject(False)
    seen["after closing"] = rows()
    iface.addProject(str(here / "project.qgz"))
    assert all(layer.isValid() for layer in project.mapLayers().values())
    seen["reopened"] = rows()
    seen["reopened layers"] = [layer.name() for layer in project.layerTreeRoot().layerOrder()]


def in_dialog(button, name, fill):
    """Press a button that opens a tool's dialog, `fill` that in by parameter, and run it. Returns the new layers."""
    layers = []

    def use():
        dialog = QApplication.activeModalWidget() or next(
            each for each in QApplication.topLevelWidgets() if hasattr(each, "runButton") and each.isVisible()
        )
        try:
            fill(dialog.mainWidget().wrappers)
            dialog.resize(1000, 800)
            picture(name, dialog) if os.environ.get("LCTEMP_ALL_PICTURES") else None
            layers.extend(run_in(dialog))
        finally:
            dialog.close()

    QTimer.singleShot(500, use)
    click(button)
    assert not seen["exceptions"], "".join(seen["exceptions"])
    return {layer.name(): layer for layer in layers}


def choose(wrapper, value):
    wrapper.setParameterValue(value, createContext())


def answer_a_council():
    ui = desktop().panel.controls
    given, folder = inputs(), Path(inputs()["MODEL"]).parent
    districts = project.addMapLayer(QgsVectorLayer(str(folder / "simulated_districts.gpkg"), "Districts (simulated)"))
    ui.scenario.setLayer(districts)
    ui.from_class.setCurrentIndex(0)
    ui.to_class.setCurrentText("Forest")
    ui.percent.setValue(10)
    ui.measure.setCurrentText("points added")
    seen["canopy"] = rows()
    seen["canopy table"] = [ui.effects.index(0, column).data() for column in range(2)]
    project.layerTreeRoot().findLayer(given["SCENARIO"]).setItemVisibilityChecked(False)
    canvas.zoomToFullExtent()
    picture("districts")

    def people(wrappers):
        choose(wrappers["POPULATION"], str(folder / "simulated_population.tif"))
        choose(wrappers["ZONES"], districts.id())
        choose(wrappers["THRESHOLD"], 0.3)

    added = in_dialog(ui.people, "people", people)
    seen["people"] = [
        [each["name"], each["people"], each["people_cooler"]] for each in added["People affected"].getFeatures()
    ]
    project.removeMapLayers([layer.id() for layer in added.values()])

    def sites(wrappers):
        classes, periods = (wrappers[name].wrappedWidget() for name in ("FROM_CLASS", "PERIOD"))
        seen["lists"] = [[box.itemText(index) for index in range(1, box.count())] for box in (classes, periods)]
        choose(wrappers["BUDGET_HA"], 20)

    added = in_dialog(ui.sites, "sites", sites)
    seen["sites"] = [
        [each["from_class"], each["percent"], each["site_km2"]] for each in added["Best sites"].getFeatures()
    ]
    project.removeMapLayers([layer.id() for layer in added.values()])

    dialog = processing.createAlgorithmDialog("lctemp:predict")
    seen["dialog's model"] = dialog.mainWidget().wrappers["MODEL"].parameterValue() == given["MODEL"]
    dialog.deleteLater()

    ui.scenario.setLayer(
        project.addMapLayer(QgsVectorLayer("Polygon?crs=EPSG:3035&field=to_class:string", "Far away", "memory"))
    )
    refused = QgsFeature(ui.scenario.currentLayer().fields())
    refused.setGeometry(QgsGeometry.fromRect(QgsRectangle(100, 10, 101, 11)))
    refused.setAttributes(["Forest"])
    ui.scenario.currentLayer().dataProvider().addFeature(refused)
    ui.scenario.currentLayer().dataChanged.emit()
    wait_until(lambda: not desktop().panel.live.busy)
    seen["refused"] = [ui.status.text(), len(desktop().panel.layers.all())]
    unwanted = [districts.id(), ui.scenario.currentLayer().id()]
    ui.scenario.setLayer(given["SCENARIO"])
    project.removeMapLayers(unwanted)
    rows()


def in_modal(act, use):
    """`act` opens a dialog of the panel's own, and `use` answers it."""

    def answer():
        dialog = QApplication.activeModalWidget()
        try:
            use(dialog)
        finally:
            if dialog.isVisible():
                dialog.reject()

    QTimer.singleShot(300, answer)
    act()
    assert not seen["exceptions"], "".join(seen["exceptions"])


def table_of(ui):
    return [[ui.effects.index(row, column).data() for column in range(5)] for row in range(ui.effects.rowCount())]


def make_document(name, file="", **texts):
    """Returns the files that were opened."""

    def use(dialog):
        for key, text in texts.items():
            dialog.logo.setFilePath(text) if key == "LOGO" else dialog.texts[key].setText(text)
        picture("documents", dialog) if os.environ.get("LCTEMP_ALL_PICTURES") else None
        click(dialog.buttons[name])

    QFileDialog.getSaveFileName = lambda *_: (str(here / file), "")  # the system's own dialog cannot be driven
    opened = Opener()
    QDesktopServices.setUrlHandler("file", opened, "open")
    in_modal(lambda: click(desktop().panel.controls.documents), use)
    QDesktopServices.unsetUrlHandler("file")
    return list(opened.paths)


def assess_a_site_plan():
    """From a developer's drawing to a folder that is handed in. It starts with a new sample, in the profile."""
    panel, ui = desktop().panel, desktop().panel.controls
    iface.newProject(False)
    rows()
    click(ui.sample)
    wait_until(lambda: panel.outcome.rows or ui.sample.isEnabled())
    sample = Path(ui.model.filePath()).parent
    project.layerTreeRoot().findLayer(ui.scenario.currentLayer()).setItemVisibilityChecked(False)
    plan = project.addMapLayer(QgsVectorLayer(str(sample / "simulated_site_plan.gpkg"), "Site plan (simulated)"), False)
    project.layerTreeRoot().insertLayer(0, plan)
    ui.scenario.setLayer(plan)
    rows()
    QTest.qWait(300)  # QGIS zooms to a project's first layers
    canvas.setExtent(plan.extent().buffered(700))
    canvas.refresh()

    def say_what_they_become(dialog):
        seen["categories offered"] = {value: box.currentText() for value, box in dialog.boxes.items()}
        for value, meaning in (
            ("House", "Built-up"),
            ("Street", "Built-up"),
            ("Garden", "Grassland"),
            ("Park", "Forest"),
        ):
            dialog.boxes[value].setCurrentText(meaning)
        picture("categories", dialog) if os.environ.get("LCTEMP_ALL_PICTURES") else None
        dialog.accept()

    ui.field.setCurrentIndex(ui.field.findData("use"))
    in_modal(lambda: ui.field.activated.emit(ui.field.currentIndex()), say_what_they_become)
    rows()
    seen["site plan"] = [ui.headline.text(), ui.detail.text(), table_of(ui)]
    ui.from_class.setCurrentText("Grassland")
    ui.to_class.setCurrentText("Forest")
    picture("site-plan")
    ui.table.selectRow(next(at for at, row in enumerate(table_of(ui)) if row[0].startswith("Street")))
    seen["streets selected"] = [each["use"] for each in plan.selectedFeatures()]
    plan.removeSelection()

    added = in_dialog(ui.mitigate, "mitigate", lambda wrappers: choose(wrappers["TARGET"], 0.5))
    seen["mitigation"] = ui.status.text()
    (mitigated,) = added.values()
    ui.scenario.setLayer(mitigated)
    rows()
    seen["mitigated"] = panel.outcome.answer("JJA").site.dt
    project.layerTreeRoot().findLayer(mitigated).setItemVisibilityChecked(False)
    ui.scenario.setLayer(plan)
    rows()

    ui.percent.setValue(50)
    click(ui.draw)
    area = plan.extent().buffered(-10)
    draw_polygon((point.x(), point.y()) for point in QgsGeometry.fromRect(area).asPolygon()[0][:4])
    rows()
    seen["trees drawn over it"] = [ui.headline.text(), table_of(ui)]
    plan.rollBack()
    rows()

    desktop().panel_action.icon().pixmap(200).save(logo := str(here / "logo.png"))
    seen["brief"] = make_document("BRIEF", "brief.pdf", TITLE="Lakeside quarter", AUTHOR="An office", LOGO=logo)
    Path(logo).unlink()
    seen["report"] = make_document("REPORT", "report.html")
    make_document("ADD_LAYOUT")
    for designer in iface.openLayoutDesigners():
        if folder := os.environ.get("LCTEMP_SCREENSHOTS"):
            QgsLayoutExporter(designer.layout()).renderPageToImage(0, dpi=100).save(str(Path(folder) / "layout.png"))
        designer.close()
    seen["heat"] = [*in_dialog(ui.heat, "heat", lambda wrappers: None), ui.status.text()]
    move_the_project(sample)


def move_the_project(sample):
    ui = desktop().panel.controls
    (here / "office").mkdir()
    assert project.write(str(here / "office" / "quarter.qgz"))
    names = sorted(layer.name() for layer in project.mapLayers().values())
    iface.newProject(False)
    rows()
    for folder in sample, *Path(QgsProcessingUtils.tempFolder()).iterdir():
        shutil.rmtree(folder, ignore_errors=True)
    moved = (here / "office").rename(here / "authority")
    iface.addProject(str(moved / "quarter.qgz"))
    rows()
    layers = project.mapLayers().values()
    seen["moved"] = {
        "lost": [*{*names} - {each.name() for each in layers}, *(each.name() for each in layers if not each.isValid())],
        "model inside": moved in Path(ui.model.filePath()).parents,
        "answer": [ui.headline.text(), ui.detail.text(), table_of(ui)],
        "layouts": [layout.name() for layout in project.layoutManager().layouts()],
        "report": make_document("REPORT", "again.html"),
    }


def measure_a_finished_site():
    """With the catalogue if there is one, and with scenes on disk."""
    panel, page = desktop().panel, desktop().panel.finished
    given = json.loads(os.environ["LCTEMP_FINISHED"])
    iface.newProject(False)
    rows()
    click(panel.pages.tabBar(), at=panel.pages.tabBar().tabRect(1).center())
    background = iface.addRasterLayer(given["scenes"][-1], "A simulated town")
    QTest.qWait(300)
    site = QgsGeometry.fromWkt(given["site"])
    project.setCrs(background.crs())
    canvas.setExtent(site.boundingBox().buffered(500))
    click(page.measure)
    seen["nothing to measure"] = page.answer.text()
    click(page.draw)
    draw_polygon((point.x(), point.y()) for point in site.asPolygon()[0][:4])
    page.first_year.setValue(2012)
    if "LCTEMP_BACKGROUND" in os.environ:
        click(page.measure)
        wait_until(page.measure.isEnabled)
        seen["finished, fetched"] = [page.answer.text(), page.report.isVisible()]
        picture("finished") if os.environ.get("LCTEMP_ALL_PICTURES") else None
    added = in_dialog(page.own_scenes, "evaluate", lambda wrappers: choose(wrappers["INPUT"], given["scenes"]))
    (row,) = added["Measured change"].getFeatures()
    seen["finished"] = [page.answer.text(), row["lower"], row["upper"]]
    page.sites.currentLayer().rollBack()


class Opener(QObject):
    """Takes the place of the PDF viewer."""

    paths = ()

    @pyqtSlot(QUrl)
    def open(self, address):
        self.paths = [address.toLocalFile()]


def run_in(dialog):
    """Press Run, and return the layers that arrive."""
    before = set(project.mapLayers())
    click(dialog.runButton())
    wait_until(lambda: set(project.mapLayers()) - before and not dialog.cancelButton().isEnabled())
    dialog.close()
    return [layer for key, layer in project.mapLayers().items() if key not in before]


def use_my_own_files():
    folder, panel = Path(inputs()["MODEL"]).parent, desktop().panel
    ui = panel.controls
    iface.newProject(False)
    rows()
    picture("start") if os.environ.get("LCTEMP_ALL_PICTURES") else None
    click(ui.own_files)
    dialog = next(each for each in QApplication.topLevelWidgets() if hasattr(each, "runButton") and each.isVisible())
    wrappers = dialog.mainWidget().wrappers
    choose(wrappers["MAP"], str(folder / "simulated_cover_2020.tif"))
    choose(wrappers["TEMPERATURES"], [str(folder / "simulated_temperature_2020.tif")])
    choose(wrappers["MONTHS"], "Summer of MONTHS")
    click(dialog.runButton())
    wait_until(lambda: "cannot be" in dialog.findChild(QTextEdit, "txtLog").toPlainText())
    wait_until(lambda: not dialog.cancelButton().isEnabled())
    seen["own files refused"] = dialog.findChild(QTextEdit, "txtLog").toPlainText()
    dialog.showParameters()
    choose(wrappers["MONTHS"], "JJA")
    click(dialog.runButton())
    wait_until(lambda: panel.outcome.baseline is not None)
    dialog.close()
    ui.from_class.setCurrentText("Cropland")
    ui.to_class.setCurrentText("Forest")
    click(ui.draw)
    canvas.zoomToFullExtent()
    extent = ui.baseline.currentLayer().extent()
    corners = (12, 17), (17.5, 18), (18, 21), (11.5, 20.5)
    draw_polygon((extent.xMinimum() + 1000 * east, extent.yMaximum() - 1000 * south) for east, south in corners)
    seen["own files drawn"], seen["own files report"] = rows(), not ui.report.visibleRegion().isEmpty()
    picture("own_files") if os.environ.get("LCTEMP_ALL_PICTURES") else None
    ui.scenario.currentLayer().rollBack()
    zones = in_dialog(ui.heat, "own_heat", lambda wrappers: None)["Heat in each zone"]
    seen["own files heat"] = next(zones.getFeatures())["temperature"] or None


def use_a_model_dialog():
    folder = Path(inputs()["MODEL"]).parent
    parameters = {
        "TEMPERATURE": [str(folder / "simulated_temperature_2020.tif")],
        "INPUT": inputs()["BASELINE"],
        "SCENARIO": inputs()["SCENARIO"],
        "PERIOD": "JJA",
    }
    dialog = processing.createAlgorithmDialog("lctemp:onedate", parameters)
    dialog.resize(980, 720)
    dialog.show()
    picture("dialog", dialog)
    layers = run_in(dialog)
    stacked = [layer for layer in project.layerTreeRoot().layerOrder() if layer in layers]
    seen["model dialog"] = [(layer.name(), layer.renderer().type()) for layer in stacked]
    project.removeMapLayers([layer.id() for layer in layers])


def use_the_model_designer():
    from processing.modeler.ModelerParametersDialog import ModelerParametersDialog

    model, algorithm = (
        QgsProcessingModelAlgorithm(),
        QgsApplication.processingRegistry().algorithmById("lctemp:exposure"),
    )
    dialog = ModelerParametersDialog(algorithm, model)
    seen["designer"] = type(dialog.widget.widget.wrappers["TO_CLASS"]).__name__


def use_the_batch_dialog():
    from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog

    algorithm = QgsApplication.processingRegistry().createAlgorithmById("lctemp:scenario")
    dialog = BatchAlgorithmDialog(algorithm, window)
    dialog.resize(1300, 400)
    dialog.show()
    table = dialog.mainWidget()
    table.addRow()
    plans = inputs()["SCENARIO"].source()
    for row, plan in enumerate(("Town parks", "New suburb")):
        layer = QgsVectorLayer(plans, plan)
        layer.setSubsetString(f"plan = '{plan}'")
        project.addMapLayer(layer)
        for name, value in {**inputs(), "SCENARIO": layer.id()}.items():
            wrapper = table.wrappers[row][table.parameter_to_column[name]]
            wrapper.setParameterValue(value, createContext())
        cell = table.tblParameters.cellWidget(row + 1, table.parameter_to_column["OUTPUT"])
        cell.setValue(str(here / f"{plan}.tif"))
    table.checkLoadLayersOnCompletion.setChecked(True)
    layers = run_in(dialog)
    seen["batch scales"] = [layer.renderer().classificationMax() for layer in layers]
    project.removeMapLayers([layer.id() for layer in layers])


def unload_and_reload():
    qgis.utils.unloadPlugin(PLUGIN)
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    titles = [action.text() for action in window.findChildren(QAction) if action.parent() is window]
    titles += [action.text() for action in (*iface.pluginMenu().actions(), *iface.pluginHelpMenu().actions())]
    titles += [dock.windowTitle() for dock in window.findChildren(QDockWidget)]
    titles += [provider.name() for provider in QgsApplication.processingRegistry().providers()]
    seen["left behind"] = [title for title in titles if title in ("Land cover temperature", "Scenario panel")]
    modules = [module for name, module in sys.modules.items() if name.startswith(PLUGIN)]
    seen["left behind"] += [module.__name__ for module in modules if not hasattr(module, "__path__")]
    assert qgis.utils.loadPlugin(PLUGIN) and qgis.utils.startPlugin(PLUGIN)
    seen["reloaded"] = rows()


def show_the_toolbox():
    toolbox = window.findChild(QDockWidget, "ProcessingToolbox")
    toolbox.setFloating(True)
    toolbox.resize(420, 720)
    toolbox.show()
    toolbox.findChild(QLineEdit, "searchBox").setText("Land cover temperature")
    QTest.qWait(500)
    toolbox.findChild(QTreeView).expandAll()
    picture("toolbox", toolbox)
    toolbox.hide()
    desktop().help_action.trigger()
    assert "sample" in desktop().help.pages.toPlainText()
    desktop().help.close()


def main():
    faulthandler.enable(sys.__stderr__)
    faulthandler.dump_traceback_later(int(os.environ.get("LCTEMP_PATIENCE", 380)), file=sys.__stderr__, exit=True)
    sys.excepthook = lambda *error: seen["exceptions"].append("".join(traceback.format_exception(*error)))
    qgis.utils.showException = lambda *error, **_: sys.excepthook(*error[:3])
    try:
        window.setGeometry(0, 0, 1400, 860)
        window.findChild(QDockWidget, "Browser").hide()
        install()
        if "LCTEMP_BACKGROUND" in os.environ:
            use_this_area()
        open_the_sample()
        draw()
        change_the_selected_polygon()
        compare_with_the_algorithm()
        save_and_reopen()
        answer_a_council()
        use_a_model_dialog()
        use_the_model_designer()
        use_the_batch_dialog()
        show_the_toolbox()
        unload_and_reload()
        use_my_own_files()
        assess_a_site_plan()
        measure_a_finished_site()
        (here / "seen.json").write_text(json.dumps(seen))
    except BaseException:
        os.write(2, traceback.format_exc().encode())
        window.grab().save(str(here / "failure.png"))
        os._exit(1)
    os._exit(0)


QTimer.singleShot(0, main)
