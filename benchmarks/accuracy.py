"""How close the default method comes to a known truth, beside four usual recipes.

python benchmarks/accuracy.py [WORLD ...] [--seeds N] [--real-maps BEFORE AFTER]
Prints a Markdown table, and fails if a world misses a target.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from osgeo import gdal
from scipy import ndimage
from worlds import DIFFICULTIES, PERIODS, PIXELS, Difficulty, World

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from lc_temperature_plugin.core.cover.layer import Cover, create_cover
from lc_temperature_plugin.core.cover.legend import Legend
from lc_temperature_plugin.core.models.change import Change, Conversions
from lc_temperature_plugin.core.models.loading import load_training_data
from lc_temperature_plugin.core.models.model import Model
from lc_temperature_plugin.core.models.response import half_width
from lc_temperature_plugin.core.models.training import Trained, train
from lc_temperature_plugin.core.rasters.access import create_raster
from lc_temperature_plugin.core.rasters.grid import Grid, spatial_reference

MOST_ERROR, MOST_FALSE_ALARMS, LEAST_COVERAGE = 0.5, 0.15, 0.85
COUNTED = 0.05  # of a cell that must be converted for the cell to be scored
REAL = "real maps"
RADII, LAG = (0, 1, 2.5, 6), 4  # cells


class Result(NamedTuple):
    error: float  # °C, root mean square
    baseline_error: float
    coverage: float
    width: float  # half the interval, over the error


def grid_of(world: World, zoom: int = 1) -> Grid:
    transform = (4e6, world.difficulty.cell / zoom, 0, 3e6, 0, -world.difficulty.cell / zoom)
    return Grid(transform, world.size * zoom, world.size * zoom, spatial_reference("EPSG:3035").ExportToWkt())


def trained_on(world: World, folder: Path) -> Trained:
    """The default model, from files as a user would have them."""
    difficulty = world.difficulty
    zoom = 10 if difficulty.upsampled >= 0 else 1
    grid, legend = (
        grid_of(world, zoom),
        Legend.of([(code + 1, str(code + 1), "") for code in range(difficulty.classes)]),
    )
    before, after = (shares.repeat(zoom, 0).repeat(zoom, 1) for shares in (world.before, world.after))
    with create_cover(folder / "cover.tif", grid, legend, not difficulty.one_date) as cover:
        mapped = np.ones(after.shape[:2], "f4")
        cover.write(Cover(after, None, mapped) if difficulty.one_date else Cover(before, after - before, mapped))
    temperature = world.temperature
    if zoom > 1:
        options = {"order": difficulty.upsampled, "mode": "nearest", "grid_mode": True}
        temperature = np.stack([ndimage.zoom(period, zoom, **options) for period in temperature])
    with create_raster(folder / "temperature.tif", grid, PERIODS, unit="°C") as raster:
        raster.write(temperature)
    with create_raster(folder / "elevation.tif", grid_of(world), ["m"]) as raster:
        raster.write(1200 + 400 * world.elevation[None])
    covariates = [folder / "elevation.tif"] * bool(difficulty.relief)
    data = load_training_data(folder / "cover.tif", folder / "temperature.tif", covariates, "C", difficulty.quantity)
    return train(data)


def predicted(world: World, model: Model) -> np.ndarray:
    """The scenario's estimate (component, period, row, column); NaN where a conversion has no evidence.

    These worlds' sites are all like their class, so the estimate is that for typical places.
    """
    window = model.grid.aligned_window(grid_of(world))
    if window is None:
        raise ValueError("the model does not work on the cells that were measured")
    cells = np.nonzero(world.amount)
    source, target, amount = world.source[cells], world.target[cells], world.amount[cells]
    before = world.after[cells].astype("f8")
    change = Change(
        cells[0] + window.row,
        cells[1] + window.column,
        before,
        Conversions(np.arange(len(amount)), source, target, amount),
    )
    known = np.all([support.known[source, target] for support in model.supports], 0)
    estimate = np.stack(
        [model.typical.effect(change.only(known), window, period) for period in range(len(PERIODS))], axis=1
    )
    estimate[:, :, cells[0][~known], cells[1][~known]] = np.nan
    return estimate


def baselines(world: World) -> list[np.ndarray]:
    """The scenario's effect under a random forest, least squares, a moving window and `several_radii`.

    They get the temperatures as measured, before any upsampling, and elevation where it matters.
    """
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.linear_model import Ridge

    one_date, changed = world.difficulty.one_date, world.amount > 0
    extra = world.elevation[..., None][..., : bool(world.difficulty.relief)]
    features = np.dstack([world.after if one_date else world.after - world.before, extra])
    start = np.dstack([world.after * one_date, extra])[changed]
    change = np.dstack([world.change, 0 * extra])[changed]
    effects = np.zeros((3, *world.temperature.shape))
    for period, temperature in enumerate(world.temperature):
        known = np.isfinite(temperature)
        rows = 100_000 if known.sum() > 100_000 else None
        forest = RandomForestRegressor(40, min_samples_leaf=5, max_samples=rows, n_jobs=-1, random_state=0)
        for index, estimator in enumerate((forest, Ridge(1e-3))):
            estimator.fit(features[known], temperature[known])
            effects[index, period][changed] = estimator.predict(start + change) - estimator.predict(start)
        for (row, column), step in zip(np.argwhere(changed), change):
            near = np.s_[max(row - 15, 0) : row + 16, max(column - 15, 0) : column + 16]
            x, y = features[near][known[near]], temperature[near][known[near]]
            x = x - x.sum(0) / max(len(x), 1)
            effects[2, period, row, column] = step @ np.linalg.solve(x.T @ x + 0.01 * np.eye(len(step)), x.T @ y)
    return [*effects, several_radii(world, features)]


def several_radii(world: World, features: np.ndarray) -> np.ndarray:
    """Ridge regression of differences between nearby cells on land cover within several radii."""

    def around(maps: np.ndarray) -> np.ndarray:
        return np.dstack([ndimage.gaussian_filter(np.nan_to_num(maps), (radius, radius, 0)) for radius in RADII])

    def differences(maps: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [(each[LAG:] - each[:-LAG]).reshape(-1, maps.shape[-1]) for each in (maps, maps.swapaxes(0, 1))]
        )

    design, effects = differences(around(features)), []
    change = around(np.pad(world.change, [(0, 0), (0, 0), (0, features.shape[-1] - world.change.shape[-1])]))
    for temperature in world.temperature:
        steps = differences(temperature[..., None])[:, 0]
        x, y = design[np.isfinite(steps)].astype("f8"), steps[np.isfinite(steps)]
        gram = x.T @ x
        effects.append(change @ np.linalg.solve(gram + 1e-4 * gram.diagonal().mean() * np.eye(len(gram)), x.T @ y))
    return np.array(effects)


def error_of(world: World, effect: np.ndarray) -> float:
    return float(np.sqrt(np.mean((effect - world.truth)[:, world.amount > COUNTED] ** 2)))


def judge(world: World, model: Model, baseline_error: float) -> Result:
    estimate, scored = predicted(world, model), world.amount > COUNTED
    error, width = error_of(world, estimate[0]), half_width(estimate)[:, scored]
    coverage = np.mean(np.abs(estimate[0] - world.truth)[:, scored] <= width)
    return Result(error, baseline_error, float(coverage), float(width.mean() / error))


def real_world(paths: list[str], seed: int) -> World:
    """A planted effect on the square of two real maps, on one grid, in which most changed."""
    first, second = (np.nan_to_num(gdal.Open(path).ReadAsArray(), nan=255).astype(int) for path in paths)
    side = min(*first.shape, 200 * PIXELS) // PIXELS * PIXELS
    corners = [
        (r, c)
        for r in range(0, len(first) - side + 1, side // 2)
        for c in range(0, first.shape[1] - side + 1, side // 2)
    ]
    squares = [np.s_[row : row + side, column : column + side] for row, column in corners]
    square = max(squares, key=lambda at: np.count_nonzero(first[at] != second[at]))
    codes, maps = np.unique([first[square], second[square]], return_inverse=True)
    difficulty = replace(Difficulty(coincidence=0.3), cells=side // PIXELS, classes=len(codes))
    return World(difficulty, seed, tuple(maps.reshape(2, side, side)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", help=", ".join(DIFFICULTIES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=301)
    parser.add_argument("--real-maps", nargs=2, metavar="MAP", help="two land-cover maps on one grid")
    arguments = parser.parse_args()
    gdal.UseExceptions()
    print("| Simulated world | Error, °C | Best baseline, °C | Ratio | Worst seed | Coverage | Half-width ÷ error |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    missed, coverages = [], []
    for name in arguments.worlds or [*DIFFICULTIES, *[REAL] * bool(arguments.real_maps)]:
        results = []
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
            world = real_world(arguments.real_maps, seed) if name == REAL else World(DIFFICULTIES[name], seed)
            with tempfile.TemporaryDirectory() as folder:
                model = trained_on(world, Path(folder)).model
            results.append(judge(world, model, min(error_of(world, effect) for effect in baselines(world))))
        mean, worst = Result(*np.mean(results, 0)), np.max([each.error / each.baseline_error for each in results])
        ratio = mean.error / mean.baseline_error
        print(
            f"| {name} | {mean.error:.3f} | {mean.baseline_error:.3f} | {ratio:.2f} | {worst:.2f} "
            f"| {mean.coverage:.0%} | {mean.width:.1f} |",
            flush=True,
        )
        coverages.append(mean.coverage)
        missed += [name] * (
            not (ratio <= MOST_ERROR if world.difficulty.strength else mean.coverage >= 1 - MOST_FALSE_ALARMS)
        )
    missed += ["coverage"] * (not np.mean(coverages) >= LEAST_COVERAGE)
    print(f"\nMean coverage {np.mean(coverages):.0%}. Missed: {', '.join(missed) or 'nothing'}.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
