"""A model of New York in 1988, scored on what its land then did until 2010. `real_places.py` runs it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import product
from pathlib import Path
from unittest import mock

import numpy as np
from harness import scratch
from helpers import box, read_raster, write_polygons, write_raster
from osgeo import gdal, ogr
from places import SURFACE, Place, block_means, print_table, rms, summer
from scipy import ndimage

from lc_temperature_plugin import api
from lc_temperature_plugin.core.cover.layer import open_cover
from lc_temperature_plugin.core.models import false_change, site_variation
from lc_temperature_plugin.core.models.file import load_model, save_model
from lc_temperature_plugin.core.models.methods.contrasts import local_mean

BOROUGHS = {"Staten Island": "staten-island", "Brooklyn": "brooklyn"}
TRAINING = 19870914, 19880628, 19880808, 19890726
BEFORE = 19880621, 19880730, 19880815, 19890903  # other scenes, so that the model shares no noise with what happened
AFTER = 20080831, 20080907, 20090818, 20090919, 20100704, 20100828, 20100906, 20110730
# In pixels of 30 m: the sensor's blur, the unchanged land that a place is compared with, a block, and the least site.
BLUR, SURROUNDINGS, BLOCK, LEAST_SITE = 1.8, 33, 8, 11
PLACEBOS = 30  # shifted copies of each site's outline


class Borough:
    def __init__(self, folder: Path) -> None:
        self.folder, self.later = folder, str(folder / "cover_2010.tif")
        legend = {"legend_file": folder / "legend.csv"}
        self.place = Place(str(folder / "cover_1988.tif"), summer(self.scenes(TRAINING)), legend)
        self.old, self.new = (read_raster(path).values[0] for path in (self.place.cover_map, self.later))
        self.seen, before, after = (
            np.mean([0.1 * read_raster(path).values[0] for path in self.scenes(dates)], 0)
            for dates in (TRAINING, BEFORE, AFTER)
        )
        self.known = np.isfinite(self.old + self.new + self.seen + before + after)
        self.changed = self.known & (self.old != self.new)
        self.stable = self.known & (self.blurred(self.changed, 1.3 * BLUR) < 0.1)
        # Some summers have stronger contrasts than others: each is brought to that of the training scenes.
        self.happened = self.contrast(self.seen) * self.relative(
            after / self.contrast(after) - before / self.contrast(before)
        )
        self.scored = (block_means(self.changed, BLOCK) >= 0.25) & np.isfinite(block_means(self.happened, BLOCK))

    def scenes(self, dates: tuple[int, ...]) -> list[Path]:
        return [self.folder / f"scenes/LT05_BT_{date}.tif" for date in dates]

    def blurred(self, values: np.ndarray, blur: float = BLUR) -> np.ndarray:
        return local_mean(values.astype(float), self.known, blur)

    def relative(self, values: np.ndarray) -> np.ndarray:
        return np.where(self.known, values - local_mean(values, self.stable, SURROUNDINGS), np.nan)

    def contrast(self, temperature: np.ndarray) -> float:
        return float(self.relative(self.blurred(temperature))[self.stable].std())

    def misses(self, effect: np.ndarray) -> np.ndarray:
        """(row, column) of blocks."""
        return block_means(self.relative(effect) - self.happened, BLOCK)

    @cached_property
    def change(self) -> str:
        return self.place.change(self.later)

    def predictions(self) -> Iterator[np.ndarray]:
        """Nothing, the plugin's, the same without anomalies, and three usual recipes', which are given the blur."""
        from sklearn.ensemble import RandomForestRegressor

        yield np.zeros(self.known.shape)
        yield self.place.predicted(self.place.model, self.change)
        save_model(load_model(self.place.model).typical, typical := scratch("typical.lctm"))
        yield self.place.predicted(typical, self.change)
        codes, target = np.unique(self.old[self.known]), self.seen[self.known]
        before, after = (self.blurred(each[..., None] == codes)[self.known] for each in (self.old, self.new))
        some = np.random.default_rng(0).permutation(len(target))[:30_000]
        forest = RandomForestRegressor(20, min_samples_leaf=10, n_jobs=-1, random_state=0).fit(
            before[some], target[some]
        )
        for values in (
            (after - before) @ [target[self.old[self.known] == code].mean() for code in codes],
            (after - before) @ np.linalg.lstsq(before, target, rcond=None)[0],
            forest.predict(after) - forest.predict(before),
        ):
            effect = np.zeros(self.known.shape)
            effect[self.known] = values
            yield effect

    def sites(self) -> list[float]:
        """For the patches that became one class: their number, errors, and how often interval and range held."""
        patches, classes = np.zeros(self.known.shape, "i4"), []
        for code in np.unique(self.new[self.changed]):
            labels, count = ndimage.label(self.changed & (self.new == code))
            patches += np.where(labels, labels + len(classes), 0)
            classes += [str(int(code))] * count
        outlines = _outlines(patches, self.place)
        plan = write_polygons(
            scratch("plan.gpkg"),
            [(outlines[at], {"to_class": new}) for at, new in enumerate(classes, 1)],
            self.place.grid.wkt,
        )
        rows = api.scenario(self.place.model, self.place.cover_map, plan, effect := scratch("dt.tif"), as_measured=True)
        period, sizes = read_raster(effect).names[0], np.bincount(patches.ravel())
        sites = [at for at, row in enumerate(rows, 1) if sizes[at] >= LEAST_SITE and row[f"dt_{period}"] is not None]

        def means(values: np.ndarray, shift: tuple[int, int] = (0, 0)) -> np.ndarray:
            return ndimage.mean(np.nan_to_num(values), np.roll(patches, shift, (0, 1)), sites)

        value, upper, site_upper = (
            np.array([rows[at - 1][f"{column}_{period}"] for at in sites]) for column in ("dt", "upper", "site_upper")
        )
        spilled = local_mean(np.nan_to_num(self.place.read(effect)[0]), self.stable, SURROUNDINGS)
        miss = np.abs(means(self.happened + spilled) - value)
        shifts = np.random.default_rng(0).integers(-60, 60, (PLACEBOS, 2))
        noise = np.concatenate([means(self.happened, at)[means(1.0 * self.stable, at) > 0.9] for at in shifts]).std()
        widths = upper - value, site_upper - value, np.hypot(site_upper - value, 2 * noise)
        return [
            len(sites),
            rms(miss),
            noise,
            *(np.mean(miss <= each) for each in widths),
            widths[-1].mean() / rms(miss),
        ]

    def two_date_errors(self) -> list[float]:
        """Of each half's unscreened maps in the other half: by the two dates, and as if the change were false."""
        api.temperature_change(
            self.scenes(TRAINING + BEFORE), self.scenes(AFTER), warming := scratch("warming.tif"), months="6-9"
        )
        unscreened, misses = read_raster(self.folder / "cover_2010_unscreened.tif").values[0], ([], [])
        layout = {"crs": self.place.grid.wkt, "transform": self.place.grid.transform, "nodata": 0}
        for position in np.indices(self.known.shape):
            for half in (position < np.median(position[self.known]), position >= np.median(position[self.known])):
                later = write_raster(scratch("half.tif"), np.nan_to_num(unscreened * half).astype("u1"), **layout)
                cover = self.place.change(later)
                for falls_back, found in enumerate(misses):
                    with mock.patch.object(false_change, "_is_partly_false", return_value=falls_back):
                        api.train(cover, warming, model := scratch("model.lctm"), quantity=SURFACE)
                    unseen = self.scored & (block_means(half, BLOCK) == 0)
                    found.append(self.misses(self.place.predicted(model, self.change))[unseen])
        return [rms(np.concatenate(each)) for each in misses]


