"""In tool dialogs, a text parameter as a list of the chosen model's classes or periods. Anything can still be typed."""

from __future__ import annotations

from typing import Any

from qgis.gui import QgsAbstractProcessingParameterWidgetWrapper, QgsGui, QgsProcessingGui
from qgis.PyQt.QtWidgets import QComboBox

from ..core.errors import UserError


class _Wrapper(QgsAbstractProcessingParameterWidgetWrapper):
    def createWidget(self) -> QComboBox:
        box = QComboBox()
        box.setEditable(True)
        box.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        box.setToolTip(self.parameterDefinition().toolTip())
        box.currentTextChanged.connect(lambda _: self.widgetValueHasChanged.emit(self))
        return box

    @property
    def _box(self) -> QComboBox:
        """Asked for each time: PyQt takes the first reference for dead once QGIS has handed the widget on."""
        return self.wrappedWidget()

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


class ModelList:
    """Processing makes one for a parameter whose metadata names it, and gets a wrapper in its place."""

    def __new__(cls, parameter: Any, dialog: Any, row: int = 0, column: int = 0, lists: str = "") -> Any:
        kind, kinds = type(dialog).__name__, QgsProcessingGui.WidgetType
        if kind == "ModelerParametersDialog":  # its own widget also takes the model's inputs
            registry = QgsGui.processingGuiRegistry()
            wrapper = registry.createModelerParameterWidget(dialog.model, dialog.childId, parameter, dialog.context)
        else:
            wrapper = _Wrapper(parameter, kinds.Batch if kind == "BatchAlgorithmDialog" else kinds.Standard)
        wrapper.setDialog(dialog)
        return wrapper
