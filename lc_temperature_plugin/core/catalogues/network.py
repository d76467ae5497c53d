"""Asking a web service, and asking again while it is busy or hangs."""

from __future__ import annotations

import http.client
import json
import re
import threading
import time
import urllib.request
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ..errors import UserError
from ..progress import Progress
from ..text import tr

TIMEOUT = 40  # seconds: the Planetary Computer gives up after 30
# Seconds after which a request that hangs gets another beside it. That keeps to Qt's six connections to a host.
HEDGE = 7
WAITS = (0.5, 1, 2, 4, 7)  # seconds before each further try; the last goes on
PATIENCE = 180.0  # seconds. That is 25 tries: if 70% of them fail, one question in 7,000 stays unanswered.
LONGEST_WAIT = 60  # seconds that a busy service may ask for
POLL = 0.1  # seconds between two looks at Cancel
_REMINDER = 15  # seconds between two lines in the log
NO_ANSWER, TOO_MANY_REQUESTS = 0, 429
JSON_HEADERS = {"Content-Type": "application/json", "Accept": "application/geo+json, application/json"}


class Answer(NamedTuple):
    status: int = NO_ANSWER
    body: bytes = b""
    retry_after: str = ""


class Outage(UserError):
    """A service stayed down. It may be back later."""


class Network:
    """Python's own, for scripts. QGIS brings another."""

    def __init__(self) -> None:
        self._answered = threading.Event()

    def send(self, address: str, body: bytes | None) -> Future[Answer]:
        """POST the JSON `body`, or GET without one. Redirects are not followed, and nothing is cached.

        It returns at once. Cancel the future to give the request up.
        """
        future: Future[Answer] = Future()

        def run() -> None:
            answer = _answer(urllib.request.Request(address, body, JSON_HEADERS))  # noqa: S310
            if future.set_running_or_notify_cancel():
                future.set_result(answer)
                self._answered.set()

        threading.Thread(target=run, daemon=True).start()
        return future

    def wait(self) -> None:
        """Until an answer comes, and for at most POLL seconds."""
        self._answered.wait(POLL)
        self._answered.clear()

    def gdal_options(self, address: str) -> dict[str, str]:
        """What GDAL needs to reach `address`, such as a proxy."""
        return {}


def _answer(request: urllib.request.Request) -> Answer:
    opener = urllib.request.OpenerDirector()
    for handler in urllib.request.ProxyHandler, urllib.request.HTTPHandler, urllib.request.HTTPSHandler:
        opener.add_handler(handler())
    try:
        with opener.open(request, timeout=TIMEOUT) as reply:
            return Answer(reply.status, reply.read(), reply.headers.get("Retry-After", ""))
    except (OSError, ValueError, http.client.HTTPException):
        return Answer()


def is_web_address(address: str) -> bool:
    try:
        parts = urlsplit(address)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def without_secrets(address: str) -> str:
    """Without its password and its query, which may hold a token."""
    parts = urlsplit(address)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()


def is_passing(status: int) -> bool:
    """Whether another try may succeed."""
    return status in (NO_ANSWER, 408, TOO_MANY_REQUESTS) or (status >= 500 and status != 501)


def _cause(status: int) -> str:
    if status == TOO_MANY_REQUESTS:
        return tr("too many requests")
    return tr("error {status}").format(status=status) if status else tr("no answer, or a cut connection")


def outage(address: str, status: int) -> Outage:
    message = tr(
        "{host} is down or cannot be reached ({cause}). Check your connection and proxy, or try again later. What "
        "was fetched is kept, and the next run goes on from there."
    )
    return Outage(message.format(host=urlsplit(address).hostname, cause=_cause(status)))


def ask(network: Network, address: str, body: Any, progress: Progress, patience: float) -> tuple[int, Any]:
    """The status and the JSON of the first real answer; None if it is no JSON.

    Raises `Outage` if a try has failed or hangs, and `patience` seconds have passed.
    """
    sent, started = None if body is None else json.dumps(body).encode(), time.monotonic()
    next_try, reminded, failures, status = started, started - _REMINDER + HEDGE, 0, NO_ANSWER
    sent_at: dict[Future[Answer], float] = {}
    with ExitStack() as open_requests:
        while True:
            progress.check()
            now = time.monotonic()
            for request in [each for each, since in sent_at.items() if each.done() or now - since > TIMEOUT]:
                del sent_at[request]
                answer = Answer() if request.cancel() else request.result()
                status = TOO_MANY_REQUESTS if _is_rate_limit(answer) else answer.status
                if not is_passing(status):
                    return status, _json(answer.body)
                next_try = now + max(WAITS[min(failures, len(WAITS) - 1)], _asked_wait(answer))
                failures += 1
            if now - started > (patience if failures else max(patience, HEDGE)):
                raise outage(address, status)
            if now >= next_try:
                request, next_try = network.send(address, sent), now + HEDGE
                open_requests.callback(request.cancel)
                sent_at[request] = now
            if now - reminded > _REMINDER:
                message = tr("{host} is busy ({cause}). Trying for another {seconds:.0f} seconds, unless you cancel.")
                left, reminded = started + patience - now, now
                progress.info(message.format(host=urlsplit(address).hostname, cause=_cause(status), seconds=left))
            network.wait()


def _json(body: bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


def _is_rate_limit(answer: Answer) -> bool:
    """Gateways say so under any status. A page of results may mention anything."""
    return b'"features"' not in answer.body and bool(re.search(rb"(?i)rate[ _-]?limit", answer.body))


def _asked_wait(answer: Answer) -> float:
    text = answer.body[:500].decode(errors="replace")
    asked = re.fullmatch(r"(\d{1,9})", answer.retry_after.strip()) or re.search(r"again in (\d{1,9}) second", text)
    return min(int(asked[1]), LONGEST_WAIT) if asked else 0
