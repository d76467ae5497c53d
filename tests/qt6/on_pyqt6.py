"""The parts that need only Qt, on PyQt6 itself. `make test-qt6` runs this file alone, since it takes QGIS's name."""

import http.server
import importlib
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path
from unittest.mock import MagicMock

import PyQt6
import pytest
from PyQt6 import QtCore, QtNetwork, QtTest, QtWidgets

SOURCE = Path(__file__).parents[2] / "lc_temperature_plugin"


@pytest.fixture(scope="module", autouse=True)
def application():
    """`qgis.PyQt` is PyQt6, as in QGIS 4. QGIS's own classes are placeholders, which only let the modules load."""
    started = QtWidgets.QApplication([])
    sys.modules.update({name: MagicMock() for name in ("qgis", "qgis.core", "qgis.gui")}, **{"qgis.PyQt": PyQt6})
    for name in "QtCore", "QtGui", "QtNetwork", "QtWidgets", "QtXml", "sip":
        sys.modules[f"qgis.PyQt.{name}"] = importlib.import_module(f"PyQt6.{name}")
    QtWidgets.QAction = PyQt6.QtGui.QAction  # QGIS keeps it there
    sys.modules["qgis.core"].QgsNetworkAccessManager.instance.return_value = QtNetwork.QNetworkAccessManager(started)
    return started


def rewritten(folder):
    """The files that QGIS's checker changes, and what it says."""
    before = {path: path.read_bytes() for path in folder.rglob("*.py")}
    program = Path(sys.executable).with_name("pyqt5to6")
    done = subprocess.run([program, folder], capture_output=True, text=True)
    return [path.name for path, content in before.items() if path.read_bytes() != content], done.stderr


def test_the_checker_finds_only_a_planted_fault(tmp_path):
    shutil.copytree(SOURCE, tmp_path / "source")
    (tmp_path / "source" / "planted.py").write_text("from qgis.PyQt.QtCore import Qt\n\nalign = Qt.AlignLeft\n")
    assert rewritten(tmp_path / "source") == (["planted.py"], "")


def test_a_search_is_posted_and_asked_again():
    from lc_temperature_plugin.core.catalogues.network import ask
    from lc_temperature_plugin.core.progress import SILENT
    from lc_temperature_plugin.qgis_layers.network import QgisNetwork

    statuses = [200, 503]

    class Echo(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(statuses.pop())
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        answer = ask(QgisNetwork(), f"http://127.0.0.1:{server.server_port}", {"limit": 1}, SILENT, 60)
        server.shutdown()
    assert answer == (200, {"limit": 1}) and not statuses


def test_a_page_becomes_a_pdf_with_its_text(tmp_path):
    from lc_temperature_plugin.tools.framework.pdf import save_page

    save_page(str(tmp_path / "page.pdf"), "<h1>Münster</h1><p>1.9 °C warmer</p>")
    assert subprocess.check_output(["pdftotext", tmp_path / "page.pdf", "-"], text=True).split()[:2] == [
        "Münster",
        "1.9",
    ]


def test_the_help_window_follows_a_link():
    from lc_temperature_plugin.gui.desktop import HelpWindow

    window = HelpWindow(None)
    window.show()
    window.pages.anchorClicked.emit(QtCore.QUrl("development.md#releasing"))
    assert "Releasing" in window.pages.toPlainText() and window.pages.verticalScrollBar().value() > 0


def test_the_panels_table_shows_polygons_and_categories(tmp_path):
    from lc_temperature_plugin import api
    from lc_temperature_plugin.core.cover.maps import open_baseline
    from lc_temperature_plugin.core.models.file import load_model
    from lc_temperature_plugin.core.progress import SILENT
    from lc_temperature_plugin.core.scenarios.apply import ScenarioFiles, apply_scenario
    from lc_temperature_plugin.core.scenarios.records import USUAL_FIELDS, read_features
    from lc_temperature_plugin.core.text import degrees
    from lc_temperature_plugin.gui.panel.live import Outcome
    from lc_temperature_plugin.gui.panel.table import EffectTable

    sample, role = api.sample_data(tmp_path), QtCore.Qt.ItemDataRole
    api.file_model(sample["COVER_AFTER"], sample["TEMPERATURE_AFTER"], tmp_path / "own.lctm", months="JJA")
    model, plans = load_model(tmp_path / "own.lctm"), read_features(sample["PLANS"], SILENT).scenario(USUAL_FIELDS)
    baseline = open_baseline(sample["COVER_AFTER"], model.legend)
    result = apply_scenario(model, baseline, plans, ScenarioFiles(effect=tmp_path / "effect.tif"))
    outcome = Outcome(model, "", (), plans.polygons, result.rows, changes=result.overlay.instructions, result=result)
    table, view, complaints = EffectTable(), QtWidgets.QTableView(), []
    view.setModel(table)
    QtCore.qInstallMessageHandler(lambda kind, _, text: complaints.append(text))
    tester = QtTest.QAbstractItemModelTester(table, QtTest.QAbstractItemModelTester.FailureReportingMode.Warning)
    means = [each.dt for each in outcome.answer("JJA").categories]
    for category, title, effects in ("", "Polygon", [row["dt_JJA"] for row in result.rows]), ("x", "Category", means):
        outcome.polygons = [replace(each, category=category) for each in plans.polygons]
        table.show(outcome, "JJA")
        assert not view.grab().isNull() and table.headerData(0, QtCore.Qt.Orientation.Horizontal) == title
        shown = [table.index(row, 2).data() for row in range(table.rowCount())]
        assert len(shown) > 1 and shown == ["–" if each is None else degrees(each) for each in effects]
        assert table.index(0, 2).data(role.BackgroundRole).alpha() == 70
        option = QtWidgets.QStyleOptionViewItem()
        QtWidgets.QStyledItemDelegate().initStyleOption(option, table.index(0, 2))
        assert option.displayAlignment == QtCore.Qt.AlignmentFlag.AlignCenter
    QtCore.qInstallMessageHandler(None)
    assert tester.model() is table and not [each for each in complaints if "FAIL" in each]
