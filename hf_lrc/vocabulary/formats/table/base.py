"""What all table formats share: rows as text, unused columns, and saving cell edits."""

import re
from abc import abstractmethod
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property

from hf_lrc.errors import InputError
from hf_lrc.tables.cell_editor import CellEdits, edit_cells
from hf_lrc.tables.cells import format_cell, format_cell_reference, is_spreadsheet_error
from hf_lrc.tables.column_detection import get_column_indices, has_role
from hf_lrc.tables.header_detection import HeaderedTable, get_cell_texts
from hf_lrc.tables.raw_table import ReadOptions
from hf_lrc.tables.readers import parse_json
from hf_lrc.utils.option_names import format_option
from hf_lrc.vocabulary.edits import Edits
from hf_lrc.vocabulary.formats.base import VocabularyFormat
from hf_lrc.vocabulary.source import VocabularySource, get_match_ratio
from hf_lrc.vocabulary.types import Vocabulary

# What exports write for a missing value. The second group can also be real terms.
NULL_MARKERS = frozenset(("-", "--", "–", "—", "N/A", "n/a", "NULL", "\\N", "<NA>"))
AMBIGUOUS_NULL_MARKERS = frozenset(("null", "Null", "NA", "None", "none", "NaN", "nan"))
_ID_REFERENCE_HEADER = re.compile(r"(?i)(\b|_|(?-i:[a-z](?=I)))ids?\b|replace|success|related|see.?also")


def get_selected_columns(table: HeaderedTable) -> list[int]:
    """Return the column indices that `--columns` selects, or an empty list without that option."""
    indices = get_column_indices(table.options.columns, table.column_names)
    if indices is None or not all(0 <= index < table.column_count for index in indices):
        raise table.build_error(
            f"Expected the columns {table.options.columns}.",
            f"Give {format_option('--columns')} names from the header.",
        )
    return indices


def split_list_cell(cell: str, delimiters: str) -> list[str]:
    """Return the items of a cell that holds a JSON array, or text separated by any of `delimiters`."""
    items = parse_json(cell) if cell.startswith("[") else None
    texts = map(format_cell, items) if isinstance(items, list) else re.split(f"[{delimiters}]", cell)
    return [" ".join(text.split()) for text in texts if text.strip()]


def list_non_empty_columns(table: HeaderedTable) -> list[int]:
    return [index for index in range(table.column_count) if table.get_column_values(index)]


def find_name_column(table: HeaderedTable, excluded_columns: Collection[int | None]) -> int | None:
    """Return the first other column that holds mostly distinct words."""
    for index in list_non_empty_columns(table):
        cells = table.get_column_values(index)
        has_words = get_match_ratio(cells, re.compile(r"^(?!\S*\d\S*$)(?!\S+://).").search) > 0.5
        if index not in excluded_columns and has_words and len(set(cells)) > 0.5 * len(table.sample_rows):
            return index
    return None


def has_undetected_header(table: HeaderedTable) -> bool:
    """Return whether the first row may be a header of unknown names: it has no digits, and no cell of it recurs."""
    if table.column_names or table.options.header is not None or len(table.sample_rows) < 2:
        return False
    first_cells = set(filter(None, table.sample_rows[0][1]))
    recurs = any(cell.partition(">")[0].strip() in first_cells for _, cells in table.sample_rows[1:] for cell in cells)
    return len(first_cells) > 1 and not recurs and not re.search(r"\d|>", "".join(first_cells))


def format_column_arguments(table: HeaderedTable, indices: Iterable[int]) -> tuple[str, ...]:
    """Return the command-line arguments that select the columns at `indices` and settle the header."""
    arguments = ("--columns", ",".join(str(index + 1) for index in indices))
    if table.column_names or table.options.header is not None:
        return arguments
    return (*arguments, "--header" if has_undetected_header(table) else "--no-header")


