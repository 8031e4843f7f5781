"""Detects a table's header row, and iterates over the data rows below it.

`HeaderedTable` serves tables of pairs and vocabularies. Term tables, which may have a single column, have their own
rules in `term_table`, and share the functions here.
"""

import itertools
import logging
import os
from collections.abc import Iterator, Sequence

from hf_lrc.errors import InputError
from hf_lrc.relations import get_canonical_relation
from hf_lrc.tables.cells import format_cell, unescape_formula
from hf_lrc.tables.column_detection import (
    Columns,
    find_column,
    has_header_word,
    is_ambiguous_header,
    is_header,
    parse_columns_option,
)
from hf_lrc.tables.raw_table import MAX_HEADER_SEARCH_ROWS, NumberedRow, ReadOptions
from hf_lrc.tables.readers import open_raw_table
from hf_lrc.tables.text_file import TextFile
from hf_lrc.utils.option_names import format_option

logger = logging.getLogger(__name__)

_SAMPLE_ROW_COUNT = 2000
_RELATION_SAMPLE_ROW_COUNT = 20
_MIN_ROWS_PER_CATEGORY = 10
_LABEL_COLUMN_INDEX = 2
_PREVIEW_ROW_COUNT = 3
_PREVIEW_COLUMN_COUNT = 8
_PREVIEW_CELL_LENGTH = 30


def get_cell_texts(cells: Sequence[object]) -> list[str]:
    """Return each cell as text, without formula escaping or surrounding whitespace."""
    return [unescape_formula(format_cell(cell)).strip() for cell in cells]


def get_non_empty_cells(cells: Sequence[object]) -> list[str]:
    """Return the results of `get_cell_texts` that are not empty."""
    return [text for text in get_cell_texts(cells) if text]


def has_column_names(columns: Columns) -> bool:
    """Return whether the `columns` option selects any column by name, which implies that there is a header."""
    return not all(column.isdecimal() for column in parse_columns_option(columns))


def is_wider_than_previous_rows(row_widths: Sequence[int], row_index: int) -> bool:
    """Return whether the rows above `row_index` can be titles, which have fewer non-empty cells than a header."""
    return max(row_widths[:row_index], default=0) < row_widths[row_index]


def is_categorical(values: Sequence[str]) -> bool:
    """Return whether `values` has few distinct values for its length, as a label column does."""
    return len(set(values)) * _MIN_ROWS_PER_CATEGORY <= len(values)


def format_table_preview(header: Sequence[object], rows: Sequence[NumberedRow]) -> str:
    """Format the first cells of `header`, which may be empty, and of the first `rows`, for an error message."""
    preview_rows = [header] if header else []
    preview_rows += [cells for _, cells in rows[:_PREVIEW_ROW_COUNT]]
    formatted_rows = []
    for cells in preview_rows[:_PREVIEW_ROW_COUNT]:
        texts = [format_cell(cell)[:_PREVIEW_CELL_LENGTH] for cell in cells[:_PREVIEW_COLUMN_COUNT]]
        formatted_rows.append(str(texts))
    return " / ".join(formatted_rows)


