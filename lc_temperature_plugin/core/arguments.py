"""Taking and checking a script's arguments, which no dialog has restricted."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Union

from .catalogues.area import Area
from .catalogues.data_sets import COVER_SOURCES, TEMPERATURE_SOURCES
from .catalogues.order import Order, make_order
from .climate.options import QUANTITIES, UNITS, Reading
from .climate.series import Selection
from .cover.build import CoverOptions, parse_codes
from .cover.builtin import builtin_legends
from .errors import UserError
from .outputs import PathLike
from .rasters.earth import spatial_reference
from .text import tr

Paths = Union[PathLike, Iterable[PathLike]]
Numbers = Union[str, int, Iterable[int]]


def listed(values: Any) -> list[Any]:
    """One value, or any iterable of them, as a list. None and "" are no value."""
    if isinstance(values, Iterable) and not isinstance(values, str):
        return list(values)
    return [] if values is None or values == "" else [values]


def as_typed(values: Any) -> str:
    """Years or months as a dialog would give them."""
    return ",".join(map(str, listed(values)))


def pair(name: str, values: Any) -> list[Any]:
    """One value for before and one for after, or None for both."""
    both = listed(values) or [None, None]
    if len(both) != 2:
        raise UserError(tr("{name} takes a pair, as in {name}=(before, after).").format(name=name))
    return both


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        message = tr("{name} cannot be “{value}”. Choose one of: {choices}.")
        raise UserError(message.format(name=name, value=value, choices=", ".join(filter(None, choices))))


def known_keys(given: Mapping[str, Any], keys: Collection[str]) -> Mapping[str, Any]:
    for key in given:
        require_choice(tr("The name of a setting"), key, keys)
    return given


def require_geotiffs(*paths: PathLike | None) -> None:
    for path in paths:
        if path and Path(path).suffix.lower() not in (".tif", ".tiff"):
            raise UserError(tr("{path} is to be a GeoTIFF. Give it a file name that ends in .tif.").format(path=path))


def keys_of(record: Any, *without: str) -> list[str]:
    return [field.name for field in fields(record) if field.name not in without]


def checked_reading(given: Mapping[str, Any], *without: str) -> Reading:
    reading = Reading(**known_keys(given, keys_of(Reading, *without)))
    require_choice("UNITS", reading.units, UNITS)
    require_choice("QUANTITY", reading.quantity, QUANTITIES)
    return reading


def selection_of(paths: Paths, years: Numbers, quality: Paths) -> Selection:
    return Selection(listed(paths), as_typed(years), listed(quality))


def cover_options(given: dict[str, Any]) -> CoverOptions:
    known_keys(given, keys_of(CoverOptions))
    options = replace(CoverOptions(**given), no_data=parse_codes(as_typed(given.get("no_data"))))
    require_choice("LEGEND", options.legend or "", builtin_legends())
    if not 0 <= options.least_mapped <= 1:
        raise UserError(tr("least_mapped is a part from 0 to 1, such as 0.5 for 50%."))
    return options


def order_of(extent: Sequence[float], choices: Mapping[str, Any]) -> Order:
    known_keys(choices, ("years", "months", "before_years", "temperature_source", "cover_source"))
    typed: dict[str, Any] = {key: as_typed(value) for key, value in choices.items()}
    require_choice("TEMPERATURE_SOURCE", typed.get("temperature_source", ""), TEMPERATURE_SOURCES)
    require_choice("COVER_SOURCE", typed.get("cover_source", "worldcover"), COVER_SOURCES)
    try:
        west, south, east, north = map(float, extent)
    except (TypeError, ValueError) as error:
        raise UserError(tr("extent takes four numbers: west, south, east and north, in degrees.")) from error
    return make_order(Area.of(west, south, east, north, spatial_reference("EPSG:4326").ExportToWkt()), **typed)
