"""Legends from files: a table in any language, a QGIS or SLD style, or a colour map."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Callable, NamedTuple

from osgeo import gdal

from ..about import RESOURCES
from ..errors import UserError
from ..outputs import PathLike
from ..rasters.access import gdal_errors
from ..tables.opening import WORKBOOKS, open_sheet
from ..tables.sheets import Line, Sheet, TextTable, worksheets
from ..tables.table import field_key, wrong_encoding
from ..text import tr
from .builtin import role_titles
from .legend import LegendTable, hex_colour, name_key, parse_code, parse_role, tidy

MAX_BYTES = 2_000_000
_STYLES = (".qml", ".sld")
_STYLE_ENTRIES = ("paletteEntry", "item", "category", "ColorMapEntry")
_HEADINGS = {
    "code": ("code", "value", "classcode", "pixelvalue", "gridcode"),
    "name": ("name", "classname", "label"),
    "colour": ("colour", "color", "hex", "rgb"),
    "role": ("role",),
}
_NUMBER = re.compile(r"[-+−]?\d[\d.,]*")
_HEX = re.compile(r"#?([0-9a-f]{6})(?:[0-9a-f]{2})?", re.I)
_CHANNELS = re.compile(r"(?:rgba?)?\(?(\d+)[,; ]+(\d+)[,; ]+(\d+)(?:[,; ]+[\d.]+)?\)?", re.I)
_MAP_ENTRY = re.compile(r"(-?\d+(?:\.\d*)?)[\s,]+(\d+[\s,]+\d+[\s,]+\d+)(?:[\s,]+\d+(?![^\s,]))?(?:[\s,]+(.*))?")
_MAP_REMARK = re.compile(r"#|INTERPOLATION:|nv\b")


class _Entry(NamedTuple):
    line: int
    code: str
    name: str
    colour: str = ""
    role: str = ""


class _UnusableError(Exception):
    """With the cause."""


@cache
def builtin_legend(key: str) -> LegendTable:
    return read_legend(RESOURCES / "legends" / f"{key}.csv")


def read_legend(source: PathLike, columns: Sequence[str] = (), encoding: str = "") -> LegendTable:
    """`columns` are those of the code, the name and perhaps the colour and the role, by heading or number from 1."""
    path = Path(os.fspath(source).partition("|layername=")[0])
    try:
        if path.stat().st_size > MAX_BYTES:
            raise _UnusableError(tr("it is larger than {size} MB").format(size=MAX_BYTES // 10**6))
        if path.suffix.lower() in _STYLES:
            return _checked(_style_entries(path, encoding))
        if os.fspath(source).lower().endswith(WORKBOOKS) and len(found := _legends_in(path, columns)) == 1:
            return found[0]
        return _of_sheet(open_sheet(source, columns or ("code", "name"), encoding, "LEGEND_ENCODING"), columns)
    except (OSError, _UnusableError) as error:
        message = tr(
            "The legend {path} cannot be used: {cause}. LEGEND_FILE takes a table with each class's code and name, a "
            "QGIS style or a colour map."
        )
        raise UserError(message.format(path=path, cause=getattr(error, "strerror", None) or error)) from error


def _legends_in(workbook: Path, columns: Sequence[str]) -> list[LegendTable]:
    """Sheets of notes do not count."""
    found = []
    for sheet in worksheets(str(workbook)):
        with suppress(_UnusableError):
            found.append(_of_sheet(sheet, columns))
    return found


def _of_sheet(sheet: Sheet, columns: Sequence[str]) -> LegendTable:
    lines = [Line(line.number, list(map(tidy, line.cells))) for line in sheet.lines()]
    entries = _colour_map(lines, sheet.separator) if isinstance(sheet, TextTable) and not columns else []
    entries = entries or _table_entries(lines, columns)
    sheet.require_legible(entry.name for entry in entries)
    return _checked(entries)


def _style_entries(path: Path, encoding: str) -> list[_Entry]:
    try:
        text = path.read_text(encoding or "utf-8-sig")
    except (LookupError, UnicodeError) as error:
        raise wrong_encoding(path.name, "LEGEND_ENCODING") from error
    with gdal_errors(tr("The style {path} cannot be read. Save it again from QGIS.").format(path=path)):
        found = list(_style_attributes(gdal.ParseXMLString(text) or []))
    listed = (
        (each.get("value", each.get("quantity", "")), each.get("label", ""), each.get("color", "")) for each in found
    )
    # QGIS's own labels are numbers and ranges, and its entry for all other values has none.
    return [
        _Entry(number, code, label if any(map(str.isalpha, label)) else code, colour)
        for number, (code, label, colour) in enumerate(listed, 1)
        if code not in ("", "NULL")
    ]


def _style_attributes(node: Sequence[Any]) -> Iterator[dict[str, str]]:
    """A node of GDAL's is its type, its name and its children."""
    children = node[2:]
    attributes = {each[1]: each[2][1] for each in children if each[0] == gdal.CXT_Attribute and each[2:]}
    if "label" in attributes or "quantity" in attributes:
        if node[1].rpartition(":")[2] in _STYLE_ENTRIES:
            yield attributes
        return
    for child in children:
        yield from _style_attributes(child)


