"""Keeps a scenario's result up to date while it is edited, in tasks that run behind the canvas."""

from __future__ import annotations

import shutil
import tempfile
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, NamedTuple

from qgis import core as qgs
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from ...core.errors import Cancelled, UserError
from ...core.libraries import missing_libraries_explained
from ...core.progress import Progress
from ...core.scenarios.polygons import NO_DEFAULTS, Defaults, Polygon
from ...core.scenarios.records import USUAL_FIELDS, ConversionFields
from ...core.text import tr
from ...qgis_layers.features import SavedLayer

if TYPE_CHECKING:
    from ...core.cover.maps import CoverMap
    from ...core.models.model import Model
    from ...core.scenarios.answer import Answer
    from ...core.scenarios.apply import ScenarioResult
    from ...core.scenarios.instructions import Instruction
    from ...core.scenarios.rasters import Hatching

_NOTICEABLE_MILLISECONDS = 400
_EDITS = (
    "featureAdded",
    "featureDeleted",
    "geometryChanged",
    "attributeValueChanged",
    "afterCommitChanges",
    "afterRollBack",
    "dataChanged",
    "crsChanged",
    "updatedFields",
)


class Task(qgs.QgsTask):
    """Runs `work(progress)` in a thread, then calls `done(task)` in the main one."""

    said = pyqtSignal(str)  # a line of the work's log

    def __init__(self, title: str, work: Callable[[Progress], Any], done: Callable[[Task], None]) -> None:
        flags = qgs.QgsTask.Flag.CanCancel | qgs.QgsTask.Flag.CancelWithoutPrompt
        if hasattr(qgs.QgsTask.Flag, "Silent"):  # QGIS 3.26
            flags |= qgs.QgsTask.Flag.Silent
        super().__init__(title, flags)
        self._work = work
        self._done: Callable[[Task], None] | None = done
        self.result: Any = None
        self.error = ""

    def start(self) -> None:
        qgs.QgsApplication.taskManager().addTask(self)

    def abandon(self) -> None:
        """Stop, and never call `done`."""
        self._done = None
        self.cancel()
        self.waitForFinished()

    def run(self) -> bool:
        # Warnings come back with the result.
        progress = Progress(lambda part: self.setProgress(100 * part), self.isCanceled, self.said.emit, lambda _: None)
        try:
            with missing_libraries_explained():
                self.result = self._work(progress)
        except Cancelled:
            self.error = tr("Cancelled.")
        except (UserError, qgs.QgsProcessingException) as error:
            self.error = str(error)
        except Exception as error:
            qgs.QgsMessageLog.logMessage(
                traceback.format_exc(), tr("Land cover temperature"), qgs.Qgis.MessageLevel.Critical
            )
            self.error = tr("Something went wrong ({error}). The log has the details.").format(error=error)
        return True

    def finished(self, result: bool) -> None:
        if self.result is None and not self.error:
            self.error = tr("Cancelled.")
        if self._done is not None:
            self._done(self)


class Setup(NamedTuple):
    model: str = ""  # a path
    baseline: str = ""  # a GDAL source
    band: int | None = None
    scenario: qgs.QgsVectorLayer | None = None
    problem: str = ""  # why the chosen baseline cannot be used
    style: Mapping[int, tuple[str, str]] | None = None  # the names and colours in the baseline's style
    defaults: Defaults = NO_DEFAULTS  # the class map, or the change for a layer that names none
    selected_only: bool = False
    fields: ConversionFields = USUAL_FIELDS
    roles: tuple[tuple[str, str], ...] = ()  # by class name, where the model lacks them

    def signals(self) -> list[Any]:
        """Those after which the result is out of date."""
        if self.scenario is None or sip.isdeleted(self.scenario):
            return []
        return [getattr(self.scenario, name) for name in (*_EDITS, *["selectionChanged"] * self.selected_only)]


@dataclass
class Outcome:
    """What the panel shows. Without rows there is no map."""

    model: Model | None = None
    error: str = ""
    feature_ids: Sequence[int] = ()  # one for each row
    polygons: Sequence[Polygon] = ()
    rows: Sequence[dict[str, Any]] = ()
    warnings: Sequence[str] = ()
    effect: Path | None = None  # it lasts until the next update starts
    hatching: Hatching | None = None
    baseline: CoverMap | None = None
    changes: Sequence[Instruction] = ()
    result: ScenarioResult | None = None
    _answers: dict[str, Answer] = field(default_factory=dict)

    def answer(self, period: str) -> Answer | None:
        """Without the neighbours, which would slow the panel."""
        if self.result is not None and self.model and period in self.model.periods and period not in self._answers:
            from ...core.scenarios.answer import answer_of

            self._answers[period] = answer_of(self.result, self.model.periods.index(period), neighbours=False)
        return self._answers.get(period)


class _Snapshot(NamedTuple):
    """A scenario layer, unsaved edits included, that another thread may read."""

    source: qgs.QgsVectorLayerFeatureSource
    crs: qgs.QgsCoordinateReferenceSystem
    saved: SavedLayer
    request: qgs.QgsFeatureRequest


