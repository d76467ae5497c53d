"""Where a conversion would cool most: a map of its effect per km², and the best sites within a budget."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..algebra import one_thread_for_algebra
from ..cover.maps import CoverMap
from ..errors import UserError
from ..geometry.edges import Edges, window_around
from ..geometry.shapes import clean_shapes
from ..models.change import Change, Conversions
from ..models.model import Model
from ..models.response import half_width
from ..models.support import EXTRAPOLATED, LEAST_AMOUNT, NO_EVIDENCE, SUPPORTED, SeenConversions
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..rasters.grid import Window
from ..scenarios.notes import area_text
from ..scenarios.overlay import common_window
from ..scenarios.patch import UNCHANGED, cell_support
from ..scenarios.polygons import FROM_FIELD, MAX_POLYGONS, PERCENT_FIELD, TO_FIELD, Scenario, is_blank, period_index
from ..scenarios.rasters import EffectFiles, EffectMaps, create_effect_rasters
from ..scenarios.regions import find_regions, regrouped
from ..scenarios.summary import Row, as_rows, bounded_names, with_bounds
from ..scenarios.tabulation import ZonalTable, edges_in_cells, tabulate_zones
from ..scenarios.weights import Counts, Weights, open_weights, too_unknown
from ..text import tr
from .site_shapes import site_shapes

DEFAULT_BUDGET = 0.01  # of the land that could be converted
CHUNK = 50_000  # candidates scored at once
SMALLEST_SITE = 0.05  # of a cell, unless the evidence or the mask allows no more
# Whatever they allow: 100 m², about one grown tree, or this part of a cell if that is less.
SMALLEST_SITE_KM2, SMALLEST_PART_OF_SMALL_CELL = 1e-4, 0.2
USABLE_SITE_KM2, TIE = 0.001, 0.1  # a smaller site must cool up to this part more, which is within its interval


@dataclass(frozen=True)
class Search:
    to_class: object
    from_class: object = None  # empty: every class
    period: str = ""  # empty: map them all, and choose sites by the first
    budget_km2: float | None = None
    mask: Scenario | None = None  # only its geometry counts
    weights: PathLike | None = None
    extrapolate: bool = False  # whether sites may go beyond the evidence


@dataclass(frozen=True)
class Sites:
    """A scenario in the model's CRS, the best site first."""

    columns: dict[str, type]
    rows: list[Row]
    polygons: list[bytes]  # WKB


class _Candidates(NamedTuple):
    """Possible sites: one conversion in one cell."""

    score: np.ndarray  # the effect per km² converted
    rows: np.ndarray
    columns: np.ndarray
    before: np.ndarray
    old: np.ndarray
    amount: np.ndarray
    available: np.ndarray  # the amount of the old class within the mask
    land: np.ndarray  # km² of an amount of 1
    clipped: np.ndarray  # whether the mask leaves out part of the cell

    def take(self, index: np.ndarray) -> _Candidates:
        return _Candidates(*(values[index] for values in self))

    def change(self, new: int) -> Change:
        cell = np.arange(len(self.rows))
        conversions = Conversions(cell, self.old, np.full_like(cell, new), self.amount)
        return Change(self.rows, self.columns, self.before, conversions)


