"""Loads labeled pairs from a built-in dataset, the Hub, files or memory."""

import hashlib
import json
import logging
import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

import datasets

from hf_lrc.data import catalog
from hf_lrc.data.builder import DatasetSpec
from hf_lrc.data.custom_data import SINGLE_SPLIT_NAME, Split, SplitSource, read_custom_dataset
from hf_lrc.data.splitting import split_held_out_pairs
from hf_lrc.errors import HfLrcError, InputError, TransferError, format_error_summary
from hf_lrc.metrics.protocols import ScoringProtocol
from hf_lrc.pretrained import is_hub_id
from hf_lrc.relations import Pair, get_canonical_relation
from hf_lrc.tables.raw_table import ReadOptions
from hf_lrc.tables.text_file import get_extension
from hf_lrc.text.language_tags import check_language_tag
from hf_lrc.text.normalization import normalize_term
from hf_lrc.vocabulary.source import KNOWN_EXTENSIONS, list_input_files

log = logging.getLogger(__name__)

# Stored in a model's provenance instead of a local path.
CUSTOM_DATA_NAME = "own data"
_MIN_CLASS_SIZE = 10
_SPLIT_NAME_BY_ALIAS = {
    "train": "train",
    "validation": "validation",
    "valid": "validation",
    "val": "validation",
    "dev": "validation",
    "test": "test",
}

DatasetSource: TypeAlias = "SplitSource | datasets.DatasetDict | LabeledDataset"


@dataclass(frozen=True)
class LabeledDataset:
    """Labeled pairs in memory.

    Attributes:
        name: A built-in name, a Hub id or `CUSTOM_DATA_NAME`. It is never a local path, so it is safe to publish.
        splits: The columns of each split. A single file gives one split, named "all".
        labels: The name of each label id.
        label_relations: The canonical relation of each label id, or None if it is unknown.
        spec: The specification, for a built-in dataset.
        notes: Warnings about the data and how it was split.
        language: The language tag of the terms, if it is known.
        was_split_automatically: Whether `prepare_for_training` created all the splits from a single one.
    """

    name: str
    splits: dict[str, Split]
    labels: list[str]
    label_relations: list[str | None]
    spec: DatasetSpec | None = None
    notes: list[str] = field(default_factory=list)
    language: str | None = None
    was_split_automatically: bool = False

    @property
    def protocols(self) -> tuple[ScoringProtocol, ...]:
        """The scoring protocols, with the official one first."""
        return self.spec.protocols if self.spec else (ScoringProtocol(),)

    @property
    def is_benchmark(self) -> bool:
        """Whether this is a built-in published benchmark."""
        return self.spec is not None and self.name.partition(":")[0] in catalog.BENCHMARK_NAMES

    @property
    def graded(self) -> bool:
        """Whether every split has a `grade` column of entailment scores."""
        return all("grade" in split for split in self.splits.values())

    def get_split(self, name: str | None) -> Split:
        """Return the split `name`. The default is the test split, or the only split if there is just one.

        Raises:
            InputError: If there is no such split.
        """
        if not name:
            name = "test" if len(self.splits) > 1 else next(iter(self.splits))
        if name not in self.splits:
            raise InputError(f"{self.name} has no {name} split. Choose one of {', '.join(self.splits)} with --split.")
        return self.splits[name]

    def compute_fingerprint(self) -> str:
        """Return a hash of the labels and of all rows."""
        content = json.dumps([self.labels, self.splits]).encode()
        return hashlib.sha256(content).hexdigest()[:16]

    def prepare_for_training(self, validation: bool = False) -> "LabeledDataset":
        """Return the dataset with the splits that training requires, and log its `notes`.

        A single split is deduplicated and divided into train, validation and test splits.

        Args:
            validation: Whether to hold out a validation split from train if the dataset has none.

        Raises:
            InputError: If there is no train split, or it has fewer than two labels.
        """
        if SINGLE_SPLIT_NAME in self.splits:
            train_split, notes = drop_duplicate_rows(self.splits[SINGLE_SPLIT_NAME], self.labels)
            dataset = replace(self, splits={"train": train_split}, notes=notes, was_split_automatically=True)
            dataset = dataset.hold_out_splits(("validation", "test"))
        elif "train" not in self.splits:
            raise InputError(
                f"Expected a train split in {self.name}, but found only {', '.join(self.splits)}. "
                "Add one, or train on another dataset."
            )
        elif validation and "validation" not in self.splits:
            dataset = self.hold_out_splits(("validation",))
        else:
            dataset = self
        train_label_ids = dataset.splits["train"]["label"]
        if len(set(train_label_ids)) < 2:
            raise InputError(
                f"Training requires at least two labels, but every training pair has "
                f"{self.labels[train_label_ids[0]]!r}. Add pairs with another label, such as unrelated pairs."
            )
        for note in dataset.notes:
            log.warning("%s", note)
        return dataset

    def hold_out_splits(self, split_names: Sequence[str]) -> "LabeledDataset":
        """Return a copy in which some rows of the train split are moved to the new splits `split_names`."""
        train_split = self.splits["train"]
        indices_by_split, note = split_held_out_pairs(get_pairs(train_split), train_split["label"], split_names)
        new_splits = {name: select_rows(train_split, row_indices) for name, row_indices in indices_by_split.items()}
        notes = [*self.notes, note]
        for name in split_names:
            if name not in new_splits:
                continue
            missing_ids = set(train_split["label"]) - set(new_splits[name]["label"])
            if missing_ids:
                missing_labels = ", ".join(self.labels[label_id] for label_id in sorted(missing_ids))
                notes.append(f"Labels with too few pairs to appear in the {name} split: {missing_labels}.")
        return replace(self, splits=self.splits | new_splits, notes=notes)