def _outlines(patches: np.ndarray, place: Place) -> dict[int, str]:
    """WKT by number."""
    raster = gdal.Open(
        write_raster(scratch("patches.tif"), patches, crs=place.grid.wkt, transform=place.grid.transform)
    )
    source = ogr.GetDriverByName("GPKG").CreateDataSource("/vsimem/outlines.gpkg")
    layer = source.CreateLayer("outlines")
    layer.CreateField(ogr.FieldDefn("number", ogr.OFTInteger))
    layer.StartTransaction()
    gdal.Polygonize(raster.GetRasterBand(1), raster.GetRasterBand(1), layer, 0)
    found = {feature["number"]: feature.GetGeometryRef().ExportToWkt() for feature in layer}
    del layer, source
    gdal.Unlink("/vsimem/outlines.gpkg")
    return found


def hindcast(folder: Path) -> None:
    boroughs = {name: Borough(folder / files) for name, files in BOROUGHS.items()}
    header = ["", "Blocks", "What happened", "Plugin", "Without anomalies", "Class means", "Least squares", "Forest"]
    rows = [
        [name, each.scored.sum(), *(f"{rms(each.misses(effect)[each.scored]):.3f}" for effect in each.predictions())]
        for name, each in boroughs.items()
    ]
    print_table("Errors on changed blocks, °C", header, rows)
    header = ["", "Sites", "Error", "Noise", "Interval holds", "Range holds", "With the noise", "Half-width ÷ error"]
    print_table("Real sites", header, [[name, *each.sites()] for name, each in boroughs.items()])


