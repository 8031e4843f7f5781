"""Edits Parquet. Unchanged values remain Arrow data, so that no conversion to Python can round them."""

import io
from typing import TYPE_CHECKING

from hf_lrc.errors import InputError
from hf_lrc.tables.cell_editor.edits import CellEdits
from hf_lrc.tables.cell_editor.values import parse_list_items
from hf_lrc.tables.cell_editor.verification import build_verification_error
from hf_lrc.tables.cells import format_cell
from hf_lrc.tables.text_file import TextFile
from hf_lrc.utils.compression import open_bytes

if TYPE_CHECKING:
    from pyarrow import Array, ChunkedArray, DataType, Field, Table
    from pyarrow.parquet import FileMetaData


def edit_parquet(file: TextFile, edits: CellEdits) -> bytes:
    """Return the content of `file` with `edits` applied, and with the same schema, metadata and compression."""
    import pyarrow
    from pyarrow import parquet

    try:
        with open_bytes(file.path) as stream:
            original = parquet.ParquetFile(io.BytesIO(stream.read()))
        table = original.read()
        columns = [_edit_column(table, column_index, edits) for column_index in range(table.num_columns)]
        expected = pyarrow.Table.from_arrays(columns, schema=table.schema)
        content = _write_table(expected, original.metadata)
        actual = parquet.ParquetFile(io.BytesIO(content)).read()
    except pyarrow.ArrowException as error:
        raise InputError(f"Cannot write the edits to {file.name} ({error}). Save it as CSV.") from None
    if not actual.schema.equals(expected.schema):
        raise build_verification_error(file, "its schema would change")
    for name, expected_column, actual_column in zip(table.column_names, columns, actual.columns, strict=True):
        # Arrow's comparison fails for NaN, and for equal values in different dictionaries.
        if not actual_column.equals(expected_column) and (
            repr(actual_column.to_pylist()) != repr(expected_column.to_pylist())
        ):
            raise build_verification_error(file, f"the values of column {name!r} would change")
    return content


def _edit_column(table: "Table", column_index: int, edits: CellEdits) -> "ChunkedArray":
    import pyarrow

    field, row_count = table.schema.field(column_index), table.num_rows
    texts = {number: row[column_index] for number, row in edits.changed_cells.items() if column_index in row}
    for row_number, row in enumerate(edits.appended_rows, start=row_count + 1):
        texts[row_number] = row.get(column_index, "")
    new_values = [_convert_text(text, field, row_number) for row_number, text in texts.items()]
    values = pyarrow.chunked_array(table.column(column_index).chunks + new_values, field.type).combine_chunks()
    new_value_indices = {row_number: index for index, row_number in enumerate(texts, start=row_count)}
    # Slices work for every type, whereas `take` has no kernel for some.
    slices, start = [], 0
    for row_number in sorted(texts.keys() | edits.removed_rows):
        slices.append(values[start : min(row_number - 1, row_count)])
        if row_number in texts:
            slices.append(values.slice(new_value_indices[row_number], 1))
        start = min(row_number, row_count)
    return pyarrow.chunked_array([*slices, values[start:row_count]], field.type)


def _convert_text(text: str, field: "Field", row_number: int) -> "Array":
    """Return an array of one value of the type of `field`."""
    import pyarrow
    from pyarrow import types

    is_list = types.is_list(field.type) or types.is_large_list(field.type) or types.is_fixed_size_list(field.type)
    try:
        if not text and field.nullable:
            return pyarrow.nulls(1, field.type)
        if is_list:
            items = _cast_texts([format_cell(item) for item in parse_list_items(text)], field.type.value_type)
            return pyarrow.array([items.to_pylist()], field.type)
        return _cast_texts([text], field.type)
    except (pyarrow.ArrowException, ValueError):
        constraint = "" if field.nullable else " not null"
        raise InputError(
            f"Row {row_number}: the Parquet column {field.name!r} has the type {field.type}{constraint}, which cannot "
            f"hold {text!r:.80}. Change the column's type to string, or save the table as CSV."
        ) from None


def _cast_texts(texts: list[str], data_type: "DataType") -> "Array":
    """Cast `texts` to `data_type`. Raise `ValueError` if a number would read back differently, as 007 would."""
    import pyarrow
    from pyarrow import types

    if types.is_dictionary(data_type):
        return pyarrow.array(_cast_texts(texts, data_type.value_type).to_pylist(), data_type)
    if not types.is_integer(data_type) and not types.is_floating(data_type):
        return pyarrow.array(texts, pyarrow.string()).cast(data_type)
    texts = [text.removesuffix(".0") for text in texts]
    values = pyarrow.array(texts, pyarrow.string()).cast(data_type)
    if texts not in ([format_cell(value) for value in values.to_pylist()], values.cast(pyarrow.string()).to_pylist()):
        raise ValueError(f"{texts} cannot be stored exactly as {data_type}")
    return values


def _write_table(table: "Table", metadata: "FileMetaData") -> bytes:
    """Serialize `table` with the storage options that `metadata` records."""
    from pyarrow import parquet

    columns = [metadata.schema.column(index) for index in range(metadata.num_columns)]
    row_groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    codec = row_groups[0].column(0).compression if row_groups else "SNAPPY"
    stream = io.BytesIO()
    with parquet.ParquetWriter(
        stream,
        table.schema,
        compression={"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4"}.get(codec, codec),
        use_deprecated_int96_timestamps=any(column.physical_type == "INT96" for column in columns),
        use_compliant_nested_type=not any(".list.item" in column.path for column in columns),
        store_decimal_as_integer=any(
            column.logical_type.type == "DECIMAL" and column.physical_type.startswith("INT") for column in columns
        ),
    ) as writer:
        writer.write_table(table, row_groups[0].num_rows or None if len(row_groups) > 1 else None)
        excluded_keys = {b"ARROW:schema", *(table.schema.metadata or {})}
        footer_metadata = {key: value for key, value in (metadata.metadata or {}).items() if key not in excluded_keys}
        if footer_metadata:
            writer.add_key_value_metadata(footer_metadata)
    return stream.getvalue()
