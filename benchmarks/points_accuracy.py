"""How right `trainpoints` and `scenario` are on simulated networks, beside a regression on the best single radius.

The map may be real; all temperatures are simulated. The error is over the land within 300 m of a scenario's polygons.
"""

from __future__ import annotations

import argparse
import logging
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import harness  # noqa: F401 (it makes the plugin importable)
import numpy as np
from osgeo import gdal, ogr
from points_worlds import EDGE, KERNELS, World, convolved, write_rides, write_stations
from scipy import ndimage

from lc_temperature_plugin import api
from lc_temperature_plugin.core.climate.readings.options import PointOptions
from lc_temperature_plugin.core.cover.build import CoverOptions, MapInput
from lc_temperature_plugin.core.cover.legend_files import read_legend
from lc_temperature_plugin.core.cover.maps import open_baseline
from lc_temperature_plugin.core.cover.words import kinds_of
from lc_temperature_plugin.core.models.methods.points.training import train_points
from lc_temperature_plugin.core.rasters.grid import Grid
from lc_temperature_plugin.core.rasters.resample import average_onto
from lc_temperature_plugin.core.scenarios.apply import ScenarioFiles, apply_scenario
from lc_temperature_plugin.core.scenarios.polygons import Polygon, Scenario

RADII = (25, 50, 100, 150, 200, 300, 500, 750, 1000)  # m
SIDES = (150, 300, 600, 150, 300, 600)  # m of the scenario's squares
NETWORKS = ("40", "120", "500", "traverse")
WARMTH = {"built": 2.0, "forest": -1.0, "water": -0.5}  # °C, before each world's own departures


def scenario_of(world: World, built: int, forest: int) -> Iterator[tuple[tuple[slice, slice], int]]:
    """Woods in the town and estates outside it: each square's pixels and new code."""
    edge, taken = int(EDGE / world.pixel), np.zeros(world.codes.shape, bool)
    for index, side in enumerate(SIDES):
        size, greening = max(int(side / world.pixel), 1), index < len(SIDES) / 2
        for attempt in range(10_000):
            row, column = (world.random.integers(edge, each - edge - size) for each in world.codes.shape)
            square = np.s_[row : row + size, column : column + size]
            town = np.mean(world.codes[square] == built)
            if not taken[square].any() and (town > 0.6 - attempt / 5000 if greening else town < 0.2):
                break
        taken[square] = True
        yield square, forest if greening else built


def single_radius(world: World, pixels: np.ndarray, values: np.ndarray, after: np.ndarray, discs: dict) -> np.ndarray:
    """The effect map of least squares on the shares within the radius that has the least leave-one-out error."""
    fits = []
    for radius, shares in discs.items():
        design = shares[:, pixels[:, 0].astype(int), pixels[:, 1].astype(int)].T.astype("f8")
        inverse = np.linalg.pinv(design, 1e-3)
        left_out = (values - design @ (inverse @ values)) / (1 - np.einsum("pk,kp->p", design, inverse)).clip(1e-6)
        fits.append((np.mean(left_out**2), radius, inverse @ values))
    _, radius, slopes = min(fits)
    levels = np.zeros(256)
    levels[np.unique(world.codes)] = slopes
    return convolved(levels[after] - levels[world.codes], lambda r: r <= radius, radius, world.pixel)


def simulated(world: World, network: str, grid: Grid, path: Path) -> tuple[np.ndarray, np.ndarray, PointOptions]:
    """Writes the readings. Returns the baseline's points and values, which are spared the faults, gaps and drift."""
    if network == "traverse":
        rides = world.rides()
        write_rides(path, [(*grid.to_map(*pixels.T), values) for pixels, values in rides])
        steps = np.arange(len(rides[0][1]))
        level = [values - np.polyval(np.polyfit(steps, values, 1), steps) for _, values in rides]
        return (
            np.vstack([pixels for pixels, _ in rides]),
            np.concatenate(level),
            PointOptions("temp", "time", group_field="ride"),
        )
    pixels, values = world.stations(int(network), 24 * 14)
    write_stations(path, *grid.to_map(*pixels.T), values)
    complete = np.isfinite(values[3:]).all(1)
    return pixels[3:], np.nanmean(values[3:] - values[3:][complete].mean(0), 1), PointOptions("temp", "time")


