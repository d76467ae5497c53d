"""Where a conversion would cool most: a map of its effect per km², and the best sites within a budget."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..algebra import one_thread_for_algebra
from ..areas import area_text
from ..cover.maps import CoverMap
from ..cover.roles import BUILT_ON, has_role, require_roles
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
from ..scenarios.overlay import common_window, edges_in_cells
from ..scenarios.polygons import Scenario, is_blank, period_index
from ..scenarios.rasters import EffectFiles, EffectMaps, create_effect_rasters
from ..scenarios.regions import UNCHANGED, cell_support, regrouped
from ..scenarios.value_rasters import ValueRaster
from ..scenarios.weights import Counts, WeightSource, open_weights, too_unknown
from ..scenarios.zonal import ZonalTable, tabulate_zones
from ..text import tr
from .costs import Costs
from .sites import (
    MOST_CELLS,
    Budget,
    Candidates,
    Choice,
    Sites,
    best_first,
    cautions_of,
    curve_of,
    make_sites,
    ranked_by_block,
    within_budget,
)

DEFAULT_BUDGET = 0.01  # of the land that could be converted
BUILT_PERCENT = 25  # of built land: about what street trees, yards and car parks can give without razing a house
CHUNK = 50_000  # candidates scored at once
LEAST_SHARE = 0.05  # of a cell, that a class must have to be converted there


@dataclass(frozen=True)
class Search:
    to_class: object
    from_class: object = None  # empty: all but water and buildings
    period: str = ""  # empty: map them all, and choose sites by the first
    budget_km2: float | None = None
    mask: Scenario | None = None  # only its geometry counts
    weights: WeightSource | None = None
    extrapolate: bool = False  # whether sites may go beyond the evidence
    max_percent: float | None = None  # of a site's land; None: BUILT_PERCENT of built land, and all of any other
    cost: PathLike | ValueRaster | None = None  # of the land converted
    budget_cost: float | None = None

    def check(self) -> None:
        if self.budget_km2 is not None and not self.budget_km2 > 0:
            raise UserError(tr("BUDGET_HA or BUDGET_KM2 must be above zero."))
        if self.budget_cost is not None and not self.budget_cost > 0:
            raise UserError(tr("BUDGET_COST must be above zero."))
        if self.max_percent is not None and not 0 < self.max_percent <= 100:
            raise UserError(tr("MAX_PERCENT must be above 0 and at most 100."))
        if self.budget_cost and not self.cost:
            raise UserError(tr("BUDGET_COST needs COST: a raster of what converting the land costs."))


@dataclass(frozen=True)
class _Scoring:
    model: Model
    period: int
    new: int
    parts: np.ndarray  # (class,): how much of each a site converts
    least_support: int
    costs: Costs | None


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
    search.check()
    ranked = period_index(model.periods, search.period)
    seen = model.supports[ranked] if sites or search.period.strip() else model.support
    new, old_classes = _conversion(model, search, seen)
    periods = [ranked] if search.period.strip() else list(range(len(model.periods)))
    weights = open_weights(search.weights, model.grid, baseline) if search.weights else None
    extent = common_window(model, baseline)
    mask, edges = None, Edges.of_window(extent)
    if search.mask:
        mask = clean_shapes(search.mask.polygons, search.mask.wkt, model.grid.part(extent), progress.part(0, 0.05))
        edges = edges_in_cells(mask, search.mask, model.grid, progress)
        extent = edges.window().clipped(extent)
    if extent.empty:
        raise _nothing_to_convert(model, baseline)
    for warning in model.diagnostics.warnings:
        progress.warn(warning)
    found: list[Candidates] = []
    convertible = unweighted = 0.0  # km²
    least_support = EXTRAPOLATED if search.extrapolate else SUPPORTED
    costs = Costs(search.cost, model.grid, extent, baseline) if search.cost else None
    if costs:
        progress.info(costs.reading)
    scoring = _Scoring(model, ranked, new, _parts(model, search, ranked, new), least_support, costs)
    names = [model.periods[index] for index in periods]
    unit = tr("°C·weight per km²") if weights else tr("°C·km² per km²")
    with create_effect_rasters(files, model, extent, names, unit) as writer:
        for table in tabulate_zones(edges, model.grid, extent, baseline, progress.part(0.05, 0.9)):
            window = window_around(table.rows, table.columns)
            counts = weights.around(window, model.reach) if weights else None
            change = _everything(table, old_classes, new)
            if not len(change.conversions.cell):
                continue
            known = seen.known[change.conversions.old, new]
            if has_role(model.legend, "")[change.conversions.old[known]].any():
                _ask_for_roles(model, search, old_classes & seen.known[:, new], sites)
            areas = change.only(known).per_cell(change.conversions.amount[known]) * table.land
            maps = _map(model, change, table.land, window, periods, counts, files.has_interval)
            writer.write(maps)
            unknown = np.isnan(maps.effect[:, table.rows - window.row, table.columns - window.column]).all(0)
            convertible += areas[~unknown].sum()
            unweighted += areas[unknown].sum()
            if sites:
                found.append(_candidates(scoring, table, change.only(known), counts))
                if sum(len(each.rows) for each in found) > 2 * MOST_CELLS:
                    found = [best_first(found)]
    if unweighted:
        _report_unweighted(unweighted, convertible, progress)
    if not convertible:
        raise _nothing_to_convert(model, baseline)
    if not sites:
        return None
    km2 = search.budget_km2 or (np.inf if search.budget_cost else DEFAULT_BUDGET * convertible)
    budget, best = Budget(km2, search.budget_cost or np.inf), best_first(found)
    if costs and not len(best.rows):
        progress.warn(tr("Land where COST is nodata gets no site."))
    if search.max_percent and search.max_percent <= 1:
        progress.warn(tr("MAX_PERCENT is 1% or less. It runs from 0 to 100, not from 0 to 1."))
    chosen, excess = within_budget(best, budget, progress)
    if costs and search.budget_cost:
        costs.require_likely(chosen.cost.sum(), chosen.area.sum())
    readings = [(name, each.reading) for name, each in ((tr("Weights"), weights), (tr("Costs"), costs)) if each]
    readings.append((tr("Land that may be converted"), _land_text(model, old_classes, scoring.parts)))
    result = Sites(model.periods[ranked], bool(weights), bool(costs), cautions_of(best, len(chosen.rows)), readings)
    if len(chosen.rows):
        choice = Choice(chosen, excess, new, scoring.parts, mask, curve_of(best, budget))
        result = make_sites(result, choice, model, baseline, weights, progress.part(0.9, 1))
    progress.info(result.conclusion)
    for caution in result.cautions:
        progress.warn(caution)
    return result


def _ask_for_roles(model: Model, search: Search, taken: np.ndarray, sites: bool) -> None:
    if is_blank(search.from_class):
        why = tr("Water and buildings are not converted unless asked, and built land only in part.")
        require_roles(model.legend, why, taken, tr("Or set FROM_CLASS and MAX_PERCENT."))
    elif sites and search.max_percent is None:
        require_roles(model.legend, tr("A site takes only a part of built land."), taken, tr("Or set MAX_PERCENT."))


def _parts(model: Model, search: Search, period: int, new: int) -> np.ndarray:
    """The same part in every cell, so that a site's one percent describes it exactly."""
    allowed = (
        np.where(has_role(model.legend, *BUILT_ON), BUILT_PERCENT, 100)
        if search.max_percent is None
        else search.max_percent
    )
    support = model.supports[period]
    seen = np.minimum(support.largest[:, new], np.minimum(support.largest_change, support.largest_change[new]))
    return np.minimum(allowed / 100, np.ones(len(seen)) if search.extrapolate else seen)


