"""Tests of `edit_cells` for delimited text, JSON and Parquet, and of `list_edited_rows`."""

import csv
import decimal
import gzip
import io
import json

import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from hf_lrc.errors import InputError
from hf_lrc.tables.cell_editor import CellEdits, edit_cells, list_edited_rows
from hf_lrc.tables.cells import escape_formula
from hf_lrc.tables.header_detection import HeaderedTable
from hf_lrc.tables.raw_table import ReadOptions
from hf_lrc.tables.text_file import TextFile

NAMES = ["id", "parent", "name"]
TEXTS = st.text("ab é,;\t\n\"'=\\", max_size=5).map(lambda text: f"{text}x")
ROWS = st.lists(st.lists(TEXTS, min_size=3, max_size=3), min_size=1, max_size=5)


def run_edit(path, content, edits, **options):
    path.write_bytes(content)
    file = TextFile(path, options.get("encoding"))
    return edit_cells(file, HeaderedTable(file, ReadOptions(header=True, **options)), edits)


def draw_edits(data, row_numbers):
    numbers, texts = st.sampled_from(row_numbers), st.dictionaries(st.integers(0, 2), TEXTS, min_size=1)
    return CellEdits(
        data.draw(st.dictionaries(numbers, texts)),
        data.draw(st.sets(numbers, max_size=len(row_numbers) - 1)),
        data.draw(st.lists(texts, max_size=2)),
    )


def compute_expected_rows(rows_by_number, edits, empty_value, convert_text=str):
    rows = [(row, edits.changed_cells.get(number, {})) for number, row in rows_by_number.items()]
    rows = [row for number, row in zip(rows_by_number, rows, strict=True) if number not in edits.removed_rows]
    rows += [([empty_value] * 3, texts) for texts in edits.appended_rows]
    return [
        [convert_text(texts[index]) if index in texts else cell for index, cell in enumerate(row)]
        for row, texts in rows
    ]


@pytest.mark.parametrize(
    ("original", "edits", "expected"),
    [
        (
            "id,p\r\n\r\n1,a\n2,b\r\n\r\n,\r\n",
            CellEdits({3: {1: "c"}}, {4}, [{0: "3"}]),
            "id,p\r\n\r\n1,c\n3,\r\n\r\n,\r\n",
        ),
        ("id,p\n1,a", CellEdits(appended_rows=[{0: "2"}, {0: "3"}]), "id,p\n1,a\n2,\n3,"),
        ("id,p\n", CellEdits(appended_rows=[{0: "2"}]), "id,p\n2,\n"),
        ("id,p\n1,\n2,1.0\n", CellEdits({2: {1: "2"}}, set(), [{0: "3", 1: "1"}]), "id,p\n1,2.0\n2,1.0\n3,1.0\n"),
        ("id,p\n1.0,1.0\n2,1.1\n", CellEdits({2: {1: "2"}}), "id,p\n1.0,2\n2,1.1\n"),
        ('"id","p"\n1,"007"\n', CellEdits(appended_rows=[{0: "2", 1: "008"}]), '"id","p"\n1,"007"\n2,"008"\n'),
        ('"id","p"\n"1","a"\n', CellEdits(appended_rows=[{0: "2"}]), '"id","p"\n"1","a"\n"2",""\n'),
        ('id,p\n"1","a,b"\n', CellEdits({2: {1: "c"}}), 'id,p\n"1",c\n'),
        ('id, p\n1, "a,b"\n2, c\n', CellEdits({3: {1: "d,e"}}), 'id, p\n1, "a,b"\n2, "d,e"\n'),
        ("id,p\n1, a \n", CellEdits({2: {1: "a"}}), "id,p\n1,a\n"),
        ('id,p,q\n1,"a\n\nb"\n', CellEdits({2: {2: "=1+1"}}), 'id,p,q\n1,"a\n\nb",\'=1+1\n'),
        ("sep=;\nid;p\n1;a\n", CellEdits({3: {1: "b,c"}}), "sep=;\nid;p\n1;b,c\n"),
        ("```\nid,p\n1,a\n```\n", CellEdits(appended_rows=[{0: "2"}]), "```\nid,p\n1,a\n2,\n```\n"),
        ('id\tp\n"1\t"a"\n2\tb\n', CellEdits({3: {1: '"c" d'}}), 'id\tp\n"1\t"a"\n2\t"c" d\n'),
        ("id,p\n1,a\n \n", CellEdits(appended_rows=[{0: "2"}]), "id,p\n1,a\n2,\n \n"),
    ],
)
def test_edit_cells_follows_delimited_conventions(tmp_path, original, edits, expected):
    assert run_edit(tmp_path / "a.csv", original.encode(), edits).decode() == expected


