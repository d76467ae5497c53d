"""People who are unknown are not nobody, and neither densities nor fill values are counts."""

import numpy as np
import pytest
from helpers import LEFT, TOP, write_raster
from known_model import CELLS, CROPS, applied, cells, uniform
from osgeo import gdal

from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.scenarios.value_rasters import ValueRaster

WOODS = [(cells(4, 4, 8, 8), "Forest"), (cells(16, 4, 20, 8), "Forest")]  # each cools 16 cells by 1 °C


def weighted(folder, weights, polygons=WOODS):
    return [row["weighted_JJA"] for row in applied(folder, uniform(CROPS), polygons, weights=weights)[0].rows]


def ten_in_each_cell(dtype="f4"):
    return np.full((CELLS, CELLS), 10, dtype)


@pytest.mark.parametrize(("width", "second"), [(12, None), (18, None), (19, None), (21, -158.4), (24, -160)])
def test_people_beyond_the_raster_are_unknown(tmp_path, width, second):
    """At a width of 21, only a hundredth of the effect spills over its edge."""
    weights = write_raster(tmp_path / "people.tif", ten_in_each_cell()[:, :width], 1000)
    result, _, _ = applied(tmp_path, uniform(CROPS), WOODS, weights=weights, report=tmp_path / "report.html")
    first, last = result.rows
    assert first["weighted_JJA"] == pytest.approx(-160, 1e-4) and last["total_JJA"] == pytest.approx(-16, 1e-4)
    if second is None:
        assert last["weighted_JJA"] is last["weighted_lower_DJF"] is None
    else:
        assert last["weighted_JJA"] == pytest.approx(second, 1e-4)
    for text in last["note"], " ".join(result.warnings), (tmp_path / "report.html").read_text("utf-8"):
        assert ("WEIGHTS does not cover" in text) == (second is None)


def test_a_raster_in_degrees_ends_where_its_pixels_do(tmp_path):
    projected = write_raster(tmp_path / "half.tif", ten_in_each_cell()[:, :12], 1000)
    gdal.Warp(str(tmp_path / "people.tif"), projected, dstSRS="EPSG:4326", dstNodata=-99999).FlushCache()
    first, second = weighted(tmp_path, tmp_path / "people.tif")
    assert first < -100 and second is None


def test_a_raster_of_the_models_area_is_enough_at_its_edge(tmp_path):
    weights = write_raster(tmp_path / "people.tif", ten_in_each_cell(), 1000)
    assert weighted(tmp_path, weights, [(cells(23, 4, 24, 5), "Forest")]) == pytest.approx([-8], 1e-4)


@pytest.mark.parametrize(
    ("nodata", "has_zeros", "expected"),
    [
        (np.s_[1:12, 14:23], True, 0),  # between values
        (np.s_[:, 12:], False, None),  # clipped, without zeros
        (np.s_[:, 12:], True, None),  # clipped
        (np.s_[:, 20:], True, -150.4),  # the sea, beside the polygon
    ],
)
def test_what_nodata_means(tmp_path, nodata, has_zeros, expected):
    people = ten_in_each_cell()
    people[nodata], people[20, 3] = -200, 0 if has_zeros else 10
    first, second = weighted(tmp_path, write_raster(tmp_path / "people.tif", people, 1000, nodata=-200))
    assert first == pytest.approx(-160, 1e-4)
    assert second is None if expected is None else second == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("count", [2.5, 3])
def test_the_margin_of_an_unbroken_block_is_unknown(tmp_path, count):
    """Such a raster spreads people over all the land, so it needs no zeros. One of settlements is full of holes."""
    people = np.full((CELLS, CELLS), count, "f4")
    people[:, 12:] = np.nan
    assert weighted(tmp_path, write_raster(tmp_path / "clipped.tif", people, 1000)) == [
        pytest.approx(-16 * count, 1e-4),
        None,
    ]
    people[12:22, 1:11] = np.nan
    assert weighted(tmp_path, write_raster(tmp_path / "settled.tif", people, 1000)) == pytest.approx(
        [-16 * count, 0], abs=0.01
    )


def test_a_raster_of_nothing_but_fill_gives_no_number(tmp_path):
    weights = write_raster(tmp_path / "people.tif", np.full((CELLS, CELLS), -99999, "f4"), 1000)
    assert weighted(tmp_path, weights) == [None, None]


