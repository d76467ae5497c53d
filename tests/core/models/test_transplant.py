"""The transplant test, on predictions whose faults are known."""

from dataclasses import replace

import numpy as np
import planted
import pytest
from helpers import altered

from lc_temperature_plugin.core.models.methods.cross_validation import Validation
from lc_temperature_plugin.core.models.training import train
from lc_temperature_plugin.core.models.transplant import transplant_pairs, transplant_scores
from lc_temperature_plugin.core.reports.training import write_training_report
from lc_temperature_plugin.core.reports.trust import judgement

DATA = planted.world(False, 64, background=0.1, patchy=True)
TRUTH = planted.proportional(DATA.predictors.shares)


def scored(held_out, data=DATA):
    return transplant_scores([transplant_pairs(Validation(data, 0), held_out, 0, np.zeros(2))])


@pytest.mark.parametrize(("factor", "skill"), [(1, 1), (2, 0), (0.5, 0.75)])
def test_the_slope_and_skill_show_a_prediction_of_the_wrong_size(factor, skill):
    found = scored(factor * TRUTH)
    assert found.slope == pytest.approx([1 / factor], 0.02) and found.skill == pytest.approx([skill], abs=0.03)
    assert found.miscalibrated.tolist() == [factor != 1]


def test_each_folds_own_level_and_the_covariates_do_not_count():
    height = planted.field(np.random.default_rng(1), TRUTH.shape, 3).astype("f4")
    hilly = altered(DATA, covariates=height[..., None], temperature=DATA.observed.temperature - 2 * height)
    assert scored(TRUTH + 10 * Validation(hilly, 0).folds, hilly).skill > 0.98


def test_predicting_nothing_has_no_slope():
    found = scored(0 * TRUTH)
    assert np.isnan(found.slope) and found.skill == 0 and not found.miscalibrated


def test_a_wrong_slope_costs_the_green_verdict_and_the_report_shows_the_test(tmp_path):
    trained = train(DATA, "Linear")
    model = trained.model
    write_training_report(trained, tmp_path / "report.html")
    assert judgement(model)[0] == "good" and "transplant test" in planted.page_text(tmp_path / "report.html")
    tone, _, sentences = judgement(replace(model, scores=replace(model.scores, transplant=scored(2 * TRUTH))))
    assert tone == "caution" and "0.50 times as large" in " ".join(sentences)
