"""Quality layers: the rule that reads each, and the temperatures that it screens. No other layer is guessed at."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial, reduce
from itertools import chain
from os.path import commonprefix
from typing import Callable, NamedTuple, Optional

import numpy as np

from ..errors import UserError
from ..outputs import PathLike
from ..rasters.grid import Grid, Window
from ..text import tr
from . import units
from .options import TemperatureOptions
from .products import NIGHT, PRODUCTS, Product, QualityRule
from .quantities import Quantity, names_quality, unit_of
from .scene import Fetch, Scene, Stack
from .temperature_file import Overpass, TemperatureFile, open_stack, overpasses

_CLOUD_MASK = QualityRule(r"cloud", lambda flags: flags == 0)
# A mask whose name does not say what 1 means, or says both. It is read as cloud.
_UNNAMED_MASK = QualityRule("", _CLOUD_MASK.usable)
_CLEAR_MASK = QualityRule(
    r"(?<![a-z])(is)?(clear|valid|good|usable|cloud[-_ ]?(free|less)|no[-_ ]?clouds?)(sky)?(mask|pixels?)?(?![a-z])",
    lambda flags: flags == 1,
)
PLAIN_MASKS = _CLOUD_MASK, _CLEAR_MASK, _UNNAMED_MASK
_NEGATION = (
    r"(?<![a-z])((not?|non|un)[-_ ]?(cloud|clear|valid|good|usable)|(not|without|inv|inverted|inverse)(?![a-z]))"
)
_CLOUD_COOLING = 3  # °C, the least by which some cells must be colder than the others to be taken for the cloud
_MASK_VALUES = (0, 1, 255)  # the last is a byte's usual fill
_TEMPERATURES = r"st_b\d|lst_day|lst_night"
_MOST_OPEN_LAYERS = 4


def _sampled_flags(layer: Stack) -> np.ndarray:
    values = units.sample(layer)
    return _whole_flags(layer, values[(values >= 0) & (values < 2**16)])[0]


def _whole_flags(layer: Stack, values: np.ndarray) -> tuple[np.ndarray, np.ndarray | bool]:
    """Stored numbers as uint16, and where they are flags at all."""
    if values.dtype.kind != "f":
        return values.astype("u2", copy=False), True
    known = (values >= 0) & (values < 2**16)
    whole = np.where(known, values, 0).astype("u2")
    if (known & (whole != values)).any():
        message = tr("{title} holds fractions, so its flags were interpolated. Export it with nearest neighbour.")
        raise UserError(message.format(title=layer.title))
    return whole, known


def _names_other_layer(name: str) -> bool:
    return any(re.search(product.other_layers, name.lower()) for product in PRODUCTS)


def _not_a_quality_layer(layer: Stack) -> UserError:
    message = tr(
        "{title} is not a quality layer. Give Landsat Collection 2's QA_PIXEL, the QC of MODIS, VIIRS or ECOSTRESS, "
        "or a cloud mask as QUALITY."
    )
    return UserError(message.format(title=layer.title))


def _mask_rule(name: str) -> QualityRule:
    rest, clear = re.subn(_CLEAR_MASK.layer, "", name)
    if bool(clear) == ("cloud" in rest) or re.search(_NEGATION, re.sub(r"no[-_ ]?cloud", "", name)):
        return _UNNAMED_MASK
    return _CLEAR_MASK if clear else _CLOUD_MASK


def _rule_for(layer: Stack, product: Product | None) -> QualityRule:
    """`product` is the one that the layer names, or else that of its temperatures."""
    names = [name.lower() for name in (layer.name, layer.file_name) if name]
    temperatures = re.search(_TEMPERATURES, names[0]) and not re.search("qc|qa|cloud|mask", names[0])
    # AppEEARS gives ECOSTRESS's mask of 0 and 1 a scale, which means nothing.
    scaled = layer.packing.scaled and not np.isin(np.nan_to_num(units.sample(layer)), _MASK_VALUES).all()
    if unit_of(layer.unit) or scaled or temperatures or _names_other_layer(names[0]):
        raise _not_a_quality_layer(layer)
    own = product.quality if product else ()
    # A rule with distinctive values has a distinctive name too, which needs no product beside it.
    distinctive = [rule for each in PRODUCTS for rule in each.quality if rule.possible]
    named = next((rule for name in names for rule in (*own, *distinctive) if re.search(rule.layer, name)), None)
    # A mask made from a product's flags often keeps their name. The product's own cloud layer is no such mask.
    if named and ("cloud" in named.layer or not re.search(r"cloud|clear|mask(?!ed)", " ".join(names))):
        return named
    flags = _sampled_flags(layer)
    if np.isin(flags, _MASK_VALUES).all():
        return _mask_rule(next((name for name in names if re.search(f"cloud|{_CLEAR_MASK.layer}", name)), ""))
    if rule := named or next((rule for rule in own if rule.possible and rule.possible(flags).all()), None):
        return rule
    message = tr(
        "{title} is not a quality layer of a known product, and products give the same flags opposite meanings. "
        "Keep the product and the layer in the file's name, as in MOD11A2_QC_Day_2019-07-12.tif, or give a cloud "
        "mask with 1 for cloud and 0 for clear."
    )
    raise UserError(message.format(title=layer.title))


def _colder(first: np.ndarray, second: np.ndarray) -> bool:
    first, second = first[np.isfinite(first)], second[np.isfinite(second)]
    if not (first.size and second.size):
        return False
    return bool(np.median(first) < min(np.median(second) - _CLOUD_COOLING, np.quantile(second, 0.1)))


def refuse_reversed_mask(layer: Stack, kept: np.ndarray, masked: np.ndarray) -> None:
    """By samples (step, value) in °C: cloud is colder than ground, in most scenes if not in all."""
    if sum(map(_colder, kept, masked)) > sum(map(_colder, masked, kept)):
        message = tr(
            "{title} would keep the cold cells and drop the warm ones, so its 1 may mean the opposite. Name it only "
            "“clear” if 1 means clear, or only “cloud” if 1 means cloud. If it is named so already, its clouds are "
            "warmer than the ground: set them to nodata in the scene, and give no mask."
        )
        raise UserError(message.format(title=layer.title))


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
    return [_Map(layer, index, each) for index, each in enumerate(overpasses(layer, layer.guessed.product, Quantity()))]


def _stated_layer(name: str, address: PathLike, file: TemperatureFile) -> Stack:
    """A Scene's own quality layer, whose name outranks those in the file."""
    scene = Scene(address, product=file.product)
    stack = open_stack(scene, TemperatureOptions(), lambda variable, _: variable.lower() == name.lower())
    return replace(stack, name=name)


