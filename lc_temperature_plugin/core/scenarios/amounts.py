"""What each class of each face ends as, when the polygons have acted one after another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..cover.legend import Legend
from ..cover.roles import has_role, require_roles
from ..geometry.edges import expanded, index_groups
from ..geometry.faces import Faces
from ..progress import Progress
from ..text import tr
from .instructions import DRY, EVERY_CLASS, KEEP, PART, POINTS, TARGET, Instruction

LEAST_PART = 1e-9  # of a class: less is rounding


class Flows(NamedTuple):
    """Land that ends as another class than it is today, in order of face and then of today's class."""

    face: np.ndarray
    new: np.ndarray
    owner: np.ndarray  # the last polygon that converts it
    part: np.ndarray  # of today's class in the face
    counts: np.ndarray  # (face, class today): the number of flows

    def of(self, face: np.ndarray, old: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For pairs of a face and a class: the place among them, and the flow, of each flow that they have."""
        keys = face * self.counts.shape[1] + old
        entry, step = expanded(self.counts.take(keys))
        return entry, (np.cumsum(self.counts) - self.counts.ravel())[keys][entry] + step


class Amounts(NamedTuple):
    """All but the flows are by polygon, and hold for the land as the earlier polygons left it."""

    flows: Flows
    asked: np.ndarray  # the percents together, from 0 to 1
    moved: np.ndarray  # km² that it converts
    converted_again: np.ndarray  # km² of those that later polygons convert
    lacking: np.ndarray  # km² that are asked for beyond the source land
    reached: np.ndarray  # it has its target share already
    shares: np.ndarray  # (2, polygon): of its first new class, before and after


class _Asked(NamedTuple):
    """A slot is one new class of a design. Slots that a polygon does not use have an amount of 0."""

    sources: np.ndarray  # (polygon, class): which may be converted
    new: np.ndarray  # (polygon, slot)
    amounts: np.ndarray  # (polygon, slot)
    measure: np.ndarray  # (polygon, 1)


def _asked(instructions: Sequence[Instruction], legend: Legend) -> _Asked:
    numbers = {each: number for number, each in enumerate(dict.fromkeys(instructions))}
    kind = np.array([numbers[each] for each in instructions], np.intp)
    slots, classes = max((len(each.new) for each in numbers), default=1), np.arange(len(legend))
    sources, amounts = np.zeros((len(numbers), len(legend)), bool), np.zeros((len(numbers), slots))
    new = np.zeros(amounts.shape, np.intp)
    # Buildings stand unless their class is named, or all land is replaced.
    spared = {DRY: has_role(legend, "water", "buildings"), EVERY_CLASS: has_role(legend, "buildings")}
    for each, number in numbers.items():
        sources[number] = each.replaces_all or ~spared.get(each.old, classes != each.old)
        # Land of a design's own classes stays, unless the design is for all land or that class is named.
        if not (each.new[1:] and each.measure == PART and (each.is_whole or each.old >= 0)):
            sources[number, list(each.new)] = False
        new[number, : len(each.new)], amounts[number, : len(each.new)] = each.new, each.amounts
    return _Asked(
        sources[kind], new[kind], amounts[kind], np.array([each.measure for each in numbers], int)[kind, None]
    )


def _rounds(faces: Faces) -> np.ndarray:
    """(polygon,): each acts in the first round after all those before it on any of its faces."""
    earlier: dict[int, set[int]] = {}
    for stack in faces.stacks:
        for first, second in zip(stack, stack[1:]):
            earlier.setdefault(second, set()).add(first)
    rounds = [0] * len(faces.order)
    for polygon in filter(earlier.__contains__, faces.order.tolist()):
        rounds[polygon] = 1 + max(map(rounds.__getitem__, earlier[polygon]))
    return np.array(rounds, np.intp)


def amounts_of(
    instructions: Sequence[Instruction], faces: Faces, areas: np.ndarray, legend: Legend, progress: Progress
) -> Amounts:
    """`areas` are the km² (face, class) today. All of a polygon's source land gives in proportion."""
    asked, count, classes = _asked(instructions, legend), len(instructions), len(legend)
    if on_dry_land := [number for number, each in enumerate(instructions) if each.old == DRY]:
        taken = (asked.sources[on_dry_land] & (faces.members[on_dry_land] @ areas > 0)).any(0)
        why = tr("Water and buildings are not converted unless asked.")
        require_roles(legend, why, taken, tr("Or name the class to convert."))
    (moved, lacking), shares, reached = np.zeros((2, count)), np.full((2, count), np.nan), np.zeros(count, bool)
    # The land is a list of parcels: each is a part of one face's class of today, with its present class and owner.
    origin = np.flatnonzero(areas)
    now, owner, part = origin % classes, np.full(len(origin), -1), np.ones(len(origin))
    for polygons in progress.each(index_groups(_rounds(faces))):
        sources, new, amounts, measure = (each[polygons] for each in asked)
        members, actor = faces.members[polygons].tocoo(), np.full(len(faces), -1)
        actor[members.col] = members.row
        here = np.flatnonzero(actor[origin // classes] >= 0)
        acting = actor[origin[here] // classes]
        land = np.bincount(acting * classes + now[here], areas.take(origin[here]) * part[here], sources.size)
        land = land.reshape(sources.shape)
        whole, stock = land.sum(1, keepdims=True), (land * sources).sum(1, keepdims=True)
        present, own = np.take_along_axis(land, new, 1), np.take_along_axis(land * sources, new, 1)
        cases = [measure == POINTS, measure == TARGET]
        wanted = np.select(cases, [amounts * whole, amounts * whole - present], amounts * stock).clip(0)
        needed = wanted.sum(1, keepdims=True)
        parts = np.where(measure == PART, amounts, wanted / np.maximum(np.maximum(stock, needed), 1e-300))
        after = present + parts * stock - own * parts.sum(1, keepdims=True)
        shares[:, polygons] = np.stack([present, after])[..., 0] / np.where(whole > 0, whole, np.nan)[:, 0]
        moved[polygons] = (parts * (stock - own)).sum(1)
        lacking[polygons] = np.where(needed - stock > 1e-6 * whole, needed - stock, 0)[:, 0]
        reached[polygons] = ((measure == TARGET) & (needed <= 0) & (whole > 0))[:, 0]

        # What a design leaves in its class stays with its owner.
        given = (part[here] * sources[acting, now[here]])[:, None] * parts[acting] * (new[acting] != now[here, None])
        part[here] -= given.sum(1)
        parcel, slot = np.nonzero(given)
        keys, first, same = np.unique(
            origin[here[parcel]] * new.shape[1] + slot, return_index=True, return_inverse=True
        )
        taker, kept = acting[parcel[first]], part > LEAST_PART
        added = keys // new.shape[1], new[taker, slot[first]], polygons[taker], np.bincount(same, given[parcel, slot])
        origin, now, owner, part = (np.append(old[kept], more) for old, more in zip((origin, now, owner, part), added))

    held = np.bincount(owner + 1, areas.take(origin) * part, count + 1)[1:]
    changed = np.flatnonzero(now != origin % classes)
    changed = changed[np.argsort(origin[changed], kind="stable")]
    counts = np.bincount(origin[changed], minlength=areas.size).reshape(areas.shape)
    flows = Flows(origin[changed] // classes, now[changed], owner[changed], part[changed], counts)
    shares[:, np.array([each == KEEP for each in instructions], bool)] = np.nan
    total = asked.amounts.sum(1) * asked.sources.any(1)
    return Amounts(flows, total, moved, (moved - held).clip(0), lacking, reached, shares)