class _Opened:
    """The model and the baseline, opened again only when their files change."""

    def __init__(self) -> None:
        self._model: tuple[object, Model] | None = None
        self._baseline: tuple[object, CoverMap, list[str]] | None = None

    def model(self, setup: Setup) -> Model:
        from ...core.cover.roles import with_roles
        from ...core.models.file import load_model

        key = _version(setup.model), setup.roles
        if self._model is None or self._model[0] != key:
            model = load_model(setup.model)
            roles = {name: role for name, role in setup.roles if name in model.legend.names}
            self._model = key, replace(model, legend=with_roles(model.legend, roles))
        return self._model[1]

    def baseline(self, setup: Setup, model: Model, progress: Progress) -> tuple[CoverMap, list[str]]:
        """The map, and the warnings from opening it."""
        from ...core.cover.maps import open_baseline

        key = _version(setup.baseline), setup.band, setup.style, model.legend, model.grid
        if self._baseline is None or self._baseline[0] != key:
            warnings: list[str] = []
            progress = replace(progress, warn=warnings.append)
            baseline = open_baseline(setup.baseline, model.legend, setup.band, progress, model.grid, setup.style)
            self._baseline = key, baseline, warnings
        return self._baseline[1:]


def _version(source: str) -> tuple[str, int]:
    from ...core.rasters.georeference import file_of

    file = Path(file_of(source))
    return source, file.stat().st_mtime_ns if file.is_file() else 0


class LiveScenario(QObject):
    """One update runs at a time, and only the outcome of the latest edit is announced."""

    updated = pyqtSignal(object)  # an Outcome
    lagging = pyqtSignal()  # what is shown has been out of date for long enough to notice

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.setup, self.period = Setup(), ""  # whose answer is worked out behind the canvas
        self._opened = _Opened()
        self._folder = Path(tempfile.mkdtemp(prefix="lctemp-"))
        self._task: Task | None = None
        self._outdated = False
        # One edit sends several signals.
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._start)
        self._lag = QTimer(self)
        self._lag.setSingleShot(True)
        self._lag.timeout.connect(self.lagging)
        self.updated.connect(self._lag.stop)

    @property
    def busy(self) -> bool:
        return self._outdated or self._task is not None

    def set_up(self, setup: Setup) -> None:
        for signal in self.setup.signals():
            signal.disconnect(self.refresh)
        self.setup = setup
        for signal in setup.signals():
            signal.connect(self.refresh)
        self.refresh()

    def refresh(self, *_: object) -> None:
        if not self.busy:
            self._lag.start(_NOTICEABLE_MILLISECONDS)
        self._outdated = True
        if self._task is None:
            self._timer.start(0)
        else:
            self._task.cancel()

    def close(self) -> None:
        self.set_up(Setup())
        self._timer.stop()
        self._lag.stop()
        if self._task is not None:
            self._task.abandon()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _start(self) -> None:
        self._outdated = False
        if not self.setup.model:
            self.updated.emit(Outcome())
            return
        layer, snapshot, request = self.setup.scenario, None, qgs.QgsFeatureRequest()
        if layer is not None:
            if self.setup.selected_only:
                request.setFilterFids(layer.selectedFeatureIds())
            snapshot = _Snapshot(qgs.QgsVectorLayerFeatureSource(layer), layer.crs(), SavedLayer.of(layer), request)
        self._task = Task(tr("Updating the scenario"), partial(self._compute, self.setup, snapshot), self._finish)
        self._task.start()

    def _finish(self, task: Task) -> None:
        self._task = None
        if self._outdated:
            self._timer.start(0)
        else:
            self.updated.emit(task.result or Outcome(error=task.error))

    def _compute(self, setup: Setup, snapshot: _Snapshot | None, progress: Progress) -> Outcome:
        from ...core.scenarios.apply import ScenarioFiles, apply_scenario
        from ...core.scenarios.drawings import with_areas
        from ...core.scenarios.rasters import hatching_of
        from ...qgis_layers.features import features_of, plain_features

        model = self._opened.model(setup)
        if not setup.baseline:
            return Outcome(model, setup.problem)
        effect, support = self._folder / "effect.tif", self._folder / "support.tif"
        try:
            baseline, warnings = self._opened.baseline(setup, model, progress)
            features = (
                plain_features(snapshot.source.getFeatures(snapshot.request), snapshot.saved, progress)
                if snapshot
                else []
            )
            if snapshot is None or not features:
                return Outcome(model, baseline=baseline)
            warnings = list(warnings)
            layer = features_of(features, features[0].fields(), snapshot.crs)
            layer = with_areas(layer, tr("The scenario"), replace(progress, warn=warnings.append))
            scenario = layer.scenario(setup.fields, setup.defaults)
            files = ScenarioFiles(effect=effect, support=support)
            result = apply_scenario(model, baseline, scenario, files, progress=progress)
        except UserError as error:
            return Outcome(model, str(error))
        ids = [record.id for record in layer.records]
        found = result.rows, [*warnings, *result.warnings], effect, hatching_of(support, progress.unreported)
        outcome = Outcome(model, "", ids, scenario.polygons, *found, baseline, result.overlay.instructions, result)
        outcome.answer(self.period)
        return outcome
