"""Where outputs go, and how they come to be styled both in the project and when opened by hand."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from qgis.core import (
    QgsDataSourceUri,
    QgsLayerTree,
    QgsMapLayer,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingDestinationParameter,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
)
from qgis.PyQt.QtCore import QUrl

from ...core.errors import UserError
from ...core.text import tr
from ...qgis_layers import styles
from ...qgis_layers.tables import TABLE_DRIVERS

_SORTS_LAYERS = hasattr(QgsProcessingContext.LayerDetails, "layerSortKey")  # QGIS 3.32
_EXTENSIONS = {"rasterDestination": ["tif", "tiff"], "vectorDestination": [*TABLE_DRIVERS], "sink": [*TABLE_DRIVERS]}


class Target(NamedTuple):
    """A file or, with `layer`, one layer of a GeoPackage. As text, it is what QGIS opens."""

    path: str
    layer: str = ""

    @property
    def file(self) -> Path:
        return Path(self.path).absolute()

    def __str__(self) -> str:
        return f"{self.path}|layername={self.layer}" if self.layer else self.path


def chosen_targets(
    algorithm: QgsProcessingAlgorithm, parameters: dict[str, Any], context: QgsProcessingContext
) -> dict[str, Target]:
    """Where each output goes that is neither skipped nor a folder."""
    targets = {}
    for definition in algorithm.destinationParameterDefinitions():
        name, value = definition.name(), parameters.get(definition.name())
        if definition.type() == "folderDestination" or (not value and name != "OUTPUT"):
            continue
        if isinstance(value, QgsProcessingOutputLayerDefinition) and value.useRemapping():
            message = tr("“{label}” ({name}) cannot be appended to a layer. Save it as a new one.")
            raise UserError(message.format(label=definition.description(), name=name))
        is_layer = definition.type() in _EXTENSIONS
        read = algorithm.parameterAsOutputLayer if is_layer else algorithm.parameterAsFileOutput
        chosen = str(read(parameters, name, context))
        if chosen or name == "OUTPUT":
            targets[name] = _target(definition, chosen)
            if str(targets[name]) != chosen:
                load_instead(context, chosen, str(targets[name]))
    return targets


def _parse(chosen: str) -> Target:
    if chosen.startswith("ogr:"):  # from "Save to GeoPackage"
        uri = QgsDataSourceUri(chosen.removeprefix("ogr:"))
        chosen = f"{uri.database()}|layername={uri.table()}" if uri.database() else chosen.removeprefix("ogr:")
    path, _, layer = chosen.partition("|layername=")
    return Target(QUrl(path).toLocalFile() if path.startswith("file:") else path, layer.partition("|")[0])


def _target(definition: QgsProcessingDestinationParameter, chosen: str) -> Target:
    name, extensions = definition.name(), _EXTENSIONS.get(definition.type())
    path, layer = _parse(chosen)
    if not path or path.startswith("memory:"):
        path = QgsProcessingUtils.generateTempFilename(f"{name}.{definition.defaultFileExtension()}")
    elif re.match(r"/vsi|\w{2,}:", path):
        shown = path if path.startswith("/") else path.partition(":")[0]  # a database's address may hold a password
        raise UserError(tr("{path} is not on a disk. Give the output an ordinary file name.").format(path=shown))
    elif not Path(path).suffix:
        path += "." + definition.defaultFileExtension()
    extension = Path(path).suffix[1:].lower()
    if extensions and extension not in extensions:
        message = tr("“{label}” ({name}) cannot be saved as {path}. Give it a file name that ends in {extensions}.")
        endings = ", ".join("." + each for each in extensions)
        raise UserError(message.format(label=definition.description(), name=name, path=path, extensions=endings))
    if (layer and extension != "gpkg") or (extension == "gpkg" and not extensions):
        message = tr(
            "“{label}” ({name}) cannot be added to {path}: only polygons and tables can be added, and only to a "
            "GeoPackage. Save it in a file of its own."
        )
        raise UserError(message.format(label=definition.description(), name=name, path=path))
    return Target(path, layer)


def load_instead(context: QgsProcessingContext, old: str, new: str | None) -> None:
    """Change or, with None, drop a source that Processing is to add to the project."""
    if not context.willLoadLayerOnCompletion(old):
        return
    # QGIS deletes the post-processor of a source that leaves the list, so the new source gets a copy.
    details = context.layerToLoadOnCompletionDetails(old)
    styler = details.postProcessor()
    details.setPostProcessor(None)
    layers = context.layersToLoadOnCompletion()
    moved = layers.pop(old)
    context.setLayersToLoadOnCompletion({**layers, new: moved} if new else layers)
    if new and isinstance(styler, _Styler):
        context.layerToLoadOnCompletionDetails(new).setPostProcessor(styler.copy())


class _Styler(QgsProcessingLayerPostProcessorInterface):
    """`loaded` is shared by a run's stylers: the id of the layer at each level of its stack."""

    def __init__(self, style: styles.Style, level: int, loaded: dict[int, str]) -> None:
        super().__init__()
        self._style, self._level, self._loaded = style, level, loaded
        _stylers.append(self)

    def copy(self) -> _Styler:
        return _Styler(self._style, self._level, self._loaded)

    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        layer.reload()  # Processing reuses a layer that shows the earlier file
        self._style(layer)
        if context.project():
            styles.share_scale(layer, context.project())
            if not _SORTS_LAYERS:
                self._loaded[self._level] = layer.id()
                _stack(context.project().layerTreeRoot(), [self._loaded[level] for level in sorted(self._loaded)])


def _stack(root: QgsLayerTree, layer_ids: Sequence[str]) -> None:
    """Put each layer just above the one before it."""
    for below, node in zip(map(root.findLayer, layer_ids), map(root.findLayer, layer_ids[1:])):
        if below is not None and node is not None:
            below.parent().insertChildNode(below.parent().children().index(below), node.clone())
            node.parent().removeChildNode(node)


# A post-processor is silently skipped unless Python still holds it when the layer is loaded.
_stylers: list[_Styler] = []


def prepare_loading(context: QgsProcessingContext, outputs: Mapping[str, styles.Style | None]) -> None:
    """Have Processing style the files that it adds to the project, and stack them with the first at the bottom."""
    loaded: dict[int, str] = {}
    for level, (path, style) in enumerate(outputs.items()):
        if context.willLoadLayerOnCompletion(path):
            details = context.layerToLoadOnCompletionDetails(path)
            if _SORTS_LAYERS:
                details.layerSortKey = level
            if style is not None:
                details.setPostProcessor(_Styler(style, level, loaded))
