"""Reads term lists: a text file with one term per line, a table with a `term` column, or a Python iterable."""

import itertools
import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from hf_lrc.errors import InputError, TermError
from hf_lrc.tables.column_detection import find_column, get_column_indices, is_header, normalize_column_name
from hf_lrc.tables.header_detection import (
    format_table_preview,
    get_cell_texts,
    get_non_empty_cells,
    has_column_names,
    is_wider_than_previous_rows,
)
from hf_lrc.tables.raw_table import MAX_HEADER_SEARCH_ROWS, NumberedRow, ReadOptions
from hf_lrc.tables.readers import TABLE_FORMATS, open_raw_table
from hf_lrc.tables.text_file import CODE_FENCE, TextFile, starts_with_json_record
from hf_lrc.text.normalization import check_term
from hf_lrc.utils.option_names import format_option

logger = logging.getLogger(__name__)

MAX_TERMS = 200_000
_MAX_SINGLE_COLUMN_TITLE_ROWS = 3
_SAMPLE_LINE_COUNT = 200
_TERM_COLUMN_NAMES = {"term", "terms", "newterm", "newterms", "keyword", "keywords", "query", "queries"}


class Term(NamedTuple):
    """An entry of a term list. `error_message` is set if the term is invalid."""

    text: str
    definition: str = ""
    error_message: str | None = None


def parse_term(text: str, definition: str = "") -> Term:
    """Return a `Term` with normalized whitespace, or the unchanged input with `error_message` if `text` is invalid."""
    try:
        valid_text = check_term(text, "term")
    except TermError as error:
        return Term(text, definition, error.reason)
    return Term(" ".join(valid_text.split()), " ".join(definition.split()))


def read_terms(source: object, options: ReadOptions) -> list[Term]:
    """Read a term list.

    Args:
        source: A path, `-` for standard input, a `TextFile`, an in-memory table, a pandas `Series`, or an iterable
            of strings, of (term, definition) pairs or of dicts.
        options: The reading options. `columns` selects the term column and optionally the definition column.

    Returns:
        The distinct terms in input order, including invalid ones.

    Raises:
        InputError: If `source` is unreadable, its header or term column is ambiguous, or it has no terms or more
            than `MAX_TERMS`.
    """
    if isinstance(source, str | os.PathLike):
        source = TextFile(source, options.encoding)
    if not isinstance(source, TextFile):
        return collect_unique_terms(_iter_table_terms(_convert_to_table(source), options), "the list")
    if is_plain_list(source, options):
        return collect_unique_terms(_iter_plain_list_terms(source, options), source.name)
    return collect_unique_terms(_iter_table_terms(source, options), source.name)


def collect_unique_terms(terms: Iterable[Term], source_name: str) -> list[Term]:
    """Deduplicate `terms`, check their number, and log a warning if any are invalid.

    Args:
        terms: The terms. Iteration stops as soon as the limit is exceeded.
        source_name: The name of the input, for messages.

    Returns:
        The distinct terms in input order.

    Raises:
        InputError: If there are no terms, or more than `MAX_TERMS` distinct ones.
    """
    unique_terms: dict[Term, None] = {}
    for term in terms:
        unique_terms[term] = None
        if len(unique_terms) > MAX_TERMS:
            raise InputError(f"Expected up to {MAX_TERMS:,} terms, but {source_name} has more. Split the input.")
    if not unique_terms:
        raise InputError(
            f"Expected terms in {source_name}, but it has none. Provide one term per line, or a `term` column."
        )
    error_messages = [term.error_message for term in unique_terms if term.error_message]
    if error_messages:
        logger.warning(
            "%d of %d terms in %s cannot be used. First error: %s",
            len(error_messages),
            len(unique_terms),
            source_name,
            error_messages[0],
        )
    return list(unique_terms)


def _convert_to_table(source: object) -> object:
    """Convert a `Series` or an iterable of terms to a table that `open_raw_table` accepts."""
    is_table = isinstance(source, Mapping) or hasattr(source, "columns") or hasattr(source, "features")
    if is_table or isinstance(source, bytes) or not isinstance(source, Iterable):
        return source
    if hasattr(source, "to_frame"):
        return source.to_frame("term")
    return [_convert_to_record(item) for item in source]


def _convert_to_record(item: object) -> Mapping[str, object]:
    if isinstance(item, Mapping):
        return item
    if isinstance(item, tuple | list) and len(item) == 2:
        return {"term": item[0], "definition": item[1]}
    if not isinstance(item, str):
        raise InputError(
            f"Expected each term to be a string or a (term, definition) pair, but got {item!r:.60}. "
            "Convert it with `str`."
        )
    return {"term": item}


def _is_term_column_name(cell: object) -> bool:
    return normalize_column_name(cell) in _TERM_COLUMN_NAMES


def iter_non_blank_lines(file: TextFile) -> Iterator[str]:
    return (line.strip() for line in file.iter_lines() if line.strip() and not CODE_FENCE.fullmatch(line))


