"""The projections of climate models, also found again from the longitude and latitude of each cell."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from osgeo import osr

from .earth import spatial_reference, transform_points

LON_LAT = "EPSG:4326"
WRF_RADIUS = 6_370_000
_ECCENTRICITIES = {f"+R={WRF_RADIUS}": 0.0, "+datum=WGS84": 0.0818191908426}
_EXACT, _CLOSE = 0.01, 0.1  # how far, in cells, a centre may lie from its place on an even grid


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
