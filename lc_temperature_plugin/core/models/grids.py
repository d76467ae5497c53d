"""The cells that a model is fitted on, which are those that were measured, and those that it answers on."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..climate.layer import TemperatureLayer
from ..rasters.grid import Grid, Window
from ..text import tr
from .data import is_fine_sensor
from .footprint import USUAL_FOOTPRINT
from .sampling import evenly_ordered

LEAST_FACTOR = 1.45  # pixels to a measured cell, below which nothing is gained by coarsening
LEAST_CYCLES = 6  # measured cells along an axis, to recognise them
# Bending over one step as a part of that over two: 1 for independent pixels, 1/16 for a smooth field.
INTERPOLATED, BLURRED, SHARP = 0.4, 0.14, 0.22
MOST_BETWEEN = 0.1  # cubic interpolation gives up to 0.085, and Landsat's own detail over 0.11
PROBE = 768  # pixels along the square in which the resolution is examined
LEAST_SATELLITE_PIXEL = 20.0  # m: temperatures with finer detail were measured from the air
ENOUGH_CELLS = 4000  # a small area is fitted on cells finer than the footprint, to have this many
LEAST_CELL = 10.0  # m: about a crown or a roof, and what airborne scanners resolve
MOST_SUBDIVISION = 10  # cells along a fitted one, which bounds a kernel's size


class Lattice(NamedTuple):
    """Measured cells along one axis, in pixels."""

    size: float = 1.0
    start: float = 0.0  # an edge
    exact: bool = False  # the cells were found, not only their size: their centres hold the measured values


def find_lattice(values: np.ndarray) -> tuple[Lattice, Lattice]:
    """The measured cells down and across a map with NaN gaps."""
    values = values.astype("f8")
    down, across = _copied(values.T), _copied(values)
    if down.size == across.size == 1:
        down, across = _interpolated(values.T), _interpolated(values)
    if min(down.size, across.size) == 1 and max(down.size, across.size) > 3:  # stripes, not cells
        down = across = Lattice()
    # The measured cells may themselves be finer than the sensor's footprint.
    centres = [_centres(lattice, length) for lattice, length in zip((down, across), values.shape)]
    measured = values[np.ix_(*centres)]
    blur = _blur(measured.T), _blur(measured)
    if min(blur) == 1:
        return down, across
    return Lattice(down.size * blur[0], down.start), Lattice(across.size * blur[1], across.start)


def _centres(lattice: Lattice, length: int) -> np.ndarray:
    return np.arange((lattice.start + lattice.size / 2) % lattice.size, length - 1e-6, lattice.size).astype(int)


def _copied(values: np.ndarray) -> Lattice:
    """Along rows: cells that were copied to runs of equal pixels."""
    steps = np.abs(np.diff(values))
    known = np.isfinite(steps)
    if known.sum() < 50:
        return Lattice()
    jumps = known & (steps > 1e-3 * np.quantile(steps[known], 0.99))
    if jumps.sum() < 50 or jumps.sum() > 0.72 * known.sum():
        return Lattice()
    longest = values.shape[1] / LEAST_CYCLES
    if found := _rhythm(np.where(known, jumps, np.nan), 2, longest, strength=0.55):
        return Lattice(found[0], found[1] + 1, True)
    # A tilted lattice, or one under two pixels, shows only in the lengths of the runs.
    rows, edges = np.nonzero(jumps | ~known)
    runs = np.diff(edges)[(np.diff(rows) == 0) & known[rows, edges][1:] & known[rows, edges][:-1]]
    # Coarsely rounded values make runs too, but then most jumps are one rounding step.
    if len(runs) < 50 or np.median(steps[jumps]) < 1.5 * steps[jumps].min():
        return Lattice()
    usual = np.median(runs)
    if np.mean(runs > 1.5 * usual + 1) > 0.05:  # no run is longer than a cell's diagonal
        return Lattice()
    size = float(runs[np.abs(runs - usual) <= 1 + usual / 4].mean())
    return Lattice(size) if LEAST_FACTOR <= size <= longest else Lattice()


def _interpolated(values: np.ndarray) -> Lattice:
    """Along rows: cells between whose centres the pixels were interpolated, so that the map bends most there."""
    if not _roughness(values, 1) < INTERPOLATED:
        return Lattice()
    bends = np.abs(np.diff(values, 2))
    found = _rhythm(np.minimum(bends, np.nanquantile(bends, 0.99)), 2.5, values.shape[1] / LEAST_CYCLES, strength=0.05)
    if not found:
        return Lattice()
    lattice = Lattice(found[0], found[1] + 1.5 - found[0] / 2, True)
    # Reprojection leaves rhythms too, in maps that are full of detail.
    return lattice if _between_centres(values, lattice) < MOST_BETWEEN else Lattice()


def _between_centres(values: np.ndarray, lattice: Lattice) -> float:
    """Along rows: how far pixels lie from a line between their two centres, as a part of how the centres bend."""
    centres = _centres(lattice, values.shape[1])
    inner, measured = np.arange(centres[0], centres[-1]), values[:, centres]
    left = np.searchsorted(centres, inner, "right") - 1
    line = measured[:, left] + np.diff(measured)[:, left] * (inner - centres[left]) / np.diff(centres)[left]
    misses, bends = (np.abs(each[np.isfinite(each)]) for each in (values[:, inner] - line, np.diff(measured, 2)))
    return float(misses.mean() / bends.mean()) if misses.size and bends.any() else np.nan


def _rhythm(signal: np.ndarray, shortest: float, longest: float, strength: float) -> tuple[float, float] | None:
    """The period of a pattern that all rows share, and the index of one of its peaks."""
    counts = np.isfinite(signal).sum(0)
    mean = np.nansum(signal) / max(counts.sum(), 1)
    profile = np.nansum(signal, 0) - mean * counts
    length = 64 * len(profile)
    amplitude, frequency = np.abs(np.fft.rfft(profile, length)), np.fft.rfftfreq(length)
    allowed = (frequency * shortest <= 1) & (frequency * longest >= 1)
    highest = amplitude[allowed].max(initial=0)
    if highest <= max(5 * np.median(amplitude), strength * mean * counts.sum()):
        return None
    # Harmonics can be as strong as the rhythm itself.
    first = np.argmax(allowed & (amplitude > 0.7 * highest))
    period = 1 / frequency[first + amplitude[first : first + 64].argmax()]
    if abs(period - round(period)) * len(profile) / period < 0.1 * period:
        period = float(round(period))
    phase = np.angle(profile @ np.exp(2j * np.pi * np.arange(len(profile)) / period))
    peak = phase / (2 * np.pi) * period
    return float(period), float(np.round(2 * peak) / 2 if period.is_integer() else peak)


def _roughness(values: np.ndarray, lag: int) -> float:
    """Along rows: the bending over `lag` pixels as a part of that over twice as many; NaN if unknown."""
    bending = []
    for step in (lag, 2 * lag):
        squares = (values[:, 2 * step :] - 2 * values[:, step:-step] + values[:, : -2 * step]) ** 2
        squares = squares[np.isfinite(squares)]
        bending.append(np.minimum(squares, np.quantile(squares, 0.99)).mean() if squares.size >= 50 else 0)
    return float(bending[0] / bending[1]) if min(bending) > 0 else np.nan


def _blur(values: np.ndarray) -> float:
    """Along rows: over how many pixels the map holds no detail."""
    if not _roughness(values, 1) < BLURRED:
        return 1
    lag = 2
    while lag * LEAST_CYCLES * 2 < values.shape[1] and _roughness(values, lag) < SHARP:
        lag += max(1, lag // 4)
    return lag


class Grids(NamedTuple):
    fitted: Grid
    model: Grid
    pixel: float | None = None  # metres along the measured pixels
    at_centres: bool = False  # whether the temperature's pixels were made from exactly the fitted cells


def choose_grids(cover: Grid, temperature: TemperatureLayer) -> Grids:
    """A fine sensor's effects are proportional to the shares, so they hold on cells of any size. Others do not."""
    window, values = _probe(temperature, temperature.grid.covering(cover))
    down, across = find_lattice(values)
    measured, exact = _scaled(temperature.grid.part(window), down, across), down.exact and across.exact
    pixel, ratios = min(measured.cell_size), np.divide(measured.cell_size, cover.cell_size)
    if is_fine_sensor(temperature.quantity, pixel):
        cell = _side(cover)
        cells = max(round(_resolution(cover, temperature, _side(measured)) / cell), 1)
        step = min(cells, max(math.ceil(LEAST_CELL / cell - 0.05), math.ceil(cells / MOST_SUBDIVISION)))
        model = cover.coarsened(step)
        return Grids(model.coarsened(round(cells / step)), model, pixel)
    if ratios.max() < LEAST_FACTOR:
        return Grids(cover, cover, pixel)
    if not (measured.parallel_to(cover) and ratios.min() > 1 / LEAST_FACTOR):
        measured, exact = _scaled(cover, *(Lattice(max(ratio, 1)) for ratio in ratios)), False
    grid = _around(measured, cover)
    return Grids(grid, grid, pixel, exact)


