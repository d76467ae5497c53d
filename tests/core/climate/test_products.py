"""Simulated scenes under the names that each product's distributors give them."""

import shutil

import numpy as np
import pytest
from climate_files import assert_close, seasonal, write_series
from helpers import read_raster, write_raster

from lc_temperature_plugin.core.climate.seasons import Selection, temperature_change
from lc_temperature_plugin.core.errors import UserError

TILE = "ECOv002_L2T_LSTE_28300_001_32UMV_20230703T112551_0710_01_{}"
BEST, MARGINAL = 3 << 14, 1 << 14


def scene(folder, name, celsius=25.0, cells=4, **more):
    kelvin = np.full((1, cells), 273.15) + celsius
    return write_raster(folder / f"{name}.tif", kelvin, metadata={"units": "K"}, **more)


def flags(folder, name, values):
    return write_raster(folder / f"{name}.tif", np.array([values], "u2"))


def kept(folder, file, *quality):
    return np.isfinite(seasonal(folder, file, quality=quality).values).ravel().tolist()


def change(folder, before, after):
    temperature_change(Selection([before]), Selection([after]), folder / "change.tif")
    return read_raster(folder / "change.tif").values


@pytest.mark.parametrize(
    ("name", "layers", "usable", "unusable"),
    [
        ("MYD11A2.061_{}_doy2019193", ("LST_Day_1km", "QC_Day"), [0, 1, 65], [129, 193, 2, 3]),
        ("export_{}_2019-07-12", ("LST_Day_1km", "QC_Day"), [0, 1, 65], [129, 193]),
        ("MYD21A2.061_{}_doy2019193", ("LST_Day_1KM", "QC_Day"), [192, 193, 65], [1, 49, 194]),
        ("VNP21A2.002_{}_doy2019193", ("LST_Night_1KM", "QC_Night"), [193, 129], [1, 3]),
        ("MOD21C3_{}_2019-07", ("LST_Day", "QC_Day"), [193], [1]),
        ("MOD21A1D.061_{}_doy2019193", ("LST_1KM", "QC"), [BEST, MARGINAL + 1], [193, BEST + 32, BEST + 2]),
        ("VJ121A1N.002_{}_doy2019193", ("LST_1KM", "QC"), [BEST + 193], [193]),
        ("ECO2LSTE.001_SDS_{}_doy2019193113000", ("LST", "QC"), [BEST, BEST + 193], [2501, BEST + 2, 15]),
        ("ECO2{}_doy2019193113000", ("LSTE.001_SDS_LST", "CLD.001_SDS_CloudMask"), [1, 33], [0, 3, 7, 47]),
        (TILE, ("LST", "cloud"), [0], [1, 255]),
        ("ECO_L2_{}_doy2023184112551", ("LSTE.002_LST", "CLOUD.002_Cloud_final"), [0], [1]),
        ("{}_2019-07-12", ("lst", "clouds"), [0], [1]),
        ("{}_2019-07-12", ("lst", "mask"), [0], [1]),
        ("{}_2019-07-12", ("lst", "cloud_free"), [1], [0]),
        ("MOD11A1_{}_2019-07-12", ("LST_Day_1km", "cloudmask"), [0], [1]),
        ("LC08_L2SP_190033_20190712_{}", ("ST_B10", "cloudmask"), [0], [1]),
        ("LC08_L2SP_190033_20190712_{}", ("ST_B10", "flags"), [21824], [22280, 1]),
    ],
)
def test_each_layer_is_read_by_its_own_rule(tmp_path, name, layers, usable, unusable):
    file = scene(tmp_path, name.format(layers[0]), cells=len(usable + unusable))
    quality = flags(tmp_path, name.format(layers[1]), usable + unusable)
    assert kept(tmp_path, file, quality) == [True] * len(usable) + [False] * len(unusable)


@pytest.mark.parametrize(
    ("temperature", "quality"),
    [("lst", "QC_Day"), ("lst", "flags"), ("LC08_L2SP_190033_ST_B10", "fmask"), ("MOD11A1_LST", "SCL")],
)
def test_unknown_flags_are_refused(tmp_path, temperature, quality):
    with pytest.raises(UserError, match="known product"):
        kept(tmp_path, scene(tmp_path, temperature), flags(tmp_path, quality, [0, 1, 4, 65]))


def test_a_mask_that_keeps_only_the_cold_cells_is_refused(tmp_path):
    with pytest.raises(UserError, match="keep the cold cells"):
        kept(tmp_path, scene(tmp_path, "lst", [25, 26, 24, 12]), flags(tmp_path, "mask", [1, 1, 1, 0]))


