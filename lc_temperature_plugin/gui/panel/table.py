"""The table of each polygon's effect."""

from __future__ import annotations

import html
from typing import Any

from qgis.PyQt.QtCore import QAbstractTableModel, QModelIndex, Qt
from qgis.PyQt.QtGui import QColor

from ...core import palette
from ...core.scenarios.polygons import is_blank
from ...core.text import tr
from .live import Outcome

_Role = Qt.ItemDataRole
_NO_PARENT = QModelIndex()
_EFFECT, _SUPPORT = 1, 3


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
        return 4

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> str | None:
        if orientation != Qt.Orientation.Horizontal:
            return None
        title, tip = (
            (tr("Change"), tr("What the polygon converts.")),
            ("°C", tr("The mean effect over the polygon, with what spills over from the others.")),
            (tr("95% range"), tr("Where the expected effect lies, with 95% confidence.")),
            (
                tr("Support"),
                tr("The part of the converted land that is within the evidence. With *, some land was left out."),
            ),
        )[section]
        return {_Role.DisplayRole: title, _Role.ToolTipRole: tip}.get(role)

    def data(self, index: QModelIndex, role: int = _Role.DisplayRole) -> Any:
        row, column = self.outcome.rows[index.row()], index.column()
        if role == _Role.DisplayRole:
            return self._texts(index.row())[column]
        if role == _Role.ToolTipRole:
            areas = tr("{converted:,.2f} of {area:,.2f} km² converted.")
            tip = areas.format(converted=row["converted_km2"] or 0, area=row["area_km2"] or 0)
            lines = self.outcome.polygons[index.row()].label, tip, row["note"]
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
        elif column == _SUPPORT and (
            row["unsupported_km2"] or (row["converted_km2"] and row[f"supported_{self._period}"] < 0.995)
        ):
            lacking = row["unsupported_km2"] or effect is None
            colour = QColor(palette.NO_EVIDENCE_COLOUR if lacking else palette.EXTRAPOLATED_VEIL)
        else:
            return None
        colour.setAlpha(70)
        return colour

    def _texts(self, index: int) -> tuple[str, str, str, str]:
        row = self.outcome.rows[index]
        effect, lower, upper = (row[f"{name}_{self._period}"] for name in ("dt", "lower", "upper"))
        if effect is None:
            return (
                self._change(index),
                "–",
                "–",
                tr("no evidence") if row["unsupported_km2"] or row["converted_km2"] else "–",
            )
        supported = row[f"supported_{self._period}"]
        support = f"{supported:.0%}" if row["converted_km2"] else tr("no change")
        if row["unsupported_km2"]:
            support += " *"
        interval = tr("{lower} to {upper}").format(lower=_degrees(lower), upper=_degrees(upper))
        return self._change(index), _degrees(effect), interval, support

    def _change(self, index: int) -> str:
        polygon = self.outcome.polygons[index]
        old = tr("All") if is_blank(polygon.from_class) else polygon.from_class
        percent = "" if is_blank(polygon.percent) else str(polygon.percent).removesuffix(".0").rstrip("% ")
        return f"{old} → {polygon.to_class}" + ("" if percent in ("", "100") else f" ({percent}%)")


def _degrees(value: float) -> str:
    """Small effects keep two significant digits."""
    return (f"{value:+.2f}" if abs(value) >= 0.1 or value == 0 else f"{value:+.2g}").replace("-", "−", 1)
