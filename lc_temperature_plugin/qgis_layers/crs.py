"""From QGIS's coordinate systems to the core's."""

from __future__ import annotations

from qgis.core import QgsCoordinateReferenceSystem


def crs_wkt(crs: QgsCoordinateReferenceSystem) -> str:
    """Empty for none."""
    return str(crs.toWkt(crs.WktVariant.WKT_PREFERRED_GDAL)) if crs.isValid() else ""
