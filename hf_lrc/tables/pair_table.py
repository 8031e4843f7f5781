"""Reads tables of term pairs, and determines which columns hold the source, target, label and grade."""

import datetime
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from hf_lrc.errors import InputError
from hf_lrc.relations import get_canonical_relation
from hf_lrc.tables.cells import format_cell, unescape_formula
from hf_lrc.tables.column_detection import (
    ROLES,
    ColumnRoles,
    find_column,
    find_pair_columns,
    get_column_indices,
    has_header_word,
    normalize_column_name,
    parse_columns_option,
)
from hf_lrc.tables.header_detection import HeaderedTable, get_non_empty_cells, has_column_names, is_categorical
from hf_lrc.tables.raw_table import ReadOptions
from hf_lrc.utils.option_names import format_option

logger = logging.getLogger(__name__)

REPEATED_HEADER_MESSAGE = "the row repeats the header."
_TERM_ROLES = ("source", "target")
_OPTIONAL_ROLES = ("label", "grade", "pos", "definition")
_NON_TEXT_TYPES = (datetime.date, datetime.time, datetime.timedelta, list, dict, bytes)
_NUMBER = re.compile(r"[-+]?[\d.,]+")
_IDENTIFIER = re.compile(r"\S*\d\S*")
_MIN_MATCH_RATIO = 0.75


class PairRow(NamedTuple):
    """One data row of a `PairTable`.

    Attributes:
        row_number: The 1-based row number in the input.
        cells: The original values, padded or truncated to the number of columns.
        fields: The text of each role, such as `source`.
        error_message: Why the row is invalid, or None.
    """

    row_number: int
    cells: list[object]
    fields: dict[str, str]
    error_message: str | None


class PairTable:
    """An iterable of the `PairRow`s in a file, on standard input or in memory.

    Args:
        source: A `HeaderedTable`, or anything that `open_raw_table` accepts.
        options: The reading options. Ignored if `source` is a `HeaderedTable`.
        preserves_rows: Whether the caller copies every row to its output. Reading a header as a pair then loses no
            data, so an ambiguous first row is accepted if it resembles the other rows.

    Attributes:
        headered_table: The underlying table.
        roles: The column index of each role, such as `source` or `label`.
        names: The column names, including generated ones for unnamed columns.

    Raises:
        InputError: If the table is unreadable, or its header or its term columns are ambiguous.
    """

    def __init__(self, source: object, options: ReadOptions | None = None, preserves_rows: bool = False) -> None:
        table = source if isinstance(source, HeaderedTable) else HeaderedTable(source, options or ReadOptions())
        if table.has_ambiguous_header and not (preserves_rows and _is_first_row_typical(table)):
            raise table.build_ambiguous_header_error()
        self.headered_table = table
        column_count = _count_columns(table)
        self.roles = _assign_column_roles(table, column_count)
        term_role_by_index = {self.roles[role]: role for role in _TERM_ROLES}
        self.names = list(table.column_names)
        for column_index in range(len(table.column_names), column_count):
            self.names.append(term_role_by_index.get(column_index, f"column_{column_index + 1}"))
        if not table.column_names and table.raw_table.column_names is None:
            logger.info(
                "No header was found. Reading the terms from columns %d and %d.",
                self.roles["source"] + 1,
                self.roles["target"] + 1,
            )

    @cached_property
    def row_count(self) -> int:
        """The number of data rows. Counting parses the whole file, so a malformed one fails early."""
        return sum(1 for _ in self.headered_table.iter_rows())

    def __iter__(self) -> Iterator[PairRow]:
        column_count = len(self.names)
        for row_number, cells in self.headered_table.iter_rows():
            error_message = REPEATED_HEADER_MESSAGE if self.headered_table.is_repeated_header(cells) else None
            if extra_cells := get_non_empty_cells(cells[column_count:]):
                error_message = (
                    f"the row has cells past column {column_count}: {extra_cells}. "
                    "Quote any term that contains the delimiter."
                )
            cells = cells[:column_count] + [None] * (column_count - len(cells))
            fields = {role: unescape_formula(format_cell(cells[index])).strip() for role, index in self.roles.items()}
            for role in _TERM_ROLES:
                cell = cells[self.roles[role]]
                if isinstance(cell, _NON_TEXT_TYPES):
                    error_message = f"the {role} is a {type(cell).__name__}, not text. Store that column as text."
                elif "\n" in fields[role] and any(delimiter in fields[role] for delimiter in ",;\t"):
                    error_message = f"the {role} spans several lines. Check for an unmatched quote character."
            yield PairRow(row_number, cells, fields, error_message)


def _is_first_row_typical(table: HeaderedTable) -> bool:
    """Return whether the first row resembles the others, as in a table of capitalized proper names."""
    first_row, *other_rows = (get_non_empty_cells(cells) for _, cells in table.sample_rows)
    lowercase_row_count = sum(any(cell.islower() for cell in cells) for cells in other_rows)
    return len(first_row) > 1 and not has_header_word(first_row) and 2 * lowercase_row_count <= len(other_rows)


