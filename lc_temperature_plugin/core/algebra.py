"""Sharing the cores: numpy's linear algebra keeps to one thread, and our own threads take the cores that are idle."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib.util import find_spec
from typing import Any, Callable, TypeVar

from .executor import MAX_THREADS, THREADS

Item = TypeVar("Item")
Result = TypeVar("Result")

LEAST_SHARED = 40_000  # cells: on smaller maps, calling another thread takes as long as the work

_lock = threading.Lock()
_limit = ExitStack()
_users: list[None] = []
_busy: list[None] = []  # one for each thread that is computing
# Lasting threads, since each new one may start a heap of its own in the allocator.
_helpers = ThreadPoolExecutor(MAX_THREADS - 1, "lctemp")


@cache
def _libraries() -> Any:
    """Finding them takes a while in a process as large as QGIS. Not every QGIS can."""
    if not find_spec("threadpoolctl"):
        return None
    import scipy.linalg  # noqa: F401 (it may bring a library of its own)
    import threadpoolctl

    return threadpoolctl.ThreadpoolController() if hasattr(threadpoolctl, "ThreadpoolController") else None


@contextmanager
def one_thread_for_algebra() -> Iterator[None]:
    """Our matrices are small, so the library's own threads mostly wait for each other. Also a decorator.

    The limit holds for the whole process, so the last of several runs at once lifts it.
    """
    with _lock:
        if not _users and _libraries():
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _users.append(None)
    try:
        yield
    finally:
        with _lock:
            _users.pop()
            if not _users:
                _limit.close()


@contextmanager
def on_one_core() -> Iterator[None]:
    """Marks a task that runs beside others, so that `on_idle_cores` leaves its core alone. Also a decorator."""
    _busy.append(None)
    try:
        yield
    finally:
        _busy.pop()


def on_idle_cores(function: Callable[[Item], Result], items: Iterable[Item], cells: int) -> list[Result]:
    """`function` of each item, on this thread and its part of the idle cores. They work on maps of so many `cells`."""
    tasks = list(enumerate(items))
    helpers = min(THREADS.workers // max(len(_busy), 1), len(tasks)) - 1
    if helpers < 1 or cells < LEAST_SHARED:
        return [function(item) for _, item in tasks]
    remaining, results = iter(tasks), {}

    @on_one_core()
    def work() -> None:
        for index, item in remaining:
            results[index] = function(item)

    called = [_helpers.submit(work) for _ in range(helpers)]
    try:
        work()
    finally:
        for helper in called:
            if not helper.cancel():
                helper.result()
    return [results[index] for index, _ in tasks]
