"""What to do when this GDAL was built without the driver for a file's format."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from osgeo import gdal

from ..errors import UserError
from ..text import tr


class _Format(NamedTuple):
    first_bytes: tuple[bytes, ...]
    source_pattern: str
    conda_package: str


_FORMATS = {
    "HDF4": _Format((b"\x0e\x03\x13\x01",), r"^HDF4_\w+:", "libgdal-hdf4"),
    "netCDF": _Format((b"CDF\x01", b"CDF\x02", b"CDF\x05"), r"^NETCDF:|\.nc4?$", "libgdal-netcdf"),
    "GRIB": _Format((b"GRIB",), r"\.gri?b2?$", "libgdal-grib"),
}


def require_driver(source: str) -> None:
    start = b""
    with suppress(OSError), Path(source).open("rb") as file:
        start = file.read(4)
    for name, known in _FORMATS.items():
        matches = start in known.first_bytes or re.search(known.source_pattern, source, re.IGNORECASE)
        if matches and not _is_installed(name):
            message = tr(
                "{source} is in the {name} format, and the GDAL of this QGIS has no {name} driver. Download the data "
                "as GeoTIFF or convert it on another computer, or use a QGIS that has the driver (with conda, install "
                "{package})."
            )
            raise UserError(message.format(source=source, name=name, package=known.conda_package))


def _is_installed(name: str) -> bool:
    """Since GDAL 3.9, a driver is listed even if its plugin is missing."""
    driver = gdal.GetDriverByName(name)
    return driver is not None and not driver.GetMetadataItem("MISSING_PLUGIN_FILENAME")
