"""Reading a land-cover map: a band of class codes, or one band of shares for each class, as in WRF's LANDUSEF."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from osgeo import gdal

from ..errors import UserError
from ..rasters.access import open_raster
from ..rasters.georeference import Placement, Ranges, Raster, file_of, within
from ..rasters.grid import Grid, Window
from ..rasters.netcdf import NetcdfFile
from ..text import tr
from .codes import FILL_CODES, NO_CODE, factorize, whole_numbers
from .layer import CoverLayer
from .legend import Legend, parse_code
from .naming import ClassLabels, YearClues

_CODE_PREFIX = re.compile(r"^(class|code|cat|category|lc|frac|fraction|share)[ _=-]*", re.I)
_SLACK = 0.03  # rounded shares add up to about 1
# A baseline may hold this part of codes that its model never saw. They count as unmapped.
STRAY_PART = 0.02
_SAMPLE_SIDE = 96
_TILE = re.compile(r'<DstRect xOff="([^"]+)" yOff="([^"]+)" xSize="([^"]+)" ySize="([^"]+)"')


@dataclass(frozen=True)
class ShareStack:
    bands: tuple[int, ...]
    codes: tuple[int, ...]  # one for each band
    whole: float = 1  # what a pixel's shares add up to: 1 or 100
    # Of a cover layer: the bands to add to get the later date, and the mapped part.
    change_bands: tuple[int, ...] = ()
    mapped_band: int = 0

    @classmethod
    def of(cls, layer: CoverLayer) -> ShareStack:
        """A cover layer at its only or later date."""
        count, codes = len(layer.legend), tuple(entry.codes[0] for entry in layer.legend.classes)
        first = tuple(range(1, count + 1))
        if layer.two_dates:
            return cls(tuple(band + count for band in first), codes, 1, first, 2 * count + 1)
        return cls(first, codes, mapped_band=count + 1)

    def read(self, raster: Raster, window: Window) -> np.ndarray:
        """(row, column, band). A pixel's shares add up to its mapped part."""
        shares = _read_bands(raster, self.bands, window) / np.float32(self.whole)
        if self.change_bands:
            shares = np.maximum(shares + _read_bands(raster, self.change_bands, window), 0)
        shares[~((shares > 1e-7) & (shares <= 1 + _SLACK))] = 0
        total = shares.sum(-1, keepdims=True)
        shares /= np.where(total > 1 - _SLACK, total, 1)
        return shares * _read_bands(raster, [self.mapped_band], window) if self.mapped_band else shares


def _read_bands(raster: Raster, bands: Sequence[int], window: Window) -> np.ndarray:
    values = np.empty((window.height, window.width, len(bands)), "f4")
    for index, band in enumerate(map(raster.dataset.GetRasterBand, bands)):
        stored = raster.read_raw(band, window)
        with np.errstate(over="ignore"):
            scaled = stored * (band.GetScale() or 1.0) + (band.GetOffset() or 0)
            values[..., index] = np.where(stored == (band.GetNoDataValue() or np.nan), 0, scaled)
    return np.nan_to_num(values, copy=False, posinf=0, neginf=0)


def find_stack(
    raster: Raster, bands: Sequence[int], windows: Sequence[Window], legend: Legend | None
) -> ShareStack | None:
    """The bands as a stack, if in the sampled `windows` they are shares that add up to 1 or to 100."""
    if len(bands) < 2:
        return None
    values = np.concatenate([_read_bands(raster, bands, window).reshape(-1, len(bands)) for window in windows])
    values[(values < 0) | (values > 100 * (1 + _SLACK))] = 0
    totals = values.sum(-1)
    values, totals = values[totals > 0], totals[totals > 0]
    # Years of one map mostly repeat a code.
    if not len(values) or np.mean((values == values[:, :1]).all(1) & (values[:, 0] >= 1)) > 0.5:
        return None
    for whole in 1, 100:
        if totals.max() <= whole * (1 + _SLACK) and np.mean(totals >= whole * (1 - _SLACK)) >= 0.5:
            return ShareStack(tuple(bands), _codes(list(map(raster.dataset.GetRasterBand, bands)), legend), whole)
    return None


