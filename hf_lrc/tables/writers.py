"""Writes tables as CSV, TSV, JSON, JSON Lines, Parquet or xlsx."""

import csv
import datetime
import io
import itertools
import math
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, TYPE_CHECKING

from hf_lrc.errors import InputError
from hf_lrc.tables.cells import escape_formula, format_cell
from hf_lrc.tables.readers import TABLE_FORMATS
from hf_lrc.tables.text_file import get_extension
from hf_lrc.utils.atomic_write import PathLike, atomic_write, check_output_paths, serialize_json, wrap_write_errors
from hf_lrc.utils.compression import open_bytes

if TYPE_CHECKING:
    import pyarrow
    from xlsxwriter.worksheet import Worksheet

Rows = Iterable[Sequence[object]]
ColumnTypes = Mapping[str, "str | pyarrow.DataType"]

MAX_SHEET_ROWS = 1_048_575
_OUTPUT_EXTENSIONS = [
    extension for extension, table_format in TABLE_FORMATS.items() if table_format != "workbook" or extension == ".xlsx"
]
_PARQUET_BATCH_SIZE = 16_384
# Excel keeps 15 significant digits, so larger numbers are written as text.
_XLSX_NUMBER_LIMIT = 1e15
_DEFAULT_COLUMN_WIDTH = 18
_COLUMN_WIDTHS = {
    **dict.fromkeys(("source", "target", "term", "parent", "suggestion"), 32),
    **dict.fromkeys(("subject_label", "object_label", "example_query"), 32),
    **dict.fromkeys(("path", "subject_path", "object_path", "note", "problem"), 60),
    **dict.fromkeys(("rank", "score", "doubt", "accept"), 10),
}


def check_table_output(
    output: PathLike | None, reads: Iterable[object] = (), rows: int = 0, other_extensions: Sequence[str] = ()
) -> None:
    """Check that a table can be written to `output`, so that a command fails before its slow work starts.

    Args:
        output: A path, `-` for stdout, or None for no output.
        reads: The inputs of the command, which must not be overwritten.
        rows: The number of data rows that will be written.
        other_extensions: The extensions that the caller accepts in addition to those of tables.

    Raises:
        InputError: If the extension is unsupported, the rows do not fit in a sheet, or `check_output_paths` rejects
            `output`.
    """
    if output is not None and str(output) != "-":
        extension = get_extension(output)
        extensions = dict.fromkeys([*_OUTPUT_EXTENSIONS, *other_extensions])
        if extension not in extensions:
            raise InputError(f"Expected an output file ending in one of {', '.join(extensions)}, but got {output}.")
        if extension == ".xlsx" and rows > MAX_SHEET_ROWS:
            raise InputError(
                f"An xlsx sheet is limited to {MAX_SHEET_ROWS:,} rows, but the output has {rows:,}. "
                "Write CSV or Parquet instead."
            )
    check_output_paths(reads=reads, writes=[output])


def write_table(
    output: PathLike,
    names: Sequence[str],
    rows: Rows,
    types: ColumnTypes | None = None,
    delimiter: str | None = None,
) -> None:
    """Stream `rows` to a file, which is replaced atomically, or to stdout.

    Args:
        output: A path whose extension selects the format, or `-` for TSV on stdout.
        names: The column names.
        rows: The data rows. They are iterated over once.
        types: For Parquet, the Arrow type or type name of each column that is not text.
        delimiter: For CSV, the delimiter of the input file, which is the one that the user's spreadsheet program
            expects. By default, or if it is whitespace, a comma.

    Raises:
        InputError: If a row does not fit in an xlsx sheet.
        WriteError: If the output cannot be written.
    """
    if str(output) == "-":
        with wrap_write_errors("standard output"):
            _write_delimited(sys.stdout, names, rows, "\t")
        return
    table_format = TABLE_FORMATS[get_extension(output)]
    with atomic_write(output) as path, open_bytes(path, "wb") as stream:
        if table_format == "workbook":
            _write_xlsx(stream, names, rows)
        elif table_format == "parquet":
            _write_parquet(stream, _deduplicate_names(names), rows, types or {})
        else:
            _write_text_format(stream, table_format, names, rows, delimiter)


def make_unique_name(name: str, existing_names: Iterable[str]) -> str:
    """Return the first of `name`, `name_2`, `name_3`, ... not in `existing_names`, ignoring case and outer spaces."""
    normalized_names = {existing_name.strip().lower() for existing_name in existing_names}
    unique_name = name
    suffix = 1
    while unique_name.strip().lower() in normalized_names:
        suffix += 1
        unique_name = f"{name}_{suffix}"
    return unique_name


def _deduplicate_names(names: Sequence[str]) -> list[str]:
    """Add a suffix to repeated names, because the keys of a JSON or Parquet record must be unique."""
    counts: Counter[str] = Counter()
    unique_names = []
    for name in names:
        counts[name] += 1
        unique_names.append(name if counts[name] == 1 else make_unique_name(f"{name}_{counts[name]}", names))
    return unique_names


