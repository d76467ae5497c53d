"""Open any raster on its true grid: north up, with a CRS and usual longitudes, and as a user corrected it in QGIS."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Callable, NamedTuple

import numpy as np
from osgeo import gdal, osr

from ..errors import UserError
from ..outputs import PathLike
from ..text import tr
from .access import gdal_errors, open_raster, read_raw, read_values, thread_options
from .earth import LON_LAT, wkt_of
from .grid import Grid, Window, spatial_reference
from .netcdf import NetcdfFile, Variable, cf_rotated_pole, stored_grid

Ranges = tuple[tuple[float, float], ...]  # closed, ascending and apart; values after scale and offset
_MARK = "|nodata="
_LARGEST = 1e300
_PRECISION = 2e-7  # relative: what single precision keeps of a number that was typed
# Given a variable's name and attributes: how well it suits the job. Zero is not at all.
Preference = Callable[[str, Mapping[str, object]], float]
CRS_TAG = "LCTEMP_CRS"  # a copy of the CRS inside a GeoTIFF, for when its .aux.xml is lost
_NETCDF_URI = re.compile(r'NETCDF:(?:"(?P<quoted>.+)"|(?P<bare>(?:[A-Za-z]:)?[^:]+))(?::(?P<name>[^"]*))?', re.I)


def closed_range(low: float, high: float, with_low: bool = True, with_high: bool = True) -> tuple[float, float]:
    """A range that allows for rounding. NaN stands for no end."""
    low, high = np.nan_to_num(low, nan=-_LARGEST), np.nan_to_num(high, nan=_LARGEST)
    low, high = np.clip((low, high), -_LARGEST, _LARGEST).tolist()
    return low + _slack(low) * (-1 if with_low else 1), high + _slack(high) * (1 if with_high else -1)


def _slack(value: float) -> float:
    return _PRECISION * max(abs(value), 1e-3)


def joined(ranges: Iterable[tuple[float, float]]) -> Ranges:
    result: list[tuple[float, float]] = []
    for low, high in sorted(ranges):
        if result and low <= result[-1][1] + 2 * _slack(low):
            result[-1] = result[-1][0], max(high, result[-1][1])
        elif low <= high:
            result.append((low, high))
    return tuple(result)


def as_stored(ranges: Ranges, scale: float, offset: float) -> Ranges:
    """The same ranges in a band's stored numbers."""
    ends = (sorted((end - offset) / scale for end in each) for each in ranges)
    return joined((low, high) for low, high in ends)


def within(values: np.ndarray, ranges: Ranges) -> np.ndarray:
    """Whether each value lies in one of the ranges, in the shape of `values`."""
    found = np.zeros(values.shape, bool)
    for low, high in np.clip(ranges, -3.4028235e38, 3.4028235e38).tolist():
        found |= (values >= low) & (values <= high)
    return found


def mask_table(ranges: Ranges) -> str:
    """GDAL's look-up table that gives 0 within the ranges and 255 elsewhere."""
    points = []
    for low, high in ranges:
        points += [(low - _slack(low) / 2, 255), (low, 0), (high, 0), (high + _slack(high) / 2, 255)]
    return ",".join(f"{value!r}:{level}" for value, level in points) or "0:255"


def with_ranges(source: str, ranges: Ranges) -> str:
    """A source that `open_georeferenced` reads without those values."""
    return source + _MARK + json.dumps(ranges) if ranges else source


def split_ranges(source: str) -> tuple[str, Ranges]:
    """The inverse of `with_ranges`."""
    plain, _, ranges = source.partition(_MARK)
    return plain, tuple((low, high) for low, high in json.loads(ranges or "[]"))


@dataclass(frozen=True)
class Placement:
    """A true grid, and how the stored cells are rearranged to lie on it."""

    grid: Grid
    flip_rows: bool = False
    flip_columns: bool = False
    first_column: int = 0  # the stored column at which the grid starts, before any flip

    @property
    def as_stored(self) -> bool:
        return not (self.flip_rows or self.flip_columns or self.first_column)

    def read(self, window: Window, fetch: Callable[[Window], np.ndarray]) -> np.ndarray:
        """A window inside the grid. `fetch` reads a window of stored cells as (..., row, column)."""
        grid = self.grid
        row = grid.height - window.row - window.height if self.flip_rows else window.row
        column = grid.width - window.column - window.width if self.flip_columns else window.column
        column = (column + self.first_column) % grid.width
        width = min(window.width, grid.width - column)
        values = fetch(Window(row, column, window.height, width))
        if width < window.width:
            values = np.concatenate([values, fetch(Window(row, 0, window.height, window.width - width))], -1)
        return values[..., :: -1 if self.flip_rows else 1, :: -1 if self.flip_columns else 1]


