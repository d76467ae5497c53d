"""Traverses: readings along rides, each with its own level and drift, and the delay of a moving sensor."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal, sparse
from scipy.sparse import csgraph

from ....algebra import one_thread_for_algebra
from ....climate.readings.load import Readings
from ....climate.readings.times import HOUR
from ....errors import UserError
from ....progress import Progress
from ....text import tr
from .prior import Covariances, Prior
from .screening import runs_of
from .spots import Places, Pooled, Spots, Status, Track, averaging, indicator, robust_deviation, squares
from .stations import SAME_SITE

PAUSE = HOUR / 3  # a longer one starts a new ride
LEAST_READINGS = 15  # of a ride
# Readings form a ride if a step between them is short: in metres, and as a part of the ride's size.
LONGEST_STEP, STEP_PART = 500.0, 0.25
LONGEST_BARE_STEP = 60.0  # m, in a table with neither times nor groups
JUMP = (10, 200.0)  # times the usual step, and the least m, from one ride's end to the next one's start
LEAST_MOVING = 0.1  # of a ride's readings are at a place of their own
DRIFT_DEGREE = 2  # of a ride's polynomial in time: evenings cool ever more slowly
SPOT, MOST_SPOTS = 10.0, 6000  # m along a spot, at least; each costs a look at the map
SAME_ROUTE, ROUTE_SQUARE = 0.5, 100.0  # rides that share this part of the shorter one's squares, of so many metres
SPIKE, SPIKE_WINDOW = (6.0, 1.0), 9  # robust deviations and least °C from the median of so many readings
STUCK_METRES = 1500.0  # over which air is never exactly alike
WILD = (4.0, 0.3)  # times the usual ride's scatter from one reading to the next, and the least °C
LAGS = 10.0 * 2 ** (np.arange(15) / 2)  # m of riding, up to the 1,280 of a slow logger on a car
SHIFTS = np.outer([1, -1], 40.0 * 1.3 ** np.arange(12)).ravel()  # m, up to 700: a minute or two between two clocks
LEAST_GAIN = 6.0  # log evidence. The best of so many reaches 3 by chance in a quarter of campaigns without an effect.


class Rides(NamedTuple):
    order: np.ndarray  # the readings, ride by ride and in the order of time
    starts: np.ndarray  # (ride,): where each begins in that order


def find_rides(readings: Readings, cell_size: np.ndarray) -> Rides | None:
    """None if the readings are those of stations."""
    (at, cells), count = readings.positions, len(readings.values)
    labels = readings.sensors
    group = labels.codes if labels else np.zeros(count, "i4")
    if len(cells) * (group.max() + 1) < LEAST_MOVING * count:
        return None
    instants = readings.times.instants[readings.moments] if readings.times else np.zeros(count)
    order = np.lexsort((instants, group))
    timed = readings.times and (readings.times.dated or readings.times.clocked)
    waits, metres = np.diff(instants[order]), cells[at[order]] * cell_size
    steps = np.hypot(*np.diff(metres, axis=0).T)
    if len(steps) < LEAST_READINGS:
        return None
    new = (np.diff(group[order]) != 0) | (waits > (max(PAUSE, 10 * np.median(waits)) if timed else np.inf))
    clocked = bool(readings.times and readings.times.clocked)
    if not clocked:
        new |= _jumps(steps, readings.values[order])
    starts = np.flatnonzero(np.append(True, new))
    ride = np.append(0, new.cumsum())
    mean = averaging(ride, np.ones(count))
    sizes = np.sqrt(mean @ ((metres - (mean @ metres)[ride]) ** 2).sum(1))
    moved = (steps > 0) & ~new
    # What has a name and moves as time passes is a ride, however far apart its readings are.
    evident = bool(labels) & clocked & (waits > 0) & (sizes[ride[1:]] > 3 * SAME_SITE)
    longest = LONGEST_STEP if labels or readings.times else LONGEST_BARE_STEP
    along = moved & (evident | (steps < np.minimum(STEP_PART * sizes[ride[1:]], longest)))
    if along.sum() <= max(0.75 * moved.sum(), LEAST_MOVING * count):
        return None
    # A network whose loggers stand in a row, and are read together, is no ride.
    together = np.median(runs_of(instants[order])[1]) >= np.median(np.diff(starts, append=count))
    revisited = len(cells) <= count / 2
    fixed = revisited and len(starts) > 2 * len(labels.cells) if labels else clocked or revisited
    return None if readings.times and together and fixed else Rides(order, starts)


def _jumps(steps: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Without a clock, only a leap in position or a lasting one in temperature shows where a ride ends."""
    changes = np.abs(np.diff(ndimage.median_filter(values, SPIKE_WINDOW, mode="mirror")))
    far = steps > max(JUMP[0] * np.median(steps), JUMP[1])
    return far | (changes > max(SPIKE[0] * float(robust_deviation(np.diff(values))), SPIKE[1]))


