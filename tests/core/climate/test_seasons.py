import shutil
import tracemalloc

import numpy as np
import pytest
from climate_files import (
    MONTH_DAYS,
    MONTH_STARTS,
    PATTERN,
    SEASON_MONTHS,
    YEAR_OF_MAPS,
    assert_clean_year,
    assert_close,
    days_of,
    seasonal,
    seasons_of,
    write_series,
)
from helpers import LEFT, TOP, read_raster, write_raster

from lc_temperature_plugin.core.climate import screening
from lc_temperature_plugin.core.climate.periods import parse_months
from lc_temperature_plugin.core.climate.seasons import Selection, seasonal_temperature, temperature_change
from lc_temperature_plugin.core.errors import Cancelled, UserError
from lc_temperature_plugin.core.progress import Progress


def on_days(path, days, values, year=2001, **more):
    return write_series(path, values, time=(["time"], days, {"units": f"days since {year}-01-01"}), **more)


def some_months(path, months, year=2001, add=0, **more):
    picks = np.array(months) - 1
    return on_days(path, MONTH_STARTS[picks] + 14, YEAR_OF_MAPS[picks] + add, year, **more)


def change(folder, before, after, years=("", ""), months=""):
    output = folder / "change.tif"
    temperature_change(Selection([before], years[0]), Selection([after], years[1]), output, months)
    return read_raster(output)


def test_a_complete_daily_series_gives_the_plain_means(tmp_path):
    days = days_of(2003, 2005)
    values = np.random.default_rng(0).normal(10, 8, (len(days), 3, 4))
    result = seasonal(tmp_path, on_days(tmp_path / "a.nc", np.arange(len(days)), values, 2003), years="2003-2004")
    for name, months in SEASON_MONTHS.items():
        assert_close(result.bands[name], values[[day.month in months and day.year < 2005 for day in days]].mean(0))
    assert result.metadata["YEARS"] == "2003-2004"


def test_cloudy_winters_do_not_warm_the_year(tmp_path):
    values = np.repeat(YEAR_OF_MAPS, MONTH_DAYS, 0)
    values[:59][np.arange(59) % 10 > 0] = np.nan
    assert_clean_year(seasonal(tmp_path, on_days(tmp_path / "a.nc", np.arange(365), values)))


@pytest.mark.parametrize(
    ("months", "names"),
    [
        ([6, 7, 8, 9], ["JJA", "Sep"]),
        (range(1, 12), ["MAM", "JJA", "SON", "Jan-Feb"]),
        ([3, 4, 5, 6, 8], ["MAM", "Jun+Aug"]),
        ([1, 3, 4, 5, 6, 8], ["MAM", "Jan", "Jun+Aug"]),
        ([7], ["Jul"]),
        ([1, 7, 8], ["Jan+Jul-Aug"]),
    ],
)
def test_an_incomplete_season_is_named_for_its_months(tmp_path, months, names):
    result = seasonal(tmp_path, some_months(tmp_path / "a.nc", months))
    assert result.names == names and "left out" not in result.warnings
    for name in names:
        picks = np.array(parse_months(name)) - 1
        assert_close(result.bands[name], np.average(YEAR_OF_MAPS[picks], 0, MONTH_DAYS[picks]))


def test_a_change_keeps_a_summer_that_one_side_has_without_july(tmp_path):
    before, after = (
        some_months(tmp_path / "a.nc", range(3, 9)),
        some_months(tmp_path / "b.nc", [3, 4, 5, 6, 8], 2011, 2),
    )
    result = change(tmp_path, before, after)
    assert result.names == ["MAM", "Jun+Aug"]
    assert (result.metadata["BEFORE_YEARS"], result.metadata["AFTER_YEARS"]) == ("2001", "2011")
    assert_close(result.values, 2)


def test_a_month_of_empty_maps_is_a_missing_month(tmp_path):
    values = YEAR_OF_MAPS.copy()
    values[0] = np.nan
    result = seasonal(tmp_path, write_series(tmp_path / "a.nc", values))
    assert result.names == ["MAM", "JJA", "SON", "Feb+Dec"] and "Jan left out" in result.warnings
    assert_close(result.values[:3], seasons_of()[2:])


