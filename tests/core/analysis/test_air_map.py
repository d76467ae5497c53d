"""The map of the air and its counts of days, in a simulated town whose every place and night is known."""

import zipfile

import numpy as np
import pytest
from helpers import CRS, LEFT, TOP, box, read_raster, write_polygons, write_raster
from point_worlds import PIXEL, SIDE, loggers, long_rows, town, warmth, write_rows, write_town

from lc_temperature_plugin import api
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.models.air import DAYS, NIGHTS
from lc_temperature_plugin.core.models.file import load_model
from lc_temperature_plugin.core.models.methods.points.days import Diary, with_hottest
from lc_temperature_plugin.core.text import rounded_count

COUNT = 60  # nights
LEVELS = np.random.default_rng(3).normal(18, 2.5, COUNT)
INTENSITIES = 1 + (LEVELS - LEVELS.mean()) / 8  # warm nights are calm ones
SLOPE = 0.002 * np.arange(SIDE)[:, None]


def nights(anomaly):
    return (LEVELS + INTENSITIES * np.asarray(anomaly)[..., None] >= 20).sum(-1)


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    folder, (pixels, own, _) = tmp_path_factory.mktemp("campaign"), loggers(60, 1)
    minima = LEVELS + INTENSITIES * own[:, None] + np.random.default_rng(4).normal(0, 0.15, (len(own), COUNT))
    minima[np.ix_(own > np.median(own), LEVELS.argsort()[-20::2])] = np.nan  # warm places miss warm nights
    rows = [
        row | {"time": str(np.datetime64("2024-06-01") + np.timedelta64(day, "D")), "temp": round(value, 2)}
        for row, values in zip(long_rows(pixels, np.ones((len(own), 1))), minima)
        for day, value in enumerate(values.tolist())
        if value == value
    ]
    land, legend = write_town(folder)
    given = {"time_field": "time", "group_field": "logger", "legend_file": legend, "cell_size": 2 * PIXEL}
    readings, model = write_rows(folder / "minima.csv", rows), folder / "model.lctm"
    api.train_points(land, readings, model, "temp", quantity="daily minimum air", hottest=True, **given)
    return model, land


