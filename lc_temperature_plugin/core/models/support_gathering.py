"""Finding what the training data has shown in each period."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import ndimage

from .data import Predictors, TrainingData
from .footprint import blurred, cells_per_footprint, in_fitted_cells
from .support import FARTHEST, LEAST_AMOUNT, LEAST_EVENTS, NeighbourhoodSupport

# One date compares places this far apart: two cells, or far enough for their footprints not to overlap.
LEAST_STEP, STEP_IN_BLURS = 2, 6
# An event counts for less with distance, by a Gaussian of this part of the grid's longer side, or these many cells.
FADING, LEAST_FADING = 1 / 16, 8
NEAR_EVENTS = 0.5  # so weighted, at the edge of the evidence
MOST_KNOTS, MOST_DISTANCES = 48, 2_000_000  # along the grid's longer side, and for all conversions together


def gather_support(data: TrainingData, footprint: np.ndarray) -> list[NeighbourhoodSupport]:
    """Each period's evidence, in the cells that have its temperature. `effect_scale` and `noise` are left at zero.

    `footprint` is a blur in the model's cells.
    """
    neighbourhoods, split = data.predictors.features, data.subdivision
    blur = in_fitted_cells(footprint, split)
    if blur.any():
        mapped = np.isfinite(neighbourhoods[..., :1]).astype("f4")
        neighbourhoods = blurred(np.nan_to_num(neighbourhoods), blur) / np.maximum(blurred(mapped, blur), 1e-6)
    masks = event_masks(data.predictors.shares, data.predictors.change)
    found: dict[bytes, NeighbourhoodSupport] = {}  # periods often have the same gaps
    supports = []
    for measured in np.isfinite(data.observed.temperature):
        key = measured.tobytes()
        if key not in found:
            support = _gather(data, neighbourhoods, measured, blur)
            found[key] = replace(
                support,
                blur=footprint,
                events=support.events * np.where(support.seen, split**2, 1),
                knot_spacing=support.knot_spacing * split,
                event_rate=_event_rate(
                    *(mask.reshape(measured.size, -1).compress(measured.ravel(), axis=0) for mask in masks)
                ),
            )
        supports.append(found[key])
    return supports


def _gather(
    data: TrainingData, neighbourhoods: np.ndarray, measured: np.ndarray, blur: np.ndarray
) -> NeighbourhoodSupport:
    predictors, classes = data.predictors, len(data.legend)
    events, total, squares, largest = np.zeros((4, classes, classes))
    differences, rows, columns = _differences(predictors, _by_class(neighbourhoods), measured, blur)
    per_footprint = max(cells_per_footprint(blur) / np.prod(_stride(blur)), 1)
    rank = round(LEAST_EVENTS * per_footprint)
    side = max(data.grid.height, data.grid.width)
    spacing = -(-side // min(MOST_KNOTS, int(MOST_DISTANCES**0.5 / classes)))
    knots = -(-data.grid.height // spacing), -(-data.grid.width // spacing)
    knot = rows // spacing * knots[1] + columns // spacing
    counts = np.zeros((classes, classes, *knots), "f4")
    for old, shrank, flows in _flows(differences):
        for new in np.flatnonzero(flows.any(1)):
            places = np.flatnonzero(flows[new] > 0)
            amounts = flows[new, places].astype("f8")
            counts[old, new].flat = np.bincount(knot[shrank[places]], minlength=knots[0] * knots[1])
            events[old, new], largest[old, new] = len(amounts), _reached(amounts, rank)
            total[old, new], squares[old, new] = amounts.sum(), amounts @ amounts
    if blur.any():  # whether a conversion gets a number at all goes by single cells
        for old, _, flows in _flows(_differences(predictors, _by_class(predictors.features), measured, 0 * blur)[0]):
            events[old] = [np.count_nonzero(amounts) for amounts in flows]
    counts = (counts + counts.swapaxes(0, 1)) / per_footprint
    if not data.two_dates:  # each cell is compared down and across, and stands for both directions
        events, total, squares = ((table + table.T) / 4 for table in (events, total, squares))
        largest, counts = np.maximum(largest, largest.T), counts / 2
    fading = max(FADING * side, LEAST_FADING) / spacing
    near = ndimage.gaussian_filter(counts, (0, 0, fading, fading), mode="constant", truncate=6) * 2 * np.pi * fading**2
    return NeighbourhoodSupport(
        events=np.ceil(events).astype("i8"),
        event_rate=np.zeros((classes, classes)),
        typical=np.minimum(squares / np.maximum(total, 1e-12), largest).clip(LEAST_AMOUNT) * (events > 0),
        largest=largest,
        largest_change=np.array([_reached(np.abs(values[values != 0]), rank) for values in differences]),
        effect_scale=0.0,
        blur=blur,
        distances=np.round(FARTHEST * NEAR_EVENTS / (NEAR_EVENTS + near)).astype("u1"),
        knot_spacing=spacing,
        noise=0.0,
        untraced=np.zeros((classes, classes)),
    )


def _by_class(features: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.moveaxis(features, -1, 0))


def _reached(amounts: np.ndarray, rank: int) -> float:
    """The amount that `rank` of them reach."""
    return float(np.partition(amounts, -rank)[-rank]) if len(amounts) >= rank else 0.0


def _flows(differences: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """For each class: the places where it shrank, and (class, place) its loss there, shared among the gains."""
    gains = np.maximum(differences, 0)
    gains /= np.maximum(gains.sum(0), 1e-12)
    for old, values in enumerate(differences):
        shrank = np.flatnonzero(values <= -LEAST_AMOUNT)
        flows = -values[shrank] * gains.take(shrank, axis=1)
        yield old, shrank, flows * (flows >= LEAST_AMOUNT)


def _stride(blur: np.ndarray) -> np.ndarray:
    """Blurred maps are smooth enough to be read only this many cells apart."""
    return np.maximum(blur, 1).astype(int)


def _differences(
    predictors: Predictors, features: np.ndarray, measured: np.ndarray, blur: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Differences (class, place) in maps of shares, over time or between nearby places, and their rows and columns."""
    rows, columns, (height, width) = predictors.rows, predictors.columns, measured.shape
    read = np.zeros_like(measured)
    read[:: _stride(blur)[0], :: _stride(blur)[1]] = True
    read &= measured
    if predictors.change is not None:
        return _picked(features, read), rows[read], columns[read]
    parts = []
    for down, right in np.diag(np.maximum(np.ceil(STEP_IN_BLURS * blur), LEAST_STEP).astype(int)):
        here, there = np.s_[: max(height - down, 0), : max(width - right, 0)], np.s_[down:, right:]
        # Blocks that lie side by side in a mosaic may be far apart on the ground.
        apart = (rows[there] - rows[here] == down) & (columns[there] - columns[here] == right)
        both = read[here] & measured[there] & apart
        middle = rows[here][both] + down // 2, columns[here][both] + right // 2
        parts.append((_picked(features[:, there[0], there[1]] - features[:, here[0], here[1]], both), *middle))
    differences, rows, columns = map(np.hstack, zip(*parts))
    return differences, rows, columns


def _picked(maps: np.ndarray, cells: np.ndarray) -> np.ndarray:
    return maps.reshape(len(maps), -1).compress(cells.ravel(), axis=1)


def event_masks(shares: np.ndarray, change: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """(row, column, class): where a class shrank and where it grew or, for one date, twice where it occurs nearby."""
    if change is not None:
        return change < -1e-6, change > 1e-6
    nearby = ndimage.maximum_filter(shares > 1e-6, (3, 3, 1))
    return nearby, nearby


def _event_rate(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    rate = (first.T.astype("f4") @ second.astype("f4")).astype("f8") / max(len(first), 1)
    np.fill_diagonal(rate, 0)
    return rate
