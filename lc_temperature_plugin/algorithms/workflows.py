"""Ready-made QGIS models that go from raw files to a scenario map in one dialog.

They borrow their parameters from the algorithms, so labels, help and options stay in step.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from qgis import core as qgs
from qgis.PyQt.QtCore import QPointF

from ..core.errors import Cancelled
from ..core.saving.targets import saving
from ..core.text import tr
from ..qgis_layers.sources import all_sources
from .algorithm import Entry, clean_errors
from .parameters import announce_change, chosen_targets, load_instead

_Feed = qgs.QgsProcessingModelChildParameterSource
_READING = "MONTHS", "UNITS", "SCALE", "OFFSET", "VARIABLE", "LEVEL", "QUANTITY", "BAND_DATES"
_LEGEND = "LEGEND", "LEGEND_FILE", "NO_DATA"
# The layout in the model designer: inputs, steps and outputs each have a column.
_INPUTS_X, _STEPS_X, _OUTPUTS_X, _INPUT_GAP, _STEP_GAP = 130, 520, 860, 55, 190


class Workflow(Entry, qgs.QgsProcessingModelAlgorithm):
    shown: tuple[str, ...]  # the inputs that are not under Advanced

    def __init__(self) -> None:
        super().__init__(self.displayName(), self.group(), self.groupId())
        self.steps: list[str] = []
        self._labels: dict[str, str] = {}
        self.build()
        self.updateDestinationParameters()
        # QGIS makes an output's id from its description, so the label comes only now.
        for output in self.destinationParameterDefinitions():
            output.setDescription(self._labels[output.description()])
        help = {parameter.name(): parameter.help() for parameter in self.parameterDefinitions()}
        self.setHelpContent({"ALG_DESC": self.shortHelpString(), **help})

    def groupId(self) -> str:
        return "start"

    def createInstance(self) -> Workflow:
        return type(self)()

    def build(self) -> None:
        raise NotImplementedError

    def processAlgorithm(
        self, parameters: dict[str, Any], context: qgs.QgsProcessingContext, feedback: qgs.QgsProcessingFeedback
    ) -> dict[str, Any]:
        """The steps write drafts, which take the place of earlier files only when the last step has ended well."""
        with clean_errors():
            targets = chosen_targets(self, parameters, context)
            with saving(targets, list(all_sources(self, parameters, context))) as saver:
                redirected = {name: _redirected(parameters[name], draft) for name, draft in saver.drafts.items()}
                results = super().processAlgorithm({**parameters, **redirected}, context, feedback)
                if feedback and feedback.isCanceled():
                    raise Cancelled
                saved = {draft: str(targets[name]) for name, draft in saver.written().items()}
        for target, layer in saver.changed_in_place.items():
            announce_change(target.path, layer)
        for draft, source in saved.items():
            load_instead(context, draft, source)
        return dict(_renamed(results, saved))

    def step(self, name: str, asked: Mapping[str, Any], fed: Mapping[str, str], outputs: Mapping[str, Any]) -> None:
        """Add an algorithm. Each mapping's keys are its parameters.

        `asked` and `outputs` give their name in the model, or (name, label) to label them anew.
        `fed` gives the step whose OUTPUT goes in.
        """
        child = qgs.QgsProcessingModelChildAlgorithm("lctemp:" + name)
        algorithm = qgs.QgsApplication.processingRegistry().algorithmById("lctemp:" + name)
        level_with_inputs = _INPUT_GAP * (len(self.parameterComponents()) + len(asked) / 2)
        top = max(
            level_with_inputs, self.childAlgorithm(self.steps[-1]).position().y() + _STEP_GAP if self.steps else 0
        )
        self.steps.append(name)
        child.setChildId(name)
        child.setDescription(algorithm.displayName())
        child.setPosition(QPointF(_STEPS_X, top))
        for key, own in asked.items():
            own_name, label = _named(algorithm.parameterDefinition(key), own)
            if self.parameterDefinition(own_name) is None:
                self._ask(algorithm.parameterDefinition(key).clone(), own_name, label)
            child.addParameterSources(key, [_Feed.fromModelParameter(own_name)])
        for key, step in fed.items():
            child.addParameterSources(key, [_Feed.fromChildOutput(step, "OUTPUT")])
        results = {}
        for place, (key, own) in enumerate(outputs.items()):
            own_name, label = _named(algorithm.parameterDefinition(key), own)
            results[own_name] = output = qgs.QgsProcessingModelOutput(own_name, own_name)
            self._labels[own_name] = label
            output.setChildId(name)
            output.setChildOutputName(key)
            output.setPosition(QPointF(_OUTPUTS_X, top + _INPUT_GAP * place))
        child.setModelOutputs(results)
        self.addChildAlgorithm(child)

    def _ask(self, parameter: qgs.QgsProcessingParameterDefinition, name: str, label: str) -> None:
        parameter.setName(name)
        parameter.setDescription(label)
        advanced = parameter.Flag.FlagAdvanced
        parameter.setFlags(parameter.flags() & ~advanced if name in self.shown else parameter.flags() | advanced)
        order = [each.parameterName() for each in self.orderedParameters()]
        component = qgs.QgsProcessingModelParameter(name)
        component.setPosition(QPointF(_INPUTS_X, 40 + _INPUT_GAP * len(order)))
        self.addModelParameter(parameter, component)
        self.setParameterOrder([*order, name])

    def train_and_apply(self, cover: str, temperature: str, baseline: str, band: str) -> None:
        fed = {"COVER": cover, "TEMPERATURE": temperature}
        self.step("train", {}, fed, {"OUTPUT": "Model", "REPORT": ("Model report", tr("Model report"))})
        self.step(
            "scenario",
            {"BASELINE": baseline, "BAND": band, **_same_names("SCENARIO", "TO_CLASS", "PERIOD")},
            {"MODEL": "train"},
            {
                "OUTPUT": "Effect",
                "SUPPORT": "Support",
                "HATCHING": "Beyond the evidence",
                "SUMMARY": "Summary",
                "REPORT": "Report",
            },
        )


def _redirected(value: Any, draft: str) -> Any:
    """An output's value with another file, and the same wish to load it."""
    if not isinstance(value, qgs.QgsProcessingOutputLayerDefinition):
        return draft
    copy = qgs.QgsProcessingOutputLayerDefinition(value)
    copy.sink = qgs.QgsProperty.fromValue(draft)
    return copy