def _side(grid: Grid) -> float:
    return math.sqrt(math.prod(grid.cell_size))


def _resolution(cover: Grid, temperature: TemperatureLayer, measured: float) -> float:
    """A fine sensor's, in metres. How smooth its map is depends on the scenes, so its footprint decides."""
    footprint = temperature.footprint or USUAL_FOOTPRINT
    if measured > 2 * footprint:
        return measured
    area = cover.covering(temperature.grid)
    largest = _side(cover) * math.sqrt(area.height * area.width / ENOUGH_CELLS)
    if measured < LEAST_SATELLITE_PIXEL:  # its own pixels may be tilted, and so go unseen
        return max(min(LEAST_CELL, largest), measured)
    return max(min(footprint, largest), _side(temperature.grid))


def _probe(temperature: TemperatureLayer, area: Window) -> tuple[Window, np.ndarray]:
    """A square with many temperatures, and those of its fullest period."""
    best = area, np.full((1, 1), np.nan)
    for tried, square in enumerate(evenly_ordered(area, PROBE, 0)):
        # Moved inside, where it would be a sliver at the edge.
        row, column = (
            min(square.row, area.row + area.height - PROBE),
            min(square.column, area.column + area.width - PROBE),
        )
        window = Window(row, column, PROBE, PROBE).clipped(area)
        values = max(temperature.read(window), key=lambda band: np.isfinite(band).sum())
        best = max(best, (window, values), key=lambda found: np.isfinite(found[1]).sum())
        if np.isfinite(best[1]).sum() * (tried + 1) > 0.75 * PROBE**2:
            break
    return best