def in_cells(values):
    return values.reshape(SIDE // 2, 2, SIDE // 2, 2).mean((1, 3))


def test_the_map_finds_each_places_mean_and_nights_within_its_range(campaign, tmp_path):
    (whole, _) = api.heat_today(*campaign, tmp_path / "added.tif", air=tmp_path / "air.tif")
    air, lower, upper, count, fewest, most = read_raster(tmp_path / "air.tif").values
    anomaly, known = in_cells(warmth(town()) + SLOPE), np.isfinite(air)
    truth, true_nights = LEVELS.mean() + anomaly, nights(anomaly)
    assert known.mean() > 0.9 and np.sqrt(np.mean((air - truth)[known] ** 2)) < 0.2 * truth.std()
    assert ((lower <= truth) & (truth <= upper))[known].mean() > 0.93 and np.nanmedian(upper - air) < 0.5
    assert np.abs(count - true_nights)[known].mean() < 1 and true_nights.std() > 4
    assert ((fewest <= true_nights) & (true_nights <= most))[known].mean() > 0.93
    assert whole[NIGHTS] == pytest.approx(true_nights[known].mean(), abs=0.5) and DAYS not in whole
    fewest, after, most = (whole[f"{NIGHTS}_after{end}"] for end in ("_site_lower", "", "_site_upper"))
    assert fewest < after < most < whole[NIGHTS] and whole["measure_from"] == "Built-up"


def test_the_hottest_nights_have_an_effect_of_their_own(campaign):
    model, hot = load_model(campaign[0]), LEVELS.argsort()[-COUNT // 5 :]
    usual, hottest = (each.slopes[0, 0] - each.slopes[0, 1] for each in model.responses)
    assert model.periods == ("Mean", "Hottest") and hottest / usual == pytest.approx(INTENSITIES[hot].mean(), 0.08)


def test_the_hottest_period_counts_all_the_nights_too(campaign, tmp_path):
    usual, hottest = (api.heat_today(*campaign, tmp_path / "added.tif", period=name)[0] for name in ("Mean", "Hottest"))
    assert hottest[NIGHTS] == pytest.approx(usual[NIGHTS], abs=0.7) and usual[NIGHTS] > COUNT / 5 + 2


def test_a_scenario_changes_the_residents_nights(campaign, tmp_path):
    people = write_raster(tmp_path / "people.tif", (town() == 1).astype("f4"), PIXEL)
    plan = write_polygons(tmp_path / "plan.gpkg", [(box(LEFT, TOP - SIDE * PIXEL, LEFT + SIDE * PIXEL, TOP), {})], CRS)
    given = {"to_class": "Forest", "from_class": "Built-up", "percent": 40, "report": tmp_path / "report.html"}
    *_, whole = api.exposure(*campaign, plan, people, **given)
    today = warmth(town()) + SLOPE
    after = today + 0.4 * (warmth(np.where(town() == 1, 2, town())) - warmth(town()))
    before, after = (nights(each)[town() == 1].mean() for each in (today, after))
    assert whole[f"{NIGHTS}_before"] == pytest.approx(before, abs=1) and before - after > 4
    assert whole[f"{NIGHTS}_after_site_lower"] < after < whole[f"{NIGHTS}_after_site_upper"] < whole[f"{NIGHTS}_before"]
    assert "Tropical nights for the average resident" in (tmp_path / "report.html").read_text("utf-8")
    assert api.exposure(*campaign, plan, people, night_limit=0, to_class="Forest", percent=1)[-1][
        f"{NIGHTS}_after"
    ] == pytest.approx(COUNT)


def test_the_people_above_a_limit_are_quoted_with_their_range(campaign, tmp_path):
    people, report = write_raster(tmp_path / "people.tif", (town() == 1).astype("f4"), PIXEL), tmp_path / "report.html"
    *_, whole = api.heat_today(*campaign, tmp_path / "added.tif", report=report, population=people, limit=19.5)
    above, fewest, most = (rounded_count(whole[f"people_above{end}"]) for end in ("", "_lower", "_upper"))
    assert f"{above} ({fewest} to {most}) live where the mean daily minimum air" in report.read_text("utf-8")


def test_a_damaged_campaign_is_refused(campaign, tmp_path):
    with zipfile.ZipFile(campaign[0]) as sound, zipfile.ZipFile(tmp_path / "damaged.lctm", "w") as damaged:
        for name in sound.namelist():
            damaged.writestr(name, bytes(len(sound.read(name))) if name == "campaign0/frame" else sound.read(name))
    with pytest.raises(UserError, match="damaged"):
        load_model(tmp_path / "damaged.lctm")


@pytest.mark.parametrize("step", [1, 3])
def test_a_night_is_not_cut_at_midnight(step):
    times = np.arange(12, 12 + 24 * 10, step)  # from noon to noon
    night, hours = (times - 12) // 24, times % 24
    table = (20 + night - 5 * np.cos(2 * np.pi * (hours - 3) / 24))[None] + np.arange(6)[:, None]
    diary, dark = Diary(table, hours, times // 24), (hours >= 21) | (hours < 7)
    lowest = 15 + np.arange(10) + np.arange(6)[:, None]
    assert list(found := diary.extremes("21-6 h", dark)) == [NIGHTS] and found[NIGHTS] == pytest.approx(lowest)
    later = diary._replace(table=table - 2 * (hours == 6))  # the night is coldest after the period
    assert later.extremes("21-3 h", (hours >= 21) | (hours < 4))[NIGHTS] == pytest.approx(lowest + 3 - 5 / 2**0.5)
    # The whole day's mean hides that trees cool the day and warm the night. A summer's day begins before six.
    assert not diary.extremes("Mean", hours >= 0)
    assert list(diary.extremes("JJA Day", (hours >= 5) & (hours < 21))) == [DAYS]
    assert not diary.extremes("JJA Night", ~dark)  # on a distant clock
    periods, _ = with_hottest({"Night": dark, "Day": ~dark}, diary)
    assert (periods["Night hottest"] == dark & (night >= 8)).all() and "Day hottest" in periods


@pytest.mark.parametrize("quantity", ["daily maximum air", "air"])
def test_maxima_and_means_are_no_temperatures_for_a_model_of_minima(campaign, tmp_path, quantity):
    place, tags = (LEFT, PIXEL, 0, TOP, 0, -PIXEL), {"QUANTITY": quantity, "units": "degC"}
    maxima = write_raster(tmp_path / "t.tif", 27 + town() / 9, crs=CRS, transform=place, metadata=tags)
    with pytest.raises(UserError, match=f"holds {quantity} .* of daily minimum"):
        api.heat_today(*campaign, tmp_path / "added.tif", maxima)


def test_hourly_readings_are_no_daily_minima(tmp_path):
    (pixels, _, values), (land, legend) = loggers(30, 48), write_town(tmp_path)
    rows = [{"min" if key == "temp" else key: cell for key, cell in row.items()} for row in long_rows(pixels, values)]
    given = land, write_rows(tmp_path / "hours.csv", rows), tmp_path / "model.lctm", "min"
    options = {"time_field": "time", "group_field": "logger", "legend_file": legend, "cell_size": 2 * PIXEL}
    with pytest.raises(UserError, match="several a day"):
        api.train_points(*given, quantity="daily minimum air", **options)
    api.train_points(*given, **options)
    assert load_model(given[2]).quantity == "air"
