"""Which parts of a large grid are read for training."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..progress import Progress
from ..rasters.grid import Window
from ..text import tr
from .data import Tile
from .methods.local import tuning
from .reading import Inputs, Maps

MOST_VALUES = 14_000_000  # that are fitted at once: cells times five more than the classes
BLOCK = 128  # cells along a sampled block, without its rim
ENOUGH_BLOCKS = 25
RIMS = (16, 32, 48)  # cells around a block whose land cover counts. With them, it is a multiple of validation's blocks.
TILE = 512  # cells along a side


def is_large(inputs: Inputs, area: Window) -> bool:
    return area.height * area.width > _most_cells(inputs)


def _most_cells(inputs: Inputs) -> int:
    return MOST_VALUES // (len(inputs.cover.legend) + 5)


def _rim(inputs: Inputs) -> int:
    """Twice the reach of the widest spill-over."""
    cells = 2 * tuning.REACHES[-1] * max(tuning.LEAST_STEP / min(inputs.grid.cell_size), 1)
    return next((rim for rim in RIMS if rim >= cells), RIMS[-1])


def sample(inputs: Inputs, area: Window, seed: int, progress: Progress) -> tuple[Maps | None, str]:
    """A mosaic of blocks from all over the area, and what to say about it."""
    blocks: list[Maps] = []
    rim, count = _rim(inputs), 0
    # As many as fit, in a mosaic without empty places.
    most = int(max(_most_cells(inputs) ** 0.5 // (BLOCK + 2 * rim), 4)) ** 2
    for window in evenly_ordered(area, BLOCK, seed):
        progress.update(min(count / (ENOUGH_BLOCKS * BLOCK**2), 1))
        if count >= ENOUGH_BLOCKS * BLOCK**2 or len(blocks) == most:
            note = tr(
                "The grid has {total:,} cells. The model was fitted to {count:,} of them, in {blocks} whole blocks "
                "spread over the area, which the maps in the report show side by side."
            ).format(total=area.height * area.width, count=count, blocks=len(blocks))
            break
        if cells := inputs.read(window, progress, rim):
            known = np.isfinite(cells.temperature).any(-1)
            if np.ptp(cells.predictors.features[known], axis=0).any():  # uniform land teaches nothing
                blocks.append(cells)
                count += int(known.sum())
    else:
        note = tr("The grid is large, so the maps in the report show its blocks with data side by side.")
    if not blocks:
        return None, ""
    return Maps(*(_mosaic(list(maps), 0 if maps[0].dtype.kind == "i" else np.nan) for maps in zip(*blocks))), note


def tiles(inputs: Inputs, area: Window, periods: np.ndarray, multiple: int, progress: Progress) -> Iterator[Tile]:
    """All of `area` that has temperatures, in the `periods` that are true. See `Tiles`."""
    rim = -(-_rim(inputs) // multiple) * multiple
    windows = [window for window in inputs.grid.whole.tiles(TILE, TILE) if min(window.clipped(area)[2:]) > 0]
    for done, window in enumerate(windows):
        progress.update(done / len(windows))
        if cells := inputs.read(window, progress.part(done / len(windows), (done + 1) / len(windows)), rim):
            cells = cells.of_periods(periods)
            yield Tile(window.grown(rim), cells.predictors, cells.by_period, cells.by_date)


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


def _mosaic(blocks: list[np.ndarray], fill: float) -> np.ndarray:
    """Equal (row, column, ...) blocks laid side by side in a near square."""
    across = int(np.ceil(len(blocks) ** 0.5))
    blocks = blocks + [np.full_like(blocks[0], fill)] * (-len(blocks) % across)
    return np.concatenate([np.concatenate(blocks[at : at + across], axis=1) for at in range(0, len(blocks), across)])
