"""What each class adds to the temperature today: what turning it into a reference class would take away."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ...cover.layer import Cover
from ...models.change import Change, Conversions
from ...models.model import Model
from ...models.response import CellEffects
from ...models.support import EXTRAPOLATED, NO_EVIDENCE, SUPPORTED
from ...rasters.grid import Window
from ...scenarios.regions import LEAST_SUPPORTED, regrouped, with_footprints
from ...scenarios.zonal import counted_part

MOST_UNKNOWN = 0.5  # of a cell or a zone, in classes without evidence, for it to get a number


class Clearing:
    """Every class that has evidence for it turns into the reference, on a canvas of the model's grid.

    Sites' own anomalies stay: they are what land cover does not explain.
    """

    def __init__(self, model: Model, period: int, reference: int, cover: Cover, canvas: Window) -> None:
        self._model, self._period, self._canvas = model.typical, period, canvas
        self._support = model.supports[period]
        # (row, column, class): the part of each cell that is converted, or would be with evidence
        self._amounts = np.nan_to_num(cover.shares) * (cover.mapped / counted_part(cover.mapped))[..., None]
        self._known = self._support.known[:, reference]
        converted = self._amounts * (self._known & (np.arange(len(self._known)) != reference))
        rows, columns = np.nonzero(converted.any(-1))
        cell, old = np.nonzero(converted[rows, columns])
        conversions = Conversions(cell, old, np.full(len(cell), reference), converted[rows[cell], columns[cell], old])
        change = Change(rows + canvas.row, columns + canvas.column, cover.shares[rows, columns], conversions)
        self._change = with_footprints(change, model.blur)

    def parts(self, errors: bool) -> Iterator[tuple[int, CellEffects, Change]]:
        """Each class, with the effects and the cells of its conversion. It adds the opposite of those.

        A class's part is its own conversion's. What all together do beyond that is shared by their amounts in the cell.
        """
        model, whole, period = self._model, self._change, self._period
        if not len(whole):
            return
        cell, old, _, amount = whole.conversions
        alone = {index: regrouped(whole, np.flatnonzero(old == index)) for index in np.unique(old).tolist()}
        joint = model.cell_effects(whole, period, False)
        for index, change in alone.items():
            for rest, own in zip(joint, model.cell_effects(change, period, False)):
                if rest is not None and own is not None:
                    rest[:, cell[old == index]] -= own
        portion = amount / whole.per_cell(amount)[cell]
        for index, change in alone.items():
            effects = model.cell_effects(change, period, errors)
            for rest, own in zip(joint, effects):
                if rest is not None and own is not None:
                    own[0] += rest[0, cell[old == index]] * portion[old == index]
            yield index, effects, change

    @cached_property
    def _doubts(self) -> np.ndarray:
        whole = self._change
        _, old, new, amount = whole.conversions
        extrapolated = self._support.levels(whole) < SUPPORTED
        untraced = self._model.untraced[self._period, old, new]
        amounts = np.array([whole.per_cell(amount * each) for each in (1, extrapolated, untraced)], "f4")
        return np.concatenate([whole.placed(amounts, self._canvas), [self._amounts @ ~self._known]])

    def doubts(self, window: Window) -> np.ndarray:
        """(4, row, column): parts of each cell that are converted, extrapolated, untraced, and without evidence."""
        return self._doubts[(slice(None), *window.within(self._canvas).slices)]


def evidence_levels(doubts: np.ndarray) -> np.ndarray:
    """(row, column) from `Clearing.doubts`. The reference itself is within the evidence."""
    converted, extrapolated, _, unknown = doubts
    within = extrapolated + unknown <= (1 - LEAST_SUPPORTED) * (converted + unknown)
    return np.where(unknown > MOST_UNKNOWN, NO_EVIDENCE, np.where(within, SUPPORTED, EXTRAPOLATED)).astype("u1")
