"""A NetCDF variable as a series: its time axis, and its other dimensions."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

import numpy as np

from ..errors import UserError
from ..rasters.georeference import Raster
from ..rasters.grid import Window
from ..rasters.netcdf import NetcdfFile, Variable
from ..text import tr
from .calendars import GREGORIAN, Step, calendar_of, decode_times, is_time_unit
from .labels import date_bands, read_label
from .options import Reading
from .stack import Fetch, Packing, Stack, numbers_in, packing_of

MOST_STEPS = 2_000_000
# Versions and ensemble members of one quantity, which are averaged.
_MEMBERS = {"expver", "number", "realization", "member", "member_id", "ens", "ensemble", "ensemble_member"}
_TIME_NAMES = ("valid_time", "time", "times", "xtime", "date", "month", "season", "year")
_DEFAULT_FILLS = {"int16": -32767, "uint16": 65535, "int32": -2147483647}  # in cells that were never written


def _time_variable(variable: Variable, dimensions: Sequence[str]) -> Variable | None:
    """The variable that dates the most of `dimensions`; a forecast's valid time before its reference time."""
    named = {*variable.dimensions, *variable.text("coordinates").split()}

    def rank(other: Variable) -> tuple[int, bool, bool, int]:
        name = other.short_name.lower()
        order = _TIME_NAMES.index(name) if name in _TIME_NAMES else len(_TIME_NAMES)
        exact = is_time_unit(other.text("units")) or name == "times"
        return math.prod(other.shape), exact, name in ("valid_time", "times") or other.short_name in named, -order

    candidates = [
        other
        for other in variable.file.variables.values()
        if set(other.dimensions) <= set(dimensions)
        and variable.sibling(other.short_name) is other
        and (other.short_name.lower() in _TIME_NAMES or is_time_unit(other.text("units")))
    ]
    return max(candidates, key=rank, default=None)


def _times(time: Variable) -> list[Step]:
    """The steps of a time variable, flattened."""
    calendar, units = calendar_of(time.attributes), time.text("units")
    if not time.numeric:
        return [read_label(text or "", calendar)[0] for text in time.array.Read()]
    values = time.read().astype("f8").ravel().tolist()
    if is_time_unit(units):
        names = time.text("climatology"), time.text("bounds"), f"{time.short_name}_bnds", f"{time.short_name}_bounds"
        bounds = next((each for each in map(time.sibling, names) if each and each.shape == [*time.shape, 2]), None)
        if bounds is None or not bounds.numeric:
            return decode_times(values, units, calendar)
        units = bounds.text("units") if is_time_unit(bounds.text("units")) else units
        return decode_times(values, units, calendar, bounds.read().astype("f8").reshape(-1, 2).tolist())
    if "month" in f"{time.short_name} {units}".lower() and all(value in range(1, 13) for value in values):
        return [GREGORIAN.months_step(None, (int(value),)) for value in values]
    return [read_label(f"{value:.0f}" if value.is_integer() else "", calendar)[0] for value in values]  # 20190715


