"""Every report about a model can be written, whatever the data and its names."""

import numpy as np
import planted
import pytest
from helpers import altered

from lc_temperature_plugin.core.analysis.effects import tabulate_effects
from lc_temperature_plugin.core.analysis.method_comparison import compare
from lc_temperature_plugin.core.models.methods.contract import Options
from lc_temperature_plugin.core.models.training import train
from lc_temperature_plugin.core.reports.effects import write_effects_report
from lc_temperature_plugin.core.reports.method_comparison import write_methods_report
from lc_temperature_plugin.core.reports.model import write_model_report
from lc_temperature_plugin.core.reports.training import write_training_report
from lc_temperature_plugin.core.reports.trust import judgement

AWKWARD = ("<script>x</script>", r"$\oops{$", "_Wald & {Wiese}", "A very long name " * 9)
WORLDS = {
    "awkward names": lambda: altered(planted.world(size=20, names=AWKWARD, periods=["<i>$_$"]), quantity="<i>air"),
    "no change": lambda: planted.world(size=12, conversions=[(0, 0)]),
    "one temperature": lambda: planted.world(False, 12, levels=0, background=0, noise=0),
    "one class": lambda: planted.world(False, 12, levels=0, names=["Forest"], conversions=[(0, 0)]),
}


@pytest.mark.parametrize("world", WORLDS)
def test_reports_are_written_and_names_stay_text(world, tmp_path):
    data = WORLDS[world]()
    comparison = compare(data, ["Linear", "Decision tree"], Options())
    model = comparison.winner.model
    write_methods_report(comparison, tmp_path / "compare.html")
    write_model_report(model, tmp_path / "model.html")
    cover = planted.write_world(data, tmp_path)["COVER"]
    write_effects_report(tabulate_effects(model, cover), tmp_path / "effects.html")
    for name in ("compare", "model", "effects"):
        markup, text = (tmp_path / f"{name}.html").read_text("utf-8"), planted.page_text(tmp_path / f"{name}.html")
        assert "<script" not in markup and "<i>" not in markup and " nan" not in text
        assert data.legend.names[0] in text
        assert ("Do not use this model" in text[:200]) == (world != "awkward names")


def test_the_verdict_follows_the_skill_of_each_period():
    levels = np.outer([1, 0], planted.LEVELS)[:, None, None]
    tone, _, sentences = judgement(train(planted.world(levels=levels, periods=("DJF", "JJA")), "Linear").model)
    assert tone == "good" and "The model has no skill for JJA: do not quote those numbers." in sentences
    tone, headline, _ = judgement(train(planted.world(size=96, noise=0.8), "Linear").model)
    assert tone == "caution" and "faint" in headline
    tone, headline, _ = judgement(train(planted.world(background=0), "Linear", Options(False)).model)
    assert tone == "caution" and "paired simulations" in headline


def test_a_change_that_one_period_never_saw_has_no_number_there(tmp_path):
    data = planted.world(periods=("DJF", "JJA"))
    temperature = data.observed.temperature.copy()
    temperature[0, data.predictors.change[..., planted.URBAN] > 0] = np.nan
    trained = train(altered(data, temperature=temperature), "Linear")
    effects = tabulate_effects(trained.model, planted.write_world(data, tmp_path)["COVER"])
    (town,) = (row for row in effects.rows() if row["to_class"] == "Urban")
    assert (town["dt_DJF"], town["verdict_DJF"], town["verdict_JJA"]) == (None, "no evidence", "dependable")
    assert type(town["events"]) is int and town["supported"] == 1
    write_effects_report(effects, tmp_path / "effects.html")
    write_model_report(trained.model, tmp_path / "model.html")
    write_training_report(trained, tmp_path / "training.html")
    for name in ("effects", "model", "training"):
        text = planted.page_text(tmp_path / f"{name}.html")
        assert "no evidence" in text and " nan" not in text
