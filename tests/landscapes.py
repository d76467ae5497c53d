"""Small simulated training data with a known response, held in memory."""

import numpy as np
from helpers import CRS, LEFT, TOP, altered
from scipy import ndimage

from lc_temperature_plugin.core.cover.legend import Legend
from lc_temperature_plugin.core.models.change import Change
from lc_temperature_plugin.core.models.data import Observations, Predictors, TrainingData
from lc_temperature_plugin.core.models.response import half_width
from lc_temperature_plugin.core.rasters.grid import Grid, spatial_reference

NAMES = ("forest", "crops", "town", "water")
FOREST, CROPS, TOWN, WATER = range(4)
LEVELS = np.array([-1.0, 0.0, 2.0, -1.5])  # °C of each pure class


def field(random, shape, scale):
    values = ndimage.gaussian_filter(random.standard_normal(shape), scale)
    return (values - values.mean()) / values.std()


def grid(shape, cell=1000):
    return Grid((LEFT, cell, 0, TOP, 0, -cell), *shape, spatial_reference(CRS).ExportToWkt())


def proportional(shares):
    return shares @ LEVELS


def landscape(seed=0, shape=(64, 64), two_dates=True, response=proportional, spread=None, noise=0.08, weather=0.6):
    """Crops turn into forest and into town; water never changes. `spread` moves a map of effects."""
    random = np.random.default_rng(seed)
    weights = np.stack([np.exp(1.5 * field(random, shape, 0.6) + bias) for bias in (0, 1, -0.5, -1)], -1)
    before = weights / weights.sum(-1, keepdims=True)
    after = before.copy()
    for target in (FOREST, TOWN):
        moved = after[..., CROPS] * (field(random, shape, 0.6) - 0.5).clip(0, 1)
        after[..., CROPS] -= moved
        after[..., target] += moved
    effect = response(after) - (response(before) if two_dates else -15)
    temperature = (spread or np.asarray)(effect) + weather * field(random, shape, 12) + noise * field(random, shape, 0)
    return TrainingData(
        Legend.of([(code, name, "") for code, name in enumerate(NAMES, 1)]),
        grid(shape),
        Predictors(
            (before if two_dates else after).astype("f4"),
            (after - before).astype("f4") if two_dates else None,
            np.zeros((*shape, 0), "f4"),
            *np.indices(shape),
        ),
        Observations(("JJA",), "simulated air", temperature[None].astype("f4")),
    )


def with_temperature(data, values):
    return altered(data, temperature=np.asarray(values, "f4").reshape(data.observed.temperature.shape))


def conversion(row=30, column=30, source=CROPS, target=TOWN, amount=0.5, before=(0.1, 0.7, 0.1, 0.1)):
    return Change.single(np.array([row]), np.array([column]), np.array([before]), source, target, np.array([amount]))


def total(model, change):
    """The change's whole effect in °C times cells, and half its 95% interval."""
    estimate = model.totals(change, 0).sum(1)
    return float(estimate[0]), float(half_width(estimate))
