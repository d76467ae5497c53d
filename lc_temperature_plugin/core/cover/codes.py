"""Class codes from the numbers that a band stores."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from ..errors import UserError
from ..text import tr

NO_CODE = -(2**31)  # a pixel that is masked, NaN or too extreme to be a code
# Numbers that mean "no data" even where the file forgot to say so, unless a legend names them.
FILL_CODES = frozenset({-32768, -32767, -9999, -999, -128, -127, -1, 255, 9999, 32767, 65535, 2**31 - 1, NO_CODE + 1})
# Of the classes that `buildmap` knows only by name. Each depends on the name alone, and lies above any product's.
NAMED_CODES = range(100_000, 1_000_000)
PERCENT_FILLS = FILL_CODES | {253, 254}  # Copernicus has 254 for clouds and 255 for outside
PERCENT_UNITS = ("%", "percent")
_LARGEST = 2**31 - 1
_ROUNDING = 1e-3


def whole_numbers(values: np.ndarray, name: str) -> np.ndarray:
    """Stored values as integers of at most 32 bits."""
    if values.dtype.kind in "iu" and (values.itemsize <= 2 or values.dtype == "i4"):
        return values
    with np.errstate(invalid="ignore"):
        codes = values.astype("i4")
        odd = codes.astype(values.dtype) != values if values.dtype.kind == "f" else codes != values
    if odd.any():
        rest = values[odd]
        usable = np.abs(rest, dtype="f8") < _LARGEST
        whole = np.rint(rest[usable])
        if (off := np.abs(rest[usable] - whole) > _ROUNDING).any():
            raise not_classes(name, tr("it holds fractions such as {value:.6g}").format(value=rest[usable][off][0]))
        mended = np.full(len(rest), NO_CODE, "i4")
        mended[usable] = whole
        codes[odd] = mended
    return codes


def buildmap_advice() -> str:
    return tr("To use a percent raster, such as tree canopy, or polygons, first make a map with lctemp:buildmap.")


def not_classes(name: str, evidence: str) -> UserError:
    message = tr(
        "{parameter} is a continuous or interpolated raster, not a map of classes: {evidence}. Use the original "
        "land-cover map, which needs no resampling here, or resample it with nearest neighbour. {advice}"
    )
    return UserError(message.format(parameter=name, evidence=evidence, advice=buildmap_advice()))


def nodata_codes(nodata: float | None, dtype: np.dtype) -> set[int]:
    """The codes that a nodata tag stands for. A byte's tag may have been written with the wrong sign."""
    if nodata is None or not abs(nodata) < _LARGEST or nodata != int(nodata):
        return set()
    if dtype.itemsize <= 2 and -(2 ** (8 * dtype.itemsize - 1)) <= nodata < 2 ** (8 * dtype.itemsize):
        return {int(np.array(int(nodata)).astype(dtype))}
    return {int(nodata)}


def factorize(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A short table (code,), which may hold codes that do not occur, and each value's place in it, like `values`."""
    if values.itemsize == 1:
        return np.arange(256, dtype="u1").view(values.dtype).astype("i4"), values.view("u1")
    if values.itemsize == 2:
        present = np.flatnonzero(np.bincount(values.view("u2").ravel()))
        places = np.zeros(2**16, "u2")
        places[present] = np.arange(len(present))
        return present.astype("u2").view(values.dtype).astype("i4"), places.take(values.view("u2"))
    if values.max() < 2**16 - 1 and not ((values < 0) & (values != NO_CODE)).any():  # quicker than sorting
        table, places = factorize(np.maximum(values, -1).astype("u2"))
        return np.where(table == 2**16 - 1, NO_CODE, table), places
    table = np.unique(values)
    return table, np.searchsorted(table, values)


def looks_measured(samples: Collection[np.ndarray], unmapped: Collection[int]) -> bool:
    """Whether neighbours differ only slightly, within a long run of numbers that no legend would start so high."""
    values = np.concatenate([sample.ravel() for sample in samples])
    values = values[~np.isin(values, [0, *unmapped])].astype("i8")
    codes, steps = np.unique(values), np.abs(np.diff(values))
    if len(codes) < 10 or 0 < codes[0] <= 11 or codes[0] % 100 <= 1 or np.ptp(codes) > 1.2 * len(codes):
        return False
    return bool(np.mean(steps[steps > 0] <= 2) > 0.85)


def looks_interpolated(samples: Collection[np.ndarray], unmapped: Collection[int]) -> bool:
    """Whether a few common codes are joined by ramps of rare ones, as bilinear resampling leaves them."""
    values = np.concatenate([sample.ravel() for sample in samples])
    values = values[~np.isin(values, list(unmapped))].astype("i8")
    codes, counts = np.unique(values, return_counts=True)
    if len(codes) < 8:
        return False
    padded = np.pad(counts, 1)
    common = codes[counts >= 2 * np.maximum(padded[:-2], padded[2:])]
    runs = values[np.flatnonzero(np.diff(values, prepend=values[0] - 1))]
    steps = np.sign(np.diff(runs))
    on_ramp = (steps[:-1] == steps[1:])[~np.isin(runs[1:-1], common)]
    spiky = len(common) >= 2 and counts.max() > 8 * np.median(counts)
    return bool(spiky and len(on_ramp) >= 50 and on_ramp.mean() > 0.6)
