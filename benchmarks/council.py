"""Many polygons and many zones on a town's 30 m model, against tools that only count what is in them."""

from __future__ import annotations

from itertools import repeat
from pathlib import Path
from typing import Any, Callable

import numpy as np
import town
import training
from callers import other_ways
from harness import Case, Inputs, run
from osgeo import gdal, ogr
from scipy import spatial

from lc_temperature_plugin import api
from lc_temperature_plugin.core.geometry.multipolygons import polygon_through
from lc_temperature_plugin.core.rasters.grid import Grid

PLOTS, ZONES = {"small": 1000, "large": 10_000}, {"small": 500, "large": 5000}
ADDRESSES = {"small": 20_000, "large": 200_000}
PLOT_SIDE, PEOPLE_PIXEL = 100, 100  # metres
ZONE_STEP = 50  # metres between the corners of a zone's outline


def prepare_model(folder: Path, size: str = "") -> Inputs:
    inputs = {"after": str(folder / "town.tif"), "model": str(folder / f"{town.NAME}.lctm")}
    if not Path(inputs["model"]).exists():
        layers = {key: str(value) for key, value in training.prepare_town(folder, size).items()}
        run("train", **layers, OUTPUT=inputs["model"])
    return inputs


def write(path: Path, polygons: list[ogr.Geometry]) -> str:
    return town.write_layer(path, polygons, to_class=repeat(town.FOREST))


def scattered(count: int, seed: int, margin: float) -> np.ndarray:
    left, bottom, right, top = town.SCENE_GRID.bounds
    return np.random.default_rng(seed).uniform(
        (left + margin, bottom + margin), (right - margin, top - margin), (count, 2)
    )


def plots(folder: Path, count: int, side: float = PLOT_SIDE) -> str:
    """Squares at random places. Some overlap."""
    across, up = side * np.array([[0, 1, 1, 0], [0, 0, 1, 1]])
    squares = [polygon_through(x + across, y + up) for x, y in scattered(count, 0, 2 * side)]
    return write(folder / f"plots-{count}-{side}.gpkg", squares)


def prepare_plots(folder: Path, size: str) -> Inputs:
    return {**prepare_model(folder), "polygons": plots(folder, PLOTS[size])}


def prepare_zones(folder: Path, size: str) -> Inputs:
    """Zones that share their borders, a population on 100 m pixels, and one new wood of 1 km²."""
    left, bottom, right, top = town.SCENE_GRID.bounds
    centres = scattered(ZONES[size], 1, 1)
    mirrored = [centres * sign + shift for sign, shift in (((-1, 1), (2 * left, 0)), ((-1, 1), (2 * right, 0)))]
    mirrored += [centres * (1, -1) + (0, 2 * edge) for edge in (bottom, top)]
    cells = spatial.Voronoi(np.vstack([centres, *mirrored]))
    zones = [polygon_through(*cells.vertices[cells.regions[each]].T) for each in cells.point_region[: len(centres)]]
    for zone in zones:
        zone.Segmentize(ZONE_STEP)
    shape = round((top - bottom) / PEOPLE_PIXEL), round((right - left) / PEOPLE_PIXEL)
    people = np.random.default_rng(2).gamma(0.5, 20, shape).astype("f4")
    grid = Grid((left, PEOPLE_PIXEL, 0, top, 0, -PEOPLE_PIXEL), *shape, town.UTM)
    return {
        **prepare_model(folder),
        "polygons": plots(folder, 1, 1000),
        "zones": write(folder / f"zones-{size}.gpkg", zones),
        "people": str(town.write(folder / "people.tif", grid, people)),
    }


def prepare_addresses(folder: Path, size: str) -> Inputs:
    points = [ogr.CreateGeometryFromWkt(f"POINT ({x} {y})") for x, y in scattered(ADDRESSES[size], 4, 1)]
    path, rows = folder / f"addresses-{size}.gpkg", [(each, {"residents": 2}) for each in points]
    return {
        **prepare_zones(folder, "small"),
        "addresses": town.write_polygons(path, rows, town.UTM, ogr.wkbPoint, ogr.OFTInteger),
    }


def given(inputs: Inputs) -> dict[str, str]:
    return {"MODEL": inputs["model"], "BASELINE": inputs["after"], "SCENARIO": inputs["polygons"]}


def scenario(inputs: Inputs) -> None:
    run("scenario", **given(inputs), OUTPUT=".tif", SUMMARY=".gpkg")


def class_fractions(inputs: Inputs) -> None:
    import exactextract

    exactextract.exact_extract(gdal.Open(inputs["after"]), ogr.Open(inputs["polygons"]), ["unique", "frac"])


def exposure(inputs: Inputs, call: Callable[..., Any] = run) -> None:
    call("exposure", **given(inputs), POPULATION=inputs["people"], ZONES=inputs["zones"], OUTPUT=".gpkg")


def exposure_at_points(inputs: Inputs) -> None:
    people = {"PEOPLE": inputs["addresses"], "PEOPLE_FIELD": "residents"}
    run("exposure", **given(inputs), **people, ZONES=inputs["zones"], OUTPUT=".gpkg")


def points_in_polygons(inputs: Inputs) -> None:
    points = {"POINTS": inputs["addresses"], "WEIGHT": "residents"}
    run("native:countpointsinpolygon", POLYGONS=inputs["zones"], **points, OUTPUT=".gpkg")


def script(inputs: Inputs) -> None:
    api.exposure(*given(inputs).values(), inputs["people"], zones=inputs["zones"])


def zonal_sum(inputs: Inputs) -> None:
    run(
        "native:zonalstatisticsfb", INPUT=inputs["zones"], INPUT_RASTER=inputs["people"], STATISTICS=[1], OUTPUT=".gpkg"
    )


def exact_sum(inputs: Inputs) -> None:
    import exactextract

    exactextract.exact_extract(gdal.Open(inputs["people"]), ogr.Open(inputs["zones"]), ["sum"])


def by_hand(inputs: Inputs) -> None:
    """Exact sums in each zone, but no counts beyond a threshold and no ranges."""
    effect = run("scenario", **given(inputs), OUTPUT=".tif")["OUTPUT"]
    for raster in inputs["people"], effect:
        exact_sum({**inputs, "people": raster})


CASES = [
    Case(
        "scenario-town",
        {size: f"{count:,} polygons of 1 ha on {town.NAME}, with SUMMARY" for size, count in PLOTS.items()},
        prepare_plots,
        scenario,
        {"exactextract's class fractions alone": class_fractions},
        target="1x",
    ),
    Case(
        "exposure",
        {size: f"{count:,} zones on {town.NAME}" for size, count in ZONES.items()},
        prepare_zones,
        exposure,
        {"A scenario, and exactextract's sums of it and of the population": by_hand},
        {
            "exactextract's sums of the population alone": exact_sum,
            "QGIS's zonal statistics of the population alone, by pixel centres": zonal_sum,
            **other_ways(exposure, script),
        },
        "2x",
    ),
    Case(
        "exposure-points",
        {size: f"{count:,} addresses in {ZONES['small']} zones" for size, count in ADDRESSES.items()},
        prepare_addresses,
        exposure_at_points,
        {"QGIS's count of points in polygons alone": points_in_polygons},
        target="2x",
    ),
]
