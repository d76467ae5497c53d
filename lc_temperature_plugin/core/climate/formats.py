"""A file as a series: the bands of GeoTIFF, GRIB, HDF and the like, or a NetCDF variable along its time axis."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from osgeo import gdal

from ..errors import UserError
from ..rasters.access import gdal_errors, open_raster, stored_type
from ..rasters.georeference import Preference, Raster, choose_variable
from ..rasters.grid import Window
from ..rasters.netcdf import NetcdfFile, Variable, damaged
from ..text import tr
from .calendars import GREGORIAN, Step, calendar_of, date_bands, decode_times, is_time_unit, read_label
from .options import TemperatureOptions
from .quantities import names_quality, temperature_preference
from .scene import Fetch, Packing, Stack, numbers_in, packing_of

_UNIT_KEYS = ("units", "UNITS", "Units", "unit", "GRIB_UNIT")
ALL_BANDS = "all"
MOST_STEPS = 2_000_000
# Versions and ensemble members of one quantity, which are averaged.
_MEMBERS = {"expver", "number", "realization", "member", "member_id", "ens", "ensemble", "ensemble_member"}
_TIME_NAMES = ("valid_time", "time", "times", "xtime", "date", "month", "season", "year")
_DEFAULT_FILLS = {"int16": -32767, "uint16": 65535, "int32": -2147483647}  # in cells that were never written


def _band_tags(band: gdal.Band, file_tags: Mapping[str, str]) -> dict[str, str]:
    tags = {**file_tags, **band.GetMetadata()}
    tags["units"] = band.GetUnitType() or next((tags[key] for key in _UNIT_KEYS if key in tags), "")
    return tags


def _variable_name(band: gdal.Band, tags: Mapping[str, str]) -> str:
    if "GRIB_ELEMENT" in tags:
        return f"{tags.get('GRIB_SHORT_NAME', '')}/{tags['GRIB_ELEMENT']}"
    if "NETCDF_VARNAME" in tags:
        return tags["NETCDF_VARNAME"]
    description = band.GetDescription().strip()
    rest = read_label(description)[1].strip(" _-.")
    start = description.lower().rfind(rest)
    return description[start : start + len(rest)] if any(letter.isalpha() for letter in rest) else ""


def _source_name(band: gdal.Band) -> str:
    """In a virtual raster that stacks files, the name of this band's file."""
    sources = list((band.GetMetadata("vrt_sources") or {}).values())
    if len(sources) != 1 or "<SourceBand>1<" not in sources[0]:
        return ""
    name = re.search(r"([^/\\>]+)\.\w+</SourceFilename>", sources[0])
    return name[1] if name else ""


def _choose_bands(
    path: str,
    names: Sequence[str],
    labels: Sequence[str],
    tags: Sequence[Mapping[str, str]],
    variable: str,
    prefer: Preference | None,
) -> list[int]:
    """The indices of one variable's bands. Without `prefer`, bands are periods unless their names raise a doubt."""
    everything, wanted = list(range(len(names))), variable.strip().casefold()
    if len(names) == 1 or wanted == ALL_BANDS or "KIND" in tags[0]:
        return everything
    if wanted.isdecimal() and 0 < int(wanted) <= len(names) and wanted not in names:
        return [int(wanted) - 1]
    variables = {name: own for name, own in zip(names, tags) if name}
    if len(set(names)) == 1:
        return everything
    # Earth Engine begins each band's name with its scene's.
    ending = [index for index in everything if labels[index].casefold().endswith("_" + wanted)]
    if wanted and ending and wanted not in map(str.casefold, names):
        return ending
    if not wanted and "GRIB_ELEMENT" not in tags[0]:
        scores = {(prefer or temperature_preference)(name, own) for name, own in variables.items()}
        dates = [read_label(label)[0] for label in labels]
        is_series = len(set(dates)) == len(dates) and all(each.months or each.year for each in dates)
        flagged = any(names_quality(name) or re.search("cloud|mask|std|count(?!r|y)", name.lower()) for name in names)
        if is_series or (not prefer and not flagged and len({score > 0 for score in scores}) == 1):
            return everything
        if not prefer or "" in names or scores == {0}:
            message = tr(
                "{path} has bands that may not all be temperatures: {names}. Set VARIABLE to the name or number of the "
                "temperatures, to the end that their names share, or to “all”."
            )
            listed = ", ".join(label or str(number) for number, label in enumerate(labels[:20], 1))
            raise UserError(message.format(path=path, names=listed))
    chosen = choose_variable(path, variables, variable, prefer)
    return [index for index in everything if names[index] == chosen]