class TableFormat(VocabularyFormat):
    """A vocabulary in a table. A subclass translates `Edits` into `CellEdits`."""

    def __init__(self, source: VocabularySource) -> None:
        super().__init__(source)
        self.table = source.table
        self.cell_edits = CellEdits()

    @cached_property
    def rows(self) -> dict[int, list[str]]:
        """The cell texts of each data row by row number, padded to the width of the table."""
        rows = {}
        for row_number, cells in self.table.iter_rows():
            if not self.table.is_repeated_header(cells):
                rows[row_number] = get_cell_texts(cells) + [""] * (self.table.column_count - len(cells))
        return rows

    def get_header(self, column_index: int) -> str:
        """Return the name of a column, or `column N` if it has none."""
        names = self.table.column_names
        return column_index < len(names) and names[column_index].strip() or f"column {column_index + 1}"

    def list_other_columns(self, used_columns: Collection[int | None]) -> list[int]:
        return [index for index in range(self.table.column_count) if index not in used_columns]

    def count_unused_columns(self, vocabulary: Vocabulary, column_indices: Iterable[int]) -> None:
        for index in column_indices:
            vocabulary.unused["columns"][self.get_header(index)] += sum(bool(row[index]) for row in self.rows.values())

    def check_no_error_cells(self, column_indices: Iterable[int]) -> None:
        for index in column_indices:
            for row_number, row in self.rows.items():
                if row[index].startswith("#") and is_spreadsheet_error(row[index]):
                    raise InputError(
                        f"Cell {format_cell_reference(row_number, index)} of {self.table.source_name} holds the "
                        f"spreadsheet error {row[index]} instead of a value. Fix its formula, and save the file again."
                    )

    def check_no_nested_records(self, column_indices: Iterable[int]) -> None:
        """Raise `InputError` if a JSON cell holds an object, or an `[id, name]` pair, instead of plain values."""
        for index in column_indices:
            for cell in self.table.get_column_values(index):
                if re.match(r'\[?\{"|\[\d+, "', cell) and parse_json(cell) is not None:
                    raise InputError(
                        f"Expected plain values in {self.get_header(index)!r}, but {self.table.source_name} has the "
                        f"nested record {cell:.80}. Export a flat table, with an id, a parent id and a name in each "
                        "row."
                    )

    def set_cell(self, row_number: int, column_index: int, text: str) -> None:
        """Record a change, unless the cell differs from `text` only in whitespace."""
        if text.split() != self.rows[row_number][column_index].split():
            self.cell_edits.set_cell(row_number, column_index, text)
        else:
            self.cell_edits.changed_cells.get(row_number, {}).pop(column_index, None)

    def get_cell(self, row_number: int, column_index: int) -> str:
        """Return the text of a cell after the edits recorded so far."""
        return self.cell_edits.changed_cells.get(row_number, {}).get(column_index, self.rows[row_number][column_index])

    @abstractmethod
    def plan_cell_edits(self, vocabulary: Vocabulary, edits: Edits) -> CellEdits:
        """Return the cell changes that implement `edits`."""

    def get_default_header(self, vocabulary: Vocabulary) -> list[str]:
        """Return column names for saving a table in memory that has none."""
        return [f"level {index + 1}" for index in range(self.table.column_count)]

    def edit(self, vocabulary: Vocabulary, edits: Edits) -> list[bytes | None]:
        return [edit_cells(self.source.file, self.table, self.plan_cell_edits(vocabulary, edits))]

    def list_used_ids(self, vocabulary: Vocabulary) -> set[str]:
        """Return all tokens that may be ids. Numbers count only in columns whose header refers to ids."""
        used_ids = super().list_used_ids(vocabulary)
        for index in range(self.table.column_count):
            header = self.get_header(index)
            holds_ids = _ID_REFERENCE_HEADER.search(header) or has_role(header, "parent")
            for row in self.rows.values():
                tokens = re.split(r"[\s|;,]+", row[index])
                used_ids.update(token for token in tokens if holds_ids or not token.replace(".", "").isdecimal())
        return used_ids

    def get_reread_options(self) -> ReadOptions:
        raw_table = self.table.raw_table
        options = super().get_reread_options()
        return replace(
            options,
            delimiter=raw_table.delimiter,
            header=bool(self.table.header_row_number),
            sheet=raw_table.sheet_name,
        )
