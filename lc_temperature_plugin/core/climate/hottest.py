"""The hottest fifth of the days, as a period of its own. What land cover does on them is learned, never assumed."""

from __future__ import annotations

import math

import numpy as np

from ..text import tr
from .periods import Period

HOTTEST = Period("Hottest")  # a band's name, which is never translated
PART = 1 / 5
LEAST_COMPLETE = 0.75  # of the usual day's readings or hourly maps, for a day to count
LEAST_DAYS = 2  # one day's contrasts are that day's weather
FEW_DAYS = 5  # with fewer, contrasts that vary by a third from day to day leave their mean in doubt by over 15%


def hottest_of(levels: np.ndarray) -> np.ndarray:
    """Which of the days with these levels (day,) are the hottest. NaN is no day. None is, if they are too few."""
    count, chosen = math.ceil(PART * np.isfinite(levels).sum()), np.zeros(len(levels), bool)
    chosen[np.argsort(-levels, kind="stable")[: count * (count >= LEAST_DAYS)]] = True
    return chosen


def hottest_note(period: str, chosen: int, days: int) -> str:
    """What a user must know of a period that has `chosen` of so many `days`."""
    if not chosen:
        message = tr("There is no period {period}: it takes at least {least} single days, and the data has {days}.")
    elif chosen < FEW_DAYS:
        message = tr(
            "{period} rests on only {chosen} of {days} days. That is too few to tell heat from those days' own "
            "weather. For {few} of them, give {enough} days or more."
        )
    else:
        message = tr("{period} is the mean of the hottest {chosen:,} of {days:,} days.")
    least, enough = (math.floor((count - 1) / PART) + 1 for count in (LEAST_DAYS, FEW_DAYS))
    return message.format(period=period, chosen=chosen, days=days, least=least, few=FEW_DAYS, enough=enough)