class Raster:
    """One raster or variable. Use it from one thread; `open_georeferenced(raster.source)` gives another."""

    def __init__(
        self, source: str, placement: Placement, dataset: gdal.Dataset | None = None, variable: Variable | None = None
    ) -> None:
        self.source, self.placement, self.grid = source, placement, placement.grid
        self.variable = variable  # for NetCDF
        self.no_data: Ranges = ()  # what a user declared as nodata in a file that no virtual raster can stand for
        self._dataset = dataset

    @cached_property
    def dataset(self) -> gdal.Dataset:
        """The bands in stored order. Trust `grid`, not this dataset's georeferencing."""
        if self.variable is None or self._dataset is not None:
            return self._dataset
        y, x = self.variable.map_axes
        if (y + 1, x + 1) != (x, len(self.variable.shape)):
            return self.variable.array.AsClassicDataset(x, y)
        # GDAL would read the valid range of such bytes as signed, and mask them all.
        unsigned = self.variable.text("_Unsigned").lower() == "true"
        with thread_options({"GDAL_NETCDF_BOTTOMUP": "NO"}):
            return open_raster(self.source, ["HONOUR_VALID_RANGE=NO"] if unsigned else [])

    @property
    def files(self) -> list[str]:
        """The files that it reads, which no output may replace."""
        if self.variable is not None:
            return [self.variable.file.path]
        return [file_of(name) for name in (self.source, *(self.dataset.GetFileList() or ()))]

    def read_raw(self, band: gdal.Band, window: Window) -> np.ndarray:
        """`access.read_raw` of one of the dataset's bands, or of its mask, for a window of `grid`."""
        return self.placement.read(window, lambda stored: read_raw(band, stored))

    def read_values(self, band: gdal.Band, window: Window) -> np.ndarray:
        """`access.read_values` for a window of `grid`."""
        values = self.placement.read(window, lambda stored: read_values(band, stored))
        return np.where(within(values, self.no_data), np.float32(np.nan), values) if self.no_data else values


def file_of(source: PathLike) -> str:
    """The file that a path or a variable's URI names."""
    text, _ = split_ranges(os.fspath(source))
    if uri := _NETCDF_URI.fullmatch(text):
        return uri["quoted"] or uri["bare"]
    quoted = re.match(r'\w{2,}:[^"]*"(.+)"', text)
    return quoted[1] if quoted else text.partition("|layername=")[0]


def open_georeferenced(source: PathLike, variable: str = "", prefer: Preference | None = None) -> Raster:
    """Open a path or a variable's URI. Among a file's variables take the one named, or else the one preferred."""
    source, no_data = split_ranges(os.fspath(source))
    # QGIS names a file in these ways when it loads it as a mesh or as a vector layer.
    raster = _open(re.sub(r'^(?:GRIB|Ugrid):"(.+)"$|^(.+\.nc4?)\|.*$', r"\1\2", source), variable, prefer)
    raster.no_data = no_data
    return raster


def require_crs(source: PathLike, wkt: str, layer: str) -> None:
    """Refuse a CRS that a user gave to a layer, unless it puts the cells where the file itself does."""
    grid = open_georeferenced(source).grid
    rows, columns = np.array([0.5, grid.height / 2, grid.height - 0.5]), np.array([0.5, 0.5, grid.width - 0.5])
    if not np.abs(np.subtract(grid.locate(replace(grid, wkt=wkt), rows, columns), (rows, columns))).max() < 0.25:
        message = tr(
            "The layer “{name}” was given a CRS that differs from its file's. To use the file's own, give the file's "
            "path or add the layer again without setting a CRS. To use yours, export the layer as a GeoTIFF."
        )
        raise UserError(message.format(name=layer))


def _open(source: str, variable: str, prefer: Preference | None) -> Raster:
    uri = _NETCDF_URI.fullmatch(source)
    if uri:
        return _open_netcdf(file_of(source), uri["name"] or variable, prefer)
    if _is_netcdf(file_of(source)):
        named = source.rpartition('":')[2].strip("/") if source != file_of(source) else ""
        return _open_netcdf(file_of(source), named or variable, prefer)
    dataset = open_raster(source)
    if not dataset.RasterCount:
        sources = {_subdataset_name(*entry): entry[0] for entry in dataset.GetSubDatasets()}
        source = sources[choose_variable(source, {name: {} for name in sources}, variable, prefer)]
        dataset = open_raster(source)
    return Raster(source, _place(source, _reported_grid(source, dataset)), dataset)


