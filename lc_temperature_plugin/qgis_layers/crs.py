"""From QGIS's coordinate systems to the core's."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qgis.core import QgsCoordinateReferenceSystem, QgsRectangle

if TYPE_CHECKING:
    from ..core.catalogues.order import Area


def crs_wkt(crs: QgsCoordinateReferenceSystem) -> str:
    """Empty for none."""
    return str(crs.toWkt(crs.WktVariant.WKT_PREFERRED_GDAL)) if crs.isValid() else ""


def area_of(extent: QgsRectangle, crs: QgsCoordinateReferenceSystem) -> Area:
    from ..core.catalogues.order import Area

    wkt = crs_wkt(crs)
    return Area.of(extent.xMinimum(), extent.yMinimum(), extent.xMaximum(), extent.yMaximum(), wkt)
