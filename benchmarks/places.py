"""Real places, whose files are not part of this project, as the benchmarks of accuracy use them."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from harness import scratch
from helpers import read_raster, write_raster
from osgeo import gdal
from scipy import ndimage

from lc_temperature_plugin import api
from lc_temperature_plugin.core.rasters.grid import Grid

SURFACE = "daytime surface"


@dataclass
class Place:
    cover_map: str
    temperature: str  # one band in °C
    legend: dict[str, Any] = field(default_factory=dict)  # arguments of the land-cover tools

    @cached_property
    def grid(self) -> Grid:
        return Grid.of(gdal.Open(self.temperature))

    @cached_property
    def measured(self) -> np.ndarray:
        return read_raster(self.temperature).values[0]

    def cover(self, **cells: Any) -> str:
        """On the temperature's pixels, or on other `cells`."""
        api.land_cover_shares(self.cover_map, path := scratch("cover.tif"), **self.legend, **(cells or self._pixels))
        return path

    def change(self, after: str) -> str:
        api.land_cover_change(self.cover_map, after, path := scratch("change.tif"), **self.legend, **self._pixels)
        return path

    def trained(self, values: np.ndarray | None = None, **cells: Any) -> str:
        """A default model of its temperatures, or of other `values` on the same pixels."""
        temperature = self.temperature if values is None else self.written(values)
        api.train(self.cover(**cells), temperature, path := scratch("model.lctm"), quantity=SURFACE, units="C")
        return path

    @cached_property
    def model(self) -> str:
        return self.trained()

    @cached_property
    def shares(self) -> np.ndarray:
        """(row, column, class) on the temperature's pixels; zero where unmapped."""
        return np.nan_to_num(np.moveaxis(self.read(self.cover())[:-1], 0, -1))

    def predicted(self, model: str, change: str) -> np.ndarray:
        """The °C as measured, with zero where the model gives no number."""
        api.predict(model, change, path := scratch("effect.tif"), as_measured=True)
        return np.nan_to_num(self.read(path)[0])

    def written(self, values: np.ndarray) -> str:
        layout = {"crs": self.grid.wkt, "transform": self.grid.transform, "nodata": np.nan, "names": ["JJA"]}
        return write_raster(scratch("temperature.tif"), values.astype("f4"), **layout)

    def read(self, path: str) -> np.ndarray:
        """A raster's bands at the centres of the temperature's pixels; NaN beyond it."""
        places = Grid.of(gdal.Open(path)).locate(self.grid, *(np.indices(self.measured.shape) + 0.5))
        cells = np.floor(places)
        return np.array(
            [ndimage.map_coordinates(each, cells, order=0, cval=np.nan) for each in read_raster(path).values]
        )

    @property
    def _pixels(self) -> dict[str, str]:
        return {"grid": self.temperature}


def summer(scenes: list[Path], **reading: Any) -> str:
    api.seasonal_temperature(scenes, path := scratch("summer.tif"), **{"months": "6-9", "quantity": SURFACE, **reading})
    return path


def muenster(folder: Path, cover_map: str = "Klassifikation_rf.tif") -> Place:
    folder /= "muenster-landsat"
    return Place(str(folder / cover_map), summer(sorted(folder.glob("LC*"))), {"legend_file": folder / "legend.csv"})


def rome(folder: Path) -> Place:
    cover_map, temperature = (str(min(folder.glob(f"rome-dynamicworld/*_{end}.tif"))) for end in ("dw", "temp"))
    return Place(cover_map, temperature, {"legend": "dynamic_world"})


def buffalo_files(folder: Path) -> tuple[str, str, Path]:
    """Its yearly maps from 2001, its composites, and its legend."""
    folder /= "buffalo-modis"
    maps, composites = folder / "MCD12Q1.051_aid0001.nc", folder / "MOD11A2.006_aid0001.nc"
    return f'NETCDF:"{maps}":Land_Cover_Type_1', f'NETCDF:"{composites}":LST_Day_1km', folder / "legend.csv"


def buffalo(folder: Path) -> Place:
    maps, composites, legend = buffalo_files(folder)
    gdal.Translate(cover_map := scratch("2013.tif"), maps, bandList=[13]).FlushCache()
    return Place(cover_map, summer([composites], months="JJA", years="2012-2014"), {"legend_file": legend})


def block_means(values: np.ndarray, side: int) -> np.ndarray:
    """Of the whole squares of a map (row, column)."""
    down, across = len(values) // side, values.shape[1] // side
    return values[: down * side, : across * side].reshape(down, side, across, side).mean((1, 3))


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def print_table(title: str, header: list[str], rows: list[list[Any]]) -> None:
    print(f"\n{title}\n")
    for row in header, ["---"] * len(header), *rows:
        print(
            "|", " | ".join(f"{each:.3g}" if isinstance(each, (float, np.floating)) else str(each) for each in row), "|"
        )
