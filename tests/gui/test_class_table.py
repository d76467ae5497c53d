"""The table of roles in a tool's real dialog."""

import numpy as np
import pytest
from helpers import write_raster
from qgis.core import QgsApplication
from qgis.gui import QgsGui
from qgis.PyQt.QtWidgets import QLineEdit, QPushButton, QTableWidget

from lc_temperature_plugin.core.cover.layer import open_cover
from lc_temperature_plugin.gui.model_lists import ModelListFactory


@pytest.fixture
def dialog(plugin):
    from processing.gui import AlgorithmDialog

    factory = ModelListFactory()
    QgsGui.processingGuiRegistry().addParameterWidgetFactory(factory)
    opened = AlgorithmDialog.AlgorithmDialog(
        QgsApplication.processingRegistry().createAlgorithmById("lctemp:landcovershares")
    )
    yield opened
    opened.close()
    QgsGui.processingGuiRegistry().removeParameterWidgetFactory(factory)


def rows(table):
    return [
        (table.item(at, 0).text(), table.cellWidget(at, 1).currentData(), table.item(at, 2).text())
        for at in range(table.rowCount())
    ]


def test_the_table_follows_the_inputs_and_a_suggestion_counts_once_accepted(dialog, run, tmp_path):
    legend = tmp_path / "legend.csv"
    legend.write_text("code,name\n1,Water\n2,Laubwald\n3,Hooned\n", "utf-8")
    dialog.setParameters({"INPUT": write_raster(tmp_path / "map.tif", np.array([[1, 2, 3]], "u1"))})
    table = dialog.findChild(QTableWidget)
    assert rows(table) == [("1", "", ""), ("2", "", ""), ("3", "", "")]
    dialog.setParameters({"LEGEND_FILE": str(legend)})
    assert rows(table) == [("Water", "water", ""), ("Laubwald", "", "trees"), ("Hooned", "", "")]
    assert not dialog.createProcessingParameters()["ROLES"]

    table.parent().findChild(QPushButton).click()
    box = table.cellWidget(2, 1)
    box.activated.emit(box.findData("buildings"))
    shares = run("landcovershares", **{**dialog.createProcessingParameters(), "OUTPUT": ".tif"})["OUTPUT"]
    assert [each.role for each in open_cover(shares).legend.classes] == ["water", "trees", "buildings"]

    typed = table.parent().findChild(QLineEdit)
    typed.setText("9")
    typed.editingFinished.emit()
    assert rows(table)[3] == ("9", "", "")
