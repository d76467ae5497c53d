"""One period's regression problem: its terms after spreading and whitening, and their priors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...scores import FOLDS
from .basis import CURVES, WAVE_BANDS
from .features import LEAST_PATTERNS, MAJOR_CLASSES, MOST_PATTERNS, Features
from .fronts import Front
from .noise import Whitener
from .regression import Equations, Factor, Posterior, Term, fitted, learn_prior, normal_equations, split
from .spill import OWN, Spill

MOST_PATCHES = 4000
BANDS = len(WAVE_BANDS) + 2

# Before the data speaks: each kind of coefficient's standard deviation, as a part of a typical effect.
_BAND_SIZES = np.array([1, 0.15, *(0.1 * 0.6**band for band in range(BANDS - 2))])
_SIZES = {"slope": 1.0, "bend": 0.15, "wiggle": 0.04, "step": 0.4, "step bend": 0.06, "extra": 0.06}
_KINDS = (*_SIZES, "broad", "level", "covariate")
_BACKGROUND_SIZES = {"broad": 0.1, "level": 10.0}  # °C
MOST_FRONTS = 3
_VARIANTS = max(MOST_FRONTS, CURVES)


@dataclass(frozen=True)
class Part:
    """What a term stands for."""

    kind: str
    variant: int  # which wiggle, front or covariate curve
    members: np.ndarray  # ranks of its classes, or numbers of its covariates
    patterns: int = 1


@dataclass
class Priors:
    """What has been learned about the sizes of the coefficients. It carries over from fit to fit."""

    classes: int
    effect_scale: float = 1.0  # °C
    multipliers: list[np.ndarray] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not self.multipliers:
            counts = (len(_KINDS) * _VARIANTS * BANDS, 2 * len(_KINDS) * self.classes, MOST_PATTERNS)
            self.multipliers = [np.ones(1 + count) for count in counts]

    def copy(self) -> Priors:
        return Priors(self.classes, self.effect_scale, [values.copy() for values in self.multipliers])


class Patches:
    """Squares within the whitener's tiles, small enough for the patterns to be constant in each."""

    def __init__(self, features: Features, whitener: Whitener, folds: np.ndarray) -> None:
        self.whitener = whitener
        self.size = 2
        while self.size < whitener.size and whitener.known.size > MOST_PATCHES * self.size**2:
            self.size *= 2
        known = self.cut(whitener.known)
        fold = self.cut(whitener.tiled(folds[None])[0])[:, 0]
        # In order of their folds, so that a fold is a slice.
        self._order = np.flatnonzero(known.any(1))[np.argsort(fold[known.any(1)], kind="stable")]
        self.known = known[self._order]
        edges = np.searchsorted(fold[self._order], np.arange(FOLDS + 1))
        self.folds = [slice(start, end) for start, end in zip(edges, edges[1:])]
        corners = whitener.tiled(np.indices(folds.shape))
        # (2, patch): each patch's row and column, counted in patches
        self.positions = np.stack([self.cut(axis)[self._order, 0] // self.size for axis in corners])
        places = [self.cut(position)[self._order] * self.known for position in whitener.tiled(features.places)]
        self.patterns = features.basis.at(*(position.sum(1) / self.known.sum(1) for position in places))

    def cut(self, tiled: np.ndarray) -> np.ndarray:
        """(tile, cell) as (patch, cell)."""
        across = self.whitener.size // self.size
        return tiled.reshape(-1, across, self.size, across, self.size).swapaxes(2, 3).reshape(-1, self.size**2)

    def whiten(self, maps: np.ndarray) -> np.ndarray:
        """(map, row, column) whitened, as (patch, cell, map)."""
        whitened = self.whitener(maps).reshape(len(maps), -1, self.size**2)
        for values in whitened:
            values[: len(self._order)] = self.cut(values)[self._order]
        return np.moveaxis(whitened[:, : len(self._order)], 0, -1)


@dataclass(frozen=True)
class Form:
    """All that is fixed while the coefficients are fitted."""

    spill: Spill
    fronts: Sequence[Front]
    flicker: float  # changes in a share that are smaller than about this count as errors of the maps
    rough: bool  # only the terms that it takes to get a first look at the noise and the spill-over
    final: bool  # each class may spread more or less than the others, and the folds are kept apart


class Design:
    """A model's terms."""

    def __init__(self, features: Features, patches: Patches, temperature: np.ndarray, form: Form) -> None:
        self.features, self.patches, self.spill, self.fronts = features, patches, form.spill, form.fronts
        self.final, self._believed = form.final, self._believed_part(form.flicker)
        self.sides = [front.side(features.patterns).reshape(features.shape) for front in form.fronts]
        self.parts = self._parts(form.rough, form.final)
        self.target = patches.whiten(np.nan_to_num(temperature)[None])[..., 0]
        self.terms = [Term(patches.whiten(self._maps(part)), part.patterns) for part in self.parts]

    def _believed_part(self, flicker: float) -> np.ndarray | None:
        if not flicker:
            return None
        size = np.abs(self.features.maps[0] / np.float32(flicker)).clip(0, 3)
        return 1 - np.exp(-size * size * size)

    def step_map(self, coefficients: np.ndarray, front: int) -> np.ndarray:
        """The °C that a front's positive side adds to each cell, before spreading."""
        other = copy(self)
        other.sides = [np.ones_like(side) for side in self.sides]
        return other.map_of(coefficients, "step", "step bend", variant=front)

    def with_flicker(self, flicker: float) -> Design:
        """For drawing maps under another flicker; the whitened terms stay as they are."""
        other = copy(self)
        other._believed = self._believed_part(flicker)
        return other

    def _parts(self, rough: bool, extras: bool) -> list[Part]:
        everyone = np.arange(len(self.features.classes))
        major, minor = everyone[:MAJOR_CLASSES], everyone[MAJOR_CLASSES:]
        covariates = np.arange(len(self.features.covariates))
        if rough:
            parts = [Part("slope", 0, everyone, LEAST_PATTERNS)]
        else:
            parts = [Part("slope", 0, major, len(self.features.basis)), Part("slope", 0, minor, LEAST_PATTERNS)]
            parts += [Part("bend", 0, major, LEAST_PATTERNS), Part("bend", 0, minor)]
            parts += [Part("wiggle", curve, major) for curve in range(2, CURVES)]
        for front in range(len(self.fronts)):
            parts += [Part("step", front, everyone), Part("step bend", front, major)]
        parts += [Part("extra", 0, major)] * extras
        parts += [Part("broad", reach, major) for reach in range(len(self.features.broad))]
        parts += [Part("level", 0, everyone[:1])] * (not len(self.features.broad))  # the background is kept
        parts += [Part("covariate", curve, covariates, 1 if curve else LEAST_PATTERNS) for curve in range(CURVES)]
        return [part for part in parts if len(part.members)]

    def _unspread(self, part: Part) -> np.ndarray:
        if part.kind == "covariate":
            return self.features.covariates[:, part.variant]
        if part.kind == "level":
            return np.ones((1, *self.features.shape), "f4")
        if part.kind == "broad":
            return self.features.broad[part.variant]
        curve = {"bend": 1, "step bend": 1, "wiggle": part.variant}.get(part.kind, 0)
        members = slice(part.members[0], part.members[-1] + 1)
        maps = self.features.maps[curve, members]
        maps = maps if self._believed is None else maps * self._believed[members]
        return maps * self.sides[part.variant] if part.kind.startswith("step") else maps

    def _maps(self, part: Part) -> np.ndarray:
        maps = self._unspread(part)
        if part.kind == "extra":
            return self.features.spread(maps, self.spill.spread - OWN)
        return maps if part.kind not in _SIZES or not self.spill.sent else self.features.spread(maps, self.spill.kernel)

    @cached_property
    def fold_equations(self) -> list[Equations]:
        return [self._equations(fold) for fold in self.patches.folds]

    @cached_property
    def equations(self) -> Equations:
        if not self.final:
            return self._equations(slice(None))
        grams, moments, squares = zip(*self.fold_equations)
        return Equations(sum(grams[1:], grams[0]), sum(moments[1:], moments[0]), sum(squares))

    def _equations(self, patches: slice) -> Equations:
        terms = [Term(term.features[patches], term.patterns) for term in self.terms]
        return normal_equations(terms, self.target[patches], self.patches.patterns[patches])

    def solve(self, priors: Priors, rounds: int, equations: Equations | None = None) -> Posterior:
        """Fit, and update `priors` with what the fit shows."""
        base, groups = [], []
        for part in self.parts:
            member, pattern = (axis.ravel() for axis in np.meshgrid(part.members, range(part.patterns), indexing="ij"))
            band, kind = self.features.basis.bands[pattern], _KINDS.index(part.kind)
            size = _BAND_SIZES[band] * _SIZES.get(part.kind, 0) * priors.effect_scale
            if part.kind == "slope":
                size[band == 0] = 1
            elif part.kind in _BACKGROUND_SIZES:
                size[:] = _BACKGROUND_SIZES[part.kind]
            elif part.kind == "covariate":
                size = _BAND_SIZES[band] * (1 if part.variant else 10)
            base.append(size**2)
            groups.append([
                1 + (kind * _VARIANTS + part.variant) * BANDS + band,
                (1 + (2 * kind + (band > 0)) * priors.classes + member) * (part.kind != "covariate"),
                pattern * (part.kind == "slope"),
            ])  # fmt: skip
        factors = [Factor(group, strength) for group, strength in zip(np.concatenate(groups, axis=1), (0.5, 3, 3))]
        return learn_prior(equations or self.equations, np.concatenate(base), factors, priors.multipliers, rounds)

    def residual(self, coefficients: np.ndarray) -> np.ndarray:
        """Whitened: (patch, cell)."""
        return self.target - fitted(self.terms, coefficients, self.patches.patterns)

    def by_kind(self, coefficients: np.ndarray) -> Mapping[tuple[str, int], np.ndarray]:
        """(..., coefficient) as (..., class rank, pattern) for each kind and variant of land-cover term."""
        tables: dict[tuple[str, int], np.ndarray] = {}
        for part, values in zip(self.parts, split(self.terms, coefficients)):
            if part.kind in _SIZES:
                shape = (*coefficients.shape[:-1], len(self.features.classes), part.patterns)
                table = tables.setdefault((part.kind, part.variant), np.zeros(shape))
                table[..., part.members, : part.patterns] = values
        return tables

    def map_of(self, coefficients: np.ndarray, *kinds: str, variant: int | None = None) -> np.ndarray:
        """The °C that terms of some kinds add to each cell, before spreading."""
        total = np.zeros(self.features.shape, "f4")
        for part, values in zip(self.parts, split(self.terms, coefficients.astype("f4"))):
            if part.kind in kinds and variant in (None, part.variant):
                maps = self._unspread(part).reshape(len(values), -1)
                if part.patterns == 1:
                    total += (values[:, 0] @ maps).reshape(total.shape)
                else:
                    varying = values @ self.features.patterns[:, : part.patterns].T
                    total += np.einsum("kn,kn->n", varying, maps).reshape(total.shape)
        return total

    def other_causes(self, coefficients: np.ndarray) -> np.ndarray:
        """The °C in each cell that are due to covariates, or to weather that coincides with land cover."""
        return self.map_of(coefficients, "covariate", *_BACKGROUND_SIZES)

    def background_maps(self, prior: np.ndarray) -> np.ndarray:
        """The background's terms (map, row, column), scaled to have coefficients of prior variance 1."""
        parts = zip(self.parts, split(self.terms, np.sqrt(prior).astype("f4")))
        return np.concatenate(
            [self._unspread(part) * sizes[..., None] for part, sizes in parts if part.kind in _BACKGROUND_SIZES]
        )

    def local(self, coefficients: np.ndarray) -> np.ndarray:
        """Each cell's own effect, before spreading."""
        return self.map_of(coefficients, "slope", "bend", "wiggle", "step", "step bend")

    def explained(self, coefficients: np.ndarray) -> np.ndarray:
        """The °C in each cell that are due to land cover."""
        effect = self.features.spread(self.local(coefficients), self.spill.kernel)
        if self.final:
            effect += self.features.spread(self.map_of(coefficients, "extra"), self.spill.spread - OWN)
        return effect

    def whitened(self, kind: str) -> np.ndarray:
        """The features (patch, cell, class rank) of one kind."""
        return np.concatenate([term.features for part, term in zip(self.parts, self.terms) if part.kind == kind], -1)