def test_ecostress_needs_its_cloud_mask_beside_its_qc(tmp_path):
    file, qc = scene(tmp_path, TILE.format("LST")), flags(tmp_path, TILE.format("QC"), [BEST, BEST, 2501, BEST])
    cloud = flags(tmp_path, TILE.format("cloud"), [0, 1, 0, 0])
    assert kept(tmp_path, file, qc, cloud) == [True, False, False, True]
    with pytest.raises(UserError, match="does not record clouds"):
        kept(tmp_path, file, qc)
    with pytest.raises(UserError, match="not a quality layer"):
        kept(tmp_path, file, flags(tmp_path, TILE.format("water"), [0, 1, 0, 0]))
    with pytest.raises(UserError, match="only the LST layers"):
        seasonal(tmp_path, file, scene(tmp_path, TILE.format("LST_err"), -272))


@pytest.mark.parametrize(
    ("temperature", "quality"),
    [
        ("MOD11A1_LST_Day_1km_doy2019193", "MOD11A1_QC_Night_doy2019193"),
        ("MOD11A1_LST_Day_1km_doy2019193", "MYD11A1_QC_Day_doy2019193"),
        ("MYD11A2_LST_Day_1km_doy2019193", "MYD21A2_QC_Day_doy2019193"),
        ("MYD21A1D_LST_1KM_doy2019193", "MYD21A1N_QC_doy2019193"),
        ("ECO2LSTE.001_SDS_LST_doy2019193113000", "ECO2CLD.001_SDS_CloudMask_doy2019193130700"),
    ],
)
def test_another_overpass_does_not_lend_its_flags(tmp_path, temperature, quality):
    with pytest.raises(UserError, match="QUALITY has no layer"):
        kept(tmp_path, scene(tmp_path, temperature), flags(tmp_path, quality, [1] * 4))


@pytest.mark.parametrize(
    ("day", "night", "longitude"),
    [
        ("ECO_L2_LSTE.002_LST_doy2023184122551", "ECO_L2_LSTE.002_LST_doy2023190012551", 8),
        ("ECOv002_L2T_LSTE_20230703T210000_LST", "ECOv002_L2T_LSTE_20230709T110000_LST", -118),
        ("ECOSTRESS_LST_20200708_120000", "ECOSTRESS_LST_20200714_010000", 8),
        ("ECOSTRESS_LST_20200708120000", "ECOSTRESS_LST_20200714010000", 8),
        ("ECOSTRESS_LST_2020-07-08T12-00-00", "ECOSTRESS_LST_2020-07-14T01-00-00", 8),
        ("ECOSTRESS_LST_2020_07_08_12_00_00", "ECOSTRESS_LST_doy2020196_010000", 8),
        ("MYD21A1D.061_LST_1KM_doy2019193", "MYD21A1N.061_LST_1KM_doy2019193", 8),
        ("MOD11A1_LST_Day_1km_2019-07-12", "MOD11A1_LST_Night_1km_2019-07-12", 8),
        ("lst_2019-07-12_day", "lst_2019-07-13_night", 8),
    ],
)
def test_day_is_not_mixed_with_night(tmp_path, day, night, longitude):
    place = {"crs": "EPSG:4326", "transform": (longitude, 0.01, 0, 40, 0, -0.01)}
    files = scene(tmp_path, day, 30, **place), scene(tmp_path, night, 14, **place)
    with pytest.raises(UserError, match="night"):
        seasonal(tmp_path, *files)
    with pytest.raises(UserError, match="night"):
        change(tmp_path, *files)
    for file, quantity, celsius in zip(files, ("daytime surface", "night-time surface"), (30, 14)):
        assert seasonal(tmp_path, file).metadata["QUANTITY"] == quantity
        assert_close(seasonal(tmp_path, *files, quantity=quantity).values, celsius)
    with pytest.raises(UserError, match="no map of that time of day"):
        seasonal(tmp_path, files[1], quantity="daytime surface")


def test_day_and_night_within_one_file(tmp_path):
    values = np.array([30.0, 14])[:, None, None] + np.zeros((3, 4))
    time = ["time"], [12.0, 49], {"units": "hours since 2023-07-03"}
    for path in (
        write_series(tmp_path / "ECO2LSTE.001_70m_aid0001.nc", values, time=time, name="SDS_LST"),
        write_raster(tmp_path / "stack.tif", values, names=["LST_Day_2019-07-01", "LST_Night_2019-07-01"]),
    ):
        with pytest.raises(UserError, match="night"):
            seasonal(tmp_path, path)
        assert_close(seasonal(tmp_path, path, quantity="daytime surface").values, 30)


