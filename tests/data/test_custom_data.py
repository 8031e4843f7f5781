import pytest
import tiny

from hf_lrc import InputError
from hf_lrc.data.loading import load_data
from hf_lrc.tables.raw_table import ReadOptions

# "Term", "broader term" and "relation". Only the first two are recognized column names.
GERMAN_HEADER = ("Begriff", "Oberbegriff", "Beziehung")


@pytest.fixture
def ambiguous_table_path(tmp_path):
    """A child-parent table whose third column has two values, neither of which is a known relation."""
    rows = [(f"Kind {index}", f"Gruppe {index % 5}", ("Ort", "Werkzeug")[index % 2]) for index in range(40)]
    return tiny.write_rows(tmp_path / "pairs.tsv", rows, GERMAN_HEADER)


def test_load_data_detects_a_label_column_by_its_values(tmp_path):
    path = tiny.write_rows(tmp_path / "pairs.tsv", header=GERMAN_HEADER)
    assert load_data(path).labels == ["hypernym", "synonym", "unrelated"]


def test_load_data_rejects_an_ambiguous_label_column(ambiguous_table_path):
    with pytest.raises(InputError, match="Column 3 may contain labels.*--columns 1,2,3. If not, add --columns 1,2."):
        load_data(ambiguous_table_path)


def test_load_data_reads_labels_from_the_third_selected_column(ambiguous_table_path):
    assert load_data(ambiguous_table_path, ReadOptions(columns="1,2,3")).labels == ["Ort", "Werkzeug"]


def test_load_data_reads_two_selected_columns_as_a_hierarchy(ambiguous_table_path):
    assert "hypernym" in load_data(ambiguous_table_path, ReadOptions(columns="1,2")).labels


def test_load_data_normalizes_labels_and_grades(tmp_path):
    labels_and_grades = [
        ("hypernym", "5.5"),
        ("hypernym", "5,5"),
        ("Hypernym.", "５．５"),
        ("ｈｙｐｅｒｎｙｍ", "55e-1"),
    ]
    rows = [(source, "animal", *cells) for source, cells in zip(tiny.SOURCES, labels_and_grades, strict=False)]
    dataset = load_data(tiny.write_rows(tmp_path / "pairs.tsv", rows, ("source", "target", "label", "grade")))
    assert dataset.labels == ["hypernym"]
    assert dataset.splits["all"]["grade"] == [5.5] * 4


def test_load_data_rejects_two_files_for_one_split(tmp_path):
    for file_name in ("train.tsv", "dev.tsv", "val.tsv"):
        tiny.write_rows(tmp_path / file_name)
    with pytest.raises(InputError, match="one file for each split.*dev.tsv.*val.tsv"):
        load_data(tmp_path)


def test_prepare_for_training_names_the_only_label_of_the_train_split(tmp_path):
    tiny.write_rows(tmp_path / "train.tsv", [("car", "auto", "synonym"), ("lift", "elevator", "synonym")])
    tiny.write_rows(tmp_path / "test.tsv", [("hot", "cold", "antonym"), ("big", "large", "synonym")])
    with pytest.raises(InputError, match="at least two labels, but every training pair has 'synonym'"):
        load_data(tmp_path).prepare_for_training()
