"""Saving what the panel shows, through the scenario tool's dialog."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProject

from .live import Setup


def export(iface: Any, setup: Setup, baseline: Any, period: str, layout: bool) -> None:
    import processing

    parameters = {
        "MODEL": setup.model,
        "BASELINE": baseline,
        "BAND": setup.band,
        "SCENARIO": setup.scenario,
        "PERIOD": period,
        "ADD_LAYOUT": layout,
    }
    root, layouts = QgsProject.instance().layerTreeRoot(), QgsProject.instance().layoutManager()
    old_layers, old_layouts = set(root.findLayerIds()), layouts.layouts()
    processing.execAlgorithmDialog("lctemp:scenario", parameters)
    # The saved layers would cover the live ones, and stay as they are after the next edit.
    for layer_id in set(root.findLayerIds()) - old_layers:
        root.findLayer(layer_id).setItemVisibilityChecked(False)
    for added in layouts.layouts():
        if added not in old_layouts:
            iface.openLayoutDesigner(added)
