"""Evaluation of a model with a dataset's official scoring protocol."""

import logging
import os
import random
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import torch
from torch import Tensor

from hf_lrc.data.loading import CUSTOM_DATA_NAME, LabeledDataset, Split, get_pairs, load_data, select_rows
from hf_lrc.errors import InputError
from hf_lrc.inference.logit_adjustment import compute_logit_adjustment
from hf_lrc.inference.predictor import Predictor
from hf_lrc.metrics.scores import compute_spearman, compute_weighted_f1
from hf_lrc.relations import find_matching_label
from hf_lrc.tables.raw_table import ReadKeywords, ReadOptions
from hf_lrc.text.normalization import compute_pair_hash
from hf_lrc.utils.runtime_options import DeviceName, apply_runtime_options

if TYPE_CHECKING:
    from hf_lrc.inference.pipeline import LexicalRelationPipeline

log = logging.getLogger(__name__)

_MAX_PRIOR_SAMPLE_SIZE = 1500


class Evaluation(NamedTuple):
    """The result of `score_split`.

    Attributes:
        scores: The metrics, as `evaluate` returns them.
        predictions: The columns `source` and `target`. Labeled data adds `gold`, `label` and `score`, and graded
            data adds `grade` and `entailment` if the model is graded.
    """

    scores: dict[str, Any]
    predictions: dict[str, list[Any]]


@apply_runtime_options
def evaluate(
    model: "str | os.PathLike[str] | LexicalRelationPipeline",
    data: object,
    *,
    split: str | None = None,
    limit_answers: bool | None = None,
    prior: bool = True,
    language: str | None = None,
    device: "DeviceName | None" = None,
    **read_options: Unpack[ReadKeywords],
) -> dict[str, Any]:
    """Evaluate a model on labeled pairs.

    Args:
        model: A model directory, a Hub id, the name of a pretrained model, or a pipeline.
        data: The name of a built-in dataset, a file, a directory, a Hub id, a `Dataset`, a `DatasetDict`, a
            `DataFrame` or a `Vocabulary`.
        split: The split to evaluate on. Defaults to the test split, or to all rows of a single file.
        limit_answers: Restrict the predictions to the dataset's labels. Defaults to True only on a built-in benchmark.
        prior: On a benchmark that the model was not trained on, adjust the logits to the class priors of its train
            split.
        language: The language of the labels to read from a multilingual vocabulary.
        device: The device to load the model on, such as `cpu`, `cuda:1` or `mps`. By default a GPU if there is one.
        **read_options: How to read a file. See `ReadOptions`.

    Returns:
        The metrics. `f1` follows the dataset's official protocol, `pairs` is the number of scored pairs, and a graded
        dataset adds `spearman`. `left_out` counts the pairs of custom data that were excluded because the model was
        trained on them. `mapping`, `answers` and `prior` report any label mapping, restriction and logit adjustment.

    Raises:
        InputError: If the data cannot be read, its labels do not match the model's, or the model was trained on all
            of its pairs.
        ModelError: If the model cannot be loaded.
        TransferError: If the dataset cannot be downloaded.

    Example:
        >>> scores = evaluate("base", "cogalexv")
        >>> scores["pairs"]
        4260
    """
    dataset = load_data(data, ReadOptions(**read_options), language)
    rows = dataset.get_split(split)
    return score_split(Predictor.load(model), dataset, rows, limit_answers, prior).scores


def find_unseen_row_indices(predictor: Predictor, dataset: LabeledDataset, rows: Split) -> list[int]:
    """Return the indices of the `rows` that the model was not trained on, or of all rows of a built-in dataset."""
    training_hashes = set() if dataset.spec else predictor.model.pair_hashes
    pairs = get_pairs(rows)
    if training_hashes:
        return [index for index, pair in enumerate(pairs) if compute_pair_hash(*pair) not in training_hashes]
    # A model of format 1 stores no pair hashes, only the fingerprint of its training file.
    training_fingerprint = (predictor.model.config.provenance or {}).get("data_fingerprint")
    is_single_file = dataset.name == CUSTOM_DATA_NAME and "all" in dataset.splits
    if is_single_file and training_fingerprint == dataset.compute_fingerprint():
        return []
    return list(range(len(pairs)))