def _codes(bands: Sequence[gdal.Band], legend: Legend | None) -> tuple[int, ...]:
    """From the bands' descriptions or their NetCDF coordinate; failing those, the bands are classes 1, 2, 3..."""
    tags = [band.GetMetadata() for band in bands]
    descriptions = [band.GetDescription() for band in bands]
    found = [legend.find(text) for text in descriptions] if legend else []
    if legend and any(index is not None and parse_code(text) is None for text, index in zip(descriptions, found)):
        # Some bands bear the names of classes, so all must.
        return tuple(legend.classes[legend.index(text)].codes[0] for text in descriptions)
    candidates = [[parse_code(_CODE_PREFIX.sub("", text)) for text in descriptions]]
    candidates.append([parse_code(each.get("CODES", "").partition(",")[0]) for each in tags])
    candidates += [[parse_code(each.get(key, "")) for each in tags] for key in tags[0] if key.startswith("NETCDF_DIM_")]
    for listed in candidates:
        codes = tuple(code for code in listed if code is not None)
        if len(set(codes)) == len(bands):
            return codes
    from_zero = legend is not None and sorted(legend.by_code) == list(range(len(bands)))
    return tuple(range(len(bands)) if from_zero else range(1, len(bands) + 1))


@dataclass(frozen=True)
class Mask:
    """Pixels that are unmapped whatever they hold: under a mask, transparent, or in a gap of a mosaic."""

    alpha_band: int = 0
    tiles: tuple[Window, ...] = ()  # of a mosaic, in stored rows and columns
    no_data: Ranges = ()

    def read(self, raster: Raster, band: gdal.Band, window: Window) -> np.ndarray | None:
        """(row, column): true where a pixel is unmapped; None if none is."""
        hidden = []
        if band.GetMaskFlags() in (0, gdal.GMF_PER_DATASET):
            hidden.append(raster.read_raw(band.GetMaskBand(), window) == 0)
        if self.alpha_band:
            hidden.append(raster.read_raw(raster.dataset.GetRasterBand(self.alpha_band), window) == 0)
        if self.no_data:
            hidden.append(within(raster.read_values(band, window), self.no_data))
        if self.tiles:
            hidden.append(raster.placement.read(window, self._gaps))
        return np.any(hidden, axis=0) if any(each.any() for each in hidden) else None

    def _gaps(self, stored: Window) -> np.ndarray:
        gaps = np.ones((stored.height, stored.width), bool)
        for tile in self.tiles:
            if not (part := tile.clipped(stored)).empty:
                gaps[part.within(stored).slices] = False
        return gaps


def alpha_band(raster: Raster, samples: Sequence[Window]) -> int:
    """Its number, or 0. The fourth of four bands of bytes is often called alpha although it holds data."""
    last = raster.dataset.GetRasterBand(raster.dataset.RasterCount)
    if last.GetBand() == 1 or last.GetColorInterpretation() != gdal.GCI_AlphaBand:
        return 0
    on_or_off = all(np.isin(raster.read_raw(last, window), (0, 255, 65535)).all() for window in samples)
    return last.GetBand() if on_or_off else 0


def mosaic_tiles(band: gdal.Band) -> tuple[Window, ...]:
    """Where a virtual raster's sources lie; empty for any other file."""
    places = [_TILE.search(source) for source in (band.GetMetadata("vrt_sources") or {}).values()]
    tiles = tuple(_window(*map(float, place.groups())) for place in places if place)
    return tiles if len(tiles) == len(places) else ()


def _window(x: float, y: float, width: float, height: float) -> Window:
    return Window(round(y), round(x), round(y + height) - round(y), round(x + width) - round(x))


