"""A linear fit to contrasts, which tells an estimator the background, the covariates' part and its own errors."""

from __future__ import annotations

import numpy as np

from ..contrasts import local_mean
from ..cross_validation import Validation, to_blocks
from .response import Errors

BACKGROUND_RADIUS = 2.5  # cells
SPILL_RADIUS = 1.5  # cells
USUAL_EFFECT = 5.0  # °C: all that is known of a class without data
REGIONS = 4  # along each side of the grid
REGIONAL_ALLOWANCE = 2.0  # the variance is one for all classes, and some vary more than others
FORM_ERROR = 0.2  # the standard error, as a part of the effect, for what a straight line misses
SPILL_ERROR = 0.75  # the same, as a part of the spill-over that is missed
NO_FOLD = -1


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
        covariance = covariance[:classes, :classes] + REGIONAL_ALLOWANCE * self._regional_variance(scores) * np.eye(
            classes
        )
        variances, directions = np.linalg.eigh(covariance)
        slope_errors = (directions * np.sqrt(variances.clip(0))).T
        return Errors(slopes[:classes], slope_errors, np.hypot([SPILL_ERROR * self._missed_spill(slopes)], FORM_ERROR))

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
