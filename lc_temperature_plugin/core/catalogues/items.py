"""A catalogue's scenes and tiles: read from its untrusted answers, and kept on disk for a day when it is down."""

from __future__ import annotations

import datetime
import json
import re
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from .data_sets import DataSet
from .network import without_secrets

_SATELLITES = {"MYD": "Aqua", "MOD": "Terra"}


@dataclass(frozen=True)
class Asset:
    identity: str  # what tells its content from all others', without any token
    address: str = field(repr=False)
    scale: float | None = None
    offset: float | None = None


@dataclass(frozen=True)
class Item:
    id: str  # safe in logs and spreadsheets
    start: datetime.datetime  # UTC
    values: Asset
    quality: Asset | None
    cloud: float  # percent of the whole scene; 0 if it does not say
    colours: tuple[Asset, ...] = ()  # the data set's `colours`, if it has them all
    listed: bool = True  # or else its address is made from its place, and it may not exist

    @property
    def satellite(self) -> str:
        """Of MODIS."""
        return _SATELLITES.get(self.id[:3], "")

    @property
    def timed(self) -> bool:
        return self.start.time() != datetime.time()


def read_item(feature: Mapping[str, Any], data_set: DataSet, page: str) -> Item | None:
    """None if it lacks the data set's assets, as Landsat scenes without a thermal band do, or is malformed."""
    try:
        properties, assets = feature["properties"], feature["assets"]
        own = next((link["href"] for link in feature.get("links") or () if link.get("rel") == "self"), "")

        def asset(key: str) -> Asset:
            address = urljoin(urljoin(page, own), assets[key]["href"])
            band = {**next(iter(assets[key].get("raster:bands") or ()), {}), **assets[key]}
            scale, offset = (band.get(name, band.get("raster:" + name)) for name in ("scale", "offset"))
            made = properties.get("updated") or properties.get("created")
            identity = f"{feature['id']} {key} {without_secrets(address)} {made}"
            return Asset(identity, address, *((None, None) if scale is None else (float(scale), float(offset or 0))))

        cloud = float(properties.get("eo:cloud_cover") or 0)
        return Item(
            re.sub(r"^[^A-Za-z0-9]+|[^\w.-]", "_", str(feature["id"]))[:200],
            _utc(properties.get("start_datetime") or properties["datetime"]),
            asset(next(key for key in data_set.assets if key in assets)),
            asset(data_set.quality) if data_set.quality else None,
            cloud if cloud >= 0 else 100,
            tuple(map(asset, data_set.colours)) if assets.keys() >= set(data_set.colours) else (),
        )
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, StopIteration):
        return None


def _utc(text: str) -> datetime.datetime:
    time = datetime.datetime.fromisoformat(re.sub(r"\.\d+", "", text).upper().replace("Z", "+00:00"))
    return time.replace(tzinfo=None) - (time.utcoffset() or datetime.timedelta())


def keep_items(file: Path, items: Sequence[Item]) -> None:
    """Without the queries of their addresses, which may hold tokens."""

    def stored(asset: Asset | None) -> Any:
        return asset and [asset.identity, without_secrets(asset.address), asset.scale, asset.offset]

    rows = [[it.id, it.start.isoformat(), it.cloud, *map(stored, (it.values, it.quality, *it.colours))] for it in items]
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f"{uuid.uuid4().hex}.part")
    draft.write_text(json.dumps(rows), "utf-8")
    draft.replace(file)


def kept_items(file: Path) -> list[Item] | None:
    """None if there is no such file, or it is damaged."""
    with suppress(OSError, ValueError, TypeError):
        return [
            Item(
                name,
                _utc(start),
                Asset(*values),
                quality and Asset(*quality),
                cloud,
                tuple(Asset(*each) for each in colours),
            )
            for name, start, cloud, values, quality, *colours in json.loads(file.read_bytes())
        ]
    return None
