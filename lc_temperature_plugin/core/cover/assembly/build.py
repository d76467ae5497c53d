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
from ...rasters.earth import describe_crs
from ...rasters.grid import Grid, no_overlap
from ...rasters.provenance import record_provenance
from ...tables.table import number_in
from ...text import tr
from ..build import DEFAULTS, CoverOptions, MapInput, open_grid, shares_onto
from ..builtin import LEAST_HEIGHT
from ..layer import create_cover, open_cover
from ..legend import Legend, LegendTable, parse_code, tidy
from ..maps import CoverMap, open_map
from ..naming import labels_of, merged
from ..provenance import provenance_of_cover
from ..roles import REST, has_role, require_roles
from ..words import suggested_role
from .class_list import Classes
from .compositing import TILE_SIDE, Layers, composite, from_the_top, unsplit_parts
from .layout import are_footprints, check_size, choose_grid, extent_of, leading, subdivision
from .percents import Measure, PercentLayer, checked, open_heights, open_measure, open_percent
from .polygons import EdgeStore, Polygons, PolygonSource, PolygonTiles, open_polygons, read_polygons
from .splitting import Split, split_legend
from .widths import Widths, widened

_CACHED_TILES = 16  # written tiles that GDAL may hold in memory
_SAMPLED_TILES = 25  # in which a split's raster is looked at beforehand
_REST_COLOUR = "#e4dcc8"


@dataclass(frozen=True)
class MapSources:
    """What a map is built from, from the bottom up. Give at least one layer.

    Attributes:
        classes: A map of class codes, or a stack of shares.
        polygons: A vector file, which may end in "|layername=name".
        class_field: The polygons' field with each one's class: a name or a code.
        polygon_class: The class of polygons without one.
        percent_layers: Rasters from 0 to 100, or from 0 to 1.
        percent_names: The class of each, as a list or separated by commas.
        rest_name: The class of the land that nothing else accounts for.
        widths: Of the lines and points among `polygons`.
        water: "water" or "polygons", whichever lies on top. Empty: polygons that hide open water are refused.
        percent_bands: For each percent layer, its band. Needed if there are several.
        percent_wholes: For each, the value of a fully covered pixel. Empty: 100 or 1, unless that is in doubt.
        heights: A canopy height model. Land that is `least_height` metres or more in its `heights_band` is "Trees".
        gaps: What nodata in those rasters is: "none" of the class, or "unknown". Empty: unknown, unless in doubt.
        split: Last of all, one class becomes two.
    """

    classes: MapInput | None = None
    polygons: PathLike | PolygonSource | None = None
    class_field: str = ""
    polygon_class: str = ""
    percent_layers: Sequence[PathLike] = ()
    percent_names: str | Sequence[str] = ()
    rest_name: str = ""
    widths: Widths | None = None
    water: str = ""
    percent_bands: Sequence[str] = ()
    percent_wholes: Sequence[str] = ()
    heights: PathLike = ""
    heights_band: int | None = None
    least_height: float = LEAST_HEIGHT
    gaps: str = ""
    split: Split | None = None


