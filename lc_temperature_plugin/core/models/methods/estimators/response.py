"""The effect of a change under a fitted estimator, and the linear pilot fit that gives its background and errors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from ....rasters.grid import Grid
from ...change import Change
from ...response import CellEffects, Response
from ..contrasts import local_mean
from ..cross_validation import Validation, to_blocks
from .predictors import FittedEstimator, checked

# The standard error for each °C by which two fits differ: the interval then just holds the other.
DISAGREEMENT = 0.6
BACKGROUND_RADIUS = 2.5  # cells
SPILL_RADIUS = 1.5  # cells
USUAL_EFFECT = 5.0  # °C: all that is known of a class without data
REGIONS = 4  # along each side of the grid
REGIONAL_ALLOWANCE = 2.0  # the variance is one for all classes, and some vary more than others
FORM_ERROR = 0.2  # the standard error, as a part of the effect, for what a straight line misses
SPILL_ERROR = 0.75  # the same, as a part of the spill-over that is missed
NO_FOLD = -1


@dataclass(frozen=True)
class Errors:
    """Where an estimator's intervals come from: a linear fit to the contrasts between nearby cells."""

    slopes: np.ndarray  # (class,): that fit, in °C for a whole cell
    slope_errors: np.ndarray  # (component, class): its sampling error, and its variation from region to region
    relative_error: np.ndarray  # (1,): the standard error, as a part of the effect, for spill-over and curvature

    def components(self, difference: np.ndarray, effect: np.ndarray) -> np.ndarray:
        linear = difference @ self.slopes
        return np.vstack(
            [DISAGREEMENT * (effect - linear), self.relative_error * linear, self.slope_errors @ difference.T]
        )


@dataclass(frozen=True)
class EstimatorResponse(Response):
    """f(difference) − f(0) for two dates, and f(after) − f(before) for one."""

    kind: ClassVar[str] = "estimator"
    predictor: FittedEstimator
    two_dates: bool
    errors: Errors | None  # None: the intervals are unknown, and come out as NaN

    def cell_effects(self, change: Change, errors: bool = True) -> CellEffects:
        difference = change.after - change.before
        moved = np.flatnonzero(difference.any(1))
        effect = np.zeros(len(change))
        effect[moved] = self._value(change.before[moved], difference[moved]) - self._start(change.before[moved])
        if not errors:
            return CellEffects(effect[None])
        if self.errors is None:
            return CellEffects(np.vstack([effect, np.where(difference.any(1), np.nan, 0)]))
        return CellEffects(np.vstack([effect, self.errors.components(difference, effect)]))

    def contributions(self, change: Change) -> CellEffects:
        """What each class adds when the classes change in turn: the mean of losses first and gains first."""
        difference = change.after - change.before
        count = np.count_nonzero(difference, axis=1)
        order = np.argsort(np.where(difference == 0, np.inf, difference), axis=1, kind="stable")
        parts, start = np.zeros_like(difference), self._start(change.before)
        for backwards in (False, True):
            done, value = np.zeros_like(difference), start.copy()
            for turn in range(count.max(initial=0)):
                cells = np.flatnonzero(count > turn)
                classes = order[cells, count[cells] - 1 - turn if backwards else turn]
                done[cells, classes] = difference[cells, classes]
                reached = self._value(change.before[cells], done[cells])
                parts[cells, classes] += (reached - value[cells]) / 2
                value[cells] = reached
        return CellEffects(parts.T)

    def _value(self, before: np.ndarray, difference: np.ndarray) -> np.ndarray:
        return self.predictor.predict(difference if self.two_dates else before + difference)

    def _start(self, before: np.ndarray) -> np.ndarray:
        return np.full(len(before), self._no_change) if self.two_dates else self.predictor.predict(before.astype("f8"))

    @cached_property
    def _no_change(self) -> float:
        return float(self.predictor.predict(np.zeros((1, len(self.predictor.order))))[0])

    def arrays(self) -> dict[str, np.ndarray]:
        errors = {} if self.errors is None else vars(self.errors)
        return {"dates": np.array([1 + self.two_dates]), **self.predictor.arrays(), **errors}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], classes: int, grid: Grid) -> EstimatorResponse:
        errors = None
        if "slopes" in arrays:
            errors = Errors(
                checked(arrays, "slopes", "f", classes),
                checked(arrays, "slope_errors", "f", classes, classes),
                checked(arrays, "relative_error", "f", 1),
            )
        return cls(FittedEstimator.from_arrays(arrays, classes), bool(checked(arrays, "dates", "i", 1)[0] == 2), errors)


