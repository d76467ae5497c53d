import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from planted import landscape, one_conversion, total

from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.models import file
from lc_temperature_plugin.core.models.file import load_model, save_model
from lc_temperature_plugin.core.models.model import split_site_loads
from lc_temperature_plugin.core.models.training import train

# Trained on simulated data. They must open, and give these totals and half-widths, in every release.
FIXTURES = Path(__file__).parent / "fixtures"
STORED = {
    "local-format-1.lctm": (1.021428, 0.092992),
    "forest-format-1.lctm": (1.002024, 0.416428),
    "local-format-2.lctm": (1.069096, 0.546729),
    "linear-format-2.lctm": (1.014404, 0.417003),
    "local-format-3.lctm": (0.958363, 0.962907),
}
# The same, and the level of support, beyond the evidence.
BEYOND = {
    "local-format-1.lctm": [(2.08624, 0.199422, 1), (-0.238304, 0.070087, 1), (-1.021406, 0.135045, 1)],
    "forest-format-1.lctm": [(0.603469, 1.871893, 1), (0.0, 0.254088, 1), (-0.44829, 0.801398, 1)],
}
ODD_VALUES = [None, True, -1, 0, 1, 3, 2**40, 10**400, 1e308, float("nan"), "", "|O", "<b>", [], [[]], [2**31] * 3, {}]


def members(name="local-format-1.lctm"):
    with zipfile.ZipFile(FIXTURES / name) as archive:
        return {entry: archive.read(entry) for entry in archive.namelist()}


def packed(path, content, **document):
    if document:
        content = {**content, "model.json": json.dumps({**json.loads(content["model.json"]), **document})}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in content.items():
            archive.writestr(name, data)
    return path


def applied_or_refused(path):
    """Whether the file was refused. One that opens must be usable."""
    try:
        model = load_model(path)
    except UserError:
        return True
    change = one_conversion(5, 5)
    with np.errstate(all="ignore"):
        assert model.effect(change, model.grid.whole._replace(height=9, width=9), 0).shape[1:] == (9, 9)
        loads = split_site_loads(model.cell_effects(change, 0, site_loads=True).direct)[1]
        assert model.site_errors(loads, 0.05, 0).shape == (2, 1)
    assert model.supports[0].levels(change).shape == (1,)
    assert isinstance(model.diagnostics.veto, str)
    return False


def test_a_model_comes_back_as_it_was_saved(tmp_path):
    model, path = train(landscape(size=(32, 32))).model, tmp_path / "modèle 模型.lctm"
    save_model(model, path)
    loaded = load_model(path)
    for name in ("method", "legend", "grid", "periods", "quantity", "two_dates", "provenance"):
        assert getattr(loaded, name) == getattr(model, name)
    assert loaded.scores.skill == model.scores.skill and loaded.format == 3 and not loaded.diagnostics.warnings
    np.testing.assert_array_equal(loaded.scores.transplant, model.scores.transplant)
    np.testing.assert_array_equal(*(each.effect(one_conversion(), model.grid.whole, 0) for each in (model, loaded)))
    save_model(loaded, tmp_path / "again.lctm")
    assert (tmp_path / "again.lctm").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("name", STORED)
def test_stored_models_still_give_their_numbers(name):
    assert total(load_model(FIXTURES / name), one_conversion(10, 10)) == pytest.approx(STORED[name], rel=1e-4)


@pytest.mark.parametrize("name", STORED)
def test_only_format_3_has_site_ranges(name):
    model, change = load_model(FIXTURES / name), one_conversion(10, 10)
    loads = split_site_loads(model.summed(model.cell_effects(change, 0, site_loads=True), change, 0))[1]
    expected = (0.175684, 0.209373) if "format-3" in name else (0, 0)
    assert model.site_errors(loads, 0.05, 0)[:, 0] == pytest.approx(expected, rel=1e-4)
    assert any("no range for one site" in each for each in model.diagnostics.warnings) == ("format-3" not in name)


