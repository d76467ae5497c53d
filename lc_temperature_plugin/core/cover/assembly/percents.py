"""Rasters that give one class's share: percentages, masks and canopy heights."""

from __future__ import annotations

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Callable, NamedTuple

import numpy as np

from ...errors import UserError
from ...outputs import PathLike
from ...progress import Progress
from ...rasters.access import credits_in
from ...rasters.georeference import Raster, file_of, open_georeferenced
from ...rasters.grid import Grid, Window
from ...rasters.resample import average_onto
from ...rasters.zero_margin import refuse_zero_margin
from ...text import tr
from ..builtin import LEAST_HEIGHT
from ..codes import FILL_CODES, PERCENT_FILLS, PERCENT_UNITS
from ..cover_map import Mask, alpha_band, mosaic_tiles, sample_windows
from ..matching import by_colours
from ..naming import file_labels

_OVERSHOOT = 0.05  # of the whole: what cubic resampling or a regression leaves beyond the range
_LEAST_FILLED = 0.005  # of the pixels: so many of one or two values over 100 are no overshoot
_HUGE = 1e9  # fill values of floats, such as -3.4e38
_READ_SIDE = 2048
_ENOUGH_PIXELS = 1000  # for the values that are absent to say anything
_MOST_CODES = 10  # whole numbers that end below this are likelier classes than percentages
_TALL_TREE, _TALLEST_TREE = 50, 99  # metres: most towns have none taller, and no wood has many
_CROWN = 10  # metres: among so small pixels, some are all canopy
_STRAYS = 0.01  # of a height model: masts, cranes and birds
_METRES = {
    "m": 1,
    "metre": 1,
    "meter": 1,
    "dm": 0.1,
    "cm": 0.01,
    "mm": 0.001,
    "ft": 0.3048,
    "foot": 0.3048,
    "feet": 0.3048,
}
_FEET_TITLE = re.compile(r"(?<![a-z\d])(ft|feet)(?![a-z])", re.I)  # "3ft" is a pixel's size
_HEIGHT_TITLE = re.compile(r"height|h(ö|oe)he|hauteur|(?<![a-z])(chm|nd[os]m|vhm)(?![a-z])", re.I)


