"""Open, read and write rasters and their credits, whether GDAL's exceptions are on or off."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Callable

import numpy as np
from osgeo import gdal, gdal_array

from ..errors import UserError
from ..outputs import PathLike
from ..text import tr
from .grid import Grid, Window

CREDIT_TAG = "CREDIT"  # one credit to a line
SURFACE_MODEL_TAG = "SURFACE_MODEL"  # on heights that include trees and buildings
_CREDIT_TAGS = (CREDIT_TAG, "TIFFTAG_COPYRIGHT", "copyright")
_LONGEST = 500  # characters


def credits_in(metadata: Iterable[Mapping[str, object]]) -> list[str]:
    """Each credit once."""
    texts = (next((str(tags[key]) for key in _CREDIT_TAGS if key in tags), "") for tags in metadata)
    return list(dict.fromkeys(line.strip()[:_LONGEST] for text in texts for line in text.splitlines() if line.strip()))


def credit_tag(credits: Iterable[str]) -> dict[str, str]:
    text = "\n".join(dict.fromkeys(credits))
    return {CREDIT_TAG: text} if text else {}


@contextmanager
def gdal_errors(failure: str, heard: Callable[[str], object] | None = None) -> Iterator[None]:
    """Turn a GDAL failure in this thread into a UserError that starts with `failure`. `heard` gets every message."""
    gdal.PushErrorHandler((lambda level, number, text: heard(text)) if heard else "CPLQuietErrorHandler")
    gdal.ErrorReset()
    try:
        yield
        if gdal.GetLastErrorType() >= gdal.CE_Failure:
            raise UserError(f"{failure} ({gdal.GetLastErrorMsg()})")
    except RuntimeError as error:
        raise UserError(f"{failure} ({error})") from error
    finally:
        gdal.PopErrorHandler()


@contextmanager
def thread_options(options: Mapping[str, str]) -> Iterator[None]:
    """GDAL's configuration options, for this thread only."""
    earlier = {key: gdal.GetThreadLocalConfigOption(key, None) for key in options}
    for key, value in options.items():
        gdal.SetThreadLocalConfigOption(key, value)
    try:
        yield
    finally:
        for key, value in earlier.items():
            gdal.SetThreadLocalConfigOption(key, value)


def open_vector(path: str, encoding: str = "") -> gdal.Dataset | None:
    """A shapefile is read in `encoding`, or else in its own, which GDAL ignores once QGIS has loaded any shapefile."""
    flags = gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR
    dataset = gdal.OpenEx(path, flags)
    stated = dataset.GetLayer(0).GetMetadata("SHAPEFILE") if dataset and dataset.GetLayerCount() else {}
    used = stated.get("SOURCE_ENCODING", "")
    encoding = encoding or used or stated.get("ENCODING_FROM_CPG") or stated.get("ENCODING_FROM_LDID", "")
    if encoding == used or dataset is None or dataset.GetDriver().ShortName != "ESRI Shapefile":
        return dataset
    return gdal.OpenEx(path, flags, open_options=[f"ENCODING={encoding}"])


def open_raster(source: PathLike, options: Iterable[str] = ()) -> gdal.Dataset:
    failure = tr("{source} cannot be opened as a raster. Check its path and that it is whole.").format(source=source)
    try:
        with gdal_errors(failure):
            dataset = gdal.OpenEx(os.fspath(source), gdal.OF_RASTER | gdal.OF_VERBOSE_ERROR, open_options=list(options))
        if dataset is None:
            raise UserError(failure)
    except UserError:
        require_driver(os.fspath(source))
        raise
    if dataset.GetDriver().ShortName.startswith("HDF5"):  # also opens NetCDF, but without its axes
        require_driver(os.fspath(source))
    return dataset


