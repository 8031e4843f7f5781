"""Reading term lists from text files, tables and Python objects."""

import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_lrc.curation.term_lists import read_terms_or_vocabulary
from hf_lrc.errors import InputError
from hf_lrc.tables import term_table
from hf_lrc.tables.raw_table import ReadOptions
from hf_lrc.tables.term_table import Term, read_terms
from hf_lrc.tables.writers import write_table
from hf_lrc.vocabulary.types import Vocabulary

TERMS = [Term("ice cream"), Term("nuts, salted"), Term("null")]
DEFINED_TERMS = [Term("ice cream", "a cold sweet"), Term("null")]
DATA_FRAME = pandas.DataFrame({"term": ["ice cream", "null"], "definition": ["a cold sweet", None]})

UNNAMED_COLUMNS_CSV = "17,ice cream\n18,sorbet\n"
DEFINITIONS_ONLY_CSV = "Definition\na cold sweet\n"
TITLED_COLUMN_CSV = "March report\n\nterm\nsorbet\n"


def write_file(directory, content, filename="terms.csv"):
    path = directory / filename
    path.write_bytes(content.encode())
    return path


@pytest.mark.parametrize(
    ("filename", "content", "expected"),
    [
        ("a.txt", "\ufeffice cream\r\n\r\n nuts, salted \r\nnull\r\nice cream", TERMS),
        ("a.txt", "```text\nice\xa0cream\nnuts,  salted\nnull\n```\n", TERMS),
        ("a.csv", "```csv\nterm,definition\nice cream,a cold\xa0sweet\nnull,\n```\n", DEFINED_TERMS),
        ("a.txt", "Term\nice cream\nnuts, salted\nnull\n", TERMS),
        ("a.csv", 'ice cream\n"nuts, salted"\nnull\n', TERMS),
        ("a.csv", "New terms for March;;\n;;\nID;Definition;Term\n1;a cold sweet;ice cream\n2;;null\n", DEFINED_TERMS),
        ("a.csv", "term,definition\nice cream,a cold sweet\nterm,definition\nnull,\n", DEFINED_TERMS),
        ("a.txt", "term\tdefinition\nice cream\ta cold sweet\nnull\n", DEFINED_TERMS),
        ("a.jsonl", '{"term": "ice cream", "definition": "a cold sweet"}\n{"term": "null"}\n', DEFINED_TERMS),
    ],
)
def test_read_terms_returns_distinct_terms_of_file(tmp_path, filename, content, expected):
    assert read_terms(write_file(tmp_path, content, filename), ReadOptions()) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (DATA_FRAME, DEFINED_TERMS),
        ([("ice cream", "a cold sweet"), "null"], DEFINED_TERMS),
        (DATA_FRAME["term"], [Term("ice cream"), Term("null")]),
    ],
    ids=["data_frame", "list", "series"],
)
def test_read_terms_accepts_in_memory_data(source, expected):
    assert read_terms(source, ReadOptions()) == expected


@pytest.mark.parametrize("extension", ["csv", "tsv", "xlsx"])
@given(st.lists(st.from_regex(r"[a-c1é][a-c1é ,;\"']{0,6}[a-c1é]", fullmatch=True), min_size=1, unique=True))
def test_read_terms_round_trips_written_table(tmp_path_factory, extension, texts):
    path = tmp_path_factory.getbasetemp() / f"written.{extension}"
    write_table(path, ["term", "definition"], [(text, "x") for text in texts])
    normalized_texts = [" ".join(text.split()) for text in texts]
    assert [term.text for term in read_terms(path, ReadOptions())] == list(dict.fromkeys(normalized_texts))


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (UNNAMED_COLUMNS_CSV, r"Expected one column of terms.*\['17', 'ice cream'\].*--columns"),
        (DEFINITIONS_ONLY_CSV, r"Expected one column of terms.*\['Definition'\].*--no-header"),
        (TITLED_COLUMN_CSV, "Row 3, 'term', could be a header"),
    ],
)
def test_read_terms_rejects_ambiguous_table(tmp_path, content, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_terms(write_file(tmp_path, content), ReadOptions())


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        (UNNAMED_COLUMNS_CSV, ReadOptions(columns="2"), [Term("ice cream"), Term("sorbet")]),
        (DEFINITIONS_ONLY_CSV, ReadOptions(header=False), [Term("Definition"), Term("a cold sweet")]),
        (TITLED_COLUMN_CSV, ReadOptions(header=True), [Term("sorbet")]),
    ],
)
def test_read_terms_resolves_ambiguous_table_with_option(tmp_path, content, options, expected):
    assert read_terms(write_file(tmp_path, content), options) == expected


def test_read_terms_marks_row_with_extra_cells_as_invalid(tmp_path):
    path = write_file(tmp_path, "term,definition\nsorbet,cold,sweet\n")
    (term,) = read_terms(path, ReadOptions())
    assert term.text == "sorbet"
    assert "past its header: ['sweet']" in term.error_message


def test_read_terms_rejects_more_than_max_terms(monkeypatch):
    monkeypatch.setattr(term_table, "MAX_TERMS", 2)
    with pytest.raises(InputError, match="up to 2 terms"):
        read_terms(["a", "b", "c"], ReadOptions())


@pytest.mark.parametrize(
    ("content", "expected_type"),
    [
        ("sofa, couch\ntv => television\n", Vocabulary),
        ("A > B\nA > C\n", Vocabulary),
        ("sofa\nnuts, salted\ntv\n", list),
    ],
)
def test_read_terms_or_vocabulary_detects_input_type(tmp_path, content, expected_type):
    path = write_file(tmp_path, content, "input.txt")
    assert isinstance(read_terms_or_vocabulary(path, None, ReadOptions()), expected_type)
