"""A compressed NetCDF variable inflated on all cores. The NetCDF library itself uses one, behind a lock."""

from __future__ import annotations

import itertools
import math
import os
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import UserError
from .access import gdal_errors
from .netcdf import Variable, damaged

_PLAIN = {"COMPRESSION=DEFLATE", "ENDIANNESS=LITTLE"}
_SHUFFLE = "FILTER=SHUFFLE"
_MOST_THREADS = 8


def _worth_it(variable: Variable, chunk: list[int], dtype: np.dtype) -> bool:
    """GDAL tells where chunks lie from 3.12 on. Each look-up passes over all of them, so they must be few and large."""
    array = variable.array
    if (
        not hasattr(array, "GetRawBlockInfo")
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

    def inflate(index: tuple[int, ...], offset: int, size: int, shuffled: bool) -> None:
        with Path(path).open("rb") as file:
            file.seek(offset)
            data = np.frombuffer(zlib.decompress(file.read(size), bufsize=math.prod(chunk) * dtype.itemsize), "u1")
        corners = np.multiply(index, chunk)
        low, high = np.maximum(corners, start), np.minimum(corners + chunk, np.add(start, count))
        in_chunk, in_values = (tuple(map(slice, low - origin, high - origin)) for origin in (corners, start))
        if not shuffled:
            values[in_values] = data.view(dtype).reshape(chunk)[in_chunk]
            return
        for byte, plane in enumerate(data.reshape(dtype.itemsize, *chunk)):
            value_bytes[..., byte][in_values] = plane[in_chunk]

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        futures = [
            pool.submit(inflate, index, each.GetOffset(), each.GetSize(), _SHUFFLE in each.GetInfo())
            for index, each in stored.items()
        ]
    try:
        for future in futures:
            future.result()
    except (zlib.error, ValueError) as error:
        raise UserError(damaged(path)) from error
    return values
