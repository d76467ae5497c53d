"""NetCDF variables through GDAL's multidimensional API, which shows them as they are stored."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from osgeo import gdal, gdal_array

from ..errors import UserError
from ..text import tr
from .access import gdal_errors, open_raster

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
        """Stored numbers, before any scale or fill value."""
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
