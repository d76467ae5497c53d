"""From a model, land cover today and a scenario to maps of its effect, a row for each polygon, and a conclusion."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..algebra import one_thread_for_algebra
from ..areas import area_text
from ..cover.maps import CoverMap
from ..cover.shares import shares_on
from ..executor import THREADS
from ..geometry.edges import inside, window_around
from ..models.model import Model, split_site_loads
from ..models.response import half_width
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..rasters.grid import Window
from ..text import degrees, tr
from .columns import Row
from .notes import overlay_warnings, weights_warnings
from .overlay import Overlay, overlay_scenario, require_on_map
from .polygons import Polygon, Scenario
from .rasters import EffectFiles, EffectMaps, create_effect_rasters, write_cover_change, write_land_cover
from .regions import MARGIN, UNCHANGED, Patch, Region, entries_of, find_regions, in_cells
from .summary import (
    Attribution,
    Ledger,
    Sums,
    added_up,
    area_columns,
    lacks_weights,
    measures,
    summary_rows,
    summing,
)
from .weights import Weights, open_weights

# In a larger extent, the space between far-apart polygons stays nodata, so that it costs nothing.
LARGEST_FILLED = 1_000_000  # cells
LONGEST_NAME = 40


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
    weights: PathLike | None = None,
    progress: Progress = SILENT,
    summary: bool = True,
    as_measured: bool = False,
) -> ScenarioResult:
    """Map a scenario's effect in °C on the model's grid, and sum it up for each polygon.

    `baseline` comes from `open_baseline`. `files` says which rasters to write, each with a band for each period.
    `weights` is a raster of people, or of other counts. Without `summary`, the result has no rows.
    `as_measured` blurs and shifts the maps and the polygons' means as the sensor would. Totals stay the ground's.
    """
    counts = open_weights(weights, model.grid, baseline) if weights else None
    overlay = overlay_scenario(model, baseline, scenario, progress.part(0, 0.4))
    require_on_map([overlay], baseline, scenario)
    warnings = model.diagnostics.warnings + overlay_warnings(overlay)
    for warning in warnings:
        progress.warn(warning)
    measured_on = baseline if as_measured else None
    limit, sums = map_overlay(overlay, files, summary, counts, progress.part(0.4, 0.85), measured_on)
    for warning in weights_warnings(lacks_weights(sums)) if sums else ():
        progress.warn(warning)
        warnings.append(warning)
    reach = model.reach + model.sensor_radius(as_measured)
    extent = extent_of_effect(overlay, reach)
    if files.land_cover:
        write_land_cover(files.land_cover, overlay, baseline, extent, progress.part(0.85, 0.9))
    if files.cover_change:
        write_cover_change(files.cover_change, overlay, baseline, extent, reach, progress.part(0.9, 0.95))
    rows = summary_rows(overlay, sums, progress=progress.part(0.95, 1)) if sums else []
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
) -> tuple[float, dict[str, Ledger]]:
    """Write an overlay's rasters. Returns the largest effect in size and, for a `summary`, the polygons' sums.

    `measured_on` is land cover today, for the effect as measured. Without it, the effect is that on the ground.
    """
    model, change, as_measured = overlay.model, overlay.change, measured_on is not None
    reach, periods = model.reach + model.sensor_radius(as_measured), len(model.periods)
    extent = extent_of_effect(overlay, reach)
    regions = find_regions(change, reach + MARGIN, extent)

    def map_region(_: None, region: Region) -> tuple[EffectMaps, list[Sums]]:
        window, rows, columns = region.window, change.rows[region.cells], change.columns[region.cells]
        reaching, own = (region.cells[inside(rows, columns, window.grown(margin))] for margin in (reach, 0))
        surroundings = None
        if measured_on is not None and any(response.sensor for response in model.responses):
            canvas, quiet = window.grown(model.sensor_radius()), Progress(cancelled=progress.cancelled)
            surroundings = shares_on(measured_on, model.grid, canvas, quiet).shares
        patch = Patch(model, in_cells(change, reaching), window, 0.0, surroundings)
        rows, columns = change.rows[own], change.columns[own]
        # Errors cost most, and without maps of the interval they are needed only under the polygons.
        inner = window_around(rows, columns) if summary and len(own) and not files.has_interval else window
        sums: list[Sums] = []
        if summary:
            pieces, cell = entries_of(overlay.pieces.cell, own)
            polygons, over_area = summing(overlay.pieces.polygon[pieces], cell, overlay.pieces.area[pieces], len(own))
            attribution = Attribution(overlay, reaching, window, overlay.owner)
            counts = weights.around(window, reach) if weights else None
            sums = [Sums(polygons, []), *(Sums(attribution.owners, []) for _ in measures(bool(counts)))]
        effect, width = np.zeros((2, periods, window.height, window.width), "f4")
        for period in progress.unreported.each(range(periods)):
            effects = patch.cell_effects(period, summary or files.has_interval, summary)
            estimate = patch.effect(effects, period, inner)
            value = estimate if inner == window else patch.effect(effects and effects.values, period)
            effect[period] = np.where(patch.blank(period), np.nan, value[0])
            if files.has_interval:
                width[period] = half_width(split_site_loads(estimate)[0] if summary else estimate)
            if summary:
                under = (over_area @ estimate[:, rows - inner.row, columns - inner.column].T).T
                for each, found in zip(sums, [under, *attribution.totals(effects, period, counts)]):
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
        sums = added_up(written(), ["dt", *measures(bool(weights))] if summary else [], periods, overlay.polygon_count)
    return writer.limit, sums


class Conclusion(NamedTuple):
    headline: str
    detail: str
    clear: bool  # each number in it excludes zero


def conclude(result: ScenarioResult, polygons: Sequence[Polygon], period: int) -> Conclusion:
    """Polygons that clearly cool and those that clearly warm are never averaged together."""
    overlay, ledger, model = result.overlay, result.sums["dt"], result.overlay.model
    columns, given = area_columns(overlay)
    name, area, given = model.periods[period], columns["area_km2"], given[period]
    converted = columns["converted_km2"].sum()
    if not converted and not columns["unsupported_km2"].any():
        return Conclusion(tr("These polygons change no land, so they change no temperature."), "", True)
    if not (given & (columns["converted_km2"] > 0)).any():
        headline = tr("{period}: the model has no evidence for this change, so it gives no number.")
        return Conclusion(headline.format(period=name), "", False)

    def mean_of(chosen: np.ndarray) -> tuple[float, float]:
        km2 = columns["converted_km2"][chosen].sum()
        mean = ledger.together(chosen).of_sites(model, km2)[period][:, 0] / area[chosen].sum()
        return float(mean[0]), float(half_width(mean))

    estimate = ledger.of_sites(model, columns["converted_km2"])[period]
    certain = given & (np.abs(estimate[0]) > half_width(estimate))
    sides = [each for each in (certain & (estimate[0] < 0), certain & (estimate[0] > 0)) if each.any()]
    value, width = mean_of(given)
    if np.isnan(width):
        headline = tr("{period}: the estimate under the polygons is {value} °C, but the model gives no range for it.")
        return Conclusion(headline.format(period=name, value=degrees(value)), "", False)
    groups = [given] if len(sides) < 2 and abs(value) > width else sides
    amount = tr("Of the polygons' {area}, {converted} would be converted.")
    amount = amount.format(area=area_text(area.sum()), converted=area_text(converted))
    if not groups:
        headline = tr("{period}: the model cannot tell whether the land under the polygons would warm or cool.")
        return Conclusion(headline.format(period=name), f"{_ranges([(value, width)], model)} {amount}", False)
    means = [mean_of(group) for group in groups]
    clauses = [_clause(_subject(group, polygons, area), value) for group, (value, _) in zip(groups, means)]
    unclear = np.count_nonzero(given & ~np.any(groups, 0) & (columns["converted_km2"] > 0))
    rest = tr("Polygons that may warm or cool: {count:,}.").format(count=unclear) if unclear else ""
    detail = " ".join(filter(None, [_ranges(means, model), amount, rest]))
    return Conclusion(f"{name}: {tr(', and ').join(clauses)}.", detail, not unclear)


def _subject(chosen: np.ndarray, polygons: Sequence[Polygon], area: np.ndarray) -> str:
    names = {polygons[number].name for number in np.flatnonzero(chosen).tolist()}
    if len(names) == 1 and 0 < len(name := names.pop()) <= LONGEST_NAME:
        return f"{name} ({area_text(area[chosen].sum())})"
    if chosen[area > 0].all():
        return tr("the land under the polygons")
    count = np.count_nonzero(chosen)
    text = tr("one polygon ({area})") if count == 1 else tr("{count:,} polygons ({area})")
    return text.format(count=count, area=area_text(area[chosen].sum()))


def _clause(subject: str, value: float) -> str:
    form = (
        tr("{land} would be {size} °C cooler on average")
        if value < 0
        else tr("{land} would be {size} °C warmer on average")
    )
    return form.format(land=subject, size=degrees(value)[1:])


def _ranges(means: Sequence[tuple[float, float]], model: Model) -> str:
    texts = [
        tr("{lower} to {upper}").format(lower=degrees(value - width), upper=degrees(value + width))
        for value, width in means
    ]
    if not model.sites:
        return tr("For a typical place, the 95% interval is {intervals} °C.").format(intervals=tr(" and ").join(texts))
    if len(texts) == 1:
        return tr("The 95% range for this site is {range} °C.").format(range=texts[0])
    return tr("The 95% ranges for these sites are {first} °C and {second} °C.").format(first=texts[0], second=texts[1])
