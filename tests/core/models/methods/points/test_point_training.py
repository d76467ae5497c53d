from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import write_raster
from point_worlds import PIXEL, REACH, SIDE, loggers, long_rows, ride_rows, to_map, town, warmth, write_rows, write_town
from scipy.special import erf

from lc_temperature_plugin.core.climate.readings.options import PointOptions
from lc_temperature_plugin.core.cover.build import CoverOptions, MapInput
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.models.change import Change
from lc_temperature_plugin.core.models.file import load_model
from lc_temperature_plugin.core.models.methods.points.prior import Covariances
from lc_temperature_plugin.core.models.methods.points.response import PointResponse, half_distance
from lc_temperature_plugin.core.models.methods.points.stations import station_means
from lc_temperature_plugin.core.models.methods.points.training import train_points
from lc_temperature_plugin.core.models.response import half_width
from lc_temperature_plugin.core.progress import SILENT
from lc_temperature_plugin.core.rasters.grid import Window


@pytest.fixture
def train(tmp_path):
    source, legend = write_town(tmp_path)

    def trained(rows, time="time", covariates=(), **options):
        given = MapInput(source), write_rows(tmp_path / "t.csv", rows), tmp_path / "m.lctm"
        result = train_points(
            *given, PointOptions("temp", time, **options), None, covariates, CoverOptions(legend_file=legend)
        )
        return replace(result, model=load_model(tmp_path / "m.lctm"))

    return trained


def felled(model, period=0):
    """The °C in the middle of 9 × 9 cells of forest that are built on, and half the interval."""
    rows, columns = np.indices((9, 9)).reshape(2, -1) + 70
    change = Change.single(rows, columns, np.tile([0.0, 1, 0], (81, 1)), 1, 0, np.ones(81))
    estimate = model.effect(change, Window(74, 74, 1, 1), period)[:, 0, 0]
    return estimate[0], half_width(estimate)


def assert_planted(model, widest=0.8):
    effect, margin = felled(model)
    truth = 3 * erf(4.5 * model.grid.cell_size[0] / REACH / 2**0.5) ** 2
    assert abs(effect - truth) < min(margin, 0.3) and margin < widest


def test_a_model_of_format_2_gives_the_numbers_of_its_release():
    """Version 0.2.0 trained it on the simulated `loggers`, and gave these numbers."""
    model = load_model(Path(__file__).parents[2] / "fixtures" / "stations-format-2.lctm")
    assert model.responses[0].kind == "local" and felled(model) == pytest.approx((0.9532542, 0.3846733), rel=1e-5)


SOUND = {"slopes": np.array([[2, 0, 1], [0.5, 0, 0]]), "relative_error": np.array(0.1), "kernel": np.ones((2, 3, 3))}


def test_the_response_is_each_change_of_share_times_its_slope():
    response = PointResponse.from_arrays(SOUND, 3, None)
    change = Change.single(np.zeros(1, int), np.zeros(1, int), np.array([[0.0, 0, 1]]), 2, 0, np.array([0.5]))
    direct, spillover = response.cell_effects(change)
    assert not direct.any() and spillover[:, 0] == pytest.approx([0.5, 0.25, 0.05])
    assert response.cell_effects(change, False).spillover.tolist() == [[0.5]]
    assert response.contributions(change).spillover[:, 0].tolist() == [1, 0, -0.5]


@pytest.mark.parametrize(
    "damage",
    [
        {"slopes": np.zeros((2, 4))},
        {"slopes": np.zeros((3, 3))},
        {"slopes": np.full((2, 3), np.nan)},
        {"slopes": np.zeros((0, 3)), "kernel": np.zeros((0, 3, 3))},
        {"slopes": np.zeros((513, 3)), "kernel": np.zeros((513, 3, 3))},
        {"relative_error": np.zeros(2)},
        *({"kernel": np.ones(shape)} for shape in [(3, 3), (2, 4, 4), (2, 3, 5), (2, 1027, 1027)]),
    ],
)
def test_a_damaged_response_is_refused(damage):
    with pytest.raises(ValueError):
        PointResponse.from_arrays(SOUND | damage, 3, None)


def statuses(trained):
    return {row["station"]: row["status"] for row in trained.residuals if row["status"] != "used"}


def means(pixels, values):
    return [{"x": x, "y": y, "temp": value} for x, y, value in zip(*to_map(pixels), values)]


