"""The chosen cells as a scenario, with what it does."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..areas import area_text
from ..cover.maps import CoverMap
from ..geometry.shapes import Shapes
from ..models.model import Model
from ..models.support import EXTRAPOLATED, SUPPORTED
from ..progress import Progress
from ..scenarios.apply import map_overlay
from ..scenarios.columns import Row, column_names, with_range
from ..scenarios.overlay import Overlay, overlay_scenario
from ..scenarios.patch import LEAST_SUPPORTED
from ..scenarios.polygons import FROM_FIELD, PERCENT_FIELD, TO_FIELD, Polygon, Scenario
from ..scenarios.rasters import EffectFiles
from ..scenarios.summary import summary_rows
from ..scenarios.weights import Weights
from ..text import degrees, tr
from .site_candidates import Candidates, Curve
from .site_shapes import merge_neighbours, site_shapes

_TYPES: dict[str, type] = {TO_FIELD: str, FROM_FIELD: str, "name": str, "rank": int, "support": int, "warning": str}


@dataclass(frozen=True)
class Sites:
    """A scenario in the model's CRS, the best site first."""

    period: str
    weighted: bool
    priced: bool
    cautions: list[str]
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
        if not self.rows:
            return tr("No site qualifies.")
        value, lower, upper = np.array(with_range(self.whole, "dt", self.period), float)
        where = tr("one site") if len(self.rows) == 1 else tr("{count:,} sites").format(count=len(self.rows))
        message = tr(
            "{period}: converting {converted} to {new} in {sites} would change the temperature of their {area} by "
            "{value} °C (95% range {lower} to {upper})."
        )
        return message.format(
            period=self.period,
            converted=area_text(self.whole["converted_km2"]),
            new=self.rows[0][TO_FIELD],
            sites=where,
            area=area_text(self.whole["area_km2"]),
            **{key: degrees(each) for key, each in (("value", value), ("lower", lower), ("upper", upper))},
        )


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
    sums = map_overlay(overlay, EffectFiles(), True, weights, progress.part(0.5, 1)).sums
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
