"""Changes the named cells of a table and preserves everything else, with one module per container format."""

from typing import Any

from hf_lrc.tables.cell_editor.delimited import edit_delimited
from hf_lrc.tables.cell_editor.edits import CellEdits, apply_edits, normalize_edits
from hf_lrc.tables.cell_editor.json_records import edit_json
from hf_lrc.tables.cell_editor.parquet import edit_parquet
from hf_lrc.tables.cell_editor.values import ValueConverter
from hf_lrc.tables.cell_editor.xlsx import edit_xlsx
from hf_lrc.tables.header_detection import HeaderedTable
from hf_lrc.tables.readers import TABLE_FORMATS
from hf_lrc.tables.text_file import TextFile
from hf_lrc.utils.compression import open_bytes

__all__ = ["CellEdits", "edit_cells", "list_edited_rows"]


def edit_cells(file: TextFile, sheet: HeaderedTable, edits: CellEdits) -> bytes:
    """Return the uncompressed content of `file` with `edits` applied. Nothing is written to `file`.

    Args:
        file: A delimited text, JSON, JSON Lines, Parquet, xlsx or xlsm file.
        sheet: The table that was read from `file`.
        edits: The cells to change, and the rows to remove and append.

    Raises:
        InputError: If the format cannot represent `edits`, or if the result does not read back as expected.
    """
    edits = normalize_edits(sheet, edits)
    if edits == CellEdits():
        with open_bytes(file.path) as stream:
            return stream.read()
    if sheet.raw_table.delimiter:
        return edit_delimited(file, sheet, edits)
    if TABLE_FORMATS.get(file.extension) == "workbook":
        return edit_xlsx(file, sheet, edits)
    if TABLE_FORMATS.get(file.extension) == "parquet":
        return edit_parquet(file, edits)
    return edit_json(file, sheet, edits)


def list_edited_rows(sheet: HeaderedTable, edits: CellEdits) -> list[list[Any]]:
    """Return all rows of `sheet.raw_table` with `edits` applied. A new value has the type of its column."""
    edits = normalize_edits(sheet, edits)
    return [cells for _, cells in apply_edits(sheet, edits, ValueConverter(sheet).convert_text)]
