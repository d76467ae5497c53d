"""Training data from nothing but an area."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..catalogues.fetch import fetch_area, file_names
from ..catalogues.order import Order
from ..catalogues.stac import Catalogue
from ..cover import build
from ..cover.assembly.build import split_class
from ..cover.assembly.splitting import Split
from ..cover.legend_files import builtin_legend
from ..cover.roles import has_role
from ..errors import UserError
from ..progress import Progress
from ..rasters.access import open_raster, read_values
from ..rasters.grid import Grid
from ..rasters.resample import nearest_onto
from ..text import tr
from .data import TrainingData
from .loading import load_training_data

LEAST_ELEVATION = 0.9  # of the cells with a temperature, since training leaves out those that lack a covariate


@contextmanager
def area_training_data(
    order: Order,
    catalogue: Catalogue,
    folder: Path,
    baseline: str | None,
    temperature: str | None,
    seed: int,
    progress: Progress,
) -> Iterator[TrainingData]:
    """It can be read until the block ends. All files but `baseline` and `temperature` wait in `folder` until then."""
    if (widened := order.large_enough_to_learn()) is not order:
        progress.info(
            tr("The area is widened to {size}, to have enough to learn from.").format(size=widened.area.size_text)
        )
    order, warn, warnings = widened, progress.warn, []

    def warn_and_keep(text: str) -> None:
        warnings.append(text)
        warn(text)

    progress = replace(progress, warn=warn_and_keep)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        files = {key: str(Path(scratch) / name) for key, name in file_names(order).items()}
        kept = {"MAP": None if order.albedo else baseline, "TEMPERATURE": temperature}
        files |= {key: path for key, path in kept.items() if path}
        fetched = fetch_area(order, files, catalogue, progress.part(0, 0.8))
        if order.albedo:
            whole, files["MAP"] = files["MAP"], baseline or str(Path(scratch) / "split.tif")
            _split_by_albedo(order, whole, files["ALBEDO"], files["MAP"], progress.part(0.8, 0.85))
        cover, measured = str(Path(scratch) / "cover.tif"), files.get("TEMPERATURE_CHANGE", files["TEMPERATURE"])
        coarse_map = order.cover.pixel > order.temperature.pixel
        options = build.CoverOptions(cell_size=order.cover.pixel) if coarse_map else build.CoverOptions(grid=measured)
        later, step = build.MapInput(files["MAP"]), progress.part(0.85, 0.95)
        if "MAP_BEFORE" in files:
            build.land_cover_change(build.MapInput(files["MAP_BEFORE"]), later, cover, None, options, progress=step)
        else:
            build.land_cover_shares(later, cover, options, progress=step)
        covariates = [files["ELEVATION"]] * _covers(files["ELEVATION"], measured, order.area.grid)
        if not covariates:
            progress.warn(tr("The model does not allow for elevation. In hills, height may pass for land cover."))
        data = load_training_data(cover, measured, covariates, seed=seed, progress=progress.part(0.95, 1))
        inputs = {
            "EXTENT": order.area.grid.extent_text,
            "YEARS": "; ".join(map(order.period_text, range(len(order.dates)))),
            "CATALOGUE": catalogue.name,
            "SCENES": ", ".join(row.id for row in fetched),
        }
        yield replace(data, inputs=inputs, notes=(*warnings, *data.notes))


def _split_by_albedo(order: Order, whole: str, albedo: str, output: str, progress: Progress) -> None:
    legend = builtin_legend(order.cover.legend).legend
    built = legend.names[int(has_role(legend, "built").argmax())]
    split = Split(built, albedo, ["Dark built-up", "Bright built-up"], quantity="albedo")
    try:
        split_class(build.MapInput(whole), split, output, progress=progress)
    except UserError as error:  # which names the inputs of another tool
        message = tr(
            "The area has too little built land with an albedo to tell dark from bright. Choose an area with a town, "
            "or switch WITH_ALBEDO off."
        )
        raise UserError(message) from error


def _covers(elevation: str, temperature: str, area: Grid) -> bool:
    if not Path(elevation).exists():
        return False
    datasets = [open_raster(path) for path in (elevation, temperature)]
    high, warm = (np.isfinite(read_values(each.GetRasterBand(1), Grid.of(each).whole)) for each in datasets)
    # MODIS's slanted grid reaches far beyond the area.
    warm &= nearest_onto(np.ones((1, 1), "u1"), area, Grid.of(datasets[1]), 0) > 0
    return bool((high & warm).sum() >= LEAST_ELEVATION * warm.sum())
