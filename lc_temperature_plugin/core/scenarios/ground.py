"""A scenario's mean effect over chosen land: another scenario's site, or the land around its own."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse

from ..geometry.edges import inside
from ..progress import Progress
from .overlay import Overlay
from .regions import Patch, find_regions, in_cells
from .summary import Ledger, Sums


class Ground(NamedTuple):
    """Some areas, each as its km² in the same cells of the model."""

    rows: np.ndarray  # (cell,)
    columns: np.ndarray
    km2: np.ndarray  # (area, cell)


def site_ground(overlay: Overlay, faces: np.ndarray | bool = True) -> Ground:
    """One area: the mapped land under the polygons, or that of some `faces` (face,)."""
    pieces, change = overlay.pieces, overlay.change
    km2 = np.bincount(pieces.cell, pieces.area * np.broadcast_to(faces, len(overlay.faces))[pieces.face], len(change))
    return Ground(change.rows[km2 > 0], change.columns[km2 > 0], km2[None, km2 > 0])


def ground_around(overlay: Overlay, faces: np.ndarray, distances: np.ndarray, progress: Progress) -> Ground:
    """For each of `distances` in metres: the land within it of the `faces` (face,), outside all polygons."""
    grid, pieces, change = overlay.model.grid, overlay.pieces, overlay.change
    cell_size = np.array(grid.cell_size)
    side, margin = cell_size.mean(), int(np.ceil(distances.max() / cell_size.min())) + 1
    covered, own = (np.bincount(pieces.cell, pieces.size * each, len(change)) for each in (1, faces[pieces.face]))
    parts = [Ground(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros((len(distances), 0)))]
    for window, cells in progress.watching(find_regions(change, margin, grid.whole)):
        canvas = window.grown(margin)
        cells = cells[inside(change.rows[cells], change.columns[cells], canvas)]
        site, taken = maps = np.zeros((2, canvas.height, canvas.width))
        maps[:, change.rows[cells] - canvas.row, change.columns[cells] - canvas.column] = own[cells], covered[cells]
        if not site.any():
            continue
        apart, nearest = ndimage.distance_transform_edt(site == 0, cell_size, return_indices=True)
        # The site's edge lies as far into its last cell as it covers of that.
        apart -= (site[tuple(nearest)] - 0.5) * side
        at = window.within(canvas).slices
        near = ((distances[:, None, None] - apart[at]) / side + 0.5).clip(0, 1)
        km2 = (near - taken[at]).clip(0) * grid.cell_areas(window)
        rows, columns = np.nonzero(km2.any(0))
        parts.append(Ground(rows + window.row, columns + window.column, km2[:, rows, columns]))
    return Ground(*(np.concatenate(each, -1) for each in zip(*parts)))


def means_over(overlay: Overlay, ground: Ground, periods: range, progress: Progress) -> Ledger:
    """The mean effect in °C on each area, on the ground. Other periods than these stay zero."""
    model, change = overlay.model, overlay.change
    means, areas = Ledger(len(model.periods), len(ground.km2)), np.arange(len(ground.km2))
    total = np.maximum(ground.km2.sum(1, keepdims=True), 1e-300)
    for window, cells in find_regions(change, model.reach, model.grid.whole):
        if not len(here := np.flatnonzero(inside(ground.rows, ground.columns, window))):
            continue
        weights = sparse.csr_matrix(ground.km2[:, here] / total), ground.rows[here], ground.columns[here]
        patch, sums = Patch(model, in_cells(change, cells), window), [np.zeros((1, len(areas)))] * len(model.periods)
        for period in progress.watching(periods):
            sums[period] = patch.sums(patch.cell_effects(period, True, True), period, *weights)
        means.add(Sums(areas, sums))
    return means
