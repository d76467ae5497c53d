"""A declared tool as an entry of the toolbox. Its run reads layers as QGIS shows them, and styles and loads outputs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis import core as qgs
from qgis.core import (
    QgsApplication,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
)
from qgis.PyQt.QtCore import QThread
from qgis.PyQt.QtGui import QIcon

from ..core.errors import Cancelled, UserError
from ..core.outputs import located
from ..core.progress import Progress
from ..core.saving.targets import Saver, Target
from ..core.scenarios.polygons import MAX_POLYGONS, find_field
from ..core.scenarios.records import CRS, Features
from ..core.tables.opening import is_read_directly, open_table
from ..core.text import tr
from ..qgis_layers import sources
from ..qgis_layers.features import SavedLayer, features_of, json_as_text, plain_features
from ..qgis_layers.sources import style_classes, takes_rasters
from ..qgis_layers.styles import Style, named_style, save_with_file
from ..tools.framework.job import Job
from ..tools.framework.naming import dialog_names
from ..tools.framework.spec import Choice, Number, Tool
from . import parameters
from .parameters import RESULTS, definition_of
from .settings import group_icon, group_title, setting_for

if TYPE_CHECKING:
    from ..core.catalogues.network import Network
    from ..core.reports.brief import Brief
    from ..core.reports.site import SiteMap

# What dialogs start from, by parameter: the panel's choices. Scripts and models never see them.
dialog_defaults: dict[str, Any] = {}


class ProcessingJob(Job):
    returns_answer = False

    def __init__(
        self,
        algorithm: qgs.QgsProcessingAlgorithm,
        given: dict[str, Any],
        context: qgs.QgsProcessingContext,
        feedback: qgs.QgsProcessingFeedback,
        names: Mapping[str, str],
    ) -> None:
        progress = getattr(feedback, "job_progress", None) or Progress(
            lambda fraction: feedback.setProgress(100 * fraction),
            feedback.isCanceled,
            feedback.pushInfo,
            feedback.pushWarning,
        )
        super().__init__(algorithm.tool, given, progress, names)
        self.algorithm, self.parameters, self.context = algorithm, given, context
        self.layout: tuple[Brief, SiteMap] | None = None
        self._styles: dict[str, Style | None] = {}  # of the files to load, from the bottom up

    def complete(self) -> dict[str, Any]:
        """Returns Processing's results."""
        super().complete()
        for target, layer in self.saver.changed_in_place.items():
            parameters.announce_change(target.path, layer)
        for name in self.targets.keys() - self.results.keys():
            parameters.load_instead(self.context, str(self.targets[name]), None)
        parameters.prepare_loading(self.context, self._styles)
        return self.results

    def finish(self, saver: Saver) -> None:
        written = saver.written()
        for each in self.tool.outputs:
            if each.name in written:
                source = self.results[each.name] = str(self.targets[each.name])
                self._styles[source] = None
                if each.style:
                    style = self._styles[source] = named_style(each.style, self.style_settings.get(each.name, {}))
                    save_with_file(written[each.name], style)

    def inputs(self) -> list[Any]:
        return [*self.tool.inputs, *self.tool.advanced]

    def value_of(self, parameter: Any) -> Any:
        if parameter.only_in == "script":
            return setting_for(parameter.name)
        value = parameters.value_of(parameter, self.algorithm, self.parameters, self.context)
        return setting_for(parameter.name) if value == "" else value

    def chosen_targets(self) -> dict[str, Target]:
        return parameters.chosen_targets(self.algorithm, self.parameters, self.context)

    def sources(self) -> Iterator[tuple[str, bool]]:
        return sources.all_sources(self.algorithm, self.parameters, self.context)

    def folder(self, name: str) -> Path:
        if name not in self.results:  # a temporary one is new each time
            self.results[name] = str(located(self.algorithm.parameterAsFileOutput(self.parameters, name, self.context)))
        return Path(self.results[name])

    def _source(self, name: str) -> qgs.QgsProcessingFeatureSource:
        """With unsaved edits, and only the selected features if the user said so."""
        source = self.algorithm.parameterAsSource(self.parameters, name, self.context)
        if source is None:
            raise UserError(tr("{parameter} cannot be opened as a layer. Check its path.").format(parameter=name))
        return source

    def _item(self, name: str, rasters: bool = False) -> Any:
        return next(sources.given(self.parameters.get(name), self.context, rasters))

    def _layer(self, name: str) -> qgs.QgsVectorLayer | None:
        return self.algorithm.parameterAsVectorLayer({name: self._item(name)}, name, self.context)

    def _names_no_layer(self, name: str) -> bool:
        return sources.leaves_layer_open(self.parameters[name], self._item(name), self.context)

    def features(self, name: str, limit: int = MAX_POLYGONS + 1) -> Features:
        """One more than a scenario may hold is enough."""
        from ..core.scenarios.records import with_text_geometry

        if self._names_no_layer(name):
            return super().features(name)
        source, unchecked = self._source(name), qgs.QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks
        given = source.getFeatures(qgs.QgsFeatureRequest().setLimit(limit), unchecked)
        read = plain_features(given, SavedLayer.of(self._item(name)), self.progress)
        layer = features_of(read, json_as_text(source.fields()), source.sourceCrs(), self.progress)
        layer = with_text_geometry(layer, source.sourceName())
        flat = source.wkbType() == qgs.QgsWkbTypes.Type.NoGeometry
        if flat and source.featureCount() and all(record.wkb is None for record in layer.records):
            message = tr(
                "{parameter} is a table without polygons. In a CSV file, the first row must name the columns, and one "
                "must be WKT: delete any title above that row. The columns found are: {fields}."
            )
            raise UserError(message.format(parameter=name, fields=", ".join(layer.names)))
        return layer

    def class_polygons(self, name: str, *fields: str) -> Any:
        from ..qgis_layers.large_layers import held_source, polygon_source

        source = self._source(name)
        flat = source.wkbType() == qgs.QgsWkbTypes.Type.NoGeometry
        if flat or find_field(source.fields().names(), CRS) >= 0 or self._names_no_layer(name):
            return held_source(self.features(name, limit=-1), fields)
        whole = not isinstance(self.parameters[name], qgs.QgsProcessingFeatureSourceDefinition)
        return polygon_source(source, self._layer(name), whole, fields)

    def table(self, name: str, expected: Sequence[str], encoding_parameter: str = "") -> Any:
        from ..qgis_layers.large_layers import FeatureTable, file_table, is_narrowed

        whole, encoding = not is_narrowed(self.parameters[name]), self.get(encoding_parameter, "")
        direct = isinstance(self._item(name), str) and is_read_directly(self[name])
        if whole and (direct or self._names_no_layer(name)):
            return open_table(self[name], expected, encoding, encoding_parameter)
        layer = self._layer(name)
        from_file = file_table(layer, expected, encoding, encoding_parameter) if whole and layer is not None else None
        return from_file or FeatureTable(self._source(name), layer)

    def styled_classes(self, name: str) -> dict[int, tuple[str, str]]:
        """From the style of a loaded layer, or from the one that QGIS would load with a file."""
        layer = self._item(name, rasters=True)
        if not isinstance(layer, qgs.QgsRasterLayer):
            path, options = Path(self[name]), qgs.QgsRasterLayer.LayerOptions(True)
            options.skipCrsValidation = True
            styled = path.is_file() and path.with_suffix(".qml").is_file()
            layer = qgs.QgsRasterLayer(str(path), name, "gdal", options) if styled else None
        return style_classes(layer)

    def network(self) -> Network:
        from ..qgis_layers.network import QgisNetwork

        return QgisNetwork()

    def store_style(self, path: str, style: str, **settings: Any) -> None:
        save_with_file(path, named_style(style, settings))

    def show(self, path: str, style: str, **settings: Any) -> None:
        if project := self.context.project():
            self.context.addLayerToLoadOnCompletion(
                path, qgs.QgsProcessingContext.LayerDetails(Path(path).stem, project)
            )
            self._styles[path] = named_style(style, settings)

    def add_layout(self, brief: Brief, site: SiteMap) -> None:
        self.layout = brief, site


