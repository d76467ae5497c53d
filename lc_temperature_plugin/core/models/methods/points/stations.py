"""Each station's mean, free of each time's own level, so that gaps do not pass for land cover."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse, spatial
from scipy.sparse import csgraph

from ....climate.readings.load import Readings
from ....climate.readings.times import DAY, HOUR, Times
from ....errors import UserError
from ....tables.columns import Labels
from ....text import tr
from . import tuning
from .days import Diary, whole_period, with_hottest
from .indoors import ask_about_indoor_days, blank_indoors
from .screening import LEAST_READINGS, empty_means_nan, screen
from .spots import DENSE, Spots, Status, averaging, indicator

SAME_SITE = 30.0  # m: a GPS wanders so far
WANDER_STEP, LEAST_WANDERING = 6.0, 4  # m of the squares that a wandering GPS fills, and how many positions show one
LEAST_INTENSITY = 0.1  # so that a station that saw only such times keeps a finite mean
MOST_ROUNDS, SETTLED = 20, 0.002  # of fitting the intensities and the stations in turn, until they move so many °C
MOST_LEAN = 0.3  # on a clock face of radius 1: as for a station that lacks six hours in a row
HARMLESS = 0.1  # °C by which such hours may move a station's mean: less than its site's own error
LEAST_WITNESSES = 5  # stations with the usual hours, to show that
_CLOCK = np.exp(2j * np.pi * np.arange(24) / 24)
SLOTS = (600, 1800, 3600)  # seconds within which readings count as simultaneous: the first that lets most be compared
MOST_STATIONS, MOST_ENTRIES = 5000, 30_000_000  # of the table (station, time)
MANY_PLACES = 300  # with one reading each: even a short ride has more, and few networks do
LARGE_GROUP = 10  # stations, from which a group's own level is left wholly to the data


class StationNetwork(NamedTuple):
    codes: np.ndarray  # (reading,): its station
    names: list[str]
    cells: np.ndarray  # (station, 2)
    groups: Labels | None  # of the readings, unless they only name the stations


def identify(readings: Readings, cell_size: np.ndarray) -> StationNetwork:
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
    return StationNetwork(codes, names, stations[:, :2], groups if readings.stations or not named else None)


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


@empty_means_nan()
def station_means(table: np.ndarray, sound: np.ndarray, days: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each station's mean, its standard error, and the part of the network that it is in, from (station, time).

    A reading is its time's level, plus its station's offset times the time's intensity. Without gaps, that gives plain
    means. Parts that never measure at the same time have levels of their own. -1 is no part.
    """
    present = np.isfinite(table) & sound[:, None]
    present &= present.sum(0) > 1
    linked, sizes, filled = present.any(1), present.sum(0), np.where(present, table, 0)
    parts, offsets, intensity = np.full(len(table), -1), np.zeros(len(table)), np.ones(table.shape[1])
    if table.shape[1] == 1:
        parts[linked], offsets = 0, filled[:, 0] - filled.sum() / max(sizes[0], 1)
    elif linked.any():
        links = sparse.bmat([[None, sparse.csr_matrix(present)], [sparse.csr_matrix(present.shape[::-1]), None]])
        of_stations, of_times = np.split(csgraph.connected_components(links, directed=False)[1], [len(table)])
        parts[linked] = np.unique(of_stations[linked], return_inverse=True)[1]
        offsets, intensity = _offsets(present, filled, of_times)
    level = (filled.sum(0) - intensity * (offsets @ present)) / sizes
    anomalies = table - level
    seen = np.nan_to_num(np.nanmean(np.where(np.isfinite(anomalies), intensity, np.nan), 1), nan=1)
    starts = np.flatnonzero(np.diff(days, prepend=np.nan) != 0)
    # Readings of one day share its weather, so days count and not readings.
    independent = np.logical_or.reduceat(present, starts, axis=1).sum(1).clip(1) if len(starts) else 1
    scatter = np.nan_to_num(np.nanstd(anomalies, 1))
    scatter = np.maximum(scatter, np.median(scatter))
    return np.nanmean(anomalies, 1) / seen + np.nanmean(level), scatter / np.sqrt(independent) / seen, parts


