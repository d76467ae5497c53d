"""One site against the land that did not change: a synthetic difference in differences, with placebos in space.

A *contrast* is the site's mean less that of the controls around it. The controls show how a contrast of later years
follows from those of the earlier years and from the land cover. What the site has beyond that is its change. The same
outline, moved onto like land, shows how large that gets where nothing was done.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse, special

from ..climate.temperature_file import SCENE_SPREAD
from ..models.response import INTERVAL_WIDTH
from ..rasters.grid import Window
from .projects import Outline, Works
from .record import SEEN, Record

# Lengths are in footprints of the sensor. benchmarks/evaluation.py measures what these numbers give.
BLUR = 0.6  # the standard deviation of a sensor's blur
SPILLOVER, SPILLOVER_OF_WIDTH = 1.8, 0.5  # no controls lie this near a site, or within this part of its width
RING, FARTHEST = 3, 12  # beyond that, controls count less over about the first, and not at all after the second
SEARCH, SEARCH_OF_WIDTH = 30, 4  # how far from a site its placebos may lie
EVIDENT_CHANGE = 4  # robust standard deviations: land that moved more has changed, whether or not a map shows it
ON_CONTROLS = 0.6  # of a placebo's area, at least
PLACEBOS, FEWEST_PLACEBOS = 200, 5  # the most alike are used; fewer separate ones give no interval
GAIN_ERROR = 0.05  # of the contrast between a site and its placebos, which may not fade and grow as theirs do
DRIFTING = 1.5  # times the trend that 95% of placebos keep within
FEWEST_TREND_YEARS = 4
_CANDIDATES, _SAMPLED_CELLS, _PAIRS = 1500, 200, 4000  # larger samples change no result by a tenth of its interval
_RIDGE = 0.02  # of a predictor's usual variance
_LEAST_SPREAD = 0.01  # °C
_SHOWN_CELLS = 120  # along the side of a site's map


class Reach(NamedTuple):
    """The distances around one site, in cells."""

    footprint: float
    spillover: float
    search: float

    @classmethod
    def of(cls, outline: Outline, footprint: float, least_spillover: float) -> Reach:
        perimeter = np.hypot(*(outline.edges.end - outline.edges.start)).sum()
        width = min(4 * outline.cells / max(perimeter, 1e-9), math.sqrt(outline.cells))
        spillover = max(SPILLOVER * footprint, SPILLOVER_OF_WIDTH * width, least_spillover)
        return cls(footprint, spillover, spillover + max(SEARCH * footprint, SEARCH_OF_WIDTH * width))


class Land(NamedTuple):
    """What is known of the cells of a record."""

    controls: np.ndarray  # (row, column): clear of every site, and of what the maps show to have changed
    shares: np.ndarray  # (row, column, class) before the works, as the sensor blurs them. No classes without maps.


class Course(NamedTuple):
    """Each (year,), in °C above the controls around. NaN in years that do not show the site."""

    years: np.ndarray
    site: np.ndarray
    expected: np.ndarray  # without the works
    half_width: np.ndarray  # that 95% of placebos keep within


class ChangeMap(NamedTuple):
    values: np.ndarray  # (row, column) °C beyond what was expected; NaN where unseen
    controls: np.ndarray  # like it: the land that the site is compared with
    window: Window  # of the record's cells
    step: int  # cells from one value to the next


@dataclass(frozen=True)
class Comparison:
    dt: float  # °C, as the sensor sees it
    half_width: float  # of its 95% interval, by the placebos; NaN if they are too few
    weather: float  # the same for the strength of contrast in the few days that were seen, which all sites share
    drift: float  # °C a year before the works; 0 unless that stands out among the placebos
    drifted: float  # °C of `dt` that would be due to that drift, had it gon as long againe on as long again
    placebos: float  # about how many of them do not overlap
    course: Course
    map: ChangeMap

    @property
    def interval(self) -> tuple[float, float]:
        """It holds the change whether or not a drift went on."""
        half = math.hypot(self.half_width, self.weather)
        return self.dt - half - max(self.drifted, 0), self.dt + half - min(self.drifted, 0)


class Sample(NamedTuple):
    """Some cells that stand for an area."""

    cells: np.ndarray  # (2, cell): rows and columns
    weights: np.ndarray  # (cell,), adding up to 1

    @classmethod
    def of(cls, weights: np.ndarray, most: int = _SAMPLED_CELLS) -> Sample:
        """Spread evenly over `weights` (row, column)."""
        cells = np.flatnonzero(weights)
        chosen = weights.take(cells).astype("f8")
        if len(cells) > most:
            marks = (np.arange(most) + np.random.default_rng(0).random(most)) * chosen.sum() / most
            cells, chosen = np.unique(cells[np.searchsorted(np.cumsum(chosen), marks)], return_counts=True)
        return cls(np.array(np.unravel_index(cells, weights.shape)), chosen / chosen.sum())

    def moved(self, shifts: np.ndarray, usable: np.ndarray) -> tuple[sparse.csr_matrix, np.ndarray]:
        """For `shifts` (2, shift): the matrix (shift, cell) of means weighted by `usable`, and that map's mean."""
        rows, columns = self.cells[:, None] + shifts[..., None]
        inside = (rows >= 0) & (rows < usable.shape[0]) & (columns >= 0) & (columns < usable.shape[1])
        cells = np.where(inside, rows * usable.shape[1] + columns, 0)
        weights = usable.take(cells) * inside * self.weights
        total = weights.sum(1)
        weights = (weights / np.maximum(total, 1e-30)[:, None]).astype("f4")
        pointers = np.arange(len(total) + 1) * len(self.weights)
        return sparse.csr_matrix((weights.ravel(), cells.ravel(), pointers), (len(total), usable.size)), total