def _grib_step(tags: Mapping[str, str]) -> Step:
    end, reference, lead = (
        sum(numbers_in(tags.get(f"GRIB_{key}"))[:1]) / 86400 for key in ("VALID_TIME", "REF_TIME", "FORECAST_SECONDS")
    )
    epoch = GREGORIAN.day_number(1970, 1)
    # A mean over an interval is stamped with the interval's end.
    interval = tags.get("GRIB_PDS_PDTN") in ("8", "11", "12") and reference + lead < end
    return GREGORIAN.between(epoch + reference + lead, epoch + end) if interval else GREGORIAN.stamp(epoch + end)


def _band_steps(path: str, labels: Sequence[str], tags: Sequence[Mapping[str, str]]) -> list[Step]:
    first = tags[0]
    if all("GRIB_VALID_TIME" in each for each in tags):
        return [_grib_step(each) for each in tags]
    # Bands converted from NetCDF keep their time axis, but not its bounds.
    for key in first:
        name = key.removeprefix("NETCDF_DIM_")
        if name != key and is_time_unit(first.get(f"{name}#units", "")):
            values = [(numbers_in(each.get(key)) or [np.nan])[0] for each in tags]
            calendar = calendar_of({"calendar": first.get(f"{name}#calendar")})
            return decode_times(values, first[f"{name}#units"], calendar)
    steps = date_bands(labels, "" if "KIND" in first else path)
    if len(steps) == 1 and not steps[0].months and "RANGEBEGINNINGDATE" in first:  # MODIS, whatever its name
        return [read_label(first["RANGEBEGINNINGDATE"])[0]]
    return steps


def _band_packing(band: gdal.Band, tags: Mapping[str, str]) -> Packing:
    dtype = stored_type(band)
    scale, offset, nodata = band.GetScale() or 1, band.GetOffset() or 0, band.GetNoDataValue()
    if (scale, offset) == (1, 0) and "scale_factor" in tags:
        # GDAL keeps a NetCDF file's scale unless it has applied it, and the tags then describe the former numbers.
        if dtype.kind == "f" or "NETCDF_VARNAME" in tags:
            tags = {}
        else:
            scale, offset = sum(numbers_in(tags["scale_factor"])[:1]) or 1, sum(numbers_in(tags.get("add_offset"))[:1])
    return packing_of(dtype, scale, offset, [] if nodata is None else [nodata], tags)


def _has_mask(band: gdal.Band) -> bool:
    return not band.GetMaskFlags() & (gdal.GMF_ALL_VALID | gdal.GMF_NODATA)


def _read(
    dataset: gdal.Dataset, source: str, numbers: list[int], packings: list[Packing], window: Window
) -> np.ndarray:
    area = window.column, window.row, window.width, window.height
    with gdal_errors(damaged(source)):
        values = dataset.ReadAsArray(*area, band_list=numbers)
        bands = [dataset.GetRasterBand(number) for number in numbers if packings]
        masks = [band.GetMaskBand().ReadAsArray(*area) if _has_mask(band) else None for band in bands]
        dataset.FlushCache()  # or GDAL keeps every block that it has read
    if values is None:
        raise UserError(damaged(source))
    values = values.reshape(len(numbers), window.height, window.width)
    if not packings:
        return values
    unpacked = np.empty(values.shape, "f4")
    for index, (stored, packing, mask) in enumerate(zip(values, packings, masks)):
        valid = packing.valid(stored) if mask is None else packing.valid(stored) & (mask > 0)
        unpacked[index] = np.where(valid, stored * np.float32(packing.scale) + np.float32(packing.offset), np.nan)
    return unpacked


