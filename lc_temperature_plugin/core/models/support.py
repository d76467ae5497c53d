"""Which conversions a model has seen, how much of them, and where. docs/method.md gives the rules."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy import ndimage

from .change import Change
from .flows import explain_change
from .footprint import cells_per_footprint
from .response import INTERVAL_WIDTH

NO_EVIDENCE, EXTRAPOLATED, SUPPORTED = 0, 1, 2
LEAST_EVENTS = 5  # cells that must show a conversion, and independent footprints that must reach an amount
LEAST_AMOUNT = 0.002  # of a cell: less is rounding between grids
ROUNDING = 1e-4  # of a cell, in amounts that are compared
FARTHEST = 255  # the stored remoteness of a place with no event near it
# Standard errors beyond the evidence, as parts of the effect.
DOUBLING_ERROR = 0.05  # for each doubling of the largest amount seen: a response may curve
PLACE_ERROR = 0.05  # far from every event; Local effects adds its own for how effects vary over space
# Before any evidence, a conversion's standard error is this part of a typical effect, together with this many times
# the noise. The second keeps a model that found little from being sure that there is nothing to find.
TYPICAL_EFFECTS, NOISES = 0.7, 4.0


@dataclass(frozen=True)
class SeenConversions:
    """Tables by (from class, to class). One date treats the difference between nearby places as a change."""

    events: np.ndarray  # cells that show the conversion
    event_rate: np.ndarray  # part of the cells in which one shrank and the other grew, or both occur nearby
    typical: np.ndarray  # the amount converted in a typical event, weighted by amount
    largest: np.ndarray  # the amount that LEAST_EVENTS events reach
    largest_change: np.ndarray  # (class,): the same for a class's whole gain or loss

    @property
    def seen(self) -> np.ndarray:
        return self.events >= LEAST_EVENTS

    @property
    def known(self) -> np.ndarray:
        """Conversions that get a number: seen in either direction, or no change at all."""
        return self.seen | self.seen.T | np.eye(len(self.events), dtype=bool)

    def explain(self, rows: np.ndarray, columns: np.ndarray, before: np.ndarray, after: np.ndarray) -> Change:
        """The conversions behind a net change in shares (cell, class), using known ones wherever they suffice."""
        return explain_change(rows, columns, before, after, self.known)


def in_any_period(periods: Sequence[SeenConversions]) -> SeenConversions:
    """The most that any of the periods has seen."""
    tables = (np.max([getattr(each, field.name) for each in periods], 0) for field in fields(SeenConversions))
    return SeenConversions(*tables)


@dataclass(frozen=True)
class Support(SeenConversions, ABC):
    """One period's evidence, and the rule that judges a change by it."""

    effect_scale: float  # °C of a typical whole-cell conversion
    blur: np.ndarray  # (2,): the footprint's standard deviation in cells, down and across; zeros judge cells alone

    @property
    def missing_effects(self) -> np.ndarray:
        """(from, to): the °C that a conversion should have caused, if it left no trace between two dates; else zero."""
        return np.zeros(self.events.shape)

    @abstractmethod
    def remoteness(self, old: np.ndarray, new: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """From 0 among a conversion's events to 1 far from them. Over a half, it was seen only elsewhere."""

    @abstractmethod
    def extrapolation_error(self, change: Change, effect: np.ndarray) -> np.ndarray:
        """The standard error in °C that extrapolating adds to each cell's `effect`."""

    def judges_like(self, other: Support) -> bool:
        """Whether both give the same `extrapolations`, as periods do that have temperatures in the same places."""
        names = {field.name for field in fields(self)} - {"effect_scale", "noise"}
        return type(self) is type(other) and all(np.array_equal(getattr(self, n), getattr(other, n)) for n in names)

    def levels(self, change: Change, extrapolations: np.ndarray | None = None) -> np.ndarray:
        """NO_EVIDENCE, EXTRAPOLATED or SUPPORTED for each conversion. Its `extrapolations` may be at hand."""
        _, old, new, _ = change.conversions
        reasons = self.extrapolations(change) if extrapolations is None else extrapolations
        level = np.where(reasons.any(0), EXTRAPOLATED, SUPPORTED)
        return np.where(self.known[old, new], level, NO_EVIDENCE).astype("u1")

    def extrapolations(self, change: Change) -> np.ndarray:
        """(3, conversion): whether it was not seen in this direction, only in smaller amounts, or only elsewhere."""
        _, old, new, _ = change.conversions
        beyond, elsewhere = self.extrapolation(change)
        return np.array([~self.seen[old, new] & (old != new), beyond > 0, elsewhere])

    def extrapolation(self, change: Change) -> tuple[np.ndarray, np.ndarray]:
        """For each conversion: the part of it beyond the amounts seen, and whether it was seen only elsewhere."""
        return self._beyond(change)[0], self._remoteness_of(change) > 0.5

    def _remoteness_of(self, change: Change) -> np.ndarray:
        cell, old, new, _ = change.conversions
        return self.remoteness(old, new, change.rows[cell], change.columns[cell]) * (old != new)

    def _beyond(self, change: Change) -> tuple[np.ndarray, np.ndarray]:
        """For each conversion: the part of it beyond the amounts seen, and the amount seen that it exceeds most."""
        _, old, new, _ = change.conversions
        limits = np.where(self.seen, self.largest, self.largest.T)[old, new], *self.largest_change.take([old, new])
        seen_part, exceeded = np.full((2, len(old)), np.inf)
        for limit, amount in zip(limits, change.footprint_amounts):
            part = (limit + ROUNDING) / np.maximum(amount, 1e-12)
            seen_part, exceeded = np.minimum(part, seen_part), np.where(part < seen_part, limit + ROUNDING, exceeded)
        return (1 - seen_part).clip(0) * (old != new), exceeded


@dataclass(frozen=True)
class NeighbourhoodSupport(Support):
    """Amounts are those of whole footprints, and events count for less with distance."""

    distances: np.ndarray  # (from, to, knot row, knot column): `remoteness`, from 0 to FARTHEST
    knot_spacing: int  # cells. The first knot is in the middle of the first square of that side.
    noise: float  # °C by which a neighbourhood departs from the model
    untraced: np.ndarray  # (from, to): `missing_effects`

    @property
    def missing_effects(self) -> np.ndarray:
        return self.untraced

    def remoteness(self, old: np.ndarray, new: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        classes, _, down, across = self.distances.shape
        row, column = (
            ((position + 0.5) / self.knot_spacing - 0.5).clip(0, count - 1)
            for position, count in ((rows, down), (columns, across))
        )
        # The conversions' maps lie one under another, and no position falls between two of them.
        at = [(old.astype(np.intp) * classes + new) * down + row, column]
        return ndimage.map_coordinates(self.distances.reshape(-1, across), at, "f8", 1, "nearest") / FARTHEST

    def extrapolation_error(self, change: Change, effect: np.ndarray) -> np.ndarray:
        _, old, new, amount = change.conversions
        (beyond, largest), remoteness = self._beyond(change), self._remoteness_of(change)
        # Beyond the evidence, even a small estimate may hide an effect that noise kept the events from showing.
        footprints = np.maximum(self.events, self.events.T)[old, new] / cells_per_footprint(self.blur)
        unseen = np.hypot(TYPICAL_EFFECTS * self.effect_scale, NOISES * self.noise)
        shown = self.noise / largest / np.sqrt(np.maximum(footprints, 1))
        outside = amount * (1 - (1 - beyond) * (1 - remoteness))
        hidden = change.per_cell(outside * unseen * shown / np.maximum(np.hypot(unseen, shown), 1e-30))
        doublings = -np.log2(np.maximum(1 - beyond, LEAST_AMOUNT))
        part = np.hypot(DOUBLING_ERROR * doublings, PLACE_ERROR * remoteness)
        per_unit = np.abs(effect) / np.maximum(change.per_cell(amount), 1e-12)
        missing = change.per_cell(amount * self.untraced[old, new]) / INTERVAL_WIDTH
        return missing + np.hypot(hidden, change.per_cell(amount * part) * per_unit)