class HeaderedTable:
    """A table with its header separated from its data rows.

    The header is determined by `options`, then by known column names, then by the content of the rows.

    Args:
        source: Anything that `open_raw_table` accepts.
        options: The reading options.

    Attributes:
        source_name: The path, or "the table" for in-memory data, for messages.
        column_names: The column names. Empty if there is no header.
        header_row_number: The 1-based row number of the header, or 0 if no row is the header.
        has_ambiguous_header: Whether the first row was read as data but could be a header or a title.
        sample_rows: The row numbers and cell texts of the first data rows.
        column_count: The number of columns.

    Raises:
        InputError: If the table is unreadable or empty, or a row with known column names could also be data.
    """

    def __init__(self, source: object, options: ReadOptions) -> None:
        if isinstance(source, TextFile):
            self.source_name = source.name
        elif isinstance(source, str | os.PathLike):
            self.source_name = str(source)
        else:
            self.source_name = "the table"
        self.options = options
        self.raw_table = open_raw_table(source, options)
        self.header_row_number = 0
        self.has_ambiguous_header = False
        self.column_names = self.raw_table.column_names or []
        self.sample_rows = self._read_sample()
        if not self.sample_rows and not self.column_names:
            raise InputError(f"Expected rows in {self.source_name}, but it is empty.")
        if self.raw_table.column_names is None and options.header is not False:
            header_index = self._find_header_index()
            if header_index is None:
                self.has_ambiguous_header = self._is_first_row_ambiguous()
            else:
                self._set_header(header_index)
        self.column_count = len(self.column_names) or max(len(cells) for _, cells in self.sample_rows)

    def iter_rows(self) -> Iterator[NumberedRow]:
        """Yield the data rows. Blank rows are skipped, except in formats that store records, such as JSON."""
        has_records = self.raw_table.column_names is not None
        for row_number, cells in self.raw_table.iter_rows():
            if row_number > self.header_row_number and (
                has_records or any(format_cell(cell).strip() for cell in cells)
            ):
                yield row_number, cells

    def get_column_values(self, column_index: int) -> list[str]:
        """Return the non-empty cells of a column in `sample`."""
        return [
            cells[column_index] for _, cells in self.sample_rows if column_index < len(cells) and cells[column_index]
        ]

    def is_repeated_header(self, cells: Sequence[object]) -> bool:
        """Return whether `cells` repeats the header, as happens when files are concatenated."""
        if not self.header_row_number or len(cells) != len(self.column_names):
            return False
        return all(
            format_cell(cell).strip("\ufeff ").casefold() == name.strip().casefold()
            for cell, name in zip(cells, self.column_names, strict=True)
        )

    def build_error(self, message: str, hint: str) -> InputError:
        """Return an error that shows the first rows of the table between `message` and `hint`."""
        preview = format_table_preview(self.column_names, self.sample_rows)
        return InputError(f"{message} The first rows of {self.source_name} are {preview}. {hint}")

    def build_ambiguous_header_error(self, row_index: int | None = None) -> InputError:
        """Return an error that asks whether `sample[row_index]`, by default the first multi-cell row, is the header."""
        if row_index is None:
            row_index = _find_first_multi_cell_row(self.sample_rows)
        row_number, _ = self.sample_rows[row_index]
        return self.build_error(
            f"Row {row_number} could be a header or a pair.",
            f"If it is the header, add {format_option('--header')}. If there is no header, remove any title rows and "
            f"add {format_option('--no-header')}.",
        )

    def _read_sample(self) -> list[tuple[int, list[str]]]:
        rows = itertools.islice(self.iter_rows(), _SAMPLE_ROW_COUNT)
        return [(row_number, get_cell_texts(cells)) for row_number, cells in rows]

    def _set_header(self, header_index: int) -> None:
        self.header_row_number, header = self.sample_rows[header_index]
        if header_index:
            logger.info("Skipped the title rows above the header in row %d.", self.header_row_number)
        self.column_names = list(header)
        self.sample_rows = self._read_sample()
        if self.sample_rows and all(
            len(cells) == len(header) + 1 and cells[0].isdecimal() for _, cells in self.sample_rows
        ):
            self.column_names.insert(0, "")  # R writes no name for its column of row numbers

    def _find_header_index(self) -> int | None:
        """Return the index of the header in `sample`, or None if no row is recognized as one."""
        top_rows = self.sample_rows[:MAX_HEADER_SEARCH_ROWS]
        row_widths = [len(get_non_empty_cells(cells)) for _, cells in top_rows]
        has_names = has_column_names(self.options.columns)
        for row_index, (_, cells) in enumerate(top_rows):
            if not is_header(cells, self.options.columns):
                continue
            if not has_names and self._is_labeled_pair(row_index):
                continue
            if is_wider_than_previous_rows(row_widths, row_index):
                if is_ambiguous_header(cells) and not has_names and not self.options.header:
                    raise self.build_ambiguous_header_error(row_index)
                return row_index
            if row_widths[row_index] == 2 and not is_ambiguous_header(cells) and not self.options.header:
                raise self.build_ambiguous_header_error(row_index)
        first_index = _find_first_multi_cell_row(top_rows)
        if self.options.header or has_names or self._has_label_column_name(first_index):
            return first_index
        return None

    def _is_first_row_ambiguous(self) -> bool:
        """Return whether a table with no recognized header may still start with a title or a header."""
        first_index = _find_first_multi_cell_row(self.sample_rows[:MAX_HEADER_SEARCH_ROWS])
        _, top_cells = self.sample_rows[0]
        _, cells = self.sample_rows[first_index]
        if first_index and top_cells[0] and cells[0]:  # the top row is a title, or a pair with no target
            return True
        return not self._is_labeled_pair(first_index) and self._looks_like_header(first_index)

    def _get_values_below(self, row_index: int, column_index: int) -> list[str]:
        """Return the case-folded cells of a column below `sample[row_index]`."""
        rows_below = self.sample_rows[row_index + 1 :]
        return [cells[column_index].casefold() for _, cells in rows_below if column_index < len(cells)]

    def _is_labeled_pair(self, row_index: int) -> bool:
        """Return whether a row has a relation name in a column of relation names."""
        _, cells = self.sample_rows[row_index]
        if len(cells) <= 2:
            return False
        for column_index, cell in enumerate(cells):
            if not get_canonical_relation(cell):
                continue
            values = self._get_values_below(row_index, column_index)[:_RELATION_SAMPLE_ROW_COUNT]
            if values and not values[0]:
                continue
            if all(get_canonical_relation(value) for value in values if value):
                return True
        return False

    def _has_label_column_name(self, row_index: int) -> bool:
        """Return whether a row's third cell is above a column of labels and is not a label itself."""
        _, cells = self.sample_rows[row_index]
        name = cells[_LABEL_COLUMN_INDEX] if len(cells) > _LABEL_COLUMN_INDEX else ""
        if not name or get_canonical_relation(name):
            return False
        labels = self._get_values_below(row_index, _LABEL_COLUMN_INDEX)
        has_number = any(cell.replace(".", "").isdecimal() for cell in cells)
        if not labels or name.casefold() in labels or has_number:
            return False
        if find_column("label", [name]) is not None or is_categorical(labels):
            return True
        return len(labels) > 1 and all(map(get_canonical_relation, labels))

    def _looks_like_header(self, row_index: int) -> bool:
        """Return whether a row has a typical header word, or has no lowercase term, number or cell that recurs."""
        _, cells = self.sample_rows[row_index]
        if has_header_word(cells):
            return True
        rows_below = [row for _, row in self.sample_rows[row_index + 1 :]]
        has_recurring_cell = not set(get_non_empty_cells(cells)).isdisjoint(itertools.chain.from_iterable(rows_below))
        has_lowercase_term = any(cell.islower() and "_" not in cell for cell in cells)
        has_number = any(cell.isdecimal() for cell in cells)
        return bool(rows_below) and not (has_recurring_cell or has_lowercase_term or has_number)


def _find_first_multi_cell_row(rows: Sequence[NumberedRow]) -> int:
    """Return the index of the first row with several non-empty cells, or 0 if there is none."""
    for row_index, (_, cells) in enumerate(rows):
        if len(get_non_empty_cells(cells)) > 1:
            return row_index
    return 0
