"""The whole training schedule of each pretrained model, from its backbone."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
from torch.nn import functional

from hf_lrc.data.builder import Row
from hf_lrc.inference.predictor import Predictor
from hf_lrc.retrieval.sentence_encoder import load_sentence_encoder
from hf_lrc.training.recipes import Recipe
from scripts.pretraining.adapters import TrainingData
from scripts.pretraining.distillation import label_with_teacher, load_transfer_rows
from scripts.pretraining.labeled_pairs import (
    build_partial_label_data,
    compute_label_weights,
    load_broad_rows,
    load_lexicon_rows,
    load_wordnet_rows,
)
from scripts.pretraining.quantization import quantize_predictor

TEACHER_MODEL_NAME = "large"
# These pairs of `hf_lrc/broad` are reserved for distillation, because the transfer set has few antonyms, synonyms,
# verbs and adjectives.
_DISTILLED_BROAD_PAIR_COUNT = 45_000
_LARGE_PAIR_COUNT = 66_000
_MULTILINGUAL_SUPERVISED_PAIR_COUNT = 105_000
_MULTILINGUAL_DISTILLED_PAIR_COUNT = 55_000


class Stage(NamedTuple):
    """One epoch of training. `load_data` receives a directory in which it may cache intermediate results."""

    description: str
    load_data: Callable[[Path], TrainingData]
    learning_rate: float
    batch_size: int = 64


class Schedule(NamedTuple):
    """The stages of one model, each of which continues from the previous one.

    Attributes:
        backbone: The Hub id in `base_model` and the commit hash in `revision`.
    """

    backbone: dict[str, str]
    stages: tuple[Stage, ...]
    lora_rank: int = 32
    lora_boost: float = 1.0
    is_multilingual: bool = False

    def build_recipe(self, stage: Stage) -> Recipe:
        """Return the hyperparameters of `stage`."""
        return Recipe(
            epochs=1,
            learning_rate=stage.learning_rate,
            batch_size=stage.batch_size,
            warmup=0.04,
            adam_beta2=0.98,
            dropout=False,
            lora_rank=self.lora_rank,
            lora_boost=self.lora_boost,
            normalise_terms=True,
            share_frame=True,
        )


def _load_wordnet_data(_: Path) -> TrainingData:
    return build_partial_label_data(load_wordnet_rows())


def _load_broad_data(_: Path) -> TrainingData:
    return build_partial_label_data(load_broad_rows("en")[_DISTILLED_BROAD_PAIR_COUNT:] + load_lexicon_rows())


def _load_specialist_data(_: Path) -> TrainingData:
    # The previous stage had all "everyday" pairs, so a third of them is enough, plus all antonyms.
    rows = [
        row
        for index, row in enumerate(load_broad_rows("en"))
        if row["kind"] != "everyday" or row["possible"][0] == "antonym" or index % 3 == 0
    ]
    return build_partial_label_data(rows[:_LARGE_PAIR_COUNT] + load_lexicon_rows())


def _load_multilingual_data(_: Path) -> TrainingData:
    return build_partial_label_data(load_broad_rows("multilingual")[:_MULTILINGUAL_SUPERVISED_PAIR_COUNT])


def _run_teacher(rows: list[Row], transfer_rows: list[Row], cache_directory: Path) -> torch.Tensor:
    model = quantize_predictor(Predictor.load(TEACHER_MODEL_NAME))
    return label_with_teacher(rows, transfer_rows, model, load_sentence_encoder(None, "en"), cache_directory)


def _build_distillation_data(rows: list[Row], soft_labels: torch.Tensor, supervised_rows: list[Row]) -> TrainingData:
    """Return `rows` with `soft_labels`, followed by `supervised_rows` with their own labels."""
    own_labels = functional.normalize(compute_label_weights(supervised_rows), p=1)
    pairs = [(row["source"], row["target"]) for row in rows + supervised_rows]
    return TrainingData(pairs, torch.cat([soft_labels, own_labels]), is_partial=False)


def _load_transfer_data(cache_directory: Path) -> TrainingData:
    broad_rows = load_broad_rows("en")[:_DISTILLED_BROAD_PAIR_COUNT]
    transfer_rows = load_transfer_rows(cache_directory)
    soft_labels = _run_teacher(broad_rows, transfer_rows, cache_directory)
    return _build_distillation_data(broad_rows + transfer_rows, soft_labels, load_lexicon_rows())


def _load_translated_transfer_data(cache_directory: Path) -> TrainingData:
    unused_rows = load_broad_rows("multilingual")[_MULTILINGUAL_SUPERVISED_PAIR_COUNT:]
    rows = unused_rows[:_MULTILINGUAL_DISTILLED_PAIR_COUNT]
    english_rows = [row | {"source": row["english_source"], "target": row["english_target"]} for row in rows]
    # Translations and antonyms are this model's least accurate pairs.
    hard_rows = [
        row for row in unused_rows[len(rows) :] if row["kind"] == "translation" or row["possible"] == ["antonym"]
    ]
    supervised_rows = hard_rows + load_lexicon_rows(is_multilingual=True)
    return _build_distillation_data(rows, _run_teacher(english_rows, [], cache_directory), supervised_rows)


SCHEDULES = {
    "large": Schedule(
        {"base_model": "FacebookAI/roberta-large", "revision": "722cf37b1afa9454edce342e7895e588b6ff1d59"},
        (
            Stage("hf_lrc/wordnet", _load_wordnet_data, 5e-4),
            Stage("hf_lrc/broad and its model-labelled lexicon", _load_specialist_data, 2.5e-4, batch_size=32),
        ),
        lora_rank=16,
    ),
    "base": Schedule(
        {"base_model": "FacebookAI/roberta-base", "revision": "e2da8e2f811d1448a5b465c236feacd80ffbac7b"},
        (
            Stage("hf_lrc/broad and its model-labelled lexicon", _load_broad_data, 4e-4),
            Stage("more of hf_lrc/broad and the transfer set, distilled from large", _load_transfer_data, 3e-4),
        ),
        lora_boost=2.0,
    ),
    "multilingual": Schedule(
        {
            "base_model": "sentence-transformers/paraphrase-multilingual-mpnet-base-v2",
            "revision": "4328cf26390c98c5e3c738b4460a05b95f4911f5",
        },
        (
            Stage("hf_lrc/broad", _load_multilingual_data, 8e-4, batch_size=48),
            Stage("hf_lrc/broad, distilled from large", _load_translated_transfer_data, 6e-4),
        ),
        is_multilingual=True,
    ),
}
