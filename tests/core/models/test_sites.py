"""A simulated town whose parcels each differ from their class, and then really change."""

from types import SimpleNamespace

import numpy as np
import pytest
from helpers import LEFT, TOP, box, read_raster, write_polygons, write_raster
from planted import LEVELS, field, page_text
from scipy import ndimage

from lc_temperature_plugin import api
from lc_temperature_plugin.core.models.file import load_model
from lc_temperature_plugin.core.models.loading import load_training_data

PIXEL, PARCEL, PARCELS, BLUR = 30, 6, 45, 2.2  # m; pixels to a parcel; parcels along the town; the sensor's, in pixels
SCATTER = np.array([0.5, 0.5, 2.0, 0.5])  # °C by which a parcel differs from its class
FOREST, URBAN = 0, 2
SURFACE = {"quantity": "daytime surface", "units": "C"}


def pixels(parcels):
    return parcels.repeat(PARCEL, 0).repeat(PARCEL, 1)


def outline(row, column, side=1):
    metres = PARCEL * PIXEL
    return box(LEFT + column * metres, TOP - (row + side) * metres, LEFT + (column + side) * metres, TOP - row * metres)


def write_town(folder, blur=BLUR, cell_size=None):
    random, shape = np.random.default_rng(0), (PARCELS, PARCELS)
    classes = np.argmax([field(random, shape, 1) + bias for bias in (0, 0.3, 0.3, -0.7)], 0)
    own = SCATTER[classes] * random.standard_normal(shape)
    seen = ndimage.gaussian_filter(pixels(25 + 3 * LEVELS[classes] + own), blur)
    seen += field(random, seen.shape, 60) + 0.01 * random.standard_normal(seen.shape)
    town = SimpleNamespace(folder=folder, classes=classes, own=own, cover=folder / "cover.tif", model=folder / "m.lctm")
    town.map = write_raster(folder / "map.tif", pixels(classes).astype("u1") + 1, PIXEL)
    town.temperature = write_raster(folder / "t.tif", seen.astype("f4"), PIXEL, names=["JJA"])
    api.land_cover_shares(town.map, town.cover, **({"cell_size": cell_size} if cell_size else {"grid": town.map}))
    return town


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    town = write_town(tmp_path_factory.mktemp("town"))
    api.train(town.cover, town.temperature, town.model, **SURFACE)
    return town


def converted(town, tmp_path, shapes, new, model=None, **outputs):
    plan = write_polygons(tmp_path / f"to-{new}.gpkg", [(shape, {"to_class": str(new + 1)}) for shape in shapes])
    rows = api.scenario(model or town.model, town.map, plan, **outputs)
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def scattered(town, old):
    """Parcels of a class that lie apart."""
    rows, columns = np.nonzero(town.classes == old)
    apart = (rows % 3 == 1) & (columns % 3 == 1)
    return rows[apart], columns[apart]


@pytest.mark.parametrize(("old", "new"), [(URBAN, FOREST), (FOREST, URBAN)])
def test_the_range_holds_what_each_site_then_does(town, tmp_path, old, new):
    at = scattered(town, old)
    found = converted(town, tmp_path, [outline(*place) for place in zip(*at)], new)
    becomes = SCATTER[new] * np.random.default_rng(1).standard_normal((20, len(at[0])))
    miss = np.abs(3 * (LEVELS[new] - LEVELS[old]) + becomes - town.own[at] - found["dt_JJA"])
    interval, site_range = (found[name] - found["dt_JJA"] for name in ("upper_JJA", "site_upper_JJA"))
    assert np.mean(miss <= site_range) > 0.95 and (site_range > interval).all()
    assert site_range.mean() < 5 * np.sqrt(np.mean(miss**2))  # its allowances for new land and the map go unused here


def test_a_site_that_is_hot_today_cools_more(town, tmp_path):
    at = scattered(town, URBAN)
    effects = converted(town, tmp_path, [outline(*place) for place in zip(*at)], FOREST)["dt_JJA"]
    assert np.polyfit(town.own[at], effects, 1)[0] < -0.5
    truth = 3 * (LEVELS[FOREST] - LEVELS[URBAN]) - town.own[at]
    assert np.std(effects - truth) < 0.7 * np.std(truth)