def _preference(night: bool, name: str, attributes: Mapping[str, object]) -> int:
    """In a file of many variables: its cloud mask, or else the flags of the right time of day."""
    name = name.lower()
    if re.fullmatch(rf"(sds_)?{_CLOUD_MASK.layer}_?(mask|final)?", name):
        return 3
    if not names_quality(name) or _names_other_layer(name):
        return 0
    return 2 if ("night" in name) == night else 1


def _same_overpass(first: Overpass, second: Overpass) -> bool:
    """As far as both are known."""
    pairs = zip(*((each.time_of_day, each.hour, each.platforms, each.families) for each in (first, second)))
    return all(one == other for one, other in pairs if one and other)


@lru_cache(maxsize=64)
def _place(quality: Grid, temperatures: Grid) -> Window | None:
    """Where the temperatures lie on a quality layer that has their cells and covers them all."""
    place = quality.aligned_window(temperatures)
    return place if place and place.clipped(quality.whole) == place else None


def _best_flags(file: TemperatureFile, index: int, maps: Sequence[_Map], rules: _Rules, parameter: str) -> _StepFlags:
    """Of each kind of layer of a date, the one in the same place with the likest name and the nearest hour."""
    stack, step = file.stack, file.stack.steps[index]
    if any((each.stack.source, each.stack.name) == (stack.source, stack.name) for each in maps):
        raise _not_a_quality_layer(stack)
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
        return len(commonprefix([stack.file_name, flags.stack.file_name])), -days_apart  # noqa: RUF071

    kinds = dict.fromkeys(flags.rule for flags in fitting)
    return tuple(max((flags for flags in fitting if flags.rule is rule), key=likeness) for rule in kinds)


def _require_cloud_flags(paired: Sequence[Mapping[int, tuple[Flags, ...]]], parameter: str) -> None:
    qc_only = [each[0] for steps in paired for each in steps.values() if all(flags.rule.cloud for flags in each)]
    layers = {(flags.stack, flags.rule.cloud) for flags in qc_only}
    if layers and not any(cloud and cloud(_sampled_flags(layer)).any() for layer, cloud in layers):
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
    night = NIGHT in times or any(file.quantity.time_of_day == NIGHT for file in files)
    layers = [open_stack(path, TemperatureOptions(), partial(_preference, night)) for path in paths]
    stacks, maps, rules = [file.stack for file in files], list(map(_maps, layers)), cache(_rule_for)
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
    whole, known = _whole_flags(first.stack, readers[first.stack](first.index, len(flags), place))
    return first.rule.usable(whole) if known is True else first.rule.usable(whole) & known
