import numpy as np
import pytest
from helpers import CRS, LEFT, TOP, altered, write_raster
from osgeo import gdal
from planted import field, grid, landscape, one_conversion, proportional, total
from scipy import ndimage

from lc_temperature_plugin.core.cover.layer import Cover, create_cover
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.models import grids, sampling
from lc_temperature_plugin.core.models.grids import find_lattice
from lc_temperature_plugin.core.models.loading import load_training_data
from lc_temperature_plugin.core.models.training import train


def write_cover(path, data, zoom=1):
    shares, change = (
        None if maps is None else maps.repeat(zoom, 0).repeat(zoom, 1)
        for maps in (data.predictors.shares, data.predictors.change)
    )
    with create_cover(path, grid(shares.shape[:2], 1000 / zoom), data.legend, data.two_dates) as writer:
        writer.write(Cover(shares, change, np.ones(shares.shape[:2], "f4")))
    return path


def upsampled(values, zoom, order):
    centres = (np.indices([round(size * zoom) for size in values.shape]) + 0.5) / zoom - 0.5
    return ndimage.map_coordinates(values, centres, order=order, mode="nearest")


@pytest.fixture(scope="module")
def data():
    return landscape(size=(48, 48), spillover=lambda effect: 0.7 * effect + 0.3 * ndimage.gaussian_filter(effect, 1.2))


@pytest.fixture
def cover(data, tmp_path):
    return write_cover(tmp_path / "cover.tif", data)


@pytest.mark.parametrize("order", [0, 1, 3])
def test_upsampling_tenfold_changes_neither_the_effect_nor_its_interval_much(data, tmp_path, order):
    temperature = write_raster(tmp_path / "fine.tif", upsampled(data.observed.temperature[0], 10, order))
    fine = load_training_data(write_cover(tmp_path / "cover.tif", data, 10), temperature, quantity="air")
    assert fine.grid.aligned_window(data.grid) == (0, 0, 48, 48)
    assert "1,000 m" in fine.notes[0]
    (value, width), (fine_value, fine_width) = (total(train(each).model, one_conversion()) for each in (data, fine))
    assert fine_value == pytest.approx(value, abs=0.03)
    assert fine_width == pytest.approx(width, rel=0.25)


@pytest.mark.parametrize("order", [0, 1, 3])
@pytest.mark.parametrize("zoom", [3, 4, 7.5, 10])
def test_the_measured_cells_are_found_in_a_crop(order, zoom):
    random = np.random.default_rng(0)
    measured = field(random, (60, 60), 0) + 3 * field(random, (60, 60), 5)
    down, across = find_lattice(upsampled(measured, zoom, order)[2:, 1:])
    assert (down.size, across.size) == pytest.approx((zoom, zoom), rel=0.005)
    for lattice, cropped in (down, 2), (across, 1):
        assert (lattice.start + cropped + zoom / 2) % zoom == pytest.approx(zoom / 2, abs=0.6)


@pytest.mark.parametrize("angle", [3, 25])
def test_the_size_of_tilted_cells_is_found(angle):
    fine = upsampled(field(np.random.default_rng(0), (80, 80), 0.5), 8, 0)
    sizes = [axis.size for axis in find_lattice(ndimage.rotate(fine, angle, order=0, cval=np.nan))]
    assert sizes == pytest.approx([8, 8], rel=0.15)


