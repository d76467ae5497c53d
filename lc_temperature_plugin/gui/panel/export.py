"""Taking what the panel shows into the toolbox."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingException, QgsProject
from qgis.PyQt.QtCore import Qt, QUrl
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QApplication, QFileDialog

from ...core.errors import UserError
from ...core.text import tr


def open_tool(iface: Any, name: str, parameters: dict[str, Any]) -> None:
    import processing

    root, layouts = QgsProject.instance().layerTreeRoot(), QgsProject.instance().layoutManager()
    old_layers, old_layouts = set(root.findLayerIds()), layouts.layouts()
    processing.execAlgorithmDialog("lctemp:" + name, parameters)
    # A scenario's saved layers would cover the live ones, and stay as they are after the next edit.
    for layer_id in set(root.findLayerIds()) - old_layers if name == "scenario" else ():
        root.findLayer(layer_id).setItemVisibilityChecked(False)
    for added in layouts.layouts():
        if added not in old_layouts:
            iface.openLayoutDesigner(added)


def save_brief(iface: Any, parameters: dict[str, Any]) -> None:
    import processing

    suggestion = str(Path(QgsProject.instance().homePath() or Path.home()) / "brief.pdf")
    path, _ = QFileDialog.getSaveFileName(iface.mainWindow(), tr("Save the brief"), suggestion, "PDF (*.pdf)")
    if not path:
        return
    QApplication.setOverrideCursor(Qt.CursorShape.WaitCursor)
    try:
        done = processing.run("lctemp:scenario", {**parameters, "OUTPUT": "TEMPORARY_OUTPUT", "BRIEF": path})
    except QgsProcessingException as error:
        raise UserError(str(error)) from None
    finally:
        QApplication.restoreOverrideCursor()
    QDesktopServices.openUrl(QUrl.fromLocalFile(done["BRIEF"]))
