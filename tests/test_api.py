"""The functions for scripts, through the examples in their page of the manual."""

import inspect
import os
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from checkout import ROOT
from helpers import read_raster, read_rows

from lc_temperature_plugin import api

PAGE = (ROOT / "docs" / "scripts.md").read_text("utf-8")
FUNCTIONS = {
    name: each for name, each in inspect.getmembers(api, inspect.isfunction) if each.__module__ == api.__name__
}


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    """The examples' variables, with their folder as the current one."""
    names, earlier = {}, Path.cwd()
    os.chdir(tmp_path_factory.mktemp("script"))
    try:
        for example in re.findall(r"```python\n(.*?)```", PAGE, re.S):
            exec(example, names)
        yield SimpleNamespace(**names)
    finally:
        os.chdir(earlier)


def test_every_function_has_a_docstring_and_an_example():
    for name, function in FUNCTIONS.items():
        assert name.startswith("_") or (function.__doc__ and f"api.{name}(" in PAGE), name


def test_the_examples_find_the_planted_effects(done):
    assert done.model["skill"] > 0.3 and done.model["periods"] == ["JJA"] and not done.model["warnings"]
    assert done.scores[0]["method"] == "Local effects"
    (afforestation,) = (row for row in done.changes if (row["from_class"], row["to_class"]) == ("Cropland", "Forest"))
    assert afforestation["dt_JJA"] == pytest.approx(-0.25, abs=0.03)
    assert done.ranked[0]["plan"] == "Green belt" and done.ranked[0]["weighted_JJA"] < 0
    assert sum(site["site_km2"] for site in done.sites) == pytest.approx(2)
    assert (read_raster("past_lower.tif").values <= read_raster("past_effect.tif").values).all()
    assert "Vineyard" in done.refusal and "<img" in Path("scenario.html").read_text("utf-8")


def test_a_scenario_has_the_numbers_of_the_tool(done, run):
    inputs = {"MODEL": "model.lctm", "BASELINE": done.today, "SCENARIO": done.plans}
    inputs = {name: str(Path(path).absolute()) for name, path in inputs.items()}
    summary = read_rows(run("scenario", **inputs, OUTPUT=".tif", SUMMARY=".gpkg")["SUMMARY"])
    assert [{name: row[name] for name in done.polygons[0]} for row in summary] == done.polygons


def test_inputs_are_never_replaced_and_bad_ones_are_named(done):
    with pytest.raises(api.UserError, match="also an input"):
        api.scenario("model.lctm", done.today, done.plans, done.today)
    with pytest.raises(api.UserError, match="one layer of polygons"):
        api.scenario("model.lctm", done.today, "missing.gpkg")
    with pytest.raises(api.UserError, match="no method “Magic”"):
        api.train("change.tif", "warming.tif", "other.lctm", method="Magic")
