"""Cancel is looked at inside every loop over users' features. Work is counted in calls to OGR, since times vary."""

import sys
from itertools import count

import numpy as np
import pytest
from helpers import write_raster
from known_model import CELLS, baseline_of, cells, known_model, mixed, scenario_of
from osgeo import ogr

from lc_temperature_plugin.core.analysis.census import Census
from lc_temperature_plugin.core.analysis.effects import find_occurrence
from lc_temperature_plugin.core.analysis.exposure import Question, count_exposure
from lc_temperature_plugin.core.analysis.opportunity import Search, find_opportunities
from lc_temperature_plugin.core.cover.build import CoverOptions, MapInput, land_cover_shares
from lc_temperature_plugin.core.cover.layer import open_cover
from lc_temperature_plugin.core.errors import Cancelled
from lc_temperature_plugin.core.geometry import intersections, shapes
from lc_temperature_plugin.core.progress import Progress
from lc_temperature_plugin.core.rasters.earth import transform_wkb
from lc_temperature_plugin.core.scenarios.apply import ScenarioFiles, apply_scenario
from lc_temperature_plugin.core.scenarios.polygons import Polygon, Scenario
from lc_temperature_plugin.core.scenarios.rasters import EffectFiles
from lc_temperature_plugin.core.scenarios.summary import conversion_results, summary_rows

MODEL, ACROSS = known_model(slope=0.05), 25
PLAN = scenario_of([(cells(2, 2, 12, 9), "Forest")])
DEGREES = "EPSG:4326"


def parcels():
    """Each overlaps its neighbours. They are in degrees, so that they must be transformed too."""
    corners = np.ndindex(ACROSS, ACROSS)
    plain = scenario_of([(cells(0.9 * x, 0.9 * y, 0.9 * x + 1.1, 0.9 * y + 0.7), "Forest") for x, y in corners])
    moved = [Polygon(each.label, transform_wkb(plain.wkt, DEGREES, each.wkb), "Forest") for each in plain.polygons]
    return Scenario(moved, DEGREES)


@pytest.fixture(params=["scenario", "zones", "zones on tracts", "tracts", "mask", "regions"])
def job(request, tmp_path, monkeypatch):
    """A function of a `Progress`."""
    monkeypatch.setattr(shapes, "AT_ONCE", 4)
    monkeypatch.setattr(intersections, "SHAPES_AT_ONCE", 16)
    monkeypatch.setattr(intersections, "MERGED_AT_ONCE", 8)
    baseline, many, effect = baseline_of(tmp_path, mixed(), MODEL), parcels(), tmp_path / "effect.tif"
    people = write_raster(tmp_path / "people.tif", np.random.default_rng(0).gamma(1, 20, (CELLS, CELLS)), 1000)
    questions = {
        "zones": Question(people, many),
        "zones on tracts": Question(Census(PLAN, [100]), many),
        "tracts": Question(Census(many, [5] * ACROSS**2), PLAN),
    }
    if request.param in questions:
        return lambda progress: count_exposure(MODEL, baseline, PLAN, questions[request.param], progress)
    if request.param == "regions":
        land_cover_shares(MapInput(baseline.source), tmp_path / "cover.tif", CoverOptions(cell_size=1000))
        cover = open_cover(tmp_path / "cover.tif")
        merging = np.eye(len(cover.legend), len(MODEL.legend) + 1)
        return lambda progress: find_occurrence(MODEL, cover, merging, many, progress)
    if request.param == "mask":
        search = Search("Forest", mask=many, budget_km2=20)
        return lambda progress: find_opportunities(MODEL, baseline, search, EffectFiles(effect), True, progress)
    files = ScenarioFiles(effect, land_cover=tmp_path / "after.tif")
    return lambda progress: apply_scenario(MODEL, baseline, many, files, None, progress)


def test_no_loop_over_the_features_goes_without_a_look_at_cancel(job):
    calls = [0]  # to OGR, since each look

    def count_call(frame, event, _):
        calls[-1] += event == "call" and frame.f_code.co_filename == ogr.__file__

    sys.setprofile(count_call)
    try:
        job(Progress(cancelled=lambda: calls.append(0)))
    finally:
        sys.setprofile(None)
    assert max(calls) < ACROSS**2 < sum(calls)


def test_the_rows_and_the_conversions_of_a_finished_map_look_at_cancel(tmp_path):
    result, looks = apply_scenario(MODEL, baseline_of(tmp_path, mixed(), MODEL), parcels()), []
    summary_rows(result.overlay, result.sums, progress=Progress(cancelled=lambda: looks.append(0)))
    assert len(looks) > ACROSS**2
    with pytest.raises(Cancelled):
        conversion_results(result.overlay, Progress(cancelled=lambda: True))


def test_a_cancelled_job_stops_with_no_other_error(job):
    looks = count()
    job(Progress(cancelled=lambda: next(looks) < 0))
    for last in np.linspace(0, 0.95 * next(looks), 4):
        seen = count()
        with pytest.raises(Cancelled):
            job(Progress(cancelled=lambda: next(seen) >= last))  # noqa: B023
