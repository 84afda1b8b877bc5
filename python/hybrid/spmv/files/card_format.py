"""A Fortran format such as (1P,5D16.9), as the table of fields that it lays on a line."""

import re
from dataclasses import dataclass
from typing import NamedTuple

WIDEST_CARD = 100_000

_ITEM = re.compile(
    r"(?P<scale>[-+]?\d{1,2})P|(?P<skip>\d{0,5})X|S[PS]?|BN|[,:]"
    r"|(?P<repeat>\d{0,5})(?P<letter>E[SN]?|[IFDG])(?P<width>\d{1,3})(?:\.(?P<decimals>\d{1,3})(?:E\d)?)?"
)
_INNER_GROUP = re.compile(r"(\d{0,5})\(([^()]*)\)")


class Field(NamedTuple):
    """The Fortran's `card_field`. Columns count from 1."""

    first: int
    last: int
    decimals: int
    scale_factor: int
    implies_point: bool


@dataclass(frozen=True)
class CardFormat:
    text: str
    fields: list[Field]


def split_formats(line: str) -> list[str]:
    """The outermost brackets of a line, each with what it holds."""
    formats, depth, start = [], 0, 0
    for bracket in re.finditer(r"[()]", line):
        start = bracket.start() if depth == 0 else start
        depth += 1 if bracket[0] == "(" else -1
        if depth == 0:
            formats.append(line[start : bracket.end()])
    return formats


def parse_format(text: str) -> CardFormat | None:
    """None unless the format holds only numbers, scale factors and skips, and fits the widest card."""
    items = _without_groups("".join(text.upper().split()))
    fields: list[Field] = []
    place = column = scale = 0
    while place < len(items):
        item = _ITEM.match(items, place)
        if not item:
            return None
        place = item.end()
        if item["scale"]:
            scale = int(item["scale"])
        elif item["skip"] is not None:
            column += int(item["skip"] or 1)
        elif item["letter"]:
            width, repeat = int(item["width"]), int(item["repeat"] or 1)
            if width == 0 or column + width * repeat > WIDEST_CARD:
                return None
            editing = (0, 0) if item["letter"] == "I" else (int(item["decimals"] or 0), scale)
            for _ in range(repeat):
                fields.append(Field(column + 1, column + width, *editing, item["letter"] == "F"))
                column += width
    return CardFormat(text, fields) if fields else None


def _without_groups(items: str) -> str:
    """Write out each repeated group, or give nothing if the format is past all reason."""
    if len(items) > 200:
        return ""
    while group := _INNER_GROUP.search(items):
        repeat = int(group[1] or 1)
        if len(items) + repeat * (len(group[2]) + 1) > WIDEST_CARD:
            return ""
        items = items[: group.start()] + f",{group[2]}" * repeat + "," + items[group.end() :]
    return items
