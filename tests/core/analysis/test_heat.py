"""Today's heat and its parts, against plain numpy."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import read_raster, write_raster
from known_model import (
    CELL,
    CELLS,
    CROPS,
    ERROR,
    FOREST,
    LEVELS,
    URBAN,
    WATER,
    applied,
    baseline_of,
    cells,
    known_model,
    landed,
    mixed,
    scenario_of,
)

from lc_temperature_plugin.core.analysis.heat import survey
from lc_temperature_plugin.core.analysis.heat.question import HeatQuestion, Vulnerable
from lc_temperature_plugin.core.analysis.heat.survey import HeatFiles
from lc_temperature_plugin.core.analysis.heat.today import heat_today
from lc_temperature_plugin.core.analysis.residents import open_population
from lc_temperature_plugin.core.climate.layer import open_temperature
from lc_temperature_plugin.core.cover.legend import EndMember, Legend
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.models.site_variation import SiteVariation
from lc_temperature_plugin.core.reports.heat import write_heat_report
from lc_temperature_plugin.core.reports.trust import range_note

CODES = mixed()
CODES[:100, :80][mixed(1)[:100, :80] != FOREST] = URBAN
SIDES = [(0, 0, 7.5, 10), (7.5, 0, 24, 15.2), (5, 5, 18, 24)]  # the last overlaps the others
ZONES = scenario_of([(cells(*sides),) for sides in SIDES])
MEASURED = 25 + np.random.default_rng(1).normal(0, 1, (CELLS, CELLS)) + np.arange(CELLS) / 6


def share(code, codes=CODES):
    return (codes == code).reshape(CELLS, 10, CELLS, 10).mean((1, 3))


def part_in(left, top, right, bottom):
    at = np.arange(CELLS)
    return np.outer(
        *((np.minimum(at + 1, end) - np.maximum(at, start)).clip(0) for start, end in ((top, bottom), (left, right)))
    )


def asked(folder, codes=CODES, model=None, measured=MEASURED, people=None, **question):
    model = model or known_model()
    baseline = baseline_of(folder, codes, model)
    if measured is not None:
        path = write_raster(folder / "today.tif", measured.astype("f4"), CELL, nodata=np.nan)
        question["temperature"] = open_temperature(path, "C", expected_kind="mean")
    if people is not None:
        path = write_raster(folder / "people.tif", people.astype("f4"), CELL)
        question["population"] = open_population(path, model, baseline)
    question = HeatQuestion(**{"zones": ZONES, "reference": "Forest", **question})
    heat = heat_today(model, baseline, question, HeatFiles(folder / "added.tif"))
    return heat, read_raster(folder / "added.tif").values[0], baseline


@pytest.mark.parametrize("tile", [256, 8])
def test_the_parts_add_up_to_the_measured_temperature(tmp_path, monkeypatch, tile):
    monkeypatch.setattr(survey, "NEIGHBOURHOOD", tile)
    measured = MEASURED.copy()
    measured[2:5, 1:4] = np.nan  # a cloud
    heat, added, _ = asked(tmp_path, measured=measured)
    parts = {
        "from_crops": landed(share(CROPS) * (LEVELS[1] - LEVELS[0])),
        "from_urban": landed(share(URBAN) * (LEVELS[2] - LEVELS[0])),
    }
    assert added == pytest.approx(sum(parts.values()), abs=1e-5)
    for row, sides in zip(heat.rows, SIDES):
        weights = part_in(*sides) * np.isfinite(measured)
        temperature = np.average(np.nan_to_num(measured), weights=weights)
        assert row["temperature"] == pytest.approx(temperature, abs=1e-3)
        for name, values in parts.items():
            assert row[name] == pytest.approx(np.average(values, weights=weights), abs=1e-3)
        assert row["unexplained"] == pytest.approx(
            np.average(np.nan_to_num(measured - added), weights=weights), abs=1e-3
        )
        assert row["from_crops"] + row["from_urban"] + row["from_water"] + row["unexplained"] == pytest.approx(
            row["temperature"]
        )
        # Two classes' levels, each with its own error.
        urban = np.average(landed(share(URBAN)), weights=part_in(*sides))
        assert row["from_urban_upper"] - row["from_urban"] == pytest.approx(2 * ERROR * 2**0.5 * urban, 0.01)
    assert "no temperature" in heat.rows[0]["note"] and not heat.rows[1]["note"]


def test_under_a_curved_response_the_map_is_what_a_scenario_takes_away(tmp_path):
    model = known_model(bend=0.8, slope=0.05)
    _, added, _ = asked(tmp_path, model=model)
    assert added == pytest.approx(-applied(tmp_path, CODES, [(cells(0, 0, 24, 24), "Forest")], model)[1][0], abs=1e-5)


def test_a_class_without_evidence_gets_no_number(tmp_path):
    codes = CODES.copy()
    codes[:100, :60] = WATER
    heat, added, _ = asked(tmp_path, codes)
    lake, dry, _ = heat.rows
    assert np.isnan(added[:10, :6]).all() and np.isfinite(added[:, 6:]).all()
    assert (lake["from_water"], lake["land_cover"], lake["verdict"], dry["from_water"]) == (
        None,
        None,
        "no evidence",
        0,
    )
    assert "Water" in lake["note"]
    with pytest.raises(UserError, match="REFERENCE"):
        asked(tmp_path, codes, reference="Water")


def test_people_above_the_limit_and_the_vulnerable_decide_the_rank(tmp_path):
    people = np.random.default_rng(2).integers(0, 200, (CELLS, CELLS))
    heat, *_ = asked(tmp_path, people=people, limit=27.0)
    above = [(part_in(*sides) * people * (MEASURED > 27)).sum() for sides in SIDES]
    assert [row["people_above"] for row in heat.rows] == pytest.approx(above, 1e-4)
    assert [row["rank"] for row in heat.rows] == [3, 1, 2] and above[1] > above[2] > above[1] / 2
    heat, *_ = asked(tmp_path, people=people, limit=27.0, vulnerable=Vulnerable.of([10, None, "50"], "percent", 3))
    assert [row["rank"] for row in heat.rows] == [3, 2, 1]
    assert heat.rows[2]["vulnerable_above"] == pytest.approx(above[2] / 2, 1e-4)
    for values, unit, remedy in (
        ([10, 20, 30], "", "UNIT"),
        ([0.1, 0.2, 0.3], "percent", "UNIT"),
        ([1e6] * 3, "", "more people"),
    ):
        with pytest.raises(UserError, match=remedy):
            asked(tmp_path, people=people, vulnerable=Vulnerable.of(values, unit, 3))
    heat, *_ = asked(tmp_path, people=people, zones=None)
    assert heat.limit == round(np.quantile(MEASURED, 0.8), 1)


def test_without_temperatures_the_rank_goes_by_land_cover(tmp_path):
    heat, *_ = asked(tmp_path, measured=None, reference="")
    assert heat.subject.model.legend.names[heat.subject.reference] == "Crops"
    assert heat.rows[0]["rank"] == 1 and heat.rows[0]["temperature"] is heat.rows[0]["unexplained"] is None
    with pytest.raises(UserError, match="TEMPERATURE"):
        asked(tmp_path, measured=None, limit=30.0)


def test_the_best_conversion_is_what_its_scenario_gives(tmp_path):
    (row, *_) = asked(tmp_path, period="DJF", measured=None)[0].rows
    assert (row["measure_from"], row["measure_to"], row["measure_km2"]) == (
        "Urban",
        "Forest",
        pytest.approx(3.75, 0.01),
    )
    (own,) = applied(tmp_path, CODES, [(cells(*SIDES[0]), "Forest", "Urban", row["measure_percent"])])[0].rows
    assert [row["measure_dt"], row["measure_site_lower"]] == pytest.approx([own["dt_DJF"], own["site_lower_DJF"]])
    assert asked(tmp_path, take=["Crops"])[0].rows[0]["measure_from"] == "Crops"
    assert asked(tmp_path, add=["Urban"])[0].rows[0]["measure_dt"] is None


def test_a_lone_zone_is_not_said_to_have_nothing_unexplained(tmp_path):
    heat, _, baseline = asked(tmp_path, zones=None)
    write_heat_report(tmp_path / "report.html", heat, baseline)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Unexplained" not in page and f"{MEASURED.mean() - heat.whole['land_cover']:.1f} °C are left" in page


def test_reports_say_why_a_levers_range_is_wider():
    model = replace(known_model(), two_dates=False)
    model = replace(model, sites=(SiteVariation.of_scatter(np.ones(4), np.ones(1), np.ones(1), False),))
    end = EndMember("Built", "albedo", "", 0.1, 0.3, True)
    split = Legend(tuple(replace(each, end_member=end) for each in model.legend.classes))
    assert "up to twice" in range_note(replace(model, legend=split)) and "twice" not in range_note(model)


def test_the_report_keeps_names_as_text_and_leads_with_a_failed_model(tmp_path):
    zones = scenario_of([(cells(*SIDES[0]),), (cells(40, 40, 50, 50),)])
    zones = replace(zones, polygons=[replace(each, name=f"<b>${at}$") for at, each in enumerate(zones.polygons)])
    model = known_model(skill=-0.1)
    heat, _, baseline = asked(tmp_path, model=model, zones=zones)
    assert [row["verdict"] for row in heat.rows] == ["do not quote", "no evidence"] and heat.rows[1]["rank"] is None
    write_heat_report(tmp_path / "report.html", heat, baseline)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<b>" not in page and "&lt;b&gt;$0$" in page and "would cool it most" not in page
    assert "Do not quote" in heat.conclusion and "Unexplained difference" in page
    assert page.index("verdict bad") < page.index("ranks first") and page.count("<img") >= 3