def score_split(
    predictor: Predictor, dataset: LabeledDataset, split: Split, limit_answers: bool | None = None, prior: bool = True
) -> Evaluation:
    """Evaluate a model on one split, without the pairs that it was trained on.

    Args:
        predictor: The model to evaluate.
        dataset: The dataset, which defines the labels and the scoring protocols.
        split: The rows to evaluate on.
        limit_answers: See `evaluate`.
        prior: See `evaluate`.

    Returns:
        The metrics and the prediction for each scored row.

    Raises:
        InputError: If no row can be scored, or the dataset's labels do not match the model's.
    """
    rows = select_rows(split, find_unseen_row_indices(predictor, dataset, split))
    if not rows["source"]:
        raise InputError(
            "Expected held-out pairs, but the model was trained on every one of these pairs. "
            "Evaluate on splits/test.tsv in the model directory, or on new pairs."
        )
    _warn_if_training_pairs_unknown(predictor, dataset)
    batch = predictor.score_pairs(get_pairs(rows), progress=True).raise_for_errors()
    entailment_scores = batch.grades.tolist() if "grade" in rows and batch.grades is not None else None
    has_labels = None not in rows["label"]

    scores: dict[str, Any] = {}
    predictions = {"source": rows["source"], "target": rows["target"]}
    if entailment_scores is not None:
        scores |= compute_spearman(entailment_scores, rows["grade"], rows.get("pos"))
    elif not has_labels:
        raise InputError(
            f"{dataset.name} has only grades, but the model predicts no entailment score. "
            "Use a pretrained model, or one that was trained on graded data."
        )
    elif "grade" in rows:
        log.warning("The model predicts no entailment score, so only its labels are evaluated.")

    if has_labels:
        if limit_answers is None:
            limit_answers = dataset.is_benchmark
        labels, probabilities, details = _predict_labels(predictor, dataset, batch.logits, limit_answers, prior)
        gold_labels = [dataset.labels[label_id] for label_id in rows["label"]]
        predictions |= {"gold": gold_labels, "label": labels, "score": probabilities}
        scores |= _compute_protocol_scores(dataset, labels, gold_labels) | details
    if entailment_scores is not None:
        predictions |= {"grade": rows["grade"], "entailment": entailment_scores}

    total_count = len(split["source"])
    scores["pairs"] = len(rows["source"])
    if excluded_count := total_count - scores["pairs"]:
        scores["left_out"] = excluded_count
        log.warning("Left out %d of %d pairs, because the model was trained on them.", excluded_count, total_count)
    return Evaluation(scores, predictions)


def map_labels_to_dataset(
    labels: Sequence[str], canonical_relations: Sequence[str | None], dataset: LabeledDataset
) -> dict[str, str]:
    """Map a model's labels to the equivalent labels of a dataset.

    Args:
        labels: The model's labels.
        canonical_relations: The canonical relation of each label, or None for a custom label.
        dataset: The dataset to map to.

    Returns:
        The dataset's label for each model label that has an equivalent.

    Raises:
        InputError: If no label matches, or a custom label of the dataset has no match.
    """
    mapping = {}
    for label, relation in zip(labels, canonical_relations, strict=True):
        label_index = find_matching_label(label, relation, dataset.labels, dataset.label_relations)
        if label_index is not None:
            mapping[label] = dataset.labels[label_index]
    unmatched_labels = [
        label
        for label, relation in zip(dataset.labels, dataset.label_relations, strict=True)
        if not relation and label not in mapping.values()
    ]
    if unmatched_labels or not mapping:
        raise InputError(
            f"The model's labels {list(labels)} cannot be matched with the dataset's labels "
            f"{unmatched_labels or dataset.labels}. Rename the dataset's labels, or train a model on this dataset."
        )
    return mapping


def _get_training_dataset_name(predictor: Predictor) -> str:
    """Return the name of the model's training dataset without its config, or "" if none is recorded."""
    provenance = predictor.model.config.provenance or {}
    return provenance.get("data", "").partition(":")[0]


