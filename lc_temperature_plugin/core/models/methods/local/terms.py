"""The terms of a model as maps on the ground, and what any coefficients make of them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Callable, NamedTuple

import numpy as np

from ..contrasts import find_outliers, local_mean
from . import tuning
from .features import Features
from .fronts import Front
from .kernel import Kernel
from .measurement import Measurement
from .regression import split

STEPS = ("step", "step curve")  # kinds that a front multiplies
GROUND = ("slope", "curve", "fine curve", "interaction", *STEPS)  # kinds that make a cell's own effect


class Block(NamedTuple):
    """What a term stands for."""

    kind: str
    variant: int  # which curve, front or reach
    maps: np.ndarray  # (map, row, column), on the ground
    patterns: int = 1
    first: int = 0  # the rank of the first map's class


class Form(NamedTuple):
    """All that is fixed while the coefficients are fitted."""

    kernel: Kernel
    fronts: Sequence[Front] = ()
    error_threshold: float = 0.0  # changes in a share that are smaller than about this are classification errors
    rough: bool = False  # only the terms that it takes to find the noise and the kernel
    broad: bool = False  # only the broadest patterns


def real_part(change: np.ndarray, error_threshold: float) -> np.ndarray:
    """How much of each change in a share is taken for real, from 0 to 1."""
    size = np.abs(change / np.float32(error_threshold)).clip(0, 3)
    return 1 - np.exp(-size * size * size)


def _thresholded(features: Features, error_threshold: float) -> list[np.ndarray]:
    """The slopes, curves and interactions, without what is taken for classification errors."""
    if not error_threshold:
        return [features.slopes, features.curves, features.interactions]
    real = real_part(features.slopes, error_threshold)
    pairs = real[features.pairs.reshape(-1, 2)].max(1)
    return [features.slopes * real, features.curves * real[: features.major], features.interactions * pairs]


class Terms:
    def __init__(self, features: Features, form: Form, like: Terms | None = None) -> None:
        """What these have in common with `like`, terms of the same features, is not computed again."""
        self.features, self.form = features, form
        alike = like is not None and like.form.kernel is form.kernel
        self.measurement: Measurement = like.measurement if like and alike else Measurement(features, form.kernel)
        self._thresholded: list[np.ndarray] = (
            like._thresholded
            if like and like.form.error_threshold == form.error_threshold
            else _thresholded(features, form.error_threshold)
        )
        self.sides = [front.side(features.patterns).reshape(features.shape) for front in form.fronts]
        self.blocks = [block for block in self._blocks() if len(block.maps)]

    def _blocks(self) -> list[Block]:
        features, form, few = self.features, self.form, min(tuning.LEAST_PATTERNS, len(self.features.basis))
        (slopes, curves, interactions), major = self._thresholded, features.major
        blocks = [Block("slope", 0, slopes[:major], few if form.rough or form.broad else len(features.basis))]
        blocks += [Block("slope", 0, slopes[major:], few, major)]
        blocks += [Block("curve", 0, maps, 1 if form.rough else few) for maps in curves[:1]]
        if not form.rough:
            blocks += [Block("fine curve", index, maps) for index, maps in enumerate(curves[1:])]
            blocks += [Block("interaction", 0, interactions)]
        for index, side in enumerate(self.sides):
            blocks += [
                Block("step", index, slopes * side),
                *(Block("step curve", index, maps * side) for maps in curves[:1]),
            ]
        blocks += [Block("edge", 0, self.measurement.edges)]
        blocks += [Block("weather", reach, maps) for reach, maps in enumerate(features.weather)]
        blocks += [Block("level", 0, np.ones((1, *features.shape), "f4"))] * (not len(features.weather))
        return blocks + [
            Block("covariate", curve, maps, 1 if curve else few) for curve, maps in enumerate(features.covariates)
        ]

    def measuring(self, block: Block) -> Callable[[np.ndarray], np.ndarray]:
        """What turns each of a block's maps into the map that is measured."""
        if block.kind == "covariate":
            return self.measurement.sensed
        return self.measurement.spread if block.kind in GROUND else np.asarray

    def identity(self, block: Block) -> Hashable:
        """Equal for blocks of the same features whose measured maps are equal."""
        form, kind = self.form, block.kind
        sensed = kind == "edge" or (kind == "covariate" and self.features.instrument.is_sensor)
        return (
            kind,
            form.fronts[block.variant].shape.tobytes() if kind in STEPS else block.variant,
            block.first,
            form.kernel.parameters.tobytes() if sensed or kind in GROUND else None,
            form.error_threshold if kind in GROUND else None,
        )

    def split(self, coefficients: np.ndarray) -> list[np.ndarray]:
        """(..., coefficient) as one (..., map, pattern) array for each block."""
        return split([(len(block.maps), block.patterns) for block in self.blocks], coefficients)

    def by_kind(self, coefficients: np.ndarray) -> Mapping[tuple[str, int], np.ndarray]:
        """(..., coefficient) as (..., class rank or pair, pattern) for each kind and variant."""
        tables: dict[tuple[str, int], np.ndarray] = {}
        for block, values in zip(self.blocks, self.split(coefficients)):
            count = len(self.features.classes) if block.kind == "slope" else len(block.maps)
            table = tables.setdefault(block[:2], np.zeros((*coefficients.shape[:-1], count, block.patterns)))
            table[..., block.first : block.first + len(block.maps), : block.patterns] = values
        return tables

    def only(self, coefficients: np.ndarray, *kinds: str) -> np.ndarray:
        """With zero for the other kinds."""
        return coefficients * np.concatenate(
            [np.full(len(each.maps) * each.patterns, each.kind in kinds) for each in self.blocks]
        )

    def map_of(self, coefficients: np.ndarray, *kinds: str) -> np.ndarray:
        """The °C that terms of some kinds add to each cell, before any kernel."""
        total = np.zeros(self.features.shape, "f4")
        for block, values in zip(self.blocks, self.split(coefficients.astype("f4"))):
            if block.kind in kinds:
                maps = block.maps.reshape(len(values), -1)
                if block.patterns == 1:
                    total += (values[:, 0] @ maps).reshape(total.shape)
                else:
                    varying = values @ self.features.patterns[:, : block.patterns].T
                    total += np.einsum("kn,kn->n", varying, maps).reshape(total.shape)
        return total

    def explained(self, coefficients: np.ndarray) -> np.ndarray:
        """The °C in each cell that are measured because of land cover."""
        return self.measurement.spread(self.map_of(coefficients, *GROUND)) + self.map_of(coefficients, "edge")

    def due_to_covariates(self, coefficients: np.ndarray) -> np.ndarray:
        values = self.map_of(coefficients, "covariate", "level")
        return self.measurement.sensed(values) if self.features.covariates.size else values

    def modelled(self, coefficients: np.ndarray) -> np.ndarray:
        """All but the weather."""
        return self.due_to_covariates(coefficients) + self.explained(coefficients)

    def screened_residual(self, coefficients: np.ndarray, temperature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The residual with the weather, and its outliers. Where the effect is large, a misfit is no outlier."""
        explained = self.explained(coefficients)
        residual = temperature - self.due_to_covariates(coefficients) - explained
        return residual, find_outliers(residual, np.abs(explained - local_mean(explained, np.isfinite(residual))) / 2)

    def step_map(self, coefficients: np.ndarray, front: int) -> np.ndarray:
        """The °C that a front's positive side adds to each cell, before any kernel."""
        tables, features = self.by_kind(coefficients), self.features
        total = np.tensordot(tables["step", front][:, 0], features.slopes, 1)
        return total + sum(np.tensordot(tables["step curve", front][:, 0], maps, 1) for maps in features.curves[:1])