@contextmanager
def clean_errors() -> Iterator[None]:
    """Turn the failures that a user can mend into messages without a traceback."""
    try:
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


def _on_desktop() -> bool:
    return bool(QgsApplication.platform() == "desktop")


def in_dialog(feedback: QgsProcessingFeedback) -> bool:
    """A dialog has its own class of feedback, which a batch or a model wraps. The panel's says so itself."""
    wrapped = feedback.inherits("QgsProcessingMultiStepFeedback") and _on_desktop()
    return wrapped or feedback.inherits("QgsProcessingAlgorithmDialogFeedback") or hasattr(feedback, "job_progress")


def _is_table_file(definition: qgs.QgsProcessingParameterDefinition, value: object) -> bool:
    """QGIS opens no .txt file as a layer."""
    takes_tables = definition.type() == "source" and definition.dataTypes() == [qgs.QgsProcessing.SourceType.TypeVector]
    return takes_tables and isinstance(value, str) and is_read_directly(value)


class Entry:
    """What algorithms and models share. It comes before QGIS's class among the bases."""

    def group(self: Any) -> str:
        return group_title(self.groupId())

    def icon(self) -> QIcon:
        return QIcon(self.svgIconPath())

    def svgIconPath(self: Any) -> str:
        return group_icon(self.groupId())

    def checkParameterValues(self: Any, parameters: dict[str, Any], context: QgsProcessingContext) -> tuple[bool, str]:
        for definition in self.parameterDefinitions():
            value = parameters.get(definition.name(), definition.defaultValue())  # QGIS 3.22 forgets a field's default
            # QGIS turns down some NetCDF paths that GDAL reads, and opening a file gives a better message.
            opened_later = value and (
                takes_rasters(definition) or definition.type() == "file" or _is_table_file(definition, value)
            )
            if not opened_later and not definition.checkValueIsAcceptable(value, context):
                name = f"“{definition.description()}”" if _on_desktop() else definition.name()
                message = tr("{parameter} is missing, or its value cannot be used.").format(parameter=name)
                return False, message + self.limits_of(definition.name())
        return True, ""

    def limits_of(self, name: str) -> str:
        return ""


