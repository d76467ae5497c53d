"""Which readings are of the same station."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse, spatial
from scipy.sparse import csgraph

from ....climate.readings.load import Readings
from ....climate.readings.table import Labels
from .spots import averaging

SAME_SITE = 30.0  # m: a GPS wanders so far
WANDER_STEP, LEAST_WANDERING = 6.0, 4  # m of the squares that a wandering GPS fills, and how many positions show one


class Network(NamedTuple):
    codes: np.ndarray  # (reading,): its station
    names: list[str]
    cells: np.ndarray  # (station, 2)
    groups: Labels | None  # of the readings, unless they only name the stations


def identify(readings: Readings, cell_size: np.ndarray) -> Network:
    """Stations in the order of their positions. One that was moved counts as two."""
    (at, cells), groups = readings.positions, readings.groups
    used, position = np.bincount(at, minlength=len(cells)) > 0, np.zeros(len(cells), "i4")
    distinct, same = np.unique(cells[used], axis=0, return_inverse=True)
    position[used] = same.ravel()
    labels = readings.stations or groups or Labels(np.zeros(len(at), "i4"), [""])
    pairs, codes = np.unique(labels.codes.astype("i8") * len(distinct) + position[at], return_inverse=True)
    label, place = np.divmod(pairs, len(distinct))
    metres = distinct[place] * cell_size
    starts = np.flatnonzero(np.diff(label, prepend=-1))
    middles = np.array([np.median(part, 0) for part in np.split(metres, starts[1:])])
    near = np.hypot(*(metres - middles[label]).T) < SAME_SITE
    # Labels name stations if most of them keep to one site.
    named = bool(readings.stations) or (len(starts) > 1 and np.mean(np.minimum.reduceat(near, starts)) > 0.5)
    sites = np.where(near[:, None], middles[label], metres) if named else _settled(distinct * cell_size)[place]
    keys = np.column_stack([sites / cell_size, label * named])
    stations, station = np.unique(keys, axis=0, return_inverse=True)
    names = [labels.cells[int(code)] if named else f"#{number}" for number, code in enumerate(stations[:, 2], 1)]
    codes = station.ravel()[codes]
    if readings.titles and not named:
        title = np.zeros(len(names), int)
        title[codes] = readings.titles.codes
        if (title[codes] == readings.titles.codes).mean() > 0.9:  # or else it numbers the readings
            names = [readings.titles.cells[code] or name for code, name in zip(title, names)]
    return Network(codes, names, stations[:, :2], groups if readings.stations or not named else None)


def _settled(metres: np.ndarray) -> np.ndarray:
    """Distinct positions, with each small cloud of them moved to its middle."""
    squares, square = np.unique(metres // WANDER_STEP @ [1, 1j], return_inverse=True)
    pairs = spatial.cKDTree(np.column_stack([squares.real, squares.imag])).query_pairs(3, output_type="ndarray")
    links = sparse.csr_matrix((np.ones(len(pairs)), tuple(pairs.T)), (len(squares),) * 2)
    cloud = csgraph.connected_components(links, directed=False)[1][square]
    mean = averaging(cloud, np.ones(len(cloud)))
    middles = (mean @ metres)[cloud]
    small = mean @ np.hypot(*(metres - middles).T) < SAME_SITE / 2
    return np.where((small & (np.bincount(cloud) >= LEAST_WANDERING))[cloud, None], middles, metres)


def has_many_readings(readings: Readings, cell_size: np.ndarray) -> bool:
    """Whether the usual station has different readings, and not one mean or its copies."""
    station = identify(readings, cell_size).codes
    distinct = np.unique(station + 1j * readings.values).real.astype(int)
    return bool(np.median(np.bincount(distinct)) > 1)
