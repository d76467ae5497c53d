"""The provider's settings, under Settings > Options > Processing."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsApplication, QgsSettings

from ..core.text import tr

CLUSTER_SETTING, CATALOGUE_SETTING = "LCTEMP_DASK_ADDRESS", "LCTEMP_CATALOGUE"


def setting_labels() -> dict[str, str]:
    return {
        CLUSTER_SETTING: tr("Dask scheduler address (empty: this computer)"),
        CATALOGUE_SETTING: tr("STAC catalogue (empty: the Planetary Computer)"),
    }


def profile_folder() -> Path:
    return Path(QgsApplication.qgisSettingsDirPath()) / "land_cover_temperature"


def setting_for(parameter: str) -> str:
    """What stands in QGIS for a tool's input that is empty, or that only scripts have."""
    if parameter == "CACHE":
        return str(profile_folder() / "cache")
    name = {"CLUSTER": CLUSTER_SETTING, "CATALOGUE": CATALOGUE_SETTING}.get(parameter)
    return str(QgsSettings().value("Processing/Configuration/" + name) or "") if name else ""
