"""Quality layers, paired with the temperatures that they screen."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial, reduce
from itertools import chain
from typing import Callable, NamedTuple, Optional

import numpy as np

from ..errors import UserError
from ..outputs import PathLike
from ..rasters.grid import Grid, Window
from ..text import tr
from .options import Reading
from .overpass import Overpass, overpasses
from .products import NIGHT, Product, QualityRule
from .quality_rules import CLOUD_MASK, names_other_layer, not_a_quality_layer, records_clouds, rule_for, whole_flags
from .quantities import names_quality
from .scene import Scene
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


_StepFlags = tuple[Flags, ...]
_Rules = Callable[[Stack, Optional[Product]], QualityRule]


class _Map(NamedTuple):
    """One step of a quality layer, before it is paired."""

    stack: Stack
    step: int
    overpass: Overpass


def _maps(layer: Stack) -> list[_Map]:
    return [_Map(layer, index, each) for index, each in enumerate(overpasses(layer, layer.guessed.product, ""))]


def _stated_layer(name: str, address: PathLike, file: TemperatureFile) -> Stack:
    """A Scene's own quality layer, whose name outranks those in the file."""
    scene = Scene(address, product=file.product)
    return replace(open_stack(scene, Reading(), lambda variable, _: variable.lower() == name.lower()), name=name)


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


def _shared_start(first: str, second: str) -> int:
    return next((index for index, (a, b) in enumerate(zip(first, second)) if a != b), len(first))


@lru_cache(maxsize=64)
def _place(quality: Grid, temperatures: Grid) -> Window | None:
    """Where the temperatures lie on a quality layer that has their cells and covers them all."""
    place = quality.aligned_window(temperatures)
    return place if place and place.clipped(quality.whole) == place else None


def _best_flags(file: TemperatureFile, index: int, maps: Sequence[_Map], rules: _Rules, parameter: str) -> _StepFlags:
    """Of each kind of layer of a date, the one in the same place with the likest name and the nearest hour."""
    stack, step = file.stack, file.stack.steps[index]
    if any((each.stack.source, each.stack.name) == (stack.source, stack.name) for each in maps):
        raise not_a_quality_layer(stack)
    fitting = [
        Flags(layer, at, place, rules(layer, layer.guessed.product or file.product))
        for layer, at, overpass in maps
        if _same_overpass(overpass, file.overpasses[index]) and (place := _place(layer.grid, stack.grid))
    ]
    if not fitting:
        message = tr(
            "{parameter} has no layer on the grid of {title} for its date ({date}), satellite and time of day. Give "
            "each scene's own quality layer, cut as the scene is and with the date in its name."
        )
        raise UserError(message.format(parameter=parameter, title=stack.title, date=step.date_text or tr("unknown")))

    def likeness(flags: Flags) -> tuple[int, float]:
        days_apart = abs(flags.stack.steps[flags.index].day - step.day)
        return _shared_start(stack.file_name, flags.stack.file_name), -days_apart

    kinds = dict.fromkeys(flags.rule for flags in fitting)
    return tuple(max((flags for flags in fitting if flags.rule is rule), key=likeness) for rule in kinds)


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
    """For each file, the flags of its `used` steps: its Scene's own, or of the same date and place, or in order."""
    times = {file.overpasses[index].time_of_day for file, each in zip(files, used) for index in each.tolist()}
    night = NIGHT in times or any("night" in file.quantity for file in files)
    layers = [open_stack(path, Reading(), partial(_preference, night)) for path in paths]
    stacks, maps, rules = [file.stack for file in files], list(map(_maps, layers)), cache(rule_for)
    by_date = defaultdict(list)
    for each in chain(*maps):
        step = each.stack.steps[each.step]
        by_date[step.year, step.months, int(step.day)].append(each)
    undated = not all(step.months for stack in (*layers, *stacks) for step in stack.steps)
    in_order = undated and [len(each.steps) for each in layers] == [len(each.steps) for each in stacks]
    paired: list[dict[int, _StepFlags]] = [{} for _ in files]
    for number, file in enumerate(files):
        own = [_stated_layer(name, address, file) for name, address in file.stack.stated.quality.items()]
        for index in used[number].tolist() if own or layers else ():
            step = file.stack.steps[index]
            if own:
                fitting = [_Map(each, index, file.overpasses[index]) for each in own if index < len(each.steps)]
            else:
                fitting = [maps[number][index]] if in_order else by_date[step.year, step.months, int(step.day)]
            paired[number][index] = _best_flags(file, index, fitting, rules, parameter)
    _require_cloud_flags(paired, parameter)
    return paired


def read_clear(steps: Sequence[tuple[Flags, ...]], window: Window, readers: dict[Stack, Fetch]) -> np.ndarray:
    """Where each step passes all its layers, (step, row, column). `readers` keeps the layers open between calls."""
    if len({len(each) for each in steps}) > 1:
        return np.concatenate([read_clear([each], window, readers) for each in steps])
    return reduce(np.logical_and, (_read_usable(flags, window, readers) for flags in zip(*steps)))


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
    return first.rule.usable(whole) if known is True else first.rule.usable(whole) & known