def _land_text(model: Model, old_classes: np.ndarray, parts: np.ndarray) -> str:
    classes = zip(model.legend.names, old_classes * parts)
    return ", ".join(tr("{part:.0%} of {name}").format(part=part, name=name) for name, part in classes if part)


def _conversion(model: Model, search: Search, seen: SeenConversions) -> tuple[int, np.ndarray]:
    """The new class, and which classes may turn into it."""
    legend = model.legend
    new, classes = legend.index(search.to_class), np.arange(len(legend))
    old_classes = classes != new
    if is_blank(search.from_class):
        old_classes &= ~has_role(legend, "water", "buildings")
    else:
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
    amounts[amounts.sum(1) < LEAST_AMOUNT * np.bincount(table.cell, table.size)] = 0
    cell, old = np.nonzero(amounts)
    conversions = Conversions(cell, old, np.full_like(cell, new), amounts[cell, old])
    return Change(table.rows, table.columns, table.shares, conversions)


def _per_km2(
    model: Model, change: Change, land: np.ndarray, period: int, counts: Counts | None, errors: bool
) -> np.ndarray:
    """The estimate (component, cell) of each cell's total effect over its converted area; NaN for unknown counts."""
    amount, effects = change.per_cell(change.conversions.amount), model.cell_effects(change, period, errors)
    if counts is None:
        return model.summed(effects, change, period) / amount
    unknown = too_unknown(counts.unknown_effect(model, effects, change, period))
    return np.where(unknown, np.nan, counts.weighted(model, effects, change, period, land) / (amount * land))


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


def _candidates(scoring: _Scoring, table: ZonalTable, change: Change, counts: Counts | None) -> Candidates:
    """Each old class in each cell, where converting its part is within the evidence."""
    model, (cell, old, _, available), masked = scoring.model, change.conversions, np.bincount(table.cell, table.size)
    large = np.flatnonzero((available >= LEAST_SHARE * masked[cell]) & (scoring.parts[old] > 0))
    cell, old, amount = cell[large], old[large], available[large] * scoring.parts[old[large]]
    rows, columns, per_km2 = table.rows[cell], table.columns[cell], np.full(len(cell), np.nan)

    def alone(tried: np.ndarray) -> Change:
        conversions = Conversions(np.arange(len(tried)), old[tried], np.full_like(tried, scoring.new), amount[tried])
        return Change(rows[tried], columns[tried], table.shares[cell[tried]], conversions)

    for tried in np.array_split(np.arange(len(cell)), len(cell) // CHUNK + 1):
        tried = tried[model.supports[scoring.period].levels(alone(tried)) >= scoring.least_support]
        if len(tried):
            per_km2[tried] = _per_km2(model, alone(tried), table.land[cell[tried]], scoring.period, counts, False)[0]
    cost = area = amount * table.land[cell]
    if scoring.costs and len(old):
        window, (classes, band) = window_around(table.rows, table.columns), np.unique(old, return_inverse=True)
        cost = area * scoring.costs.per_km2(window, classes)[band, rows - window.row, columns - window.column]
    cells = Candidates(rows, columns, old, area, per_km2 * area, cost, masked[cell] < 1 - 1e-9, per_km2, cell)
    usable = cells.take(np.flatnonzero(np.isfinite(per_km2 + cost)))
    return ranked_by_block(usable, min(model.grid.cell_size), scoring.parts)
