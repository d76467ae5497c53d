"""The hidden folder in which an output is written, and the clearing of those that killed runs left behind."""

from __future__ import annotations

import platform
import shutil
import sqlite3
import time
import uuid
from contextlib import suppress
from pathlib import Path

_PREFIX = ".lctemp-"
# Another computer's lock may not show here, so its folder must lie untouched for longer than any run takes.
_ABANDONED_SECONDS = 7 * 24 * 3600


def _lock(folder: Path) -> sqlite3.Connection:
    """SQLite's lock works on every system, between threads too, and ends with its process."""
    connection = sqlite3.connect(folder / "lock", timeout=0, check_same_thread=False)
    try:
        connection.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


class StagingFolder:
    """Holds the `new` files and, while they are published, the `earlier` ones that they replace."""

    def __init__(self, parent: Path) -> None:
        # Not mkdtemp: on Windows, files from its folder stay closed to other users.
        self._path = parent / (_PREFIX + uuid.uuid4().hex[:8])
        self.new, self.earlier = self._path / "new", self._path / "earlier"
        self._lock: sqlite3.Connection | None = None

    def create(self) -> None:
        self.new.mkdir(parents=True)
        self.earlier.mkdir()
        with suppress(sqlite3.Error):  # Some network drives have no locks. The folder then goes by its age.
            self._lock = _lock(self._path)
        # Also finds a full disk before the work starts.
        (self._path / "computer").write_text(platform.node() if self._lock else "?", encoding="utf-8")

    def remove(self) -> None:
        if self._lock:
            self._lock.close()
        with suppress(OSError):
            _remove(self._path)


def _remove(folder: Path) -> None:
    """Earlier files that were set aside for new ones which never arrived go back first."""
    if any(folder.glob("new/*")):
        for file in folder.glob("earlier/*"):
            if not (folder.parent / file.name).exists():
                file.replace(folder.parent / file.name)
    shutil.rmtree(folder)


def clear_abandoned(parent: Path) -> None:
    """Remove the staging folders in `parent` whose runs have died."""
    for folder in parent.glob(_PREFIX + "?" * 8):
        with suppress(OSError, sqlite3.Error):  # in use, or not this user's
            computer = folder / "computer"
            local = computer.exists() and computer.read_text("utf-8", "replace") == platform.node()
            if local or time.time() - _last_change(folder) > _ABANDONED_SECONDS:
                _lock(folder).close()
                _remove(folder)


def _last_change(folder: Path) -> float:
    return max(path.stat().st_mtime for path in (folder, *folder.rglob("*")))
