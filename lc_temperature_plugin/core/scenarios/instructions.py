"""What a polygon's attributes ask for, and the part of each class that is then converted in it."""

from __future__ import annotations

import difflib
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..cover.legend import Legend, name_key, parse_code
from ..cover.roles import water_classes
from ..errors import UserError
from ..text import tr
from .polygons import MEASURES, Polygon, Scenario, is_blank

EVERY_CLASS = -1
PART, POINTS, TARGET = range(len(MEASURES))
_WORDINGS = (  # of each measure, as the panel and planners put it
    r"part|((part|percent|share) )?of (the |that )?(source )?land\b.*",
    r"(add(ed)? )?(percent(age)? )?(points?|pts|pp)( added)?( (of|to) the .*)?",
    r"(as )?(a )?target(( share| percent(age)?| cover)( (of|for) .*)?)?",
)
_NUMBER = r"(?:\d+[.,]?\d*|[.,]\d+)"


class Instruction(NamedTuple):
    old: int  # a class index, or EVERY_CLASS
    new: tuple[int, ...]  # several for a mixed design
    amounts: tuple[float, ...]  # for each new class, from 0 to 1
    measure: int = PART
    numbered: bool = False  # the measure is written as a number, which could be a planner's own numbering

    @property
    def changes_land(self) -> bool:
        return any(amount and new != self.old for new, amount in zip(self.new, self.amounts))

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
        every = tr("Dry land") if self.measure != PART else tr("Other classes") if self.new[1:] else tr("Every class")
        return f"{every if self.old == EVERY_CLASS else legend.names[self.old]} → {' + '.join(targets)}"


NOTHING = Instruction(0, (0,), (0,))


def instructions_of(scenario: Scenario, legend: Legend) -> list[Instruction]:
    """A feature without geometry, such as a table's empty row, does nothing, whatever its attributes."""
    known = {"": NOTHING}  # most polygons repeat a few
    keys = [
        repr((each.to_class, each.from_class, each.percent, each.measure)) if each.wkb else ""
        for each in scenario.polygons
    ]
    for key, polygon in zip(keys, scenario.polygons):
        if key not in known:
            try:
                known[key] = _instruction(polygon, legend)
            except UserError as error:
                raise UserError(f"{polygon.label}: {error}") from error
    return [known[key] for key in keys]


def _instruction(polygon: Polygon, legend: Legend) -> Instruction:
    if is_blank(polygon.to_class):
        message = tr(
            "It has no class to change to. Fill in its to_class, or choose TO_FIELD or TO_CLASS. "
            "The classes are: {known}."
        )
        raise UserError(message.format(known=legend.listing()))
    old = EVERY_CLASS if is_blank(polygon.from_class) else legend.index(polygon.from_class)
    design = legend.find(polygon.to_class) is None and _mixed_design(str(polygon.to_class))
    names, percents = zip(*(design or [(polygon.to_class, polygon.percent)]))
    new, amounts = tuple(map(legend.index, names)), tuple(_percent(each) / 100 for each in percents)
    if sum(amounts) > 1 + 1e-9 or len(set(new)) < len(new):
        message = tr('Its design "{design}" cannot be. Name each class once, with percents that add up to at most 100.')
        raise UserError(message.format(design=polygon.to_class))
    measure = _measure(polygon.measure)
    return Instruction(old, new, amounts, measure, measure != PART and parse_code(str(polygon.measure)) is not None)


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


class Amounts(NamedTuple):
    """A slot is one new class of a design. Slots that a polygon does not use have a part of 0."""

    sources: np.ndarray  # (polygon, class): which may be converted
    new: np.ndarray  # (polygon, slot)
    part: np.ndarray  # (polygon, slot): of the source land
    asked: np.ndarray  # (polygon,): the percents together, from 0 to 1
    lacking: np.ndarray  # (polygon,): km² that are asked for beyond the source land
    reached: np.ndarray  # (polygon,): it has its target share already
    shares: np.ndarray  # (2, polygon): of its first new class, before and after


def amounts_of(instructions: Sequence[Instruction], areas: np.ndarray, legend: Legend) -> Amounts:
    """`areas` are the km² (polygon, class) today. All source land gives in proportion."""
    numbers = {each: number for number, each in enumerate(dict.fromkeys(instructions))}
    kind = np.array([numbers[each] for each in instructions], np.intp)
    slots, classes = max((len(each.new) for each in numbers), default=1), np.arange(len(legend))
    sources, asked = np.zeros((len(numbers), len(legend)), bool), np.zeros((len(numbers), slots))
    new = np.zeros(asked.shape, np.intp)
    for each, number in numbers.items():
        # A share is raised on land: nobody means to plant the river.
        every = ~water_classes(legend) if each.measure != PART else True
        sources[number] = (every if each.old == EVERY_CLASS else classes == each.old) & ~np.isin(classes, each.new)
        new[number, : len(each.new)], asked[number, : len(each.new)] = each.new, each.amounts
    sources, new, asked = sources[kind], new[kind], asked[kind]
    measure = np.array([each.measure for each in numbers], int)[kind, None]
    whole, stock = areas.sum(1, keepdims=True), (areas * sources).sum(1, keepdims=True)
    present = np.take_along_axis(areas, new, 1)
    wanted = np.select([measure == POINTS, measure == TARGET], [asked * whole, asked * whole - present], asked * stock)
    wanted = wanted.clip(0)
    needed = wanted.sum(1, keepdims=True)
    part = np.where(measure == PART, asked, wanted / np.maximum(np.maximum(stock, needed), 1e-300))
    shares = np.stack([present, present + part * stock])[..., 0] / np.where(whole > 0, whole, np.nan)[:, 0]
    lacking = np.where(needed - stock > 1e-6 * whole, needed - stock, 0)[:, 0]
    reached = ((measure == TARGET) & (needed <= 0) & (whole > 0))[:, 0]
    return Amounts(sources, new, part, asked.sum(1) * sources.any(1), lacking, reached, shares)
