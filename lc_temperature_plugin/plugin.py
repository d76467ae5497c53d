"""What QGIS loads: the Processing provider and, on the desktop, the menu and the scenario panel."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qgis.core import QgsApplication

from .core.text import set_language
from .provider import Provider

if TYPE_CHECKING:
    from .gui.desktop import Desktop


class Plugin:
    def __init__(self, iface: Any) -> None:
        self.iface = iface
        self.provider: Provider | None = None
        self.desktop: Desktop | None = None
        self.lists: Any = None
        set_language(QgsApplication.locale())

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = Provider()
            QgsApplication.processingRegistry().addProvider(self.provider)
            # Only now, because the ready-made models look their steps up in the registry.
            self.provider.refreshAlgorithms()

    def initGui(self) -> None:
        from qgis.gui import QgsGui

        from .gui.desktop import Desktop
        from .gui.model_lists import ModelListFactory

        self.initProcessing()
        self.lists = ModelListFactory()
        QgsGui.processingGuiRegistry().addParameterWidgetFactory(self.lists)
        self.desktop = Desktop(self.iface)

    def unload(self) -> None:
        if self.desktop is not None:
            from qgis.gui import QgsGui

            QgsGui.processingGuiRegistry().removeParameterWidgetFactory(self.lists)
            self.desktop.close()
            self.desktop = None
        if self.provider is not None:
            QgsApplication.processingRegistry().removeProvider(self.provider)
            self.provider = None
