"""Reads an edited file back and compares it with the expected rows."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from hf_lrc.errors import InputError
from hf_lrc.tables.cells import format_cell, format_cell_reference
from hf_lrc.tables.header_detection import HeaderedTable
from hf_lrc.tables.line_editor import encode_like_file
from hf_lrc.tables.raw_table import RawTable
from hf_lrc.tables.readers import open_raw_table
from hf_lrc.tables.text_file import TextFile

_Rows = Iterable[tuple[int, Sequence[object]]]


def encode_text(file: TextFile, text: str) -> bytes:
    """Encode `text` like `file`. For codecs that write a byte-order mark of their own, the file's mark decides."""
    return encode_like_file(TextFile(file.path) if file.encoding in ("utf-8-sig", "utf-16") else file, text)


def build_verification_error(file: TextFile, difference: str) -> InputError:
    return InputError(
        f"Cannot edit {file.name} without changing other data: {difference}. "
        "Save the table as a new CSV file, and edit that."
    )


@contextmanager
def open_edited_grid(file: TextFile, sheet: HeaderedTable, content: bytes) -> Iterator[RawTable]:
    """Read `content` with the options that `sheet` was read with."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / f"edited{file.extension}"
        path.write_bytes(content)
        yield open_raw_table(TextFile(path, file.encoding), replace(sheet.options, delimiter=sheet.raw_table.delimiter))


def verify_rows(file: TextFile, expected_rows: _Rows, actual_rows: _Rows) -> None:
    """Raise `InputError` unless the non-empty rows have the same texts in the same order."""
    missing_row: tuple[int, list[str]] = (0, [])
    row_pairs = zip_longest(_iter_row_texts(expected_rows), _iter_row_texts(actual_rows), fillvalue=missing_row)
    for (expected_number, expected_texts), (actual_number, actual_texts) in row_pairs:
        if expected_texts == actual_texts:
            continue
        for column_index, (expected, actual) in enumerate(zip_longest(expected_texts, actual_texts, fillvalue="")):
            if expected != actual:
                reference = format_cell_reference(expected_number or actual_number, column_index)
                raise build_verification_error(
                    file, f"cell {reference} would be read as {actual!r:.80} instead of {expected!r:.80}"
                )


def _iter_row_texts(rows: _Rows) -> Iterator[tuple[int, list[str]]]:
    for row_number, cells in rows:
        texts = [format_cell(cell) for cell in cells]
        if any(texts):
            yield row_number, texts