@one_thread_for_algebra()
def find_opportunities(
    model: Model,
    baseline: CoverMap,
    search: Search,
    files: EffectFiles,
    sites: bool = True,
    progress: Progress = SILENT,
) -> Sites | None:
    """Write the map, and return the sites if they are wanted."""
    ranked = period_index(model.periods, search.period)
    seen = model.supports[ranked] if sites or search.period.strip() else model.support
    new, old_classes = _conversion(model, search, seen)
    periods = [ranked] if search.period.strip() else list(range(len(model.periods)))
    if search.budget_km2 is not None and not search.budget_km2 > 0:
        raise UserError(tr("BUDGET_KM2 must be above zero."))
    weights = open_weights(search.weights, model.grid) if search.weights else None
    extent = common_window(model, baseline)
    mask = (
        clean_shapes(search.mask.polygons, search.mask.wkt, model.grid.part(extent), progress.part(0, 0.05))
        if search.mask
        else None
    )
    if search.mask and mask:
        edges = edges_in_cells(mask, search.mask, model.grid)
        extent = edges.window().clipped(extent) if len(edges.shape) else Window(0, 0, 0, 0)
    else:
        edges = Edges.of_window(extent)
    if extent.empty:
        raise _nothing_to_convert(model, baseline)
    for warning in model.diagnostics.warnings:
        progress.warn(warning)
    found: list[_Candidates] = []
    convertible = unweighted = 0.0  # km²
    least_support = EXTRAPOLATED if search.extrapolate else SUPPORTED
    most = np.ones(len(old_classes)) if search.extrapolate else model.supports[ranked].largest[:, new]
    names, unit = (
        [model.periods[index] for index in periods],
        tr("°C·weight per km²") if weights else tr("°C·km² per km²"),
    )
    with create_effect_rasters(files, model, extent, names, unit) as writer:
        for table in tabulate_zones(edges, model.grid, extent, baseline, progress.part(0.05, 0.9)):
            window = window_around(table.rows, table.columns)
            counts = weights.around(window, model.reach) if weights else None
            change = _everything(table, old_classes, new)
            if not len(change.conversions.cell):
                continue
            known = seen.known[change.conversions.old, new]
            areas = change.only(known).per_cell(change.conversions.amount[known]) * table.land
            maps = _map(model, change, table.land, window, periods, counts, files.bounded)
            writer.write(maps)
            unknown = np.isnan(maps.effect[:, table.rows - window.row, table.columns - window.column]).all(0)
            convertible += areas[~unknown].sum()
            unweighted += areas[unknown].sum()
            for tried in _candidates(table, change.only(known), most) if sites else ():
                found.append(_best([_scored(model, tried, new, least_support, ranked, counts)]))
                if sum(len(each.score) for each in found) > 4 * MAX_POLYGONS:
                    found = [_best(found)]
    if unweighted:
        _report_unweighted(unweighted, convertible, progress)
    if not convertible:
        raise _nothing_to_convert(model, baseline)
    if not sites:
        return None
    chosen = _within_budget(_best(found), search.budget_km2 or DEFAULT_BUDGET * convertible, progress)
    chosen = chosen.take(np.argsort(chosen.score.astype("f4"), kind="stable"))
    polygons = site_shapes(model.grid, chosen.rows, chosen.columns, chosen.clipped, mask)
    return Sites(*_site_table(model, chosen, new, ranked, weights, progress), polygons)


def _conversion(model: Model, search: Search, seen: SeenConversions) -> tuple[int, np.ndarray]:
    """The new class, and which classes may turn into it."""
    legend = model.legend
    new, classes = legend.index(search.to_class), np.arange(len(legend))
    old_classes = classes != new
    if not is_blank(search.from_class):
        old_classes &= classes == legend.index(search.from_class)
        if not old_classes.any():
            raise UserError(tr("FROM_CLASS and TO_CLASS are the same class. Change one, or leave FROM_CLASS empty."))
    possible = seen.known[:, new] & (classes != new)
    if not (possible & old_classes).any():
        if periods := [name for name, own in zip(model.periods, model.supports) if own.known[old_classes, new].any()]:
            message = tr("The model has evidence for this conversion only in {periods}. Set PERIOD to one of those.")
            raise UserError(message.format(periods=", ".join(periods)))
        message = tr(
            "The model has no evidence for this conversion, so it can give no number. Classes that it has "
            "evidence for turning into {target}: {classes}."
        )
        listed = ", ".join(name for name, known in zip(legend.names, possible) if known) or tr("none")
        raise UserError(message.format(target=legend.names[new], classes=listed))
    return new, old_classes


