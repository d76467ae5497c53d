"""The band of the hottest days in a temperature layer."""

from __future__ import annotations

import copy

import numpy as np

from ..progress import Progress
from ..rasters.access import create_raster, open_raster, read_values
from ..rasters.grid import Window
from .hottest import FEW_DAYS, HOTTEST, LEAST_COMPLETE, PART, hottest_note, hottest_of
from .levels import contrast_errors
from .scene_sample import SceneSample
from .screening import ScreenedSeries

LEAST_SEEN = 0.1  # of the area: a glimpse is often cloud, and says little of the day
_ROUNDS = 10  # of fitting the levels and the pattern in turn


def scene_levels(values: np.ndarray) -> np.ndarray:
    """The °C (scene,) by which each map (scene, cell) is warmer than their pattern, wherever its gaps lie."""
    known = np.isfinite(values)
    usable = known.sum(1) >= max(LEAST_SEEN * known.any(0).sum(), 1)
    known &= usable[:, None]
    values, weights, levels = np.where(known, values, 0), known.astype("f4"), np.zeros(len(values), "f4")
    by_cell, by_scene, scenes, cells = values.sum(0, "f8"), values.sum(1, "f8"), known.sum(0), known.sum(1)
    for _ in range(_ROUNDS):
        pattern = ((by_cell - levels @ weights) / scenes.clip(1)).astype("f4")
        levels = ((by_scene - weights @ pattern) / cells.clip(1)).astype("f4")
    return np.where(usable, levels, np.nan)


def hottest_scenes(sample: SceneSample, progress: Progress) -> dict[int, float]:
    """Each scene of the hottest days, with the °C by which it is warmer than their mean."""
    dates = np.array([(step.year or 0, step.months[0] if step.months else 0, int(step.day)) for step in sample.steps])
    distinct, day = np.unique(dates, axis=0, return_inverse=True)
    day, levels = day.ravel(), scene_levels(sample.values)
    # Means of months may be stamped with a day too, but follow no day of the same month.
    daily = sample.series.has_scenes or (np.diff(distinct, axis=0) == (0, 0, 1)).all(1).any()
    levels[(dates[:, 2] == 0) | np.array([step.length > 1 for step in sample.steps]) | (not daily)] = np.nan
    counts = np.bincount(day, np.isfinite(levels))
    whole = counts >= (1 if sample.series.has_scenes else max(LEAST_COMPLETE * np.median(counts), 1))
    hot = hottest_of(np.bincount(day, np.nan_to_num(levels)) / np.where(whole, counts, np.nan))
    say = progress.warn if hot.sum() < FEW_DAYS else progress.info
    say(hottest_note(HOTTEST, int(hot.sum()), int(whole.sum())))
    chosen = np.flatnonzero(hot[day] & np.isfinite(levels))
    return {int(scene): float(levels[scene] - levels[chosen].mean()) for scene in chosen}


def write_with_hottest(source: str, path: str, side: ScreenedSeries, hot: dict[int, float], progress: Progress) -> None:
    """Write the layer `source`, which was made from `side`, with a last band for the `hottest_scenes`."""
    layer, sample = open_raster(source), copy.copy(side.sample)
    bands, notes = [layer.GetRasterBand(band + 1) for band in range(layer.RasterCount)], layer.GetMetadata()
    notes["HOTTEST_DAYS"] = ", ".join(sorted({sample.steps[scene].date_text for scene in hot}))
    if others := notes.get("CONTRAST_ERRORS"):
        # Two or three scenes may agree by chance: a fifth of the scenes cannot do better than this.
        least = min(map(float, others.split(","))) / PART**0.5
        sample.of_months = {(): list(hot)}
        notes["CONTRAST_ERRORS"] += f", {min(max([least, *contrast_errors([sample], [[{(): 1}]])]), 1):.4f}"
    names, blocks = [*(band.GetDescription() for band in bands), HOTTEST], side.blocks()
    with create_raster(path, side.grid, names, notes, unit="°C") as writer:
        for done, block in enumerate(blocks):
            mean = _mean(side, hot, block, progress.step(done, len(blocks)))
            writer.write(np.array([*(read_values(band, block) for band in bands), mean], "f4"), *block[:2])
            writer.flush()


def _mean(side: ScreenedSeries, offsets: dict[int, float], block: Window, progress: Progress) -> np.ndarray:
    total, count = np.zeros((2, block.height, block.width))
    for batch in side.batches(block, progress):
        scenes, at = side.sample.scenes[batch.part][batch.used].tolist(), batch.window.within(block).slices
        for scene, values in zip(scenes, batch.celsius() if offsets.keys() & scenes else ()):
            if scene in offsets:
                total[at] += np.nan_to_num(values - offsets[scene])
                count[at] += np.isfinite(values)
    return total / np.where(count > 0, count, np.nan)