def test_a_season_of_ones_own(tmp_path):
    result = seasonal(tmp_path, write_series(tmp_path / "a.nc"), months="11-2")
    assert_close(result.bands["Nov-Feb"], np.average(YEAR_OF_MAPS[[10, 11, 0, 1]], 0, [30, 31, 31, 28]))
    assert len(result.names) == 1


def test_a_season_is_named_for_those_of_its_months_that_have_maps(tmp_path):
    result = seasonal(tmp_path, some_months(tmp_path / "a.nc", [4, 7, 8, 9]), months="6-9")
    assert result.names == ["Jul-Sep"] and "MONTHS includes Jun," in result.warnings
    assert_close(result.values, np.average(YEAR_OF_MAPS[6:9], 0, MONTH_DAYS[6:9]))
    result = change(tmp_path, tmp_path / "a.nc", some_months(tmp_path / "b.nc", [4, 6, 7, 8], 2011, 2), months="6-9")
    assert result.names == ["Jul-Aug"]
    assert_close(result.values, 2)


@pytest.mark.parametrize("months", ["", "5", "9-11"])
def test_the_months_that_a_refusal_advises_compare_may_with_june(tmp_path, months):
    sides = Selection([some_months(tmp_path / "a.nc", [5])]), Selection([some_months(tmp_path / "b.nc", [6], 2011)])
    with pytest.raises(UserError, match="BEFORE has maps of May; AFTER has maps of Jun") as refusal:
        temperature_change(*sides, tmp_path / "change.tif", months)
    advised, warnings = str(refusal.value).rpartition("set MONTHS to ")[2].rstrip("."), []
    names = temperature_change(*sides, tmp_path / "change.tif", advised, progress=Progress(warn=warnings.append))
    assert names == ("May-Jun",) and "BEFORE is of May and AFTER of Jun" in warnings[0]
    assert_close(read_raster(tmp_path / "change.tif").values, 5)


def test_months_of_a_longer_mean_or_of_an_undated_map(tmp_path):
    summer = write_raster(tmp_path / "t_JJA_2019.tif", PATTERN + 20)
    assert seasonal(tmp_path, summer, months="5-9").names == ["JJA"]
    with pytest.raises(UserError, match="set MONTHS to JJA"):
        seasonal(tmp_path, summer, months="7")
    with pytest.raises(UserError, match="date in its file's name"):
        seasonal(tmp_path, write_raster(tmp_path / "t.tif", PATTERN + 20), months="7")


def test_years_that_the_files_lack(tmp_path):
    path = write_series(tmp_path / "a.nc")
    assert "2002-2003" in seasonal(tmp_path, path, years="2001-2003").warnings
    with pytest.raises(UserError, match="YEARS asks for 1990, but the files cover 2001"):
        seasonal(tmp_path, path, years="1990")
    with pytest.raises(UserError, match="without a date"):
        seasonal(tmp_path, write_raster(tmp_path / "july.tif", PATTERN), years="2001")


def test_seasonal_and_yearly_means_cover_all_their_months(tmp_path):
    def bounded(name, edges, values):
        bounds = ["time", "nv"], np.column_stack([edges[:-1], edges[1:]]), {}
        return on_days(tmp_path / name, edges[1:], values, time_bnds=bounds)

    assert_clean_year(seasonal(tmp_path, bounded("seasons.nc", [-31, 59, 151, 243, 334], seasons_of()[1:])))
    # Calendar years start and end with a part of a winter, which must not displace the whole ones.
    parts = [PATTERN + 30, *seasons_of()[[2, 3, 4, 1, 2, 3, 4]], PATTERN - 30]
    assert_clean_year(seasonal(tmp_path, bounded("parts.nc", [0, 59, 151, 243, 334, 424, 516, 608, 699, 730], parts)))
    bounds = ["time", "nv"], [[0, 730], [59, 516], [151, 608], [243, 699]], {}
    assert_clean_year(seasonal(tmp_path, on_days(tmp_path / "a.nc", [0] * 4, seasons_of()[1:], time_bnds=bounds)))
    result = seasonal(tmp_path, bounded("years.nc", [0, 365, 730], [PATTERN, PATTERN + 2]))
    assert result.names == ["Year"]
    assert_close(result.values, PATTERN + 1)


