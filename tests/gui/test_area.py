"""The panel's "Use this area", with the catalogue on loopback."""

from types import SimpleNamespace

import pytest
from qgis.core import QgsCoordinateReferenceSystem, QgsRectangle, QgsSettings, QgsVectorLayer
from qgis.gui import QgsMapCanvas, QgsMessageBar
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QMainWindow

from lc_temperature_plugin.core.catalogues import network
from lc_temperature_plugin.gui.panel.dock import ScenarioPanel

SETTING = "Processing/Configuration/LCTEMP_CATALOGUE"


@pytest.fixture
def panel(project, front, roofs):
    window = QMainWindow()
    canvas, bar = QgsMapCanvas(), QgsMessageBar(window)
    canvas.setDestinationCrs(QgsCoordinateReferenceSystem("EPSG:4326"))
    canvas.setLayers([project.addMapLayer(QgsVectorLayer("Point?crs=EPSG:4326", "background", "memory"))])
    canvas.extent = lambda: QgsRectangle(*roofs.extent)
    iface = SimpleNamespace(mainWindow=lambda: window, mapCanvas=lambda: canvas, messageBar=lambda: bar)
    iface.setActiveLayer, before = lambda _: None, QgsSettings().value(SETTING)
    QgsSettings().setValue(SETTING, front.root)
    opened = ScenarioPanel(iface, "test")
    yield opened
    opened.shut_down()
    QgsSettings().setValue(SETTING, before)


def wait_until(done):
    for _ in range(30_000):
        if done():
            return
        QTest.qWait(10)
    raise TimeoutError


def test_a_busy_service_is_shown_and_then_the_tick_gives_dark_and_bright_land(panel, front, monkeypatch):
    monkeypatch.setattr(network, "HEDGE", 0.5)
    monkeypatch.setattr(network, "WAITS", (0.2,))
    ui, front.fault = panel.controls, lambda _: 503
    ui.cool_roofs.setChecked(True)
    panel._starter.use_area()
    wait_until(lambda: "127.0.0.1 is busy" in ui.work.text() or ui.area.isEnabled())
    assert "unless you cancel" in ui.work.text() and not ui.cancel.isHidden(), ui.status.text()
    monkeypatch.undo()
    front.fault = lambda _: None
    wait_until(lambda: ui.area.isEnabled() and not panel.live.busy)
    classes = {ui.to_class.itemText(at) for at in range(ui.to_class.count())}
    assert {"Dark built-up", "Bright built-up"} <= classes, ui.status.text()
    assert not ui.work.text() and ui.baseline.currentLayer().renderer().opacity() < 1
