"""Which parts of a large grid are read for training."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..rasters.grid import Window

MOST_VALUES = 14_000_000  # a grid is used whole up to this many cells times five more than its classes
BLOCK = 128  # cells along a sampled block, a multiple of the validation blocks
RIM = 4  # cells around a block whose land cover counts, but not their temperature
MOST_BLOCKS = 25


def evenly_ordered(area: Window, size: int, seed: int) -> Iterator[Window]:
    """The squares of `area` in an order whose every beginning covers it evenly."""
    down, across = -(-area.height // size), -(-area.width // size)
    rows, columns = np.indices((down, across)).reshape(2, -1)
    random = np.random.default_rng(seed)
    # Taking turns among the quarters of every quarter, each time in a random order.
    rank = np.zeros(len(rows))
    for level in range(1, max(down, across).bit_length() + 1):
        row, column = rows * 2**level // down, columns * 2**level // across
        _, parent = np.unique(row // 2 * 2**level + column // 2, return_inverse=True)
        turns = random.permuted(np.tile(np.arange(4), (parent.max() + 1, 1)), axis=1)
        rank += turns[parent, row % 2 * 2 + column % 2] * 4.0**level
    for index in np.argsort(rank, kind="stable"):
        yield Window(area.row + int(rows[index]) * size, area.column + int(columns[index]) * size, size, size)


def mosaic(blocks: list[np.ndarray], fill: float) -> np.ndarray:
    """Equal (row, column, ...) blocks laid side by side in a near square."""
    across = int(np.ceil(len(blocks) ** 0.5))
    blocks = blocks + [np.full_like(blocks[0], fill)] * (-len(blocks) % across)
    return np.concatenate([np.concatenate(blocks[at : at + across], axis=1) for at in range(0, len(blocks), across)])