def test_one_mean_for_each_station_gives_the_effect_and_its_reach(train):
    pixels, own, _ = loggers()
    trained = train(means(pixels, 20 + own), "")
    assert_planted(trained.model)
    assert half_distance(trained.factors[0].weights[0], trained.fits["Mean"].places.reaches) == pytest.approx(
        1.177 * REACH, 0.2
    )
    assert (
        trained.model.scores.skill > 0.8 and trained.model.quantity == "air" and not trained.model.diagnostics.warnings
    )


@pytest.mark.parametrize("count", [8, 1500])
def test_the_smallest_and_a_pooled_network_without_any_noise(train, count):
    pixels = loggers(count, 1)[0]
    trained = train(means(pixels, 20 + warmth(town())[tuple(pixels.T)]), "")
    assert len(trained.residuals) == count and not statuses(trained)
    assert_planted(trained.model, 0.6 if count > 8 else 3)


def test_gaps_do_not_pass_for_land_cover(train):
    pixels, own, values = loggers()
    values[own > np.median(own), 30:] = np.nan  # warm places miss the warm days
    trained = train(long_rows(pixels, values))
    assert_planted(trained.model)
    measured = {row["station"]: row["measured"] for row in trained.residuals}
    assert np.std([measured[f"L{index}"] for index in range(len(own))] - own) < 0.04
    with pytest.raises(UserError, match="TIME_FIELD"):
        train([{key: row[key] for key in row if key != "time"} for row in long_rows(pixels, values)], "")
    with pytest.raises(UserError, match="DATE_FIELD"):
        train([row | {"time": row["time"][:10]} for row in long_rows(pixels, values)])


def test_parts_of_a_network_that_never_overlap_have_their_own_levels(train):
    pixels, own, values = loggers()
    values[own > np.median(own), :36] = values[own <= np.median(own), 36:] = np.nan
    assert_planted(train(long_rows(pixels, values)).model, 1.0)


def test_faulty_sensors_are_left_out_and_listed(train):
    pixels, _, values = loggers(hours=120)
    values[0, 20:] = values[0, 20]
    values[1] += np.random.default_rng(0).normal(0, 3, 120)
    values[2] += 2.5 * (-np.cos(2 * np.pi * (np.arange(120) - 1) / 24)).clip(0)
    values[3] += np.linspace(0, 3, 120)
    values[4] += 3
    values[5, 7], values[6, 40:60] = 45, values[6, 40]
    pixels[7] = -100
    trained = train(long_rows(pixels, values))
    assert statuses(trained) == {
        "L0": "stuck",
        "L1": "wild",
        "L2": "sun-heated",
        "L3": "drifting",
        "L4": "outlier",
        "L7": "off the map",
    }
    discarded = {row["station"]: row["discarded"] for row in trained.residuals}
    assert (discarded["L5"], discarded["L6"], discarded["L8"]) == (1, 20, 0)
    assert_planted(trained.model)


def test_a_cold_hollow_that_deepens_on_calm_nights_is_no_wild_sensor(train):
    pixels, own, _ = loggers()
    generator, own[0] = np.random.default_rng(0), -3.5
    values = 20 + own[:, None] * generator.uniform(0, 2, 72) + generator.normal(0, 0.15, (70, 72))
    assert statuses(train(long_rows(pixels, values))) in ({}, {"L0": "outlier"})


def test_day_and_night_are_periods_of_their_own(train):
    pixels, own, values = loggers()
    values -= own[:, None] * np.isin(np.arange(72) % 24, range(6, 22))
    model = train(long_rows(pixels, values), hours="night, day", time_zone="UTC+2").model
    assert model.periods == ("Night", "Day") and model.diagnostics.period_has_skill == [True, False]
    assert_planted(model)
    assert abs(felled(model, 1)[0]) < 0.05


def test_a_wandering_gps_and_unsynchronised_clocks_change_nothing(train):
    pixels, _, values = loggers(hours=48)
    generator, rows = np.random.default_rng(0), long_rows(pixels, values)
    for row in rows:
        row["x"] += generator.normal(0, 3)
        row["time"] = row["time"][:-2] + f"{int(row['logger'][1:]) % 3 * 20:02}"
    trained = train(rows, group_field="logger")
    assert len(trained.residuals) == 70
    assert_planted(trained.model)


