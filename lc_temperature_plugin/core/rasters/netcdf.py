"""NetCDF variables as they are stored, and where they lie by CF's coordinates or WRF's attributes, in every GDAL."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from osgeo import gdal, gdal_array, osr

from ..errors import UserError
from ..text import tr
from .access import gdal_errors, open_raster
from .earth import LON_LAT, WRF_RADIUS, fitted_crs, project, rotated_pole, unwrap_degrees, wkt_of
from .grid import Grid, spatial_reference

_AXES = {
    "longitude": (
        {"lon", "long", "longitude", "lons", "nav_lon", "xlon"},
        {"degrees_east", "degree_east", "degrees_e", "degree_e", "degreese", "degreee"},
    ),
    "latitude": (
        {"lat", "latitude", "lats", "nav_lat"},
        {"degrees_north", "degree_north", "degrees_n", "degree_n", "degreesn", "degreen"},
    ),
    "x": ({"x", "rlon", "xdim", "easting", "west_east", "grid_longitude", "projection_x_coordinate"}, set()),
    "y": ({"y", "rlat", "ydim", "northing", "south_north", "grid_latitude", "projection_y_coordinate"}, set()),
}
_AXIS_OF_NAME = {name: axis for axis, (names, _) in _AXES.items() for name in names}
_AXIS_OF_UNIT = {unit: axis for axis, (_, units) in _AXES.items() for unit in units}
_BOUNDS = ("bnds", "bounds", "vertices")
_LARGEST_ORIGIN_KM = 20_000
_NUMBER = re.compile(r"-?[0-9]+\.?[0-9]*(e[-+]?[0-9]{1,2})?")
_METRES = {"m": 1, "metre": 1, "meter": 1, "km": 1000, "kilometre": 1000, "kilometer": 1000, "100km": 100_000}
# How far, in cells, a centre may lie from its place on an even grid. Gaussian grids are within this.
_MOST_UNEVEN = 0.35
_WELL_PLACED = 0.1


def damaged(path: str) -> str:
    return tr("{path} cannot be read. The file may be damaged or cut short: fetch it again.").format(path=path)


def _attributes(holder: gdal.Group | gdal.MDArray) -> dict[str, Any]:
    return {attribute.GetName(): attribute.Read() for attribute in holder.GetAttributes(["SHOW_ALL=YES"])}


class NetcdfFile:
    def __init__(self, path: str) -> None:
        self.path = path
        with gdal_errors(damaged(path)):
            self._dataset = gdal.OpenEx(f"NETCDF:{path}", gdal.OF_MULTIDIM_RASTER)
        if self._dataset is None:
            raise UserError(damaged(path))
        self._root = self._dataset.GetRootGroup()
        self.variables = {variable.name: variable for variable in self._walk(self._root)}

    def _walk(self, group: gdal.Group) -> Iterator[Variable]:
        for name in group.GetMDArrayNames(["SHOW_ALL=YES"]) or ():
            yield Variable(self, group, name)
        for name in group.GetGroupNames() or ():
            yield from self._walk(group.OpenGroup(name))

    @cached_property
    def attributes(self) -> dict[str, Any]:
        return _attributes(self._root)

    def require_whole(self) -> None:
        """The library reads the missing end of a NetCDF-3 file as zeros, without an error."""
        if "NETCDF4" in self._root.GetStructuralInfo().get("NC_FORMAT", "NETCDF4"):
            return
        size = gdal.VSIStatL(self.path).size
        if all(size < sum(each.least_bytes(closely) for each in self.variables.values()) for closely in (False, True)):
            raise UserError(damaged(self.path))

    def maps(self) -> list[Variable]:
        """The variables that hold maps, as opposed to coordinates, their bounds, and text."""
        return [
            variable
            for variable in self.variables.values()
            if variable.numeric
            and len(variable.shape) >= 2
            and not variable.axis
            and not variable.name.lower().endswith(_BOUNDS)
        ]


class Variable:
    def __init__(self, file: NetcdfFile, group: gdal.Group, name: str) -> None:
        self.file, self._group, self.short_name = file, group, name
        folder = group.GetFullName().strip("/")
        self.name = f"/{folder}/{name}" if folder else name

    @cached_property
    def array(self) -> gdal.MDArray:
        return self._group.OpenMDArray(self.short_name)

    @cached_property
    def attributes(self) -> dict[str, Any]:
        return _attributes(self.array)

    @cached_property
    def dimensions(self) -> list[str]:
        return [dimension.GetName() for dimension in self.array.GetDimensions() or ()]

    @cached_property
    def shape(self) -> list[int]:
        return [dimension.GetSize() for dimension in self.array.GetDimensions() or ()]

    @property
    def numeric(self) -> bool:
        return bool(self.array.GetDataType().GetClass() == gdal.GEDTC_NUMERIC)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(gdal_array.GDALTypeCodeToNumericTypeCode(self.array.GetDataType().GetNumericDataType()))

    def least_bytes(self, closely: bool) -> int:
        """Its size in an uncompressed file. Old GDALs show signed bytes as 16 bits, unless asked `closely`."""
        kind = self.array.GetDataType().GetNumericDataType() if self.numeric else gdal.GDT_Byte
        if closely and kind == gdal.GDT_Int16 and not hasattr(gdal, "GDT_Int8"):
            uri = f'NETCDF:"{self.file.path}":{self.name}'
            kind = open_raster(uri).GetRasterBand(1).DataType if len(self.shape) > 1 else gdal.GDT_Byte
        return math.prod(self.shape) * int(gdal.GetDataTypeSize(kind)) // 8

    def text(self, attribute: str) -> str:
        value = self.attributes.get(attribute)
        return "" if value is None else str(value).strip()

    @property
    def axis(self) -> str:
        """The coordinate that this variable is, if any: "longitude", "latitude", "x" or "y"."""
        name = self.short_name.lower()
        if name.startswith(("xlat", "xlong")):  # WRF's, whose units are sometimes wrong
            return "latitude" if name.startswith("xlat") else "longitude"
        return (
            _AXIS_OF_NAME.get(self.text("standard_name"))
            or _AXIS_OF_UNIT.get(self.text("units").lower())
            or _AXIS_OF_NAME.get(name)
            or {"X": "x", "Y": "y"}.get(self.text("axis"), "")
        )

    def sibling(self, name: str) -> Variable | None:
        """The variable of that name in this one's group or the nearest group above."""
        folder = self.name
        while folder := folder.rpartition("/")[0]:
            if f"{folder}/{name}" in self.file.variables:
                return self.file.variables[f"{folder}/{name}"]
        return self.file.variables.get(name)

    def coordinate(self, dimension: str) -> Variable | None:
        """The variable that labels a dimension: its namesake, or else a horizontal coordinate along it."""
        namesake = self.sibling(dimension)
        if namesake is not None and namesake.dimensions == [dimension]:
            return namesake
        others = self.file.variables.values()
        return next((other for other in others if other.dimensions == [dimension] and other.axis), None)

    @cached_property
    def map_axes(self) -> tuple[int, int]:
        """Which dimensions run along y and x: the last two, unless their coordinates say otherwise."""
        axes = [getattr(self.coordinate(name), "axis", "") for name in self.dimensions]
        ys = [index for index, axis in enumerate(axes) if axis in ("latitude", "y")]
        xs = [index for index, axis in enumerate(axes) if axis in ("longitude", "x")]
        return (ys[-1], xs[-1]) if ys and xs else (len(axes) - 2, len(axes) - 1)

    def read(
        self, start: list[int] | None = None, count: list[int] | None = None, step: list[int] | None = None
    ) -> np.ndarray:
        """Stored numbers in the shape of `count`, or of the variable, before any scale or fill value."""
        values, ones = np.empty(count or self.shape, self.dtype), [1] * len(self.shape)
        start, failure = start or [0] * len(ones), damaged(self.file.path)
        with gdal_errors(failure):  # ReadAsArray would return unread memory after a failure, if exceptions are off
            failed = gdal_array.MDArrayIONumPy(False, self.array, values, start, step or ones, self.array.GetDataType())
        if failed:
            raise UserError(failure)
        return values

    def unpacked(self) -> np.ndarray:
        """All of a small variable as float64. Single precision is read as the decimals it was written from."""
        values = self.read()
        values = (values.astype(str) if values.dtype == "f4" and values.ndim == 1 else values).astype("f8")
        return values * (self.array.GetScale() or 1) + (self.array.GetOffset() or 0)