def _nothing_to_convert(model: Model, baseline: CoverMap) -> UserError:
    message = tr(
        "There is no land to convert: check FROM_CLASS, and that MASK overlaps the map. BASELINE covers {baseline}; "
        "MODEL covers {model}."
    )
    return UserError(message.format(baseline=baseline.grid.extent_text, model=model.grid.extent_text))


def _report_unweighted(unweighted: float, weighted: float, progress: Progress) -> None:
    """The km² that could be converted, without and with known weights around them."""
    message = tr(
        "WEIGHTS does not cover {area} of the land that could be converted, which gets no number and no site. Use a "
        "raster that reaches further, with 0 where nobody lives, or set MASK to the area that it covers."
    ).format(area=area_text(unweighted))
    if not weighted:
        raise UserError(message)
    progress.warn(message)


def _everything(table: ZonalTable, old_classes: np.ndarray, new: int) -> Change:
    """All the land of the old classes, converted."""
    areas = np.add.reduceat(table.areas, np.searchsorted(table.cell, np.arange(len(table.rows))))
    amounts = np.minimum(areas / table.land[:, None], table.shares) * old_classes
    amounts[amounts.sum(1) < LEAST_AMOUNT * _masked_part(table)] = 0
    cell, old = np.nonzero(amounts)
    conversions = Conversions(cell, old, np.full_like(cell, new), amounts[cell, old])
    return Change(table.rows, table.columns, table.shares, conversions)


def _masked_part(table: ZonalTable) -> np.ndarray:
    return np.bincount(table.cell, table.size)


def _per_km2(
    model: Model, change: Change, land: np.ndarray, period: int, counts: Counts | None, errors: bool
) -> np.ndarray:
    """The estimate (component, cell) of each cell's total effect over its converted area; NaN for unknown counts."""
    amount, effects = change.per_cell(change.conversions.amount), model.cell_effects(change, period, errors)
    if counts is None:
        return model.summed(effects, change, period) / amount
    unknown = too_unknown(counts.unknown_effect(model, effects, change, period))
    return np.where(unknown, np.nan, counts.weighted(model, effects, change, period) / (amount * land))


def _map(
    model: Model,
    change: Change,
    land: np.ndarray,
    window: Window,
    periods: Sequence[int],
    counts: Counts | None,
    errors: bool,
) -> EffectMaps:
    effect, width = np.full((2, len(periods), window.height, window.width), np.nan, "f4")
    support = np.empty(effect.shape, "u1")
    for band, period in enumerate(periods):
        levels = model.supports[period].levels(change)
        support[band] = change.placed(cell_support(change, levels), window, UNCHANGED)
        conversions = np.flatnonzero(levels != NO_EVIDENCE)
        if len(conversions):
            known, cells = regrouped(change, conversions), np.unique(change.conversions.cell[conversions])
            estimate = _per_km2(model, known, land[cells], period, counts, errors)
            effect[band], width[band] = known.placed(np.stack([estimate[0], half_width(estimate)]), window, np.nan)
    return EffectMaps(window, effect, width, support)