def _is_netcdf(path: str) -> bool:
    """NetCDF-4 without its extension, as WRF writes it, passes for plain HDF5 and so has no georeferencing."""
    driver = getattr(gdal.IdentifyDriver(path), "ShortName", "")
    if driver != "HDF5":
        return driver == "netCDF" or (not driver and path.endswith(".nc"))  # GDAL reads CDF-5, but only if told
    try:
        return not any("HDFEOS" in name for name in NetcdfFile(path).variables)
    except UserError:
        return False


def _subdataset_name(source: str, description: str) -> str:
    name = source.rpartition(":")[2].strip('"')
    return description.split()[1] if name.isdigit() else name  # plain HDF4 numbers its variables


def choose_variable(
    path: str, variables: Mapping[str, Mapping[str, object]], wanted: str, prefer: Preference | None
) -> str:
    """The name of the variable to read, given each one's attributes."""
    names: Sequence[str] = list(variables)
    if not names:
        raise UserError(tr("{path} holds no map. Choose a raster file.").format(path=path))
    if wanted := wanted.strip():
        matches = [name for name in names if name.strip("/") == wanted.strip("/")] or [
            name for name in names if name.rpartition("/")[2].casefold() == wanted.casefold()
        ]
        if len(matches) == 1:
            return matches[0]
        message = tr("{path} has no single variable named {wanted}. Set VARIABLE to one of: {names}.")
        raise UserError(message.format(path=path, wanted=wanted, names=", ".join(names)))
    if prefer:
        scores = [prefer(name, variables[name]) for name in names]
        names = [name for name, score in zip(names, scores) if score == max(scores)]
    if len(names) > 1:
        message = tr("{path} holds several variables. Set VARIABLE to one of: {names}.")
        raise UserError(message.format(path=path, names=", ".join(names)))
    return names[0]


def _open_netcdf(path: str, name: str, prefer: Preference | None) -> Raster:
    file = NetcdfFile(path)
    file.require_whole()
    if name not in file.variables or len(file.variables[name].shape) < 2:
        name = choose_variable(path, {each.name: each.attributes for each in file.maps()}, name, prefer)
    variable, source = file.variables[name], f'NETCDF:"{path}":{name}'
    stored = stored_grid(variable)
    if stored is None:  # GDAL may still find a transform among the attributes
        dataset = open_raster(source)
        return Raster(source, _place(path, _reported_grid(path, dataset)), dataset)
    return Raster(source, _place(path, *stored), variable=variable)


def _reported_grid(source: str, dataset: gdal.Dataset) -> Grid:
    transform = dataset.GetGeoTransform(can_return_null=True)
    if transform is None or tuple(transform) == (0, 1, 0, 0, 0, 1) or not gdal.InvGeoTransform(transform):
        message = tr(
            "{source} does not say where its cells lie. Georeference it or, if it is a swath, warp it to a grid first."
        )
        raise UserError(message.format(source=source))
    grid = Grid.of(dataset)
    if grid.wkt:
        return _gaussian_rows(grid) if dataset.GetDriver().ShortName == "GRIB" else grid
    tags = {key.rpartition("#")[2]: value for key, value in dataset.GetMetadata().items()}
    if CRS_TAG in tags:
        return replace(grid, wkt=tags[CRS_TAG])
    if pole := cf_rotated_pole(tags):  # converted from NetCDF
        return replace(grid, wkt=wkt_of(pole))
    if "LCTEMP_FORMAT" in tags:
        message = tr("{source} has lost its CRS. Keep its .aux.xml file beside it, under the same name.")
        raise UserError(message.format(source=source))
    return grid


def _gaussian_rows(grid: Grid) -> Grid:
    """GDAL spaces the rows of a global Gaussian grid too widely, which moves the southernmost by half a cell."""
    left, dx, _, top, _, dy = grid.transform
    first = top + dy / 2
    if not (grid.crs.IsGeographic() and abs(grid.height * dy + 180) < 0.1 and 0.7 < (first - 90) / dy < 0.8):
        return grid
    dy = -2 * first / (grid.height - 1)
    return replace(grid, transform=(left, dx, 0, first - dy / 2, 0, dy))


def _is_plain_lon_lat(crs: osr.SpatialReference) -> bool:
    """Climate files name many spheres, and all mean ordinary longitudes and latitudes."""
    if not crs.IsGeographic() or crs.IsDerivedGeographic() or crs.GetAuthorityCode(None):
        return False
    return bool(re.fullmatch(r"\+proj=longlat (\+R=63\S+|\+(ellps|datum)=WGS84) \+no_defs", crs.ExportToProj4()))