def escape_surrogates(text: str) -> str:
    """Escape lone surrogates, which are valid in JSON but not in xlsx or Parquet."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _write_text_format(
    stream: IO[bytes], table_format: str, names: Sequence[str], rows: Rows, delimiter: str | None
) -> None:
    # Excel reads CSV as UTF-8 only if it has a byte-order mark.
    encoding = "utf-8-sig" if table_format == "csv" else "utf-8"
    with io.TextIOWrapper(stream, encoding, errors="backslashreplace", newline="") as file:
        if table_format in ("json", "jsonl"):
            _write_json(file, _deduplicate_names(names), rows, as_array=table_format == "json")
        elif table_format == "tsv":
            _write_delimited(file, names, rows, "\t")
        else:
            _write_delimited(file, names, rows, (delimiter or "").strip() or ",")


def _write_json(file: IO[str], names: list[str], rows: Rows, as_array: bool) -> None:
    records = (serialize_json(dict(zip(names, row, strict=True))) for row in rows)
    if not as_array:
        file.writelines(record + "\n" for record in records)
        return
    file.write("[")
    separator = "\n"
    for record in records:
        file.write(separator + record)
        separator = ",\n"
    file.write("\n]\n")


def _write_delimited(file: IO[str], names: Sequence[str], rows: Rows, delimiter: str) -> None:
    default_writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
    quoting_writer = csv.writer(file, delimiter=delimiter, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for row in itertools.chain([names], rows):
        cells = [escape_formula(format_cell(cell)) for cell in row]
        # The csv module leaves a lone carriage return unquoted, which would split the row.
        writer = quoting_writer if any("\r" in cell for cell in cells) else default_writer
        writer.writerow(cells)


def _write_parquet(stream: IO[bytes], names: list[str], rows: Rows, types: ColumnTypes) -> None:
    import pyarrow
    from pyarrow import parquet

    schema = pyarrow.schema([(name, types.get(name, "string")) for name in names])
    row_iterator = iter(rows)
    with parquet.ParquetWriter(stream, schema) as writer:
        while batch_rows := list(itertools.islice(row_iterator, _PARQUET_BATCH_SIZE)):
            columns = []
            for name, cells in zip(names, zip(*batch_rows, strict=True), strict=True):
                columns.append([_convert_parquet_cell(cell, has_type=name in types) for cell in cells])
            writer.write_batch(pyarrow.record_batch(columns, schema=schema))


def _convert_parquet_cell(cell: object, has_type: bool) -> object:
    if isinstance(cell, str):
        return escape_surrogates(cell)
    if has_type or cell is None:
        return cell
    return escape_surrogates(format_cell(cell))


def _write_xlsx(stream: IO[bytes], names: Sequence[str], rows: Rows) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(stream, {"constant_memory": True, "remove_timezone": True}) as workbook:
        sheet = workbook.add_worksheet()
        _format_columns(sheet, names)
        date_format = workbook.add_format({"num_format": "yyyy-mm-dd"})
        datetime_format = workbook.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        for row_index, row in enumerate(itertools.chain([names], rows)):
            for column_index, cell in enumerate(row):
                if cell in (None, ""):
                    continue
                if isinstance(cell, bool):
                    error_code = sheet.write_boolean(row_index, column_index, cell)
                elif isinstance(cell, int | float) and abs(cell) < _XLSX_NUMBER_LIMIT and math.isfinite(cell):
                    error_code = sheet.write_number(row_index, column_index, cell)
                elif isinstance(cell, datetime.date):
                    cell_format = datetime_format if isinstance(cell, datetime.datetime) else date_format
                    error_code = sheet.write_datetime(row_index, column_index, cell, cell_format)
                else:
                    error_code = _write_text_cell(sheet, row_index, column_index, format_cell(cell))
                if error_code:
                    raise InputError(
                        f"Row {row_index + 1} does not fit in an xlsx sheet, whose cells are limited to 32,767 "
                        "characters. Write CSV instead."
                    )
        sheet.autofilter(0, 0, row_index, len(names) - 1)


def _format_columns(sheet: "Worksheet", names: Sequence[str]) -> None:
    """Freeze the header, set the column widths, and give a review's `accept` column a yes/no drop-down list."""
    sheet.freeze_panes(1, 0)
    for column_index, name in enumerate(names):
        sheet.set_column(column_index, column_index, _COLUMN_WIDTHS.get(name, _DEFAULT_COLUMN_WIDTH))
    if "accept" in names:
        column_index = names.index("accept")
        validation = {"validate": "list", "source": ["yes", "no"]}
        sheet.data_validation(1, column_index, MAX_SHEET_ROWS, column_index, validation)


def _write_text_cell(sheet: "Worksheet", row_index: int, column_index: int, text: str) -> int:
    """Write a string cell, and return XlsxWriter's error code."""
    text = escape_surrogates(text)
    if text.startswith("<r>") and text.endswith("</r>"):  # `write_string` would output this as raw XML
        return sheet.write_rich_string(row_index, column_index, text[0], text[1], text[2:])
    return sheet.write_string(row_index, column_index, text)