def stored_grid(variable: Variable) -> tuple[Grid, int] | None:
    """The grid in stored row order, and the stored column at which it starts. None without any coordinates."""
    y, x = (variable.coordinate(variable.dimensions[axis]) for axis in variable.map_axes)
    lon_lat = x is not None and x.axis == "longitude" and x.short_name.lower() != "rlon"
    if "MAP_PROJ" in variable.file.attributes and not lon_lat and not variable.text("grid_mapping"):
        return _wrf_grid(variable), 0
    crs = _cf_crs(variable, lon_lat)
    if x is None or y is None or not (x.numeric and y.numeric):
        grid = _grid_from_points(variable, crs)
        return (grid, 0) if grid else None
    if crs is None and not lon_lat:
        grid = _grid_from_points(variable, None)
        if grid:
            return grid, 0
        if x.text("standard_name") or x.short_name.lower() == "rlon" or _metres(x):
            message = tr(
                "{path} has projected or rotated coordinates but does not name their CRS. Fetch the file with "
                "its grid mapping, or export it as a GeoTIFF and assign the CRS."
            )
            raise UserError(message.format(path=variable.file.path))
    if lon_lat and (crs is None or crs.IsProjected()):
        crs = spatial_reference(LON_LAT)
    grid, first = _grid_from_axes(variable, x, y, crs)
    return (_corrected(variable, grid) if crs and crs.IsProjected() else grid), first


