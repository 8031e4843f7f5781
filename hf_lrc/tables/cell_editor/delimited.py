"""Edits CSV and TSV, replacing only the characters of the changed fields."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from hf_lrc.errors import InputError
from hf_lrc.tables.cell_editor.edits import CellEdits, apply_edits, get_cell
from hf_lrc.tables.cell_editor.values import INTEGER, NUMBER, uses_float_notation
from hf_lrc.tables.cell_editor.verification import encode_text, open_edited_grid, verify_rows
from hf_lrc.tables.cells import escape_formula, format_cell
from hf_lrc.tables.header_detection import HeaderedTable
from hf_lrc.tables.text_file import TextFile

_SPACES = re.compile(" *")


class _Field(NamedTuple):
    """A field's characters in the file, and the value that the reader returns for them."""

    source: str
    value: str
    is_quoted: bool = False


class _Record(NamedTuple):
    fields: list[_Field]
    terminator: str


def edit_delimited(file: TextFile, sheet: HeaderedTable, edits: CellEdits) -> bytes:
    """Return the content of `file` with `edits` applied. New rows follow the last non-empty row."""
    delimiter = sheet.raw_table.delimiter or ","
    lines, rows = list(file.iter_lines()), dict(sheet.raw_table.iter_rows())
    # A quoted field may contain line breaks, so a record extends to the start of the next one.
    records = {
        row_number: _parse_record("".join(lines[row_number - 1 : next_number - 1]), rows[row_number], delimiter)
        for row_number, next_number in zip(rows, [*list(rows)[1:], len(lines) + 1], strict=True)
    }
    data_records = {row_number: records[row_number] for row_number, _ in sheet.iter_rows()}
    style = _FieldStyle(delimiter, records.get(sheet.header_row_number), list(data_records.values()))
    last_row_number = max(data_records, default=sheet.header_row_number)
    default_terminator = records[last_row_number].terminator or lines[0][len(lines[0].rstrip("\r\n")) :] or "\n"

    pieces = lines[: min(rows) - 1]
    for row_number, record in records.items():
        if row_number not in edits.removed_rows:
            texts = edits.changed_cells.get(row_number, {})
            pieces.append(style.format_record(record.fields, texts) + record.terminator)
        if row_number == last_row_number and edits.appended_rows:
            if pieces and not pieces[-1].endswith(("\r", "\n")):
                pieces.append(default_terminator)
            empty_row = dict.fromkeys(range(sheet.column_count), "")
            new_lines = [style.format_record([], empty_row | texts) for texts in edits.appended_rows]
            pieces.append(default_terminator.join(new_lines) + record.terminator)
    content = encode_text(file, "".join(pieces))

    expected_rows = apply_edits(sheet, edits, lambda text, column_index, _: style.format_value(text, column_index))
    with open_edited_grid(file, sheet, content) as raw_table:
        verify_rows(file, _strip_padding(expected_rows), _strip_padding(raw_table.iter_rows()))
    return content


def _strip_padding(rows: Iterable[tuple[int, Sequence[object]]]) -> Iterator[tuple[int, list[str]]]:
    for row_number, cells in rows:
        yield row_number, [format_cell(cell).lstrip() for cell in cells]


def _quote_value(value: str) -> str:
    return '"' + value.replace('"', '""') + '"'


def _parse_record(source: str, values: list[str], delimiter: str) -> _Record:
    """Split `source` into the fields that the reader parsed as `values`, whichever dialect it used."""
    text = source.rstrip("\r\n")
    fields, offset = [], 0
    for value in values:
        padding = _SPACES.match(text, offset)
        value_start = padding.end() if padding else offset
        is_quoted = text.startswith('"', value_start) and text.startswith(_quote_value(value), value_start)
        if is_quoted:
            end = value_start + len(_quote_value(value))
        elif (end := text.find(delimiter, offset)) < 0:
            end = len(text)
        fields.append(_Field(text[offset:end], value, is_quoted))
        offset = end + 1
    if offset <= len(text):  # the reader drops code fences, and trailing empty fields of wide rows
        fields += [_Field(remainder, "") for remainder in text[offset:].split(delimiter)]
    return _Record(fields, source[len(text) :])


