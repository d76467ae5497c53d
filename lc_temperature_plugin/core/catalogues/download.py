"""Copying an area's blocks of remote GeoTIFFs into a cache on disk, several at once, and reading them from there."""

from __future__ import annotations

import hashlib
import json
import math
import os
import re
import shutil
import threading
import time
import uuid
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent import futures
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Callable, NamedTuple
from urllib.parse import quote, urlsplit

import numpy as np
from osgeo import gdal, gdal_array

from ..errors import UserError
from ..outputs import PathLike
from ..progress import Progress
from ..rasters.access import gdal_errors, thread_options
from ..rasters.grid import Grid, Window
from ..rasters.resample import nearest_onto
from ..text import tr
from . import network
from .items import Asset
from .order import Area
from .stac import KEPT_SEARCH, Catalogue

MOST_BYTES = 2 * 10**9  # beyond this, the files that were used longest ago are dropped
_HEADER = "header.json"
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
CONNECTIONS = 8
PATIENCE = 60  # seconds without any progress, after which the service counts as down
BUSY_FACTOR = 3  # GDAL does not pass on how long a busy server asks to wait, and the usual is under a minute
_REFUSALS = (401, 403, 409)  # a token may have ended


@dataclass(frozen=True)
class Header:
    """Of one resolution of a remote file."""

    grid: Grid
    overview: int  # counted from 0; -1 for the full resolution
    block: tuple[int, int]
    dtype: str
    nodata: float | None


class CachedFile:
    """A remote file at the coarsest resolution whose pixels are at most `pixel` metres, or else its finest."""

    def __init__(self, cache: PathLike, asset: Asset, pixel: float) -> None:
        self.asset, self.pixel = asset, pixel
        self.folder = Path(cache) / hashlib.sha256(f"{asset.identity} {pixel:g}".encode()).hexdigest()[:32]
        self.window = Window(0, 0, 0, 0)  # what the area needs of it
        self.opened = False
        with suppress(OSError, ValueError, LookupError, TypeError):  # a damaged one is fetched again
            stored = json.loads((self.folder / _HEADER).read_bytes())
            grid = Grid(**{**stored["grid"], "transform": tuple(stored["grid"]["transform"])})
            self.header = Header(**{**stored, "grid": grid})
            self.opened = True
            os.utime(self.folder)

    @property
    def grid(self) -> Grid:
        return self.header.grid

    def begin(self, header: Header) -> None:
        """The blocks of a file that has since been replaced by one of another layout are dropped."""
        stored = json.dumps(asdict(header))
        if self.opened and stored != json.dumps(asdict(self.header)):
            shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True, exist_ok=True)
        self._save(_HEADER, stored.encode())
        self.header, self.opened = header, True

    def _save(self, name: str, content: bytes) -> None:
        draft = self.folder / f"{uuid.uuid4().hex}.part"
        draft.write_bytes(content)
        draft.replace(self.folder / name)

    def _blocks(self, window: Window) -> Iterator[tuple[Window, Path]]:
        height, width = self.header.block
        top, left = window.row // height * height, window.column // width * width
        for row in range(top, window.row + window.height, height) if not window.empty else ():
            for column in range(left, window.column + window.width, width):
                yield Window(row, column, height, width).clipped(self.grid.whole), self.folder / f"{row}-{column}"

    def missing(self, area: Grid) -> list[Window]:
        """The blocks that `area` needs and that are not here, row by row. It also sets `window`."""
        self.window = self.grid.covering(area)
        return [block for block, file in self._blocks(self.window) if not (file.is_file() and file.stat().st_size)]

    def store(self, window: Window, values: np.ndarray) -> None:
        """Keep a window of whole blocks."""
        for block, file in self._blocks(window):
            self._save(file.name, zlib.compress(values[block.within(window).slices].tobytes(), 1))

    def read(self, window: Window) -> np.ndarray:
        """A part of `self.window`, as stored."""
        values = np.empty(window[2:], self.header.dtype)
        for block, file in self._blocks(window):
            try:
                stored = np.frombuffer(zlib.decompress(file.read_bytes()), values.dtype).reshape(block[2:])
            except (OSError, zlib.error, ValueError) as error:
                shutil.rmtree(self.folder, ignore_errors=True)
                raise UserError(tr("A fetched file was damaged on disk. Run again to fetch it anew.")) from error
            part = block.clipped(window)
            values[part.within(window).slices] = stored[part.within(block).slices]
        return values


def trim_cache(cache: PathLike) -> None:
    total = 0
    with suppress(OSError):  # another run is at it
        folders = [
            file.parent for file in Path(cache).glob("[0-9a-f]" * 32 + "/*") if file.name in (_HEADER, KEPT_SEARCH)
        ]
        for folder in sorted(folders, key=lambda each: -each.stat().st_mtime):
            total += sum(file.stat().st_size for file in folder.iterdir())
            if total > MOST_BYTES:
                shutil.rmtree(folder)


def main_grid(files: Sequence[CachedFile], area: Area) -> Grid:
    """The area, on the cells that most of the files' pixels in it have. Those files are then never resampled."""
    pixels: Counter[Grid] = Counter()
    for file in files:
        grid = next((grid for grid in pixels if grid.aligns_with(file.grid)), file.grid)
        pixels[grid] += file.window.height * file.window.width
    return area.on(pixels.most_common(1)[0][0])


