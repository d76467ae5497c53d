"""The one thread that makes and uses coordinate transformations.

Each thread has a PROJ context, which is freed when the thread ends. GDAL keeps transformations in a cache that all
threads share, and GDAL 3.10 lets them write into the context that made them. So they are made where none ever ends.
"""

from __future__ import annotations

import os
import threading
from concurrent.futures import Future
from functools import cache, partial, wraps
from queue import SimpleQueue
from typing import Any, Callable, TypeVar, cast

from osgeo import osr

Function = TypeVar("Function", bound=Callable[..., Any])
_NAME = "lctemp-proj"
_starting = threading.Lock()


def _serve(calls: SimpleQueue[tuple[Future[Any], Callable[[], Any]]]) -> None:
    while True:
        _answer(*calls.get())


def _answer(future: Future[Any], call: Callable[[], Any]) -> None:
    # Offline, a transformation that tries to download a datum grid gives no positions at all.
    online = osr.GetPROJEnableNetwork()
    if online:
        osr.SetPROJEnableNetwork(False)
    try:
        finish = partial(future.set_result, call())
    except BaseException as error:
        finish = partial(future.set_exception, error)
    if online:
        osr.SetPROJEnableNetwork(True)
    finish()


@cache
def _calls(process: int) -> SimpleQueue[tuple[Future[Any], Callable[[], Any]]]:
    """One for each process, because a forked one has no threads. A pool's would end when the plugin is reloaded."""
    calls: SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = SimpleQueue()
    threading.Thread(target=_serve, args=(calls,), name=_NAME, daemon=True).start()
    return calls


def on_proj_thread(function: Function) -> Function:
    """Decorates whatever transforms coordinates, also by warping. It should take and return no GDAL object."""

    @wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        if threading.current_thread().name == _NAME:
            return function(*arguments, **named)
        future: Future[Any] = Future()
        with _starting:
            _calls(os.getpid()).put((future, partial(function, *arguments, **named)))
        return future.result()

    return cast(Function, call)
