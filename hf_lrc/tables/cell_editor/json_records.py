"""Edits JSON arrays and JSON Lines, replacing only the characters of the changed values."""

import json
import re
from collections import Counter
from collections.abc import Sequence

from hf_lrc.tables.cell_editor.edits import CellEdits, apply_edits, get_cell
from hf_lrc.tables.cell_editor.values import ValueConverter
from hf_lrc.tables.cell_editor.verification import encode_text, open_edited_grid, verify_rows
from hf_lrc.tables.cells import RawJsonNumber, format_cell
from hf_lrc.tables.header_detection import HeaderedTable
from hf_lrc.tables.text_file import TextFile
from hf_lrc.utils.json_spans import JsonNode, get_entry_separator, parse_json_spans, splice_entries
from hf_lrc.utils.splicing import Splice, apply_splices

_COLON = re.compile(r"\s*:\s*\Z")


def edit_json(file: TextFile, sheet: HeaderedTable, edits: CellEdits) -> bytes:
    """Return the content of `file` with `edits` applied. A record is an object, or an array in an array of arrays."""
    converter = ValueConverter(sheet)
    if file.read_head().lstrip().startswith("["):
        text = _edit_array(file, sheet, edits, converter)
    else:
        text = _edit_lines(file, sheet, edits, converter)
    content = encode_text(file, text)

    with open_edited_grid(file, sheet, content) as raw_table:
        actual_rows = list(raw_table.iter_rows())
    if sheet.raw_table.column_names:  # the order of columns is that of each key's first use, which an edit can change
        records = (
            (number, dict(zip(raw_table.column_names or [], cells, strict=True))) for number, cells in actual_rows
        )
        actual_rows = [(number, [record.get(name) for name in sheet.column_names]) for number, record in records]
    expected_rows = apply_edits(sheet, edits, converter.convert_text)
    verify_rows(file, _clear_empty_lists(expected_rows), _clear_empty_lists(actual_rows))
    return content


def _clear_empty_lists(rows: list[tuple[int, list[object]]]) -> list[tuple[int, list[object]]]:
    """Replace `[]` with None, since a new record has either one for a cell with no value."""
    return [(row_number, [None if cell == [] else cell for cell in cells]) for row_number, cells in rows]


def _edit_array(file: TextFile, sheet: HeaderedTable, edits: CellEdits, converter: ValueConverter) -> str:
    text = file.read()
    root = parse_json_spans(text)
    editor = _RecordEditor(file, sheet, converter, [text[node.start : node.end] for node in root.children])
    splices = []
    for row_number, texts in edits.changed_cells.items():
        node = root.children[row_number - 1]
        splices.append(Splice(node.start, node.end, editor.edit_record(text[node.start : node.end], row_number, texts)))
    removed_indices = {row_number - 1 for row_number in edits.removed_rows}
    new_records = [editor.format_record(texts) for texts in edits.appended_rows]
    return apply_splices(text, splices + splice_entries(text, root, removed_indices, new_records))


def _edit_lines(file: TextFile, sheet: HeaderedTable, edits: CellEdits, converter: ValueConverter) -> str:
    lines = list(file.iter_lines())
    editor = _RecordEditor(file, sheet, converter, [line.strip() for line in lines if line.strip()])
    last_index = max(index for index, line in enumerate(lines) if line.strip())
    last_terminator, first_terminator = (line[len(line.rstrip("\r\n")) :] for line in (lines[last_index], lines[0]))
    terminator = last_terminator or first_terminator or "\n"
    for row_number, texts in edits.changed_cells.items():
        lines[row_number - 1] = editor.edit_record(lines[row_number - 1], row_number, texts)
    for row_number in edits.removed_rows:
        lines[row_number - 1] = ""
    if edits.appended_rows:
        if lines[last_index] and not last_terminator:
            lines[last_index] += terminator
        lines[last_index] += terminator.join(map(editor.format_record, edits.appended_rows)) + last_terminator
    return "".join(lines)


def _join_entries(entries: Sequence[str], source: str, template: JsonNode, default_separator: str = ", ") -> str:
    """Return an array or an object of `entries`, with the whitespace of `template`, a node of `source`."""
    if not entries or not template.children:
        return source[template.start] + default_separator.join(entries) + source[template.end - 1]
    opening = source[template.start : template.children[0].entry_start]
    closing = source[template.children[-1].end : template.end]
    has_separator = len(template.children) > 1 or "\n" in opening
    separator = get_entry_separator(source, template) if has_separator else default_separator
    return opening + separator.join(entries) + closing


