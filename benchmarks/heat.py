"""Today's heat in a town's districts, against a scenario for each class and exact sums by hand."""

from __future__ import annotations

from pathlib import Path
from typing import Callable

import numpy as np
import town
from callers import other_ways
from harness import Case, Inputs, run, scratch
from osgeo import gdal, ogr

from lc_temperature_plugin import api
from lc_temperature_plugin.core.geometry.multipolygons import polygon_through
from lc_temperature_plugin.core.rasters.grid import Grid

COPIES = {"small": (1, 1), "large": (2, 5)}  # of the town, down and across
DISTRICTS_ACROSS, PEOPLE_PIXEL = 5, 3  # in each copy; the temperature's pixels


def prepare(folder: Path, size: str) -> Inputs:
    (_, classes), temperature = town.town()
    copies, files = COPIES[size], {}
    classes = classes[2 : 2 + 3 * temperature.shape[0], : 3 * temperature.shape[1]]
    people = np.random.default_rng(2).gamma(0.5, 20, np.floor_divide(temperature.shape, PEOPLE_PIXEL))
    left, pixel, _, top, _, _ = town.SCENE_GRID.transform
    for name, values, side in (
        ("map", classes, pixel / 3),
        ("today", temperature, pixel),
        ("people", people, pixel * PEOPLE_PIXEL),
    ):
        values = np.tile(values, copies)
        grid = Grid((left, side, 0, top, 0, -side), *values.shape, town.UTM)
        files[name] = str(town.write(folder / f"{name}-{size}.tif", grid, values))
    grid, (down, across) = Grid.of(gdal.Open(files["today"])), np.multiply(copies, DISTRICTS_ACROSS)

    def outline(rows: np.ndarray, columns: np.ndarray) -> ogr.Geometry:
        return polygon_through(*grid.to_map(rows * grid.height, columns * grid.width))

    rows, columns = np.array([[0, 1, 1, 0], [0, 0, 1, 1]])
    zones = [outline((row + rows) / down, (column + columns) / across) for row, column in np.ndindex(down, across)]
    files["zones"] = town.write_layer(folder / f"zones-{size}.gpkg", zones, number=range(len(zones)))
    files["all"] = town.write_layer(folder / f"all-{size}.gpkg", [outline(rows, columns)], number=[0])
    cover = run("landcovershares", INPUT=files["map"], GRID=files["today"], OUTPUT=".tif")["OUTPUT"]
    files["model"] = str(folder / f"model-{size}.lctm")
    run("train", COVER=cover, TEMPERATURE=files["today"], QUANTITY=2, OUTPUT=files["model"])
    return files


def heat_today(inputs: Inputs, call: Callable[..., object] = run, **more: str) -> None:
    given = {"MODEL": "model", "BASELINE": "map", "TEMPERATURE": "today", "ZONES": "zones", "POPULATION": "people"}
    given = {name: inputs[key] for name, key in given.items()}
    call("heattoday", **given, REFERENCE=str(town.FIELDS), OUTPUT=".tif", TABLE=".gpkg", **more)


def script(inputs: Inputs) -> None:
    given = inputs["model"], inputs["map"], scratch("added.tif"), inputs["today"], inputs["zones"]
    api.heat_today(*given, population=inputs["people"], reference=str(town.FIELDS), table=scratch("zones.gpkg"))


def by_hand(inputs: Inputs) -> None:
    """It gives no zone an interval, counts nobody above a limit, and tries no conversion."""
    import exactextract

    given = {
        "MODEL": inputs["model"],
        "BASELINE": inputs["map"],
        "SCENARIO": inputs["all"],
        "TO_CLASS": str(town.FIELDS),
    }
    classes = town.BUILT, town.WATER, town.FOREST
    parts = [run("scenario", **given, FROM_CLASS=str(code), OUTPUT=".tif")["OUTPUT"] for code in classes]
    for raster in (*parts, inputs["today"], inputs["people"]):
        exactextract.exact_extract(gdal.Open(raster), ogr.Open(inputs["zones"]), ["mean"])


CASES = [
    Case(
        "heattoday",
        {"small": f"25 districts of {town.NAME}, 290 km²", "large": "250 districts of ten such towns"},
        prepare,
        heat_today,
        {"A scenario for each class, and exactextract's means": by_hand},
        {"With the report": lambda inputs: heat_today(inputs, REPORT=".html"), **other_ways(heat_today, script)},
    )
]
