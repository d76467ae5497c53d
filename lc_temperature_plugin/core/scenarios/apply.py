"""From a model, a baseline map and polygons to maps of their effect and a row for each polygon."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..algebra import one_thread_for_algebra
from ..cover.maps import CoverMap
from ..executor import THREADS
from ..models.contract import half_width
from ..models.model import Model
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..rasters.grid import Window
from ..reports.trust import displacement_note
from .edges import inside, window_around
from .future import write_cover_change, write_land_cover
from .notes import model_warnings, plan_warnings, weights_warnings
from .patch import UNCHANGED, Patch
from .plan import Plan, make_plan, require_on_map
from .polygons import Scenario, period_index
from .rasters import EffectFiles, EffectMaps, create_effect_rasters
from .regions import MARGIN, Region, find_regions, members, regrouped
from .summary import Row, summary_rows
from .totals import Attribution, Ledger, Sums, lacks_weights, measures, settle_unknown, summing
from .weights import Weights, open_weights

# In a larger extent, the space between far-apart polygons stays nodata, so that it costs nothing.
LARGEST_FILLED = 1_000_000  # cells


@dataclass(frozen=True)
class ScenarioFiles(EffectFiles):
    land_cover: PathLike | None = None  # a map of classes on the baseline's grid
    cover_change: PathLike | None = None  # a cover layer on the model's grid
    report: PathLike | None = None


NO_FILES = ScenarioFiles()


@dataclass(frozen=True)
class ScenarioResult:
    rows: list[Row]  # one for each polygon, unless no summary was asked for
    limit: float  # the largest effect in any period, in size
    warnings: list[str]


@one_thread_for_algebra()
def apply_scenario(
    model: Model,
    baseline: CoverMap,
    scenario: Scenario,
    files: ScenarioFiles = NO_FILES,
    weights: PathLike | None = None,
    progress: Progress = SILENT,
    summary: bool = True,
    period: str = "",
) -> ScenarioResult:
    """`baseline` comes from `open_baseline`. `weights` is a raster of people, or of other counts.

    Every period is worked out; `period` is the one that the report leads with.
    """
    if files.report and not files.effect:
        with tempfile.TemporaryDirectory() as folder:
            files = replace(files, effect=Path(folder) / "effect.tif")
            return apply_scenario(model, baseline, scenario, files, weights, progress, summary, period)
    shown = period_index(model.periods, period)
    counts = open_weights(weights, model.grid) if weights else None
    plan = make_plan(model, baseline, scenario, progress.part(0, 0.4))
    require_on_map([plan], baseline, scenario)
    warnings = model_warnings(model) + displacement_note(model) + plan_warnings(plan)
    for warning in warnings:
        progress.warn(warning)
    mapped = map_plan(plan, files, summary or bool(files.report), counts, progress.part(0.4, 0.85))
    for warning in weights_warnings(lacks_weights(mapped.sums)) if mapped.sums else ():
        progress.warn(warning)
        warnings.append(warning)
    if files.land_cover:
        write_land_cover(files.land_cover, plan, baseline, extent_of_effect(plan), progress.part(0.85, 0.9))
    if files.cover_change:
        write_cover_change(files.cover_change, plan, baseline, extent_of_effect(plan), progress.part(0.9, 0.95))
    rows = summary_rows(plan, mapped.sums) if mapped.sums else []
    if files.report and files.effect and mapped.sums:
        from ..reports.scenario import write_scenario_report

        write_scenario_report(files.report, plan, baseline, scenario, rows, mapped.sums, files.effect, shown)
    return ScenarioResult(rows, mapped.limit, warnings)


class Mapped(NamedTuple):
    limit: float
    sums: dict[str, Ledger]  # as `summary_rows` takes them; empty without a summary


@dataclass(frozen=True)
class _Task:
    plan: Plan
    files: EffectFiles
    summary: bool
    weights: Weights | None
    progress: Progress


def extent_of_effect(plan: Plan) -> Window:
    window = window_around(plan.change.rows, plan.change.columns)
    return window.grown(plan.model.reach + MARGIN).clipped(plan.model.grid.whole)


def map_plan(plan: Plan, files: EffectFiles, summary: bool, weights: Weights | None, progress: Progress) -> Mapped:
    """Write a plan's rasters and, for a `summary`, gather its sums."""
    model, extent = plan.model, extent_of_effect(plan)
    regions = find_regions(plan.change, model.reach + MARGIN, extent)
    summed = ["dt", *measures(bool(weights))] if summary else []
    ledgers = {measure: Ledger(len(model.periods), plan.polygon_count) for measure in summed}
    task = _Task(plan, files, summary, weights, progress)
    with create_effect_rasters(files, model, extent) as writer:
        if extent.height * extent.width <= LARGEST_FILLED:
            zeros = np.zeros((len(model.periods), extent.height, extent.width), "f4")
            writer.write(EffectMaps(extent, zeros, 0, np.full(zeros.shape[1:], UNCHANGED, "u1")))
        for done, (maps, sums) in enumerate(THREADS.map(_map_region, regions, progress, task), 1):
            writer.write(maps)
            for ledger, each in zip(ledgers.values(), sums):
                ledger.add(each)
            progress.update(done / len(regions))
    settle_unknown(ledgers)
    return Mapped(writer.limit, ledgers)


def _map_region(task: _Task, region: Region) -> tuple[EffectMaps, list[Sums]]:
    plan, window = task.plan, region.window
    model, change = plan.model, plan.change
    rows, columns = change.rows[region.cells], change.columns[region.cells]
    reaching, own = (region.cells[inside(rows, columns, window.grown(margin))] for margin in (model.reach, 0))
    patch = Patch(model, regrouped(change, members(change.conversions.cell, reaching)[0]), window)
    place = (change.rows[own] - window.row) * window.width + change.columns[own] - window.column
    sums: list[Sums] = []
    if task.summary:
        pieces, cell = members(plan.piece_cell, own)
        polygons, over_area = summing(plan.piece_polygon[pieces], cell, plan.piece_area[pieces], len(own))
        attribution = Attribution(plan, reaching, window, plan.owner)
        counts = task.weights.around(window, model.reach) if task.weights else None
        sums = [Sums(polygons, []), *(Sums(attribution.owners, []) for _ in measures(bool(counts)))]
    effect, width = np.empty((2, len(model.periods), window.height, window.width), "f4")
    for period in range(len(model.periods)):
        task.progress.check()
        sources = patch.sources(period, task.summary or task.files.bounded)
        ensemble = patch.effect(sources, period)
        effect[period], width[period] = ensemble[0], half_width(ensemble)
        if task.summary:
            under = (over_area @ ensemble.reshape(len(ensemble), -1)[:, place].T).T
            for each, found in zip(sums, [under, *attribution.totals(sources, period, counts)]):
                each.ensembles.append(found)
    blank = patch.blank
    blank.flat[place[plan.mapped[own] == 0]] = True
    effect[:, blank] = np.nan
    return EffectMaps(window, effect, width, patch.support if task.files.support else None), sums
