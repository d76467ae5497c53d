"""Coordinate systems: the thread that transforms them, true lengths and areas, and climate models' projections.

Each thread has a PROJ context, which is freed when the thread ends. GDAL keeps transformations in a cache that all
threads share, and GDAL 3.10 lets them write into the context that made them. So they are made where none ever ends.
"""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from functools import cache, lru_cache, partial, wraps
from queue import SimpleQueue
from typing import Any, Callable, NamedTuple, TypeVar, cast

import numpy as np
from osgeo import gdal, ogr, osr

from ..errors import UserError
from ..text import tr

Function = TypeVar("Function", bound=Callable[..., Any])
_NAME = "lctemp-proj"
_starting = threading.Lock()
LON_LAT = "EPSG:4326"
WRF_RADIUS = 6_370_000
_ECCENTRICITIES = {f"+R={WRF_RADIUS}": 0.0, "+datum=WGS84": 0.0818191908426}
_EXACT, _CLOSE = 0.01, 0.1  # how far, in cells, a centre may lie from its place on an even grid


def _serve(calls: SimpleQueue[tuple[Future[Any], Callable[[], Any]]]) -> None:
    while True:
        _answer(*calls.get())


def _answer(future: Future[Any], call: Callable[[], Any]) -> None:
    # Offline, a transformation that tries to download a datum grid gives no positions at all.
    online = osr.GetPROJEnableNetwork()
    if online:
        osr.SetPROJEnableNetwork(False)
    try:
        finish = partial(future.set_result, call())
    except BaseException as error:
        finish = partial(future.set_exception, error)
    if online:
        osr.SetPROJEnableNetwork(True)
    finish()


@cache
def _calls(process: int) -> SimpleQueue[tuple[Future[Any], Callable[[], Any]]]:
    """One for each process, because a forked one has no threads. A pool's would end when the plugin is reloaded."""
    calls: SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = SimpleQueue()
    threading.Thread(target=_serve, args=(calls,), name=_NAME, daemon=True).start()
    return calls


def on_proj_thread(function: Function) -> Function:
    """Decorates whatever transforms coordinates, also by warping. It should take and return no GDAL object."""

    @wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        if threading.current_thread().name == _NAME:
            return function(*arguments, **named)
        future: Future[Any] = Future()
        with _starting:
            _calls(os.getpid()).put((future, partial(function, *arguments, **named)))
        return future.result()

    return cast(Function, call)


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
    """Positions of any shape in another CRS, each in the unit of its CRS; NaN where there is none."""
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


def wkt_of(crs: osr.SpatialReference) -> str:
    return str(crs.ExportToWkt(["FORMAT=WKT2_2018"]))


def rotated_pole(latitude: float, longitude: float, turn: float) -> osr.SpatialReference:
    """The CRS whose north pole lies at a true latitude and longitude."""
    return spatial_reference(
        f"+proj=ob_tran +o_proj=longlat +o_lat_p={latitude:.7g} +o_lon_p={turn:.7g} "
        f"+lon_0={longitude % 360 - 180:.7g} +datum=WGS84 +type=crs"
    )


