"""How often each change occurs in a region of a cover layer, and a sample of the region's cells."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..cover.layer import CoverLayer, cover_on
from ..geometry.edges import Edges, centres_inside
from ..geometry.shapes import edges_on, valid_shapes
from ..models.model import Model
from ..models.support_gathering import event_masks
from ..progress import Progress
from ..scenarios.polygons import Scenario
from .marginal_effects import Cells

SAMPLE = 250_000  # cells
TILE = 256


@dataclass(frozen=True)
class Occurrence:
    """Classes are the model's."""

    count: int  # cells with land cover
    events: np.ndarray  # (from, to): cells in which one shrank and the other grew, or both occur nearby
    cells: Cells  # the sample, at the only or the earlier date
    features: np.ndarray  # (cell, class): its differences in shares for two dates, its shares for one


def find_occurrence(
    model: Model, cover: CoverLayer, merging: np.ndarray, region: Scenario | None, progress: Progress
) -> Occurrence:
    """Of the model's cells whose centre lies in the region. `merging` comes from `merging_matrix`."""
    classes, window = len(model.legend), model.grid.covering(cover.grid)
    outline = Edges.of_window(window)
    if region:
        shapes = valid_shapes(region.polygons, region.wkt, model.grid, progress.unreported)
        outline = edges_on(shapes.geometries, shapes.wkt, model.grid, progress)
    window = window.clipped(outline.window())
    generator, chance = np.random.default_rng(0), SAMPLE / max(window.height * window.width, 1)
    count, events = 0, np.zeros((classes, classes), int)
    parts = [(np.zeros(0, int), np.zeros(0, int), np.zeros((0, classes), "f4"), np.zeros((0, classes), "f4"))]
    for tile in progress.each(list(window.tiles(TILE, TILE))):
        inner = tile.within(tile.grown(1)).slices
        shares, change, _ = cover_on(cover, model.grid.part(tile.grown(1)))
        shares, change = shares @ merging[:, :-1], None if change is None else change @ merging[:, :-1]
        inside = (shares[inner].sum(-1) > 0.5) & centres_inside(outline, tile)  # mostly in the model's classes
        first, second = (mask[inner][inside].astype("f4") for mask in event_masks(shares, change))
        count, events = count + len(first), events + (first.T @ second).astype(int)
        kept = inside & (generator.random(inside.shape) < chance)
        features = shares if change is None else change
        rows, columns = np.nonzero(kept)
        parts.append((rows + tile.row, columns + tile.column, shares[inner][kept], features[inner][kept]))
    np.fill_diagonal(events, 0)
    rows, columns, shares, features = map(np.concatenate, zip(*parts))
    return Occurrence(count, events, Cells(rows, columns, shares), features)
