"""The land-cover algorithms against exactextract, QGIS's zonal histogram and GDAL's averaging warp."""

from __future__ import annotations

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import town
from harness import Case, Inputs, run, scratch
from osgeo import gdal, ogr

from lc_temperature_plugin.core.executor import THREADS
from lc_temperature_plugin.core.geometry.multipolygons import polygon_through
from lc_temperature_plugin.core.rasters.earth import transform_points
from lc_temperature_plugin.core.rasters.grid import Grid, spatial_reference

CLASSES, PIXEL, PER_CELL = 21, 30, 40
SIDES = {"small": 3_800, "large": 12_000}  # a tenth of the pixels, and all
LAEA, UTM = (spatial_reference(f"EPSG:{code}").ExportToWkt() for code in (3035, 32633))
TOWN_SIDE = 10_800
LEFT, TOP = 4_300_000, 3_200_000


def create(path: Path, grid: Grid, *options: str) -> gdal.Dataset:
    options = ("TILED=YES", "COMPRESS=DEFLATE", *options)
    dataset = gdal.GetDriverByName("GTiff").Create(str(path), grid.width, grid.height, 1, gdal.GDT_Byte, list(options))
    grid.apply_to(dataset)
    dataset.GetRasterBand(1).SetNoDataValue(0)
    return dataset


