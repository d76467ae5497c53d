"""A tool's parameters in Processing: their definitions and values, where outputs go, and how they are loaded."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from qgis import core as qgs

from ..core.errors import UserError
from ..core.saving.targets import RASTER_EXTENSIONS, TABLE_DRIVERS, Target, local_file
from ..core.text import tr
from ..qgis_layers import sources, styles
from ..qgis_layers.sources import area_of
from ..tools.framework import spec

_Flag, _Layer = qgs.QgsProcessingParameterDefinition.Flag, qgs.QgsProcessing.SourceType
MODEL_LIST_TYPE = "lctemp_model_list"
# Older versions know no `widget_type`, and QGIS 4.4 no `class`.
_MODEL_LIST = (
    {"widget_type": MODEL_LIST_TYPE}
    if qgs.Qgis.QGIS_VERSION_INT >= 34000
    else {"class": __name__.partition(".")[0] + ".gui.model_lists.ModelList"}
)
RESULTS = {
    "number": qgs.QgsProcessingOutputNumber,
    "text": qgs.QgsProcessingOutputString,
    "raster": qgs.QgsProcessingOutputRasterLayer,
    "file": qgs.QgsProcessingOutputFile,
}
_SORTS_LAYERS = hasattr(qgs.QgsProcessingContext.LayerDetails, "layerSortKey")  # QGIS 3.32
_EXTENSIONS = {"rasterDestination": RASTER_EXTENSIONS, "vectorDestination": TABLE_DRIVERS, "sink": TABLE_DRIVERS}
_WITH_OUTLINES = [_Layer.TypeVectorPolygon, _Layer.TypeVectorLine]  # CAD draws areas as closed lines
_CLOCK_STEP = 2  # seconds: the coarsest that a file system keeps time, on FAT


def _text(each: spec.Text, *named: str) -> Any:
    return _offering(each, qgs.QgsProcessingParameterString(*named, each.default))


def _offering(each: spec.Text, definition: Any) -> Any:
    if each.offers:
        definition.setMetadata({"widget_wrapper": {**_MODEL_LIST, "lists": each.offers}})
    return definition


def _matrix(each: spec.Matrix, *named: str) -> Any:
    definition = qgs.QgsProcessingParameterMatrix(*named, 1, False, list(each.headers))
    if each.offers:
        definition.setMetadata({"widget_wrapper": {**_MODEL_LIST, "lists": each.offers}})
    return definition


def _number(each: spec.Number, *named: str) -> Any:
    kinds = qgs.QgsProcessingParameterNumber.Type
    definition = qgs.QgsProcessingParameterNumber(*named, kinds.Integer if each.integer else kinds.Double, each.default)
    for limit, set_limit in (each.minimum, definition.setMinimum), (each.maximum, definition.setMaximum):
        if math.isfinite(limit):
            set_limit(limit)
    return definition


# Each takes the parameter, its name and its title.
_DEFINITIONS: dict[type, Any] = {
    spec.Raster: lambda _, *named: qgs.QgsProcessingParameterRasterLayer(*named),
    spec.Rasters: lambda _, *named: qgs.QgsProcessingParameterMultipleLayers(*named, _Layer.TypeRaster),
    spec.Polygons: lambda _, *named: qgs.QgsProcessingParameterFeatureSource(*named, _WITH_OUTLINES),
    spec.Table: lambda _, *named: qgs.QgsProcessingParameterFeatureSource(*named, [_Layer.TypeVector]),
    spec.File: lambda each, *named: qgs.QgsProcessingParameterFile(*named, fileFilter=each.filter),
    spec.Files: lambda _, *named: qgs.QgsProcessingParameterMultipleLayers(*named, _Layer.TypeFile),
    spec.Text: _text,
    spec.Names: _text,
    spec.Field: lambda each, *named: _offering(each, qgs.QgsProcessingParameterField(*named, each.default, each.layer)),
    spec.Matrix: _matrix,
    spec.Number: _number,
    spec.Band: lambda each, *named: qgs.QgsProcessingParameterBand(*named, None, each.raster),
    spec.Boolean: lambda each, *named: qgs.QgsProcessingParameterBoolean(*named, each.default),
    spec.Choice: lambda each, *named: qgs.QgsProcessingParameterEnum(
        *named, [*each.options.values()], False, each.default
    ),
    spec.Choices: lambda each, *named: qgs.QgsProcessingParameterEnum(
        *named, [*each.options.values()], True, each.default
    ),
    spec.Extent: lambda _, *named: qgs.QgsProcessingParameterExtent(*named),
    spec.Output: lambda each, *named: qgs.QgsProcessingParameterFileDestination(*named, each.filter),
    spec.PageOutput: lambda each, *named: qgs.QgsProcessingParameterFileDestination(*named, each.filter),
    spec.RasterOutput: lambda _, *named: qgs.QgsProcessingParameterRasterDestination(*named),
    spec.TableOutput: lambda _, *named: qgs.QgsProcessingParameterFeatureSink(*named, _Layer.TypeVector),
    spec.PolygonOutput: lambda _, *named: qgs.QgsProcessingParameterFeatureSink(*named, _Layer.TypeVectorPolygon),
    spec.PointOutput: lambda _, *named: qgs.QgsProcessingParameterFeatureSink(*named, _Layer.TypeVectorPoint),
    spec.FolderOutput: lambda _, *named: qgs.QgsProcessingParameterFolderDestination(*named),
}


def definition_of(each: spec.Input | spec.Output, advanced: bool = False) -> qgs.QgsProcessingParameterDefinition:
    definition = _DEFINITIONS[type(each)](each, each.name, each.title)
    definition.setHelp(each.help)
    if isinstance(each, spec.Output):
        definition.setCreateByDefault(each.by_default)
    optional = each.name != "OUTPUT" if isinstance(each, spec.Output) else not each.required
    for flag, is_set in (_Flag.FlagOptional, optional), (_Flag.FlagAdvanced, advanced):
        if is_set:
            definition.setFlags(definition.flags() | flag)
    return definition


def value_of(each: spec.Input, algorithm: Any, parameters: dict[str, Any], context: qgs.QgsProcessingContext) -> Any:
    """What a script would give for an input. For a vector layer it is its source, though `Job` reads the layer."""
    value, asked = parameters.get(each.name), (parameters, each.name, context)
    if isinstance(each, (spec.Raster, spec.Rasters)):
        found = [sources.raster_source(item) for item in sources.given(value, context)]
        return found if isinstance(each, spec.Rasters) else next(iter(found), None)
    if isinstance(each, (spec.Polygons, spec.Table)):
        return next(map(sources.source_of, sources.given(value, context, rasters=False)), None)
    if isinstance(each, spec.Files):
        return list(map(sources.source_of, sources.given(value, context, rasters=False)))
    if isinstance(each, spec.File):
        return algorithm.parameterAsFile(*asked)
    if isinstance(each, spec.Boolean):
        return algorithm.parameterAsBoolean(*asked)
    if isinstance(each, spec.Choices):
        if not (chosen := sorted(set(algorithm.parameterAsEnums(*asked)))):
            raise UserError(tr("{parameter} is missing. Give it a value.").format(parameter=each.name))
        return chosen
    if isinstance(each, spec.Choice):
        return algorithm.parameterAsEnum(*asked)
    if isinstance(each, spec.Matrix) and isinstance(value, (list, tuple)):
        return [None if cell == qgs.NULL else cell for cell in value]
    if isinstance(each, spec.Extent):
        return area_of(algorithm.parameterAsExtent(*asked), algorithm.parameterAsExtentCrs(*asked))
    text = value if isinstance(value, (list, tuple, range)) else algorithm.parameterAsString(*asked).strip()
    if not (text and isinstance(each, spec.Number)):
        return text
    number = (algorithm.parameterAsInt if each.integer else algorithm.parameterAsDouble)(*asked)
    return None if isinstance(each, spec.Band) and number < 1 else number


def chosen_targets(
    algorithm: qgs.QgsProcessingAlgorithm, parameters: dict[str, Any], context: qgs.QgsProcessingContext
) -> dict[str, Target]:
    """Where each output goes that is neither skipped nor a folder."""
    targets = {}
    for definition in algorithm.destinationParameterDefinitions():
        name, value = definition.name(), parameters.get(definition.name())
        if definition.type() == "folderDestination" or (not value and name != "OUTPUT"):
            continue
        if isinstance(value, qgs.QgsProcessingOutputLayerDefinition) and value.useRemapping():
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


def _target(definition: qgs.QgsProcessingDestinationParameter, chosen: str) -> Target:
    name, usual = definition.name(), "." + definition.defaultFileExtension()
    if chosen.startswith("ogr:"):  # from "Save to GeoPackage"
        uri = qgs.QgsDataSourceUri(chosen.removeprefix("ogr:"))
        chosen = f"{uri.database()}|layername={uri.table()}" if uri.database() else chosen.removeprefix("ogr:")
    path, layer = Target.of(chosen)
    path = local_file(path) if path.startswith("file:") else path
    if not path or path.startswith("memory:"):
        path = qgs.QgsProcessingUtils.generateTempFilename(name + usual)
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
        qgs.QgsVectorLayer(f"{path}|layername={layer}", "", "ogr")
        for file in files:
            os.utime(file)


def load_instead(context: qgs.QgsProcessingContext, old: str, new: str | None) -> None:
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


class _Styler(qgs.QgsProcessingLayerPostProcessorInterface):
    """`loaded` is shared by a run's stylers: the id of the layer at each level of its stack."""

    def __init__(self, style: styles.Style | None, level: int, loaded: dict[int, str]) -> None:
        super().__init__()
        self._style, self._level, self._loaded = style, level, loaded
        _stylers.append(self)

    def copy(self) -> _Styler:
        return _Styler(self._style, self._level, self._loaded)

    def postProcessLayer(
        self, layer: qgs.QgsMapLayer, context: qgs.QgsProcessingContext, feedback: qgs.QgsProcessingFeedback
    ) -> None:
        layer.reload()  # Processing reuses a layer that shows the earlier file
        if self._style:
            self._style(layer)
        layer.setCustomProperty(styles.OF_TOOL, True)
        if context.project():
            styles.share_scale(layer, context.project())
            if not _SORTS_LAYERS:
                self._loaded[self._level] = layer.id()
                _stack(context.project().layerTreeRoot(), [self._loaded[level] for level in sorted(self._loaded)])


def _stack(root: qgs.QgsLayerTree, layer_ids: Sequence[str]) -> None:
    """Put each layer just above the one before it."""
    for below, node in zip(map(root.findLayer, layer_ids), map(root.findLayer, layer_ids[1:])):
        if below is not None and node is not None:
            below.parent().insertChildNode(below.parent().children().index(below), node.clone())
            node.parent().removeChildNode(node)


# A post-processor is silently skipped unless Python still holds it when the layer is loaded.
_stylers: list[_Styler] = []


def prepare_loading(context: qgs.QgsProcessingContext, outputs: Mapping[str, styles.Style | None]) -> None:
    """Have Processing style the files that it adds to the project, and stack them with the first at the bottom."""
    loaded: dict[int, str] = {}
    for level, (path, style) in enumerate(outputs.items()):
        if context.willLoadLayerOnCompletion(path):
            details = context.layerToLoadOnCompletionDetails(path)
            if _SORTS_LAYERS:
                details.layerSortKey = level
            details.setPostProcessor(_Styler(style, level, loaded))
