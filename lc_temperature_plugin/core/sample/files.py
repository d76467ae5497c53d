"""The simulated region as the files that a user would bring."""

from __future__ import annotations

import csv
import itertools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from osgeo import gdal, ogr

from ..geometry.multipolygons import polygon_through
from ..progress import SILENT, Progress
from ..rasters.access import create_raster
from ..rasters.grid import Grid, spatial_reference
from ..saving.tables import Columns, Geometries, write_table
from ..text import tr
from .contents import LEGEND, QUANTITY
from .simulation import (
    CELLS,
    PIXEL,
    PIXELS_PER_CELL,
    PLANTED,
    SEASONS,
    SHAPE,
    SPILLOVER,
    TOWN,
    LoggerReadings,
    draw_landscape,
    logger_readings,
    monthly_temperature,
    per_cell,
)

# In the open Atlantic, so that no base map makes it look real.
_CRS, _LEFT, _TOP = "EPSG:3035", 2_500_000, 3_000_000
# Fields, then corners in km east and south of the north-west corner.
_PLANS = (
    (("Green belt", "Cropland", "Forest", 100), ((19.5, 14.5), (23, 12.5), (24.5, 14.5), (22.5, 18), (19.5, 18.5))),
    (("Green belt", "Cropland", "Forest", 100), ((25.5, 24.5), (30.5, 24), (31, 26.5), (26, 27.5))),
    (("New suburb", None, "Built-up", 60), ((34, 14.5), (37.5, 13.5), (38.5, 17), (35, 18))),
    (("Town parks", "Built-up", "Grassland", 30), ((26, 16.5), (29.5, 16.2), (30, 18.5), (26.5, 19))),
)
_QUARTER = 14, 18  # the north-west corner of the site plan
_DISTRICTS = (
    (("West",), ((0, 0), (22, 0), (18, 18), (23, 36), (0, 36))),
    (("East",), ((22, 0), (48, 0), (48, 36), (23, 36), (18, 18))),
)


def write_sample(paths: Mapping[str, str], seed: int = 0, progress: Progress = SILENT) -> None:
    """Write each of `contents.FILES` to its staged path (see `outputs`)."""
    wkt = spatial_reference(_CRS).ExportToWkt()
    pixels = Grid((_LEFT, PIXEL, 0, _TOP, 0, -PIXEL), *SHAPE, wkt)
    cells = Grid((_LEFT, PIXEL * PIXELS_PER_CELL, 0, _TOP, 0, -PIXEL * PIXELS_PER_CELL), *CELLS, wkt)
    generator = np.random.default_rng(seed)
    land = draw_landscape(generator)
    progress.update(0.7)
    for key, cover in ("COVER_BEFORE", land.earlier), ("COVER_AFTER", land.later), ("COVER_FUTURE", land.projected):
        _write_map(paths[key], pixels, cover)
    for key, year, cover, warming in (
        ("TEMPERATURE_BEFORE", 2005, land.earlier, 0),
        ("TEMPERATURE_AFTER", 2020, land.later, 0.6),
    ):
        dates = [f"{year}-{month:02}-15" for month in range(1, 13)]
        with create_raster(paths[key], cells, dates, {"QUANTITY": QUANTITY}, unit="degC") as raster:
            raster.write(monthly_temperature(generator, cover, land.elevation, warming))
    people = np.rint(per_cell(np.where(land.later == TOWN, 2500 * land.density, 3)))
    for key, name, unit, values in (
        ("ELEVATION", "Simulated elevation (m)", "m", per_cell(land.elevation)),
        ("POPULATION", "Simulated people per cell", "", people),
    ):
        with create_raster(paths[key], cells, [name], unit=unit) as raster:
            raster.write(values[None])
    _write_polygons(paths["PLANS"], wkt, ("plan", "from_class", "to_class", "percent"), _PLANS)
    _write_polygons(paths["SITE_PLAN"], wkt, ("use",), _site_plan())
    _write_polygons(paths["DISTRICTS"], wkt, ("name",), _DISTRICTS)
    _write_loggers(paths["LOGGERS"], pixels, logger_readings(np.random.default_rng([seed, 1]), land))
    with Path(paths["LEGEND"]).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("code", "name", "colour"), *_entries()])
    Path(paths["README"]).write_text(_readme(seed), encoding="utf-8")


