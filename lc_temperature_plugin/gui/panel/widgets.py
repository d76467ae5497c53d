"""The controls of the panel's page for plans, without their behaviour."""

from __future__ import annotations

import html
from collections.abc import Sequence
from typing import TYPE_CHECKING

from qgis.core import QgsApplication, QgsMapLayerProxyModel, QgsProviderRegistry
from qgis.gui import QgsFileWidget, QgsMapLayerComboBox, QgsRasterBandComboBox
from qgis.PyQt import QtWidgets
from qgis.PyQt.QtCore import QSize, Qt
from qgis.PyQt.QtGui import QColor, QIcon, QPixmap

from ...core.climate.periods import Period
from ...core.cover.legend import Legend
from ...core.scenarios.polygons import Defaults
from ...core.text import tr
from ...qgis_layers.scenario_layer import measure_names
from ...tools import all_tools
from ...tools.framework.naming import dialog_names, renamed
from ...tools.framework.spec import MODEL_FILES
from ...tools.shared.area import WHAT_IS_SENT
from .table import EffectTable

if TYPE_CHECKING:
    from ...core.models.model import Model
    from ...core.scenarios.answer import Answer

TABLE_WIDTH = 60  # characters: enough to leave room for names beside the numbers
_TONES = {"good": "27, 120, 55", "caution": "224, 130, 20", "bad": "178, 24, 43", "answer": "128, 128, 128"}


