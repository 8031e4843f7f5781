"""Encodes labeled pairs as the examples that the collator takes, and samples from them."""

import math
import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

from hf_lrc.errors import InputError
from hf_lrc.model.configuration import LexicalRelationConfig
from hf_lrc.model.processing import LexicalRelationProcessor
from hf_lrc.relations import find_matching_label, get_canonical_relation
from hf_lrc.tables import column_detection
from hf_lrc.text.normalization import compute_pair_hash

# One encoded pair: `input_ids`, `read` and `pair_hash`, and optionally `labels`, `grades` and `swapped`.
Example = dict[str, Any]

_MAX_STRATIFIED_SAMPLE_SIZE = 500


def encode_examples(
    processor: LexicalRelationProcessor,
    config: LexicalRelationConfig,
    columns: Mapping[str, Sequence[Any]],
    training: bool,
) -> list[Example]:
    """Tokenize a split.

    Args:
        processor: The model's processor.
        config: The model's config.
        columns: `source` and `target`, and optionally `label` (ids) and `grade`.
        training: Whether to fill `<LABEL>` in the template, which requires the `label` column.

    Returns:
        One example for each row.
    """
    pairs = processor.clean_pairs(list(zip(columns["source"], columns["target"], strict=True)))
    extra_columns: dict[str, Sequence[object]] = {}
    if "label" in columns:
        extra_columns["labels"] = columns["label"]
    if "grade" in columns:
        extra_columns["grades"] = columns["grade"]
    extra_columns["pair_hash"] = [compute_pair_hash(*pair) for pair in pairs]
    if config.symmetric:  # prediction sorts the two terms of a pair, so training does too
        extra_columns["swapped"] = [source > target for source, target in pairs]
        pairs = [(min(pair), max(pair)) for pair in pairs]
    labels = config.labels
    label_names = [labels[label_id] for label_id in columns["label"]] if training else None

    examples = []
    for row_index, encoded_pair in enumerate(processor.encode_pairs(pairs, label_names)):
        extra_values = {name: column[row_index] for name, column in extra_columns.items()}
        examples.append({"input_ids": encoded_pair.ids, "read": encoded_pair.readout_index, **extra_values})
    return examples


def convert_to_examples(
    data: Any, processor: LexicalRelationProcessor, config: LexicalRelationConfig, training: bool
) -> Any:
    """Encode a dataset that was passed to `LexicalRelationTrainer`.

    Args:
        data: A `Dataset`, a `DataFrame` or a list of dicts. For evaluation, also a dict of `Dataset`s.
        processor: The model's processor.
        config: The model's config.
        training: Whether `data` is the training set, which requires labels.

    Returns:
        A list of examples, or a dict of such lists for a dict. None and already encoded rows are returned unchanged.

    Raises:
        InputError: If `data` is empty or of another type, lacks a column, or has a label that the model lacks.
    """
    if data is None:
        return None
    if isinstance(data, Mapping) and not training and all(hasattr(split, "features") for split in data.values()):
        return {name: convert_to_examples(split, processor, config, training) for name, split in data.items()}
    if isinstance(data, Mapping) or not hasattr(data, "__len__") or not len(data):
        raise InputError(f"Expected a non-empty Dataset, DataFrame or list of dicts, but got {data!r:.80}.")
    if hasattr(data, "iloc"):  # a DataFrame
        table = data.to_dict("list")
    elif "input_ids" in data[0]:
        return data
    elif hasattr(data, "features"):  # a Dataset
        table = data.with_format(None)[:]
    else:
        table = {name: [row.get(name) for row in data] for name in data[0]}

    names = list(table)
    pair_indices = column_detection.find_pair_columns(names)
    label_index = names.index("labels") if "labels" in names else column_detection.find_column("label", names)
    if pair_indices is None or (label_index is None and training):
        raise InputError(f"Expected the columns source, target and label, but got {names}. Rename them.")
    columns = {"source": table[names[pair_indices[0]]], "target": table[names[pair_indices[1]]]}
    if label_index is not None:
        label_feature = getattr(data, "features", {}).get(names[label_index])
        class_names = getattr(label_feature, "names", None)
        columns["label"] = _convert_to_label_ids(table[names[label_index]], class_names, config)
    return encode_examples(processor, config, columns, training)


def _convert_to_label_ids(
    values: Sequence[object], class_names: Sequence[str] | None, config: LexicalRelationConfig
) -> list[int]:
    """Map names and ids to the model's ids. A `ClassLabel` is matched by `class_names`, since its order may differ."""
    labels = config.labels
    has_default_labels = labels == [f"LABEL_{index}" for index in range(len(labels))]
    id_by_value = {}
    for value in dict.fromkeys(values):
        label = value
        label_id = None
        if isinstance(value, Integral) and int(value) >= 0:
            if class_names and not has_default_labels:
                label = class_names[int(value)]
            elif int(value) < len(labels):
                label_id = int(value)
        if isinstance(label, str):
            label_id = find_matching_label(label, get_canonical_relation(label), labels, config.label_relations)
        if label_id is None:
            raise InputError(
                f"Expected one of the model's labels, {labels}, or its id, but got {label!r:.40}. "
                "Load the model with your labels: from_pretrained(..., id2label={0: 'first', 1: 'second'})."
            )
        id_by_value[value] = label_id
    return [id_by_value[value] for value in values]


def group_by_label(examples: Iterable[Example]) -> dict[int, list[Example]]:
    """Group `examples` by label id, preserving their order."""
    examples_by_label = defaultdict(list)
    for example in examples:
        examples_by_label[example["labels"]].append(example)
    return examples_by_label


def sample_randomly(examples: list[Example], max_size: int, seed: int = 0) -> list[Example]:
    """Return at most `max_size` examples in random order, without using the global random generator."""
    return random.Random(seed).sample(examples, min(len(examples), max_size))


def sample_stratified(examples: list[Example]) -> list[Example]:
    """Return about 500 examples at most, with an equal quota per label, evenly spaced since a file may be sorted."""
    examples_by_label = group_by_label(examples)
    quota = max(1, _MAX_STRATIFIED_SAMPLE_SIZE // len(examples_by_label))
    sample = []
    for group in examples_by_label.values():
        stride = math.ceil(len(group) / quota)
        sample += group[::stride]
    return sample
