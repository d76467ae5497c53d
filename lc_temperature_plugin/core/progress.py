"""Progress, messages and cancellation, independent of who is listening."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Callable, TypeVar

from .errors import Cancelled

Item = TypeVar("Item")

_REPORTS = 100  # in one loop: a progress bar shows no more, and each may cross to another thread
_log = logging.getLogger("lctemp")


@dataclass(frozen=True)
class Progress:
    """Where a job reports. The default logs messages and is never cancelled."""

    report: Callable[[float], object] = field(default=lambda fraction: None)
    cancelled: Callable[[], bool] = field(default=lambda: False)
    info: Callable[[str], object] = _log.info
    warn: Callable[[str], object] = _log.warning
    raised: list[str] | None = None  # the job's warnings so far, if it is `recording`

    def recording(self, as_kept: Callable[[str], str] = str) -> Progress:
        """The same, which also keeps its warnings for the files and reports that the job writes."""
        raised: list[str] = []

        def warn(text: str) -> None:
            raised.append(as_kept(text))
            self.warn(text)

        return replace(self, warn=warn, raised=raised)

    def check(self) -> None:
        if self.cancelled():
            raise Cancelled

    def update(self, fraction: float) -> None:
        """Report the part done, from 0 to 1, and stop here if the job was cancelled."""
        self.check()
        self.report(fraction)

    def each(self, items: Collection[Item]) -> Iterator[Item]:
        """The items as equal steps of the job, which stops before any of them if it was cancelled."""
        step = len(items) // _REPORTS + 1
        for done, item in enumerate(items):
            self.check()
            if done % step == 0:
                self.report(done / len(items))
            yield item

    def watching(self, items: Iterable[Item]) -> Iterator[Item]:
        """As `each`, for items of unknown number, and without a report."""
        for item in items:
            self.check()
            yield item

    @property
    def unreported(self) -> Progress:
        """For a step that is too short for the progress bar, or that runs beside others."""
        return replace(self, report=lambda fraction: None)

    def part(self, start: float, end: float) -> Progress:
        """Progress of a step that fills `start` to `end` of this job."""
        return replace(self, report=lambda fraction: self.report(start + (end - start) * fraction))

    def step(self, index: int, count: int) -> Progress:
        """Progress of one of `count` equal steps."""
        return self.part(index / count, (index + 1) / count)


SILENT = Progress()
