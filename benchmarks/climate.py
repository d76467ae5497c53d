"""Seasonal means and their change from simulated daily NetCDF, beside CDO and xarray; and from Landsat scenes."""

from __future__ import annotations

import datetime
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import town
from harness import Case, Inputs, run, scratch
from osgeo import gdal, osr

from lc_temperature_plugin.core.climate.options import UNITS
from lc_temperature_plugin.core.executor import THREADS
from lc_temperature_plugin.core.sample.simulation import smooth_noise

HEIGHT, WIDTH = 467, 479
YEARS = {"small": 1, "large": 5}  # in each of the two files
SCENES = {"small": (2500, 2000), "large": (7900, 7800)}
SCENE_DAYS = "0605", "0621", "0707", "0723", "0808", "0824"  # enough for the search for unmarked clouds
TOWN_SCENES = 40
CLEAR, CLOUD, FILL = 21824, 22280, 1
UNCLEAR_BITS = 0b11111  # of QA_PIXEL: fill, dilated cloud, cirrus, cloud and shadow
SCALE, OFFSET = 0.00341802, 149 - 273.15  # from ST_B10 to °C


def _array(group: gdal.Group, name: str, dimensions: list, kind: int, units: str, options: list[str]) -> gdal.MDArray:
    array = group.CreateMDArray(name, dimensions, gdal.ExtendedDataType.Create(kind), options)
    array.SetUnit(units)
    return array


def write_daily(path: Path, first_year: int, years: int, compressed: bool) -> None:
    """Air temperature in K as climate models save it: one chunk a day, and a quarter of the cells sea."""
    days = (datetime.date(first_year + years, 1, 1) - datetime.date(first_year, 1, 1)).days
    dataset = gdal.GetDriverByName("netCDF").CreateMultiDimensional(str(path))
    root, dimensions = dataset.GetRootGroup(), []
    for name, values, units in (
        ("time", np.arange(days) + 0.5, f"days since {first_year}-01-01"),
        ("lat", 25 + np.arange(HEIGHT) / 10, "degrees_north"),
        ("lon", -10 + np.arange(WIDTH) / 10, "degrees_east"),
    ):
        dimensions.append(root.CreateDimension(name, None, None, len(values)))
        _array(root, name, dimensions[-1:], gdal.GDT_Float64, units, []).WriteArray(values)
    layout = ["COMPRESS=DEFLATE", "ZLEVEL=1", f"BLOCKSIZE=1,{HEIGHT},{WIDTH}"] if compressed else []
    array = _array(root, "tas", dimensions, gdal.GDT_Float32, "K", layout)
    array.SetNoDataValueDouble(1e20)
    generator = np.random.default_rng(first_year)
    rows, columns = np.indices((HEIGHT, WIDTH), "f4")
    sea = np.sin(rows / 50) + np.cos(columns / 70) > 0.75
    for day in range(days):
        weather = 3 * np.sin(rows / 90 + day) + generator.standard_normal(rows.shape, "f4") / 3
        values = 295 - rows / 20 - 10 * np.cos(day / 58.1) + weather
        array.WriteArray(np.where(sea, 1e20, values).astype("f4")[None], [day, 0, 0])


def prepare_daily(compressed: bool, folder: Path, size: str) -> Inputs:
    paths = {}
    for name, first_year in ("before", 2001), ("after", 2011):
        paths[name] = folder / f"{name}_{size}_{'compressed' if compressed else 'plain'}.nc"
        if not paths[name].exists():
            write_daily(paths[name].with_suffix(".part"), first_year, YEARS[size], compressed)
            paths[name].with_suffix(".part").rename(paths[name])
    return {name: str(path) for name, path in paths.items()}


def plugin_change(inputs: Inputs) -> str:
    return run("temperaturechange", BEFORE=[inputs["before"]], AFTER=[inputs["after"]], OUTPUT=".tif")["OUTPUT"]


def cdo_change(inputs: Inputs) -> str:
    """Four seasons only: the year would need a second pass."""
    program, output = shutil.which("cdo"), scratch("change.nc")
    if program is None:
        raise RuntimeError("cdo is not installed")
    operators = ["sub", "-yseasmean", inputs["after"], "-yseasmean", inputs["before"]]
    subprocess.run([program, "-s", "-L", *operators, output], check=True, capture_output=True)
    return output


def xarray_change(inputs: Inputs) -> str:
    """Four seasons only, with each file in memory."""
    import xarray

    def seasons(path: str) -> xarray.DataArray:
        with xarray.open_dataset(path) as dataset:
            return dataset["tas"].load().groupby("time.season").mean()

    output = scratch("change.nc")
    (seasons(inputs["after"]) - seasons(inputs["before"])).to_netcdf(output)
    return output


def read_only(inputs: Inputs) -> None:
    for path in inputs.values():
        dataset = gdal.OpenEx(path, gdal.OF_MULTIDIM_RASTER)
        array = dataset.GetRootGroup().OpenMDArray("tas")
        for day in range(array.GetDimensions()[0].GetSize()):
            array.ReadAsArray([day, 0, 0], [1, HEIGHT, WIDTH])


