"""Each station's mean, free of each time's own level, so that gaps do not pass for land cover."""

from __future__ import annotations

import numpy as np
from scipy import spatial

from ....climate.readings.load import Readings
from ....climate.readings.times import DAY, HOUR, Times
from ....errors import UserError
from ....text import tr
from . import tuning
from .network import Network, identify
from .other_hours import of_other_hours
from .places import DENSE
from .screening import blank_indoors, empty_means_nan, screen
from .spots import Spots, Status, indicator
from .station_means import station_means

SLOTS = (600, 1800, 3600)  # seconds within which readings count as simultaneous: the first that lets most be compared
MOST_STATIONS, MOST_ENTRIES = 5000, 30_000_000  # of the table (station, time)
MANY_PLACES = 300  # with one reading each: even a short ride has more, and few networks do
LARGE_GROUP = 10  # stations, from which a group's own level is left wholly to the data


def station_spots(readings: Readings, cell_size: np.ndarray) -> dict[str, Spots]:
    """By period."""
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
            raise UserError(
                tr(
                    "Each place has one reading, at a time of its own, and they do not form one route. If several "
                    "rode at once, set GROUP_FIELD to the rider. For one mean at each station, leave TIME_FIELD empty."
                )
            )
        sizes = np.bincount(slot).clip(1)
        periods = {name: np.bincount(slot, chosen) / sizes >= 0.5 for name, chosen in readings.periods.items()}
    else:
        slots, hours = np.zeros(len(network.codes), int), None
        if groups and group_of is not None and (group_of[network.codes] != groups.codes).mean() > 0.25:
            slots, group_of = groups.codes, None  # each group visits the same stations, as each day would
            _require_room(count, len(groups.cells))
        elif np.median(totals) > 2 and np.ptp(totals):
            raise UserError(
                tr(
                    "The stations have many readings, and some have more than others. Set TIME_FIELD, or else their "
                    "gaps would pass for effects of land cover."
                )
            )
        days = np.arange(slots.max() + 1)
        periods = dict.fromkeys(readings.periods, np.ones(len(days), bool))
    entry, size = network.codes.astype("i8") * len(days) + slots, count * len(days)
    counts = np.bincount(entry, minlength=size).astype("i4").reshape(count, -1)
    with empty_means_nan():
        table = np.bincount(entry, readings.values, size).reshape(count, -1) / counts
    del entry
    indoors = blank_indoors(table, days) if hours is not None else 0
    note = tr("At {count:,} stations, the first or last days are as even as a room, and are left out.")
    screened = screen(table, hours)
    sound = np.array([status is Status.USED for status in screened.statuses])

    found = {}
    for name, chosen in periods.items():
        own, own_counts = table[:, chosen], counts[:, chosen]
        values, errors, parts = station_means(own, sound, days[chosen])
        leaning = np.zeros(count, bool) if hours is None else of_other_hours(own, hours[chosen], parts)
        if leaning.any():
            values, errors, parts = station_means(own, sound & ~leaning, days[chosen])
        statuses = [
            Status.OTHER_HOURS if leans else Status.UNMATCHED if ok and part < 0 else status
            for leans, ok, part, status in zip(leaning, sound, parts, screened.statuses)
        ]
        levels = indicator(parts.clip(0))
        if group_of is not None and not readings.times and count >= LARGE_GROUP * (group_of.max() + 1):
            levels = indicator(group_of)
        found[name] = Spots(
            names=network.names,
            cells=network.cells,
            values=values,
            weights=1 / (1 + (errors**2 + screened.drift**2) / tuning.USUAL_NUGGET**2),
            readings=(own_counts * np.isfinite(own)).sum(1),
            discarded=(own_counts * np.isnan(own)).sum(1),
            statuses=statuses,
            levels=levels,
            membership=None if group_of is None else indicator(group_of),
            groups=group_of,
            notes=[note.format(count=indoors)] * bool(indoors),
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


def _slots(readings: Readings, times: Times, network: Network) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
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
    raise UserError(
        tr(
            "Hardly any readings were taken at the same time as others, so they cannot be compared. For rides, set "
            "GROUP_FIELD to the ride, and DATE_FIELD if the times have no date. For daily values, give the date alone. "
            "For one mean at each station, leave TIME_FIELD empty."
        )
    )


def _refuse_coarse_times(readings: Readings, network: Network) -> None:
    """Different readings that share a station and a time are of different days or hours."""
    some = network.codes % (len(readings.values) // 200_000 + 1) == 0
    entries = np.column_stack([network.codes[some], readings.moments[some], readings.values[some]])
    distinct = np.unique(entries, axis=0)
    repeats = np.unique(distinct[:, :2], axis=0, return_counts=True)[1]
    if np.median(repeats) > 1:
        raise UserError(
            tr(
                "Each station has several different readings for the same time. If the date and the time of day are "
                "in two fields, set both DATE_FIELD and TIME_FIELD."
            )
        )
