"""A model from fitted points. Its evidence is how the places' surroundings differ from each other."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ....cover.legend import Legend
from ....rasters.grid import Grid
from ...data import Observations, Predictors, TrainingData
from ...footprint import LEAST_BLUR, MOST_BLUR, cells_per_footprint
from ...model import Model
from ...site_variation import SiteVariation
from ...support import LEAST_AMOUNT, LEAST_EVENTS, Support
from ...training import assemble
from ..registry import POINTS
from .fit import PointFit, scores_of
from .response import Factors, PointResponse, half_distance
from .spots import squares

INDEPENDENT = 150.0  # m along a route, after which its surroundings are new evidence
_MEDIAN_RADIUS = 1.177  # of a bell, in standard deviations


def _pairs(fit: PointFit, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The position and shares of each independent place, and how another's shares differ; then the reverse."""
    places, kept = fit.places, np.flatnonzero(~fit.outliers)
    if places.mobile:
        kept = np.unique(squares(places.positions, INDEPENDENT, len(places)), return_index=True)[1]
    first = np.random.default_rng(0).permutation(kept)
    first, second = np.append(first, np.roll(first, 1)), np.append(np.roll(first, 1), first)
    shares = np.tensordot(places.shares, weights, (1, 0))
    return places.positions[first], shares[first], shares[second] - shares[first]


def point_model(
    fits: dict[str, PointFit],
    factors: Sequence[Factors],
    legend: Legend,
    grid: Grid,
    quantity: str,
    about: dict[str, Any],
) -> Model:
    """Positions are metres from the corner of `grid`. `about` is the provenance, with its notes, inputs and credits."""
    pairs = [_pairs(fit, each.weights[0]) for fit, each in zip(fits.values(), factors)]
    positions, shares, change = (np.concatenate(each)[None] for each in zip(*pairs))
    cells = (positions / grid.cell_size).astype(int).clip(0, (grid.height - 1, grid.width - 1))
    period_of = np.repeat(np.arange(len(pairs)), [len(each[0]) for each in pairs])
    measured = np.where(period_of == np.arange(len(pairs))[:, None, None], 0, np.nan)
    # Each pair enters as one cell that changes. Its shares are already those of a footprint, so none is added.
    predictors = Predictors(shares, change, shares[..., :0], cells[..., 0], cells[..., 1])
    observed = Observations(tuple(fits), quantity, measured, footprint=min(grid.cell_size))
    data = TrainingData(legend, grid, predictors, observed, credits=tuple(about.pop("credits")))
    reaches = next(iter(fits.values())).places.reaches
    responses = [PointResponse.of(each, reaches, grid) for each in factors]
    scores = scores_of(list(fits.values()))
    model = assemble(data, POINTS, responses, scores, about)

    reach = np.median([half_distance(each.weights[0], reaches) for each in factors]) / _MEDIAN_RADIUS
    blur = (reach / np.array(grid.cell_size)).clip(0, MOST_BLUR)
    blur[blur < LEAST_BLUR] = 0
    supports = [_by_class(support, each[2], blur) for support, each in zip(model.supports, pairs)]
    provenance = {key: value for key, value in model.provenance.items() if key != "cells"}
    # A station stands for a site as large as its footprint. Its held-out error holds the sensor's too.
    size = np.array([4 * np.pi * reach**2 / 1e6])
    sites = [SiteVariation.of_scatter(np.full(len(legend), error), size, np.ones(1), False) for error in scores.rmse]
    return replace(model, two_dates=False, supports=tuple(supports), provenance=provenance, sites=tuple(sites))


def _by_class(support: Support, differences: np.ndarray, blur: np.ndarray) -> Support:
    """Each class has one slope, so a conversion is known as well as the rarer of its classes is."""
    showing = (differences >= LEAST_AMOUNT).sum(0)
    others = ~np.eye(len(showing), dtype=bool)
    events = np.minimum.outer(showing, showing) * others
    largest = np.minimum.outer(support.largest_change, support.largest_change) * others
    return replace(
        support,
        blur=blur,
        events=np.ceil(events * np.where(events >= LEAST_EVENTS, cells_per_footprint(blur), 1)).astype("i8"),
        largest=largest,
        typical=np.maximum(support.typical, (largest / 2).clip(LEAST_AMOUNT)) * (events > 0),
    )