def is_vector_file(source: str) -> bool:
    """Whether it holds geometries and no raster. QGIS's options after a "|" do not count."""
    with suppress(UserError), gdal_errors(""):
        dataset = gdal.OpenEx(source.partition("|")[0], gdal.OF_VECTOR | gdal.OF_RASTER)
        if dataset and not (dataset.RasterCount or dataset.GetSubDatasets()):
            layers = map(dataset.GetLayer, range(dataset.GetLayerCount()))
            return any(layer.GetLayerDefn().GetGeomFieldCount() for layer in layers)
    return False


def stored_type(band: gdal.Band) -> np.dtype:
    if band.GetMetadata("IMAGE_STRUCTURE").get("PIXELTYPE") == "SIGNEDBYTE":  # before GDAL 3.7
        return np.dtype("i1")
    return np.dtype(gdal_array.GDALTypeCodeToNumericTypeCode(band.DataType))


def read_raw(band: gdal.Band, window: Window) -> np.ndarray:
    """A band's stored values, (row, column)."""
    failure = tr("A raster cannot be read. The file may be damaged or cut short: fetch or export it again.")
    with gdal_errors(failure):
        values = band.ReadAsArray(window.column, window.row, window.width, window.height)
    if values is None:
        raise UserError(failure)
    return values


def read_values(band: gdal.Band, window: Window) -> np.ndarray:
    """A band's values (row, column) as float32, after its scale and offset, with NaN for nodata."""
    stored, nodata, flags = read_raw(band, window), band.GetNoDataValue(), band.GetMaskFlags()
    values = stored.astype("f4", copy=False)
    if nodata is not None and flags != gdal.GMF_NODATA:  # a mask of its own leaves the nodata value out
        values[np.isclose(stored, nodata, 1e-7, 0)] = np.nan
    if flags != gdal.GMF_ALL_VALID and not (flags == gdal.GMF_NODATA and np.isnan(nodata)):
        values[read_raw(band.GetMaskBand(), window) == 0] = np.nan
    scale, offset = band.GetScale() or 1, band.GetOffset() or 0
    return values if (scale, offset) == (1, 0) else values * np.float32(scale) + np.float32(offset)


class RasterWriter:
    """A GeoTIFF being written. Blocks that are never written are nodata and cost nothing."""

    def __init__(self, dataset: gdal.Dataset) -> None:
        self.dataset = dataset

    def write(self, values: np.ndarray, row: int = 0, column: int = 0, first_band: int = 0) -> None:
        """Write (band, row, column) values with their corner at `row`, `column`."""
        with _writing():
            for index, plane in enumerate(values, first_band + 1):
                self.dataset.GetRasterBand(index).WriteArray(plane, column, row)

    def flush(self) -> None:
        """Free the memory of the blocks written so far."""
        with _writing():
            self.dataset.FlushCache()

    def close(self) -> None:
        dataset, self.dataset = self.dataset, None
        if hasattr(dataset, "Close"):  # before GDAL 3.8, dropping it is the only way
            dataset.Close()


@contextmanager
def _writing() -> Iterator[None]:
    """On a full disk, GDAL 3.10 crashes if its exceptions are on. They are off here, for this thread only."""
    without_exceptions = gdal.ExceptionMgr(useExceptions=False) if hasattr(gdal, "ExceptionMgr") else nullcontext()
    with without_exceptions, gdal_errors(_write_failure()):
        yield


