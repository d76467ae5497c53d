"""The least of a measure that is enough, against a model whose values are known."""

import numpy as np
import pytest
from known_model import CROPS, applied, baseline_of, cells, known_model, landed, scenario_of, uniform
from planted import page_text

from lc_temperature_plugin.core.analysis.mitigation import Request, mitigate
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.reports.mitigation import write_mitigation_report
from lc_temperature_plugin.core.scenarios.answer import answer_of, projects_of

SITE = cells(5, 5, 11, 11)
PLAN = [(SITE, "Urban", None, 20)]  # +0.4 °C in each cell; all its other crops into forest give −0.8 °C


def kept():
    """The part of an even effect on the site that stays there."""
    local = np.zeros((24, 24))
    local[5:11, 5:11] = 1
    return landed(local)[5:11, 5:11].mean()


def mitigated(folder, request, plan=PLAN):
    model = known_model()
    baseline = baseline_of(folder, uniform(CROPS), model)
    return mitigate(model, baseline, scenario_of(plan), request), baseline


@pytest.mark.parametrize(("target", "period", "scale"), [(0.01, 0, 1), (-0.2, 0, 1), (0.1, 1, 0.5)])
def test_the_least_amount_and_the_likely_one(tmp_path, target, period, scale):
    found, _ = mitigated(tmp_path, Request("forest", "Crops", target=target, period=period))
    exact = 100 * (0.4 - target / kept() / scale) / 0.8
    assert exact <= found.needed.percent <= exact + 0.1 and found.likely.percent > exact + 1
    assert found.needed.converted_km2 == pytest.approx(36 * 0.8 * found.needed.percent / 100, 1e-5)
    result = applied(tmp_path, uniform(CROPS), [*PLAN, (SITE, "Forest", "Crops", found.likely.percent)])[0]
    assert target - 0.002 < answer_of(result, period).site.upper <= target + 1e-6


def test_a_target_that_is_met_and_one_that_cannot_be(tmp_path):
    met, _ = mitigated(tmp_path, Request("Forest", target=1))
    assert met.needed.percent == met.likely.percent == 0 and "without the measure" in met.conclusion()[0]
    found, baseline = mitigated(tmp_path, Request("Forest", "Crops", target=-1))
    assert found.needed is found.likely is None and found.measure.percent == 100 and "not enough" in found.measure.name
    write_mitigation_report(tmp_path / "report.html", found, baseline, found.conclusion())
    assert "cannot bring the site to −1.00 °C" in page_text(tmp_path / "report.html")
    assert "No amount of it cools" in mitigated(tmp_path, Request("Urban", "Crops"))[0].conclusion()[2]


def test_land_beside_the_site_counts_only_by_what_reaches_the_site(tmp_path):
    where = scenario_of([(cells(2, 5, 5, 11),)])
    found, _ = mitigated(tmp_path, Request("Forest", where=where))
    local = np.zeros((24, 24))
    local[5:11, 5:11], local[5:11, 2:5] = 0.4, -1
    assert found.area_km2 == pytest.approx(36, 1e-5) and found.needed is None
    assert found.curve[-1].dt == pytest.approx(landed(local)[5:11, 5:11].mean(), 1e-4)
    enough, _ = mitigated(tmp_path, Request("Forest", where=where, target=found.curve[5].dt))
    assert enough.needed.percent == 50 and "reaches beyond the site" in " ".join(enough.conclusion())


def test_the_measure_never_repeats_a_polygon_that_it_would_hide(tmp_path):
    plan = [*PLAN, (SITE, "Forest", "Crops", 20)]  # the same again leaves 0.4 − 0.8 × 0.36
    found, _ = mitigated(tmp_path, Request("Forest", "Crops", target=0.1121 * kept()), plan)
    assert found.needed.percent == 20.1


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (Request("Water", "Urban"), "no evidence in JJA for turning what is now Crops into Water"),
        (Request("Jungle"), "Set ADD_CLASS"),
        (Request("Forest", "10"), "the same class"),
        (Request("Forest", where=scenario_of([(cells(900, 5, 901, 6),)])), "WHERE has no polygon"),
    ],
)
def test_refusals(tmp_path, request_, message):
    with pytest.raises(UserError, match=message):
        mitigated(tmp_path, request_)


def test_a_park_far_away_does_not_hide_a_site_that_stays_warm(tmp_path):
    found, _ = mitigated(tmp_path, Request("Forest", "Crops"), [*PLAN, (cells(17, 17, 22, 22), "Forest")])
    assert found.needed.percent == 0 and found.projects[0][1] == pytest.approx(0.4 * kept(), 1e-4)
    assert f"stay above the target: Feature 1 (+{0.4 * kept():.2f} °C)." in found.conclusion()[0]
    assert projects_of(found.overlay)[0].tolist() == [0, 1, 0, 1]


def test_it_says_when_the_plans_own_built_land_gives_way(tmp_path):
    found, _ = mitigated(tmp_path, Request("Forest"))
    km2 = found.needed.converted_km2
    assert found.taken == pytest.approx({"Crops": 0.8 * km2, "Urban": 0.2 * km2}, 1e-4)
    assert "Urban" in found.conclusion()[-1]
