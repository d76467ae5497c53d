"""The resolution at which a temperature map was measured, which may be far coarser than its pixels."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

LEAST_FACTOR = 1.45  # pixels to a measured cell, below which nothing is gained by coarsening
LEAST_CYCLES = 6  # measured cells along an axis, to recognise them
# Bending over one step as a part of that over two: 1 for independent pixels, 1/16 for a smooth field.
INTERPOLATED, BLURRED, SHARP = 0.4, 0.14, 0.22
MOST_BETWEEN = 0.1  # cubic interpolation gives up to 0.085, and Landsat's own detail over 0.11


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
