"""In tool dialogs, a list of the chosen model's classes or periods, or of a table's fields. Anything can be typed."""

from __future__ import annotations

import ctypes
from typing import Any

from qgis.gui import (
    QgsAbstractProcessingParameterWidgetWrapper,
    QgsGui,
    QgsProcessingGui,
    QgsProcessingParameterWidgetFactoryInterface,
)
from qgis.PyQt.QtWidgets import QComboBox

from ..algorithms.parameters import MODEL_LIST_TYPE
from ..core.errors import UserError
from .class_table import class_table
from .wrappers import LiveWrapper


class _Wrapper(LiveWrapper):
    def createWidget(self) -> QComboBox:
        box = QComboBox()
        box.setEditable(True)
        box.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        box.setToolTip(self._live.parameterDefinition().toolTip())
        box.currentTextChanged.connect(lambda _: self._changed())
        return box

    @property
    def _box(self) -> QComboBox:
        return self._live.wrappedWidget()

    def setWidgetValue(self, value: Any, context: Any) -> None:
        self._box.setCurrentText(str(value) if value or value == 0 else "")

    def widgetValue(self) -> str | None:
        return self._box.currentText() or None

    def postInitialize(self, wrappers: list[Any]) -> None:
        QgsAbstractProcessingParameterWidgetWrapper.postInitialize(self._live, wrappers)
        definition = self._live.parameterDefinition()
        lists, sources = definition.metadata()["widget_wrapper"]["lists"], ["MODEL"]
        if lists == "fields":
            layer = definition.parentLayerParameterName()
            sources = [layer, "FILES"] if layer == "POINTS" else [layer]
        for wrapper in wrappers:
            if wrapper.parameterDefinition().name() in sources:
                wrapper.widgetValueHasChanged.connect(lambda changed: self._list(changed, lists))
                self._list(wrapper, lists)

    def _list(self, source: Any, lists: str) -> None:
        from ..core.models.file import load_model
        from ..qgis_layers.large_layers import field_names

        try:
            if lists == "fields":
                names = field_names(source.parameterValue())
                if not names:
                    return  # the other source may have some
            else:
                model = load_model(str(source.parameterValue()))
                names = list(model.periods) if lists == "periods" else model.legend.names
        except UserError:
            names = []
        typed = self._box.currentText()
        self._box.clear()
        self._box.addItems(["", *names])
        self._box.setCurrentText(typed)


def _wrapper(parameter: Any, dialog_type: Any) -> LiveWrapper:
    lists = parameter.metadata()["widget_wrapper"]["lists"]
    return (class_table if lists == "roles" else _Wrapper)(parameter, dialog_type)


class ModelListFactory(QgsProcessingParameterWidgetFactoryInterface):
    """For QGIS's registry of widgets, which owns it from then on."""

    def parameterType(self) -> str:
        return MODEL_LIST_TYPE

    def createWidgetWrapper(self, parameter: Any, dialog_type: Any) -> LiveWrapper:
        wrapper = _wrapper(parameter, dialog_type)
        # sip would free this small object while QGIS still calls its methods, even after the plugin is unloaded.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(wrapper))
        return wrapper


class ModelList:
    """Before QGIS 3.40, Processing makes one where a parameter names it, and gets a wrapper in its place."""

    def __new__(cls, parameter: Any, dialog: Any, row: int = 0, column: int = 0, lists: str = "") -> Any:
        kind, kinds = type(dialog).__name__, QgsProcessingGui.WidgetType
        if kind == "ModelerParametersDialog":  # its own widget also takes the model's inputs
            registry = QgsGui.processingGuiRegistry()
            wrapper = registry.createModelerParameterWidget(dialog.model, dialog.childId, parameter, dialog.context)
        else:
            wrapper = _wrapper(parameter, kinds.Batch if kind == "BatchAlgorithmDialog" else kinds.Standard)
        wrapper.setDialog(dialog)
        return wrapper
