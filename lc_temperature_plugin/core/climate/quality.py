"""Quality layers, paired with the temperatures that they screen."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from ..errors import UserError
from ..outputs import PathLike
from ..rasters.grid import Grid, Window
from ..text import tr
from .calendars import Step
from .options import Reading
from .overpass import Overpass, overpasses
from .products import NIGHT, Product, QualityRule, product_named
from .quality_rules import CLOUD_MASK, names_other_layer, not_a_quality_layer, records_clouds, rule_for, whole_flags
from .quantities import names_quality
from .stack import Fetch, Stack
from .temperature_file import TemperatureFile, open_stack

_MOST_OPEN_LAYERS = 4


@dataclass(frozen=True)
class Flags:
    """One step of a quality layer."""

    stack: Stack
    index: int
    place: Window  # of the temperatures on the quality layer's grid
    rule: QualityRule


@dataclass(frozen=True, eq=False)
class _Layer:
    stack: Stack
    product: Product | None
    overpasses: list[Overpass]
    rules: dict[str, QualityRule]  # as found so far, by the pattern of the product that they were found for

    def rule(self, file: TemperatureFile) -> QualityRule:
        if (self.stack.source, self.stack.name) == (file.stack.source, file.stack.name):
            raise not_a_quality_layer(self.stack)
        product = self.product or file.product
        key = product.pattern if product else ""
        if key not in self.rules:
            self.rules[key] = rule_for(self.stack, product)
        return self.rules[key]


def _open_layer(path: PathLike, night: bool) -> _Layer:
    stack = open_stack(path, Reading(), partial(_preference, night))
    product = product_named(stack.names)
    return _Layer(stack, product, overpasses(stack, product, ""), {})


def _preference(night: bool, name: str, attributes: Mapping[str, object]) -> int:
    """In a file of many variables: its cloud mask, or else the flags of the right time of day."""
    name = name.lower()
    if re.fullmatch(rf"(sds_)?{CLOUD_MASK.layer}_?(mask|final)?", name):
        return 3
    if not names_quality(name) or names_other_layer(name):
        return 0
    return 1 + (("night" in name) == night)


def _same_overpass(first: Overpass, second: Overpass) -> bool:
    """As far as both are known."""
    pairs = zip(*((each.time_of_day, each.hour, each.platforms, each.families) for each in (first, second)))
    return all(one == other for one, other in pairs if one and other)


def _date_text(step: Step) -> str:
    return "-".join(f"{int(part):02}" for part in (step.year, *step.months[:1], step.day) if part)


def _shared_start(first: str, second: str) -> int:
    return next((index for index, (a, b) in enumerate(zip(first, second)) if a != b), len(first))


@lru_cache(maxsize=64)
def _place(quality: Grid, temperatures: Grid) -> Window | None:
    """Where the temperatures lie on a quality layer that has their cells and covers them all."""
    place = quality.aligned_window(temperatures)
    return place if place and place.clipped(quality.whole) == place else None


def _best_flags(
    file: TemperatureFile, index: int, candidates: Sequence[tuple[_Layer, int]], parameter: str
) -> tuple[Flags, ...]:
    """Of each kind of layer of a date, the one in the same place with the likest name and the nearest hour."""
    stack, step = file.stack, file.stack.steps[index]
    fitting = [
        Flags(layer.stack, at, place, layer.rule(file))
        for layer, at in candidates
        if _same_overpass(layer.overpasses[at], file.overpasses[index])
        and (place := _place(layer.stack.grid, stack.grid))
    ]
    if not fitting:
        message = tr(
            "{parameter} has no layer on the grid of {title} for its date ({date}), satellite and time of day. Give "
            "each scene's own quality layer, cut as the scene is and with the date in its name."
        )
        raise UserError(message.format(parameter=parameter, title=stack.title, date=_date_text(step) or tr("unknown")))

    def likeness(flags: Flags) -> tuple[int, float]:
        return _shared_start(stack.file_name, flags.stack.file_name), -abs(
            flags.stack.steps[flags.index].day - step.day
        )

    rules = dict.fromkeys(flags.rule for flags in fitting)
    return tuple(max((flags for flags in fitting if flags.rule is rule), key=likeness) for rule in rules)


def _require_cloud_flags(paired: Sequence[Mapping[int, tuple[Flags, ...]]], parameter: str) -> None:
    qc_only = [each[0] for steps in paired for each in steps.values() if all(flags.rule.cloud for flags in each)]
    if qc_only and not any(records_clouds(*pair) for pair in {(flags.stack, flags.rule) for flags in qc_only}):
        message = tr(
            "{title} does not record clouds, so they would be kept. Add each scene's cloud mask (its “cloud” "
            "layer) to {parameter}."
        )
        raise UserError(message.format(title=qc_only[0].stack.title, parameter=parameter))


def pair_quality(
    files: Sequence[TemperatureFile], used: Sequence[np.ndarray], paths: Sequence[PathLike], parameter: str
) -> list[dict[int, tuple[Flags, ...]]]:
    """For each file, the flags of its `used` steps: those of the same date and place, or else in the same order."""
    times = {file.overpasses[index].time_of_day for file, each in zip(files, used) for index in each.tolist()}
    night = NIGHT in times or any("night" in file.quantity for file in files)
    layers, stacks = [_open_layer(path, night) for path in paths], [file.stack for file in files]
    by_date = defaultdict(list)
    for layer in layers:
        for index, step in enumerate(layer.stack.steps):
            by_date[step.year, step.months, int(step.day)].append((layer, index))
    undated = not all(step.months for stack in (*(layer.stack for layer in layers), *stacks) for step in stack.steps)
    in_order = undated and [len(each.stack.steps) for each in layers] == [len(each.steps) for each in stacks]

    def candidates(number: int, index: int) -> list[tuple[_Layer, int]]:
        step = stacks[number].steps[index]
        return [(layers[number], index)] if in_order else by_date[step.year, step.months, int(step.day)]

    paired = [
        {index: _best_flags(file, index, candidates(number, index), parameter) for index in indices.tolist()}
        for number, (file, indices) in enumerate(zip(files, used))
    ]
    _require_cloud_flags(paired, parameter)
    return paired


def read_clear(steps: Sequence[tuple[Flags, ...]], window: Window, readers: dict[Stack, Fetch]) -> np.ndarray:
    """Where each step passes all its layers, (step, row, column). `readers` keeps the layers open between calls."""
    if len({len(each) for each in steps}) > 1:
        return np.concatenate([read_clear([each], window, readers) for each in steps])
    return np.logical_and.reduce([_read_usable(flags, window, readers) for flags in zip(*steps)])


def _read_usable(flags: Sequence[Flags], window: Window, readers: dict[Stack, Fetch]) -> np.ndarray:
    first = flags[0]
    together = all((each.stack, each.index) == (first.stack, first.index + n) for n, each in enumerate(flags))
    if not together or first.index // first.stack.run != flags[-1].index // first.stack.run:
        return np.concatenate([_read_usable([each], window, readers) for each in flags])
    if first.stack not in readers:
        if len(readers) >= _MOST_OPEN_LAYERS:
            readers.clear()
        readers[first.stack] = first.stack.open()
    place = window._replace(row=window.row + first.place.row, column=window.column + first.place.column)
    # Nodata tags are left aside: MODIS's best flag is 0, which exports often tag as nodata.
    whole, known = whole_flags(first.stack, readers[first.stack](first.index, len(flags), place))
    return first.rule.usable(whole) & known
