"""Small simulated worlds in which each class has a planted effect."""

import html
import re
from pathlib import Path

import numpy as np
from helpers import CRS, LEFT, TOP, altered
from scipy import ndimage

from lc_temperature_plugin.core.cover.layer import Cover, create_cover
from lc_temperature_plugin.core.cover.legend import Legend
from lc_temperature_plugin.core.models.change import Change
from lc_temperature_plugin.core.models.data import Observations, Predictors, TrainingData
from lc_temperature_plugin.core.rasters.access import create_raster
from lc_temperature_plugin.core.rasters.grid import Grid, spatial_reference

NAMES = ("Forest", "Crops", "Urban", "Water")
FOREST, CROPS, URBAN, WATER = range(4)
LEVELS = np.array([-1.0, 0.0, 2.0, -2.0])  # °C of a whole cell
CONVERSIONS = ((CROPS, FOREST), (CROPS, URBAN), (FOREST, CROPS))
CELL = 1000


def smooth(random, size, scale):
    field = ndimage.gaussian_filter(random.standard_normal((size, size)), scale, mode="wrap")
    return (field - field.mean()) / field.std()


def world(
    two_dates=True,
    size=40,
    levels=LEVELS,
    conversions=CONVERSIONS,
    names=NAMES,
    periods=("JJA",),
    background=0.3,
    noise=0.03,
    seed=0,
):
    """Shares come in hundredths, as from a map. `levels` broadcasts to (period, row, column, class)."""
    random = np.random.default_rng(seed)
    before = np.array([random.multinomial(100, mix) for mix in random.dirichlet([1.0] * len(names), size * size)])
    after, cells = before.copy(), np.arange(size * size)
    source, target = np.array(conversions)[random.integers(len(conversions), size=len(cells))].T
    moved = np.round(before[cells, source] * random.random(len(cells)) * (random.random(len(cells)) < 0.7)).astype(int)
    after[cells, source] -= moved
    after[cells, target] += moved
    shares, change = ((counts / 100).astype("f4").reshape(size, size, -1) for counts in (before, after - before))
    levels = np.broadcast_to(levels, (len(periods), *shares.shape))
    temperature = (levels * (change if two_dates else shares)).sum(-1) + 15 * (not two_dates)
    for values in temperature:
        values += background * smooth(random, size, size / 4) + noise * random.standard_normal((size, size))
    grid = Grid((LEFT, CELL, 0, TOP, 0, -CELL), size, size, spatial_reference(CRS).ExportToWkt())
    legend = Legend.of((10 * (index + 1), name, "") for index, name in enumerate(names))
    arrays = shares, change if two_dates else None, np.zeros((size, size, 0), "f4")
    predictors = Predictors(*arrays, *np.indices((size, size)))
    return TrainingData(
        legend, grid, predictors, Observations(tuple(periods), "simulated air", temperature.astype("f4"))
    )


def with_temperature(data, values):
    return altered(data, temperature=np.broadcast_to(values, data.observed.temperature.shape).astype("f4"))


def write_world(data, folder):
    """The parameters COVER and TEMPERATURE."""
    with create_cover(folder / "cover.tif", data.grid, data.legend, data.two_dates) as writer:
        writer.write(Cover(data.predictors.shares, data.predictors.change, np.ones(data.observed.known.shape, "f4")))
    tags = {"KIND": "change" if data.two_dates else "mean", "QUANTITY": data.observed.quantity}
    with create_raster(folder / "t.tif", data.grid, data.observed.periods, tags, unit="°C") as raster:
        raster.write(data.observed.temperature)
    return {"COVER": str(folder / "cover.tif"), "TEMPERATURE": str(folder / "t.tif")}


def conversion(data, source, target, amount):
    """In every cell that has room for it."""
    rows, columns = np.nonzero(data.predictors.shares[..., source] >= amount)
    return Change.single(
        rows, columns, data.predictors.shares[rows, columns].astype("f8"), source, target, np.full(len(rows), amount)
    )


def observed_change(model, data):
    """The training data's own change, in every cell."""
    before, change = (
        values.reshape(-1, len(data.legend)).astype("f8") for values in (data.predictors.shares, data.predictors.change)
    )
    return model.support.explain(data.predictors.rows.ravel(), data.predictors.columns.ravel(), before, before + change)


def page_text(path):
    """A report's words, without markup or pictures."""
    body = Path(path).read_text(encoding="utf-8").partition("<body>")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def recorder():
    """Feedback for an algorithm, which keeps the log's `lines` and `warnings`."""
    from qgis.core import QgsProcessingFeedback

    class Recorder(QgsProcessingFeedback):
        def pushInfo(self, text):
            self.lines.append(text)

        def pushWarning(self, text):
            self.warnings.append(text)

    feedback = Recorder()
    feedback.lines, feedback.warnings = [], []
    return feedback