def test_an_anomaly_belongs_to_the_land_that_was_measured(town, tmp_path):
    at = scattered(town, URBAN)
    shape = outline(*(each[town.own[at].argmax()] for each in at))

    def effect(name, start, new):
        (folder := tmp_path / name).mkdir()
        land = SimpleNamespace(model=town.model, map=start)
        return converted(land, folder, [shape], new, land_cover=folder / "after.tif")["total_JJA"][0]

    cleared, wooded = effect("cleared", town.map, 1), effect("wooded", town.map, FOREST)
    fields = tmp_path / "cleared/after.tif"
    assert effect("rebuilt", fields, URBAN) == pytest.approx(-cleared, rel=0.01)
    assert cleared + effect("then wooded", fields, FOREST) == pytest.approx(wooded, rel=0.01)


def test_the_scatter_is_learned_by_class_and_by_size(town):
    sites = load_model(town.model).sites[0]
    parcel = sites.scatter * sites.decay_at((PARCEL * PIXEL / 1000) ** 2)
    assert parcel[URBAN] == pytest.approx(SCATTER[URBAN], rel=0.3) and parcel[FOREST] < 0.7 * parcel[URBAN]
    assert sites.decay_at(1.0) < 0.8 * sites.decay_at(0.03) and sites.decay_at(1e-5) == sites.decay_at(1e-3)


def test_the_table_of_effects_is_for_typical_places_and_contributions_add_up(town, tmp_path):
    rows = api.effects(town.model, town.cover, percent=100)
    (row,) = (row for row in rows if (row["from_class"], row["to_class"]) == ("3", "1"))
    assert row["dt_JJA"] == pytest.approx(3 * (LEVELS[FOREST] - LEVELS[URBAN]), rel=0.15)
    converted(town, tmp_path, [outline(10, 10, 6)], FOREST, cover_change=tmp_path / "change.tif")
    api.predict(town.model, tmp_path / "change.tif", tmp_path / "dt.tif", contributions=tmp_path / "parts.tif")
    effect, parts = (read_raster(tmp_path / name).values for name in ("dt.tif", "parts.tif"))
    assert np.nanmin(effect) < -5
    np.testing.assert_allclose(parts.sum(0), effect[0], atol=1e-4)


def test_other_methods_get_a_range_too_and_the_report_leads_with_it(town, tmp_path):
    api.train(town.cover, town.temperature, tmp_path / "linear.lctm", method="Linear", **SURFACE)
    report = tmp_path / "report.html"
    found = converted(town, tmp_path, [outline(10, 10, 3)], FOREST, tmp_path / "linear.lctm", report=report)
    assert found["site_lower_JJA"] < found["lower_JJA"] < found["upper_JJA"] < found["site_upper_JJA"]
    assert f"95% range for this site is −{-found['site_lower_JJA'][0]:.2f}" in page_text(report)[:900]


@pytest.mark.parametrize(("blur", "cell_size"), [(1.5, None), (3.5, None), (BLUR, 10), (BLUR, 90)])
def test_it_is_fitted_at_the_sensors_resolution_and_answers_on_the_cover_layers_cells(tmp_path, blur, cell_size):
    town = write_town(tmp_path, blur, cell_size)
    data = load_training_data(town.cover, town.temperature, (), "C", SURFACE["quantity"])
    assert data.grid.transform[1] == pytest.approx(95, abs=5)
    assert data.model_grid.transform == read_raster(town.cover).transform


def test_pixels_finer_than_any_scanners_are_fitted_on_ten_metres(tmp_path):
    noise = np.random.default_rng(0).normal(30, 3, (700, 700)).astype("f4")
    cover_map = write_raster(tmp_path / "map.tif", (noise > 30).astype("u1") + 1, 1)
    api.land_cover_shares(cover_map, tmp_path / "cover.tif", grid=cover_map)
    data = load_training_data(tmp_path / "cover.tif", write_raster(tmp_path / "t.tif", noise, 1), (), "C")
    assert data.grid.transform[1] == data.model_grid.transform[1] == 10


def test_the_cover_layers_cells_do_not_decide_the_answer(town, tmp_path):
    coarse = write_town(tmp_path, cell_size=90)
    api.train(coarse.cover, coarse.temperature, coarse.model, **SURFACE)
    fine, other = (converted(each, each.folder, [outline(20, 8, 4)], 3) for each in (town, coarse))
    for column in "dt_JJA", "site_upper_JJA", "total_JJA":
        assert fine[column] == pytest.approx(other[column], rel=0.05)
