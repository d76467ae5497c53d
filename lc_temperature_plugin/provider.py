"""The "Land cover temperature" group of the Processing toolbox."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessingContext, QgsProcessingDestinationParameter, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from .algorithms.catalogue import ICON
from .algorithms.compare import Compare
from .algorithms.comparescenarios import CompareScenarios
from .algorithms.effects import Effects
from .algorithms.job import CLUSTER_SETTING
from .algorithms.landcoverchange import LandCoverChange
from .algorithms.landcovershares import LandCoverShares
from .algorithms.loadmodel import LoadModel
from .algorithms.newscenario import NewScenario
from .algorithms.opportunity import Opportunity
from .algorithms.predict import Predict
from .algorithms.sampledata import SampleData
from .algorithms.scenario import ScenarioAlgorithm
from .algorithms.seasonaltemperature import SeasonalTemperature
from .algorithms.tables import TABLE_DRIVERS
from .algorithms.temperaturechange import TemperatureChange
from .algorithms.train import Train
from .algorithms.workflows import WORKFLOWS
from .core.text import tr

ALGORITHMS = (
    SampleData,
    SeasonalTemperature,
    TemperatureChange,
    LandCoverShares,
    LandCoverChange,
    Train,
    Compare,
    Effects,
    LoadModel,
    NewScenario,
    ScenarioAlgorithm,
    CompareScenarios,
    Opportunity,
    Predict,
)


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
        setting = Setting(self.name(), CLUSTER_SETTING, tr("Dask scheduler address (empty: this computer)"), "")
        setting.read()
        ProcessingConfig.addSetting(setting)
        return True

    def unload(self) -> None:
        from processing.core.ProcessingConfig import ProcessingConfig

        ProcessingConfig.removeSetting(CLUSTER_SETTING)

    def loadAlgorithms(self) -> None:
        for kind in (*ALGORITHMS, *WORKFLOWS):
            self.addAlgorithm(kind())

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