def write_scene(stem: str, height: int, width: int, seed: int) -> None:
    """ST_B10 and QA_PIXEL, tiled and compressed as the USGS delivers them, with a slanted edge and clouds."""
    options = ["TILED=YES", "COMPRESS=DEFLATE", "PREDICTOR=2", "ZLEVEL=1"]
    driver, crs = gdal.GetDriverByName("GTiff"), osr.SpatialReference()
    crs.ImportFromEPSG(32632)
    files = [
        driver.Create(f"{stem}_{band}.TIF", width, height, 1, gdal.GDT_UInt16, options)
        for band in ("ST_B10", "QA_PIXEL")
    ]
    generator = np.random.default_rng(seed)
    for dataset, nodata in zip(files, (0, FILL)):
        dataset.SetGeoTransform((400_000 + 300 * seed, 30, 0, 5_500_000, 0, -30))
        dataset.SetSpatialRef(crs)
        dataset.GetRasterBand(1).SetNoDataValue(nodata)
    for top in range(0, height, 256):
        rows, columns = np.ogrid[top : min(top + 256, height), :width]
        outside = np.abs(columns - width / 2 + (rows - height / 2) / 5) > width * 0.4
        cloud = np.sin(rows / 300 + seed) + np.cos(columns / 200 + seed) > 1.4
        numbers = 45_000 + 1500 * np.sin(rows / 40) * np.cos(columns / 60) + generator.integers(0, 60, outside.shape)
        planes = np.where(outside, 0, numbers - 12_000 * cloud), np.where(outside, FILL, np.where(cloud, CLOUD, CLEAR))
        for dataset, plane in zip(files, planes):
            dataset.GetRasterBand(1).WriteArray(plane.astype("u2"), 0, top)


def prepare_scenes(folder: Path, size: str) -> Inputs:
    (folder / size).mkdir(exist_ok=True)
    stems = [str(folder / size / f"LC08_L2SP_195026_2019{day}_20200825_02_T1") for day in SCENE_DAYS]
    for seed, stem in enumerate(stems):
        if not Path(f"{stem}_QA_PIXEL.TIF").exists():
            write_scene(stem, *SCENES[size], seed)
    return {"INPUT": [f"{stem}_ST_B10.TIF" for stem in stems], "QUALITY": [f"{stem}_QA_PIXEL.TIF" for stem in stems]}


def plugin_scenes(inputs: Inputs) -> None:
    run("seasonaltemperature", UNITS=UNITS.index("landsat"), OUTPUT=".tif", **inputs)


def prepare_town(folder: Path, size: str) -> Inputs:
    """Five summers of the town's temperatures, each day with a simulated level, noise and clouds of its own."""
    (folder := folder / town.NAME).mkdir(exist_ok=True)
    days = [datetime.date(2020 + index // 8, 6, 3) + datetime.timedelta(index % 8 * 11) for index in range(TOWN_SCENES)]
    stems = [folder / f"LC08_L2SP_196024_{day:%Y%m%d}_20250101_02_T1" for day in days]
    inputs = {"INPUT": [f"{stem}_ST_B10.TIF" for stem in stems], "QUALITY": [f"{stem}_QA_PIXEL.TIF" for stem in stems]}
    if not Path(inputs["QUALITY"][-1]).exists():
        random, usual = np.random.default_rng(0), town.town().temperature
        for paths in zip(*inputs.values()):
            noise = partial(smooth_noise, random, usual.shape)
            cloud = noise(25) + 0.3 * noise(3) > random.uniform(-0.3, 2)
            celsius = usual + random.normal(0, 4) + 0.5 * noise(2.5) - 25 * cloud
            for path, values, nodata in zip(
                paths, ((celsius - OFFSET) / SCALE, np.where(cloud, CLOUD, CLEAR)), (0, FILL)
            ):
                town.write(Path(path), town.SCENE_GRID, values.astype("u2"), "TILED=YES", "PREDICTOR=2", nodata=nodata)
    return inputs


def masked_mean(inputs: Inputs) -> None:
    """As a short script does it: no dates, checks or levels, so it leaves seams along the clouds' edges."""
    numbers, flags = (np.stack([gdal.Open(path).ReadAsArray() for path in paths]) for paths in inputs.values())
    scenes = np.ma.masked_array(numbers * SCALE + OFFSET, (numbers == 0) | (flags & UNCLEAR_BITS > 0))
    town.write(Path(scratch("mean.tif")), town.SCENE_GRID, scenes.mean(0).filled(np.nan))


def decode(inputs: Inputs) -> None:
    with ThreadPoolExecutor(THREADS.workers) as pool:
        list(pool.map(lambda path: gdal.Open(path).ReadAsArray(), inputs["INPUT"] + inputs["QUALITY"]))


CASES = [
    *(
        Case(
            f"temperaturechange, {layout}",
            {size: f"{2 * years} years of daily NetCDF, {HEIGHT} x {WIDTH}" for size, years in YEARS.items()},
            partial(prepare_daily, layout == "compressed"),
            plugin_change,
            {"cdo yseasmean": cdo_change, "xarray": xarray_change},
            {"reading alone": read_only},
            "2x" if layout == "plain" else "",
        )
        for layout in ("plain", "compressed")
    ),
    Case(
        "seasonaltemperature",
        {size: f"6 Landsat scenes with QA_PIXEL, {height:,} x {width:,}" for size, (height, width) in SCENES.items()},
        prepare_scenes,
        plugin_scenes,
    ),
    Case(
        "seasonaltemperature-town",
        {"town": f"{TOWN_SCENES} Landsat scenes of {town.NAME} with simulated clouds, 530 x 610"},
        prepare_town,
        plugin_scenes,
        {"A masked numpy mean": masked_mean},
        {"Only decoding, on all cores": decode},
        "1x",
    ),
]
