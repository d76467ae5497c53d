"""From a class raster, polygons and percent rasters to one cover layer and its grid."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...errors import UserError
from ...executor import THREADS
from ...outputs import PathLike, staged_outputs
from ...progress import SILENT, Progress
from ...rasters.earth import LON_LAT, describe_crs, spatial_reference, transform_points, wkt_of
from ...rasters.grid import Grid, no_overlap, require_overlap
from ...rasters.provenance import record_provenance
from ...text import tr
from ..build import DEFAULTS, MAX_CELLS, CoverOptions, MapInput, grid_over, open_grid, shares_onto
from ..classes import evident_names
from ..layer import create_cover, open_cover
from ..legend import Legend, LegendTable, tidy
from ..maps import CoverMap, open_map
from ..naming import labels_of, merged
from ..provenance import provenance_of_cover
from ..roles import with_roles
from .compositing import (
    REST_COLOUR,
    TILE_SIDE,
    Classes,
    Layers,
    PercentLayer,
    composite,
    from_the_top,
    open_percent,
    with_scale,
)
from .polygons import EdgeStore, Polygons, PolygonSource, PolygonTiles, open_polygons, read_polygons

POLYGON_PIXEL = 10  # metres, where no raster sets the size: finer than any thermal sensor
_TRUE_SCALE = 0.02  # polygons in a CRS further than this from true scale get a UTM grid
_MOST_PARTS = 10  # of a pixel's side: from the 10 m of the usual maps to the 100 m of a thermal sensor
# Footprints fill less than this part of the squares, of so many metres, that they lie in. Land-use maps fill them all.
_FOOTPRINT_FILL, _FOOTPRINT_SQUARE = 0.6, 50
_CACHED_TILES = 16  # written tiles that GDAL may hold in memory


def extent_of(polygons: Polygons) -> Grid:
    """One cell that holds them all."""
    left, bottom, right, top = polygons.bounds
    crs = describe_crs(polygons.wkt)
    if crs.geographic and max(abs(bottom), abs(top)) * crs.unit > math.pi / 2 + 1e-6:
        message = tr("The coordinates of POLYGONS are no degrees, but its CRS is {crs}. Assign it its right CRS.")
        raise UserError(message.format(crs=crs.name))
    return Grid((left, right - left, 0, top, 0, bottom - top), 1, 1, polygons.wkt)


def are_footprints(polygons: Polygons) -> bool:
    """Whether they are small and stand apart, as buildings do."""
    extent = extent_of(polygons)
    metres = np.divide(extent.cell_size, (-extent.transform[5], extent.transform[1]))
    row, column = np.floor(polygons.corners * (metres / _FOOTPRINT_SQUARE)[:, None])
    squares = np.count_nonzero(np.diff(np.sort(row * 2**24 + column))) + 1
    return bool(polygons.areas.sum() * metres.prod() < _FOOTPRINT_FILL * squares * _FOOTPRINT_SQUARE**2)


def leading(classes: Grid | None, percents: Sequence[Grid]) -> Grid | None:
    """The pixels on which the inputs are laid over each other.

    They are a percent raster's, which does not say where in a pixel its trees stand: on a finer class raster, it would
    thin the woods and plant the roofs beside them.
    """
    return min(percents, key=lambda each: round(math.log(math.prod(each.cell_size)) * 100), default=classes)


def choose_grid(
    lead: Grid | None, rasters: Sequence[tuple[str, Grid]], limit: Grid | None, pixel_size: float | None
) -> Grid:
    """The pixels of `lead`, one of the named `rasters`, where all of them and `limit` overlap."""
    if pixel_size is not None and not 0 < pixel_size < math.inf:
        raise UserError(tr("PIXEL_SIZE must be a length in metres, above zero."))
    if limit and not rasters:
        return _grid_around(limit, pixel_size or POLYGON_PIXEL)
    name, grid = next(each for each in rasters if each[1] is lead)
    for other_name, other in [*rasters, *([("POLYGONS", limit)] if limit else [])]:
        grid = grid.part(require_overlap(grid, other, name, other_name))
    return grid_over(grid, pixel_size) if pixel_size else grid


def _grid_around(extent: Grid, pixel_size: float) -> Grid:
    """On whole multiples of the size, so that the maps of two dates have the same pixels."""
    crs, wkt = describe_crs(extent.wkt), extent.wkt
    x, y = extent.to_map(*np.meshgrid(np.linspace(0, 1, 17), np.linspace(0, 1, 17)))
    scale = math.sqrt(math.prod(extent.cell_size) / math.prod(extent.nominal_cell_size))
    if crs.geographic or abs(scale - 1) > _TRUE_SCALE:
        longitude, latitude = transform_points(wkt, wkt_of(spatial_reference(LON_LAT)), *extent.to_map(0.5, 0.5))
        if np.isfinite(longitude) and np.isfinite(latitude):
            zone = (32601 if latitude >= 0 else 32701) + int((longitude + 180) // 6 % 60)
            wkt = wkt_of(spatial_reference(f"EPSG:{zone}"))
            x, y = transform_points(extent.wkt, wkt, x, y)
    if not np.isfinite([x, y]).all():
        raise UserError(tr("POLYGONS spans too much of the globe for one map. Clip it to your area, or give a GRID."))
    step = pixel_size / describe_crs(wkt).unit
    left, bottom = (math.floor(each.min() / step + 1e-6) for each in (x, y))
    right, top = (math.ceil(each.max() / step - 1e-6) for each in (x, y))
    return Grid((left * step, step, 0, top * step, 0, -step), max(top - bottom, 1), max(right - left, 1), wkt)


def subdivision(grid: Grid, lead: Grid) -> int:
    """Into how many parts to divide a pixel's side, so that what lies on what is settled on pixels like `lead`'s."""
    affordable = math.isqrt(MAX_CELLS // (grid.height * grid.width))
    return max(min(round(math.sqrt(math.prod(grid.cell_size) / math.prod(lead.cell_size))), _MOST_PARTS, affordable), 1)


def check_size(grid: Grid) -> None:
    if grid.height * grid.width > MAX_CELLS:
        message = tr(
            "The map would have {width:,} by {height:,} pixels, and the limit is {limit:,}. Give a larger PIXEL_SIZE, "
            "or a GRID of your area."
        )
        raise UserError(message.format(width=grid.width, height=grid.height, limit=MAX_CELLS))


@dataclass(frozen=True)
class MapSources:
    """What a map is built from, from the bottom up. Give at least one of the three.

    Attributes:
        classes: A map of class codes, or a stack of shares.
        polygons: A vector file, which may end in "|layername=name".
        class_field: The polygons' field with each one's class: a name or a code.
        polygon_class: The class of polygons without one.
        percent_layers: Rasters from 0 to 100, or from 0 to 1.
        percent_names: The class of each, as a list or separated by commas.
        rest_name: The class of the land that nothing else accounts for.
    """

    classes: MapInput | None = None
    polygons: PathLike | PolygonSource | None = None
    class_field: str = ""
    polygon_class: str = ""
    percent_layers: Sequence[PathLike] = ()
    percent_names: str | Sequence[str] = ()
    rest_name: str = ""


def build_map(
    sources: MapSources, output: PathLike, options: CoverOptions = DEFAULTS, progress: Progress = SILENT
) -> dict[str, float]:
    """Write a one-date cover layer, and return each class's km² by name.

    Args:
        sources: The inputs, on any grids and in any CRSs.
        output: The GeoTIFF to write.
        options: The legend, the codes that are no data, and the grid. `cell_size` is the pixel size in metres.
        progress: Takes progress and messages, and may cancel.
    """
    table = options.legend_table()
    percents, source = _percent_layers(sources, options), _polygon_source(sources)
    given, known = sources.classes, table.legend if table else None
    base = given and open_map(given.source, given.band, known, "INPUT", options.variable, options.no_data, given.style)
    inputs = [each for each in (base, source, *percents) if each]
    if not inputs:
        raise UserError(tr("Give at least one of INPUT, POLYGONS and PERCENT_LAYERS."))
    rasters = [("INPUT", base.grid)] if base else []
    rasters += [(f'"{each.name}"', each.grid) for each in percents]
    lead = leading(base.grid if base else None, [each.grid for each in percents])
    wanted = open_grid(options.grid) if options.grid else None
    files = [options.legend_file, *(file for each in (*inputs, wanted) if each for file in each.files)]
    with staged_outputs(filter(None, files)) as outputs:
        path = outputs.stage(output)
        with tempfile.TemporaryFile(dir=Path(path).parent) as spool:
            polygons = None
            if source:
                source = source._replace(wkt=source.wkt or _assumed_crs(rasters, progress))
                polygons = read_polygons(source, EdgeStore(spool), progress.part(0, 0.25))
            on_rest = not base and (bool(tidy(sources.rest_name)) or not polygons or _need_rest(polygons))
            limit = extent_of(polygons) if polygons and not (rasters and (base or on_rest)) else None
            grid = wanted.grid if wanted else choose_grid(lead, rasters, limit, options.cell_size)
            check_size(grid)
            split = subdivision(grid, lead) if lead and len(inputs) > 1 else 1
            job = _Assembly(sources, options, table, grid.subdivided(split), progress)
            if base and given:
                job.add_base(given, base, outputs.scratch(output))
            if polygons:
                job.add_polygons(polygons)
            legend, layers = job.finish(percents, on_rest, split)
            declared = {**(base.roles if base else {}), **(known.declared_roles if known else {})}
            stored = {str(code): role for code, role in declared.items() if code in legend.by_code}
            legend = with_roles(with_roles(legend, stored), options.roles)
            credits = [credit for each in inputs for credit in each.credits]
            areas = _write(path, grid, layers, legend, credits, progress.part(0.6, 1))
        _report(grid, legend, areas, progress)
        others = [*(each.files[0] for each in inputs if each is not base and each.files), str(options.legend_file)]
        record_provenance(path, provenance_of_cover([base] if base else [], progress.raised, others))
    return dict(zip(legend.names, areas.tolist()))


def _percent_layers(sources: MapSources, options: CoverOptions) -> list[PercentLayer]:
    given = sources.percent_names
    names = [name for name in map(tidy, given.split(",") if isinstance(given, str) else given) if name]
    if len(names) != len(sources.percent_layers):
        message = tr(
            "PERCENT_LAYERS has {layers} rasters and PERCENT_NAMES has {names} names. Give each raster's class, in "
            'the same order and separated by commas, as in "Trees, Impervious".'
        )
        raise UserError(message.format(layers=len(sources.percent_layers), names=len(names)))
    return [open_percent(source, name, options.no_data) for source, name in zip(sources.percent_layers, names)]


def _polygon_source(sources: MapSources) -> PolygonSource | None:
    if not sources.polygons:
        return None
    if not (sources.class_field or tidy(sources.polygon_class)):
        message = tr(
            "POLYGONS needs a class. Set CLASS_FIELD to the field that holds it or, if they are all of one class "
            "such as Buildings, type that in POLYGON_CLASS."
        )
        raise UserError(message)
    given = sources.polygons
    return given if isinstance(given, PolygonSource) else open_polygons(given, sources.class_field)


def _assumed_crs(rasters: Sequence[tuple[str, Grid]], progress: Progress) -> str:
    if not rasters:
        raise UserError(tr("POLYGONS has no CRS. Give it its CRS with Assign projection."))
    message = tr("POLYGONS has no CRS, so it is taken to be in that of the first raster: {crs}.")
    progress.warn(message.format(crs=describe_crs(rasters[0][1].wkt).name))
    return rasters[0][1].wkt


def _need_rest(polygons: Polygons) -> bool:
    """Polygons of one class, and footprints, map only a part of the land. Around any others lies a gap."""
    return sum(map(bool, polygons.values)) <= 1 or are_footprints(polygons)


class _Assembly:
    """Takes the inputs from the bottom up, and settles their classes."""

    def __init__(
        self, sources: MapSources, options: CoverOptions, table: LegendTable | None, grid: Grid, progress: Progress
    ) -> None:
        self._sources, self._options, self._table, self._grid, self._progress = sources, options, table, grid, progress
        self._classes = Classes(labels_of(table.legend) if table else {}, progress)
        self._base = ""
        self._tiles: PolygonTiles | None = None
        self._base_codes: list[int] = []
        self._polygon_codes: list[int | None] = []
        self._evident: dict[int, str] = {}

    def add_base(self, given: MapInput, base: CoverMap, scratch: str) -> None:
        """Its shares on the grid go to `scratch`, with all the checks that any map gets."""
        options = replace(self._options, least_mapped=0, roles={})
        shares_onto(given, scratch, self._grid, options, self._progress.part(0.25, 0.45), "INPUT")
        found = open_cover(scratch).legend
        named = {code: label for code, label in base.labels.items() if label[0] and code not in base.unmapped}
        known = labels_of(self._table.legend) if self._table else named
        self._classes = Classes(merged(known, labels_of(found)), self._progress)
        self._base, self._evident = scratch, evident_names(base)
        self._base_codes = [self._classes.code_of(str(each.codes[0])) for each in found.classes]

    def add_polygons(self, polygons: Polygons) -> None:
        self._tiles = PolygonTiles(polygons, self._grid, TILE_SIDE, self._progress.part(0.45, 0.55))
        counts = np.bincount(polygons.value[self._tiles.present], minlength=len(polygons.values)).tolist()
        if not any(counts):
            raise no_overlap(extent_of(polygons), self._grid, "POLYGONS", tr("The map"))
        values = [value or tidy(self._sources.polygon_class) for value in polygons.values]
        no_data = {*self._options.no_data, *(self._table.no_data if self._table else ())}
        present = {value for value, count in zip(values, counts) if count}
        codes = self._classes.polygon_codes(present, no_data, strict=bool(self._table))
        if not codes:
            raise UserError(tr("No polygon has a class in CLASS_FIELD. Choose another field, or set POLYGON_CLASS."))
        if blank := sum(count for value, count in zip(values, counts) if not value):
            message = tr("{count:,} polygons have no class, and are left out. POLYGON_CLASS gives them one.")
            self._progress.warn(message.format(count=blank))
        self._polygon_codes = [codes.get(value) for value in values]

    def finish(self, percents: Sequence[PercentLayer], on_rest: bool, split: int) -> tuple[Legend, Layers]:
        progress, below = self._progress.part(0.55, 0.6), set(self._classes.used)
        percents = [with_scale(each, self._grid, progress.step(at, len(percents))) for at, each in enumerate(percents)]
        codes = self._classes.percent_codes([each.name for each in percents], self._evident)
        index = self._classes.indices()
        rest = None
        if on_rest or {index[code] for code in codes} & {index[code] for code in below}:
            # Not translated: it must be the same class for everyone who uses the model.
            rest = self._classes.code_of(tidy(self._sources.rest_name) or "Other land", REST_COLOUR)
        legend, index = self._classes.legend(), self._classes.indices()
        if rest is not None and index[rest] in {index[code] for code in codes}:
            message = tr('"{name}" is a percent layer, so it cannot be the remaining land too. Change REST_NAME.')
            raise UserError(message.format(name=legend.names[index[rest]]))
        return legend, Layers(
            grid=self._grid,
            split=split,
            count=len(legend),
            rest=None if rest is None else index[rest],
            rest_is_ground=on_rest,
            base=self._base,
            base_classes=[index[code] for code in self._base_codes],
            polygons=self._tiles,
            polygon_classes=np.array([len(legend) if code is None else index[code] for code in self._polygon_codes]),
            percent_layers=list(percents),
            percent_classes=from_the_top(codes, legend),
        )


def _write(
    path: str, grid: Grid, layers: Layers, legend: Legend, credits: Sequence[str], progress: Progress
) -> np.ndarray:
    """Returns km² by class."""
    areas, tiles = np.zeros(len(legend)), list(grid.whole.tiles(TILE_SIDE, TILE_SIDE))
    results = THREADS.map(composite, tiles, progress, layers)
    with create_cover(path, grid, legend, False, credits=credits, with_shown=True) as layer, closing(results):
        for done, (tile, (cover, shown)) in enumerate(zip(tiles, results), 1):
            known = ~np.isnan(cover.shares[..., 0])
            if known.any():
                layer.write(cover, tile.row, tile.column, shown)
                weights = (cover.mapped * grid.cell_areas(tile)).astype("f4")
                areas += [np.sum(cover.shares[..., at] * weights, where=known) for at in range(len(legend))]
            if done % _CACHED_TILES == 0:
                layer.raster.flush()
            progress.update(done / len(tiles))
    if not areas.any():
        raise UserError(tr("No land has values in all the inputs. Check their nodata values, their CRSs and NO_DATA."))
    return areas


def _report(grid: Grid, legend: Legend, areas: np.ndarray, progress: Progress) -> None:
    height, width = grid.cell_size
    message = tr("The map has {columns} by {rows} pixels of about {size:.3g} m, and {part:.0%} of it is mapped.")
    part = min(areas.sum() * 1e6 / (grid.height * height * grid.width * width), 1)
    progress.info(message.format(columns=grid.width, rows=grid.height, size=(height * width) ** 0.5, part=part))
    for name, area in zip(legend.names, areas):
        message = tr("{name}: {area:,.2f} ha ({part:.1%})")
        progress.info(message.format(name=name, area=100 * area, part=area / areas.sum()))
