"""Simulated places, published as the open catalogues publish real ones: raw numbers in tiles, with STAC items."""

import datetime
from types import SimpleNamespace

import numpy as np
from osgeo import gdal, gdal_array
from scipy import ndimage

from lc_temperature_plugin.core.catalogues.data_sets import LANDSAT
from lc_temperature_plugin.core.rasters.earth import spatial_reference, transform_points
from lc_temperature_plugin.core.rasters.grid import Grid
from lc_temperature_plugin.core.sample.simulation import smooth_noise

LAST_YEAR = datetime.date.today().year - 1
TREES, GRASS, BUILT, WATER = range(4)
WARMTH = np.array([-6.0, 0.0, 5.0, -9.0])  # °C by day; a third as much by night
CODES = {"esa-worldcover": (10, 30, 50, 80), "io-lulc-annual-v02": (2, 11, 7, 1), "esa-cci-lc": (60, 130, 190, 210)}
CLEAR, CLOUD, FILL = 21824, 22280, 1  # Landsat's QA_PIXEL
SINUSOIDAL = "+proj=sinu +R=6371007.181 +units=m"


def wkt(definition):
    return spatial_reference(definition).ExportToWkt()


def landsat_numbers(celsius):
    return np.nan_to_num(np.round((celsius + 273.15 - 149) / 0.00341802)).astype("u2")


class Publisher:
    def __init__(self, stac, block=128):
        self.stac, self.block, self.items = stac, block, []

    def add(self, collection, name, start, grid, layers, end=None, **properties):
        """`layers` has the stored numbers by asset."""
        assets = {}
        for key, values in layers.items():
            source = gdal_array.OpenArray(np.ascontiguousarray(values))
            grid.apply_to(source)
            options = [f"BLOCKSIZE={self.block}", "COMPRESS=DEFLATE", "LEVEL=1", "RESAMPLING=AVERAGE"]
            options += ["OVERVIEWS=NONE"] * (values.dtype.kind != "f")
            gdal.GetDriverByName("COG").CreateCopy(str(self.stac.folder / f"{name}_{key}.tif"), source, options=options)
            assets[key] = {"href": f"{self.stac.files}/{name}_{key}.tif"}
        corners = grid.to_map(np.array([0, 1, 1, 0, 0]) * grid.height, np.array([0, 0, 1, 1, 0]) * grid.width)
        ring = np.transpose(transform_points(grid.wkt, wkt("EPSG:4326"), *corners))
        times = {"datetime": None, "start_datetime": start, "end_datetime": end} if end else {"datetime": start}
        item = {"type": "Feature", "stac_version": "1.0.0", "id": name, "collection": collection, "links": []}
        item |= {"bbox": [*ring.min(0), *ring.max(0)], "geometry": {"type": "Polygon", "coordinates": [ring.tolist()]}}
        self.items.append({**item, "properties": {**times, **properties}, "assets": assets})

    def add_map(self, collection, name, year, grid, codes):
        key = {"esa-worldcover": "map", "io-lulc-annual-v02": "data", "esa-cci-lc": "lccs_class"}[collection]
        end = f"{year + 1}-01-01T00:00:00Z" if key == "data" else f"{year}-12-31T23:59:59Z"
        self.add(collection, name, f"{year}-01-01T00:00:00Z", grid, {key: codes}, end)

    def add_landsat(self, name, time, grid, numbers, flags, cloud=10):
        layers = {"qa_pixel": flags.astype("u2")} | ({} if numbers is None else {"lwir11": numbers})
        self.add("landsat-c2-l2", name, time, grid, layers, **{"eo:cloud_cover": cloud})

    def publish(self):
        self.stac.add(self.items)


