"""Landsat's scenes of a small area, through the years before and after it changed."""

from __future__ import annotations

import datetime
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..climate.periods import Months
from ..climate.scene import Scene
from ..errors import UserError
from ..progress import Progress
from ..text import tr
from .data_sets import LANDSAT, WORLDCOVER
from .download import Downloader, trim_cache
from .fetch import fetch_scenes
from .maps import Land
from .order import Area, Order, warm_season
from .selection import find_passes
from .stac import Catalogue

FIRST_YEAR = 1984  # of Landsat 5
YEARS_BEFORE, YEARS_AFTER = 10, 20  # unchanged land drifts, so older years add little; trees take long to grow in
VIEWS_A_YEAR = 6  # with more, a year's error is that drift and no longer the scenes'
MOST_KM2 = 900  # some 200 scenes of it are about 600 MB


@dataclass(frozen=True)
class _History(Order):
    """Its dates are the years before the works, and all the later ones."""

    @property
    def views_a_month(self) -> int:
        years = max(len(self.years(date)) for date in (0, 1))
        return -(-VIEWS_A_YEAR * years // len(self.months))

    @property
    def remedy(self) -> str:
        return tr("Choose other MONTHS, or give scenes of your own as INPUT.")


def fetch_history(
    area: Area,
    works: Collection[tuple[int, int]],
    months: Months,
    catalogue: Catalogue,
    folder: Path,
    progress: Progress,
) -> list[Scene]:
    """Write the clear scenes of all of Landsat's satellites into `folder`.

    Parameters:
        area: The sites, with the land that they are compared with.
        works: The first and the last year of each site's.
        months: Empty: the warm season.
    """
    if area.km2 > MOST_KM2:
        message = tr(
            "The sites and their surroundings span {size}, and scenes are fetched for up to {limit:,} km². Select "
            "sites that lie closer together, or give scenes as INPUT."
        )
        raise UserError(message.format(size=area.size_text, limit=MOST_KM2))
    months, today = months or warm_season((area.degrees[1] + area.degrees[3]) / 2), datetime.date.today()
    latest = today.year - (today.month <= min(months))
    if not (inside := [(start, end) for start, end in works if start > FIRST_YEAR and end < latest]):
        message = tr(
            "Landsat's scenes run from {first} to {last}, and some are needed from before and from after the years of "
            "the works. Check START_YEAR and END_YEAR."
        )
        raise UserError(message.format(first=FIRST_YEAR, last=latest))
    starts, ends = zip(*inside)
    before = range(max(min(starts) - YEARS_BEFORE, FIRST_YEAR), min(starts))
    later = range(min(starts), min(max(ends) + YEARS_AFTER, latest) + 1)
    dates = tuple(frozenset((year, month) for year in years for month in months) for years in (before, later))
    order = _History(area, LANDSAT, WORLDCOVER, months, dates)
    message = tr("{size}: Landsat from {first} to {last}. Searching {catalogue}.")
    progress.info(message.format(size=area.size_text, first=before[0], last=later[-1], catalogue=catalogue.name))
    trim_cache(catalogue.cache)
    passes, land = find_passes(catalogue, order, progress.part(0, 0.15)), Land(np.ones((1, 1), "u1"), area.grid)
    fetched = fetch_scenes(passes, order, land, Downloader(catalogue, area.grid), folder, progress.part(0.15, 1))
    return [scene for date in fetched.dates for scene in date]
