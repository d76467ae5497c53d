"""What can be fetched, under the Planetary Computer's names. Light enough for dialogs to import."""

from __future__ import annotations

from dataclasses import dataclass, replace

PLANETARY_COMPUTER = "https://planetarycomputer.microsoft.com/api/stac/v1"


@dataclass(frozen=True)
class DataSet:
    title: str
    collection: str
    assets: tuple[str, ...]  # the first that an item has holds its values
    pixel: float  # metres
    most_km2: float  # which keeps a download to a few hundred MB
    bytes_per_pixel: float  # compressed, roughly: only for the size that is announced
    licence: str
    credit: str  # may hold {year}
    legend: str = ""  # of land cover: a key of `builtin_legends`
    quality: str = ""  # of temperatures: the asset with the flags
    time_of_day: str = ""
    colours: tuple[str, ...] = ()  # the assets of reflectance that give an albedo


LANDSAT = DataSet(
    "Landsat",
    "landsat-c2-l2",
    ("lwir11", "lwir"),
    pixel=30,
    most_km2=10_000,
    bytes_per_pixel=1.5,
    licence="No restrictions",
    credit="Landsat Collection 2 Level-2 surface temperature, courtesy of the U.S. Geological Survey",
    quality="qa_pixel",
    time_of_day="day",
    colours=("blue", "red", "nir08", "swir16", "swir22"),
)
LANDSAT_ALBEDO = replace(
    LANDSAT,
    title="Landsat albedo",
    credit="Landsat Collection 2 Level-2 surface reflectance, courtesy of the U.S. Geological Survey",
)
MODIS_DAY = DataSet(
    "MODIS",
    "modis-11A2-061",
    ("LST_Day_1km",),
    pixel=927,
    most_km2=1_000_000,
    bytes_per_pixel=1.5,
    licence="NASA LP DAAC data policy",
    credit="MODIS land surface temperature, MOD11A2 and MYD11A2 version 6.1, NASA LP DAAC",
    quality="QC_Day",
    time_of_day="day",
)
MODIS_NIGHT = replace(MODIS_DAY, assets=("LST_Night_1km",), quality="QC_Night", time_of_day="night")
WORLDCOVER = DataSet(
    "ESA WorldCover",
    "esa-worldcover",
    ("map",),
    pixel=10,
    most_km2=100_000,
    bytes_per_pixel=0.12,
    licence="CC BY 4.0",
    credit="© ESA WorldCover project {year} / Contains modified Copernicus Sentinel data ({year}) processed by ESA "
    "WorldCover consortium",
    legend="worldcover",
)
IMPACT_OBSERVATORY = replace(
    WORLDCOVER,
    title="Impact Observatory",
    collection="io-lulc-annual-v02",
    assets=("data",),
    bytes_per_pixel=0.03,
    credit="10 m annual land use and land cover {year}, by Impact Observatory, Microsoft and Esri",
    legend="esri",
)
CCI = DataSet(
    "ESA CCI",
    "esa-cci-lc",
    ("lccs_class",),
    pixel=300,
    most_km2=1_000_000,
    bytes_per_pixel=0.3,
    licence="ESA CCI, Copernicus and VITO licences",
    credit="Land cover {year}, ESA Climate Change Initiative and Copernicus Climate Change Service, "
    "doi:10.24381/cds.006f2c9a",
    legend="esa_cci",
)
ELEVATION = DataSet(
    "Copernicus DEM",
    "cop-dem-glo-30",
    ("data",),
    pixel=30,
    most_km2=1_000_000,
    bytes_per_pixel=3,
    licence="Copernicus DEM licence",
    credit="Produced using Copernicus WorldDEM-30 © DLR e.V. 2010-2014 and © Airbus Defence and Space GmbH 2014-2018 "
    "provided under COPERNICUS by the European Union and ESA; all rights reserved",
)
# Saved models store positions: only ever append. The empty key chooses by the area's size.
TEMPERATURE_SOURCES = {"": None, "landsat": LANDSAT, "modis_day": MODIS_DAY, "modis_night": MODIS_NIGHT}
COVER_SOURCES = {"worldcover": WORLDCOVER, "impact_observatory": IMPACT_OBSERVATORY, "esa_cci": CCI}
