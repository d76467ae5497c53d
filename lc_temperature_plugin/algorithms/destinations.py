"""Where outputs go, and how they come to be styled both in the project and when opened by hand."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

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
    QgsRasterLayer,
    QgsVectorLayer,
)

from ..core.errors import UserError
from ..core.saving.input_files import local_file
from ..core.saving.targets import RASTER_EXTENSIONS, TABLE_DRIVERS, Target
from ..core.text import tr
from ..qgis_layers import styles

_SORTS_LAYERS = hasattr(QgsProcessingContext.LayerDetails, "layerSortKey")  # QGIS 3.32
_EXTENSIONS = {"rasterDestination": RASTER_EXTENSIONS, "vectorDestination": TABLE_DRIVERS, "sink": TABLE_DRIVERS}
_CLOCK_STEP = 2  # seconds: the coarsest that a file system keeps time, on FAT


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
            message = tr("{parameter} cannot be appended to a layer. Save it as a new one.")
            raise UserError(message.format(parameter=name))
        is_layer = definition.type() in _EXTENSIONS
        read = algorithm.parameterAsOutputLayer if is_layer else algorithm.parameterAsFileOutput
        chosen = str(read(parameters, name, context))
        if chosen or name == "OUTPUT":
            targets[name] = _target(definition, chosen)
            if str(targets[name]) != chosen:
                load_instead(context, chosen, str(targets[name]))
    return targets


def _target(definition: QgsProcessingDestinationParameter, chosen: str) -> Target:
    name, usual = definition.name(), "." + definition.defaultFileExtension()
    if chosen.startswith("ogr:"):  # from "Save to GeoPackage"
        uri = QgsDataSourceUri(chosen.removeprefix("ogr:"))
        chosen = f"{uri.database()}|layername={uri.table()}" if uri.database() else chosen.removeprefix("ogr:")
    path, layer = Target.of(chosen)
    path = local_file(path) if path.startswith("file:") else path
    if not path or path.startswith("memory:"):
        path = QgsProcessingUtils.generateTempFilename(name + usual)
    return Target(path if Path(path).suffix else path + usual, layer).check(
        name, _EXTENSIONS.get(definition.type(), ())
    )


def announce_change(path: str, layer: str) -> None:
    """Make QGIS reopen a GeoPackage, or it may not find the new layer.

    It shares open files among layers until they are newer than when it last opened a layer by name.
    """
    with suppress(OSError):
        files = [file for file in (Path(path), Path(path + "-wal")) if file.exists()]
        for file in files:
            os.utime(file, (file.stat().st_mtime - _CLOCK_STEP,) * 2)
        QgsVectorLayer(f"{path}|layername={layer}", "", "ogr")
        for file in files:
            os.utime(file)


def load_now(algorithm: QgsProcessingAlgorithm, context: QgsProcessingContext, name: str, source: str) -> QgsMapLayer:
    """Add an output to the project at once, in the style stored with it, and keep Processing from doing so again."""
    definition = algorithm.parameterDefinition(name)
    kind = QgsRasterLayer if definition.type() == "rasterDestination" else QgsVectorLayer
    load_instead(context, source, None)
    return context.project().addMapLayer(kind(source, definition.description()))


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
