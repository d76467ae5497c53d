"""A raster's bands as a series: GeoTIFF, GRIB, HDF and whatever else GDAL opens."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from osgeo import gdal, gdal_array

from ..errors import UserError
from ..rasters.access import gdal_errors, open_raster
from ..rasters.georeference import Preference, Raster, choose_variable
from ..rasters.grid import Window
from ..text import tr
from .calendars import GREGORIAN, Step, calendar_of, decode_times, is_time_unit
from .labels import date_bands, read_label
from .options import Reading
from .stack import Fetch, Packing, Stack, numbers_in, packing_of

_UNIT_KEYS = ("units", "UNITS", "Units", "unit", "GRIB_UNIT")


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
    path: str, names: Sequence[str], tags: Sequence[Mapping[str, str]], variable: str, prefer: Preference | None
) -> list[int]:
    """The indices of one variable's bands, where a file mixes several."""
    variables = dict(zip(names, tags))
    everything = list(range(len(names)))
    if len(variables) == 1 or "" in variables:
        return everything
    if not variable and "GRIB_ELEMENT" not in tags[0]:
        scores = {prefer(name, attributes) if prefer else 0 for name, attributes in variables.items()}
        if scores == {0}:
            return everything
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


def _steps(path: str, labels: Sequence[str], tags: Sequence[Mapping[str, str]]) -> list[Step]:
    first = tags[0]
    if all("GRIB_VALID_TIME" in each for each in tags):
        return [_grib_step(each) for each in tags]
    # Bands converted from NetCDF keep their time axis, but not its bounds.
    for key in first:
        name = key.removeprefix("NETCDF_DIM_")
        if name != key and is_time_unit(first.get(f"{name}#units", "")):
            values = [(numbers_in(each.get(key)) or [np.nan])[0] for each in tags]
            return decode_times(
                values, first[f"{name}#units"], calendar_of({"calendar": first.get(f"{name}#calendar")})
            )
    steps = date_bands(labels, "" if "KIND" in first else path)
    if len(steps) == 1 and not steps[0].months and "RANGEBEGINNINGDATE" in first:  # MODIS, whatever its name
        return [read_label(first["RANGEBEGINNINGDATE"])[0]]
    return steps


def _packing(band: gdal.Band, tags: Mapping[str, str]) -> Packing:
    dtype = np.dtype(gdal_array.GDALTypeCodeToNumericTypeCode(band.DataType))
    if band.GetMetadata("IMAGE_STRUCTURE").get("PIXELTYPE") == "SIGNEDBYTE":  # before GDAL 3.7
        dtype = np.dtype("i1")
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
    failure = tr("{path} cannot be read. The file may be damaged or cut short: fetch it again.").format(path=source)
    area = window.column, window.row, window.width, window.height
    with gdal_errors(failure):
        values = dataset.ReadAsArray(*area, band_list=numbers)
        bands = [dataset.GetRasterBand(number) for number in numbers if packings]
        masks = [band.GetMaskBand().ReadAsArray(*area) if _has_mask(band) else None for band in bands]
        dataset.FlushCache()  # or GDAL keeps every block that it has read
    if values is None:
        raise UserError(failure)
    values = values.reshape(len(numbers), window.height, window.width)
    if not packings:
        return values
    unpacked = np.empty(values.shape, "f4")
    for index, (stored, packing, mask) in enumerate(zip(values, packings, masks)):
        valid = packing.valid(stored) if mask is None else packing.valid(stored) & (mask > 0)
        unpacked[index] = np.where(valid, stored * np.float32(packing.scale) + np.float32(packing.offset), np.nan)
    return unpacked


def band_stack(raster: Raster, reading: Reading, prefer: Preference | None) -> Stack:
    """Without `prefer` or a variable, every band is taken."""
    dataset, source, files = raster.dataset, raster.source, raster.files
    path = files[0]
    bands = [dataset.GetRasterBand(number + 1) for number in range(dataset.RasterCount)]
    file_tags = dataset.GetMetadata()
    bands = [band for band in bands if band.GetColorInterpretation() != gdal.GCI_AlphaBand or band.DataType > 2]
    tags = [_band_tags(band, file_tags) for band in bands]
    names = [_variable_name(*pair) for pair in zip(bands, tags)]
    chosen = _choose_bands(path, names, tags, reading.variable, prefer)
    bands, tags, names = [bands[i] for i in chosen], [tags[i] for i in chosen], [names[i] for i in chosen]
    units = sorted({each["units"] for each in tags} - {""})
    if len(units) > 1:
        message = tr("The bands of {path} have different units: {units}. Save each unit's bands in a file of its own.")
        raise UserError(message.format(path=path, units=", ".join(units)))
    numbers, labels = [band.GetBand() for band in bands], [band.GetDescription().strip() for band in bands]
    stacked = [_source_name(band) if len(bands) > 1 else "" for band in bands]
    distinct = bands[:1] if dataset.GetDriver().ShortName == "GRIB" else bands  # asking would decode each message
    packings = [_packing(*pair) for pair in zip(distinct, tags)]
    if "KIND" not in file_tags:  # a layer of ours is in °C, whatever was said of the files that it came from
        packings = [packing.rescaled(reading.scale, reading.offset) for packing in packings]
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
        steps=_steps(path, stacked if all(stacked) and not any(labels) else labels, tags),
        labels=labels,
        tags=tags[0],
        unit="".join(units),
        packing=packings[0] if uniform else Packing(np.dtype("f4")),
        chunk=(together, rows, columns),
        run=len(bands),
        open_stored=open_stored,
        concurrent=dataset.GetDriver().ShortName == "GTiff" and Path(source).is_file(),
    )
