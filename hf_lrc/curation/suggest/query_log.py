"""Reads a query log: one query per line, or a table with a query column and optionally a count column."""

import itertools
import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from hf_lrc.errors import InputError
from hf_lrc.tables.column_detection import get_column_indices, normalize_column_name
from hf_lrc.tables.header_detection import format_table_preview, get_cell_texts, get_non_empty_cells, has_column_names
from hf_lrc.tables.raw_table import MAX_HEADER_SEARCH_ROWS, NumberedRow, ReadOptions
from hf_lrc.tables.readers import open_raw_table
from hf_lrc.tables.term_table import is_plain_list, iter_non_blank_lines, parse_term
from hf_lrc.tables.text_file import TextFile
from hf_lrc.utils.option_names import format_option

log = logging.getLogger(__name__)

MAX_QUERIES = 500_000
# Normalized column names, by descending priority.
_QUERY_COLUMN_NAMES = (
    "query queries searchquery searchqueries topqueries searchterm searchterms searchphrase keyword keywords term "
    "terms suchanfrage suchbegriff"
)
_COUNT_COLUMN_NAMES = (
    "count querycount searchcount searches totalsearches totaluniquesearches frequency freq volume searchvolume "
    "eventcount impressions anzahl"
)
# An integer, either with thousands separators or with a zero fraction.
_COUNT = re.compile(r"(?P<grouped>\d{1,3}(?:[,.'\s]\d{3}){1,4})|(?P<plain>\d{1,15})(?:[.,]0{1,2})?")


def read_query_log(source: object, options: ReadOptions) -> Counter[str]:
    """Read the queries of a log, and add up the counts of each.

    Args:
        source: A path, `-` for standard input, an in-memory table, a mapping from query to count, or an iterable of
            queries, of (query, count) pairs or of dicts.
        options: The reading options. `columns` selects the query column and optionally the count column.

    Returns:
        The count of each valid query, in input order. A row with no count column counts once.

    Raises:
        InputError: If `source` is unreadable, its columns are ambiguous, a count is not an integer, or it has no
            queries or more than `MAX_QUERIES` distinct ones.
    """
    if options.form or options.path_separator:
        raise InputError("A query log is not a vocabulary, so --form and --path-separator do not apply. Remove them.")
    if isinstance(source, str | os.PathLike):
        source = TextFile(source, options.encoding)
    source_name = source.name if isinstance(source, TextFile) else "the query log"
    query_counts: Counter[str] = Counter()
    invalid_count, first_error = 0, None
    for text, count in _iter_entries(source, options):
        if not text or not count:
            continue
        query = parse_term(text)
        if query.error_message:
            invalid_count += 1
            first_error = first_error or query.error_message
            continue
        query_counts[query.text] += count
        if len(query_counts) > MAX_QUERIES:
            raise InputError(
                f"Expected up to {MAX_QUERIES:,} distinct queries, but {source_name} has more. Keep the most frequent."
            )
    if invalid_count:
        log.warning("Skipped %d invalid queries in %s. First error: %s", invalid_count, source_name, first_error)
    if not query_counts:
        raise InputError(
            f"Expected queries in {source_name}, but it has none. Provide one query per line, or a `query` column."
        )
    return query_counts


def _iter_entries(source: object, options: ReadOptions) -> Iterator[tuple[str, int]]:
    if not isinstance(source, TextFile):
        yield from _iter_table_entries(_convert_to_table(source), options)
    elif is_plain_list(source, options) and not _starts_with_delimited_header(source):
        for line_index, line in enumerate(iter_non_blank_lines(source)):
            if line_index or options.header is False or _find_column(_QUERY_COLUMN_NAMES, [line]) is None:
                yield line, 1
    else:
        yield from _iter_table_entries(source, options)


def _starts_with_delimited_header(file: TextFile) -> bool:
    cells = re.split("[,;]", next(iter_non_blank_lines(file), ""))
    return len(cells) > 1 and _find_column(_QUERY_COLUMN_NAMES, cells) is not None


def _convert_to_table(source: object) -> object:
    """Convert a `Series`, a mapping of counts or an iterable of queries to a table that `open_raw_table` accepts."""
    if hasattr(source, "columns") or hasattr(source, "features") or isinstance(source, bytes):
        return source
    if hasattr(source, "to_frame"):
        has_counts = source.dtype.kind in "iuf"  # type: ignore[attr-defined]  # as `value_counts` returns
        source = source.items() if has_counts else source.dropna()  # type: ignore[attr-defined]
    elif isinstance(source, Mapping):
        if any(isinstance(value, Iterable) for value in source.values()):
            return source  # a dict of columns
        source = source.items()
    return list(map(_convert_to_record, source)) if isinstance(source, Iterable) else source