def split_class(
    cover_map: MapInput, split: Split, output: PathLike, options: CoverOptions = DEFAULTS, progress: Progress = SILENT
) -> dict[str, float]:
    """`build_map` for a map of which one class becomes two end members, on the map's own pixels."""
    return build_map(MapSources(cover_map, split=split), output, options, progress)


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
    inputs = [each for each in (base, source, *(each.measure for each in percents)) if each]
    if not inputs:
        raise UserError(tr("Give at least one of INPUT, POLYGONS, PERCENT_LAYERS and HEIGHTS."))
    split, measure = sources.split, None
    if split:
        measure = open_measure(split.source, split.band, options.no_data, tr("the raster to split by"), "SPLIT_BAND")
        inputs.append(measure)
    rasters = [("INPUT", base.grid)] if base else []
    rasters += [(f'"{each.name}"', each.measure.grid) for each in percents]
    lead = leading(base.grid if base else None, [each.measure.grid for each in percents])
    wanted = open_grid(options.grid) if options.grid else None
    files = [options.legend_file, *(file for each in (*inputs, wanted) if each for file in each.files)]
    with staged_outputs(filter(None, files)) as outputs:
        path = outputs.stage(output)
        with tempfile.TemporaryFile(dir=Path(path).parent) as spool:
            polygons = None
            if source:
                source = source._replace(wkt=source.wkt or _assumed_crs(rasters, progress))
                source = widened(source, sources.widths, progress) if sources.widths else source
                polygons = read_polygons(source, EdgeStore(spool), progress.part(0, 0.25))
            on_rest = not base and (bool(tidy(sources.rest_name)) or not polygons or _need_rest(polygons))
            limit = extent_of(polygons) if polygons and not (rasters and (base or on_rest)) else None
            grid = wanted.grid if wanted else choose_grid(lead, rasters, limit, options.cell_size)
            check_size(grid)
            parts = subdivision(grid, lead) if lead and len(inputs) > 1 else 1
            job = _Assembly(sources, options, table, grid.subdivided(parts), progress)
            if base and given:
                job.add_base(given, base, outputs.scratch(output))
            if polygons:
                job.add_polygons(polygons)
            legend, layers = job.finish(percents, on_rest, parts)
            if split and measure:
                legend, layers = job.split(split, measure, layers)
            job.classes.require_roles_used()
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
    bands = _one_for_each(sources.percent_bands, len(names), "PERCENT_BANDS")
    wholes = _one_for_each(sources.percent_wholes, len(names), "PERCENT_WHOLE")
    layers = [
        open_percent(source, name, None if band is None else int(band), whole, options.no_data)
        for source, name, band, whole in zip(sources.percent_layers, names, bands, wholes)
    ]
    if sources.heights:
        if not sources.least_height > 0:
            raise UserError(tr("LEAST_HEIGHT must be a height in metres, above zero."))
        layers.insert(0, open_heights(sources.heights, sources.heights_band, sources.least_height, options.no_data))
    return layers


