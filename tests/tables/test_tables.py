"""Reading and writing tables of pairs, directly and through `predict_file` and `load_data`."""

import csv
import datetime
import io
import json
import random

import openpyxl
import pyarrow
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

import hf_lrc
from hf_lrc import InputError
from hf_lrc.data.loading import load_data
from hf_lrc.data.splitting import split_held_out_pairs
from hf_lrc.tables.cells import escape_formula, unescape_formula
from hf_lrc.tables.pair_table import PairTable
from hf_lrc.tables.raw_table import ReadOptions
from hf_lrc.tables.writers import write_table

PAIRS = [("null", "007"), ("café", "1e3"), ("NA", "true")]
HEADERLESS_CSV = "null,007\ncafé,1e3\nNA,true\n"
CSV_WITH_HEADER = "source,target\n" + HEADERLESS_CSV
JSON_LINES = '{"source": null, "target": 1e3}\n\n{"target": true, "source": 1.50}\n'
CELL_TEXTS = (
    st.text("ab é,;\t\"'=+-@<>/r1", min_size=1, max_size=8)
    .map(str.strip)
    .filter(lambda text: text and unescape_formula(text) == text)
)


def read_pairs(directory, content, filename="pairs.csv", **options):
    """Write `content` to a file, and return the (source, target) pairs that `PairTable` reads from it."""
    path = directory / filename
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [(row.fields["source"], row.fields["target"]) for row in PairTable(path, ReadOptions(**options))]


def write_workbook(directory, **rows_by_sheet):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for sheet_name, rows in rows_by_sheet.items():
        sheet = workbook.create_sheet(sheet_name)
        for row in rows:
            sheet.append(row)
    path = directory / "pairs.xlsx"
    workbook.save(path)
    return path


@pytest.fixture
def two_sheet_workbook(tmp_path):
    return write_workbook(tmp_path, First=[["source", "target"], ["dog", "animal"]], Second=[["a", "b"]])


@pytest.fixture
def csv_with_invalid_rows(tmp_path):
    """The rows are valid, a formula, an empty source, and an unquoted delimiter."""
    path = tmp_path / "input.csv"
    path.write_text("id,source,target,Label\n007,dog,animal,x\n2,=1+1,same,y\n3,,cat,z\n4,salt, table,mineral,w\n")
    return path


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CSV_WITH_HEADER, {}),
        (HEADERLESS_CSV, {}),
        ("\ufeff" + CSV_WITH_HEADER.replace("\n", "\r\n"), {}),
        (CSV_WITH_HEADER.replace("\n", "\r"), {}),
        (CSV_WITH_HEADER.replace(",", ";"), {}),
        (HEADERLESS_CSV.replace(",", "\t"), {}),
        (CSV_WITH_HEADER.replace(",", ", "), {}),
        ("Our pairs, 2024\n\nWord 1;Word 2\n" + HEADERLESS_CSV.replace(",", ";") + ";\n\n", {}),
        ("ID,TARGET,Source\n1,007,null\n2,1e3,café\n3,true,NA", {}),
        (HEADERLESS_CSV.replace(",", ",IsA,"), {}),
        ("a,b\n" + HEADERLESS_CSV, {"columns": "a,b"}),
        ("Begriff,Oberbegriff\n" + HEADERLESS_CSV, {"header": True}),
        ("1,null,007\n2,café,1e3\n3,NA,true", {"columns": "2,3"}),
        (CSV_WITH_HEADER.encode("cp1252"), {"encoding": "cp1252"}),
        (CSV_WITH_HEADER.encode("utf-16"), {"encoding": "utf-16"}),
    ],
)
def test_pair_table_reads_common_csv_variants(content, options, tmp_path):
    assert read_pairs(tmp_path, content, **options) == PAIRS


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (CSV_WITH_HEADER.encode("cp1252"), "Expected utf-8 text.*--encoding"),
        ("a,b".encode("utf-16-le"), "NUL bytes.*--encoding"),
        ("", "it is empty"),
        ("dog\ncat\n", "two columns"),
        ("a;b,c\nd;e,f\n", "delimiter is ambiguous.*--delimiter"),
        ("left,right\nhot,cold\n", "Row 1.*header or a pair"),
        ("My list\nhot,cold\nup,down\n", "Row 2.*header or a pair"),
        ("Word,Related word\nhot,cold\n", "Row 1.*header or a pair"),
        ("hot,cold\nsource,target\n", "Row 2.*header or a pair"),
        ("1,a,b\n2,c,d\n3,e,f\n", "--columns 2,3"),
        ("source,source,target\na,b,c\n", "Two columns are named 'source'"),
        (CSV_WITH_HEADER + '"open,cell\nnext,row\n', "Row 5: a quoted cell is not closed"),
    ],
)
def test_pair_table_rejects_malformed_or_ambiguous_csv(content, expected_message, tmp_path):
    with pytest.raises(InputError, match=expected_message):
        read_pairs(tmp_path, content)


