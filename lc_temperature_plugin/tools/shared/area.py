"""The inputs of the tools that fetch an area's data."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...core.catalogues.data_sets import COVER_SOURCES, TEMPERATURE_SOURCES
from ...core.text import tr
from ..framework import spec
from ..framework.job import Job
from .temperature import HOTTEST

if TYPE_CHECKING:
    from ...core.catalogues.order import Order
    from ...core.catalogues.stac import Catalogue

WHAT_IS_SENT = tr(
    "It sends the area's corners, the dates and the names of the data sets to Microsoft's Planetary Computer, "
    "and reads parts of files from Microsoft's storage or, if that is down, from open copies on Amazon's. They see "
    "your internet address. No account is needed. "
    "With another catalogue, only that one and the files that it lists are contacted."
)
_TEMPERATURES = (
    tr("By the area's size"),
    tr("Landsat (100 m, morning)"),
    tr("MODIS by day (1 km)"),
    tr("MODIS by night (1 km)"),
)
_COVERS = (
    tr("ESA WorldCover (10 m, 2020 and 2021)"),
    tr("Impact Observatory (10 m, from 2017)"),
    tr("ESA CCI (300 m, 1992 to 2020)"),
)
INPUTS = (
    spec.Extent(
        "EXTENT",
        tr("Area"),
        tr("A town or a region. Include some of each kind of land that you want to try, such as woods and water."),
        required=True,
    ),
    spec.Text(
        "YEARS",
        tr("Years"),
        tr("Such as 2022 or 2019-2023. Leave it empty for the last four. The map of the nearest year is taken."),
    ),
    spec.Text(
        "MONTHS",
        tr("Months"),
        tr(
            "Such as 5-9 or Nov-Mar. Leave it empty for the warm season: June to August in the north, December to "
            "February in the south, and the whole year within 10° of the equator. Avoid a rainy season."
        ),
    ),
    spec.Choice(
        "TEMPERATURE_SOURCE",
        tr("Satellite"),
        tr("By size, it is Landsat up to 2,500 km² and MODIS by day beyond. Landsat's limit is 10,000 km²."),
        options=dict(zip(TEMPERATURE_SOURCES, _TEMPERATURES)),
    ),
    spec.Choice(
        "COVER_SOURCE",
        tr("Land cover"),
        tr(
            "WorldCover shows trees inside towns. The other two have a map for each year. The limit is 100,000 km² for "
            "the 10 m maps, and 1,000,000 km² for ESA CCI."
        ),
        options=dict(zip(COVER_SOURCES, _COVERS)),
    ),
)
EXTRAS = (
    HOTTEST,
    spec.Boolean(
        "WITH_ALBEDO",
        tr("Add the albedo, to try cool roofs"),
        tr(
            "Also fetches how much sunlight the ground reflects, from Landsat. A model then has dark and bright built "
            "land, and one can be turned into the other."
        ),
    ),
)
ADVANCED = (
    spec.Text(
        "BEFORE_YEARS",
        tr("Earlier years"),
        tr("For two dates: the earlier years, such as 2017-2018. It needs Impact Observatory or ESA CCI."),
    ),
    spec.Text(
        "CATALOGUE",
        tr("Catalogue"),
        tr(
            "The root address of a STAC API whose collections are named as the Planetary Computer's. Leave it empty "
            "for the one in QGIS's Processing settings, or else the Planetary Computer."
        ),
    ),
    spec.File(
        "CACHE",
        tr("Cache"),
        tr("A folder for the fetched blocks, which later calls share."),
        only_in="script",
        required=True,
    ),
)


def order(job: Job) -> Order:
    from ...core.catalogues.order import make_order

    names = "EXTENT", "YEARS", "MONTHS", "TEMPERATURE_SOURCE", "COVER_SOURCE", "BEFORE_YEARS"
    area, years, months, temperature, cover, before = (job[name] for name in names)
    return make_order(
        area, years, months, temperature, cover, before, hottest=job["HOTTEST"], albedo=job["WITH_ALBEDO"]
    )


def catalogue(job: Job) -> Catalogue:
    from ...core.catalogues.stac import Catalogue

    return Catalogue(job["CATALOGUE"], job["CACHE"], job.network())
