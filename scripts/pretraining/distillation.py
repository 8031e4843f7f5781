"""Training data whose soft labels come from the teacher."""

import json
from functools import cache
from pathlib import Path

import torch
from datasets import load_dataset
from torch import Tensor

from benchmarks import unseen
from hf_lrc.data.builder import Row
from hf_lrc.data.generation.broad_pairs import get_excluded_pairs, make_lemmatized_pair_key
from hf_lrc.data.generation.wordnet_pairs import get_held_out_words
from hf_lrc.data.loading import get_pairs
from hf_lrc.inference.predictor import Predictor
from hf_lrc.relations import Pair
from hf_lrc.retrieval.sentence_encoder import SentenceEncoder, load_sentence_encoder
from hf_lrc.utils.atomic_write import write_json
from scripts.pretraining.labeled_pairs import compute_label_weights
from scripts.pretraining.teacher import (
    SimilarityCorrection,
    compute_cached_logits,
    compute_cosines,
    compute_soft_labels,
)
from scripts.pretraining.transfer_pairs import sample_transfer_rows
from scripts.pretraining.transfer_sources import iter_transfer_sources

DEFAULT_WORKING_DIRECTORY = Path(__file__).parents[2] / "runs" / "ready"
# About half of the sampled pairs. Labelling and training on these takes 1.5 hours on one CPU core.
TRANSFER_PAIR_COUNT = 80_000


def load_transfer_rows(cache_directory: Path = DEFAULT_WORKING_DIRECTORY) -> list[Row]:
    """Return the transfer set, without any evaluation pair. It is sampled once, and saved in `cache_directory`."""
    cache_path = cache_directory / "transfer-pairs.json"
    if not cache_path.exists():
        wordnet_splits = load_dataset("hf_lrc/wordnet")
        evaluation_pairs = unseen.list_benchmark_pairs()
        evaluation_pairs += get_pairs(load_dataset("hf_lrc/broad", "en", split="validation").to_dict())
        for split_name in ("validation", "test"):
            evaluation_pairs += get_pairs(wordnet_splits[split_name].to_dict())
        excluded_keys = get_excluded_pairs() | {make_lemmatized_pair_key(*pair) for pair in evaluation_pairs}
        encoder = load_sentence_encoder(None, "en")
        rows = sample_transfer_rows(iter_transfer_sources(), encoder, excluded_keys, get_held_out_words(wordnet_splits))
        cache_directory.mkdir(parents=True, exist_ok=True)
        write_json(cache_path, rows)
    return json.loads(cache_path.read_text(encoding="utf-8"))[:TRANSFER_PAIR_COUNT]


@cache
def load_seen_pair_keys() -> set[Pair]:
    """Return the lemmatized keys of the pairs in the schedule of `base`: `hf_lrc/broad` and the transfer set."""
    transfer_keys = {make_lemmatized_pair_key(row["source"], row["target"]) for row in load_transfer_rows()}
    return unseen.load_broad_pair_keys() | transfer_keys


def label_with_teacher(
    rows: list[Row], transfer_rows: list[Row], model: Predictor, encoder: SentenceEncoder, cache_directory: Path
) -> Tensor:
    """Return the soft labels of `rows` by `model`, then those of `transfer_rows` by `model` and `encoder`."""
    pairs = [(row["source"], row["target"]) for row in rows + transfer_rows]
    logits = compute_cached_logits(model, pairs, cache_directory)
    if transfer_rows:
        transfer_logits, cosines = logits[len(rows) :], compute_cosines(encoder, pairs[len(rows) :])
        is_broader = torch.tensor([row["kind"] in ("parent", "ancestor") for row in transfer_rows])
        is_category = is_broader | torch.tensor([row["kind"] == "wrong category" for row in transfer_rows])
        correction = SimilarityCorrection()
        correction.fit(transfer_logits[is_category], cosines[is_category], is_broader[is_category])
        logits[len(rows) :] = correction(transfer_logits, cosines)
    return compute_soft_labels(logits, compute_label_weights(rows + transfer_rows))
