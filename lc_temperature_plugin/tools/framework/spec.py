"""What a tool declares: its inputs, its outputs, its function for scripts, and what runs it."""

from __future__ import annotations

import math
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any, Callable, ClassVar, NamedTuple, TypeVar

from ...core.errors import UserError
from ...core.saving.targets import RASTER_EXTENSIONS, TABLE_DRIVERS
from ...core.text import tr

_Self = TypeVar("_Self", bound="Parameter")
MODEL_FILES = tr("Land cover temperature models") + " (*.lctm)"


def listed(values: Any) -> list[Any]:
    """One value, or any iterable of them, as a list. None and "" are no value."""
    if isinstance(values, Iterable) and not isinstance(values, str):
        return list(values)
    return [] if values is None or values == "" else [values]


@dataclass(frozen=True)
class Parameter:
    name: str  # its id in Processing
    label: str
    help: str = ""
    unit: str = ""
    argument: str = ""  # its name in scripts, if that is not its id in small letters
    kind: ClassVar[str]  # for the reference

    @property
    def title(self) -> str:
        """What a dialog shows."""
        return f"{self.label} ({self.unit})" if self.unit else self.label

    @property
    def keyword(self) -> str:
        return self.argument or self.name.lower()

    def but(self: _Self, **changes: Any) -> _Self:
        return replace(self, **changes)


@dataclass(frozen=True)
class Input(Parameter):
    default: Any = None
    required: bool = False  # or else it may be left empty
    only_in: str = ""  # "qgis" for what needs a project, and "script" for what QGIS takes from its settings
    empty: ClassVar[Any] = ""

    def clean(self, value: Any) -> Any:
        """The value as a tool gets it, whoever called. Raises a UserError for one that cannot be used."""
        if isinstance(value, Iterable) and not isinstance(value, Collection):
            value = list(value)  # such as a glob
        if value is None or (isinstance(value, (str, list, tuple)) and not value):
            if self.required and self.default is None:
                raise UserError(tr("{parameter} is missing. Give it a value.").format(parameter=self.name))
            return self.empty if self.default is None else self.convert(self.default)
        try:
            return self.convert(value)
        except (TypeError, ValueError):
            message = tr("{parameter} cannot be “{value}”. It takes: {expected}.")
            raise UserError(message.format(parameter=self.name, value=value, expected=self.expected)) from None

    def convert(self, value: Any) -> Any:
        """Raises TypeError or ValueError for anything but what is `expected`."""
        raise NotImplementedError

    @property
    def expected(self) -> str:
        return self.kind


@dataclass(frozen=True)
class Source(Input):
    """What is read from files, which no output may replace. Its value is a path, or whatever else GDAL opens."""

    def convert(self, value: Any) -> Any:
        return os.fspath(value)


class Raster(Source):
    kind = tr("raster")


class Rasters(Source):
    """A list, which may hold a `Scene` in place of a path."""

    kind, empty = tr("rasters"), ()

    def convert(self, value: Any) -> list[Any]:
        return [each if hasattr(each, "address") else os.fspath(each) for each in listed(value)]


class Polygons(Source):
    """Read it with `Job.features`."""

    kind = tr("polygons")


class Table(Source):
    """Read it with `Job.table`."""

    kind = tr("table or layer")


class Files(Source):
    """A list of paths."""

    kind, empty = tr("files"), ()

    def convert(self, value: Any) -> list[str]:
        return list(map(os.fspath, listed(value)))


@dataclass(frozen=True)
class File(Source):
    filter: str = ""  # for the file dialog
    kind = tr("file")


@dataclass(frozen=True)
class Text(Input):
    separator: str = ","  # joins the items of a list, such as years
    offers: str = ""  # dialogs list the "classes" or the "periods" of MODEL, or a table's "fields"
    kind = tr("text")

    def convert(self, value: Any) -> str:
        return self.separator.join(map(str, listed(value))).strip()


class Names(Text):
    """Several, as a list or in one text. Its value is a list."""

    def convert(self, value: Any) -> Any:
        names = value.split(self.separator) if isinstance(value, str) else listed(value)
        return [name for name in (str(each).strip() for each in names) if name]


@dataclass(frozen=True)
class Field(Text):
    layer: str = ""  # the parameter whose field it names
    kind = tr("field")


@dataclass(frozen=True)
class Matrix(Input):
    """A table of two columns. Its value is a dict of texts, from the first column to the second."""

    headers: Sequence[str] = ()
    offers: str = ""  # dialogs list the classes with their "roles", in place of QGIS's own table
    kind = tr("table of two columns")
    empty: ClassVar[Any] = MappingProxyType({})

    def convert(self, value: Any) -> dict[str, str]:
        if isinstance(value, Mapping):
            value = list(value.items())
        elif isinstance(value, str) and "=" in value:
            value = [row.rsplit("=", 1) for row in value.split(";") if row.strip()]
        elif isinstance(value, str):
            value = value.split(",")  # as qgis_process takes it
        if not all(isinstance(row, (list, tuple)) for row in value):
            cells = list(value) if any(value) else []  # QGIS gives an untouched table as one empty cell
            value = [cells[at : at + 2] for at in range(0, len(cells), 2)]
        table: dict[str, str] = {}
        for first, second in (["" if cell is None else str(cell).strip() for cell in row] for row in value):
            if (first or second) and table.setdefault(first, second) != second:
                raise ValueError
        return table

    @property
    def expected(self) -> str:
        return tr("pairs with one row for each value, as in “a=b; c=d”")


