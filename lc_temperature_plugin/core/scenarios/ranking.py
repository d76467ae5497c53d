"""Which plans can be ranked, and which of those cannot be told apart."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..models.contract import half_width
from ..models.model import split_doubt
from .notes import NOTICEABLE
from .plan import Plan

# Parts of a plan that lie off the map.
MOST_MISSING = 0.5  # with more, its numbers are not those of the plan
LITTLE_MISSING = 0.1  # as along a roughly drawn coast: it keeps its rank, and ties with the plans that it might pass


def conversion_kinds(plans: Sequence[Plan]) -> np.ndarray:
    """Unit vectors (kind of conversion, plan) of the areas that each plan converts."""
    classes = len(plans[0].model.legend)
    pairs = [plan.change.conversions.source * classes + plan.change.conversions.target for plan in plans]
    kinds = np.unique(np.concatenate(pairs))
    areas = np.array(
        [
            np.bincount(np.searchsorted(kinds, pair), plan.converted * plan.known, len(kinds))
            for pair, plan in zip(pairs, plans)
        ]
    ).T
    return areas / np.maximum(np.linalg.norm(areas, axis=0), 1e-300)


def within_errors(ensemble: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """(plan, plan): whether the 95% interval of the difference holds zero.

    Errors that plans share cancel. The doubt about extrapolating is shared only as far as the plans make the same
    conversions.
    """
    fitted, doubt = split_doubt(ensemble)
    ensemble = np.vstack([fitted, doubt * kinds])
    rounding = 1e-5 * np.abs(ensemble[0])
    differences = (ensemble - own[:, None] for own in ensemble.T)
    tied = ~np.array([np.abs(difference[0]) > half_width(difference) + rounding for difference in differences])
    return tied & tied.T


def within_missing(totals: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """(plan, other): whether the plan might pass the other, if its `missing` part did as much as the rest."""
    completed = np.where(missing > NOTICEABLE, totals / (1 - np.minimum(missing, MOST_MISSING)), totals)
    own, complete = totals[:, None], completed[:, None]
    return ((own > totals) & (complete < totals)) | ((own < totals) & (complete > totals))


def rankable(
    ensemble: np.ndarray, given: np.ndarray, missing: np.ndarray, kinds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Which plans get a rank, and (plan, plan) which of those tie. `missing` is the part that each value lacks."""
    passes = within_missing(ensemble[0], missing)
    ranked = given & ~((missing > LITTLE_MISSING) & (passes & given).any(1))
    tied = (within_errors(ensemble, kinds) | passes | passes.T) & ranked & ranked[:, None]
    np.fill_diagonal(tied, False)
    return ranked, tied