def test_steps_that_files_repeat_count_once(tmp_path):
    values = PATTERN + np.arange(20)[:, None, None]
    files = [on_days(tmp_path / f"{n}.nc", np.arange(20)[part], values[part]) for n, part in enumerate(np.s_[:15, :20])]
    result = seasonal(tmp_path, *files, files[0])
    assert_close(result.values, values.mean(0))
    assert "15 time steps" in result.warnings


def test_hourly_and_monthly_files_count_by_the_time_they_cover(tmp_path):
    hourly = on_days(
        tmp_path / "a.nc", np.arange(31 * 24) / 24, np.broadcast_to(YEAR_OF_MAPS[0] + 4, (744, 3, 4)), 2002
    )
    result = seasonal(tmp_path, hourly, write_series(tmp_path / "b.nc"), months="1")
    assert_close(result.values, YEAR_OF_MAPS[0] + 2, 0.15)


def test_different_quantities_are_never_mixed(tmp_path):
    highs, lows = (
        write_series(tmp_path / "a.nc", name="tasmax"),
        some_months(tmp_path / "b.nc", [1], 2002, name="tasmin"),
    )
    with pytest.raises(UserError, match=r"daily maximum air .* daily minimum air"):
        seasonal(tmp_path, highs, lows)
    with pytest.raises(UserError, match=r"daily maximum air .* daily minimum air"):
        change(tmp_path, highs, lows)
    with pytest.raises(UserError, match="different variables"):
        seasonal(tmp_path, highs, write_series(tmp_path / "c.nc", name="d2m"))


def test_change_between_years_of_one_file(tmp_path):
    warming = np.arange(12)[:, None, None] / 10 + PATTERN
    days = np.append(MONTH_STARTS[:-1], MONTH_STARTS[:-1] + 365)
    path = on_days(tmp_path / "a.nc", days, np.concatenate([YEAR_OF_MAPS, YEAR_OF_MAPS + warming]))
    result = change(tmp_path, path, path, ("2001", "2002"))
    assert_close(result.values, seasons_of(warming))
    assert (result.metadata["KIND"], result.metadata["AFTER_YEARS"]) == ("change", "2002")
    with pytest.raises(UserError, match="BEFORE_YEARS and AFTER_YEARS"):
        change(tmp_path, path, path)
    with pytest.raises(UserError, match="already a temperature change"):
        seasonal(tmp_path, tmp_path / "change.tif")


def test_change_compares_the_same_months_in_any_units(tmp_path):
    before = some_months(tmp_path / "a.nc", [4, 6, 7])
    after = some_months(tmp_path / "b.nc", [6, 7, 10], 2011, 273.15 + 1, tags={"units": "K"})
    result = change(tmp_path, before, after)
    assert result.names == ["Jun-Jul"]
    assert_close(result.values, 1)
    with pytest.raises(UserError, match=r"BEFORE has maps of Apr\+Jun-Jul; AFTER has maps of Aug"):
        change(tmp_path, before, some_months(tmp_path / "c.nc", [8], 2011))


def test_change_between_prepared_layers_and_between_undated_maps(tmp_path):
    seasonal(tmp_path, write_series(tmp_path / "a.nc"))
    prepared = shutil.copy(tmp_path / "result.tif", tmp_path / "prepared_in_may.tif")
    result = change(tmp_path, prepared, write_series(tmp_path / "b.nc", YEAR_OF_MAPS + 2))
    assert result.names == list(SEASON_MONTHS)
    assert_close(result.values, 2)
    maps = [write_raster(tmp_path / name, PATTERN + add) for name, add in (("t1.tif", 20), ("t2.tif", 21))]
    result = change(tmp_path, *maps)
    assert (result.names, result.metadata["QUANTITY"]) == (["Mean"], "unspecified")
    assert_close(result.values, 1)


