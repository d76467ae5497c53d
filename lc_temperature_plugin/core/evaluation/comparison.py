"""One site against the land that did not change: a synthetic difference in differences, with placebos in space.

A *contrast* is the site's mean less that of the controls around it. The controls show how a contrast of later years
follows from those of the earlier years and from the land cover. What the site has beyond that is its change. The same
outline, moved onto similar land, shows how large that gets where nothing was done.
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
from .record import Record

# Lengths are in footprints of the sensor. benchmarks/evaluation.py measures what these numbers give.
BLUR = 0.6  # the standard deviation of a sensor's blur
SPILLOVER, SPILLOVER_OF_WIDTH = 1.2, 0.5  # no controls lie this near a site, or within this part of its width
RING, FARTHEST = 3, 12  # beyond that, most of the controls' weight lies within the first, and all within the second
SEARCH, SEARCH_OF_WIDTH = 30, 4  # how far from a site its placebos may lie
EVIDENT_CHANGE = 4  # robust standard deviations: land that moved more has changed, whether or not a map shows it
ON_CONTROLS = 0.6  # of a placebo's area, at least
PLACEBOS, FEWEST_PLACEBOS = 200, 5  # the most alike are used; fewer separate ones give no interval
GAIN_ERROR = 0.05  # of the contrast between a site and its placebos, which may not fade and grow as theirs do
ADJUSTMENT_ERROR = 0.5  # of what is taken off for a sharpness beyond the placebos', since they cannot vouch for it
DRIFTING = 1.25  # times the trend that 95% of placebos keep within
FEWEST_TREND_YEARS = 4
_CANDIDATES, _SAMPLED_CELLS, _PAIRS = 1200, 150, 3000  # far more than there are separate places
_SHARE_SPREADS, _ALIKE = 2, 2  # spreads of temperature that a whole class counts as, and that leave a quarter's weight
_LAG, _SHARPNESS = -2, -1  # among the layers
_RIDGE = 0.02  # of a predictor's usual variance
_LEAST_SPREAD = 0.01  # °C
_SHOWN_WEIGHT = 0.002  # of the heaviest control's: lighter ones are not marked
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
    drifted: float  # °C of `dt` that would be due to that drift, had it gone on as long again
    placebos: float  # about how many of them do not overlap
    covered: float  # the part of the site that was seen before and after the works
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


class _Neighbourhood(NamedTuple):
    """A site and the land around it, as maps (row, column) of a window of the record."""

    window: Window
    known: np.ndarray  # seen before and after the works
    site: np.ndarray  # the part of each such cell that the site covers
    controls: np.ndarray
    kinds: np.ndarray  # (row, column, feature): similar land is near in these
    likeness: np.ndarray  # of each control to the site, up to 1
    ring: np.ndarray  # the weights of the controls around the site
    layers: np.ndarray  # (row, column, layer): the years' maps with gaps filled, the shares, lag and sharpness
    scarcity: float  # the variance that clouds leave in the site's means, over that in the controls'; at least 1

    @classmethod
    def of(cls, record: Record, land: Land, outline: Outline, works: Works, reach: Reach) -> _Neighbourhood | None:
        window = outline.edges.window().grown(math.ceil(reach.search)).clipped(Window(0, 0, *land.controls.shape))
        weights, maps = record.weights[window.slices], record.maps[window.slices]
        # The lag tells water from land, also without maps, and counts as one more share.
        shares = np.dstack([land.shares[window.slices], record.lag[window.slices]])
        periods = np.transpose([record.years < works.start, record.years > works.end]).astype("f4")
        counts = weights @ periods
        means = (maps * weights) @ periods / np.maximum(counts, np.float32(1e-9))
        earlier, known = means[..., 0], np.minimum(counts[..., 0], counts[..., 1]) > 0
        site, controls = outline.covered(window) * known, land.controls[window.slices] & known
        if not (site.any() and controls.any()):
            return None
        controls &= ~_evident_change(means[..., 1] - earlier, controls, reach.footprint)
        kinds = np.dstack(
            [earlier / np.float32(_robust_spread(earlier[controls])), shares * np.float32(_SHARE_SPREADS)]
        )
        apart = kinds - _mean(site, kinds).astype("f4")
        likeness = controls / np.square(1 + np.einsum("rcf,rcf->rc", apart, apart) / np.float32(_ALIKE**2))
        near = outline.edges.window().grown(math.ceil(reach.spillover + FARTHEST * reach.footprint)).clipped(window)
        cells, ring = near.within(window).slices, np.zeros_like(likeness)
        beyond = (ndimage.distance_transform_edt(site[cells] == 0) - reach.spillover) / reach.footprint
        ring[cells] = likeness[cells] * (beyond < FARTHEST) / (1 + np.square(beyond)) ** 2
        if not ring.any():
            return None
        layers = np.dstack([maps, shares, _sharpness(earlier, counts[..., 0] > 0, reach.footprint)])
        np.copyto(layers[..., : len(periods)], means @ np.array([periods[:, 0], 1 - periods[:, 0]]), where=weights == 0)
        scarcity = np.sum(1 / _mean(site, counts)) / np.sum(1 / _mean(ring, counts))
        return cls(window, known, site, controls, kinds, likeness, ring, layers, max(float(scarcity), 1))


def _sharpness(values: np.ndarray, known: np.ndarray, footprint: float) -> np.ndarray:
    """What a coarser sensor would lose of a map. Landsat's resolve from 60 to 120 m, which would pass for a change."""
    total, count = (
        ndimage.uniform_filter(each.astype("f4"), round(footprint) // 2 * 2 + 3) for each in (values * known, known)
    )
    return np.asarray((values - total / np.maximum(count, np.float32(1e-6))) * known)


def _mean(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(layer,) of `values` (row, column, layer), with `weights` (row, column) that are mostly zero."""
    cells = np.nonzero(weights)
    return np.asarray(_normalised(weights[cells].astype("f8")) @ values[cells])


def compare(
    record: Record, land: Land, outline: Outline, works: Works, reach: Reach, shows: np.ndarray
) -> Comparison | None:
    """`shows` (scene,) are those that show the site, some before the works and some after. None without controls."""
    if not (place := _Neighbourhood.of(record, land, outline, works, reach)):
        return None
    years, weights = record.years, record.weights[place.window.slices]
    ring_mean = _mean(place.ring, place.layers)
    contrast = _mean(place.site, place.layers) - ring_mean
    placebos, separate = _placebos(place, reach)
    year_weights, before, after = _mean(place.site, weights), years < works.start, years > works.end
    shown = np.isin(years, record.scene_years[shows]) & (year_weights > 0)

    # The change is that on the days after the works, whose contrasts may be stronger than the earlier ones.
    later_scenes = shows & (record.scene_years > works.end)
    gain, gain_error = record.gain(later_scenes)
    gain_error = math.hypot(gain_error, record.gain(shows & (record.scene_years < works.start))[1], GAIN_ERROR)
    unlike = _beyond(contrast, placebos)
    # No control may lag as the site does, as around a lone pond. But it is known what a lag does to each year.
    lagging = np.zeros(len(contrast))
    lagging[: len(years)], lagging[_LAG] = record.lagging(shows), record.lag_shown
    lagging *= np.clip(unlike[_LAG] / max(record.lag_shown, 1e-6), -1, 1)
    gaps, level = _gap_operators(_gram(place, reach) + np.outer(lagging, lagging), year_weights, before)
    gaps *= gain
    change = gaps @ _normalised(year_weights * after)
    dt, by_year = float(contrast @ change), change[: len(years)] / gain

    early = shown & before
    history = _history(np.vstack([contrast, placebos]) @ gaps[:, early], years[early], year_weights[early], separate)
    own_errors = math.hypot(
        gain_error * ((contrast - placebos.mean(0)) @ level if len(placebos) else 0),
        history.unsteadiness * np.linalg.norm(by_year),
        lagging @ change,
        ADJUSTMENT_ERROR * unlike[_SHARPNESS] * change[_SHARPNESS],
    )
    half = math.hypot(_half_width(placebos @ change, separate) * place.scarcity**0.5, INTERVAL_WIDTH * own_errors)
    weather = INTERVAL_WIDTH * SCENE_SPREAD * abs(dt / gain) / math.sqrt(later_scenes.sum())
    # A drift is taken to go on for no longer than it was seen to.
    drifted = history.drift * float(min(years @ by_year, np.ptp(years[early]))) if history.drift else 0

    measured = np.where(shown, gain * contrast[: len(years)], np.nan)
    course = Course(years, measured, measured - contrast @ gaps, _half_width(placebos @ gaps, separate))
    change_map = _change_map(place, change, ring_mean @ change, outline, reach)
    covered = float(place.site.sum() * outline.near / outline.cells)
    return Comparison(dt, half, weather, history.drift, drifted, separate, covered, course, change_map)


def _beyond(contrast: np.ndarray, placebos: np.ndarray) -> np.ndarray:
    """(layer,): by how much the site lies outside the middle 90% of `placebos` (placebo, layer)."""
    if not len(placebos):
        return np.zeros_like(contrast)
    low, high = np.quantile(placebos, [0.05, 0.95], axis=0)
    return np.asarray(contrast - np.clip(contrast, low, high))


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


def _evident_change(change: np.ndarray, controls: np.ndarray, footprint: float) -> np.ndarray:
    """The cells in and beside patches whose `change` stands out from that of the controls around them."""
    total, count = (
        ndimage.uniform_filter(each.astype("f4"), round(2 * FARTHEST * footprint) | 1)
        for each in (change * controls, controls)
    )
    contrast = (change - total / np.maximum(count, 1e-6)) * controls
    evident = np.abs(contrast) > EVIDENT_CHANGE * _robust_spread(contrast[controls])
    return ndimage.maximum_filter(evident, 2 * round(footprint) + 1)


def _placebos(place: _Neighbourhood, reach: Reach) -> tuple[np.ndarray, float]:
    """Their contrasts (placebo, layer), and about how many of them do not overlap."""
    site, ring, controls = Sample.of(place.site), Sample.of(place.ring, 2 * _SAMPLED_CELLS), place.controls
    first, last = -site.cells.min(1), controls.shape - site.cells.max(1)
    spacing = max(math.sqrt(np.prod(last - first) / _CANDIDATES), 1)
    shifts = np.reshape(np.meshgrid(*map(np.arange, first, last, (spacing, spacing))), (2, -1)).astype(int)
    means, usable = site.moved(shifts, controls)
    kinds, layers = (each.reshape(controls.size, -1) for each in (place.kinds, place.layers))
    unlike = np.square(means @ kinds - _mean(place.site, place.kinds)).sum(1)
    # Large sites have room for few placebos, so they cannot be as choosy.
    patch = place.site.sum() + (2 * reach.footprint) ** 2
    wanted = max(PLACEBOS, round(PLACEBOS * patch / spacing**2 / 4))
    chosen = np.flatnonzero(usable >= ON_CONTROLS)
    chosen = chosen[np.argsort(unlike[chosen], kind="stable")[:wanted]]
    rings, ringed = ring.moved(shifts[:, chosen], place.likeness)
    contrasts = (means[chosen] @ layers - rings @ layers)[ringed > 0]
    return contrasts, float(len(contrasts) * min(spacing**2 / patch, 1))


def _gram(place: _Neighbourhood, reach: Reach) -> np.ndarray:
    """(layer, layer): the mean products of the contrasts between similar controls, about as far apart as a ring is."""
    likeness, layers = place.likeness, place.layers.reshape(place.site.size, -1)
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
    departures, kinds = layers[:, :count] - level[:, None], (layers[:, count:_SHARPNESS], layers[:, _SHARPNESS:])

    def unexplained(targets: np.ndarray, *groups: np.ndarray) -> np.ndarray:
        predictors = np.hstack(groups)
        sizes = [np.full(each.shape[1], np.trace(each.T @ gram @ each) / max(each.shape[1], 1)) for each in groups]
        normal = predictors.T @ gram @ predictors + np.diag(_RIDGE * np.concatenate(sizes) + 1e-6)
        return targets - predictors @ np.linalg.solve(normal, predictors.T @ gram @ targets)

    gaps = unexplained(departures, departures[:, before & (year_weights > 0)], *kinds)
    # An earlier year would explain itself, and its neighbours would hide a drift.
    gaps[:, before] = unexplained(departures[:, before], *kinds)
    return gaps, level


def _half_width(placebos: np.ndarray, separate: float) -> np.ndarray:
    """What 95% of `placebos` (placebo, ...) keep within, widened for their few `separate` ones."""
    if separate < FEWEST_PLACEBOS:
        return np.full(placebos.shape[1:], np.nan)
    # Real land has heavier tails than a normal distribution, but few placebos may miss them.
    normal = INTERVAL_WIDTH * np.sqrt(np.square(placebos).mean(0))
    widest = np.maximum(np.maximum(np.quantile(np.abs(placebos), 0.95, axis=0), normal), _LEAST_SPREAD)
    return np.asarray(widest * special.stdtrit(separate - 1, 0.975) / INTERVAL_WIDTH)


def _change_map(place: _Neighbourhood, change: np.ndarray, of_ring: float, outline: Outline, reach: Reach) -> ChangeMap:
    """`change` (layer,) turns layers into °C, of which the ring has `of_ring`."""
    shown = outline.edges.window().grown(round(reach.spillover + 2 * RING * reach.footprint)).clipped(place.window)
    step = max(shown.height, shown.width) // _SHOWN_CELLS + 1
    cells = tuple(slice(each.start, each.stop, step) for each in shown.within(place.window).slices)
    values = np.where(place.known[cells], place.layers[cells] @ change - of_ring, np.nan)
    return ChangeMap(values.astype("f2"), place.ring[cells] > _SHOWN_WEIGHT * place.ring.max(), shown, step)