@pytest.mark.parametrize(
    ("mark", "codec", "option"),
    [
        ("\ufeff", "utf-8", None),
        ("\ufeff", "utf-16-be", "utf-16"),
        ("", "utf-8", "utf-8-sig"),
        ("", "cp1252", "cp1252"),
    ],
)
def test_edit_cells_preserves_encoding_of_compressed_file(tmp_path, mark, codec, option):
    content = gzip.compress(f"{mark}id,p\né,a\n".encode(codec))
    actual = run_edit(tmp_path / "a.csv.gz", content, CellEdits({2: {1: "ü"}}), encoding=option)
    assert actual == f"{mark}id,p\né,ü\n".encode(codec)


def test_edit_cells_rejects_edit_that_changes_how_other_cells_are_read(tmp_path):
    # Without the unbalanced quote character in row 3, the reader would unquote B2.
    with pytest.raises(InputError, match="cell B2"):
        run_edit(tmp_path / "a.tsv", b'id\tp\n1\t"a"\n2\t"b\n', CellEdits(removed_rows={3}))


def test_edit_cells_rejects_unknown_row(tmp_path):
    with pytest.raises(InputError, match="row 1"):
        run_edit(tmp_path / "a.csv", b"id,p\n1,a\n", CellEdits({1: {0: "b"}}))


@given(ROWS, st.sampled_from(",;\t"), st.sampled_from(["\n", "\r\n"]), st.data())
def test_edit_cells_preserves_other_delimited_records(tmp_path_factory, rows, delimiter, terminator, data):
    text, sources, rows_by_number = delimiter.join(NAMES) + terminator, {}, {}
    for row in rows:
        stream, quoting = io.StringIO(), data.draw(st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]))
        row = [cell.replace(" ", "_") for cell in row]
        csv.writer(stream, delimiter=delimiter, lineterminator=terminator, quoting=quoting).writerow(row)
        row_number = text.count("\n") + 1
        sources[row_number], rows_by_number[row_number] = stream.getvalue(), row
        text += stream.getvalue() + terminator * data.draw(st.integers(0, 1))
    edits = draw_edits(data, list(sources))
    actual = run_edit(tmp_path_factory.getbasetemp() / "a.csv", text.encode(), edits, delimiter=delimiter).decode()
    actual_rows = list(filter(None, csv.reader(io.StringIO(actual, newline=""), delimiter=delimiter)))
    assert actual_rows == [NAMES, *compute_expected_rows(rows_by_number, edits, "", escape_formula)]
    for row_number in sources.keys() - edits.changed_cells.keys() - edits.removed_rows:
        assert sources[row_number] in actual


def test_edit_cells_preserves_json_spelling(tmp_path):
    original = r"""[
  {"id": 1, "parent_id": null, "name": "Tools", "price": 1.10, "big": 1e400, "x": 12345678901234567890.5},
  {"id": 2, "parent_id": 1, "name": "H\u00e4mmer"},
  {"id": 3, "parent_id": 1, "name": "Mallets"}
]
"""
    edits = CellEdits({3: {1: "2"}}, set(), [{0: "4", 1: "1", 2: "Sägen"}])
    new_records = '2, "name": "Mallets"},\n  {"id": 4, "parent_id": 1, "name": "S\\u00e4gen"}'
    expected = original.replace('1, "name": "Mallets"}', new_records)
    assert run_edit(tmp_path / "rows.json", original.encode(), edits).decode() == expected


@pytest.mark.parametrize(
    ("original", "edits", "expected"),
    [
        ('{"a":1,"b":[1, 2]}', CellEdits({1: {1: "2|3"}}, set(), [{0: "2"}]), '{"a":1,"b":[2, 3]}\n{"a":2,"b":[]}'),
        ('{"a":["\\u0041"]}\n', CellEdits({1: {0: '["A", "b|c"]'}}), '{"a":["\\u0041","b|c"]}\n'),
        ('{"a": "1", "b": 1}\n', CellEdits({1: {0: "2", 1: "007"}}), '{"a": "2", "b": "007"}\n'),
        ('{"a": 1, "b": null}\n', CellEdits({1: {1: "1"}}), '{"a": 1, "b": 1}\n'),
        (
            '{"a": 1.0, "b": 1.5, "c": true}\n',
            CellEdits({1: {0: "2", 1: "1.10", 2: "false"}}),
            '{"a": 2.0, "b": 1.10, "c": false}\n',
        ),
        (
            '{"a": 1, "c": 1}\r\n\r\n{"b": 2}\r\n',
            CellEdits({1: {2: "3", 1: ""}}, {3}),
            '{"a": 1, "c": null, "b": 3}\r\n\r\n',
        ),
        ('[["a", "b"], [1]]', CellEdits({2: {1: "x"}}, set(), [{0: "2"}]), '[["a", "b"], [1, "x"], [2, null]]'),
    ],
)
def test_edit_cells_preserves_json_types(tmp_path, original, edits, expected):
    assert run_edit(tmp_path / "a.json", original.encode(), edits).decode() == expected


