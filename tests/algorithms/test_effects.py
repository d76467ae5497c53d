import numpy as np
import planted
import pytest
from helpers import CRS, LEFT, TOP, altered, box, read_rows, write_polygons
from osgeo import ogr
from planted import CELL, CROPS, FOREST, LEVELS, URBAN, WATER
from qgis.core import QgsProcessingException

from lc_temperature_plugin.core.analysis import effects as survey
from lc_temperature_plugin.core.cover.legend import Legend
from lc_temperature_plugin.core.rasters.grid import spatial_reference

SIZE, NOISE = 48, 0.05


def band(first, last):
    """Whole rows of cells."""
    return box(LEFT - CELL, TOP - last * CELL, LEFT + (SIZE + 1) * CELL, TOP - first * CELL)


@pytest.fixture(scope="module")
def world(run, tmp_path_factory):
    """In winter, forest warms the north by 1 °C and cools the south by as much. Eight cells turn into water."""
    levels = np.tile(LEVELS, (2, SIZE, SIZE, 1))
    levels[0, : SIZE // 2, :, FOREST] = 1
    data = planted.world(size=SIZE, levels=levels, periods=("DJF", "JJA"), noise=NOISE)
    for at in list(zip(*np.nonzero(~data.predictors.change.any(-1) & (data.predictors.shares[..., CROPS] > 0.1))))[:8]:
        data.predictors.change[at][[CROPS, WATER]] = -0.05, 0.05
    layers = planted.write_world(data, tmp_path_factory.mktemp("world"))
    return data, {"COVER": layers["COVER"], "MODEL": run("train", **layers, OUTPUT=".lctm")["OUTPUT"]}


def table(run, inputs, log=None, **parameters):
    rows = read_rows(run("effects", log, **inputs, **parameters, OUTPUT=".gpkg")["OUTPUT"])
    return {(row["region"], row["from_class"], row["to_class"]): row for row in rows}


def test_planted_effects_event_rates_and_both_intervals(run, world):
    data, inputs = world
    rows = table(run, inputs, PERCENT=20)
    assert set(rows) == {("Whole area", planted.NAMES[old], planted.NAMES[new]) for old, new in planted.CONVERSIONS}
    for old, new in planted.CONVERSIONS:
        row, truth = rows["Whole area", planted.NAMES[old], planted.NAMES[new]], 0.2 * (LEVELS[new] - LEVELS[old])
        assert row["event_rate"] == pytest.approx(
            ((data.predictors.change[..., old] < 0) & (data.predictors.change[..., new] > 0)).mean()
        )
        assert row["percent"] == 20 and row["supported"] == 1 and row["dt_JJA"] == pytest.approx(truth, rel=0.1)
        assert row["prediction_lower_JJA"] < row["lower_JJA"] < truth < row["upper_JJA"] < row["prediction_upper_JJA"]
        assert 1.8 * NOISE < row["prediction_upper_JJA"] - row["dt_JJA"] < 3.5 * NOISE
    # The winter effect of forest averages out, but single cells show all of it.
    forest = rows["Whole area", "Crops", "Forest"]
    assert abs(forest["dt_DJF"]) < 0.05 and forest["prediction_upper_DJF"] > 0.2


def test_opposite_signs_in_two_regions_in_any_crs(run, world, tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "TILE", 20)
    features = []
    for name, rows in ("North", (0, 9)), ("South", (28, 48)), ("North", (9, 20)):
        shape = ogr.CreateGeometryFromWkt(band(*rows))
        shape.AssignSpatialReference(spatial_reference(CRS))
        shape.TransformTo(spatial_reference("EPSG:4326"))
        features.append((shape.ExportToWkt(), {"zone": name}))
    data, inputs = world
    regions = write_polygons(tmp_path / "regions.gpkg", features, "EPSG:4326")
    rows = table(run, inputs, PERCENT=30, REGIONS=regions, REGION_FIELD="zone")
    north, south = (rows[name, "Crops", "Forest"] for name in ("North", "South"))
    assert (north["dt_DJF"], south["dt_DJF"]) == pytest.approx((0.3, -0.3), abs=0.05)
    assert north["lower_DJF"] > 0 > south["upper_DJF"]
    assert (north["dt_JJA"], south["dt_JJA"]) == pytest.approx((-0.3, -0.3), abs=0.05)
    assert north["events"] == np.count_nonzero(data.predictors.change[:20, :, FOREST] > 0)
    assert north["event_rate"] == pytest.approx(north["events"] / (20 * SIZE))


def test_rare_changes_are_counted_and_the_usual_amount_is_supported(run, world):
    log, (_, inputs) = planted.recorder(), world
    result = run("effects", log, **inputs, OUTPUT=".gpkg", REPORT=".html")
    assert result["LEFT_OUT"] == 1 and any("Left out" in line for line in log.lines)
    for row in read_rows(result["OUTPUT"]):
        assert 5 <= row["percent"] <= 50 and row["supported"] == 1
    text = planted.page_text(result["REPORT"])
    assert "with 95% intervals" in text and "95% range of one cell" in text and "Collinearity" in text
    assert ("Whole area", "Crops", "Water") in table(run, inputs, LEAST_EVENTS=5)


def test_an_amount_beyond_the_data_is_marked(run, world):
    log = planted.recorder()
    row = table(run, world[1], log, PERCENT=100)["Whole area", "Crops", "Urban"]
    assert row["supported"] == 0 and row["lower_JJA"] < LEVELS[URBAN] < row["upper_JJA"]
    assert any("extrapolated" in warning for warning in log.warnings)


def test_regions_that_are_tiny_empty_or_elsewhere(run, world, tmp_path):
    log, far = planted.recorder(), box(0, 0, 1000, 1000)
    features = [(band(0, 30), {"id": 1}), (band(0, 0.1), {"id": 2}), (None, {"id": 3}), (far, {"id": 4})]
    rows = table(run, world[1], log, REGIONS=write_polygons(tmp_path / "some.gpkg", features), REGION_FIELD="id")
    assert {region for region, _, _ in rows} == {"Whole area", "1"}
    assert any("frequent enough to list in: 2, 3, 4" in warning for warning in log.warnings)
    with pytest.raises(QgsProcessingException, match=r"No polygon of REGIONS.*COVER covers x 4000000"):
        table(run, world[1], REGIONS=write_polygons(tmp_path / "far.gpkg", features[3:]))
    with pytest.raises(QgsProcessingException, match=r'REGIONS has no field "nome".*REGION_FIELD'):
        table(run, world[1], REGIONS=str(tmp_path / "some.gpkg"), REGION_FIELD="nome")


def test_classes_are_matched_by_code_or_name_and_foreign_ones_are_refused(run, world, tmp_path):
    data, inputs = world
    backwards = altered(
        data,
        legend=Legend(data.legend.classes[::-1]),
        shares=data.predictors.shares[..., ::-1],
        change=data.predictors.change[..., ::-1],
    )
    assert table(run, {**inputs, "COVER": planted.write_world(backwards, tmp_path)["COVER"]}) == table(run, inputs)
    renumbered = altered(data, legend=Legend.of((code, name, "") for code, name in enumerate(planted.NAMES)))
    assert table(run, {**inputs, "COVER": planted.write_world(renumbered, tmp_path)["COVER"]}) == table(run, inputs)
    foreign = altered(data, legend=Legend.of((code, f"Zone {code}", "") for code in range(4)))
    with pytest.raises(QgsProcessingException, match="COVER has no land in the model's classes"):
        table(run, {**inputs, "COVER": planted.write_world(foreign, tmp_path)["COVER"]})


def test_one_date_lists_both_directions_of_classes_that_occur_nearby(run, tmp_path):
    data = planted.world(two_dates=False, size=24)
    data.predictors.shares[8:, :, CROPS] += data.predictors.shares[8:, :, WATER]
    data.predictors.shares[8:, :, WATER] = 0
    layers = planted.write_world(planted.with_temperature(data, 15 + data.predictors.shares @ LEVELS), tmp_path)
    model = run("train", **layers, METHOD=5, OUTPUT=".lctm")["OUTPUT"]
    log, regions = planted.recorder(), write_polygons(tmp_path / "regions.gpkg", [(band(0, 8), {})])
    rows = table(run, {"MODEL": model, "COVER": layers["COVER"]}, log, PERCENT=10, REGIONS=regions)
    assert rows["Feature 1", "Urban", "Water"]["event_rate"] == 1
    assert any("one response for the whole area" in warning for warning in log.warnings)
    there, back = rows["Whole area", "Urban", "Water"], rows["Whole area", "Water", "Urban"]
    assert (there["dt_JJA"], back["dt_JJA"]) == pytest.approx((-0.4, 0.4), abs=0.01)
    assert there["event_rate"] == back["event_rate"] == pytest.approx(9 / 24)