def trial(world: World, network: str, source: str, legend: str, codes: tuple[int, int], discs: dict) -> list[float]:
    """The error, the baseline's, the coverage, the mean half-width, and whether the model has skill."""
    grid, after, polygons = Grid.of(gdal.Open(source)), world.codes.copy(), []
    for (rows, columns), code in scenario_of(world, *codes):
        after[rows, columns] = np.where(np.isin(after[rows, columns], list(world.warmth)), code, after[rows, columns])
        (left, right), (top, bottom) = grid.to_map(
            np.array([rows.start, rows.stop]), np.array([columns.start, columns.stop])
        )
        ring = f"POLYGON(({left} {top},{right} {top},{right} {bottom},{left} {bottom},{left} {top}))"
        polygons.append(Polygon(str(len(polygons)), bytes(ogr.CreateGeometryFromWkt(ring).ExportToWkb()), str(code)))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pixels, values, options = simulated(world, network, grid, folder / "readings.csv")
        cover = CoverOptions(legend_file=legend)
        model = train_points(MapInput(source), folder / "readings.csv", folder / "m.lctm", options, cover=cover).model
        paths = [str(folder / f"{band}.tif") for band in ("effect", "lower", "upper")]
        apply_scenario(model, open_baseline(source, model.legend), Scenario(polygons, grid.wkt), ScenarioFiles(*paths))
        effect, lower, upper = (gdal.Open(path).ReadAsArray() for path in paths)
        cells = Grid.of(gdal.Open(paths[0]))
    near = ndimage.maximum_filter(after != world.codes, 2 * int(300 / world.pixel) + 1)
    maps = np.array(
        [
            world.spread(world.levels[after] - world.levels[world.codes]),
            single_radius(world, pixels, values, after, discs),
            near,
        ],
        "f4",
    )
    truth, baseline, near = average_onto(lambda window: maps[(slice(None), *window.slices)], grid, cells)
    judged = (near > 0.5) & np.isfinite(effect)
    errors = [float(np.sqrt(np.mean((each - truth)[judged] ** 2))) for each in (effect, baseline)]
    covered = np.mean(((lower - 1e-3 <= truth) & (truth <= upper + 1e-3))[judged])
    return [*errors, covered, np.sqrt(np.mean((upper - lower)[judged] ** 2)) / 2, model.scores.has_skill]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--map", nargs=2, metavar=("MAP", "LEGEND"), help="in metres, and its CSV (default: the sample)"
    )
    parser.add_argument("--networks", nargs="+", default=NETWORKS)
    parser.add_argument("--kernels", nargs="+", default=list(KERNELS))
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--effect", type=float, default=1, help="times the usual; 0 for none")
    parser.add_argument("--each", action="store_true", help="also print every trial")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        source, legend = arguments.map or map(api.sample_data(folder).get, ("COVER_AFTER", "LEGEND"))
        dataset, classes = gdal.Open(source), read_legend(legend).legend.classes
        codes, pixel = dataset.ReadAsArray(), dataset.GetGeoTransform()[1]
        kinds = {each.codes[0]: min(kinds_of(each.name) & WARMTH.keys(), default="") for each in classes}
        ends = tuple(next(code for code in kinds if kinds[code] == kind) for kind in ("built", "forest"))
        discs = {
            radius: np.array(
                [
                    convolved(codes == code, lambda r, most=radius: r <= most, radius, pixel, "symmetric")
                    for code in np.unique(codes)
                ]
            )
            for radius in RADII
        }
        print("| Network | Error, °C | Best single radius, °C | Ratio | Coverage | Half-width ÷ error | With skill |")
        print("|---|--:|--:|--:|--:|--:|--:|")
        for network in arguments.networks:
            results = []
            for kernel, seed in product(
                arguments.kernels, range(arguments.first_seed, arguments.first_seed + arguments.seeds)
            ):
                seed = 100 * seed + list(KERNELS).index(kernel)
                departures = np.random.default_rng(seed).normal(0, 0.5, len(kinds))
                warmth = {
                    code: arguments.effect * (WARMTH.get(kinds[code], 0) + own) for code, own in zip(kinds, departures)
                }
                results.append(trial(World(codes, pixel, warmth, kernel, seed), network, source, legend, ends, discs))
                if arguments.each:
                    print(network, kernel, seed, np.round(results[-1], 3), flush=True)
            error, baseline, coverage, width, skilled = np.mean(results, 0)
            cells = f"{error:.3f} | {baseline:.3f} | {error / baseline:.2f} | {coverage:.0%}"
            print(f"| {network} | {cells} | {width / error:.1f} | {skilled:.0%} |", flush=True)


if __name__ == "__main__":
    main()