@given(ROWS, st.sampled_from([None, 2, "\t"]), st.booleans(), st.data())
def test_edit_cells_preserves_json_layout(tmp_path_factory, rows, indent, is_json_lines, data):
    def serialize_rows(rows):
        records = [dict(zip(NAMES, row, strict=True)) for row in rows]
        if is_json_lines:
            return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()
        return json.dumps(records, indent=indent, ensure_ascii=False).encode()

    rows_by_number = dict(enumerate(rows, start=1))
    edits = draw_edits(data, list(rows_by_number))
    actual = run_edit(tmp_path_factory.getbasetemp() / "a.json", serialize_rows(rows), edits)
    assert actual == serialize_rows(compute_expected_rows(rows_by_number, edits, None))


def serialize_parquet(table, **options):
    stream = io.BytesIO()
    parquet.write_table(table, stream, **options)
    return stream.getvalue()


@given(ROWS, st.data())
def test_edit_cells_preserves_other_parquet_values(tmp_path_factory, rows, data):
    row_count = len(rows)
    columns = dict(zip(NAMES, map(pyarrow.array, zip(*rows, strict=True)), strict=True))
    columns["name"] = columns["name"].dictionary_encode()
    columns |= {
        "time": pyarrow.array(range(10**18 + 1, 10**18 + 1 + row_count), pyarrow.timestamp("ns", "UTC")),
        "price": pyarrow.array([decimal.Decimal("12345678901234567890.10")] * row_count),
        "nested": pyarrow.array([{"a": [1, None]}] * row_count),
        "score": pyarrow.array([float("nan")] * row_count),
    }
    table = pyarrow.table(columns, metadata={"owner": "test"})
    rows_by_number = dict(enumerate(rows, start=1))
    edits = draw_edits(data, list(rows_by_number))
    content = serialize_parquet(table, compression="zstd", row_group_size=2)
    edited = parquet.ParquetFile(io.BytesIO(run_edit(tmp_path_factory.getbasetemp() / "a.parquet", content, edits)))
    actual = edited.read()
    assert actual.schema.equals(parquet.read_schema(io.BytesIO(content)), check_metadata=True)
    assert edited.metadata.row_group(0).column(0).compression == "ZSTD"
    actual_rows = [list(row.values()) for row in actual.select(NAMES).to_pylist()]
    assert actual_rows == compute_expected_rows(rows_by_number, edits, None)
    indices = [number - 1 for number in rows_by_number if number not in edits.removed_rows]
    for name in ("time", "price", "nested"):
        assert actual[name][: len(indices)].equals(table[name].take(indices))


def test_edit_cells_converts_text_to_parquet_types(tmp_path):
    category = pyarrow.array(["z"], pyarrow.dictionary(pyarrow.int8(), pyarrow.string(), ordered=True))
    content = serialize_parquet(pyarrow.table({"id": [1], "parent": [1.0], "others": [[1]], "category": category}))
    edits = CellEdits({1: {0: "2", 1: "3", 2: "1|2", 3: "a"}})
    actual = parquet.read_table(io.BytesIO(run_edit(tmp_path / "a.parquet", content, edits)))
    assert actual.to_pylist() == [{"id": 2, "parent": 3.0, "others": [1, 2], "category": "a"}]
    for text in ("007", "1|2"):
        with pytest.raises(InputError, match="Row 1: .* 'id' has the type int64"):
            run_edit(tmp_path / "a.parquet", content, CellEdits({1: {0: text}}))


def test_list_edited_rows_uses_column_types():
    table = HeaderedTable({"id": [1, 2], "parent": [None, 1], "code": ["01", "2"]}, ReadOptions())
    edits = CellEdits(removed_rows={2}, appended_rows=[{0: "3", 2: "4"}])
    edits.set_cell(1, 1, "3")
    assert list_edited_rows(table, edits) == [[1, 3, "01"], [3, None, "4"]]
