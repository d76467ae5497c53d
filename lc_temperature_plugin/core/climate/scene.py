"""One file of temperatures: what is stated or guessed of it, and its maps as a series, whatever its format."""

from __future__ import annotations

import datetime
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePath
from typing import Any, Callable

import numpy as np

from ..outputs import PathLike
from ..rasters.earth import transform_points
from ..rasters.georeference import Placement, Ranges, as_stored, within
from ..rasters.grid import Grid, Window
from .calendars import Step
from .products import PRODUCTS, Product, product_named
from .quantities import time_of_day_in

_MODEL_RUN = re.compile(r"r\d+i\d+p\d+")  # in the names of CMIP and CORDEX, "day" means daily


@dataclass(frozen=True)
class Scene:
    """A file with what is known of it. What it states outranks the file's names and tags; the rest is guessed.

    Parameters:
        address: A path, or anything else that GDAL opens.
        time: When its one map was measured: a date, or a datetime (UTC unless it has a time zone).
        product: A row of `products.PRODUCTS`, such as `product_named("MYD11A1")`.
        platforms: The satellites, by their keys in the product's `platforms`, such as {"Aqua"}.
        time_of_day: "day" or "night".
        scale, offset: Temperature = stored number × scale + offset, in the file's unit (K for all the products).
            The scale and offset of a `TemperatureOptions` outrank them.
        quality: The addresses of its quality layers by the layers' names, such as {"QA_PIXEL": address}.
    """

    address: PathLike
    time: datetime.date | None = None
    product: Product | None = None
    platforms: frozenset[str] = frozenset()
    time_of_day: str = ""
    scale: float | None = None
    offset: float | None = None
    quality: Mapping[str, PathLike] = field(default_factory=dict)


def guess_scene(file_name: str, variable: str, names: str, product: Product | None = None) -> Scene:
    """What a file's `names` say of it, given its `product` if that is known."""
    product, text = product or product_named(names), names.lower()
    patterns = {name: form for each in ([product] if product else PRODUCTS) for name, form in each.platforms.items()}
    # A product's code outranks a word such as terra, which may be part of a place's name.
    codes = " ".join(match[0] for match in re.finditer(product.pattern, text)) if product else ""
    platforms = frozenset(
        name for name, form in patterns.items() if len(patterns) == 1 or re.search(form, codes or text)
    )
    fixed = next((time for form, time in (product.time_of_day if product else ()) if re.search(form, text)), "")
    time_of_day = time_of_day_in(variable) or fixed or time_of_day_in("" if _MODEL_RUN.search(file_name) else file_name)
    return Scene(file_name, product=product, platforms=platforms, time_of_day=time_of_day)


# Stored numbers (step, row, column), given the first step, the number of steps and a window.
Fetch = Callable[[int, int, Window], np.ndarray]
_NOTHING_STATED = Scene("")
_LARGEST = float(np.finfo("f4").max)


@dataclass(frozen=True)
class Packing:
    """How stored numbers stand for values. Fills and limits are stored numbers."""

    dtype: np.dtype
    scale: float = 1
    offset: float = 0
    fills: tuple[float, ...] = ()
    low: float = -np.inf
    high: float = np.inf

    @property
    def scaled(self) -> bool:
        return (self.scale, self.offset) != (1, 0)

    def rescaled(self, scale: float | None, offset: float | None) -> Packing:
        """With the user's scale and offset, where given, in place of the file's."""
        scale, offset = self.scale if scale is None else scale, self.offset if offset is None else offset
        return replace(self, scale=scale, offset=offset)

    def valid(self, stored: np.ndarray) -> np.ndarray:
        valid = (stored >= self.low) & (stored <= self.high)
        for fill in self.fills:
            if self.low <= fill <= self.high:
                valid &= stored != fill
        return valid