def _corrected(variable: Variable, grid: Grid) -> Grid:
    """Files omit their sphere or get their false origin wrong more often than the longitudes and latitudes."""
    points = _listed_points(variable)
    if points is None:
        return grid

    def misfit(candidate: Grid) -> float:
        cells = candidate.to_cells(*project(candidate.crs, *points[:2]))
        return float(np.abs(np.subtract(cells, points[2:]) - 0.5).max())

    stated = misfit(grid)
    if not stated > _WELL_PLACED:
        return grid
    sphere = grid.crs.Clone()
    sphere.CopyGeogCSFrom(spatial_reference(f"+proj=longlat +R={WRF_RADIUS} +type=crs"))
    on_sphere = replace(grid, wkt=wkt_of(spatial_reference(sphere.ExportToProj4())))
    if misfit(on_sphere) < _WELL_PLACED:
        return on_sphere
    for crs in (grid.crs, None) if stated > 1 else ():
        with suppress(UserError):
            return _grid_from_points(variable, crs) or grid
    return grid


def _metres(coordinate: Variable) -> float | None:
    return _METRES.get(coordinate.text("units").lower().replace(" ", "").rstrip("s"))


def _grid_from_axes(variable: Variable, x: Variable, y: Variable, crs: osr.SpatialReference | None) -> tuple[Grid, int]:
    xs, ys, first = x.unpacked(), y.unpacked(), 0
    if crs is not None and crs.IsProjected():
        if crs.GetLinearUnits() == 1000:
            crs.SetLinearUnitsAndUpdateParameters("metre", 1)
            xs, ys = (values * (_metres(x) or 1000) for values in (xs, ys))
        elif _metres(x):
            xs, ys = (values * _metres(x) / crs.GetLinearUnits() for values in (xs, ys))
    elif crs is not None and len(xs) > 2:
        # A region across Greenwich may be stored as 350..359, 0..10 or as 0..10, 350..359.
        steps = np.abs(np.diff(unwrap_degrees(xs)))
        if steps.max() > 1.5 * np.median(steps):
            first = int(steps.argmax()) + 1
        xs = unwrap_degrees(np.roll(xs, -first))
    left, dx = _even_axis(variable, np.arange(len(xs)), xs)
    top, dy = _even_axis(variable, np.arange(len(ys)), ys)
    return Grid((left, dx, 0, top, 0, dy), len(ys), len(xs), wkt_of(crs) if crs else ""), first


