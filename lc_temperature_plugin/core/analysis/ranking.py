"""Which plans can be ranked, and which of those cannot be told apart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..models.model import split_extrapolation_error
from ..models.response import INTERVAL_WIDTH
from ..scenarios.notes import NOTICEABLE
from ..scenarios.overlay import Overlay

# Parts of a plan that lie off the map.
MOST_MISSING = 0.5  # with more, its numbers are not those of the plan
LITTLE_MISSING = 0.1  # as along a roughly drawn coast: it keeps its rank, and ties with the plans that it might pass


def _correlations(overlays: Sequence[Overlay], keys: Sequence[np.ndarray]) -> np.ndarray:
    """(plan, plan): the cosine between the areas that plans convert, added up by each conversion's key."""
    _, column = np.unique(np.concatenate(keys), return_inverse=True)
    plan = np.repeat(np.arange(len(keys)), [len(each) for each in keys])
    km2 = np.concatenate([overlay.converted * overlay.known for overlay in overlays])
    areas = sparse.csr_matrix((km2, (plan, column)), (len(keys), column.max(initial=0) + 1))
    products = (areas @ areas.T).toarray()
    lengths = np.sqrt(products.diagonal()).clip(1e-150)
    return products / lengths / lengths[:, None]


class Likeness(NamedTuple):
    """(plan, plan), from 0 to 1: how far they make the same conversions, and how far they do so in the same cells."""

    in_kind: np.ndarray
    in_place: np.ndarray

    @classmethod
    def of(cls, overlays: Sequence[Overlay]) -> Likeness:
        classes, width = len(overlays[0].model.legend), overlays[0].model.grid.width
        kinds, places = [], []
        for change in (overlay.change for overlay in overlays):
            cell, old, new, _ = change.conversions
            kinds.append(old.astype("i8") * classes + new)
            places.append((change.rows.astype("i8") * width + change.columns)[cell] * classes**2 + kinds[-1])
        return cls(_correlations(overlays, kinds), _correlations(overlays, places))


def within_errors(estimate: np.ndarray, site_errors: np.ndarray, likeness: Likeness) -> np.ndarray:
    """(plan, plan): whether the 95% range of the difference holds zero. The arguments are (component, plan).

    Errors that plans share cancel. Those of the fit are shared by all, and the others as far as the plans are alike.
    """
    (fitted, extrapolation), (own, by_kind) = split_extrapolation_error(estimate), site_errors
    covariance = fitted[1:].T @ fitted[1:] + np.outer(own, own) * likeness.in_place
    covariance += (np.outer(extrapolation, extrapolation) + np.outer(by_kind, by_kind)) * likeness.in_kind
    variance = (covariance.diagonal() + covariance.diagonal()[:, None] - 2 * covariance).clip(0)
    rounding = 1e-5 * np.maximum.outer(np.abs(estimate[0]), np.abs(estimate[0]))
    return ~(np.abs(estimate[0] - estimate[0, :, None]) > INTERVAL_WIDTH * np.sqrt(variance) + rounding)


def within_missing(totals: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """(plan, other): whether the plan might pass the other, if its `missing` part did as much as the rest."""
    completed = np.where(missing > NOTICEABLE, totals / (1 - np.minimum(missing, MOST_MISSING)), totals)
    own, complete = totals[:, None], completed[:, None]
    return ((own > totals) & (complete < totals)) | ((own < totals) & (complete > totals))


def rankable(
    values: np.ndarray, given: np.ndarray, missing: np.ndarray, within: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Which plans get a rank, and (plan, plan) which of those tie.

    `missing` is the part that each value lacks, and `within` comes from `within_errors`.
    """
    passes = within_missing(values, missing)
    ranked = given & ~((missing > LITTLE_MISSING) & (passes & given).any(1))
    tied = (within | passes | passes.T) & ranked & ranked[:, None]
    np.fill_diagonal(tied, False)
    return ranked, tied