def get_pairs(split: Split) -> list[Pair]:
    """Return the `(source, target)` tuple of each row of `split`."""
    return list(zip(split["source"], split["target"], strict=True))


def select_rows(split: Split, row_indices: Sequence[int]) -> Split:
    """Return a new split with the rows of `split` at `row_indices`."""
    return {column: [values[index] for index in row_indices] for column, values in split.items()}


def drop_duplicate_rows(split: Split, labels: Sequence[str]) -> tuple[Split, list[str]]:
    """Drop the rows that repeat an earlier row's normalized terms, label and grade.

    Args:
        split: The rows to deduplicate.
        labels: The name of each label id.

    Returns:
        The remaining rows, and warnings about duplicates, conflicting labels and very small classes.
    """
    first_index_by_key: dict[tuple[Pair, int, float | None], int] = {}
    labels_by_pair = defaultdict(set)
    for row_index, (source, target) in enumerate(get_pairs(split)):
        pair = normalize_term(source), normalize_term(target)
        label_id = split["label"][row_index]
        grade = split["grade"][row_index] if "grade" in split else None
        first_index_by_key.setdefault((pair, label_id, grade), row_index)
        labels_by_pair[pair].add(labels[label_id])
    unique_rows = select_rows(split, list(first_index_by_key.values()))

    notes = []
    duplicate_count = len(split["label"]) - len(unique_rows["label"])
    if duplicate_count:
        notes.append(f"Duplicate rows, which training counts once: {duplicate_count:,}.")
    conflicts = [f"{pair} is {' and '.join(sorted(names))}" for pair, names in labels_by_pair.items() if len(names) > 1]
    if conflicts:
        examples = "; ".join(conflicts[:3])
        notes.append(f"Pairs with conflicting labels, all kept: {len(conflicts):,}. For example: {examples}.")
    class_sizes = Counter(labels[label_id] for label_id in unique_rows["label"])
    small_classes = [f"{label} ({size})" for label, size in class_sizes.items() if size < _MIN_CLASS_SIZE]
    if small_classes:
        notes.append(f"Classes too small to learn, with under {_MIN_CLASS_SIZE} pairs: {', '.join(small_classes)}.")
    return unique_rows, notes


def load_data(data: DatasetSource, options: ReadOptions | None = None, language: str | None = None) -> LabeledDataset:
    """Load labeled pairs.

    Args:
        data: A built-in name or a Hub id (either may end in `:CONFIG`), a file, a directory, "-" for stdin, a
            `Dataset`, a `DatasetDict`, a `DataFrame` or a `Vocabulary`. A `LabeledDataset` is returned unchanged.
        options: How to parse files.
        language: The language tag of the terms. It selects the labels of a multilingual vocabulary.

    Raises:
        InputError: If `data` does not exist or is invalid.
        TransferError: If a download fails, or the dataset cache is unusable.
    """
    check_language_tag(language)
    if isinstance(data, LabeledDataset):
        return data
    if name_and_config := _parse_built_in_name(data):
        dataset = _load_built_in_dataset(*name_and_config)
        return replace(dataset, language=language or dataset.language)
    name = CUSTOM_DATA_NAME
    if isinstance(data, str | os.PathLike) and str(data) != "-" and not Path(data).exists():
        name = str(data)
        data = _load_hub_dataset(name)
    sources: Mapping[str, SplitSource]
    if isinstance(data, datasets.DatasetDict):
        sources = {_SPLIT_NAME_BY_ALIAS.get(split_name, split_name): rows for split_name, rows in data.items()}
    else:
        sources = _find_split_files(data) or {SINGLE_SPLIT_NAME: data}
    splits, labels, language = read_custom_dataset(sources, options or ReadOptions(), language)
    return LabeledDataset(name, splits, labels, _infer_canonical_relations(labels), language=language)


