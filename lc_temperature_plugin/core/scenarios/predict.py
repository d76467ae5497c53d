"""The effect of any change between two maps: past, or projected."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..algebra import one_thread_for_algebra
from ..areas import area_text
from ..cover.layer import CoverLayer, cover_on, open_cover
from ..cover.legend import Legend
from ..cover.matching import merging_matrix
from ..errors import UserError
from ..executor import THREADS
from ..models.footprint import blur_radius
from ..models.model import Model
from ..models.response import half_width
from ..outputs import PathLike
from ..progress import SILENT, Progress
from ..rasters.access import create_raster
from ..rasters.grid import Window, require_overlap
from ..text import tr
from .notes import left_out_texts
from .rasters import EffectFiles, EffectMaps, create_effect_rasters, model_metadata
from .regions import LARGEST, Patch, with_footprints
from .zonal import counted_part

LEAST_CHANGE = 1e-6  # of a cell: less is the rounding of stored shares


@dataclass(frozen=True)
class PredictionFiles(EffectFiles):
    contributions: PathLike | None = None  # a band for each period and class


class _Tile(NamedTuple):
    """Maps of a window and the effect's reach around it. The last class gathers those that the model lacks."""

    window: Window
    canvas: Window  # with that reach
    before: np.ndarray  # (row, column, class); NaN where unmapped
    change: np.ndarray
    land: np.ndarray  # (row, column) km²


class _TileResult(NamedTuple):
    maps: EffectMaps
    contributions: np.ndarray | None  # (period × class, row, column)
    moved: np.ndarray  # (from, to) km²
    areas: np.ndarray  # km²: mapped, in classes that the model lacks, and changing to or from those


@one_thread_for_algebra()
def predict(
    model: Model, cover: PathLike, files: PredictionFiles, progress: Progress = SILENT, as_measured: bool = False
) -> None:
    """Map the effect of a two-date cover layer, which may lie on any grid, on the model's grid.

    `as_measured` blurs and shifts it as the sensor would.
    """
    layer = open_cover(cover)
    if not layer.two_dates:
        message = tr("COVER holds one date, so it shows no change. Make it from two maps with lctemp:landcoverchange.")
        raise UserError(message)
    merging = merging_matrix(layer.legend, model.legend, progress)
    extent = require_overlap(model.grid, layer.grid, "MODEL", "COVER")
    for warning in model.diagnostics.warnings:
        progress.warn(warning)
    windows = list(extent.tiles(LARGEST, LARGEST))
    tiles = (_read(layer, merging, model, window, _reach(model, as_measured)) for window in windows)
    moved, areas = np.zeros((len(model.legend),) * 2), np.zeros(3)
    with ExitStack() as stack:
        writer = stack.enter_context(create_effect_rasters(files, model, extent, as_measured=as_measured))
        if files.contributions:
            names, tags = zip(*_contribution_bands(model))
            grid, metadata = model.grid.part(extent), model_metadata(model, "contribution", as_measured)
            parts = stack.enter_context(create_raster(files.contributions, grid, names, metadata, tags, unit="°C"))
        job = model, files, as_measured, progress
        for done, result in enumerate(THREADS.map(_predict_tile, tiles, progress, job), 1):
            writer.write(result.maps)
            if result.contributions is not None:
                parts.write(result.contributions, *result.maps.window.within(extent)[:2])
            moved += result.moved
            areas += result.areas
            progress.update(done / len(windows))
    _report_foreign(layer.legend, model.legend, merging, areas, progress)
    for warning in left_out_texts(model, moved):
        progress.warn(warning)


def _report_foreign(given: Legend, known: Legend, merging: np.ndarray, areas: np.ndarray, progress: Progress) -> None:
    mapped, foreign, changed = areas
    names = ", ".join(name for name, row in zip(given.names, merging) if row[-1])
    if not mapped:
        raise UserError(tr("COVER has no mapped land within the model's area. Choose a layer of the same place."))
    if foreign > mapped / 2:
        message = tr(
            "The codes of COVER do not fit the model: most of its land is in classes that the model lacks ({names}). "
            "Use maps of the kind that the model was trained with, whose classes are: {known}."
        )
        raise UserError(message.format(names=names, known=known.listing()))
    if changed:
        message = tr("Left out, because the model has no evidence for it: {area} that change to or from {names}.")
        progress.warn(message.format(area=area_text(changed), names=names))


