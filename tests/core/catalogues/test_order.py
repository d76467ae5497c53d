"""Defaults and limits, which are settled before anything is contacted."""

import datetime

import pytest
from catalogue_worlds import wkt

from lc_temperature_plugin.core.catalogues import data_sets
from lc_temperature_plugin.core.catalogues.order import Area, make_order
from lc_temperature_plugin.core.errors import UserError


def square(km, latitude=50, longitude=8):
    crs = wkt(f"+proj=laea +lat_0={latitude} +lon_0={longitude} +datum=WGS84")
    return Area.of(-500 * km, -500 * km, 500 * km, 500 * km, crs)


@pytest.mark.parametrize(
    ("latitude", "period"),
    [(52, "JJA 2022-2025"), (-33, "DJF 2022-2026"), (2, "Year 2022-2026"), (-15, "DJF 2022-2026")],
)
def test_the_default_is_the_last_warm_seasons(latitude, period):
    order = make_order(square(10, latitude), today=datetime.date(2026, 6, 20))
    assert order.period_text() == period
    assert len(order.dates[0]) == 4 * len(order.months) and max(order.dates[0]) < (2026, 6)


def test_the_sensor_goes_by_the_true_size():
    assert make_order(square(45)).temperature is data_sets.LANDSAT
    assert make_order(square(55)).temperature is data_sets.MODIS_DAY
    stretched = Area.of(0, 8_400_000, 80_000, 8_480_000, wkt("EPSG:3857"))  # 40 km at 60° north
    assert make_order(stretched).temperature is data_sets.LANDSAT


def test_only_an_area_that_is_too_small_to_learn_from_is_widened():
    assert make_order(square(0.5)).large_enough_to_learn().area.sides == pytest.approx((4000, 4000), rel=1e-3)
    assert make_order(square(5)).large_enough_to_learn().area.sides == pytest.approx((5000, 5000), rel=1e-3)


@pytest.mark.parametrize(
    ("area", "choices", "remedy"),
    [
        (square(120), {"temperature_source": "landsat"}, "10,000 km².*MODIS"),
        (square(400), {}, "ESA CCI"),
        (square(1500), {"cover_source": "esa_cci"}, "Zoom in"),
        (Area.of(-180, -90, 180, 90, wkt("EPSG:4326")), {}, "Zoom in"),
        (Area.of(-3e7, -2e7, 3e7, 2e7, wkt("EPSG:3857")), {}, "Zoom in"),
        (Area.of(-60, 50, 60, 50.001, wkt("EPSG:4326")), {}, "Zoom in"),
        (Area.of(50, 120, 50.1, 120.1, wkt("EPSG:4326")), {}, "not on the Earth"),
        (square(20, -17, 180), {}, "180° meridian"),
        (square(10), {"years": "1970"}, "from 1982"),
        (square(10), {"years": "2023", "before_years": "2018"}, "Impact Observatory or ESA CCI"),
        (square(10), {"years": "2018", "before_years": "2018", "cover_source": "esa_cci"}, "must end before"),
    ],
)
def test_a_refusal_names_the_remedy(area, choices, remedy):
    with pytest.raises(UserError, match=remedy):
        make_order(area, **choices)


def test_hot_days_are_single_scenes_and_enough_of_them():
    order = make_order(square(60), hottest=True)
    assert order.temperature is data_sets.LANDSAT and order.views_a_month * len(order.months) >= 25


@pytest.mark.parametrize("extra", ["hottest", "albedo"])
@pytest.mark.parametrize(("km", "source"), [(20, "modis_day"), (200, "")])
def test_hot_days_and_albedo_are_not_sent_to_modis(extra, km, source):
    with pytest.raises(UserError, match="needs Landsat's single scenes"):
        make_order(square(km), temperature_source=source, **{extra: True})
