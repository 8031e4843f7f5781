"""Converts the new text of a cell to the type and notation of its column."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from hf_lrc.tables.cell_editor.edits import get_cell
from hf_lrc.tables.cells import RawJsonNumber, format_cell
from hf_lrc.tables.header_detection import HeaderedTable
from hf_lrc.tables.readers import parse_json

# JSON's number syntax without exponents, so that the ids 007 and 1e3 are text.
NUMBER = re.compile(r"(?!-0$)-?(?:0|[1-9][0-9]{0,99})(?:\.[0-9]+)?")
INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_FLOAT_INTEGER = re.compile(r"-?(?:0|[1-9][0-9]*)\.0")


def uses_float_notation(texts: Iterable[str]) -> bool:
    """Return whether a column writes integers as `1.0`, as pandas does in a column with missing values."""
    non_empty_texts = [text for text in texts if text]
    numbers = [text for text in non_empty_texts if NUMBER.fullmatch(text)]
    return len(numbers) * 2 > len(non_empty_texts) and all(map(_FLOAT_INTEGER.fullmatch, numbers))


def parse_list_items(text: str) -> list[object]:
    """Return the items of `text`, which is either a JSON array or texts separated by `|`."""
    items = parse_json(text)
    return items if isinstance(items, list) else [item.strip() for item in text.split("|") if item.strip()]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _get_value_kind(value: object) -> type | None:
    """Return the type that `value` implies for its column. Only a string that could be another type counts."""
    if isinstance(value, str):
        return str if value.isdecimal() or value in ("true", "false") or NUMBER.fullmatch(value) else None
    if _is_number(value):
        return float
    return bool if isinstance(value, bool) else None


@dataclass(frozen=True)
class _ColumnProfile:
    """The conventions of a column. `scalar_kind` and `has_float_notation` cover list items too."""

    container_kind: type | None
    scalar_kind: type | None
    has_float_notation: bool
    empty_value: str | None


class ValueConverter:
    """Converts texts for a table whose cells have types: JSON, a workbook, or a table in memory."""

    def __init__(self, sheet: HeaderedTable) -> None:
        self._rows = [cells for _, cells in sheet.iter_rows()]
        self._profiles: dict[int, _ColumnProfile] = {}

    def convert_text(self, text: str, column_index: int, old_value: object = None) -> object:
        """Return the value for `text`, with the type of `old_value` or else of the column, if `text` fits that type."""
        if column_index not in self._profiles:
            self._profiles[column_index] = self._build_profile(column_index)
        profile = self._profiles[column_index]
        container_kind = type(old_value) if format_cell(old_value) else profile.container_kind
        if container_kind is list:
            items = parse_list_items(text)
            return [_convert_scalar(item, profile) if isinstance(item, str) else item for item in items]
        if not text:
            return profile.empty_value
        if container_kind is dict and isinstance(members := parse_json(text), dict):
            return members
        return _convert_scalar(text, profile, old_value)

    def _build_profile(self, column_index: int) -> _ColumnProfile:
        cells = [get_cell(row, column_index) for row in self._rows]
        type_counts = Counter(type(cell) for cell in cells if cell is not None and format_cell(cell))
        scalars = [item for cell in cells for item in (cell if isinstance(cell, list) else [cell])]
        texts = [format_cell(scalar) for scalar in scalars]
        # An empty column, such as the parents of a flat list, stores numbers as the other columns do.
        examples = scalars if any(texts) else [cell for row in self._rows for cell in row if type(cell) is not bool]
        kind_counts = Counter(filter(None, map(_get_value_kind, examples)))
        empty_string_count = sum(isinstance(cell, str) and not cell for cell in cells)
        return _ColumnProfile(
            container_kind=max(type_counts, key=type_counts.__getitem__, default=None),
            scalar_kind=max(kind_counts, key=kind_counts.__getitem__, default=None),
            has_float_notation=uses_float_notation(texts),
            empty_value="" if empty_string_count > sum(cell is None for cell in cells) else None,
        )


def _convert_scalar(text: str, profile: _ColumnProfile, old_value: object = None) -> object:
    kind = _get_value_kind(old_value) or profile.scalar_kind
    if kind is bool and text in ("true", "false"):
        return text == "true"
    if profile.has_float_notation and INTEGER.fullmatch(text):
        text += ".0"
    if kind is float and NUMBER.fullmatch(text):
        return int(text) if INTEGER.fullmatch(text) else RawJsonNumber(text)
    return text
