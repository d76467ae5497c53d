"""A message names a parameter as its caller sees it, and leaves the user's own words alone."""

from pathlib import Path

import pytest

from lc_temperature_plugin import api
from lc_temperature_plugin.core.climate.periods import parse_months
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.progress import Progress
from lc_temperature_plugin.core.rasters.grid import Grid, no_overlap, spatial_reference
from lc_temperature_plugin.core.scenarios.polygons import period_index, require_field
from lc_temperature_plugin.tools import all_tools
from lc_temperature_plugin.tools.framework.naming import dialog_names, renamed, script_names


def refusal(function, *arguments):
    with pytest.raises(UserError) as error:
        function(*arguments)
    return str(error.value)


@pytest.mark.parametrize(("names", "shown"), [(dialog_names, "“Period”"), (script_names, "`period`")])
def test_only_the_plugins_own_words_change(names, shown):
    message = refusal(period_index, ["MODEL", "Give one of these as PERIOD"], "PERIOD")
    expected = f'The model has no period "PERIOD". Give one of these as {shown}: MODEL, Give one of these as PERIOD.'
    assert renamed(message, names(all_tools()["scenario"])) == expected
    assert renamed(message, {}) == message


def test_a_parameter_that_is_filled_in_is_renamed_but_not_a_layer_or_a_field():
    message = refusal(require_field, ["ZONES"], "PERCENT", "SCENARIO", "TO_FIELD")
    expected = 'SCENARIO has no field "PERCENT". Set “Field of the new class” to one of: ZONES.'
    assert renamed(message, dialog_names(all_tools()["exposure"])) == expected


def test_a_sentence_is_found_among_other_text():
    message = f"/data/MONTHS/UNITS.tif: {refusal(parse_months, 'UNITS')} See MONTHS."
    shown = renamed(message, script_names(all_tools()["seasonaltemperature"]))
    assert shown == message.replace("MONTHS cannot be", "`months` cannot be") != message


def test_other_tools_and_their_parameters_are_named_where_that_is_unambiguous():
    names = dialog_names(all_tools()["train"])
    assert names["lctemp:loadmodel"] == "“Inspect or import a model”" and "NO_DATA" in names and "BEFORE" not in names
    assert script_names(all_tools()["train"])["lctemp:loadmodel"] == "`api.inspect_model`"


@pytest.mark.parametrize(("other", "shown"), [("BASELINE", "“Land cover today”"), ("PLANS", "PLANS")])
def test_both_layers_that_do_not_overlap_are_named(other, shown):
    grid = Grid((0, 1, 0, 0, 0, -1), 1, 1, spatial_reference("EPSG:3035").ExportToWkt())
    message = renamed(str(no_overlap(grid, grid, "MODEL", other)), dialog_names(all_tools()["scenario"]))
    assert "“Model” covers" in message and f". {shown} covers" in message


def test_a_model_from_files_tells_the_map_from_the_temperatures(tmp_path):
    sample, said = api.sample_data(tmp_path), []
    with pytest.raises(UserError, match=r"^`cover_map` has no band 9\. Set `band`"):
        given = sample["COVER_AFTER"], sample["TEMPERATURE_AFTER"], tmp_path / "model.lctm"
        api.file_model(*given, band=9, progress=Progress(info=said.append))
    assert any(text.startswith("`temperatures`: ") for text in said) and "INPUT" not in "".join(said)


def test_a_model_from_files_names_the_files_that_it_was_given(tmp_path):
    sample, report = api.sample_data(tmp_path), tmp_path / "report.html"
    given = sample["COVER_AFTER"], sample["TEMPERATURE_AFTER"]
    api.file_model(*given, tmp_path / "model.lctm", report, months="JJA")
    text = report.read_text("utf-8")
    assert all(Path(each).name in text for each in given) and ">temperature.tif" not in text
    assert str(tmp_path) not in text
