"""What is asked about today's heat, and the choices that are made where it leaves them open."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...climate.layer import TemperatureLayer
from ...cover.legend import Legend
from ...cover.roles import has_role
from ...errors import UserError
from ...models.air import USUAL_LIMITS
from ...models.model import Model
from ...scenarios.polygons import Scenario, is_blank
from ...tables.table import number_in
from ...text import tr
from ..residents import Population

PERCENT = 5.0  # of a zone, that a measure converts
VULNERABLE_WEIGHT = 3.0  # a choice of policy, and no finding: reports state it


@dataclass(frozen=True)
class Vulnerable:
    """The residents whom heat harms most, such as the old. They are taken to live where their zone's people do."""

    values: np.ndarray  # (zone,)
    unit: str = ""  # "people" or "percent"; empty if nobody said
    weight: float = VULNERABLE_WEIGHT  # each counts as so many others

    @classmethod
    def of(cls, cells: Sequence[object], unit: str, weight: float) -> Vulnerable:
        """From a field's values. An empty one is nobody."""
        values = np.array([0 if is_blank(cell) else number_in(str(cell)) for cell in cells], float)
        # In text, 1.234 may be thousands.
        unclear = [isinstance(cell, str) and bool(re.search(r"[.,]\d{3}\s*$", cell)) for cell in cells]
        if (wrong := ~np.isfinite(values) | (values < 0) | unclear).any():
            message = tr("VULNERABLE_FIELD holds “{value}”. Choose a field of numbers that are not negative.")
            raise UserError(message.format(value=cells[int(wrong.argmax())]))
        return cls(values, unit, weight)

    def among(self, people: np.ndarray) -> np.ndarray:
        """Their number in each zone, which has so many `people`."""
        if not self.unit and (self.values.max() <= 100 or (self.values % 1).any()):
            raise UserError(tr("VULNERABLE_FIELD could hold numbers of people or percentages. Set VULNERABLE_UNIT."))
        if self.unit == "percent":
            if not 1 < self.values.max() <= 100:
                message = tr(
                    "VULNERABLE_FIELD reaches {most:g}, so it holds no percentages from 0 to 100. Check it, and "
                    "VULNERABLE_UNIT."
                )
                raise UserError(message.format(most=self.values.max()))
            return self.values / 100 * people
        if self.values[people > 0].sum() > np.nansum(people):
            raise UserError(tr("VULNERABLE_FIELD holds more people than the zones have. Check it, and the population."))
        return np.minimum(self.values, people)


@dataclass(frozen=True)
class HeatQuestion:
    zones: Scenario | None = None  # None: the model's whole area
    period: str = ""
    reference: str = ""  # a class; empty: see `reference_class`
    temperature: TemperatureLayer | None = None  # today's
    limit: float | None = None  # °C above which people are counted; None: that of the hottest fifth of the land
    population: Population | None = None
    vulnerable: Vulnerable | None = None
    day_limits: Mapping[str, float] = field(default_factory=USUAL_LIMITS.copy)  # °C, by kind of day
    take: Sequence[str] = ()  # classes that a measure may convert, and add; empty: see `allowed_measures`
    add: Sequence[str] = ()
    percent: float = PERCENT


def reference_class(model: Model, period: int, name: str) -> int:
    """The one named. Or else open green land, trees or other dry land: the one with evidence against most others."""
    support, legend = model.supports[period], model.legend
    partners = support.known.sum(0) - 1
    if name:
        reference = legend.index(name)
        if not partners[reference]:
            message = tr("The model has no evidence for how {name} differs from any class. Choose another REFERENCE.")
            raise UserError(message.format(name=legend.names[reference]))
        return reference
    if not partners.any():
        raise UserError(tr("The model has no evidence for any conversion in this period. Choose another PERIOD."))
    kinds = has_role(legend, "green"), has_role(legend, "trees"), has_role(legend, "bare", "")
    preference = np.select(kinds, [3, 2, 1]) * (2 * partners >= partners.max())
    return int(np.lexsort([support.events.sum(0), partners, preference, partners > 0])[-1])


def allowed_measures(legend: Legend, question: HeatQuestion) -> np.ndarray:
    """(from, to). Unless classes are named, water is neither filled nor dug, and buildings stay buildings."""
    take, add = (
        np.isin(range(len(legend)), list(map(legend.index, names))) if names else ~has_role(legend, "water")
        for names in (question.take, question.add)
    )
    buildings = has_role(legend, "buildings")
    return np.outer(take, add) & ~np.outer(buildings & (not question.take), ~buildings)
