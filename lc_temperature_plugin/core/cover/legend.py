"""Land-cover classes, and legends from tables of `code,name[,colour]` as spreadsheets save them."""

from __future__ import annotations

import colorsys
import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..about import RESOURCES
from ..errors import UserError
from ..outputs import PathLike
from ..text import tr
from .builtin import role_titles

MAX_CLASSES = 150
_FITTING_COLOURS = {
    r"wetland|marsh|swamp|bog|peat|mangrove|flooded": "#4fa7a0",
    r"water|lake|river|seas?\b|ocean": "#3f7fc4",
    r"snow|ice\b|glacier": "#cfe3ee",
    r"urban|built|building|settlement|developed|artificial|impervious|sealed|residential|industr|city|town"
    r"|road": "#c8463c",
    r"crop|agricultur|arable|farm|cultivat|orchard|vineyard": "#e6c84f",
    r"forest|canopy|trees?\b|wood(s|land)|conifer": "#2b7a3b",
    r"shrub|scrub|heath|savanna|range": "#a89445",
    r"grass|pasture|meadow|herbaceous|park": "#a6cf6a",
    r"bare|barren|sparse|desert|rock|sand": "#b8aa98",
}
_SHADES = (0, 0.12, -0.1, 0.22, 0.06, -0.16, 0.17, -0.05)
MAX_BYTES = 2_000_000
_HEADINGS = {
    "code": ("code", "value", "class code", "pixel value", "gridcode", "grid code", "class id", "id", "class"),
    "name": ("name", "class name", "classname", "label", "class", "description", "land cover", "category"),
    "colour": ("colour", "color", "hex", "rgb"),
    "role": ("role",),
}
_NO_DATA = re.compile(
    r"(\d+\W+)?"  # CORINE's styles put a code before each name
    r"(no ?data( \(.*\))?|clouds?|unclassified( land surface| water bodies)?|background|fill( value)?"
    r"|missing( data)?|not classified|unmapped)"
)


@dataclass(frozen=True)
class LandClass:
    name: str
    codes: tuple[int, ...]  # ascending; the first identifies the class in tables
    colour: str  # "#rrggbb"
    role: str = ""  # as declared: ask `roles.role_of`, which also knows plain names


@dataclass(frozen=True)
class Legend:
    """Classes in the order of the class axis of every array."""

    classes: tuple[LandClass, ...]

    @classmethod
    def of(cls, entries: Iterable[tuple[int, str, str]], roles: Mapping[int, str] | None = None) -> Legend:
        """From (code, name, colour or ""), and roles by code. Codes that share a name form one class."""
        groups: dict[str, list[tuple[int, str, str]]] = {}
        for entry in sorted(entries):
            groups.setdefault(name_key(entry[1]), []).append(entry)
        classes = []
        used: Counter[str] = Counter()
        for group in groups.values():
            codes, names, colours = zip(*group)
            colour = next(filter(None, colours), "") or _fitting_colour(names[0], used) or default_colour(codes[0])
            role = next(filter(None, map((roles or {}).get, codes)), "")
            classes.append(LandClass(names[0], codes, colour, role))
        return cls(tuple(classes))

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def names(self) -> list[str]:
        return [land_class.name for land_class in self.classes]

    @cached_property
    def by_code(self) -> dict[int, int]:
        """Each code's class index."""
        return {code: index for index, land_class in enumerate(self.classes) for code in land_class.codes}

    @property
    def declared_roles(self) -> dict[int, str]:
        """By code."""
        return {code: each.role for each in self.classes for code in each.codes if each.role}

    @cached_property
    def _by_name(self) -> dict[str, int]:
        return {name_key(name): index for index, name in enumerate(self.names)}

    def find(self, name_or_code: object) -> int | None:
        """The index of a class given by its name, in any letter case, or by any of its codes."""
        code = parse_code(str(name_or_code))
        return self._by_name.get(name_key(str(name_or_code)), None if code is None else self.by_code.get(code))

    def index(self, name_or_code: object) -> int:
        """Like `find`, but an unknown class is refused."""
        index = self.find(name_or_code)
        if index is None:
            message = tr('There is no class "{name}". Give one of these, by name or by code: {known}.')
            raise UserError(message.format(name=name_or_code, known=self.listing()))
        return index

    def listing(self) -> str:
        """The classes and their codes, for a message."""
        codes = (", ".join(map(str, land_class.codes)) for land_class in self.classes)
        return "; ".join(name if name == listed else f"{name} ({listed})" for name, listed in zip(self.names, codes))


