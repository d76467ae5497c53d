"""A raster as a user corrected it in QGIS, without a copy of its data: another CRS, or other values as nodata."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from osgeo import gdal

from ..errors import UserError
from ..text import tr
from .access import gdal_errors, open_raster
from .georeference import require_crs
from .no_data import Ranges, as_stored, mask_table, with_ranges


class Corrections(NamedTuple):
    wkt: str  # empty: the file's own CRS
    no_data: Mapping[int, Ranges]  # by band
    nodata_is_data: bool  # the file's own nodata value is not to be used


def corrected_source(source: str, corrections: Corrections, path: str, layer_name: str) -> str:
    """A source that carries the corrections. It may be a virtual raster, which is written to `path`."""
    dataset = open_raster(source)
    if dataset.GetDriver().ShortName.upper().startswith(("NETCDF", "HDF", "GRIB")):
        return _series_source(source, corrections, layer_name)  # A virtual copy would lose its axes and attributes.
    options = {"outputSRS": corrections.wkt or None, "noData": "none" if corrections.nodata_is_data else None}
    with gdal_errors(tr("The layer “{name}” cannot be read.").format(name=layer_name)):
        gdal.Translate(path, dataset, format="VRT", **options).FlushCache()
        if corrections.no_data:
            tree = gdal.ParseXMLString(Path(path).read_text("utf-8"))
            tree[2:] = [node for node in tree[2:] if node[1] != "MaskBand"]  # each band gets its own
            for number, node in enumerate((node for node in tree[2:] if node[1] == "VRTRasterBand"), 1):
                node.append(_mask_band(dataset, number, corrections.no_data.get(number, ())))
            Path(path).write_text(gdal.SerializeXMLTree(tree), "utf-8")
    return path


def _series_source(source: str, corrections: Corrections, layer_name: str) -> str:
    if corrections.wkt:
        require_crs(source, corrections.wkt, layer_name)
    different = set(corrections.no_data.values())
    if len(different) > 1:
        message = tr(
            "The bands of the layer “{name}” were given different no-data values. Give them all the same ones, or "
            "export the layer as a GeoTIFF."
        )
        raise UserError(message.format(name=layer_name))
    return with_ranges(source, next(iter(different), ()))


def _mask_band(dataset: gdal.Dataset, number: int, ranges: Ranges) -> list[Any]:
    """A virtual mask that hides the ranges, and whatever the file's own mask or alpha band hides."""
    band, name = dataset.GetRasterBand(number), dataset.GetDescription()
    file = _element("SourceFilename", str(Path(name).absolute()) if Path(name).exists() else name)
    table = mask_table(as_stored(ranges, band.GetScale() or 1, band.GetOffset() or 0))
    sources = [_element("ComplexSource", file, _element("SourceBand", str(number)), _element("LUT", table))]
    if not band.GetMaskFlags() & (gdal.GMF_ALL_VALID | gdal.GMF_NODATA):
        own = _element("SourceBand", f"mask,{number}"), _element("NODATA", "255")  # so only its zeros are drawn
        sources.append(_element("ComplexSource", file, *own))
    kind = [gdal.CXT_Attribute, "dataType", [gdal.CXT_Text, "Byte"]]
    return _element("MaskBand", _element("VRTRasterBand", kind, *sources))


def _element(tag: str, *content: Any) -> list[Any]:
    return [gdal.CXT_Element, tag, *([gdal.CXT_Text, each] if isinstance(each, str) else each for each in content)]
