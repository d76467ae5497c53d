"""Training against scikit-learn's forests by hand, and the other algorithms that work on models."""

from __future__ import annotations

import time
from functools import partial
from pathlib import Path

import numpy as np
import town
from harness import Case, Inputs, run
from osgeo import gdal
from scipy import ndimage

from lc_temperature_plugin.core.cover.layer import Cover, create_cover
from lc_temperature_plugin.core.cover.legend import Legend
from lc_temperature_plugin.core.executor import THREADS
from lc_temperature_plugin.core.rasters.access import create_raster
from lc_temperature_plugin.core.rasters.grid import Grid, spatial_reference
from lc_temperature_plugin.core.sample.simulation import smooth_noise

CLASSES, PERIODS = 21, ("Year", "DJF", "MAM", "JJA", "SON")
SHAPES = {"small": (148, 151), "large": (467, 479)}  # a tenth of the cells, and all
SPARSE_SHAPE, SPARSE_ONSET = (400, 500), 2.8  # a quarter of the cells then change
DAYTIME_SURFACE = 2  # QUANTITY
CONVERSIONS, PIXELS = 40, 1600  # kinds of change; pixels to a cell
SCENE_CLASSES = 9
FOLDS, BLOCK = 5, 32
TIMED_TREES = 4 * THREADS.workers


