"""A simulated town through the years, as a satellite sees it, with projects whose effects are known."""

import datetime
from pathlib import Path

import numpy as np
from catalogue_worlds import CLEAR, CLOUD, Publisher, landsat_numbers
from scipy import ndimage

from lc_temperature_plugin.core.rasters.access import create_raster
from lc_temperature_plugin.core.rasters.earth import spatial_reference
from lc_temperature_plugin.core.rasters.grid import Grid
from lc_temperature_plugin.core.sample.simulation import smooth_noise

CRS, LEFT, TOP, CELL = "EPSG:32632", 400_020, 5_760_000, 30
FOREST, CROPS, URBAN, WATER = 10, 20, 30, 40  # the codes of `known_model.LEGEND`
WARMTH = {FOREST: -3.0, CROPS: 0.0, URBAN: 4.0, WATER: -6.0}  # °C on a usual day
BLUR = 2.0  # cells
SATELLITES = {"LT05": range(2008, 2012), "LE07": range(2012, 2013), "LC08": range(2013, 2016)}


class Town:
    """Days differ in level and contrast, and land drifts. `grid` has cells of 30 m."""

    def __init__(self, cells=200, years=range(2000, 2014), per_year=3, seed=0, drift=0.1, noise=0.5, grid=None):
        self.random, self.years, self.per_year, self.drift, self.noise = (
            np.random.default_rng(seed),
            years,
            per_year,
            drift,
            noise,
        )
        self.grid = grid or Grid((LEFT, CELL, 0, TOP, 0, -CELL), cells, cells, spatial_reference(CRS).ExportToWkt())
        self.shape = self.grid.height, self.grid.width
        fields = [self.field(8) + 0.4 * self.field(2) + lead for lead in (0, 0.2, 0.2, -1.2)]
        self.before = np.array(list(WARMTH), "u1")[np.argmax(fields, 0)]
        self.after, self.own, self.projects = self.before.copy(), 0.7 * self.field(3), []

    def field(self, scale):
        return smooth_noise(self.random, self.shape, scale).astype("f4")

    def build(self, row, column, height, width, effect, year=2006, cover=None, spill=0.0):
        """A project in cells. Returns its outline as WKT.

        `effect` is °C on the ground after `year`, or a function of the year. `cover` are its codes before and after,
        for the maps. The part `spill` of the effect spreads over some 200 m.
        """
        site = np.zeros(self.shape, "f4")
        site[row : row + height, column : column + width] = 1
        if cover:
            self.before[site > 0], self.after[site > 0] = cover
        landed = (1 - spill) * site + spill * ndimage.gaussian_filter(site, 7) if spill else site
        course = effect if callable(effect) else lambda now: effect * np.clip(now - year + 0.5, 0, 1)
        self.projects.append((np.s_[row : row + height, column : column + width], landed, course))
        x, y = self.grid.to_map(row + height * np.array([0, 0, 1, 1, 0]), column + width * np.array([0, 1, 1, 0, 0]))
        return "POLYGON((" + ",".join(f"{east} {north}" for east, north in zip(x, y)) + "))"

    def effect(self, year):
        """(row, column) °C on a usual day, as the sensor sees it."""
        ground = sum((landed * course(year) for _, landed, course in self.projects), np.zeros(self.shape, "f4"))
        return ndimage.gaussian_filter(ground, BLUR)

    def truth(self, year=None):
        """Each project's mean of `effect`, in the last year by default."""
        effect = self.effect(year or self.years[-1])
        return np.array([effect[cells].mean() for cells, _, _ in self.projects])

    def scenes(self, cloudy=0.0, months=(7, 6, 8)):
        """Each date with its °C (row, column). The part `cloudy` of them have clouds that nothing marks."""
        ground = self.own + sum(warmth * (self.before == code) for code, warmth in WARMTH.items())
        water = ndimage.gaussian_filter((self.before == WATER).astype("f4"), BLUR)
        pattern, drift = ndimage.gaussian_filter(ground, BLUR), 0
        for year in self.years:
            drift = drift + self.drift * (0.8 * self.field(3) + 0.6 * self.field(15))
            usual = pattern + drift + self.effect(year)
            for number in range(self.per_year):
                warmth, gain = self.random.normal(0, 3), np.clip(self.random.normal(1, 0.18), 0.5, 1.5)
                weather = self.noise * (self.field(2) + self.field(30))
                celsius = 30 + 0.04 * (year - 2000) + warmth * (1 - 0.7 * water) + gain * usual + weather
                if self.random.random() < cloudy:
                    celsius -= 20 * np.clip(self.field(8) - 1.2, 0, 1)
                yield (
                    datetime.date(year, months[number % len(months)], 3 + (5 * number + year) % 25),
                    celsius.astype("f4"),
                )

    def write_scenes(self, folder, scenes=None, **options):
        """Returns the files."""
        paths = []
        for day, celsius in scenes or self.scenes(**options):
            paths.append(str(Path(folder) / f"simulated_{day}.tif"))
            with create_raster(
                paths[-1], self.grid, [""], {"QUANTITY": "simulated daytime surface"}, unit="degC"
            ) as raster:
                raster.write(celsius[None])
        return paths

    def write_maps(self, folder, years=(2005, 2007)):
        """Returns the parameters BEFORE and AFTER."""
        paths = [str(Path(folder) / f"simulated_cover_{year}.tif") for year in years]
        for path, codes in zip(paths, (self.before, self.after)):
            with create_raster(path, self.grid, [""], dtype="u1", nodata=0) as raster:
                raster.write(codes[None])
        return dict(zip(("BEFORE", "AFTER"), paths))


def publish(stac, town, place="188024"):
    """Its scenes, on the loopback catalogue. `place` is their path and row."""
    publisher = Publisher(stac)
    for number, (day, celsius) in enumerate(town.scenes()):
        satellite = next(name for name, years in SATELLITES.items() if day.year in years)
        cloudy = np.full(town.shape, number == 1)
        layers = {"qa_pixel": np.where(cloudy, CLOUD, CLEAR).astype("u2")}
        layers["lwir11" if satellite == "LC08" else "lwir"] = landsat_numbers(np.where(cloudy, -5, celsius))
        publisher.add(
            "landsat-c2-l2", f"{satellite}_L2SP_{place}_{day:%Y%m%d}_02_T1", f"{day}T09:30:00Z", town.grid, layers
        )
    publisher.publish()
