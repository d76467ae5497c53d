"""What all algorithms share: declaring parameters, and running with clean errors and staged, styled outputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from qgis.core import (
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingParameterBand,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
)
from qgis.PyQt.QtGui import QIcon

from ...core.errors import Cancelled, UserError
from ...core.libraries import missing_libraries_explained, require_library
from ...core.text import tr
from ...qgis_layers.sources import takes_rasters
from ...qgis_layers.styles import Style
from .catalogue import GROUP_OF, group_icon, group_title
from .job import Job

_Flag = QgsProcessingParameterDefinition.Flag
_LayerType = QgsProcessing.SourceType
_MODEL_LIST = __name__.partition(".")[0] + ".gui.model_lists.ModelList"  # only dialogs import it
# What dialogs start from, by parameter: the panel's choices. Scripts and models never see them.
dialog_defaults: dict[str, str] = {}


def _model_filter() -> str:
    return tr("Land cover temperature models") + " (*.lctm)"


@contextmanager
def clean_errors() -> Iterator[None]:
    """Turn the failures that a user can mend into messages without a traceback."""
    try:
        with missing_libraries_explained():
            yield
    except UserError as error:
        message = str(error)
    except Cancelled:
        message = tr("Cancelled. No file was written.")
    except MemoryError:
        message = tr("The computer ran out of memory. Use a smaller area or larger cells.")
    else:
        return
    raise QgsProcessingException(message) from None


class Tool:
    """An entry of the toolbox, named after its module. It comes before QGIS's class among the bases."""

    def name(self) -> str:
        return type(self).__module__.rpartition(".")[2]

    def groupId(self) -> str:
        return GROUP_OF[self.name()]

    def group(self) -> str:
        return group_title(self.groupId())

    def icon(self) -> QIcon:
        return QIcon(self.svgIconPath())

    def svgIconPath(self) -> str:
        return group_icon(self.groupId())

    def createInstance(self) -> Tool:
        return type(self)()

    def checkParameterValues(self: Any, parameters: dict[str, Any], context: QgsProcessingContext) -> tuple[bool, str]:
        for definition in self.parameterDefinitions():
            value = parameters.get(definition.name())
            # QGIS turns down some NetCDF paths that GDAL reads, and opening a file gives a better message.
            opened_later = value and (takes_rasters(definition) or definition.type() == "file")
            if not opened_later and not definition.checkValueIsAcceptable(value, context):
                message = tr("“{label}” ({name}) is missing, or its value cannot be used.")
                return False, message.format(label=definition.description(), name=definition.name())
        return True, ""


