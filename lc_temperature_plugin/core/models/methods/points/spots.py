"""Readings reduced to one mean for each spot, and spots pooled into the places that the fit learns from."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy

from ....text import tr
from ...scores import FOLDS
from . import tuning

MAD_TO_DEVIATION = 1.4826  # for normal values
DENSE = 100.0  # m to the nearest place
STRETCH = 40.0  # m of a route that are one place, at least
NEIGHBOURS = 250.0  # m: stations this close are held out together, or one would give the other away
MOST_GROUPS = 60  # of neighbouring stations


@dataclass(frozen=True)
class Places:
    """One period's mean temperature at stations, or on short stretches of a route."""

    values: np.ndarray  # (place,) °C
    positions: np.ndarray  # (place, 2) m
    shares: np.ndarray  # (place, reach, class): the land cover under each bell
    reaches: np.ndarray  # (reach,) m
    variances: np.ndarray  # (place,): of each one's own error, 1 being usual
    levels: np.ndarray  # (place, level): its part in each unknown level or drift
    covariates: np.ndarray  # (place, covariate)
    groups: np.ndarray  # (place,): those of one group are held out together
    membership: np.ndarray | None = None  # (place, ride or group): its part in those that share errors
    mobile: bool = False

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def columns(self) -> np.ndarray:
        """(place, reach × class + 1): the shares and then the temperature, centred."""
        columns = np.column_stack([self.shares.reshape(len(self), -1), self.values])
        return columns - columns.mean(0)

    @cached_property
    def distances(self) -> np.ndarray:
        return np.hypot(*(along[:, None] - along for along in self.positions.T))

    @cached_property
    def dense(self) -> bool:
        """Whether neighbours are so near that they share errors, as along a ride."""
        return self.mobile or bool(np.median(np.partition(self.distances, 1)[:, 1]) < DENSE)