def test_a_tables_own_times_count_although_no_field_is_named(train):
    pixels, own, values = loggers()
    values[own > np.median(own), :30] = values[own <= np.median(own), 42:] = np.nan  # equally many, in other weather
    trained = train(long_rows(pixels, values), "", group_field="logger")
    assert_planted(trained.model)
    assert "taken from: time" in trained.model.provenance["notes"][0]


def test_hours_find_the_tables_own_times(train):
    pixels, _, values = loggers()
    model = train(long_rows(pixels, values), "", hours="0-23").model
    assert_planted(model)
    assert model.periods == ("0-23 h",)


@pytest.mark.parametrize("title", ["id", "row"])
def test_a_wandering_gps_without_names_makes_no_more_stations(train, title):
    pixels, _, values = loggers(12)
    generator, rows = np.random.default_rng(0), long_rows(pixels, values)
    for number, row in enumerate(rows):
        row["x"], row["y"] = generator.normal((row["x"], row["y"]), 4)
        row["id"] = {"id": int(row.pop("logger")[1:]) + 100, "row": number}[title]
    trained = train(rows)
    names = {"id": map(str, range(100, 112)), "row": (f"#{number}" for number in range(1, 13))}[title]
    assert {row["station"] for row in trained.residuals} == set(names) and len(trained.residuals) == 12
    assert "only 12 places" in trained.model.diagnostics.sample_warnings[0]


@pytest.mark.parametrize("back", [False, True])
def test_rides_that_share_a_routes_name_are_told_apart_without_times(train, back):
    rows = ride_rows()
    rides = [[row | {"ride": number % 5} for row in rows if row["ride"] == f"R{number}"] for number in range(10)]
    for earlier, later in zip(rides, rides[5:]):
        if back:  # from where the first ended, on a warmer evening
            later.reverse()
        shift = earlier[-1]["temp"] + 2 - later[0]["temp"]
        later[:] = [row | {"temp": row["temp"] + shift} for row in later]
    model = train([row for ride in rides for row in ride], "", group_field="ride").model
    assert "rides: 10, routes: 5" in " ".join(model.provenance["notes"])
    assert_planted(model)


def test_a_car_that_reads_once_a_minute_is_a_ride(train):
    generator, field, rows = np.random.default_rng(0), warmth(town()), []
    for ride in range(8):
        pixels, start = generator.integers(20, 280, (40, 2)), np.datetime64(f"2024-07-1{ride}T21:00")
        values = field[tuple(pixels.T)] + generator.normal(20, 3) - np.linspace(0, 2, 40) + generator.normal(0, 0.1, 40)
        rows += [row | {"ride": ride, "time": str(start + step)} for step, row in enumerate(means(pixels, values))]
    model = train(rows, group_field="ride").model
    assert_planted(model)
    assert model.scores.skill > 0.8


def test_the_order_of_rows_and_the_unit_do_not_matter(train):
    rows = long_rows(*loggers(30, 12)[::2])
    other = [row | {"temp": row["temp"] * 1.8 + 32} for row in rows[::-1]]
    assert felled(train(other, units="F").model) == pytest.approx(felled(train(rows).model), abs=1e-3)


def test_a_covariate_takes_what_is_its_own(train, tmp_path):
    pixels, own, _ = loggers()
    height = 100 * np.sin(np.arange(SIDE) / 6) - 60 * warmth(town())  # the woods stand high
    rows = means(pixels, 20 + own - 0.01 * height[tuple(pixels.T)])
    assert_planted(train(rows, "", [write_raster(tmp_path / "height.tif", height.astype("f4"), PIXEL)]).model)


def test_without_an_effect_there_is_no_skill_and_the_interval_holds_zero(train):
    pixels, own, _ = loggers(scale=0)
    model = train(means(pixels, 20 + own), "").model
    effect, margin = felled(model)
    assert model.diagnostics.veto and abs(effect) < margin


def test_few_stations_give_a_warning_wide_intervals_and_new_sites(train):
    pixels, own, _ = loggers()
    few, many = (train(means(pixels[:count], 20 + own[:count]), "") for count in (14, 70))
    assert felled(few.model)[1] > 1.5 * felled(many.model)[1]
    assert "only 14 places" in few.model.diagnostics.sample_warnings[0]
    gains = [site.narrowing for site in few.sites]
    assert len(gains) == 10 and gains == sorted(gains) and gains[-1] > many.sites[-1].narrowing > 0
    with pytest.raises(UserError, match="Only 5 places"):
        train(means(pixels[:5], 20 + own[:5]), "")


