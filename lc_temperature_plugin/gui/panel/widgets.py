"""The panel's controls and its table of effects, without their behaviour."""

from __future__ import annotations

import html
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from qgis.core import QgsApplication, QgsMapLayerProxyModel, QgsProviderRegistry
from qgis.gui import QgsFileWidget, QgsMapLayerComboBox, QgsRasterBandComboBox
from qgis.PyQt import QtWidgets
from qgis.PyQt.QtCore import QAbstractTableModel, QModelIndex, Qt
from qgis.PyQt.QtGui import QColor, QIcon, QPixmap

from ...core import palette
from ...core.areas import area_text
from ...core.climate.periods import Period
from ...core.cover.legend import Legend
from ...core.scenarios.columns import with_range
from ...core.scenarios.polygons import Defaults
from ...core.text import degrees, tr
from ...qgis_layers.scenario_layer import measure_names
from ...tools import all_tools
from ...tools.framework.naming import dialog_names, renamed
from ...tools.framework.spec import MODEL_FILES
from ...tools.shared.area import WHAT_IS_SENT
from .live import Outcome

if TYPE_CHECKING:
    from ...core.models.model import Model

_Role = Qt.ItemDataRole
_NO_PARENT = QModelIndex()
_EFFECT, _EVIDENCE = 2, 4
TABLE_WIDTH = 60  # characters: enough to leave room for names beside the numbers
_TONES = {"good": "27, 120, 55", "caution": "224, 130, 20", "bad": "178, 24, 43"}


