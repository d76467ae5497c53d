"""Large tables read in bulk into arrays. Each distinct text is parsed once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from ..progress import Progress
from .table import Table, number_in, text_of


class Labels(NamedTuple):
    """A column as its distinct cells."""

    codes: np.ndarray  # (row,): indices into `cells`
    cells: list[Any]

    def of(self, rows: np.ndarray) -> Labels:
        """Some rows, without the cells that they do not use."""
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.cells)) > 0
        return Labels((used.cumsum() - 1).astype("i4")[codes], [self.cells[index] for index in np.flatnonzero(used)])

    def paired(self, other: Labels) -> Labels:
        pairs, codes = np.unique(self.codes.astype("i8") * len(other.cells) + other.codes, return_inverse=True)
        return Labels(codes, [(self.cells[a], other.cells[b]) for a, b in zip(*np.divmod(pairs, len(other.cells)))])

    def as_names(self) -> Labels:
        """Sorted text, in which 7, 7.0 and " 7" are one name."""
        names, codes = np.unique([text_of(cell) for cell in self.cells], return_inverse=True)
        return Labels(codes.astype("i4")[self.codes], names.tolist())


def stacked(columns: Sequence[Labels]) -> Labels:
    """One below the other."""
    if len(columns) == 1:
        return columns[0]
    coder: dict[Any, int] = defaultdict(count().__next__)
    distinct = {id(each.cells): each.cells for each in columns}  # the columns of a wide table share their times
    codes = {key: np.fromiter(map(coder.__getitem__, cells), "i4", len(cells)) for key, cells in distinct.items()}
    return Labels(np.concatenate([codes[id(each.cells)][each.codes] for each in columns]), list(coder))


def _numbers(cells: Sequence[Any], texts: set[Any] | None) -> np.ndarray:
    try:
        return np.array(cells, "f8")
    except (ValueError, TypeError):
        if texts is not None:
            texts.update(filter(_has_letters, set(cells)))
        return np.fromiter(map(number_in, cells), "f8", len(cells))


def _has_letters(cell: object) -> bool:
    return isinstance(cell, str) and not cell[-1:].isdecimal()


def read_columns(
    table: Table,
    numbers: Sequence[int],
    labels: Sequence[int],
    progress: Progress,
    legible: bool = True,
    texts: Sequence[set[Any]] = (),
) -> tuple[list[np.ndarray], dict[int, Labels]]:
    """Some fields as numbers, and some as labels by their index.

    Unless `legible` is false, labels that have lost letters are refused. `texts` may hold a set for each field of
    numbers, which gets its cells that do not end in a digit, such as "21.5 °C".
    """
    labels = list(dict.fromkeys(labels))
    coders: list[dict[Any, int]] = [defaultdict(count().__next__) for _ in labels]
    parts = [[np.zeros(0, kind)] for kind in ["f8"] * len(numbers) + ["i4"] * len(labels)]
    for rows in table.rows([*numbers, *labels]):
        progress.check()
        for index, cells in enumerate(zip(*rows)):
            if index < len(numbers):
                parts[index].append(_numbers(cells, texts[index] if texts else None))
            else:
                parts[index].append(np.fromiter(map(coders[index - len(numbers)].__getitem__, cells), "i4", len(cells)))
    for coder in coders if legible else ():
        table.require_legible(coder)
    columns = [np.concatenate(each) for each in parts]
    found = (Labels(codes, list(coder)) for codes, coder in zip(columns[len(numbers) :], coders))
    return columns[: len(numbers)], dict(zip(labels, found))
