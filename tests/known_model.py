"""A model with known values, and maps and polygons to apply it to."""

from dataclasses import dataclass, replace

import numpy as np
from helpers import CRS, LEFT, TOP, box, read_raster, write_raster
from osgeo import ogr
from scipy import ndimage

from lc_temperature_plugin.core.cover.legend import Legend
from lc_temperature_plugin.core.cover.maps import open_baseline
from lc_temperature_plugin.core.models.model import Model
from lc_temperature_plugin.core.models.response import CellEffects, Response
from lc_temperature_plugin.core.models.scores import Scores
from lc_temperature_plugin.core.models.sensor import Sensor
from lc_temperature_plugin.core.models.site_variation import SiteVariation
from lc_temperature_plugin.core.models.support import NeighbourhoodSupport
from lc_temperature_plugin.core.progress import SILENT, Progress
from lc_temperature_plugin.core.rasters.grid import Grid, spatial_reference
from lc_temperature_plugin.core.reports.findings import findings_of
from lc_temperature_plugin.core.reports.scenario import write_scenario_report
from lc_temperature_plugin.core.scenarios.answer import answer_of
from lc_temperature_plugin.core.scenarios.apply import ScenarioFiles, apply_scenario
from lc_temperature_plugin.core.scenarios.polygons import Polygon, Scenario

LEGEND = Legend.of([(10, "Forest", "#207020"), (20, "Crops", "#e0d060"), (30, "Urban", "#909090"), (40, "Water", "")])
FOREST, CROPS, URBAN, WATER = 10, 20, 30, 40
LEVELS = np.array([-1.0, 0.0, 2.0, -2.0])  # °C of a whole cell in summer; half as much in winter
ERROR = 0.05  # the standard error of each class's level
SENT = 0.4
# Lopsided, so that a mirrored or transposed spread shows.
SPILL = np.zeros((1, 5, 5))
SPILL[0, 2, 2:], SPILL[0, 1, 2] = (0.3, 0.4, 0.1), 0.2
# It sees a place one cell further down and two further left, on average.
POINT_SPREAD = np.zeros((7, 7))
POINT_SPREAD[3:6, :3] = np.outer((1, 2, 1), (1, 2, 1)) / 16
SENSOR = Sensor(POINT_SPREAD, np.array([0.8, 0.0, -0.6, 0.0]))
CELLS, CELL, PIXEL = 24, 1000, 100
WKT = spatial_reference(CRS).ExportToWkt()
GRID = Grid((LEFT, CELL, 0, TOP, 0, -CELL), CELLS, CELLS, WKT)
# Every site is just like its class, so that ranges equal intervals.
ALIKE = replace(SiteVariation.of_scatter(np.zeros(4), np.ones(1), np.ones(1), True), relative_error=np.array(0.0))


@dataclass
class KnownResponse(Response):
    levels: np.ndarray
    bend: float = 0.0  # how much more the first of a class counts
    slope: float = 0.0  # how much stronger effects get with each column
    sensor: Sensor = None
    kernel = SPILL

    def _parts(self, change):
        before, after = (
            shares + self.bend * shares * (1 - shares) for shares in (change.before.astype("f8"), change.after)
        )
        return (after - before).T * (1 + self.slope * change.columns)

    def cell_effects(self, change, errors=True):
        parts = self._parts(change)
        local = np.vstack([self.levels @ parts, *([ERROR * parts] if errors else [])]).astype("f4")
        return CellEffects((1 - SENT) * local, SENT * local)

    def contributions(self, change):
        local = self.levels[:, None] * self._parts(change)
        return CellEffects((1 - SENT) * local, SENT * local)

    def arrays(self):
        return {"levels": self.levels}

    @classmethod
    def from_arrays(cls, arrays, classes, grid):
        return cls(arrays["levels"])