def placed(file: CachedFile, grid: Grid, fill: float) -> np.ndarray:
    """The file's pixel at the centre of each cell, with `fill` beyond it."""
    aligned = file.grid.aligned_window(grid)
    window = (aligned or file.grid.covering(grid)).clipped(file.window)
    if not (aligned or window.empty):
        return nearest_onto(file.read(window), file.grid.part(window), grid, fill)
    values = np.full((grid.height, grid.width), fill, file.header.dtype)
    if aligned and not window.empty:
        values[window.within(aligned).slices] = file.read(window)
    return values


class Failure(NamedTuple):
    """All that is kept of GDAL's message, which holds the token."""

    status: int = network.NO_ANSWER
    flaw: str = ""  # of the file or its server, which no further try will mend


def _copy_blocks(
    file: CachedFile, address: str, area: Grid, options: Mapping[str, str], goes_on: Callable[[float], bool]
) -> Failure | None:
    """`goes_on` takes the part that is done, and says whether to continue."""
    name = "/vsicurl?empty_dir=yes&url=" + quote(address, safe="")
    messages: list[str] = []
    with thread_options({**_OPTIONS, **options}):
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
    block = height * math.ceil(_LEAST_BLOCK / (height * width)), width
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


@dataclass(eq=False)
class _Transfer:
    file: CachedFile
    address: str = ""  # as last tried
    tries: int = 0
    not_before: float = 0
    done: float = 0


class Downloader:
    """Tokens are asked for in the calling thread, and only GDAL runs in others."""

    def __init__(self, catalogue: Catalogue, area: Grid) -> None:
        self._catalogue, self._area = catalogue, area
        self.failures: dict[Asset, Failure] = {}
        self._stop = threading.Event()
        self._last_sign = 0.0

    def fetch(self, assets: Iterable[Asset], progress: Progress, pixel: float = 0) -> dict[Asset, CachedFile]:
        """The files with all that the area needs. Those that are left out are in `failures`. See `CachedFile`."""
        files = {asset: CachedFile(self._catalogue.cache, asset, pixel) for asset in assets}
        transfers = [_Transfer(file) for file in files.values() if not file.opened or file.missing(self._area)]
        pool = futures.ThreadPoolExecutor(CONNECTIONS, "lctemp-fetch")
        try:
            self._run(transfers, pool, progress)
        except BaseException:
            self._stop.set()
            raise
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # a stalled read ends by itself
        return {asset: file for asset, file in files.items() if asset not in self.failures}

    def _run(self, transfers: list[_Transfer], pool: futures.Executor, progress: Progress) -> None:
        waiting = list(transfers)
        running: dict[futures.Future[Failure | None], _Transfer] = {}
        self._last_sign = time.monotonic()
        while waiting or running:
            progress.update(sum(each.done for each in transfers) / len(transfers))
            for transfer in [each for each in waiting if each.not_before <= time.monotonic()]:
                if len(running) < CONNECTIONS:
                    waiting.remove(transfer)
                    running[self._start(transfer, pool, progress)] = transfer
            if not running:
                time.sleep(network.POLL)
            for future in futures.wait(running, network.POLL, futures.FIRST_COMPLETED).done:
                transfer, failure = running.pop(future), future.result()
                if failure is None:
                    self._goes_on(transfer, 1)
                elif self._tries_again(transfer, failure):
                    waiting.append(transfer)
                else:
                    self.failures[transfer.file.asset], transfer.done = failure, 1

    def _start(self, transfer: _Transfer, pool: futures.Executor, progress: Progress) -> futures.Future[Failure | None]:
        # A token that ends during a read shows as any other broken read.
        address = transfer.address = self._catalogue.signed(transfer.file.asset.address, progress, transfer.address)
        options = self._catalogue.network.gdal_options(address)
        return pool.submit(_copy_blocks, transfer.file, address, self._area, options, partial(self._goes_on, transfer))

    def _goes_on(self, transfer: _Transfer, part: float) -> bool:
        if part:
            transfer.done, transfer.tries, self._last_sign = max(part, transfer.done), 0, time.monotonic()
        return not self._stop.is_set()

    def _tries_again(self, transfer: _Transfer, failure: Failure) -> bool:
        refused = failure.status in _REFUSALS and transfer.address != transfer.file.asset.address
        if failure.flaw or not (refused or network.is_passing(failure.status)):
            return False
        if not refused and time.monotonic() - self._last_sign > PATIENCE:
            raise network.outage(transfer.address, failure.status)
        if transfer.tries == len(network.WAITS):
            return False
        factor = BUSY_FACTOR if failure.status == network.TOO_MANY_REQUESTS else 1
        transfer.not_before = time.monotonic() + factor * network.WAITS[transfer.tries]
        transfer.tries += 1
        return True

    def may_pass(self, asset: Asset) -> bool:
        """Whether a file that was left out may be there another time."""
        status, flaw = self.failures[asset]
        return not flaw and network.is_passing(status)

    def why_missing(self, asset: Asset) -> str:
        """The `cause` for a file that cannot be done without. Raises instead if the service may be down."""
        if self.may_pass(asset):
            raise network.outage(asset.address, self.failures[asset].status)
        return self.cause(asset)

    def cause(self, asset: Asset) -> str:
        status, flaw = self.failures[asset]
        if flaw or not status:
            return flaw or tr("it is damaged, or the connection broke")
        return tr("{host} answers with error {status}").format(host=urlsplit(asset.address).hostname, status=status)
