"""Finding fronts in a fitted model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Callable

import numpy as np
from scipy import ndimage

from . import tuning
from .design import Design
from .features import Features
from .fronts import Front, FrontData, first_guesses, locate


def propose_front(design: Design, coefficients: np.ndarray) -> Front | None:
    """A front in place of one of the main ways in which effects vary smoothly, if one fits about as well."""
    patterns, basis = design.patches.patterns, design.features.basis
    slopes, whitened = design.by_kind(coefficients)["slope", 0], design.whitened_slopes
    residual = design.residual(coefficients)
    varying = patterns[:, 1:] @ slopes[:, 1:].T
    best, best_lead = None, -tuning.FRONT_HANDICAP
    for mix, pattern in _main_patterns(varying, whitened):
        feature = whitened @ mix.astype("f4")
        weight = (feature**2).sum(1, dtype="f8") + 1e-30
        if np.cov(pattern, aweights=weight, ddof=0) * weight.sum() < tuning.LEAST_VARIATION:
            continue
        # Each patch is one observation of the pattern.
        root = np.sqrt(weight)
        target = (feature * residual).sum(1) / root + root * pattern
        data = FrontData(target[:, None], partial(_weighted, root), patterns, patterns)
        guesses = first_guesses(basis, patterns, pattern, weight)
        fronts = [locate(guess, basis.bands, data, rounds=25) for guess in guesses]
        front = max(fronts, key=lambda front: front.score)
        lead = front.score - (target @ target - ((target - root * pattern) ** 2).sum()) / 2
        abrupt = np.average(np.abs(front.side(patterns)) > 0.9, weights=weight) > tuning.LEAST_ABRUPT
        if abrupt and lead > best_lead:
            best, best_lead = front, lead
    return best


def _weighted(root: np.ndarray, values: np.ndarray) -> np.ndarray:
    return (values * root)[:, None]


def _main_patterns(varying: np.ndarray, whitened: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The mixes of classes whose `varying` slopes (patch, class) explain most, each with its pattern (patch,)."""
    flat = whitened.reshape(-1, whitened.shape[-1])
    values, vectors = np.linalg.eigh((flat.T @ flat).astype("f8"))
    telling = values > 1e-5 * values.max()  # not the mix of all classes, whose shares sum to a constant
    scale, vectors = np.sqrt(values[telling]), vectors[:, telling]
    weight = np.einsum("pck,pck->p", whitened, whitened).astype("f8") + 1e-30
    standard = (varying - np.average(varying, 0, weight)) @ vectors * scale
    strengths, directions = np.linalg.eigh((standard.T * weight) @ standard)
    chosen = [directions[:, -1]]
    if len(strengths) > 1 and strengths[-2] > 0.15 * strengths[-1]:  # two fronts may be blended in these two
        first, second = directions[:, -1], directions[:, -2]
        chosen += [second, (first + second) / 2**0.5, (first - second) / 2**0.5]
    for direction in chosen:
        pattern = standard @ direction
        sign = np.sign(pattern[np.abs(pattern).argmax()])  # an eigenvector's sign is arbitrary
        yield vectors @ (direction / scale) * sign, pattern * sign


def moved_front(
    design: Design, coefficients: np.ndarray, index: int, tidy: Sequence[bool], kept: np.ndarray | float = 1.0
) -> Front:
    """One of the model's fronts placed again cell by cell, given its steps and the spill-over.

    It is placed once for each of `tidy`, which says whether it is first cleared of islands that the data does not show.
    Only the `kept` cells (patch, cell) count.
    """
    front, features = design.form.fronts[index], design.features
    if front.borrowed:
        return front
    step = design.step_map(coefficients, index)

    def observe(side: np.ndarray) -> np.ndarray:
        return design.patches.whiten([side.reshape(step.shape) * step], design.measurement.spread)[..., 0] * kept

    def misfit(side: np.ndarray) -> float:
        return float(((target - observe(side)) ** 2).sum())

    target = design.residual(coefficients).astype("f8") * kept + observe(design.sides[index])
    data = FrontData(target, observe, features.patterns, design.patches.patterns)
    rounds = 10 if step.size < 50_000 else 3
    for tidied in tidy:
        if tidied:  # held near its tidy shape, which makes it no less free
            placed = locate(_tidied(front, features, misfit), None, data, rounds)
            front = replace(placed, prior=front.prior, penalty=front.penalty)
        else:
            front = locate(front, features.basis.bands, data, rounds)
    return front


def _tidied(front: Front, features: Features, misfit: Callable[[np.ndarray], float]) -> Front:
    """The front as a signed distance from its line, so that it cannot flip far from it, where data is thin.

    `misfit` is the χ² of a map of each cell's side.
    """
    first, last = features.basis.box[:2], features.basis.box[2:]
    spacing = int(features.basis.side // 128 + 1)
    lattice = np.mgrid[first[0] : last[0] + 1 : spacing, first[1] : last[1] + 1 : spacing]
    patterns = features.basis.at(*lattice.reshape(2, -1))[:, : len(front.shape)].astype("f8")
    height = (patterns @ front.shape).reshape(lattice.shape[1:])
    positive, side = height > 0, front.side(features.patterns).reshape(features.shape)
    nearest = tuple((at.clip(low, high) - low) // spacing for at, low, high in zip(features.places, first, last))
    for sign in (1, -1):
        labels, count = ndimage.label(sign * height > 0)
        for island in (labels == label for label in range(1, count + 1)):
            small = island.mean() < tuning.LARGEST_ISLAND
            if small and misfit(np.where(island[nearest], -sign, side)) < misfit(side) + tuning.ISLAND_GAIN:
                positive[island] = sign < 0
    if positive.all() or not positive.any() or min(height.shape) < 2:
        return front
    distance = ndimage.distance_transform_edt(positive) - ndimage.distance_transform_edt(~positive)
    steepness = np.median(np.hypot(*np.gradient(height))[np.abs(distance) == 1])
    distance = (distance - np.sign(distance) / 2).ravel()
    weight = 1 / (2 + np.abs(distance))
    shape = np.linalg.lstsq(patterns * weight[:, None], steepness * distance * weight, rcond=1e-4)[0]
    leeway = (steepness * tuning.LEEWAY * features.basis.side / spacing) ** 2 / len(shape)
    return replace(front, shape=shape, prior=np.full(len(shape), leeway))
