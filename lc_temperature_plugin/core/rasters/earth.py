"""Coordinate systems, and true lengths and areas on their ellipsoids."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from osgeo import gdal, ogr, osr

from ..errors import UserError
from ..text import tr
from .proj_thread import on_proj_thread


def spatial_reference(definition: str) -> osr.SpatialReference:
    """A CRS that takes x before y."""
    reference = osr.SpatialReference()
    if definition:
        reference.SetFromUserInput(definition)
    reference.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
    return reference


class CrsFacts(NamedTuple):
    name: str
    geographic: bool
    unit: float  # in radians if geographic, else in metres
    radius: float  # at the equator
    eccentricity: float
    lon_lat: str  # WKT of the longitudes and latitudes behind a projection; otherwise empty

    @property
    def turn(self) -> float:
        """360 degrees in a geographic CRS's unit."""
        return round(2 * math.pi / self.unit, 9)

    @property
    def metres(self) -> float:
        """In one unit; for degrees, along the equator."""
        return self.unit * self.radius if self.geographic else self.unit


@lru_cache(maxsize=64)
def describe_crs(wkt: str) -> CrsFacts:
    crs = spatial_reference(wkt)
    if not (crs.IsGeographic() or crs.IsProjected()):
        return CrsFacts(crs.GetName() if wkt else tr("no CRS"), False, crs.GetLinearUnits() if wkt else 1, 0, 0, "")
    radius = crs.GetSemiMajor()
    eccentricity = math.sqrt(max(1 - (crs.GetSemiMinor() / radius) ** 2, 0))
    if crs.IsGeographic():
        return CrsFacts(crs.GetName(), True, crs.GetAngularUnits(), radius, eccentricity, "")
    lon_lat = crs.CloneGeogCS().ExportToWkt(["FORMAT=WKT2"])
    return CrsFacts(crs.GetName(), False, crs.GetLinearUnits(), radius, eccentricity, lon_lat)


@lru_cache(maxsize=64)
def same_crs(first: str, second: str) -> bool:
    if first == second or not (first and second):
        return first == second
    criteria = ["CRITERION=EQUIVALENT_EXCEPT_AXIS_ORDER_GEOGCRS", "IGNORE_DATA_AXIS_TO_SRS_AXIS_MAPPING=YES"]
    return bool(spatial_reference(first).IsSame(spatial_reference(second), criteria))


def _no_transformation(from_wkt: str, to_wkt: str) -> UserError:
    message = tr("Positions cannot be converted from {source} to {target}. Assign each layer its right CRS.")
    return UserError(message.format(source=describe_crs(from_wkt).name, target=describe_crs(to_wkt).name))


@lru_cache(maxsize=32)
def _transformation(from_wkt: str, to_wkt: str) -> osr.CoordinateTransformation:
    try:
        transformation = osr.CreateCoordinateTransformation(spatial_reference(from_wkt), spatial_reference(to_wkt))
    except RuntimeError as error:
        raise _no_transformation(from_wkt, to_wkt) from error
    if transformation is None:
        raise _no_transformation(from_wkt, to_wkt)
    return transformation


@on_proj_thread
def transform_points(from_wkt: str, to_wkt: str, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Positions in another CRS; NaN where there is none."""
    points = np.stack([x, y], axis=-1).astype("f8", copy=False)
    gdal.PushErrorHandler("CPLQuietErrorHandler")
    try:
        moved = _transform(_transformation(from_wkt, to_wkt), points.reshape(-1, 2).tolist())
    finally:
        gdal.PopErrorHandler()
        gdal.ErrorReset()
    points = np.array(moved).reshape(*points.shape[:-1], 3)[..., :2]
    points[~np.isfinite(points).all(-1)] = np.nan
    return points[..., 0], points[..., 1]


def _transform(transformation: osr.CoordinateTransformation, points: list[list[float]]) -> list[tuple[float, ...]]:
    try:
        return transformation.TransformPoints(points)
    except RuntimeError:
        # With GDAL's exceptions on, one point off the globe fails them all.
        if len(points) == 1:
            return [(math.nan,) * 3]
        half = len(points) // 2
        return _transform(transformation, points[:half]) + _transform(transformation, points[half:])


@on_proj_thread
def transform_wkb(from_wkt: str, to_wkt: str, wkb: bytes) -> bytes:
    """A geometry in another CRS."""
    geometry, transformation = ogr.CreateGeometryFromWkb(wkb), _transformation(from_wkt, to_wkt)
    try:
        failed = geometry.Transform(transformation)
    except RuntimeError:
        failed = True
    if failed:
        raise _no_transformation(from_wkt, to_wkt)
    return bytes(geometry.ExportToWkb())


def ground_steps(wkt: str, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Vectors in metres, (pair, ..., 3), from each even position along the first axis to the next."""
    crs = describe_crs(wkt)
    if crs.lon_lat:
        x, y = transform_points(wkt, crs.lon_lat, x, y)
        crs = describe_crs(crs.lon_lat)
    x, y = x * crs.unit, y * crs.unit
    if crs.geographic:
        normal = crs.radius / np.sqrt(1 - (crs.eccentricity * np.sin(y)) ** 2)
        from_axis, height = normal * np.cos(y), normal * (1 - crs.eccentricity**2) * np.sin(y)
        points = np.stack([from_axis * np.cos(x), from_axis * np.sin(x), height], axis=-1)
    else:
        points = np.stack([x, y, np.zeros_like(x)], axis=-1)
    return points[1::2] - points[::2]


def areas_from_equator(wkt: str, latitudes: np.ndarray) -> np.ndarray:
    """Square metres between the equator and each latitude, for one unit of longitude."""
    crs = describe_crs(wkt)
    sine, e = np.sin(np.clip(latitudes * crs.unit, -math.pi / 2, math.pi / 2)), max(crs.eccentricity, 1e-9)
    return crs.unit * crs.radius**2 * (1 - e**2) / 2 * (sine / (1 - (e * sine) ** 2) + np.arctanh(e * sine) / e)
