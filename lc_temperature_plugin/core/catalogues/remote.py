"""Copying an area's blocks of one remote GeoTIFF into the cache, through GDAL."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Callable, NamedTuple
from urllib.parse import quote

import numpy as np
from osgeo import gdal, gdal_array

from ..errors import UserError
from ..rasters.access import gdal_errors
from ..rasters.grid import Grid, Window
from ..text import tr
from .cache import CachedFile, Header
from .network import NO_ANSWER

_LEAST_BLOCK = 2**14  # pixels: a file of single rows is kept in strips
_MOST_READ = 2**22  # pixels at once, between which a job can stop
_MOST_PIXELS = 4 * 10**9  # of one file in the area: twice what the largest area needs
_STALLED_SECONDS = "20"
_OPTIONS = {
    "GDAL_HTTP_CONNECTTIMEOUT": _STALLED_SECONDS,
    "GDAL_HTTP_LOW_SPEED_TIME": _STALLED_SECONDS,
    "GDAL_HTTP_LOW_SPEED_LIMIT": "1",
    "GDAL_HTTP_MERGE_CONSECUTIVE_RANGES": "YES",
    "GDAL_HTTP_MAX_RETRY": "0",  # its waits could not be cancelled
}


class Failure(NamedTuple):
    """All that is kept of GDAL's message, which holds the token."""

    status: int = NO_ANSWER
    flaw: str = ""  # of the file or its server, which no further try will mend


@contextmanager
def _thread_options(options: Mapping[str, str]) -> Iterator[None]:
    for key, value in options.items():
        gdal.SetThreadLocalConfigOption(key, value)
    try:
        yield
    finally:
        for key in options:
            gdal.SetThreadLocalConfigOption(key, None)


def copy_blocks(
    file: CachedFile, address: str, area: Grid, options: Mapping[str, str], goes_on: Callable[[float], bool]
) -> Failure | None:
    """`goes_on` takes the part that is done, and says whether to continue."""
    name = "/vsicurl?empty_dir=yes&url=" + quote(address, safe="")
    messages: list[str] = []
    with _thread_options({**_OPTIONS, **options}):
        try:
            with gdal_errors("", messages.append):
                return _copy(file, name, area, goes_on, messages.append)
        except UserError as error:
            gdal.VSICurlPartialClearCache(name)  # GDAL remembers failures, and halves of blocks
            return _failure(" ".join([*messages, str(error)]).replace(name, "").replace(address, ""))


def _copy(
    file: CachedFile, name: str, area: Grid, goes_on: Callable[[float], bool], heard: Callable[[str], object]
) -> Failure | None:
    start = _first_bytes(name)
    if len(start) == 2 and start not in (b"II", b"MM"):
        return Failure(flaw=tr("it is not a GeoTIFF"))
    dataset = gdal.OpenEx(name, gdal.OF_RASTER | gdal.OF_VERBOSE_ERROR, allowed_drivers=["GTiff"])
    if dataset is None:
        raise UserError
    if not (dataset.GetProjection() and gdal.InvGeoTransform(dataset.GetGeoTransform())):
        return Failure(flaw=tr("it has no position on the map"))
    file.begin(_header(dataset, file.pixel))
    band = dataset.GetRasterBand(1)
    band = band if file.header.overview < 0 else band.GetOverview(file.header.overview)
    if file.grid.covering(area).height * file.grid.covering(area).width > _MOST_PIXELS:
        return Failure(flaw=tr("its pixels are too small for this area"))
    windows = _joined(file.missing(area))
    for done, window in enumerate(windows):
        if not goes_on(done / len(windows)):
            break
        with gdal_errors("", heard):
            values = band.ReadAsArray(window.column, window.row, window.width, window.height)
        if values is None:
            raise UserError
        file.store(window, values)
        band.FlushCache()
    return None


def _first_bytes(name: str) -> bytes:
    """GDAL's own message is the same for another format and for a read that failed."""
    handle = gdal.VSIFOpenExL(name, "rb", True)
    if handle is None:
        raise UserError(gdal.VSIGetLastErrorMsg())
    try:
        return bytes(gdal.VSIFReadL(1, 2, handle) or b"")
    finally:
        gdal.VSIFCloseL(handle)


def _header(dataset: gdal.Dataset, pixel: float) -> Header:
    grid, band, overview = Grid.of(dataset), dataset.GetRasterBand(1), -1
    finest, nodata = band, band.GetNoDataValue()
    for index in range(band.GetOverviewCount() if pixel >= 2 * max(grid.cell_size) else 0):
        coarser = finest.GetOverview(index)
        if coarser.XSize < band.XSize and max(grid.cell_size) * grid.width / coarser.XSize <= pixel:
            band, overview = coarser, index
    across, down = grid.width / band.XSize, grid.height / band.YSize
    transform = tuple(np.multiply(grid.transform, (1, across, down, 1, across, down)).tolist())
    width, height = band.GetBlockSize()
    dtype = np.dtype(gdal_array.GDALTypeCodeToNumericTypeCode(band.DataType)).name
    block = height * -(-_LEAST_BLOCK // (height * width)), width
    return Header(Grid(transform, band.YSize, band.XSize, grid.wkt), overview, block, dtype, nodata)


def _joined(blocks: Sequence[Window]) -> list[Window]:
    """Blocks as a few rectangles, each of which GDAL reads in one round of requests."""
    for _ in range(2):  # first along the rows, then down
        joined: list[Window] = []
        for block in blocks:
            both = Window.enclosing([*joined[-1:], block])
            pixels = sum(each.height * each.width for each in (*joined[-1:], block))
            if joined and both.height * both.width == pixels <= _MOST_READ:
                joined[-1] = both
            else:
                joined.append(block)
        blocks = joined
    return joined


def _failure(text: str) -> Failure:
    if status := re.search(r"(?:HTTP (?:response|error) code[^:]*:|response_code=) ?([45]\d\d)", text):
        return Failure(int(status[1]))
    if "Range downloading not supported" in text:
        return Failure(flaw=tr("its server cannot send parts of files"))
    return Failure()
