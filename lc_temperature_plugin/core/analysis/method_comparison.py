"""Several methods on the same blocks and the same target."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import special

from ..errors import UserError
from ..models.data import TrainingData
from ..models.methods.contract import Options
from ..models.methods.cross_validation import Validation
from ..models.methods.registry import METHODS, require_methods
from ..models.scores import Scores
from ..models.training import Trained, train
from ..progress import SILENT, Progress
from ..text import tr

NO_EFFECT = "No effect"
COLUMNS = {
    "rank": int,
    "method": str,
    "period": str,
    **dict.fromkeys(("rmse", "rmse_sd", "mae", "mae_sd", "skill", "skill_sd", "mean_skill", "seconds"), float),
}


class Entry(NamedTuple):
    method: str  # a key of METHODS, or NO_EFFECT
    scores: Scores
    seconds: float

    @property
    def label(self) -> str:
        return tr("No effect") if self.method == NO_EFFECT else METHODS[self.method].label


@dataclass(frozen=True)
class MethodComparison:
    entries: tuple[Entry, ...]  # the best first, with the baseline in its place
    winner: Trained  # the best of the methods, even if the baseline is better

    def lead(self, rival: Entry) -> tuple[float, float]:
        """The winner's lead in skill, and half its 95% interval from the folds that both were scored on."""
        best = next(entry for entry in self.entries if entry.method != NO_EFFECT)
        leads = (best.scores.fold_skill - rival.scores.fold_skill).mean(0)
        margin = special.stdtrit(len(leads) - 1, 0.975) * leads.std(ddof=1) / len(leads) ** 0.5
        return best.scores.skill - rival.scores.skill, float(margin)

    @property
    def rivals(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.method != self.winner.model.method]

    @property
    def tied(self) -> list[Entry]:
        """The rivals over which the winner's lead could be noise."""
        return [rival for rival in self.rivals if not np.greater(*self.lead(rival))]

    @property
    def finding(self) -> str:
        winner = METHODS[self.winner.model.method].label
        if any(rival.method == NO_EFFECT for rival in self.tied):
            text = tr("No method does better than ignoring land cover by more than noise. The best is {winner}.")
            return text.format(winner=winner)
        if self.tied:
            text = tr("{winner} is the best method tried, but its lead over these is no more than noise: {rivals}.")
            return text.format(winner=winner, rivals=", ".join(rival.label for rival in self.tied))
        text = tr("{winner} is the best method tried, and its lead over the next ({rival}) is more than noise.")
        return text.format(winner=winner, rival=self.rivals[0].label)

    def rows(self) -> list[dict[str, Any]]:
        """The table of COLUMNS. `_sd` is the standard deviation over the folds."""
        rows = []
        for rank, (method, scores, seconds) in enumerate(self.entries, 1):
            measures = {
                "rmse": (scores.rmse, np.sqrt(scores.squared_error)),
                "mae": (scores.mae, scores.absolute_error),
                "skill": (scores.period_skill, scores.fold_skill),
            }
            for index, period in enumerate(self.winner.model.periods):
                row = {"rank": rank, "method": method, "period": period, "mean_skill": scores.skill, "seconds": seconds}
                for name, (pooled, by_fold) in measures.items():
                    scored = by_fold[index, scores.cells[index] > 0]
                    row.update({name: pooled[index], f"{name}_sd": scored.std(ddof=1) if len(scored) > 1 else None})
                rows.append(row)
        return rows


def compare(
    data: TrainingData, methods: Sequence[str], options: Options, progress: Progress = SILENT
) -> MethodComparison:
    methods = list(dict.fromkeys(methods))
    if not methods:
        raise UserError(tr("Choose at least one method to compare (METHODS)."))
    require_methods(methods)
    validation = Validation(data, options.seed)
    entries = [
        Entry(NO_EFFECT, validation.score([np.zeros(data.observed.known.shape)] * len(data.observed.periods)), 0.0)
    ]
    best = -np.inf
    for index, method in enumerate(methods):
        trained = train(data, method, options, progress.step(index, len(methods)), validation)
        entry = Entry(method, cast(Scores, trained.model.scores), trained.seconds)
        entries.append(entry)
        progress.info(tr("{method}: skill {skill:.3f}").format(method=entry.label, skill=entry.scores.skill))
        if entry.scores.skill > best:
            winner, best = trained, entry.scores.skill
    return MethodComparison(tuple(sorted(entries, key=lambda entry: -entry.scores.skill)), winner)