def landscape(side: int) -> tuple[np.ndarray, np.ndarray]:
    """Ragged patches about 20 pixels across, with 1% of stray pixels. A tenth of the patches change class."""
    random = np.random.default_rng(0)
    patches = random.integers(1, CLASSES + 1, (side // 20 + 3,) * 2, "u1")
    later = np.where(random.random(patches.shape) < 0.1, random.integers(1, CLASSES + 1, patches.shape, "u1"), patches)
    along = np.arange(side)
    wobble = (10 + 6 * np.sin(along / 7) + 4 * np.sin(along / 2.3)).astype(int)
    before, after = np.empty((2, side, side), "u1")
    for row in range(side):
        at = (row + wobble) // 20, (along + wobble[row]) // 20
        before[row], after[row] = patches[at], later[at]
        strays = random.integers(0, side, side // 100)
        before[row, strays] = after[row, strays] = random.integers(1, CLASSES + 1, len(strays))
    return before, after


def write_zones(path: Path, grid: Grid) -> None:
    """The cells as polygons in the maps' CRS, as the zonal tools need them. Making them is not timed."""
    x, y = grid.to_map(*np.mgrid[: grid.height + 1, : grid.width + 1])
    x, y = transform_points(grid.wkt, LAEA, x, y)
    down, across = np.array([[0, 0, 1, 1], [0, 1, 1, 0]])
    corners = ((row + down, column + across) for row, column in np.ndindex(grid.height, grid.width))
    town.write_layer(path, [polygon_through(x[at], y[at]) for at in corners], LAEA)


def prepare(folder: Path, size: str, other_crs: bool = False) -> Inputs:
    side = SIDES[size]
    maps = [folder / f"{date}-{size}.tif" for date in ("before", "after")]
    if not maps[1].exists():
        for path, classes in zip(maps, landscape(side)):
            create(path, Grid((LEFT, PIXEL, 0, TOP, 0, -PIXEL), side, side, LAEA)).WriteArray(classes)
    return with_cells(maps, side, size, other_crs)


def with_cells(maps: list[Path], side: int, size: str, other_crs: bool = False) -> Inputs:
    cells, cell, left, top = side // PER_CELL, PIXEL * PER_CELL, LEFT, TOP
    if other_crs:
        x, y = transform_points(LAEA, UTM, np.array(LEFT + side * PIXEL / 2), np.array(TOP - side * PIXEL / 2))
        left, top = round(float(x) - cells * cell / 2), round(float(y) + cells * cell / 2)
    grid = Grid((left, cell, 0, top, 0, -cell), cells, cells, UTM if other_crs else LAEA)
    grid_path = maps[0].parent / f"grid-{size}-{'utm' if other_crs else 'laea'}.tif"
    if not grid_path.exists():
        write_zones(grid_path.with_suffix(".gpkg"), grid)
        create(grid_path, grid).FlushCache()
    return {"maps": maps, "grid": grid_path, "zones": grid_path.with_suffix(".gpkg")}


def prepare_town(folder: Path, size: str) -> Inputs:
    """The town's two maps, repeated."""
    maps = [folder / f"{date} in {town.NAME}.tif" for date in ("before", "after")]
    if not maps[1].exists():
        for path, classes in zip(maps, town.town().maps):
            tiled = np.pad(classes, [(0, TOWN_SIDE - length) for length in classes.shape], "wrap")
            create(path, Grid((LEFT, PIXEL, 0, TOP, 0, -PIXEL), TOWN_SIDE, TOWN_SIDE, LAEA)).WriteArray(tiled)
    return with_cells(maps, TOWN_SIDE, size)


def prepare_speckled(folder: Path, size: str) -> Inputs:
    """A tenth of each date's pixels take a random class, which leaves few runs and some 140 transitions in a cell."""
    inputs, random = prepare(folder, size), np.random.default_rng(1)
    maps = [folder / f"speckled-{path.name}" for path in inputs["maps"]]
    for path, smooth in zip(maps, inputs["maps"]):
        if not path.exists():
            dataset = gdal.Open(str(smooth))
            classes = dataset.ReadAsArray()
            strays = random.integers(0, 10, classes.shape, "u1") == 0
            classes[strays] = random.integers(1, CLASSES + 1, strays.sum(), "u1")
            create(path, Grid.of(dataset)).WriteArray(classes)
    return {**inputs, "maps": maps}


def prepare_islands(folder: Path, size: str) -> Inputs:
    """Like two WorldCover tiles of the open sea: every block is stored, and nearly all are nodata."""
    side, maps = 36_000, [folder / f"{date}-islands.tif" for date in ("before", "after")]
    grid = Grid((6, 3 / side, 0, 3, 0, -3 / side), side, side, spatial_reference("EPSG:4326").ExportToWkt())
    if not maps[1].exists():
        for path, classes in zip(maps, landscape(4_000)):
            create(path, grid, "BLOCKXSIZE=1024", "BLOCKYSIZE=1024").WriteArray(classes, 6_000, 30_000)
    return {"maps": maps}


def change(inputs: Inputs) -> None:
    before, after = inputs["maps"]
    grid = {"GRID": inputs["grid"]} if "grid" in inputs else {"CELL_SIZE": 1000}
    run(
        "landcoverchange", BEFORE=before, AFTER=after, OUTPUT=".tif", TRANSITIONS=".gpkg", TRANSITION_MAP=".tif", **grid
    )


def shares(inputs: Inputs) -> None:
    run("landcovershares", INPUT=inputs["maps"][0], GRID=inputs["grid"], OUTPUT=".tif")


def exact_extract(inputs: Inputs, strategy: str) -> None:
    import exactextract

    for path in inputs["maps"]:
        exactextract.exact_extract(gdal.Open(path), ogr.Open(inputs["zones"]), ["unique", "frac"], strategy=strategy)


def zonal_histogram(inputs: Inputs) -> None:
    for path in inputs["maps"]:
        run("native:zonalhistogram", INPUT_RASTER=path, INPUT_VECTOR=inputs["zones"], OUTPUT="memory:")


def warp_each_class(inputs: Inputs) -> float:
    """A mask of each class, averaged onto the grid on all cores. Only the warps are timed."""
    grid, seconds = Grid.of(gdal.Open(inputs["grid"])), 0.0
    options = {"outputBounds": grid.bounds, "width": grid.width, "height": grid.height, "dstSRS": grid.wkt}
    options.update(resampleAlg="average", outputType=gdal.GDT_Float32, warpOptions=["NUM_THREADS=ALL_CPUS"])
    for path in inputs["maps"]:
        mask = gdal.Translate("", path, format="MEM", noData="none")
        classes = mask.ReadAsArray()
        for code in range(1, CLASSES + 1):
            mask.WriteArray((classes == code).view("u1"))
            began = time.perf_counter()
            gdal.Warp(scratch("share.tif"), mask, **options).FlushCache()
            seconds += time.perf_counter() - began
    return seconds


def decode(inputs: Inputs) -> None:
    def read(path: str, row: int) -> None:
        dataset = gdal.Open(path)
        dataset.ReadAsArray(0, row, dataset.RasterXSize, min(1024, dataset.RasterYSize - row))

    strips = [(path, row) for path in inputs["maps"] for row in range(0, gdal.Open(path).RasterYSize, 1024)]
    with ThreadPoolExecutor(THREADS.workers) as pool:
        list(pool.map(read, *zip(*strips)))


def prepare_one(folder: Path, size: str) -> Inputs:
    inputs = prepare(folder, size)
    return {**inputs, "maps": inputs["maps"][:1]}


def described(what: str) -> dict[str, str]:
    return {size: f"{what} of {side:,}² pixels, {PER_CELL}² to a cell" for size, side in SIDES.items()}


PEERS = {
    "exactextract, by feature": partial(exact_extract, strategy="feature-sequential"),
    "exactextract, by raster": partial(exact_extract, strategy="raster-sequential"),
    "QGIS zonal histogram": zonal_histogram,
    "gdalwarp -r average for each class": warp_each_class,
}
DECODING = {"Only decoding, on all cores": decode}
CASES = [
    Case("landcoverchange", described("two maps"), prepare, change, PEERS, DECODING, "10x"),
    Case("landcoverchange-other-crs", described("two maps"), partial(prepare, other_crs=True), change, PEERS, {}, "5x"),
    Case("landcoverchange-speckled", described("two speckled maps"), prepare_speckled, change, PEERS, DECODING, "2x"),
    Case(
        "landcoverchange-town",
        {"town": f"two maps of {town.NAME}, tiled to {TOWN_SIDE:,}² pixels, {PER_CELL}² to a cell"},
        prepare_town,
        change,
        {name: peer for name, peer in PEERS.items() if "exactextract" in name},
        DECODING,
        "25x",
    ),
    Case("landcovershares", described("a map"), prepare_one, shares, PEERS, DECODING, "2x"),
    Case(
        "landcoverchange-mostly-empty",
        {"large": "two maps of 36,000² pixels, 1% land"},
        prepare_islands,
        change,
        references=DECODING,
        target="under 1 GB",
    ),
]
