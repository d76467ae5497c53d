"""Counts, such as people: what a raster's numbers are, their sums in a model's cells, and where they are unknown."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from osgeo import gdal

from ..climate.quantities import unit_of
from ..cover.layer import is_cover_layer
from ..cover.maps import CoverMap
from ..cover.matching import kinds_of
from ..cover.naming import file_labels, names_in
from ..errors import UserError
from ..geometry.edges import Edges, between_grids, coverage
from ..geometry.grid_overlap import area_sums
from ..models.change import Change
from ..models.model import Model
from ..models.response import CellEffects
from ..outputs import PathLike
from ..progress import Progress
from ..rasters.georeference import Raster, open_georeferenced, with_ranges
from ..rasters.grid import Grid, Window, require_overlap
from ..text import tr

BLOCK = 1024  # pixels along a side
SAMPLES = 512  # pixels along a side that show where a raster's values end
UNBROKEN = 0.8  # of its outline: a raster that gives all land a value lacks only the water
MOST_UNKNOWN = 0.05  # of an effect: the faint edge of its spill-over may land where the weights are not known
# Fill values that cannot be counts: GHSL's -200, WorldPop's -99999, rows of nines and the ends of integer types.
CERTAIN_FILLS = np.array([-200, -999, -9999, -99999, -999999, -32767, -32768, -(2**31), 2**31 - 1, 2**32 - 1], "f4")
LEAST_HUGE_FILL = 1e15  # in size: NetCDF's 1e20 and 9.97e36, and the ends of floating-point types
POSSIBLE_FILLS = (9999, 32767, 65535, 99999, 999999)  # doubtful even in one pixel, as is 255 in a raster of bytes
LEAST_FILL = 250  # smaller whole numbers often repeat as counts
OFTEN = 10  # times that the greatest value repeats before it may be any other fill value
FAR = 20  # times the next value: more than between districts that each have one value
SIMILAR = 0.1  # a true count has others within this part of it, and a fill value stands alone
_HEIGHT_UNITS = ("m", "meter")  # not "metre", which GDAL gives any raster with a vertical CRS
_SQUARE = r"(?:(?:square|sq) ?(?:{0})|(?:{0}) ?(?:-?2|squared|sq|carres?|cuadrados?))"
_AREAS = {  # km² of each unit of area, by its spellings
    _SQUARE.format("km|kilomet(?:er|re|ro)s?") + "|qkm|kmq|quadratkilometer": 1.0,
    "ha(?:-1)?|hectares?|hektar": 0.01,
    _SQUARE.format("m|met(?:er|re|ro)s?") + "|qm|mq|quadratmeter": 1e-6,
    _SQUARE.format("ft|foot|feet"): 9.290304e-8,
    _SQUARE.format("mi|miles?"): 2.589988,
    "acres?": 0.00404686,
}
_PER = r"(?:/|\b(?:per|pro|je|par|por)) ?"
_PEOPLE = r"\b(?:people|persons?|inhabitants|inh|hab|ew|pop|population|density|dens) ?"
# "per km2", "people km2" and "km-2", but neither a "km2 grid" nor the people of Ha Noi or of Acre.
_PER_AREA = (
    rf"(?:{_PER}(?:1 ?)?|{_PEOPLE}(?!ha\b|acre)|(?:^|\b1 |{_PEOPLE})(?=\w+-\d$))(?:{{}})\b(?! grid| pixel| cell)"
)
_WORD_KM2 = r"(?:[^\W\d]|\b\d{4})(?<!grid)(?<!cell)(?<!pixel) (?:km ?-?2|qkm|sq ?km)\b(?! grid| pixel| cell)"
_PER_PIXEL = _PER + r"(?:\d+ ?k?m2? )?(?:grid ?)?(?:pixel|cell|square$)|\bppp\b|\bcounts?$"
# As in "pop grid km2" and "per cell of 2,500 m2", but not "cost grid m2" or "cost grid 2025 m2".
_CELL_SIZE = r"\b(?:grid|cell|pixel)s? (?:of )?(?:(?!(?:19|20)\d\d\b)\d[\d ]*(?:sq |square )?[a-z]+2?|km2|ha)$"
_PRODUCTS = {r"\bpd \d{4} 1km\b|\bgpw v4 population density\b": 1.0, r"\bpph\b": 0.01}  # WorldPop's and GPW's names
_DENSITY = (
    r"densit|densid|dichte|dichtheid|(?:\b|pop ?)dens?(?![a-z])"
    rf"|{_PER}(?:\d* ?k?m2?|\d+ ?ha|(?:unit )?area)\b|{_PEOPLE}ha\b"
)


class Counts(NamedTuple):
    """Maps of a window of the model's grid."""

    window: Window
    values: np.ndarray
    outside: np.ndarray  # the part of each cell that lies beyond the raster's edge
    blank: np.ndarray  # whether a cell lies in a margin of nodata, which may be sea or land

    def weighted(self, model: Model, effects: CellEffects, change: Change, period: int) -> np.ndarray:
        """The estimate (component, cell) of each changed cell's effect, times the counts where it lands."""
        return model.summed(effects, change, period, (self.values, self.window))

    def unknown_effect(self, model: Model, effects: CellEffects, change: Change, period: int) -> np.ndarray:
        """(2, cell): the size of each changed cell's effect that lands on unknown counts, and of all its effect.

        A cell that changes is land, so its count is unknown if it is blank. Blank cells around it may be sea.
        """
        sizes = CellEffects(*(np.abs(each) for each in effects.values if each is not None))
        whole, outside = (model.summed(sizes, change, period, on) for on in (None, (self.outside, self.window)))
        blank = self.blank[change.rows - self.window.row, change.columns - self.window.column]
        return np.vstack([np.where(blank, whole, outside), whole])


