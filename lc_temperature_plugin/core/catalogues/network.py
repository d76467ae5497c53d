"""Asking a web service, and asking again while it is busy."""

from __future__ import annotations

import http.client
import json
import re
import time
import urllib.request
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ..errors import UserError
from ..progress import Progress
from ..text import tr

TIMEOUT = 40  # seconds: the Planetary Computer gives up after 30
WAITS = (0.5, 1, 2, 4, 8)  # seconds before each further try
LONGEST_WAIT = 60  # seconds that a busy service may ask for
NO_ANSWER = 0
JSON_HEADERS = {"Content-Type": "application/json", "Accept": "application/geo+json, application/json"}


class Answer(NamedTuple):
    status: int = NO_ANSWER
    body: bytes = b""
    retry_after: str = ""


class Network:
    """Python's own, for scripts. QGIS brings another."""

    def send(self, address: str, body: bytes | None, progress: Progress) -> Answer:
        """POST the JSON `body`, or GET without one. Redirects are not followed, and nothing is cached."""
        opener = urllib.request.OpenerDirector()
        for handler in urllib.request.ProxyHandler, urllib.request.HTTPHandler, urllib.request.HTTPSHandler:
            opener.add_handler(handler())
        try:
            with opener.open(urllib.request.Request(address, body, JSON_HEADERS), timeout=TIMEOUT) as reply:  # noqa: S310
                return Answer(reply.status, reply.read(), reply.headers.get("Retry-After", ""))
        except (OSError, ValueError, http.client.HTTPException):
            return Answer()

    def gdal_options(self, address: str) -> dict[str, str]:
        """What GDAL needs to reach `address`, such as a proxy."""
        return {}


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
    return status in (NO_ANSWER, 408, 429) or (status >= 500 and status != 501)


def outage(address: str, status: int) -> UserError:
    cause = tr("error {status}").format(status=status) if status else tr("no answer, or a cut connection")
    cause = tr("too many requests") if status == 429 else cause
    message = tr(
        "{host} is down or cannot be reached ({cause}). Check your connection and proxy, or try again later. What "
        "was fetched is kept, and the next run goes on from there."
    )
    return UserError(message.format(host=urlsplit(address).hostname, cause=cause))


def pause(seconds: float, progress: Progress) -> None:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        progress.check()
        time.sleep(min(left, 0.1))


def ask(network: Network, address: str, body: Any, progress: Progress) -> tuple[int, Any]:
    """The status and the JSON of the answer; None if it is no JSON. Raises if the service stays down."""
    sent, started = None if body is None else json.dumps(body).encode(), time.monotonic()
    for wait in (*WAITS, None):
        answer = network.send(address, sent, progress)
        progress.check()
        if not is_passing(answer.status):
            try:
                return answer.status, json.loads(answer.body)
            except (ValueError, RecursionError):
                return answer.status, None
        if wait is None or time.monotonic() - started > 2 * LONGEST_WAIT:
            break
        pause(max(wait, _asked_wait(answer, progress)), progress)
    raise outage(address, answer.status)


def _asked_wait(answer: Answer, progress: Progress) -> float:
    text = answer.body[:500].decode(errors="replace")
    asked = re.fullmatch(r"(\d{1,9})", answer.retry_after.strip()) or re.search(r"again in (\d{1,9}) second", text)
    seconds = min(int(asked[1]), LONGEST_WAIT) if asked else 0
    if seconds > WAITS[-1]:
        progress.info(tr("The service is busy. Waiting {seconds} seconds, as it asks.").format(seconds=seconds))
    return seconds
