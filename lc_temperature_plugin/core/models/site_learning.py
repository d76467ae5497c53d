"""Learning from held-out places how much a site of some size and cover differs from its class."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import optimize

from .data import TrainingData
from .methods.contrasts import local_mean, smoothed
from .methods.cross_validation import to_blocks
from .site_variation import SiteVariation

ANOMALY_REACH = 700.0  # m: what is broader belongs to the district, and stays. 450 to 1,000 m hindcast alike.
NEIGHBOURHOOD = 4.0  # a square is compared with those within about so many of its sides, which share its weather
SIDES = (1, 2, 4, 8, 16)  # cells along the squares that stand for sites
LEAST_SQUARES = 30  # give a standard deviation to 13%
LEAST_MEASURED = 0.5  # of a square
POOLED = 0.5  # of each class's variance is that of all: its own rests on few places, and on their edges


def learn_sites(data: TrainingData, period: int, held_out: np.ndarray, blur: np.ndarray, skill: bool) -> SiteVariation:
    """`held_out` (row, column) is the °C that land cover explains, each cell predicted without its fold.

    `blur` is the sensor's in the data's cells. Without `skill`, no class has a temperature to be anomalous from.
    """
    residual = _less_covariates(data.observed.temperature[period] - held_out, data.predictors.covariates)
    known = np.isfinite(residual)
    departures = [_departures(residual, side) for side in SIDES]
    departures = departures[: max(sum(np.isfinite(each).sum() >= LEAST_SQUARES for each in departures), 1)]
    sides = np.array(SIDES[: len(departures)])
    seen = np.array([_part_seen(side, blur) for side in sides])
    # Weather grows with distance, and sites do not.
    scatter = np.minimum.accumulate([np.sqrt(np.nanmean(each**2) + 1e-12) for each in departures] / seen)
    features = data.predictors.features
    features = local_mean(features, known, float(blur.mean())) if blur.any() else features
    by_class = _class_variances(departures[0][known] ** 2, features[known], data.two_dates)
    sizes = sides**2 * np.prod(data.grid.cell_size) / 1e6
    sites = SiteVariation.of_scatter(np.sqrt(by_class) / seen[0], sizes, scatter / scatter[0], data.two_dates)
    if data.measured_cover is None or not skill:
        return sites
    anomaly = residual - local_mean(residual, known, ANOMALY_REACH / np.mean(data.grid.cell_size))
    anomaly += anomaly - local_mean(anomaly, known, float(blur.mean()))  # one step of deconvolution (van Cittert's)
    frame = data.subdivision * np.array([data.predictors.rows[0, 0], data.predictors.columns[0, 0], 1])
    return replace(sites, anomaly=anomaly.astype("f2"), frame=frame, cover=data.measured_cover)


def _less_covariates(residual: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    if not covariates.shape[-1]:
        return residual
    known, maps = np.isfinite(residual), np.dstack([residual, covariates])
    contrasts = (maps - local_mean(maps, known, NEIGHBOURHOOD))[known].astype("f8")
    return residual - covariates @ np.linalg.lstsq(contrasts[:, 1:], contrasts[:, 0], rcond=None)[0]


def _departures(residual: np.ndarray, side: int) -> np.ndarray:
    """The means of squares, less those around them: (row, column) of squares, with NaN for gaps."""
    squares = to_blocks(residual, side, np.nan)
    counts = np.isfinite(squares).sum((1, 2))
    means = np.nansum(squares, (1, 2)) / np.where(counts >= LEAST_MEASURED * side**2, counts, np.nan)
    means = means.reshape(-(-len(residual) // side), -1)
    return means - local_mean(means, np.isfinite(means), NEIGHBOURHOOD)


def _part_seen(side: int, blur: np.ndarray) -> float:
    """The part of the scatter of independent squares that is left after the sensor's blur."""
    square = np.pad(np.ones((side, side)), int(4 * blur.mean() + 1))
    return float(np.sqrt((smoothed(square, float(blur.mean())) ** 2).sum())) / side


def _class_variances(squares: np.ndarray, features: np.ndarray, two_dates: bool) -> np.ndarray:
    """(class,) from each place's squared departure and its shares or, with two dates, their change (place, class)."""
    if two_dates:  # unchanged land shows only the noise, and the rest grows with the change
        design = np.column_stack([(features**2).sum(1), np.ones(len(features))])
        return np.full(features.shape[1], optimize.nnls(design, squares)[0][0])
    # A faint ridge gives the classes that are absent the variance of all.
    ridge = np.eye(features.shape[1])
    own = optimize.nnls(np.vstack([features, ridge]), np.append(squares, np.full(len(ridge), squares.mean())))[0]
    return POOLED * squares.mean() + (1 - POOLED) * own