def _count_columns(table: HeaderedTable) -> int:
    """Count an unnamed column only if it is in the most common row width. Otherwise it is an unquoted delimiter."""
    if not table.column_names and table.raw_table.delimiter is None:
        return table.column_count
    width_counts = Counter(len(cells) for _, cells in table.sample_rows)
    most_common_width = max(width_counts, key=lambda width: width_counts[width], default=0)
    return max(len(table.column_names), most_common_width)


def _assign_column_roles(table: HeaderedTable, column_count: int) -> ColumnRoles:
    """Assign roles from the `columns` option, then from known column names, then from the content of the rows."""
    columns = table.options.columns
    indices = _get_requested_columns(table, column_count) or _find_named_term_columns(table, column_count)
    if not columns or has_column_names(columns):
        _check_names_are_unique(table.column_names, indices[:2])
    roles = dict(zip(ROLES, indices or _infer_columns(table, column_count), strict=False))
    for role in _OPTIONAL_ROLES:
        column_index = find_column(role, table.column_names, list(roles.values()))
        if column_index is not None:
            roles.setdefault(role, column_index)
    if not columns:  # the label column may have an unrecognized name
        unassigned_columns = [index for index in range(column_count) if index not in roles.values()]
        label_columns = [index for index in unassigned_columns if _matches_column(table, index, get_canonical_relation)]
        if len(label_columns) == 1:
            roles.setdefault("label", label_columns[0])
    return roles


def _get_requested_columns(table: HeaderedTable, column_count: int) -> list[int]:
    """Return the validated indices that the `columns` option selects, which are none if it is not set."""
    columns = table.options.columns
    indices = get_column_indices(columns, table.column_names)
    if indices is None:
        raise table.build_error(
            f"Expected the columns {parse_columns_option(columns)}.",
            f"Pass names from the header to {format_option('--columns')}.",
        )
    is_valid = 2 <= len(indices) <= len(ROLES) and all(0 <= index < column_count for index in indices)
    if indices and not is_valid:
        raise InputError(
            f"Expected {format_option('--columns')} SOURCE,TARGET[,LABEL[,GRADE]], as names or numbers up to "
            f"{column_count}, but got {columns!r}."
        )
    return indices


def _find_named_term_columns(table: HeaderedTable, column_count: int) -> list[int]:
    """Return the two columns with known term names, unless one is numeric and the table has other columns."""
    indices = find_pair_columns(table.column_names)
    if not indices:
        return []
    if column_count != 2 and any(_matches_column(table, index, _NUMBER.fullmatch) for index in indices):
        return []
    return list(indices)


def _check_names_are_unique(names: list[str], column_indices: list[int]) -> None:
    normalized_names = [normalize_column_name(name) for name in names]
    for index in column_indices:
        if index < len(names) and normalized_names.count(normalized_names[index]) > 1:
            raise InputError(
                f"Two columns are named {names[index]!r}. Rename one, or select columns by number, as in "
                f"{format_option('--columns')} 1,2."
            )


def _matches_column(table: HeaderedTable, column_index: int, predicate: Callable[[str], object]) -> bool:
    """Return whether `predicate` is true for at least `_MIN_MATCH_RATIO` of a column's sampled values."""
    values = table.get_column_values(column_index)
    match_count = sum(bool(predicate(value)) for value in values)
    return bool(values) and match_count >= _MIN_MATCH_RATIO * len(values)


def _infer_columns(table: HeaderedTable, column_count: int) -> list[int]:
    """Return the source, target and any label column, if the content of the rows allows only one assignment."""
    non_empty_columns = list(range(column_count))
    if table.sample_rows:
        non_empty_columns = [index for index in non_empty_columns if table.get_column_values(index)]
    if len(non_empty_columns) < 2:
        raise table.build_error(
            "Expected two columns of terms.",
            f"Separate them with a tab, a comma or a semicolon, or specify {format_option('--delimiter')}.",
        )
    if len(non_empty_columns) == 2:
        return non_empty_columns

    # The label is the third column, unless another one holds the relation names, as in "dog, IsA, animal".
    indices = non_empty_columns[:3]
    relation_columns = [index for index in indices if all(map(get_canonical_relation, table.get_column_values(index)))]
    has_relation_column = len(table.sample_rows) > 1 and len(relation_columns) == 1
    if has_relation_column:
        indices = [index for index in indices if index not in relation_columns] + relation_columns
    source_index, target_index, label_index = indices

    has_three_columns = len(non_empty_columns) == 3
    if has_relation_column and has_three_columns:
        return indices
    # Columns of ids, or additional named columns, make the assignment ambiguous.
    text_columns = [index for index in non_empty_columns if not _matches_column(table, index, _IDENTIFIER.fullmatch)]
    if source_index in text_columns and target_index in text_columns:
        has_label_name = find_column("label", table.column_names) == label_index
        has_labels = has_label_name or is_categorical(table.get_column_values(label_index))
        if not table.column_names or (has_three_columns and has_labels):
            return indices
    example_columns = text_columns if len(text_columns) > 1 else non_empty_columns
    example = ",".join(str(index + 1) for index in example_columns[:2])
    raise table.build_error(
        "Several columns could hold the terms.",
        f"Select the source and the target, as in {format_option('--columns')} {example}.",
    )
