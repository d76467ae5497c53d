"""Fitted estimators as plain arrays, which numpy evaluates as scikit-learn does."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Union

import numpy as np

MOST_TREES = 10_000
MOST_DEPTH = 5_000
MOST_SUPPORT_VECTORS = 500_000
LARGEST_VALUE = 1e30  # sums of such values cannot overflow
KERNELS = ("rbf", "poly", "sigmoid")
_WALKS = 32_768  # walks down a tree that are taken together: few enough to stay in the processor's cache
_STEPS = 6  # taken before finished walks are set aside


def checked(arrays: Mapping[str, np.ndarray], name: str, kind: str, *shape: int | None) -> np.ndarray:
    """A stored array of whole (`kind` "i") or finite real ("f") numbers; None in `shape` is any length."""
    array = np.asarray(arrays[name])
    fits = array.ndim == len(shape) and all(size in (None, found) for size, found in zip(shape, array.shape))
    if not fits or array.dtype.kind != kind or array.dtype == "f2" or not np.all(np.abs(array) <= LARGEST_VALUE):
        raise ValueError(f"{name} has the wrong shape, type or values")
    return array


@dataclass(frozen=True)
class Trees:
    """The sum of regression trees. A link is a split's index or, if negative, the complement (~) of a leaf's."""

    roots: np.ndarray  # (tree,) links
    feature: np.ndarray  # (split,)
    threshold: np.ndarray  # (split,) float32
    children: np.ndarray  # (split, 2) links: for values up to the threshold, and above it
    leaves: np.ndarray  # (leaf,)

    def predict(self, features: np.ndarray) -> np.ndarray:
        features = np.ascontiguousarray(features, "f4")
        total = np.zeros(len(features))
        rows = max(1, min(len(features), _WALKS // 8))
        trees = _WALKS // rows
        for row in range(0, len(features), rows):
            for tree in range(0, len(self.roots), trees):
                # Added one tree at a time, so that a cell's value does not depend on its company.
                for values in self._walk(features[row : row + rows], self.roots[tree : tree + trees]):
                    total[row : row + rows] += values
        return total

    @cached_property
    def _nodes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Feature, threshold and flat children of the splits, followed by leaves that lead to themselves."""
        splits, leaves = len(self.feature), len(self.leaves)
        stay = np.repeat(np.arange(splits, splits + leaves), 2)
        return (
            np.pad(self.feature.astype(np.intp), (0, leaves)),
            np.pad(self.threshold, (0, leaves)),
            np.concatenate([self._node(self.children.ravel()), stay]),
        )

    def _node(self, links: np.ndarray) -> np.ndarray:
        links = links.astype(np.intp)
        return np.where(links < 0, len(self.feature) + ~links, links)

    def _walk(self, features: np.ndarray, roots: np.ndarray) -> np.ndarray:
        """The leaf value (tree, row) that each row reaches."""
        feature, threshold, children = self._nodes
        rows, columns = features.shape
        node = np.repeat(self._node(roots), rows)
        start = np.tile(np.arange(rows) * columns, len(roots))
        walk, reached = np.arange(len(node)), np.empty_like(node)
        while len(walk):
            for _ in range(_STEPS):
                above = features.take(feature.take(node) + start) > threshold.take(node)
                node += node
                node += above
                node = children.take(node)
            reached[walk] = node
            going = np.flatnonzero(node < len(self.feature))
            node, start, walk = node.take(going), start.take(going), walk.take(going)
        return self.leaves.take(reached - len(self.feature)).reshape(len(roots), rows)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], classes: int) -> Trees:
        roots, feature = checked(arrays, "roots", "i", None), checked(arrays, "feature", "i", None)
        splits = len(feature)
        threshold, children = checked(arrays, "threshold", "f", splits), checked(arrays, "children", "i", splits, 2)
        leaves = checked(arrays, "leaves", "f", splits + len(roots))
        if not 0 < len(roots) <= MOST_TREES or np.any((feature < 0) | (feature >= classes)):
            raise ValueError("too many trees, or a split on an unknown class")
        # With one link to every node, no walk from a root can come back to a node that it has passed.
        links = np.sort(np.concatenate([roots, children.ravel()]))
        if not np.array_equal(links, np.arange(-len(leaves), splits)):
            raise ValueError("the links do not form trees")
        level = roots
        for _ in range(MOST_DEPTH + 1):
            level = children[level[level >= 0]].ravel()
            if not len(level):
                return cls(roots, feature, threshold, children, leaves)
        raise ValueError("a tree is too deep")