def known_model(grid=GRID, largest=1.0, skill=0.5, blur=0.0, clouded=(), sites=ALIKE, **response):
    """It has seen every conversion among forest, crops and urban but urban to crops, and none of water.

    `clouded` are pairs of class indices that it has not seen in winter.
    """
    events = np.zeros((4, 4), int)
    events[:3, :3] = 100 - 100 * np.eye(3)
    events[2, 1] = 0
    seen, table = events > 0, np.ones((2, 5))
    support = NeighbourhoodSupport(
        events=events,
        event_rate=seen * 0.1,
        typical=seen * largest / 2,
        largest=seen * largest,
        largest_change=np.ones(4),
        effect_scale=1.0,
        blur=np.full(2, blur),
        distances=np.zeros((4, 4, 1, 1), "u1"),
        knot_spacing=CELLS,
        noise=0.1,
        untraced=np.zeros((4, 4)),
    )
    winter = events.copy()
    for old, new in clouded:
        winter[old, new] = winter[new, old] = 0
    supports = support, replace(support, events=winter)
    scores = Scores(100 * table, (1 - skill) * table, table, table, table)
    responses = KnownResponse(LEVELS, **response), KnownResponse(LEVELS / 2, **response)
    about = "Local effects", LEGEND, grid, ("JJA", "DJF"), "simulated air", True
    return Model(*about, responses, supports, scores, {}, (sites, sites) if sites else ())


def landed(local):
    """A map of cells' own effects, after the spread."""
    return (1 - SENT) * local + SENT * ndimage.convolve(local, SPILL[0], mode="constant")


def mixed(seed=0, codes=(FOREST, CROPS, URBAN), side=CELLS * CELL // PIXEL):
    return np.random.default_rng(seed).choice(np.array(codes, "u1"), (side, side))


def uniform(code):
    return mixed(codes=[code])


def cells(left, top, right, bottom):
    """A rectangle, counted in cells from the grid's corner."""
    return box(LEFT + left * CELL, TOP - bottom * CELL, LEFT + right * CELL, TOP - top * CELL)


def scenario_of(polygons, crs=CRS):
    """`polygons` are WKT, to_class, and perhaps from_class and percent."""
    features = [
        Polygon(f"Feature {number}", bytes(ogr.CreateGeometryFromWkt(wkt).ExportToIsoWkb()) if wkt else b"", *rest)
        for number, (wkt, *rest) in enumerate(polygons, 1)
    ]
    return Scenario(features, spatial_reference(crs).ExportToWkt())


def baseline_of(folder, codes, model, **raster):
    """`codes` are a map's values or a file's path."""
    path = codes if isinstance(codes, str) else write_raster(folder / "baseline.tif", codes, **{"nodata": 0, **raster})
    return open_baseline(path, model.legend, within=model.grid)


def on_grid(path, grid=GRID, fill=0.0):
    """An output's values on the model's whole grid."""
    raster = read_raster(path)
    row, column = (round(float(at)) for at in grid.to_cells(raster.transform[0], raster.transform[3]))
    values = np.full((len(raster.values), grid.height, grid.width), fill)
    values[:, row : row + raster.values.shape[1], column : column + raster.values.shape[2]] = raster.values
    return values


def listening(messages):
    return Progress(warn=messages.append)


def applied(
    folder, codes, polygons, model=None, crs=CRS, weights=None, raster=(), report=None, as_measured=False, **files
):
    """The result, the effect (period, row, column) on the whole grid, and the files."""
    model = model or known_model()
    names = "effect", "lower", "upper", "support"
    files = replace(ScenarioFiles(*(folder / f"{name}.tif" for name in names)), **files)
    baseline = baseline_of(folder, codes, model, **dict(raster))
    result = apply_scenario(model, baseline, scenario_of(polygons, crs), files, weights, as_measured=as_measured)
    if report:
        write_scenario_report(report, findings_of(result, baseline, files.effect, 0, answer_of(result, 0), SILENT))
    return result, on_grid(files.effect, model.grid), files
