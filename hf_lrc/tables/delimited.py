"""Reads CSV and TSV files, and detects their delimiter."""

import csv
import itertools
import re
from collections.abc import Iterator
from functools import partial

from hf_lrc.errors import InputError
from hf_lrc.tables.column_detection import is_header
from hf_lrc.tables.raw_table import MAX_HEADER_SEARCH_ROWS, NumberedRow, RawTable, ReadOptions, trim_row
from hf_lrc.tables.text_file import CODE_FENCE, TextFile
from hf_lrc.utils.option_names import format_option

_SAMPLE_LINE_COUNT = 200
_MAX_SAMPLE_LINE_LENGTH = 50_000
_CANDIDATE_DELIMITERS = "\t,;|"
# Excel's optional first line, such as `sep=;`.
_DELIMITER_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*\r?\n?', re.IGNORECASE)


def read_delimited(file: TextFile, options: ReadOptions) -> RawTable:
    """Open `file` as delimited text, using `options.delimiter`, a `sep=` line or the detected delimiter.

    Raises:
        InputError: If the delimiter is invalid or ambiguous. Iterating over the rows raises it for invalid quoting.
    """
    non_blank_lines = (line for line in file.iter_lines() if line.strip())
    sample_lines = list(itertools.islice(non_blank_lines, _SAMPLE_LINE_COUNT))
    declaration = _DELIMITER_DECLARATION.fullmatch(next(file.iter_lines(), ""))
    if options.delimiter in ("tab", "\\t"):
        delimiter = "\t"
    elif options.delimiter:
        delimiter = options.delimiter
    elif declaration:
        delimiter = declaration[1]
    else:
        delimiter = _detect_delimiter(sample_lines, options, file.extension)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise InputError(f"Expected the delimiter to be one character or the word tab, but got {delimiter!r}.")

    iter_rows = partial(
        _iter_rows,
        file,
        delimiter=delimiter,
        skipped_line_count=1 if declaration else 0,
        skip_initial_space=any(f'{delimiter} "' in line for line in sample_lines),
    )
    # Most TSV files use no quoting, so quote characters are literal text unless the whole file parses with them.
    if delimiter == "\t" and not _is_parseable(iter_rows()):
        iter_rows = partial(iter_rows, has_quoting=False)
    return RawTable(iter_rows, delimiter=delimiter)


def _iter_rows(
    file: TextFile, *, delimiter: str, skipped_line_count: int, skip_initial_space: bool, has_quoting: bool = True
) -> Iterator[NumberedRow]:
    """Yield each row with the number of its first line. A code fence becomes an empty row."""
    reader = csv.reader(
        itertools.islice(file.iter_lines(), skipped_line_count, None),
        strict=True,
        delimiter=delimiter,
        skipinitialspace=skip_initial_space,
        quoting=csv.QUOTE_MINIMAL if has_quoting else csv.QUOTE_NONE,
    )
    line_number = skipped_line_count + 1
    try:
        for cells in reader:
            is_code_fence = len(cells) == 1 and CODE_FENCE.fullmatch(cells[0])
            yield trim_row(line_number, [] if is_code_fence else cells)
            line_number = skipped_line_count + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Row {line_number}: a quoted cell is not closed, or a cell is too long ({error}). To include a quote "
            'character in a cell, double it and quote the cell: """like"" this".'
        ) from None


def _is_parseable(rows: Iterator[NumberedRow]) -> bool:
    try:
        for _ in rows:
            pass
    except InputError:
        return False
    return True


def _detect_delimiter(sample_lines: list[str], options: ReadOptions, extension: str) -> str:
    """Return the delimiter that yields a recognized header, or else the one that splits the most lines."""
    split_line_counts = {}
    for delimiter in _CANDIDATE_DELIMITERS:
        rows = [_split_line(line, delimiter) for line in sample_lines]
        if any(len(row) > 1 and is_header(row, options.columns) for row in rows[:MAX_HEADER_SEARCH_ROWS]):
            return delimiter
        split_line_counts[delimiter] = sum(len(row) > 1 for row in rows)
    max_count = max(split_line_counts.values())
    if not max_count:
        return "," if extension == ".csv" else "\t"
    best_delimiters = [delimiter for delimiter, count in split_line_counts.items() if count == max_count]
    # A tab wins a tie, because terms can contain commas but never tabs.
    if len(best_delimiters) > 1 and "\t" not in best_delimiters:
        first, second = best_delimiters[:2]
        raise InputError(
            f"The delimiter is ambiguous: both {first!r} and {second!r} split lines such as "
            f"{sample_lines[0].strip()!r:.80}. Specify one, as in {format_option('--delimiter')} '{second}'."
        )
    return best_delimiters[0]


def _split_line(line: str, delimiter: str) -> list[str]:
    text = line[:_MAX_SAMPLE_LINE_LENGTH].rstrip("\r\n")
    return next(csv.reader([text], delimiter=delimiter), [])