def _even_axis(variable: Variable, cells: np.ndarray, centres: np.ndarray, step: float = 0) -> tuple[float, float]:
    """The outer edge and the cell size along one axis. `step` is the size that the file states, if any."""
    if not (np.abs(centres) < 1e9).all():
        raise UserError(tr("{path} has missing coordinates. Fetch it again.").format(path=variable.file.path))
    if np.ptp(cells) == 0:
        message = tr("{path} is only one cell wide or high. Fetch a larger area.")
        raise UserError(message.format(path=variable.file.path))
    fitted = float(np.cov(cells, centres)[0, 1] / np.var(cells, ddof=1))
    step = step if abs(fitted - step) < 1e-4 * abs(step) else float(f"{fitted:.12g}")
    origins = centres - step * (cells + 0.5)
    if not np.abs(origins - origins.mean()).max() < _MOST_UNEVEN * abs(step):
        message = tr(
            "The cells of {path} are unevenly spaced or curvilinear, so they form no raster. "
            "Regrid the file first, for example with cdo remapcon."
        )
        raise UserError(message.format(path=variable.file.path))
    return round(float(origins.mean()), 10), step


def _numbers(attributes: Mapping[str, Any]) -> dict[str, float]:
    """The attributes that are single numbers, also if written as text."""
    return {key: float(value) for key, value in attributes.items() if _NUMBER.fullmatch(str(value))}


def cf_rotated_pole(mapping: Mapping[str, Any]) -> osr.SpatialReference | None:
    """The CRS of a grid mapping's attributes, if they describe a rotated pole."""
    tags = _numbers(mapping)
    latitude, longitude = tags.get("grid_north_pole_latitude"), tags.get("grid_north_pole_longitude")
    if latitude is None or longitude is None:
        return None
    return rotated_pole(latitude, longitude, tags.get("north_pole_grid_longitude", 0))


def _cf_crs(variable: Variable, lon_lat: bool) -> osr.SpatialReference | None:
    mapping = variable.sibling(variable.text("grid_mapping").split(":")[0])
    if not lon_lat:  # regridded files often keep the pole that they no longer have
        for candidate in [mapping] if mapping else variable.file.variables.values():
            if crs := cf_rotated_pole(candidate.attributes):
                return crs
    if mapping is None or "grid_north_pole_latitude" in mapping.attributes:
        return None
    with gdal_errors(tr("The CRS of {path} cannot be read.").format(path=variable.file.path)):
        crs = variable.array.GetSpatialRef()
    if crs is None:
        return None
    crs, x = spatial_reference(wkt_of(crs)), variable.coordinate(variable.dimensions[variable.map_axes[1]])
    if crs.IsProjected() and crs.GetLinearUnits() == 1 and x is not None and _metres(x) == 1000:
        # CF gives the false origin in the coordinates' unit, but GDAL takes it for metres.
        for name in "false_easting", "false_northing":
            if 0 < abs(origin := crs.GetProjParm(name)) < _LARGEST_ORIGIN_KM and origin == mapping.attributes.get(name):
                crs.SetProjParm(name, origin * 1000)
    return crs


