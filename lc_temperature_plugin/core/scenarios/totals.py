"""Each polygon's own effect, summed over all the cells where it lands."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..algebra import one_thread_for_algebra
from ..executor import THREADS
from ..geometry.edges import inside
from ..models.model import SITE_LOADS, Model, split_site_loads
from ..models.response import CellEffects
from ..progress import Progress
from ..rasters.grid import Window
from .overlay import Overlay
from .regions import Region, entries_of, find_regions, regrouped
from .weights import Counts, Weights, too_unknown


class Sums(NamedTuple):
    """Estimates (component, polygon) with site loads, for some polygons: one for each period."""

    polygons: np.ndarray
    estimates: list[np.ndarray]


class Ledger:
    """Adds up sums from separate regions. Components are the same everywhere, so their errors stay joint."""

    def __init__(self, periods: int, polygons: int) -> None:
        self.estimates = [np.zeros((1, polygons)) for _ in range(periods)]
        self.site_loads = np.zeros((periods, SITE_LOADS, polygons))

    def add(self, sums: Sums) -> None:
        for period, (estimate, loads) in enumerate(map(split_site_loads, sums.estimates)):
            self.site_loads[period][:, sums.polygons] += loads
            missing = len(estimate) - len(self.estimates[period])
            if missing > 0:
                self.estimates[period] = np.pad(self.estimates[period], [(0, missing), (0, 0)])
            self.estimates[period][: len(estimate), sums.polygons] += estimate

    def together(self, chosen: np.ndarray | slice = slice(None)) -> Ledger:
        """Of one polygon, which is all those `chosen`."""
        total = Ledger(len(self.estimates), 1)
        total.estimates = [estimate[:, chosen].sum(1, keepdims=True) for estimate in self.estimates]
        total.site_loads = self.site_loads[..., chosen].sum(-1, keepdims=True)
        return total

    def of_sites(self, model: Model, km2: np.ndarray | float) -> list[np.ndarray]:
        """For each period, the estimate of what each polygon itself will do, which converts so many `km2`."""
        return [
            np.vstack([estimate, model.site_errors(loads, km2, period)])
            for period, (estimate, loads) in enumerate(zip(self.estimates, self.site_loads))
        ]


def measures(weighted: bool) -> list[str]:
    """What `Attribution.totals` gives."""
    return ["total", "weighted", "unknown"] if weighted else ["total"]


def settle_unknown(ledgers: dict[str, Ledger]) -> None:
    """Replace the finished ledger of unknown counts with NaN for the weighted sums that lack too many of them."""
    if "unknown" in ledgers:
        lacking = np.any([too_unknown(sums) for sums in ledgers.pop("unknown").estimates], axis=0)
        for estimate in ledgers["weighted"].estimates:
            estimate[0, lacking] = np.nan


def lacks_weights(ledgers: Mapping[str, Ledger]) -> np.ndarray:
    """For each polygon, whether `settle_unknown` took its weighted sums away."""
    return np.isnan(ledgers.get("weighted", ledgers["total"]).estimates[0][0])


def summing(
    groups: np.ndarray, entries: np.ndarray, weights: np.ndarray, size: int
) -> tuple[np.ndarray, sparse.csr_matrix]:
    """The distinct groups, and the matrix that sums weighted `entries` of an axis of `size` into them."""
    distinct, group = np.unique(groups, return_inverse=True)
    return distinct, sparse.csr_matrix((weights, (group, entries)), (len(distinct), size))


@one_thread_for_algebra()
def owner_totals(
    overlay: Overlay, owner: np.ndarray, count: int, weights: Weights | None, progress: Progress
) -> dict[str, Ledger]:
    """The total of each of the first `count` owners and, with weights, its weighted total. `owner` is by conversion."""
    model, wanted = overlay.model, overlay.change.per_cell(owner < count) > 0

    def totals(_: None, region: Region) -> list[Sums]:
        attribution = Attribution(overlay, region.cells[wanted[region.cells]], region.window, owner)
        joint, counts = attribution.joint, weights.around(region.window, model.reach) if weights else None
        by_period = [
            attribution.totals(
                model.cell_effects(joint, period, site_loads=True) if len(joint) else None, period, counts
            )
            for period in progress.unreported.each(range(len(model.periods)))
        ]
        kept = attribution.owners < count
        return [Sums(attribution.owners[kept], [each[:, kept] for each in estimates]) for estimates in zip(*by_period)]

    ledgers = {measure: Ledger(len(model.periods), count) for measure in measures(bool(weights))}
    for sums in THREADS.map(totals, find_regions(overlay.change, 0, model.grid.whole), progress):
        for ledger, each in zip(ledgers.values(), sums):
            ledger.add(each)
    settle_unknown(ledgers)
    progress.update(1)
    return ledgers


class Attribution:
    """Shares out the totals of the cells in `window` among the owners of their conversions.

    Where owners share a cell, each gets what it would do alone. What they do only together goes by area.
    """

    def __init__(self, overlay: Overlay, cells: np.ndarray, window: Window, owner: np.ndarray) -> None:
        """`cells` are the overlay's cells in `window`, and perhaps more. `owner` has one for each conversion."""
        conversions = entries_of(overlay.change.conversions.cell, cells)[0]
        conversions = conversions[overlay.known[conversions]]
        self.joint = joint = regrouped(overlay.change, conversions)
        counted = inside(joint.rows, joint.columns, window)[joint.conversions.cell]
        cell, amount = joint.conversions.cell[counted], joint.conversions.amount[counted]
        conversions = conversions[counted]
        owner, self._model, self._land = owner[conversions], overlay.model, np.zeros(len(joint))
        self._land[cell] = overlay.land[overlay.change.conversions.cell[conversions]]
        part = amount / np.maximum(np.bincount(cell, amount), 1e-300)[cell]
        self.owners, self._by_area = summing(owner, cell, part, len(joint))

        _, first, piece = np.unique(cell * (owner.max(initial=0) + 1) + owner, return_index=True, return_inverse=True)
        shared = np.bincount(cell[first])[cell[first]] > 1
        self._alone = regrouped(overlay.change, conversions[shared[piece]], piece[shared[piece]])
        first = first[shared]
        ones, entries, self._alone_land = np.ones(len(first)), np.arange(len(first)), self._land[cell[first]]
        self._in_cell = sparse.csr_matrix((ones, (cell[first], entries)), (len(joint), len(first)))
        place = np.searchsorted(self.owners, owner[first])
        self._own = sparse.csr_matrix((ones, (place, entries)), (len(self.owners), len(first)))

    def totals(self, effects: CellEffects | None, period: int, counts: Counts | None) -> list[np.ndarray]:
        """Estimates (component, owner) in °C·km² and in °C times any `counts`, and then their `unknown_effect`.

        `cell_effects` are those of `joint`, with site loads, or None if that is empty.
        """
        if effects is None:
            return [np.zeros((1, 0)) for _ in measures(counts is not None)]
        model, parts = self._model, [(effects, self.joint, self._land)]
        if len(self._alone):
            parts.append((model.cell_effects(self._alone, period, site_loads=True), self._alone, self._alone_land))
        sums = [self._shared_out(*(model.summed(each, change, period) * land for each, change, land in parts))]
        if counts:
            sums.append(self._shared_out(*(counts.weighted(model, each, change, period) for each, change, _ in parts)))
            unknown = self._shared_out(counts.unknown_effect(model, effects, self.joint, period))
            sums.append(np.pad(unknown, [(0, SITE_LOADS), (0, 0)]))
        return sums

    def _shared_out(self, joint: np.ndarray, alone: np.ndarray | None = None) -> np.ndarray:
        """(component, owner) from the totals of each cell and, in shared cells, of each owner alone."""
        if alone is None:
            return (self._by_area @ joint.T).T
        return (self._own @ alone.T + self._by_area @ (joint.T - self._in_cell @ alone.T)).T
