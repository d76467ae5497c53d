"""Training from a year of hourly readings at simulated stations, as a CSV file and as a GeoPackage."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable

from callers import other_ways
from harness import Case, Inputs, run, scratch
from osgeo import gdal
from points_worlds import World, write_stations

from lc_temperature_plugin import api
from lc_temperature_plugin.core.rasters.grid import Grid

STATIONS = {"small": 40, "large": 500}
SIZES = {size: f"{count} stations, a year of hourly readings" for size, count in STATIONS.items()}


def prepare_table(folder: Path, size: str) -> Inputs:
    sample, table = api.sample_data(folder / "sample"), folder / f"{size}.csv"
    if not table.exists():
        cover = gdal.Open(sample["COVER_AFTER"])
        world = World(cover.ReadAsArray(), cover.GetGeoTransform()[1], {1: -1, 2: 0, 3: 0, 4: 2}, "exponential", 0)
        pixels, values = world.stations(STATIONS[size], 365 * 24, gaps=False)
        write_stations(table, *Grid.of(cover).to_map(*pixels.T), values)
    return {"map": sample["COVER_AFTER"], "points": str(table)}


def prepare_layer(folder: Path, size: str) -> Inputs:
    inputs, layer = prepare_table(folder, size), folder / f"{size}.gpkg"
    if not layer.exists():
        options = ["X_POSSIBLE_NAMES=x", "Y_POSSIBLE_NAMES=y", "AUTODETECT_TYPE=YES"]
        table, crs = gdal.OpenEx(inputs["points"], open_options=options), gdal.Open(inputs["map"]).GetProjection()
        gdal.VectorTranslate(str(layer), table, dstSRS=crs, reproject=False, layerCreationOptions=["SPATIAL_INDEX=NO"])
    return {**inputs, "points": str(layer)}


def train(inputs: Inputs, call: Callable[..., Any] = run) -> None:
    outputs = {"OUTPUT": ".lctm", "REPORT": ".html", "RESIDUALS": ".gpkg"}
    call("trainpoints", MAP=inputs["map"], POINTS=inputs["points"], VALUE_FIELD="temp", TIME_FIELD="time", **outputs)


def script(inputs: Inputs) -> None:
    api.train_points(
        inputs["map"], inputs["points"], scratch("m.lctm"), "temp", report=scratch("m.html"), time_field="time"
    )


CASES = [
    Case("trainpoints-csv", SIZES, prepare_table, train, references=other_ways(train, script), target="60 s, 2 GB"),
    Case("trainpoints-gpkg", SIZES, prepare_layer, train, target="60 s, 2 GB"),
]