def tidy(text: str) -> str:
    """Text on one line, without control characters or spare spaces."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f\u200b\ufeff]", " ", text).split())


def name_key(name: str) -> str:
    """What is left of a name when letter case, spacing and underscores do not count."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def parse_code(text: str) -> int | None:
    """The whole number in `12`, `12.0` or `12,00`. None for anything else, such as the ambiguous `12.000`."""
    match = re.fullmatch(r"([+-]?\d{1,10})(?:[.,](?!000$)0*)?", name_key(text).replace("−", "-"))
    return int(match[1]) if match else None


def parse_role(text: str) -> str | None:
    """A role in any letter case. Empty stays empty, and anything else is None."""
    role = name_key(text)
    return role if role in ("", *role_titles()) else None


def hex_colour(channels: Iterable[float]) -> str:
    """Red, green and blue from 0 to 255 as "#rrggbb"."""
    return "#" + bytes([min(max(round(channel), 0), 255) for channel in channels]).hex()


def _fitting_colour(name: str, used: Counter[str]) -> str:
    """The usual colour of the first kind of land that a name mentions, in a new shade each time; else empty."""
    found = (
        (re.search(rf"(?<!non.)\b(?:{words})", name_key(name)), usual) for words, usual in _FITTING_COLOURS.items()
    )
    _, colour = min(((match.start(), usual) for match, usual in found if match), default=(0, ""))
    if not colour:
        return ""
    hue, lightness, saturation = colorsys.rgb_to_hls(*(channel / 255 for channel in bytes.fromhex(colour[1:])))
    rounds, shade = divmod(used[colour], len(_SHADES))
    used[colour] += 1
    channels = colorsys.hls_to_rgb(hue + 0.03 * rounds, min(lightness + _SHADES[shade], 0.95), saturation)
    return hex_colour(255 * channel for channel in channels)


def default_colour(code: int) -> str:
    """A colour that depends on the code alone and differs from those of nearby codes."""
    channels = colorsys.hls_to_rgb(code * 0.381966 % 1, 0.4 + 0.12 * (code % 3), 0.55)
    return hex_colour(255 * channel for channel in channels)


@dataclass(frozen=True)
class LegendTable:
    """Classes, and the codes that are declared to be no land cover."""

    legend: Legend
    no_data: frozenset[int] = frozenset()

    @classmethod
    def of(cls, entries: Iterable[tuple[int, str, str]], roles: Mapping[int, str] | None = None) -> LegendTable:
        entries = list(entries)
        no_data = frozenset(code for code, name, _ in entries if _NO_DATA.fullmatch(_words(name)))
        return cls(Legend.of((entry for entry in entries if entry[0] not in no_data), roles), no_data)


def builtin_legend(key: str) -> LegendTable:
    return read_legend(RESOURCES / "legends" / f"{key}.csv")


def read_legend(path: PathLike) -> LegendTable:
    text = _read_text(Path(path))
    try:
        # The separator is the one under which most lines have a code in a cell of its own.
        rows = max((_rows(text, separator) for separator in ",;\t|"), key=_coded_rows)
    except csv.Error as error:
        raise _unusable(path, str(error)) from error
    columns, rows = _find_columns(path, rows)
    entries: dict[int, tuple[int, str, str]] = {}
    roles: dict[int, str] = {}
    for line, cells in rows:
        code_text, name, colour, role = (cells[at] if at is not None and at < len(cells) else "" for at in columns)
        code = parse_code(code_text)
        if code is None:
            if (sum(map(bool, cells)) == 1 and not re.match(r"\d", code_text)) or _heading_columns(cells):
                continue  # a subheading, a footnote or a repeated header
            cause = tr('line {line} has "{value}" where a whole-number code belongs')
            raise _unusable(path, cause.format(line=line, value=code_text))
        if not name:
            raise _unusable(path, tr("line {line} gives code {code} no name").format(line=line, code=code))
        entry = entries.setdefault(code, (code, name, _colour(path, line, colour)))
        if name_key(entry[1]) != name_key(name):
            cause = tr('line {line} names code {code} "{name}", but it is already "{earlier}"')
            raise _unusable(path, cause.format(line=line, code=code, name=name, earlier=entry[1]))
        if (parsed := parse_role(role)) is None:
            cause = tr('line {line} has "{value}" where one of these roles belongs: {roles}')
            raise _unusable(path, cause.format(line=line, value=role, roles=", ".join(role_titles())))
        roles[code] = parsed
    table = LegendTable.of(entries.values(), roles)
    if not len(table.legend):
        raise _unusable(path, tr("it lists no class"))
    return table