def _contribution_bands(model: Model) -> Iterator[tuple[str, dict[str, str]]]:
    for period in model.periods:
        for land_class in model.legend.classes:
            tags = {"PERIOD": period, "NAME": land_class.name, "CODES": ",".join(map(str, land_class.codes))}
            yield f"{period}: {land_class.name}", tags


def _read(layer: CoverLayer, merging: np.ndarray, model: Model, window: Window, reach: int) -> _Tile:
    canvas = window.grown(reach)
    shares, change, mapped = cover_on(layer, model.grid.part(canvas))
    counted = np.where(mapped > 0, counted_part(mapped), np.nan)
    land = model.grid.cell_areas(canvas) * counted
    return _Tile(window, canvas, shares @ merging, change @ merging * (mapped / counted)[..., None], land)


def changed_patch(model: Model, layer: CoverLayer, merging: np.ndarray, window: Window) -> tuple[Patch, np.ndarray]:
    """The change in a two-date layer that shows in a window as measured, and the window's km² (NaN if unmapped)."""
    tile = _read(layer, merging, model, window, _reach(model, True))
    return _patch(model, tile, True), tile.land[window.within(tile.canvas).slices]


def _reach(model: Model, as_measured: bool) -> int:
    return model.reach + model.sensor_radius(as_measured) + blur_radius(model.blur)


def _patch(model: Model, tile: _Tile, as_measured: bool) -> Patch:
    window, canvas = tile.window, tile.canvas
    at = np.nonzero((np.abs(tile.change) > LEAST_CHANGE).any(-1))
    before, difference, foreign = tile.before[at][:, :-1].astype("f8"), *_without_foreign(tile.change[at])
    change = model.support.explain(at[0] + canvas.row, at[1] + canvas.column, before, before + difference)
    change = with_footprints(change, model.blur)
    sensed = window.grown(model.sensor_radius()).within(canvas).slices
    return Patch(model, change, window, foreign, tile.before[sensed][..., :-1] if as_measured else None)


def _predict_tile(job: tuple[Model, PredictionFiles, bool, Progress], tile: _Tile) -> _TileResult:
    model, files, as_measured, progress = job
    window, canvas, patch = tile.window, tile.canvas, _patch(model, tile, as_measured)
    change, core = patch.change, np.zeros(tile.land.shape, bool)
    core[window.within(canvas).slices] = True
    at = change.rows - canvas.row, change.columns - canvas.column
    unmapped = np.isnan(tile.land[window.within(canvas).slices])
    effect, width = np.empty((2, len(model.periods), window.height, window.width), "f4")
    parts = []
    for period in range(len(model.periods)):
        progress.check()
        blank = patch.blank(period) | unmapped
        estimate = patch.effect(patch.cell_effects(period, files.has_interval), period)
        effect[period], width[period] = np.where(blank, np.nan, estimate[0]), half_width(estimate)
        if files.contributions:
            parts.append(np.where(blank, np.nan, patch.contributions(period)).astype("f4"))
    land = np.nan_to_num(tile.land) * core
    cell, old, new, amount = change.conversions
    moved = np.bincount(old * len(model.legend) + new, amount * land[at][cell], len(model.legend) ** 2)
    areas = np.array([land.sum(), np.nansum(land * tile.before[..., -1]), np.sum(land[at] * patch.foreign)])
    maps = EffectMaps(window, effect, width, patch.support if files.support else None)
    return _TileResult(maps, np.vstack(parts) if parts else None, moved.reshape(len(model.legend), -1), areas)


def _without_foreign(change: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Changes (cell, class) among the model's own classes, and the amounts that involve any other."""
    own, foreign = change[:, :-1].astype("f8"), np.abs(change[:, -1])
    gains, losses = np.maximum(own, 0), np.maximum(-own, 0)
    gained, lost = gains.sum(1, keepdims=True), losses.sum(1, keepdims=True)
    balanced = np.minimum(gained, lost) * (gains / np.maximum(gained, 1e-30) - losses / np.maximum(lost, 1e-30))
    return np.where(foreign[:, None] > 0, balanced, own), foreign
