"""Support by period and by neighbourhood, and each conversion's verdict, against a model whose values are known."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import read_raster
from known_model import (
    CELLS,
    CROPS,
    FOREST,
    SENSOR,
    KnownResponse,
    applied,
    baseline_of,
    cells,
    known_model,
    listening,
    on_grid,
    scenario_of,
    uniform,
)
from planted import page_text

from lc_temperature_plugin.core.analysis.marginal_effects import Cells, Intervention, average_marginal_effects
from lc_temperature_plugin.core.analysis.opportunity import Search, find_opportunities
from lc_temperature_plugin.core.analysis.plan_comparison import compare_scenarios
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.models.verdicts import Verdict
from lc_temperature_plugin.core.reports.trust import judgement
from lc_temperature_plugin.core.scenarios import predict as prediction
from lc_temperature_plugin.core.scenarios import regions
from lc_temperature_plugin.core.scenarios.rasters import EffectFiles

CLOUDED = known_model(clouded=[(1, 2)])  # crops to urban, in winter
TOWN, WOOD = (cells(3, 3, 6, 6), "Urban"), (cells(15, 15, 18, 18), "Forest")


def test_a_period_whose_clouds_hid_a_conversion_gets_no_number(tmp_path):
    more = {"cover_change": tmp_path / "change.tif", "report": tmp_path / "report.html"}
    result, effect, files = applied(tmp_path, uniform(CROPS), [TOWN, WOOD], CLOUDED, **more)
    town, wood = result.rows
    assert town["total_JJA"] == pytest.approx(18, 1e-4) and wood["total_DJF"] == pytest.approx(-4.5, 1e-4)
    assert [town[name] for name in ("dt_DJF", "lower_DJF", "total_DJF", "total_upper_DJF")] == [None] * 4
    assert [town[name] for name in ("supported", "supported_JJA", "supported_DJF")] == [1, 1, 0]
    assert "No evidence in DJF" in town["note"] and not wood["note"]
    assert np.isnan(effect[:, 4, 6]).tolist() == [False, True] and on_grid(files.support)[:, 4, 4].tolist() == [2, 0]
    assert read_raster(files.support).values.shape[0] == 2 and " nan" not in page_text(more["report"])
    warnings = []
    prediction.predict(CLOUDED, files.cover_change, prediction.PredictionFiles(tmp_path / "p.tif"), listening(warnings))
    assert on_grid(tmp_path / "p.tif") == pytest.approx(effect, abs=1e-5, nan_ok=True)
    assert "No evidence in DJF" in warnings[0]


def test_half_a_polygon_without_evidence_is_not_passed_off_as_all_of_it(tmp_path):
    codes = uniform(CROPS)
    codes[:45] = FOREST
    (row,) = applied(tmp_path, codes, [TOWN], CLOUDED)[0].rows
    assert row["dt_JJA"] > 0 and row["dt_DJF"] is None


def test_a_mean_that_the_neighbours_nearly_cancel_is_rough(tmp_path):
    copse, estates = (
        (cells(10, 10, 11, 11), "Forest"),
        [(cells(8, 10, 10, 11), "Urban"), (cells(10, 11, 11, 12), "Urban")],
    )
    (alone,), (among, *_) = (applied(tmp_path, uniform(CROPS), [copse, *more])[0].rows for more in ([], estates))
    assert among["total_JJA"] == pytest.approx(alone["total_JJA"]) and among["dt_JJA"] == pytest.approx(-0.16, 1e-3)
    assert "Rough" in among["note"] and not alone["note"]


def test_the_log_and_the_table_agree_on_what_is_extrapolated(tmp_path):
    result = applied(tmp_path, uniform(CROPS), [(cells(3, 3, 6, 6), "Forest 40%, Water 10%")])[0]
    assert result.rows[0]["supported"] == 0 and "Of the 3.6 km² converted, 3.6 km² lie" in " ".join(result.warnings)


def test_plans_sites_and_the_effects_table_follow_the_period(tmp_path):
    baseline = baseline_of(tmp_path, uniform(CROPS), CLOUDED)
    wood, town = compare_scenarios(CLOUDED, baseline, scenario_of([TOWN, WOOD]), ["town", "wood"], "DJF").rows
    assert (wood["rank"], town["rank"], town["total_DJF"]) == (1, None, None) and town["total_JJA"] > 0
    files = EffectFiles(tmp_path / "map.tif")
    find_opportunities(CLOUDED, baseline, Search("Urban", "Crops"), files)
    assert np.isnan(on_grid(files.effect)).mean((1, 2)).tolist() == [0, 1]
    with pytest.raises(UserError, match="only in JJA"):
        find_opportunities(CLOUDED, baseline, Search("Urban", "Crops", "DJF"), files)
    place = Cells(np.array([5]), np.array([5]), np.eye(4)[[1]])
    marginal = average_marginal_effects(CLOUDED, place, [Intervention(1, 2, 0.5)], 1)
    assert marginal.verdicts.tolist() == [[Verdict.DEPENDABLE, Verdict.NO_EVIDENCE]] and np.isnan(marginal.effect[0, 1])


@pytest.mark.parametrize("largest", [256, 3])
def test_a_wood_is_extrapolated_where_a_copse_is_not(tmp_path, monkeypatch, largest):
    for module in regions, prediction:
        monkeypatch.setattr(module, "LARGEST", largest)
    model, polygons = known_model(largest=0.4, blur=1.5), [(cells(2, 2, 4, 4), "Forest"), (cells(12, 12, 20, 20), 10)]
    result, _, files = applied(tmp_path, uniform(CROPS), polygons, model, cover_change=tmp_path / "change.tif")
    copse, wood = result.rows
    assert copse["supported"] == 1 and wood["supported"] < 0.1 and "more of a neighbourhood" in wood["note"]
    assert wood["total_JJA"] == pytest.approx(-64, 1e-4)
    predicted = prediction.PredictionFiles(upper=tmp_path / "upper2.tif")
    prediction.predict(model, files.cover_change, predicted)
    assert np.nan_to_num(on_grid(predicted.upper)) == pytest.approx(on_grid(files.upper), abs=1e-5)


@pytest.mark.parametrize(("forest", "verdict"), [(-1, ""), (-0.2, "Rough for JJA"), (-0.1, "Unclear for JJA")])
def test_a_clear_town_does_not_vouch_for_a_wood(tmp_path, forest, verdict):
    model = replace(known_model(), responses=(KnownResponse(np.array([forest, 0, 2, -2])),) * 2)
    report = tmp_path / "report.html"
    town, wood = applied(tmp_path, uniform(CROPS), [TOWN, WOOD], model, report=report)[0].rows
    assert not town["note"] and wood["note"].startswith(verdict) and bool(wood["note"]) == bool(verdict)
    assert ("no dependable number: Crops → Forest" in page_text(report)) == bool(verdict)
    applied(tmp_path, uniform(CROPS), [WOOD], model, report=report)
    assert (report.read_text("utf-8").partition('class="verdict ')[2][:4] == "good") == (not verdict)


def test_an_effect_that_stays_nowhere_near_its_cause_is_not_green(tmp_path, monkeypatch):
    monkeypatch.setattr(KnownResponse, "unlocated", True)
    tone, _, sentences = judgement(known_model())
    assert tone == "caution" and "In JJA, DJF, the effect is found as far from" in " ".join(sentences)
    result = applied(tmp_path, uniform(CROPS), [TOWN])[0]
    assert "weather" in result.warnings[0] and "Do not quote it for JJA, DJF" in result.rows[0]["note"]


def test_a_shift_that_was_allowed_for_is_only_information():
    model = known_model(sensor=SENSOR)
    tone, _, sentences = judgement(model)
    assert tone == "good" and "out of register by about 2,200 m" in " ".join(sentences)
    assert not model.diagnostics.warnings


def test_a_sliver_is_no_site(tmp_path):
    model = known_model(slope=0.1)
    baseline = baseline_of(tmp_path, uniform(CROPS), model)
    mask = scenario_of([(cells(3, 3, 5, 5),), (cells(CELLS - 1, 3, CELLS - 0.995, 3.005),)])
    sites = find_opportunities(model, baseline, Search("Forest", budget_km2=2.00001, mask=mask), EffectFiles())
    assert [row["site_km2"] for row in sites.rows] == pytest.approx([2], 1e-4)