class _Ride(NamedTuple):
    name: str
    readings: np.ndarray
    sound: np.ndarray  # for each of them
    scatter: float
    status: Status


def _screened(readings: Readings, own: np.ndarray, cell_size: np.ndarray) -> _Ride:
    labels, values = readings.sensors, readings.values[own]
    metres = readings.positions.cells[readings.positions.codes[own]] * cell_size
    starts, lengths = runs_of(values)
    spans = np.hypot(*(np.maximum.reduceat(metres, starts) - np.minimum.reduceat(metres, starts)).T)
    stuck = np.repeat((spans > STUCK_METRES) | (lengths > len(own) / 2), lengths)
    departures = values - ndimage.median_filter(values, SPIKE_WINDOW, mode="mirror")
    scatter = float(robust_deviation(np.diff(values, prepend=values[0]))) / 2**0.5
    sound = ~stuck & (np.abs(departures) <= max(SPIKE[0] * scatter, SPIKE[1]))
    status = Status.UNMATCHED if len(own) < LEAST_READINGS else Status.STUCK if stuck.mean() > 0.5 else Status.USED
    return _Ride(labels.cells[labels.codes[own[0]]] if labels else "", own, sound, scatter, status)


def ride_spots(readings: Readings, rides: Rides, cell_size: np.ndarray) -> dict[str, Spots]:
    """By period. A ride that is left out becomes one spot, at its start."""
    screened = [_screened(readings, own, cell_size) for own in np.split(rides.order, rides.starts[1:])]
    limit = max(WILD[0] * np.median([ride.scatter for ride in screened]), WILD[1])
    screened = [
        ride._replace(name=ride.name or f"#{number}", status=Status.WILD if ride.scatter > limit else ride.status)
        for number, ride in enumerate(screened, 1)
    ]
    found = {}
    for name, chosen in readings.periods.items():
        taken = [(ride, chosen[readings.moments[ride.readings]]) for ride in screened]
        cut = [ride._replace(readings=ride.readings[own], sound=ride.sound[own]) for ride, own in taken if own.any()]
        found[name] = _spots(readings, cut, cell_size)
    return found


def _spots(readings: Readings, rides: list[_Ride], cell_size: np.ndarray) -> Spots:
    good = [ride for ride in rides if ride.status is Status.USED and ride.sound.sum() >= LEAST_READINGS]
    bad = [ride for ride in rides if ride.status in (Status.STUCK, Status.WILD)]
    if not good:
        message = tr("No ride has {least} sound readings in the period. Check GROUP_FIELD, HOURS and MONTHS.")
        raise UserError(message.format(least=LEAST_READINGS))
    rows, sound = (np.concatenate(each) for each in zip(*((ride.readings, ride.sound) for ride in good)))
    ride = np.repeat(np.arange(len(good)), [len(each.readings) for each in good])[sound]
    phase = np.concatenate([_phases(readings, each.readings) for each in good])[sound]
    cells, values = readings.positions.cells[readings.positions.codes[rows]], readings.values[rows[sound]]
    metres, starts = cells[sound] * cell_size, runs_of(ride)[0]
    spot = squares(metres, SPOT, MOST_SPOTS)
    # Each ride counts once in a spot, however long it waited there.
    _, visit, waited = np.unique(spot * len(good) + ride, return_inverse=True, return_counts=True)
    weights = 1 / waited[visit]
    mean, levels = averaging(spot, weights), averaging(ride, weights) @ values
    drift = [mean @ indicator(ride, values=phase**power) for power in range(DRIFT_DEGREE + 1)]
    routes = _routes(ride, squares(metres, ROUTE_SQUARE, len(ride)))
    commonest = np.asarray((drift[0] @ indicator(routes)).argmax(1)).ravel()
    first = np.unique(routes, return_index=True)[1]
    previous = np.maximum(sound.cumsum() - 1, 0)
    lone = readings.positions.cells[readings.positions.codes[[each.readings[0] for each in bad]]].reshape(-1, 2)

    def padded(values: np.ndarray, fill: float = 0) -> np.ndarray:
        return np.append(values, np.full(len(bad), fill, values.dtype))

    def stacked(matrix: sparse.spmatrix) -> sparse.csr_matrix:
        return sparse.vstack([matrix, sparse.csr_matrix((len(bad), matrix.shape[1]))], "csr")

    steps = [np.hypot(*np.diff(each, axis=0).T).mean() for each in np.split(metres, starts[1:])]
    note = tr("The readings are taken as a traverse (rides: {rides}, routes: {routes}). Each ride has its own drift.")
    return Spots(
        names=[good[first[route]].name for route in commonest] + [each.name for each in bad],
        cells=np.vstack([mean @ cells[sound], lone]),
        values=padded(mean @ (values - levels[ride]) + levels.mean(), np.nan),
        weights=padded(np.bincount(spot, weights)),
        readings=padded(np.bincount(spot)),
        discarded=np.append(np.bincount(spot[previous], ~sound), [len(each.readings) for each in bad]).astype(int),
        statuses=[Status.USED] * len(commonest) + [each.status for each in bad],
        levels=stacked(sparse.hstack(drift)),
        membership=stacked(drift[0]),
        groups=padded(commonest),
        track=Track(spot, weights, starts, np.array(steps)),
        notes=[note.format(rides=len(good), routes=len(first))],
    )


