"""The panel's parts, without the desktop. tests/install/test_desktop.py uses them together."""

import shutil
import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest
from helpers import box, read_raster, write_raster
from qgis.core import (
    QgsGeometry,
    QgsPalettedRasterRenderer,
    QgsProcessingException,
    QgsRasterLayer,
    QgsVectorLayer,
    QgsVectorLayerUtils,
)
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QObject, Qt, QTimer
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QMainWindow

from lc_temperature_plugin.core.cover.legend import Legend
from lc_temperature_plugin.core.models.file import load_model, save_model
from lc_temperature_plugin.core.sample.contents import FILES
from lc_temperature_plugin.gui import running
from lc_temperature_plugin.gui.panel.categories import Categories, CategoryDialog, values_of
from lc_temperature_plugin.gui.panel.dock import ScenarioPanel
from lc_temperature_plugin.gui.panel.layers import Pen, ResultLayers
from lc_temperature_plugin.gui.panel.live import LiveScenario, Setup, Task
from lc_temperature_plugin.gui.panel.roles import RoleDialog
from lc_temperature_plugin.gui.panel.table import EffectTable


@pytest.fixture(scope="module")
def trained(plugin, tmp_path_factory):
    return running.train_sample(tmp_path_factory.mktemp("trained"))


@pytest.fixture
def plans(trained, tmp_path):
    layer = QgsVectorLayer(str(shutil.copy(trained / FILES["PLANS"], tmp_path)))
    layer.startEditing()
    return layer


@pytest.fixture
def live(trained, plans):
    parent = QObject()
    live = LiveScenario(parent)
    live.outcomes = []
    live.updated.connect(live.outcomes.append)
    live.set_up(Setup(str(trained / running.MODEL), str(trained / FILES["COVER_AFTER"]), None, plans))
    yield live
    live.close()


def latest(live):
    for _ in range(6000):
        QTest.qWait(10)
        if not live.busy:
            return live.outcomes[-1]
    raise TimeoutError


def change(layer, feature_id, name, value):
    layer.changeAttributeValue(feature_id, layer.fields().lookupField(name), value)


def test_only_the_latest_edit_is_shown_and_the_model_stays_loaded(live, plans):
    first = latest(live)
    for percent in 10, 20, 50:
        change(plans, 1, "percent", percent)
        QTest.qWait(5)
    last = latest(live)
    assert last.model is first.model
    assert last.rows[0]["converted_km2"] == pytest.approx(first.rows[0]["converted_km2"] / 2)


def test_a_drawings_closed_lines_count_as_its_polygons(live, plans):
    expected = latest(live).rows[0]["converted_km2"]
    lines = QgsVectorLayer("LineString", "drawing", "memory")
    lines.setCrs(plans.crs())
    lines.dataProvider().addAttributes(plans.fields())
    lines.updateFields()
    closed, fence = plans.getFeature(1), QgsVectorLayerUtils.createFeature(lines)
    closed.setGeometry(QgsGeometry(next(closed.geometry().constParts()).exteriorRing().clone()))
    fence.setGeometry(QgsGeometry.fromWkt("LINESTRING (0 0, 9 9)"))
    lines.dataProvider().addFeatures([fence, closed])
    live.set_up(live.setup._replace(scenario=lines))
    outcome = latest(live)
    assert [row["converted_km2"] for row in outcome.rows] == pytest.approx([expected])
    assert outcome.feature_ids == [2] and any("not closed" in each for each in outcome.warnings)


