"""Finished projects in a simulated town, whose true changes are known."""

import html
import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from finished_worlds import CROPS, CRS, FOREST, URBAN, WATER, Town
from helpers import box, read_rows, write_polygons, write_raster
from known_model import known_model, listening
from scipy import ndimage

from lc_temperature_plugin import api
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.evaluation import measure
from lc_temperature_plugin.core.evaluation.projects import works_of
from lc_temperature_plugin.core.models import file
from lc_temperature_plugin.core.reports import evaluation


def text_of(report):
    return html.unescape(re.sub(r"<[^>]*>", " ", Path(report).read_text("utf-8").partition("</style>")[2]))


def evaluate(folder, outlines, scenes, **options):
    """`outlines` are WKT, alone or with their fields."""
    folder = Path(folder)
    features = [each if isinstance(each, tuple) else (each, {}) for each in outlines]
    sites = write_polygons(folder / f"sites{len(list(folder.iterdir()))}.gpkg", features, CRS)
    return api.evaluate(folder / "measured.gpkg", sites, inputs=scenes, **options)


def column(rows, name):
    return np.array([row[name] for row in rows], float)


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    folder, world = tmp_path_factory.mktemp("town"), Town(seed=1)
    sites = {
        "park": world.build(30, 30, 12, 12, -3, cover=(URBAN, FOREST)),
        "estate": world.build(30, 140, 10, 16, 2, cover=(CROPS, URBAN)),
        "pocket": world.build(100, 100, 2, 2, -3),
        "drifting": world.build(150, 40, 10, 10, lambda year: 0.3 * (year - 2000)),
        "growing": world.build(150, 150, 10, 10, lambda year: -0.6 * max(year - 2006, 0)),
        "pond": world.build(90, 30, 10, 10, -4, cover=(CROPS, WATER)),
    }
    scenes = world.write_scenes(folder, cloudy=0.25)
    truth = dict(zip(sites, np.mean([world.truth(year) for year in range(2007, 2014)], 0)))
    return SimpleNamespace(world=world, sites=sites, scenes=scenes, maps=world.write_maps(folder), truth=truth)


@pytest.fixture(scope="module")
def found(town, tmp_path_factory):
    folder = tmp_path_factory.mktemp("found")
    features = [(wkt, {"name": f"{name} <b>$x$"}) for name, wkt in town.sites.items()]
    features += [(box(0, 0, 10, 10), {"name": "far"}), (None, {"name": "empty"})]
    rows = evaluate(folder, features, town.scenes, start_year=2006, report=folder / "report.html")
    named = dict(zip([*town.sites, "far", "empty"], rows))
    return SimpleNamespace(
        rows=named, results=rows.results, report=folder / "report.html", layer=folder / "measured.gpkg"
    )


@pytest.mark.parametrize("name", ["park", "estate", "growing", "pond"])
def test_a_change_is_measured_through_unmarked_clouds(town, found, name):
    row = found.rows[name]
    assert row["lower"] < town.truth[name] < row["upper"] < row["lower"] + 1.5
    assert row["note"] == "" and row["predicted"] is None and row["drift"] is None


def test_a_site_smaller_than_the_footprint_says_so(found):
    assert "Too small for the sensor" in found.rows["pocket"]["note"]
    assert found.rows["pocket"]["seen"] == pytest.approx(0.16, abs=0.02)
    assert found.rows["park"]["area_km2"] == pytest.approx(0.36**2, rel=0.01)


def test_a_drift_before_the_works_is_told_and_is_no_clear_change(found):
    row = found.rows["drifting"]
    assert "already drifting" in row["note"] and row["drift"] == pytest.approx(3 * row["seen"], abs=0.7)
    assert row["dt"] > 1 and row["lower"] < row["dt"] - 1.2


def test_sites_off_the_scenes_keep_their_rows(found):
    stored = read_rows(found.layer)
    assert [row["name"] for row in stored][-2:] == ["far", "empty"] and stored[0]["dt"] == found.rows["park"]["dt"]
    assert all(row["dt"] is None and "outside the scenes" in row["note"] for row in stored[-2:])


