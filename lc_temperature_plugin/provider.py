"""The "Land cover temperature" group of the Processing toolbox."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessingContext, QgsProcessingDestinationParameter, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from .algorithms.settings import ICON, setting_labels
from .core.saving.targets import RASTER_EXTENSIONS, TABLE_DRIVERS
from .core.text import tr
from .tools import GROUP_OF, all_tools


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
        # Only now, because the tools' texts are translated as they are imported.
        from .algorithms.algorithm import Algorithm
        from .algorithms.workflows import WORKFLOWS

        for name, tool in all_tools().items():
            self.addAlgorithm(Algorithm(name, GROUP_OF[name], tool))
        for workflow in WORKFLOWS:
            self.addAlgorithm(workflow())

    def supportsNonFileBasedOutput(self) -> bool:
        """Or dialogs would not offer "Save to GeoPackage"."""
        return True

    def isSupportedOutputValue(
        self, value: Any, parameter: QgsProcessingDestinationParameter, context: QgsProcessingContext
    ) -> tuple[bool, str]:
        """QGIS would turn down `file.gpkg|layername=name`. Each run checks its own outputs before it starts."""
        return True, ""

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return list(RASTER_EXTENSIONS)

    def supportedOutputRasterLayerFormatAndExtensions(self) -> list[tuple[str, str]]:
        """What QGIS 4 asks instead."""
        return [("GTiff", extension) for extension in self.supportedOutputRasterLayerExtensions()]

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return list(TABLE_DRIVERS)

    def supportedOutputTableExtensions(self) -> list[str]:
        return list(TABLE_DRIVERS)

    def defaultVectorFileExtension(self, hasGeometry: bool = True) -> str:
        return "gpkg"
