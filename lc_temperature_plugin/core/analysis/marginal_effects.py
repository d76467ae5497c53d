"""Average marginal effects: one conversion at a time, tried in many cells."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..models.change import Change, Conversions
from ..models.model import Model
from ..models.response import INTERVAL_WIDTH, half_width
from ..models.support import SUPPORTED, SeenConversions
from ..models.verdicts import by_width, judge
from ..progress import SILENT, Progress

LEAST_CELLS = 20  # that a change is tried in
BATCH = 20_000  # cells that are evaluated together
LATTICE = 16  # places along each side of the grid, where there is no map to choose them from
ROUND_AMOUNTS = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1.0)


class Cells(NamedTuple):
    """Where changes can be tried, in the order of the model's grid."""

    rows: np.ndarray
    columns: np.ndarray
    shares: np.ndarray  # (cell, class)


class Intervention(NamedTuple):
    old: int
    new: int
    amount: float  # part of a cell
    room: float = 0.0  # the least share of the old class to start from, if more than `amount`


class MarginalEffects(NamedTuple):
    """°C with spill-over included, as (intervention, period). Intervals are half-widths at 95%. NaN: no evidence."""

    effect: np.ndarray  # the mean over the cells
    confidence: np.ndarray  # for that mean
    prediction: np.ndarray  # for what one cell would show
    supported: np.ndarray  # the part of the cells within the evidence
    verdicts: np.ndarray

    @property
    def always_supported(self) -> np.ndarray:
        """(intervention,): the least part within the evidence, over the periods that give a number."""
        return np.where(np.isnan(self.effect), 1, self.supported).min(1)


def _supported_amount(support: SeenConversions, old: int, new: int) -> float:
    """The round amount nearest below that of a typical event."""
    typical = float(support.typical[old, new])
    return max((amount for amount in ROUND_AMOUNTS if amount <= typical + 1e-5), default=typical)


def frequent_changes(model: Model, events: np.ndarray, least_events: int, percent: float | None) -> list[Intervention]:
    """Changes with enough `events` (from, to) and enough evidence, those that convert the most land first."""
    support = model.support
    old, new = np.nonzero(support.seen & (np.minimum(events, support.events) >= least_events))
    order = np.argsort(-(np.minimum(events, support.events) * support.typical)[old, new], kind="stable")
    return [
        Intervention(int(old), int(new), percent / 100 if percent else _supported_amount(support, old, new))
        for old, new in zip(old[order], new[order])
    ]


