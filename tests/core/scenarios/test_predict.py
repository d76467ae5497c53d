"""The effect of a mapped change."""

import numpy as np
import pytest
from helpers import LEFT, TOP, read_raster
from known_model import CELLS, GRID, LEGEND, WKT, applied, cells, known_model, landed, listening, mixed, on_grid

from lc_temperature_plugin.core.cover.layer import Cover, create_cover
from lc_temperature_plugin.core.cover.legend import Legend
from lc_temperature_plugin.core.errors import UserError
from lc_temperature_plugin.core.rasters.grid import Grid
from lc_temperature_plugin.core.scenarios import predict as module
from lc_temperature_plugin.core.scenarios.predict import PredictionFiles, predict


def predicted(folder, cover, model=None):
    files = PredictionFiles(
        *(folder / f"predicted_{name}.tif" for name in ("effect", "lower", "upper", "support", "parts"))
    )
    warnings = []
    predict(model or known_model(), cover, files, listening(warnings))
    return on_grid(files.effect), files, " ".join(warnings)


def write_change(folder, amounts, source, target, legend=LEGEND, grid=GRID):
    """Equal shares, of which `amounts` (row, column) pass between two classes, given by their places in `legend`."""
    change = np.zeros((*amounts.shape, len(legend)), "f4")
    change[..., source], change[..., target] = -amounts, amounts
    with create_cover(folder / "cover.tif", grid, legend, True) as writer:
        writer.write(Cover(change * 0 + 1 / len(legend) + amounts[..., None] * 0, change, np.ones(amounts.shape, "f4")))
    return folder / "cover.tif"


def some_amounts(side=CELLS):
    random = np.random.default_rng(0)
    return random.uniform(0, 0.2, (side, side)) * (random.random((side, side)) < 0.5)


def test_it_agrees_with_the_scenario_and_its_contributions_add_up(tmp_path, monkeypatch):
    model, polygons = (
        known_model(bend=0.5),
        [(cells(5.3, 5, 9, 8.8), "Forest"), (cells(10, 6, 13.1, 9), "Urban", 20, 60)],
    )
    _, expected, scenario = applied(tmp_path, mixed(), polygons, model, cover_change=tmp_path / "change.tif")
    monkeypatch.setattr(module, "LARGEST", 4)
    effect, files, warnings = predicted(tmp_path, scenario.cover_change, model)
    assert effect == pytest.approx(expected, abs=1e-5) and not warnings
    assert on_grid(files.upper) == pytest.approx(on_grid(scenario.upper), abs=1e-5)
    parts = on_grid(files.contributions).reshape(2, 4, CELLS, CELLS)
    assert parts.sum(1) == pytest.approx(effect, abs=1e-5) and parts[0, 0].min() < -0.3 and not parts[:, 3].any()
    assert read_raster(files.contributions).names[4] == "DJF: Forest"


def test_no_change_is_exactly_zero_and_unmapped_cells_are_nodata(tmp_path):
    amounts = np.zeros((CELLS, CELLS))
    amounts[3, 4] = np.nan
    effect = predicted(tmp_path, write_change(tmp_path, amounts, 1, 0))[0]
    assert np.array_equal(effect[0], amounts, equal_nan=True)


def test_a_finer_layer_is_averaged_and_its_classes_are_matched_by_code(tmp_path):
    amounts, grid = some_amounts(2 * CELLS), Grid((LEFT, 500, 0, TOP, 0, -500), 2 * CELLS, 2 * CELLS, WKT)
    legend = Legend(LEGEND.classes[2:0:-1])
    effect = predicted(tmp_path, write_change(tmp_path, amounts, 1, 0, legend, grid))[0]
    assert effect[0] == pytest.approx(landed(2 * amounts.reshape(CELLS, 2, CELLS, 2).mean((1, 3))), abs=1e-5)


def test_a_layer_smaller_than_a_cell_does_not_pass_for_the_cell(tmp_path):
    grid = Grid((LEFT + 5200, 100, 0, TOP - 5200, 0, -100), 3, 3, WKT)
    effect = predicted(tmp_path, write_change(tmp_path, np.full((3, 3), 0.25), 1, 2, grid=grid))[0]
    assert effect[0, 5, 5] == pytest.approx(landed(np.full((1, 1), 2 * 0.25 * 0.09))[0, 0], 1e-3)


@pytest.mark.parametrize(("target", "name"), [(3, "Crops to Water"), (4, "Solar")])
def test_changes_without_evidence_get_no_number(tmp_path, target, name):
    legend, amounts = Legend((*LEGEND.classes, *Legend.of([(77, "Solar", "")]).classes)), np.zeros((CELLS, CELLS))
    amounts[5, 5] = 0.1
    effect, files, warnings = predicted(tmp_path, write_change(tmp_path, amounts, 1, target, legend))
    assert np.isnan(effect[:, 5, 5]).all() and np.nanmax(np.abs(effect)) == 0
    assert on_grid(files.support)[0, 5, 5] == 0 and name in warnings and "10 ha" in warnings


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([(1, "A", ""), (2, "B", ""), (10, "Forest", "")], "do not fit the model"),
        ([(10, "Green", ""), (20, "Green", ""), (30, "Urban", "")], "keeps apart"),
        ([(10, "Arable", ""), (20, "Trees", ""), (30, "Urban", "")], '10 is "Arable" in the map'),
    ],
)
def test_another_legend_is_refused(tmp_path, entries, message):
    with pytest.raises(UserError, match=message):
        predicted(tmp_path, write_change(tmp_path, some_amounts(), 1, 0, Legend.of(entries)))


def test_classes_with_other_codes_are_matched_by_name(tmp_path):
    expected = predicted(tmp_path, write_change(tmp_path, some_amounts(), 1, 0))[0]
    swapped = Legend.of([(10, "crops", ""), (20, "forest", ""), (30, "urban", "")])
    effect = predicted(tmp_path, write_change(tmp_path, some_amounts(), 0, 1, swapped))[0]
    assert effect == pytest.approx(expected, abs=1e-5) and expected.min() < -0.1


def test_one_date_and_another_place_are_refused(tmp_path):
    with create_cover(tmp_path / "shares.tif", GRID, LEGEND, False):
        pass
    with pytest.raises(UserError, match="one date"):
        predicted(tmp_path, tmp_path / "shares.tif")
    elsewhere = Grid((LEFT + 1e6, 1000, 0, TOP, 0, -1000), CELLS, CELLS, WKT)
    with pytest.raises(UserError, match="do not overlap"):
        predicted(tmp_path, write_change(tmp_path, some_amounts(), 1, 0, grid=elsewhere))