class World:
    """Land cover on `pixels`² pixels of a UTM zone, around a place."""

    def __init__(self, longitude, latitude, crs, pixel, pixels, seed=0):
        self.random, self.pixel, self.centre = np.random.default_rng(seed), pixel, (longitude, latitude)
        self.grid = self.lattice(crs, pixel, pixel * pixels)
        fields = [self.noise(12) + 0.5 * self.noise(3) + lead for lead in (0.3, 0.3, 0.3, -0.7)]
        self.classes = np.argmax(fields, 0).astype("u1")
        self.terrain = 200 + 30 * self.noise(pixels / 12)

    def noise(self, scale):
        return smooth_noise(self.random, (self.grid.height, self.grid.width), scale).astype("f4")

    def lattice(self, crs, pixel, side):
        """A grid of about `side` map units around the place."""
        x, y = np.ravel(transform_points(wkt("EPSG:4326"), wkt(crs), *np.array(self.centre)[:, None])) // pixel * pixel
        cells = round(side / pixel)
        return Grid((x - cells // 2 * pixel, pixel, 0, y + cells // 2 * pixel, 0, -pixel), cells, cells, wkt(crs))

    def extent(self, km):
        """West, south, east and north of a square."""
        (x, y), half = self.centre, km / 2 / 111.2
        return x - half / np.cos(np.radians(y)), y - half, x + half / np.cos(np.radians(y)), y + half

    def on(self, grid, values, method="near", fill=0):
        result = np.full((grid.height, grid.width), fill, values.dtype)
        target, source = gdal_array.OpenArray(result), gdal_array.OpenArray(values)
        grid.apply_to(target)
        self.grid.apply_to(source)
        gdal.Warp(target, source, resampleAlg=method)
        target.FlushCache()
        return result

    def codes(self, collection, grid, classes=None):
        return self.on(grid, np.array(CODES[collection], "u1")[self.classes if classes is None else classes])

    def measured(self, grid, blur, classes=None):
        """°C that land cover and terrain add, as a sensor sees them."""
        ground = WARMTH.astype("f4")[self.classes if classes is None else classes] - 0.0065 * (self.terrain - 200)
        return self.on(grid, ndimage.gaussian_filter(ground, blur / self.pixel), "average", np.nan)

    def scene(self, pattern, level):
        weather = 0.7 * smooth_noise(self.random, pattern.shape, 40) + self.random.normal(0, 0.3, pattern.shape)
        return level + pattern + weather

    def surface(self):
        """Heights with trees and buildings. The taller woods are no cooler."""
        return (self.terrain + np.array([20, 0, 6, 0], "f4")[self.classes] * (1 + 0.1 * self.noise(5))).astype("f4")


def _halves(grid, axis, overlap=0):
    whole, size = grid.whole, (grid.height, grid.width)[axis]
    names = ("row", "height") if axis == 0 else ("column", "width")
    parts = (0, size // 2 + overlap), (size // 2 - overlap, size - size // 2 + overlap)
    return [whole._replace(**dict(zip(names, part))) for part in parts]


def add_tiles(publisher, world, name, km):
    """WorldCover of two years and the elevation, each in two tiles that meet in the middle."""
    degrees = 1.05 * km / 111.2 / np.cos(np.radians(world.centre[1]))
    fine, coarse = (world.lattice("EPSG:4326", pixel, degrees) for pixel in (1 / 12000, 1 / 3600))
    codes, heights = world.codes("esa-worldcover", fine), world.on(coarse, world.surface(), "average", 200)
    for side, (tile, height_tile) in enumerate(zip(_halves(fine, 1), _halves(coarse, 1))):
        for year, stored in (LAST_YEAR - 2, codes), (LAST_YEAR - 3, np.full_like(codes, 60)):
            publisher.add_map("esa-worldcover", f"{name}_{year}_{side}", year, fine.part(tile), stored[tile.slices])
        layers = {"data": heights[height_tile.slices]}
        publisher.add("cop-dem-glo-30", f"{name}_DEM_{side}", "2021-04-22T00:00:00Z", coarse.part(height_tile), layers)


def awkward_town(stac):
    """On the edge of two UTM zones and of the maps' tiles, with every kind of scene that needs care."""
    world, publisher = World(6, 50.5, "EPSG:32632", 10, 1200), Publisher(stac)
    add_tiles(publisher, world, "town", 12)
    grid, western = (world.lattice(crs, 30, 12_000) for crs in ("EPSG:32632", "EPSG:32631"))
    pattern, shape = world.measured(grid, 60), (grid.height, grid.width)
    levels = {6: 28, 7: 32, 8: 30}

    def add(name, month, day, year=LAST_YEAR, cloudy=False, cloud=10):
        celsius = np.where(cloudy, -5, world.scene(pattern, levels[month]))
        flags, numbers = np.where(cloudy, CLOUD, np.full(shape, CLEAR)), landsat_numbers(celsius)
        time = f"{year}-{month:02}-{day:02}T10:30:00.1234Z"
        publisher.add_landsat(name, time, grid, None if name == "no_thermal" else numbers, flags, cloud)

    for year in LAST_YEAR - 1, LAST_YEAR:
        for day in range(1, 7):  # the later year looks clearer in the catalogue
            add(f"june_{year}_{day}", 6, 4 * day, year, cloud=day + 20 * (year < LAST_YEAR))
    over_town = np.pad(np.ones((220, 220), bool), 90)
    add("cloud_over_town", 7, 3, cloudy=over_town, cloud=1)
    add("cloud_elsewhere", 7, 8, cloudy=~over_town, cloud=95)
    add("no_thermal", 7, 12, cloud=0)
    add("long_ago", 7, 12, LAST_YEAR - 9)
    rows = landsat_numbers(world.scene(pattern, levels[7]))
    for name, half in zip(("north_row", "south_row"), _halves(grid, 0, 20)):
        time = f"{LAST_YEAR}-07-16T10:30:{len(name) + half.row % 9:02}Z"
        publisher.add_landsat(name, time, grid.part(half), rows[half.slices], np.full(half[2:], CLEAR))
    other = landsat_numbers(world.scene(world.measured(western, 60), levels[7]))
    publisher.add_landsat("other_zone", f"{LAST_YEAR}-07-25T10:36:00Z", western, other, np.where(other, CLEAR, FILL))
    add("few_clouds", 8, 9, cloudy=smooth_noise(world.random, shape, 10) > 1.2)
    add("last_day", 8, 31)
    for crs, name in ("EPSG:32631", "31U"), ("EPSG:32632", "32U"):
        whole = world.lattice(crs, 10, 12_000)
        tile = whole.part(_halves(whole, 1, 60)[name == "32U"])
        for year in LAST_YEAR - 1, LAST_YEAR:
            publisher.add_map(
                "io-lulc-annual-v02", f"{name}-{year}", year, tile, world.codes("io-lulc-annual-v02", tile)
            )
    publisher.publish()
    return SimpleNamespace(world=world, extent=world.extent(6), grid=grid, truth=pattern + 30)


def plain_town(stac, km, scenes):
    """A town of `km` inside scenes twice as wide, which are spread over May to September."""
    world, publisher = World(9.3, 48, "EPSG:32632", 10, 200 * km), Publisher(stac, 256)
    add_tiles(publisher, world, "plain", 2 * km)
    grid = world.lattice("EPSG:32632", 30, 2000 * km)
    pattern = world.measured(grid, 60)
    for number in range(scenes):
        cloudy = smooth_noise(world.random, pattern.shape, 15) > 2.2
        numbers = landsat_numbers(np.where(cloudy, -5, world.scene(pattern, 25 + number % 7)))
        time = f"{LAST_YEAR - number // 10}-{5 + number % 5:02}-{1 + number:02}T10:10:00Z"
        publisher.add_landsat(f"plain_{number}", time, grid, numbers, np.where(cloudy, CLOUD, CLEAR))
    publisher.publish()
    return SimpleNamespace(world=world, extent=world.extent(km), items=publisher.items)


def southern_region(stac):
    """ESA CCI of 2005 and 2020, and MODIS's composites of both satellites in two tiles."""
    world, publisher = World(-60, -33, "EPSG:32721", 150, 900), Publisher(stac)
    cleared = np.where((world.classes == TREES) & (world.noise(8) > 0.3), GRASS, world.classes).astype("u1")
    degrees, grid = world.lattice("EPSG:4326", 1 / 360, 1.4), world.lattice(SINUSOIDAL, 926.625433, 200_000)
    for year, classes in (2005, world.classes), (2020, cleared):
        publisher.add_map("esa-cci-lc", f"CCI-{year}", year, degrees, world.codes("esa-cci-lc", degrees, classes))
        pattern = world.measured(grid, 150, classes)
        for satellite, level in ("MOD", 28), ("MYD", 33):
            for day in 1, 9, 33, 41, 337, 345:
                start = datetime.date(year, 1, 1) + datetime.timedelta(day - 1)
                layers = {}
                for time, kelvin in ("Day", world.scene(pattern, level)), ("Night", world.scene(pattern / 3, 15)):
                    layers[f"LST_{time}_1km"] = np.nan_to_num((kelvin + 273.15) / 0.02).astype("u2")
                    layers[f"QC_{time}"] = np.where(np.isnan(kelvin), 3, 0).astype("u1")
                for side, half in enumerate(_halves(grid, 1)):
                    name = f"{satellite}11A2.A{year}{day:03}.h1{side}v12.061.{year}360000000"
                    halved = {key: values[half.slices] for key, values in layers.items()}
                    end = f"{start + datetime.timedelta(7)}T23:59:59Z"
                    publisher.add("modis-11A2-061", name, f"{start}T00:00:00Z", grid.part(half), halved, end)
    publisher.publish()
    return SimpleNamespace(world=world, extent=world.extent(80))


def bright_roofs(stac, cooling=30):
    """A town whose built land is cooler by `cooling` °C for an albedo of 1."""
    world, publisher = World(14, 43, "EPSG:32633", 10, 720), Publisher(stac)
    add_tiles(publisher, world, "roofs", 7)
    grid, built = world.lattice("EPSG:32633", 30, 7200), world.classes == BUILT
    ground = np.where(built, np.where(world.noise(15) > 0, 0.25, 0.1), 0.15).astype("f4")
    cooler = ndimage.gaussian_filter(cooling * (ground - 0.1) * built, 6).astype("f4")
    pattern, albedo = world.measured(grid, 60) - world.on(grid, cooler, "average"), world.on(grid, ground, "average")
    for day in range(1, 11):
        grey = (albedo + 0.0018) / 1.016  # the same in each band
        grey[100:120] += 0.5 * (day == 1)  # a cloud that the flags miss
        layers = dict.fromkeys(LANDSAT.colours, np.round((grey + 0.2) / 0.0000275).astype("u2"))
        layers |= {"lwir11": landsat_numbers(world.scene(pattern, 20 + 2 * day))}
        layers |= {"qa_pixel": np.full(grey.shape, CLEAR, "u2")}
        publisher.add("landsat-c2-l2", f"roofs_{day}", f"{LAST_YEAR}-07-{day:02}T09:45:00Z", grid, layers)
    publisher.publish()
    return SimpleNamespace(world=world, extent=world.extent(6), grid=grid, albedo=albedo, cooling=cooling)