def _candidates(table: ZonalTable, change: Change, most: np.ndarray) -> Iterator[_Candidates]:
    """Each old class in each cell, with at `most` (class,) of it converted. They are not scored yet."""
    cell, old, _, available = change.conversions
    amount, masked = np.minimum(available, most[old]), _masked_part(table)[cell]
    least = np.maximum(np.minimum(SMALLEST_SITE * masked, most[old] / 2), _least_amount(table.land[cell]))
    large = np.flatnonzero(amount >= least)
    for part in np.array_split(large, len(large) // CHUNK + 1):
        cells = cell[part]
        place = table.rows[cells], table.columns[cells], table.shares[cells]
        conversion = old[part], amount[part], available[part]
        yield _Candidates(np.zeros(len(part)), *place, *conversion, table.land[cells], masked[part] < 1 - 1e-9)


def _least_amount(land: np.ndarray) -> np.ndarray:
    """The part of a cell of `land` km² that the smallest site converts."""
    return np.minimum(SMALLEST_SITE_KM2 / land, SMALLEST_PART_OF_SMALL_CELL)


def _scored(
    model: Model, tried: _Candidates, new: int, least_support: int, period: int, counts: Counts | None
) -> _Candidates:
    tried = tried.take(np.flatnonzero(model.supports[period].levels(tried.change(new)) >= least_support))
    if len(tried.score):
        tried.score[:] = _per_km2(model, tried.change(new), tried.land, period, counts, False)[0]
    return tried.take(np.flatnonzero(np.isfinite(tried.score)))


def _best(found: Sequence[_Candidates]) -> _Candidates:
    """The best candidate of each cell, in order. Among near equals, the larger site comes first."""
    joined = _Candidates(*map(np.concatenate, zip(*found)))
    smallness = 1 - np.minimum(joined.amount * joined.land / USABLE_SITE_KM2, 1)
    order = np.lexsort((-joined.amount, (joined.score + TIE * smallness * np.abs(joined.score)).astype("f4")))
    cell = (joined.rows * (joined.columns.max(initial=0) + 1) + joined.columns)[order]
    return joined.take(order[np.sort(np.unique(cell, return_index=True)[1])[:MAX_POLYGONS]])


def _within_budget(candidates: _Candidates, budget: float, progress: Progress) -> _Candidates:
    areas = candidates.amount * candidates.land
    left = budget - (np.cumsum(areas) - areas)
    # What is left of the budget makes no last site if it is a sliver.
    least = np.clip(_least_amount(candidates.land) * candidates.land, 1e-6 * budget, budget)
    chosen = candidates._replace(amount=np.minimum(areas, left) / candidates.land).take(np.flatnonzero(left >= least))
    if not len(areas):
        progress.warn(tr("No site is within the model's evidence. Tick EXTRAPOLATE to allow sites beyond it."))
    elif areas.sum() < budget * (1 - 1e-6):
        message = tr("The {count:,} sites convert only {area} of the budget of {budget}.")
        cause = tr("That is the most sites allowed.") if len(areas) == MAX_POLYGONS else tr("No other site qualifies.")
        progress.warn(
            message.format(count=len(areas), area=area_text(areas.sum()), budget=area_text(budget)) + " " + cause
        )
    if np.any(chosen.score > 0):
        message = tr("{count:,} of the sites would warm rather than cool: they are those that warm least.")
        progress.warn(message.format(count=np.count_nonzero(chosen.score > 0)))
    return chosen


def _site_table(
    model: Model, chosen: _Candidates, new: int, period: int, weights: Weights | None, progress: Progress
) -> tuple[dict[str, type], list[Row]]:
    change, names = chosen.change(new), model.legend.names
    per_km2 = np.zeros((3, len(change)))
    for window, cells in find_regions(change, 0, model.grid.whole):
        progress.check()
        counts = weights.around(window, model.reach) if weights else None
        estimate = _per_km2(model, regrouped(change, cells), chosen.land[cells], period, counts, True)
        per_km2[:, cells] = with_bounds(estimate, np.ones(len(cells), bool))
    measure = "weighted_per_km2" if weights else "per_km2"
    columns = {
        TO_FIELD: [names[new]] * len(change),
        FROM_FIELD: [names[old] for old in chosen.old],
        PERCENT_FIELD: np.minimum(100 * chosen.amount / chosen.available, 100),
        "rank": np.arange(1, len(change) + 1),
        "site_km2": chosen.amount * chosen.land,
        **dict(zip(bounded_names(measure, model.periods[period]), per_km2)),
        "support": model.supports[period].levels(change),
        **({"warning": [model.diagnostics.veto] * len(change)} if model.diagnostics.veto else {}),
    }
    kinds: dict[str, type] = {TO_FIELD: str, FROM_FIELD: str, "rank": int, "support": int, "warning": str}
    return {name: kinds.get(name, float) for name in columns}, as_rows(columns)
