"""Where further loggers would narrow a model's effects most."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import spatial

from ....cover.roles import has_role
from ....progress import Progress
from .fit import PointFit
from .surroundings import Surroundings

SITE_COUNT = 10
CANDIDATES = 1200
APART = 200.0  # m from any other logger
BEYOND = 500.0  # m outside the network's bounds: further out, the background is unknown


class NewSite(NamedTuple):
    point: np.ndarray  # on the map's grid
    land: str  # the commonest class around it
    narrowing: float  # the part by which it and the sites before it narrow the effects' intervals


def new_sites(fits: Sequence[PointFit], land: Surroundings, progress: Progress) -> list[NewSite]:
    """For the period with the least certain effects."""
    fit = max(fits, key=lambda each: each.posterior.covariance.trace())
    places, grid = fit.places, land.model_grid
    low, high = places.positions.min(0) - BEYOND, places.positions.max(0) + BEYOND
    step = max(np.sqrt(np.prod(high - low) / CANDIDATES), APART / 4)
    metres = np.mgrid[low[0] : high[0] : step, low[1] : high[1] : step].reshape(2, -1).T
    points = np.column_stack(land.map_grid.locate(grid, *(metres / grid.cell_size).T))
    around, names = land.around(points, progress), land.legend.names
    wet = has_role(land.legend, "water")
    distances = spatial.cKDTree(places.positions).query(metres)[0]
    free = around.mapped & (around.shares[:, 0] @ wet < 0.25) & (distances > APART)

    usual = places.shares.mean(0).ravel()
    features = around.shares.reshape(len(points), -1) - usual
    targets = features[around.mapped]  # the land-cover term everywhere is what is to be known
    spread, covariance = targets.T @ targets, fit.posterior.covariance
    deviation, length = fit.background
    noise = fit.posterior.nugget - deviation**2 * np.expm1(-((distances / length) ** 2))
    before = (covariance * spread).sum()
    sites: list[NewSite] = []
    while len(sites) < SITE_COUNT and free.any() and before > 0:
        moved = features @ covariance
        variances = (moved * features).sum(1) + noise
        best = np.where(free, (moved @ spread * moved).sum(1) / variances, -1).argmax()
        covariance = covariance - np.outer(moved[best], moved[best]) / variances[best]
        free &= np.hypot(*(metres - metres[best]).T) > max(APART, 2 * step)
        narrowing = 1 - np.sqrt(max((covariance * spread).sum(), 0) / before)
        sites.append(NewSite(points[best], names[around.shares[best, 3].argmax()], float(narrowing)))
    return sites