def _steps(variable: Variable, time: Variable | None, dimensions: list[str], sizes: list[int]) -> list[Step]:
    """A step for each map along `dimensions`, of which the last varies fastest."""
    positions = dict(zip(dimensions, np.indices(sizes).reshape(len(sizes), math.prod(sizes))))

    def along(labels: Variable) -> list[Step]:
        flat = np.zeros(math.prod(sizes), int)
        for name, size in zip(labels.dimensions, labels.shape):
            flat = flat * size + positions.get(name, 0)
        steps = _times(labels)
        return [steps[index] for index in flat]

    path = variable.file.path
    try:
        steps = along(time) if time else [Step()] * math.prod(sizes)
        year, month = variable.sibling("year"), variable.sibling("month")
        if year and month and time in (year, month):
            return [GREGORIAN.months_step(a.year, b.months) for a, b in zip(along(year), along(month))]
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    if any(step.months or step.year is not None for step in steps):
        return steps
    length = math.prod(size for name, size in zip(dimensions, sizes) if name.lower() not in _MEMBERS)
    return date_bands([""] * length, path) * (len(steps) // length)


def _level_index(variable: Variable, dimension: str, size: int, level: str) -> int:
    coordinate = variable.coordinate(dimension)
    if coordinate is None:
        choices = [str(number + 1) for number in range(size)]
    elif coordinate.numeric:
        choices = [f"{value:g}" for value in coordinate.unpacked()]
    else:
        choices = list(coordinate.array.Read())
    for word in re.split(r"[,;]\s*", level):
        wanted = f"{numbers_in(word)[0]:g}" if word not in choices and numbers_in(word) else word
        if wanted in choices:
            return choices.index(wanted)
    message = tr("{variable} in {path} has {count} maps along “{dimension}”. Set LEVEL to one of: {choices}.")
    raise UserError(
        message.format(
            variable=variable.name,
            path=variable.file.path,
            count=size,
            dimension=dimension,
            choices=", ".join(choices[:60]),
        )
    )


def _packing(variable: Variable) -> Packing:
    array, tags, dtype = variable.array, variable.attributes, variable.dtype
    fills = [_DEFAULT_FILLS[dtype.name]] if dtype.name in _DEFAULT_FILLS and "_FillValue" not in tags else []
    if variable.text("_Unsigned").lower() == "true" and dtype.kind == "i":
        dtype, fills = np.dtype(f"u{dtype.itemsize}"), []
    return packing_of(dtype, array.GetScale() or 1, array.GetOffset() or 0, list(map(float, fills)), tags)


def netcdf_stack(raster: Raster, variable: Variable, reading: Reading) -> Stack:
    shape, (y, x), path = variable.shape, variable.map_axes, variable.file.path
    others = {name: axis for axis, name in enumerate(variable.dimensions) if axis not in (y, x)}
    time = _time_variable(variable, list(others))
    dated = time.dimensions if time else []
    series = [name for name in others if name in dated or name.lower() in (*_TIME_NAMES, "band", "t")]
    members = [name for name in others if name.lower() in _MEMBERS and name not in series]
    corner = [0] * len(shape)
    for name, axis in others.items():
        if shape[axis] > 1 and name not in series + members:
            corner[axis] = _level_index(variable, name, shape[axis], reading.level)
    # Steps run fastest along the longest dimension of time, so that one read takes many.
    axes = [others[name] for name in members + sorted(series, key=lambda name: shape[others[name]])]
    sizes = [shape[axis] for axis in axes]
    count = math.prod(sizes)
    if not 0 < count <= MOST_STEPS:
        message = tr("{path} has {count:,} time steps, and a file may have from 1 to {limit:,}. Use another file.")
        raise UserError(message.format(path=path, count=count, limit=MOST_STEPS))
    steps = _steps(variable, time, [variable.dimensions[axis] for axis in axes], sizes)
    packing, name = _packing(variable).rescaled(reading.scale, reading.offset), variable.name

    def open_stored() -> Fetch:
        opened = NetcdfFile(path).variables[name]

        def fetch(first: int, count: int, window: Window) -> np.ndarray:
            start, counts = list(corner), [1] * len(shape)
            start[y], start[x], counts[y], counts[x] = window
            for axis, position in zip(axes, np.unravel_index(first, sizes) if axes else ()):
                start[axis] = int(position)
            if axes:
                counts[axes[-1]] = count
            values = np.moveaxis(opened.read(start, counts).view(packing.dtype), (y, x), (-2, -1))
            return values.reshape(count, window.height, window.width)

        return fetch

    block = variable.array.GetBlockSize()
    # Data that is not chunked is best read in whole rows, and whole along whatever varies faster.
    chunk = [size or (shape[axis] if axis > min(y, x) else 1) for axis, size in enumerate(block)]
    return Stack(
        source=raster.source,
        files=raster.files,
        name=name,
        placement=raster.placement,
        steps=steps,
        labels=[""] * count,
        tags={key: value for key, value in variable.file.attributes.items() if key.isupper()} | variable.attributes,
        unit=variable.text("units") or variable.text("unit") or variable.text("Units"),
        packing=packing,
        chunk=(chunk[axes[-1]] if axes else 1, chunk[y], chunk[x]),
        run=sizes[-1] if axes else 1,
        open_stored=open_stored,
    )
