"""Building a map from polygons, against gdal_rasterize of the same file."""

from __future__ import annotations

import struct
import subprocess
from pathlib import Path
from typing import Any, Callable

import numpy as np
from callers import other_ways
from harness import Case, Inputs, run, scratch
from osgeo import ogr

from lc_temperature_plugin import api
from lc_temperature_plugin.core.rasters.grid import spatial_reference

COUNTS = {"small": 200_000, "large": 2_000_000}
CLASSES, PIXEL, PLOT, BLOCK = 4, 10, 25, 20  # metres for PIXEL and PLOT; a block has BLOCK² plots
LEFT, BOTTOM = 400_000, 5_700_000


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
    source = ogr.GetDriverByName("GPKG").CreateDataSource(str(path))
    layer = source.CreateLayer("buildings", spatial_reference("EPSG:25832"), ogr.wkbPolygon)
    layer.CreateField(ogr.FieldDefn("class", ogr.OFTInteger))
    layer.StartTransaction()
    header = struct.pack("<BIII", 1, ogr.wkbPolygon, 1, 5)
    for ring, code in zip(rings, random.integers(1, CLASSES + 1, count).tolist()):
        feature = ogr.Feature(layer.GetLayerDefn())
        feature.SetField(0, code)
        feature.SetGeometry(ogr.CreateGeometryFromWkb(header + ring.tobytes()))
        layer.CreateFeature(feature)
    layer.CommitTransaction()
    return {"polygons": path}


def build(inputs: Inputs, call: Callable[..., Any] = run) -> None:
    call("buildmap", POLYGONS=inputs["polygons"], CLASS_FIELD="class", PIXEL_SIZE=PIXEL, OUTPUT=".tif")


def script(inputs: Inputs) -> None:
    api.build_map(scratch("map.tif"), polygons=inputs["polygons"], class_field="class", cell_size=PIXEL)


def rasterize(inputs: Inputs, pixel: float = PIXEL) -> None:
    options = f"-q -a class -ot Byte -tr {pixel} {pixel} -co TILED=YES -co COMPRESS=DEFLATE -co ZLEVEL=1".split()
    subprocess.run(["gdal_rasterize", *options, inputs["polygons"], scratch("classes.tif")], check=True)


def rasterize_finely(inputs: Inputs) -> None:
    """What shares to the nearest percent would take, before any averaging."""
    rasterize(inputs, PIXEL / 10)


CASES = [
    Case(
        "buildmap",
        {size: f"{count:,} buildings of {CLASSES} classes, {PIXEL} m pixels" for size, count in COUNTS.items()},
        prepare,
        build,
        {"gdal_rasterize, by pixel centres": rasterize},
        {"gdal_rasterize at a tenth of the pixel": rasterize_finely, **other_ways(build, script)},
        "1x",
    )
]