def test_pair_table_keeps_quote_characters_in_unquoted_tsv(tmp_path):
    pairs = read_pairs(tmp_path, '"big" apple\tcity\n5" nail\tnail\n', "pairs.tsv")
    assert pairs == [('"big" apple', "city"), ('5" nail', "nail")]


def test_pair_table_preserves_source_text_of_json_numbers(tmp_path):
    assert read_pairs(tmp_path, JSON_LINES, "pairs.jsonl") == [("", "1e3"), ("1.50", "true")]


def test_pair_table_reports_line_number_of_invalid_json(tmp_path):
    with pytest.raises(InputError, match="Row 4: expected a JSON object"):
        read_pairs(tmp_path, JSON_LINES + "{truncated", "pairs.jsonl")


def test_pair_table_reads_typed_workbook_cells_as_text(tmp_path):
    path = write_workbook(tmp_path, Pairs=[["Title"], [], [None, "Source", "Target"], [None, True, 7]])
    (row,) = PairTable(path)
    assert row.row_number == 4
    assert row.fields == {"source": "true", "target": "7"}


def test_pair_table_marks_date_cell_as_invalid(tmp_path):
    path = write_workbook(tmp_path, Pairs=[["Source", "Target"], [datetime.date(2020, 3, 1), "gene"]])
    (row,) = PairTable(path)
    assert "the source is a date" in row.error_message


def test_pair_table_requires_sheet_option_for_several_tables(two_sheet_workbook):
    with pytest.raises(InputError, match="--sheet 'First'"):
        PairTable(two_sheet_workbook)


def test_pair_table_reads_selected_sheet(two_sheet_workbook):
    table = PairTable(two_sheet_workbook, ReadOptions(sheet="Second"))
    assert table.row_count == 1
    assert [row.fields for row in table] == [{"source": "a", "target": "b"}]


