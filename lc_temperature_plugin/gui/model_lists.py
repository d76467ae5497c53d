"""In tool dialogs, a text parameter as a list of the chosen model's classes or periods. Anything can still be typed."""

from __future__ import annotations

from typing import Any

from qgis.gui import QgsAbstractProcessingParameterWidgetWrapper, QgsProcessingParameterWidgetFactoryInterface
from qgis.PyQt.QtWidgets import QComboBox

from ..algorithms.framework.base import MODEL_LIST
from ..core.errors import UserError


class _Wrapper(QgsAbstractProcessingParameterWidgetWrapper):
    def createWidget(self) -> QComboBox:
        self._box = QComboBox()
        self._box.setEditable(True)
        self._box.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self._box.setToolTip(self.parameterDefinition().toolTip())
        self._box.currentTextChanged.connect(lambda _: self.widgetValueHasChanged.emit(self))
        return self._box

    def setWidgetValue(self, value: Any, context: Any) -> None:
        self._box.setCurrentText(str(value) if value or value == 0 else "")

    def widgetValue(self) -> str | None:
        return self._box.currentText() or None

    def postInitialize(self, wrappers: list[Any]) -> None:
        super().postInitialize(wrappers)
        for wrapper in wrappers:
            if wrapper.parameterDefinition().name() == "MODEL":
                wrapper.widgetValueHasChanged.connect(self._list)
                self._list(wrapper)

    def _list(self, model_wrapper: Any) -> None:
        from ..core.models.file import load_model

        try:
            model = load_model(str(model_wrapper.parameterValue()))
            periods = self.parameterDefinition().metadata()["widget_wrapper"]["lists"] == "periods"
            names = list(model.periods) if periods else model.legend.names
        except UserError:
            names = []
        typed = self._box.currentText()
        self._box.clear()
        self._box.addItems(["", *names])
        self._box.setCurrentText(typed)


class ModelLists(QgsProcessingParameterWidgetFactoryInterface):
    def parameterType(self) -> str:
        return MODEL_LIST

    def createWidgetWrapper(self, parameter: Any, kind: Any) -> _Wrapper:
        return _Wrapper(parameter, kind)

    def compatibleParameterTypes(self) -> list[str]:
        return ["string", "number", "field"]

    def compatibleOutputTypes(self) -> list[str]:
        return ["outputString", "outputNumber"]