@dataclass(frozen=True)
class Measure:
    """One band of a continuous raster. Holds no open file, so that any thread can read it."""

    source: PathLike
    band: int
    grid: Grid
    files: tuple[str, ...]
    credits: tuple[str, ...]
    mask: Mask
    unit: str  # as the file states it
    fills: tuple[int, ...]  # untagged values that are gaps
    kept_nodata: float | None = None  # a nodata value that is a true value

    @property
    def title(self) -> str:
        return PurePath(file_of(self.source)).name

    def values(self, raster: Raster, window: Window) -> np.ndarray:
        """With NaN in the gaps."""
        band = raster.dataset.GetRasterBand(self.band)
        values, hidden = raster.read_values(band, window), self.mask.read(raster, band, window)
        odd = (values < 0) | (values > 100)
        values[odd] = np.where(np.isin(values[odd], self.fills) | (np.abs(values[odd]) > _HUGE), np.nan, values[odd])
        if self.kept_nodata is not None:
            values[raster.read_raw(band, window) == self.kept_nodata] = self.kept_nodata
        return values if hidden is None else np.where(hidden, np.float32(np.nan), values)

    def on(self, grid: Grid, convert: Callable[[np.ndarray], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The mean of the converted values over the part of each pixel that has any, and that part."""
        raster = open_georeferenced(self.source)

        def read(window: Window) -> np.ndarray:
            values = convert(self.values(raster, window))
            return np.stack([np.nan_to_num(values), np.isfinite(values)])

        amount, known = np.nan_to_num(average_onto(read, self.grid, grid, outside=0))
        return amount / np.maximum(known, 1e-9), known


def open_measure(source: PathLike, band: int | None, no_data: Collection[int], name: str, parameter: str) -> Measure:
    """Messages call the raster `name`, and `parameter` chooses its band."""
    raster = open_georeferenced(source)
    dataset, alpha = raster.dataset, alpha_band(raster, sample_windows(raster.grid.whole))
    count = dataset.RasterCount - bool(alpha)
    if (band is None and count > 1) or not 1 <= (band or 1) <= count:
        titles = (f"{at} {dataset.GetRasterBand(at).GetDescription()}".strip() for at in range(1, min(count, 20) + 1))
        message = tr("The bands of {name} are: {bands}. Set {parameter} to the number of the one that you mean.")
        raise UserError(message.format(name=name, bands=", ".join(titles), parameter=parameter))
    stored = dataset.GetRasterBand(band or 1)
    if by_colours(file_labels(raster, stored)):
        raise UserError(
            tr("{name} has the colours of a map of land-cover classes. Give it as INPUT.").format(name=name)
        )
    mask, credits = Mask(alpha, mosaic_tiles(stored), raster.no_data), tuple(credits_in([dataset.GetMetadata()]))
    fills = (*(code for code in FILL_CODES if abs(code) > 255), *no_data)
    return Measure(
        source, band or 1, raster.grid, tuple(raster.files), credits, mask, stored.GetUnitType().strip(), fills
    )


@dataclass(frozen=True)
class PercentLayer:
    name: str  # of its class
    measure: Measure
    whole: float | None = None  # the value of a pixel that is fully covered; None until it is known
    least_height: float | None = None  # of a height model: what is this high is all of the class, and the rest none
    is_mask: bool = False  # what is not `whole` is none of the class
    gaps_are_zero: bool = False

    def on(self, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        """The class's share of the part of each pixel that has values, and that part."""
        shares, known = self.measure.on(grid, self._shares)
        return np.minimum(shares, 1), known

    def _shares(self, values: np.ndarray) -> np.ndarray:
        if self.least_height is None and not self.is_mask:
            shares = (values / np.float32(self.whole or 100)).clip(0, 1)
        else:
            covered = values == self.whole if self.least_height is None else values >= np.float32(self.least_height)
            shares = np.where(np.isnan(values), values, covered)
        return np.nan_to_num(shares) if self.gaps_are_zero else shares


def open_percent(
    source: PathLike, name: str, band: int | None, whole: float | None, no_data: Collection[int]
) -> PercentLayer:
    measure = open_measure(source, band, no_data, tr('the percent layer "{name}"').format(name=name), "PERCENT_BANDS")
    fills = [code for code in PERCENT_FILLS if not 0 <= code <= (whole or 0)]
    return PercentLayer(
        name,
        replace(measure, fills=(*fills, *no_data), kept_nodata=whole if whole == _nodata(measure) else None),
        whole,
    )


def open_heights(source: PathLike, band: int | None, least_metres: float, no_data: Collection[int]) -> PercentLayer:
    measure = open_measure(source, band, no_data, tr("the height model"), "HEIGHTS_BAND")
    metres = _metres_in(measure.unit)
    if metres in (None, 1):
        measure = replace(measure, fills=(*PERCENT_FILLS, *no_data) if least_metres < _TALL_TREE else measure.fills)
    # Not translated: it must be the same class for everyone who uses the model.
    return PercentLayer("Trees", measure, least_height=least_metres / (metres or 1))


def _metres_in(unit: str) -> float | None:
    return _METRES.get(unit.lower().removesuffix("s").removeprefix("us survey "))


def _nodata(measure: Measure) -> float | None:
    raster = open_georeferenced(measure.source)
    return raster.dataset.GetRasterBand(measure.band).GetNoDataValue()


class _Survey(NamedTuple):
    low: float
    high: float
    pixels: int  # that have values
    gaps: int
    between: bool  # whether any value lies between the least and the greatest
    whole_numbers: bool
    over: int  # pixels over the limit
    least_over: float
    tall: float  # of the values above 0: the part that is too great for a town's trees in metres


def _survey(measure: Measure, area: Grid, limit: float, progress: Progress) -> _Survey:
    """Of all values in `area`, and samples of the others."""
    raster, ends, least_over = open_georeferenced(measure.source), set(), np.inf
    pixels = gaps = over = positive = tall = 0
    between, whole_numbers = False, True
    windows = [*measure.grid.covering(area).tiles(_READ_SIDE, _READ_SIDE), *sample_windows(measure.grid.whole)]
    for window in progress.each(windows):
        read = measure.values(raster, window)
        raster.dataset.FlushCache()  # or GDAL keeps every block in memory
        count = read.size - int(np.count_nonzero(np.isnan(read)))
        pixels, gaps = pixels + count, gaps + read.size - count
        if count:
            low, high = float(np.fmin.reduce(read, None)), float(np.fmax.reduce(read, None))
            ends |= {low, high}
            between = between or len(ends) > 2 or bool(((read > low) & (read < high)).any())
            whole_numbers = whole_numbers and max(ends) <= _MOST_CODES and not (read % 1 > 0).any()
            beyond = read[read > limit]
            least_over, over = beyond.min(initial=least_over), over + beyond.size
            positive += int(np.count_nonzero(read > 0))
            tall += int(np.count_nonzero(read >= _TALL_TREE))
    low, high = min(ends, default=math.inf), max(ends, default=-math.inf)
    return _Survey(low, high, pixels, gaps, between, whole_numbers, over, least_over, tall / max(positive, 1))


def checked(layer: PercentLayer, area: Grid, gaps: str, progress: Progress) -> PercentLayer:
    """The layer, once its values in `area` leave no doubt about what they mean. `gaps` is the choice of GAPS."""
    measure, is_height = layer.measure, layer.least_height is not None
    tallest = _TALLEST_TREE / (_metres_in(measure.unit) or 1)
    found = _survey(measure, area, tallest if is_height else 100, progress)
    if not found.pixels and gaps != "none":
        message = tr(
            'The raster of "{name}" has no values in this area. Check its CRS. If it is a mask, set PERCENT_WHOLE to '
            "the value that marks the class, such as 255."
        )
        raise UserError(message.format(name=layer.name))
    if is_height:
        _require_heights(layer, found)
    else:
        layer = _with_whole(layer, found, progress)
    if not gaps:
        _require_clear_gaps(layer, found, area)
    return replace(layer, gaps_are_zero=gaps == "none")


def _require_heights(layer: PercentLayer, found: _Survey) -> None:
    least = layer.least_height or 0
    too_tall = found.over > _STRAYS * found.pixels and (least < _TALL_TREE or bool(_metres_in(layer.measure.unit)))
    one_sided = (found.low >= least and not found.gaps) or 0 < found.high <= 1 < least
    if too_tall or (one_sided and found.pixels >= _ENOUGH_PIXELS):
        message = tr(
            "HEIGHTS runs from {low:g} to {high:g}, which are no heights above the ground in metres. From a surface "
            "model, subtract the terrain first. If it has another unit, give LEAST_HEIGHT in that, such as 300 for "
            "centimetres. Put fill values in NO_DATA, and a mask or percentages in PERCENT_LAYERS."
        )
        raise UserError(message.format(low=found.low, high=found.high))
    if least == LEAST_HEIGHT and not _metres_in(layer.measure.unit) and _FEET_TITLE.search(layer.measure.title):
        message = tr(
            "HEIGHTS is called {file}, and states no unit. Give LEAST_HEIGHT in the raster's own unit: 10 for feet, or "
            "3.01 for metres."
        )
        raise UserError(message.format(file=layer.measure.title))


def _with_whole(layer: PercentLayer, found: _Survey, progress: Progress) -> PercentLayer:
    low, high, whole = found.low, found.high, layer.whole
    if whole is not None and not found.between and whole in (low, high):
        return replace(layer, is_mask=True)
    if whole is None:
        in_percent = layer.measure.unit.lower() in PERCENT_UNITS
        if not in_percent:
            _require_percentages(layer, found)
        whole = 100 if in_percent or high > 1 + _OVERSHOOT or high <= 0 else 1
        if whole == 1:
            progress.info(tr('"{name}" has no value above 1, so 1 is taken as 100%.').format(name=layer.name))
    filled = (
        whole == 100
        and high - found.least_over in (0, 1)
        and high % 1 == 0
        and found.over > _LEAST_FILLED * found.pixels
    )
    if low < -_OVERSHOOT * whole or high > (1 + _OVERSHOOT) * whole or filled:
        message = tr(
            'The percent layer "{name}" has values from {low:g} to {high:g}, and must run from 0 to {whole:g}. Put '
            "fill values in NO_DATA, or set PERCENT_WHOLE to the value of a fully covered pixel."
        )
        raise UserError(message.format(name=layer.name, low=low, high=high, whole=whole))
    return replace(layer, whole=whole)


def _require_percentages(layer: PercentLayer, found: _Survey) -> None:
    measure, many = layer.measure, found.pixels >= _ENOUGH_PIXELS
    if found.high == 0 and found.gaps:
        message = tr(
            'The percent layer "{name}" holds only 0 and values that count as gaps, such as 255. If it is a mask, set '
            "PERCENT_WHOLE to the value that marks the class. If there is none of the class, set it to 100."
        )
        raise UserError(message.format(name=layer.name))
    stunted = (
        many
        and found.between
        and found.high > 1 + _OVERSHOOT
        and found.tall < _STRAYS
        and max(measure.grid.cell_size) < 1.1 * _CROWN
    )
    named = _HEIGHT_TITLE.search(measure.title) and (found.between or found.high > 1)
    # A mask has two values, or one and gaps. Only 1 and 100 plainly mean all of a pixel.
    two_valued = not found.between and (found.low < found.high or found.gaps > 0)
    marked = two_valued and found.high not in (1, 100) and found.pixels + found.gaps >= _ENOUGH_PIXELS
    if _metres_in(measure.unit) or named or stunted or marked or (many and found.whole_numbers and found.high > 1):
        message = tr(
            'The percent layer "{name}" ({file}) runs from {low:g} to {high}, and may hold heights, '
            "classes or a mask. Give heights as HEIGHTS, and classes as INPUT. If these are percentages, set "
            "PERCENT_WHOLE to 100; for a mask, to the value that marks the class."
        )
        high = f"{found.high:g} {measure.unit}".strip()
        raise UserError(message.format(name=layer.name, file=measure.title, low=found.low, high=high))


def _require_clear_gaps(layer: PercentLayer, found: _Survey, area: Grid) -> None:
    """Many rasters mark land without the class as nodata, and some mark what is unknown as 0."""
    if layer.least_height is None:
        only_the_class = found.low == found.high == layer.whole
    else:
        only_the_class = found.low > 0 and found.gaps > _STRAYS * found.pixels
    if found.gaps and (only_the_class or _nodata(layer.measure) == 0):
        message = tr(
            'The raster of "{name}" has gaps and no zeros, so land without the class cannot be told from a gap. Say '
            "in GAPS what they are."
        )
        raise UserError(message.format(name=layer.name))
    try:
        if not layer.is_mask:
            refuse_zero_margin(open_georeferenced(layer.measure.source), area, layer.measure.title)
    except UserError as error:
        message = tr(
            'The raster of "{name}" has zeros all around its values, as reprojecting or clipping leaves them, and no '
            "nodata value. Give the original, which may have any CRS and extent. If every 0 is true, make either "
            "choice in GAPS."
        )
        raise UserError(message.format(name=layer.name)) from error
