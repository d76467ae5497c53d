"""From ranked cells to the best sites within a budget: their outlines, and what they do as a scenario."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from osgeo import ogr
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..areas import area_text
from ..cover.maps import CoverMap
from ..geometry.edges import inside, window_around
from ..geometry.intersections import boxes_of, intersections, union
from ..geometry.multipolygons import OUTLINE_TILE, outlines, polygons_in
from ..geometry.shapes import Shapes, in_crs
from ..models.model import Model
from ..models.support import EXTRAPOLATED, SUPPORTED
from ..progress import Progress
from ..rasters.access import gdal_errors
from ..rasters.grid import Grid
from ..scenarios.apply import map_overlay
from ..scenarios.columns import Row, column_names, with_range
from ..scenarios.overlay import Overlay, overlay_scenario
from ..scenarios.polygons import FROM_FIELD, MAX_POLYGONS, PERCENT_FIELD, TO_FIELD, Polygon, Scenario
from ..scenarios.rasters import EffectFiles
from ..scenarios.regions import LEAST_SUPPORTED
from ..scenarios.summary import summary_rows
from ..scenarios.weights import Weights
from ..text import degrees, tr

BLOCK = 100  # metres: the finest that a thermal sensor tells apart, so smaller cells are ranked together
SMALLEST_SITE_KM2 = 1e-4  # about one grown tree
TIE = 0.1  # a block that the class does not fill must cool up to this part more, which is within its interval
_SAME = 1e-4  # relative: effects that differ by less do so by rounding
MOST_CELLS = 5 * MAX_POLYGONS
CURVE_REACH, CURVE_POINTS = 3, 200  # how many budgets the curve runs over, and in how many steps
_TYPES: dict[str, type] = {TO_FIELD: str, FROM_FIELD: str, "name": str, "rank": int, "support": int, "warning": str}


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
    joined = Candidates(*map(np.concatenate, zip(*found)))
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
            message = tr(
                "The model gives much other land of the same class exactly the same effect, so these sites are "
                "only examples. WEIGHTS, COST or MASK can tell places apart."
            )
            cautions.append(message)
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


def merge_neighbours(rows: np.ndarray, columns: np.ndarray, kinds: np.ndarray, corners: bool = True) -> np.ndarray:
    """Each cell's site. Cells of one kind share theirs if they touch along a side or, with `corners`, at one."""
    width, height = columns.max() + 2, rows.max() + 2
    keys = (kinds.astype("i8") * height + rows) * width + columns
    order = np.argsort(keys)
    wanted = keys[:, None] + np.array([1, width - 1, width, width + 1] if corners else [1, width])
    found = order[np.searchsorted(keys, wanted, sorter=order).clip(0, len(keys) - 1)]
    cell, side = np.nonzero(keys[found] == wanted)
    touching = sparse.coo_matrix((np.ones(len(cell)), (cell, found[cell, side])), (len(keys),) * 2)
    return connected_components(touching, directed=False)[1]


def site_shapes(
    grid: Grid, cells: Candidates, site: np.ndarray, mask: Shapes | None, progress: Progress
) -> list[bytes]:
    """WKB in the grid's CRS, for each `site` (cell,). Those with a cell that is clipped are cut to the mask."""
    rows, columns, progress = cells.rows, cells.columns, progress.unreported
    parts: list[list[ogr.Geometry]] = [[] for _ in range(site.max() + 1)]
    for tile in window_around(rows, columns).tiles(OUTLINE_TILE, OUTLINE_TILE):
        if (here := inside(rows, columns, tile)).any():
            sites = np.full(tile[2:], -1, "i4")
            sites[rows[here] - tile.row, columns[here] - tile.column] = site[here]
            for number, polygon in outlines(sites, sites >= 0, grid.part(tile), progress):
                parts[number].append(polygon)
    with gdal_errors(tr("The sites cannot be cut to MASK. Run Fix geometries on it.")):
        if mask is not None and (clipped := np.unique(site[cells.clipped]).tolist()):
            whole = [union(parts[number], progress) for number in clipped]
            for number in clipped:
                parts[number] = []
            areas = in_crs(mask.geometries, mask.wkt, grid.wkt, progress)
            for _, index, part in intersections(areas, whole, boxes_of(progress.each(whole)), progress):
                parts[clipped[index]].append(part)
        return [bytes(polygons_in(union(each, progress)).ExportToWkb()) for each in parts]


