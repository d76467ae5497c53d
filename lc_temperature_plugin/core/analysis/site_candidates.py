"""The cells that could be converted, ranked, and the best of them within a budget."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..areas import area_text
from ..progress import Progress
from ..scenarios.polygons import MAX_POLYGONS
from ..text import tr

BLOCK = 100  # metres: the finest that a thermal sensor tells apart, so smaller cells are ranked together
SMALLEST_SITE_KM2 = 1e-4  # about one grown tree
TIE = 0.1  # a block that the class does not fill must cool up to this part more, which is within its interval
_SAME = 1e-4  # relative: effects that differ by less do so by rounding
MOST_CELLS = 5 * MAX_POLYGONS
CURVE_REACH, CURVE_POINTS = 3, 200  # how many budgets the curve runs over, and in how many steps


class Candidates(NamedTuple):
    """One conversion in one cell each."""

    rows: np.ndarray
    columns: np.ndarray
    old: np.ndarray
    area: np.ndarray  # km² converted
    effect: np.ndarray  # its total, in °C·km² or in °C times the weights
    cost: np.ndarray  # money, or else the km² again
    clipped: np.ndarray  # whether the mask leaves out part of the cell
    rank: np.ndarray  # lower is better
    block: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Candidates]) -> Candidates:
        return cls(*map(np.concatenate, zip(*parts)))

    def take(self, index: np.ndarray | slice) -> Candidates:
        return Candidates(*(values[index] for values in self))


def ranked_by_block(cells: Candidates, cell_size: float, parts: np.ndarray) -> Candidates:
    """With the effect for its cost of each one's block and class. Single cells would scatter sites like confetti."""
    side = max(round(BLOCK / cell_size), 1)
    block = ((cells.rows // side << 24) + cells.columns // side) * len(parts) + cells.old
    _, member = np.unique(block, return_inverse=True)
    area, effect, cost = (np.bincount(member, each)[member] for each in (cells.area, cells.effect, cells.cost))
    full = parts[cells.old] * (min(side * cell_size, BLOCK) / 1000) ** 2
    value, smallness = effect / np.maximum(cost, 1e-12 * area), 1 - np.minimum(area / full, 1)
    rank = (value + TIE * smallness * np.abs(value)).astype("f4")
    return cells._replace(rank=rank, block=block).take(np.flatnonzero(area >= SMALLEST_SITE_KM2))


def best_first(found: Sequence[Candidates]) -> Candidates:
    """The best candidate of each cell, in order."""
    joined = Candidates.joined(found)
    order = np.lexsort((joined.block, joined.rank))
    cell = (joined.rows * (joined.columns.max(initial=0) + 1) + joined.columns)[order]
    return joined.take(order[np.sort(np.unique(cell, return_index=True)[1])[:MOST_CELLS]])


class Budget(NamedTuple):
    km2: float  # infinite if only money limits it
    money: float

    def used(self, cells: Candidates) -> np.ndarray:
        """The part of it that is spent up to each cell."""
        return np.maximum(np.cumsum(cells.area) / self.km2, np.cumsum(cells.cost) / self.money)


def within_budget(ranked: Candidates, budget: Budget, progress: Progress) -> tuple[Candidates, float]:
    """The first cells that reach the budget, and the part of the last one that is beyond it."""
    used = budget.used(ranked)
    chosen = ranked.take(np.s_[: np.searchsorted(used, 1 - 1e-6) + 1])
    if not len(used):
        progress.warn(tr("No site is large enough and within the model's evidence. See MAX_PERCENT and EXTRAPOLATE."))
        return chosen, 0
    if used[-1] < 1 - 1e-6:
        message = tr("The sites convert only {area}, which is {part:.0%} of the budget.")
        cause = tr("No other land qualifies: see MASK, MAX_PERCENT and EXTRAPOLATE.")
        cause = tr("That is the most allowed.") if len(used) == MOST_CELLS else cause
        progress.warn(f"{message.format(area=area_text(chosen.area.sum()), part=used[-1])} {cause}")
    excess = (chosen.area.sum() - budget.km2) / chosen.area[-1], (chosen.cost.sum() - budget.money)
    return chosen, max(0, excess[0], excess[1] / max(chosen.cost[-1], 1e-300))


def cautions_of(ranked: Candidates, count: int) -> list[str]:
    """What to know of the first `count` cells before they are called the best."""
    chosen, cautions = ranked.take(np.s_[:count]), []
    if (warming := chosen.area[chosen.effect > 0].sum()) > 0:
        message = tr("{area} of the sites would warm rather than cool: they are those that warm least.")
        cautions.append(message.format(area=area_text(warming)))
    if (free := chosen.area[chosen.cost == 0].sum()) > 0:
        message = tr("{area} of the sites cost nothing. If 0 in COST marks a gap, make it the layer's nodata value.")
        cautions.append(message.format(area=area_text(free)))
    elif count:
        value = ranked.effect / np.maximum(ranked.cost, 1e-300)
        tied = ranked.area * np.isclose(value, value[count - 1], _SAME, 0)
        if min(tied[:count].sum(), tied[count:].sum()) > chosen.area.sum() / 2:
            cautions.append(
                tr(
                    "The model gives much other land of the same class exactly the same effect, so these sites are "
                    "only examples. WEIGHTS, COST or MASK can tell places apart."
                )
            )
    return cautions


class Curve(NamedTuple):
    """What the best land does as more of it is converted."""

    km2: np.ndarray
    cost: np.ndarray
    effect: np.ndarray


def curve_of(ranked: Candidates, budget: Budget) -> Curve:
    count = min(int(np.searchsorted(budget.used(ranked), CURVE_REACH)) + 1, len(ranked.area))
    steps = np.unique(np.linspace(0, count, CURVE_POINTS).round().astype(int))
    return Curve(*(np.append(0, np.cumsum(each))[steps] for each in (ranked.area, ranked.cost, ranked.effect)))
