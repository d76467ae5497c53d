"""What a polygon's attributes ask for."""

from __future__ import annotations

import difflib
import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..cover.legend import Legend, name_key, parse_code
from ..cover.roles import has_role
from ..errors import UserError
from ..text import shortened, tr
from .polygons import (
    DRY_LAND,
    FROM_FIELD,
    MEASURE_FIELD,
    MEASURES,
    NO_CHANGE,
    PERCENT_FIELD,
    PLAN_FIELD,
    TO_FIELD,
    Polygon,
    Scenario,
    is_blank,
    value_text,
)

EVERY_CLASS, DRY, NO_CLASS = -1, -2, -3  # in place of the class to convert
WHOLE_DESIGN = 0.985  # three times 33% is meant as all of the land
MOST_LISTED = 100  # unknown values in one message
PART, POINTS, TARGET = range(len(MEASURES))
_WORDINGS = (  # of each measure, as the panel and planners put it
    r"part|((part|percent|share) )?of (the |that )?(source )?land\b.*",
    r"(add(ed)? )?(percent(age)? )?(points?|pts|pp)( added)?( (of|to) the .*)?",
    r"(as )?(a )?target(( share| percent(age)?| cover)( (of|for) .*)?)?",
)
_NUMBER = r"(?:\d+[.,]?\d*|[.,]\d+)"


class Instruction(NamedTuple):
    old: int  # a class index, EVERY_CLASS, DRY or NO_CLASS
    new: tuple[int, ...]  # several for a mixed design
    amounts: tuple[float, ...]  # for each new class, from 0 to 1
    measure: int = PART
    numbered: bool = False  # the measure is written as a number, which could be a planner's own numbering

    @property
    def changes_land(self) -> bool:
        return any(amount and new != self.old for new, amount in zip(self.new, self.amounts))

    @property
    def is_whole(self) -> bool:
        """Whether it says what all of its source land ends as."""
        return self.measure == PART and sum(self.amounts) > 1 - 1e-9

    @property
    def replaces_all(self) -> bool:
        """Whether nothing is left of what earlier polygons did."""
        return self.old == NO_CLASS or (self.old == EVERY_CLASS and self.is_whole)

    def describe(self, legend: Legend) -> str:
        if not self.changes_land:
            return tr("No change")
        forms = ("{name} ({percent}%)", tr("{name} (+{percent} points)"), tr("{name} (up to {percent}%)"))
        targets = (
            legend.names[new]
            if (amount, self.measure) == (1, PART)
            else forms[self.measure].format(name=legend.names[new], percent=f"{100 * amount:.3g}")
            for new, amount in zip(self.new, self.amounts)
        )
        every = tr("Other classes") if self.new[1:] and not self.is_whole else tr("Every class")
        every = tr("All but buildings") if not self.is_whole and has_role(legend, "buildings").any() else every
        source = legend.names[self.old] if self.old >= 0 else tr("Dry land") if self.old == DRY else every
        return f"{source} → {' + '.join(targets)}"


NOTHING = Instruction(0, (0,), (0,))
KEEP = Instruction(NO_CLASS, (0,), (0,))  # the land stays as it is today


def instructions_of(scenario: Scenario, legend: Legend) -> list[Instruction]:
    """A feature without geometry, such as a table's empty row, does nothing, whatever its attributes."""
    known = {"": NOTHING}  # most polygons repeat a few
    keys = [
        repr((each.to_class, each.from_class, each.percent, each.measure)) if each.wkb else ""
        for each in scenario.polygons
    ]
    firsts = {key: polygon for key, polygon in zip(keys[::-1], scenario.polygons[::-1]) if key}
    counts = Counter(filter(None, keys))
    _require_known([(firsts[key], count) for key, count in counts.items()], legend)
    for key in counts:
        try:
            known[key] = _instruction(firsts[key], legend)
        except UserError as error:
            raise UserError(f"{firsts[key].label}: {error}") from error
    return [known[key] for key in keys]


def _is_word(value: object, word: str, legend: Legend) -> bool:
    return name_key(str(value)) == word and legend.find(value) is None


def _design(polygon: Polygon, legend: Legend) -> list[tuple[object, object]]:
    """Its new classes as they are written, each with its percent."""
    mixed = legend.find(polygon.to_class) is None and _mixed_design(str(polygon.to_class))
    return mixed or [(polygon.to_class, polygon.percent)]


def _require_known(polygons: Sequence[tuple[Polygon, int]], legend: Legend) -> None:
    """Lists all values that name no class at once. Each polygon stands for so many."""
    unknown: Counter[str] = Counter()
    labels, mappable = [], False
    for polygon, count in polygons:
        if _is_word(polygon.to_class, NO_CHANGE, legend):
            continue
        new = [name for name, _ in _design(polygon, legend) if not is_blank(polygon.to_class)]
        old = (
            []
            if is_blank(polygon.from_class) or _is_word(polygon.from_class, DRY_LAND, legend)
            else [polygon.from_class]
        )
        for at, name in enumerate([*new, *old]):
            if legend.find(name) is None:
                unknown[value_text(name)] += count
                labels.append(polygon.label)
                mappable |= at < len(new)
    if not unknown:
        return
    values = [f'"{shortened(name, 60)}"' for name in list(unknown)[:MOST_LISTED]]
    values += [tr("{count} more").format(count=len(unknown) - MOST_LISTED)] if len(unknown) > MOST_LISTED else []
    others = sum(unknown.values()) - 1
    where = tr("{feature} and {count:,} more").format(feature=labels[0], count=others) if others else labels[0]
    message = tr("{features}: There is no class {values}. The classes are, by name or by code: {known}.")
    remedy = " " + tr('Say in CLASS_MAP what each value becomes: a class, a design, or "no change".')
    raise UserError(
        message.format(features=where, values=", ".join(values), known=legend.listing()) + remedy * mappable
    )


