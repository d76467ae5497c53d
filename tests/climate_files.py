"""Small simulated temperature files, in the layouts that producers use."""

import datetime

import numpy as np
from helpers import read_raster
from osgeo import gdal, gdal_array

from lc_temperature_plugin.core.climate.options import TemperatureOptions
from lc_temperature_plugin.core.climate.seasons import Selection, seasonal_temperature
from lc_temperature_plugin.core.progress import Progress
from lc_temperature_plugin.core.rasters.earth import transform_points

MONTH_DAYS = np.array([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
MONTH_STARTS = np.concatenate([[0], np.cumsum(MONTH_DAYS)])
MONTHLY = np.array([-3.0, 0, 5, 9, 14, 19, 23, 21, 16, 10, 4, -1])  # °C
PATTERN = np.arange(12).reshape(3, 4) / 4
YEAR_OF_MAPS = MONTHLY[:, None, None] + PATTERN
SEASON_MONTHS = {"Year": range(1, 13), "DJF": (12, 1, 2), "MAM": (3, 4, 5), "JJA": (6, 7, 8), "SON": (9, 10, 11)}
LON_LAT = {
    "lat": (["lat"], [52.0, 51, 50], {"units": "degrees_north"}),
    "lon": (["lon"], [10.0, 11, 12, 13], {"units": "degrees_east"}),
}
MID_MONTHS = (["time"], MONTH_STARTS[:-1] + 14.0, {"units": "days since 2001-01-01"})


def _data_type(values):
    if values.dtype.kind == "U":
        return gdal.ExtendedDataType.CreateString()
    return gdal.ExtendedDataType.Create(gdal_array.NumericTypeCodeToGDALTypeCode(values.dtype))


def _write_attributes(holder, attributes):
    for key, value in attributes.items():
        values = np.asarray(value)
        values = values.astype("i4") if values.dtype == "i8" else values
        holder.CreateAttribute(key, list(values.shape), _data_type(values)).Write(values.tolist())


def write_netcdf(path, variables, attributes=None, options=(), chunks=None):
    """`variables` are {name: (dimensions, values, attributes)}. Returns the path."""
    dataset = gdal.GetDriverByName("netCDF").CreateMultiDimensional(str(path), [], list(options))
    root, dimensions = dataset.GetRootGroup(), {}
    _write_attributes(root, attributes or {})
    for name, (names, values, tags) in variables.items():
        values, tags = np.asarray(values, order="C"), dict(tags)
        values = values.astype("i4") if values.dtype == "i8" else values
        for dimension, size in zip(names, values.shape):
            if dimension not in dimensions:
                dimensions[dimension] = root.CreateDimension(dimension, None, None, size)
        chunked = chunks and len(chunks) == values.ndim
        layout = ["COMPRESS=DEFLATE", "BLOCKSIZE=" + ",".join(map(str, chunks))] if chunked else []
        array = root.CreateMDArray(name, [dimensions[each] for each in names], _data_type(values), layout)
        if "_FillValue" in tags:
            array.SetNoDataValueDouble(float(tags.pop("_FillValue")))
        _write_attributes(array, tags)
        array.Write(values.ravel().tolist() if values.dtype.kind == "U" else values.tobytes())
    return str(path)


def write_series(path, values=YEAR_OF_MAPS, tags=None, time=MID_MONTHS, name="tas", **more):
    """A CF file of (time, lat, lon) values; by default the months of 2001 in °C. `more` adds or replaces variables."""
    tags = {"units": "degC"} if tags is None else tags
    options = {key: more.pop(key) for key in ("options", "chunks") if key in more}
    return write_netcdf(
        path, {"time": time, **LON_LAT, name: (["time", "lat", "lon"], values, tags), **more}, **options
    )


def seasons_of(maps=YEAR_OF_MAPS, days=MONTH_DAYS):
    """The five periods of twelve monthly maps."""
    picks = [np.array(months) - 1 for months in SEASON_MONTHS.values()]
    return np.array([np.average(maps[pick], 0, np.asarray(days)[pick]) for pick in picks])


def days_of(first_year, last_year):
    first = datetime.date(first_year, 1, 1)
    return [first + datetime.timedelta(n) for n in range((datetime.date(last_year + 1, 1, 1) - first).days)]


def seasonal(folder, *files, years="", months="", quality=(), **reading):
    """The output as `read_raster` gives it, with the `warnings` of the run."""
    warnings, output = [], folder / "result.tif"
    selection = Selection([str(file) for file in files], years, quality)
    seasonal_temperature(selection, output, months, TemperatureOptions(**reading), Progress(warn=warnings.append))
    result = read_raster(output)
    result.warnings = " ".join(warnings)
    return result


def assert_close(values, expected, tolerance=2e-3):
    np.testing.assert_allclose(values, np.broadcast_to(expected, np.shape(values)), rtol=0, atol=tolerance)


def assert_clean_year(result, tolerance=2e-3):
    assert result.names == list(SEASON_MONTHS)
    assert_close(result.values, seasons_of(), tolerance)


def at_lon_lat(values, grid, lon, lat):
    rows, columns = grid.to_cells(*transform_points("EPSG:4326", grid.wkt, np.array([lon]), np.array([lat])))
    assert 0 <= rows[0] < grid.height and 0 <= columns[0] < grid.width
    return values[..., int(rows[0]), int(columns[0])]
