"""Small rasters and vector layers for tests and benchmarks."""

from dataclasses import fields, replace
from types import SimpleNamespace

import numpy as np
from osgeo import gdal, gdal_array, ogr

from lc_temperature_plugin.core.rasters.grid import spatial_reference

CRS = "EPSG:3035"  # equal-area
LEFT, TOP = 4_000_000, 3_000_000


def write_raster(path, values, pixel=100, crs=CRS, transform=None, nodata=None, names=(), metadata=None, options=()):
    """A GeoTIFF of (row, column) or (band, row, column) values, in their own type."""
    values = np.asarray(values)
    values = values.reshape(-1, *values.shape[-2:])
    kind = gdal_array.NumericTypeCodeToGDALTypeCode(values.dtype)
    dataset = gdal.GetDriverByName("GTiff").Create(str(path), *values.shape[::-1], kind, list(options))
    dataset.SetGeoTransform(transform or (LEFT, pixel, 0, TOP, 0, -pixel))
    if crs:
        dataset.SetSpatialRef(spatial_reference(crs))
    dataset.SetMetadata(metadata or {})
    for index, plane in enumerate(values):
        band = dataset.GetRasterBand(index + 1)
        if nodata is not None:
            band.SetNoDataValue(nodata)
        if names:
            band.SetDescription(names[index])
        band.WriteArray(plane)
    dataset.FlushCache()
    return str(path)


def read_raster(path):
    """`values` (band, row, column) with NaN for nodata, `bands` by description, and what describes them."""
    dataset = gdal.Open(str(path))
    bands = [dataset.GetRasterBand(index + 1) for index in range(dataset.RasterCount)]
    values = np.array([np.where(band.GetMaskBand().ReadAsArray(), band.ReadAsArray(), np.nan) for band in bands], float)
    names = [band.GetDescription() for band in bands]
    return SimpleNamespace(
        values=values,
        names=names,
        bands=dict(zip(names, values)),
        metadata=dataset.GetMetadata(),
        band_metadata=[band.GetMetadata() for band in bands],
        transform=dataset.GetGeoTransform(),
        wkt=dataset.GetProjection(),
    )


def altered(data, **values):
    """Training data with other values, whichever of its records holds them."""
    for name in "predictors", "observed":
        own = {each.name: values.pop(each.name) for each in fields(getattr(data, name)) if each.name in values}
        values[name] = replace(getattr(data, name), **own)
    return replace(data, **values)


def box(left, bottom, right, top):
    return f"POLYGON(({left} {bottom},{right} {bottom},{right} {top},{left} {top},{left} {bottom}))"


def write_polygons(path, features, crs=CRS, kind=ogr.wkbUnknown, number=ogr.OFTReal):
    """A GeoPackage of (WKT, geometry or None, {field: value}) pairs. A field with any text in it is a text field."""
    source = ogr.GetDriverByName("GPKG").CreateDataSource(str(path))
    layer = source.CreateLayer("polygons", spatial_reference(crs), kind)
    for name in dict.fromkeys(name for _, values in features for name in values):
        text = any(isinstance(values.get(name), str) for _, values in features)
        layer.CreateField(ogr.FieldDefn(name, ogr.OFTString if text else number))
    layer.StartTransaction()
    for shape, values in features:
        feature = ogr.Feature(layer.GetLayerDefn())
        if isinstance(shape, ogr.Geometry) or shape:
            feature.SetGeometry(ogr.CreateGeometryFromWkt(shape) if isinstance(shape, str) else shape)
        for name, value in values.items():
            feature[name] = value
        layer.CreateFeature(feature)
    layer.CommitTransaction()
    source.FlushCache()
    return str(path)


def read_rows(path):
    source = ogr.Open(str(path))
    return [feature.items() for feature in source.GetLayer(0)]
