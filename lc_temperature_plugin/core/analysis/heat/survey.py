"""One pass over the land: the maps of today's heat, and their sums in each zone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Callable, NamedTuple

import numpy as np
from scipy import sparse

from ...cover.layer import Cover
from ...cover.maps import CoverMap
from ...cover.shares import shares_on
from ...executor import THREADS
from ...geometry.edges import NEIGHBOURHOOD, Edges, coverage, cut_into_tiles
from ...models.footprint import blur_radius
from ...models.model import Model
from ...models.receivers import Receivers
from ...models.response import half_width
from ...models.support import NO_EVIDENCE
from ...outputs import PathLike
from ...progress import Progress
from ...rasters.access import create_raster
from ...rasters.grid import Window, require_overlap
from ...scenarios.rasters import EffectFiles, EffectMaps, create_effect_rasters, model_metadata
from ...scenarios.regions import UNCHANGED
from ...text import tr
from ..residents import Zones
from .air_map import Count, Temperatures, air_over
from .parts import Clearing, evidence_levels

LARGEST_PICTURE = 900  # values along a side
Sums = dict[str, np.ndarray]  # each (zone, ...)


@dataclass(frozen=True)
class HeatFiles(EffectFiles):
    air: PathLike | None = None  # the air's temperature and the counts of days, each with the ends of its range


class Subject(NamedTuple):
    model: Model
    period: int
    reference: int  # a class
    counts: Sequence[Count]


class Survey(NamedTuple):
    sums: Sums  # each value times km² of mapped land, with a last row for all zones together: see `_survey_tile`
    view: Window  # of the model's grid, around the zones
    pictures: dict[str, np.ndarray]  # thinned maps of the view


class _Tile(NamedTuple):
    window: Window
    canvas: Window  # with the reach of an effect around it
    cover: Cover  # on the canvas
    km2: np.ndarray  # (row, column) of mapped land in the window
    measured: np.ndarray | None  # (row, column) °C
    edges: Edges | None  # of the zones


class _Adder:
    """Sums over zones, as differences of running sums along rows: the cost follows their outlines, not their areas."""

    def __init__(self, zones: Zones, edges: Edges, window: Window, progress: Progress) -> None:
        self._shape = window.height, window.width + 1
        by_shape = sparse.csr_matrix((len(zones.shapes), self._shape[0] * self._shape[1]))
        for batch in progress.watching(edges.batches()):
            runs = coverage(batch, window)
            starts = runs.row * self._shape[1] + runs.column
            ends = np.tile(runs.shape, 2), np.append(starts, starts + runs.length)
            by_shape += sparse.csr_matrix((np.append(-runs.coverage, runs.coverage), ends), by_shape.shape)
        by_zone = zones.members @ by_shape
        self.zones = np.flatnonzero(np.diff(by_zone.indptr))
        self._ends = by_zone[self.zones]
        self.covered = self._parts(by_zone[-1])[0]  # each cell's part in any zone

    def _parts(self, ends: sparse.csr_matrix) -> np.ndarray:
        return -ends.toarray().reshape(-1, *self._shape).cumsum(-1)[..., :-1]

    def weights(self, km2: np.ndarray) -> np.ndarray:
        """(zone, row, column): the km² of each cell in each zone."""
        return self._parts(self._ends) * km2

    def __call__(self, maps: np.ndarray, km2: np.ndarray) -> np.ndarray:
        """(zone, map) from (map, row, column). A map with NaN on some of the land has no sums."""
        running = np.zeros(self._shape)
        sums = np.empty((len(self.zones), len(maps)))
        for index, values in enumerate(maps):
            np.cumsum(np.where(km2 > 0, values * km2, 0), 1, out=running[:, 1:])
            sums[:, index] = self._ends @ running.ravel()
        return sums


def survey(
    subject: Subject,
    baseline: CoverMap,
    zones: Zones,
    measured: Callable[[Window], np.ndarray] | None,
    files: HeatFiles,
    progress: Progress,
) -> Survey:
    """`measured` gives today's °C on a window of the model's grid. Without it, a model of stations gives its own."""
    model, period = subject.model, subject.model.periods[subject.period]
    extent = require_overlap(model.grid, baseline.grid, "MODEL", "BASELINE")
    view, outlines = zones.edges.window().clipped(extent), cut_into_tiles(zones.edges, NEIGHBOURHOOD, progress)
    mapped = any(vars(files).values())
    squares = [
        square
        for square in _squares(extent)
        if not square.clipped(extent if mapped else view).empty  # a report shows the land between the zones too
    ]

    def tiles() -> Iterator[_Tile]:
        for square in squares:
            window = square.clipped(extent)
            canvas = window.grown(model.reach + blur_radius(model.blur))
            cover = shares_on(baseline, model.grid, canvas, progress.unreported)
            km2 = model.grid.cell_areas(window) * cover.mapped[window.within(canvas).slices]
            yield _Tile(window, canvas, cover, km2, measured(window) if measured else None, outlines.get(square))

    sums: Sums = {}
    pictures: dict[str, np.ndarray] = {}
    with ExitStack() as stack:
        writer = stack.enter_context(create_effect_rasters(files, model, extent, [period]))
        if files.air:
            names = [period, *(count.title for count in subject.counts)]
            forms = "{name}", tr("{name}: lower end"), tr("{name}: upper end")
            bands = [form.format(name=name) for name in names for form in forms]
            air = stack.enter_context(
                create_raster(files.air, model.grid.part(extent), bands, model_metadata(model, "air"))
            )
            for band in range(len(forms)):
                air.dataset.GetRasterBand(band + 1).SetUnitType("°C")
        found = THREADS.map(_survey_tile, tiles(), progress, (subject, zones, files, progress.unreported))
        for done, (window, maps, present, own) in enumerate(found, 1):
            writer.write(EffectMaps(window, maps["added"][None], maps["width"], maps["evidence"][None]))
            if files.air:
                air.write(maps["air"], *window.within(extent)[:2])
            for name, values in own.items():
                _add(sums, name, zones.members.shape[0], present, values)
            _draw(pictures, view, window, maps)
            progress.update(done / len(squares))
    return Survey(sums, view, pictures)


def _squares(extent: Window) -> Iterator[Window]:
    """Those of `cut_into_tiles` that touch it."""
    above, left = extent.row % NEIGHBOURHOOD, extent.column % NEIGHBOURHOOD
    for row in range(extent.row - above, extent.row + extent.height, NEIGHBOURHOOD):
        for column in range(extent.column - left, extent.column + extent.width, NEIGHBOURHOOD):
            yield Window(row, column, NEIGHBOURHOOD, NEIGHBOURHOOD)


def _add(sums: Sums, name: str, count: int, zones: np.ndarray, values: np.ndarray) -> None:
    if name not in sums:
        sums[name] = np.zeros((count, values.shape[1]))
    sums[name][zones] += values


def _draw(pictures: dict[str, np.ndarray], view: Window, window: Window, maps: dict[str, np.ndarray]) -> None:
    if view.empty or (part := window.clipped(view)).empty:
        return
    step = -(-max(view.height, view.width) // LARGEST_PICTURE)
    shown = [np.arange(each.start + -each.start % step, each.stop, step) for each in part.within(view).slices]
    rows, columns = shown[0][:, None], shown[1]
    for name, values in maps.items():
        if name not in pictures:
            pictures[name] = np.full(
                (*values.shape[:-2], -(-view.height // step), -(-view.width // step)), np.nan, "f4"
            )
        taken = values[..., rows + view.row - window.row, columns + view.column - window.column]
        pictures[name][..., rows // step, columns // step] = taken


def _survey_tile(
    task: tuple[Subject, Zones, HeatFiles, Progress], tile: _Tile
) -> tuple[Window, dict[str, np.ndarray], np.ndarray, Sums]:
    """Its window, its maps, the zones in it, and their sums."""
    (model, period, reference, counts), zones, files, progress = task
    window, canvas, cover, km2, measured, edges = tile
    clearing, ones = Clearing(model, period, reference, cover, canvas), np.ones((1, *km2.shape))
    doubts, adder = clearing.doubts(window), None if edges is None else _Adder(zones, edges, window, progress)
    maps = {"evidence": np.where(km2 > 0, evidence_levels(doubts), UNCHANGED).astype("u1")}
    sums: Sums = {}
    today = None if measured is None else Temperatures.exact(measured)
    if model.campaigns:
        air = air_over(model, period, cover, canvas, window)
        maps["air"] = np.concatenate(
            [air.with_ends, *(count.days.with_range(air.with_ends, count.limit) for count in counts)], dtype="f4"
        )
        today = today or air
        if adder:
            sums["air"] = adder(np.concatenate([ones, maps["air"]]), km2 * np.isfinite(air.values))
    measured_km2 = km2 * np.isfinite(today.values) if today else 0 * km2

    total = np.zeros((1, *km2.shape), "f4")
    kernel, receivers = model.responses[period].kernel, None
    if adder and not files.has_interval and Receivers.suit(kernel, len(adder.zones)):
        receivers = Receivers(np.asarray(kernel), adder.weights(km2), window)
    errors = bool(adder) or files.has_interval
    for index, effects, change in progress.watching(clearing.parts(errors)):
        mapped = effects.values if receivers else effects
        estimate = -model.landed(mapped, change, window, period, errors and not receivers)
        total = estimate + total if len(total) == len(estimate) else estimate
        if adder:
            sums[f"part {index}"] = -receivers.sums(effects, change).T if receivers else adder(estimate, km2)
            sums[f"measured part {index}"] = adder(estimate[:1], measured_km2)
    maps["added"] = np.where((km2 > 0) & (maps["evidence"] != NO_EVIDENCE), total[0], np.nan)
    maps["width"] = half_width(total)
    if today:
        maps["temperature"] = np.where(km2 > 0, today.values, np.nan)
    if adder is None:
        return window, maps, np.zeros(0, int), sums
    maps["covered"] = adder.covered
    cells = np.broadcast_to(1 / model.grid.cell_areas(window), km2.shape)[None]
    sums["land"] = adder(np.concatenate([ones, np.mgrid[window.slices], cells]), km2)  # km², row, column and cells
    sums["shares"] = adder(np.moveaxis(cover.shares[window.within(canvas).slices], -1, 0), km2)
    sums["doubts"] = adder(doubts, km2)
    if today:
        sums["measured"] = adder(np.concatenate([ones, today.with_ends]), measured_km2)
    return window, maps, adder.zones, sums
