"""Which conversions a model has seen, how much of them, and where."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from .change import Change, Conversions
from .data import TrainingData

NO_EVIDENCE, EXTRAPOLATED, SUPPORTED = 0, 1, 2
LEAST_EVENTS = 5  # cells that must show a conversion
LEAST_AMOUNT = 0.002  # of a cell: less is rounding between grids
ZONES = 16  # along the grid's longer side
LEAST_ZONE = 8  # cells
NEARBY_STEPS = ((0, 2), (2, 0))  # the cells that one date compares, in rows and columns
CHUNK = 4_000_000  # values in one dense (cell, class, class) array
# Standard errors added beyond the evidence, as parts of the effect or of a typical effect.
AMOUNT_ERROR, PLACE_ERROR, UNSEEN_ERROR = 0.08, 0.05, 0.7


@dataclass(frozen=True)
class Support:
    """Tables by (from class, to class). One date treats the difference between nearby cells as a change."""

    events: np.ndarray  # cells that show the conversion
    event_rate: np.ndarray  # part of the cells in which one shrank and the other grew, or both occur nearby
    typical: np.ndarray  # the amount converted in a typical event, weighted by amount
    largest: np.ndarray  # the amount that at least LEAST_EVENTS cells reach
    largest_change: np.ndarray  # (class,): the same for a class's whole gain or loss
    places: np.ndarray  # (from, to, zone row, zone column): seen in or near the zone
    zone_size: int  # cells
    effect_scale: np.ndarray  # (period,): °C of a typical whole-cell conversion

    @property
    def seen(self) -> np.ndarray:
        return self.events >= LEAST_EVENTS

    @property
    def known(self) -> np.ndarray:
        """Conversions that get a number: seen in either direction, or no change at all."""
        return self.seen | self.seen.T | np.eye(len(self.events), dtype=bool)

    def levels(self, change: Change) -> np.ndarray:
        """NO_EVIDENCE, EXTRAPOLATED or SUPPORTED for each conversion."""
        _, old, new, _ = change.conversions
        beyond, elsewhere = self.extrapolation(change)
        within = self.seen[old, new] & (beyond == 0) & ~elsewhere
        level = np.where(within | (old == new), SUPPORTED, EXTRAPOLATED)
        return np.where(self.known[old, new], level, NO_EVIDENCE).astype("u1")

    def extrapolation(self, change: Change) -> tuple[np.ndarray, np.ndarray]:
        """For each conversion: the part of it beyond the amounts seen, and whether it was seen only elsewhere."""
        cell, old, new, amount = change.conversions
        classes = len(self.events)
        # Two polygons in one cell make one conversion.
        _, same = np.unique((cell.astype(np.int64) * classes + old) * classes + new, return_inverse=True)
        amount = np.bincount(same, amount)[same]
        largest = np.where(self.seen, self.largest, self.largest.T)[old, new]
        net = np.abs(change.after - change.before)
        limits = [(largest, amount), *((self.largest_change[side], net[cell, side]) for side in (old, new))]
        beyond = np.max([1 - (limit + 1e-4) / np.maximum(wanted, 1e-12) for limit, wanted in limits], 0).clip(0)
        zone = tuple(
            (position[cell] // self.zone_size).clip(0, count - 1)
            for position, count in zip((change.rows, change.columns), self.places.shape[2:])
        )
        elsewhere = ~(self.places[(old, new, *zone)] | self.places[(new, old, *zone)])
        return beyond * (old != new), elsewhere & (old != new)

    def extrapolation_error(self, change: Change, effect: np.ndarray, period: int) -> np.ndarray:
        """The standard error in °C that extrapolating adds to each cell's `effect`."""
        amount = change.conversions.amount
        beyond, elsewhere = self.extrapolation(change)
        per_unit = np.abs(effect) / np.maximum(change.per_cell(amount), 1e-12)
        # Far beyond the evidence, even a small estimate may hide an effect of the usual size.
        usual = change.per_cell(amount * beyond**10 * UNSEEN_ERROR) * self.effect_scale[period]
        own = change.per_cell(amount * np.hypot(AMOUNT_ERROR * beyond, PLACE_ERROR * elsewhere)) * per_unit
        return np.hypot(usual, own)

    def explain(self, rows: np.ndarray, columns: np.ndarray, before: np.ndarray, after: np.ndarray) -> Change:
        """The conversions behind a net change in shares (cell, class), using known ones wherever they suffice."""
        parts = [Conversions(*(np.zeros(0, kind) for kind in (np.intp, np.intp, np.intp, float)))]
        for start, loss, gain in _losses_and_gains(after.astype("f8") - before):
            flows = _proportional(loss, gain)
            doubtful = np.flatnonzero(flows[:, ~self.known].any(1))
            flows[doubtful] = _rerouted(loss[doubtful], gain[doubtful], self.known)
            cell, old, new = np.nonzero(flows > 1e-9)
            parts.append(Conversions(cell + start, old, new, flows[cell, old, new]))
        change = Change(rows, columns, before, Conversions(*map(np.concatenate, zip(*parts))))
        return replace(change, rounding=after - change.after)