def _colour_map(lines: Sequence[Line], separator: str) -> list[_Entry]:
    """Lines of code, red, green, blue, and perhaps opacity and a label. Empty for any other file."""
    texts = ((line.number, f"{separator.strip()} ".join(line.cells).strip(", ")) for line in lines)
    found = [(number, _MAP_ENTRY.fullmatch(text)) for number, text in texts if not _MAP_REMARK.match(text)]
    entries = [_Entry(number, match[1], match[3] or match[1], match[2]) for number, match in found if match]
    return entries if len(entries) == len(found) else []


def _table_entries(lines: Sequence[Line], columns: Sequence[str]) -> list[_Entry]:
    def is_class(line: Line) -> bool:
        return sum(map(bool, line.cells)) > 1 and any(map(_NUMBER.fullmatch, line.cells))

    def is_header(line: Line) -> bool:
        keys = set(map(field_key, line.cells))
        return field_key(columns[0]) in keys - {"1", "2", "3"} if columns else not keys.isdisjoint(_HEADINGS["code"])

    # Without a known heading, the header is the last row of several words above the first class.
    named = next((at for at, line in enumerate(lines) if is_header(line) and not is_class(line)), -1)
    first = next((at for at, line in enumerate(lines) if at > named and any(map(_NUMBER.fullmatch, line.cells))), None)
    if first is None:
        raise _UnusableError(tr("it lists no class"))
    if named < 0 and first + 2 < len(lines) and (below := lines[first + 1].cells):
        is_title = sum(map(bool, below)) > 1 and not any(map(_NUMBER.fullmatch, below))  # such as "Legend", 2021
        first += 2 * (is_title and is_class(lines[first + 2]) and parse_code(lines[first].cells[0]) is None)
    above = [line for line in lines[:first] if sum(map(bool, line.cells)) > 1]
    header = lines[named].cells if named >= 0 else above[-1].cells if above else []
    # A lone word is a subheading or a footnote.
    body = [line for line in lines[named + 1 if named >= 0 else first :] if line.cells != header]
    body = [line for line in body if sum(map(bool, line.cells)) > 1 or _NUMBER.fullmatch("".join(line.cells))]
    for line in body:
        if header and any(line.cells[len(header) :]):
            cause = tr("line {line} has more cells than the header (put a name with a comma in quotes)")
            raise _UnusableError(cause.format(line=line.number))
    width = max(len(header), *(len(line.cells) for line in body))
    cells = list(zip(*([*line.cells, *[""] * (width - len(line.cells))] for line in body)))
    chosen = _columns(header, cells, columns)
    texts = [[" ".join(filter(None, (cells[at][row] for at in each))) for each in chosen] for row in range(len(body))]
    return [_Entry(line.number, *row) for line, row in zip(body, texts)]


