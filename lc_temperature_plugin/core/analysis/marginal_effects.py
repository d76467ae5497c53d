"""Changes tried in many cells: the average marginal effect of a conversion, and a class's permutation importance."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..models.change import Change, Conversions
from ..models.data import TrainingData
from ..models.model import Model
from ..models.response import INTERVAL_WIDTH, half_width
from ..models.support import SUPPORTED, SeenConversions
from ..models.verdicts import Verdict, by_width, judge
from ..progress import SILENT, Progress

LEAST_CELLS = 20  # that a change is tried in
BATCH = 20_000  # cells that are evaluated together
LATTICE = 16  # places along each side of the grid, where there is no map to choose them from
ROUND_AMOUNTS = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1.0)
SHUFFLED = 400  # cells for each class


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
    levers = np.array([model.levers[entry.old, entry.new] for entry in interventions], bool)
    verdicts[levers] = np.minimum(verdicts[levers], Verdict.ROUGH)  # its interval leaves out `LEVER_ERROR`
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


def permutation_importance(
    model: Model, data: TrainingData, errors: np.ndarray, progress: Progress = SILENT
) -> np.ndarray:
    """(period, class): the rise in RMSE, in °C, from the held-out `errors` (period, row, column).

    Each cell in turn takes the class's share, or its change, from another cell; the other classes make room.
    What the cell would spill over counts as its own error.
    """
    generator = np.random.default_rng(0)
    cells = np.flatnonzero(np.isfinite(errors).any(0))
    features, classes = data.predictors.features.reshape(-1, len(data.legend)), len(data.legend)
    tried, values, weights = [], [], []
    for column in features[cells].T:
        # Only cells whose value differs need trying, so a rare class is measured as well as a common one.
        shuffled = generator.permutation(column)
        differing = np.flatnonzero(shuffled != column)
        sample = generator.choice(differing, min(SHUFFLED, len(differing)), replace=False)
        tried.append(cells[sample])
        values.append(shuffled[sample])
        weights.append(np.full(len(sample), len(differing) / len(cells) / max(len(sample), 1)))
    shuffled_class = np.repeat(np.arange(classes), [len(each) for each in tried])
    cell, value, weight = map(np.concatenate, (tried, values, weights))
    before = data.predictors.shares.reshape(-1, classes)[cell].astype("f8")
    actual, share = before, value.astype("f8")
    if data.two_dates:
        actual, share = before + features[cell], (before[np.arange(len(cell)), shuffled_class] + value).clip(0, 1)
    altered = with_share(actual, shuffled_class, share)
    # What a pure cell gives up goes to the commonest other class.
    commonest = np.argsort(-before.sum(0))[:2]
    receiver = np.where(shuffled_class == commonest[0], commonest[-1], commonest[0])
    altered[np.arange(len(cell)), receiver] += (1 - altered.sum(1)).clip(0)
    position = data.model_cells(cell)
    changes = [_between(*position, before, after) for after in (actual, altered)]
    importance = np.zeros((len(model.periods), classes))
    for period in range(len(model.periods)):
        progress.update(period / len(model.periods))
        first, second = (model.typical.totals(change, period, errors=False)[0] for change in changes)
        error, squared = np.nan_to_num(errors[period].ravel()[cell]), np.nanmean(errors[period] ** 2)
        rise = np.bincount(shuffled_class, weight * ((error - (second - first)) ** 2 - error**2), classes)
        importance[period] = np.sqrt((squared + rise).clip(0)) - np.sqrt(squared)
    return importance


def _between(rows: np.ndarray, columns: np.ndarray, before: np.ndarray, after: np.ndarray) -> Change:
    """A change with this outcome, routed through the class that moves most. Responses see only the outcome."""
    difference = after - before
    hub = np.abs(difference).argmax(1)
    cell, new = np.nonzero(difference)
    return Change(rows, columns, before, Conversions(cell, hub[cell], new, difference[cell, new]))