@pytest.mark.parametrize("extension", ["csv", "tsv", "json", "jsonl", "parquet", "xlsx"])
@given(st.lists(st.tuples(CELL_TEXTS | st.just("<r>a</r>"), CELL_TEXTS), min_size=1, max_size=5))
def test_write_table_round_trips(extension, tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / f"round_trip.{extension}"
    write_table(path, ["source", "target"], rows)
    assert [tuple(row.fields.values()) for row in PairTable(path)] == rows


def test_write_table_leaves_existing_file_unchanged_on_error(tmp_path):
    path = tiny.write_rows(tmp_path / "pairs.tsv")
    original_content = path.read_bytes()
    with pytest.raises(ZeroDivisionError):
        write_table(path, ["a"], ([1 / divisor] for divisor in (1, 0)))
    assert path.read_bytes() == original_content
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("text", ["=1+1", "+A1+B1", "-2+3", "@SUM(A1)", " =x", "-cmd|' /C calc'!A0", "\t=1"])
def test_escape_formula_prefixes_formula(text):
    assert escape_formula(text) == f"'{text}"


@pytest.mark.parametrize("text", ["-ing", "-5", "-0.5", "-1e-3", "+44", "-", "a=b", "'tis"])
def test_escape_formula_leaves_other_text_unchanged(text):
    assert escape_formula(text) == text


def test_predict_keeps_every_input_row_and_column(model_dir, cli, csv_with_invalid_rows):
    exit_code, stdout, stderr = cli("predict", "--input", csv_with_invalid_rows, "--model", model_dir)
    rows = list(csv.DictReader(io.StringIO(stdout), delimiter="\t"))
    assert exit_code == 0
    assert "2 of 4 rows" in stderr
    input_columns = ["id", "source", "target", "Label"]
    assert list(rows[0]) == [*input_columns, "predicted_label", "score", "runner_up", "runner_up_score", "problem"]
    assert [row["id"] for row in rows] == ["007", "2", "3", "4"]
    assert rows[0]["predicted_label"] == "hypernym"
    assert rows[1]["source"] == "'=1+1"
    assert "empty" in rows[2]["problem"]
    assert "['w']" in rows[3]["problem"]


def test_predict_reads_standard_input(model_dir, python, tmp_path):
    arguments = ["predict", "--input", "-", "--model", model_dir, "--output", "output.jsonl"]
    python("-m", "hf_lrc", *arguments, input="dog\tanimal\n")
    assert json.loads((tmp_path / "output.jsonl").read_text())["label"] == "hypernym"


def test_predict_file_writes_formula_as_xlsx_string_cell(model_dir, csv_with_invalid_rows, tmp_path):
    hf_lrc.predict_file(csv_with_invalid_rows, tmp_path / "output.xlsx", model=model_dir)
    cell = openpyxl.load_workbook(tmp_path / "output.xlsx").active["B3"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


def test_predict_file_preserves_parquet_column_types(relate, tmp_path):
    input_table = pyarrow.table(
        {
            "source": ["dog", None],
            "target": ["animal", "x"],
            "count": pyarrow.array([1, None], pyarrow.int8()),
            "tags": [["a"], []],
        }
    )
    parquet.write_table(input_table, tmp_path / "input.parquet")
    row_counts = hf_lrc.predict_file(tmp_path / "input.parquet", tmp_path / "output.parquet", model=relate)
    assert row_counts == {"rows": 2, "unscored": 1}
    output_table = parquet.read_table(tmp_path / "output.parquet")
    assert output_table.select(input_table.column_names).to_pylist() == input_table.to_pylist()
    assert output_table["count"].type == pyarrow.int8()
    assert output_table["label"].to_pylist() == ["hypernym", None]


def test_predict_file_rejects_output_that_links_to_input(relate, tmp_path):
    input_path = tiny.write_rows(tmp_path / "input.tsv")
    link_path = tmp_path / "link.tsv"
    link_path.symlink_to(input_path)
    with pytest.raises(InputError, match="is the input"):
        hf_lrc.predict_file(input_path, link_path, model=relate)
    assert set(tmp_path.iterdir()) == {input_path, link_path}


@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_load_data_reads_labeled_txt_file_as_table_not_synonym_rules(delimiter, tmp_path):
    path = tmp_path / "pairs.txt"
    path.write_text("dog,animal,IsA\nhot,cold,ANT\n".replace(",", delimiter))
    assert load_data(path).labels == ["ANT", "IsA"]


def test_prepare_for_training_merges_labels_and_reports_data_issues(tmp_path):
    rows = [*tiny.ROWS, ("Dog", "animal", " HYPERNYM "), ("dog", "animal", "synonym"), ("hot", "cold", "rare")]
    dataset = load_data(tiny.write_rows(tmp_path / "pairs.tsv", rows)).prepare_for_training()
    assert dataset.labels == ["hypernym", "rare", "synonym", "unrelated"]
    notes = " ".join(dataset.notes)
    for expected_phrase in ("counts once: 1", "hypernym and synonym", "rare (1)", "Held out"):
        assert expected_phrase in notes
    assert sum(len(split["label"]) for split in dataset.splits.values()) == len(rows) - 1


@pytest.mark.parametrize(
    ("invalid_row", "expected_message"),
    [
        (("a", "b", "", "1"), "label is empty"),
        (("", "b", "x", "1"), "source is empty"),
        (("a", "b", "x", "9"), "0 to 6"),
    ],
)
def test_load_data_reports_number_of_invalid_row(invalid_row, expected_message, tmp_path):
    rows = [("c", "d", "y", "2,5"), invalid_row]
    path = tiny.write_rows(tmp_path / "pairs.tsv", rows, ("source", "target", "label", "grade"))
    with pytest.raises(InputError, match=f"row 3: .*{expected_message}"):
        load_data(path)


@given(st.integers(12, 3000), st.integers(0, 99))
def test_split_held_out_pairs_partitions_rows_as_its_note_describes(word_count, seed):
    row_count = 300
    rng = random.Random(seed)
    pairs = [(f"w{rng.randrange(word_count)}", f"w{rng.randrange(word_count)}") for _ in range(row_count)]
    label_ids = [row_index % 3 for row_index in range(row_count)]
    splits, note = split_held_out_pairs(pairs, label_ids, ("validation", "test"))
    assert sorted(row_index for indices in splits.values() for row_index in indices) == list(range(row_count))

    has_disjoint_words = "They share no word" in note
    has_unseen_word_per_pair = "not in train" in note
    if word_count >= 2000:
        assert has_disjoint_words
    train_words = {word for row_index in splits["train"] for word in pairs[row_index]}
    train_pairs = {frozenset(pairs[row_index]) for row_index in splits["train"]}
    for row_index in splits["validation"] + splits["test"]:
        pair = pairs[row_index]
        assert frozenset(pair) not in train_pairs
        if has_disjoint_words:
            assert train_words.isdisjoint(pair)
        if has_unseen_word_per_pair:
            assert not train_words.issuperset(pair)