def levers(folder: Path) -> None:
    """Brooklyn's built land, split by its reflectance. The blocks that brightened are a scenario on the map of 1988."""
    borough, dark, bright = Borough(folder / "brooklyn"), 0.08, 0.25
    legend = Path(scratch("legend.csv"))
    legend.write_text((borough.folder / "legend.csv").read_text().replace("Bare or bright", "Dense built"))
    split = {"split_class": "Dense built", "split_names": "Dark, Bright", "split_low": dark, "split_high": bright}
    before, after = scratch("before.tif"), scratch("after.tif")
    for path, year in (before, 1988), (after, 2010):
        cover, reflectance = (borough.folder / f"{name}_{year}.tif" for name in ("cover", "brightness"))
        api.build_map(path, classes=cover, legend_file=legend, split_layer=reflectance, **split)
    place = Place(before, borough.place.temperature)

    def share(path: str, name: str) -> np.ndarray:
        return block_means(np.nan_to_num(place.read(path)[open_cover(path).legend.index(name)]), BLOCK)

    room, gain = share(before, "Dark"), share(after, "Bright") - share(before, "Bright")
    effect = place.predicted(place.model, place.change(after))
    happened, predicted = (block_means(each, BLOCK) for each in (borough.happened, borough.relative(effect)))
    built = block_means(np.isin(borough.old, (5, 6)) & np.isin(borough.new, (5, 6)), BLOCK) > 0.8
    built &= np.isfinite(happened)
    # The land that blocks are compared with brightened too.
    slope = np.polyfit(predicted[built], happened[built], 1)[0]
    whole = happened + slope * block_means(local_mean(effect, borough.stable, SURROUNDINGS), BLOCK)
    rows = []
    for least, error in product((0.1, 0.2, 0.3), (site_variation.LEVER_ERROR, 0)):
        chosen = built & (gain > least) & (gain < room)
        corners = (
            place.grid.to_map(BLOCK * (row + np.array([1, 0])), BLOCK * (column + np.array([0, 1])))
            for row, column in np.argwhere(chosen)
        )
        blocks = [
            (box(x[0], y[0], x[1], y[1]), {"from_class": "Dark", "to_class": "Bright", "percent": percent})
            for (x, y), percent in zip(corners, (100 * gain[chosen] / room[chosen]).tolist())
        ]
        plan = write_polygons(scratch("plan.gpkg"), blocks, place.grid.wkt)
        with mock.patch.object(site_variation, "LEVER_ERROR", error):
            found = api.scenario(place.model, before, plan, dt := scratch("dt.tif"), as_measured=True)
        period = read_raster(dt).names[0]
        value, upper = (
            np.array([row[f"{column}_{period}"] for row in found], float) for column in ("dt", "site_upper")
        )
        held = (
            np.mean(np.abs(miss) <= upper - value) for miss in ((happened - predicted)[chosen], whole[chosen] - value)
        )
        rows.append([f"{least * (bright - dark):.3f}", error, chosen.sum(), value.mean(), whole[chosen].mean(), *held])
    header = ["Reflectance rose", "Lever's error", "Blocks", "Predicted", "Happened", "Differences held", "Whole held"]
    print_table(f"Blocks that brightened, °C (slope between all built blocks: {slope:.2f})", header, rows)


def fall_back(folder: Path) -> None:
    rows = [[name, *Borough(folder / files).two_date_errors()] for name, files in BOROUGHS.items()]
    print_table("Errors of models of unscreened maps, °C", ["", "Two dates", "Falling back to one"], rows)