@pytest.mark.parametrize(
    ("fill", "dtype"),
    [(-9999, "i2"), (-200, "f8"), (3.4e38, "f4"), (-3.4e38, "f4"), (-1.7e308, "f8"), (1e20, "f4"), (2**32 - 1, "u4")],
)
def test_an_unmarked_fill_value_is_nodata(tmp_path, fill, dtype):
    people = ten_in_each_cell(dtype)
    people[6, 6] = fill
    assert weighted(tmp_path, write_raster(tmp_path / "people.tif", people, 1000)) == pytest.approx([-150, -160], 1e-4)


@pytest.mark.parametrize(("value", "dtype"), [(65535, "u2"), (65535, "f4"), (9999, "i2"), (255, "u1"), (-3, "f4")])
def test_a_doubtful_value_is_refused_until_it_is_marked(tmp_path, value, dtype):
    people = ten_in_each_cell(dtype)
    people[6, 6] = value
    with pytest.raises(UserError, match=f"{value}.*Mark it as nodata"):
        weighted(tmp_path, write_raster(tmp_path / "people.tif", people, 1000))
    marked = write_raster(tmp_path / "marked.tif", people, 1000, nodata=value)
    assert weighted(tmp_path, marked) == pytest.approx([-150, -160], 1e-4)


@pytest.mark.parametrize("fill", [999, 32768, 65534, 99999999])
@pytest.mark.parametrize("most", [1, 500])
def test_a_repeated_maximum_far_from_the_rest_is_refused(tmp_path, fill, most):
    people = np.random.default_rng(0).integers(0, most + 1, (CELLS, CELLS)).astype("f4")
    people[:, 12:] = fill
    with pytest.raises(UserError, match="looks like a fill value"):
        weighted(tmp_path, write_raster(tmp_path / "people.tif", people, 1000), WOODS[1:])


@pytest.mark.parametrize(("high", "unit"), [(1000, ""), (1000, "score"), (999, "score")])
def test_priorities_far_apart_are_weights(tmp_path, high, unit):
    scores = ten_in_each_cell()
    scores[:, 12:] = high
    given = ValueRaster(write_raster(tmp_path / "priority.tif", scores, 1000), unit)
    assert weighted(tmp_path, given) == pytest.approx([-160, -16 * high], 1e-4)


def test_several_bands_are_asked_about(tmp_path):
    ages = np.stack([ten_in_each_cell(), 3 * ten_in_each_cell()])
    ages[0, 6, 6] = np.nan
    path = write_raster(tmp_path / "people.tif", ages, 1000, names=["0-14", "15+"])
    for bands in (), ["3"]:
        with pytest.raises(UserError, match=r"1 \(0-14\), 2 \(15\+\). Set WEIGHTS_BANDS"):
            weighted(tmp_path, ValueRaster(path, bands=bands))
    for bands, first in (["2"], -480), (["15+"], -480), (["All"], -630), (["1", "2"], -630):
        assert weighted(tmp_path, ValueRaster(path, bands=bands))[0] == pytest.approx(first, 1e-4)


def test_districts_of_one_value_each_are_counts(tmp_path):
    people = np.full((CELLS, CELLS), 300, "f4")
    people[:, 12:] = 4000
    assert weighted(tmp_path, write_raster(tmp_path / "p.tif", people, 1000)) == pytest.approx([-4800, -64000], 1e-4)


def test_a_count_may_happen_to_equal_a_fill_value(tmp_path):
    people = np.full((CELLS, CELLS), 10_000, "i2")
    people[6, 6] = 9999
    assert weighted(tmp_path, write_raster(tmp_path / "people.tif", people, 1000))[0] == pytest.approx(-159_999, 1e-4)


