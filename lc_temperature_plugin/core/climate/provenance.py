"""The provenance of temperatures: their sensor, scenes and dates."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from ..rasters.provenance import Provenance, Source, combined, file_provenance
from ..text import tr

if TYPE_CHECKING:
    from .series import Series
    from .temperature_file import TemperatureFile


def provenance_of_file(file: TemperatureFile, used: Iterable[int] | None = None) -> Provenance:
    """`used` are the indices of its steps that count, if not all."""
    stack = file.stack
    indices = list(range(len(stack.steps)) if used is None else used)
    dated = sorted((stack.steps[at] for at in indices if stack.steps[at].year is not None), key=lambda at: at.instant)
    ends = (dated[0].date_text, dated[-1].date_text) if dated else ("", "")
    overpass = file.overpasses[indices[0]]
    sensor = " ".join(dict.fromkeys([*sorted(overpass.platforms), *sorted(overpass.families)]))
    if sensor and file.footprint:
        sensor = tr("{sensor}, which resolves about {metres:,.0f} m").format(sensor=sensor, metres=file.footprint)
    return file_provenance(stack.tags, Source(stack.title, *ends, len(indices)), filter(None, [sensor]))


def provenance_of_series(
    series: Iterable[Series], warnings: Sequence[str] | None = (), left_out: Iterable[str] = ()
) -> Provenance:
    """With its scenes in the order of their dates. `left_out` are those with unmarked clouds."""
    files = [provenance_of_file(part.file, part.used.tolist()) for each in series for part in each.parts]
    files.sort(key=lambda each: each.sources[0].first)
    return combined([*files, Provenance(left_out=tuple(left_out), complete=True)], warnings)
