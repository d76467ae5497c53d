"""From an area to a model, against servers on loopback that wait 100 ms before each answer."""

from __future__ import annotations

import os
import shutil
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any, Callable

from callers import other_ways, own_profile
from catalogue_worlds import plain_town, wkt
from harness import NOTES, Case, Inputs, run, scratch
from osgeo import gdal
from servers import STORAGE_PATH, Front, StacServers

from lc_temperature_plugin import api
from lc_temperature_plugin.core.catalogues.order import Area
from lc_temperature_plugin.core.rasters.grid import Grid

LATENCY = 0.1  # seconds
SCENES = 20
KM = {"small": 15, "large": 47}


def needed_bytes(path: Path, area: Area) -> int:
    """Of the stored blocks that the area touches."""
    dataset = gdal.Open(str(path))
    band, window = dataset.GetRasterBand(1), Grid.of(dataset).covering(area.grid)
    width, height = band.GetBlockSize()
    rows = range(window.row // height, (window.row + window.height - 1) // height + 1)
    columns = range(window.column // width, (window.column + window.width - 1) // width + 1)
    return sum(int(band.GetMetadataItem(f"BLOCK_SIZE_{column}_{row}", "TIFF")) for row in rows for column in columns)


def script(algorithm: str, **given: str) -> None:
    west, east, south, north = map(float, given["EXTENT"].split()[0].split(","))
    files = scratch("model.lctm"), given["BASELINE"], scratch("cache")
    api.area_model(
        (west, south, east, north), *files, None, scratch("model.html"), given["CATALOGUE"], months=given["MONTHS"]
    )


def click_to_model(inputs: Inputs, call: Callable[..., Any] = run) -> float:
    """Fails if more than 1.5 times the needed bytes are sent. The servers count in the time, and the simulation
    in the peak memory.
    """
    from lc_temperature_plugin.algorithms.settings import profile_folder

    with StacServers() as stac, Front(stac, LATENCY) as front:
        town = plain_town(stac, inputs["km"], SCENES)
        west, south, east, north = town.extent
        for cache in profile_folder(), own_profile().plugins.parent.parent / Path(profile_folder()).name:
            shutil.rmtree(cache, ignore_errors=True)
        asked = {"EXTENT": f"{west},{east},{south},{north} [EPSG:4326]", "MONTHS": "5-9", "CATALOGUE": front.root}
        start = time.perf_counter()
        call("areamodel", **asked, OUTPUT=".lctm", BASELINE=scratch("map.tif"), REPORT=".html")
        seconds = time.perf_counter() - start
        files = {each.path.removeprefix(STORAGE_PATH + "/") for each in front.file_requests()}
        needed = sum(needed_bytes(stac.folder / name, Area.of(*town.extent, wkt("EPSG:4326"))) for name in files)
        sent, scenes = sum(each.bytes for each in front.requests), sum("lwir" in name for name in files)
    note = f"{scenes} scenes, {len(front.requests)} requests, {sent / 1e6:.1f} MB: {sent / needed:.2f} times the blocks"
    if sent > 1.5 * needed or scenes != SCENES:
        sys.exit(note)
    NOTES.append(note)
    return seconds


CASES = [
    Case(
        "areamodel",
        {size: f"{km} km, {SCENES} scenes, {1000 * LATENCY:.0f} ms latency" for size, km in KM.items()},
        lambda folder, size: {"km": KM[size]},
        click_to_model,
        references=other_ways(click_to_model, partial(click_to_model, call=script)),
        target="60 s for 15 km",
    )
] * bool(os.environ.get("LCTEMP_STAC_SERVERS"))
