"""The table of what each polygon does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..models.response import half_width
from .notes import polygon_notes
from .overlay import Overlay
from .totals import Ledger, lacks_weights

Row = dict[str, Any]


def with_bounds(estimate: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The value, and its lower and upper bound; NaN where it is not `given`."""
    value, width = estimate[0], half_width(estimate)
    return np.where(given, [value, value - width, value + width], np.nan)


def bounded_names(measure: str, period: str) -> tuple[str, str, str]:
    """The columns of a measure's value and bounds."""
    prefix = "" if measure == "dt" else measure + "_"
    return f"{measure}_{period}", f"{prefix}lower_{period}", f"{prefix}upper_{period}"


def as_rows(columns: Mapping[str, Sequence[Any] | np.ndarray]) -> list[Row]:
    """Plain Python values, with None for NaN."""
    lists = (values.tolist() if isinstance(values, np.ndarray) else values for values in columns.values())
    return [{name: None if value != value else value for name, value in zip(columns, row)} for row in zip(*lists)]


def column_types(rows: Sequence[Row]) -> dict[str, type]:
    """str, int or float for each column. A column that is all None is a measure."""
    return {name: next((type(row[name]) for row in rows if row[name] is not None), float) for name in rows[0]}


def area_columns(overlay: Overlay, whole: bool = False) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The areas of each polygon or of the `whole` plan, and where an effect can be given."""
    area = np.bincount(overlay.pieces.polygon, overlay.pieces.area, overlay.polygon_count)
    parts = [
        overlay.per_polygon(overlay.converted * kind) for kind in (overlay.known, ~overlay.known, overlay.supported)
    ]
    areas = np.array([area, *parts], float)
    area, converted, unsupported, supported = areas.sum(1, keepdims=True) if whole else areas
    given = (area > 0) & ((converted > 0) | (unsupported == 0))
    supported = np.where(converted > 0, supported / np.maximum(converted, 1e-300), given)
    return {"area_km2": area, "converted_km2": converted, "unsupported_km2": unsupported, "supported": supported}, given


def summary_rows(overlay: Overlay, sums: Mapping[str, Ledger], whole: bool = False) -> list[Row]:
    """A row for each polygon, or one without a note for the `whole` plan.

    `sums` are by measure. That of "dt" is the whole overlay's effect summed over each polygon's km².
    """
    areas, given = area_columns(overlay, whole)
    supported = areas.pop("supported")
    columns: dict[str, Any] = dict(areas)
    for measure, ledger in sums.items():
        for period, estimate in zip(overlay.model.periods, ledger.estimates):
            estimate = estimate.sum(1, keepdims=True) if whole else estimate
            divisor = np.maximum(areas["area_km2"], 1e-300) if measure == "dt" else 1
            columns.update(zip(bounded_names(measure, period), with_bounds(estimate / divisor, given)))
    notes = [""] if whole else polygon_notes(overlay, lacks_weights(sums))
    return as_rows({**columns, "supported": supported, "note": notes})
