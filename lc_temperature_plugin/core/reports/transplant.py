"""The training report's transplant test."""

from __future__ import annotations

import numpy as np

from ..models.footprint import in_fitted_cells
from ..models.training import Trained
from ..models.transplant import square_side, transplant_pairs
from ..text import tr
from . import page
from .figures import SERIES, embedded, label, label_panels, panels, symmetric_limit
from .page import Html

MOST_DOTS = 3000  # in a panel


def transplant_section(trained: Trained) -> list[Html]:
    model, parts = trained.model, [page.heading(tr("Does it get the size of a difference right?"))]
    scores = model.scores.transplant if model.scores else None
    if scores is None or np.isnan(scores.skill).all():
        return [*parts, page.paragraph(tr("Too few neighbouring places have temperatures to test that."))]
    blur = in_fitted_cells(model.blur, trained.data.subdivision)
    figure, every = panels(len(model.periods), 2.8, 3, 0.6)
    for period, (axes, fit) in enumerate(zip(every, trained.fits)):
        predicted, observed, _ = transplant_pairs(trained.validation, fit.held_out, period, blur)
        shown = slice(None, None, len(predicted) // MOST_DOTS + 1)
        ends = np.array([-1.05, 1.05]) * symmetric_limit(np.append(predicted, observed), 0.999)
        size = np.clip(100 / (len(predicted) + 1) ** 0.5, 3, 8)  # larger where there are few
        axes.plot(
            predicted[shown], observed[shown], ".", color=SERIES[1], markersize=size, alpha=0.5, markeredgewidth=0
        )
        axes.plot(ends, ends, "--", color=SERIES[0], linewidth=0.8)
        axes.plot(ends, scores.slope[period] * ends, color=SERIES[3], linewidth=1.2)
        axes.set(xlim=ends, ylim=ends, aspect="equal")
        found = tr("slope {slope}, skill {skill}").format(
            slope=page.number(scores.slope[period]), skill=page.number(scores.skill[period])
        )
        axes.set_title(f"{label(model.periods[period], 14)}: {found}", fontsize=10)
        axes.locator_params(nbins=5)
    label_panels(every, tr("Predicted difference (°C)"), tr("Real difference (°C)"))
    metres = square_side(trained.validation, blur) * np.mean(trained.data.grid.cell_size)
    text = tr(
        "If a place were given the land cover of its neighbour, it should get its neighbour's temperature. The model "
        "was asked this for pairs of squares about {metres:,.0f} m wide, in blocks that it had not seen."
    ).format(metres=float(f"{metres:.2g}"))
    caption = tr(
        "The transplant test: each dot is a pair of squares. The orange line is their trend, and should follow the "
        "dashed one. A slope under 1 means that the model exaggerates, and over 1 that it understates. Skill is the "
        "part of the real differences that it explains."
    )
    return [
        *parts,
        page.paragraph(text, " ", " ".join(model.diagnostics.calibration_warnings)),
        embedded(figure, caption),
    ]