def _listed_points(variable: Variable) -> list[np.ndarray] | None:
    """The longitudes, latitudes, rows and columns of some cells, if the file lists them."""
    dimensions = [variable.dimensions[axis] for axis in variable.map_axes]
    height, width = (variable.shape[axis] for axis in variable.map_axes)
    listed = {other.axis: other for other in variable.file.variables.values() if other.dimensions[-2:] == dimensions}
    if "longitude" not in listed or "latitude" not in listed:
        return None
    steps = [max(size // 32, 1) for size in (height, width)]
    rows, columns = np.mgrid[: height : steps[0], : width : steps[1]]

    def points(coordinate: Variable) -> np.ndarray:
        first = [1] * (len(coordinate.shape) - 2)
        return coordinate.read(None, [*first, *rows.shape], first + steps).ravel()

    longitudes, latitudes = points(listed["longitude"]), points(listed["latitude"])
    known = (np.abs(latitudes) <= 90) & (np.abs(longitudes) <= 360)
    if not known.any():
        return None
    return [each.ravel()[known] for each in (longitudes, latitudes, rows, columns)]


def _grid_from_points(
    variable: Variable, crs: osr.SpatialReference | None, step: tuple[float, float] = (0, 0)
) -> Grid | None:
    """The grid, in `crs` or one that fits, through the longitude and latitude of each cell, if the file lists them."""
    points = _listed_points(variable)
    if points is None:
        return None
    longitudes, latitudes, rows, columns = points
    height, width = (variable.shape[axis] for axis in variable.map_axes)
    crs = crs or fitted_crs(longitudes, latitudes, rows, columns)
    xs, ys = project(crs, longitudes, latitudes)
    left, dx = _even_axis(variable, columns, xs, step[0])
    top, dy = _even_axis(variable, rows, ys, step[1])
    return Grid((left, dx, 0, top, 0, dy), height, width, wkt_of(crs))


def _wrf_crs(tags: Mapping[str, Any]) -> osr.SpatialReference:
    first, meridian, sphere = tags["TRUELAT1"], tags["STAND_LON"], f"+R={WRF_RADIUS} +units=m +type=crs"
    if tags["MAP_PROJ"] == 6:
        if tags.get("POLE_LAT", 90) == 90:
            return spatial_reference(LON_LAT)
        return rotated_pole(tags["POLE_LAT"], 180 - meridian, 180 - tags["POLE_LON"])
    second = tags["TRUELAT2"] if abs(tags.get("TRUELAT2", np.inf)) <= 90 else first
    definitions = {
        1: f"+proj=lcc +lat_1={first:.7g} +lat_2={second:.7g} +lat_0={tags.get('MOAD_CEN_LAT', first):.7g} "
        f"+lon_0={meridian:.7g}",
        2: f"+proj=stere +lat_0={np.copysign(90, first)} +lat_ts={first:.7g} +lon_0={meridian:.7g}",
        3: f"+proj=merc +lat_ts={first:.7g} +lon_0={tags['CEN_LON']:.7g}",
    }
    return spatial_reference(f"{definitions[tags['MAP_PROJ']]} {sphere}")


def _wrf_grid(variable: Variable) -> Grid:
    """WRF's Lambert, polar, Mercator or latitude-longitude grid, on its own sphere."""
    tags = _numbers(variable.file.attributes)
    unplaced = tr(
        "{path} lacks what places a WRF grid: a map projection, and XLAT and XLONG if it was cropped. "
        "Use the file as WRF wrote it."
    ).format(path=variable.file.path)
    try:
        crs = _wrf_crs(tags)
        unit = 1 if crs.IsProjected() else np.radians(WRF_RADIUS)
        dx, dy = (float(f"{tags[name] / unit:.7g}") for name in ("DX", "DY"))
        grid = _grid_from_points(variable, crs, (dx, dy))
        if grid:
            return grid
        height, width = variable.shape[-2:]
        margins = {tags["SOUTH-NORTH_GRID_DIMENSION"] - height, tags["WEST-EAST_GRID_DIMENSION"] - width}
        (x,), (y,) = project(crs, np.array([tags["CEN_LON"]]), np.array([tags["CEN_LAT"]]))
    except (KeyError, RuntimeError) as error:
        raise UserError(unplaced) from error
    if not (margins <= {0, 1} and np.isfinite(x + y)):
        raise UserError(unplaced)
    return Grid((float(x - dx * width / 2), dx, 0, float(y - dy * height / 2), 0, dy), height, width, wkt_of(crs))
