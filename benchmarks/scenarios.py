"""Applying a model, against counting the change and predicting by hand."""

from __future__ import annotations

import time
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Callable

import numpy as np
import town
from callers import other_ways
from cover import CLASSES, LAEA, LEFT, PER_CELL, PIXEL, SIDES, TOP, create, landscape
from harness import Case, Inputs, run, scratch
from osgeo import gdal, ogr
from scipy import ndimage

from lc_temperature_plugin import api
from lc_temperature_plugin.core.cover.layer import open_cover
from lc_temperature_plugin.core.geometry.multipolygons import polygon_through
from lc_temperature_plugin.core.rasters.access import create_raster
from lc_temperature_plugin.core.rasters.grid import Grid

PERIODS = ("Year", "DJF", "MAM", "JJA", "SON")
PLANS = 10
FOREST_CELLS = 5_000  # that the peer's forests learn from; more would slow their predictions


def prepare_model(folder: Path, size: str) -> Inputs:
    """Two simulated maps, their change, and a model of temperatures with spill-over."""
    side = SIDES[size]
    paths = {name: str(folder / f"{name}-{size}.tif") for name in ("before", "after", "cover", "temperature")}
    inputs = {**paths, "model": str(folder / f"model-{size}.lctm")}
    if Path(inputs["model"]).exists():
        return inputs
    for name, classes in zip(("before", "after"), landscape(side)):
        create(Path(paths[name]), Grid((LEFT, PIXEL, 0, TOP, 0, -PIXEL), side, side, LAEA)).WriteArray(classes)
    run(
        "landcoverchange",
        BEFORE=paths["before"],
        AFTER=paths["after"],
        CELL_SIZE=PIXEL * PER_CELL,
        OUTPUT=paths["cover"],
    )
    layer, random = open_cover(paths["cover"]), np.random.default_rng(0)
    local = np.moveaxis(layer.read().change @ random.normal(0, 1.5, (CLASSES, len(PERIODS))), -1, 0)
    spread = ndimage.gaussian_filter(np.nan_to_num(local), (0, 1.5, 1.5))
    with create_raster(paths["temperature"], layer.grid, PERIODS, {"KIND": "change"}, unit="°C") as raster:
        raster.write(0.6 * local + 0.4 * spread + random.normal(0, 0.1, local.shape))
    run("train", COVER=paths["cover"], TEMPERATURE=paths["temperature"], OUTPUT=inputs["model"])
    return inputs


def prepare(folder: Path, size: str, count: int) -> Inputs:
    """Ragged polygons of 24 corners, about 2 km across, at random places. Some overlap."""
    inputs = {**prepare_model(folder, size), "polygons": str(folder / f"polygons-{size}-{count}.gpkg")}
    if Path(inputs["polygons"]).exists():
        return inputs
    random, angles, polygons, codes = np.random.default_rng(1), np.linspace(0, 2 * np.pi, 24, endpoint=False), [], []
    for _ in range(count):
        x, y = random.uniform(2000, SIDES[size] * PIXEL - 2000, 2)
        radii = random.uniform(500, 1500) * random.uniform(0.8, 1.2, len(angles))
        polygons.append(polygon_through(LEFT + x + radii * np.cos(angles), TOP - y + radii * np.sin(angles)))
        codes.append(int(random.integers(1, CLASSES + 1)))
    town.write_layer(Path(inputs["polygons"]), polygons, LAEA, to_class=codes, plan=cycle(range(PLANS)))
    return inputs


def scaled(folder: Path, size: str) -> Inputs:
    return prepare(folder, size, {"small": 100, "large": 1000}[size])


def given(inputs: Inputs) -> dict[str, str]:
    return {"MODEL": inputs["model"], "BASELINE": inputs["after"]}


def scenario(inputs: Inputs, **outputs: str) -> None:
    run("scenario", **given(inputs), SCENARIO=inputs["polygons"], OUTPUT=".tif", **outputs)


def recount(classes: np.ndarray) -> np.ndarray:
    """Shares (row, column, class), one row of cells at a time."""
    first = np.arange(classes.shape[1]) // PER_CELL * (CLASSES + 1)
    size = classes.shape[1] // PER_CELL * (CLASSES + 1)
    strips = classes.reshape(-1, PER_CELL, classes.shape[1])
    counts = np.array([np.bincount((first + strip).ravel(), minlength=size) for strip in strips])
    return counts.reshape(len(strips), -1, CLASSES + 1)[..., 1:] / PER_CELL**2


def change_by_centres(inputs: Inputs) -> np.ndarray:
    """(row, column, class), from whole pixels."""
    cover, polygons = gdal.Translate("", inputs["after"], format="MEM"), ogr.Open(inputs["polygons"])
    before = recount(cover.ReadAsArray())
    gdal.RasterizeLayer(cover, [1], polygons.GetLayer(0), options=["ATTRIBUTE=to_class"])
    return recount(cover.ReadAsArray()) - before