def test_the_baselines_style_is_checked_in_the_panel_and_in_processing(trained, plans, project, run):
    window, model = QMainWindow(), str(trained / running.MODEL)
    canvas = QgsMapCanvas(window)
    panel = ScenarioPanel(SimpleNamespace(mainWindow=lambda: window, mapCanvas=lambda: canvas), "test")
    panel.live.outcomes = []
    panel.live.updated.connect(panel.live.outcomes.append)
    baseline = project.addMapLayer(QgsRasterLayer(str(trained / FILES["COVER_AFTER"]), "map"))
    panel.choose(model, baseline, None)
    first = latest(panel.live)
    classes = [QgsPalettedRasterRenderer.Class(code, QColor("white"), "Glacier") for code in first.model.legend.by_code]
    baseline.setRenderer(QgsPalettedRasterRenderer(baseline.dataProvider(), 1, classes))
    restyled = latest(panel.live)
    panel.shut_down()
    assert not first.error and '"Glacier" in the map' in restyled.error
    with pytest.raises(QgsProcessingException, match='"Glacier" in the map'):
        run("scenario", MODEL=model, BASELINE=baseline, SCENARIO=plans, OUTPUT=".tif")


def test_the_table_shows_the_polygon_that_was_just_drawn(trained, plans, project):
    window = QMainWindow()
    canvas = QgsMapCanvas(window)
    panel = ScenarioPanel(SimpleNamespace(mainWindow=lambda: window, mapCanvas=lambda: canvas), "test")
    panel.live.outcomes, table = [], panel.controls.table
    panel.live.updated.connect(panel.live.outcomes.append)
    table.setFixedHeight(120)
    window.setCentralWidget(panel)
    window.show()
    baseline = project.addMapLayer(QgsRasterLayer(str(trained / FILES["COVER_AFTER"]), "map"))
    panel.choose(str(trained / running.MODEL), baseline, project.addMapLayer(plans))
    earlier = latest(panel.live).feature_ids
    drawn = plans.getFeature(1)
    drawn["fid"] = None
    plans.addFeature(drawn)
    (row,) = (at for at, each in enumerate(latest(panel.live).feature_ids) if each not in earlier)
    in_view = table.viewport().rect().contains(table.visualRect(table.model().index(row, 0)).center())
    panel.shut_down()
    assert row > 2 and in_view


def test_a_new_project_forgets_the_picked_change(plugin, project):
    window = QMainWindow()
    canvas = QgsMapCanvas(window)
    panel = ScenarioPanel(SimpleNamespace(mainWindow=lambda: window, mapCanvas=lambda: canvas), "test")
    panel.controls.percent.setValue(10)
    panel.controls.measure.setCurrentIndex(1)
    project.clear()
    picked = panel.controls.percent.value(), panel.controls.measure.currentIndex()
    panel.shut_down()
    assert picked == (100, 0)


def test_a_bad_edit_takes_the_old_numbers_away(live, plans, project):
    layers = ResultLayers(project)
    layers.show(latest(live), 0, None)
    assert len(project.mapLayers()) == 2
    change(plans, 2, "to_class", "Jungle")
    outcome = latest(live)
    layers.show(outcome, 0, None)
    assert "Jungle" in outcome.error and not outcome.rows and not project.mapLayers()
    plans.rollBack()
    assert len(latest(live).rows) == 4


def test_a_conversion_without_evidence_shows_no_number(live, plans):
    change(plans, 1, "to_class", "Water")
    table = EffectTable()
    table.show(latest(live), "JJA")
    name, _, *numbers = (table.index(0, column).data() for column in range(5))
    assert name.endswith("\nCropland → Water") and numbers == ["–", "–", "no evidence"]
    assert "evidence" in table.index(0, 0).data(Qt.ItemDataRole.ToolTipRole)


def test_a_missing_or_damaged_model_is_reported(live, tmp_path):
    path = tmp_path / "model.lctm"
    for _ in range(2):
        live.set_up(live.setup._replace(model=str(path)))
        outcome = latest(live)
        assert outcome.model is None and "model.lctm" in outcome.error and "went wrong" not in outcome.error
        path.write_text("not a model")


def test_abandoning_a_running_task_stops_it_without_a_result(plugin):
    running, done = threading.Event(), []

    def work(progress):
        running.set()
        for _ in range(2000):
            progress.check()
            time.sleep(0.01)

    task = Task("", work, done.append)
    task.start()
    while not running.is_set():
        QTest.qWait(5)
    task.abandon()
    assert task.error == "Cancelled."
    QTest.qWait(50)
    assert done == []


