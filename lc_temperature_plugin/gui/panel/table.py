"""The table of each polygon's effect."""

from __future__ import annotations

import html
from typing import Any

from qgis.PyQt.QtCore import QAbstractTableModel, QModelIndex, Qt
from qgis.PyQt.QtGui import QColor

from ...core import palette
from ...core.areas import area_text
from ...core.scenarios.columns import with_range
from ...core.text import degrees, tr
from .live import Outcome

_Role = Qt.ItemDataRole
_NO_PARENT = QModelIndex()
_EFFECT, _EVIDENCE = 2, 4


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
