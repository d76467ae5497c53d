"""However a map is stored, it gives the shares of the clean one."""

import numpy as np
import pytest
from cover_maps import AFTER, BEFORE, CODES, GAP, build, counted, write_netcdf
from helpers import CRS, LEFT, TOP, write_raster
from osgeo import gdal
from scipy import ndimage

from lc_temperature_plugin.core.cover import shares
from lc_temperature_plugin.core.cover.build import MapInput
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.rasters.grid import Grid


def assert_right(result, mapped=True, codes=CODES):
    assert result.codes == codes
    np.testing.assert_allclose(result.shares, counted(BEFORE, mapped), atol=1e-6)


def signed_bytes(path, values, nodata=None, **tags):
    """As each GDAL stores them."""
    if hasattr(gdal, "GDT_Int8"):
        write_raster(path, values.view("i1"))
    else:
        plain = write_raster(path.with_name("plain.tif"), values.view("u1"))
        gdal.Translate(str(path), plain, creationOptions=["PIXELTYPE=SIGNEDBYTE"]).FlushCache()
    dataset = gdal.Open(str(path), gdal.GA_Update)
    dataset.GetRasterBand(1).SetMetadata(tags)
    if nodata is not None:
        dataset.GetRasterBand(1).SetNoDataValue(nodata)
    return path


@pytest.mark.parametrize(
    ("dtype", "fill", "tag"),
    [
        ("u1", 0, 0),
        ("u1", 255, None),
        ("u1", 255, -9999),
        ("u1", 128, -128),
        ("i2", -32768, None),
        ("i2", -5, -5),
        ("u2", 65535, -1),
        ("i4", -(2**31), None),
        ("i4", 2**31 - 1, None),
        ("u4", 2**32 - 1, 2**32 - 1),
        ("f4", np.nan, None),
        ("f4", np.nan, -9999),
        ("f4", -9999, np.nan),
        ("f4", -9999.9, -9999.9),
        ("f4", -3.4028235e38, -3.4e38),
        ("f4", 9.96921e36, None),
        ("f4", -np.inf, None),
        ("f8", -1.7976931348623157e308, -3.4028235e38),
        ("f8", 1e20, None),
    ],
)
def test_types_and_nodata(tmp_path, dtype, fill, tag):
    values = BEFORE.astype(dtype)
    values[GAP] = fill
    source = write_raster(tmp_path / "map.tif", values)
    if tag is not None:  # through a VRT, since newer GDALs will not write a tag of the wrong type
        gdal.Translate(str(tmp_path / "map.vrt"), source).FlushCache()
        source = tmp_path / "map.vrt"
        source.write_text(source.read_text().replace("<SimpleSource", f"<NoDataValue>{tag}</NoDataValue><SimpleSource"))
    result = build(tmp_path, source)
    assert_right(result, ~GAP)
    np.testing.assert_allclose(result.mapped, (~GAP).reshape(4, 5, 6, 5).mean((1, 3)), atol=1e-6)


def test_floats_that_miss_whole_numbers_by_rounding(tmp_path):
    assert_right(build(tmp_path, write_raster(tmp_path / "map.tif", (BEFORE - 1e-5).astype("f4"))))


@pytest.mark.parametrize(("dtype", "factor"), [("u2", 400), ("i4", 10_000), ("f4", 400)])
def test_wide_codes(tmp_path, dtype, factor):
    maps = [write_raster(tmp_path / f"{n}.tif", each.astype(dtype) * factor) for n, each in enumerate((BEFORE, AFTER))]
    result = build(tmp_path, *maps)
    assert_right(result, codes=tuple(code * factor for code in CODES))
    np.testing.assert_allclose(result.change, counted(AFTER) - counted(BEFORE), atol=1e-6)