class Algorithm(Entry, QgsProcessingAlgorithm):
    def __init__(self, name: str, group: str, tool: Tool) -> None:
        super().__init__()
        self._name, self._group, self.tool = name, group, tool
        self._results: dict[str, Any] = {}
        self._layout: Any = None

    def createInstance(self) -> Algorithm:
        return Algorithm(self._name, self._group, self.tool)

    def name(self) -> str:
        return self._name

    def groupId(self) -> str:
        return self._group

    def displayName(self) -> str:
        return self.tool.title

    def shortHelpString(self) -> str:
        return self.tool.help

    def limits_of(self, name: str) -> str:
        each = next((each for each in self.tool.all_inputs("qgis") if each.name == name), None)
        if isinstance(each, Choice):
            expected = ", ".join(f"{position} ({label})" for position, label in enumerate(each.options.values()))
        elif isinstance(each, Number):
            expected = each.expected
        else:
            return ""
        return " " + tr("It takes: {expected}.").format(expected=expected)

    def initAlgorithm(self, config: dict[str, Any] | None = None) -> None:
        inputs = self.tool.all_inputs("qgis")
        applies_model = any(each.name == "MODEL" and each.required for each in inputs)
        for each in inputs:
            definition = definition_of(each, each in self.tool.advanced)
            if applies_model and each.name in dialog_defaults:
                definition.setGuiDefaultValueOverride(dialog_defaults[each.name])
            self.addParameter(definition)
        for output in self.tool.outputs:
            self.addParameter(definition_of(output))
        for result in self.tool.results:
            self.addOutput(RESULTS[result.type](result.name, result.title))

    def processAlgorithm(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback | None
    ) -> dict[str, Any]:
        feedback = feedback or QgsProcessingFeedback()
        job = ProcessingJob(self, parameters, context, feedback, dialog_names(self.tool) if in_dialog(feedback) else {})
        with clean_errors():
            self._results, self._layout = job.complete(), job.layout
        return self._results

    def postProcessAlgorithm(self, context: QgsProcessingContext, feedback: QgsProcessingFeedback) -> dict[str, Any]:
        """The project may be changed only here, and only on its own thread: a model may run this on another."""
        project = context.project()
        if self._layout and not (project and project.thread() == QThread.currentThread()):
            feedback.pushWarning(tr("No print layout was added: run this algorithm by itself, in an open project."))
        elif self._layout:
            from ..qgis_layers.layout import add_scenario_layout

            with clean_errors():
                add_scenario_layout(project, *self._layout)
        return self._results
