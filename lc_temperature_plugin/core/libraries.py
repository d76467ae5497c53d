"""The Python packages that not every QGIS ships, and what to do when one is missing or too old."""

from __future__ import annotations

import importlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from .errors import UserError
from .text import tr


class Library(NamedTuple):
    package: str  # as pip and conda name it
    debian: str
    oldest: tuple[int, int]  # the first version that the tests pass with


LIBRARIES = {
    "scipy": Library("scipy", "python3-scipy", (1, 5)),
    "matplotlib": Library("matplotlib", "python3-matplotlib", (3, 3)),
    "sklearn": Library("scikit-learn", "python3-sklearn", (0, 24)),
    "joblib": Library("joblib", "python3-joblib", (0, 14)),
}


def _refusal(module: str, cause: str) -> UserError:
    library = LIBRARIES[module]
    message = tr(
        "This needs the Python package {package}, version {version} or later, but {cause}. Install it and restart "
        "QGIS.\n"
        "Windows: in the OSGeo4W Shell, run: python -m pip install --upgrade {package}\n"
        "macOS: in Terminal, run QGIS's own Python, which lies in QGIS.app/Contents/MacOS or its bin "
        "folder, with: -m pip install --upgrade {package}\n"
        "Linux (Debian, Ubuntu): sudo apt install {debian}\n"
        "Linux (Fedora): sudo dnf install python3-{package}\n"
        "conda: conda install -c conda-forge {package}"
    ).format(package=library.package, debian=library.debian, version="{}.{}".format(*library.oldest), cause=cause)
    if module == "matplotlib":
        message += "\n" + tr("Only reports need it: skip the report to work without it.")
    elif module != "scipy":
        message += "\n" + tr("The method Local effects, and applying any saved model, work without it.")
    return UserError(message)


def _not_imported(module: str, error: ImportError) -> UserError:
    return _refusal(module, tr("QGIS could not import it ({error})").format(error=error))


def require_library(module: str) -> str:
    """The version of one of LIBRARIES. Raises a UserError that says how to install it."""
    try:
        version = str(importlib.import_module(module).__version__)
    except ImportError as error:
        raise _not_imported(module, error) from error
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < LIBRARIES[module].oldest:
        raise _refusal(module, tr("QGIS has version {version}").format(version=version))
    return version


def require_scikit_learn() -> str:
    """Its version."""
    version = require_library("sklearn")
    require_library("joblib")
    return version


@contextmanager
def missing_libraries_explained() -> Iterator[None]:
    """Turn the failed import of one of LIBRARIES into a UserError."""
    try:
        yield
    except ImportError as error:
        for module in "scipy", "matplotlib":
            if (error.name or "").partition(".")[0] == module:
                raise _not_imported(module, error) from error
        raise