def seen_part(outline: Outline, footprint: float) -> float:
    """The part of a change of the whole site that the sensor shows on it. The rest is blurred onto its neighbours."""
    covered = outline.covered(outline.edges.window())
    blurred = ndimage.gaussian_filter(covered, BLUR * footprint, mode="constant")
    return float(np.vdot(covered, blurred) / max(covered.sum(), 1e-9))


def compare(
    record: Record, land: Land, outline: Outline, works: Works, reach: Reach, shows: np.ndarray
) -> Comparison | None:
    """`shows` (scene,) are those that show the site, some before the works and some after. None without controls."""
    window = outline.edges.window().grown(math.ceil(reach.search)).clipped(Window(0, 0, *land.controls.shape))
    before, after = record.years < works.start, record.years > works.end
    weights, maps = record.weights[window.slices], record.maps[window.slices]
    (earlier, later), known = _period_means(maps, weights, before, after)
    site = outline.covered(window) * known
    controls = land.controls[window.slices] & known
    if not (site.any() and controls.any()):
        return None
    controls &= ~_evident_change(later - earlier, controls, reach.footprint)
    shares = land.shares[window.slices]
    # What makes land alike: its temperature before the works, by the spread of that, and its cover.
    kinds = np.dstack([earlier / np.float32(_robust_spread(earlier[controls])), 2 * shares])
    own_kind = np.tensordot(site, kinds, 2) / site.sum()
    likeness = controls / (1 + np.square(kinds - own_kind).sum(-1) / 4) ** 2
    beyond = (ndimage.distance_transform_edt(site == 0) - reach.spillover) / reach.footprint
    around = likeness * (beyond < FARTHEST) / (1 + np.square(beyond / RING)) ** 3
    if not around.any():
        return None

    # Layers are the years' maps, whose gaps take their period's mean, and then the shares.
    layers = np.dstack([np.where(weights > 0, maps, np.where(before, earlier[..., None], later[..., None])), shares])
    layers = layers.reshape(site.size, -1)
    own, ring = Sample.of(site), Sample.of(around, 2 * _SAMPLED_CELLS)
    ring_mean = around.ravel().astype("f4") @ layers / around.sum()
    contrast = site.ravel() @ layers / site.sum() - ring_mean
    placebos, separate = _placebos(own, ring, controls, likeness, kinds, reach, site.sum())
    placebos = placebos @ layers

    year_weights = np.tensordot(site, weights, 2) / site.sum()
    shown = (np.tensordot(site, weights > 0, 2) >= SEEN * site.sum()) & (year_weights > 0)
    gain, gain_error = record.gain(shows & (record.scene_years > works.end))
    gain_error = math.hypot(gain_error, record.gain(shows & (record.scene_years < works.start))[1], GAIN_ERROR)
    gaps, level = _gap_operators(_gram(layers, likeness, reach), year_weights, before)
    gaps *= gain
    change = gaps @ _normalised(year_weights * after)

    def half_width(operators: np.ndarray) -> np.ndarray:
        return _half_width(placebos @ operators, separate)

    # Clouds may have left the site fewer scenes than its placebos have.
    usual = weights[controls].mean(0)
    scarcity = sum(1 / year_weights[each].sum() for each in (before, after))
    scarcity = max(scarcity / sum(1 / usual[each].sum() for each in (before, after)), 1)
    unlike = (contrast - placebos.mean(0)) @ level if len(placebos) else 0
    dt, half = contrast @ change, math.hypot(half_width(change) * scarcity**0.5, INTERVAL_WIDTH * gain_error * unlike)
    weather = INTERVAL_WIDTH * SCENE_SPREAD * abs(dt) / math.sqrt(np.sum(shows & (record.scene_years > works.end)))

    early = shown & before
    history = _history(
        np.vstack([contrast, placebos]) @ gaps[:, early], record.years[early], year_weights[early], separate
    )
    # A drift is taken to go on for no longer than it was seen to.
    by_year = change[: len(record.years)] / gain
    drifted = history.drift * min(record.years @ by_year, np.ptp(record.years[early])) if history.drift else 0
    half = math.hypot(half, INTERVAL_WIDTH * history.unsteadiness * np.linalg.norm(by_year))

    measured = np.where(shown, gain * contrast[: len(by_year)], np.nan)
    course = Course(record.years, measured, measured - contrast @ gaps, half_width(gaps))
    everywhere = np.where(known, (layers @ change.astype("f4") - ring_mean @ change).reshape(site.shape), np.nan)
    change_map = _change_map(everywhere, around > 0, outline.edges.window(), window, reach)
    return Comparison(float(dt), half, float(weather), history.drift, float(drifted), separate, course, change_map)


