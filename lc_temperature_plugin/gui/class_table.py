"""In tool dialogs, the classes of the chosen map or model, each with a role that the user can change."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from qgis import core as qgs
from qgis.gui import QgsAbstractProcessingParameterWidgetWrapper, QgsProcessingGui
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QGridLayout,
    QHeaderView,
    QLineEdit,
    QPushButton,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from ..core.cover.builtin import builtin_legends, role_titles
from ..core.errors import UserError
from ..core.text import tr
from ..qgis_layers import sources
from ..tools.shared.cover import LEGEND_DETAILS, ROLES
from .wrappers import LiveWrapper

if TYPE_CHECKING:
    from ..core.cover.legend import Legend

_MAPS = {"INPUT": "BAND", "MAP": "BAND", "BEFORE": "BEFORE_BAND", "AFTER": "AFTER_BAND"}
_LEGEND = "LEGEND", "LEGEND_FILE", "LEGEND_COLUMNS", "LEGEND_ENCODING"
_SOURCES = {"MODEL", "POLYGONS", "CLASS_FIELD", "POLYGON_CLASS", "PERCENT_NAMES", *_LEGEND, *_MAPS, *_MAPS.values()}
_SHOWN_ROWS = 8
_LOOKED_AT = 5000  # features: the dialog must stay quick


def _legends(values: dict[str, Any], context: qgs.QgsProcessingContext) -> list[Legend]:
    from ..core.cover.build import CoverOptions, MapInput, classes_in
    from ..core.models.file import load_model

    if "MODEL" in values:
        return [load_model(str(values["MODEL"])).legend] if values["MODEL"] else []
    options = CoverOptions(
        list(builtin_legends())[values.get("LEGEND") or 0],
        values.get("LEGEND_FILE") or "",
        legend_columns=LEGEND_DETAILS[0].clean(values.get("LEGEND_COLUMNS")),
        legend_encoding=values.get("LEGEND_ENCODING") or "",
    )
    if table := options.legend_table():
        return [table.legend]
    legends = []
    for name, band in _MAPS.items():
        for item in sources.given(values.get(name), context):
            style = sources.style_classes(item if isinstance(item, qgs.QgsRasterLayer) else None)
            legends.append(
                classes_in(MapInput(sources.raster_source(item), max(values.get(band) or 0, 0) or None, style))
            )
    return legends


def _new_names(values: dict[str, Any], context: qgs.QgsProcessingContext) -> list[str]:
    """Those that polygons and percent rasters add to a built map."""
    from ..core.cover.legend import MAX_CLASSES, parse_code

    names = [values.get("POLYGON_CLASS") or "", *str(values.get("PERCENT_NAMES") or "").split(",")]
    for layer in sources.given(values.get("POLYGONS"), context, rasters=False):
        if (
            isinstance(layer, qgs.QgsVectorLayer)
            and (index := layer.fields().indexOf(values.get("CLASS_FIELD") or "")) >= 0
        ):
            request = qgs.QgsFeatureRequest().setSubsetOfAttributes([index]).setLimit(_LOOKED_AT)
            found = {str(feature[index]) for feature in layer.getFeatures(request) if feature[index]}
            names += sorted(name for name in found if parse_code(name) is None)[:MAX_CLASSES]
    return [name.strip() for name in names if name.strip()]


def listed_roles(values: dict[str, Any], context: qgs.QgsProcessingContext) -> dict[str, str]:
    """By class name, the role that it has without the table. `values` are the dialog's."""
    from ..core.cover.legend import LandClass, name_key
    from ..core.cover.roles import role_of, with_roles

    classes = []
    with suppress(UserError):  # running the tool tells the cause
        classes += [each for legend in _legends(values, context) for each in with_roles(legend, {}).classes]
    with suppress(UserError):
        classes += [LandClass(name, (), "") for name in _new_names(values, context)]
    first = {name_key(each.name): each for each in reversed(classes)}
    return {each.name: role_of(each) for each in classes if first[name_key(each.name)] is each}


