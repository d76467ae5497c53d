"""Figures and tables of what each change does."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..analysis.marginal_effects import Cells, Intervention, MarginalEffects, average_marginal_effects
from ..models.model import Model
from ..models.verdicts import Verdict, verdict_name
from ..palette import EXTRAPOLATED_COLOUR
from ..progress import Progress
from ..text import tr
from . import page
from .figures import (
    DIVERGING,
    NO_DATA,
    SERIES,
    embedded,
    label,
    label_panels,
    name_ticks,
    new_figure,
    panels,
    symmetric_limit,
)
from .page import Html

LEADING = 10  # changes in the figure of intervals
CURVES = 6
HEAT_MAP_CLASSES = 24
MARKERS = "osD^v<>P"
AMOUNTS = np.array([0.025, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0])


def change_name(model: Model, entry: Intervention) -> str:
    return f"{model.legend.names[entry.old]} → {model.legend.names[entry.new]}"


def change_label(model: Model, entry: Intervention, between: str = " ") -> str:
    return f"{label(model.legend.names[entry.old], 24)}{between}→ {label(model.legend.names[entry.new], 24)}"


def amount_text(amount: float) -> str:
    return f"{100 * amount:.3g}%"


def leading(model: Model, interventions: Sequence[Intervention], count: int = LEADING) -> list[int]:
    """The first changes' indices. With one date, a change and its reverse count once, towards the rarer class."""
    if model.two_dates:
        return list(range(min(count, len(interventions))))
    common = model.support.event_rate.sum(1)
    pairs: dict[frozenset[int], int] = {}
    for index, entry in enumerate(interventions):
        if common[entry.old] > common[entry.new] or frozenset(entry[:2]) not in pairs:
            pairs[frozenset(entry[:2])] = index
    return list(pairs.values())[:count]


def clearest_finding(model: Model, interventions: Sequence[Intervention], marginal: MarginalEffects) -> str:
    """One effect in words, if the model has skill and an effect is clear."""
    chosen = leading(model, interventions)
    if model.scores is None or not model.scores.has_skill or not chosen:
        return ""
    period = int(model.scores.period_skill.argmax())
    sizes, verdicts = np.abs(marginal.effect[:, period]) - marginal.confidence[:, period], marginal.verdicts[:, period]
    best = max(chosen, key=lambda index: (verdicts[index], sizes[index]))
    entry, effect, margin = interventions[best], marginal.effect[best, period], marginal.confidence[best, period]
    if verdicts[best] < Verdict.ROUGH:
        return ""
    text = (
        tr("One finding: turning {amount} of the land from {old} into {new} warms it by {size} °C ({range}; {period}).")
        if effect > 0
        else tr(
            "One finding: turning {amount} of the land from {old} into {new} cools it by {size} °C ({range}; {period})."
        )
    )
    least, most = page.number(abs(effect) - margin), page.number(abs(effect) + margin)
    return text.format(
        amount=amount_text(entry.amount),
        old=model.legend.names[entry.old],
        new=model.legend.names[entry.new],
        size=page.number(abs(effect)),
        range=tr("95% interval {lower} to {upper}").format(lower=least, upper=most),
        period=model.periods[period],
    )


def weak_changes(model: Model, interventions: Sequence[Intervention], marginal: MarginalEffects) -> str:
    """Which of the commonest changes the model's own verdict does not vouch for."""
    weak = [index for index in leading(model, interventions) if marginal.verdicts[index].max() < Verdict.DEPENDABLE]
    names = "; ".join(change_name(model, interventions[index]) for index in weak)
    text = tr("Of the commonest changes, these have no dependable number: {changes}.")
    return text.format(changes=names) if weak and not model.diagnostics.veto else ""


def judged(cell: Html, verdict: int) -> Html:
    """A table's cell with its verdict below."""
    tone = "good" if verdict == Verdict.DEPENDABLE else "caution" if verdict >= Verdict.UNCLEAR else "bad"
    return page.Number(f"{cell}<br>{page.element('small', verdict_name(verdict), style=f'tag {tone}')}")


def effect_cells(marginal: MarginalEffects, index: int, margins: np.ndarray) -> list[Html]:
    """One change's effect in each period, above its interval and its verdict."""
    periods = zip(marginal.effect[index], margins[index], marginal.verdicts[index])
    return [judged(page.interval(value, value - margin, value + margin), verdict) for value, margin, verdict in periods]


def comparable(interventions: Sequence[Intervention]) -> tuple[np.ndarray, str]:
    """Factors that make the effects comparable, and their unit."""
    amounts = np.array([entry.amount for entry in interventions])
    shown = amounts[0] if np.all(amounts == amounts[0]) else 0.1
    return shown / amounts, tr("°C for {amount} of a cell converted").format(amount=amount_text(shown))


def interval_figure(
    names: Sequence[str], series: Sequence[str], effect: np.ndarray, margin: np.ndarray, unit: str, caption: str
) -> Html:
    """Values (name, series) with their intervals."""
    figure = new_figure(1.1 + len(names) * (0.12 + 0.075 * max(len(series), 2)))
    axes, rows = figure.subplots(), np.arange(len(names))
    for row in rows[::2]:
        axes.axhspan(row - 0.5, row + 0.5, color="#f1f3f5", linewidth=0)
    for index, name in enumerate(series):
        style = {"color": SERIES[index % len(SERIES)], "markersize": 4, "linewidth": 1.2, "label": label(name)}
        place = rows + 0.8 * ((index + 0.5) / len(series) - 0.5)
        marker = MARKERS[(index + index // len(MARKERS)) % len(MARKERS)]
        axes.errorbar(effect[:, index], place, xerr=np.nan_to_num(margin[:, index]), fmt=marker, **style)
    axes.axvline(0, color="#525c66", linewidth=0.8)
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=unit)
    name_ticks(axes.yaxis, rows, names)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)
    return embedded(figure, caption)


