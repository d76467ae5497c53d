"""The terms of a model as maps on the ground, and what a kernel and any coefficients make of them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Callable, NamedTuple

import numpy as np

from ....algebra import on_idle_cores
from ....rasters.convolution import Mirrored, convolve_separable
from ...sensor import mixing
from ..contrasts import find_outliers, local_mean
from . import tuning
from .features import Features
from .fronts import Front
from .kernel import BLUR, SHIFT, Kernel
from .regression import split

STEPS = ("step", "step curve")  # kinds that a front multiplies
GROUND = ("slope", "curve", "fine curve", "interaction", *STEPS)  # kinds that make a cell's own effect


class Measurement:
    """Maps are (row, column), and mirrored at their edges. Fits with the same kernel share one of these."""

    def __init__(self, features: Features, kernel: Kernel) -> None:
        self.features, self.kernel, instrument = features, kernel, features.instrument
        self._transform = Mirrored(features.shape, sum(kernel.radii))
        self._spectrum = self._transform.kernel_spectrum(kernel.measured)
        self._nudged = list(kernel.nudged())
        self.edges = np.zeros((0, *features.shape), "f4")  # (major class, row, column)
        if instrument.is_sensor and (kernel.parameters[BLUR] > tuning.LEAST_EDGE_BLUR or not instrument.resolves_cells):
            self.edges = _edges(features, kernel)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Through the spill-over and the point-spread function."""
        return self._transform.inverse(self._transform.map_spectrum(values) * self._spectrum)

    def sensed(self, values: np.ndarray) -> np.ndarray:
        """Through the point-spread function, if that is a sensor's."""
        return _point_spread(values, self.kernel) if self.features.instrument.is_sensor else values

    def derivatives(self, ground: np.ndarray, edge_effects: np.ndarray, parameters: np.ndarray) -> list[np.ndarray]:
        """What `ground` explains, then its and the edges' derivatives by some of the kernel's `parameters`."""
        radii = list({self._transform.radius, *(self._transform_for(index).radius for index in parameters)})
        transforms = [Mirrored(ground.shape, radius) for radius in radii]
        spectra = dict(zip(radii, on_idle_cores(lambda each: each.map_spectrum(ground), transforms, ground.size)))

        def derivative(index: int | None) -> np.ndarray:
            if index is None:
                return self._transform.inverse(spectra[self._transform.radius] * self._spectrum)
            transform, (kernel, edges) = self._transform_for(index), self._derivative(index)
            values = transform.inverse(spectra[transform.radius] * kernel)
            return values + np.tensordot(edge_effects, edges, 1) if len(edges) else values

        return on_idle_cores(derivative, [None, *parameters], ground.size)

    def _transform_for(self, index: int) -> Mirrored:
        """A bell without weight has no room in the kernel, but needs it for its derivative."""
        return Mirrored(self.features.shape, sum(self._nudged[index][0].radii))

    def _derivative(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """Of the kernel's spectrum by one parameter, and of the edges if they depend on it."""
        (nudged, start, step), edges = self._nudged[index], self.edges[:0]
        if len(self.edges) and index < SHIFT.stop:
            edges = _edges(self.features, nudged)
            edges -= self.edges
            edges /= step
        return self._transform_for(index).kernel_spectrum((nudged.measured - start.measured) / step), edges


def _point_spread(values: np.ndarray, kernel: Kernel) -> np.ndarray:
    return convolve_separable(values, kernel.point_spread.sum(1), kernel.point_spread.sum(0), "symmetric")


def _edges(features: Features, kernel: Kernel) -> np.ndarray:
    edges = np.empty((features.major, *features.shape), "f4")

    def find(rank: int) -> None:
        sensed = _point_spread(features.dates[:, rank], kernel)
        edges[rank] = features.net(mixing(sensed, features.instrument.edge_steepness))

    on_idle_cores(find, range(features.major), edges[0].size)
    return edges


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
