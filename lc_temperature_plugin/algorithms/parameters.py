"""Each kind of a tool's parameters in Processing: how it is defined, and how its value is read."""

from __future__ import annotations

import math
from typing import Any

from qgis import core as qgs

from ..core.errors import UserError
from ..core.text import tr
from ..qgis_layers import sources
from ..qgis_layers.crs import area_of
from ..tools.framework import spec

_Flag, _Layer = qgs.QgsProcessingParameterDefinition.Flag, qgs.QgsProcessing.SourceType
_MODEL_LIST = __name__.partition(".")[0] + ".gui.model_lists.ModelList"  # only dialogs import it
RESULTS = {
    "number": qgs.QgsProcessingOutputNumber,
    "text": qgs.QgsProcessingOutputString,
    "raster": qgs.QgsProcessingOutputRasterLayer,
    "file": qgs.QgsProcessingOutputFile,
}


def _text(each: spec.Text, *named: str) -> Any:
    definition = qgs.QgsProcessingParameterString(*named, each.default)
    if each.offers:
        definition.setMetadata({"widget_wrapper": {"class": _MODEL_LIST, "lists": each.offers}})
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
    spec.Polygons: lambda _, *named: qgs.QgsProcessingParameterFeatureSource(*named, [_Layer.TypeVectorPolygon]),
    spec.Table: lambda _, *named: qgs.QgsProcessingParameterFeatureSource(*named, [_Layer.TypeVector]),
    spec.File: lambda each, *named: qgs.QgsProcessingParameterFile(*named, fileFilter=each.filter),
    spec.Text: _text,
    spec.Names: _text,
    spec.Field: lambda each, *named: qgs.QgsProcessingParameterField(*named, each.default, each.layer),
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
    if isinstance(each, spec.Extent):
        return area_of(algorithm.parameterAsExtent(*asked), algorithm.parameterAsExtentCrs(*asked))
    text = value if isinstance(value, (list, tuple, range)) else algorithm.parameterAsString(*asked).strip()
    if not (text and isinstance(each, spec.Number)):
        return text
    number = (algorithm.parameterAsInt if each.integer else algorithm.parameterAsDouble)(*asked)
    return None if isinstance(each, spec.Band) and number < 1 else number