def _renamed(value: Any, names: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _renamed(each, names) for key, each in value.items()}
    return names.get(value, value) if isinstance(value, str) else value


def _named(definition: qgs.QgsProcessingParameterDefinition, own: str | tuple[str, str]) -> tuple[str, str]:
    return (own, definition.description()) if isinstance(own, str) else own


def _same_names(*names: str) -> dict[str, str]:
    return {name: name for name in names}


class OneDate(Workflow):
    shown = "TEMPERATURE", "MONTHS", "UNITS", "INPUT", "LEGEND", "SCENARIO", "TO_CLASS", "PERIOD"

    def name(self) -> str:
        return "onedate"

    def displayName(self) -> str:
        return tr("From raw files to a scenario map (one date)")

    def shortHelpString(self) -> str:
        return tr(
            "Runs the whole job: compares the temperature of nearby cells that differ in land cover, learns what "
            "each class does, and maps the effect of your polygons.\n"
            "It needs one map and the temperatures of about the same years. Read the model report first: it says "
            "whether to trust the result. Save the model to a file to try more scenarios without training again."
        )

    def build(self) -> None:
        temperatures = {"INPUT": "TEMPERATURE", **_same_names("YEARS", "QUALITY", *_READING)}
        self.step("seasonaltemperature", temperatures, {}, {})
        self.step("landcovershares", _same_names("INPUT", "BAND", *_LEGEND), {"GRID": "seasonaltemperature"}, {})
        self.train_and_apply("landcovershares", "seasonaltemperature", "INPUT", "BAND")


class TwoDates(Workflow):
    shown = "TEMPERATURE_BEFORE", "TEMPERATURE_AFTER", "BEFORE", "AFTER", "LEGEND", "SCENARIO", "TO_CLASS", "PERIOD"

    def name(self) -> str:
        return "twodates"

    def displayName(self) -> str:
        return tr("From raw files to a scenario map (two dates)")

    def shortHelpString(self) -> str:
        return tr(
            "Runs the whole job: works out how temperature and land cover changed between two dates, learns what "
            "each change does, and maps the effect of your polygons on the later map.\n"
            "Use it where the land has clearly changed between the dates. Read the model report first: it says "
            "whether to trust the result. Save the model to a file to try more scenarios without training again."
        )

    def build(self) -> None:
        temperatures = {"BEFORE": "TEMPERATURE_BEFORE", "AFTER": "TEMPERATURE_AFTER"}
        temperatures |= _same_names("BEFORE_YEARS", "AFTER_YEARS", "BEFORE_QUALITY", "AFTER_QUALITY", *_READING)
        self.step("temperaturechange", temperatures, {}, {})
        maps = _same_names("BEFORE", "BEFORE_BAND", "AFTER", "AFTER_BAND", *_LEGEND)
        self.step("landcoverchange", maps, {"GRID": "temperaturechange"}, {})
        self.train_and_apply("landcoverchange", "temperaturechange", "AFTER", "AFTER_BAND")


WORKFLOWS = OneDate, TwoDates
