"""Stations' readings day by day: which days were hottest, and each day's lowest and highest value."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ....climate.hottest import HOTTEST, LEAST_COMPLETE, hottest_note, hottest_of
from ....climate.readings.hours import DAYTIME, NIGHT
from ...air import DAYS, NIGHTS, Days
from . import tuning
from .screening import empty_means_nan

ONE_A_DAY = "daily"  # in place of a kind: the model's quantity says whether the values are lowest or highest ones
_KIND_OF = {"daily minimum air": NIGHTS, "daily maximum air": DAYS}
_HOURS_OF = {NIGHTS: (3, 4, 5), DAYS: (14, 15, 16)}  # a period without any of them misses that extreme
_HALF_OF = {NIGHTS: (*range(20, 24), *range(8)), DAYS: tuple(range(8, 20))}  # hours
# Of a period's times, in that half. Trees cool the day and may warm the night, so a mean of both shows neither.
LEAST_IN_HALF = 2 / 3
LEAST_STATIONS = 5  # on a day, to give it a level and an intensity
LEAST_SCATTER = 0.05  # °C: a logger's resolution


class Diary(NamedTuple):
    """Readings with dates."""

    table: np.ndarray  # (station, time) °C, with NaN for gaps
    hours: np.ndarray | None  # (time,), if known
    dates: np.ndarray  # (time,) in days, ascending

    def during(self, chosen: np.ndarray) -> Diary:
        return Diary(self.table[:, chosen], None if self.hours is None else self.hours[chosen], self.dates[chosen])

    @empty_means_nan()
    def day_of(self, kind: str) -> np.ndarray:
        """(time,) from 0. A day begins after the hours that the period lacks, or else at the opposite extreme."""
        dates = self.dates
        if self.hours is not None and len(present := np.unique(self.hours)) > 1:
            gaps, levels = np.diff(present, prepend=present[-1] - 24), np.nanmean(self.table, 0)
            cycle = np.array([np.nanmean(levels[self.hours == hour]) for hour in present])
            opposite = np.nan_to_num((cycle - np.nanmean(cycle)) * (1 if kind == NIGHTS else -1)).argmax()
            dates = dates - (self.hours < present[gaps.argmax() if gaps.max() > 2 * np.median(gaps) else opposite])
        return np.unique(dates, return_inverse=True)[1]

    def extremes(self, period: str, chosen: np.ndarray) -> dict[str, np.ndarray]:
        """By kind, (station, day) °C, of the whole nights or days of the `chosen` times; NaN where much is missing."""
        dates, found = self.dates[chosen], {}
        if self.hours is None or len(np.unique(dates)) == len(dates):
            single_days = len(dates) > 1 and np.diff(dates).min() == 1  # and not weeks or months
            return {ONE_A_DAY: self.table[:, chosen]} if single_days else {}
        for kind, other, extreme in (NIGHTS, DAYTIME, np.fmin), (DAYS, NIGHT, np.fmax):
            in_half = np.isin(self.hours[chosen], _HALF_OF[kind]).mean() >= LEAST_IN_HALF
            if in_half and np.isin(_HOURS_OF[kind], self.hours[chosen]).any() and other not in period.split():
                whole = self.during(chosen | (np.isin(self.hours, _HALF_OF[kind]) & np.isin(self.dates, dates)))
                day = whole.day_of(kind)
                order = np.argsort(day, kind="stable")
                table, starts = whole.table[:, order], np.flatnonzero(np.diff(day[order], prepend=-1))
                counts = np.add.reduceat(np.isfinite(table), starts, axis=1, dtype=int)
                # Each logger has an interval of its own.
                usual = np.array([np.median(own[own > 0]) if own.any() else 1 for own in counts])[:, None]
                found[kind] = np.where(
                    counts >= LEAST_COMPLETE * usual, extreme.reduceat(table, starts, axis=1), np.nan
                )
        return found


@empty_means_nan()
def with_hottest(periods: dict[str, np.ndarray], diary: Diary | None) -> tuple[dict[str, np.ndarray], list[str]]:
    """The periods, which choose times of the `diary`, followed by each one's hottest days; and notes on those."""
    found, notes = dict(periods), []
    for period, chosen in periods.items():
        name = HOTTEST if len(periods) == 1 else f"{period} {HOTTEST.lower()}"
        hot = levels = np.zeros(0, bool)
        if diary and chosen.any():
            own = diary.during(chosen)
            # Without each station's own offset, a day on which the cool ones failed would pass for a hot one.
            offsets = np.nanmean(own.table - np.nanmean(own.table, 0), 1, keepdims=True)
            by_time, day = np.nanmean(own.table - offsets, 0), own.day_of(DAYS)
            counts = np.bincount(day, np.isfinite(by_time))
            whole = counts >= max(LEAST_COMPLETE * np.median(counts), 1)
            levels = np.bincount(day, np.nan_to_num(by_time)) / np.where(whole, counts, np.nan)
            if (hot := hottest_of(levels)).any():
                found[name] = chosen.copy()
                found[name][chosen] = hot[day]
        notes.append(hottest_note(name, int(hot.sum()), int(np.isfinite(levels).sum())))
    return found, notes


def whole_period(name: str, periods: dict[str, np.ndarray]) -> str:
    """That which a period of `with_hottest` was taken from, or else itself."""
    return next(iter(periods)) if name == HOTTEST else name.removesuffix(f" {HOTTEST.lower()}")


def learn_days(extremes: dict[str, np.ndarray], means: np.ndarray, used: np.ndarray, quantity: str) -> dict[str, Days]:
    """Each day's extremes (station, day), regressed on the `means` (station,) of the stations that are `used`."""
    found = {}
    for kind, table in extremes.items():
        kind = _KIND_OF.get(quantity.removeprefix("simulated "), "") if kind == ONE_A_DAY else kind
        table = table[used][:, np.isfinite(table[used]).sum(0) >= LEAST_STATIONS]
        if not (kind and table.size):
            continue
        places = np.where(np.isfinite(table), means[used, None], np.nan)
        centres, levels, counts = np.nanmean(places, 0), np.nanmean(table, 0), np.isfinite(table).sum(0)
        across, up = np.nan_to_num(places - centres), np.nan_to_num(table - levels)
        products, squares = (across * up).sum(0), (across**2).sum(0)
        usual = products.sum() / max(squares.sum(), 1e-12)
        prior = max(((up - usual * across) ** 2).sum() / counts.sum(), LEAST_SCATTER**2) / tuning.INTENSITY_SPREAD**2
        intensities = ((products + prior * usual) / (squares + prior)).clip(0)
        scatter = np.sqrt(((up - intensities * across) ** 2).sum(0) / (counts - 2)).clip(LEAST_SCATTER)
        found[kind] = Days(levels - intensities * centres, intensities, scatter)
    return found
