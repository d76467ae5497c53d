"""The satellite products that are known by name. To add a sensor, add a row to PRODUCTS.

Patterns are regular expressions, searched in lower-case names of files, variables and bands.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Callable

import numpy as np

from .calendars import LANDSAT_NAME

FlagTest = Callable[[np.ndarray], np.ndarray]  # from uint16 flags to booleans
DAY, NIGHT = "day", "night"


@dataclass(frozen=True)
class QualityRule:
    layer: str  # the pattern of the layer's name
    usable: FlagTest
    possible: FlagTest | None = None  # values so distinctive that they identify a renamed layer
    cloud: FlagTest | None = None  # only for a layer that may not record clouds: where it does


@dataclass(frozen=True, eq=False)
class Product:
    """Temperatures of the land surface."""

    family: str  # the retrieval; two families differ by degrees, and most where the land cover does
    pattern: str
    platforms: Mapping[str, str]  # patterns, by the name of a satellite or of several that pass at one hour
    scale: float  # kelvin = raw number × scale + offset
    offset: float
    footprint: float  # metres that the sensor resolves at nadir, whatever the size of the delivered cells
    quality: tuple[QualityRule, ...]
    other_layers: str  # the pattern of layers that hold neither temperatures nor usable flags
    time_of_day: tuple[tuple[str, str], ...] = ()  # (pattern, DAY or NIGHT), where no name has either word
    any_hour: bool = False  # it passes at changing hours, which its files give in UTC
    keeps_clouds: bool = False  # its temperatures include those of cloud tops


def _bits(flags: np.ndarray, first: int, count: int = 2) -> np.ndarray:
    return (flags >> first if first else flags) & (2**count - 1)


def _good_or_accurate(flags: np.ndarray, accurate: np.ndarray) -> np.ndarray:
    """NASA's bits 0-1: 0 is good, 1 depends on the other flags, and 2 and 3 are cloud or missing."""
    return (_bits(flags, 0) == 0) | ((_bits(flags, 0) == 1) & accurate)


_QC = r"(?<![a-z])qc(?![a-z])"
# Bits 0-4: fill, dilated cloud, cirrus, cloud, cloud shadow. All but fill have confidences in bits 8-13.
_QA_PIXEL = QualityRule(r"qa_?pixel", lambda flags: _bits(flags, 0, 5) == 0, lambda flags: (flags < 2) | (flags > 4095))
# Bits 6-7, the error: 0 up to 1 K, 1 up to 2 K, 2 up to 3 K, 3 more.
_MOD11_QC = QualityRule(_QC, lambda flags: _good_or_accurate(flags, _bits(flags, 6) < 2))
# In all that follow the error runs the other way: 0 over 2 K, 1 up to 2 K, 2 up to 1.5 K, 3 under 1 K.
_MOD21_COMPOSITE_QC = QualityRule(_QC, lambda flags: _good_or_accurate(flags, _bits(flags, 6) > 0))
# Bits 4-5: 0 clear, 1 thin cirrus, 2 near cloud, 3 cloud.
_MOD21_DAILY_QC = QualityRule(
    _QC, lambda flags: _good_or_accurate(flags, _bits(flags, 14) > 0) & (_bits(flags, 4) == 0)
)
_ECOSTRESS_1_QC = QualityRule(_QC, lambda flags: _good_or_accurate(flags, _bits(flags, 14) > 0))
_ECOSTRESS_2_QC = QualityRule(_QC, _ECOSTRESS_1_QC.usable, cloud=lambda flags: _bits(flags, 0) == 2)
# Bit 0: determined. Bit 1: cloud with its margin. Bit 2: cloud. Bit 5 is water, which stays.
_ECOSTRESS_1_CLOUD = QualityRule(r"eco2cld|l2_cloud|sds_cloudmask|^cloudmask$", lambda flags: _bits(flags, 0, 3) == 1)

_MODIS = {"Terra": r"mod[12]1|(?<![a-z])terra(?![a-z])", "Aqua": r"myd[12]1|(?<![a-z])aqua(?![a-z])"}
_VIIRS = {"VIIRS": r"(vnp|vj[12])21|viirs"}
_MODIS_OTHERS = r"emis_\d|view_(time|angl)|clear_sky_(days|nights)|lst_(day_|night_)?err|count_(day|night)"
_DAILY_FILES = (("21a1d", DAY), ("21a1n", NIGHT))

LANDSAT = Product(
    "Landsat",
    LANDSAT_NAME,
    {"Landsat": LANDSAT_NAME},
    scale=0.00341802,
    offset=149,
    footprint=100,  # Landsat 8 and 9; 60 for Landsat 7, and 120 before
    quality=(_QA_PIXEL,),
    other_layers=r"(?<![a-z])(sr_b\d|st_(qa|atran|cdist|drad|emis|emsd|trad|urad)|bqa)|radsat|qa_aerosol|cloud_qa|pixel_qa",
    time_of_day=(("", DAY),),
    keeps_clouds=True,
)
MOD11 = Product(
    "MOD11", r"m[oy]d11", _MODIS, scale=0.02, offset=0, footprint=1000, quality=(_MOD11_QC,), other_layers=_MODIS_OTHERS
)
_MOD21 = replace(MOD11, family="MOD21", pattern=r"m[oy]d21(a2|c\d)", quality=(_MOD21_COMPOSITE_QC,))
_VNP21 = replace(_MOD21, family="VNP21", pattern=r"(vnp|vj[12])21(a2|c\d)", platforms=_VIIRS, footprint=750)
_ECOSTRESS_2 = Product(  # and later versions, whose clouds are in a plain mask
    "ECOSTRESS",
    r"ecov00\d|eco_l2[gt]?_|ecostress",
    {"ECOSTRESS": r"ecostress|eco2|ecov0|eco_l2"},
    scale=0.02,
    offset=0,
    footprint=70,
    quality=(_ECOSTRESS_2_QC,),
    other_layers=r"lst_err|emis(wb|\d)|(^|\d_)(height|water|water_mask|view_zenith|pwv)(_doy|\.|$)",
    any_hour=True,
    keeps_clouds=True,
)
_ECOSTRESS_1_NAME = r"eco2(lste|cld)|ecostress_l2_(lste|cloud)_\d{5}"
# The first that matches is taken.
PRODUCTS = (
    MOD11,
    replace(_MOD21, pattern=r"m[oy]d21a1", quality=(_MOD21_DAILY_QC,), time_of_day=_DAILY_FILES),
    _MOD21,
    replace(_VNP21, pattern=r"(vnp|vj[12])21a1", quality=(_MOD21_DAILY_QC,), time_of_day=_DAILY_FILES),
    _VNP21,
    replace(_ECOSTRESS_2, pattern=_ECOSTRESS_1_NAME, quality=(_ECOSTRESS_1_QC, _ECOSTRESS_1_CLOUD)),
    _ECOSTRESS_2,
    LANDSAT,
)
MONTHLY_MEANS = re.compile(r"(m[oy]d|vnp|vj[12])[12]1[bc]3", re.I)  # dated by their first day, like a scene
RAW_UNITS = {"landsat": LANDSAT, "modis": MOD11}  # the options of UNITS that stand for a product's scale
_MOD11_VARIABLE = re.compile(r"LST_(Day|Night)_1km")  # MOD21 and VNP21 write 1KM


def product_named(names: str) -> Product | None:
    by_variable = MOD11 if _MOD11_VARIABLE.search(names) and not re.search(r"(m[oy]d|vnp)21", names.lower()) else None
    return next((product for product in PRODUCTS if re.search(product.pattern, names.lower())), by_variable)
