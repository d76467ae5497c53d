"""A town as Landsat sees it: two 10 m maps of the same land, and a summer's temperature on 30 m pixels.

It is Münster if LCTEMP_REAL_DATA names a folder with `muenster-landsat` in it, which holds Klassifikation.tif,
Klassifikation_rf.tif and clear scenes in °C. Otherwise it is a simulated town of the same size.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import harness  # noqa: F401 (it puts the tests' helpers on the path)
import numpy as np
from helpers import write_polygons, write_raster
from osgeo import gdal, ogr
from scipy import ndimage

from lc_temperature_plugin.core.rasters.grid import Grid, spatial_reference
from lc_temperature_plugin.core.sample.simulation import smooth_noise

REAL_DATA = os.environ.get("LCTEMP_REAL_DATA")
NAME = "Münster" if REAL_DATA else "a simulated town"
UTM = spatial_reference("EPSG:32632").ExportToWkt()
MAP_GRID = Grid((396_710, 10, 0, 5_763_340, 0, -10), 1593, 1832, UTM)
SCENE_GRID = Grid((396_705, 30, 0, 5_763_315, 0, -30), 530, 610, UTM)
BUILT, WATER, FOREST, FIELDS = range(1, 5)


class Town(NamedTuple):
    maps: list[np.ndarray]  # of class codes, on MAP_GRID
    temperature: np.ndarray  # °C, on SCENE_GRID


def town() -> Town:
    if not REAL_DATA:
        return _simulated()
    folder = Path(REAL_DATA) / "muenster-landsat"
    maps = [gdal.Open(str(folder / f"Klassifikation{end}.tif")).ReadAsArray() for end in ("", "_rf")]
    return Town(maps, np.mean([gdal.Open(str(path)).ReadAsArray() for path in sorted(folder.glob("LC*"))], 0))


def _simulated() -> Town:
    """The maps differ along their edges, as two classifications do."""
    random, shape, maps = np.random.default_rng(0), (MAP_GRID.height, MAP_GRID.width), []
    built, wet, wooded = (smooth_noise(random, shape, 40) + 0.6 * smooth_noise(random, shape, 5) for _ in range(3))
    for _ in range(2):
        error = 0.2 * smooth_noise(random, shape, 1.5)
        kinds = [wet + error > 2.8, built + error > 0.7, wooded + error > 0.8]
        maps.append(np.select(kinds, [WATER, BUILT, FOREST], FIELDS).astype("u1"))
    own = np.array([0, 42.0, 25, 27, 33])[maps[1]]
    seen = ndimage.gaussian_filter(0.85 * own + 0.15 * ndimage.gaussian_filter(own, 25), 6.5)
    seen = seen[3::3, 1::3][: SCENE_GRID.height, : SCENE_GRID.width]
    return Town(maps, seen + sum(smooth_noise(random, seen.shape, scale) for scale in (2.5, 8, 60)))


def write(path: Path, grid: Grid, values: np.ndarray, *options: str, nodata: float | None = None) -> Path:
    """A compressed GeoTIFF of one band."""
    values, options = values if values.dtype in ("u1", "u2") else values.astype("f4"), ("COMPRESS=DEFLATE", *options)
    write_raster(path, values, crs=grid.wkt, transform=grid.transform, nodata=nodata, options=options)
    return path


def write_layer(path: Path, polygons: Iterable[ogr.Geometry], crs: str = UTM, **fields: Iterable[int]) -> str:
    """A GeoPackage, with whole numbers in its fields."""
    features = [(polygon, dict(zip(fields, values))) for polygon, *values in zip(polygons, *fields.values())]
    return write_polygons(path, features, crs, ogr.wkbPolygon, ogr.OFTInteger)