class _History(NamedTuple):
    """What sets a site's years before the works apart from its placebos'."""

    drift: float = 0  # °C a year
    unsteadiness: float = 0  # the standard deviation in °C of its years about that, beyond theirs


def _history(gaps: np.ndarray, years: np.ndarray, weights: np.ndarray, separate: float) -> _History:
    """`gaps` (place, year) are the site's and then its placebos'."""
    if len(years) < FEWEST_TREND_YEARS or separate < FEWEST_PLACEBOS:
        return _History()
    weights = _normalised(weights)
    times = years - years @ weights
    trends = gaps @ (weights * times) / (weights @ times**2)
    variances = np.square(gaps - (gaps @ weights)[:, None] - np.outer(trends, times)) @ weights
    drifts = abs(trends[0]) > DRIFTING * _half_width(trends[1:], separate)
    excess = max(variances[0] - np.quantile(variances[1:], 0.95), 0) * len(years) / (len(years) - 2)
    return _History(float(trends[0]) if drifts else 0, math.sqrt(excess))


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum()


def _robust_spread(values: np.ndarray) -> float:
    """The standard deviation of normal values with the same median distance from their median."""
    some = values[:: len(values) // _PAIRS + 1]
    return max(1.4826 * float(np.median(np.abs(some - np.median(some)))), _LEAST_SPREAD)


def _period_means(maps: np.ndarray, weights: np.ndarray, *periods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(period, row, column) over the years that each period chooses, and the cells that have them all."""
    chosen = np.array(periods, "f4")
    totals, counts = (np.tensordot(chosen, each, (1, 2)) for each in (maps * weights, weights))
    return totals / np.maximum(counts, np.float32(1e-9)), np.asarray((counts > 0).all(0))


def _evident_change(change: np.ndarray, controls: np.ndarray, footprint: float) -> np.ndarray:
    """The cells in and beside patches whose `change` stands out from that of the controls around them."""
    total, count = (
        ndimage.uniform_filter(each.astype("f4"), round(2 * FARTHEST * footprint) | 1)
        for each in (change * controls, controls)
    )
    contrast = (change - total / np.maximum(count, 1e-6)) * controls
    evident = np.abs(contrast) > EVIDENT_CHANGE * _robust_spread(contrast[controls])
    return ndimage.maximum_filter(evident, 2 * round(footprint) + 1)


def _placebos(
    site: Sample, ring: Sample, controls: np.ndarray, likeness: np.ndarray, kinds: np.ndarray, reach: Reach, area: float
) -> tuple[sparse.csr_matrix, float]:
    """The matrix (placebo, cell) of their contrasts, and about how many of them do not overlap."""
    first, last = -site.cells.min(1), controls.shape - site.cells.max(1)
    spacing = max(math.sqrt(np.prod(last - first) / _CANDIDATES), 1)
    shifts = np.reshape(np.meshgrid(*map(np.arange, first, last, (spacing, spacing))), (2, -1)).astype(int)
    means, usable = site.moved(shifts, controls)
    kinds = kinds.reshape(controls.size, -1)
    own_kind = site.weights @ kinds[np.ravel_multi_index(tuple(site.cells), controls.shape)]
    unlike = np.square(means @ kinds - own_kind).sum(1)
    # Large sites have room for few placebos, so they cannot be as choosy.
    patch = area + (2 * reach.footprint) ** 2
    wanted = max(PLACEBOS, round(PLACEBOS * patch / spacing**2 / 4))
    chosen = np.flatnonzero(usable >= ON_CONTROLS)
    chosen = chosen[np.argsort(unlike[chosen], kind="stable")[:wanted]]
    rings, ringed = ring.moved(shifts[:, chosen], likeness)
    means, rings = means[chosen[ringed > 0]], rings[np.flatnonzero(ringed > 0)]
    return means - rings, min(means.shape[0] * spacing**2 / patch, means.shape[0])


def _gram(layers: np.ndarray, likeness: np.ndarray, reach: Reach) -> np.ndarray:
    """(layer, layer): the mean products of the contrasts between like controls, about as far apart as a ring is."""
    random = np.random.default_rng(0)
    first = Sample.of(likeness, _PAIRS)
    distance = reach.spillover + RING * reach.footprint
    second = np.rint(first.cells + random.normal(0, distance, first.cells.shape)).astype(int)
    one, other = (np.ravel_multi_index(tuple(cells), likeness.shape, "clip") for cells in (first.cells, second))
    contrasts, weights = (layers[one] - layers[other]).astype("f8"), first.weights * likeness.take(other)
    return contrasts.T * (weights / max(weights.sum(), 1e-30)) @ contrasts


def _gap_operators(gram: np.ndarray, year_weights: np.ndarray, before: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(layer, year), which turns contrasts into each year's gap from what was expected, and (layer,) for their level.

    The earlier years' weights add up to 1. Free ones would pull a site that is unlike all its controls towards them.
    """
    layers, count = np.eye(len(gram)), len(year_weights)
    level = layers[:, :count] @ _normalised(year_weights * before)
    departures, shares = layers[:, :count] - level[:, None], layers[:, count:]

    def unexplained(targets: np.ndarray, *groups: np.ndarray) -> np.ndarray:
        predictors = np.hstack(groups)
        sizes = [np.full(each.shape[1], np.trace(each.T @ gram @ each) / max(each.shape[1], 1)) for each in groups]
        normal = predictors.T @ gram @ predictors + np.diag(_RIDGE * np.concatenate(sizes) + 1e-6)
        return targets - predictors @ np.linalg.solve(normal, predictors.T @ gram @ targets)

    gaps = unexplained(departures, departures[:, before & (year_weights > 0)], shares)
    # An earlier year would explain itself, and its neighbours would hide a drift.
    gaps[:, before] = unexplained(departures[:, before], shares)
    return gaps, level


def _half_width(placebos: np.ndarray, separate: float) -> np.ndarray:
    """What 95% of `placebos` (placebo, ...) keep within, widened for their few `separate` ones."""
    if separate < FEWEST_PLACEBOS:
        return np.full(placebos.shape[1:], np.nan)
    # Real land has heavier tails than a normal distribution, but few placebos may miss them.
    normal = INTERVAL_WIDTH * np.sqrt(np.square(placebos).mean(0))
    widest = np.maximum(np.maximum(np.quantile(np.abs(placebos), 0.95, axis=0), normal), _LEAST_SPREAD)
    return np.asarray(widest * special.stdtrit(separate - 1, 0.975) / INTERVAL_WIDTH)


def _change_map(values: np.ndarray, controls: np.ndarray, site: Window, window: Window, reach: Reach) -> ChangeMap:
    shown = site.grown(round(reach.spillover + 2 * RING * reach.footprint)).clipped(window)
    step, cells = max(shown.height, shown.width) // _SHOWN_CELLS + 1, shown.within(window).slices
    return ChangeMap(values[cells][::step, ::step].astype("f2"), controls[cells][::step, ::step].copy(), shown, step)