def average_marginal_effects(
    model: Model, cells: Cells, interventions: Sequence[Intervention], tries: int, progress: Progress = SILENT
) -> MarginalEffects:
    """Each intervention's effect in up to `tries` cells, spread evenly over those that have room for it."""
    effect, confidence, scatter, supported = np.zeros((4, len(interventions), len(model.periods)))
    ranked = {old: _ranked(cells.shares[:, old]) for old in {entry.old for entry in interventions}}
    step = max(1, BATCH // tries)
    for start in range(0, len(interventions), step):
        part = slice(start, start + step)
        chosen = [_choose(*ranked[entry.old], max(entry.amount, entry.room), tries) for entry in interventions[part]]
        change, counts = _change(cells, interventions[part], chosen), np.array([len(each) for each in chosen])
        for period in range(len(model.periods)):
            progress.update((start + len(chosen) * period / len(model.periods)) / len(interventions))
            supported[part, period] = _means(model.supports[period].levels(change) == SUPPORTED, counts)
            totals = model.typical.totals(change, period)
            mean = _means(totals, counts)
            effect[part, period], confidence[part, period] = mean[0], half_width(mean)
            scatter[part, period] = _means(np.einsum("ec,ec->c", totals, totals, dtype="f8"), counts) - mean[0] ** 2
    for index, entry in enumerate(interventions):
        hidden = model.hidden[:, entry.old, entry.new]
        effect[index, hidden] = confidence[index, hidden] = np.nan
    untraced = np.array([model.untraced[:, entry.old, entry.new] for entry in interventions]).reshape(effect.shape)
    verdicts = judge(model.diagnostics, by_width(effect, confidence, confidence), supported, untraced)
    prediction = INTERVAL_WIDTH * np.sqrt(scatter.clip(0) + model.diagnostics.residual_error**2)
    return MarginalEffects(effect, confidence, np.maximum(prediction, confidence), supported, verdicts)


def effect_where_seen(model: Model, entry: Intervention) -> tuple[MarginalEffects, float]:
    """Without a map: the effect on pure land near its events, and the part of the grid that is near them."""
    sides = (np.linspace(0, size - 1, LATTICE).round().astype(int) for size in (model.grid.height, model.grid.width))
    rows, columns = (position.ravel() for position in np.meshgrid(*sides, indexing="ij"))
    old, new = np.full_like(rows, entry.old), np.full_like(rows, entry.new)
    remoteness = np.min([support.remoteness(old, new, rows, columns) for support in model.supports], 0)
    near = remoteness <= max(0.5, remoteness.min())
    shares = np.eye(len(model.legend))[old[near]]
    marginal = average_marginal_effects(model, Cells(rows[near], columns[near], shares), [entry], LEAST_CELLS)
    return marginal, float(np.mean(remoteness <= 0.5))


def part_leaving(model: Model, cells: Cells, interventions: Sequence[Intervention]) -> np.ndarray:
    """(period,): the part of these changes' effects that lands on other cells."""
    chosen = [_choose(*_ranked(cells.shares[:, entry.old]), entry.amount, LEAST_CELLS) for entry in interventions]
    change, parts = _change(cells, interventions, chosen), np.zeros(len(model.periods))
    for period, response in enumerate(model.responses):
        direct, spillover = response.cell_effects(change, errors=False)
        if spillover is not None and response.kernel is not None:
            leaving = spillover * (1 - response.kernel[0].flat[response.kernel[0].size // 2])
            parts[period] = np.abs(leaving).sum() / max(np.abs([direct + spillover - leaving, leaving]).sum(), 1e-30)
    return parts


def _means(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.add.reduceat(values, np.cumsum(counts) - counts, axis=-1, dtype="f8") / counts


def _ranked(shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cells that hold a class (all, if none does), those with the most first, and their shares."""
    holders = np.flatnonzero(shares > 0) if shares.any() else np.arange(len(shares))
    holders = holders[np.argsort(-shares[holders], kind="stable")]
    return holders, shares[holders]


def _choose(holders: np.ndarray, shares: np.ndarray, room: float, tries: int) -> np.ndarray:
    """Cells with room or, where those are few, the cells that come nearest."""
    count = max(np.count_nonzero(shares >= room - 1e-6), LEAST_CELLS, len(holders) // 10)
    fitting = np.sort(holders[:count])
    tries = min(tries, len(fitting))
    return fitting[((np.arange(tries) + 0.5) * len(fitting) / tries).astype(int)]


def _change(cells: Cells, interventions: Sequence[Intervention], chosen: Sequence[np.ndarray]) -> Change:
    cell = np.concatenate(chosen)
    old, new, amount, room = (np.repeat(column, [len(each) for each in chosen]) for column in zip(*interventions))
    before, index = cells.shares[cell].astype("f8"), np.arange(len(cell))
    before = with_share(before, old, np.maximum.reduce([before[index, old], amount, room]))
    return Change(cells.rows[cell], cells.columns[cell], before, Conversions(index, old, new, amount))


def with_share(shares: np.ndarray, classes: np.ndarray, share: np.ndarray) -> np.ndarray:
    """(cell, class) shares with one class in each cell set to `share`, and the others scaled to fill the rest."""
    index = np.arange(len(shares))
    result = shares.copy()
    result[index, classes] = 0
    result *= ((1 - share) / np.maximum(result.sum(1), 1e-12))[:, None]
    result[index, classes] = share
    return np.where((share == shares[index, classes])[:, None], shares, result)
