"""The release's version and where its data files are."""

from pathlib import Path

VERSION = "0.3.0"

_PACKAGE = Path(__file__).resolve().parent.parent
# Inside the package in a wheel, beside it in a plugin folder.
RESOURCES = _PACKAGE / "resources" if (_PACKAGE / "resources").is_dir() else _PACKAGE.parent / "resources"