def _classify_value(value: str) -> str:
    if not value:
        return "empty"
    return "number" if NUMBER.fullmatch(value) else "text"


class _FieldStyle:
    """The quoting, padding and number notation of a file's columns."""

    def __init__(self, delimiter: str, header: _Record | None, records: list[_Record]) -> None:
        self._delimiter = delimiter
        header_fields = header.fields if header else []
        fields = header_fields + [field for record in records for field in record.fields]
        self._has_quoting = any(field.is_quoted for field in fields)
        # The reader disables quoting for a TSV file with an unbalanced quote character.
        self._is_quoting_disabled = any(field.source.startswith('"') and not field.is_quoted for field in fields)
        self._allows_padded_quotes = any(field.is_quoted and field.source.startswith(" ") for field in fields)
        quote_character = '"' if delimiter != "\t" or self._has_quoting else ""
        self._special_character = re.compile(f'^ *"|[{quote_character}\r\n{re.escape(delimiter)}]')
        self._quotes_all = all(field.is_quoted for field in fields) and not all(
            self._special_character.search(field.value) for field in fields
        )

        columns: dict[int, list[_Field]] = {}
        for record in records:
            for column_index, field in enumerate(record.fields):
                columns.setdefault(column_index, []).append(field)
        # Quoted minus unquoted fields, by value class and column index. The index None stands for all columns.
        self._quote_balance: Counter[tuple[str, int | None]] = Counter()
        self._paddings: dict[int, str] = {}
        self._float_columns: set[int] = set()
        for column_index, column in columns.items():
            for field in column:
                if not self._special_character.search(field.value):
                    value_class, vote = _classify_value(field.value), 1 if field.is_quoted else -1
                    self._quote_balance[value_class, column_index] += vote
                    self._quote_balance[value_class, None] += vote
            sources = [field.source for field in column + header_fields[column_index : column_index + 1] if field.value]
            if column_index:
                widths = (len(source) - len(source.lstrip(" ")) for source in sources)
                self._paddings[column_index] = " " * min(widths, default=0)
            if uses_float_notation(field.value.strip() for field in column):
                self._float_columns.add(column_index)

    def format_value(self, text: str, column_index: int) -> str:
        """Return the value that the reader will return for `text`."""
        return f"{text}.0" if column_index in self._float_columns and INTEGER.fullmatch(text) else escape_formula(text)

    def format_record(self, fields: list[_Field], texts: dict[int, str]) -> str:
        """Return the source of `fields`, with the field at each column index of `texts` replaced."""
        sources = [field.source for field in fields]
        for column_index in range(len(fields), max(texts, default=-1) + 1):
            sources.append(self._format_field("", column_index, None))
        for column_index, text in texts.items():
            sources[column_index] = self._format_field(text, column_index, get_cell(fields, column_index))
        return self._delimiter.join(sources)

    def _format_field(self, text: str, column_index: int, old_field: _Field | None) -> str:
        value = self.format_value(text, column_index)
        padding = self._paddings.get(column_index, "")
        if self._is_quoting_disabled:
            if re.search("[\t\r\n]", value):
                raise InputError(
                    f"A TSV file without quoting cannot hold the tab or line break in {text!r:.80}. "
                    "Remove it, or save the table as CSV."
                )
        elif self._needs_quotes(value, column_index, old_field):
            return (padding if self._allows_padded_quotes else "") + _quote_value(value)
        return padding + value

    def _needs_quotes(self, value: str, column_index: int, old_field: _Field | None) -> bool:
        if self._quotes_all or self._special_character.search(value):
            return True
        value_class = _classify_value(value)
        if (
            old_field
            and _classify_value(old_field.value) == value_class
            and not self._special_character.search(old_field.value)
        ):
            return old_field.is_quoted
        return (self._quote_balance[value_class, column_index] or self._quote_balance[value_class, None]) > 0
