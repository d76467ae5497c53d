"""A scenario's findings, worked out once for all its documents."""

from __future__ import annotations

from typing import NamedTuple

from ..cover.maps import CoverMap
from ..outputs import PathLike
from ..progress import Progress
from ..scenarios.answer import Answer
from ..scenarios.apply import ScenarioResult
from ..scenarios.summary import ConversionResult, conversion_results
from .means import largest
from .site import MOST_NAMES, SiteMap, frame, placed_names, read_effect, site_map


class Findings(NamedTuple):
    """What the report, the brief and the print layout all show, for one period."""

    result: ScenarioResult  # with a summary
    baseline: CoverMap
    effect: PathLike  # the result's raster
    period: int
    answer: Answer
    conversions: list[ConversionResult]
    site: SiteMap


def findings_of(
    result: ScenarioResult, baseline: CoverMap, effect: PathLike, period: int, answer: Answer, progress: Progress
) -> Findings:
    overlay, conversions = result.overlay, conversion_results(result.overlay, progress.unreported)
    mapped, named = read_effect("", overlay, effect, period), largest(answer.projects, MOST_NAMES)
    names = [each.name if at in named else "" for at, each in enumerate(answer.projects)]
    edges = overlay.edges._replace(shape=answer.project[overlay.edges.shape])
    site = site_map(mapped, baseline, progress, placed_names(edges, names, frame([mapped]).height))
    return Findings(result, baseline, effect, period, answer, conversions, site)