def robust_deviation(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    """The standard deviation of normal values, from the median distance to their median. NaN is left out."""
    return MAD_TO_DEVIATION * np.nanmedian(np.abs(values - np.nanmedian(values, axis, keepdims=True)), axis)


class Status(str, Enum):
    """The values are stored in RESIDUALS, and never translated."""

    USED = "used"
    STUCK = "stuck"
    WILD = "wild"
    SUN_HEATED = "sun-heated"
    DRIFTING = "drifting"
    OUTLIER = "outlier"
    OFF_MAP = "off the map"
    NO_COVARIATE = "no covariate"
    UNMATCHED = "unmatched"
    OTHER_HOURS = "other hours"

    @property
    def explanation(self) -> str:
        return {
            Status.USED: "",
            Status.STUCK: tr("Stuck: its value stays the same while the others change."),
            Status.WILD: tr("Wild: its readings do not follow the others'."),
            Status.SUN_HEATED: tr("Sun-heated: it is far warmer by day than its nights explain."),
            Status.DRIFTING: tr("Drifting: it moves away from the others as time passes."),
            Status.OUTLIER: tr("Outlier: it is far from what the land and the other stations predict."),
            Status.OFF_MAP: tr("The map shows no land around it."),
            Status.NO_COVARIATE: tr("A covariate has no value there."),
            Status.UNMATCHED: tr("It has no reading in this period at a time when another station has one."),
            Status.OTHER_HOURS: tr("It measured at other hours than the rest. Set HOURS to those that all share."),
        }[self]


class Track(NamedTuple):
    """The sound readings of all rides, in the order ridden."""

    spots: np.ndarray  # (reading,)
    weights: np.ndarray  # (reading,)
    starts: np.ndarray  # (ride,): its first reading
    steps: np.ndarray  # (ride,): the usual metres from one reading to the next


@dataclass(frozen=True)
class Spots:
    """One period's stations, or the spots that its rides passed."""

    names: list[str]
    cells: np.ndarray  # (spot, 2): fractional rows and columns on the map's grid
    values: np.ndarray  # °C
    weights: np.ndarray
    readings: np.ndarray  # how many count
    discarded: np.ndarray  # how many were stuck or wild
    statuses: list[Status]
    levels: sparse.csr_matrix  # (spot, level): see `Places`
    membership: sparse.csr_matrix | None = None
    groups: np.ndarray | None = None  # that are to be held out together
    track: Track | None = None
    notes: list[str] = field(default_factory=list)
    extremes: dict[str, np.ndarray] = field(default_factory=dict)  # see `Diary.extremes`

    @property
    def mobile(self) -> bool:
        return self.track is not None


class Pooled(NamedTuple):
    places: Places
    place_of: np.ndarray  # (spot,): -1 for those left out


def indicator(codes: np.ndarray, count: int = 0, values: np.ndarray | float = 1.0) -> sparse.csr_matrix:
    """(entry, code), with one value in each row."""
    entries = np.broadcast_to(values, codes.shape), (np.arange(len(codes)), codes)
    return sparse.csr_matrix(entries, (len(codes), count or codes.max() + 1))


def averaging(codes: np.ndarray, weights: np.ndarray) -> sparse.csr_matrix:
    """(code, entry): takes the weighted mean of each code's entries."""
    return indicator(codes, values=weights / np.bincount(codes, weights)[codes]).T.tocsr()


def squares(metres: np.ndarray, side: float, most: int) -> np.ndarray:
    """Each position's square, of `side` or as much larger as it takes to need no more than `most`."""
    while True:
        row, column = ((metres - metres.min(0)) / side + 0.01).astype("i8").T
        found, codes = np.unique(row * (column.max() + 1) + column, return_inverse=True)
        if len(found) <= most:
            return codes
        side *= 1.15


def pool(spots: Spots, used: np.ndarray, metres: np.ndarray, shares: np.ndarray, covariates: np.ndarray) -> Pooled:
    """The arrays are by spot. Land cover is averaged as the temperatures are, so pooling biases nothing."""
    chosen, weights = np.flatnonzero(used), spots.weights[used]
    pooled = spots.mobile or len(chosen) > tuning.MOST_PLACES
    codes = squares(metres[used], STRETCH, tuning.MOST_PLACES) if pooled else np.arange(len(chosen))
    mean, totals = averaging(codes, weights), np.bincount(codes, weights)
    positions, first = mean @ metres[used], chosen[np.unique(codes, return_index=True)[1]]
    given = None if spots.groups is None else np.unique(spots.groups[first], return_inverse=True)[1]
    places = Places(
        values=mean @ spots.values[used],
        positions=positions,
        shares=(mean @ shares[used].reshape(len(chosen), -1)).reshape(-1, *shares.shape[1:]),
        reaches=tuning.REACHES,
        # A route's own peculiarities do not average out over its rides.
        variances=(np.median(totals) / totals) ** (0.5 if spots.mobile else 1),
        levels=(mean @ spots.levels[chosen]).toarray(),
        covariates=mean @ covariates[used],
        groups=held_out_together(positions, given, spots.mobile),
        membership=None if spots.membership is None else (mean @ spots.membership[chosen]).toarray(),
        mobile=spots.mobile,
    )
    place_of = np.full(len(used), -1)
    place_of[used] = codes
    return Pooled(places, place_of)


def held_out_together(positions: np.ndarray, given: np.ndarray | None = None, mobile: bool = False) -> np.ndarray:
    """The `given` groups or routes if there is one for each fold; or else parts of the routes, or neighbours."""
    if given is not None and (mobile or given.max() >= FOLDS - 1):
        groups = given.copy()
    elif len(positions) < 2:
        return np.zeros(len(positions), int)
    else:
        tree = hierarchy.linkage(positions, "complete")
        cuts = hierarchy.fcluster(tree, NEIGHBOURS, "distance"), hierarchy.fcluster(tree, MOST_GROUPS, "maxclust")
        groups = min(cuts, key=np.max) - 1
    while groups.max() < min(FOLDS, len(groups)) - 1:
        largest = np.flatnonzero(groups == np.bincount(groups).argmax())
        along = positions[largest, np.ptp(positions[largest], axis=0).argmax()]
        groups[largest[np.argsort(along, kind="stable")[: len(largest) // 2]]] = groups.max() + 1
    return groups