def list_data_files(data: DatasetSource) -> list[Path]:
    """Return the user's files that `load_data(data)` reads."""
    if _parse_built_in_name(data):
        return []
    return list(_find_split_files(data).values()) or list_input_files(data)


def _infer_canonical_relations(labels: list[str]) -> list[str | None]:
    # A file with exactly a benchmark's labels gets that benchmark's relations, because the direction of a label such
    # as "mero" differs between benchmarks.
    for spec in map(catalog.get_dataset_spec, catalog.BENCHMARK_NAMES):
        if set(spec.labels) == set(labels):
            return [spec.labels[label] for label in labels]
    return [get_canonical_relation(label) for label in labels]


def _parse_built_in_name(data: object) -> tuple[str, str] | None:
    """Return the dataset name and the config (which may be empty), or None if `data` is not a built-in name."""
    if not isinstance(data, str):
        return None
    name, _, config = data.removeprefix("hf_lrc/").partition(":")
    if name in catalog.DATASET_NAMES or (data.startswith("hf_lrc/") and not Path(data).exists()):
        return name, config
    return None


def _load_hub_dataset(reference: str) -> datasets.DatasetDict:
    repo_id, _, config = reference.partition(":")
    if not is_hub_id(repo_id) or "/" not in repo_id or get_extension(repo_id) in KNOWN_EXTENSIONS:
        raise InputError(
            f"There is no file {reference}. Expected a file, a Hub id, or one of: {', '.join(catalog.DATASET_NAMES)}."
        )
    try:
        return datasets.load_dataset(repo_id, config or None)
    except Exception as error:
        raise TransferError(
            f"There is no file {reference}, and loading a dataset with that id from the Hub failed: {error}"
        ) from error


def _load_built_in_dataset(name: str, config: str) -> LabeledDataset:
    """Load and concatenate the configs that `config` joins with "+", as in "en+de+zh"."""
    spec = catalog.get_dataset_spec(name)
    config_names = config.split("+") if config else [next(iter(spec.files))]
    for config_name in config_names:
        if config_name not in spec.files:
            raise InputError(f"{name} has no config {config_name!r}. Expected one of: {', '.join(spec.files)}.")
    splits: dict[str, Split] = {}
    for config_name in config_names:
        for split_name, rows in _load_cached_config(name, config_name).items():
            split = splits.setdefault(split_name, {})
            for column, values in rows.to_dict().items():
                split.setdefault(column, []).extend(values)
    full_name = f"{name}:{'+'.join(config_names)}" if len(spec.files) > 1 else name
    # A config name of two letters is a language code.
    other_languages = [config_name for config_name in config_names if len(config_name) == 2 and config_name != "en"]
    language = other_languages[0] if other_languages else "en"
    return LabeledDataset(full_name, splits, list(spec.labels), list(spec.labels.values()), spec, language=language)


def _load_cached_config(name: str, config_name: str) -> datasets.DatasetDict:
    try:
        return datasets.load_dataset(f"hf_lrc/{name}", config_name)
    except HfLrcError:
        raise
    except Exception as error:  # Arrow, JSON and `datasets` raise different types for a corrupt cache or a full disk
        cache_directory = Path(datasets.config.HF_DATASETS_CACHE) / name
        cause = format_error_summary(error, 200)
        raise TransferError(
            f"Could not read or write the cache of {name} ({cause}). Delete {cache_directory}, or free disk space."
        ) from error


def _find_split_files(directory: object) -> dict[str, Path]:
    """Return the file of each split, or an empty dict if `directory` is not a directory of split files."""
    if not isinstance(directory, str | os.PathLike) or not Path(directory).is_dir():
        return {}
    split_name_by_path = {}
    for path in sorted(Path(directory).iterdir()):
        stem = path.name.lower().partition(".")[0]
        if stem in _SPLIT_NAME_BY_ALIAS and get_extension(path) in KNOWN_EXTENSIONS:
            split_name_by_path[path] = _SPLIT_NAME_BY_ALIAS[stem]
    path_by_split_name = {split_name: path for path, split_name in split_name_by_path.items()}
    has_duplicate_split = len(path_by_split_name) < len(split_name_by_path)
    has_no_input = not split_name_by_path and not list_input_files(directory)
    if has_duplicate_split or has_no_input:
        raise InputError(
            f"Expected RDF files in {directory}, or one file for each split, such as train.csv and test.csv, "
            f"but found {[path.name for path in split_name_by_path]}."
        )
    return path_by_split_name
