import datasets
import pytest
import tiny

import hf_lrc

ROWS = [("null", "007", "a|b <script>"), ("dog", "animal", "IsA"), ("dog", "animal", "IsA")]


@pytest.fixture
def export_directory(tmp_path):
    return hf_lrc.export_dataset(tiny.write_rows(tmp_path / "pairs.tsv", ROWS), tmp_path / "export")


def test_export_dataset_writes_parquet_that_preserves_strings(export_directory):
    dataset = datasets.load_dataset(str(export_directory), split="train")
    label_feature = dataset.features["label"]
    assert [(row["source"], row["target"], label_feature.int2str(row["label"])) for row in dataset] == ROWS


@pytest.mark.parametrize("expected_text", ["| a\\|b &lt;script&gt; |", "no license", "Duplicate rows"])
def test_export_dataset_card_has_escaped_labels_license_and_issues(expected_text, export_directory):
    assert expected_text in (export_directory / "README.md").read_text()


def test_export_dataset_rejects_a_non_empty_directory(export_directory, tmp_path):
    with pytest.raises(hf_lrc.InputError, match="empty directory"):
        hf_lrc.export_dataset(tmp_path / "pairs.tsv", export_directory)
