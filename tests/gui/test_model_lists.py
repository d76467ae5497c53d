"""The plugin's own widgets in each kind of dialog, by whichever route this QGIS makes them."""

import pytest
from qgis.core import (
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProcessingModelParameter,
    QgsProcessingParameterString,
)
from qgis.gui import QgsGui
from qgis.PyQt.QtWidgets import QComboBox

from lc_temperature_plugin.gui.model_lists import ModelListFactory
from lc_temperature_plugin.tools import all_tools

ROLES = ["Laubwald", "trees"]
OFFERING = [
    name for name, tool in all_tools().items() if any(getattr(it, "offers", "") for it in tool.all_inputs("qgis"))
]


@pytest.fixture(autouse=True)
def factory(plugin):
    added = ModelListFactory()
    QgsGui.processingGuiRegistry().addParameterWidgetFactory(added)
    yield
    QgsGui.processingGuiRegistry().removeParameterWidgetFactory(added)


def algorithm_and_values(name):
    algorithm = QgsApplication.processingRegistry().createAlgorithmById("lctemp:" + name)
    kinds = {
        each.name(): each.metadata().get("widget_wrapper", {}).get("lists") for each in algorithm.parameterDefinitions()
    }
    return algorithm, {key: ROLES if kind == "roles" else "Grünland" for key, kind in kinds.items() if kind}


@pytest.mark.parametrize("name", OFFERING)
def test_a_dialog_and_a_batch_keep_what_is_typed(name):
    from processing.gui.AlgorithmDialog import AlgorithmDialog
    from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog

    algorithm, values = algorithm_and_values(name)
    dialog = AlgorithmDialog(algorithm)
    dialog.setParameters(values)
    assert values and {key: dialog.mainWidget().wrappers[key].parameterValue() for key in values} == values
    batch = BatchAlgorithmDialog(algorithm.create())
    cells = {each.parameterDefinition().name(): each for each in batch.mainWidget().wrappers[0] if each}
    for key, value in values.items():
        cells[key].setParameterValue(value, QgsProcessingContext())
        assert cells[key].parameterValue() == ("Laubwald=trees" if value is ROLES else value)
    dialog.close()
    batch.close()


@pytest.mark.parametrize("name", ["scenario", "trainpoints"])
def test_the_designer_takes_a_typed_value_or_an_input_of_the_model(name):
    from processing.modeler.ModelerParametersDialog import ModelerParametersDialog

    (algorithm, values), model = algorithm_and_values(name), QgsProcessingModelAlgorithm()
    model.addModelParameter(QgsProcessingParameterString("asked", "Asked"), QgsProcessingModelParameter("asked"))
    dialog = ModelerParametersDialog(algorithm, model)
    for key in values.keys() - {"ROLES"}:
        widget = dialog.widget.widget.wrappers[key]
        widget.setWidgetValue(QgsProcessingModelChildParameterSource.fromStaticValue(values[key]))
        assert widget.value().staticValue() == values[key]
        assert any(box.findData("asked") >= 0 for box in widget.findChildren(QComboBox))
