"""The blocks of remote files that have been fetched, kept on disk one by one and laid onto a grid."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import uuid
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from ..errors import UserError
from ..outputs import PathLike
from ..rasters.grid import Grid, Window
from ..rasters.resample import nearest_onto
from ..text import tr
from .area import Area
from .items import Asset

MOST_BYTES = 2 * 10**9  # beyond this, the files that were used longest ago are dropped
_HEADER = "header.json"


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


def trim(cache: PathLike) -> None:
    total = 0
    with suppress(OSError):  # another run is at it
        folders = [header.parent for header in Path(cache).glob("[0-9a-f]" * 32 + "/" + _HEADER)]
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