@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        ("MOD11A2_LST_Day_1km_2005-07", "MYD11A2_LST_Day_1km_2020-07", "Terra.*Aqua"),
        ("terra_lst_2005-07", "aqua_lst_2020-07", "Terra.*Aqua"),
        ("MYD11A2_LST_Day_1km_2005-07", "MYD21A2_LST_Day_1KM_2020-07", "MOD11.*MOD21"),
        ("MYD21A1D_LST_2005-07", "VNP21A1D_LST_2020-07", "Aqua.*VIIRS"),
    ],
)
def test_a_change_needs_one_sensor_even_between_prepared_layers(tmp_path, before, after, cause):
    files, prepared = [scene(tmp_path, before), scene(tmp_path, after)], []
    for number, file in enumerate(files):
        seasonal(tmp_path, file)
        prepared.append(shutil.copy(tmp_path / "result.tif", tmp_path / f"side{number}.tif"))
    for pair in files, prepared:
        with pytest.raises(UserError, match=cause):
            change(tmp_path, *pair)


def test_a_change_needs_one_hour_but_not_one_landsat(tmp_path):
    name = "ECO2LSTE.001_SDS_LST_doy{}"
    noon = scene(tmp_path, name.format("2019193120000"))
    with pytest.raises(UserError, match="solar time"):
        change(tmp_path, noon, scene(tmp_path, name.format("2023193073000")))
    assert_close(change(tmp_path, noon, scene(tmp_path, name.format("2023193124000"), 27)), 2)
    landsats = scene(tmp_path, "LT05_L2SP_190033_20050712_ST_B6"), scene(tmp_path, "LC09_L2SP_190033_20230712_ST_B10")
    assert_close(change(tmp_path, *landsats), 0)


CLOUDY_SCENE, CLOUDS = ("MOD11A1_LST_Day_2020-07-03", [25, 26, 24, 5]), np.array([0, 0, 0, 1])
ONE_IS_CLOUD = "cloud_mask not_clear Clear_Lake_cloud_mask Good_Hope_cloud qc_cloud_mask MOD11A1_QC_mask not_cloud"
ONE_IS_CLEAR = "clear_sky_mask ClearMask clearsky no_clouds cloud-free MOD11A1_QC_clear"


@pytest.mark.parametrize("name", [*ONE_IS_CLOUD.split(), *ONE_IS_CLEAR.split()])
def test_a_plain_mask_never_keeps_only_the_clouds(tmp_path, name):
    file, values = scene(tmp_path, *CLOUDY_SCENE), CLOUDS if name in ONE_IS_CLOUD.split() else 1 - CLOUDS
    assert kept(tmp_path, file, flags(tmp_path, f"{name}_2020-07-03", values)) == [True, True, True, False]
    with pytest.raises(UserError, match="keep the cold cells"):
        kept(tmp_path, file, flags(tmp_path, f"{name}_2020-07-03", 1 - values))


def test_one_warm_cloud_does_not_condemn_a_series_of_masks(tmp_path):
    names = ["2020-07-01", "2020-07-02", "2020-07-03"]
    values = np.array([[[20.0, 20, 20, cloud]] for cloud in (5, 5, 28)])
    file = write_raster(tmp_path / "lst.tif", values, names=names)
    masks = write_raster(tmp_path / "cloud.tif", np.tile(CLOUDS, (3, 1, 1)).astype("u1"), names=names)
    assert kept(tmp_path, file, masks) == [True, True, True, False]


def test_scenes_of_unknown_hour_need_a_quantity(tmp_path):
    files = scene(tmp_path, "ECOSTRESS_LST_20200708", 30), scene(tmp_path, "ECOSTRESS_LST_20200714", 20)
    for tool in seasonal, change:
        with pytest.raises(UserError, match=r"any hour.*QUANTITY"):
            tool(tmp_path, *files)
    assert_close(seasonal(tmp_path, files[0]).values, 30)
    assert_close(seasonal(tmp_path, *files, quantity="daytime surface").values, 25)


def test_the_product_code_outranks_a_place_name(tmp_path):
    before = scene(tmp_path, "MYD11A1_LST_Day_2010-07-03_terra_alta")
    assert_close(change(tmp_path, before, scene(tmp_path, "MYD11A1_LST_Day_2020-07-03", 27)), 2)
    with pytest.raises(UserError, match=r"Aqua.*Terra"):
        change(tmp_path, before, scene(tmp_path, "MOD11A1_LST_Day_2020-07-03_aqua_park"))
