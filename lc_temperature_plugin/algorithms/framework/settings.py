"""The provider's settings, under Settings > Options > Processing."""

from __future__ import annotations

from qgis.core import QgsSettings

from ...core.text import tr

CLUSTER_SETTING, CATALOGUE_SETTING = "LCTEMP_DASK_ADDRESS", "LCTEMP_CATALOGUE"


def setting_labels() -> dict[str, str]:
    return {
        CLUSTER_SETTING: tr("Dask scheduler address (empty: this computer)"),
        CATALOGUE_SETTING: tr("STAC catalogue (empty: the Planetary Computer)"),
    }


def setting(name: str) -> str:
    return str(QgsSettings().value("Processing/Configuration/" + name) or "")
