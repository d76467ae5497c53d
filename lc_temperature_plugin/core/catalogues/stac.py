"""A small client of the STAC API: searching, checking its untrusted items, and the Planetary Computer's tokens."""

from __future__ import annotations

import datetime
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode, urljoin, urlsplit

from ..errors import UserError
from ..outputs import PathLike
from ..progress import Progress
from ..text import tr
from .data_sets import PLANETARY_COMPUTER, DataSet
from .network import Network, ask, is_web_address, without_secrets
from .order import Bounds

PAGE_SIZE = 100  # a Landsat item is 30 kB, and the server has 30 seconds for a page
MOST_PAGES = 200
TOKEN_SECONDS = 20 * 60  # under half of the shortest life seen. One that ends sooner is renewed when a read fails.
_NO_POST = (403, 404, 405, 501)  # how servers turn down a POST
_STAC_PATH, _TOKEN_PATH = "/api/stac/v1", "/api/sas/v1/token"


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
        )
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, StopIteration):
        return None


def _utc(text: str) -> datetime.datetime:
    time = datetime.datetime.fromisoformat(re.sub(r"\.\d+", "", text).upper().replace("Z", "+00:00"))
    return time.replace(tzinfo=None) - (time.utcoffset() or datetime.timedelta())


class UnknownCollection(UserError):
    """The catalogue does not offer a data set in a usable form, or the address is no catalogue at all."""


class Catalogue:
    """Use it from one thread. `cache` is a folder for fetched blocks, which later runs share."""

    def __init__(self, root: str, cache: PathLike, network: Network | None = None) -> None:
        root = root.strip() or PLANETARY_COMPUTER
        if not is_web_address(root):
            raise UserError(tr("CATALOGUE must be the root address of a STAC API, beginning with https:// or http://."))
        parts = urlsplit(root)
        self._root = parts._replace(path=parts.path.rstrip("/").removesuffix("/search"), fragment="")
        self.network, self.name = network or Network(), without_secrets(self._root.geturl())
        self.cache = cache
        self._tokens: dict[str, tuple[float, str]] = {}

    def search(self, data_set: DataSet, degrees: Bounds, period: str, progress: Progress) -> list[Item]:
        """The items that have the data set's files, each once. `period` is a range of full times, or empty for all."""
        body = {"collections": [data_set.collection], "bbox": list(degrees), "limit": PAGE_SIZE}
        features = self._features({**body, "datetime": period} if period else body, progress)
        found = (
            read_item(feature, data_set, self.name + "/search")
            for feature in features
            if isinstance(feature, dict) and feature.get("collection", data_set.collection) == data_set.collection
        )
        items = {item.id: item for item in found if item}
        usable = [
            item
            for _, item in sorted(items.items())
            if all(is_web_address(asset.address) for asset in (item.values, item.quality) if asset)
        ]
        if items and not usable:
            message = tr(
                "{catalogue} lists the files of {source} under addresses that are not http or https, such as s3://. "
                "Choose another CATALOGUE, or leave it empty."
            )
            raise UnknownCollection(message.format(catalogue=self.name, source=data_set.title))
        return usable

    def _features(self, search: dict[str, Any], progress: Progress) -> Iterator[Any]:
        address = self._root._replace(path=self._root.path + "/search").geturl()
        request: tuple[str, Any] = address, search
        asked = []
        while request not in asked:
            asked.append(request)
            status, page = ask(self.network, *request, progress)
            if status in _NO_POST and len(asked) == 1:  # the standard demands only GET
                query = {
                    key: ",".join(map(str, each)) if isinstance(each, list) else each for key, each in search.items()
                }
                request = _with_query(address, urlencode(query)), None
                continue
            if status != 200 or not (isinstance(page, dict) and isinstance(page.get("features"), list)):
                raise self._no_catalogue(status)
            yield from page["features"]
            links = page["links"] if isinstance(page.get("links"), list) else []
            link = next((each for each in links if isinstance(each, dict) and each.get("rel") == "next"), None)
            if link is None:
                return
            if len(asked) == MOST_PAGES:
                message = tr("{catalogue} has too many scenes for this search. Choose fewer YEARS or a smaller area.")
                raise UserError(message.format(catalogue=self.name))
            request = self._next_request(link, *request)
            if link.get("headers") and request in asked:
                message = tr(
                    "{catalogue} turns its pages by headers, which cannot be followed. Choose another CATALOGUE."
                )
                raise UserError(message.format(catalogue=self.name))

    def _next_request(self, link: Mapping[str, Any], address: str, body: Any) -> tuple[str, Any]:
        """It goes to the catalogue's own host, whichever the link names."""
        try:
            target = urlsplit(urljoin(address, link["href"]))
            merged = {**(body or {} if link.get("merge") else {}), **link.get("body", body or {})}
        except (KeyError, TypeError, ValueError):
            raise self._no_catalogue(200) from None
        if not is_web_address(target.geturl()):
            raise self._no_catalogue(200)
        own = target._replace(scheme=self._root.scheme, netloc=self._root.netloc).geturl()
        return own, merged if str(link.get("method")).upper() == "POST" else None

    def _no_catalogue(self, status: int) -> UserError:
        if status in (401, 403, 407):
            message = tr("{catalogue}, or your proxy, asks for an account (error {status}). Use an open catalogue.")
        elif 300 <= status < 400:
            message = tr("{catalogue} has moved (status {status}). Set CATALOGUE to its present address.")
        else:
            message = tr(
                "{catalogue} did not answer the search as a STAC API does (status {status}). Check that CATALOGUE is "
                "the API's root address, or leave it empty."
            )
        kind = UnknownCollection if status in (400, 404, 422) else UserError
        return kind(message.format(catalogue=self.name, status=status))

    def signed(self, address: str, progress: Progress, refused: str = "") -> str:
        """The address with its container's token, if it needs one. The token of a `refused` address is renewed."""
        container = self._container(address)
        if not container:
            return address
        since, token = self._tokens.get(container, (-float("inf"), ""))
        if time.monotonic() - since > TOKEN_SECONDS or (token and refused.endswith(token)):
            path = f"{self._root.path.removesuffix(_STAC_PATH)}{_TOKEN_PATH}/{container}"
            status, answer = ask(self.network, self._root._replace(path=path).geturl(), None, progress)
            token = str(answer.get("token", "")) if isinstance(answer, dict) else ""
            if not token and status != 404:  # an open container has none
                message = tr(
                    "{catalogue} gave no token for its files (status {status}). Check your proxy, or try later."
                )
                raise UserError(message.format(catalogue=self.name, status=status))
            self._tokens[container] = time.monotonic(), token
        return _with_query(address, token)

    def _container(self, address: str) -> str:
        """The account and container of a file in Azure's storage, if the catalogue has tokens for those."""
        parts = urlsplit(address)
        if not self._root.path.endswith(_STAC_PATH) or "sig=" in parts.query:
            return ""
        # The account is the host's first name or, at a numeric address, the first folder.
        host = re.fullmatch(r"(\w+)\.blob\.core\.windows\.net|[\d.]+", parts.hostname or "")
        names = re.match(r"/*(\w+/[\w-]+)/", (host[1] or "") + parts.path) if host else None
        return names[1] if names else ""


def _with_query(address: str, query: str) -> str:
    return address + ("&" if "?" in address else "?") + query if query else address
