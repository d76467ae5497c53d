"""One period's model in the making: noise, spill-over, effects and fronts are improved in turn, given the others."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ....progress import Progress
from ..contract import Options
from ..contrasts import find_outliers, local_mean
from .design import MOST_FRONTS, Design, Form, Patches, Priors
from .features import Features
from .front_search import moved_front, propose_front
from .fronts import Front
from .noise import Whitener, estimate_noise
from .regression import Posterior
from .spill import Spill, learn_spill

TILE = 16  # cells
STARTS = ((0.2, 1.5), (0.9, 1.2), (0.9, 2.5))  # spill-overs to start from: the part sent, and its reach
SPREADING_PRICE = 3.0  # the log evidence that a start pays for spreading everything
BORROWED_PRICE = 3.0  # the log evidence that another period's front must bring
FLICKERS = (0.0, 0.01, 0.02, 0.035, 0.06, 0.1, 0.16)  # parts of a cell
FLICKER_GAIN = 12.0  # χ²
FIRST_EFFECT_SCALE, LEAST_EFFECT_SCALE = 0.5, 0.02  # °C


class Trial(NamedTuple):
    design: Design
    solution: Posterior

    @property
    def merit(self) -> float:
        return self.solution.evidence - SPREADING_PRICE * self.design.spill.sent


class Learner:
    design: Design
    solution: Posterior
    patches: Patches
    noise: np.ndarray

    def __init__(
        self, features: Features, temperature: np.ndarray, wild: np.ndarray, folds: np.ndarray, options: Options
    ) -> None:
        self.features, self.wild, self.folds, self.options = features, wild, folds, options
        self.temperature = temperature.astype("f8") - np.nanmedian(temperature.astype("f8"))
        self.priors = Priors(len(features.classes))
        self.spill = Spill.none()
        self.fronts: list[Front] = []
        self.flicker = 0.0

    def explore(self, progress: Progress, scout: Learner | None = None) -> None:
        """Find the noise and the spill-over with rough effects, starting where a `scout` on a part ended."""
        self._use_noise(self.temperature, scout.noise if scout else None)
        # An effect that is all spread hardly shows in its own cell, so one start is not enough.
        starts = [scout.spill] if scout else [Spill.round(*start) for start in STARTS]
        self.design, self.solution = max(map(self.trial, starts), key=lambda trial: trial.merit)
        self.spill = self.design.spill
        for step in range(5):
            progress.update(0.4 + 0.1 * step)
            self._rescale()
            self._learn_noise()
            moved = self._learn_spill()
            if scout and moved < 0.1:
                break
            self.refit(rough=True)
            if moved < 0.1:
                break
        self._rescale()

    def refine(self, offered: list[Front], progress: Progress, thrifty: bool) -> None:
        """Fit the whole model. `offered` are another period's fronts; `thrifty` skips a round that would add little."""
        self._learn_flicker()
        self.refit(final=thrifty, rounds=6)
        progress.update(0.4)
        for front in offered:
            self._add_front(replace(front, price=BORROWED_PRICE, borrowed=True))
        while len(self.fronts) < MOST_FRONTS and self._add_front(propose_front(self.design, self.solution.mean)):
            progress.check()
        progress.update(0.6)
        variance = (self.design.residual(self.solution.mean) ** 2).sum() / self.patches.known.sum()
        if thrifty and not self.fronts and variance > 0.9:
            return
        self._learn_noise()
        self._learn_flicker()
        if self._learn_spill() > 0.1 or self.fronts:
            self.refit()
            self._move_fronts(last=True)
            self._learn_spill()
        progress.update(0.8)
        self.refit(final=True, rounds=0)

    def trial(self, spill: Spill) -> Trial:
        """A rough fit under some spill-over, from fresh priors."""
        design = Design(self.features, self.patches, self.temperature, Form(spill, [], self.flicker, True, False))
        return Trial(design, design.solve(Priors(len(self.features.classes), FIRST_EFFECT_SCALE), rounds=4))

    def refit(self, rough: bool = False, final: bool = False, rounds: int = 2) -> None:
        form = Form(self.spill, self.fronts, self.flicker, rough, final)
        self.design = Design(self.features, self.patches, self.temperature, form)
        self.solution = self.design.solve(self.priors, rounds)

    def residual(self) -> np.ndarray:
        return self._without_other_causes() - self.design.explained(self.solution.mean)

    def tiled(self, residual: np.ndarray, tile: int) -> Patches:
        whitener = Whitener(self.noise, np.isfinite(residual) & ~self.wild, tile, self.options.remove_background)
        whitener.reweigh(np.nan_to_num(residual))
        return Patches(self.features, whitener, self.folds)

    def _without_other_causes(self) -> np.ndarray:
        return self.temperature - self.design.other_causes(self.solution.mean)

    def _rescale(self) -> None:
        """Start the priors afresh, in proportion to the effects found so far."""
        slopes, whitened = self.design.by_kind(self.solution.mean)["slope", 0], self.design.whitened("slope")
        weight = np.sqrt(np.einsum("pck,pck->k", whitened, whitened, dtype="f8")) + 1e-30
        scale = np.sqrt(np.average(((slopes - np.average(slopes, 0, weight)) ** 2).sum(1), weights=weight))
        self.priors = Priors(len(slopes), max(float(scale), LEAST_EFFECT_SCALE))

    def _learn_noise(self) -> None:
        explained = self.design.explained(self.solution.mean)
        residual = self._without_other_causes() - explained
        # Where the effect is large, a misfit is not a wild value.
        self.wild = find_outliers(residual, 0.5 * np.abs(explained - local_mean(explained, np.isfinite(residual))))
        self._use_noise(residual)

    def _use_noise(self, residual: np.ndarray, noise: np.ndarray | None = None) -> None:
        self.noise = estimate_noise(np.where(self.wild, np.nan, residual)) if noise is None else noise
        self.patches = self.tiled(residual, TILE)

    def _learn_spill(self) -> float:
        """Returns the part of the effect that now lands elsewhere."""
        previous = self.spill
        design, mean = self.design, self.solution.mean
        target = np.nan_to_num(self.temperature - design.map_of(mean, "covariate"))
        background = design.background_maps(self.solution.prior)
        self.spill = learn_spill(design.local(mean), target, background, self.patches.whitener, previous)
        return float(np.abs(self.spill.kernel - previous.kernel).sum() / 2)

    def _learn_flicker(self) -> None:
        """Find the size below which the maps' changes leave no trace in the temperature, being errors of the maps."""
        if not self.features.two_dates:
            return
        local = np.stack([self.design.with_flicker(flicker).local(self.solution.mean) for flicker in FLICKERS])
        effects = self.patches.whiten(self.features.spread(local, self.spill.kernel)).reshape(-1, len(FLICKERS))
        target = self.patches.whiten(np.nan_to_num(self._without_other_causes())[None]).ravel().astype("f8")
        explained = (target @ effects) ** 2 / ((effects.astype("f8") ** 2).sum(0) + 1e-30)
        if explained.max() > explained[FLICKERS.index(self.flicker)] + FLICKER_GAIN:
            self.flicker = FLICKERS[explained.argmax()]

    def _add_front(self, front: Front | None) -> bool:
        """Keep a front if the evidence rises with it."""
        if front is None:
            return False
        design, solution, priors, fronts = self.design, self.solution, self.priors, self.fronts
        self.priors, self.fronts = priors.copy(), [*fronts, front]
        if not front.borrowed:
            self.refit(rounds=3)
            self._move_fronts()
        self.refit(final=design.final, rounds=5)
        price = sum(front.price for front in self.fronts) - sum(front.price for front in fronts)
        if self.solution.evidence - price > solution.evidence:
            return True
        self.design, self.solution, self.priors, self.fronts = design, solution, priors, fronts
        return False

    def _move_fronts(self, last: bool = False) -> None:
        self.fronts = [moved_front(self.design, self.solution.mean, index, last) for index in range(len(self.fronts))]
