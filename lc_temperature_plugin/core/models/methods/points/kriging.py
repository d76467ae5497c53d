"""From a fit to the maps of its campaign: universal kriging, with the fit's own background and nugget."""

from __future__ import annotations

import math

import numpy as np
from scipy import linalg, spatial

from ....progress import Progress
from ....rasters.grid import Grid
from ...air import Campaign, Days
from . import tuning
from .fit import PointFit
from .prior import CURVATURE, matern
from .response import Factors
from .surroundings import Surroundings

MOST_KNOTS = 128  # along a side
# The map ends this far from the nearest station: the hills and lakes beyond are not in what they measured.
LEAST_RANGE, RANGE_IN_GAPS = 1000.0, 2  # m, or so many of the usual distances between neighbours
WILDEST = 4.0  # usual errors that an outlier counts as, at most: it may be a cold hollow, or a faulty logger
_CHUNK = 2000  # knots


def campaign_of(
    fit: PointFit, factors: Factors, days: dict[str, Days], land: Surroundings, progress: Progress
) -> Campaign:
    places, kept, grid = fit.places, ~fit.outliers, land.model_grid
    positions, (deviation, length), nugget = places.positions[kept], fit.background, fit.posterior.nugget
    tree = spatial.cKDTree(positions)
    farthest = max(LEAST_RANGE, RANGE_IN_GAPS * float(np.median(tree.query(positions, 2)[0][:, 1])))
    frame, cells = _knots(positions, farthest, grid)
    metres = cells.reshape(-1, 2) * grid.cell_size
    covariates = land.covariates_at(np.column_stack(land.map_grid.locate(grid, *cells.reshape(-1, 2).T)))
    near = np.flatnonzero((tree.query(metres)[0] <= farthest) & np.isfinite(covariates).all(1))

    varying = np.ptp(places.covariates, axis=0) > 0
    centre, spread = places.covariates[:, varying].mean(0), places.covariates[:, varying].std(0)

    def trend(levels: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        """Terms whose coefficients have a variance of one nugget, as in `Covariances`."""
        scores = (covariates[:, varying] - centre) / spread
        free = np.column_stack([np.ones(len(scores)), np.broadcast_to(levels, (len(scores), levels.shape[-1])), scores])
        return np.column_stack([tuning.FREE**0.5 * free, CURVATURE**0.5 * scores**2 / 2])

    own = trend(places.levels[kept], places.covariates[kept])

    def covariance(terms: np.ndarray, metres: np.ndarray) -> np.ndarray:
        return nugget * terms @ own.T + deviation**2 * matern(spatial.distance.cdist(metres, positions) / length)

    factor = linalg.cholesky(covariance(own, positions) + np.diag(nugget * places.variances[kept]), lower=True)
    measured = np.column_stack([places.values, np.tensordot(places.shares, factors.weights[0], (1, 0))])[kept]
    white = linalg.solve_triangular(factor, measured - measured.mean(0), lower=True)
    maps = np.full((len(metres), measured.shape[1] + 1), np.nan, "f4")
    for knots in progress.watching(np.array_split(near, len(near) // _CHUNK + 1) if len(near) else []):
        terms = trend(places.levels[kept].mean(0), covariates[knots])
        weights = linalg.solve_triangular(factor, covariance(terms, metres[knots]).T, lower=True)
        maps[knots, 0] = np.maximum(nugget * (terms**2).sum(1) + deviation**2 - (weights**2).sum(0), 0) + nugget
        maps[knots, 1:] = measured.mean(0) + weights.T @ white
    # If held-out places missed by more than this covariance expects of them, they are believed.
    expected = 1 / (linalg.solve_triangular(factor, np.eye(len(factor)), lower=True) ** 2).sum(0)
    missed = np.minimum(fit.errors**2, WILDEST**2 * np.mean(fit.errors[kept] ** 2))
    maps[:, 0] = np.sqrt(maps[:, 0] * max(missed.mean() / expected.mean(), 1))
    error, temperature, *shares = maps.T.reshape(-1, *cells.shape[:2])
    return Campaign(frame, temperature, error, np.array(shares), days)


def _knots(positions: np.ndarray, margin: float, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """A `Campaign.frame` around the positions, and its knots (row, column, 2) as fractional rows and columns."""
    ends = np.array([positions.min(0) - margin, positions.max(0) + margin]) // grid.cell_size
    first, last = ends.astype(int).clip(0, (grid.height - 1, grid.width - 1))
    spacing = max(math.ceil((last - first).max() / (MOST_KNOTS - 1)), 1)
    rows, columns = (np.arange(start, end + spacing, spacing) + 0.5 for start, end in zip(first, last))
    return np.array([*first, spacing]), np.stack(np.meshgrid(rows, columns, indexing="ij"), -1)