def test_change_lies_on_the_coarser_grid_where_both_have_data(tmp_path):
    fine = write_raster(tmp_path / "a.tif", 10 + np.kron(PATTERN, [[0, 2], [2, 0]]), pixel=50)
    coarse = write_raster(tmp_path / "b.tif", np.full((3, 4), 15.0), transform=(LEFT + 100, 100, 0, TOP, 0, -100))
    result = change(tmp_path, fine, coarse)
    assert result.transform == (LEFT + 100, 100, 0, TOP, 0, -100)
    assert_close(result.values, 5 - PATTERN[:, 1:])
    with pytest.raises(UserError, match=r"BEFORE covers x 4000000 .* AFTER covers x 0"):
        change(tmp_path, fine, write_raster(tmp_path / "c.tif", PATTERN, transform=(0, 100, 0, 0, 0, -100)))


def test_far_apart_files_are_refused_before_anything_is_allocated(tmp_path):
    files = [write_raster(tmp_path / f"{n}.tif", PATTERN, transform=(n, 10, 0, n, 0, -10)) for n in (2e6, 5e6)]
    with pytest.raises(UserError, match="limit"):
        seasonal(tmp_path, *files)


@pytest.mark.parametrize("chunks", [None, (1, 7, 9), (40, 4, 5), (365, 20, 36)])
def test_blocks_and_batches_do_not_change_the_result(tmp_path, monkeypatch, chunks):
    generator = np.random.default_rng(1)
    complete = (generator.normal(285, 5, (365, 1, 1)) + generator.normal(0, 5, (20, 36))).astype("f4")
    complete[:, :3] = np.nan
    values = complete.copy()
    values[generator.random(values.shape) < np.linspace(-0.5, 0.1, 36)] = np.nan
    grid = {"lat": (["lat"], np.arange(20.0), {}), "lon": (["lon"], np.arange(0.0, 360, 10), {})}
    path = on_days(tmp_path / "a.nc", np.arange(365), values, tags={"units": "K"}, chunks=chunks, **grid)
    months = np.array([part.mean(0) for part in np.split(complete, MONTH_STARTS[1:-1])])
    monkeypatch.setattr(screening, "BLOCK_CELLS", 130)
    monkeypatch.setattr(screening, "BATCH_VALUES", 2000)
    assert_close(seasonal(tmp_path, path).values, np.roll(seasons_of(months)[:, ::-1], 18, 2) - 273.15)


def test_memory_follows_the_block_and_not_the_series(tmp_path, monkeypatch):
    grid = {"lat": (["lat"], np.arange(200) / 10, {}), "lon": (["lon"], np.arange(200) / 10, {})}
    values = np.full((365, 200, 200), 20, "f4")
    path = on_days(tmp_path / "a.nc", np.arange(365), values, **grid)
    monkeypatch.setattr(screening, "BLOCK_CELLS", 10_000)
    monkeypatch.setattr(screening, "BATCH_VALUES", 100_000)
    tracemalloc.start()
    seasonal_temperature(Selection([path]), tmp_path / "out.tif")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 6


def test_a_cancelled_run_leaves_nothing_and_no_input_is_replaced(tmp_path):
    path, reports = (
        write_raster(tmp_path / "t_2001.tif", YEAR_OF_MAPS, names=[f"2001-{n:02}" for n in range(1, 13)]),
        [],
    )
    with pytest.raises(Cancelled):
        progress = Progress(reports.append, lambda: len(reports) > 1)
        seasonal_temperature(Selection([path]), tmp_path / "out.tif", progress=progress)
    with pytest.raises(UserError, match="also an input"):
        seasonal_temperature(Selection([path]), path)
    assert [file.name for file in tmp_path.iterdir()] == ["t_2001.tif"]
