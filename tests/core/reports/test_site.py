"""What a map of a site shows."""

import math

import numpy as np
import pytest
from known_model import CROPS, applied, baseline_of, cells, known_model, uniform
from scipy import ndimage

from lc_temperature_plugin.core.geometry.edges import Edges
from lc_temperature_plugin.core.rasters.grid import Grid, Window, spatial_reference
from lc_temperature_plugin.core.reports.site import (
    frame,
    north_in,
    pixels_of,
    placed_names,
    read_effect,
    site_map,
    site_pixels,
)


def test_a_drawing_is_framed_with_one_boundary_and_shows_what_is_smaller_than_a_pixel(tmp_path):
    corners = [(8 + row / 2, 8 + column / 2) for row in range(8) for column in range(8)]
    plots = [(cells(x, y, x + 0.498, y + 0.498), "Forest") for x, y in corners]  # with a drawing's hairline gaps
    houses = [(cells(x + 0.2, y + 0.2, x + 0.26, y + 0.26), "Urban") for x, y in corners]  # the map's pixels are 0.1
    result, _, files = applied(tmp_path, uniform(CROPS), [*plots, *houses])
    names = result.overlay.model.legend.names
    site = site_map(
        read_effect("", result.overlay, files.effect, 0), baseline_of(tmp_path, uniform(CROPS), known_model())
    )
    (before, after), cell = site.land, site.pixels.width / site.view.width
    assert site.view.width <= 8 and site.boundary.sum() == pytest.approx(16 * cell**2, 0.01)
    assert ndimage.label(site.boundary)[1] == ndimage.label(~site.boundary)[1] == 1
    assert (before == names.index("Crops")).all() and (after[~site.boundary] == names.index("Crops")).all()
    assert ndimage.label(after == names.index("Urban"))[1] == 64
    assert np.mean(after[site.boundary] == names.index("Forest")) > 0.96


def test_scattered_trees_are_not_blacked_out_by_their_outlines(tmp_path):
    trees = [(cells(x, y, x + 0.02, y + 0.02), "Forest") for x, y in np.random.default_rng(0).uniform(2, 22, (400, 2))]
    for count in 20, 400:
        result, _, files = applied(tmp_path, uniform(CROPS), trees[:count])
        view = frame([read_effect("", result.overlay, files.effect, 0)])
        boundary = site_pixels(result.overlay.edges, view, pixels_of(result.overlay.model.grid, view))
        assert ndimage.label(boundary)[1] == (20 if count == 20 else 0)


@pytest.mark.parametrize(
    ("crs", "x", "y", "degrees"),
    [("EPSG:32632", 500_000, 5_700_000, 0), ("EPSG:3413", 1e6, 0, -90), ("EPSG:3413", -1e6, -1e6, 45)],
)
def test_the_arrow_points_to_true_north(crs, x, y, degrees):
    grid = Grid((x - 150, 30, 0, y + 150, 0, -30), 10, 10, spatial_reference(crs).ExportToWkt())
    assert math.degrees(north_in(grid, Window(0, 0, 10, 10))) == pytest.approx(degrees, abs=0.1)


def test_a_project_in_several_places_is_named_on_them_and_not_between():
    places = [Window(0, 0, 40, 40), Window(0, 41, 40, 39), Window(70, 90, 10, 10)]
    names = placed_names(Edges.joined(map(Edges.of_window, places)), ["Green belt"], 100)
    assert names == [("Green belt", 20, 40), ("Green belt", 70, 95)]


def test_neighbours_names_do_not_cover_each_other():
    park = Edges.joined(map(Edges.of_window, [Window(0, 0, 12, 12), Window(70, 80, 10, 10)]))
    works = Edges.of_window(Window(70, 90, 10, 10))
    edges = Edges(*map(np.hstack, zip(park._replace(shape=0 * park.shape), works._replace(shape=0 * works.shape + 1))))
    assert placed_names(edges, ["Park", "Works"], 100) == [("Park", 0, 6), ("Works", 70, 95), ("Park", 86, 85)]