class EffectTable(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.outcome, self._period = Outcome(), ""

    def show(self, outcome: Outcome, period: str) -> None:
        self.beginResetModel()
        self.outcome, self._period = outcome, period
        self.endResetModel()

    def rowCount(self, parent: QModelIndex = _NO_PARENT) -> int:
        return len(self.outcome.rows)

    def columnCount(self, parent: QModelIndex = _NO_PARENT) -> int:
        return 5

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> str | None:
        if orientation != Qt.Orientation.Horizontal:
            return None
        title, tip = (
            (tr("Polygon"), tr("Its name, and what it converts.")),
            (tr("Area"), tr("The land that is converted, and the polygon's whole area.")),
            ("°C", tr("The mean effect over the polygon, with what spills over from the others.")),
            (tr("95% interval"), tr("For a typical place. This model has no range for one site: train it again."))
            if self.outcome.model and not self.outcome.model.sites
            else (
                tr("95% range"),
                tr("What this site itself will do, 19 times in 20. Real sites differ from their class."),
            ),
            (
                tr("Evidence"),
                tr("The part of the converted land that is within the evidence. With *, some land was left out."),
            ),
        )[section]
        return {_Role.DisplayRole: title, _Role.ToolTipRole: tip}.get(role)

    def data(self, index: QModelIndex, role: int = _Role.DisplayRole) -> Any:
        row, column = self.outcome.rows[index.row()], index.column()
        if role == _Role.DisplayRole:
            return self._texts(index.row())[column]
        if role == _Role.ToolTipRole:
            lines = (
                self.outcome.polygons[index.row()].label,
                self._change(index.row()),
                self._shares(index.row()),
                row["note"],
            )
            return "".join(f"<p>{html.escape(line)}</p>" for line in lines if line)
        if role == _Role.TextAlignmentRole and column:
            return Qt.AlignmentFlag.AlignCenter
        if role == _Role.BackgroundRole:
            return self._tint(row, column)
        return None

    def _tint(self, row: dict[str, Any], column: int) -> QColor | None:
        effect = row[f"dt_{self._period}"]
        if column == _EFFECT and effect:
            colour = QColor(palette.EFFECT_COLOURS[1 if effect < 0 else -2])
        elif column == _EVIDENCE and (
            row["unsupported_km2"] or (row["converted_km2"] and row[f"supported_{self._period}"] < 0.995)
        ):
            lacking = row["unsupported_km2"] or effect is None
            colour = QColor(palette.NO_EVIDENCE_COLOUR if lacking else palette.EXTRAPOLATED_COLOUR)
        else:
            return None
        colour.setAlpha(70)
        return colour

    def _texts(self, index: int) -> tuple[str, str, str, str, str]:
        row, name = self.outcome.rows[index], self.outcome.polygons[index].name
        effect, lower, upper = with_range(row, "dt", self._period)
        title = f"{name}\n{self._change(index)}" if name else self._change(index)
        area = tr("{converted}\nof {area}").format(
            converted=area_text(row["converted_km2"]), area=area_text(row["area_km2"])
        )
        if effect is None:
            return title, area, "–", "–", tr("no evidence") if row["unsupported_km2"] or row["converted_km2"] else "–"
        support = f"{row[f'supported_{self._period}']:.0%}" if row["converted_km2"] else tr("no change")
        interval = tr("{lower} to\n{upper}").format(lower=degrees(lower), upper=degrees(upper))
        return title, area, degrees(effect), interval, f"{support} *" if row["unsupported_km2"] else support

    def _change(self, index: int) -> str:
        return self.outcome.changes[index].describe(self.outcome.model.legend) if self.outcome.model else ""

    def _shares(self, index: int) -> str:
        row, model = self.outcome.rows[index], self.outcome.model
        if model is None or row["share_before"] is None:
            return ""
        name = model.legend.names[self.outcome.changes[index].new[0]]
        return tr("{name}: from {before:.0%} to {after:.0%}.").format(
            name=name, before=row["share_before"], after=row["share_after"]
        )


class Controls(QtWidgets.QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._names = dialog_names(all_tools()["scenario"])
        self.welcome = _label(
            tr("Start from the area on the screen, from your own files, from the sample, or from a model.")
        )
        self.area = _button(tr("Use this area"), "mActionMapIdentification", f"<p>{html.escape(WHAT_IS_SENT)}</p>")
        self.area_size = _label()
        self.own_files = _button(tr("Use my own files…"), "mActionAddRasterLayer", tr("A map and temperatures"))
        self.sample = _button(tr("Open the sample (simulated)"), "mActionFileOpen", tr("A region with a trained model"))
        self.work = _label()
        self.progress = QtWidgets.QProgressBar()
        self.cancel = _button(tr("Cancel"), "mTaskCancel", tr("What was fetched is kept for the next time"))
        self.report = _button(tr("Report"), "mActionNewReport", tr("What the model found, and how well"))
        self.model = QgsFileWidget()
        self.model.setFilter(MODEL_FILES)
        self.model.setDialogTitle(tr("Choose a model"))
        self.verdict = _label()
        self.baseline = _layer_box(QgsMapLayerProxyModel.Filter.RasterLayer, tr("The map that the changes start from"))
        self.baseline.setExcludedProviders(
            [key for key in QgsProviderRegistry.instance().providerList() if key != "gdal"]
        )
        self.band = _narrow(QgsRasterBandComboBox(), tr("The band that holds the map"))
        self.band.setShowNotSetOption(True, tr("Band…"))
        self.scenario = _layer_box(QgsMapLayerProxyModel.Filter.PolygonLayer, tr("Any polygons, such as districts"))
        self.selected_only = QtWidgets.QCheckBox(tr("Only the selected polygons"))
        self.new = _button(tr("New…"), "mActionNewGeoPackageLayer", tr("Start an empty scenario layer"))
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
        self.draw = _button(tr("Draw"), "mActionCapturePolygon", tr("Click the corners, then right-click to finish"))
        self.apply = _button(tr("Apply to selected"), "mActionMultiEdit", tr("Give the selected polygons this change"))
        self.period = _narrow(QtWidgets.QComboBox(), tr("The period that the map and the table show"))
        self.effects = EffectTable()
        self.table = _table(self.effects)
        self.status = _label()
        self.export = _button(tr("Save results…"), "mActionFileSave", tr("Write the maps, the table and a report"))
        self.people = _button(tr("People…"), "mActionSum", tr("Count the residents who would be cooler or warmer"))
        self.sites = _button(tr("Best sites…"), "mActionZoomToSelected", tr("Find where this change would cool most"))
        self.brief = _button(tr("Brief…"), "mActionSaveAsPDF", tr("One page, as a PDF"))
        self.print_layout = _button(tr("Print layout"), "mActionNewLayout", tr("That page, to edit in QGIS"))
        self._arrange()
        self.show_work("")

    def _arrange(self) -> None:
        form = QtWidgets.QGridLayout()
        form.setColumnStretch(1, 1)
        form.addWidget(self.verdict, 1, 0, 1, 2)
        for row, title, widgets in (
            (0, tr("Model"), [self.model, self.report]),
            (2, tr("Land cover today"), [self.baseline, self.band]),
            (3, tr("Scenario"), [self.scenario, self.new]),
            (5, tr("Change"), [self.from_class]),
            (6, tr("into"), [self.to_class, self.percent]),
            (7, tr("and"), [self.second_class, self.second_percent]),
            (8, tr("Percent"), [self.measure]),
            (9, "", [self.draw, self.apply]),
            (10, tr("Period"), [self.period]),
        ):
            form.addWidget(QtWidgets.QLabel(title), row, 0)
            form.addLayout(_row(*widgets), row, 1)
        form.addWidget(self.selected_only, 4, 1)
        layout = QtWidgets.QVBoxLayout(self)
        layout.addWidget(self.welcome)
        layout.addLayout(_row(self.area, self.own_files))
        layout.addWidget(self.area_size)
        layout.addWidget(self.sample)
        layout.addWidget(self.work)
        layout.addLayout(_row(self.progress, self.cancel))
        layout.addLayout(form)
        layout.addWidget(self.table, 1)
        layout.addWidget(self.status)
        layout.addLayout(_row(self.people, self.sites, self.brief))
        layout.addLayout(_row(self.export, self.print_layout))

    def show_work(self, text: str) -> None:
        """What is being made in the background; empty when nothing is."""
        _show(self.work, text, "")
        self.progress.setValue(0)
        self.area_size.setVisible(not text and not self.welcome.isHidden())
        for widget in self.progress, self.cancel:
            widget.setVisible(bool(text))
        for widget in self.area, self.own_files, self.sample:
            widget.setEnabled(not text)
        if text:
            self.say("")

    def show_progress(self, percent: float) -> None:
        self.progress.setValue(round(percent))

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

    def say(self, text: str, problem: bool = False) -> None:
        _show(self.status, renamed(text, self._names), "bad" if problem else "")

    def show_verdict(self, model: Model | None, period: int) -> None:
        """Whether to trust the model in this period, and what its temperatures are."""
        if model is None:
            _show(self.verdict, "", "")
            return
        from ...core.reports.trust import judgement, quantity_note

        tone, headline, sentences = judgement(model)
        if not model.diagnostics.veto and not model.diagnostics.period_has_skill[period]:
            tone, headline = "bad", tr("This model has no skill for {period}.").format(period=model.periods[period])
        _show(self.verdict, f"{headline} {quantity_note(model)}", tone)
        self.verdict.setToolTip(f"<p>{html.escape(' '.join(sentences))}</p>")

    def _name_all_land(self) -> None:
        """Points and targets leave water as it is."""
        self.from_class.setItemText(0, tr("Dry land") if self.measure.currentIndex() else tr("Every class"))

    def list_choices(self, legend: Legend, periods: tuple[str, ...], wanted_period: str) -> None:
        """Offer a model's classes and periods, keeping the choices that it also has."""
        classes = [(_swatch(land_class.colour), land_class.name, land_class.name) for land_class in legend.classes]
        _fill(self.from_class, [(QIcon(), "", None), *classes])
        self._name_all_land()
        _fill(self.to_class, classes)
        _fill(self.second_class, [(QIcon(), tr("Nothing more"), None), *classes])
        _fill(self.period, [(QIcon(), Period(period).label, period) for period in periods], wanted_period)


def _show(label: QtWidgets.QLabel, text: str, tone: str) -> None:
    label.setText(text)
    label.setVisible(bool(text))
    label.setStyleSheet(f"QLabel {{ background: rgba({_TONES[tone]}, 50) }}" if tone else "")


def _fill(box: QtWidgets.QComboBox, items: Sequence[tuple[QIcon, str, str | None]], wanted: str = "") -> None:
    chosen = wanted or box.currentData()
    box.blockSignals(True)
    box.clear()
    for item in items:
        box.addItem(*item)
    box.setCurrentIndex(max(box.findData(chosen), 0))
    box.blockSignals(False)


def _swatch(colour: str) -> QIcon:
    pixmap = QPixmap(16, 16)
    pixmap.fill(QColor(colour))
    return QIcon(pixmap)


def _label(text: str = "") -> QtWidgets.QLabel:
    label = QtWidgets.QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setWordWrap(True)
    label.setMargin(3)
    return label


def _button(text: str, icon: str, tip: str) -> QtWidgets.QPushButton:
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


def _layer_box(kind: QgsMapLayerProxyModel.Filter, tip: str) -> QgsMapLayerComboBox:
    box = _narrow(QgsMapLayerComboBox(), tip)
    box.setFilters(kind)
    box.setAllowEmptyLayer(True)
    box.setLayer(None)
    return box


def _table(model: EffectTable) -> QtWidgets.QTableView:
    table = QtWidgets.QTableView()
    table.setModel(model)
    table.setSelectionBehavior(QtWidgets.QAbstractItemView.SelectionBehavior.SelectRows)
    table.verticalHeader().hide()
    table.verticalHeader().setDefaultSectionSize(round(2.3 * table.fontMetrics().height()))
    header = table.horizontalHeader()
    header.setResizeContentsPrecision(50)
    header.setSectionResizeMode(QtWidgets.QHeaderView.ResizeMode.ResizeToContents)
    header.setSectionResizeMode(0, QtWidgets.QHeaderView.ResizeMode.Stretch)
    table.setMinimumWidth(TABLE_WIDTH * table.fontMetrics().averageCharWidth())
    return table


def _row(*widgets: QtWidgets.QWidget) -> QtWidgets.QHBoxLayout:
    row = QtWidgets.QHBoxLayout()
    for widget in widgets:
        row.addWidget(widget)
    return row