@pytest.mark.parametrize("name", BEYOND)
def test_format_1_keeps_its_rule_of_support_and_its_bytes_and_advises_training_again(tmp_path, name):
    model = load_model(FIXTURES / name)
    changes = [one_conversion(10, 10, *each, before=np.eye(4)[each[0]]) for each in ((1, 2, 1), (2, 1, 0.1), (1, 0, 1))]
    found = [(*total(model, change), model.supports[0].levels(change)[0]) for change in changes]
    assert np.array(found) == pytest.approx(np.array(BEYOND[name]), rel=1e-4)
    assert "too large and too certain" in model.diagnostics.warnings[-1]
    save_model(model, tmp_path / "again.lctm")
    again, stored = members(tmp_path / "again.lctm"), members(name)
    assert json.loads(again.pop("model.json")) == json.loads(stored.pop("model.json")) and again == stored


def test_a_newer_format_asks_for_an_update(tmp_path):
    with pytest.raises(UserError, match=r"newer release.*Update"):
        load_model(packed(tmp_path / "m.lctm", members(), format=file.FORMAT + 1))


def test_an_oversized_model_is_refused_before_it_is_unpacked_or_written(tmp_path, monkeypatch):
    model = load_model(FIXTURES / "local-format-1.lctm")
    monkeypatch.setattr(file, "MAX_BYTES", 1000)
    with pytest.raises(UserError, match="the limit is"):
        load_model(FIXTURES / "local-format-1.lctm")
    with pytest.raises(UserError, match="the limit is"):
        save_model(model, tmp_path / "m.lctm")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("content", [b"", b"\x80\x04\x95 a pickle", b"PK\x03\x04"])
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "m.lctm").write_bytes(content)
    with pytest.raises(UserError, match="not a model file"):
        load_model(tmp_path / "m.lctm")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"absent\.lctm cannot be opened"):
        load_model(tmp_path / "absent.lctm")


def test_the_crs_is_never_fetched_from_a_file(tmp_path):
    grid = json.loads(members()["model.json"])["grid"]
    (tmp_path / "crs.prj").write_text(grid["wkt"])
    with pytest.raises(UserError, match="the CRS"):
        load_model(packed(tmp_path / "m.lctm", members(), grid={**grid, "wkt": str(tmp_path / "crs.prj")}))


@pytest.mark.parametrize("name", STORED)
def test_cut_or_altered_bytes_never_give_another_number(tmp_path, name):
    whole, random, path = (FIXTURES / name).read_bytes(), np.random.default_rng(0), tmp_path / "m.lctm"
    for length in random.integers(len(whole), size=30):
        path.write_bytes(whole[:length])
        assert applied_or_refused(path)
    for position in [*random.integers(len(whole), size=100), *random.integers(len(whole) - 1500, len(whole), 200)]:
        altered = bytearray(whole)
        altered[position] ^= 1 << int(random.integers(8))
        path.write_bytes(altered)
        if not applied_or_refused(path):  # a date or a like field of the zip
            assert total(load_model(path), one_conversion(10, 10)) == pytest.approx(STORED[name], rel=1e-4)


@pytest.mark.parametrize("name", STORED)
def test_edited_content_is_refused_or_usable(tmp_path, name):
    content, random, refused = members(name), np.random.default_rng(0), 0
    for _ in range(400):
        document = parent = json.loads(content["model.json"])
        while True:
            key = list(parent if isinstance(parent, dict) else range(len(parent)))[random.integers(len(parent))]
            if not isinstance(parent[key], (dict, list)) or not parent[key] or random.random() < 0.2:
                break
            parent = parent[key]
        parent[key] = ODD_VALUES[random.integers(len(ODD_VALUES))]
        refused += applied_or_refused(packed(tmp_path / "m.lctm", content, **document))
    for array in sorted(content.keys() - {"model.json"}):
        for filling in (b"\x00", b"\x01", b"\x7f", b"\xff"):
            refused += applied_or_refused(
                packed(tmp_path / "m.lctm", {**content, array: filling * len(content[array])})
            )
    assert refused > 300