class Pilot:
    """One period's fit. Contrasts never cross a block's edge, so a fold can be left out exactly."""

    def __init__(self, validation: Validation, period: int) -> None:
        data = validation.data
        self.validation, self.period, self.classes = validation, period, len(data.legend)
        self.temperature = data.observed.temperature[period].astype("f8")
        self.known = np.isfinite(self.temperature)
        covariates = data.predictors.covariates - data.predictors.covariates[self.known].mean(0, dtype="f8")
        self.predictors = np.concatenate([data.predictors.features, covariates], axis=-1)
        contrasts = np.stack([self._contrasts(values) for values in np.moveaxis(self.predictors, -1, 0)], axis=1)
        self.target = self._contrasts(self.temperature)
        self.cells = np.count_nonzero(self.known)
        self.grams = contrasts @ contrasts.swapaxes(1, 2)  # (block, predictor, predictor)
        self.moments = (contrasts @ self.target[..., None])[..., 0]
        penalty = 1e-9 * self.grams.sum(0).diagonal() + 1e-12
        penalty[: self.classes] += (self.target**2).sum() / self.cells / USUAL_EFFECT**2
        self.penalty = np.diag(penalty)

    def _contrasts(self, values: np.ndarray) -> np.ndarray:
        """(block, cell), with zero where nothing is scored."""
        blocks = to_blocks(self.validation.contrasts(values, self.period), self.validation.block_size, 0)
        return np.nan_to_num(blocks, copy=False).reshape(len(blocks), -1)

    def _by_block(self, values: np.ndarray) -> np.ndarray:
        return values[:: self.validation.block_size, :: self.validation.block_size].ravel()

    def slopes(self, without: int = NO_FOLD) -> np.ndarray:
        """°C for each unit of the classes and then the covariates."""
        used = self._by_block(self.validation.folds) != without
        return np.linalg.solve(self.grams[used].sum(0) + self.penalty, self.moments[used].sum(0))

    def adjusted(self, without: int, remove_background: bool) -> tuple[np.ndarray, np.ndarray | None]:
        """The map that an estimator learns from, NaN where it must not, and the background that was removed."""
        used = self.known & (self.validation.folds != without)
        covariates, background = self.predictors[..., self.classes :], None
        target = self.temperature
        if remove_background:
            used &= ~self.validation.outliers[self.period]
            slopes = self.slopes(without)
            background = local_mean(target - self.predictors @ slopes, used, BACKGROUND_RADIUS)
            target = target - background - covariates @ slopes[self.classes :]
        elif covariates.size:
            # Contrasts say nothing of a smooth covariate, which counts when the background stays.
            design, values = self.predictors[used], target[used]
            design -= design.mean(0)
            slopes = np.linalg.solve(design.T @ design + self.penalty, design.T @ (values - values.mean()))
            target = target - covariates @ slopes[self.classes :]
        return np.where(used, target, np.nan), background

    def errors(self) -> Errors:
        slopes, classes = self.slopes(), self.classes
        scores = self.moments - self.grams @ slopes  # (block, predictor)
        inverse = np.linalg.inv(self.grams.sum(0) + self.penalty)
        noise = max((self.target**2).sum() - slopes @ (self.moments + scores).sum(0), 0) / self.cells
        # Whole blocks allow for correlated noise; the plain term is for classes that few blocks hold.
        covariance = inverse @ (scores.T @ scores) @ inverse + noise * inverse
        regional = REGIONAL_ALLOWANCE * self._regional_variance(scores) * np.eye(classes)
        variances, directions = np.linalg.eigh(covariance[:classes, :classes] + regional)
        slope_errors = (directions * np.sqrt(variances.clip(0))).T
        of_data = self.validation.data.observed.contrast_errors[self.period : self.period + 1]
        relative_error = np.linalg.norm([SPILL_ERROR * self._missed_spill(slopes), FORM_ERROR, *of_data])
        return Errors(slopes[:classes], slope_errors, np.array([relative_error]))

    def _regional_variance(self, scores: np.ndarray) -> float:
        """How much a class's slope differs between regions, from the agreement of the blocks within each."""
        data, classes = self.validation.data, self.classes
        scores, grams = scores[:, :classes], self.grams[:, :classes, :classes]
        rows, columns = (
            self._by_block(cells) * REGIONS // (cells.max() + 1)
            for cells in (data.predictors.rows, data.predictors.columns)
        )
        region = rows * REGIONS + columns
        # Between regions if they hold several blocks each; otherwise between blocks, noise included.
        several = len(region) >= 2 * REGIONS**2
        found = expected = 0.0
        for index in np.unique(region):
            inside = region == index
            found += (scores[inside].sum(0) ** 2).sum() - several * (scores[inside] ** 2).sum()
            expected += (grams[inside].sum(0) ** 2).sum() - several * (grams[inside] ** 2).sum()
        return max(found, 0) / max(expected, 1e-12)

    def _missed_spill(self, slopes: np.ndarray) -> float:
        """By what part the effect grows when that of the neighbours' cover is fitted too."""
        own = self.predictors[..., : self.classes] @ slopes[: self.classes]
        covariates = self._contrasts(self.predictors[..., self.classes :] @ slopes[self.classes :])
        nearby = local_mean(own, np.isfinite(own), SPILL_RADIUS)
        design = np.stack([self._contrasts(own).ravel(), self._contrasts(nearby).ravel()], axis=1)
        factors = np.linalg.lstsq(design, (self.target - covariates).ravel(), rcond=None)[0]
        return min(abs(float(factors.sum()) - 1), 2)
