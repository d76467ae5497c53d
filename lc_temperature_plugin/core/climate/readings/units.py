"""From a column's numbers to °C. Only the user or the table itself says what the unit is."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from types import SimpleNamespace
from typing import cast

import numpy as np

from ...errors import UserError
from ...progress import Progress
from ...tables.columns import Labels
from ...text import tr
from ..calendars import Step
from ..periods import Months
from ..quantities import Quantity, unit_of
from ..scene import Packing, Stack
from ..units import HOTTEST_AIR, USUAL_FILLS, check_celsius, to_celsius
from .options import PointOptions

COLDEST, HOTTEST = -70, 65  # °C: beyond these, a logger reports a fault, such as -127 or 85
_FILLS = (*(fill for fill in USUAL_FILLS if fill), -99.9, -99.99, -999.9, 999, 999.9)
_LARGEST_DIFFERENCE = 10  # K of a median: such values are differences, as to a rural station
_WARMEST_MEDIAN = 42  # °C: a mild day in °F is far likelier than a whole campaign above this
_SAMPLE = 100_000
_HINT = re.compile(r"(?i:(?:(?<![^\W\d_])|(?<=temp)|(?<=tmp))[fk](?![^\W\d_]))|(?<=[a-z])[FK](?![a-z])")


def cell_unit(cell: object) -> str:
    """Of "70.1 °F", or of a cell that holds only a unit. Empty if it has none."""
    text = unicodedata.normalize("NFKC", str(cell)).replace("\ufffd", "°")
    return unit_of(text.lstrip("'0123456789+-−., ")) or ""


def units_in(cells: Iterable[object]) -> set[str]:
    return set(map(cell_unit, cells)) - {""}


def refuse_hinted_unit(name: str, field: str) -> None:
    """For a `field` that states no unit. `name` is its heading without any station's name."""
    if hint := _HINT.search(name):
        message = tr(
            "The name of the field {field} suggests {unit}, but does not state it. Set UNITS to the true unit."
        )
        raise UserError(message.format(field=field, unit=symbol(hint[0].upper())))


def symbol(unit: str) -> str:
    return unit if unit == "K" else "°" + unit


def celsius(
    numbers: np.ndarray, stated: Labels, options: PointOptions, latitude: float, months: Months, progress: Progress
) -> tuple[np.ndarray, str]:
    """The °C, with NaN for fill values and impossible ones; and in words, how the numbers were read.

    `stated` is the unit that the table gives each number, if any. `months` are those of the numbers, if known.
    """
    field = options.value_field
    packing = Packing(np.dtype("f8")).rescaled(options.scale, options.offset)
    if not packing.scale:
        raise UserError(tr("SCALE cannot be 0. Leave it empty, or give the size of one step, such as 0.1."))
    values = np.where(np.isin(numbers, _FILLS) | ~(np.abs(numbers) < 1e9), np.nan, numbers)
    if not np.isfinite(values).any():
        raise UserError(tr("The field {field} holds no temperatures. Check VALUE_FIELD.").format(field=field))
    mixed, said = len(set(stated.cells) - {""}) > 1, []
    for code, own in enumerate(stated.cells):
        rows = np.flatnonzero((stated.codes == code) & np.isfinite(values))
        if not len(rows):
            continue
        unit = (own if mixed else "") or options.units or own or "C"
        sample = values[rows[:: len(rows) // _SAMPLE + 1]]
        median = float(np.median(sample)) * packing.scale + packing.offset
        if not (options.units or own):
            _require_celsius(sample, median, packing, field, latitude, months)
        if own and own != unit:
            message = tr("The table gives {field} in {stated}. It is read as {unit}, as UNITS says.")
            progress.warn(message.format(field=field, stated=symbol(own), unit=symbol(unit)))
        difference = unit == "K" and abs(median) < _LARGEST_DIFFERENCE
        in_celsius = to_celsius(packing, "C" if difference else unit, "mean")
        converted = values[rows] * in_celsius.scale + in_celsius.offset
        possible = (converted >= COLDEST) & (converted <= HOTTEST)
        if possible.mean() < 0.5:
            message = tr(
                "The field {field} holds values of about {value:.5g}, which are no air temperatures in {unit}. Set "
                "UNITS to the true unit, and SCALE for scaled numbers."
            )
            raise UserError(message.format(field=field, value=median, unit=symbol(unit)))
        values[rows] = np.where(possible, converted, np.nan)
        source = tr("{unit}, as you set") if options.units else tr("{unit}, since the table states no other unit")
        said.append((tr("{unit}, as the table states") if own == unit else source).format(unit=symbol(unit)))
    if packing.scaled:
        said.append(tr("number × {scale:g} + {offset:g}").format(scale=packing.scale, offset=packing.offset))
    return values, "; ".join(said)


def _require_celsius(
    sample: np.ndarray, median: float, packing: Packing, field: str, latitude: float, months: Months
) -> None:
    if median > _WARMEST_MEDIAN or np.quantile(sample, 0.8) * packing.scale + packing.offset > HOTTEST_AIR:
        message = tr(
            "The field {field} states no unit, and its values (about {value:.4g}) are too warm to be °C. Set UNITS, "
            "and SCALE for scaled numbers such as tenths of a degree."
        )
        raise UserError(message.format(field=field, value=median))
    if months:
        stack = cast(Stack, SimpleNamespace(latitudes=(latitude, latitude), title=field, packing=packing))
        check_celsius(stack, sample[None], [Step(None, months)], Quantity("air"))