def _phases(readings: Readings, own: np.ndarray) -> np.ndarray:
    """From -1 at a ride's start to 1 at its end: by the time or, without one, by the order of the rows."""
    instants = readings.times.instants[readings.moments[own]] if readings.times else np.zeros(1)
    along = instants if len(np.unique(instants)) >= LEAST_READINGS else np.arange(len(own))
    return 2 * (along - along[0]) / (along[-1] - along[0]) - 1


def _routes(ride: np.ndarray, square: np.ndarray) -> np.ndarray:
    """Each ride's route."""
    visited = ((indicator(ride).T @ indicator(square)) > 0).astype("f4")
    shared = (visited @ visited.T).toarray()
    shorter = np.minimum.outer(shared.diagonal(), shared.diagonal())
    return csgraph.connected_components(sparse.csr_matrix(shared > SAME_ROUTE * shorter), directed=False)[1]


class Delay(NamedTuple):
    """In metres of riding."""

    lag: float = 0  # of a first-order filter
    shift: float = 0  # by which the readings are of earlier places, as when the logger's clock is ahead of the GPS's

    def notes(self, period: str) -> list[str]:
        lag = tr("The sensor lags by about {metres:.0f} m of the ride ({period}). That was allowed for.")
        if self.lag == LAGS[-1]:
            lag = tr("The sensor lags by {metres:.0f} m of the ride or more ({period}). Effects may be too small.")
        shift = tr(
            "The readings fit the land about {metres:.0f} m along the ride from their positions ({period}). That was "
            "allowed for, but check the logger's clock against the GPS's."
        )
        return [text.format(metres=abs(metres), period=period) for text, metres in zip((lag, shift), self) if metres]


@one_thread_for_algebra()
def with_delay(
    pooled: Pooled, track: Track, shares: np.ndarray, prior: Prior, progress: Progress
) -> tuple[Places, Delay]:
    """Places with the land cover as the sensor felt it, and its likeliest delay. `shares` are by spot."""
    places, none = pooled.places, np.zeros(len(pooled.places), bool)
    covariances = Covariances(places, none)
    setting = next(iter(covariances.likely(prior, progress)))

    def delayed(delay: Delay) -> Places:
        return replace(places, shares=_delayed(pooled, track, shares, delay)) if any(delay) else places

    @cache
    def score(delay: Delay) -> float:
        progress.check()
        return covariances.pilot(setting, prior, delayed(delay).columns)[0] - LEAST_GAIN * np.count_nonzero(delay)

    best = max([Delay(), *map(Delay, LAGS), *(Delay(0, shift) for shift in SHIFTS)], key=score)
    if any(best):  # each can pass for a part of the other
        best = max((best._replace(lag=lag) for lag in (0, *LAGS)), key=score)
        best = max((best._replace(shift=shift) for shift in (0, *SHIFTS)), key=score)
    return delayed(best), best


def _delayed(pooled: Pooled, track: Track, shares: np.ndarray, delay: Delay) -> np.ndarray:
    """(place, reach, class): each ride's shares, shifted and filtered, and then averaged as its readings are."""
    place, flat = pooled.place_of[track.spots], shares.reshape(len(shares), -1)
    weights = np.where(place >= 0, track.weights, 0)
    mean = averaging(place.clip(0), weights).tocsc()
    total = np.zeros((len(pooled.places), flat.shape[1]))
    for start, end, step in zip(track.starts, [*track.starts[1:], len(place)], track.steps):
        felt = (np.arange(start, end) - round(delay.shift / max(step, 1e-3))).clip(start, end - 1)
        kept, passed = delay.lag / (delay.lag + step + 1e-9), flat[track.spots[felt]]
        total += mean[:, start:end] @ signal.lfilter([1 - kept], [1, -kept], passed, 0, kept * passed[:1])[0]
    return total.reshape(pooled.places.shares.shape)
