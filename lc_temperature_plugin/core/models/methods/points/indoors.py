"""Days that loggers spent indoors, before they were put out or while they were read out."""

from __future__ import annotations

import numpy as np

from ....climate.readings.hours import day_text
from ....climate.readings.options import PointOptions
from ....errors import UserError
from ....text import tr
from .screening import empty_means_nan, runs_of

BLOCK = 6  # hours, which are compared with the same hours of the other days
LEAST_STATIONS, LEAST_READINGS = 5, 3  # in a block
LIVELY = 0.75  # the quantile that counts as usual, since many days may be a room's
FAULTY = 0.1  # of the stations, which may be broken or elsewhere
RESOLUTION = 0.01  # °C below which no difference means anything
# Parts of the usual disagreement: at either end of a campaign, and in its middle, where wind is likelier than a room.
QUIET, QUIET_BETWEEN = 1 / 3, 1 / 6
WEIGHTY = 0.2  # of a campaign: so long a spell in its middle moves the result, and is judged as one at an end
# Outdoors, contrasts correlate with the other days' by so many standard errors, and by at least this.
OUTDOOR_SCORE, OUTDOOR_CORRELATION = 2.2, 0.2
FAINTEST = 0.1  # of the usual contrasts: fainter ones correlate with them by chance
EVEN = 0.4  # of a logger's usual part of the network's daily range
WHOLE = 0.75  # of a day
DAILY_READINGS = 4  # to show a day's range


@empty_means_nan()
def ask_about_indoor_days(table: np.ndarray, hours: np.ndarray | None, days: np.ndarray, options: PointOptions) -> None:
    """Refuses days on which the network (station, time) agrees far better than usual, until the user has chosen.

    Loggers in one room agree, however warm it is. So do those in wind and rain, which only the user can rule out.
    """
    if options.first_day and options.last_day:
        return
    parts = np.zeros(len(days), int) if hours is None else hours // BLOCK
    starts, measures, means = _disagreement(table, days, parts)
    if len(np.unique(days[starts])) < 2:
        return
    if hours is not None:
        # Outdoors too, contrasts can be faint for some hours, in which a room would not stand out.
        day_starts, of_days, _ = _disagreement(table, days, 0 * parts)
        lengths = np.array([len(np.unique(hours[days == day])) for day in days[day_starts]])
        whole = lengths >= WHOLE * lengths.max()
        for day, own in zip(days[day_starts][whole], of_days.T[whole]):
            measures[:, days[starts] == day] = np.fmin(measures[:, days[starts] == day], own[:, None])
    days = days[starts]

    def spells(quiet: np.ndarray, least: int) -> list[tuple[int, int]]:
        found = [
            (start, start + length) for start, length in zip(*runs_of(quiet * 1.0)) if quiet[start] and length >= least
        ]
        return [(start, end) for start, end in found if not _keeps_contrasts(means, start, end, quiet)]

    clocked, last = int(hours is not None), len(days) - 1
    quiet, hushed = np.nanmin(measures, 0) < QUIET, np.nanmin(measures[:2], 0) < QUIET_BETWEEN
    # Loggers that start at midnight may go out in the morning, after a single block.
    for start, end in spells(quiet, 1 + clocked) + spells(measures[0] < QUIET_BETWEEN, 1):
        if start <= clocked and end <= last and not options.first_day:
            raise _question(days[0], days[end - 1], "FIRST_DAY", days[end] + clocked, days[0])
        if end > last - clocked and start and not options.last_day:
            raise _question(days[start], days[-1], "LAST_DAY", days[start - 1] - clocked, days[-1])
    weighty = spells(np.nanmin(measures[:2], 0) < QUIET, max(3, int(WEIGHTY * len(days))))
    for start, end in weighty + spells(hushed, 3) if clocked else ():
        if start > 1 and end < last:
            message = tr(
                "From {first} to {last}, all loggers agree far better than usual, as they do indoors. If they were, "
                "set SKIP_DAYS to {first} to {last}. If they were outdoors, set both FIRST_DAY and LAST_DAY."
            )
            raise UserError(message.format(first=day_text(days[start]), last=day_text(days[end - 1])))