def exact_change(inputs: Inputs) -> np.ndarray:
    """The same from exact parts of pixels, but land under two polygons counts twice."""
    import exactextract

    cover, polygons = gdal.Open(inputs["after"]), ogr.Open(inputs["polygons"])
    side = cover.RasterXSize // PER_CELL
    change = np.zeros(side**2 * CLASSES)
    wanted = ["cell_id", "coverage", "values"]
    for feature in exactextract.exact_extract(cover, polygons, wanted, include_cols=["to_class"]):
        found = feature["properties"]
        row, column = np.divmod(found["cell_id"], cover.RasterXSize)
        first = (row // PER_CELL * side + column // PER_CELL) * CLASSES - 1
        np.add.at(change, first + found["values"], -found["coverage"])
        np.add.at(change, first + found["to_class"], found["coverage"])
    return change.reshape(side, side, CLASSES) / PER_CELL**2


def by_hand(inputs: Inputs, predictors: list[Callable[[np.ndarray], np.ndarray]], exact: bool) -> float:
    """No spill-over, bounds or support. Only changed cells are predicted."""
    began = time.perf_counter()
    change = (exact_change if exact else change_by_centres)(inputs)
    changed, effect = change.any(-1), np.zeros((len(PERIODS), *change.shape[:2]), "f4")
    for values, predictor in zip(effect, predictors):
        predicted = predictor(np.vstack([np.zeros(CLASSES), change[changed]]))
        values[changed] = predicted[1:] - predicted[0]
    cell = PIXEL * PER_CELL
    with create_raster(
        scratch("effect.tif"), Grid((LEFT, cell, 0, TOP, 0, -cell), *changed.shape, LAEA), PERIODS
    ) as raster:
        raster.write(effect)
    return time.perf_counter() - began


def by_hand_with(inputs: Inputs, forests: bool, exact: bool = True) -> float:
    """Fitting the peer's models is not timed."""
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.linear_model import LinearRegression

    features = open_cover(inputs["cover"]).read().change.reshape(-1, CLASSES)
    targets = gdal.Open(inputs["temperature"]).ReadAsArray().reshape(len(PERIODS), -1)
    known = np.flatnonzero(np.isfinite(targets[0]))[:FOREST_CELLS]
    kind = partial(RandomForestRegressor, 100, min_samples_leaf=5, n_jobs=-1) if forests else LinearRegression
    return by_hand(inputs, [kind().fit(features[known], target[known]).predict for target in targets], exact)


def compare(inputs: Inputs) -> None:
    run("comparescenarios", **given(inputs), SCENARIO=inputs["polygons"], GROUP_FIELD="plan", OUTPUT=".gpkg")


def mitigate(inputs: Inputs, call: Callable[..., object] = run) -> None:
    measure = {"ADD_CLASS": "1", "TAKE_CLASS": "2", "TARGET": -0.05}
    call("mitigate", **given(inputs), SCENARIO=inputs["polygons"], **measure, OUTPUT=".gpkg")


def mitigate_in_a_script(inputs: Inputs) -> None:
    api.mitigate(*given(inputs).values(), inputs["polygons"], "1", scratch("plan.gpkg"), "2", -0.05)


def opportunity(inputs: Inputs) -> None:
    run("opportunity", **given(inputs), TO_CLASS="1", PERIOD="JJA", OUTPUT=".tif", SITES=".gpkg")


def predict(inputs: Inputs) -> None:
    run(
        "predict",
        MODEL=inputs["model"],
        COVER=inputs["cover"],
        OUTPUT=".tif",
        LOWER=".tif",
        UPPER=".tif",
        SUPPORT=".tif",
    )


def described(what: str) -> dict[str, str]:
    return {size: f"{what} on {side:,}² pixels, {CLASSES} classes, five periods" for size, side in SIDES.items()}


PEERS = {
    "exactextract and five forests": partial(by_hand_with, forests=True),
    "exactextract and five linear models": partial(by_hand_with, forests=False),
}
IN_FULL = {
    "Pixel centres and five linear models": partial(by_hand_with, forests=False, exact=False),
    "Plugin with bounds, support and summary": partial(
        scenario, LOWER=".tif", UPPER=".tif", SUPPORT=".tif", SUMMARY=".gpkg"
    ),
    "Plugin with support, summary and report": partial(scenario, SUPPORT=".tif", SUMMARY=".gpkg", REPORT=".html"),
}
CASES = [
    Case("scenario-1", described("1 polygon"), partial(prepare, count=1), scenario, PEERS, IN_FULL, "10x"),
    Case("scenario-100", described("100 polygons"), partial(prepare, count=100), scenario, PEERS, IN_FULL, "2x"),
    Case(
        "scenario-10000",
        {"large": described("10,000 polygons")["large"]},
        partial(prepare, count=10_000),
        *(scenario, PEERS, IN_FULL, "2x"),
    ),
    Case("comparescenarios", {"small": "10 plans of 10 polygons", "large": "10 plans of 100"}, scaled, compare),
    Case(
        "mitigate",
        {"small": "100 polygons", "large": "1,000 polygons"},
        scaled,
        mitigate,
        references=other_ways(mitigate, mitigate_in_a_script),
    ),
    Case("opportunity", described("every cell"), prepare_model, opportunity),
    Case("predict", described("every cell, with bounds,"), prepare_model, predict),
]