@pytest.mark.parametrize(("time", "group"), [("time", "ride"), ("", "ride"), ("time", ""), ("", "")])
def test_a_traverse_loses_its_levels_and_drift_and_holds_out_whole_routes(train, time, group):
    trained = train(ride_rows(), time, group_field=group)
    assert_planted(trained.model)
    assert "rides: 10, routes: 5" in " ".join(trained.model.provenance["notes"])
    assert "lags" not in " ".join(trained.model.provenance["notes"])
    assert len({(round(row["y"]), row["fold"]) for row in trained.residuals}) == 5


def test_a_sensors_lag_is_found_and_does_not_widen_the_reach(train):
    rows = ride_rows()
    for earlier, row in zip(rows, rows[1:]):
        if earlier["ride"] == row["ride"]:
            row["temp"] += (earlier["temp"] - row["temp"]) * 8 / 9  # steps of 10 m, so a lag of 80 m
    model = train(rows, group_field="ride").model
    assert "lags by about 80 m" in " ".join(model.provenance["notes"])
    assert_planted(model)


def test_the_lag_of_a_slow_logger_on_a_car(train):
    rows = ride_rows()
    for earlier, row in zip(rows, rows[1:]):
        if earlier["ride"] == row["ride"]:
            row["temp"] += (earlier["temp"] - row["temp"]) * 64 / 65
    model = train(rows, group_field="ride").model
    assert "lags by about 640 m" in " ".join(model.provenance["notes"])
    assert_planted(model)


@pytest.mark.parametrize("readings", [25, -25])
def test_a_loggers_clock_that_is_off_the_gps(train, readings):
    rows = ride_rows()
    late = [
        row | {"temp": rows[at - readings]["temp"]}
        for at, row in enumerate(rows)
        if 0 <= at - readings < len(rows) and rows[at - readings]["ride"] == row["ride"]
    ]
    model = train(late, group_field="ride").model
    assert "about 251 m along the ride" in " ".join(model.provenance["notes"])
    assert_planted(model)


def test_riders_at_once_need_their_field(train):
    rows = ride_rows(5, 1)
    for at, row in enumerate(rows):
        row["time"] = str(np.datetime64("2024-07-01T22:00:00") + np.timedelta64(5 * (at % 520), "s"))
    with pytest.raises(UserError, match="GROUP_FIELD to the rider"):
        train(rows)


