"""Fetching several files at once, and again after a failure that may pass."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable
from concurrent import futures
from dataclasses import dataclass
from functools import partial
from urllib.parse import urlsplit

from ..progress import Progress
from ..rasters.grid import Grid
from ..text import tr
from . import network
from .cache import CachedFile
from .items import Asset
from .remote import Failure, copy_blocks
from .stac import Catalogue

CONNECTIONS = 8
PATIENCE = 60  # seconds without any progress, after which the service counts as down
BUSY_FACTOR = 3  # GDAL does not pass on how long a busy server asks to wait, and the usual is under a minute
_POLL_SECONDS = 0.1
_REFUSALS = (401, 403, 409)  # a token may have ended


@dataclass(eq=False)
class _Transfer:
    file: CachedFile
    address: str = ""  # as last tried
    tries: int = 0
    not_before: float = 0
    done: float = 0


class Downloader:
    """Tokens are asked for in the calling thread, and only GDAL runs in others."""

    def __init__(self, catalogue: Catalogue, area: Grid) -> None:
        self._catalogue, self._area = catalogue, area
        self.failures: dict[Asset, Failure] = {}
        self._stop = threading.Event()
        self._last_sign = 0.0

    def fetch(self, assets: Iterable[Asset], progress: Progress, pixel: float = 0) -> dict[Asset, CachedFile]:
        """The files with all that the area needs. Those that are left out are in `failures`. See `CachedFile`."""
        files = {asset: CachedFile(self._catalogue.cache, asset, pixel) for asset in assets}
        transfers = [_Transfer(file) for file in files.values() if not file.opened or file.missing(self._area)]
        pool = futures.ThreadPoolExecutor(CONNECTIONS, "lctemp-fetch")
        try:
            self._run(transfers, pool, progress)
        except BaseException:
            self._stop.set()
            raise
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # a stalled read ends by itself
        return {asset: file for asset, file in files.items() if asset not in self.failures}

    def _run(self, transfers: list[_Transfer], pool: futures.Executor, progress: Progress) -> None:
        waiting = list(transfers)
        running: dict[futures.Future[Failure | None], _Transfer] = {}
        self._last_sign = time.monotonic()
        while waiting or running:
            progress.update(sum(each.done for each in transfers) / len(transfers))
            for transfer in [each for each in waiting if each.not_before <= time.monotonic()]:
                if len(running) < CONNECTIONS:
                    waiting.remove(transfer)
                    running[self._start(transfer, pool, progress)] = transfer
            if not running:
                time.sleep(_POLL_SECONDS)
            for future in futures.wait(running, _POLL_SECONDS, futures.FIRST_COMPLETED).done:
                transfer, failure = running.pop(future), future.result()
                if failure is None:
                    self._goes_on(transfer, 1)
                elif self._tries_again(transfer, failure):
                    waiting.append(transfer)
                else:
                    self.failures[transfer.file.asset], transfer.done = failure, 1

    def _start(self, transfer: _Transfer, pool: futures.Executor, progress: Progress) -> futures.Future[Failure | None]:
        # A token that ends during a read shows as any other broken read.
        address = transfer.address = self._catalogue.signed(transfer.file.asset.address, progress, transfer.address)
        options = self._catalogue.network.gdal_options(address)
        return pool.submit(copy_blocks, transfer.file, address, self._area, options, partial(self._goes_on, transfer))

    def _goes_on(self, transfer: _Transfer, part: float) -> bool:
        if part:
            transfer.done, transfer.tries, self._last_sign = max(part, transfer.done), 0, time.monotonic()
        return not self._stop.is_set()

    def _tries_again(self, transfer: _Transfer, failure: Failure) -> bool:
        refused = failure.status in _REFUSALS and transfer.address != transfer.file.asset.address
        if failure.flaw or not (refused or network.is_passing(failure.status)):
            return False
        if not refused and time.monotonic() - self._last_sign > PATIENCE:
            raise network.outage(transfer.address, failure.status)
        if transfer.tries == len(network.WAITS):
            return False
        transfer.not_before = time.monotonic() + network.WAITS[transfer.tries] * (
            BUSY_FACTOR if failure.status == 429 else 1
        )
        transfer.tries += 1
        return True

    def may_pass(self, asset: Asset) -> bool:
        """Whether a file that was left out may be there another time."""
        status, flaw = self.failures[asset]
        return not flaw and network.is_passing(status)

    def why_missing(self, asset: Asset) -> str:
        """The `cause` for a file that cannot be done without. Raises instead if the service may be down."""
        if self.may_pass(asset):
            raise network.outage(asset.address, self.failures[asset].status)
        return self.cause(asset)

    def cause(self, asset: Asset) -> str:
        status, flaw = self.failures[asset]
        if flaw or not status:
            return flaw or tr("it is damaged, or the connection broke")
        return tr("{host} answers with error {status}").format(host=urlsplit(asset.address).hostname, status=status)