def _unusable(path: PathLike, cause: str) -> UserError:
    message = tr(
        "The legend {path} cannot be used: {cause}. LEGEND_FILE takes a table saved as CSV UTF-8, with the "
        "columns code, name and, if you like, colour."
    )
    return UserError(message.format(path=path, cause=cause))


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise _unusable(path, tr("it is larger than {size} MB").format(size=MAX_BYTES // 10**6))
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise _unusable(path, tr("it is not UTF-8 text")) from error
    except OSError as error:
        raise _unusable(path, error.strerror or str(error)) from error


Rows = list[tuple[int, list[str]]]


def _rows(text: str, separator: str) -> Rows:
    """The rows that hold anything, with their line numbers."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = [(reader.line_num, [tidy(cell) for cell in cells]) for cells in reader]
    return [row for row in rows if any(row[1])]


def _coded_rows(rows: Rows) -> tuple[bool, int]:
    headed = any(_heading_columns(cells) for _, cells in rows)
    return headed, sum(len(cells) > 1 and any(parse_code(cell) is not None for cell in cells) for _, cells in rows)


def _words(text: str) -> str:
    return name_key(re.sub(r"[_-]", " ", text))


def _heading_columns(cells: Sequence[str]) -> list[int | None] | None:
    """Where the code, name and colour are, if this row is a header."""
    words = list(map(_words, cells))
    columns: list[int | None] = []
    for headings in _HEADINGS.values():
        found = (words.index(heading) for heading in headings if heading in words)
        columns.append(next((at for at in found if at not in columns), None))
    return None if None in columns[:2] else columns


def _find_columns(path: PathLike, rows: Rows) -> tuple[list[int | None], Rows]:
    """The columns of code, name and colour, and the rows below the header."""
    for index, (_, cells) in enumerate(rows):
        if columns := _heading_columns(cells):
            for line, later in rows[index + 1 :]:
                if any(later[len(cells) :]) and parse_code(later[columns[0] or 0]) is not None:
                    cause = tr("line {line} has more cells than the header (put a name with a comma in quotes)")
                    raise _unusable(path, cause.format(line=line))
            return columns, rows[index + 1 :]
    # No header that we know: it is enough that only one column holds numbers and only one holds names.
    for index, (_, cells) in enumerate(rows):
        codes = [at for at, cell in enumerate(cells) if parse_code(cell) is not None]
        colours = [at for at, cell in enumerate(cells) if cell.startswith("#")]
        names = [at for at, cell in enumerate(cells) if cell and at not in codes + colours]
        if len(codes) == len(names) == 1:
            if any(len(list(filter(None, later))) > 2 + len(colours) for _, later in rows[index:]):
                break
            return [codes[0], names[0], next(iter(colours), None), None], rows[index:]
        if codes and names:
            break
    raise _unusable(path, tr('it has no header row with "code" and "name"'))


def _colour(path: PathLike, line: int, text: str) -> str:
    """A colour as "#rrggbb", from hex digits, red, green and blue, or a CSS name. Empty stays empty."""
    if not text:
        return ""
    if digits := re.fullmatch(r"#?([0-9a-f]{6})(?:[0-9a-f]{2})?", text.lower()):
        return f"#{digits[1]}"
    if channels := re.fullmatch(r"(?:rgba?)?\(?(\d+)[,; ]+(\d+)[,; ]+(\d+)(?:[,; ]+[\d.]+)?\)?", text.lower()):
        return hex_colour(map(int, channels.groups()))
    from matplotlib import colors

    if not colors.is_color_like(text.lower()):
        cause = tr('line {line} has "{value}" where a colour such as #1a9850 belongs')
        raise _unusable(path, cause.format(line=line, value=text))
    return colors.to_hex(text.lower())
