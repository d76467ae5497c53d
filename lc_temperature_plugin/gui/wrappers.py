"""What the plugin's own widgets in tool dialogs share."""

from __future__ import annotations

from typing import Any

from qgis.gui import QgsAbstractProcessingParameterWidgetWrapper
from qgis.PyQt import sip


class LiveWrapper(QgsAbstractProcessingParameterWidgetWrapper):
    """PyQt takes an object for dead once QGIS has handed it on, so this one and its widget are asked for each time."""

    def __init__(self, parameter: Any, dialog_type: Any) -> None:
        super().__init__(parameter, dialog_type)
        self._address = sip.unwrapinstance(self)

    @property
    def _live(self) -> QgsAbstractProcessingParameterWidgetWrapper:
        return sip.wrapinstance(self._address, QgsAbstractProcessingParameterWidgetWrapper)

    def _changed(self) -> None:
        self._live.widgetValueHasChanged.emit(self._live)
