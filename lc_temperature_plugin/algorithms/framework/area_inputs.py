"""The parameters of the tools that fetch an area's data."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from qgis.core import QgsApplication, QgsCoordinateReferenceSystem, QgsProcessingParameterExtent, QgsRectangle

from ...core.catalogues.data_sets import COVER_SOURCES, TEMPERATURE_SOURCES
from ...core.text import tr
from ...qgis_layers.crs import crs_wkt
from .base import Algorithm
from .job import Job
from .settings import CATALOGUE_SETTING, setting
from .temperature_inputs import listed

if TYPE_CHECKING:
    from ...core.catalogues.area import Area
    from ...core.catalogues.order import Order
    from ...core.catalogues.stac import Catalogue


def what_is_sent() -> str:
    return tr(
        "It sends the area's corners, the dates and the names of the data sets to Microsoft's Planetary Computer, "
        "and reads parts of files from Microsoft's storage. Both see your internet address. No account is needed. "
        "With another catalogue, only that one and the files that it lists are contacted."
    )


def add_area(algorithm: Algorithm) -> None:
    help = tr("A town or a region. Include some of each kind of land that you want to try, such as woods and water.")
    algorithm.add(QgsProcessingParameterExtent("EXTENT", tr("Area")), help)
    help = tr("Such as 2022 or 2019-2023. Leave it empty for the last four. The map of the nearest year is taken.")
    algorithm.add_text("YEARS", tr("Years"), help, optional=True)
    help = tr(
        "Such as 5-9 or Nov-Mar. Leave it empty for the warm season: June to August in the north, December to "
        "February in the south, and the whole year within 10° of the equator. Avoid a rainy season."
    )
    algorithm.add_text("MONTHS", tr("Months"), help, optional=True)
    help = tr("By size, it is Landsat up to 2,500 km² and MODIS by day beyond. Landsat's limit is 10,000 km².")
    names = [tr("By the area's size"), tr("Landsat (100 m, morning)"), tr("MODIS by day (1 km)")]
    names.append(tr("MODIS by night (1 km)"))
    algorithm.add_choice("TEMPERATURE_SOURCE", tr("Surface temperature"), help, names, optional=True)
    help = tr(
        "WorldCover shows trees inside towns. The other two have a map for each year. The limit is 100,000 km² for "
        "the 10 m maps, and 1,000,000 km² for ESA CCI."
    )
    names = [tr("ESA WorldCover (10 m, 2020 and 2021)"), tr("Impact Observatory (10 m, from 2017)")]
    names.append(tr("ESA CCI (300 m, 1992 to 2020)"))
    algorithm.add_choice("COVER_SOURCE", tr("Land cover"), help, names, optional=True)
    help = tr("For two dates: the earlier years, such as 2017-2018. It needs Impact Observatory or ESA CCI.")
    algorithm.add_text("BEFORE_YEARS", tr("Earlier years"), help, optional=True, advanced=True)
    help = tr(
        "The root address of a STAC API whose collections are named as the Planetary Computer's. Leave it empty for "
        "the one in the provider's settings, or else the Planetary Computer."
    )
    algorithm.add_text("CATALOGUE", tr("Catalogue"), help, optional=True, advanced=True)


def area_of(extent: QgsRectangle, crs: QgsCoordinateReferenceSystem) -> Area:
    from ...core.catalogues.area import Area

    wkt = crs_wkt(crs)
    return Area.of(extent.xMinimum(), extent.yMinimum(), extent.xMaximum(), extent.yMaximum(), wkt)


def order(job: Job) -> Order:
    from ...core.catalogues.order import make_order

    given = job.parameters, "EXTENT", job.context
    return make_order(
        area_of(job.algorithm.parameterAsExtent(*given), job.algorithm.parameterAsExtentCrs(*given)),
        listed(job, "YEARS"),
        listed(job, "MONTHS"),
        list(TEMPERATURE_SOURCES)[job.choice("TEMPERATURE_SOURCE")],
        list(COVER_SOURCES)[job.choice("COVER_SOURCE")],
        listed(job, "BEFORE_YEARS"),
    )


def catalogue(job: Job) -> Catalogue:
    from ...core.catalogues.stac import Catalogue
    from ...qgis_layers.network import QgisNetwork

    cache = profile_folder() / "cache"
    return Catalogue(job.text("CATALOGUE") or setting(CATALOGUE_SETTING), cache, QgisNetwork())


def profile_folder() -> Path:
    return Path(QgsApplication.qgisSettingsDirPath()) / "land_cover_temperature"
