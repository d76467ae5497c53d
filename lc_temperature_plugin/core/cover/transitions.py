"""What turned into what: the table of areas, and the map of each cell's main change."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..outputs import PathLike
from ..rasters.access import RasterWriter, create_raster
from ..rasters.georeference import CRS_TAG
from ..rasters.grid import Grid, Window
from ..text import tr
from .legend import Legend, default_colour
from .shares import Classified

NO_CHANGE, NO_DATA = 0, 65535


class Transition(NamedTuple):
    from_code: int
    to_code: int
    from_class: str
    to_class: str
    area_km2: float
    map_value: int  # in the map of main changes


def pair_areas(land: Classified, count: int) -> np.ndarray:
    """km² by (earlier class, later class)."""
    by_kind = land.areas.T @ np.ones(land.areas.shape[0])
    return np.bincount(land.classes[0] * count + land.classes[1], by_kind, count**2).reshape(count, count)


def transition_table(legend: Legend, areas: np.ndarray) -> list[Transition]:
    """Every pair that occurs, land that stayed included."""
    rows = []
    for old_index, new_index in np.argwhere(areas > 0).tolist():
        old, new = legend.classes[old_index], legend.classes[new_index]
        value = NO_CHANGE if old_index == new_index else old_index * len(legend) + new_index
        area = float(f"{areas[old_index, new_index]:.8g}")  # further digits are rounding
        rows.append(Transition(old.codes[0], new.codes[0], old.name, new.name, area, value))
    return rows


def main_changes(land: Classified, tile: Window, count: int, missing: np.ndarray) -> np.ndarray:
    """The map value of the conversion that covers most of each cell."""
    old_index, new_index = land.classes
    moved = np.flatnonzero(old_index != new_index)
    pair_of = sparse.csr_matrix(
        (np.ones(len(moved)), (moved, (old_index * count + new_index)[moved])), (len(old_index), count**2)
    )
    by_pair = land.areas @ pair_of
    values = np.full(missing.size, NO_CHANGE, "u2")
    if by_pair.nnz:
        changed = np.flatnonzero(sizes := np.diff(by_pair.indptr))
        most = np.maximum.reduceat(by_pair.data, by_pair.indptr[changed])
        # Of equal ones, the lowest value.
        main = np.where(by_pair.data >= np.repeat(most * (1 - 1e-6), sizes[changed]), by_pair.indices, NO_DATA)
        values[changed] = np.minimum.reduceat(main, by_pair.indptr[changed])
    return np.where(missing, np.uint16(NO_DATA), values.reshape(tile.height, tile.width))


class TransitionMap:
    def __init__(self, raster: RasterWriter) -> None:
        self.raster = raster
        self.cells = np.zeros(NO_DATA + 1, int)  # by value

    def write(self, values: np.ndarray, tile: Window) -> None:
        self.raster.write(values[None], tile.row, tile.column)
        self.cells += np.bincount(values.ravel(), minlength=len(self.cells))


@contextmanager
def create_transition_map(path: PathLike, grid: Grid, legend: Legend) -> Iterator[TransitionMap]:
    """Its metadata `CLASSES` lists the values that occur with their names and colours, the commonest first."""
    with create_raster(path, grid, [tr("Main change")], {CRS_TAG: grid.wkt}, dtype="u2", nodata=NO_DATA) as raster:
        written = TransitionMap(raster)
        yield written
        values = np.flatnonzero(written.cells[1:NO_DATA]) + 1
        classes = [[NO_CHANGE, tr("No change"), "#f2f2f2"]]
        for rank, value in enumerate(values[np.argsort(-written.cells[values], kind="stable")].tolist()):
            old_index, new_index = divmod(value, len(legend))
            classes.append([value, f"{legend.names[old_index]} → {legend.names[new_index]}", default_colour(rank + 1)])
        raster.dataset.SetMetadataItem("CLASSES", json.dumps(classes))