def test_scale_and_offset(tmp_path):
    source = write_raster(tmp_path / "map.tif", np.where(GAP, 99, BEFORE // 10 - 1).astype("u1"), nodata=99)
    dataset = gdal.Open(source, gdal.GA_Update)
    dataset.GetRasterBand(1).SetScale(10)
    dataset.GetRasterBand(1).SetOffset(10)
    del dataset
    assert_right(build(tmp_path, source), ~GAP)


def test_mask_band(tmp_path):
    source = write_raster(tmp_path / "map.tif", np.where(GAP, np.uint8(20), BEFORE))
    dataset = gdal.Open(source, gdal.GA_Update)
    dataset.CreateMaskBand(gdal.GMF_PER_DATASET)
    dataset.GetRasterBand(1).GetMaskBand().WriteArray(np.uint8(255) * ~GAP)
    del dataset
    assert_right(build(tmp_path, source), ~GAP)


@pytest.mark.parametrize(("dtype", "nodata"), [("u1", None), ("u1", 77), ("f4", None), ("i2", None)])
def test_alpha_band(tmp_path, dtype, nodata):
    source = write_raster(tmp_path / "map.tif", np.array([BEFORE, 255 * ~GAP], dtype), nodata=nodata)
    dataset = gdal.Open(source, gdal.GA_Update)
    dataset.GetRasterBand(2).SetColorInterpretation(gdal.GCI_AlphaBand)
    del dataset
    assert_right(build(tmp_path, source), ~GAP)


def test_signed_bytes_stay_signed(tmp_path):
    values = np.where(GAP, -100, np.where(BEFORE == 10, -7, np.minimum(BEFORE, 100).astype(int))).astype("i1")
    assert_right(build(tmp_path, signed_bytes(tmp_path / "map.tif", values, -100)), ~GAP, (-7, 20, 100))


def test_signed_bytes_tagged_unsigned(tmp_path):
    source = signed_bytes(tmp_path / "map.tif", np.where(GAP, np.uint8(200), BEFORE), -56, _Unsigned="true")
    assert_right(build(tmp_path, source), ~GAP)


def test_signed_bytes_under_a_legend_that_passes_127(tmp_path):
    source = signed_bytes(tmp_path / "map.tif", np.where(GAP, np.uint8(128), BEFORE))
    assert_right(build(tmp_path, source, legend="esa_cci"), ~GAP)


def test_netcdf_with_unsigned_bytes_and_flags(tmp_path):
    flags = {"flag_values": np.array([0, *CODES], "u1").view("i1"), "flag_meanings": "no_data crops irrigated grass"}
    flags.update(_Unsigned="true", flag_colors="#ffff64 #aaf0f0 #ffb432")
    values = np.where(GAP, np.uint8(0), BEFORE).view("i1")
    source = write_netcdf(tmp_path / "map.nc", {"count": (values // 2, {}), "lccs_class": (values, flags)}, top=0.1)
    grid = write_raster(tmp_path / "g.tif", np.zeros((4, 6)), crs="EPSG:4326", transform=(10, 0.05, 0, 0.1, 0, -0.05))
    result = build(tmp_path, source, grid=grid)
    assert_right(result, ~GAP)
    assert [(entry.name, entry.colour) for entry in result.legend.classes][::2] == [
        ("crops", "#ffff64"),
        ("grass", "#ffb432"),
    ]


def test_netcdf_missing_value_beside_a_fill_value(tmp_path):
    tags = {"_FillValue": np.int16(-5), "missing_value": np.int16(99)}
    source = write_netcdf(tmp_path / "map.nc", {"cover": (np.where(GAP, 99, BEFORE).astype("i2"), tags)})
    assert build(tmp_path, source).codes == CODES


def test_south_up(tmp_path):
    source = write_raster(tmp_path / "map.tif", BEFORE[::-1], transform=(LEFT, 100, 0, TOP - 2000, 0, 100))
    result = build(tmp_path, source, write_raster(tmp_path / "after.tif", AFTER))
    assert_right(result)
    np.testing.assert_allclose(result.change, counted(AFTER) - counted(BEFORE), atol=1e-6)


@pytest.mark.parametrize("nodata", [0, None])
def test_mosaic_with_a_missing_tile(tmp_path, nodata):
    tiles = [
        write_raster(
            tmp_path / f"tile{row}{column}.tif",
            BEFORE[row : row + 10, column : column + 15],
            transform=(LEFT + 100 * column, 100, 0, TOP - 100 * row, 0, -100),
            nodata=nodata,
        )
        for row, column in ((0, 0), (0, 15), (10, 15))
    ]
    gdal.BuildVRT(str(tmp_path / "mosaic.vrt"), tiles).FlushCache()
    expected = counted(BEFORE)
    expected[2:, :3] = np.nan
    np.testing.assert_allclose(build(tmp_path, tmp_path / "mosaic.vrt").shares, expected, atol=1e-6)


def test_a_sparse_file(tmp_path, monkeypatch):
    monkeypatch.setattr(shares, "BLOCK_PIXELS", 256**2)
    dataset = gdal.GetDriverByName("GTiff").Create(
        str(tmp_path / "map.tif"), 800, 600, options=["TILED=YES", "SPARSE_OK=YES"]
    )
    Grid((LEFT, 100, 0, TOP, 0, -100), 600, 800, CRS).apply_to(dataset)
    dataset.GetRasterBand(1).SetNoDataValue(0)
    dataset.WriteArray(BEFORE, 500, 250)
    del dataset
    result = build(tmp_path, tmp_path / "map.tif")
    np.testing.assert_allclose(result.shares[50:54, 100:106], counted(BEFORE), atol=1e-6)
    assert result.mapped.sum() == 24


def test_a_band_must_be_chosen_among_several(tmp_path):
    source = write_raster(tmp_path / "years.tif", [AFTER, BEFORE])
    assert_right(build(tmp_path, MapInput(source, 2)))
    with pytest.raises(UserError, match=r"AFTER has 2 bands.*AFTER_BAND"):
        build(tmp_path, MapInput(source, 2), source)
    with pytest.raises(UserError, match="no band 3"):
        build(tmp_path, MapInput(source, 3))


PATCHES = np.kron(BEFORE, np.ones((6, 6), "u1"))
CONTINUOUS = {
    "bilinear floats": ndimage.zoom(PATCHES.astype("f4"), 1.37, order=1),
    "bilinear bytes": ndimage.zoom(np.minimum(PATCHES, 40), 1.37, order=1),
    "bilinear between few codes": ndimage.zoom(np.where(PATCHES == 130, np.uint8(50), PATCHES), 2.5, order=1),
    "elevation": np.random.default_rng(0).integers(0, 3000, (60, 60), "i2"),
    "per cent": np.random.default_rng(0).integers(0, 101, (60, 60), "u1"),
}


@pytest.mark.parametrize("legend", ["", "worldcover"])
@pytest.mark.parametrize("name", CONTINUOUS)
def test_continuous_rasters_are_refused_as_such(tmp_path, name, legend):
    with pytest.raises(UserError, match="continuous or interpolated"):
        build(tmp_path, write_raster(tmp_path / "map.tif", CONTINUOUS[name]), legend=legend)


def test_many_ordered_classes_are_not_taken_for_a_ramp(tmp_path):
    field = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal((200, 200)), 3)
    for index, values in enumerate([np.arange(200 * 200).reshape(200, 200) % 44, np.round(field / field.std() * 4)]):
        values = (values - values.min() + 1).astype("u1")
        assert build(tmp_path, write_raster(tmp_path / f"{index}.tif", values)).codes == tuple(np.unique(values))


def test_a_file_that_is_cut_short_is_refused_and_leaves_nothing(tmp_path):
    source = tmp_path / "map.tif"
    gdal.Translate(
        str(source), write_raster(tmp_path / "whole.tif", np.tile(BEFORE, (30, 30))), format="COG"
    ).FlushCache()
    source.write_bytes(source.read_bytes()[:-600])
    with pytest.raises(UserError, match="cut short"):
        build(tmp_path, source)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["map.tif", "whole.tif"]


def test_signed_bytes_beside_a_date_with_codes_above_127(tmp_path):
    clean = [write_raster(tmp_path / f"{date}.tif", values) for date, values in enumerate([BEFORE, AFTER])]
    signed = signed_bytes(tmp_path / "signed.tif", BEFORE)
    assert build(tmp_path, signed, clean[1]).areas == build(tmp_path, *clean).areas


def test_the_band_of_classes_is_found_by_its_name(tmp_path):
    source = write_raster(tmp_path / "export.tif", [AFTER, BEFORE, GAP * np.uint8(1)], names=["LW", "LC_Type1", "QC"])
    assert_right(build(tmp_path, source))


def test_a_measurement_rounded_to_a_few_whole_numbers_is_refused(tmp_path):
    field = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal((200, 200)), 3)
    with pytest.raises(UserError, match="continuous or interpolated"):
        build(tmp_path, write_raster(tmp_path / "celsius.tif", np.round(35 + field / field.std() * 3).astype("i2")))


@pytest.mark.skipif(not gdal.GetDriverByName("HDF4Image"), reason="this GDAL has no HDF4")
def test_hdf4(tmp_path):
    place = {"crs": "EPSG:32633", "transform": (500_000, 100, 0, TOP, 0, -100)}
    plain = write_raster(tmp_path / "plain.tif", np.where(GAP, np.uint8(255), BEFORE), nodata=255, **place)
    gdal.Translate(str(tmp_path / "map.hdf"), plain, format="HDF4Image").FlushCache()
    assert_right(build(tmp_path, tmp_path / "map.hdf"), ~GAP)