@dataclass(frozen=True)
class Coefficients:
    """A weighted sum of the features."""

    weights: np.ndarray  # (class,)

    def predict(self, features: np.ndarray) -> np.ndarray:
        return features @ self.weights

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], classes: int) -> Coefficients:
        return cls(checked(arrays, "weights", "f", classes))


@dataclass(frozen=True)
class SupportVectors:
    """A weighted sum of kernels around the support vectors."""

    vectors: np.ndarray  # (vector, class)
    duals: np.ndarray  # (vector,)
    kernel: np.ndarray  # the index in KERNELS, and the degree
    kernel_terms: np.ndarray  # scikit-learn's gamma and coef0

    def predict(self, features: np.ndarray) -> np.ndarray:
        kernel, degree, (gamma, constant) = KERNELS[self.kernel[0]], int(self.kernel[1]), self.kernel_terms
        features = features.astype("f8")
        lengths = gamma * (self.vectors**2).sum(1)
        total = np.empty(len(features))
        step = 1 + 200_000 // max(len(self.vectors), 1)
        for start in range(0, len(features), step):
            rows = features[start : start + step]
            if kernel == "rbf":
                similarity = (2 * gamma * rows) @ self.vectors.T
                similarity -= lengths
                similarity -= gamma * (rows**2).sum(1, keepdims=True)
                np.exp(similarity, out=similarity)
            else:
                products = (gamma * rows) @ self.vectors.T + constant
                similarity = products**degree if kernel == "poly" else np.tanh(products)
            total[start : start + step] = similarity @ self.duals
        return total

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], classes: int) -> SupportVectors:
        vectors, kernel = checked(arrays, "vectors", "f", None, classes), checked(arrays, "kernel", "i", 2)
        terms = checked(arrays, "kernel_terms", "f", 2)
        known = 0 <= kernel[0] < len(KERNELS) and 0 <= kernel[1] <= 10 and terms[0] >= 0
        if not known or len(vectors) > MOST_SUPPORT_VECTORS:
            raise ValueError("an unknown kernel, or too many support vectors")
        return cls(vectors, checked(arrays, "duals", "f", len(vectors)), kernel, terms)


Core = Union[Trees, Coefficients, SupportVectors]


@dataclass(frozen=True)
class FittedEstimator:
    """An estimator's prediction, up to a constant that no effect depends on."""

    core: Core
    order: np.ndarray  # (feature,): the class of each of the estimator's features
    scaling: np.ndarray  # (2, feature): what is subtracted from each, and what it is then divided by

    def predict(self, features: np.ndarray) -> np.ndarray:
        """One value for each row of (cell, class) shares, or differences in shares."""
        if isinstance(self.core, Trees):
            features = features.astype("f4")
        features = features[:, self.order]
        # In place, which rounds as scikit-learn's scaler does.
        features -= self.scaling[0]
        features /= self.scaling[1]
        return self.core.predict(features)

    def arrays(self) -> dict[str, np.ndarray]:
        core = {field.name: getattr(self.core, field.name) for field in fields(self.core)}
        return {"order": self.order, "scaling": self.scaling, **core}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], classes: int) -> FittedEstimator:
        order, scaling = checked(arrays, "order", "i", classes), checked(arrays, "scaling", "f", 2, classes)
        if not np.array_equal(np.sort(order), np.arange(classes)) or np.any(scaling[1] < 1 / LARGEST_VALUE):
            raise ValueError("the features do not match the classes")
        kind: type[Core] = Trees if "roots" in arrays else Coefficients if "weights" in arrays else SupportVectors
        return cls(kind.from_arrays(arrays, classes), order, scaling)