@dataclass(frozen=True)
class CoverMap:
    """Holds no open file, so that any thread or worker can read it. Windows may reach outside the map."""

    name: str  # the parameter that it was given as
    source: str
    variable: str  # of a NetCDF file
    placement: Placement
    files: tuple[str, ...]
    block: tuple[int, int]  # the height and width in which the file is stored
    band: int
    stack: ShareStack | None
    mask: Mask
    unsigned: bool  # signed storage that stands for unsigned codes
    signed_bytes: bool
    legend: Legend | None
    labels: ClassLabels  # what the file itself calls its codes
    no_data: frozenset[int]  # codes that are declared to be no land cover
    nodata_tags: frozenset[int]  # codes that the file calls nodata, although the legend may name them
    marks_gaps: bool  # the file has a nodata value other than 0, so a 0 is no gap
    products: tuple[str, ...]  # built-in legends that its colours or its title point to
    year_clues: YearClues
    credits: tuple[str, ...] = ()
    stored: Legend = field(default_factory=lambda: Legend(()))  # a cover layer's own, with its roles
    recoded: Mapping[int, int] = field(default_factory=dict)  # stored codes that are read as others
    held: tuple[Window, np.ndarray] | None = None  # see `holding`

    @property
    def grid(self) -> Grid:
        return self.placement.grid

    @property
    def is_stack(self) -> bool:
        return self.stack is not None

    @cached_property
    def named(self) -> frozenset[int]:
        """The codes that the legend names or, without one, the file."""
        own = (code for code, (name, _) in self.labels.items() if name)
        return frozenset(self.legend.by_code if self.legend else own)

    @cached_property
    def unmapped(self) -> frozenset[int]:
        """The codes that are no land cover, declared or not."""
        return self.no_data | (FILL_CODES - self.named) | {NO_CODE}

    def class_codes(self, codes: Iterable[int]) -> set[int]:
        """Those of the codes that are land cover. A legend without a 0 makes it background."""
        return set(codes) - self.unmapped - ({0} if self.legend and 0 not in self.named else set())

    def _open(self) -> Raster:
        if self.variable:
            variable = NetcdfFile(file_of(self.source)).variables[self.variable]
            return Raster(self.source, self.placement, variable=variable)
        return Raster(self.source, self.placement, open_raster(self.source))

    def tags(self) -> dict[str, str]:
        """The file's metadata."""
        return dict(self._open().dataset.GetMetadata())

    def holding(self, window: Window) -> CoverMap:
        """The same map with a window in memory, so that reading within it decodes nothing again."""
        return replace(self, held=(window, self.read(window)))

    def read(self, window: Window) -> np.ndarray:
        """Integer codes (row, column) or, of a stack, shares (row, column, band). They must not be changed."""
        if self.held and window.clipped(self.held[0]) == window:
            return self.held[1][window.within(self.held[0]).slices]
        inside = window.clipped(self.grid.whole)
        if inside == window and not window.empty:
            return self._read(self._open(), window)
        if self.stack:
            values = np.zeros((window.height, window.width, len(self.stack.codes)), "f4")
        else:
            values = np.full((window.height, window.width), NO_CODE, "i4")
        if not inside.empty:
            values[inside.within(window).slices] = self._read(self._open(), inside)
        return values

    def _read(self, raster: Raster, window: Window) -> np.ndarray:
        values = self._read_stored(raster, window)
        if not self.recoded:
            return values
        codes, places = factorize(values)
        return np.array([self.recoded.get(code, code) for code in codes.tolist()], "i4").take(places)

    def _read_stored(self, raster: Raster, window: Window) -> np.ndarray:
        band = raster.dataset.GetRasterBand(self.band)
        if not self.stack and self._is_hole(band, window):
            return np.broadcast_to(np.int32(NO_CODE), (window.height, window.width))
        missing = self.mask.read(raster, band, window)
        if self.stack:
            shares = self.stack.read(raster, window)
            return shares if missing is None else shares * ~missing[..., None]
        values = np.ascontiguousarray(raster.read_raw(band, window))
        if self.unsigned:
            values = values.view(f"u{values.itemsize}")
        nodata, scale, offset = band.GetNoDataValue(), band.GetScale() or 1, band.GetOffset() or 0
        if nodata is not None and abs(nodata) < 2**31 and (nodata % 1 or (scale, offset) != (1, 0)):
            missing = np.isclose(values, nodata, 1e-7, 0) | (False if missing is None else missing)
        if (scale, offset) != (1, 0):
            values = values * float(scale) + offset
        if missing is None or not missing.any():
            return whole_numbers(values, self.name)
        codes = whole_numbers(np.where(missing, values.dtype.type(0), values), self.name).astype("i4")
        codes[missing] = NO_CODE
        return codes

    def _is_hole(self, band: gdal.Band, window: Window) -> bool:
        """Whether a sparse file or a mosaic stores nothing in the window, which then need not be read."""
        fill = band.GetNoDataValue() or 0
        if not (self.placement.as_stored and (self.mask.tiles or self.recoded.get(fill, fill) in self.unmapped)):
            return False
        status, _ = band.GetDataCoverageStatus(
            window.column, window.row, window.width, window.height, gdal.GDAL_DATA_COVERAGE_STATUS_DATA
        )
        return bool(status == gdal.GDAL_DATA_COVERAGE_STATUS_EMPTY)

    def samples(self, window: Window | None = None) -> list[np.ndarray]:
        """What `read` gives for a few small parts of the map, or of a window inside it."""
        raster = self._open()
        return [self._read(raster, part) for part in sample_windows(window or self.grid.whole)]

    def sampled_codes(self, window: Window | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Codes, and how many pixels of `samples` have each."""
        samples = self.samples(window)
        if self.stack:
            return np.array(self.stack.codes), np.sum([sample.sum((0, 1)) for sample in samples], axis=0)
        return np.unique(np.concatenate([sample.ravel() for sample in samples]), return_counts=True)

    def classes_of(self, codes: np.ndarray) -> np.ndarray:
        """Each code's index in the legend; -1 if it is no land cover, -2 if the legend lacks it."""
        known = self.legend.by_code if self.legend else {}
        background = self.unmapped if 0 in known else self.unmapped | {0}
        return np.array([-1 if code in background else known.get(code, -2) for code in codes.tolist()], "i2")

    def check_fit(self, codes: np.ndarray, amounts: np.ndarray, tolerated: float = STRAY_PART) -> list[int]:
        """Refuse `amounts` of `codes` that do not fit the legend. Returns the few strays that are let through."""
        classes = self.classes_of(codes)
        stray = (classes == -2) & (amounts > 0)
        part = amounts[stray].sum() / max(amounts[classes != -1].sum(), 1e-30)
        stored = {new: old for old, new in self.recoded.items()}
        strays = sorted({stored.get(code, code) for code in codes[stray].tolist()})
        if part > tolerated:
            message = tr(
                "The codes of {parameter} do not fit the model: {part:.0%} of the land read has codes that the model "
                "does not know ({codes}). Its classes are: {known}. Use a map with the codes that the model was "
                "trained on, and check BAND."
            )
            listed, known = ", ".join(map(str, strays[:20])), self.legend.listing() if self.legend else ""
            raise UserError(message.format(parameter=self.name, part=part, codes=listed, known=known))
        return strays

    def read_classes(self, window: Window) -> np.ndarray:
        """Of a map of codes: each pixel's index in the legend as int16, or -1 where it is unmapped."""
        codes, places = factorize(self.read(window))
        self.check_fit(codes, np.bincount(places.ravel(), minlength=len(codes)))
        return np.maximum(self.classes_of(codes), -1).take(places)

    def read_shares(self, window: Window) -> np.ndarray:
        """(row, column, class) as float32. A pixel's shares add up to its mapped part."""
        count = len(self.legend or ())
        if not self.stack:
            return (self.read_classes(window)[..., None] == np.arange(count)).astype("f4")
        shares, codes = self.read(window), np.array(self.stack.codes)
        self.check_fit(codes, shares.sum((0, 1)))
        return shares @ (self.classes_of(codes)[:, None] == np.arange(count)).astype("f4")


def sample_windows(whole: Window) -> list[Window]:
    """At most nine small parts, spread over a window."""
    if whole.height * whole.width <= 9 * _SAMPLE_SIDE**2:
        return [whole]
    rows, columns = (
        sorted({start + max((size - _SAMPLE_SIDE) * sixth // 6, 0) for sixth in (1, 3, 5)})
        for start, size in ((whole.row, whole.height), (whole.column, whole.width))
    )
    return [Window(row, column, _SAMPLE_SIDE, _SAMPLE_SIDE).clipped(whole) for row in rows for column in columns]
