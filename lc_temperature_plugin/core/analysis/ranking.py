"""Which plans can be ranked, and which of those cannot be told apart."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..models.model import split_extrapolation_error
from ..models.response import half_width
from ..scenarios.notes import NOTICEABLE
from ..scenarios.overlay import Overlay

# Parts of a plan that lie off the map.
MOST_MISSING = 0.5  # with more, its numbers are not those of the plan
LITTLE_MISSING = 0.1  # as along a roughly drawn coast: it keeps its rank, and ties with the plans that it might pass


def conversion_kinds(overlays: Sequence[Overlay]) -> np.ndarray:
    """Unit vectors (kind of conversion, plan) of the areas that each plan converts."""
    classes = len(overlays[0].model.legend)
    pairs = [overlay.change.conversions.old * classes + overlay.change.conversions.new for overlay in overlays]
    kinds = np.unique(np.concatenate(pairs))
    areas = np.array(
        [
            np.bincount(np.searchsorted(kinds, pair), overlay.converted * overlay.known, len(kinds))
            for pair, overlay in zip(pairs, overlays)
        ]
    ).T
    return areas / np.maximum(np.linalg.norm(areas, axis=0), 1e-300)


def within_errors(estimate: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """(plan, plan): whether the 95% interval of the difference holds zero.

    Errors that plans share cancel. The extrapolation error is shared only as far as the plans make the same
    conversions.
    """
    fitted, extrapolation_error = split_extrapolation_error(estimate)
    estimate = np.vstack([fitted, extrapolation_error * kinds])
    rounding = 1e-5 * np.abs(estimate[0])
    differences = (estimate - own[:, None] for own in estimate.T)
    tied = ~np.array([np.abs(difference[0]) > half_width(difference) + rounding for difference in differences])
    return tied & tied.T


def within_missing(totals: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """(plan, other): whether the plan might pass the other, if its `missing` part did as much as the rest."""
    completed = np.where(missing > NOTICEABLE, totals / (1 - np.minimum(missing, MOST_MISSING)), totals)
    own, complete = totals[:, None], completed[:, None]
    return ((own > totals) & (complete < totals)) | ((own < totals) & (complete > totals))


def rankable(
    estimate: np.ndarray, given: np.ndarray, missing: np.ndarray, kinds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Which plans get a rank, and (plan, plan) which of those tie. `missing` is the part that each value lacks."""
    passes = within_missing(estimate[0], missing)
    ranked = given & ~((missing > LITTLE_MISSING) & (passes & given).any(1))
    tied = (within_errors(estimate, kinds) | passes | passes.T) & ranked & ranked[:, None]
    np.fill_diagonal(tied, False)
    return ranked, tied
