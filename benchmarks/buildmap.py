"""Building a map from polygons, against other ways to each class's share of each pixel."""

from __future__ import annotations

import struct
import subprocess
from pathlib import Path
from typing import Any, Callable

import numpy as np
import town
from callers import other_ways
from harness import Case, Inputs, run, scratch
from osgeo import gdal, ogr

from lc_temperature_plugin import api
from lc_temperature_plugin.core.rasters.access import create_raster
from lc_temperature_plugin.core.rasters.grid import Grid, Window, spatial_reference

COUNTS = {"small": 200_000, "large": 2_000_000}
CLASSES, PIXEL, PLOT, BLOCK = 4, 10, 25, 20  # metres for PIXEL and PLOT; a block has BLOCK² plots
CRS, LEFT, BOTTOM = "EPSG:25832", 400_000, 5_700_000
PARTS = 10  # of a pixel's side, for the peer that oversamples


def prepare(folder: Path, size: str) -> Inputs:
    """Turned rectangles of 6 to 20 m, one to a plot and stored block by block. Some overlap their neighbours."""
    path, count, random = folder / f"buildings-{size}.gpkg", COUNTS[size], np.random.default_rng(0)
    if path.exists():
        return {"polygons": path}
    block, plot = np.divmod(np.arange(count), BLOCK**2)
    across = int(np.sqrt(block[-1]) + 1)
    places = block % across * BLOCK + plot % BLOCK + 1j * (block // across * BLOCK + plot // BLOCK)
    centres = LEFT + 1j * BOTTOM + PLOT * places + random.uniform(-4, 4, (count, 2)) @ [1, 1j]
    half_width, half_height = random.uniform(3, 10, (2, count, 1))
    corners = half_width * [-1, 1, 1, -1, -1] + 1j * half_height * [-1, -1, 1, 1, -1]
    rings = centres[:, None] + corners * np.exp(2j * np.pi * random.random((count, 1)))
    header = struct.pack("<BIII", 1, ogr.wkbPolygon, 1, 5)
    polygons = (ogr.CreateGeometryFromWkb(header + ring.tobytes()) for ring in rings)
    town.write_layer(path, polygons, CRS, **{"class": random.integers(1, CLASSES + 1, count).tolist()})
    return {"polygons": path}


def build(inputs: Inputs, call: Callable[..., Any] = run) -> None:
    call("buildmap", POLYGONS=inputs["polygons"], CLASS_FIELD="class", PIXEL_SIZE=PIXEL, OUTPUT=".tif")


def script(inputs: Inputs) -> None:
    api.build_map(scratch("map.tif"), polygons=inputs["polygons"], class_field="class", cell_size=PIXEL)


def rasterize(inputs: Inputs, pixel: float = PIXEL) -> str:
    options = f"-q -a class -ot Byte -tr {pixel} {pixel} -co TILED=YES -co COMPRESS=DEFLATE -co ZLEVEL=1".split()
    subprocess.run(["gdal_rasterize", *options, inputs["polygons"], path := scratch("classes.tif")], check=True)
    return path


def oversampled(inputs: Inputs) -> None:
    """Shares in steps of a percent."""
    fine = gdal.Open(rasterize(inputs, PIXEL / PARTS))
    grid = Grid.of(fine).coarsened(PARTS)
    with create_raster(scratch("shares.tif"), grid, [""] * CLASSES) as raster:
        for strip in Window(0, 0, fine.RasterYSize // PARTS, fine.RasterXSize // PARTS).tiles(256, grid.width):
            codes = fine.ReadAsArray(0, strip.row * PARTS, strip.width * PARTS, strip.height * PARTS)
            rows = ((codes == code).reshape(strip.height, PARTS, -1).sum(1, "u1") for code in range(1, CLASSES + 1))
            counts = [each.reshape(strip.height, -1, PARTS).sum(2, "u1") for each in rows]
            raster.write(np.array(counts, "f4") / PARTS**2, strip.row)


def exact_coverage(inputs: Inputs) -> None:
    """Exact shares, but land under two polygons counts twice."""
    import exactextract

    polygons = ogr.Open(inputs["polygons"])
    left, right, bottom, top = polygons.GetLayer(0).GetExtent()
    height, width = int((top - bottom) / PIXEL) + 1, int((right - left) / PIXEL) + 1
    grid = Grid((left, PIXEL, 0, top, 0, -PIXEL), height, width, spatial_reference(CRS).ExportToWkt())
    grid.apply_to(canvas := gdal.GetDriverByName("MEM").Create("", width, height))
    features = exactextract.exact_extract(canvas, polygons, ["cell_id", "coverage"], include_cols=["class"])
    found = [each["properties"] for each in features]
    places = np.concatenate([each["cell_id"] + (each["class"] - 1) * height * width for each in found])
    shares = np.bincount(places, np.concatenate([each["coverage"] for each in found]), CLASSES * height * width)
    with create_raster(scratch("shares.tif"), grid, [""] * CLASSES) as raster:
        raster.write(shares.reshape(CLASSES, height, width))


CASES = [
    Case(
        "buildmap",
        {size: f"{count:,} buildings of {CLASSES} classes, {PIXEL} m pixels" for size, count in COUNTS.items()},
        prepare,
        build,
        {"exactextract's coverage": exact_coverage, f"gdal_rasterize at 1/{PARTS} of the pixel, averaged": oversampled},
        {"gdal_rasterize, one class by each pixel's centre": rasterize, **other_ways(build, script)},
        "1x",
    )
]
