"""The provider's groups in the toolbox, and its settings under Settings > Options > Processing."""

from pathlib import Path

from qgis.core import QgsApplication, QgsSettings

from ..core.about import RESOURCES
from ..core.text import tr

CLUSTER_SETTING, CATALOGUE_SETTING = "LCTEMP_DASK_ADDRESS", "LCTEMP_CATALOGUE"
ICON = str(RESOURCES / "icons" / "plugin.svg")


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


def group_icon(group: str) -> str:
    return ICON if group == "start" else str(RESOURCES / "icons" / f"{group}.svg")


def group_title(group: str) -> str:
    """Numbered, because the toolbox sorts its groups by title."""
    return {
        "start": tr("0. Quick start"),
        "prepare": tr("1. Prepare data"),
        "learn": tr("2. Learn the effects"),
        "apply": tr("3. Try scenarios"),
    }[group]