def test_the_report_opens_with_one_sentence_and_plots_every_site(found):
    page, text = found.report.read_text("utf-8"), text_of(found.report)
    assert found.results["CONCLUSION"].startswith(re.search(r'class="headline">([^<]*)', page)[1])
    assert "of the 6 sites had clearly cooled, and " in text
    assert page.count("<img") == 2 + 6 and page.count("<svg") == 6 and "<b>" not in page and "park <b>$x$" in text
    assert "The data is simulated" in text and "Unmarked clouds left out" in text and "emissivity" not in text


def test_intervals_hold_although_unchanged_land_drifts(tmp_path):
    world = Town(300, range(2000, 2012), 2, seed=2, drift=0.2, noise=0.2)
    places = [(row, column) for row in range(15, 290, 40) for column in range(15, 290, 40)]
    outlines = [world.build(*place, 4 + number % 7, 7, -2 * (number % 2)) for number, place in enumerate(places)]
    rows = evaluate(tmp_path, outlines, world.write_scenes(tmp_path), start_year=2006)
    dt, lower, upper = (column(rows, name) - world.truth() for name in ("dt", "lower", "upper"))
    assert np.mean((lower < 0) & (upper > 0)) > 0.87 and np.mean(upper - lower) / 2 < 3 * dt.std() < 1
    mean = np.average(world.truth(), weights=column(rows, "area_km2"))
    assert rows.results["MEAN_LOWER"] < mean < rows.results["MEAN_UPPER"] < rows.results["MEAN_LOWER"] + 0.5


def test_the_course_by_years_since_the_works_shows_trees_growing_in(tmp_path, monkeypatch):
    world, drawn, draw = Town(140, range(2000, 2011), 2, seed=5, noise=0.2), {}, evaluation.course_figure
    monkeypatch.setattr(evaluation, "course_figure", lambda courses: drawn.update(courses) or draw(courses))
    world.before[world.before == WATER] = CROPS
    woods = [
        (world.build(at, at, 12, 12, lambda now, year=year: -0.5 * max(now - year, 0)), {"start_year": year})
        for at, year in ((30, 2003), (90, 2006))
    ]
    rows = evaluate(tmp_path, woods, world.write_scenes(tmp_path), report=tmp_path / "report.html")
    course = drawn["All sites"]
    assert [course[time].sites for time in (-6, -3, 4, 7)] == [1, 2, 2, 1] and 0 not in course
    for time in -2, 1, 4, 7:
        assert course[time].dt == pytest.approx(-0.5 * max(time, 0) * rows[0]["seen"], abs=0.5)


def test_a_site_unlike_all_around_it_is_not_pulled_towards_them(tmp_path):
    world = Town(150, range(2003, 2010), 1, seed=3)
    world.before[:], world.own = CROPS, 0.1 * world.own
    hot = world.build(70, 70, 12, 12, lambda year: 8)
    (row,) = evaluate(tmp_path, [hot], world.write_scenes(tmp_path), start_year=2006)
    assert row["lower"] < 0 < row["upper"] and "Few scenes: 3 before the works and 3 after" in row["note"]


@pytest.mark.parametrize(("first", "effect", "counts"), [(1999, -12, (14, 2)), (2005, 12, (2, 14))])
def test_a_strong_change_that_few_scenes_show_is_no_cloud(tmp_path, first, effect, counts):
    world = Town(120, range(first, first + 9), 2, seed=1)
    site = world.build(50, 50, 14, 14, effect)
    (row,) = evaluate(tmp_path, [site], world.write_scenes(tmp_path, months=(7, 9)), start_year=2006)
    assert (row["scenes_before"], row["scenes_after"]) == counts and row["lower"] < world.truth()[0] < row["upper"]


def test_a_cloud_over_a_site_that_changed_much_is_still_left_out(tmp_path):
    world = Town(120, range(2001, 2010), 2, seed=1)
    site = world.build(50, 50, 14, 14, 12)
    scenes = list(world.scenes())
    scenes[-3][1][48:66, 48:66] -= 15
    (row,) = evaluate(tmp_path, [site], world.write_scenes(tmp_path, scenes), start_year=2006)
    assert row["scenes_after"] == 5 and row["lower"] < world.truth()[0] < row["upper"]