def labelled(folder, value, unit="", band="", file="people", metadata=None):
    """The same value in pixels of 4 km²."""
    values = np.full((CELLS // 2, CELLS // 2), value, "f4")
    path = write_raster(folder / f"{file}.tif", values, 2000, names=[band], metadata=metadata)
    dataset = gdal.Open(path, gdal.GA_Update)
    dataset.GetRasterBand(1).SetUnitType(unit)
    return path


@pytest.mark.parametrize(
    ("value", "labels"),
    [
        *((10, {"unit": unit}) for unit in ("persons/km2", "people km^-2", "km-2", "1/km²", "hab./km²", "EW je qkm")),
        (10, {"metadata": {"UNITS": "Persons per square kilometer"}}),
        (0.1, {"unit": "people/ha", "file": "pop_km2"}),
        (1e-5, {"unit": "m-2"}),
        (25.89988, {"unit": "people per square mile"}),
        *((40, {"unit": unit}) for unit in ("persons", "metre")),
        (40, {"unit": "people per pixel", "file": "density"}),
        *((40, {"file": name}) for name in ("deu_ppp_2020_1km", "Dresden_residents", "Zensus_100m", "Hamburg")),
        *((40, {"file": name}) for name in ("GHS_POP_E2020_GLOBE_R2023A_54009_100_V1_0", "pop_PER_2020", "Linden")),
    ],
)
def test_a_files_own_unit_is_read_and_a_plain_name_is_a_count(tmp_path, value, labels):
    assert weighted(tmp_path, labelled(tmp_path, value, **labels)) == pytest.approx([-160, -160], 1e-4)


@pytest.mark.parametrize(
    "labels",
    [
        *({"band": name} for name in ("population_density", "people per sq. km")),
        *({"file": name} for name in ("popdens2020", "Einwohnerdichte", "Einwohner_ha", "pop_per_10ha", "PopPerKm2")),
        *({"file": name} for name in ("deu_pd_2020_1km_UNadj", "UKR_pph_v2b_2020", "population_1km2", "POP20_SQMI")),
        {"unit": "people/100m2"},
    ],
)
def test_a_name_raises_the_question_and_only_the_parameter_answers_it(tmp_path, labels):
    path = labelled(tmp_path, 10, **labels)
    with pytest.raises(UserError, match="Set WEIGHTS_UNIT"):
        weighted(tmp_path, path)
    for unit, people in ("km2", 160), ("each", 40):
        assert weighted(tmp_path, ValueRaster(path, unit))[0] == pytest.approx(-people, 1e-4)


@pytest.mark.parametrize("unit", ["°C", "degC", "K", "Kelvin", "m", "meter"])
def test_temperatures_and_heights_are_no_counts(tmp_path, unit):
    with pytest.raises(UserError, match=f"holds values in {unit}"):
        weighted(tmp_path, labelled(tmp_path, 10, unit))


def test_a_baseline_without_names_is_no_population(tmp_path):
    with pytest.raises(UserError, match="WEIGHTS is a land-cover map"):
        weighted(tmp_path, tmp_path / "baseline.tif")


def test_the_unit_of_a_netcdf_variable_counts(tmp_path):
    values = np.full((CELLS // 2, CELLS // 2), 10, "f4")
    dataset = gdal.Open(
        write_raster(tmp_path / "a.tif", values, transform=(LEFT, 2000, 0, TOP, 0, -2000)), gdal.GA_Update
    )
    dataset.GetRasterBand(1).SetMetadataItem("units", "km-2")
    gdal.Translate(str(tmp_path / "people.nc"), dataset, format="netCDF")
    assert weighted(tmp_path, tmp_path / "people.nc") == pytest.approx([-160, -160], 1e-4)


@pytest.mark.parametrize("mapped", [3, 6, 10])
def test_people_beside_the_mapped_part_of_a_cell_do_not_add_to_its_effect(tmp_path, mapped):
    codes = uniform(CROPS)
    codes[:, 120 + mapped :] = 0
    weights = write_raster(tmp_path / "people.tif", ten_in_each_cell(), 1000)
    (row,) = applied(tmp_path, codes, [(cells(12, 4, 13, 8), "Forest")], weights=weights)[0].rows
    assert row["total_JJA"] == pytest.approx(-0.4 * mapped, 1e-4)
    assert row["weighted_JJA"] == pytest.approx(10 * row["total_JJA"], 1e-4)


def test_people_on_a_coast_feel_all_of_their_own_cells_effect(tmp_path):
    codes = uniform(CROPS)
    codes[:, 126:] = 0
    weights = write_raster(tmp_path / "people.tif", np.where(codes, 0.1, 0).astype("f4"))
    (row,) = applied(tmp_path, codes, [(cells(12, 4, 13, 5), "Forest")], weights=weights)[0].rows
    # Six people. Of the spill-over from 0.6 km², half goes out to sea.
    assert row["weighted_JJA"] == pytest.approx(-6 * (0.6 + 0.4 * 0.6 * 0.5), 1e-4)
