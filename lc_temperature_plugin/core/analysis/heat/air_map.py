"""The air's temperature in every cell, from a model of stations or rides and land cover today."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple, cast

import numpy as np

from ...cover.layer import Cover
from ...cover.maps import CoverMap
from ...cover.shares import shares_on
from ...models.air import NIGHTS, Days
from ...models.methods.points.response import PointResponse
from ...models.model import Model
from ...models.response import half_width
from ...progress import Progress
from ...rasters.convolution import convolve
from ...rasters.grid import Window
from ...text import tr

AFTER = "_after", "_after_site_lower", "_after_site_upper"  # in the names of the counts of days
LEAST_MAPPED = 0.5  # of the land that shapes the air of a cell


class Temperatures(NamedTuple):
    """Maps (row, column) in °C, with NaN where there is none."""

    values: np.ndarray
    half_width: np.ndarray  # of the 95% range for one spot; zero for what was measured

    @classmethod
    def exact(cls, values: np.ndarray) -> Temperatures:
        return cls(values, np.zeros_like(values))

    @property
    def with_ends(self) -> np.ndarray:
        """(3, row, column): the values, and the lower and upper ends of their range."""
        return np.stack([self.values, self.values - self.half_width, self.values + self.half_width])


class Count(NamedTuple):
    """The days of one kind that reach a limit."""

    kind: str  # the name of its column
    days: Days
    limit: float

    def at(self, temperature: np.ndarray) -> np.ndarray:
        return self.days.reaching(temperature, self.limit)

    @property
    def title(self) -> str:
        return tr("Tropical nights") if self.kind == NIGHTS else tr("Hot days")

    @property
    def explanation(self) -> str:
        nights = tr(
            "A tropical night stays at {limit:g} °C or above. They are counted among the {count:,} nights measured."
        )
        days = tr("A hot day reaches {limit:g} °C. They are counted among the {count:,} days measured.")
        return (nights if self.kind == NIGHTS else days).format(limit=self.limit, count=len(self.days.levels))


def counts_of(model: Model, period: int, limits: Mapping[str, float]) -> list[Count]:
    """Those that the model's readings allow. `limits` are by kind."""
    days = model.campaigns[period].days if model.campaigns else {}
    return [Count(kind, each, limits[kind]) for kind, each in days.items()]


def air_map(model: Model, period: int, baseline: CoverMap, window: Window, progress: Progress) -> Temperatures:
    """On a window of the grid of a model that has `campaigns`."""
    canvas = window.grown(model.reach)
    return air_over(model, period, shares_on(baseline, model.grid, canvas, progress.unreported), canvas, window)


def air_over(model: Model, period: int, cover: Cover, canvas: Window, window: Window) -> Temperatures:
    """`cover` lies on `canvas`, which holds `window` and the model's reach around it."""
    response = cast(PointResponse, model.responses[period])
    reached = window.grown(response.kernel.shape[-1] // 2).within(canvas).slices
    land = convolve(
        np.moveaxis(np.nan_to_num(cover.shares * cover.mapped[..., None])[reached], -1, 0), response.kernel[0]
    )
    # As in training, unmapped land is taken to be like the land around it.
    shares = land / np.where(land.sum(0) >= LEAST_MAPPED, land.sum(0), np.nan)
    kriged, error, usual = model.campaigns[period].on(window)
    effect = np.tensordot(response.slopes, shares - usual, 1)
    width = half_width(np.concatenate([effect, error[None], response.relative_error * effect[:1]]))
    return Temperatures(kriged + effect[0], width)