def _site_plan() -> list[tuple[tuple, tuple]]:
    """A new quarter in its developer's own words: rows of plots along streets, each with a house, and a park."""

    def part(use: str, east: float, south: float, width: float, height: float) -> tuple[tuple, tuple]:
        west, north = _QUARTER[0] + east, _QUARTER[1] + south
        return (use,), ((west, north), (west + width, north), (west + width, north + height), (west, north + height))

    parts = [part("Street", 0, 0.25 * row + 0.11, 2, 0.03) for row in range(6)]
    for row, side, column in itertools.product(range(6), (0, 0.14), range(20)):
        east, south = column / 10, row / 4 + side
        if not (row == 2 and 6 <= column < 11):
            parts += [part("Garden", east, south, 0.1, 0.11), part("House", east + 0.015, south + 0.02, 0.07, 0.07)]
    return [*parts, *(part("Park", 0.6, 0.5 + side, 0.5, 0.11) for side in (0, 0.14))]


def _entries() -> list[tuple[int, str, str]]:
    return [(land_class.codes[0], land_class.name, land_class.colour) for land_class in LEGEND.classes]


def _write_map(path: str, grid: Grid, cover: np.ndarray) -> None:
    metadata = {"CLASSES": json.dumps(_entries())}
    with create_raster(path, grid, ["Simulated land cover"], metadata, dtype="u1", nodata=0) as raster:
        colours = gdal.ColorTable()
        for code, _, colour in _entries():
            colours.SetColorEntry(code, tuple(bytes.fromhex(colour[1:])))
        raster.dataset.GetRasterBand(1).SetColorTable(colours)
        raster.dataset.GetRasterBand(1).SetCategoryNames(["", *LEGEND.names])
        raster.write(cover[None] + 1)


def _write_polygons(path: str, wkt: str, fields: Sequence[str], features: Sequence[tuple[tuple, tuple]]) -> None:
    rows, outlines = zip(*features)
    columns = {name: (float if name == "percent" else str, values) for name, values in zip(fields, zip(*rows))}
    rings = (1000 * np.transpose(corners) for corners in outlines)
    shapes = [polygon_through(_LEFT + east, _TOP - south).ExportToIsoWkb() for east, south in rings]
    write_table(path, {**columns}, Geometries(shapes, wkt))


def _write_loggers(path: str, pixels: Grid, readings: LoggerReadings) -> None:
    places = zip(*pixels.to_map(*(readings.pixels.T + 0.5)))
    points = [ogr.CreateGeometryFromWkt(f"POINT({x} {y})").ExportToIsoWkb() for x, y in places]
    loggers, times = np.nonzero(np.isfinite(readings.values))
    columns: Columns = {
        "logger": (str, [f"L{each + 1:02}" for each in loggers]),
        "time": (str, [readings.times[each] for each in times]),
        "temperature": (float, readings.values[loggers, times].tolist()),
    }
    write_table(path, columns, Geometries([points[each] for each in loggers], pixels.wkt, points=True))


def _readme(seed: int) -> str:
    introduction = tr(
        "Everything in this folder is SIMULATED (seed {seed}). It describes no real place.\n\n"
        "The temperatures hold an effect of land cover, which a model should find. These are the °C by which\n"
        "each class is warmer than cropland; {spillover:.0%} of each effect lands on neighbouring cells.\n"
    )
    rows = [" " * 12 + "".join(f"{season:>6}" for season in SEASONS)]
    rows += [f"{name:12}" + "".join(f"{v:+6.1f}" for v in values) for name, values in zip(LEGEND.names, PLANTED.T)]
    return "\n".join([introduction.format(seed=seed, spillover=SPILLOVER), *rows, ""])
