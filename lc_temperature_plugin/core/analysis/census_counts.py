"""The numbers in a census's field, as they were typed."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

import numpy as np

from ..errors import UserError
from ..scenarios.polygons import Polygon, is_blank
from ..text import tr

_EITHER = r"[1-9]\d{0,2}[.,]\d{3}"  # thousands, or three decimals


def read_counts(values: Sequence[object], polygons: Sequence[Polygon]) -> np.ndarray:
    """0 where there is none. Text has the same decimal mark in the whole column."""
    cells = [re.sub(r"[\s'’]", "", each) if isinstance(each, str) else each for each in values]
    mark = _decimal_mark([each for each in cells if isinstance(each, str)])
    grouping, counts = "," if mark == "." else ".", np.zeros(len(cells))
    written = re.compile(rf"(\d+|[1-9]\d{{0,2}}([{grouping}]\d{{3}})+)([{mark}]\d*)?")
    for index, (number, polygon) in enumerate(zip(cells, polygons)):
        if is_blank(number):
            continue
        if isinstance(number, str) and written.fullmatch(number):
            number = float(number.replace(grouping, "").replace(mark, "."))
        if not (isinstance(number, (int, float)) and 0 <= number < math.inf):
            message = tr(
                'PEOPLE, {feature}: "{value}" is not a number of people. Correct or empty it, or set PEOPLE_FIELD.'
            )
            raise UserError(message.format(feature=polygon.label, value=values[index]))
        counts[index] = number
    return counts


def _decimal_mark(texts: Sequence[str]) -> str:
    other = {".": ",", ",": "."}
    doubtful = [text for text in texts if re.fullmatch(_EITHER, text)]
    for text in texts:
        marks = re.findall("[.,]", text)
        if marks and not re.fullmatch(_EITHER, text):
            return other[marks[-1]] if marks.count(marks[-1]) > 1 else marks[-1]
    if not doubtful:
        return "."
    mark = doubtful[0][-4]
    if any(re.fullmatch(r"[1-9]\d*", text) for text in texts):  # with three decimals, one in a thousand is whole
        return other[mark]
    message = tr(
        'PEOPLE_FIELD holds text such as "{text}", in which the mark could set apart thousands or decimals. Make it a '
        "field of numbers, or write the counts without that mark."
    )
    raise UserError(message.format(text=doubtful[0]))
