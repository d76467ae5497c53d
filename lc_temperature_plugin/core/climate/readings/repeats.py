"""A sensor has one reading at a time. More mean that a column holds several quantities, which is asked about."""

from __future__ import annotations

import re

import numpy as np

from ...errors import UserError
from ...progress import Progress
from ...tables.columns import read_columns
from ...tables.table import field_key, text_of
from ...text import tr
from .gathering import Part
from .network import listing
from .times import HOUR

_SAMPLE = 300_000  # readings
# Clocks that go back, and overlapping downloads, repeat a few times.
LEAST_PART, LEAST_REPEATS = 0.02, 10
MOST_KINDS, TELLING = 100, 0.9  # a field with so few values, that tells this part of the repeats apart, explains them
ALIKE = 1.0  # degrees within which repeats that no field explains are averaged, as when a spreadsheet drops the seconds
# A station may stamp its quantities one after the other: within a part of its usual gap (a quantile), and seconds.
AT_ONCE, USUAL_GAP, LONGEST_ROUND = 0.1, 0.85, 60
_KINDS = r"(parameter|variable|element|quantity|datatype|measurand)s?(name|id|code)?"


def refuse_several_quantities(
    parts: list[Part], rows: np.ndarray, sensors: np.ndarray, seconds: np.ndarray | None, progress: Progress
) -> None:
    """`rows` count through all parts. `sensors` number those rows' sensors, and `seconds` are their times."""
    starts = np.cumsum([0, *(len(part.numbers) for part in parts)])
    first = rows < starts[1]
    _refuse_named_kinds(parts[0], rows[first], sensors[first], progress)
    if seconds is None:
        return
    some = np.flatnonzero((seconds // HOUR - seconds[0] // HOUR) % (len(rows) // _SAMPLE + 1) == 0)
    some = some[np.lexsort((seconds[some], sensors[some]))]
    rows, values = rows[some], np.concatenate([part.numbers for part in parts])[rows[some]]
    gaps = np.where(np.diff(sensors[some], prepend=-1), np.inf, np.diff(seconds[some], prepend=0))
    usual = np.quantile(np.append(gaps[np.isfinite(gaps)], 0), USUAL_GAP)
    entry = np.cumsum(gaps > min(usual * AT_ONCE, LONGEST_ROUND)) - 1
    low, high = np.full(entry.max() + 1, np.inf), np.full(entry.max() + 1, -np.inf)
    np.minimum.at(low, entry, values)
    np.maximum.at(high, entry, values)
    differing = high > low
    if differing.sum() < max(LEAST_PART * len(differing), LEAST_REPEATS):
        return
    rows, entry = rows[differing[entry]], entry[differing[entry]]
    owners = np.searchsorted(starts, rows, "right") - 1
    owner = np.bincount(owners).argmax()
    part, own = parts[owner], owners == owner
    fields = [index for index in range(len(part.table.fields)) if index not in part.used]
    columns = read_columns(part.table, [], fields, progress, legible=False)[1] if fields else {}
    for index, column in columns.items():
        kinds = column.of(rows[own] - starts[owner])
        apart = len(np.unique(entry[own] * len(kinds.cells) + kinds.codes))
        repeated = len(np.unique(entry[own])) < TELLING * own.sum()
        if repeated and apart > TELLING * own.sum() and len(kinds.cells) <= min(MOST_KINDS, own.sum() / LEAST_REPEATS):
            raise _several(part, index, kinds.cells)
    if np.median((high - low)[differing]) > ALIKE:
        message = tr(
            "One place has several different readings for the same time, in {names}. Leave out the files of other "
            "quantities, or choose rows with KEEP_ROWS. If they are of several sensors, set STATION_FIELD."
        )
        names = list(dict.fromkeys(parts[index].table.name for index in np.unique(owners)))
        raise UserError(message.format(names=listing(names)))


def _refuse_named_kinds(part: Part, rows: np.ndarray, sensors: np.ndarray, progress: Progress) -> None:
    """Quantities that are not read at the same times show only by the name of their field."""
    for index, name in enumerate(part.table.fields):
        if index not in part.used and re.fullmatch(_KINDS, field_key(name)):
            kinds = read_columns(part.table, [], [index], progress, legible=False)[1][index].of(rows)
            if len(np.unique(sensors * float(len(kinds.cells)) + kinds.codes)) > len(np.unique(sensors)):
                raise _several(part, index, kinds.cells)


def _several(part: Part, field: int, cells: list[object]) -> UserError:
    message = tr(
        "{name} has several readings for one place and time, which differ in the field {field}: {kinds}. Set "
        "KEEP_ROWS to those of the air temperature, as in: {field} = {first}. If that field names sensors, set "
        "STATION_FIELD to it."
    )
    kinds = list(map(text_of, cells))
    name = part.table.fields[field]
    return UserError(message.format(name=part.table.name, field=name, kinds=listing(kinds), first=kinds[0]))
