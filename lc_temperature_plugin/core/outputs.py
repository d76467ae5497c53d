"""Output files that appear whole or not at all, and never in place of an input. They are written in hidden folders."""

from __future__ import annotations

import os
import platform
import shutil
import sqlite3
import stat
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Callable, Union

from .errors import UserError
from .text import tr

PathLike = Union[str, "os.PathLike[str]"]
DATES_SUFFIX = ".dates.tif"  # after the whole name of a temperature change, for the means of its two dates
CHECKSUM_SUFFIX = ".checksum"  # after the whole name of a table whose format cannot note that it was edited
# Side files that describe an earlier file of the same name, and would misdescribe the new one.
_STALE_SUFFIXES = (".aux.xml", ".ovr", ".msk", "-wal", "-shm", "-journal", CHECKSUM_SUFFIX)
_STALE_WITH_DATES = tuple(DATES_SUFFIX + suffix for suffix in ("", ".aux.xml", ".ovr"))
_PARTS = {".shp": (".shx", ".dbf", ".prj", ".qpj", ".cpg", ".qix", ".sbn", ".sbx"), ".csv": (".csvt",)}
_PREFIX = ".lctemp-"
# Another computer's lock may not show here, so its folder must lie untouched for longer than any run takes.
_ABANDONED_SECONDS = 7 * 24 * 3600


def located(path: PathLike) -> Path:
    """Absolute, and without "..": after a folder that is yet to be made, that would hide the file from every check."""
    file = Path(path).absolute()
    return Path(os.path.normpath(file.parent.resolve() / file.name)) if ".." in file.parts else file


def same_file(first: Path, second: Path) -> bool:
    return first.samefile(second) if first.exists() and second.exists() else first.resolve() == second.resolve()


def parts_of(file: Path) -> list[Path]:
    """The existing files that a format keeps under other extensions, such as a shapefile's .dbf."""
    parts = (file.with_suffix(suffix) for suffix in _PARTS.get(file.suffix.lower(), ()))
    return [part for part in parts if part.is_file()]


def _replaced_with(target: Path) -> list[Path]:
    stale = (target.with_name(target.name + suffix) for suffix in (*_STALE_SUFFIXES, *_STALE_WITH_DATES))
    return [file for file in (target, *stale) if file.is_file()] + (parts_of(target) if target.exists() else [])


def remove_output(file: Path) -> None:
    """With its side files, unless it is in use."""
    with suppress(OSError):
        for each in _replaced_with(file):
            each.unlink()


def require_writable(file: Path) -> None:
    if not (os.access(file, os.W_OK) and file.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)):
        raise UserError(tr("{path} is read-only. Allow writing to it, or choose another name.").format(path=file))


def _require_replaceable(file: Path) -> None:
    require_writable(file)
    try:
        file.replace(file)  # changes nothing, but Windows refuses it for a file that is open
    except OSError as error:
        message = tr(
            "{path} is in use and cannot be replaced. Remove its layer from QGIS and close it in other programs, or "
            "choose another name."
        )
        raise UserError(message.format(path=file)) from error


def named_twice(path: object) -> UserError:
    return UserError(tr("Two outputs are both named {path}. Give each its own name.").format(path=path))


def also_an_input(path: object) -> UserError:
    return UserError(tr("{path} is also an input. Choose another name for the output.").format(path=path))


class Outputs:
    """A job's files: written in hidden folders beside their targets, and moved together on success."""

    def __init__(self, inputs: Iterable[PathLike], cleanup: ExitStack) -> None:
        self._inputs = [Path(path) for path in inputs]
        self._cleanup = cleanup
        self._folders: dict[Path, StagingFolder] = {}
        self._cleared: set[Path] = set()
        self._commits: list[Callable[[], object]] = []

    def stage(self, path: PathLike) -> str:
        """Where to write `path`. Side files written beside it move with it."""
        target = located(path)
        if any(same_file(target, other) for other in self._folders):
            raise named_twice(target)
        if target.is_dir():
            raise UserError(tr("{path} is a folder. Give the output a file name.").format(path=target))
        folder = self._folder_in(target.parent)
        self._protect_inputs(target)
        for file in _replaced_with(target):
            self._protect_inputs(file)
            _require_replaceable(file)
        if not target.exists() and target.suffix.lower() == ".shp" and target.with_suffix(".dbf").exists():
            message = tr("{path} would replace the table {table}. Choose another name.")
            raise UserError(message.format(path=target, table=target.with_suffix(".dbf").name))
        self._folders[target] = folder
        return str(folder.new / target.name)

    def scratch(self, path: PathLike) -> str:
        """Where to write a file that is never published, under the name of `path` and on its disk."""
        target = located(path)
        return str(self._folder_in(target.parent).new / target.name)

    def finish_with(self, commit: Callable[[], object]) -> None:
        """Call `commit` once the files are in place. If it fails, the earlier files come back."""
        self._commits.append(commit)

    def _protect_inputs(self, file: Path) -> None:
        if any(same_file(file, path) for path in self._inputs):
            raise also_an_input(file)

    def _folder_in(self, parent: Path) -> StagingFolder:
        if parent not in self._cleared:
            self._cleared.add(parent)
            clear_abandoned(parent)
        folder = StagingFolder(parent)
        self._cleanup.callback(folder.remove)
        folder.create()
        return folder

    def _publish(self) -> None:
        """All earlier files leave before any new one arrives, so the two are never mixed."""
        leaving, arriving = {}, {}
        for target, folder in self._folders.items():
            if (folder.new / target.name).exists():
                new = {file: target.with_name(file.name) for file in folder.new.iterdir() if file.is_file()}
                earlier = [*_replaced_with(target), *filter(Path.is_file, new.values())]
                leaving.update({file: folder.earlier / file.name for file in earlier})
                arriving.update(new)
        for file in leaving:
            self._protect_inputs(file)
        with ExitStack() as undo:
            for path, destination in (*leaving.items(), *arriving.items()):
                path.replace(destination)
                undo.callback(destination.replace, path)
            for commit in self._commits:
                commit()
            undo.pop_all()


@contextmanager
def staged_outputs(inputs: Iterable[PathLike] = ()) -> Iterator[Outputs]:
    """Publish the staged files if the block ends well. `inputs` are files that must not be overwritten."""
    try:
        with ExitStack() as cleanup:
            outputs = Outputs(inputs, cleanup)
            yield outputs
            outputs._publish()
    except OSError as error:
        raise UserError(
            tr(
                "A file could not be read or written: {error}. Check the free space and the folder's "
                "permissions, and remove the file from any map that shows it."
            ).format(error=error)
        ) from error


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
