import numpy as np
import pytest
from climate_files import YEAR_OF_MAPS, assert_close, seasonal, seasons_of, write_series
from helpers import LEFT, TOP, write_raster
from osgeo import gdal

from lc_temperature_plugin.core.errors import UserError

CLEAR, WATER, SNOW, FILL, DILATED, CLOUD, SHADOW, CIRRUS = 21824, 21952, 30048, 1, 21762, 22280, 23888, 54596


def scene(folder, date, celsius, flags=CLEAR, row="033", shift=0):
    """A Landsat scene's two files, in central Europe."""
    celsius = np.broadcast_to(np.array(celsius, float), (2, 4))
    name = f"LC08_L2SP_190{row}_{date}_20200825_02_T1"
    grid = {"transform": (LEFT + 30 * shift, 30, 0, TOP, 0, -30)}
    numbers = np.round((celsius + 273.15 - 149) / 0.00341802).astype("u2")
    return (
        write_raster(folder / f"{name}_ST_B10.TIF", numbers, nodata=0, **grid),
        write_raster(folder / f"{name}_QA_PIXEL.TIF", np.broadcast_to(flags, (2, 4)).astype("u2"), nodata=1, **grid),
    )


def test_landsat_flags(tmp_path):
    file, quality = scene(tmp_path, "20190715", 30, [[CLEAR, WATER, SNOW, FILL], [DILATED, CLOUD, SHADOW, CIRRUS]])
    result = seasonal(tmp_path, file, quality=[quality], units="landsat")
    assert_close(result.bands["Jul"].ravel(), [30, 30, 30, *[np.nan] * 5])
    assert result.metadata["QUANTITY"] == "daytime surface"


def test_a_cloud_mask_keeps_its_meaning_under_a_scale(tmp_path):
    name, cloud = "ECO_L2_LSTE.002_{}_doy2023184112551_aid0001.tif", np.array([[0, 0, 0, 1]], "u2")
    file = write_raster(tmp_path / name.format("LST"), 300.15 - 9.0 * cloud)
    mask = gdal.Open(path := write_raster(tmp_path / name.format("cloud_mask"), cloud, nodata=255), gdal.GA_Update)
    mask.GetRasterBand(1).SetScale(0.0001)
    del mask
    assert_close(seasonal(tmp_path, file, quality=[path]).values.ravel(), [27, 27, 27, np.nan])


def test_scenes_meet_their_flags_by_date_and_place_in_any_order(tmp_path):
    scenes = [
        scene(tmp_path, "20190701", [30, 30, -30, -30], [CLEAR, CLEAR, CLOUD, CLOUD]),
        scene(tmp_path, "20190717", [-30, 34, 34, 34], [CLOUD, CLEAR, CLEAR, CLEAR], shift=1),
        scene(tmp_path, "20190717", [20, 20, 20, -30], [CLEAR, CLEAR, CLEAR, CLOUD], row="034", shift=5),
    ]
    files, quality = zip(*scenes)
    result = seasonal(tmp_path, *files, quality=quality[::-1], units="landsat")
    assert_close(result.bands["Jul"], [30, 30, 34, 34, 34, 20, 20, 20, np.nan])
    with pytest.raises(UserError, match=r"QUALITY has no layer .*190034.*2019-07-17"):
        seasonal(tmp_path, *files, quality=quality[:2], units="landsat")


@pytest.mark.parametrize(
    ("date", "celsius"), [("20190715", [28, 30, 25, -20]), ("20190715", -25), ("20190415", [25, 25, 20, -20])]
)
def test_an_evidently_cloudy_scene_needs_its_flags(tmp_path, date, celsius):
    with pytest.raises(UserError, match=r"cloud.*QUALITY"):
        seasonal(tmp_path, scene(tmp_path, date, celsius)[0], units="landsat")


def test_a_cloudy_scene_is_noticed_after_conversion_and_renaming(tmp_path):
    with pytest.raises(UserError, match="cloud"):
        seasonal(tmp_path, write_raster(tmp_path / "scene_2019-07-15.tif", [[301.0, 299, 240, 235]], pixel=30))


@pytest.mark.parametrize(("date", "celsius"), [("20190715", [22, 30, 38, 45]), ("20190115", [-18, -15, -12, -2])])
def test_a_clear_scene_passes_with_a_warning(tmp_path, date, celsius):
    result = seasonal(tmp_path, scene(tmp_path, date, celsius)[0], units="landsat")
    assert_close(result.values, celsius)
    assert "QA_PIXEL" in result.warnings


def test_mixed_up_layers_are_refused(tmp_path):
    file, quality = scene(tmp_path, "20190715", 30)
    with pytest.raises(UserError, match="holds quality flags"):
        seasonal(tmp_path, file, quality, units="landsat")
    with pytest.raises(UserError, match="not a quality layer"):
        seasonal(tmp_path, file, quality=[file], units="landsat")
    for band in "SR_B4", "ST_TRAD":
        other = write_raster(file.replace("ST_B10", band), np.full((2, 4), 40_000, "u2"))
        with pytest.raises(UserError, match="not Landsat's surface temperature"):
            seasonal(tmp_path, other, units="landsat")
    blurred = write_raster(tmp_path / "qa_20190715.tif", np.full((2, 4), CLEAR + 0.5), pixel=30)
    with pytest.raises(UserError, match="interpolated"):
        seasonal(tmp_path, file, quality=[blurred], units="landsat")


def test_modis_flags_whose_best_value_is_tagged_as_nodata(tmp_path):
    flags = np.array([[0, 0b0100_0001, 0b1000_0001, 0b1100_0001, 2, 3]], "u1")
    file = write_raster(tmp_path / "MOD11A1_day.tif", np.full((1, 6), 15_000, "u2"))
    result = seasonal(tmp_path, file, quality=[write_raster(tmp_path / "QC_Day.tif", flags, nodata=0)], units="modis")
    assert_close(result.bands["Mean"], [26.85, 26.85, *[np.nan] * 4])


def test_modis_flags_in_the_same_netcdf_file(tmp_path):
    flags, expected = np.zeros((12, 3, 4), "u1"), seasons_of()
    flags[6, 0, 0], expected[[0, 3], 0, 0] = 2, np.nan
    layers = {"QC_Day": flags, "QC_Night": flags + 3}
    layers = {name: (["time", "lat", "lon"], values, {"_FillValue": 0}) for name, values in layers.items()}
    path = write_series(tmp_path / "a.nc", YEAR_OF_MAPS, name="LST_Day_1km", **layers)
    assert_close(seasonal(tmp_path, path, quality=[path]).values, expected)