@dataclass(frozen=True)
class Sites:
    """A scenario in the model's CRS, the best site first."""

    period: str
    weighted: bool
    priced: bool
    cautions: list[str]
    readings: list[tuple[str, str]]  # each input, and how it was read
    rows: list[Row] = field(default_factory=list)
    polygons: list[bytes] = field(default_factory=list)  # WKB
    whole: Row = field(default_factory=dict)  # as a scenario's summary, and `cost`
    overlay: Overlay | None = None  # None without sites
    curve: Curve | None = None

    @property
    def measure(self) -> str:
        return "weighted" if self.weighted else "total"

    @property
    def columns(self) -> dict[str, type]:
        per_km2 = column_names("weighted_per_km2" if self.weighted else "per_km2", self.period)
        names = [TO_FIELD, FROM_FIELD, PERCENT_FIELD, "name", "rank", "site_km2", "area_km2"]
        names += ["cost"] if self.priced else []
        names += [*per_km2, *column_names(self.measure, self.period), *column_names("dt", self.period), "support"]
        names += ["warning"] if self.overlay and self.overlay.model.diagnostics.veto else []
        return {name: _TYPES.get(name, float) for name in names}

    @property
    def conclusion(self) -> str:
        if self.overlay is None:
            return tr("No site qualifies.")
        effect = np.array(with_range(self.whole, "dt", self.period), float)
        numbers = dict(zip(("value", "lower", "upper"), map(degrees, effect)))
        where = tr("one site") if len(self.rows) == 1 else tr("{count:,} sites").format(count=len(self.rows))
        message = tr(
            "{period}: converting {converted} to {new} in {sites} would change the temperature of their {area} by "
            "{value} °C ({kind} {lower} to {upper})."
        )
        areas = {name: area_text(self.whole[f"{name}_km2"]) for name in ("converted", "area")}
        numbers["kind"] = self.overlay.model.range_name
        return message.format(period=self.period, new=self.rows[0][TO_FIELD], sites=where, **areas, **numbers)


@dataclass(frozen=True)
class Choice:
    cells: Candidates
    excess: float  # the part of the last cell that is beyond the budget
    new: int
    parts: np.ndarray  # (class,): how much of each is converted
    mask: Shapes | None
    curve: Curve


def make_sites(
    empty: Sites, choice: Choice, model: Model, baseline: CoverMap, weights: Weights | None, progress: Progress
) -> Sites:
    """Its numbers are those of running it as a scenario."""
    cells, names = choice.cells, model.legend.names
    site = merge_neighbours(cells.rows, cells.columns, cells.old)
    area, cost = np.bincount(site, cells.area), np.bincount(site, cells.cost)
    # The site that ends the budget converts a little less of all its cells.
    kept, last = np.ones(len(area)), site[-1]
    kept[last] -= choice.excess * max(cells.area[-1] / area[last], cells.cost[-1] / max(cost[last], 1e-300))
    old = np.zeros(len(area), int)
    old[site] = cells.old
    shapes = site_shapes(model.grid, cells, site, choice.mask, progress)
    order = np.lexsort((-area, (np.bincount(site, cells.rank * cells.area) / area).astype("f4")))
    titles = [tr("Site {number}").format(number=rank + 1) for rank in range(len(order))]
    polygons = [
        Polygon(title, shapes[each], names[choice.new], names[old[each]], 100 * choice.parts[old[each]] * kept[each])
        for title, each in zip(progress.unreported.each(titles), order)
    ]
    overlay = overlay_scenario(model, baseline, Scenario(polygons, model.grid.wkt), progress.part(0, 0.5))
    _, sums = map_overlay(overlay, EffectFiles(), True, weights, progress.part(0.5, 1))
    costs = (cost * kept)[order].tolist()
    whole = {**summary_rows(overlay, sums, whole=True)[0], "cost": sum(costs)}
    outlines = [each.wkb for each in polygons]
    sites = replace(empty, rows=[], polygons=outlines, whole=whole, overlay=overlay, curve=choice.curve)
    rows = summary_rows(overlay, sums, progress=progress.unreported)
    columns, veto = sites.columns, model.diagnostics.veto
    for rank, (polygon, row, price) in enumerate(zip(progress.unreported.each(polygons), rows, costs), 1):
        values = {**row, **_per_km2(row, sites), "name": polygon.label, "rank": rank, "cost": price}
        values |= {TO_FIELD: polygon.to_class, FROM_FIELD: polygon.from_class, PERCENT_FIELD: polygon.percent}
        values |= {"site_km2": row["converted_km2"], "warning": veto}
        values["support"] = SUPPORTED if row[f"supported_{sites.period}"] >= LEAST_SUPPORTED else EXTRAPOLATED
        sites.rows.append({name: values[name] for name in columns})
    return sites


def _per_km2(row: Row, sites: Sites) -> dict[str, Any]:
    totals = (row[name] for name in column_names(sites.measure, sites.period))
    names = column_names("weighted_per_km2" if sites.weighted else "per_km2", sites.period)
    return {name: total and total / row["converted_km2"] for name, total in zip(names, totals)}
