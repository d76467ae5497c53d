"""One period's regression problem: the terms as measured and whitened, and their priors."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from . import tuning
from .basis import BANDS, CURVES
from .features import Features
from .regression import Equations, Factor, Posterior, Term, fitted, learn_prior, normal_equations
from .terms import GROUND, Block, Form, Terms
from .whitening import Patches

_KINDS = (*GROUND, "edge", "weather", "level", "covariate")
_VARIANTS = max(tuning.MOST_FRONTS, CURVES)
_MEMBERS = 150  # classes, pairs or covariates in a term, at most


@dataclass
class Priors:
    """What has been learned about the sizes of the coefficients. It carries over from fit to fit."""

    effect_scale: float  # °C
    class_scale: float  # °C: how far a class without evidence may lie from the others
    multipliers: list[np.ndarray] = field(
        default_factory=lambda: [
            np.ones(1 + count)
            for count in (len(_KINDS) * _VARIANTS * BANDS, 2 * len(_KINDS) * _MEMBERS, tuning.MOST_PATTERNS)
        ]
    )

    def copy(self, factor: float = 1) -> Priors:
        return Priors(
            factor * self.effect_scale, factor * self.class_scale, [values.copy() for values in self.multipliers]
        )


class Design(Terms):
    """The terms as regressors of one map of temperatures."""

    def __init__(
        self,
        features: Features,
        form: Form,
        patches: Patches,
        temperature: np.ndarray,
        like: Terms | None = None,
    ) -> None:
        """If `like` is a design with these patches, it has this temperature."""
        super().__init__(features, form, like)
        self.patches = patches
        earlier = like if isinstance(like, Design) and like.patches is patches else None
        whitened = dict(zip(map(earlier.identity, earlier.blocks), earlier.terms)) if earlier else {}

        def regressors(block: Block) -> np.ndarray:
            identity = self.identity(block)
            if identity in whitened:
                return whitened[identity].features
            return patches.whiten(block.maps, self.measuring(block))

        self.target: np.ndarray = (
            earlier.target if earlier else patches.whiten(temperature[None], np.nan_to_num)[..., 0]
        )
        self.terms: list[Term] = [Term(regressors(block), block.patterns) for block in self.blocks]
        unchanged = earlier and list(map(self._key, self.blocks)) == list(map(earlier._key, earlier.blocks))
        self.equations: Equations = (
            earlier.equations if earlier and unchanged else normal_equations(self.terms, self.target, patches.patterns)
        )

    def _key(self, block: Block) -> Hashable:
        return self.identity(block), block.patterns

    def solve(self, priors: Priors, rounds: int, equations: Equations | None = None) -> Posterior:
        """Fit, and update `priors` with what the fit shows."""
        variances, groups = [], []
        for block in self.blocks:
            member, pattern = np.indices((len(block.maps), block.patterns)).reshape(2, -1)
            band, kind = self.features.basis.bands[pattern], _KINDS.index(block.kind)
            size = np.where(band > 0, tuning.VARIATION * tuning.VARIATION_DECAY ** (band - 1.0), 1)
            fixed = (band == 0) & (block.kind in ("slope", "level") or block[:2] == ("covariate", 0))
            if block.kind in ("covariate", "level"):
                size *= priors.class_scale * (1 if block.variant else 10)
            else:
                size = np.where(fixed, priors.class_scale, size * tuning.PRIOR_SIZES[block.kind] * priors.effect_scale)
            variances.append(size**2)
            groups.append(~fixed * np.array([
                1 + (kind * _VARIANTS + block.variant) * BANDS + band,
                1 + (2 * kind + (band > 0)) * _MEMBERS + block.first + member,
                pattern * (block.kind == "slope"),
            ]))  # fmt: skip
        factors = [Factor(*pair) for pair in zip(np.concatenate(groups, axis=1), tuning.PRIOR_STRENGTHS)]
        return learn_prior(equations or self.equations, np.concatenate(variances), factors, priors.multipliers, rounds)

    def residual(self, coefficients: np.ndarray) -> np.ndarray:
        """Whitened: (patch, cell)."""
        return self.target - fitted(self.terms, coefficients, self.patches.patterns)

    @cached_property
    def whitened_slopes(self) -> np.ndarray:
        """(patch, cell, class rank)."""
        return np.concatenate(
            [term.features for block, term in zip(self.blocks, self.terms) if block.kind == "slope"], -1
        )