def _one_for_each(texts: Sequence[str], count: int, parameter: str) -> Sequence[float | None]:
    numbers = list(map(number_in, texts))
    if len(numbers) not in (0, 1, count) or not all(0 < number < math.inf for number in numbers):
        message = tr(
            "{parameter} takes one number above zero for all percent rasters, or one for each, in their order."
        )
        raise UserError(message.format(parameter=parameter))
    return numbers * (count // len(numbers)) if numbers else [None] * count


def _polygon_source(sources: MapSources) -> PolygonSource | None:
    if not sources.polygons:
        return None
    if not (sources.class_field or tidy(sources.polygon_class)):
        message = tr(
            "POLYGONS needs a class. Set CLASS_FIELD to the field that holds it or, if they are all of one class "
            "such as Buildings, type that in POLYGON_CLASS."
        )
        raise UserError(message)
    given, width_field = sources.polygons, sources.widths.field if sources.widths else ""
    return given if isinstance(given, PolygonSource) else open_polygons(given, sources.class_field, width_field)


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
        self.classes = Classes(
            labels_of(table.legend) if table else {}, [table.legend] if table else [], options.roles, progress
        )
        self._base = ""
        self._tiles: PolygonTiles | None = None
        self._base_codes: list[int] = []
        self._polygon_codes: list[int | None] = []

    def add_base(self, given: MapInput, base: CoverMap, scratch: str) -> None:
        """Its shares on the grid go to `scratch`, with all the checks that any map gets."""
        options = replace(self._options, least_mapped=0, roles={})
        shares_onto(given, scratch, self._grid, options, self._progress.part(0.25, 0.45), "INPUT")
        found = open_cover(scratch).legend
        named = {code: label for code, label in base.labels.items() if label[0] and code not in base.unmapped}
        stored = [found, *([self._table.legend] if self._table else [])]
        known = labels_of(self._table.legend) if self._table else named
        self.classes = Classes(merged(known, labels_of(found)), stored, self._options.roles, self._progress)
        self._base = scratch
        self._base_codes = [self.classes.code_of(str(each.codes[0])) for each in found.classes]

    def add_polygons(self, polygons: Polygons) -> None:
        self._tiles = PolygonTiles(polygons, self._grid, TILE_SIDE, self._progress.part(0.45, 0.55))
        counts = np.bincount(polygons.value[self._tiles.present], minlength=len(polygons.values)).tolist()
        if not any(counts):
            raise no_overlap(extent_of(polygons), self._grid, "POLYGONS", tr("The map"))
        values = [value or tidy(self._sources.polygon_class) for value in polygons.values]
        no_data = {*self._options.no_data, *(self._table.no_data if self._table else ())}
        present = {value for value, count in zip(values, counts) if count}
        codes = self.classes.polygon_codes(present, no_data, strict=bool(self._table))
        if not codes:
            raise UserError(tr("No polygon has a class in CLASS_FIELD. Choose another field, or set POLYGON_CLASS."))
        if blank := sum(count for value, count in zip(values, counts) if not value):
            message = tr("{count:,} polygons have no class, and are left out. POLYGON_CLASS gives them one.")
            self._progress.warn(message.format(count=blank))
        self._polygon_codes = [codes.get(value) for value in values]

    def finish(self, percents: Sequence[PercentLayer], on_rest: bool, parts: int) -> tuple[Legend, Layers]:
        progress, below = self._progress.part(0.55, 0.6), set(self.classes.used)
        percents = [
            checked(each, self._grid, self._sources.gaps, progress.step(at, len(percents)))
            for at, each in enumerate(percents)
        ]
        codes = self.classes.percent_codes([each.name for each in percents])
        legend, index = self.classes.legend(), self.classes.indices()
        if self._sources.heights:
            why = tr("What is high becomes trees, unless it is a building.")
            require_roles(legend, why, ~np.isin(legend.names, [REST]))
        rest = None
        if on_rest or {index[code] for code in codes} & {index[code] for code in below}:
            rest = self.classes.code_of(tidy(self._sources.rest_name) or REST, _REST_COLOUR)
            # What canopy leaves of a wood, and imperviousness of a town, is their green.
            measured = has_role(legend, "trees", "built")[[index[code] for code in codes]]
            if not (on_rest or tidy(self._sources.rest_name) or rest in below) and measured.all():
                self.classes.declare(rest, role="green")
        legend, index = self.classes.legend(), self.classes.indices()
        if rest is not None and index[rest] in {index[code] for code in codes}:
            message = tr('"{name}" is a percent layer, so it cannot be the remaining land too. Change REST_NAME.')
            raise UserError(message.format(name=legend.names[index[rest]]))
        return legend, Layers(
            grid=self._grid,
            subdivision=parts,
            count=len(legend),
            rest=None if rest is None else index[rest],
            rest_is_ground=on_rest,
            base=self._base,
            base_classes=[index[code] for code in self._base_codes],
            polygons=self._tiles,
            polygon_classes=np.array([len(legend) if code is None else index[code] for code in self._polygon_codes]),
            percent_layers=list(percents),
            percent_classes=from_the_top(percents, codes, legend),
            water=self._water(legend),
            water_on_top=self._sources.water == "water",
        )

    def _water(self, legend: Legend) -> tuple[int, ...]:
        """The classes that polygons must not hide. A name is enough to raise the question, but not to answer it."""
        if not self._tiles or self._sources.water == "polygons":
            return ()
        water = has_role(legend, "water")
        hints = np.array(list(map(suggested_role, legend.names)))
        suspected = has_role(legend, "") & (hints == "water")
        if not (water | suspected).any():  # then it may be any class of INPUT whose name says nothing to us
            unread = [parse_code(each.name) is None and each.name != REST for each in legend.classes]
            drawn = [not set(each.codes).isdisjoint(self._polygon_codes) for each in legend.classes]
            below = [not set(each.codes).isdisjoint(self._base_codes) for each in legend.classes]
            suspected = has_role(legend, "") & (hints == "") & unread & below & ~np.array(drawn)
        if self._sources.water:
            require_roles(legend, tr("WATER puts the water on top."), suspected if water.any() else None)
        return tuple(np.flatnonzero(water | suspected).tolist())

    def split(self, split: Split, measure: Measure, layers: Layers) -> tuple[Legend, Layers]:
        tiles = list(self._grid.whole.tiles(TILE_SIDE, TILE_SIDE))
        chosen = np.random.default_rng(0).permutation(len(tiles))[:_SAMPLED_TILES].tolist()
        samples = (
            (unsplit_parts(layers, tiles[at]), self._grid.part(tiles[at])) for at in self._progress.watching(chosen)
        )
        legend, splitter = split_legend(split, measure, self.classes, samples, self._progress)
        return legend, replace(layers, splitter=splitter)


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
    for each, area in zip(legend.classes, areas):
        message = tr("{name}: {area:,.2f} ha ({part:.1%}), {role}")
        progress.info(
            message.format(name=each.name, role=each.role or tr("no role"), area=100 * area, part=area / areas.sum())
        )