def period_figure(model: Model, interventions: Sequence[Intervention], marginal: MarginalEffects) -> Html:
    chosen = leading(model, interventions)
    factors, unit = comparable([interventions[index] for index in chosen])
    effect, margin = (values[chosen] * factors[:, None] for values in (marginal.effect, marginal.confidence))
    caption = tr(
        "The commonest changes in each period, with 95% intervals. Left of the line cools and right of "
        "it warms; an interval that crosses the line may be no effect at all."
    )
    names = [change_label(model, interventions[index]) for index in chosen]
    return interval_figure(names, model.periods, effect, margin, unit, caption)


def main_classes(interventions: Sequence[Intervention], count: int = HEAT_MAP_CLASSES) -> list[int]:
    """The classes of the first changes."""
    return sorted(list(dict.fromkeys(index for entry in interventions for index in entry[:2]))[:count])


def draw_matrix(axes: Any, values: np.ndarray, names: Sequence[str], **style: Any) -> Any:
    """A from-by-to table of colours, grey where it is NaN."""
    labels, places = [label(name, 26) for name in names], range(len(names))
    axes.set(facecolor=NO_DATA, xlabel=tr("To"), ylabel=tr("From"))
    image = axes.imshow(values, interpolation="nearest", **style)
    name_ticks(axes.xaxis, places, labels, rotation=45, ha="right", rotation_mode="anchor")
    name_ticks(axes.yaxis, places, labels)
    return image


def heat_map(model: Model, interventions: Sequence[Intervention], marginal: MarginalEffects, period: int) -> Html:
    """Every period shares one scale."""
    classes, (factors, unit) = main_classes(interventions), comparable(interventions)
    values, clear = np.full((2, len(model.legend), len(model.legend)), np.nan)
    old, new = np.array([entry[:2] for entry in interventions]).T
    values[old, new] = marginal.effect[:, period] * factors
    clear[old, new] = np.abs(marginal.effect[:, period]) > marginal.confidence[:, period]
    values, clear = (matrix[np.ix_(classes, classes)] for matrix in (values, clear))
    limit = symmetric_limit(marginal.effect * factors[:, None], 0.98)
    side = min(2.4 + 0.27 * len(classes), 8.3)
    figure = new_figure(side, side + 1.1)
    axes = figure.subplots()
    names = [model.legend.names[index] for index in classes]
    image = draw_matrix(axes, values, names, cmap=DIVERGING, vmin=-limit, vmax=limit)
    axes.set_title(label(model.periods[period]))
    figure.colorbar(image, ax=axes, shrink=0.8, extend="both").set_label(unit, fontsize=8)
    unclear = np.argwhere(clear == 0)
    if len(classes) <= 10:
        for row, column in np.argwhere(np.isfinite(values)):
            text = page.number(values[row, column], signed=True)
            colour = "white" if abs(values[row, column]) > 0.65 * limit else "black"
            shown = text if clear[row, column] else f"({text})"
            axes.text(column, row, shown, ha="center", va="center", fontsize=7.5, color=colour, in_layout=False)
        marks = tr("Brackets: the interval includes zero.")
    else:
        axes.plot(unclear[:, 1], unclear[:, 0], "x", color="#525c66", markersize=4)
        marks = tr("Crosses: the interval includes zero.")
    caption = tr("What each change does, from the row's class to the column's. Grey: too seldom seen.")
    return embedded(figure, f"{caption} {marks}")


def response_figure(model: Model, cells: Cells, interventions: Sequence[Intervention], progress: Progress) -> Html:
    chosen = [interventions[index] for index in leading(model, interventions, CURVES)]
    steps = [entry._replace(amount=amount, room=1.0) for entry in chosen for amount in AMOUNTS]
    marginal = average_marginal_effects(model, cells, steps, 30, progress)
    effects, margins = (
        np.pad(values.reshape(len(chosen), len(AMOUNTS), -1), ((0, 0), (1, 0), (0, 0)))
        for values in (marginal.effect, marginal.confidence)
    )
    figure, every = panels(len(chosen), 2.3, 3, sharex=True)
    percents = 100 * np.append(0, AMOUNTS)
    for axes, entry, effect, margin in zip(every, chosen, effects, margins):
        axes.axvspan(100 * model.supports[0].largest[entry[:2]], 100, color=EXTRAPOLATED_COLOUR, alpha=0.1, linewidth=0)
        axes.axhline(0, color="#525c66", linewidth=0.8)
        axes.fill_between(percents, (effect - margin)[:, 0], (effect + margin)[:, 0], color=SERIES[0], alpha=0.15, lw=0)
        for period, name in enumerate(model.periods):
            style = {"color": SERIES[period % len(SERIES)], "linestyle": "-" if period < len(SERIES) else "--"}
            axes.plot(percents, effect[:, period], label=label(name, 16), linewidth=1.3, **style)
        axes.set(xlim=(0, 100))
        axes.set_title(change_label(model, entry, "\n"), fontsize=9)
    every[min(len(every), 3) - 1].legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)
    label_panels(every, tr("Part of the cell converted (%)"), "°C")
    caption = tr(
        "The response to the amount converted, in a cell that starts wholly in the first class. The band is the "
        "95% interval for {period}. Amounts on purple lie beyond the evidence."
    )
    return embedded(figure, caption.format(period=model.periods[0]))
