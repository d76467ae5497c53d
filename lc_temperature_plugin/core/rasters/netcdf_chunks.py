"""A compressed NetCDF variable inflated on all cores. The NetCDF library itself uses one, behind a lock."""

from __future__ import annotations

import itertools
import json
import math
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from osgeo import gdal

from ..errors import UserError
from ..executor import THREADS
from .access import gdal_errors
from .netcdf import Variable, read_into

_PLAIN = {"COMPRESSION=DEFLATE", "ENDIANNESS=LITTLE"}
_SHUFFLE = "FILTER=SHUFFLE"


def _worth_it(variable: Variable, chunk: list[int], dtype: np.dtype) -> bool:
    """GDAL tells where chunks lie from 3.12 on. Each look-up passes over all of them, so they must be few and large."""
    array = variable.array
    if (
        not hasattr(array, "GetRawBlockInfo")
        or not gdal.GetDriverByName("Zarr")
        or not all(chunk)
        or array.GetStructuralInfo().get("COMPRESS") != "DEFLATE"
    ):
        return False
    chunks = math.prod(variable.shape) / math.prod(chunk)
    return math.prod(chunk) * dtype.itemsize >= max(2**15, 100 * chunks) and Path(variable.file.path).is_file()


def _deflated_chunks(variable: Variable, spans: list[range]) -> dict[tuple[int, ...], Any]:
    """Where each chunk lies. Empty unless GDAL finds them all, and all are simply deflated."""
    try:
        with gdal_errors(""):
            found = {index: variable.array.GetRawBlockInfo(list(index)) for index in itertools.product(*spans)}
    except UserError:  # as for WRF's output, whose dimensions have no variables
        return {}
    simple = all(
        each and each.GetSize() and set(each.GetInfo() or ()) - {_SHUFFLE} == _PLAIN for each in found.values()
    )
    return found if simple else {}


def read_in_parallel(variable: Variable, start: list[int], count: list[int], dtype: np.dtype) -> np.ndarray:
    """What `variable.read` gives, viewed as `dtype`."""
    chunk, path = variable.array.GetBlockSize(), variable.file.path
    spans = [range(at // size, (at + n - 1) // size + 1) for at, n, size in zip(start, count, chunk) if size]
    if math.prod(map(len, spans)) < 2 or not _worth_it(variable, chunk, dtype):
        return variable.read(start, count).view(dtype)
    stored = _deflated_chunks(variable, spans)
    if not stored:
        return variable.read(start, count).view(dtype)
    values = np.empty(count, dtype)
    value_bytes = values.view("u1").reshape(*count, dtype.itemsize)

    def place(index: tuple[int, ...], data: np.ndarray) -> None:
        corners = np.multiply(index, chunk)
        low, high = np.maximum(corners, start), np.minimum(corners + chunk, np.add(start, count))
        in_chunk, in_values = (tuple(map(slice, low - origin, high - origin)) for origin in (corners, start))
        if not shuffled[index]:
            values[in_values] = data.view(dtype).reshape(chunk)[in_chunk]
            return
        for byte, plane in enumerate(data.reshape(dtype.itemsize, *chunk)):
            value_bytes[..., byte][in_values] = plane[in_chunk]

    def inflate(_: None, indices: list[tuple[int, ...]]) -> None:
        chunks = _inflated(path, [extents[index] for index in indices], math.prod(chunk) * dtype.itemsize)
        for data, index in zip(chunks, indices):
            place(index, data)

    shuffled = {index: _SHUFFLE in each.GetInfo() for index, each in stored.items()}
    extents = {index: (each.GetOffset(), each.GetSize()) for index, each in stored.items()}
    parts = min(THREADS.workers, len(stored))
    list(THREADS.map(inflate, [list(stored)[part::parts] for part in range(parts)]))
    return values


def _inflated(path: str, extents: list[tuple[int, int]], size: int) -> Iterator[np.ndarray]:
    """Chunks of `size` bytes, from their offsets and lengths in a file. Each overwrites the one before.

    GDAL inflates two to three times as fast as Python's zlib, and does so for the chunks of a Zarr array in memory.
    """
    layout = {"zarr_format": 2, "shape": [size * len(extents)], "chunks": [size], "dtype": "|u1", "order": "C"}
    layout |= {"compressor": {"id": "zlib"}, "filters": None, "fill_value": None}
    folder, data = f"/vsimem/{uuid.uuid4().hex}/bytes", np.empty(size, "u1")
    gdal.FileFromMemBuffer(f"{folder}/.zarray", json.dumps(layout))
    try:
        store = gdal.OpenEx(f"ZARR:{folder}", gdal.OF_MULTIDIM_RASTER)
        array = store.GetRootGroup().OpenMDArray("bytes")
        with Path(path).open("rb") as file:
            for number, (offset, length) in enumerate(extents):
                file.seek(offset)
                gdal.FileFromMemBuffer(f"{folder}/{number}", file.read(length))
                read_into(data, array, [number * size], [1], path)
                gdal.Unlink(f"{folder}/{number}")
                yield data
    finally:
        gdal.RmdirRecursive(folder.rpartition("/")[0])
