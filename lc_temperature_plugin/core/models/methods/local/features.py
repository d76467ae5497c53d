"""The maps that temperature is regressed on, shared by all periods and folds."""

from __future__ import annotations

from itertools import combinations

import numpy as np
from scipy import ndimage

from ....algebra import on_idle_cores
from ....rasters.convolution import Mirrored, convolve_separable, gaussian_line
from ...data import TrainingData
from ..contrasts import filled, local_mean
from . import tuning
from .basis import CURVES, SpatialBasis, share_basis
from .kernel import Instrument

CHUNK = 4000  # cells whose patterns fit in the processor's cache
LEAST_COAST = 0.1  # of a cell: unmapped land that varies by less is no coast


def blurred(maps: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Maps (..., row, column) convolved with a kernel, mirrored at the edges."""
    result, transform = np.empty(maps.shape, "f4"), Mirrored(maps.shape[-2:], len(kernel) // 2)
    spectrum = transform.kernel_spectrum(kernel)
    for index in np.ndindex(maps.shape[:-2]):  # one at a time, to stay in the processor's cache
        result[index] = transform.inverse(transform.map_spectrum(maps[index]) * spectrum)
    return result


class Features:
    """Classes are in the order of `classes`. With two dates, each map is the later one minus the earlier."""

    def __init__(self, data: TrainingData, remove_background: bool, like: Features | None = None) -> None:
        """`like` are the features of another part of the same grid, whose classes and scales these take."""
        predictors, known = data.predictors, data.observed.known
        self.shape, self.two_dates, self.instrument = known.shape, data.two_dates, Instrument.of(data)
        self.classes: np.ndarray = like.classes if like else _varying_classes(predictors.features[known])
        self.major = min(len(self.classes), tuning.MAJOR_CLASSES)
        self.dates = self._share_maps(data)  # (date, class, row, column)
        self.slopes = self.net(self.dates)
        # (curve, major class, row, column)
        self.curves = np.empty(((CURVES - 1) * self.instrument.resolves_cells, self.major, *self.shape), "f4")
        self.pairs = np.zeros((0, 2), int)
        if self.instrument.resolves_cells:
            on_idle_cores(self._find_curves, range(self.major), known.size)
            self.pairs = np.array(list(combinations(range(self.major)[: tuning.INTERACTING_CLASSES], 2)), int)
        first, second = self.pairs.reshape(-1, 2).T
        self.interactions = self.net(self.dates[:, first] * self.dates[:, second])
        self.covariates = self._covariate_maps(data, like)  # (curve, covariate, row, column)
        # (reach, major class, row, column). Another part's weather is its own, and stays in its residual.
        self.weather = np.zeros((len(tuning.WEATHER_REACHES) * remove_background, self.major, *self.shape), "f4")
        if not like:
            on_idle_cores(self._find_weather, np.ndindex(self.weather.shape[:2]), known.size)
        self.places = np.stack([predictors.rows, predictors.columns])
        count = np.clip(known.sum() // tuning.CELLS_FOR_A_PATTERN, tuning.LEAST_PATTERNS, tuning.MOST_PATTERNS)
        shortest = 0 if self.instrument.resolves_cells else tuning.SHORTEST_VARIATION / self.instrument.cell
        rows, columns = self.places[:, known]
        self.basis: SpatialBasis = like.basis if like else SpatialBasis.over(rows, columns, count, shortest)
        # (cell, pattern), stored pattern by pattern, as the first few are often used alone
        self.patterns = np.empty((known.size, len(self.basis)), "f4", order="F")
        on_idle_cores(self._find_patterns, range(0, known.size, CHUNK), known.size)

    def _share_maps(self, data: TrainingData) -> np.ndarray:
        """Unmapped land is taken to be like the land around it, and not to have changed."""
        shares, change = data.predictors.shares[..., self.classes], data.predictors.change
        mapped = np.isfinite(data.predictors.features).all(-1)
        if not mapped.all():
            around = local_mean(shares, mapped)[~mapped]
            shares[~mapped] = np.where(np.isnan(around), shares[mapped].mean(0), around)
        dates = [shares] if change is None else [shares, shares + np.nan_to_num(change[..., self.classes])]
        return np.ascontiguousarray(np.moveaxis(np.array(dates), -1, 1), "f4")

    def net(self, dated: np.ndarray) -> np.ndarray:
        """From (date, ..., row, column): the later minus the earlier, or the only one minus its mean."""
        return dated[1] - dated[0] if self.two_dates else dated[0] - dated[0].mean((-2, -1), keepdims=True)

    def _find_patterns(self, start: int) -> None:
        self.patterns[start : start + CHUNK] = self.basis.at(*self.places.reshape(2, -1)[:, start : start + CHUNK])

    def _find_curves(self, rank: int) -> None:
        self.curves[:, rank] = self.net(share_basis(self.dates[:, rank])[1:].swapaxes(0, 1))

    def _find_weather(self, index: tuple[int, ...]) -> None:
        """Land cover blurred beyond any spill-over, standardised: weather that follows it is not its effect."""
        reach = tuning.WEATHER_REACHES[index[0]] * self.instrument.step
        bell = gaussian_line(reach, round(3 * reach))
        broad = convolve_separable(self.slopes[index[1]], bell, bell, "symmetric")
        self.weather[index] = (broad - broad.mean()) / (broad.std() + 1e-6)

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