def _columns(header: Sequence[str], cells: Sequence[Sequence[str]], given: Sequence[str]) -> list[list[int]]:
    """Those of the code, the name, the colour (one or three) and the role: as given, as headed, or by content."""
    keys = list(map(field_key, header))
    found: list[list[int]] = [[] for _ in _HEADINGS]
    for kind, text in enumerate(given[: len(found)]):
        at = keys.index(field_key(text)) if field_key(text) in keys else (parse_code(text) or 0) - 1
        if not 0 <= at < len(cells):
            raise _UnusableError(tr('it has no column "{name}", which LEGEND_COLUMNS asks for').format(name=text))
        found[kind] = [at]

    def free(test: Callable[[str], object] = bool) -> list[int]:
        """The columns not yet taken, of which most cells pass."""
        filled = {
            at: list(filter(None, column)) for at, column in enumerate(cells) if not any(at in each for each in found)
        }
        return [at for at, column in filled.items() if 2 * sum(bool(test(cell)) for cell in column) > len(column)]

    numbers = free(_NUMBER.fullmatch)
    for kind, headings in enumerate(_HEADINGS.values()):
        headed = [keys.index(heading) for heading in headings if heading in keys]
        if kind == 0 and numbers:  # a "code" may be an abbreviation, and a "value" the name
            headed = [at for at in headed if at in numbers]
        found[kind] = found[kind] or [at for at in headed if not any(at in each for each in found)][:1]
    codes, names, colours, roles = found
    colours += (
        []
        if colours
        else free(lambda cell: (_HEX.fullmatch(cell) or _CHANNELS.fullmatch(cell)) and not cell.isdigit())[:1]
    )
    levels = free(lambda cell: cell.isdecimal() and int(cell) < 256)
    initials = "".join(key[:1] or " " for key in keys)
    if not colours and (channels := re.search("r[gv][ba]", initials)) and {*range(*channels.span())} <= {*levels}:
        colours += range(*channels.span())
    codes += [] if codes else list({tuple(cells[at]): at for at in free(_NUMBER.fullmatch)}.values())
    words = free(lambda cell: any(map(str.isalpha, cell)))
    if not colours and len(words) > (not names):  # "green" among colours is no role
        colours += [at for at in words if all(map(_is_colour_name, filter(None, cells[at])))][-1:]
    words, role_words = [at for at in words if at not in colours], free(parse_role)
    names += [] if names else [at for at in words if at not in role_words] or words[:1]
    roles += [] if roles else free(parse_role)[:1]
    if len(codes) != 1 or len(names) != 1:
        cause = tr(
            "it is not clear which of its columns ({columns}) hold the code and the name. Give their headings or "
            "numbers in LEGEND_COLUMNS"
        )
        raise _UnusableError(cause.format(columns=", ".join(header or [column[0] for column in cells])))
    return found


def _checked(entries: Iterable[_Entry]) -> LegendTable:
    by_code: dict[int, tuple[int, str, str]] = {}
    by_name: dict[str, str] = {}
    for line, text, name, colour, role_text in entries:
        code, role = parse_code(re.sub(r"\.0{4,}$", "", text)), parse_role(role_text)
        facts = {"line": line, "code": code, "name": name, "value": text, "role": role_text}
        if code is None:
            raise _UnusableError(tr('line {line} has "{value}" where a whole-number code belongs').format(**facts))
        if not name:
            raise _UnusableError(tr("line {line} gives code {code} no name").format(**facts))
        earlier = by_code.setdefault(code, (code, tidy(name), _colour(line, colour)))[1]
        if name_key(earlier) != name_key(name):
            cause = tr('line {line} names code {code} "{name}", but it is already "{earlier}"')
            raise _UnusableError(cause.format(earlier=earlier, **facts))
        if role is None:
            cause = tr('line {line} has "{role}" where one of these roles belongs: {roles}')
            raise _UnusableError(cause.format(roles=", ".join(role_titles()), **facts))
        if role and by_name.setdefault(name_key(name), role) != role:
            raise _UnusableError(tr('line {line} gives "{name}" a second role, {role}').format(**facts))
    roles = {code: by_name.get(name_key(name), "") for code, name, _ in by_code.values()}
    table = LegendTable.of(by_code.values(), roles)
    if not len(table.legend):
        raise _UnusableError(tr("it lists no class"))
    return table


def _is_colour_name(text: str) -> bool:
    from matplotlib import colors

    return text.lower() in colors.CSS4_COLORS


def _colour(line: int, text: str) -> str:
    """A colour as "#rrggbb", from hex digits, red, green and blue, or a CSS name. Empty stays empty."""
    if not text:
        return ""
    if digits := _HEX.fullmatch(text):
        return f"#{digits[1].lower()}"
    if channels := _CHANNELS.fullmatch(text):
        return hex_colour(map(int, channels.groups()))
    from matplotlib import colors

    if not colors.is_color_like(text.lower()):
        raise _UnusableError(
            tr('line {line} has "{value}" where a colour such as #1a9850 belongs').format(line=line, value=text)
        )
    return colors.to_hex(text.lower())
