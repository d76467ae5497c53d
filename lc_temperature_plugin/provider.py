"""The "Land cover temperature" group of the Processing toolbox."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingDestinationParameter,
    QgsProcessingProvider,
)
from qgis.PyQt.QtGui import QIcon

from .algorithms.framework.catalogue import GROUP_OF, ICON
from .algorithms.framework.settings import setting_labels
from .core.text import tr
from .qgis_layers.tables import TABLE_DRIVERS


def _algorithm(name: str) -> QgsProcessingAlgorithm:
    """From the one class that the module of that name defines."""
    # QGIS unloads only the modules that it saw go through `__import__`, which importlib bypasses.
    module = __import__(f"{__package__}.algorithms.{name}", fromlist=["*"])
    return next(
        each for each in vars(module).values() if isinstance(each, type) and each.__module__ == module.__name__
    )()


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "lctemp"

    def name(self) -> str:
        return tr("Land cover temperature")

    def icon(self) -> QIcon:
        return QIcon(ICON)

    def svgIconPath(self) -> str:
        return ICON

    def load(self) -> bool:
        from processing.core.ProcessingConfig import ProcessingConfig, Setting

        ProcessingConfig.settingIcons[self.name()] = self.icon()
        for name, label in setting_labels().items():
            setting = Setting(self.name(), name, label, "")
            setting.read()
            ProcessingConfig.addSetting(setting)
        return True

    def unload(self) -> None:
        from processing.core.ProcessingConfig import ProcessingConfig

        for name in setting_labels():
            ProcessingConfig.removeSetting(name)

    def loadAlgorithms(self) -> None:
        for name in reversed(GROUP_OF):  # the ready-made models after their steps
            self.addAlgorithm(_algorithm(name))

    def supportsNonFileBasedOutput(self) -> bool:
        """Or dialogs would not offer "Save to GeoPackage"."""
        return True

    def isSupportedOutputValue(
        self, value: Any, parameter: QgsProcessingDestinationParameter, context: QgsProcessingContext
    ) -> tuple[bool, str]:
        """QGIS would turn down `file.gpkg|layername=name`. Each run checks its own outputs before it starts."""
        return True, ""

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif", "tiff"]

    def supportedOutputRasterLayerFormatAndExtensions(self) -> list[tuple[str, str]]:
        """What QGIS 4 asks instead."""
        return [("GTiff", extension) for extension in self.supportedOutputRasterLayerExtensions()]

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return list(TABLE_DRIVERS)

    def supportedOutputTableExtensions(self) -> list[str]:
        return list(TABLE_DRIVERS)

    def defaultVectorFileExtension(self, hasGeometry: bool = True) -> str:
        return "gpkg"