def block_spans(dataset: gdal.Dataset) -> list[tuple[int, int]]:
    """Where in its file each block of a GeoTIFF starts, and its size; zeros if it was never written."""
    width, height = dataset.GetRasterBand(1).GetBlockSize()
    bands = [dataset.GetRasterBand(index + 1) for index in range(dataset.RasterCount)]
    columns, rows = range(-(-dataset.RasterXSize // width)), range(-(-dataset.RasterYSize // height))
    starts, sizes = (
        [
            int(band.GetMetadataItem(f"BLOCK_{item}_{column}_{row}", "TIFF") or 0)
            for band, column, row in itertools.product(bands, columns, rows)
        ]
        for item in ("OFFSET", "SIZE")
    )
    return list(zip(starts, sizes))


def store_item(path: PathLike, key: str, value: str) -> None:
    """Add to the metadata of a finished GeoTIFF."""
    with _writing():
        writer = RasterWriter(gdal.Open(os.fspath(path), gdal.GA_Update))
    with _writing():
        writer.dataset.SetMetadataItem(key, value)
    _close_whole(writer, os.fspath(path))


def _close_whole(writer: RasterWriter, path: str) -> None:
    """GDAL can overlook that the last bytes found no room, so check the closed file against what was written."""
    with _writing():
        writer.dataset.FlushCache()
    with _writing():
        written = block_spans(writer.dataset)
        writer.close()
    with _writing():
        stored = gdal.Open(path)
        if stored is None or block_spans(stored) != written or sum(max(written)) > gdal.VSIStatL(path).size:
            raise UserError(_write_failure())


def _write_failure() -> str:
    return tr("An output raster cannot be written. Check the free space and the folder's permissions.")


@contextmanager
def create_raster(
    path: PathLike,
    grid: Grid,
    bands: Sequence[str],
    metadata: Mapping[str, str] | None = None,
    band_metadata: Sequence[Mapping[str, str]] = (),
    dtype: str = "f4",
    nodata: float = np.nan,
    unit: str = "",
) -> Iterator[RasterWriter]:
    """A GeoTIFF with one band for each description in `bands`. Give it a staged path (see `outputs`)."""
    kind = gdal_array.NumericTypeCodeToGDALTypeCode(np.dtype(dtype))
    options = ["TILED=YES", "COMPRESS=DEFLATE", "ZLEVEL=1", "INTERLEAVE=BAND", "SPARSE_OK=YES", "BIGTIFF=IF_SAFER"]
    options += ["PHOTOMETRIC=MINISBLACK", "NUM_THREADS=ALL_CPUS"]
    with _writing():
        driver = gdal.GetDriverByName("GTiff")
        writer = RasterWriter(driver.Create(os.fspath(path), grid.width, grid.height, len(bands), kind, options))
    try:
        with _writing():
            grid.apply_to(writer.dataset)
            writer.dataset.SetMetadata(dict(metadata or {}))
            for index, description in enumerate(bands):
                band = writer.dataset.GetRasterBand(index + 1)
                band.SetDescription(description)
                band.SetNoDataValue(nodata)
                band.SetUnitType(unit)
                if band_metadata:
                    band.SetMetadata(dict(band_metadata[index]))
        yield writer
        _close_whole(writer, os.fspath(path))
    finally:
        with suppress(UserError), _writing():  # the first failure is the one to report
            writer.close()


_FORMATS = {  # by driver: the first bytes of its files, the pattern of their names, and its conda package
    "HDF4": ((b"\x0e\x03\x13\x01",), r"^HDF4_\w+:", "libgdal-hdf4"),
    "netCDF": ((b"CDF\x01", b"CDF\x02", b"CDF\x05"), r"^NETCDF:|\.nc4?$", "libgdal-netcdf"),
    "GRIB": ((b"GRIB",), r"\.gri?b2?$", "libgdal-grib"),
}


def require_driver(source: str) -> None:
    """Say so if this GDAL was built without the driver for the file's format."""
    start = b""
    with suppress(OSError), Path(source).open("rb") as file:
        start = file.read(4)
    for name, (first_bytes, pattern, package) in _FORMATS.items():
        driver = gdal.GetDriverByName(name)  # since GDAL 3.9, it is listed even if its plugin is missing
        missing = driver is None or driver.GetMetadataItem("MISSING_PLUGIN_FILENAME")
        if missing and (start in first_bytes or re.search(pattern, source, re.IGNORECASE)):
            message = tr(
                "{source} is in the {name} format, and the GDAL of this QGIS has no {name} driver. Download the data "
                "as GeoTIFF or convert it on another computer, or use a QGIS that has the driver (with conda, install "
                "{package})."
            )
            raise UserError(message.format(source=source, name=name, package=package))