def is_plain_list(file: TextFile, options: ReadOptions) -> bool:
    """Return whether each line of `file` is one term, in which commas and quote characters are literal text."""
    has_table_extension = file.extension in TABLE_FORMATS and file.extension != ".txt"
    if has_table_extension or options.columns or options.delimiter or options.header:
        return False
    lines = list(itertools.islice(iter_non_blank_lines(file), _SAMPLE_LINE_COUNT))
    if any("\t" in line for line in lines):
        return False
    if not lines or options.header is False or _is_term_column_name(lines[0]):
        return True
    first_cells = re.split("[,;]", lines[0])
    has_header = _is_term_column_name(first_cells[0]) or is_header(first_cells)
    return not has_header and not starts_with_json_record(lines[0])


def _iter_plain_list_terms(file: TextFile, options: ReadOptions) -> Iterator[Term]:
    for line_index, line in enumerate(iter_non_blank_lines(file)):
        is_header_line = line_index == 0 and options.header is None and _is_term_column_name(line)
        if not is_header_line:
            yield parse_term(line)


def _iter_table_terms(source: object, options: ReadOptions) -> Iterator[Term]:
    raw_table = open_raw_table(source, options)
    rows = ((row_number, cells) for row_number, cells in raw_table.iter_rows() if get_non_empty_cells(cells))
    top_rows = list(itertools.islice(rows, MAX_HEADER_SEARCH_ROWS))
    if not top_rows:
        return
    header: Sequence[object] = raw_table.column_names or []
    header_row_texts = None
    if not header:
        header_index = _find_header_index(top_rows, options)
        if header_index is not None:
            _, header = top_rows[header_index]
            header_row_texts = get_cell_texts(header)
            top_rows = top_rows[header_index + 1 :]
    term_index, definition_index = _select_columns(header, top_rows, options)
    for _, cells in itertools.chain(top_rows, rows):
        texts = get_cell_texts(cells)
        if texts == header_row_texts:  # concatenated files repeat the header
            continue
        text = _get_text_or_empty(texts, term_index)
        if header and (extra_cells := get_non_empty_cells(texts[len(header) :])):
            message = f"the row has cells past its header: {extra_cells}. Quote any cell that contains the delimiter."
            yield Term(text, error_message=message)
        else:
            yield parse_term(text, _get_text_or_empty(texts, definition_index))


def _get_text_or_empty(texts: list[str], column_index: int | None) -> str:
    return texts[column_index] if column_index is not None and column_index < len(texts) else ""


def _find_term_column(cells: Sequence[object], is_single_column: bool = False) -> int | None:
    """Return the index of the term column. In a single column, a generic name such as "word" is read as a term."""
    for column_index, cell in enumerate(cells):
        if _is_term_column_name(cell):
            return column_index
    return None if is_single_column else find_column("name", cells)


def _find_header_index(top_rows: list[NumberedRow], options: ReadOptions) -> int | None:
    """Return the index of the header in `top_rows`, or None if there is no header."""
    row_widths = [len(get_non_empty_cells(cells)) for _, cells in top_rows]
    is_single_column = max(row_widths) == 1
    has_names = has_column_names(options.columns)
    if options.header is False:
        return None
    for row_index, (row_number, cells) in enumerate(top_rows):
        if has_names:
            is_candidate = get_column_indices(options.columns, cells) is not None
        else:
            is_candidate = _find_term_column(cells, is_single_column) is not None
        if not is_candidate:
            continue
        if is_wider_than_previous_rows(row_widths, row_index):
            return row_index
        # In a single column, a title is as wide as the header.
        if is_single_column and row_index <= _MAX_SINGLE_COLUMN_TITLE_ROWS:
            if options.header or has_names:
                return row_index
            raise InputError(
                f"Row {row_number}, {get_non_empty_cells(cells)[0]!r}, could be a header below a title, or a term. "
                f"If it is the header, add {format_option('--header')}. If there is no header, add "
                f"{format_option('--no-header')}."
            )
    return 0 if options.header else None


def _list_non_empty_columns(rows: list[NumberedRow]) -> list[int]:
    column_indices: set[int] = set()
    for _, cells in rows:
        column_indices.update(index for index, text in enumerate(get_cell_texts(cells)) if text)
    return sorted(column_indices)


def _select_columns(
    header: Sequence[object], top_rows: list[NumberedRow], options: ReadOptions
) -> tuple[int, int | None]:
    """Return the index of the term column, and that of the definition column or None."""
    non_empty_columns = _list_non_empty_columns(top_rows)
    definition_index = find_column("definition", header)
    requested_indices = get_column_indices(options.columns, header)
    max_index = max(len(header) - 1, *non_empty_columns, 0)
    if requested_indices and all(0 <= index <= max_index for index in requested_indices):
        if len(requested_indices) == 1:
            return requested_indices[0], definition_index
        if len(requested_indices) == 2:
            return requested_indices[0], requested_indices[1]
    if not options.columns:
        term_index = _find_term_column(header)
        if term_index is not None:
            return term_index, definition_index
        first_row = header or top_rows[0][1]
        has_definition_header = options.header is not False and find_column("definition", first_row) is not None
        if len(non_empty_columns) <= 1 and not has_definition_header:
            return max(non_empty_columns, default=0), None
    raise InputError(
        f"Expected one column of terms, or a column named {options.columns or 'term'!r}, but the first rows are "
        f"{format_table_preview(header, top_rows)}. Select the term column and any definition column, as in "
        f"{format_option('--columns')} 1,2. Add {format_option('--header')} if the first row is a header, or "
        f"{format_option('--no-header')} if it is data. Quote terms that contain commas, or use a .txt file."
    )
