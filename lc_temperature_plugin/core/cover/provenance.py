"""The provenance of land cover: its maps and their pixels."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import PurePath

from ..rasters.provenance import Provenance, Source, combined, file_provenance
from ..text import tr
from .cover_map import CoverMap


def provenance_of_map(cover_map: CoverMap) -> Provenance:
    name = PurePath(cover_map.files[0] if cover_map.files else cover_map.source).name
    if cover_map.band > 1 and not cover_map.is_stack:
        name = tr("{file}, band {band}").format(file=name, band=cover_map.band)
    pixels = tr("pixels of about {metres:,.10g} m").format(metres=float(f"{sum(cover_map.grid.cell_size) / 2:.2g}"))
    return file_provenance(cover_map.tags(), Source(name), [pixels])


def provenance_of_cover(
    maps: Iterable[CoverMap], warnings: Sequence[str] | None, files: Iterable[str] = ()
) -> Provenance:
    """Of a cover layer that is made from `maps`, and from further `files` such as polygons and a legend."""
    others = (file_provenance({}, Source(PurePath(file).name)) for file in files if file)
    return combined([*map(provenance_of_map, maps), *others], warnings)