def _scaled(grid: Grid, down: Lattice, across: Lattice) -> Grid:
    left, top = grid.to_map(down.start, across.start)
    _, dx, row_dx, _, column_dy, dy = grid.transform
    transform = float(left), dx * across.size, row_dx * down.size, float(top), column_dy * across.size, dy * down.size
    return Grid(transform, math.ceil(grid.height / down.size), math.ceil(grid.width / across.size), grid.wkt)


def _around(lattice: Grid, cover: Grid) -> Grid:
    """The cells of `lattice`, continued without end, that `cover` touches."""
    corners = np.array(lattice.locate(cover, np.array([0, cover.height]), np.array([0, cover.width])))
    first, last = np.floor(corners.min(1) + 0.01).astype(int), np.ceil(corners.max(1) - 0.01).astype(int)
    return lattice.part(Window(*map(int, first), *map(int, np.maximum(last - first, 1))))


def grid_notes(grids: Grids, cover: Grid, temperature: Grid) -> list[str]:
    fitted, model, given = (np.mean(grid.cell_size) for grid in (grids.fitted, grids.model, cover))
    if grids.fitted == cover:
        return (
            []
            if cover.aligns_with(temperature)
            else [tr("The temperatures were averaged onto the cover layer's grid.")]
        )
    if grids.fitted == grids.model:
        note = tr(
            "The temperatures hold no detail finer than about {fitted:,.0f} m, so the model works on cells of that "
            "size, not on the cover layer's {given:,.0f} m."
        )
    else:
        note = tr(
            "The model was fitted on cells of {fitted:,.0f} m, about what the sensor resolves, and answers on cells "
            "of {model:,.0f} m."
        )
    return [note.format(fitted=fitted, model=model, given=given)]
