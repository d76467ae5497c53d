"""One class as a mix of two end members, such as dark and bright built land, by a continuous raster."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ...errors import UserError
from ...outputs import PathLike
from ...progress import Progress
from ...rasters.grid import Grid
from ...text import tr
from ..legend import EndMember, LandClass, Legend, shaded, tidy
from .class_list import Classes
from .percents import Measure

_ENDS = 5, 95  # percentiles of the class's land, where no ends are given: near the extremes, but not outliers
_SHADE = 0.15  # of lightness, by which the end members' colours differ from the class's
_MOST_UNKNOWN, _NOTABLE = 0.5, 0.02  # of the class's land, without a value in the raster
_TRACE = 0.01  # of a pixel: less of the class is not worth a gap


@dataclass(frozen=True)
class Split:
    """A class that becomes two.

    Attributes:
        land_class: Its name or code.
        source: A continuous raster on any grid, such as albedo, NDVI or height.
        names: Of the two. Empty: the class's name with "(low)" and "(high)".
        low: At or below this value, in the raster's own unit, the land is all of the first. None: its 5th percentile.
        high: From this value it is all of the second, and between them a linear mix. None: its 95th percentile.
        band: Counted from 1. Needed if there are several.
        quantity: What reports call the raster, such as "albedo". Empty: its file's name.
    """

    land_class: str
    source: PathLike
    names: Sequence[str] = ()
    low: float | None = None
    high: float | None = None
    band: int | None = None
    quantity: str = ""


@dataclass(frozen=True)
class Splitter:
    measure: Measure
    low: float
    high: float
    sources: np.ndarray  # (new class,): the class that each comes from
    ends: tuple[int, int]  # among the new classes

    def divided(self, parts: np.ndarray, grid: Grid) -> np.ndarray:
        """From (class, row, column) on `grid` to (new class, row, column). An unknown mix makes a gap."""
        parts, (first, second) = parts[self.sources], self.ends
        if parts[first].any():
            mix, known = self.measure.on(grid, lambda values: ((values - self.low) / (self.high - self.low)).clip(0, 1))
            parts *= (known > 0) | (parts[first] < _TRACE)
            parts[second] *= np.minimum(mix, 1)
            parts[first] -= parts[second]
        return parts


def split_legend(
    split: Split, measure: Measure, classes: Classes, samples: Iterable[tuple[np.ndarray, Grid]], progress: Progress
) -> tuple[Legend, Splitter]:
    """The classes after the split. `samples` are tiles (class, row, column) of the map before it, with their grids."""
    before = classes.legend()
    index = before.index(split.land_class)
    parent = before.classes[index]
    # Not translated: they must be the same classes for everyone who uses the model.
    names = list(map(tidy, split.names)) or [f"{parent.name} (low)", f"{parent.name} (high)"]
    codes = [classes.code_of(name, shaded(parent.colour, step)) for name, step in zip(names, (-_SHADE, _SHADE))]
    if len(names) != 2 or len(classes.legend()) != len(before) + 2:
        raise UserError(tr('SPLIT_NAMES takes two names that no class has yet, such as "Dark, Bright".'))
    low, high = _ends(split, parent, *_values_on(measure, index, samples), progress)
    for code, value in zip(codes, (low, high)):
        end = EndMember(parent.name, split.quantity or measure.title, measure.unit, low, high, value == high)
        classes.declare(code, role=parent.role, end_member=end)
    legend = Legend(tuple(each for each in classes.legend().classes if each.codes != parent.codes))
    for line in legend.end_members():
        progress.info(line)
    sources = np.array([before.by_code.get(each.codes[0], index) for each in legend.classes])
    return legend, Splitter(measure, low, high, sources, (legend.by_code[codes[0]], legend.by_code[codes[1]]))


def _values_on(
    measure: Measure, index: int, samples: Iterable[tuple[np.ndarray, Grid]]
) -> tuple[np.ndarray, np.ndarray]:
    """The raster's values, or NaN, in the pixels that have some of the class, and how much they have."""
    values, weights = [np.zeros(0)], [np.zeros(0)]
    for parts, grid in samples:
        if (held := parts[index] >= _TRACE).any():
            mean, known = measure.on(grid, lambda read: read)
            values.append(np.where(known > 0, mean, np.nan)[held])
            weights.append(parts[index][held])
    return np.concatenate(values), np.concatenate(weights)


def _ends(
    split: Split, parent: LandClass, values: np.ndarray, weights: np.ndarray, progress: Progress
) -> tuple[float, float]:
    known, given = np.isfinite(values), split.low is not None and split.high is not None
    unknown = weights[~known].sum() / max(weights.sum(), 1e-30)
    message = tr('{parameter} has no value on {part:.0%} of "{name}", and that land is left unmapped.')
    message = message.format(parameter=split.quantity or "SPLIT_LAYER", part=unknown, name=parent.name)
    if unknown > _MOST_UNKNOWN:
        raise UserError(f"{message} {tr('Check its CRS and its nodata value, or set GRID to its area.')}")
    if unknown > _NOTABLE:
        progress.warn(message)
    if not (known.any() or given):
        raise UserError(
            tr('"{name}" is too rare to find its ends. Set SPLIT_LOW and SPLIT_HIGH.').format(name=parent.name)
        )
    order = np.argsort(values[known])
    values, reached = values[known][order], np.cumsum(weights[known][order])
    usual = values[reached.searchsorted(np.multiply(_ENDS, reached[-1] / 100))] if len(values) else (math.nan,) * 2
    low, high = (float(f"{found:.3g}") if own is None else own for own, found in zip((split.low, split.high), usual))
    if not -math.inf < low < high < math.inf or (len(values) and (values[0] > high or values[-1] < low)):
        message = tr(
            'SPLIT_LOW ({low:g}) must be below SPLIT_HIGH ({high:g}), and both in the unit of SPLIT_LAYER. On "{name}" '
            "that runs mostly from {least:.3g} to {most:.3g}."
        )
        raise UserError(message.format(low=low, high=high, name=parent.name, least=usual[0], most=usual[1]))
    return low, high