def _convert_to_record(item: object) -> Mapping[str, object]:
    if isinstance(item, Mapping):
        return item
    if isinstance(item, str):
        return {"query": item, "count": 1}
    if isinstance(item, tuple | list) and len(item) == 2:
        return {"query": item[0], "count": item[1]}
    raise InputError(f"Expected each query to be a string or a (query, count) pair, but got {item!r:.60}.")


def _iter_table_entries(source: object, options: ReadOptions) -> Iterator[tuple[str, int]]:
    raw_table = open_raw_table(source, options)
    all_rows = ((row_number, get_cell_texts(cells)) for row_number, cells in raw_table.iter_rows())
    rows = ((row_number, cells) for row_number, cells in all_rows if any(cells))
    top_rows = list(itertools.islice(rows, MAX_HEADER_SEARCH_ROWS))
    if not top_rows:
        return
    header = raw_table.column_names or []
    header_index = None if header else _find_header_index(top_rows, options)
    if header_index is not None:
        header, top_rows = top_rows[header_index][1], top_rows[header_index + 1 :]
    query_index, count_index = _select_columns(header, top_rows, options)
    for row_number, cells in itertools.chain(top_rows, rows):
        if header_index is not None and cells == header:  # concatenated files repeat the header
            continue
        if header and any(cells[len(header) :]):
            raise InputError(f"Row {row_number} has more cells than the header. Quote queries that contain commas.")
        cells += [""] * (max(query_index, count_index or 0) + 1 - len(cells))
        if cells[query_index]:
            yield cells[query_index], 1 if count_index is None else _parse_count(cells[count_index], row_number)


def _parse_count(text: str, row_number: int) -> int:
    if match := _COUNT.fullmatch(text):
        return int(match["plain"] or re.sub(r"\D", "", match["grouped"]))
    raise InputError(
        f"Row {row_number}: expected the count to be a non-negative integer, but got {text!r:.40}. Correct it, or "
        f"select the columns with {format_option('--columns')} QUERY[,COUNT]."
    )


def _find_column(names: str, header: Sequence[object]) -> int | None:
    normalized_header = list(map(normalize_column_name, header))
    return next((normalized_header.index(name) for name in names.split() if name in normalized_header), None)


def _find_header_index(top_rows: list[NumberedRow], options: ReadOptions) -> int | None:
    """Return the index of the header in `top_rows`, or None. Only title rows, which are narrower, can precede it."""
    if options.header is False:
        return None
    max_title_width = 0
    for row_index, (_, cells) in enumerate(top_rows):
        if has_column_names(options.columns):
            is_candidate = get_column_indices(options.columns, cells) is not None
        else:
            is_candidate = _find_column(_QUERY_COLUMN_NAMES, cells) is not None
        width = len(get_non_empty_cells(cells))
        if is_candidate and width > max_title_width:
            return row_index
        max_title_width = max(max_title_width, width)
    return 0 if options.header else None


def _select_columns(header: Sequence[str], top_rows: list[NumberedRow], options: ReadOptions) -> tuple[int, int | None]:
    """Return the index of the query column, and that of the count column or None."""
    used_indices = sorted({index for _, cells in top_rows for index, text in enumerate(cells) if text})
    if options.columns:
        indices = get_column_indices(options.columns, header) or []
        max_index = max(len(header) - 1, *used_indices, 0)
        if 1 <= len(indices) <= 2 and all(0 <= index <= max_index for index in indices):
            return indices[0], indices[1] if indices[1:] else None
    elif (query_index := _find_column(_QUERY_COLUMN_NAMES, header)) is not None:
        count_index = _find_column(_COUNT_COLUMN_NAMES, header)
        if count_index is None and len(used_indices) > 1:
            log.info("No column is named `count`, so each row counts once. --columns QUERY,COUNT selects another.")
        return query_index, count_index
    elif len(used_indices) <= 1:
        return max(used_indices, default=0), None
    elif used_indices == [0, 1] and all(cells[1:] and _COUNT.fullmatch(cells[1]) for _, cells in top_rows):
        return 0, 1
    raise InputError(
        f"Expected a column named {options.columns or 'query'!r}, or queries followed by their counts, but the first "
        f"rows are {format_table_preview(header, top_rows)}. Select the query column and any count column, as in "
        f"{format_option('--columns')} 1,2, and add {format_option('--header')} if the first row is a header."
    )