def test_a_lone_pond_is_not_changed_by_hotter_or_cooler_days(tmp_path):
    world = Town(220, range(2003, 2010), 2, seed=3, noise=0.3)
    world.before[world.before == WATER] = CROPS
    ponds = [world.build(at, at, 7, 7, 0, cover=(WATER, WATER)) for at in (40, 100, 160)]
    rows = evaluate(tmp_path, ponds, world.write_scenes(tmp_path), start_year=2006)
    assert all(-1.2 < row["lower"] < 0 < row["upper"] < 1.2 for row in rows)


def test_a_sharper_sensor_does_not_warm_a_hot_spot(tmp_path):
    world = Town(200, range(2001, 2012), 2, seed=1, drift=0.05, noise=0.3)
    world.before[world.before == WATER] = CROPS
    spots = [world.build(row, column, 5, 5, lambda year: 7) for row in (40, 100, 160) for column in (40, 100, 160)]
    scenes = [(day, ndimage.gaussian_filter(celsius, 1.3 * (day.year < 2006))) for day, celsius in world.scenes()]
    rows = evaluate(tmp_path, spots, world.write_scenes(tmp_path, scenes), start_year=2006)
    assert abs(rows.results["MEAN_DT"]) < 0.15 and sum(row["lower"] < 0 < row["upper"] for row in rows) >= 8


def test_a_last_year_in_the_dialog_keeps_the_sites_own_first_years(town, tmp_path):
    (row,) = evaluate(tmp_path, [(town.sites["park"], {"start_year": 2005})], town.scenes, end_year=2009)
    assert (row["works_start"], row["works_end"]) == (2005, 2009)


def test_each_site_may_have_its_own_years_and_be_read_apart(town, found, tmp_path, monkeypatch):
    monkeypatch.setattr(measure, "MOST_VALUES", 14 * 150**2)
    years = {"park": ("01.03.2006", None), "estate": ("2005-2007", None), "pond": ("2013", "2013")}
    features = [(town.sites[name], dict(zip(("Baubeginn", "Ende"), each))) for name, each in years.items()]
    park, estate, pond = evaluate(tmp_path, features, town.scenes, start_field="Baubeginn", end_field="Ende")
    assert park["dt"] == pytest.approx(found.rows["park"]["dt"], abs=0.2)
    assert (estate["works_start"], estate["works_end"]) == (2005, 2007) and estate["lower"] < town.truth[
        "estate"
    ] < estate["upper"]
    assert pond["dt"] is None and "and 0 after" in pond["note"]


def test_without_sites_the_changed_patches_are_set_beside_their_predictions(town, tmp_path, monkeypatch):
    model, report = tmp_path / "model.lctm", tmp_path / "report.html"
    monkeypatch.setattr(file, "load_model", lambda _: replace(known_model(town.world.grid), quantity="daytime surface"))
    maps = {name.lower(): path for name, path in town.maps.items()}
    rows = api.evaluate(tmp_path / "patches.gpkg", inputs=town.scenes, **maps, model=model, report=report)
    estate, park, pond = rows
    assert [row["conversion"] for row in rows] == ["Crops → Urban", "Urban → Forest", "Crops → Water"]
    assert (park["works_start"], park["works_end"]) == (2006, 2006) and park["lower"] < town.truth["park"] < park[
        "upper"
    ]
    # This model knows no sensor, so it predicts more than shows.
    assert park["predicted"] == pytest.approx(-3, abs=0.15) and estate["predicted"] == pytest.approx(2, abs=0.15)
    assert park["predicted_lower"] < park["predicted"] < park["predicted_upper"]
    assert park["within_range"] == (park["lower"] < park["predicted"]) and rows.results["WITHIN_RANGE"] >= 1
    assert pond["predicted"] is None and "no evidence" in pond["note"]
    assert f"95% range: {rows.results['WITHIN_RANGE']} of 2" in text_of(report)
    monkeypatch.setattr(file, "load_model", lambda _: known_model(town.world.grid))
    with pytest.raises(UserError, match="predicts simulated air, but the scenes hold"):
        api.evaluate(tmp_path / "patches.gpkg", inputs=town.scenes, **maps, model=model)


