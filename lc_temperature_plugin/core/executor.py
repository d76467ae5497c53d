"""Where independent pieces of work run: on this machine's threads, or on an existing Dask cluster."""

from __future__ import annotations

import os
import threading
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent import futures
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any, Callable, TypeVar

from .about import VERSION
from .errors import UserError
from .progress import SILENT, Progress
from .text import tr

Result = TypeVar("Result")

MAX_THREADS = 8  # each holds a block of input in memory
_POLL_SECONDS = 0.2
_CONNECT_SECONDS = 5
_WORKERLESS_SECONDS = 60


class Executor:
    """Runs tasks on threads."""

    def __init__(self, workers: int | None = None) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self.workers = workers or min(cores, MAX_THREADS)

    def map(
        self, function: Callable[..., Result], items: Iterable[Any], progress: Progress = SILENT, shared: Any = None
    ) -> Generator[Result, None, None]:
        """`function(shared, item)` for each item, in order, with only a few results held at a time.

        For a cluster, `function` must be defined at the top of a module, and the rest must be picklable.
        `shared` is sent once. `progress` is only watched for cancellation.
        """
        remaining = iter(items)
        with self._submitter(function, shared) as submit:
            pending = deque(map(submit, islice(remaining, 2 * self.workers + 1)))
            while pending:
                result = self._result(pending.popleft(), progress)
                pending.extend(map(submit, islice(remaining, 1)))
                yield result

    @contextmanager
    def _submitter(self, function: Callable[..., Any], shared: Any) -> Iterator[Callable[[Any], Any]]:
        pool = futures.ThreadPoolExecutor(self.workers, "lctemp")
        try:
            yield lambda item: pool.submit(function, shared, item)
        finally:
            pool.shutdown(cancel_futures=True)

    def _result(self, future: Any, progress: Progress) -> Any:
        progress.check()
        while not futures.wait([future], _POLL_SECONDS).done:
            progress.check()
        return future.result()


THREADS = Executor()


class ClusterExecutor(Executor):
    """Runs tasks on a Dask cluster, whose scheduler repeats those of a worker that is lost."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        threads = sum(client.nthreads().values())
        if not threads:
            raise self._failure(tr("it has no workers"))
        super().__init__(threads)
        try:
            versions = set(client.run(_version).values())
        except Exception as error:
            raise self._failure(tr("its workers cannot load the plugin: {error}").format(error=error)) from error
        if versions != {VERSION}:
            raise self._failure(tr("its workers do not all have release {version}").format(version=VERSION))

    def _failure(self, cause: str) -> UserError:
        return _cluster_failure(self._address, cause)

    @contextmanager
    def _submitter(self, function: Callable[..., Any], shared: Any) -> Iterator[Callable[[Any], Any]]:
        from distributed import KilledWorker

        try:
            # A task rather than scattered data, so that it can be made again if its worker is lost.
            sent = self._client.submit(_Parcel.open, _Parcel(shared), pure=False)
            yield lambda item: self._client.submit(_call, function, sent, _Parcel(item), pure=False)
        except Exception as error:
            if self._client.status == "running" and not isinstance(
                error, (KilledWorker, futures.CancelledError, OSError)
            ):
                raise
            raise self._failure(tr("it stopped before the work was done: {error}").format(error=error)) from error

    def _result(self, future: Any, progress: Progress) -> Any:
        done, staffed = threading.Event(), time.monotonic()
        future.add_done_callback(lambda _: done.set())
        progress.check()
        while not (future.done() or done.wait(_POLL_SECONDS)):
            progress.check()
            if self._client.nthreads():
                staffed = time.monotonic()
            elif time.monotonic() - staffed > _WORKERLESS_SECONDS:
                raise self._failure(tr("it has no workers"))
        return future.result()


class _Parcel:
    """Keeps Dask from taking tuples and dataclasses apart in search of its own objects."""

    def __init__(self, content: Any) -> None:
        self._content = content

    def open(self) -> Any:
        return self._content


def _call(function: Callable[..., Result], shared: Any, item: _Parcel) -> Result:
    return function(shared, item.open())


def _version() -> str:
    return VERSION


def _cluster_failure(address: str, cause: str) -> UserError:
    return UserError(
        tr(
            "The Dask cluster at {address} cannot be used: {cause}. Mend that, or clear the cluster's address under "
            "Settings > Options > Processing > Providers > Land cover temperature to work on this computer."
        ).format(address=address, cause=cause)
    )


@contextmanager
def open_executor(address: str = "") -> Iterator[Executor]:
    """Threads, or the cluster whose scheduler is at `address`, for the length of a `with` block.

    Args:
        address: A running Dask scheduler, such as tcp://host:8786, whose workers have this release of the plugin and
            see the same files. It has 5 seconds to answer. Empty: a thread for each core here, at most 8.
    """
    address = address.strip()
    if not address:
        yield THREADS
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise _cluster_failure(address, tr('the Python package "distributed" is not installed here')) from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise _cluster_failure(address, tr("it cannot be reached ({error})").format(error=error)) from error
    with closing(client):
        yield ClusterExecutor(client, address)