def _disagreement(table: np.ndarray, days: np.ndarray, parts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For the blocks of time that share a day and a part of it, and have enough stations.

    Returns:
        Each block's first time; three measures (3, block) as parts of those that are usual at that part of the day; and
        the mean anomalies (station, block).
    """
    starts, lengths = runs_of(days * 24 + parts)
    counts = np.add.reduceat(np.isfinite(table), starts, axis=1, dtype=int)
    level = np.nanmedian(table, 0)
    anomalies = table - level

    def block_means(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(np.nan_to_num(values), starts, axis=1) / counts

    def over_stations(values: np.ndarray) -> np.ndarray:
        """No median, since most stations may be alike outdoors too."""
        sums = np.sort(block_means(values**2), axis=0).cumsum(0)  # NaN come last
        kept = ((counts > 0).sum(0) * (1 - FAULTY)).astype(int).clip(1)
        return np.sqrt(sums[kept - 1, np.arange(len(kept))] / kept)

    means = block_means(anomalies)
    # Calibration errors hide the first of these, but neither how contrasts vary nor the day's own swing.
    apart = over_stations(anomalies)
    varying = over_stations(anomalies - np.repeat(means, lengths, axis=1))
    swing = np.fmax.reduceat(level, starts) - np.fmin.reduceat(level, starts)
    long_enough, judged = np.where(lengths >= LEAST_READINGS, 1, np.nan), (counts > 0).sum(0) >= LEAST_STATIONS
    measures = (np.array([apart, varying * long_enough, swing * long_enough]) + RESOLUTION)[:, judged]
    parts = parts[starts[judged]]
    for part in np.unique(parts):
        measures[:, parts == part] /= np.nanquantile(measures[:, parts == part], LIVELY, axis=1, keepdims=True)
    return starts[judged], measures, means[:, judged]


def _question(first: float, last: float, parameter: str, without: float, with_them: float) -> UserError:
    message = tr(
        "From {first} to {last}, all loggers agree far better than usual, as they do indoors. Set {parameter} to a "
        "day that they spent wholly outdoors: {without} leaves those days out, and {with_them} keeps them."
    )
    days = {"first": first, "last": last, "without": without, "with_them": with_them}
    return UserError(message.format(parameter=parameter, **{key: day_text(day) for key, day in days.items()}))


def _keeps_contrasts(means: np.ndarray, start: int, end: int, quiet: np.ndarray) -> bool:
    """Whether the stations differ in those blocks as they do in the others. In rain they do, if faintly.

    A logger's calibration error is the same on every day, so only what the other days add is compared.
    """
    own = np.nanmedian(means[:, start:end], 1)
    added = np.nanmean(means[:, ~quiet], 1) - own
    both = np.isfinite(added)
    least = max(OUTDOOR_SCORE / max(both.sum(), 1) ** 0.5, OUTDOOR_CORRELATION)
    if both.sum() < LEAST_STATIONS or own[both].std() < FAINTEST * added[both].std():
        return False
    return bool(np.corrcoef(own[both], added[both])[0, 1] > least)


@empty_means_nan()
def blank_indoors(table: np.ndarray, days: np.ndarray) -> int:
    """Sets to NaN the days before a logger joined the others outdoors, and after it left. Returns how many did."""
    starts, lengths = runs_of(days)
    ranges = np.fmax.reduceat(table, starts, axis=1) - np.fmin.reduceat(table, starts, axis=1)
    counts = np.add.reduceat(np.isfinite(table), starts, axis=1, dtype=int)
    # A few hours are even outdoors too.
    whole = counts >= np.maximum(WHOLE * counts.max(1, keepdims=True), DAILY_READINGS)
    parts = np.where(whole, ranges, np.nan)
    parts /= np.nanquantile(parts, LIVELY, axis=0)
    even = parts < EVEN * np.nanquantile(parts, LIVELY, axis=1, keepdims=True)
    indoors = np.zeros(even.shape, bool)
    for way in np.s_[:, :], np.s_[:, ::-1]:
        outdoors = (whole & ~even)[way]
        before = np.cumsum(outdoors, 1) - outdoors == 0  # with the day of the move
        indoors[way] |= before & (before & (even & (ranges > 0))[way]).any(1, keepdims=True)  # stuck is no room
    table[np.repeat(indoors, lengths, axis=1)] = np.nan
    return int(indoors.any(1).sum())
