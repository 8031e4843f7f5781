"""The description of an edit, independent of the container format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from hf_lrc.errors import InputError
from hf_lrc.tables.cells import format_cell
from hf_lrc.tables.header_detection import HeaderedTable

_Cell = TypeVar("_Cell")
NumberedRow = tuple[int, list[object]]


@dataclass
class CellEdits:
    """Changes to a table. Row numbers are those of `iter_rows`, and column indices start at 0.

    Attributes:
        changed_cells: The new text by row number and column index. An empty text clears the cell.
        removed_rows: Row numbers. Removal takes precedence over `changed_cells`.
        appended_rows: For each new row, the text by column index.
    """

    changed_cells: dict[int, dict[int, str]] = field(default_factory=dict)
    removed_rows: set[int] = field(default_factory=set)
    appended_rows: list[dict[int, str]] = field(default_factory=list)

    def set_cell(self, row_number: int, column_index: int, text: str) -> None:
        self.changed_cells.setdefault(row_number, {})[column_index] = text


def get_cell(cells: Sequence[_Cell], column_index: int) -> _Cell | None:
    """Return `cells[column_index]`, or None if the row is shorter."""
    return cells[column_index] if column_index < len(cells) else None


def normalize_edits(sheet: HeaderedTable, edits: CellEdits) -> CellEdits:
    """Return `edits` without the changes that have no effect.

    Raises:
        InputError: If `edits` names a row or a column that `sheet` does not have.
    """
    rows = dict(sheet.iter_rows())
    if unknown_rows := (edits.changed_cells.keys() | edits.removed_rows) - rows.keys():
        raise InputError(f"Cannot edit row {min(unknown_rows)}: it is not a data row of {sheet.source_name}.")
    column_count = max(sheet.column_count, max(map(len, rows.values()), default=0))
    for texts in (*edits.changed_cells.values(), *edits.appended_rows):
        for column_index in texts:
            if column_index < 0 or (sheet.raw_table.column_names and column_index >= column_count):
                raise InputError(
                    f"Cannot edit column index {column_index}: {sheet.source_name} has {column_count} columns."
                )
    normalized = CellEdits({}, edits.removed_rows, edits.appended_rows)
    for row_number in edits.changed_cells.keys() - edits.removed_rows:
        for column_index, text in edits.changed_cells[row_number].items():
            if text != format_cell(get_cell(rows[row_number], column_index)):
                normalized.set_cell(row_number, column_index, text)
    return normalized


def apply_edits(
    sheet: HeaderedTable, edits: CellEdits, convert_text: Callable[[str, int, object], object]
) -> list[NumberedRow]:
    """Return the rows of `sheet.raw_table` after `edits` with their numbers, which appended rows continue.

    Args:
        sheet: The original table.
        edits: Normalized edits.
        convert_text: Returns the value of a cell, given its new text, its column index and its old value.
    """

    def edit_row(old_cells: Sequence[object], texts: dict[int, str]) -> list[object]:
        cells = [*old_cells, *[None] * (max(texts, default=-1) + 1 - len(old_cells))]
        for column_index, text in texts.items():
            cells[column_index] = convert_text(text, column_index, cells[column_index])
        return cells

    rows, last_row_number = [], 0
    for last_row_number, cells in sheet.raw_table.iter_rows():
        if last_row_number not in edits.removed_rows:
            rows.append((last_row_number, edit_row(cells, edits.changed_cells.get(last_row_number, {}))))
    for row_number, texts in enumerate(edits.appended_rows, start=last_row_number + 1):
        rows.append((row_number, edit_row([None] * sheet.column_count, texts)))
    return rows
