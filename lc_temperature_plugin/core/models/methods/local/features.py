"""The maps that temperature is regressed on, shared by all periods and folds."""

from __future__ import annotations

from itertools import combinations

import numpy as np
from scipy import ndimage

from ....rasters.convolution import convolver
from ...data import TrainingData
from ...sensor import mixing
from ..contrasts import filled, local_mean
from . import tuning
from .basis import CURVES, SpatialBasis, share_basis
from .kernel import Instrument

LEAST_COAST = 0.1  # of a cell: unmapped land that varies by less is no coast


def blurred(maps: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Maps (..., row, column) convolved with a kernel, mirrored at the edges."""
    result, radius = np.empty(maps.shape, "f4"), len(kernel) // 2
    through = convolver(kernel.astype("f4"), np.add(maps.shape[-2:], 2 * radius))
    for index in np.ndindex(maps.shape[:-2]):  # one at a time, to stay in the processor's cache
        result[index] = through(np.pad(maps[index].astype("f4", copy=False), radius, "symmetric"))
    return result


class Features:
    """Classes are in the order of `classes`. With two dates, each map is the later one minus the earlier."""

    def __init__(self, data: TrainingData, remove_background: bool, like: Features | None = None) -> None:
        """`like` are the features of another part of the same grid, whose classes and scales these take."""
        predictors, known = data.predictors, data.observed.known
        self.shape, self.two_dates, self.instrument = known.shape, data.two_dates, Instrument.of(data)
        self.classes: np.ndarray = like.classes if like else _varying_classes(predictors.features[known])
        self.major = min(len(self.classes), tuning.MAJOR_CLASSES)
        self._dates = self._share_maps(data)  # (date, class, row, column)
        self.slopes = self._net(self._dates)
        self.curves = np.zeros((0, self.major, *self.shape), "f4")  # (curve, major class, row, column)
        self.pairs = np.zeros((0, 2), int)
        if self.instrument.resolves_cells:
            self.curves = self._net(np.stack([share_basis(shares[: self.major])[1:] for shares in self._dates]))
            self.pairs = np.array(list(combinations(range(self.major)[: tuning.INTERACTING_CLASSES], 2)), int)
        first, second = self.pairs.reshape(-1, 2).T
        self.interactions = self._net(self._dates[:, first] * self._dates[:, second])
        self.covariates = self._covariate_maps(data, like)  # (curve, covariate, row, column)
        # (reach, major class, row, column). Another part's weather is its own, and stays in its residual.
        self.weather = np.zeros((len(tuning.WEATHER_REACHES) * remove_background, self.major, *self.shape), "f4")
        if not like:
            self._find_weather()
        self.places = np.stack([predictors.rows, predictors.columns])
        count = np.clip(known.sum() // tuning.CELLS_FOR_A_PATTERN, tuning.LEAST_PATTERNS, tuning.MOST_PATTERNS)
        shortest = 0 if self.instrument.resolves_cells else tuning.SHORTEST_VARIATION / self.instrument.cell
        rows, columns = self.places[:, known]
        self.basis: SpatialBasis = like.basis if like else SpatialBasis.over(rows, columns, count, shortest)
        self.patterns = self.basis.at(*self.places.reshape(2, -1))  # (cell, pattern)

    def _share_maps(self, data: TrainingData) -> np.ndarray:
        """Unmapped land is taken to be like the land around it, and not to have changed."""
        shares, change = data.predictors.shares[..., self.classes], data.predictors.change
        mapped = np.isfinite(data.predictors.features).all(-1)
        if not mapped.all():
            around = local_mean(shares, mapped)[~mapped]
            shares[~mapped] = np.where(np.isnan(around), shares[mapped].mean(0), around)
        dates = [shares] if change is None else [shares, shares + np.nan_to_num(change[..., self.classes])]
        return np.ascontiguousarray(np.moveaxis(np.array(dates), -1, 1), "f4")

    def _net(self, dated: np.ndarray) -> np.ndarray:
        return dated[1] - dated[0] if self.two_dates else dated[0] - dated[0].mean((-2, -1), keepdims=True)

    def edges(self, point_spread: np.ndarray) -> np.ndarray:
        """(major class, row, column)."""
        return self._net(mixing(blurred(self._dates[:, : self.major], point_spread), self.instrument.edge_steepness))

    def _find_weather(self) -> None:
        """Land cover blurred beyond any spill-over, standardised: weather that follows it is not its effect."""
        for maps, reach in zip(self.weather, np.multiply(tuning.WEATHER_REACHES, self.instrument.step)):
            bell = np.exp(-0.5 * (np.arange(-round(3 * reach), round(3 * reach) + 1) / reach) ** 2)
            broad = blurred(self.slopes[: self.major], np.outer(bell, bell) / bell.sum() ** 2)
            maps[:] = (broad - broad.mean((1, 2), keepdims=True)) / (broad.std((1, 2), keepdims=True) + 1e-6)

    def _covariate_maps(self, data: TrainingData, like: Features | None) -> np.ndarray:
        """Each covariate on its range from 0 to 1, in the share basis, centred."""
        known = data.observed.known
        covariates = [filled(values, known) for values in np.moveaxis(data.predictors.covariates, -1, 0)]
        given = len(covariates)
        if data.predictors.mapped is not None:  # the sea has a temperature of its own, in and near its cells
            mapped = np.nan_to_num(data.predictors.mapped)
            covariates += [mapped, ndimage.gaussian_filter(mapped, tuning.COAST_REACH)]
        self._ranges: dict[int, tuple[float, float]] = (
            like._ranges
            if like
            else {
                index: (values.min(), max(np.ptp(values), 1e-30))
                for index, values in enumerate(covariates)
                if index < given or np.ptp(values[known]) > LEAST_COAST
            }
        )
        maps = np.zeros((CURVES, len(self._ranges), *self.shape), "f4")
        for place, (index, (least, span)) in enumerate(self._ranges.items()):
            scaled = share_basis(((covariates[index] - least) / span).clip(0, 1))
            maps[:, place] = scaled - scaled.mean((1, 2), keepdims=True)
        return maps


def _varying_classes(values: np.ndarray) -> np.ndarray:
    """The most informative first, so that their numbering makes no difference."""
    variation = values.var(0, dtype="f8")
    ranked = np.lexsort((np.round(values[: len(values) // 2].sum(0, dtype="f8"), 3), -np.round(variation, 9)))
    return ranked[variation[ranked] > 1e-12]