class Algorithm(Tool, QgsProcessingAlgorithm):
    """Subclasses define `displayName`, `shortHelpString`, `initAlgorithm` and `execute`.

    Every `add_...` takes the parameter's name, label and help, and the flags `optional` and `advanced`.
    """

    def __init__(self) -> None:
        super().__init__()
        self.styles: dict[str, Style | None] = {}

    def execute(self, job: Job) -> dict[str, Any] | None:
        """Do the work, and return the results that are not files."""
        raise NotImplementedError

    def processAlgorithm(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback | None
    ) -> dict[str, Any]:
        with clean_errors():
            if any(parameters.get(name) and self.parameterDefinition(name) for name in ("REPORT", "BRIEF")):
                require_library("matplotlib")  # now, rather than when the work is done
            return Job(self, parameters, context, feedback or QgsProcessingFeedback()).complete()

    def add(
        self, parameter: QgsProcessingParameterDefinition, help: str, optional: bool = False, advanced: bool = False
    ) -> None:
        parameter.setHelp(help)
        if optional:
            parameter.setFlags(parameter.flags() | _Flag.FlagOptional)
        if advanced:
            parameter.setFlags(parameter.flags() | _Flag.FlagAdvanced)
        applies_model = parameter.name() == "MODEL" or self.parameterDefinition("MODEL") is not None
        if applies_model and parameter.name() in dialog_defaults:
            parameter.setGuiDefaultValueOverride(dialog_defaults[parameter.name()])
        self.addParameter(parameter)

    def add_raster(self, name: str, label: str, help: str, **flags: bool) -> None:
        self.add(QgsProcessingParameterRasterLayer(name, label), help, **flags)

    def add_rasters(self, name: str, label: str, help: str, **flags: bool) -> None:
        self.add(QgsProcessingParameterMultipleLayers(name, label, _LayerType.TypeRaster), help, **flags)

    def add_band(self, name: str, label: str, help: str, raster: str, advanced: bool = False) -> None:
        """An optional band of the parameter `raster`."""
        self.add(QgsProcessingParameterBand(name, label, None, raster), help, True, advanced)

    def add_polygons(self, name: str, label: str, help: str, **flags: bool) -> None:
        self.add(QgsProcessingParameterFeatureSource(name, label, [_LayerType.TypeVectorPolygon]), help, **flags)

    def add_field(
        self, name: str, label: str, help: str, layer: str, default: str | None = None, **flags: bool
    ) -> None:
        self.add(QgsProcessingParameterField(name, label, default, layer), help, **flags)

    def add_file(self, name: str, label: str, help: str, file_filter: str, **flags: bool) -> None:
        self.add(QgsProcessingParameterFile(name, label, fileFilter=file_filter), help, **flags)

    def add_model(self) -> None:
        help = tr("A model file (.lctm) from training, comparing or importing a model.")
        self.add_file("MODEL", tr("Model"), help, _model_filter())

    def add_choice(
        self, name: str, label: str, help: str, options: Sequence[str], default: Any = 0, **flags: bool
    ) -> None:
        """One of `options` or, if `default` is a list of indices, several."""
        self.add(QgsProcessingParameterEnum(name, label, options, isinstance(default, list), default), help, **flags)

    def add_boolean(self, name: str, label: str, help: str, default: bool = False, **flags: bool) -> None:
        self.add(QgsProcessingParameterBoolean(name, label, default), help, **flags)

    def add_text(self, name: str, label: str, help: str, default: str | None = None, **flags: bool) -> None:
        self.add(QgsProcessingParameterString(name, label, default), help, **flags)

    def add_listed(self, name: str, label: str, help: str, lists: str = "classes", **flags: bool) -> None:
        """Text, for which dialogs offer the "classes" or the "periods" of MODEL."""
        parameter = QgsProcessingParameterString(name, label)
        parameter.setMetadata({"widget_wrapper": {"class": _MODEL_LIST, "lists": lists}})
        self.add(parameter, help, **flags)

    def add_number(
        self,
        name: str,
        label: str,
        help: str,
        default: float | None = None,
        minimum: float | None = None,
        maximum: float | None = None,
        integer: bool = False,
        **flags: bool,
    ) -> None:
        kinds = QgsProcessingParameterNumber.Type
        parameter = QgsProcessingParameterNumber(name, label, kinds.Integer if integer else kinds.Double, default)
        if minimum is not None:
            parameter.setMinimum(minimum)
        if maximum is not None:
            parameter.setMaximum(maximum)
        self.add(parameter, help, **flags)

    def add_seed(self) -> None:
        help = tr("The same seed and inputs give the same result.")
        self.add_number("SEED", tr("Random seed"), help, 0, 0, 2**31 - 1, integer=True, advanced=True)

    def add_output(
        self,
        parameter: QgsProcessingParameterDefinition,
        help: str,
        style: Style | None = None,
        by_default: bool = True,
    ) -> None:
        """Any output but OUTPUT can be skipped. Without `by_default`, dialogs skip it until it is asked for."""
        parameter.setCreateByDefault(by_default)
        self.styles[parameter.name()] = style
        self.add(parameter, help, optional=parameter.name() != "OUTPUT")

    def add_raster_output(self, name: str, label: str, help: str, style: Style, by_default: bool = True) -> None:
        self.add_output(QgsProcessingParameterRasterDestination(name, label), help, style, by_default)

    def add_table_output(self, name: str, label: str, help: str) -> None:
        self.add_output(QgsProcessingParameterFeatureSink(name, label, _LayerType.TypeVector), help)

    def add_polygon_output(self, name: str, label: str, help: str, style: Style | None = None) -> None:
        self.add_output(QgsProcessingParameterFeatureSink(name, label, _LayerType.TypeVectorPolygon), help, style)

    def add_model_output(self, name: str, label: str, help: str) -> None:
        self.add_output(QgsProcessingParameterFileDestination(name, label, _model_filter()), help)

    def add_report_output(self, help: str) -> None:
        self.add_output(QgsProcessingParameterFileDestination("REPORT", tr("Report"), "HTML (*.html)"), help)