def _warn_if_training_pairs_unknown(predictor: Predictor, dataset: LabeledDataset) -> None:
    """Warn if `dataset` is custom data and may overlap with training pairs of which the model stores no hashes."""
    is_pretrained_model = _get_training_dataset_name(predictor) == "broad"
    if not (dataset.spec or predictor.model.config.trained_pairs or is_pretrained_model):
        log.warning(
            "The model does not record its training pairs: it has format 1, or hf_lrc's trainer did not train it. "
            "Pairs that it was trained on cannot be excluded, so the score may be too high. Evaluate on held-out "
            "pairs only, or train the model again."
        )


def _compute_protocol_scores(
    dataset: LabeledDataset, predicted_labels: list[str], gold_labels: list[str]
) -> dict[str, Any]:
    """Return the F1 of each scoring protocol, followed by the other metrics of the official protocol."""
    official_scores, *secondary_scores = (
        compute_weighted_f1(predicted_labels, gold_labels, protocol.ignore_labels, protocol.drop_labels)
        for protocol in dataset.protocols
    )
    scores = {"f1": official_scores["f1"]}
    for protocol, protocol_scores in zip(dataset.protocols[1:], secondary_scores, strict=True):
        scores[protocol.name] = protocol_scores["f1"]
    return scores | official_scores


def _predict_labels(
    predictor: Predictor, dataset: LabeledDataset, logits: Tensor, limit_answers: bool, prior: bool
) -> tuple[list[str], list[float], dict[str, Any]]:
    """Return each row's label as the dataset names it, its probability, and the result keys that describe decoding."""
    mapping = map_labels_to_dataset(predictor.labels, predictor.label_relations, dataset)
    label_ids = []
    label_names = []
    for label_id, label in enumerate(predictor.labels):
        if label in mapping:
            label_names.append(mapping[label])
        elif limit_answers:
            continue
        elif label in dataset.labels:  # the dataset uses this name for a different relation
            label_names.append(f"{label} (the model's)")
        else:
            label_names.append(label)
        label_ids.append(label_id)

    details: dict[str, Any] = {}
    is_restricted = len(label_ids) < len(predictor.labels)
    if is_restricted:
        if len(set(label_names)) < 2:
            raise InputError(
                f"limit_answers=True (--limit-answers) leaves only the label {label_names[0]!r}, but at least 2 are "
                "required. Evaluate without that option."
            )
        details["answers"] = "limited to the data's labels"
    is_renamed = any(label.casefold() != dataset_label.casefold() for label, dataset_label in mapping.items())
    if is_restricted or is_renamed:
        details["mapping"] = {label: mapping.get(label) for label in predictor.labels}

    logits = logits[:, label_ids]
    benchmark_name = dataset.name.partition(":")[0]
    if prior and limit_answers and dataset.is_benchmark and _get_training_dataset_name(predictor) != benchmark_name:
        prior_dataset = dataset if "train" in dataset.splits else load_data(benchmark_name)
        logits = logits + _compute_prior_offsets(predictor, prior_dataset, label_ids, label_names)
        details["prior"] = f"from the train split of {prior_dataset.name}"
    probabilities, best_indices = logits.softmax(-1).max(-1)
    return [label_names[index] for index in best_indices.tolist()], probabilities.tolist(), details


def _compute_prior_offsets(
    predictor: Predictor, dataset: LabeledDataset, label_ids: list[int], label_names: list[str]
) -> Tensor:
    """Fit a logit offset for each of `label_ids` on a sample of the train split."""
    train_split = dataset.splits["train"]
    eligible_indices = [
        row_index for row_index, label_id in enumerate(train_split["label"]) if dataset.labels[label_id] in label_names
    ]
    sample_size = min(len(eligible_indices), _MAX_PRIOR_SAMPLE_SIZE)
    sample = select_rows(train_split, random.Random(0).sample(eligible_indices, sample_size))
    gold_labels = [dataset.labels[label_id] for label_id in sample["label"]]
    # Model labels that map to the same dataset label divide its count equally.
    label_counts = torch.tensor([gold_labels.count(name) / label_names.count(name) for name in label_names])
    logits = predictor.score_pairs(get_pairs(sample), progress=True).raise_for_errors().logits
    return compute_logit_adjustment(logits[:, label_ids], label_counts)