@pytest.mark.parametrize("missing", [np.s_[:240], np.s_[240:]])
def test_gaps_do_not_pass_for_land_cover_when_the_heat_island_varies(missing):
    _, own, values = loggers(hours=480)
    values += own[:, None] * np.repeat([0.5, -0.5], 240)
    values[own < np.median(own), missing] = np.nan
    found = station_means(values, np.ones(len(own), bool), np.arange(480) // 24)[0]
    assert found - found.mean() == pytest.approx(own - own.mean(), abs=0.08)


def test_without_gaps_the_means_are_plain():
    _, own, values = loggers()
    values += np.outer(own, np.random.default_rng(0).normal(0, 0.5, 72))
    assert station_means(values, np.ones(len(own), bool), np.arange(72) // 24)[0] == pytest.approx(values.mean(1))


def test_days_in_the_office_are_asked_about(train):
    pixels, _, values = loggers(30, 24 * 10)
    office = 22 + np.random.default_rng(0).normal(0, 0.05, values.shape).round(2)
    outdoors = train(long_rows(pixels, values))
    values[:, :58], values[:, -31:] = office[:, :58], office[:, -31:]
    with pytest.raises(UserError, match=r"indoors. Set FIRST_DAY .* 2024-07-04 leaves"):
        train(long_rows(pixels, values))
    with pytest.raises(UserError, match=r"indoors. Set LAST_DAY .* 2024-07-08 leaves"):
        train(long_rows(pixels, values), first_day="2024-07-04")
    trained = train(long_rows(pixels, values), first_day="2024-07-04", last_day="2024-07-08")
    assert felled(trained.model)[0] == pytest.approx(felled(outdoors.model)[0], abs=0.05)
    assert dict(trained.facts)["Days"] == "5, from 2024-07-04 to 2024-07-08"


def test_roles_and_not_names_rank_the_classes(tmp_path):
    (source, legend), (pixels, own, _) = write_town(tmp_path), loggers(10)
    given = MapInput(source), write_rows(tmp_path / "t.csv", means(pixels, 20 + own)), tmp_path / "m.lctm"

    def effect(**roles):
        return felled(
            train_points(*given, PointOptions("temp"), cover=CoverOptions(legend_file=legend, roles=roles)).model
        )

    plain = effect()
    Path(legend).write_text("code,name\n1,Waterside\n2,Mets 2\n3,Parking\n")
    with pytest.raises(UserError, match=r"Waterside; Mets.*ROLES"):
        effect()
    assert effect(**{"Waterside": "built", "Mets 2": "trees", "Parking": "green"}) == plain


@pytest.mark.parametrize(
    ("lacking", "left_out"),
    [(range(8, 20), 35), ([*range(20, 24), *range(8)], 35), ([hour for hour in range(24) if hour % 3], 0), ([3, 4], 0)],
)
def test_stations_that_miss_the_day_or_the_night_do_not_bend_the_effect(train, lacking, left_out):
    pixels, own, values = loggers(hours=240)
    hours = np.arange(240) % 24
    values += np.outer(own, 0.7 * np.cos(2 * np.pi * (hours - 3) / 24))
    values[np.ix_(np.arange(70) % 2 == 0, np.isin(hours, lacking))] = np.nan
    trained = train(long_rows(pixels, values))
    assert list(statuses(trained).values()) == ["other hours"] * left_out
    assert_planted(trained.model, widest=1)


def test_stations_may_miss_the_night_if_its_contrasts_are_the_days(train):
    pixels, own, values = loggers(hours=240)
    values[np.ix_(own > np.median(own), np.arange(240) % 24 < 10)] = np.nan
    trained = train(long_rows(pixels, values))
    assert not statuses(trained)
    assert_planted(trained.model)


@pytest.mark.parametrize(("whole_days", "left_out"), [(3, 3), (14, 56)])
def test_a_few_stations_with_nights_are_not_mixed_with_a_daytime_network(train, whole_days, left_out):
    pixels, own, values = loggers(hours=240)
    hours = np.arange(240) % 24
    values += np.outer(own, 0.7 * np.cos(2 * np.pi * (hours - 3) / 24))
    values[whole_days:, (hours < 8) | (hours >= 20)] = np.nan
    assert list(statuses(train(long_rows(pixels, values))).values()) == ["other hours"] * left_out


def test_a_crowds_snapshot_is_no_ride(train):
    pixels, own, _ = loggers(400)
    minutes = np.random.default_rng(0).integers(0, 45, 400)
    rows = [row | {"time": f"2024-07-01 23:{at:02}"} for row, at in zip(means(pixels, 20 + own), minutes)]
    assert_planted(train(rows).model)


def test_a_coarse_map_gets_fine_cells(tmp_path):
    pixels, own, _ = loggers()
    source, rows = write_raster(tmp_path / "map.tif", town()[::15, ::15], 300), means(pixels, 20 + own)
    given = MapInput(source), write_rows(tmp_path / "t.csv", rows), tmp_path / "m.lctm", PointOptions("temp")
    model = train_points(*given).model
    assert model.grid.cell_size == pytest.approx((30, 30), 0.01) and model.grid.height == 200
    assert "pixels of 300 m" in " ".join(model.provenance["notes"])


def test_a_stuck_ride_is_listed(train):
    rows = [row | {"temp": 21.5} if row["ride"] == "R3" else row for row in ride_rows(2, 2)]
    trained = train(rows, group_field="ride")
    assert statuses(trained) == {"R3": "stuck"}
    assert trained.model.scores.cells.all()


def test_leaving_out_a_fold_equals_fitting_without_it(train):
    pixels, own, _ = loggers(30)
    fit = train(means(pixels, 20 + own), "").fits["Mean"]
    covariances, held = Covariances(fit.places, np.zeros(30, bool)), fit.folds == 0
    setting, equations = next(iter(covariances.likely(None, SILENT).items()))
    noise, factor = covariances.noise(setting, equations, fit.folds), covariances._factor(setting)
    covariance, columns = factor @ factor.T, fit.places.columns
    rest = covariance[np.ix_(~held, ~held)]
    weighted, found = np.linalg.solve(rest, columns[~held]), noise.without(0, held, held.sum())
    assert found.gram == pytest.approx(columns[~held].T @ weighted, abs=1e-6)
    assert found.log_determinant == pytest.approx(np.linalg.slogdet(rest)[1])
    assert noise.held_out[held] == pytest.approx(columns[held] - covariance[np.ix_(held, ~held)] @ weighted, abs=1e-6)