def _offsets(present: np.ndarray, filled: np.ndarray, part: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By station, and the intensity by time. Its mean is 1 over the times of each `part`."""
    sizes, weights = present.sum(0).clip(1), present.astype("f8")
    departures = filled - weights * (filled.sum(0) / sizes)
    totals, intensity = departures.sum(1), np.ones(len(sizes))

    def solved() -> np.ndarray:
        scaled = weights * np.sqrt(intensity / sizes)
        return np.linalg.solve(np.diag(weights @ intensity + 1e-6) - scaled @ scaled.T, totals)

    offsets, has_gaps = solved(), not present[np.ix_(present.any(1), present.any(0))].all()
    for _ in range(MOST_ROUNDS if has_gaps else 0):
        products, squares = offsets @ departures, offsets**2 @ weights - (offsets @ weights) ** 2 / sizes
        unexplained = np.vdot(departures, departures) - intensity @ (2 * products - intensity * squares)
        prior = max(unexplained / weights.sum(), 1e-6) / tuning.INTENSITY_SPREAD**2
        intensity = ((products + prior) / (squares + prior)).clip(LEAST_INTENSITY)
        intensity /= (np.bincount(part, intensity) / np.bincount(part).clip(1))[part]
        earlier, offsets = offsets, solved()
        if np.abs(offsets - earlier).max() < SETTLED:
            break
    return offsets, intensity


@empty_means_nan()
def of_other_hours(table: np.ndarray, hours: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """From (station, time), each time's hour, and each station's part of the network."""
    counts = np.column_stack([np.isfinite(table[:, hours == hour]).sum(1) for hour in range(24)])
    judged, found = (parts >= 0) & (counts.sum(1) >= LEAST_READINGS), np.zeros(len(table), bool)
    for part in np.unique(parts[judged]):
        own = np.flatnonzero(judged & (parts == part))
        usual = np.sort(counts[own], axis=0)[-LEAST_WITNESSES:][0]  # the hours that enough stations have
        excess = counts[own] / counts[own].sum(1, keepdims=True) - usual / usual.sum()
        leans = np.abs(excess @ _CLOCK) > MOST_LEAN
        leaning, witnesses = own[leans], own[~leans]
        if len(witnesses) < LEAST_WITNESSES:
            found[leaning] = True
        elif len(leaning):
            moved = np.std(_daily_cycles(table[witnesses], hours) @ excess[leans].T, axis=0)
            unwitnessed = ~counts[witnesses].any(0)
            found[leaning] = (moved > HARMLESS) | counts[leaning][:, unwitnessed].any(1)
    return found


def _daily_cycles(table: np.ndarray, hours: np.ndarray) -> np.ndarray:
    """(station, hour): how each station's difference from the others varies through the day."""
    anomalies = table - np.nanmean(table, 0)
    for axis in 1, 0, 1:  # so that gaps do not move a time's level
        anomalies -= np.nanmean(anomalies, axis, keepdims=True)
    return np.nan_to_num(np.column_stack([np.nanmean(anomalies[:, hours == hour], 1) for hour in range(24)]))


def station_spots(readings: Readings, cell_size: np.ndarray, hottest: bool = False) -> dict[str, Spots]:
    """By period, with one more for the `hottest` days of each."""
    network = identify(readings, cell_size)
    count, groups, group_of = len(network.names), network.groups, None
    totals = np.bincount(network.codes)
    if groups and len(groups.cells) > 1:
        group_of = np.zeros(count, int)
        group_of[network.codes] = groups.codes
    if readings.times:
        slot, hours, days = _slots(readings, readings.times, network)
        slots = slot[readings.moments]
        if hours is not None and np.median(totals) == 1 and _along_routes(network.cells * cell_size, slots):
            message = tr(
                "Each place has one reading, at a time of its own, and they do not form one route. If several "
                "rode at once, set GROUP_FIELD to the rider. For one mean at each station, leave TIME_FIELD empty."
            )
            raise UserError(message)
        sizes = np.bincount(slot).clip(1)
        periods = {name: np.bincount(slot, chosen) / sizes >= 0.5 for name, chosen in readings.periods.items()}
    else:
        slots, hours = np.zeros(len(network.codes), int), None
        if groups and group_of is not None and (group_of[network.codes] != groups.codes).mean() > 0.25:
            slots, group_of = groups.codes, None  # each group visits the same stations, as each day would
            _require_room(count, len(groups.cells))
        elif np.median(totals) > 2 and np.ptp(totals):
            message = tr(
                "The stations have many readings, and some have more than others. Set TIME_FIELD, or else their "
                "gaps would pass for effects of land cover."
            )
            raise UserError(message)
        days = np.arange(slots.max() + 1)
        periods = dict.fromkeys(readings.periods, np.ones(len(days), bool))
    entry, size = network.codes.astype("i8") * len(days) + slots, count * len(days)
    counts = np.bincount(entry, minlength=size).astype("i4").reshape(count, -1)
    with empty_means_nan():
        table = np.bincount(entry, readings.values, size).reshape(count, -1) / counts
    del entry
    indoors = 0
    if readings.times and readings.times.dated:
        # First, or the gap between room and street would pass for the usual disagreement.
        indoors = 0 if hours is None else blank_indoors(table, days)
        ask_about_indoor_days(table, hours, days, readings.options)
    note = tr("At {count:,} stations, the first or last days are as even as a room, and are left out.")
    judged, drift = screen(table, hours)
    sound = np.array([status is Status.USED for status in judged])

    notes, found = [note.format(count=indoors)] if indoors else [], {}
    diary = Diary(table, hours, days) if readings.times and readings.times.dated else None
    # Days are counted over the whole campaign, whichever of them a period's means are of.
    extremes = {name: diary.extremes(name, own) for name, own in periods.items() if diary and own.any()}
    if hottest:
        periods, on_days = with_hottest(periods, diary and diary._replace(table=table[sound]))
        notes += on_days
    for name, chosen in periods.items():
        own, own_counts = table[:, chosen], counts[:, chosen]
        values, errors, parts = station_means(own, sound, days[chosen])
        leaning = np.zeros(count, bool) if hours is None else of_other_hours(own, hours[chosen], parts)
        if leaning.any():
            values, errors, parts = station_means(own, sound & ~leaning, days[chosen])
        statuses = [
            Status.OTHER_HOURS if leans else Status.UNMATCHED if ok and part < 0 else status
            for leans, ok, part, status in zip(leaning, sound, parts, judged)
        ]
        levels = indicator(parts.clip(0))
        if group_of is not None and not readings.times and count >= LARGE_GROUP * (group_of.max() + 1):
            levels = indicator(group_of)
        found[name] = Spots(
            names=network.names,
            cells=network.cells,
            values=values,
            weights=1 / (1 + (errors**2 + drift**2) / tuning.USUAL_NUGGET**2),
            readings=(own_counts * np.isfinite(own)).sum(1),
            discarded=(own_counts * np.isnan(own)).sum(1),
            statuses=statuses,
            levels=levels,
            membership=None if group_of is None else indicator(group_of),
            groups=group_of,
            notes=notes,
            extremes=extremes.get(whole_period(name, periods), {}),
        )
    return found


def _along_routes(metres: np.ndarray, slots: np.ndarray) -> bool:
    """A snapshot of a network has its places far apart, or most of them in one slot."""
    if len(metres) < MANY_PLACES or np.bincount(slots).max() > len(slots) / 2:
        return False
    return bool(np.median(spatial.cKDTree(metres).query(metres, 2)[0][:, 1]) < DENSE)


def _require_room(stations: int, times: int) -> None:
    if (stations > MOST_STATIONS and times > 1) or stations * times > MOST_ENTRIES:
        message = tr(
            "The readings lie at {stations:,} places and {times:,} times, which is too many to compare. For rides, set "
            "GROUP_FIELD to the ride or the rider. For stations, set it to the station, or keep fewer years."
        )
        raise UserError(message.format(stations=stations, times=times))


def _slots(
    readings: Readings, times: Times, network: StationNetwork
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    """The slot of each distinct time; and each slot's hour of the day, if known, and its day."""
    count = len(network.names)
    if not (times.dated and times.clocked):
        _refuse_coarse_times(readings, network)
    for width in SLOTS if times.clocked else (0,):
        instants = np.nan_to_num(times.instants)
        keys = np.floor(instants / width + 0.5) if width else instants
        _, first, slot = np.unique(keys, return_index=True, return_inverse=True)
        if count * len(first) > MOST_ENTRIES and width in SLOTS[:-1]:
            continue
        _require_room(count, len(first))
        present = np.zeros((count, len(first)), bool)
        present[network.codes, slot[readings.moments]] = True
        stations = present.sum(0)
        if stations[stations >= min(3, count)].sum() > stations.sum() / 2:
            written = np.nan_to_num(times.written)[first]
            hours = (written % DAY // HOUR).astype(int) if times.clocked else None
            return slot, hours, written // DAY if times.dated else np.arange(len(first))
    message = tr(
        "Hardly any readings were taken at the same time as others, so they cannot be compared. For rides, set "
        "GROUP_FIELD to the ride, and DATE_FIELD if the times have no date. For daily values, give the date alone. "
        "For one mean at each station, leave TIME_FIELD empty."
    )
    raise UserError(message)


def _refuse_coarse_times(readings: Readings, network: StationNetwork) -> None:
    """Different readings that share a station and a time are of different days or hours."""
    some = network.codes % (len(readings.values) // 200_000 + 1) == 0
    entries = np.column_stack([network.codes[some], readings.moments[some], readings.values[some]])
    distinct = np.unique(entries, axis=0)
    repeats = np.unique(distinct[:, :2], axis=0, return_counts=True)[1]
    if np.median(repeats) > 1:
        message = tr(
            "Each station has several different readings for the same time. If the date and the time of day are "
            "in two fields, set both DATE_FIELD and TIME_FIELD."
        )
        raise UserError(message)