def gather_support(data: TrainingData) -> Support:
    """The evidence in the cells that have a temperature. Its `effect_scale` is left at zero."""
    classes = len(data.legend)
    zone_size = max(LEAST_ZONE, -(-max(data.grid.height, data.grid.width) // ZONES))
    zones = (-(-data.grid.height // zone_size), -(-data.grid.width // zone_size))
    zone = data.predictors.rows // zone_size * zones[1] + data.predictors.columns // zone_size
    differences, zone = _differences(data, zone)
    events, total, squares, largest = np.zeros((4, classes, classes))
    places = np.zeros((classes, classes, zones[0] * zones[1]), bool)
    gains = np.maximum(differences, 0)
    gains /= np.maximum(gains.sum(1, keepdims=True), 1e-12)
    for old in range(classes):
        shrank = np.flatnonzero(differences[:, old] <= -LEAST_AMOUNT)
        flows = -differences[shrank, old, None] * gains[shrank]
        flows[flows < LEAST_AMOUNT] = 0
        cell, new = np.nonzero(flows)
        places[old, new, zone[shrank[cell]]] = True
        events[old] = np.bincount(new, minlength=classes)
        total[old], squares[old] = flows.sum(0, dtype="f8"), (flows**2).sum(0, dtype="f8")
        if len(flows) >= LEAST_EVENTS:
            largest[old] = np.partition(flows, -LEAST_EVENTS, axis=0)[-LEAST_EVENTS]
    places = ndimage.maximum_filter(places.reshape(classes, classes, *zones), (1, 1, 5, 5))
    if not data.two_dates:
        events, total, squares = ((table + table.T) / len(NEARBY_STEPS) / 2 for table in (events, total, squares))
        largest = np.maximum(largest, largest.T)
    typical = np.minimum(squares / np.maximum(total, 1e-12), largest)
    rank = min(LEAST_EVENTS, len(differences))
    largest_change = np.partition(np.abs(differences), -rank, axis=0)[-rank].astype("f8")
    events, scale = np.ceil(events).astype("i8"), np.zeros(len(data.observed.periods))
    return Support(events, _event_rate(data), typical, largest, largest_change, places, zone_size, scale)


def _differences(data: TrainingData, zone: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Differences in shares (pair, class), over time or between nearby cells, and the zone of each."""
    if data.predictors.change is not None:
        return data.predictors.change[data.observed.known], zone[data.observed.known]
    differences, zones = [], []
    height, width = zone.shape
    for down, right in NEARBY_STEPS:
        here, there = np.s_[: height - down, : width - right], np.s_[down:, right:]
        both = data.observed.known[here] & data.observed.known[there]
        differences.append(data.predictors.shares[there][both] - data.predictors.shares[here][both])
        zones.append(zone[here][both])
    return np.concatenate(differences), np.concatenate(zones)


def event_masks(shares: np.ndarray, change: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """(row, column, class): where a class shrank and where it grew or, for one date, twice where it occurs nearby."""
    if change is not None:
        return change < -1e-6, change > 1e-6
    nearby = ndimage.maximum_filter(shares > 1e-6, (3, 3, 1))
    return nearby, nearby


def _event_rate(data: TrainingData) -> np.ndarray:
    first, second = (mask[data.observed.known] for mask in event_masks(data.predictors.shares, data.predictors.change))
    rate = (first.T.astype("f4") @ second.astype("f4")).astype("f8") / len(first)
    np.fill_diagonal(rate, 0)
    return rate


def _losses_and_gains(difference: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    step = max(1, CHUNK // difference.shape[1] ** 2)
    for start in range(0, len(difference), step):
        chunk = difference[start : start + step]
        yield start, np.maximum(-chunk, 0), np.maximum(chunk, 0)


def _proportional(loss: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """(cell, from, to): each loss shared among the gains by their size."""
    return loss[:, :, None] * (gain / np.maximum(gain.sum(1, keepdims=True), 1e-30))[:, None, :]


def _rerouted(loss: np.ndarray, gain: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Flows with the same losses and gains that avoid unknown conversions as far as they can."""
    prior = np.where(known, 1.0, 1e-9)
    received = np.ones_like(gain)
    for _ in range(200):  # iterative proportional fitting
        given = loss / np.maximum(received @ prior.T, 1e-300)
        received = gain / np.maximum(given @ prior, 1e-300)
    flows = given[:, :, None] * known * received[:, None, :]
    flows *= np.minimum(1, loss / np.maximum(flows.sum(2), 1e-300))[:, :, None]
    rest = _proportional(np.maximum(loss - flows.sum(2), 0), np.maximum(gain - flows.sum(1), 0))
    return flows + np.where(rest > 1e-6, rest, 0)