def _instruction(polygon: Polygon, legend: Legend) -> Instruction:
    if is_blank(polygon.to_class):
        message = tr(
            "It has no class to change to. Fill in its to_class, or choose TO_FIELD or TO_CLASS. "
            "The classes are: {known}."
        )
        raise UserError(message.format(known=legend.listing()))
    if _is_word(polygon.to_class, NO_CHANGE, legend):
        return KEEP
    names, percents = zip(*_design(polygon, legend))
    new, amounts = tuple(map(legend.index, names)), tuple(_percent(each) / 100 for each in percents)
    if sum(amounts) > 1 + 1e-9 or len(set(new)) < len(new):
        message = tr('Its design "{design}" cannot be. Name each class once, with percents that add up to at most 100.')
        raise UserError(message.format(design=polygon.to_class))
    measure = _measure(polygon.measure)
    numbered = measure != PART and parse_code(str(polygon.measure)) is not None
    if is_blank(polygon.from_class):
        old = EVERY_CLASS if measure == PART else DRY  # nobody means to plant the river
    else:
        old = DRY if _is_word(polygon.from_class, DRY_LAND, legend) else legend.index(polygon.from_class)
    if new[1:] and sum(amounts) >= WHOLE_DESIGN:
        return Instruction(old, new, tuple(amount / sum(amounts) for amount in amounts))
    return Instruction(old, new, amounts, measure, numbered)


def written_out(polygons: Sequence[Polygon], legend: Legend) -> list[dict[str, object]]:
    """For each polygon, the values of a scenario layer's fields that ask for the same without any setting."""
    rows: list[dict[str, object]] = []
    for polygon, asked in zip(polygons, instructions_of(Scenario(polygons, ""), legend)):
        plain = not (asked.new[1:] or asked == KEEP)
        row = {
            TO_FIELD: legend.names[asked.new[0]] if plain else value_text(polygon.to_class),
            FROM_FIELD: legend.names[asked.old] if asked.old >= 0 else DRY_LAND if asked.old == DRY else None,
            PERCENT_FIELD: round(100.0 * asked.amounts[0], 9) if plain else None,
            MEASURE_FIELD: MEASURES[asked.measure],
        }
        rows.append(
            {
                **(row if polygon.wkb else dict.fromkeys(row)),
                "name": polygon.name or None,
                PLAN_FIELD: polygon.plan or None,
            }
        )
    return rows


def kinds_of(instructions: Sequence[Instruction]) -> list[int]:
    """A number for each, the same for those that ask for the same."""
    numbers: dict[object, int] = {}
    known = {
        each: numbers.setdefault((each.old, frozenset(zip(each.new, each.amounts)), each.measure), len(numbers))
        for each in dict.fromkeys(instructions)
    }
    return [known[each] for each in instructions]


def _mixed_design(text: str) -> list[tuple[object, object]]:
    """Names and percents, from "Trees 40%, Water 10%" or "40% trees and 10% water". Empty if it is neither."""
    pieces = re.split(r"(\d+(?:[.,]\d+)?) ?%", text)
    names = [re.sub(r"^(?:[\s,;+&:=()]|and\b)+|(?:[\s,;+&:=(]|\band)+$", "", each) for each in pieces[::2]]
    if len(names) < 2 or (names[0] and names[-1]):
        return []
    return list(zip(names[:-1] if names[0] else names[1:], pieces[1::2]))


def _percent(value: object) -> float:
    if is_blank(value):
        return 100
    match = re.fullmatch(rf"%? ?(\+?{_NUMBER}(?:e[+-]?\d+)?) ?%?", name_key(str(value)))
    percent = float(match[1].replace(",", ".")) if match else math.nan
    if not percent <= 100 + 1e-9:
        message = tr('Its percent is "{value}". Give a number from 0 to 100, or leave it empty for 100.')
        raise UserError(message.format(value=value))
    return min(percent, 100)


def _measure(value: object) -> int:
    word = MEASURES[PART] if is_blank(value) else name_key(str(value))
    number = _worded(word)
    number = parse_code(word) if number is None else number
    if number is None or not 0 <= number < len(MEASURES):
        raise UserError(tr('Its measure is "{value}". Write part, points or target.').format(value=value))
    return number


def _worded(word: str) -> int | None:
    text = " ".join(re.findall(r"[^\W_]+", word))
    return next((number for number, pattern in enumerate(_WORDINGS) if re.fullmatch(pattern, text)), None)


def are_measures(values: Sequence[object]) -> bool:
    """Whether a field called measure is ours, and not a planner's list of measures. One misspelt word is ours."""
    words = {name_key(str(value)) for value in values if not is_blank(value)}
    numbers = all(parse_code(word) in range(len(MEASURES)) for word in words)
    worded = all(_worded(word) is not None for word in words)
    return numbers or worded or any(difflib.get_close_matches(word, MEASURES, cutoff=0.8) for word in words)