def _with_crs(source: str, grid: Grid) -> Grid:
    if grid.wkt and not grid.crs.IsLocal():
        if not _is_plain_lon_lat(grid.crs):
            return grid
    else:
        x, y = grid.to_map(np.array([0.5, grid.height - 0.5]), np.array([0.5, grid.width - 0.5]))
        if x.min() < -180.001 or x.max() > 360.001 or np.abs(y).max() > 90.001:
            message = tr(
                "{source} has no CRS, and its coordinates are not longitudes and latitudes. "
                "Give the file its CRS with Raster > Projections > Assign Projection."
            )
            raise UserError(message.format(source=source))
    return replace(grid, wkt=wkt_of(spatial_reference(LON_LAT)))


def _place(source: str, stored: Grid, first_column: int = 0) -> Placement:
    grid = _with_crs(source, stored)
    left, dx, row_dx, top, column_dy, dy = grid.transform
    if row_dx or column_dy:
        return Placement(grid)
    flip_rows, flip_columns, width = dy > 0, dx < 0, grid.width
    if flip_rows:
        top, dy = top + dy * grid.height, -dy
    if flip_columns:
        left, dx = left + dx * width, -dx
    if grid.crs.IsGeographic():
        around = round(360 / dx)
        if width - around in (0, 1) and abs(around * dx - 360) < dx / 10 and left + (around - 0.51) * dx > 180:
            # The whole globe, perhaps with its first column repeated at the end.
            left += dx * (width - around) * flip_columns
            width, east = around, int(np.ceil((180 - left) / dx - 0.501))
            first_column = (first_column + (-east if flip_columns else east)) % width
            left += east * dx - 360
        elif left + dx * width / 2 > 180:  # across the date line, to the side that holds most of it
            left -= 360
    north_up = Grid((left, dx, 0, top, 0, dy), grid.height, width, grid.wkt)
    return Placement(north_up, flip_rows, flip_columns, first_column)


class Corrections(NamedTuple):
    wkt: str  # empty: the file's own CRS
    no_data: Mapping[int, Ranges]  # by band
    nodata_is_data: bool  # the file's own nodata value is not to be used


def corrected_source(source: str, corrections: Corrections, path: str, layer_name: str) -> str:
    """A source that carries the corrections. It may be a virtual raster, which is written to `path`."""
    dataset = open_raster(source)
    if dataset.GetDriver().ShortName.upper().startswith(("NETCDF", "HDF", "GRIB")):
        return _series_source(source, corrections, layer_name)  # A virtual copy would lose its axes and attributes.
    options = {"outputSRS": corrections.wkt or None, "noData": "none" if corrections.nodata_is_data else None}
    with gdal_errors(tr("The layer “{name}” cannot be read.").format(name=layer_name)):
        gdal.Translate(path, dataset, format="VRT", **options).FlushCache()
        if corrections.no_data:
            tree = gdal.ParseXMLString(Path(path).read_text("utf-8"))
            tree[2:] = [node for node in tree[2:] if node[1] != "MaskBand"]  # each band gets its own
            for number, node in enumerate((node for node in tree[2:] if node[1] == "VRTRasterBand"), 1):
                node.append(_mask_band(dataset, number, corrections.no_data.get(number, ())))
            Path(path).write_text(gdal.SerializeXMLTree(tree), "utf-8")
    return path


def _series_source(source: str, corrections: Corrections, layer_name: str) -> str:
    if corrections.wkt:
        require_crs(source, corrections.wkt, layer_name)
    different = set(corrections.no_data.values())
    if len(different) > 1:
        message = tr(
            "The bands of the layer “{name}” were given different no-data values. Give them all the same ones, or "
            "export the layer as a GeoTIFF."
        )
        raise UserError(message.format(name=layer_name))
    return with_ranges(source, next(iter(different), ()))


def _mask_band(dataset: gdal.Dataset, number: int, ranges: Ranges) -> list[Any]:
    """A virtual mask that hides the ranges, and whatever the file's own mask or alpha band hides."""
    band, name = dataset.GetRasterBand(number), dataset.GetDescription()
    file = _element("SourceFilename", str(Path(name).absolute()) if Path(name).exists() else name)
    table = mask_table(as_stored(ranges, band.GetScale() or 1, band.GetOffset() or 0))
    sources = [_element("ComplexSource", file, _element("SourceBand", str(number)), _element("LUT", table))]
    if not band.GetMaskFlags() & (gdal.GMF_ALL_VALID | gdal.GMF_NODATA):
        own = _element("SourceBand", f"mask,{number}"), _element("NODATA", "255")  # so only its zeros are drawn
        sources.append(_element("ComplexSource", file, *own))
    kind = [gdal.CXT_Attribute, "dataType", [gdal.CXT_Text, "Byte"]]
    return _element("MaskBand", _element("VRTRasterBand", kind, *sources))


def _element(tag: str, *content: Any) -> list[Any]:
    return [gdal.CXT_Element, tag, *([gdal.CXT_Text, each] if isinstance(each, str) else each for each in content)]
