"""Whether one conversion's number can be quoted. A model's skill may all come from other conversions."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from ..text import tr
from .diagnostics import Diagnostics

WIDEST_INTERVAL, WIDEST_RANGE = 1 / 2, 2 / 3  # a dependable effect's 95% half-widths, as parts of it
LEAST_WITHIN = 0.9  # of a dependable conversion, that lies within the evidence
MOST_UNTRACED = 0.1  # of a change that may be quoted, whose conversions left no trace in the data


class Verdict(IntEnum):
    NO_EVIDENCE = 0
    UNFOUNDED = 1
    UNCLEAR = 2
    ROUGH = 3
    DEPENDABLE = 4


def by_width(effect: np.ndarray, interval: np.ndarray, site_range: np.ndarray) -> np.ndarray:
    """The `Verdict` that half-widths alone allow. `effect` is NaN without evidence."""
    size = np.abs(effect)
    firm = (interval <= WIDEST_INTERVAL * size) & (site_range <= WIDEST_RANGE * size)
    cases = [np.isnan(effect), ~(site_range < size), ~firm]
    return np.select(cases, [Verdict.NO_EVIDENCE, Verdict.UNCLEAR, Verdict.ROUGH], Verdict.DEPENDABLE)


def judge(diagnostics: Diagnostics, verdicts: np.ndarray, supported: np.ndarray, untraced: np.ndarray) -> np.ndarray:
    """Verdicts (..., period) `by_width`, lowered by the model's tests and by the parts `supported` and `untraced`."""
    cases = [~diagnostics.quotable | (untraced > MOST_UNTRACED), diagnostics.miscalibrated | (supported < LEAST_WITHIN)]
    return np.minimum(verdicts, np.select(cases, [Verdict.UNFOUNDED, Verdict.ROUGH], Verdict.DEPENDABLE))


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
        "extrapolated. Unclear: its range includes zero. Do not quote: the model fails its tests in that period, or "
        "for that change."
    )
