"""Classes that vary together so closely that their effects cannot be told apart."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

HIGH_INFLATION = 10.0
MOST_INFLATION = 1000.0


class Collinearity(NamedTuple):
    land_class: int
    inflation: float  # the variance inflation factor, up to MOST_INFLATION
    partner: int  # the class that it follows most closely
    correlation: float  # with that class


def collinearity(features: np.ndarray) -> list[Collinearity]:
    """For each class that varies in (cell, class) shares or differences, the worst first.

    The shares' fixed sum ties all classes together and does no harm, so it does not count.
    """
    deviation = features.std(0, dtype="f8")
    varying = np.flatnonzero(deviation > 1e-6)
    if len(varying) < 2:
        return []
    correlation = np.corrcoef(features[:, varying], rowvar=False)
    # Filling in the direction of the fixed sum leaves every other direction as it is.
    fixed = deviation[varying] / np.linalg.norm(deviation[varying])
    inverse = np.linalg.inv(correlation + np.outer(fixed, fixed) + 1e-8 * np.eye(len(varying)))
    inflation = (inverse.diagonal() - fixed**2).clip(1, MOST_INFLATION)
    np.fill_diagonal(correlation, 0)
    partners = np.abs(correlation).argmax(1)
    return [
        Collinearity(int(varying[at]), inflation[at], int(varying[partners[at]]), correlation[at, partners[at]])
        for at in np.argsort(-inflation, kind="stable")
    ]