def project(crs: osr.SpatialReference, longitudes: np.ndarray, latitudes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Map x and y of a sequence of points. Angles run on across the date line."""
    x, y = transform_points(LON_LAT, wkt_of(crs), longitudes, latitudes)
    return x if crs.IsProjected() else unwrap_degrees(x), y


def unwrap_degrees(longitudes: np.ndarray) -> np.ndarray:
    """A sequence of longitudes without jumps of a whole turn. Each keeps its exact value but for whole turns."""
    return longitudes + 360 * np.round((np.degrees(np.unwrap(np.radians(longitudes))) - longitudes) / 360)


def fitted_crs(
    longitudes: np.ndarray, latitudes: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> osr.SpatialReference:
    """The CRS in which these cells' centres are evenly spaced; plain longitudes and latitudes if none is found."""
    best, least = spatial_reference(LON_LAT), _CLOSE
    if min(len(np.unique(rows)), len(np.unique(columns))) < 3:
        return best
    for crs in _candidates(longitudes, latitudes, rows, columns):
        x, y = project(crs, longitudes, latitudes)
        if np.isfinite(x + y).all():
            misfit = max(np.abs(_regress(cells, at - at.mean())[1]).max() for cells, at in ((columns, x), (rows, y)))
            if misfit < _EXACT:
                return crs
            if misfit < least:
                best, least = crs, misfit
    return best


def _regress(values: np.ndarray, *predictors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slopes and the residuals."""
    design = np.column_stack([*predictors, np.ones(len(values))])
    slopes = np.linalg.lstsq(design, values, rcond=None)[0]
    return slopes[:-1], values - design @ slopes


def _candidates(
    longitudes: np.ndarray, latitudes: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> Iterator[osr.SpatialReference]:
    yield spatial_reference(LON_LAT)
    lon, lat = np.radians(longitudes, dtype="f8"), np.radians(latitudes, dtype="f8").clip(-1.570796, 1.570796)
    middle = float(np.angle(np.exp(1j * lon).mean()))
    for earth, eccentricity in _ECCENTRICITIES.items():
        isometric = np.arctanh(np.sin(lat)) - eccentricity * np.arctanh(eccentricity * np.sin(lat))
        plane = 1j * np.angle(np.exp(1j * (lon - middle))) - (isometric - isometric.mean())
        for definition in _conformal(plane, middle, rows, columns):
            yield spatial_reference(f"{definition} {earth} +units=m +type=crs")
    yield _pole_of_rows(lon, lat, rows)


def _conformal(plane: np.ndarray, middle: float, rows: np.ndarray, columns: np.ndarray) -> Iterator[str]:
    """Mercator, polar and Lambert maps are all exp(cone × `plane`), with a cone of 0, ±1 or between."""
    from scipy.optimize import minimize_scalar

    def fit(cone: float) -> tuple[np.ndarray, np.ndarray]:
        flat = np.expm1(cone * plane) / cone
        return _regress(np.column_stack([columns, rows]), flat.real, flat.imag)

    def meridian(cone: float) -> str:
        """The one along which the column stays the same."""
        southward, eastward = fit(cone)[0][:, 0]
        turn = (np.arctan2(-southward, eastward) + np.pi / 2) % np.pi - np.pi / 2
        return f"+lon_0={(np.degrees(middle + turn / cone) + 180) % 360 - 180:.4f}"

    yield f"+proj=merc +lon_0={np.degrees(middle):.0f}"
    for pole in 1, -1:
        yield f"+proj=stere +lat_0={90 * pole} {meridian(pole)}"
    cone = minimize_scalar(
        lambda cone: np.square(fit(cone)[1]).sum(), bounds=(-1, 1), method="bounded", options={"xatol": 1e-8}
    ).x
    if 0.01 < abs(cone) < 0.9999:
        yield "+proj=lcc +lat_0={0:.4f} +lat_1={0:.4f} {1}".format(np.degrees(np.arcsin(cone)), meridian(cone))


def _pole_of_rows(lon: np.ndarray, lat: np.ndarray, rows: np.ndarray) -> osr.SpatialReference:
    """The rows of a rotated grid are circles around its pole."""
    points = np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    within_rows = np.concatenate([points[rows == row] - points[rows == row].mean(0) for row in np.unique(rows)])
    pole = np.linalg.svd(within_rows, full_matrices=False)[2][-1]
    x, y, z = pole * np.copysign(1, pole[2])
    latitude, longitude = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]).round(4)
    behind = points.mean(0) @ (-x * z, -y * z, 1 - z * z) < 0  # the grid would straddle the rotated date line
    return rotated_pole(latitude, longitude, 180 * int(behind))
