"""The panel's table: a row for each polygon or, in a plan of many, for each category."""

from __future__ import annotations

import html
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from qgis.PyQt.QtCore import QAbstractTableModel, QModelIndex, Qt
from qgis.PyQt.QtGui import QColor

from ...core import palette
from ...core.areas import area_text
from ...core.scenarios.columns import with_range
from ...core.scenarios.polygons import value_key
from ...core.text import degrees, tr
from ...qgis_layers.scenario_layer import MOST_POLYGONS
from .live import Outcome

if TYPE_CHECKING:
    from ...core.scenarios.answer import Mean

_Role = Qt.ItemDataRole
_NO_PARENT = QModelIndex()
_EFFECT, _EVIDENCE = 2, 4


class EffectTable(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.outcome, self._period = Outcome(), ""
        self.categories: Sequence[Mean] = ()  # if they are the rows

    def show(self, outcome: Outcome, period: str) -> None:
        self.beginResetModel()
        self.outcome, self._period, answer = outcome, period, outcome.answer(period)
        drawing = len(outcome.rows) > MOST_POLYGONS or any(each.category for each in outcome.polygons)
        self.categories = answer.categories if answer and drawing and len(answer.categories) > 1 else ()
        self.endResetModel()

    def polygons_in(self, rows: Sequence[int]) -> list[int]:
        """The places of the polygons that these rows stand for."""
        if not self.categories:
            return list(rows)
        chosen = {value_key(self.categories[row].name) for row in rows}
        names = (each.category or self._change(at) for at, each in enumerate(self.outcome.polygons))
        return [at for at, name in enumerate(names) if value_key(name) in chosen]

    def rowCount(self, parent: QModelIndex = _NO_PARENT) -> int:
        return 0 if parent.isValid() else len(self.categories or self.outcome.rows)

    def columnCount(self, parent: QModelIndex = _NO_PARENT) -> int:
        return 0 if parent.isValid() else 5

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
        if self.categories:
            title, tip = {
                0: (tr("Category"), tr("The plan's own, or else the change that its polygons ask for.")),
                _EFFECT: (title, tr("The mean effect over its land, with what spills over from the others.")),
                _EVIDENCE: (
                    tr("Verdict"),
                    tr("Dependable: quote it. Rough: quote its range. Unclear: it may warm or cool."),
                ),
            }.get(section, (title, tip))
        return {_Role.DisplayRole: title, _Role.ToolTipRole: tip}.get(role)

    def data(self, index: QModelIndex, role: int = _Role.DisplayRole) -> Any:
        if not index.isValid():
            return None
        if role == _Role.TextAlignmentRole and index.column():
            return Qt.AlignmentFlag.AlignCenter
        if self.categories:
            return _category_data(self.categories[index.row()], index.column(), role)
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
        if role == _Role.BackgroundRole:
            return self._tint(row, column)
        return None

    def _tint(self, row: dict[str, Any], column: int) -> QColor | None:
        effect = row[f"dt_{self._period}"]
        if column == _EFFECT:
            return _effect_tint(effect)
        if column == _EVIDENCE and (
            row["unsupported_km2"] or (row["converted_km2"] and row[f"supported_{self._period}"] < 0.995)
        ):
            lacking = row["unsupported_km2"] or effect is None
            return _pale(palette.NO_EVIDENCE_COLOUR if lacking else palette.EXTRAPOLATED_COLOUR)
        return None

    def _texts(self, index: int) -> tuple[str, str, str, str, str]:
        row, name = self.outcome.rows[index], self.outcome.polygons[index].name
        effect, lower, upper = with_range(row, "dt", self._period)
        title = f"{name}\n{self._change(index)}" if name else self._change(index)
        area = _areas(row["converted_km2"], row["area_km2"])
        if effect is None:
            return title, area, "–", "–", tr("no evidence") if row["unsupported_km2"] or row["converted_km2"] else "–"
        support = f"{row[f'supported_{self._period}']:.0%}" if row["converted_km2"] else tr("no change")
        return title, area, degrees(effect), _ends(lower, upper), f"{support} *" if row["unsupported_km2"] else support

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


def _category_data(mean: Mean, column: int, role: int) -> Any:
    from ...core.models.verdicts import verdict_name

    if role == _Role.DisplayRole:
        name = tr("{name}\npolygons: {count:,}").format(name=mean.name, count=mean.polygons)
        numbers = "–" if mean.dt is None else degrees(mean.dt), _ends(mean.lower, mean.upper)
        return (name, _areas(mean.converted_km2, mean.area_km2), *numbers, verdict_name(mean.verdict))[column]
    if role == _Role.ToolTipRole:
        return f"<p>{html.escape(mean.name)}</p>"
    return _effect_tint(mean.dt) if role == _Role.BackgroundRole and column == _EFFECT else None


def _areas(converted: float, whole: float) -> str:
    return tr("{converted}\nof {area}").format(converted=area_text(converted), area=area_text(whole))


def _ends(lower: float | None, upper: float | None) -> str:
    if lower is None or upper is None:
        return "–"
    return tr("{lower} to\n{upper}").format(lower=degrees(lower), upper=degrees(upper))


def _effect_tint(effect: float | None) -> QColor | None:
    return _pale(palette.EFFECT_COLOURS[1 if effect < 0 else -2]) if effect else None


def _pale(name: str) -> QColor:
    colour = QColor(name)
    colour.setAlpha(70)
    return colour
