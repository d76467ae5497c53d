"""Every figure on the accuracy of real places in the docs, but those of the air, which `points_real.py` gives.

python benchmarks/real_places.py FOLDER [TABLE ...]
FOLDER holds the places that docs/accuracy.md names, each in a folder of its own: see `places.py` and `hindcast.py`.
"""

from __future__ import annotations

import argparse
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import clouds_real
import numpy as np
from harness import scratch
from helpers import box, read_raster, write_polygons, write_raster
from hindcast import BOROUGHS, Borough, fall_back, hindcast, levers
from osgeo import gdal
from places import SURFACE, Place, block_means, buffalo, buffalo_files, muenster, print_table, rms, rome, summer
from refits import refitted_skill
from scipy import ndimage

from lc_temperature_plugin import api
from lc_temperature_plugin.core.climate.layer import open_temperature
from lc_temperature_plugin.core.models.loading import load_training_data
from lc_temperature_plugin.core.models.training import train
from lc_temperature_plugin.core.sample.simulation import smooth_noise

OLD_TOWN, FOREST, ROME = (405800, 5757500), (413600, 5751000), (12.472, 41.899)
RADII = 0.1, 0.25, 0.6, 1.5  # blocks


def _east(values: np.ndarray, step: int) -> np.ndarray:
    """What lies `step` pixels to the east of each, less its own; NaN beyond the edge."""
    moved = np.full(values.shape, np.nan)
    moved[:, :-step] = values[:, step:]
    return moved - values


def _recipes(shares: np.ndarray, seen: np.ndarray, block: int) -> Iterator[np.ndarray]:
    """Each pixel's °C by zonal means, least squares, a random forest, and differences within several radii."""
    from sklearn.ensemble import RandomForestRegressor

    features, target = shares[np.isfinite(seen)], seen[np.isfinite(seen)]
    yield shares @ (target @ features / features.sum(0).clip(1e-9))
    yield shares @ np.linalg.lstsq(features, target, rcond=None)[0]
    some = np.random.default_rng(0).permutation(len(target))[:30_000]
    forest = RandomForestRegressor(20, min_samples_leaf=5, n_jobs=-1, random_state=0).fit(features[some], target[some])
    yield forest.predict(shares.reshape(seen.size, -1)).reshape(seen.shape)
    around = np.dstack([ndimage.gaussian_filter(shares, (radius * block,) * 2 + (0,)) for radius in RADII])
    steps = _east(seen, 2 * block)
    features, target = _east(around, 2 * block)[np.isfinite(steps)], steps[np.isfinite(steps)]
    gram = features.T @ features
    yield around @ np.linalg.solve(gram + 1e-4 * gram.diagonal().mean() * np.eye(len(gram)), features.T @ target)


