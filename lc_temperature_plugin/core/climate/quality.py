"""Landsat's QA_PIXEL and MODIS's QC layers, paired with the temperatures that they screen."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Callable

import numpy as np

from ..errors import UserError
from ..outputs import PathLike
from ..rasters.grid import Grid, Window
from ..text import tr
from .calendars import Step
from .options import Reading
from .quantities import names_quality, unit_of
from .source import Source, open_stack
from .stack import Fetch, Stack

_LANDSAT_UNUSABLE = 0b11111  # fill, dilated cloud, cirrus, cloud, cloud shadow
_OTHER_LAYERS = re.compile(r"st_b\d|sr_b\d|lst_day|lst_night|st_qa|radsat|aerosol|cloud_qa|bqa|pixel_qa")
_LANDSAT_LAYER = re.compile(r"qa_?pixel")


def _landsat_clear(flags: np.ndarray) -> np.ndarray:
    return (flags & _LANDSAT_UNUSABLE) == 0


def _modis_clear(flags: np.ndarray) -> np.ndarray:
    """Good quality, or other quality with an error of at most 2 K."""
    return ((flags & 0b11) == 0) | ((flags & 0b1000_0011) == 0b01)


def _mod21_clear(flags: np.ndarray) -> np.ndarray:
    """The 16-bit flags of MOD21 and VNP21: produced, free of cloud, and with an error of at most 2 K."""
    return ((flags & 0b11_0010) == 0) & (((flags & 0b11) == 0) | ((flags >> 14) != 0))


@dataclass(frozen=True)
class Flags:
    """One step of a quality layer."""

    stack: Stack
    index: int
    place: Window  # of the temperatures on the quality layer's grid
    clear: Callable[[np.ndarray], np.ndarray]


def _rule(quality: Stack, source: Source) -> Callable[[np.ndarray], np.ndarray]:
    title, dtype = (quality.name or quality.file_name).lower(), quality.packing.dtype
    other = quality.source == source.stack.source and quality.name == source.stack.name
    other = other or bool(_OTHER_LAYERS.search(title) and not re.search("qc|qa_pixel", title))
    if unit_of(quality.unit) or quality.packing.scaled or other:
        message = tr("{title} is not a quality layer. Give Landsat Collection 2's QA_PIXEL or MODIS's QC as QUALITY.")
        raise UserError(message.format(title=quality.title))
    if _LANDSAT_LAYER.search(title) or source.landsat:
        return _landsat_clear
    if re.search(r"(mod|myd|vnp|vj1)21(a1|_l2)", quality.title.lower()):
        return _mod21_clear
    modis = "qc" in title or source.unit == "modis" or dtype.itemsize == 1 or source.stack.packing.scaled
    return _modis_clear if modis else _landsat_clear


def _preference(night: bool, name: str, attributes: Mapping[str, object]) -> int:
    name = name.lower()
    if not names_quality(name) or _OTHER_LAYERS.search(name):
        return 0
    return 1 + (("night" in name) == night)


def _date_text(step: Step) -> str:
    return "-".join(f"{int(part):02}" for part in (step.year, *step.months[:1], step.day) if part)


def _shared_start(first: str, second: str) -> int:
    return next((index for index, (a, b) in enumerate(zip(first, second)) if a != b), len(first))


@lru_cache(maxsize=64)
def _place(quality: Grid, temperatures: Grid) -> Window | None:
    """Where the temperatures lie on a quality layer that has their cells and covers them all."""
    place = quality.aligned_window(temperatures)
    return place if place and place.clipped(quality.whole) == place else None


def _best_flags(source: Source, index: int, candidates: Sequence[tuple[Stack, int]], parameter: str) -> Flags:
    """Among the quality steps of a date: the one in the same place, with the likest name and the nearest hour."""
    stack, step = source.stack, source.stack.steps[index]
    ranked = [
        (_shared_start(stack.file_name, layer.file_name), -abs(layer.steps[at].day - step.day), layer, at, place)
        for layer, at in candidates
        if (place := _place(layer.grid, stack.grid))
    ]
    if not ranked:
        message = tr(
            "{parameter} has no layer on the grid of {title} for its date ({date}). Give each scene's own "
            "quality layer, cut as the scene is and with the date in its name."
        )
        raise UserError(message.format(parameter=parameter, title=stack.title, date=_date_text(step) or tr("unknown")))
    _, _, layer, at, place = max(ranked, key=lambda entry: entry[:2])
    return Flags(layer, at, place, _rule(layer, source))


def pair_quality(
    sources: Sequence[Source], used: Sequence[np.ndarray], paths: Sequence[PathLike], parameter: str
) -> list[dict[int, Flags]]:
    """For each source, the flags of its `used` steps: those of the same date and place, or else in the same order."""
    prefer = partial(_preference, any("night" in source.quantity for source in sources))
    layers, stacks = [open_stack(path, Reading(), prefer) for path in paths], [source.stack for source in sources]
    by_date = defaultdict(list)
    for layer in layers:
        for index, step in enumerate(layer.steps):
            by_date[step.year, step.months, int(step.day)].append((layer, index))
    undated = not all(step.months for stack in layers + stacks for step in stack.steps)
    in_order = undated and [len(each.steps) for each in layers] == [len(each.steps) for each in stacks]

    def candidates(number: int, index: int) -> list[tuple[Stack, int]]:
        step = stacks[number].steps[index]
        return [(layers[number], index)] if in_order else by_date[step.year, step.months, int(step.day)]

    return [
        {index: _best_flags(source, index, candidates(number, index), parameter) for index in indices.tolist()}
        for number, (source, indices) in enumerate(zip(sources, used))
    ]


def read_clear(flags: Sequence[Flags], window: Window, readers: dict[Stack, Fetch]) -> np.ndarray:
    """Where each step is usable, (step, row, column). `readers` keeps the layers open between calls."""
    first = flags[0]
    together = all((each.stack, each.index) == (first.stack, first.index + n) for n, each in enumerate(flags))
    if not together or first.index // first.stack.run != flags[-1].index // first.stack.run:
        return np.concatenate([read_clear([each], window, readers) for each in flags])
    if first.stack not in readers:
        readers.clear()
        readers[first.stack] = first.stack.open()
    place = window._replace(row=window.row + first.place.row, column=window.column + first.place.column)
    # Nodata tags are left aside: MODIS's best flag is 0, which exports often tag as nodata.
    values = readers[first.stack](first.index, len(flags), place)
    if values.dtype.kind != "f":
        return first.clear(values.astype("u2", copy=False))
    known = (values >= 0) & (values < 2**16)
    whole = np.where(known, values, 0).astype("u2")
    if (known & (whole != values)).any():
        message = tr("{title} holds fractions, so its flags were interpolated. Export it with nearest neighbour.")
        raise UserError(message.format(title=first.stack.title))
    return first.clear(whole) & known