def too_unknown(unknown_effect: np.ndarray) -> np.ndarray:
    """Where a weighted effect cannot be given, from `Counts.unknown_effect` or from sums of it."""
    return unknown_effect[0] > MOST_UNKNOWN * unknown_effect[-1]


class _Sample(NamedTuple):
    """Every `step`-th pixel of the raster's window over the model's area."""

    window: Window
    step: int
    values: np.ndarray


@dataclass(frozen=True)
class Weights:
    """A raster's first band. Any thread may use it."""

    source: str
    grid: Grid
    model_grid: Grid
    density_area: float | None  # the km² that a value is a number for; None: its pixel
    parameter: str  # its id, for messages

    def around(self, window: Window, reach: int) -> Counts:
        """The counts in `window` and within `reach` of it."""
        window = window.grown(reach)
        cells, raster = self.model_grid.part(window), open_georeferenced(self.source)
        counts, covered, valued = np.zeros((3, window.height, window.width))
        for block in self.grid.covering(cells).tiles(BLOCK, BLOCK):
            values = read_weights(raster, block)
            require_counts(raster, block, values, lambda: self._sample.values, self.parameter)
            density = np.nan_to_num(values) / (self.density_area or self.grid.cell_areas(block))
            sums, on_block = area_sums(self.grid.part(block), cells, [density, np.isfinite(values)])
            counts += sums[0]
            valued += sums[1]
            covered += on_block
        # No more can be asked of a raster than that it covers the model's area.
        outside, modelled = np.zeros_like(covered), window.clipped(self.model_grid.whole).within(window).slices
        outside[modelled] = (1 - covered[modelled]).clip(0, 1)
        blank = (valued <= 0) & (covered > 0)
        if blank.any():
            rows, columns = np.nonzero(blank)
            blank[blank] = self._in_margin(*self.grid.locate(cells, rows + 0.5, columns + 0.5))
        return Counts(window, counts, outside, blank)

    def within(self, edges: Edges, count: int, progress: Progress) -> np.ndarray:
        """The exact count in each of `count` shapes, whose edges are in the model's cells."""
        raster, totals = open_georeferenced(self.source), np.zeros(count)
        edges = between_grids(edges, self.model_grid, self.grid)
        for block in edges.window().clipped(self.grid.whole).tiles(2 * BLOCK, 2 * BLOCK):
            values = np.nan_to_num(read_weights(raster, block))
            values = values * self.grid.cell_areas(block) / self.density_area if self.density_area else values
            running = np.pad(np.cumsum(values, 1, "f8"), [(0, 0), (1, 0)])
            for batch in edges.batches():
                progress.check()
                runs = coverage(batch, block)
                sums = running[runs.row, runs.column + runs.length] - running[runs.row, runs.column]
                totals += np.bincount(runs.shape, sums * runs.coverage, count)
        return totals

    def _in_margin(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        (window, step, _), margin = self._sample, self._margin
        places = zip((rows - window.row, columns - window.column), margin.shape)
        return margin[tuple(np.nan_to_num(at // step).clip(0, size - 1).astype(np.intp) for at, size in places)]

    @cached_property
    def _sample(self) -> _Sample:
        raster, window = open_georeferenced(self.source), self.grid.covering(self.model_grid)
        step = -(-max(window.height, window.width) // SAMPLES)
        lines = (window._replace(row=window.row + row, height=1) for row in range(0, window.height, step))
        return _Sample(window, step, np.vstack([read_weights(raster, line)[:, ::step] for line in lines]))

    @cached_property
    def _margin(self) -> np.ndarray:
        """Whether each sampled pixel lies beyond the values, as after clipping to a city.

        Nodata between values means nobody. So does all the nodata around scattered values without a zero.
        """
        valued = np.isfinite(self._sample.values)
        enclosed, values = _between(valued) | _between(valued.T).T, self._sample.values[valued]
        settlements_only = values.all() and len(values) < UNBROKEN * np.count_nonzero(enclosed)
        return ~(enclosed | settlements_only)


def _between(marked: np.ndarray) -> np.ndarray:
    """From the first to the last marked place in each column."""
    return np.logical_or.accumulate(marked) & np.logical_or.accumulate(marked[::-1])[::-1]


def open_weights(source: PathLike, model_grid: Grid, baseline: CoverMap, parameter: str = "WEIGHTS") -> Weights:
    """A raster of counts or densities on any grid."""
    raster = open_georeferenced(source)
    require_overlap(model_grid, raster.grid, "MODEL", parameter)
    refuse_other_layers(raster, baseline, parameter)
    refusal = tr(
        "{parameter} seems to hold densities (“{label}”), but does not say for what area. End its file's name with "
        "_per_km2 or _per_ha or, if it holds a count for each pixel, with _per_pixel."
    )
    km2 = density_area(labels_of_raster(raster), refusal.replace("{parameter}", parameter))
    return Weights(with_ranges(raster.source, raster.no_data), raster.grid, model_grid, km2, parameter)


def refuse_other_layers(raster: Raster, baseline: CoverMap, parameter: str) -> None:
    """Land cover, temperatures and elevation stand beside the population in a dialog's list."""
    band = raster.dataset.GetRasterBand(1)
    unit = band.GetUnitType()
    land = set().union(*map(kinds_of, names_in(file_labels(raster, band)).values()))
    is_baseline = raster.source == baseline.source and raster.dataset.RasterCount == 1
    if is_baseline or len(land) > 1 or is_cover_layer(raster.dataset):
        message = tr("{parameter} is a land-cover map. Choose a raster of counts, such as the people in each pixel.")
    elif unit_of(unit) in ("C", "K") or unit.lower() in _HEIGHT_UNITS:
        message = tr("{parameter} holds values in {unit}. Choose a raster of counts, such as the people in each pixel.")
    else:
        return
    raise UserError(message.format(parameter=parameter, unit=unit))


def read_weights(raster: Raster, window: Window) -> np.ndarray:
    """The first band's values, with NaN for nodata and for fill values that are not marked as such."""
    band = raster.dataset.GetRasterBand(1)
    with np.errstate(over="ignore"):
        values, stored = raster.read_values(band, window), raster.read_raw(band, window).astype("f4")
    values[np.isin(stored, CERTAIN_FILLS) | (np.abs(stored) >= LEAST_HUGE_FILL)] = np.nan
    return values


def require_counts(
    raster: Raster, window: Window, values: np.ndarray, sample: Callable[[], np.ndarray], parameter: str
) -> None:
    """Refuse `values`, from `read_weights`, of which some are neither counts nor certain to be fill values.

    `sample` gives values from all over the raster, since a window may lie wholly in the fill.
    """
    if (values < 0).any():
        message = tr("{parameter} holds the value {value:g}, but counts cannot be negative. Mark it as nodata.")
        raise UserError(message.format(parameter=parameter, value=np.nanmin(values)))
    band = raster.dataset.GetRasterBand(1)
    stored = raster.read_raw(band, window)[values > 0].astype("f4")
    for fill in (255,) if band.DataType == gdal.GDT_Byte else POSSIBLE_FILLS:
        equal = np.count_nonzero(stored == fill)
        if equal and equal > np.count_nonzero(np.abs(stored - fill) < SIMILAR * fill) - equal:
            raise _doubtful(parameter, fill)
    if stored.size and stored.max() >= LEAST_FILL and stored.max() % 1 == 0 and _stands_apart(values, sample()):
        raise _doubtful(parameter, int(stored.max()))


def _stands_apart(values: np.ndarray, sample: np.ndarray) -> bool:
    """Whether the greatest of `values` repeats often, far above all others or above values that hardly repeat."""
    levels, repeats = np.unique(np.append(values[values > 0], sample[sample > 0]), return_counts=True)
    if len(levels) < 2 or levels[-1] > np.nanmax(values) or repeats[-1] < OFTEN:
        return False
    lone_spike = repeats[-1] >= OFTEN * repeats[-OFTEN:-1].max() and levels[-2] < (1 - SIMILAR) * levels[-1]
    return bool(levels[-1] > FAR * levels[-2] or (lone_spike and len(levels) >= OFTEN))


def _doubtful(parameter: str, value: int) -> UserError:
    message = tr(
        "{parameter} holds the value {value}, which looks like a fill value and not a count. Mark it as nodata in "
        "the layer's properties, under Transparency."
    )
    return UserError(message.format(parameter=parameter, value=value))


def _stated_area(label: str) -> float | None:
    """The km² in "per hectare" and the like."""
    return next((km2 for units, km2 in _AREAS.items() if re.search(_PER_AREA.format(units), _plain(label))), None)


def closing_area(label: str) -> float | None:
    """Also for "per 100 m²", and a unit that merely ends the label, as in cost_m2.

    A raster of people may name its pixels in that way."""
    text = _plain(label)
    for units, km2 in _AREAS.items():
        if several := re.search(rf"{_PER}(\d+(?: \d{{3}})*) ?(?:{units})\b(?! grid| pixel| cell)", text):
            return int(several[1].replace(" ", "")) * km2
    text = re.sub(_CELL_SIZE, "", text)
    found = (km2 for units, km2 in _AREAS.items() if re.search(rf"{_PER}(?:{units})\b|\b(?:{units})$", text))
    return _stated_area(label) or next(found, None)


def density_area(labels: Iterable[str], refusal: str) -> float | None:
    """The km² that each value is a number for, or None if it is a count. The first label that settles this counts.

    `refusal` has a place for the `{label}` of a density that names no area.
    """
    unsettled = ""
    for label in labels:
        text = _plain(label)
        if km2 := _stated_area(label):
            return km2
        for name, km2 in _PRODUCTS.items():
            if re.search(name, text):
                return km2
        if re.search(_WORD_KM2, text) and not re.search(_PER_PIXEL, text):  # people in any language
            return 1.0
        if re.search(_PER_PIXEL, text):
            if not unsettled or "per pixel" in text:
                return None
        elif re.search(_DENSITY, text):
            unsettled = unsettled or label
    if unsettled:
        raise UserError(refusal.format(label=unsettled))
    return None


def labels_of_raster(raster: Raster) -> Iterator[str]:
    band = raster.dataset.GetRasterBand(1)
    tags = [*band.GetMetadata().items(), *raster.dataset.GetMetadata().items()]
    yield band.GetUnitType()
    yield from (value for key, value in tags if key.lower() in ("unit", "units"))
    yield band.GetDescription()
    yield from (value for key, value in tags if key.lower() in ("long_name", "standard_name", "netcdf_varname"))
    yield from (Path(file).stem for file in raster.files)


def _plain(label: str) -> str:
    """Lower-case words, with exponents written as in km2 and km-2."""
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", label).lower().translate(str.maketrans("²¹⁻−é", "21--e", "^*{}"))
    return " ".join(re.sub(r"[^\w/-]|_|-(?![12]\b)", " ", text).split())
