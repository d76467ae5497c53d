"""From one land-cover map, or two, to a cover layer and its grid."""

from __future__ import annotations

import math
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

import numpy as np

from ..errors import UserError
from ..executor import THREADS, Executor
from ..outputs import PathLike, staged_outputs
from ..progress import SILENT, Progress
from ..rasters.access import create_raster
from ..rasters.earth import describe_crs
from ..rasters.georeference import Raster, open_georeferenced
from ..rasters.grid import Grid, Window, no_overlap, require_overlap
from ..rasters.provenance import record_provenance
from ..text import tr
from . import shares
from .builtin import LEAST_MAPPED
from .classes import checked_by_samples, found_classes, in_same_codes, refuse_renumbered, require_product
from .layer import create_cover
from .legend import MAX_CLASSES, Legend, LegendTable, parse_code
from .legend_files import builtin_legend, read_legend
from .maps import CoverMap, open_map, with_same_sign
from .naming import years_of
from .provenance import provenance_of_cover
from .tally import Tally
from .zero_fill import refuse_zero_fill

MAX_CELLS = 500_000_000
_CELLS_ACROSS = 300  # when no size is given
_TRUE_SCALE = 0.02  # a projection within this of true scale keeps its own round metres


def open_grid(source: PathLike) -> Raster:
    """A raster whose grid is wanted. Of a file's variables, the first temperature serves, or else the first."""
    order = count(2)

    def prefer(name: str, attributes: Mapping[str, object]) -> float:
        return (str(attributes.get("units")).lower() in ("k", "kelvin", "degc", "celsius")) + 1 / next(order)

    return open_georeferenced(source, prefer=prefer)


def common_ground(maps: Sequence[CoverMap]) -> Grid:
    """The part of the finest map that the other covers too."""
    lead = shares.finest(maps)
    grid = lead.grid
    for other in maps:
        if other is not lead:
            grid = grid.part(require_overlap(grid, other.grid, lead.name, other.name))
    return grid


def grid_over(ground: Grid, cell_size: float | None) -> Grid:
    """Cells of so many metres from the corner of `ground`; by default, of a whole number of its pixels."""
    if cell_size is None:
        down = across = float(max(round(math.sqrt(ground.height * ground.width) / _CELLS_ACROSS), 1))
    elif not 0 < cell_size < math.inf:
        raise UserError(tr("CELL_SIZE must be a length in metres, above zero."))
    else:
        size, nominal = ground.cell_size, ground.nominal_cell_size
        if not describe_crs(ground.wkt).geographic:
            scale = math.sqrt(math.prod(size) / math.prod(nominal))
            size = nominal if abs(scale - 1) < _TRUE_SCALE else (nominal[0] * scale, nominal[1] * scale)
        down, across = cell_size / size[0], cell_size / size[1]
    left, dx, row_dx, top, column_dy, dy = ground.transform
    transform = (left, dx * across, row_dx * down, top, column_dy * across, dy * down)
    height, width = (max(math.ceil(cells - 1e-6), 1) for cells in (ground.height / down, ground.width / across))
    return Grid(tuple(float(f"{value:.15g}") for value in transform), height, width, ground.wkt)


def check_size(grid: Grid) -> None:
    if grid.height * grid.width > MAX_CELLS:
        message = tr(
            "The result would have {width:,} by {height:,} cells, and the limit is {limit:,}. Give a coarser "
            "GRID or a larger CELL_SIZE, which is in metres also for a map in degrees."
        )
        raise UserError(message.format(width=grid.width, height=grid.height, limit=MAX_CELLS))


