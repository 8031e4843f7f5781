"""Training data whose labels come from the links of WordNet, of the training vocabularies and of the lexicon."""

import torch
from datasets import load_dataset
from torch import Tensor

from hf_lrc.data.builder import Row
from hf_lrc.data.generation.wordnet_pairs import get_held_out_words
from hf_lrc.relations import PRETRAINED_LABELS
from hf_lrc.text.normalization import normalize_term
from scripts.pretraining.adapters import TrainingData

# The weight of each label in a row's `possible` column other than the first, whose weight is 1.
SECONDARY_LABEL_WEIGHT = 0.4
# The lexicon is small, so the pairs that it lists are oversampled by this factor.
LEXICON_REPEAT_COUNT = 3


def load_broad_rows(config_name: str) -> list[Row]:
    """Return the train split of one config of `hf_lrc/broad`."""
    return load_dataset("hf_lrc/broad", config_name, split="train").to_list()


def load_wordnet_rows() -> list[Row]:
    """Return the train split of `hf_lrc/wordnet`, with a `possible` column."""
    rows = load_dataset("hf_lrc/wordnet", split="train").to_list()
    return [row | {"possible": [PRETRAINED_LABELS[row["label"]]]} for row in rows]


def load_lexicon_rows(is_multilingual: bool = False) -> list[Row]:
    """Return the oversampled rows of the lexicon, without WordNet's held-out words."""
    held_out_words = get_held_out_words(load_dataset("hf_lrc/wordnet"))
    rows = []
    for row in load_broad_rows("lexicon"):
        terms = normalize_term(row["source"]), normalize_term(row["target"])
        if held_out_words.isdisjoint(terms) if row["language"] == "en" else is_multilingual:
            rows.append(row)
    listed_rows = [row for row in rows if row["kind"] == "stated"]
    return rows + listed_rows * (LEXICON_REPEAT_COUNT - 1)


def compute_label_weights(rows: list[Row]) -> Tensor:
    """Return 1 for the first label in each row's `possible`, `SECONDARY_LABEL_WEIGHT` for the others, and 0 else."""
    weights = []
    for row in rows:
        weight_by_label = dict.fromkeys(row["possible"], SECONDARY_LABEL_WEIGHT) | {row["possible"][0]: 1.0}
        weights.append([weight_by_label.get(label, 0.0) for label in PRETRAINED_LABELS])
    return torch.tensor(weights)


def build_partial_label_data(rows: list[Row]) -> TrainingData:
    """Return data in which any of a row's `possible` labels is correct."""
    return TrainingData([(row["source"], row["target"]) for row in rows], compute_label_weights(rows), is_partial=True)
