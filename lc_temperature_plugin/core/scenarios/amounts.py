"""From what polygons ask for to the part of each class that is converted in them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..cover.legend import Legend
from ..cover.roles import water_classes
from .instructions import EVERY_CLASS, PART, POINTS, TARGET, Instruction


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