@dataclass(frozen=True)
class Number(Input):
    minimum: float = -math.inf
    maximum: float = math.inf
    integer: bool = False
    kind, empty = tr("number"), None

    def convert(self, value: Any) -> float:
        number = float(value)
        if not self.minimum <= number <= self.maximum or (self.integer and not number.is_integer()):
            raise ValueError
        return int(number) if self.integer else number

    @property
    def expected(self) -> str:
        text = tr("whole number") if self.integer else self.kind
        if math.isfinite(self.minimum):
            text += " " + tr("from {minimum}").format(minimum=f"{self.minimum:,.10g}")
        if math.isfinite(self.maximum):
            text += " " + tr("to {maximum}").format(maximum=f"{self.maximum:,.10g}")
        return text


@dataclass(frozen=True)
class Band(Number):
    raster: str = ""  # the parameter whose band it names
    minimum: float = 1
    integer: bool = True


@dataclass(frozen=True)
class Boolean(Input):
    default: Any = False
    required: bool = True
    kind = tr("yes or no")

    def convert(self, value: Any) -> bool:
        if value not in (True, False):
            raise ValueError
        return bool(value)

    @property
    def expected(self) -> str:
        return "True, False"


@dataclass(frozen=True)
class Choice(Input):
    """Its value is a key of `options`, which hold the labels. Saved models store positions, so only ever append."""

    options: Mapping[str, str] = field(default_factory=dict)
    default: Any = 0
    kind = tr("choice")

    def convert(self, value: Any) -> Any:
        for position, key in enumerate(self.options):
            if str(value).casefold() in (key.casefold(), str(position)):
                return key
        raise ValueError

    @property
    def expected(self) -> str:
        return ", ".join(filter(None, self.options))


class Choices(Choice):
    def convert(self, value: Any) -> list[str]:
        return [Choice.convert(self, each) for each in listed(value)]


class Extent(Input):
    """Its value is an `Area`."""

    kind = tr("extent")

    def convert(self, value: Any) -> Any:
        from ...core.catalogues.order import Area
        from ...core.rasters.earth import spatial_reference

        if isinstance(value, Area):
            return value
        west, south, east, north = map(float, value)
        return Area.of(west, south, east, north, spatial_reference("EPSG:4326").ExportToWkt())

    @property
    def expected(self) -> str:
        return tr("four numbers, which are west, south, east and north in degrees")


@dataclass(frozen=True)
class Output(Parameter):
    """A file. Any but OUTPUT can be skipped."""

    style: str = ""  # a key of `qgis_layers.styles`
    by_default: bool = True  # or else dialogs skip it until it is asked for
    filter: str = ""  # for the file dialog
    needs: str = ""  # a library, whose lack is told before the work and not after it
    kind = tr("file")
    extensions: ClassVar[Collection[str]] = ()  # none: any


class PageOutput(Output):
    extensions = "pdf", "html", "htm"


class RasterOutput(Output):
    kind, extensions = tr("raster"), RASTER_EXTENSIONS


class TableOutput(Output):
    kind, extensions = tr("table"), TABLE_DRIVERS


class PolygonOutput(TableOutput):
    kind = tr("polygons")


class PointOutput(TableOutput):
    kind = tr("points")


class FolderOutput(Output):
    """The tool itself saves what is in it."""

    kind = tr("folder")


def report(help: str) -> Output:
    return Output("REPORT", tr("Report"), help, filter="HTML (*.html)", needs="matplotlib")


@dataclass(frozen=True)
class Result(Parameter):
    """What a tool puts into `Job.results`."""

    type: str = "number"  # or "text", "raster" or "file"
    kind = tr("result")


class Shorthand(NamedTuple):
    """An argument for scripts that stands for others. `expand` takes its value and all arguments, and returns those."""

    argument: str
    help: str
    expand: Callable[[Any, Mapping[str, Any]], Mapping[str, Any]]


def pair(argument: str, first: str, second: str) -> Shorthand:
    def expand(value: Any, _: object) -> dict[str, Any]:
        if len(both := listed(value) or [None, None]) != 2:
            raise UserError(tr("{name} takes a pair, as in {name}=(before, after).").format(name=argument))
        return dict(zip((first, second), both))

    return Shorthand(argument, tr("A pair: {first} and {second}.").format(first=first, second=second), expand)


class Script(NamedTuple):
    """A tool's function in `api`. The arguments that are not listed here are taken by keyword only."""

    function: str
    required: str  # the first arguments, separated by spaces
    optional: str = ""  # those that may follow by position
    returns: str = ""
    shorthands: Sequence[Shorthand] = ()


@dataclass(frozen=True)
class Tool:
    title: str
    help: str
    inputs: Sequence[Input]  # at most eight, which the dialog shows
    outputs: Sequence[Output]
    script: Script
    run: Callable[[Any], Any]  # takes a `Job`, and returns what a script gets
    advanced: Sequence[Input] = ()
    results: Sequence[Result] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)  # its parameters, by what the core's messages call them

    def all_inputs(self, caller: str) -> list[Input]:
        """For "qgis" or for a "script"."""
        return [each for each in (*self.inputs, *self.advanced) if each.only_in in ("", caller)]
