"""Faults in a CSV file that QGIS and GDAL read without a word, and wrongly."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from ..errors import UserError
from ..text import tr

_SEPARATORS = ",;\t|"


def require_sound_csv(path: str, names: Sequence[str], values: Iterable[object]) -> None:
    """Refuse a CSV file if letters or cells were lost in reading its fields' `names` and `values`. Others pass."""
    file = Path(path)
    if not (path.lower().endswith((".csv", ".tsv", ".txt")) and file.is_file()):
        return
    text = file.read_text("utf-8-sig", "replace")
    # GDAL ends a row at a NUL. UTF-16 is full of them, and QGIS can be told to read that.
    cut_short = "\0" in text and any(name in text for name in names if len(name) > 1)
    if cut_short or any("\ufffd" in str(value) for value in chain(names, values)):
        message = tr("{path} is not UTF-8 text, so some of its letters cannot be read. Save it as CSV UTF-8.")
        raise UserError(message.format(path=file))
    lines = re.sub(r'"([^"]*)"', lambda quoted: re.sub(f"[{_SEPARATORS}\n]", " ", quoted[1]), text).split("\n")
    header = next((line for line in lines if set(names) & set(re.split(f"[{_SEPARATORS}]", line))), "")
    separator = max(_SEPARATORS, key=header.count)
    for row, line in enumerate(lines, 1) if header else ():
        extra = line.split(separator)[header.count(separator) + 1 :]
        # A decimal comma before an empty last cell adds only an empty one.
        if "".join(extra).strip() or (extra and separator == "," and re.search(r"(^|,)\d+,\d+,", line)):
            message = tr(
                "Row {row} of {path} has more cells than the header. Write numbers with a decimal point, as in 12.5, "
                "and put WKT and other text with commas in quotes."
            )
            raise UserError(message.format(row=row, path=file))
