"""Sets of months and years: their names, and how users write them."""

from __future__ import annotations

import re
from collections.abc import Collection

from ..errors import UserError
from ..text import tr

Months = tuple[int, ...]  # ascending, from 1 to 12; empty if unknown
MONTH_WORDS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
YEAR: Months = tuple(range(1, 13))
SEASONS: dict[str, Months] = {"Year": YEAR, "DJF": (1, 2, 12), "MAM": (3, 4, 5), "JJA": (6, 7, 8), "SON": (9, 10, 11)}
UNDATED = "Mean"
_DASH = re.compile(r"\s*(?:[-–—:]|\.\.|\bto\b)\s*", re.I)


class Period(str):
    """A band's name, such as JJA, Jul, Nov-Mar or Jan+Jul-Aug, or a user's own. It is never translated."""

    @property
    def months(self) -> Months:
        """Empty if it does not name any."""
        return read_months(self) or ()

    @property
    def label(self) -> str:
        """With a season's months in words."""
        seasons = {
            "DJF": tr("DJF (December to February)"),
            "MAM": tr("MAM (March to May)"),
            "JJA": tr("JJA (June to August)"),
            "SON": tr("SON (September to November)"),
        }
        return seasons.get(self, str(self))


def month_range(first: int, last: int) -> Months:
    """From one month to another, over the new year if need be."""
    return tuple(sorted((first + step - 1) % 12 + 1 for step in range((last - first) % 12 + 1)))


def period_name(months: Collection[int]) -> Period:
    for name, season in SEASONS.items():
        if set(months) == set(season):
            return Period(name)
    runs = []
    for first in sorted(month for month in months if (month - 2) % 12 + 1 not in months):
        last = first
        while last % 12 + 1 in months:
            last = last % 12 + 1
        runs.append("-".join(MONTH_WORDS[month - 1][:3].title() for month in dict.fromkeys((first, last))))
    return Period("+".join(runs) or UNDATED)


def month_number(word: str) -> int | None:
    """The month that a number or an English name stands for."""
    if re.fullmatch(r"0?[1-9]|1[0-2]", word):
        return int(word)
    names = enumerate(MONTH_WORDS, 1)
    return next((number for number, name in names if len(word) > 2 and name.startswith(word.lower())), None)


def _items(text: str) -> list[list[str]]:
    """The ends of each range in a list such as "1, 3 to 5"."""
    return [item.split("-") for item in re.split(r"[\s,;+]+", _DASH.sub("-", text.strip())) if item]


def read_months(text: str) -> Months | None:
    """Months written as numbers, names, ranges or initials (JJAS). None if that is not what the text is."""
    initials = "".join(word[0] for word in MONTH_WORDS) * 2
    months: set[int] = set()
    for ends in _items(text):
        numbers = [number for number in map(month_number, ends) if number]
        word = "-".join(ends).lower()
        if len(numbers) == len(ends) <= 2:
            months.update(month_range(numbers[0], numbers[-1]))
        elif word in ("year", "annual", "ann"):
            months.update(YEAR)
        elif 2 <= len(word) <= 12 and word in initials:
            first = initials.index(word)
            months.update(month_range(first + 1, (first + len(word) - 1) % 12 + 1))
        else:
            return None
    return tuple(sorted(months))


def parse_months(text: str) -> Months:
    months = read_months(text)
    if months is None:
        message = tr("MONTHS cannot be “{text}”. Write months as 6-8, as 11,12,1, as May-Sep or as JJAS.")
        raise UserError(message.format(text=text))
    return months


def parse_years(text: str, parameter: str) -> frozenset[int]:
    years: set[int] = set()
    for ends in _items(text):
        numbers = [int(end) for end in ends if re.fullmatch(r"[0-9]{1,4}", end)]
        if not len(numbers) == len(ends) <= 2 or numbers[0] > numbers[-1]:
            message = tr("{parameter} cannot be “{text}”. Write years as 2012, as 2012-2014 or as 2001,2005-2007.")
            raise UserError(message.format(parameter=parameter, text=text))
        years.update(range(numbers[0], numbers[-1] + 1))
    return frozenset(years)


def years_text(years: Collection[int]) -> str:
    """Such as "2001, 2005-2007"."""
    firsts = sorted(year for year in years if year - 1 not in years)
    lasts = sorted(year for year in years if year + 1 not in years)
    return ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in zip(firsts, lasts))
