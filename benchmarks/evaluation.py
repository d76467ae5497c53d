"""Finished projects: the time for many sites and scenes and, run as a script, the errors and how often intervals hold.

scripts/qgis-python benchmarks/evaluation.py [FOLDER ...]

Without a folder, simulated towns get projects of known effect. A folder holds `scenes/*.tif` of a real place, with
`cover_1988.tif` and `cover_2010.tif` on their grid. There the sites are land that did not change, so the truth is zero.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, Callable

import harness  # first, since it puts the tests' simulators on the path
import numpy as np
from callers import other_ways
from finished_worlds import CROPS, CRS, URBAN, Town
from harness import Case, Inputs, scratch
from helpers import box, read_raster, write_polygons
from scipy import ndimage

from lc_temperature_plugin import api

SIZES = {"small": (1, 200), "large": (100, 600)}  # sites, and cells along a side
SHAPES = {"0.8 ha": (3, 3), "4 ha": (7, 7), "a strip of 90 by 750 m": (3, 25), "23 ha": (16, 16)}  # in cells of 30 m
MOST_SITES = 80
QUIET = api.Progress(warn=lambda text: None)


def prepare(folder: Path, size: str) -> Inputs:
    (count, cells), folder = SIZES[size], folder / size
    folder.mkdir(exist_ok=True)
    town, along = Town(cells, range(1995, 2020), 4), round(count**0.5)
    places = product((np.arange(along) * 2 + 1) * cells // (2 * along), repeat=2)
    sites = [(town.build(*at, 7, 7, 3, cover=(CROPS, URBAN)), {"start_year": 2000 + sum(at) % 13}) for at in places]
    scenes = town.write_scenes(folder, cloudy=0.25)
    return {"INPUT": scenes, "SITES": write_polygons(scratch("sites.gpkg"), sites, CRS), **town.write_maps(folder)}


def evaluate(inputs: Inputs, call: Callable[..., object] = harness.run) -> None:
    call("evaluate", **inputs, OUTPUT=".gpkg", REPORT=".html")


def script(inputs: Inputs) -> None:
    given = {"inputs" if name == "INPUT" else name.lower(): value for name, value in inputs.items()}
    api.evaluate(scratch("measured.gpkg"), report=scratch("measured.html"), **given)


CASES = [
    Case(
        "evaluate",
        {"small": "1 site, 100 scenes of 6 × 6 km, two maps", "large": "100 sites, 100 scenes of 18 × 18 km, two maps"},
        prepare,
        evaluate,
        references={
            "Without the report": lambda inputs: harness.run("evaluate", **inputs, OUTPUT=".gpkg"),
            **other_ways(evaluate, script),
        },
        target="10 s, 1 GB",
    )
]


def score(name: str, outlines: list[str], crs: str, truth: Any, **options: Any) -> None:
    sites = write_polygons(scratch("sites.gpkg"), [(each, {}) for each in outlines], crs)
    rows = api.evaluate(scratch("measured.gpkg"), sites, progress=QUIET, **options)
    found = np.array([[row[key] for row in rows] for key in ("dt", "lower", "upper")], float) - truth
    dt, lower, upper = found[:, np.isfinite(found[0])]
    pooled = np.array([rows.results[key] for key in ("MEAN_DT", "MEAN_LOWER", "MEAN_UPPER")]) - np.mean(truth)
    print(
        f"| {name} | {len(dt)} of {len(rows)} | {np.sqrt(np.mean(dt**2)):.2f} | {np.mean(upper - lower) / 2:.2f} | "
        f"{np.mean((lower <= 0) & (upper >= 0)):.0%} | {np.mean([bool(row['drift']) for row in rows]):.0%} | "
        f"{pooled[0]:+.2f} ± {np.ptp(pooled[1:]) / 2:.2f} |",
        flush=True,
    )


def spaced(allowed: np.ndarray, shape: tuple[int, int], seed: int) -> Iterator[tuple[int, int]]:
    """The corners of sites whose middles are `allowed`, at least 600 m apart."""
    taken = np.zeros((0, 2), int)
    for middle in np.random.default_rng(seed).permutation(np.argwhere(allowed))[:5000]:
        if len(taken) < MOST_SITES and (np.abs(taken - middle) > np.add(shape, 20)).any(1).all():
            taken = np.vstack([taken, middle])
            yield middle[0] - shape[0] // 2, middle[1] - shape[1] // 2


def simulated() -> None:
    worlds: dict[str, tuple[dict[str, Any], tuple[int, int], float]] = {
        "usual": ({}, (7, 7), 0),
        "no drift, noisy days": ({"drift": 0, "noise": 1}, (3, 3), 0),
        "strong drift": ({"drift": 0.25}, (7, 7), 0),
        "a third spills over": ({}, (16, 16), 1 / 3),
        "two scenes on each side": ({"years": range(2004, 2009), "per_year": 1}, (7, 7), 0),
    }
    for seed, (name, (settings, shape, spill)) in enumerate(worlds.items()):
        town = Town(400, seed=seed, **settings)
        places = spaced(np.pad(np.ones((370, 370), bool), 15), shape, seed)
        outlines = [town.build(*at, *shape, number % 7 - 4, spill=spill) for number, at in enumerate(places)]
        scenes = town.write_scenes(Path(scratch("scenes")).parent, cloudy=0.2 * (town.per_year > 1))
        score(f"Simulated: {name}", outlines, CRS, town.truth(), inputs=scenes, start_year=2006)


def real(folder: Path) -> None:
    maps = {"before": folder / "cover_1988.tif", "after": folder / "cover_2010.tif"}
    before, after = map(read_raster, maps.values())
    mapped, changed = np.isfinite(before.values + after.values)[0], (before.values != after.values)[0]
    scenes, (left, cell, _, top, *_) = sorted(folder.glob("scenes/*.tif")), before.transform
    trials: list[tuple[str, str, dict[str, Any]]] = [(name, name, maps) for name in SHAPES]
    trials += [("4 ha, without maps", "4 ha", {}), ("4 ha, 1988 and 2010 only", "4 ha", {**maps, "years": "1988,2010"})]
    for seed, (name, kind, options) in enumerate(trials, 1):
        height, width = shape = SHAPES[kind]
        calm = ndimage.uniform_filter(changed * 1.0, np.add(shape, 4)) < 0.03
        places = spaced(calm & ndimage.minimum_filter(mapped, np.add(shape, 4), mode="constant"), shape, seed)
        corners = ((left + cell * column, top - cell * row) for row, column in places)
        outlines = [box(x, y - cell * height, x + cell * width, y) for x, y in corners]
        year = 1992 + 2 * seed
        score(
            f"{folder.name}: {name}",
            outlines,
            before.wkt,
            0,
            inputs=scenes,
            start_year=year,
            end_year=year + 2,
            **options,
        )


if __name__ == "__main__":
    print("| Sites | Measured | Error (°C) | Half of the interval | It holds | Called drifting | Error of their mean |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for path in sys.argv[1:]:
        real(Path(path))
    if not sys.argv[1:]:
        simulated()
