"""A small client of the STAC API: searching, also on a bad day, and the Planetary Computer's tokens."""

from __future__ import annotations

import datetime
import hashlib
import json
import re
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urljoin, urlsplit

from ..errors import UserError
from ..outputs import PathLike
from ..progress import Progress
from ..text import tr
from . import network
from .buckets import ORIGINS, bucket_items
from .data_sets import ELEVATION, PLANETARY_COMPUTER, DataSet
from .items import Item, keep_items, kept_items, read_item
from .network import Network, Outage, ask, is_web_address, without_secrets
from .order import Bounds

PAGE_SIZE = 100  # a Landsat item is 30 kB, and the server has 30 seconds for a page
MOST_PAGES = 200
SPARE_PATIENCE = 1 / 6  # of the usual, where a run can go on without the answer
KEPT_SEARCH = "search.json"
_SHORTEST_PERIOD, _SMALLEST_SIDE = datetime.timedelta(days=1), 0.01  # the latter in degrees
TOKEN_SECONDS = 20 * 60  # under half of the shortest life seen. One that ends sooner is renewed when a read fails.
_NO_POST = (403, 404, 405, 501)  # how servers turn down a POST
_STAC_PATH, _TOKEN_PATH = "/api/stac/v1", "/api/sas/v1/token"


class UnknownCollection(UserError):
    """The catalogue does not offer a data set in a usable form, or the address is no catalogue at all."""


class Catalogue:
    """Use it from one thread. `cache` is a folder for searches and fetched blocks, which later runs share."""

    def __init__(self, root: str, cache: PathLike, connection: Network | None = None) -> None:
        self._is_default, self._down = not root.strip(), False
        self._said: set[str] = set()
        root = root.strip() or PLANETARY_COMPUTER
        if not is_web_address(root):
            raise UserError(tr("CATALOGUE must be the root address of a STAC API, beginning with https:// or http://."))
        parts = urlsplit(root)
        self._root = parts._replace(path=parts.path.rstrip("/").removesuffix("/search"), fragment="")
        self.network, self.name = connection or Network(), without_secrets(self._root.geturl())
        self.cache = cache
        self._tokens: dict[str, tuple[float, str]] = {}

    def search(self, data_set: DataSet, degrees: Bounds, period: str, progress: Progress) -> list[Item]:
        """The items that have the data set's files, each once. `period` is a range of full times, or empty for all.

        While the service is down, they are those of the last such search, or else the tiles of an open bucket.
        """
        key = json.dumps([self.name, data_set.collection, data_set.assets, degrees, period])
        file = Path(self.cache) / hashlib.sha256(key.encode()).hexdigest()[:32] / KEPT_SEARCH
        kept = kept_items(file)
        other = self.spare_tiles(data_set, degrees) if kept is None else kept
        patience = network.PATIENCE
        if other is not None or data_set is ELEVATION:
            patience *= 0 if self._down else SPARE_PATIENCE
        try:
            items = self._search(data_set, degrees, period, progress, patience)
        except Outage:
            self._down = True
            if other is None:
                raise
            if kept is None:
                message = tr("The search for {source} is down, so its open copy on Amazon's storage is read.")
            else:
                message = tr("The search for {source} is down, so what it found in an earlier run is used.")
            if message + data_set.title not in self._said:
                self._said.add(message + data_set.title)
                progress.info(message.format(source=data_set.title))
            return other
        self._down = False
        keep_items(file, items)
        return items

    def spare_tiles(self, data_set: DataSet, degrees: Bounds) -> list[Item] | None:
        """Those of an open bucket. None if the data set has none, or the user chose the catalogue."""
        return bucket_items(data_set, degrees) if self._is_default and data_set in ORIGINS else None

    def _search(
        self, data_set: DataSet, degrees: Bounds, period: str, progress: Progress, patience: float
    ) -> list[Item]:
        found = (
            read_item(feature, data_set, self.name + "/search")
            for feature in self._features(data_set.collection, degrees, period, progress, patience)
            if feature.get("collection", data_set.collection) == data_set.collection
        )
        items = {item.id: item for item in found if item}
        usable = [
            item
            for _, item in sorted(items.items())
            if all(is_web_address(asset.address) for asset in (item.values, item.quality, *item.colours) if asset)
        ]
        if items and not usable:
            message = tr(
                "{catalogue} lists the files of {source} under addresses that are not http or https, such as s3://. "
                "Choose another CATALOGUE, or leave it empty."
            )
            raise UnknownCollection(message.format(catalogue=self.name, source=data_set.title))
        return usable

    def _features(
        self, collection: str, degrees: Bounds, period: str, progress: Progress, patience: float
    ) -> Iterator[dict[str, Any]]:
        """A search whose last page is full may have lost its link to the next, so its halves are searched too."""
        searches, pages = [(degrees, period)], 0
        while searches:
            degrees, period = searches.pop()
            body = {"collections": [collection], "bbox": list(degrees), "limit": PAGE_SIZE}
            for page in self._pages({**body, "datetime": period} if period else body, progress, patience):
                features = [each for each in page if isinstance(each, dict) and "properties" in each]
                yield from features
                pages += 1
                if pages > MOST_PAGES:
                    message = tr(
                        "{catalogue} has too many scenes for this search. Choose fewer years or a smaller area."
                    )
                    raise UserError(message.format(catalogue=self.name))
            if len(page) == PAGE_SIZE:
                searches += _halves(degrees, period)

    def _pages(self, search: dict[str, Any], progress: Progress, patience: float) -> Iterator[list[Any]]:
        address = self._root._replace(path=self._root.path + "/search").geturl()
        request: tuple[str, Any] = address, search
        asked = []
        while request not in asked:
            asked.append(request)
            status, page = ask(self.network, *request, progress, patience)
            if status in _NO_POST and len(asked) == 1:  # the standard demands only GET
                query = {
                    key: ",".join(map(str, each)) if isinstance(each, list) else each for key, each in search.items()
                }
                request = _with_query(address, urlencode(query)), None
                continue
            if status != 200 or not (isinstance(page, dict) and isinstance(page.get("features"), list)):
                raise self._no_catalogue(status)
            yield page["features"]
            links = page["links"] if isinstance(page.get("links"), list) else []
            link = next((each for each in links if isinstance(each, dict) and each.get("rel") == "next"), None)
            if link is None:
                return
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
            status, answer = ask(
                self.network, self._root._replace(path=path).geturl(), None, progress, network.PATIENCE
            )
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


def _halves(degrees: Bounds, period: str) -> list[tuple[Bounds, str]]:
    """Of the period while it is long, and then of the area. None once both are too small to part any items."""
    if period:
        first, last = (datetime.datetime.fromisoformat(each.removesuffix("Z")) for each in period.split("/"))
        if last - first > _SHORTEST_PERIOD:
            middle = (first + (last - first) / 2).replace(microsecond=0)
            return [(degrees, f"{a.isoformat()}Z/{b.isoformat()}Z") for a, b in ((first, middle), (middle, last))]
    west, south, east, north = degrees
    x, y = (west + east) / 2, (south + north) / 2
    if max(east - west, north - south) < _SMALLEST_SIDE:
        return []
    if east - west > north - south:
        return [((west, south, x, north), period), ((x, south, east, north), period)]
    return [((west, south, east, y), period), ((west, y, east, north), period)]
