"""Small simulated worlds in which each class has a planted effect."""

import html
import re
from functools import partial
from pathlib import Path

import numpy as np
from helpers import CRS, LEFT, TOP, altered
from scipy import ndimage

from lc_temperature_plugin.core.cover.layer import Cover, create_cover
from lc_temperature_plugin.core.cover.legend import Legend
from lc_temperature_plugin.core.models.change import Change
from lc_temperature_plugin.core.models.data import Observations, Predictors, TrainingData
from lc_temperature_plugin.core.models.response import half_width
from lc_temperature_plugin.core.rasters.access import create_raster
from lc_temperature_plugin.core.rasters.grid import Grid, spatial_reference

NAMES = ("Forest", "Crops", "Urban", "Water")
FOREST, CROPS, URBAN, WATER = range(4)
LEVELS = np.array([-1.0, 0.0, 2.0, -2.0])  # °C of a whole cell
CONVERSIONS = ((CROPS, FOREST), (CROPS, URBAN), (FOREST, CROPS))
CELL = 1000


def field(random, shape, scale):
    values = ndimage.gaussian_filter(random.standard_normal(shape), scale)
    return (values - values.mean()) / values.std()


def grid(shape, cell=CELL):
    return Grid((LEFT, cell, 0, TOP, 0, -cell), *shape, spatial_reference(CRS).ExportToWkt())


def proportional(shares):
    return shares @ LEVELS


def _independent_cells(random, shape, classes, conversions):
    """Shares and their change in hundredths, as from a map."""
    before = np.array([random.multinomial(100, mix) for mix in random.dirichlet([1.0] * classes, np.prod(shape))])
    change, cells = np.zeros_like(before), np.arange(len(before))
    old, new = np.array(conversions)[random.integers(len(conversions), size=len(cells))].T
    moved = np.round(before[cells, old] * random.random(len(cells)) * (random.random(len(cells)) < 0.7)).astype(int)
    change[cells, old] -= moved
    change[cells, new] += moved
    return ((counts / 100).astype("f4").reshape(*shape, -1) for counts in (before, change))


def _patches(random, shape, classes, conversions):
    weights = np.stack([np.exp(1.5 * field(random, shape, 0.6) + bias) for bias in (0, 1, -0.5, -1)[:classes]], -1)
    before, change = weights / weights.sum(-1, keepdims=True), np.zeros_like(weights)
    for old, new in conversions:
        moved = (before + change)[..., old] * (field(random, shape, 0.6) - 0.5).clip(0, 1)
        change[..., old] -= moved
        change[..., new] += moved
    return before.astype("f4"), change.astype("f4")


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
    patchy=False,
    response=None,
    spillover=np.asarray,
):
    """`levels` broadcast to (period, row, column, class), unless `response` turns shares into °C.

    `size` is a side or a shape, and `spillover` moves a map of effects.
    """
    random, shape = np.random.default_rng(seed), tuple(np.broadcast_to(size, 2).tolist())
    shares, change = (_patches if patchy else _independent_cells)(random, shape, len(names), conversions)
    if patchy and not two_dates:
        shares = shares + change
    if response:
        effect = (response(shares + change) - response(shares) if two_dates else response(shares))[None]
    else:
        effect = (np.broadcast_to(levels, (len(periods), *shares.shape)) * (change if two_dates else shares)).sum(-1)
    temperature = np.array([spillover(values) + 15.0 * (not two_dates) for values in effect])
    for values in temperature:
        values += background * field(random, shape, min(shape[0] / 4, 12)) + noise * random.standard_normal(shape)
    legend = Legend.of((10 * (index + 1), name, "") for index, name in enumerate(names))
    predictors = Predictors(shares, change if two_dates else None, np.zeros((*shape, 0), "f4"), *np.indices(shape))
    observed = Observations(tuple(periods), "simulated air", temperature.astype("f4"))
    return TrainingData(legend, grid(shape), predictors, observed)


# Patches of crops turn into forest and into town; water never changes.
landscape = partial(world, size=64, conversions=CONVERSIONS[:2], background=0.6, noise=0.08, patchy=True)


def one_conversion(row=30, column=30, old=CROPS, new=URBAN, amount=0.5, before=(0.1, 0.7, 0.1, 0.1)):
    return Change.single(np.array([row]), np.array([column]), np.array([before]), old, new, np.array([amount]))


def total(model, change):
    """The change's whole effect in °C times cells, and half its 95% interval."""
    estimate = model.totals(change, 0).sum(1)
    return float(estimate[0]), float(half_width(estimate))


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


def conversion(data, old, new, amount):
    """In every cell that has room for it."""
    rows, columns = np.nonzero(data.predictors.shares[..., old] >= amount)
    return Change.single(
        rows, columns, data.predictors.shares[rows, columns].astype("f8"), old, new, np.full(len(rows), amount)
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
