"""The record of what was fetched."""

from __future__ import annotations

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from osgeo import gdal

from ..outputs import PathLike
from ..rasters.access import CREDIT_TAG, gdal_errors
from ..text import tr
from .data_sets import DataSet
from .network import without_secrets
from .stac import Item

_SCENES_TAG = "SCENES"


class Fetched(NamedTuple):
    """One scene or tile that a layer is made of."""

    data_set: str
    id: str
    date: str
    clear_percent: int | None  # of the area
    address: str
    licence: str
    credit: str

    @classmethod
    def of(cls, data_set: DataSet, item: Item, clear: float | None = None) -> Fetched:
        return cls(
            data_set.title,
            item.id,
            item.start.date().isoformat(),
            None if clear is None else round(100 * clear),
            without_secrets(item.values.address),
            data_set.licence,
            data_set.credit.format(year=item.start.year),
        )


def tags_of(fetched: Iterable[Fetched]) -> dict[str, str]:
    """A layer's metadata."""
    rows = list(fetched)
    credits = dict.fromkeys(f"{row.credit} ({row.licence})" for row in rows)
    return {CREDIT_TAG: "\n".join(credits), _SCENES_TAG: ", ".join(row.id for row in rows)}


def write_record(path: PathLike, fetched: Iterable[Fetched]) -> None:
    with Path(path).open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([Fetched._fields, *fetched])


def add_record(layer: str, fetched: Iterable[Fetched]) -> None:
    with gdal_errors(tr("The output cannot be written. Check the free space.")):
        dataset = gdal.Open(layer, gdal.GA_Update)
        dataset.SetMetadata(dataset.GetMetadata() | tags_of(fetched))
        dataset.FlushCache()
