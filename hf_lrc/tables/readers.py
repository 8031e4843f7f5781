"""Opens a file of any table format, or in-memory data, as a `RawTable`."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from hf_lrc.errors import InputError
from hf_lrc.tables.cells import RawJsonNumber
from hf_lrc.tables.delimited import read_delimited
from hf_lrc.tables.raw_table import MAX_COLUMNS, NumberedRow, RawTable, ReadOptions
from hf_lrc.tables.text_file import TextFile, starts_with_json_record
from hf_lrc.tables.workbooks import read_workbook
from hf_lrc.utils.compression import open_bytes
from hf_lrc.utils.option_names import format_option

if TYPE_CHECKING:
    from datasets import Dataset
    from pyarrow.parquet import ParquetFile

# The format of each file extension.
TABLE_FORMATS = {
    ".csv": "csv",
    **dict.fromkeys((".tsv", ".txt", ".tab"), "tsv"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    ".json": "json",
    ".parquet": "parquet",
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "workbook"),
}
_JSON_PROBE_LENGTH = 200
_PARQUET_BATCH_SIZE = 8192
_NumberedRecord = tuple[int, Mapping[str, object]]


def open_raw_table(source: object, options: ReadOptions) -> RawTable:
    """Open `source` with the reader for its format.

    Args:
        source: A path, `-` for standard input, a `TextFile`, a data frame, a `Dataset`, a dict of columns, or a list
            of dicts or of rows.
        options: The reading options.

    Returns:
        The table, before header detection.

    Raises:
        InputError: If `source` has an unsupported type or extension, or cannot be parsed.
    """
    if isinstance(source, str | os.PathLike):
        source = TextFile(source, options.encoding)
    if not isinstance(source, TextFile):
        return _read_in_memory_table(source)
    table_format = _detect_table_format(source)
    if table_format is None and not options.delimiter:
        raise InputError(
            f"Expected a file with one of the extensions {', '.join(TABLE_FORMATS)}, but got {source.name}. "
            f"If it is delimited text, specify {format_option('--delimiter')}."
        )
    if table_format == "workbook":
        return read_workbook(source, options.sheet)
    if table_format == "parquet":
        return _read_parquet(source)
    if table_format in ("json", "jsonl"):
        return _read_json(source)
    return read_delimited(source, options)


def parse_json(text: str) -> Any:
    """Parse `text` with floats as `RawJsonNumber`. Return None if it is not valid JSON."""
    try:
        return json.loads(text, parse_float=RawJsonNumber)
    except (ValueError, RecursionError):
        return None


def _detect_table_format(file: TextFile) -> str | None:
    if file.extension:
        return TABLE_FORMATS.get(file.extension)
    prefix = file.read_head()[:_JSON_PROBE_LENGTH]
    prefix_without_whitespace = "".join(prefix.split())
    return "json" if starts_with_json_record(prefix_without_whitespace) else "csv"


def _read_json(file: TextFile) -> RawTable:
    """Read an array of arrays, an array of objects, or one object per line."""
    array = parse_json(file.read()) if file.read_head().lstrip().startswith("[") else None
    if array is None:
        return _read_records(partial(_iter_json_lines, file))
    if array and all(isinstance(row, list) for row in array):
        return RawTable(lambda: enumerate(array, start=1))
    return _read_records(partial(_iter_json_array, array))


def _iter_json_lines(file: TextFile) -> Iterator[_NumberedRecord]:
    for line_number, line in enumerate(file.iter_lines(), start=1):
        if not line.strip():
            continue
        record = parse_json(line)
        if not isinstance(record, dict):
            raise _build_record_error(line_number, line)
        yield line_number, record


def _iter_json_array(array: list[object]) -> Iterator[_NumberedRecord]:
    for row_number, record in enumerate(array, start=1):
        if not isinstance(record, dict):
            raise _build_record_error(row_number, str(record))
        yield row_number, record


def _build_record_error(row_number: int, text: str) -> InputError:
    return InputError(
        f'Row {row_number}: expected a JSON object such as {{"source": "dog", "target": "animal"}}, one per line or '
        f"in a single array, but got {text.strip()!r:.80}."
    )


def _read_records(iter_records: Callable[[], Iterator[_NumberedRecord]]) -> RawTable:
    """Return a table whose columns are the keys of all records, in order of first occurrence."""
    merged_record: dict[str, object] = {}
    for row_number, record in iter_records():
        merged_record.update(record)
        if len(merged_record) > MAX_COLUMNS:
            raise InputError(
                f"Rows 1 to {row_number} have more than {MAX_COLUMNS:,} distinct keys. Use the same keys in every row."
            )

    def iter_rows() -> Iterator[NumberedRow]:
        for row_number, record in iter_records():
            yield row_number, [record.get(name) for name in merged_record]

    return RawTable(iter_rows, list(merged_record))


@contextmanager
def _open_parquet(file: TextFile) -> Iterator["ParquetFile"]:
    import pyarrow
    from pyarrow import parquet

    try:
        with open_bytes(file.path) as stream:
            yield parquet.ParquetFile(stream, pre_buffer=False)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"Expected Parquet, but {file.name} is not ({error}). Save it again.") from None


def _iter_parquet_rows(file: TextFile) -> Iterator[list[object]]:
    with _open_parquet(file) as parquet_file:
        for batch in parquet_file.iter_batches(_PARQUET_BATCH_SIZE):
            columns = [column.to_pylist() for column in batch.columns]
            yield from map(list, zip(*columns, strict=True))


def _read_parquet(file: TextFile) -> RawTable:
    with _open_parquet(file) as parquet_file:
        schema = parquet_file.schema_arrow
    return RawTable(lambda: enumerate(_iter_parquet_rows(file), start=1), schema.names, schema)


def _read_in_memory_table(data: Any) -> RawTable:
    """Read `data` by duck typing, so that neither pandas nor datasets is imported."""
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        # pandas stores a missing value as NaN, which must not become the term "nan".
        frame = data.astype(object).where(data.notna(), None)
        rows = frame.to_numpy().tolist()
        names = list(data.columns)
    elif hasattr(data, "features") and hasattr(data, "to_dict"):
        return _read_in_memory_table(_convert_dataset_to_columns(data))
    elif isinstance(data, Mapping):
        if len(lengths := {len(column) for column in data.values()}) > 1:
            raise InputError(
                f"Expected columns of equal length, but got the lengths {sorted(lengths)}. Pad them with None."
            )
        rows = [list(row) for row in zip(*data.values(), strict=True)]
        names = list(data)
    elif isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        return _read_records(lambda: enumerate(data, start=1))
    elif isinstance(data, list | tuple) and all(isinstance(row, list | tuple) for row in data):
        rows = [list(row) for row in data]
        names = []
    else:
        raise InputError(f"Expected a file, a data frame, a Dataset or a list of rows, but got {data!r:.80}.")
    # The default column labels 0, 1, 2, ... mean that there are neither column names nor a header row.
    if names == list(range(len(names))):
        names = []
    return RawTable(lambda: enumerate(rows, start=1), [str(name) for name in names])


def _convert_dataset_to_columns(dataset: "Dataset") -> dict[str, list[object]]:
    """Return the columns of `dataset`, with `ClassLabel` ids replaced by their names."""
    columns = dataset.to_dict()
    for name, feature in dataset.features.items():
        if hasattr(feature, "int2str"):
            columns[name] = [
                None if label_id is None or label_id < 0 else feature.int2str(label_id) for label_id in columns[name]
            ]
    return columns