@pytest.mark.parametrize(
    "alter",
    [
        lambda values: values,
        lambda values: np.round(values * 2) / 2,
        lambda values: np.where(np.indices(values.shape)[1] < 100, 0, values),
        lambda values: values + (np.indices(values.shape) // 8).sum(0) % 2 * 5,
    ],
    ids=["plain", "rounded", "mostly constant", "square fields"],
)
def test_temperatures_with_detail_in_every_cell_are_left_alone(alter):
    random = np.random.default_rng(0)
    values = field(random, (150, 150), 6) + 0.05 * field(random, (150, 150), 0)
    assert [axis.size for axis in find_lattice(alter(values))] == [1, 1]


def test_finer_temperatures_are_averaged_and_mostly_clouded_cells_left_out(data, cover, tmp_path):
    fine = upsampled(data.observed.temperature[0], 2, 0) + np.tile([[0.3, -0.3], [-0.1, 0.1]], (48, 48)).astype("f4")
    fine[0, :2] = fine[1, 0] = np.nan
    loaded = load_training_data(cover, write_raster(tmp_path / "fine.tif", fine, pixel=500))
    assert np.isnan(loaded.observed.temperature[0, 0, 0])
    np.testing.assert_allclose(loaded.observed.temperature[0, 1:], data.observed.temperature[0, 1:], atol=1e-5)


def test_coarser_temperatures_set_the_grid(data, tmp_path):
    temperature = write_raster(tmp_path / "t.tif", data.observed.temperature, pixel=1000)
    loaded = load_training_data(write_cover(tmp_path / "cover.tif", data, 4), temperature)
    np.testing.assert_allclose(loaded.observed.temperature, data.observed.temperature, atol=1e-6)
    np.testing.assert_allclose(loaded.predictors.change, data.predictors.change, atol=1e-6)


def test_temperatures_in_another_crs_give_the_same_total_effect(data, cover, tmp_path):
    source = write_raster(tmp_path / "t.tif", upsampled(data.observed.temperature[0], 3, 0), pixel=1000 / 3)
    gdal.Warp(str(tmp_path / "degrees.tif"), source, dstSRS="EPSG:4326", dstNodata=np.nan).FlushCache()
    loaded = load_training_data(cover, tmp_path / "degrees.tif")
    assert loaded.grid.aligns_with(data.grid)
    assert total(train(loaded).model, one_conversion())[0] == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("nodata", [-9999, None])
def test_a_covariate_is_averaged_and_its_gaps_leave_cells_out(data, cover, tmp_path, nodata):
    height = np.arange(96, dtype="i2")[None].repeat(96, 0)
    height[:2, :2] = -9999
    covariate = write_raster(tmp_path / "height.tif", height, pixel=500, nodata=nodata)
    loaded = load_training_data(
        cover, write_raster(tmp_path / "t.tif", data.observed.temperature, pixel=1000), [covariate]
    )
    np.testing.assert_allclose(loaded.predictors.covariates[5, :, 0], np.arange(48) * 2 + 0.5)
    assert np.argwhere(~loaded.observed.known).tolist() == [[0, 0]]
    assert loaded.inputs == {"COVER": "cover.tif", "TEMPERATURE": "t.tif", "COVARIATES": "height.tif"}


def test_a_large_grid_is_sampled_in_whole_blocks_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_VALUES", 500_000)
    monkeypatch.setattr(sampling, "ENOUGH_BLOCKS", 4)
    data = landscape(size=(480, 480))
    temperature = write_raster(tmp_path / "t.tif", data.observed.temperature, pixel=1000)
    loaded = load_training_data(write_cover(tmp_path / "cover.tif", data), temperature)
    assert "230,400 cells" in loaded.notes[0]
    rows, columns = loaded.predictors.rows[loaded.observed.known], loaded.predictors.columns[loaded.observed.known]
    assert len(set(zip(rows // 240, columns // 240))) == 4
    np.testing.assert_array_equal(
        loaded.observed.temperature[0][loaded.observed.known], data.observed.temperature[0, rows, columns]
    )
    assert total(train(loaded).model, one_conversion(400, 100))[0] == pytest.approx(1, abs=0.05)


def test_a_sampled_grid_keeps_its_detail_between_the_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_VALUES", 500_000)
    monkeypatch.setattr(sampling, "ENOUGH_BLOCKS", 4)
    monkeypatch.setattr(sampling, "TILE", 256)
    strength = 1 + 0.4 * field(np.random.default_rng(1), (480, 480), 14)
    data = landscape(size=480, response=lambda shares: strength * proportional(shares))
    temperature = write_raster(tmp_path / "t.tif", data.observed.temperature, pixel=1000)
    loaded = load_training_data(write_cover(tmp_path / "cover.tif", data), temperature)
    assert loaded.observed.known.sum() < 0.4 * strength.size
    model, places = train(loaded).model, np.mgrid[10:480:30, 10:480:30].reshape(2, -1)
    values, widths = np.transpose([total(model, one_conversion(*place)) for place in places.T])
    errors = values - strength[tuple(places)]
    assert errors.std() < 0.11
    assert np.mean(np.abs(errors) <= widths) > 0.85


def test_a_period_without_data_is_left_out_and_named(data, cover, tmp_path):
    values = [data.observed.temperature[0], np.nan * data.observed.temperature[0]]
    loaded = load_training_data(cover, write_raster(tmp_path / "t.tif", values, pixel=1000, names=["JJA", "DJF"]))
    assert loaded.observed.periods == ("JJA",)
    assert "DJF is left out" in loaded.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"transform": (LEFT + 1e6, 1000, 0, TOP, 0, -1000)}, "do not overlap.*4000000.*5000000"),
        ({"transform": (LEFT + 47_000, 1000, 0, TOP, 0, -1000)}, "Only 48 cells"),
        ({"pixel": 1000, "metadata": {"KIND": "mean"}}, "emperature change"),
    ],
)
def test_refusals_name_the_cause(data, cover, tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        load_training_data(cover, write_raster(tmp_path / "t.tif", data.observed.temperature, crs=CRS, **options))


def test_mild_absolute_temperatures_are_told_from_a_large_change(data, cover, tmp_path):
    absolute = landscape(size=(48, 48), two_dates=False).observed.temperature - 6
    with pytest.raises(UserError, match=r"holds absolute temperatures.*set UNITS"):
        load_training_data(cover, write_raster(tmp_path / "mean.tif", absolute, 1000))
    assert load_training_data(cover, tmp_path / "mean.tif", units="C").observed.known.all()
    assert load_training_data(
        cover, write_raster(tmp_path / "change.tif", data.observed.temperature + 9, 1000)
    ).observed.known.all()


def test_one_date_with_a_temperature_change_is_refused(data, tmp_path):
    cover = write_cover(tmp_path / "cover.tif", altered(data, change=None))
    with pytest.raises(UserError, match="easonal temperature"):
        load_training_data(
            cover, write_raster(tmp_path / "t.tif", data.observed.temperature, 1000, metadata={"KIND": "change"})
        )


@pytest.mark.parametrize("period", [11.4, 18.6])
def test_a_rhythm_in_a_map_full_of_detail_is_no_lattice(period, monkeypatch):
    """As reprojection leaves in Landsat scenes."""
    strength = 1 + 0.3 * np.cos(2 * np.pi * np.arange(200) / period)
    values = field(np.random.default_rng(0), (200, 200), 1.4) * np.outer(strength, strength)
    assert max(lattice.size for lattice in find_lattice(values)) <= 2
    monkeypatch.setattr(grids, "MOST_BETWEEN", np.inf)
    assert [lattice.size for lattice in find_lattice(values)] == pytest.approx([period] * 2, rel=0.05)