class Controls(QtWidgets.QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._names = dialog_names(all_tools()["scenario"])
        self._names |= {"ROLES": f"“{tr('Roles…')}”"}
        self._names |= {"CLASS_MAP": f"“{tr('Categories…')}”", "TO_FIELD": f"“{tr('Changes are in')}”"}
        self.welcome = plain_label(
            tr("Start from the area on the screen, from your own files, from the sample, or from a model.")
        )
        self.area = button(tr("Use this area"), "mActionMapIdentification", f"<p>{html.escape(WHAT_IS_SENT)}</p>")
        self.area_size = plain_label()
        self.cool_roofs = QtWidgets.QCheckBox(tr("With dark and bright built land, to try cool roofs"))
        self.own_files = button(tr("Use my own files…"), "mActionAddRasterLayer", tr("A map and temperatures"))
        self.sample = button(tr("Open the sample (simulated)"), "mActionFileOpen", tr("A region with a trained model"))
        self.new_model = button(tr("New"), "mActionFileNew", tr("Make another model"))
        self.new_model.setMenu(QtWidgets.QMenu(self.new_model))
        for each in self.area, self.own_files:
            self.new_model.menu().addAction(each.icon(), each.text()).triggered.connect(each.click)
        self.work = plain_label()
        self.progress = QtWidgets.QProgressBar()
        self.cancel = button(tr("Cancel"), "mTaskCancel", tr("What was fetched is kept for the next time"))
        self.report = button(tr("Report"), "mActionNewReport", tr("What the model found, and how well"))
        self.model = QgsFileWidget()
        self.model.setFilter(MODEL_FILES)
        self.model.setDialogTitle(tr("Choose a model"))
        self.verdict = plain_label()
        self.baseline = layer_box(QgsMapLayerProxyModel.Filter.RasterLayer, tr("The map that the changes start from"))
        self.baseline.setExcludedProviders(
            [key for key in QgsProviderRegistry.instance().providerList() if key != "gdal"]
        )
        self.band = _narrow(QgsRasterBandComboBox(), tr("The band that holds the map"))
        self.band.setShowNotSetOption(True, tr("Band…"))
        outlines = QgsMapLayerProxyModel.Filter.PolygonLayer | QgsMapLayerProxyModel.Filter.LineLayer
        self.scenario = layer_box(outlines, tr("Any polygons, such as districts, or a drawing's closed lines"))
        self.heat = button(tr("Heat…"), "mIconRaster", tr("Where it is hot today, and why"))
        self.roles = button(tr("Roles…"), "mActionOptions", tr("Say which classes are water, buildings and so on"))
        self.field = _narrow(QtWidgets.QComboBox(), tr("What says what each polygon's land becomes"))
        self.categories = button(tr("Categories…"), "mActionOpenTable", tr("Say what each value of the field becomes"))
        self.selected_only = QtWidgets.QCheckBox(tr("Only the selected polygons"))
        self.new = button(tr("New…"), "mActionNewGeoPackageLayer", tr("Start an empty scenario layer"))
        self.from_class = _narrow(QtWidgets.QComboBox(), tr("Only land of this class is converted"))
        self.to_class = _narrow(QtWidgets.QComboBox(), tr("What the land becomes"))
        self.percent, self.second_percent = _percent_box(100), _percent_box(10)
        self.measure = _narrow(
            QtWidgets.QComboBox(), tr("With 10%: a tenth of that land; 15% of the polygon becomes 25%; or at least 10%")
        )
        for key, name in measure_names().items():
            self.measure.addItem(name, key)
        self.measure.currentIndexChanged.connect(self._name_all_land)
        self.second_class = _narrow(QtWidgets.QComboBox(), tr("A second class, for a mixed design"))
        self.draw = button(tr("Draw"), "mActionCapturePolygon", tr("Click the corners, then right-click to finish"))
        self.apply = button(tr("Apply to selected"), "mActionMultiEdit", tr("Give the selected polygons this change"))
        self.period = _narrow(QtWidgets.QComboBox(), tr("The period that the map and the table show"))
        self.headline, self.detail = plain_label(), plain_label()
        self.effects = EffectTable()
        self.table = _table(self.effects)
        self.status = plain_label()
        self.export = button(tr("Save results…"), "mActionFileSave", tr("Write the maps, the table and a report"))
        self.people = button(tr("People…"), "mActionSum", tr("Count the residents who would be cooler or warmer"))
        self.sites = button(tr("Best sites…"), "mActionZoomToSelected", tr("Find where this change would cool most"))
        self.mitigate = button(tr("Mitigate…"), "mActionMeasureArea", tr("How much of this change is enough?"))
        self.documents = button(tr("Documents…"), "mActionSaveAsPDF", tr("The brief, the report or a print layout"))
        self._arrange()
        self.show_work("")

    def _arrange(self) -> None:
        form = QtWidgets.QGridLayout()
        form.setColumnStretch(1, 1)
        form.addWidget(self.verdict, 1, 0, 1, 2)
        for row, title, widgets in (
            (0, tr("Model"), [self.model, self.report, self.new_model]),
            (2, tr("Land cover today"), [self.baseline, self.band, self.heat]),
            (3, tr("Period"), [self.period]),
            (4, tr("Scenario"), [self.scenario, self.new]),
            (5, tr("Changes are in"), [self.field, self.categories]),
            (7, tr("Change"), [self.from_class, self.roles]),
            (8, tr("into"), [self.to_class, self.percent, self.measure]),
            (9, tr("and"), [self.second_class, self.second_percent]),
            (10, "", [self.draw, self.apply]),
        ):
            form.addWidget(QtWidgets.QLabel(title), row, 0)
            form.addLayout(row_of(*widgets), row, 1)
        form.addWidget(self.selected_only, 6, 1)
        layout = QtWidgets.QVBoxLayout(self)
        layout.addWidget(self.welcome)
        layout.addLayout(row_of(self.area, self.own_files))
        layout.addWidget(self.area_size)
        layout.addWidget(self.cool_roofs)
        layout.addWidget(self.sample)
        layout.addWidget(self.work)
        layout.addLayout(row_of(self.progress, self.cancel))
        layout.addLayout(form)
        answer = QtWidgets.QVBoxLayout()
        answer.setSpacing(0)
        answer.addWidget(self.headline)
        answer.addWidget(self.detail)
        layout.addLayout(answer)
        layout.addWidget(self.table, 1)
        layout.addWidget(self.status)
        layout.addLayout(row_of(self.mitigate, self.people, self.sites))
        layout.addLayout(row_of(self.documents, self.export))

    def show_work(self, text: str) -> None:
        """What is being made in the background; empty when nothing is."""
        self._work_text = text
        self.show_progress(0)
        self.area_size.setVisible(not text and not self.welcome.isHidden())
        for widget in self.progress, self.cancel:
            widget.setVisible(bool(text))
        for widget in self.area, self.cool_roofs, self.own_files, self.sample:
            widget.setEnabled(not text)
        if text:
            self.say("")

    def show_progress(self, percent: float) -> None:
        self.progress.setValue(round(percent))
        show_text(self.work, self._work_text, "")

    def show_step(self, text: str) -> None:
        """Why the bar stands still, such as a busy service. It goes when the bar moves."""
        if self._work_text:
            show_text(self.work, f"{self._work_text}\n{text}", "")

    def change(self) -> Defaults:
        """What is picked."""
        new, second = self.to_class.currentData(), self.second_class.currentData()
        old, measure = self.from_class.currentData(), self.measure.currentData()
        if second:
            return Defaults(
                f"{new} {self.percent.value()}%, {second} {self.second_percent.value()}%", old, None, measure
            )
        return Defaults(new, old, self.percent.value(), measure)

    def picks(self) -> list[str]:
        """The picked change, for the project file."""
        boxes = self.from_class, self.to_class, self.second_class, self.measure
        numbers = self.percent.value(), self.second_percent.value(), int(self.selected_only.isChecked())
        return [*(box.currentData() or "" for box in boxes), *map(str, numbers)]

    def set_picks(self, picks: Sequence[str]) -> None:
        for box, key in zip((self.from_class, self.to_class, self.second_class, self.measure), picks):
            box.setCurrentIndex(max(box.findData(key), 0))
        for set_to, text in zip(
            (self.percent.setValue, self.second_percent.setValue, self.selected_only.setChecked), picks[4:]
        ):
            set_to(int(text) if text.isdecimal() else 0)

    def say(self, text: str, problem: bool = False, tone: str = "") -> None:
        show_text(self.status, renamed(text, self._names), "bad" if problem else tone)

    def show_verdict(self, model: Model | None, period: int) -> None:
        """Whether to trust the model in this period, and what its temperatures are."""
        if model is None:
            show_text(self.verdict, "", "")
            return
        from ...core.reports.trust import judgement, quantity_note

        tone, headline, sentences = judgement(model)
        if not model.diagnostics.veto and not model.diagnostics.period_has_skill[period]:
            tone, headline = "bad", tr("This model has no skill for {period}.").format(period=model.periods[period])
        show_text(self.verdict, f"{headline} {quantity_note(model)}", tone)
        self.verdict.setToolTip(f"<p>{html.escape(' '.join(sentences))}</p>")

    def show_answer(self, answer: Answer | None, quotable: bool) -> None:
        tone = "bad" if not quotable else "answer" if answer and answer.clear else "caution"
        show_text(self.headline, answer.headline if answer else "", tone, "font-weight: bold")
        show_text(self.detail, answer.detail if answer else "", tone)

    def list_fields(self, names: Sequence[str], chosen: str) -> None:
        items = [(QIcon(), tr("The field {name}").format(name=name), name) for name in names]
        _fill(self.field, [(QIcon(), tr("The change below, for all"), ""), *items])
        self.field.setCurrentIndex(max(self.field.findData(chosen), 0))

    def _name_all_land(self) -> None:
        """Points and targets leave water as it is."""
        self.from_class.setItemText(0, tr("Dry land") if self.measure.currentIndex() else tr("Every class"))

    def list_choices(self, legend: Legend, periods: tuple[str, ...], wanted_period: str) -> None:
        """Offer a model's classes and periods, keeping the choices that it also has."""
        classes = [(swatch(land_class.colour), land_class.name, land_class.name) for land_class in legend.classes]
        _fill(self.from_class, [(QIcon(), "", None), *classes])
        self._name_all_land()
        _fill(self.to_class, classes)
        _fill(self.second_class, [(QIcon(), tr("Nothing more"), None), *classes])
        _fill(self.period, [(QIcon(), Period(period).label, period) for period in periods], wanted_period)


def show_text(label: QtWidgets.QLabel, text: str, tone: str, style: str = "") -> None:
    label.setText(text)
    label.setVisible(bool(text))
    label.setStyleSheet(f"QLabel {{ background: rgba({_TONES[tone]}, 50); {style} }}" if tone else "")


def _fill(box: QtWidgets.QComboBox, items: Sequence[tuple[QIcon, str, str | None]], wanted: str = "") -> None:
    chosen = wanted or box.currentData()
    box.blockSignals(True)
    box.clear()
    for item in items:
        box.addItem(*item)
    box.setCurrentIndex(max(box.findData(chosen), 0))
    box.blockSignals(False)


def swatch(colour: str) -> QIcon:
    pixmap = QPixmap(16, 16)
    pixmap.fill(QColor(colour))
    return QIcon(pixmap)


def plain_label(text: str = "") -> QtWidgets.QLabel:
    label = QtWidgets.QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setWordWrap(True)
    label.setMargin(3)
    return label


def button(text: str, icon: str, tip: str) -> QtWidgets.QPushButton:
    button = QtWidgets.QPushButton(QgsApplication.getThemeIcon(f"/{icon}.svg"), text)
    button.setToolTip(tip)
    return button


def _percent_box(value: int) -> QtWidgets.QSpinBox:
    box = QtWidgets.QSpinBox()
    box.setRange(1, 100)
    box.setValue(value)
    box.setSuffix(" %")
    box.setKeyboardTracking(False)
    return box


def _narrow(box: QtWidgets.QComboBox, tip: str) -> QtWidgets.QComboBox:
    """A long name must not widen the panel."""
    box.setSizeAdjustPolicy(QtWidgets.QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(6)
    box.setSizePolicy(QtWidgets.QSizePolicy.Policy.Expanding, QtWidgets.QSizePolicy.Policy.Fixed)
    box.setToolTip(tip)
    return box


def layer_box(kind: QgsMapLayerProxyModel.Filter, tip: str) -> QgsMapLayerComboBox:
    box = _narrow(QgsMapLayerComboBox(), tip)
    box.setFilters(kind)
    box.setAllowEmptyLayer(True)
    box.setLayer(None)
    return box


class _LowTable(QtWidgets.QTableView):
    """It takes the room that is left, but asks for only three rows before the panel scrolls."""

    def sizeHint(self) -> QSize:
        return QSize(TABLE_WIDTH * self.fontMetrics().averageCharWidth(), round(8.5 * self.fontMetrics().height()))


def _table(model: EffectTable) -> QtWidgets.QTableView:
    table = _LowTable()
    table.setModel(model)
    table.setSelectionBehavior(QtWidgets.QAbstractItemView.SelectionBehavior.SelectRows)
    table.verticalHeader().hide()
    table.verticalHeader().setDefaultSectionSize(round(2.3 * table.fontMetrics().height()))
    header = table.horizontalHeader()
    header.setResizeContentsPrecision(50)
    header.setSectionResizeMode(QtWidgets.QHeaderView.ResizeMode.ResizeToContents)
    header.setSectionResizeMode(0, QtWidgets.QHeaderView.ResizeMode.Stretch)
    return table


def row_of(*widgets: QtWidgets.QWidget) -> QtWidgets.QHBoxLayout:
    row = QtWidgets.QHBoxLayout()
    for widget in widgets:
        row.addWidget(widget)
    return row
