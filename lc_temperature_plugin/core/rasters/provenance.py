"""What a layer was made from, and the warnings raised on the way. It travels in layers and models to the reports."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from osgeo import gdal

from ..text import shortened, tr
from .access import gdal_errors

PROVENANCE_TAG = "PROVENANCE"  # JSON
SCENES_TAG = "SCENES"  # the catalogue's ids of what a fetched layer is made of
MOST_SOURCES, MOST_WARNINGS, LONGEST_NAME = 1000, 200, 300  # a model's document holds only a few megabytes


class Source(NamedTuple):
    """One file or scene. Dates are in the order of ISO 8601, as far as they are known."""

    name: str  # without its folder, since layers and models are passed on
    first: str = ""
    last: str = ""
    maps: int = 1


class Provenance(NamedTuple):
    """The default is that of a file which records nothing."""

    sources: tuple[Source, ...] = ()
    unlisted: int = 0  # sources beyond MOST_SOURCES
    details: tuple[str, ...] = ()  # the sensor, or the map's pixels
    left_out: tuple[str, ...] = ()  # the dates with unmarked clouds, and how much
    warnings: tuple[str, ...] = ()
    complete: bool = False  # every step recorded its warnings

    def as_json(self) -> dict[str, Any]:
        return dict(json.loads(json.dumps(self._asdict())))

    @classmethod
    def from_json(cls, stored: Any) -> Provenance:
        """It is optional, so what is missing or damaged is unknown."""
        try:
            sources = (
                Source(str(name), str(first), str(last), int(maps)) for name, first, last, maps in stored["sources"]
            )
            details, left_out, warnings = (tuple(map(str, stored[key])) for key in ("details", "left_out", "warnings"))
            return cls(tuple(sources), int(stored["unlisted"]), details, left_out, warnings, stored["complete"] is True)
        except (LookupError, TypeError, ValueError, OverflowError):
            return cls()


def stored_provenance(tags: Mapping[str, Any]) -> Provenance:
    try:
        return Provenance.from_json(json.loads(tags.get(PROVENANCE_TAG, "null")))
    except (TypeError, ValueError):
        return Provenance()


def file_provenance(tags: Mapping[str, Any], source: Source, details: Iterable[str] = ()) -> Provenance:
    """That which a file with these `tags` records, or else the file itself as a `source` with its `details`."""
    if (stored := stored_provenance(tags)).sources:
        return stored
    name = shortened(tags.get(SCENES_TAG) or source.name, LONGEST_NAME)
    # A layer of ours that records nothing had steps of which nothing is known.
    return Provenance((source._replace(name=name),), 0, tuple(details), complete="LCTEMP_FORMAT" not in tags)


def combined(inputs: Sequence[Provenance], warnings: Sequence[str] | None) -> Provenance:
    """Of what one step made from `inputs`, with that step's `warnings`; None if they were not recorded."""

    def gathered(field: str, more: Iterable[Any] = ()) -> tuple[Any, ...]:
        return tuple(dict.fromkeys([*(item for each in inputs for item in getattr(each, field)), *more]))

    sources, raised = gathered("sources"), gathered("warnings", warnings or ())
    return Provenance(
        sources[:MOST_SOURCES],
        sum(each.unlisted for each in inputs) + len(sources[MOST_SOURCES:]),
        gathered("details"),
        gathered("left_out")[:MOST_SOURCES],
        raised[:MOST_WARNINGS],
        warnings is not None and len(raised) <= MOST_WARNINGS and all(each.complete for each in inputs),
    )


def record_provenance(path: str, provenance: Provenance) -> None:
    """In a GeoTIFF that is written and closed, because some warnings come only then."""
    with gdal_errors(tr("The output cannot be written. Check the free space.")):
        dataset = gdal.Open(path, gdal.GA_Update)
        dataset.SetMetadataItem(PROVENANCE_TAG, json.dumps(provenance.as_json()))
        dataset.FlushCache()