def test_the_pen_fills_in_new_polygons_until_editing_stops(plans):
    pen, form = Pen(), plans.editFormConfig().suppress()
    pen.pick({"to_class": "Forest' || 'x", "from_class": None, "percent": 40})
    pen.hold(plans)
    feature = QgsVectorLayerUtils.createFeature(plans, QgsGeometry.fromWkt(box(0, 0, 1, 1)))
    assert (feature["to_class"], bool(feature["from_class"]), feature["percent"]) == ("Forest' || 'x", False, 40)
    assert plans.editFormConfig().suppress() != form
    plans.rollBack()
    assert plans.editFormConfig().suppress() == form
    assert QgsVectorLayerUtils.createFeature(plans)["percent"] == 100


def test_the_effect_is_never_hidden_under_a_filled_plan(live, plans, trained, project):
    filled = QgsVectorLayer(str(trained / FILES["SITE_PLAN"]), "filled", "ogr", QgsVectorLayer.LayerOptions(False))
    layers, outcome = ResultLayers(project), latest(live)
    project.addMapLayers([plans, filled])
    for scenario, offset in (plans, 1), (filled, -2):
        layers.show(outcome, 0, scenario)
        order = project.layerTreeRoot().layerOrder()
        assert order[order.index(scenario) + offset :][:2] == [layers.find("hatching"), layers.find("effect")]


def test_the_table_of_categories_takes_a_class_by_its_name_and_never_by_its_code(live, plans):
    legend, known = latest(live).model.legend, Categories("plan", (("town PARKS", "Forest 30%"),))
    for feature_id, value in (1, " forest"), (2, "2"), (3, None):
        change(plans, feature_id, "plan", value)
    dialog = CategoryDialog(None, values_of(plans, "plan"), known, legend)
    offered = dict(dialog.class_map())
    assert [offered[each] for each in ("", "2", "forest", "Town parks")] == ["", "", "Forest", "Forest 30%"]
    known._replace(class_map=dialog.class_map()).store(plans)
    assert dict(Categories.of(plans).class_map) == offered


def test_roles_that_a_model_lacks_are_given_in_the_panel(trained, project, tmp_path):
    model = load_model(trained / running.MODEL)
    classes = [replace(each, name=f"Kind {each.name[0]}", role="") for each in model.legend.classes]
    save_model(replace(model, legend=Legend(tuple(classes))), path := tmp_path / "model.lctm")
    land = read_raster(trained / FILES["COVER_AFTER"])
    unnamed = write_raster(tmp_path / "map.tif", land.values.astype("u1"), crs=land.wkt, transform=land.transform)
    window = QMainWindow()
    canvas = QgsMapCanvas(window)
    panel = ScenarioPanel(SimpleNamespace(mainWindow=lambda: window, mapCanvas=lambda: canvas), "test")
    panel.live.outcomes, ui = [], panel.controls
    panel.live.updated.connect(panel.live.outcomes.append)
    layers = project.addMapLayers([QgsRasterLayer(unnamed), QgsVectorLayer(str(trained / FILES["DISTRICTS"]))])
    ui.percent.setValue(10)
    ui.measure.setCurrentIndex(1)
    panel.choose(str(path), *layers)
    latest(panel.live)
    asked, offered = ui.status.text(), not ui.roles.isHidden()

    def answer():
        dialog = panel.findChild(RoleDialog)
        for choice, role in zip(dialog.boxes.values(), ("trees", "green", "green", "built", "water")):
            choice.setCurrentIndex(choice.findData(role))
        dialog.accept()

    QTimer.singleShot(0, answer)
    ui.roles.click()
    rows = latest(panel.live).rows
    panel.shut_down()
    assert offered and "“Roles…”" in asked
    assert [row["share_after"] - row["share_before"] for row in rows] == pytest.approx([0.1, 0.1])
