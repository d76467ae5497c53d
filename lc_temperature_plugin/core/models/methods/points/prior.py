"""What is assumed before any reading: how far influence reaches, and how classes differ."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from ....cover.kinds import kinds_of
from . import tuning


@dataclass(frozen=True)
class Prior:
    """Its parameters (draw, parameter) are standard normal scores of those in `tuning.PRIOR`."""

    reaches: np.ndarray
    names: Sequence[str]  # of the classes

    def weights(self, scores: np.ndarray) -> np.ndarray:
        """(draw, reach): the part of an effect in each bell."""
        near, far, width, odds = self._values(scores)[:4, :, None]
        steps = np.log(self.reaches)
        edges = np.concatenate([[-np.inf], (steps[1:] + steps[:-1]) / 2, [np.inf]])
        humps = [np.diff(special.ndtr((edges - at) / (np.exp(width) + tuning.LEAST_WIDTH))) for at in (near, far)]
        return humps[0] + special.expit(odds) * (humps[1] - humps[0])

    def covariances(self, scores: np.ndarray) -> np.ndarray:
        """(draw, class, class) of the classes' effects, in °C²."""
        ranked, own = np.exp(2 * self._values(scores)[4:, :, None, None])
        warmth, looseness = self._ranking
        return ranked * np.outer(warmth, warmth) + own * np.diag(looseness**2)

    @cached_property
    def root(self) -> np.ndarray:
        """Its product with its transpose is the usual covariance of the effects by (reach, class)."""
        weights = self.weights(np.random.default_rng(0).standard_normal((tuning.PRIOR_DRAWS, len(tuning.PRIOR))))
        usual = self.covariances(np.zeros((1, len(tuning.PRIOR))))[0]
        return np.kron(covariance_root(weights.T @ weights / len(weights)).T, covariance_root(usual).T)

    @cached_property
    def _ranking(self) -> tuple[np.ndarray, np.ndarray]:
        kinds = [sorted(kinds_of(name) & tuning.USUAL_WARMTH.keys()) for name in self.names]
        warmth = [np.mean([tuning.USUAL_WARMTH[kind] for kind in own] or [0]) for own in kinds]
        loose = [not own or "water" in own for own in kinds]
        return np.array(warmth), np.where(loose, tuning.LOOSELY_RANKED, 1)

    @staticmethod
    def _values(scores: np.ndarray) -> np.ndarray:
        return (tuning.PRIOR[:, 0] + tuning.PRIOR[:, 1] * scores.clip(-5, 5)).T


def covariance_root(covariance: np.ndarray) -> np.ndarray:
    """Rows from the largest down, such that root.T @ root is the covariance."""
    variances, directions = np.linalg.eigh(covariance)
    return (directions * np.sqrt(variances.clip(0))).T[::-1]