def band_stack(raster: Raster, options: TemperatureOptions, prefer: Preference | None) -> Stack:
    """Without `prefer` or a variable, every band is a period."""
    dataset, source, files = raster.dataset, raster.source, raster.files
    path = files[0]
    bands = [dataset.GetRasterBand(number + 1) for number in range(dataset.RasterCount)]
    file_tags = dataset.GetMetadata()
    bands = [band for band in bands if band.GetColorInterpretation() != gdal.GCI_AlphaBand or band.DataType > 2]
    tags = [_band_tags(band, file_tags) for band in bands]
    names = [_variable_name(*pair) for pair in zip(bands, tags)]
    descriptions = [band.GetDescription().strip() for band in bands]
    chosen = _choose_bands(path, names, descriptions, tags, options.variable, prefer)
    bands, tags, names = [bands[i] for i in chosen], [tags[i] for i in chosen], [names[i] for i in chosen]
    units = sorted({each["units"] for each in tags} - {""})
    if len(units) > 1:
        message = tr("The bands of {path} have different units: {units}. Save each unit's bands in a file of its own.")
        raise UserError(message.format(path=path, units=", ".join(units)))
    numbers, labels = [band.GetBand() for band in bands], [band.GetDescription().strip() for band in bands]
    stacked = [_source_name(band) if len(bands) > 1 else "" for band in bands]
    distinct = bands[:1] if dataset.GetDriver().ShortName == "GRIB" else bands  # asking would decode each message
    packings = [_band_packing(*pair) for pair in zip(distinct, tags)]
    if "KIND" not in file_tags:  # a layer of ours is in °C, whatever was said of the files that it came from
        packings = [packing.rescaled(options.scale, options.offset) for packing in packings]
    uniform = len(set(packings)) == 1 and not any(map(_has_mask, distinct))

    def open_stored() -> Fetch:
        opened = open_raster(source)

        def fetch(first: int, count: int, window: Window) -> np.ndarray:
            part = slice(first, first + count)
            return _read(opened, source, numbers[part], [] if uniform else packings[part], window)

        return fetch

    columns, rows = bands[0].GetBlockSize()
    together = len(bands) if dataset.GetMetadataItem("INTERLEAVE", "IMAGE_STRUCTURE") == "PIXEL" else 1
    name = source.rpartition(":")[2].strip('"') if source != path else names[0] if len(set(names)) == 1 else ""
    return Stack(
        source=source,
        files=files,
        name=name,
        placement=raster.placement,
        steps=_band_steps(path, stacked if all(stacked) and not any(labels) else labels, tags),
        labels=labels,
        tags=tags[0],
        unit="".join(units),
        packing=packings[0] if uniform else Packing(np.dtype("f4")),
        chunk=(together, rows, columns),
        run=len(bands),
        open_stored=open_stored,
        concurrent=dataset.GetDriver().ShortName == "GTiff" and Path(source).is_file(),
    )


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


def _variable_steps(variable: Variable, time: Variable | None, dimensions: list[str], sizes: list[int]) -> list[Step]:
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
    where = {"variable": variable.name, "path": variable.file.path, "dimension": dimension}
    raise UserError(message.format(count=size, choices=", ".join(choices[:60]), **where))


def _variable_packing(variable: Variable) -> Packing:
    array, tags, dtype = variable.array, variable.attributes, variable.dtype
    fills = [_DEFAULT_FILLS[dtype.name]] if dtype.name in _DEFAULT_FILLS and "_FillValue" not in tags else []
    if variable.text("_Unsigned").lower() == "true" and dtype.kind == "i":
        dtype, fills = np.dtype(f"u{dtype.itemsize}"), []
    return packing_of(dtype, array.GetScale() or 1, array.GetOffset() or 0, list(map(float, fills)), tags)


def netcdf_stack(raster: Raster, variable: Variable, options: TemperatureOptions) -> Stack:
    shape, (y, x), path = variable.shape, variable.map_axes, variable.file.path
    others = {name: axis for axis, name in enumerate(variable.dimensions) if axis not in (y, x)}
    time = _time_variable(variable, list(others))
    dated = time.dimensions if time else []
    series = [name for name in others if name in dated or name.lower() in (*_TIME_NAMES, "band", "t")]
    members = [name for name in others if name.lower() in _MEMBERS and name not in series]
    corner = [0] * len(shape)
    for name, axis in others.items():
        if shape[axis] > 1 and name not in series + members:
            corner[axis] = _level_index(variable, name, shape[axis], options.level)
    # Steps run fastest along the longest dimension of time, so that one read takes many.
    axes = [others[name] for name in members + sorted(series, key=lambda name: shape[others[name]])]
    sizes = [shape[axis] for axis in axes]
    count = math.prod(sizes)
    if not 0 < count <= MOST_STEPS:
        message = tr("{path} has {count:,} time steps, and a file may have from 1 to {limit:,}. Use another file.")
        raise UserError(message.format(path=path, count=count, limit=MOST_STEPS))
    steps = _variable_steps(variable, time, [variable.dimensions[axis] for axis in axes], sizes)
    packing, name = _variable_packing(variable).rescaled(options.scale, options.offset), variable.name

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