class _Table(LiveWrapper):
    """Its value holds only the roles that the user chose. A suggestion counts once it is accepted."""

    def createWidget(self) -> QWidget:
        self._own: dict[str, str] = {}
        self._chosen: dict[str, str] = {}
        self._sources: list[Any] = []
        widget, table, button = QWidget(), QTableWidget(0, 3), QPushButton(tr("Accept the suggestions"))
        table.setHorizontalHeaderLabels([*ROLES.headers, tr("Suggestion")])
        table.verticalHeader().hide()
        table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        table.setToolTip(self._live.parameterDefinition().toolTip())
        button.clicked.connect(lambda: self._choose(self._suggestions()))
        typed = QLineEdit()
        typed.setPlaceholderText(tr("Add a class that is not listed: its name or code"))
        typed.editingFinished.connect(lambda: self._add())
        layout = QGridLayout(widget)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(table, 0, 0, 1, 2)
        layout.addWidget(typed, 1, 0)
        layout.addWidget(button, 1, 1)
        return widget

    def setWidgetValue(self, value: Any, context: Any) -> None:
        self._chosen = _pairs(value)
        self._fill()

    def widgetValue(self) -> list[str] | None:
        return [cell for row in self._chosen.items() for cell in row] or None

    def postInitialize(self, wrappers: list[Any]) -> None:
        QgsAbstractProcessingParameterWidgetWrapper.postInitialize(self._live, wrappers)
        self._sources = [each for each in wrappers if each.parameterDefinition().name() in _SOURCES]
        for each in self._sources:
            each.widgetValueHasChanged.connect(lambda _: self._list())
        self._list()

    def _list(self) -> None:
        context = qgs.QgsProcessingContext()
        context.setProject(qgs.QgsProject.instance())
        own = listed_roles(
            {each.parameterDefinition().name(): each.parameterValue() for each in self._sources}, context
        )
        self._chosen = {name: role for name, role in self._chosen.items() if name in own or name not in self._own}
        self._own = own
        self._fill()

    def _add(self) -> None:
        typed = self._live.wrappedWidget().findChild(QLineEdit)
        if name := typed.text().strip():
            typed.clear()
            self._own.setdefault(name, "")
            self._fill()

    def _suggestions(self) -> dict[str, str]:
        from ..core.cover.words import suggested_role

        return {name: suggested_role(name) for name, role in (self._own | self._chosen).items() if not role}

    def _choose(self, roles: dict[str, str]) -> None:
        self._chosen = {
            name: role for name, role in (self._chosen | roles).items() if role not in ("", self._own.get(name))
        }
        self._show_roles()
        self._changed()

    def _fill(self) -> None:
        table, names = self._live.wrappedWidget().findChild(QTableWidget), list(self._own | self._chosen)
        table.setRowCount(0)
        table.setRowCount(len(names))
        for row, name in enumerate(names):
            box = QComboBox()
            box.wheelEvent = lambda event: event.ignore()  # scrolling the dialog must change no role
            box.addItem(tr("Not given"), "")
            for role, title in role_titles().items():
                box.addItem(f"{role}: {title}", role)
            box.activated.connect(lambda at, name=name: self._choose({name: ["", *role_titles()][at]}))
            table.setCellWidget(row, 1, box)
            for column, text in (0, name), (2, ""):
                table.setItem(row, column, QTableWidgetItem(text))
                table.item(row, column).setFlags(Qt.ItemFlag.ItemIsEnabled)
        rows = min(max(len(names), 1), _SHOWN_ROWS) * table.verticalHeader().defaultSectionSize()
        table.setFixedHeight(rows + table.horizontalHeader().sizeHint().height() + 2 * table.frameWidth())
        self._show_roles()

    def _show_roles(self) -> None:
        table, roles, suggestions = (
            self._live.wrappedWidget().findChild(QTableWidget),
            self._own | self._chosen,
            self._suggestions(),
        )
        for row in range(table.rowCount()):
            name, box = table.item(row, 0).text(), table.cellWidget(row, 1)
            box.setCurrentIndex(max(box.findData(roles.get(name, "")), 0))
            table.item(row, 2).setText(suggestions.get(name, ""))
        self._live.wrappedWidget().findChild(QPushButton).setVisible(any(suggestions.values()))


class _Line(LiveWrapper):
    """For a batch's cell and the modeller, which have no map to list."""

    def createWidget(self) -> QLineEdit:
        line = QLineEdit()
        line.setToolTip(self._live.parameterDefinition().toolTip())
        line.textChanged.connect(lambda _: self._changed())
        return line

    def setWidgetValue(self, value: Any, context: Any) -> None:
        self._live.wrappedWidget().setText("; ".join(map("=".join, _pairs(value).items())))

    def widgetValue(self) -> str | None:
        return self._live.wrappedWidget().text() or None


def _pairs(value: Any) -> dict[str, str]:
    try:
        return {name: role.lower() for name, role in ROLES.clean(value or None).items() if role}
    except UserError:
        return {}


def class_table(parameter: Any, dialog_type: Any) -> LiveWrapper:
    return (_Table if dialog_type == QgsProcessingGui.WidgetType.Standard else _Line)(parameter, dialog_type)
