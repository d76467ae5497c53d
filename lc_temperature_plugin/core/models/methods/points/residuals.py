"""The table of stations or stretches: what was measured, what was predicted without it, and what was left out."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ....rasters.grid import Grid
from .fit import PointFit
from .spots import Spots, Status, averaging

Row = dict[str, Any]
COLUMNS = {
    "station": str,
    "period": str,
    "status": str,
    "readings": int,
    "discarded": int,
    "measured": float,
    "predicted": float,
    "residual": float,
    "land_cover": float,
    "fold": int,
    "note": str,
}


def residual_rows(period: str, spots: Spots, place_of: np.ndarray, fit: PointFit, grid: Grid) -> Iterator[Row]:
    """With `COLUMNS`, and x and y on the map's `grid`. A route has a row for each stretch."""
    key = np.arange(len(place_of))
    if spots.mobile:
        key = np.where(place_of >= 0, place_of, len(fit.places) + key)
    _, first, row_of = np.unique(key, return_index=True, return_inverse=True)
    mean = averaging(row_of, np.maximum(spots.weights, 1e-9))
    x, y = grid.to_map(*(mean @ spots.cells).T)
    values, readings, discarded = (
        mean @ spots.values,
        *(np.bincount(row_of, each) for each in (spots.readings, spots.discarded)),
    )
    predicted, explained = fit.places.values - fit.errors, fit.explained
    for row, (spot, place) in enumerate(zip(first, place_of[first])):
        status = Status.OUTLIER if place >= 0 and fit.outliers[place] else spots.statuses[spot]
        found: Row = dict.fromkeys(COLUMNS) | {"x": float(x[row]), "y": float(y[row])}
        found |= {"station": spots.names[spot], "period": period, "status": status.value, "note": status.explanation}
        found |= {"readings": int(readings[row]), "discarded": int(discarded[row])}
        numbers = {"measured": values[row]}
        if place >= 0:
            numbers |= {"predicted": predicted[place], "residual": values[row] - predicted[place]}
            numbers["land_cover"], found["fold"] = explained[place], int(fit.folds[place]) + 1
        yield found | {name: round(float(value), 3) for name, value in numbers.items() if np.isfinite(value)}