def _transplant(place: Place, block: int) -> list[float]:
    """The plugin's skill and slope, and the recipes' skills."""
    step, mapped = 2 * block, place.shares.any(-1)
    moved = gdal.Translate(path := scratch("moved.tif"), place.cover_map)
    left, *rest = moved.GetGeoTransform()
    moved.SetGeoTransform((left - step * place.grid.transform[1], *rest))
    del moved
    change, real = place.change(path), block_means(_east(np.where(mapped, place.measured, np.nan), step), block)
    checkered, columns = (np.indices(mapped.shape) // (8 * block)).sum(0) % 2 == 0, []
    for hidden in checkered, ~checkered:
        seen = np.where(mapped & ~hidden, place.measured, np.nan)
        effects = [place.predicted(place.trained(seen), change)]
        effects += [_east(level, step) for level in _recipes(place.shares, seen, block)]
        scored = np.isfinite(real + block_means(_east(np.where(hidden, 0, np.nan), step), block))
        columns.append([real[scored], *(block_means(effect, block)[scored] for effect in effects)])
    real, *predicted = np.hstack(columns)
    ours, *others = (1 - rms(each - real) ** 2 / rms(real) ** 2 for each in predicted)
    return [ours, predicted[0] @ real / (predicted[0] @ predicted[0]), *others]


def transplants(folder: Path) -> None:
    places = {"Münster": (muenster(folder), 10), "Rome": (rome(folder), 4), "Buffalo": (buffalo(folder), 2)}
    header = ["", "Block", "Skill", "Slope", "Zonal means", "Least squares", "Random forest", "Several radii"]
    print_table(
        "Transplants", header, [[name, block, *_transplant(place, block)] for name, (place, block) in places.items()]
    )


def _converted(
    place: Place, model: str, squares: list[tuple[float, float, float]], change: dict[str, Any], **options: Any
) -> tuple[np.ndarray, np.ndarray]:
    """The effect's map, and (square, 4): the total, its interval's and its range's upper end, and the km² converted."""
    shapes = [(box(x - side / 2, y - side / 2, x + side / 2, y + side / 2), change) for x, y, side in squares]
    plan = write_polygons(scratch("plan.gpkg"), shapes, place.grid.wkt)
    rows = api.scenario(model, place.cover_map, plan, effect := scratch("effect.tif"), **options)
    names = [f"total_{kind}{read_raster(effect).names[0]}" for kind in ("", "upper_", "site_upper_")]
    return place.read(effect)[0], np.array([[row[name] for name in (*names, "converted_km2")] for row in rows], float)


def whole_conversions(folder: Path) -> None:
    place, rows = muenster(folder), []
    for name, centre, new in ("Lake", OLD_TOWN, 2), ("Wood", OLD_TOWN, 3), ("Estate", FOREST, 1):
        effect, _ = _converted(place, place.model, [(*centre, 600)], {"to_class": str(new)}, as_measured=True)
        purity = ndimage.gaussian_filter(place.shares[..., new - 1], 2.4) * np.isfinite(place.measured)
        middle = tuple(int(at) for at in place.grid.to_cells(*centre))
        purest = place.measured.ravel()[np.argsort(purity, None)[-30:]]
        rows.append([name, (place.measured + effect)[middle], np.median(purest)])
    print_table("Whole conversions in Münster, °C", ["", "Its middle", "Real ones"], rows)


def cell_sizes(folder: Path) -> None:
    rows = []
    for name, place, square, new in (
        ("Münster", muenster(folder), (*OLD_TOWN, 220), "3"),
        ("Rome", rome(folder), (*ROME, 0.003), "1"),
    ):
        for size in (30, 90, 450) if name == "Münster" else (10, 30, 60):
            _, ((total, upper, _, km2),) = _converted(place, place.trained(cell_size=size), [square], {"to_class": new})
            rows.append([name, size, total / km2, (upper - total) / km2])
    print_table("A park, in °C for each unit converted", ["", "Cells, m", "Effect", "±"], rows)


def two_maps(folder: Path) -> None:
    places, random = [muenster(folder), muenster(folder, "Klassifikation.tif")], np.random.default_rng(0)
    centres = [(x, y) for x in range(397_800, 414_300, 1200) for y in range(5_748_300, 5_762_800, 1200)]
    squares, rows = [(*centre, float(random.choice((150, 300, 600)))) for centre in centres], []
    for old, new, percent in ("fields", "built", 100), ("built", "forest", 30):
        change = {"from_class": old, "to_class": new, "percent": percent}
        first, second = (_converted(place, place.model, squares, change)[1] for place in places)
        used = (
            first[:, 3] > np.array([side for *_, side in squares]) ** 2 / 1e6 * percent / 1000
        )  # a tenth is that class
        gap = np.abs(first[used, 0] - second[used, 0])
        held = np.mean([gap <= each[used, 2] - each[used, 0] for each in (first, second)])
        rows.append([f"{old} to {new}", used.sum(), *np.quantile(gap / np.abs(first[used, 0]), (0.5, 0.9)), held])
    print_table(
        "Totals by Münster's two maps", ["", "Sites", "Usual gap", "Ninth decile", "In the other's range"], rows
    )


def traces(folder: Path) -> None:
    place, (maps, composites, legend) = muenster(folder), buffalo_files(folder)
    scenes, warming = sorted((folder / "muenster-landsat").glob("LC*")), scratch("warming.tif")
    api.temperature_change(scenes[::2], scenes[1::2], warming, months="6-9")
    cases = {"Münster": (place.change(str(folder / "muenster-landsat/Klassifikation.tif")), warming)}
    api.temperature_change([composites], [composites], warming := scratch("warming.tif"), ("2000-2002", "2012-2014"))
    api.land_cover_change(maps, maps, cover := scratch("change.tif"), (1, 13), legend_file=legend, grid=warming)
    cases["Buffalo"] = cover, warming
    print_table(
        "Two dates", ["", "Note"], [[name, load_training_data(*files).notes[-1]] for name, files in cases.items()]
    )


def scene_means(folder: Path) -> None:
    place, random = muenster(folder), np.random.default_rng(0)
    print(f"\nMünster's error of few scenes: {open_temperature(place.temperature).contrast_errors[0]:.1%}")
    scenes, clouded = sorted((folder / "muenster-landsat").glob("LC*")), []
    for scene in scenes:
        clouds = smooth_noise(random, place.measured.shape, 25)
        values = np.where(clouds > np.quantile(clouds, 0.7), np.nan, read_raster(scene).values[0]).astype("f4")
        clouded.append(write_raster(scratch(scene.name), values, crs=place.grid.wkt, transform=place.grid.transform))
    whole, gappy = (np.array([read_raster(path).values[0] for path in paths]) for paths in (scenes, clouded))
    misses = (
        np.ma.masked_invalid(gappy).mean(0).filled(np.nan) - whole.mean(0),
        read_raster(summer(clouded)).values[0] - place.measured,
    )
    row = ["Münster, 30% simulated cloud", *(rms(each[np.isfinite(each)]) for each in misses)]
    print_table("Errors against the complete mean, °C", ["", "Plain mean", "Levels removed"], [row])


def skills(folder: Path) -> None:
    places = {"Münster": muenster(folder), "Rome": rome(folder), "Buffalo": buffalo(folder)}
    places |= {name: Borough(folder / files).place for name, files in BOROUGHS.items()}
    fits = {
        name: train(load_training_data(each.cover(), each.temperature, (), "C", SURFACE))
        for name, each in places.items()
    }
    rows = [[name, each.model.scores.skill, refitted_skill(each)] for name, each in fits.items()]
    print_table("SKILL", ["", "As reported", "By refitting"], rows)


def clouds(folder: Path) -> None:
    clouds_real.main(folder / "staten-island/scenes")


TABLES = (
    hindcast,
    levers,
    transplants,
    whole_conversions,
    cell_sizes,
    two_maps,
    fall_back,
    traces,
    scene_means,
    skills,
    clouds,
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*", help=", ".join(table.__name__ for table in TABLES))
    arguments = parser.parse_args()
    gdal.UseExceptions()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as tempfile.tempdir:
        for table in TABLES:
            if table.__name__ in arguments.tables or not arguments.tables:
                table(arguments.folder)
