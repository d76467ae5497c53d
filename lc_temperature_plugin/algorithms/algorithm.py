"""A declared tool as an entry of the toolbox."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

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
from ..core.text import tr
from ..qgis_layers.sources import takes_rasters
from ..tools.framework.naming import dialog_names
from ..tools.framework.spec import Tool
from .destinations import load_now
from .groups import group_icon, group_title
from .job import ProcessingJob
from .parameters import RESULTS, definition_of

# What dialogs start from, by parameter: the panel's choices. Scripts and models never see them.
dialog_defaults: dict[str, str] = {}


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
            value = parameters.get(definition.name())
            # QGIS turns down some NetCDF paths that GDAL reads, and opening a file gives a better message.
            opened_later = value and (takes_rasters(definition) or definition.type() == "file")
            if not opened_later and not definition.checkValueIsAcceptable(value, context):
                name = f"“{definition.description()}”" if _on_desktop() else definition.name()
                return False, tr("{parameter} is missing, or its value cannot be used.").format(parameter=name)
        return True, ""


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

    def initAlgorithm(self, config: dict[str, Any] | None = None) -> None:
        inputs = self.tool.all_inputs("qgis")
        applies_model = any(each.name == "MODEL" for each in inputs)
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
        if self.parameterAsBoolean(parameters, "ADD_LAYOUT", context) and not parameters.get("HATCHING"):
            parameters = {**parameters, "HATCHING": "TEMPORARY_OUTPUT"}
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

            layers = [load_now(self, context, name, self._results[name]) for name in ("OUTPUT", "HATCHING", "SUMMARY")]
            add_scenario_layout(project, *layers, *self._layout)
        return self._results