@dataclass(frozen=True)
class MapInput:
    """A land-cover map.

    Attributes:
        source: What GDAL opens: a map of class codes, or a stack of shares that add up to 1 or 100.
        band: Counted from 1. Needed if there are several bands and they are not shares.
        style: Name and "#rrggbb" colour by code. It outranks those in the file.
    """

    source: PathLike
    band: int | None = None
    style: Mapping[int, tuple[str, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class CoverOptions:
    """How maps become a cover layer.

    Attributes:
        legend: A key of `builtin_legends`. Empty: the names in the file.
        legend_file: A table of codes and names, a style or a colour map. It outranks `legend`.
        grid: A raster whose cells and CRS the result takes. It outranks `cell_size`.
        cell_size: In metres. Without it or `grid`, the result is about 300 cells across.
        variable: The land cover's name in a NetCDF or HDF file.
        no_data: More codes that are no land cover.
        least_mapped: From 0 to 1. Cells with a smaller mapped part are nodata.
        same_codes: Vouches that no class was renumbered between the dates.
        roles: Roles by class name or code. They outrank the legend's.
        legend_columns, legend_encoding: As for `read_legend`.
    """

    legend: str = ""
    legend_file: PathLike = ""
    grid: PathLike = ""
    cell_size: float | None = None
    variable: str = ""
    no_data: Sequence[int] = ()
    least_mapped: float = LEAST_MAPPED
    same_codes: bool = False
    roles: Mapping[str, str] = field(default_factory=dict)
    legend_columns: Sequence[str] = ()
    legend_encoding: str = ""

    def legend_table(self) -> LegendTable | None:
        """None if the names are to come from the map."""
        if self.legend_file:
            return read_legend(self.legend_file, self.legend_columns, self.legend_encoding)
        return builtin_legend(self.legend) if self.legend else None


DEFAULTS = CoverOptions()


def parse_codes(text: str) -> list[int]:
    """The codes that a user listed in NO_DATA."""
    codes = [parse_code(word) for word in re.findall(r"[^\s,;]+", text)]
    if None in codes:
        raise UserError(tr('NO_DATA takes whole numbers such as "0, 255", not "{text}".').format(text=text))
    return [code for code in codes if code is not None]


def classes_in(given: MapInput) -> Legend:
    """At a glance, for a dialog: the classes that a map names, and the other codes in samples of it."""
    found = open_map(given.source, given.band, style=given.style)
    codes = found.named | found.class_codes(found.sampled_codes()[0].tolist()[:MAX_CLASSES])
    labels = {code: found.labels.get(code, ("", "")) for code in codes - found.no_data}
    return Legend.of((code, name or str(code), colour) for code, (name, colour) in labels.items()).informed_by(
        found.stored
    )


def land_cover_shares(
    cover_map: MapInput,
    output: PathLike,
    options: CoverOptions = DEFAULTS,
    executor: Executor = THREADS,
    progress: Progress = SILENT,
    name: str = "INPUT",
) -> None:
    """Write a cover layer of each cell's class shares.

    Args:
        cover_map: The map, on any grid.
        output: The GeoTIFF to write: a band for each class's share from 0 to 1, and last the mapped part.
        options: The legend and the grid.
        executor: Where the maps are read, from `open_executor`.
        progress: Takes progress and messages, and may cancel.
        name: The parameter that messages call the map.
    """
    _build({name: cover_map}, output, None, options, executor, progress)


def shares_onto(given: MapInput, path: str, grid: Grid, options: CoverOptions, progress: Progress, name: str) -> None:
    """`land_cover_shares` on a grid, for a scratch file. Only warnings are passed on."""
    with create_raster(path + ".grid.tif", grid, [""]):
        options = replace(options, grid=path + ".grid.tif", cell_size=None)
    _build({name: given}, path, None, options, THREADS, replace(progress, info=lambda text: None))


def land_cover_change(
    before: MapInput,
    after: MapInput,
    output: PathLike,
    transition_map: PathLike | None = None,
    options: CoverOptions = DEFAULTS,
    executor: Executor = THREADS,
    progress: Progress = SILENT,
) -> list[shares.Transition]:
    """Write a cover layer of the change in each cell's shares, and return the area of each transition in km².

    Args:
        before: The earlier map, on any grid.
        after: The later map, with the same codes.
        output: The GeoTIFF to write: each class's change in share from -1 to 1, each one's earlier share from 0 to 1,
            and last the mapped part.
        transition_map: A GeoTIFF to write with the `map_value` of each cell's main change.
        options, executor, progress: As for `land_cover_shares`.
    """
    return _build({"BEFORE": before, "AFTER": after}, output, transition_map, options, executor, progress)


def _build(
    inputs: Mapping[str, MapInput],
    output: PathLike,
    transition_map: PathLike | None,
    options: CoverOptions,
    executor: Executor,
    progress: Progress,
) -> list[shares.Transition]:
    maps = _open_maps(inputs, options, progress)
    grid, grid_files = _choose_grid(maps, options, progress)
    files = [*grid_files, *(file for each in maps for file in each.files), options.legend_file]
    scan = shares.MapScan(maps, grid, executor, progress.part(0, 0.85))
    if not scan.blocks:
        raise no_overlap(common_ground(maps), grid, maps[0].name, "GRID")
    refuse_zero_fill(maps, grid, progress)
    years = years_of(maps[0].year_clues, maps[-1].year_clues)
    if years and years[0] > years[1]:
        message = tr("BEFORE ({years[0]}) is later than AFTER ({years[1]}). The change runs backwards in time.")
        progress.warn(message.format(years=years))
    with staged_outputs(filter(None, files)) as outputs:
        staged = outputs.stage(output), outputs.stage(transition_map) if transition_map else None
        # The classes are known only at the end, so the tallies wait on disk and the maps are read once.
        with tempfile.TemporaryFile(dir=Path(staged[0]).parent) as spool:
            tiles = []
            for tile, tally in scan:
                tiles.append(tile)
                for array in tally:
                    np.save(spool, array)
            legend = found_classes(maps, scan.seen, options.roles, progress)
            if not tiles:
                message = tr(
                    "No land is mapped in every map where they overlap the grid ({grid}). {extents} Check the bands, "
                    "the maps' nodata values and NO_DATA."
                )
                extents = " ".join(each.grid.extent_of(each.name) for each in maps)
                raise UserError(message.format(extents=extents, grid=grid.extent_text))
            spool.seek(0)
            writing = progress.part(0.85, 1).each(tiles)
            tallies = ((tile, Tally(*(np.load(spool) for _ in Tally._fields))) for tile in writing)
            areas = _write(tallies, grid, legend, maps, staged, options.least_mapped, years)
        if len(maps) == 2 and not options.same_codes:
            refuse_renumbered(maps, legend, areas)
        if len(maps) == 2 and areas.sum() - areas.trace() < 1e-9 * areas.sum():
            progress.warn(tr("Nothing changed between the maps. Check BEFORE, AFTER and their bands."))
        record_provenance(staged[0], provenance_of_cover(maps, progress.raised, [str(options.legend_file)]))
    progress.info(tr("{count} classes: {classes}.").format(count=len(legend), classes=legend.listing()))
    return shares.transition_table(legend, areas)


def _open_maps(inputs: Mapping[str, MapInput], options: CoverOptions, progress: Progress) -> list[CoverMap]:
    table = options.legend_table()
    if options.legend_file and options.legend:
        progress.warn(tr("LEGEND_FILE is used, and LEGEND is ignored."))
    legend, no_data = (table.legend, table.no_data.union(options.no_data)) if table else (None, options.no_data)
    maps = [
        open_map(given.source, given.band, legend, name, options.variable, no_data, given.style)
        for name, given in inputs.items()
    ]
    maps = with_same_sign(maps)
    # What one date declares to be no data is no class at the other either.
    no_data = frozenset.union(*(each.no_data for each in maps))
    maps = [each if each.stack else replace(each, no_data=each.no_data | (no_data - each.named)) for each in maps]
    maps = list(map(checked_by_samples, maps))
    if legend and not options.legend_file:
        for each in maps:
            require_product(each, legend)
    if len(maps) == 2:
        maps[1] = in_same_codes(*maps)
        if any(each.stack for each in maps):
            progress.info(tr("Shares do not show what turned into what: transitions are the least that explain them."))
    return maps


def _choose_grid(maps: Sequence[CoverMap], options: CoverOptions, progress: Progress) -> tuple[Grid, list[str]]:
    """The output's grid, and the files that it was taken from."""
    ground = common_ground(maps)
    if options.grid:
        raster = open_grid(options.grid)
        grid, files = raster.grid, raster.files
        if options.cell_size:
            progress.warn(tr("GRID is used, and CELL_SIZE is ignored."))
    else:
        grid, files = grid_over(ground, options.cell_size), []
    check_size(grid)
    height, width = grid.cell_size
    message = tr("The grid has {columns} by {rows} cells of about {width:,.0f} by {height:,.0f} m.")
    progress.info(message.format(columns=grid.width, rows=grid.height, width=width, height=height))
    return grid, files


def _write(
    tallies: Iterator[tuple[Window, Tally]],
    grid: Grid,
    legend: Legend,
    maps: Sequence[CoverMap],
    paths: tuple[str, str | None],
    least_mapped: float,
    years: tuple[int, int] | None,
) -> np.ndarray:
    """Write the cover layer and the map of main changes. Returns km² by (earlier class, later class)."""
    areas, usable, most_mapped = np.zeros((len(legend),) * 2), False, 0.0
    two_dates, credits = len(maps) == 2, [credit for each in maps for credit in each.credits]
    with ExitStack() as files:
        layer = files.enter_context(create_cover(paths[0], grid, legend, two_dates, years, credits))
        changes = files.enter_context(shares.create_transition_map(paths[1], grid, legend)) if paths[1] else None
        for tile, tally in tallies:
            land = shares.classify(tally, legend)
            cover = shares.cover_of(land, tile, legend, least_mapped)
            layer.write(cover, tile.row, tile.column)
            missing = np.isnan(cover.shares[..., 0])
            usable, most_mapped = usable or not missing.all(), max(most_mapped, cover.mapped.max())
            if two_dates:
                areas += shares.pair_areas(land, len(legend))
            if changes:
                changes(shares.main_changes(land, tile, len(legend), missing), tile)
    if not usable:
        message = tr(
            "No cell has enough mapped land: the most is {most:g}%, and MIN_MAPPED asks for {least:.0f}%. "
            "Use a larger map or smaller cells, or lower MIN_MAPPED."
        )
        raise UserError(message.format(most=float(f"{100 * most_mapped:.3g}"), least=100 * least_mapped))
    return areas
