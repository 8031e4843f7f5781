"""Export of a dataset as Parquet files with a dataset card, which load without hf_lrc."""

import os
import tempfile
from collections import Counter
from pathlib import Path
from typing import Unpack

import datasets
from huggingface_hub import DatasetCardData
from pyarrow import parquet

from hf_lrc.data.loading import LabeledDataset, Split, drop_duplicate_rows, load_data
from hf_lrc.hub.cards import describe_labels, render_template
from hf_lrc.hub.upload import upload_files
from hf_lrc.model.saving import CARD_FILE
from hf_lrc.tables.raw_table import ReadKeywords, ReadOptions
from hf_lrc.utils.atomic_write import atomic_write, check_empty_directory, write_text


def export_dataset(
    data: object,
    output_dir: str | os.PathLike[str],
    *,
    language: str | None = None,
    **read_options: Unpack[ReadKeywords],
) -> Path:
    """Write a dataset as one Parquet file per split, with a dataset card.

    Args:
        data: The name of a built-in dataset, a file, a directory, a Hub id, a `Dataset`, a `DatasetDict`, a
            `DataFrame` or a `Vocabulary`. A single file becomes the train split.
        output_dir: A new or empty directory.
        language: The language of the labels to read from a multilingual vocabulary.
        **read_options: How to read a file. See `ReadOptions`.

    Returns:
        The output directory.

    Raises:
        InputError: If `output_dir` is not empty, or the data cannot be read.
        TransferError: If the dataset cannot be downloaded.
        WriteError: If a file cannot be written.

    Example:
        >>> directory = export_dataset("cogalexv", "exports/cogalexv")
        >>> (directory / "test.parquet").exists()
        True
    """
    output_directory = Path(output_dir)
    check_empty_directory(output_directory)
    dataset = load_data(data, ReadOptions(**read_options), language)
    splits = {"train" if name == "all" else name: rows for name, rows in dataset.splits.items()}
    for name, rows in splits.items():
        split = datasets.Dataset.from_dict(rows).cast_column("label", datasets.ClassLabel(names=dataset.labels))
        with atomic_write(output_directory / f"{name}.parquet") as temporary_path:
            parquet.write_table(split.data.table, temporary_path)
    write_text(output_directory / CARD_FILE, _render_dataset_card(dataset, splits))
    return output_directory


def push_dataset(
    data: object,
    repo_id: str,
    *,
    private: bool = True,
    token: str | None = None,
    commit_message: str | None = None,
    language: str | None = None,
    **read_options: Unpack[ReadKeywords],
) -> str:
    """Upload the files that `export_dataset` writes to the Hub in one commit.

    Args:
        data: Any value that `export_dataset` accepts.
        repo_id: The dataset repository, as `user/name`. It is created if it does not exist.
        private: Whether a new repository is private. An existing repository keeps its visibility.
        token: A token with write access. Defaults to the one from `hf auth login` or `HF_TOKEN`.
        commit_message: The commit message.
        language: The language of the labels to read from a multilingual vocabulary.
        **read_options: How to read a file. See `ReadOptions`.

    Returns:
        The URL of the repository.

    Raises:
        InputError: If `repo_id` is invalid, or the data cannot be read.
        TransferError: If there is no token, or a download or the upload fails.

    Example:
        >>> push_dataset("pairs.tsv", "user/pairs")
        'https://huggingface.co/datasets/user/pairs'
    """
    dataset = load_data(data, ReadOptions(**read_options), language)
    with tempfile.TemporaryDirectory() as temporary_directory:
        export_directory = export_dataset(dataset, temporary_directory)
        files = {path.name: path for path in export_directory.glob("*.parquet")}
        card = (export_directory / CARD_FILE).read_text(encoding="utf-8")
        return upload_files(files, card, repo_id, "dataset", private, token, commit_message)


def _render_dataset_card(dataset: LabeledDataset, splits: dict[str, Split]) -> str:
    data_files = [{"split": name, "path": f"{name}.parquet"} for name in splits]
    metadata = DatasetCardData(
        task_categories=["text-classification"],
        tags=["lexical-relation"],
        configs=[{"config_name": "default", "data_files": data_files}],
    )
    label_by_id = dict(enumerate(dataset.labels))
    label_counts = {name: Counter(map(label_by_id.get, rows["label"])) for name, rows in splits.items()}
    detected_issues = []
    if not dataset.spec:  # a built-in dataset documents its issues in its spec
        for rows in splits.values():
            _, notes = drop_duplicate_rows(rows, dataset.labels)
            detected_issues += notes
    return render_template(
        "dataset_card.jinja",
        metadata=metadata.to_yaml(),
        spec=dataset.spec,
        label_descriptions=describe_labels(dataset.labels, dataset.label_relations),
        label_counts=label_counts,
        detected_issues=detected_issues,
    )