def _get_colon(source: str, record: JsonNode) -> str:
    """Return the colon of the first member of `record`, with the whitespace around it."""
    for member in record.children[:1]:
        if match := _COLON.search(source, member.entry_start, member.start):
            return match[0]
    return ": "


class _RecordEditor:
    """Serializes values and records in the style of `record_sources`, the existing records."""

    def __init__(
        self, file: TextFile, sheet: HeaderedTable, converter: ValueConverter, record_sources: list[str]
    ) -> None:
        self._names, self._width, self._encoding = sheet.column_names, sheet.column_count, file.encoding
        self._converter = converter
        self._rows = dict(sheet.iter_rows())
        self._is_ascii_escaped = all(map(str.isascii, record_sources)) and any(
            re.search(r"\\u(?!00[0-7])", source) for source in record_sources
        )
        records = [(source, parse_json_spans(source)) for source in record_sources]
        self._template_source, self._template = next(
            (record for record in reversed(records) if record[1].children), records[-1]
        )
        self._separator = ", " if _get_colon(self._template_source, self._template).endswith(" ") else ","
        self._key_counts: Counter[str | None] = Counter()
        self._list_templates: dict[str | int, tuple[str, JsonNode]] = {}
        for source, record in records:
            self._key_counts.update({child.key for child in record.children})
            for index, child in enumerate(record.children):
                if child.kind == "array" and child.children:
                    self._list_templates[index if child.key is None else child.key] = source, child
        self._record_count = len(records)
        self._column_indices = {name: index for index, name in enumerate(self._names)}

    def edit_record(self, source: str, row_number: int, texts: dict[int, str]) -> str:
        """Return `source`, the record at `row_number`, with the value at each column index of `texts` replaced."""
        record = parse_json_spans(source)
        is_object = record.kind == "object"
        splices, new_entries = [], []
        for column_index, text in sorted(texts.items()):
            old_value = get_cell(self._rows[row_number], column_index)
            value = self._converter.convert_text(text, column_index, old_value)
            node = (
                record.get_member(self._names[column_index]) if is_object else get_cell(record.children, column_index)
            )
            if node:
                splices.append(Splice(node.start, node.end, self._serialize_cell(value, column_index, source, node)))
            elif is_object:
                new_entries.append(self._serialize_member(value, column_index, _get_colon(source, record)))
            else:
                new_entries += ["null"] * (column_index - len(record.children) - len(new_entries))
                new_entries.append(self._serialize_cell(value, column_index))
        return apply_splices(source, splices + splice_entries(source, record, appended=new_entries))

    def format_record(self, texts: dict[int, str]) -> str:
        """Return a new record in the layout of the last one. An empty cell is omitted if other records omit its key."""
        column_indices = list(range(max(self._width, max(texts, default=-1) + 1)))
        values = [self._converter.convert_text(texts.get(index, ""), index) for index in column_indices]
        if self._template.kind == "array":
            entries = [self._serialize_cell(values[index], index) for index in column_indices]
        else:
            template_indices = [self._column_indices[member.key or ""] for member in self._template.children]
            colon = _get_colon(self._template_source, self._template)
            entries = [
                self._serialize_member(values[index], index, colon)
                for index in dict.fromkeys(template_indices + column_indices)
                if texts.get(index) or self._key_counts[self._names[index]] == self._record_count
            ]
        return _join_entries(entries, self._template_source, self._template, self._separator)

    def _serialize_member(self, value: object, column_index: int, colon: str) -> str:
        return self._serialize_value(self._names[column_index]) + colon + self._serialize_cell(value, column_index)

    def _serialize_cell(self, value: object, column_index: int, source: str = "", old: JsonNode | None = None) -> str:
        """Serialize `value`. A list retains the whitespace and the unchanged items of `old`, a node of `source`."""
        if not isinstance(value, list):
            return self._serialize_value(value)
        old_items = old.children if old and old.kind == "array" else []
        item_sources = {
            (item.kind == "string", item.text): source[item.start : item.end] for item in old_items if item.text
        }
        entries = [
            item_sources.get((isinstance(item, str), format_cell(item))) or self._serialize_value(item)
            for item in value
        ]
        if old and old_items:
            return _join_entries(entries, source, old, self._separator)
        key = self._names[column_index] if self._template.kind == "object" else column_index
        if key in self._list_templates:
            return _join_entries(entries, *self._list_templates[key], self._separator)
        return f"[{self._separator.join(entries)}]"

    def _serialize_value(self, value: object) -> str:
        if isinstance(value, RawJsonNumber):
            return value.source_text
        serialized = json.dumps(value, ensure_ascii=self._is_ascii_escaped)
        try:
            serialized.encode(self._encoding)
        except UnicodeEncodeError:
            return json.dumps(value)
        return serialized
