"""Series averaged block by block into a temperature layer."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing, nullcontext
from functools import partial
from typing import Callable

import numpy as np

from ..executor import THREADS
from ..outputs import DATES_SUFFIX
from ..progress import Progress
from ..rasters.access import RasterWriter, gdal_errors
from ..rasters.credits import credit_tag, credits_in
from ..rasters.grid import Grid, Window
from ..text import tr
from .contrasts import contrast_errors
from .coverage import MonthWeights
from .dates import create_dates
from .layer import create_temperature
from .levels import Levels, MonthLevels, has_gaps, is_climatology
from .options import CHANGE, MEAN
from .overpass import sensor_notes
from .periods import Months, years_text
from .reading import PartReader, Run, background
from .scene_sample import SceneSample
from .series import Series, parameter_of
from .totals import Totals, period_mean

_SAMPLE_VALUES = 200_000
_KEPT_VALUES = 2**25  # scenes with no more stay in memory between the passes: 100 MB of Landsat's, with their masks


class Averaging:
    """Writes the layer, and notes what the data turned out to hold. Only data with gaps takes a second pass."""

    def __init__(self, all_series: Sequence[Series], bands: dict[str, list[MonthWeights]], grid: Grid) -> None:
        self.all_series, self.bands, self.grid = all_series, bands, grid
        self.levelled = False  # the scenes' own levels were removed
        self.stray = 0.0  # the largest part of a file's values that were no temperatures
        self._samples = [SceneSample(series, grid) for series in all_series]
        self._stand_ins: list[list[MonthLevels]] = [[] for _ in all_series]
        self._plain = all(map(is_climatology, all_series))  # both dates of a change are treated alike
        self._seams = False  # seen in the first pass, whose result is then of no use
        self._satellite = any(series.footprint for series in all_series)
        steps = sum(len(series.steps) for series in all_series)
        parts = [(side, part) for side, series in enumerate(all_series) for part in series.parts]
        fits = steps * grid.height * grid.width <= _KEPT_VALUES
        keeps = self._satellite and not self._plain and fits
        size = int(np.clip(_SAMPLE_VALUES // steps, 32, 20_000))
        self._readers = [(side, PartReader(part, grid, size, self._samples[side], keeps)) for side, part in parts]
        self._keeps = keeps and all(reader.loads for _, reader in self._readers)
        self._start_counts()

    def _start_counts(self) -> None:
        self.groups: list[set[Months]] = [set() for _ in self.all_series]  # the months with a value somewhere
        self.cells = np.zeros(len(self.bands), int)  # for each period, those with a result
        self.observed = 0  # cells with a value in some month of every series

    def write(self, path: str, quantity: str, progress: Progress) -> None:
        # Satellite scenes mostly need both passes.
        first = 1 if self._plain else 0.5 if self._satellite else 0.9
        if self._keeps:  # looking first costs nothing, and mostly spares the plain mean
            self._pass(None, progress.part(0, first))
            self._check()
        if not (self._keeps and any(map(has_gaps, self._samples))):
            self._write_pass(path, quantity, progress.part(first if self._keeps else 0, first))
        if not self._keeps:
            self._check()
        if self._plain:
            return
        seams = self._seams or any(map(has_gaps, self._samples))
        if seams or self.cells.min() < self.observed:
            levels = [Levels(sample) for sample in self._samples]
            self._stand_ins = [each.stand_ins for each in levels]
            if seams or any(self._stand_ins):
                self.levelled, self._seams = True, False
                self._start_counts()
                for (_, reader), part in zip(self._readers, (part for each in levels for part in each.removed().parts)):
                    reader.part = part
                self._write_pass(path, quantity, progress.part(first, 1))

    def _notes(self) -> dict[str, str]:
        sides = self.all_series
        notes = {parameter_of(series.name, "YEARS"): years_text(series.years) for series in sides if series.years}
        if footprint := max(series.footprint or 0 for series in sides):
            notes["FOOTPRINT"] = f"{footprint:g}"
        if len(sides) == 2:
            notes["DATES_FILE"] = "*" + DATES_SUFFIX
        notes |= credit_tag(credits_in(part.file.stack.tags for series in sides for part in series.parts))
        return notes | sensor_notes([overpass for series in sides for overpass in series.overpasses])

    def _write_pass(self, path: str, quantity: str, progress: Progress) -> None:
        grid, periods, kind = self.grid, list(self.bands), CHANGE if len(self.all_series) == 2 else MEAN
        layer = create_temperature(path, grid, periods, kind, quantity, self._notes())
        with layer as writer, create_dates(path, grid, periods) if kind == CHANGE else nullcontext() as dates:
            self._pass(partial(self._finish_block, writer, dates), progress)
            wanted = "air" not in quantity and not self._seams
            if wanted and (errors := contrast_errors(self._samples, list(self.bands.values()))):
                writer.dataset.SetMetadataItem("CONTRAST_ERRORS", ", ".join(f"{error:.4f}" for error in errors))

    def _pass(self, finish: Callable[[Window, list[Totals]], None] | None, progress: Progress) -> None:
        """Go over every block. Without `finish`, and once seams were seen, only the samples are needed."""
        readers = self._readers
        blocks = max((reader for _, reader in readers), key=lambda reader: reader.part.used.size).blocks()
        with background() as in_background:
            for number, block in enumerate(blocks):
                run: Run = in_background if finish and not self._seams else lambda _: None
                totals = [Totals(block.height, block.width) for _ in self.all_series]
                step = progress.step(number, len(blocks))
                with closing(THREADS.map(lambda block, pair: pair[1].load(block), readers, step, block)) as loading:
                    for index, ((side, reader), _) in enumerate(zip(readers, loading)):
                        reader.add_to(totals[side], block, run, step.step(index, len(readers)))
                if finish:
                    run(partial(finish, block, totals))

    def _check(self) -> None:
        for _, reader in self._readers:
            reader.check()
            known = (sample := reader.sample)[np.isfinite(sample)]
            self.stray = max(self.stray, 1 - reader.part.file.celsius.valid(known).mean() if known.size else 0)

    def _finish_block(
        self, writer: RasterWriter, dates: RasterWriter | None, block: Window, totals: list[Totals]
    ) -> None:
        gaps = (each.has_gaps(sample.month_weights) for each, sample in zip(totals, self._samples))
        if not (self.levelled or self._plain) and any(gaps):
            self._seams = True
            return
        for side, seasons in zip(totals, self._stand_ins):
            for season in seasons:
                season.fill({months: side.of(months) for months in season.levels})
        means = [each.means() for each in totals]
        observed = np.ones((block.height, block.width), bool)
        for groups, each in zip(self.groups, means):
            known = {months: np.isfinite(values) for months, values in each.items()}
            groups.update(months for months, cells in known.items() if cells.any())
            observed &= np.logical_or.reduce(list(known.values()), initial=False)
        self.observed += int(np.count_nonzero(observed))
        for band, weights in enumerate(self.bands.values() if observed.any() else ()):
            periods = [period_mean(*pair) for pair in zip(means, weights)]
            values = periods[1] - periods[0] if len(periods) == 2 else periods[0]
            if cells := np.count_nonzero(np.isfinite(values)):
                self.cells[band] += cells
                writer.write(np.asarray(values, "f4")[None], block.row, block.column, band)
                if dates:
                    for mean, place in zip(periods, (band, band + len(self.bands))):
                        dates.write(np.asarray(mean, "f4")[None], block.row, block.column, place)
        if block.column + block.width == self.grid.width:
            with gdal_errors(tr("The output cannot be written. Check the free space.")):
                for output in filter(None, (writer, dates)):
                    output.dataset.FlushCache()  # or GDAL keeps every block in memory