def simulate(shape: tuple[int, int], classes: int, onset: float = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Shares, their change and temperatures: a few classes to a cell. Without an `onset`, most cells change."""
    random = np.random.default_rng(0)

    field = partial(smooth_noise, random, shape)
    weights = np.stack([np.exp(2 * (field(12) + field(1)) - 3 * index / classes) for index in range(classes)], axis=-1)
    weights[weights < 0.03 * weights.max(-1, keepdims=True)] = 0
    before = np.floor(PIXELS * weights / weights.sum(-1, keepdims=True))
    after = before.copy()
    for _ in range(CONVERSIONS * classes // CLASSES):
        source, target = random.choice(classes, 2, replace=False)
        moved = np.floor(after[..., source] * (0.25 * (field(6) + field(0.7) - onset)).clip(0, 1))
        after[..., source] -= moved
        after[..., target] += moved
    total = before.sum(-1, keepdims=True)
    change, temperature = (after - before) / total, []
    for _ in PERIODS:
        levels = random.normal(0, 1, (2, classes))
        own = change @ levels[0] + 0.3 * field(shape[0] / 6) * (change @ levels[1])
        temperature.append(0.7 * own + 0.3 * ndimage.gaussian_filter(own, 1.5) + 0.5 * field(20) + 0.1 * field(0))
    return before / total, change, np.array(temperature, "f4")


def prepare(folder: Path, size: str, classes: int = CLASSES) -> Inputs:
    cover, temperature = (folder / f"{name}-{size}-{classes}.tif" for name in ("cover", "temperature"))
    if not temperature.exists():
        shape, onset = (SPARSE_SHAPE, SPARSE_ONSET) if size == "sparse" else (SHAPES[size], 0)
        grid = Grid((2e6, 5000, 0, 4.5e6, 0, -5000), *shape, spatial_reference("EPSG:3035").ExportToWkt())
        shares, change, values = simulate(shape, classes, onset)
        legend = Legend.of((code, f"Simulated class {code}", "") for code in range(1, classes + 1))
        with create_cover(cover, grid, legend, True) as writer:
            writer.write(Cover(shares, change, np.ones(shape, "f4")))
        tags = {"KIND": "change", "QUANTITY": "simulated air"}
        with create_raster(temperature, grid, PERIODS, tags, unit="°C") as raster:
            raster.write(values)
    return {"COVER": cover, "TEMPERATURE": temperature}


def prepare_one_period(folder: Path, size: str) -> Inputs:
    """Each period's forests are fitted alone, so one shows the ratio in a fifth of the time."""
    inputs, year = prepare(folder, size), folder / f"year-{size}.tif"
    gdal.Translate(str(year), str(inputs["TEMPERATURE"]), bandList=[1]).FlushCache()
    return {**inputs, "TEMPERATURE": year}


def prepare_scene(folder: Path, size: str) -> Inputs:
    """One date at the size of a Landsat scene: one simulated tile, repeated."""
    cover, temperature, tile = folder / "scene-cover.tif", folder / "scene-temperature.tif", 512
    if not temperature.exists():
        grid = Grid((4e6, 30, 0, 3e6, 0, -30), 14 * tile, 14 * tile, spatial_reference("EPSG:3035").ExportToWkt())
        shares, _, weather = simulate((tile, tile), SCENE_CLASSES)
        values = 25 + weather[:1] + (shares @ np.linspace(-3, 3, SCENE_CLASSES)).astype("f4")
        legend = Legend.of((code, f"Simulated class {code}", "") for code in range(1, SCENE_CLASSES + 1))
        with (
            create_cover(cover, grid, legend, False) as writer,
            create_raster(temperature, grid, ["JJA"], {"QUANTITY": "simulated surface"}, unit="°C") as raster,
        ):
            for window in grid.whole.tiles(tile, tile):
                writer.write(Cover(shares, None, np.ones((tile, tile), "f4")), window.row, window.column)
                raster.write(values, window.row, window.column)
    return {"COVER": cover, "TEMPERATURE": temperature}


def prepare_town(folder: Path, size: str) -> Inputs:
    cover, temperature = (folder / f"{town.NAME} {name}.tif" for name in ("cover", "temperature"))
    if not cover.exists():
        maps, values = town.town()
        classes = town.write(folder / "town.tif", town.MAP_GRID, maps[1])
        town.write(temperature, town.SCENE_GRID, values)
        run("landcovershares", INPUT=str(classes), GRID=str(temperature), OUTPUT=str(cover))
    return {"COVER": cover, "TEMPERATURE": temperature, "QUANTITY": DAYTIME_SURFACE}


def prepare_model(folder: Path, size: str) -> Inputs:
    inputs, model = prepare(folder, size), folder / f"model-{size}.lctm"
    if not model.exists():
        run("train", **{name: str(path) for name, path in inputs.items()}, OUTPUT=str(model))
    return {"COVER": inputs["COVER"], "MODEL": model}


def train(inputs: Inputs) -> None:
    run("train", **inputs, OUTPUT=".lctm", REPORT=".html")


def train_forest(inputs: Inputs) -> None:
    run("train", **inputs, METHOD=1, REMOVE_BACKGROUND=False, OUTPUT=".lctm")


def read_features(inputs: Inputs) -> np.ndarray:
    """The differences in shares or, with one date, the shares: (row, column, class)."""
    dataset = gdal.Open(inputs["COVER"])
    roles = [dataset.GetRasterBand(band + 1).GetMetadataItem("ROLE") for band in range(dataset.RasterCount)]
    bands = dataset.ReadAsArray(band_list=list(range(1, roles.count(roles[0]) + 1)))
    return np.ascontiguousarray(np.moveaxis(bands, 0, -1))


def default_forests(inputs: Inputs, trees: int = TIMED_TREES) -> float:
    """The seconds for a forest a period with scikit-learn's own settings, scaled up from a few trees on each core."""
    from sklearn.ensemble import RandomForestRegressor

    features, temperature = read_features(inputs), gdal.Open(inputs["TEMPERATURE"])
    known, target = np.isfinite(features).all(-1), temperature.GetRasterBand(1).ReadAsArray()
    began = time.perf_counter()
    RandomForestRegressor(trees, n_jobs=-1, random_state=0).fit(features[known], target[known])
    return (time.perf_counter() - began) * 100 * temperature.RasterCount / trees


def forests_by_hand(inputs: Inputs, trees_in_folds: int = 0) -> None:
    """A forest of 100 trees for each period on all cores, with the plugin's settings, and one for each fold.

    Those settings, a third of the features at each split and larger leaves, are several times quicker than
    scikit-learn's own.
    """
    from sklearn.ensemble import RandomForestRegressor

    features = read_features(inputs)
    rows, columns = np.indices(features.shape[:2]) // BLOCK
    features, folds = features.reshape(-1, CLASSES), ((rows + 2 * columns) % FOLDS).ravel()

    def fit(trees: int, features: np.ndarray, target: np.ndarray) -> RandomForestRegressor:
        settings = {"min_samples_leaf": max(5, len(target) // 3000), "max_features": 1 / 3, "random_state": 0}
        return RandomForestRegressor(trees, n_jobs=-1, **settings).fit(features, target)

    for target in gdal.Open(inputs["TEMPERATURE"]).ReadAsArray().reshape(-1, len(features)):
        fit(100, features, target)
        for fold in range(FOLDS if trees_in_folds else 0):
            fit(trees_in_folds, features[folds != fold], target[folds != fold]).predict(features[folds == fold])


def compare(inputs: Inputs) -> None:
    run("compare", **inputs, METHODS=[0, 2, 5, 6, 7], OUTPUT=".lctm", SCORES=".gpkg", REPORT=".html")


def effects(inputs: Inputs) -> None:
    run("effects", **inputs, OUTPUT=".gpkg", REPORT=".html")


def load_model(inputs: Inputs) -> None:
    run("loadmodel", INPUT=inputs["MODEL"], OUTPUT=".lctm", REPORT=".html")


def described(what: str, classes: int = CLASSES) -> dict[str, str]:
    return {size: f"{rows} × {columns} cells, {classes} classes, {what}" for size, (rows, columns) in SHAPES.items()}


CASES = [
    Case(
        "train",
        described("five periods, with validation and report"),
        prepare,
        train,
        {
            f"Five forests, scikit-learn's settings (time scaled from {TIMED_TREES} of 500 trees)": default_forests,
            "Five forests, the plugin's quicker settings": forests_by_hand,
        },
        target="10x",
    ),
    Case(
        "train-sparse",
        {"sparse": "400 × 500 cells, 21 classes of sparse change, five periods, with validation and report"},
        prepare,
        train,
        {f"Five forests, scikit-learn's settings (time scaled from {TIMED_TREES} of 500 trees)": default_forests},
        target="20x",
    ),
    Case(
        "train-town",
        {"town": f"{town.NAME}, 530 × 610 cells of 30 m, 4 classes, one period, with validation and report"},
        prepare_town,
        train,
        {"A forest, scikit-learn's settings": partial(default_forests, trees=100)},
        target="3x",
    ),
    Case(
        "train-forest",
        described("one period, with validation"),
        prepare_one_period,
        train_forest,
        {"The same fits by hand": partial(forests_by_hand, trees_in_folds=20)},
        target="no slower",
    ),
    Case(
        "train-44-classes",
        described("five periods, with validation and report", 44),
        partial(prepare, classes=44),
        train,
    ),
    Case("train-scene", {"large": "7,168² cells, 9 classes, one period"}, prepare_scene, train, target="under 2 GB"),
    Case("compare", described("five periods, five methods"), prepare, compare),
    Case("effects", described("five periods, with report"), prepare_model, effects),
    Case("loadmodel", described("five periods, with report"), prepare_model, load_model),
]
