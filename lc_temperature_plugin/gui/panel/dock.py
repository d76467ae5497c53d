"""What the panel's controls do."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingException, QgsProject, QgsSingleBandGrayRenderer, QgsVectorLayer
from qgis.gui import QgsDockWidget, QgsScrollArea
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QCoreApplication, QEvent, QUrl
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QFileDialog, QFrame, QTabWidget, QWidget

from ...core.errors import UserError
from ...core.outputs import also_an_input, same_file
from ...core.scenarios.polygons import FROM_FIELD, MEASURE_FIELD, PERCENT_FIELD, TO_FIELD, Defaults
from ...core.scenarios.records import ConversionFields
from ...core.text import tr
from ...qgis_layers.sources import raster_source, style_classes
from ...qgis_layers.styles import OF_LAYOUT, in_class_colours
from ..project_files import Gathering
from ..running import run_tool
from .categories import Categories, CategoryDialog, values_of
from .finished import FinishedPage
from .layers import Pen, ResultLayers
from .live import LiveScenario, Outcome, Setup
from .roles import RoleDialog, stored_roles
from .tools import Starter, Tools
from .widgets import Controls


class ScenarioPanel(QgsDockWidget):
    def __init__(self, iface: Any, scope: str) -> None:
        """`scope` names the panel's entries in the project file."""
        super().__init__(tr("Land cover temperature"), iface.mainWindow())
        self.setObjectName("LandCoverTemperaturePanel")
        self._iface, self._scope, self._project = iface, scope, QgsProject.instance()
        self.controls, self.live, self.layers = Controls(), LiveScenario(self), ResultLayers(self._project)
        self.outcome = Outcome()
        self._pen, self._tools = Pen(), Tools(iface, self.controls, self.live, scope)
        self._starter = Starter(iface, self.controls, self._open_model)
        self._wanted_period, self._first_picks = "", self.controls.picks()
        self._wanted_picks: list[str] = []  # until the model's classes are listed
        self.finished, self.pages = FinishedPage(iface), QTabWidget()
        self.pages.setDocumentMode(True)
        self.pages.addTab(_scrolling(self.controls), tr("A plan"))
        self.pages.addTab(_scrolling(self.finished), tr("A finished project"))
        self.setWidget(self.pages)
        self._styled: Any = None
        self._not_offered: set[str] = set()
        self._outside = (
            (self._project.writeProject, self._save),
            (self._project.cleared, self._forget),
            (self._project.layersAdded, self._offer_layers),
            (iface.mapCanvas().extentsChanged, self._describe_area),
            (iface.mapCanvas().layersChanged, self._describe_area),
        )
        for signal, slot in (*self._outside, *self._own_connections()):
            signal.connect(slot)
        self._describe()

    def _own_connections(self) -> list[tuple[Any, Any]]:
        ui = self.controls
        choices = (
            ui.model.fileChanged,
            ui.baseline.layerChanged,
            ui.band.bandChanged,
            ui.scenario.layerChanged,
            ui.selected_only.toggled,
        )
        by_user = (ui.baseline.activated, ui.band.activated, ui.scenario.activated, ui.period.activated)
        picks = [box.currentIndexChanged for box in (ui.from_class, ui.to_class, ui.measure, ui.second_class)]
        picks += [ui.percent.valueChanged, ui.second_percent.valueChanged]
        return [
            (ui.baseline.layerChanged, self._list_bands),
            (ui.baseline.layerChanged, self._follow_style),
            *((signal, self._set_up) for signal in choices),
            *((signal, lambda _: self._project.setDirty(True)) for signal in by_user),
            *((signal, self._pick) for signal in picks),
            (ui.period.currentIndexChanged, self._show_period),
            (ui.table.selectionModel().selectionChanged, self._select),
            (ui.sample.clicked, self._starter.open_sample),
            (ui.area.clicked, self._starter.use_area),
            (ui.cool_roofs.toggled, self._describe_area),
            (ui.own_files.clicked, self._starter.use_own_files),
            (ui.cancel.clicked, self._starter.cancel),
            (ui.report.clicked, lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._report)))),
            (ui.field.activated, self._choose_field),
            (ui.categories.clicked, self._edit_categories),
            (ui.roles.clicked, self._ask_for_roles),
            (ui.new.clicked, self._ask_for_layer),
            (ui.draw.clicked, self._draw),
            (ui.apply.clicked, self._apply),
            (self.live.updated, self._show),
            (self.live.lagging, self._show_lag),
        ]

    def shut_down(self) -> None:
        self._pen.release()
        self._save()
        for signal, slot in self._outside:
            signal.disconnect(slot)
        self._follow_style(None)
        self._tools.offer_choices(False)
        self.live.close()
        self._starter.abandon()
        self.finished.abandon()

    def choose(self, model: str, baseline: Any, scenario: Any, band: int = -1, period: str = "") -> None:
        ui = self.controls
        self._wanted_period = period
        ui.model.setFilePath(model)
        ui.baseline.setLayer(baseline)
        ui.band.setBand(band)
        ui.scenario.setLayer(scenario)

    def _open_model(self, *choice: Any, **more: Any) -> None:
        self.choose(*choice, **more)
        self.raise_()  # a tool's report brings the Results Viewer to the front

    def restore(self) -> None:
        """Take up the set-up that was saved with the project."""
        model, baseline, scenario, band, period = (
            self._project.readEntry(self._scope, key)[0] for key in ("model", "baseline", "scenario", "band", "period")
        )
        self._wanted_picks = self._project.readListEntry(self._scope, "picks")[0]
        layers = map(self._project.mapLayer, (baseline, scenario))
        self.choose(
            self._project.readPath(model), next(layers), next(layers), int(band) if band.isdecimal() else -1, period
        )

    def _save(self, *_: object) -> None:
        ui = self.controls
        baseline, scenario = ui.baseline.currentLayer(), ui.scenario.currentLayer()
        self._pen.lift()
        if not ui.model.filePath():
            if self._project.readEntry(self._scope, "model")[0]:
                self._project.removeEntry(self._scope, "model")
            return
        for key, value in {
            "model": self._project.writePath(ui.model.filePath()),
            "baseline": baseline.id() if baseline else "",
            "scenario": scenario.id() if scenario else "",
            "band": str(ui.band.currentBand()),
            "period": self._wanted_period or ui.period.currentData() or "",
        }.items():
            self._project.writeEntry(self._scope, key, value)
        self._project.writeEntry(self._scope, "picks", self._wanted_picks or ui.picks())

    def gather(self, gathering: Gathering) -> list[Any]:
        """Take the model along into a project's folder. Returns the layers that must follow."""
        ui = self.controls
        if (model := gathering.path(ui.model.filePath())) != ui.model.filePath():
            ui.model.setFilePath(model)
        return [ui.baseline.currentLayer(), ui.scenario.currentLayer(), self.finished.sites.currentLayer()]

    def _offer_layers(self, *_: object) -> None:
        """Not those that only show results."""
        shown = [
            *self.layers.all(),
            *(each for each in self._project.mapLayers().values() if each.customProperty(OF_LAYOUT)),
        ]
        if (ids := {each.id() for each in shown}) != self._not_offered:  # the boxes' own lists keep deleted layers
            self._not_offered = ids
            for box in self.controls.baseline, self.controls.scenario, self.finished.sites:
                box.setExceptedLayerList(shown)

    def _forget(self) -> None:
        self.finished.abandon()
        self._starter.abandon()
        self.choose("", None, None)
        self.controls.set_picks(self._first_picks)

    def _list_bands(self, layer: Any) -> None:
        """None is chosen at first: the bands may be years, or else a stack of shares that is used whole."""
        self.controls.band.setLayer(layer)
        self.controls.band.setBand(-1)

    def _follow_style(self, layer: Any) -> None:
        """The style may name the baseline's classes."""
        if self._styled is not None and not sip.isdeleted(self._styled):
            self._styled.rendererChanged.disconnect(self._set_up)
        self._styled = layer
        if layer is not None:
            layer.rendererChanged.connect(self._set_up)

    def _set_up(self, *_: object) -> None:
        ui = self.controls
        baseline, scenario = ui.baseline.currentLayer(), ui.scenario.currentLayer()
        field, class_map = Categories.of(scenario)
        if scenario is not self.live.setup.scenario or field != self._pen.to_field:
            self._pen.release()
        self._pen.to_field = field
        ui.list_fields([] if scenario is None else scenario.fields().names(), field)
        band = ui.band.currentBand() if ui.band.currentBand() > 0 else None
        try:
            source, problem = raster_source(baseline) if baseline else "", ""
        except UserError as error:
            source, problem = "", str(error)
        # A layer without conversions of its own gets the picked one, as soon as the model's classes are listed.
        plain, listed = self._is_plain(scenario), self.outcome.model is not None
        defaults = ui.change()._replace(ignore_fields=True) if plain else Defaults(class_map=class_map)
        polygons = None if plain and not listed else scenario
        style, selected = style_classes(baseline), ui.selected_only.isChecked()
        declared = ConversionFields(field or TO_FIELD), tuple(stored_roles(baseline).items())
        self.live.set_up(
            Setup(ui.model.filePath(), source, band, polygons, problem, style, defaults, selected, *declared)
        )

    @staticmethod
    def _is_plain(layer: QgsVectorLayer | None) -> bool:
        return layer is not None and not Categories.of(layer).field

    def _choose_field(self, *_: object) -> None:
        layer, field = self.controls.scenario.currentLayer(), self.controls.field.currentData()
        if layer is None or field == Categories.of(layer).field:
            return
        if field in ("", TO_FIELD):
            self._keep(layer, Categories(field))
        else:
            self._ask_for_categories(layer, Categories(field))

    def _edit_categories(self) -> None:
        layer = self.controls.scenario.currentLayer()
        self._ask_for_categories(layer, Categories.of(layer))

    def _ask_for_categories(self, layer: QgsVectorLayer, known: Categories) -> None:
        """Without an answer the field is not taken, or a plan's numbers would pass for the map's codes."""
        self.controls.list_fields(layer.fields().names(), Categories.of(layer).field)
        if self.outcome.model is None:
            return
        try:
            dialog = CategoryDialog(self, values_of(layer, known.field), known, self.outcome.model.legend)
        except UserError as error:
            self.controls.say(str(error), problem=True)
            return
        if dialog.exec():
            self._keep(layer, known._replace(class_map=dialog.class_map()))
        dialog.deleteLater()

    def _roles(self) -> dict[str, str]:
        """By class name, those that the model does not settle."""
        if self.outcome.model is None or (baseline := self.controls.baseline.currentLayer()) is None:
            return {}
        from ...core.cover.roles import roles_of

        legend, given = self.outcome.model.legend, stored_roles(baseline)
        return {name: role for name, role in zip(legend.names, roles_of(legend)) if not role or name in given}

    def _ask_for_roles(self) -> None:
        dialog = RoleDialog(self, self.controls.baseline.currentLayer(), self._roles())
        if dialog.exec():
            self._project.setDirty(True)
            self._set_up()
        dialog.deleteLater()

    def _keep(self, layer: QgsVectorLayer, categories: Categories) -> None:
        categories.store(layer)
        self._project.setDirty(True)
        self._set_up()

    def _show(self, outcome: Outcome) -> None:
        ui = self.controls
        earlier, self.outcome = self.outcome, outcome
        if outcome.model is not None and (outcome.model is not earlier.model or self._wanted_period):
            ui.list_choices(outcome.model.legend, outcome.model.periods, self._wanted_period)
            ui.set_picks(self._wanted_picks)
            self._wanted_period, self._wanted_picks = "", []
            self._pick()
        self.layers.show(outcome, ui.period.currentIndex(), ui.scenario.currentLayer())
        if not outcome.rows:
            self._iface.mapCanvas().refresh()
        self._offer_layers()
        baseline = ui.baseline.currentLayer()
        if outcome.baseline and baseline and isinstance(baseline.renderer(), QgsSingleBandGrayRenderer):
            in_class_colours(baseline, outcome.baseline)
        self._show_numbers()
        added = set(outcome.feature_ids).difference(earlier.feature_ids)
        if len(added) == 1 and not ui.effects.categories:  # the polygon that was just drawn
            QCoreApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)  # a longer answer shrinks the table
            ui.table.scrollTo(ui.effects.index(outcome.feature_ids.index(added.pop()), 0))

    def _show_numbers(self) -> None:
        ui, model = self.controls, self.outcome.model
        self.live.period = period = ui.period.currentData() or ""
        ui.effects.show(self.outcome, period)
        quotable = (
            model is not None and period in model.periods and model.diagnostics.quotable[ui.period.currentIndex()]
        )
        ui.show_answer(self.outcome.answer(period), bool(quotable))
        for widget in ui.headline, ui.detail, ui.table:
            widget.setEnabled(True)
        self._describe()

    def _show_lag(self) -> None:
        for widget in self.controls.headline, self.controls.detail, self.controls.table:
            widget.setEnabled(False)
        self.controls.say(tr("Updating…"))

    def _show_period(self, period: int) -> None:
        self.layers.show_period(self.outcome, period)
        self._show_numbers()

    @property
    def _report(self) -> Path:
        return Path(self.controls.model.filePath().removesuffix(".lctm") + ".html")

    def _describe_area(self) -> None:
        if self.outcome.model is None:
            self._starter.describe_area()

    def _describe(self) -> None:
        ui, outcome = self.controls, self.outcome
        ready = outcome.model is not None
        for widget in ui.welcome, ui.area, ui.cool_roofs, ui.own_files, ui.sample:
            widget.setVisible(not ready)
        ui.new_model.setVisible(ready)
        ui.area_size.setVisible(not ready and ui.work.isHidden())
        self._describe_area()
        ui.report.setVisible(ready and self._report.is_file())
        for widget in ui.new, ui.from_class, ui.to_class, ui.percent, ui.measure, ui.second_class, ui.draw, ui.period:
            widget.setEnabled(ready)
        plain = self._is_plain(ui.scenario.currentLayer())
        ui.apply.setEnabled(ready and not plain)
        ui.selected_only.setVisible(plain or ui.selected_only.isChecked())
        ui.second_percent.setEnabled(bool(ui.second_class.currentData()))
        ui.field.setEnabled(ready and ui.scenario.currentLayer() is not None)
        ui.categories.setEnabled(ui.field.isEnabled() and not plain)
        for widget in ui.sites, ui.heat:
            widget.setEnabled(outcome.baseline is not None)
        for widget in ui.export, ui.mitigate, ui.people, ui.documents:
            widget.setEnabled(bool(outcome.rows))
        self._tools.offer_choices(ready)
        ui.roles.setVisible(bool(self._roles()))
        ui.band.setVisible(ui.band.count() > 2)
        ui.show_verdict(outcome.model, ui.period.currentIndex())
        if outcome.error or not ready:
            ui.say(outcome.error, problem=True)
        elif not ui.baseline.currentLayer():
            ui.say(tr("Choose the land cover today: the map that the changes start from."))
        elif not outcome.rows and ui.selected_only.isChecked():
            ui.say(tr("Select polygons on the map."))
        elif not outcome.rows:
            ui.say(tr("Pick a change and press Draw. Click the corners on the map, and right-click to finish."))
        else:
            ui.say(
                " ".join(text for text in outcome.warnings if outcome.model and text != outcome.model.diagnostics.veto)
            )

    def _select(self, *_: object) -> None:
        layer = self.controls.scenario.currentLayer()
        selected = self.controls.table.selectionModel().selectedRows()
        rows = self.controls.effects.polygons_in([index.row() for index in selected])
        if layer is not None and not self.controls.selected_only.isChecked():
            layer.selectByIds([self.outcome.feature_ids[row] for row in rows])
        if len(rows) == 1 and self.outcome.rows[rows[0]]["note"]:
            self.controls.say(self.outcome.rows[rows[0]]["note"])
        else:
            self._describe()

    def _pick(self, *_: object) -> None:
        ui = self.controls
        self._pen.pick(dict(zip((TO_FIELD, FROM_FIELD, PERCENT_FIELD, MEASURE_FIELD), ui.change())))
        ui.second_percent.setEnabled(bool(ui.second_class.currentData()))
        if self._is_plain(ui.scenario.currentLayer()):
            self._set_up()

    def _editable_layer(self) -> QgsVectorLayer | None:
        """The scenario layer in edit mode, or None after saying why not."""
        ui = self.controls
        if ui.scenario.currentLayer() is None:
            self._ask_for_layer()
        layer = ui.scenario.currentLayer()
        if layer is None:
            return None
        if (field := Categories.of(layer).field) and layer.fields().field(field).isNumeric():
            ui.say(tr("The field {name} holds numbers, and cannot take a class's name.").format(name=field), True)
            return None
        if not (layer.isEditable() or layer.startEditing()):
            ui.say(tr("The layer cannot be edited. Press New for one that can."), problem=True)
            return None
        if not self._is_plain(layer):
            self._pen.add_missing_fields(layer)
        return layer

    def _draw(self) -> None:
        if (layer := self._editable_layer()) is not None:
            self._iface.setActiveLayer(layer)
            self._iface.actionAddFeature().trigger()
            self._pen.hold(layer)

    def _apply(self) -> None:
        chosen = self.controls.scenario.currentLayer()
        if chosen is None or not chosen.selectedFeatureCount():
            self.controls.say(tr("Select polygons first, in the table or on the map."))
        elif (layer := self._editable_layer()) is not None:
            self._pen.repaint_selected(layer)

    def _ask_for_layer(self) -> None:
        suggestion = str(Path(self._project.homePath() or Path.home()) / "scenario.gpkg")
        title = tr("Save the new scenario layer")
        path, _ = QFileDialog.getSaveFileName(self, title, suggestion, "GeoPackage (*.gpkg)")
        if path:
            self.create_layer(Path(path if path.lower().endswith(".gpkg") else path + ".gpkg"))

    def create_layer(self, path: Path) -> None:
        in_use = [layer.source().partition("|")[0] for layer in self._project.mapLayers().values()]
        try:
            if any(same_file(path, Path(file)) for file in filter(os.path.isfile, in_use)):
                raise also_an_input(path)
            run_tool("newscenario", MODEL=self.controls.model.filePath(), OUTPUT=path)
        except (UserError, QgsProcessingException) as error:
            self.controls.say(str(error), problem=True)
            return
        layer = self._project.addMapLayer(QgsVectorLayer(str(path), path.stem), False)
        self._project.layerTreeRoot().insertLayer(0, layer)
        self.controls.scenario.setLayer(layer)


def _scrolling(page: QWidget) -> QgsScrollArea:
    scroller = QgsScrollArea()
    scroller.setFrameShape(QFrame.Shape.NoFrame)
    scroller.setWidgetResizable(True)
    scroller.setVerticalOnly(True)
    scroller.setWidget(page)
    return scroller
