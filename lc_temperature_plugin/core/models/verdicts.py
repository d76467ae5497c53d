"""Whether one conversion's number can be quoted. A model's skill may all come from other conversions."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from ..text import tr
from .diagnostics import Diagnostics

WIDEST = 0.5  # a dependable effect's 95% half-width, as a part of it
LEAST_WITHIN = 0.9  # of a dependable conversion, that lies within the evidence


class Verdict(IntEnum):
    NO_EVIDENCE = 0
    UNFOUNDED = 1
    UNCLEAR = 2
    ROUGH = 3
    DEPENDABLE = 4


def judge(diagnostics: Diagnostics, effect: np.ndarray, half_width: np.ndarray, supported: np.ndarray) -> np.ndarray:
    """A `Verdict` for each (..., period). `effect` is NaN without evidence; `supported` is the part within it."""
    size = np.abs(effect)
    firm = (half_width <= WIDEST * size) & (supported >= LEAST_WITHIN) & ~diagnostics.miscalibrated
    cases = [np.isnan(effect), ~diagnostics.quotable, ~(half_width < size), ~firm]
    return np.select(cases, list(Verdict)[:-1], Verdict.DEPENDABLE)


def verdict_name(verdict: int) -> str:
    return (tr("no evidence"), tr("do not quote"), tr("unclear"), tr("rough"), tr("dependable"))[verdict]


def verdict_note(periods: Sequence[str], verdicts: Sequence[int]) -> str:
    """What must be said of a number that is not dependable in every period. Its lack of evidence is said elsewhere."""
    sentences = {
        Verdict.UNFOUNDED: tr("Do not quote it for {periods}: the model fails its tests there."),
        Verdict.UNCLEAR: tr("Unclear for {periods}: it may warm or cool."),
        Verdict.ROUGH: tr("Rough for {periods}: quote its range, not one number."),
    }
    found = {verdict: [name for name, own in zip(periods, verdicts) if own == verdict] for verdict in sentences}
    return " ".join(sentences[verdict].format(periods=", ".join(names)) for verdict, names in found.items() if names)


def verdicts_explained() -> str:
    return tr(
        "Each change has a verdict of its own. Dependable: the data has shown it at that amount and place, and its "
        "range is narrow beside its effect. Rough: it clearly warms or cools, but its size is uncertain or "
        "extrapolated. Unclear: its range includes zero. Do not quote: the model fails its tests in that period."
    )