def test_winter_scenes_do_not_dilute_a_summers_change(tmp_path):
    world, messages = Town(120, range(2003, 2010), 3, seed=4), []
    park = world.build(50, 50, 10, 10, -3)
    scenes = world.write_scenes(tmp_path, months=(7, 8, 1))
    (row,) = evaluate(tmp_path, [park], scenes, start_year=2006, progress=listening(messages))
    assert (row["scenes_before"], row["scenes_after"]) == (6, 6) and "7 scenes outside May-Sep" in " ".join(messages)


def test_scenes_without_any_noise_or_pattern_give_the_exact_change(tmp_path):
    world, scenes = Town(100), []
    park = world.build(40, 40, 10, 10, -2)
    for year in 2004, 2005, 2007, 2008:
        celsius = np.full(world.shape, year - 1980, "f4")
        celsius[40:50, 40:50], celsius[40:50, 47:50] = celsius[0, 0] - 2 * (year > 2006), np.nan
        scenes.append(write_raster(tmp_path / f"{year}-07-01.tif", celsius, crs=CRS, transform=world.grid.transform))
    (row,) = evaluate(tmp_path, [park], scenes, start_year=2006, units="C")
    assert row["dt"] == pytest.approx(-2, abs=0.01) and "Only 70% of it was seen" in row["note"]


def test_scenes_cut_to_the_site_give_no_number(tmp_path):
    world = Town(24, range(2003, 2010), 2)
    rows = evaluate(
        tmp_path,
        [world.build(7, 7, 10, 10, -3)],
        world.write_scenes(tmp_path),
        start_year=2006,
        report=tmp_path / "r.html",
    )
    assert rows[0]["dt"] is None and rows.results["MEAN_DT"] is None
    assert "cannot be measured" in text_of(tmp_path / "r.html") and "Too little unchanged land" in rows[0]["note"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "years of its works are not known"),
        ({"start_year": 2008, "end_year": 2005}, "end in 2005, before they start"),
        ({"start_year": 2000}, "from before and from after"),
        ({"start_year": 2006, "months": "1-2"}, "the scenes are of JJA"),
        ({"start_year": 2006, "before": "a.tif"}, "both maps"),
        ({"start_year": 2006, "model": "a.lctm"}, "between two maps"),
        ({"start_field": "built"}, 'no field "built"'),
    ],
)
def test_what_cannot_be_measured_is_refused(town, tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        evaluate(tmp_path, [town.sites["park"]], town.scenes, **options)
    assert not (tmp_path / "measured.gpkg").exists()


def test_years_are_read_as_users_write_them():
    for start, end in (2005.0, 2007), ("2005/03/01", "20071130"), ("2005–2007", ""), ("May 2005", "30.11.2007"):
        assert works_of("", start, end) == (2005, 2007)
    assert works_of("", None, "2007") == (2007, 2007)
    with pytest.raises(UserError, match="names no year"):
        works_of("", "05", None)


def test_enough_scenes_from_one_year_are_noted_as_few_years(tmp_path):
    world = Town(150, range(2005, 2008), 5, seed=3)
    site = world.build(70, 70, 12, 12, lambda year: 2 * (year >= 2006))
    (row,) = evaluate(tmp_path, [site], world.write_scenes(tmp_path), start_year=2006)
    assert "Few years" in row["note"] and "Few scenes" not in row["note"]


@pytest.mark.parametrize(
    ("start", "end", "works"),
    [
        ("1995-99", "", (1995, 1999)),
        ("1998/15 (all phases)", None, (1998, 2015)),
        ("1998–03", "", (1998, 2003)),
        ("1990-92, 1995\u2011'99", "", (1990, 1999)),
        ("March 2005 to 20 July 2008", "", (2005, 2008)),
        ("2005-03", "", (2005, 2005)),
        ("2005-07-14", "", (2005, 2005)),
        ("2005-07", "2005-07", (2005, 2005)),
        ("2005-07", "2008-10", (2005, 2008)),
    ],
)
def test_a_short_last_year_is_told_from_a_month(start, end, works):
    assert works_of("", start, end) == works


@pytest.mark.parametrize("text", ["2005-07", "2005 to 07"])
def test_a_doubtful_last_year_is_asked_about(text):
    with pytest.raises(UserError, match=r"the years 2005 to 2007.*END_FIELD"):
        works_of("", text, "")
