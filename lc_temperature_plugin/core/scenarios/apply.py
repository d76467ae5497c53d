"""From a model, land cover today and a scenario to maps of its effect, a row for each polygon, and a conclusion."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..algebra import one_thread_for_algebra
from ..cover.maps import CoverMap
from ..cover.shares import shares_on
from ..executor import THREADS
from ..geometry.edges import inside, window_around
from ..models.model import Model, split_site_loads
from ..models.response import half_width
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..rasters.grid import Window
from .columns import Row
from .notes import overlay_warnings, weights_warnings
from .overlay import Overlay, overlay_scenario, require_on_map
from .polygons import Scenario
from .rasters import EffectFiles, EffectMaps, create_effect_rasters, write_cover_change, write_land_cover
from .regions import MARGIN, UNCHANGED, Patch, Region, entries_of, find_regions, in_cells
from .summary import (
    Attribution,
    Ledger,
    Sums,
    added_up,
    lacks_weights,
    measures,
    summary_rows,
    summing,
)
from .weights import Weights, WeightSource, open_weights

# In a larger extent, the space between far-apart polygons stays nodata, so that it costs nothing.
LARGEST_FILLED = 1_000_000  # cells


@dataclass(frozen=True)
class ScenarioFiles(EffectFiles):
    land_cover: PathLike | None = None  # a map of classes on the baseline's grid
    cover_change: PathLike | None = None  # a cover layer on the model's grid


NO_FILES = ScenarioFiles()


@dataclass(frozen=True)
class ScenarioResult:
    rows: list[Row]  # one for each polygon, unless no summary was asked for
    limit: float  # the largest effect in any period, in size
    warnings: list[str]
    overlay: Overlay
    sums: dict[str, Ledger]  # as `summary_rows` takes them
    as_measured: bool = False


@one_thread_for_algebra()
def apply_scenario(
    model: Model,
    baseline: CoverMap,
    scenario: Scenario,
    files: ScenarioFiles = NO_FILES,
    weights: WeightSource | None = None,
    progress: Progress = SILENT,
    summary: bool = True,
    as_measured: bool = False,
    period: int = 0,
) -> ScenarioResult:
    """Map a scenario's effect in °C on the model's grid, and sum it up for each polygon.

    `baseline` comes from `open_baseline`. `files` says which rasters to write, each with a band for each period.
    `weights` is a raster of people, or of other counts. Without `summary`, the result has no rows,
    and an answer only for `period`.
    `as_measured` blurs and shifts the maps and the polygons' means as the sensor would. Totals stay the ground's.
    """
    counts = open_weights(weights, model.grid, baseline) if weights else None
    overlay = overlay_scenario(model, baseline, scenario, progress.part(0, 0.4))
    require_on_map([overlay], baseline, scenario)
    warnings = model.diagnostics.warnings + overlay_warnings(overlay)
    measured_on = baseline if as_measured else None
    limit, sums = map_overlay(overlay, files, summary, counts, progress.part(0.4, 0.85), measured_on, period)
    warnings += weights_warnings(lacks_weights(sums)) if summary else []
    reach = model.reach + model.sensor_radius(as_measured)
    extent = extent_of_effect(overlay, reach)
    if files.land_cover:
        write_land_cover(files.land_cover, overlay, baseline, extent, progress.part(0.85, 0.9))
    if files.cover_change:
        write_cover_change(files.cover_change, overlay, baseline, extent, reach, progress.part(0.9, 0.95))
    rows = summary_rows(overlay, sums, progress=progress.part(0.95, 1)) if summary else []
    for warning in warnings:
        progress.warn(warning)
    return ScenarioResult(rows, limit, warnings, overlay, sums, as_measured)


def extent_of_effect(overlay: Overlay, reach: int) -> Window:
    window = window_around(overlay.change.rows, overlay.change.columns)
    return window.grown(reach + MARGIN).clipped(overlay.model.grid.whole)


def map_overlay(
    overlay: Overlay,
    files: EffectFiles,
    summary: bool,
    weights: Weights | None,
    progress: Progress,
    measured_on: CoverMap | None = None,
    mean_period: int | None = None,
) -> tuple[float, dict[str, Ledger]]:
    """Write an overlay's rasters. Returns the largest effect in size and, for a `summary`, the polygons' sums.

    `measured_on` is land cover today, for the effect as measured. Without it, the effect is that on the ground.
    Without a summary, the sums are only those of "dt" in any `mean_period`.
    """
    model, change, as_measured = overlay.model, overlay.change, measured_on is not None
    reach, periods = model.reach + model.sensor_radius(as_measured), len(model.periods)
    extent = extent_of_effect(overlay, reach)
    regions = find_regions(change, reach + MARGIN, extent)

    averaged = range(periods) if summary else () if mean_period is None else (mean_period,)

    def map_region(_: None, region: Region) -> tuple[EffectMaps, list[Sums]]:
        window, rows, columns = region.window, change.rows[region.cells], change.columns[region.cells]
        reaching, own = (region.cells[inside(rows, columns, window.grown(margin))] for margin in (reach, 0))
        surroundings = None
        if measured_on is not None and any(response.sensor for response in model.responses):
            canvas, quiet = window.grown(model.sensor_radius()), Progress(cancelled=progress.cancelled)
            surroundings = shares_on(measured_on, model.grid, canvas, quiet).shares
        patch = Patch(model, in_cells(change, reaching), window, 0.0, surroundings)
        rows, columns = change.rows[own], change.columns[own]
        sums: list[Sums] = []
        if averaged:
            pieces, cell = entries_of(overlay.pieces.cell, own)
            faces, over_area = summing(overlay.pieces.face[pieces], cell, overlay.pieces.area[pieces], len(own))
            sums.append(Sums(faces, [np.zeros((1, len(faces)))] * periods))
        if summary:
            attribution = Attribution(overlay, reaching, window, overlay.owner)
            counts = weights.around(window, reach) if weights else None
            sums += [Sums(attribution.owners, []) for _ in measures(bool(counts))]
        effect, width = np.zeros((2, periods, window.height, window.width), "f4")
        for period in progress.unreported.each(range(periods)):
            summed = period in averaged
            effects = patch.cell_effects(period, summed or files.has_interval, summed)
            # Errors cost most, and without maps of the interval only their sums are needed.
            estimate = patch.effect(effects if files.has_interval else effects and effects.values, period)
            effect[period] = np.where(patch.blank(period), np.nan, estimate[0])
            if files.has_interval:
                width[period] = half_width(split_site_loads(estimate)[0] if summed else estimate)
            if summed and files.has_interval:
                sums[0].estimates[period] = (over_area @ estimate[:, rows - window.row, columns - window.column].T).T
            elif summed:
                sums[0].estimates[period] = patch.sums(effects, period, over_area, rows, columns)
            if summary:
                for each, found in zip(sums[1:], attribution.totals(effects, period, counts)):
                    each.estimates.append(found)
        unmapped = overlay.mapped[own] == 0
        effect[:, rows[unmapped] - window.row, columns[unmapped] - window.column] = np.nan
        return EffectMaps(window, effect, width, patch.support if files.support else None), sums

    def written() -> Iterator[list[Sums]]:
        for done, (maps, sums) in enumerate(THREADS.map(map_region, regions, progress), 1):
            writer.write(maps)
            progress.update(done / len(regions))
            yield sums

    with create_effect_rasters(files, model, extent, as_measured=as_measured) as writer:
        if extent.height * extent.width <= LARGEST_FILLED:
            zeros = np.zeros((periods, extent.height, extent.width), "f4")
            writer.write(EffectMaps(extent, zeros, 0, np.full(zeros.shape, UNCHANGED, "u1")))
        owners = {"dt": len(overlay.faces)} if averaged else {}
        owners |= dict.fromkeys(measures(bool(weights)) if summary else (), overlay.polygon_count)
        sums = added_up(written(), owners, periods)
    return writer.limit, sums