def numbers_in(attribute: Any) -> list[float]:
    """The numbers of an attribute, which GDAL gives as a number, a tuple or text."""
    return [float(text) for text in re.findall(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", str(attribute))]


def packing_of(dtype: np.dtype, scale: float, offset: float, fills: list[float], tags: Mapping[str, Any]) -> Packing:
    """Add CF's missing values and valid range to what GDAL reports."""
    fills = fills + numbers_in(tags.get("_FillValue")) + numbers_in(tags.get("missing_value"))
    limits = numbers_in(tags.get("valid_range"))
    if len(limits) != 2:
        limits = [
            (numbers_in(tags.get(key)) or [end])[0] for key, end in (("valid_min", -np.inf), ("valid_max", np.inf))
        ]
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            fills = [float(dtype.type(fill)) for fill in fills]
    elif dtype.kind == "u" and str(tags.get("_Unsigned")).lower() == "true":  # its attributes are signed
        fills, limits = ([n + 256**dtype.itemsize if n < 0 else n for n in each] for each in (fills, limits))
    # Some producers give the range of packed numbers in degrees.
    decimals = any("." in str(tags.get(key)) for key in ("valid_range", "valid_min", "valid_max"))
    if dtype.kind != "f" and (decimals or abs(scale) < 0.05) and all(abs(n) <= 500 or np.isinf(n) for n in limits):
        limits = sorted((limit - offset) / scale for limit in limits)
    if dtype.kind == "f" and scale == 1 and limits[0] > 500:  # left over from when the numbers were packed
        limits = [-np.inf, np.inf]
    low, high = np.clip(limits, -_LARGEST, _LARGEST).tolist() if limits[0] < limits[1] else (-_LARGEST, _LARGEST)
    return Packing(dtype, scale, offset, tuple({fill for fill in fills if np.isfinite(fill)}), low, high)


@dataclass(frozen=True, eq=False)
class Stack:
    """It holds no open file, so a series may have thousands."""

    source: str
    files: list[str]
    name: str  # of the variable; may be empty
    placement: Placement
    steps: list[Step]
    labels: list[str]  # the bands' descriptions
    tags: Mapping[str, Any]  # the file's and the variable's attributes
    unit: str
    packing: Packing
    chunk: tuple[int, int, int]  # steps, rows and columns that are stored together
    run: int  # one read never crosses a multiple of this many steps
    open_stored: Callable[[], Fetch]
    stated: Scene = _NOTHING_STATED
    concurrent: bool = False  # other files can be read on other threads meanwhile, which NetCDF and HDF do not allow

    @property
    def grid(self) -> Grid:
        return self.placement.grid

    @cached_property
    def file_name(self) -> str:
        return PurePath(self.files[0]).name

    @property
    def title(self) -> str:
        """What messages call it."""
        return f"{self.file_name} ({self.name})" if self.name else self.file_name

    @cached_property
    def guessed(self) -> Scene:
        """From all the text that may name its product, unless that is stated."""
        tags = (str(self.tags.get(key, "")) for key in ("SHORTNAME", "ShortName", "LOCALGRANULEID"))
        names = " ".join([self.file_name, self.name, *tags, *self.labels[:1]])
        return guess_scene(self.file_name, self.name, names, self.stated.product)

    @cached_property
    def _lon_lat(self) -> np.ndarray:
        """Of its middle, and of the middles of its four edges."""
        rows, columns = np.array([[0.5, 0, 1, 0.5, 0.5], [0.5, 0.5, 0.5, 0, 1]])
        x, y = self.grid.to_map(rows * self.grid.height, columns * self.grid.width)
        return np.array(transform_points(self.grid.wkt, "EPSG:4326", x, y))

    @property
    def middle(self) -> tuple[float, float]:
        """Longitude and latitude in degrees."""
        return float(self._lon_lat[0, 0]), float(self._lon_lat[1, 0])

    @property
    def latitudes(self) -> tuple[float, float]:
        """About its southern and northern limit in degrees; the poles, if its edges lie off the globe."""
        found = self._lon_lat[1]
        return (float(found.min()), float(found.max())) if np.isfinite(found).all() else (-90, 90)

    def without(self, ranges: Ranges) -> Stack:
        """With the values in `ranges` as nodata."""
        if not ranges:
            return self
        hidden = as_stored(ranges, self.packing.scale, self.packing.offset)

        def open_stored() -> Fetch:
            fetch = self.open_stored()

            def masked(first: int, count: int, window: Window) -> np.ndarray:
                stored = fetch(first, count, window)
                return np.where(within(stored, hidden), np.nan, stored).astype("f4")

            return masked

        return replace(self, open_stored=open_stored, packing=replace(self.packing, dtype=np.dtype("f4")))

    def open(self) -> Fetch:
        """A reader of windows of `grid`. The file stays open as long as the reader lives."""
        fetch = self.open_stored()
        return lambda first, count, window: self.placement.read(window, lambda stored: fetch(first, count, stored))
