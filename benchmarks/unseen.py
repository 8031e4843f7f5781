"""Scores models on vocabularies that are not in the pretrained models' training data.

    python -m benchmarks.unseen base large [--split validation] [--more FILE...]

Each vocabulary provides up to 250 pairs per label: hypernym, hyponym, synonym, co-hyponym and unrelated. A `broader`
link may be an is-a or a part-of link, so both predictions count as correct. A hash assigns each pair to the validation
split or the test split. Pairs that also occur in the training data are excluded.

The wrong-parent AUC is that of P(hypernym) on up to 250 leaves per vocabulary, each with one of its ancestors and with
a sibling of that ancestor.
"""

import argparse
import random
import statistics
import zlib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import torch
from datasets import load_dataset
from sklearn.metrics import f1_score, roc_auc_score
from torch import Tensor

from benchmarks.wrong_parents import CategorySampler
from hf_lrc.data.download import RemoteFile
from hf_lrc.data.generation.broad_pairs import make_lemmatized_pair_key
from hf_lrc.data.generation.vocabulary_pairs import PairSampler
from hf_lrc.inference.predictor import Predictor
from hf_lrc.metrics.scores import compute_calibration_error
from hf_lrc.relations import PRETRAINED_LABELS, Pair
from hf_lrc.vocabulary.loading import read_vocabulary
from hf_lrc.vocabulary.types import Vocabulary

VOCABULARIES = {
    "NASA": RemoteFile(
        "nasa/dictionaries/7cfa4ff370a1190dbe770ba86098d0b5ab40e3a8/thesauri/STI/NASA_Thesaurus_Alpha_SKOS.xml.bz2",
        "d0c979aa8ce75344e5d6d2459e5e4e4cbec473b30eff4281133bea54772d9102",
    ),
    "UAT": RemoteFile(
        "astrothesaurus/UAT/8886cf4f9b51f2d907fcc4836d00cbc7d6ac8b92/UAT.rdf",
        "57e3f8b80b5519a7ed034bee8b6a9df19fb1e2d358388cbb46f7e89efc054a35",
    ),
    "IAB products": RemoteFile(
        "InteractiveAdvertisingBureau/Taxonomies/b7acdcaa30d4c389d0fe022e93865ca59a4299e6/"
        "Ad Product Taxonomies/Ad Product Taxonomy 2.0.tsv",
        "cf5fafb5204e0cd0eb6803635346084ae2982fefa90b55aa9df2d697dc6404b7",
    ),
    "IAB content": RemoteFile(
        "InteractiveAdvertisingBureau/Taxonomies/b7acdcaa30d4c389d0fe022e93865ca59a4299e6/"
        "Content Taxonomies/Content Taxonomy 3.1.tsv",
        "7212cdc496ba347a03e703b1932bdcdd4fd29089b058f4edeb4d3da1f1222ea7",
    ),
}
LABEL_BY_PAIR_KIND = {
    "broader": "hypernym",
    "synonym": "synonym",
    "sibling": "co-hyponym",
    "like sibling": "co-hyponym",
    "stranger": "unrelated",
}
# A vocabulary's links do not distinguish a key from its value, so the two are scored as one label.
LABEL_MERGES = {"holonym": "hypernym", "meronym": "hyponym", "antonym": "co-hyponym"}
MERGED_LABELS = [label for label in PRETRAINED_LABELS if label not in LABEL_MERGES]
MIN_PAIRS_PER_LABEL = 10
MAX_PAIRS_PER_LABEL = 250


@cache
def load_broad_pair_keys() -> set[Pair]:
    """Return the lemmatized keys of the training pairs in the `en` and `lexicon` configs of `hf_lrc/broad`."""
    keys: set[Pair] = set()
    for config_name in ("en", "lexicon"):
        columns = load_dataset("hf_lrc/broad", config_name, split="train").to_dict()
        keys.update(map(make_lemmatized_pair_key, columns["source"], columns["target"]))
    return keys


def fetch_vocabularies() -> dict[str, Path]:
    """Download `VOCABULARIES`, and return their paths by name."""
    return {name: file.fetch() for name, file in VOCABULARIES.items()}


def assign_split(pair_key: Pair) -> str:
    """Return "validation" or "test", by a hash of `pair_key`."""
    return "validation" if zlib.crc32(repr(pair_key).encode()) % 2 == 0 else "test"


@cache
def load_cached_vocabulary(path: Path) -> Vocabulary:
    """Read the vocabulary at `path` once."""
    return read_vocabulary(path)


@cache
def sample_labeled_pairs(path: Path, split_name: str) -> list[tuple[Pair, str]]:
    """Return the `(pair, label)` examples of the vocabulary at `path` that belong to the split `split_name`."""
    sampler = PairSampler(load_cached_vocabulary(path))
    pairs_by_label: dict[str, list[Pair]] = {label: [] for label in MERGED_LABELS}
    for kind, label in LABEL_BY_PAIR_KIND.items():
        for index, (source, target, _) in enumerate(sampler.sample_pairs(kind)):
            key = make_lemmatized_pair_key(source, target)
            if assign_split(key) != split_name or key in load_broad_pair_keys():
                continue
            if kind == "broader" and index % 2 == 1:
                pairs_by_label["hyponym"].append((target, source))
            else:
                pairs_by_label[label].append((source, target))
    sampler.rng.shuffle(pairs_by_label["co-hyponym"])  # mixes the two kinds of siblings
    max_pair_count = min(MAX_PAIRS_PER_LABEL, len(pairs_by_label["hypernym"]))
    examples = []
    for label, pairs in pairs_by_label.items():
        if len(pairs) >= MIN_PAIRS_PER_LABEL:
            examples += [(pair, label) for pair in pairs[:max_pair_count]]
    return examples


@cache
def sample_category_pairs(path: Path, split_name: str) -> list[tuple[Pair, bool]]:
    """Return `((leaf, category), is_right)` examples of the vocabulary at `path`: one right and one wrong per leaf."""
    vocabulary = load_cached_vocabulary(path)
    rng = random.Random(0)
    sampler = CategorySampler(vocabulary, rng)
    leaf_ids = [concept_id for concept_id, child_ids in vocabulary.hierarchy.children.items() if not child_ids]
    rng.shuffle(leaf_ids)
    examples = []
    for leaf_id in leaf_ids:
        right_id = sampler.sample_right_category(leaf_id)
        wrong_id = right_id and sampler.sample_wrong_category(leaf_id, right_id)
        if not right_id or not wrong_id:
            continue
        right_pair = vocabulary.names[leaf_id], vocabulary.names[right_id]
        wrong_pair = vocabulary.names[leaf_id], vocabulary.names[wrong_id]
        keys = make_lemmatized_pair_key(*right_pair), make_lemmatized_pair_key(*wrong_pair)
        if assign_split(keys[0]) == split_name and load_broad_pair_keys().isdisjoint(keys):
            examples += [(right_pair, True), (wrong_pair, False)]
        if len(examples) == 2 * MAX_PAIRS_PER_LABEL:
            break
    return examples


def list_benchmark_pairs() -> list[Pair]:
    """Return the pairs of both splits of `VOCABULARIES`, which no model may be trained on."""
    pairs = []
    for path in fetch_vocabularies().values():
        for split_name in ("validation", "test"):
            pairs += [pair for pair, _ in sample_labeled_pairs(path, split_name)]
            pairs += [pair for pair, _ in sample_category_pairs(path, split_name)]
    return pairs


def compute_wrong_parent_auc(predictor: Predictor, path: Path, split_name: str) -> float:
    """Return the probability that a right category has a higher P(hypernym) than a wrong one."""
    pairs, is_right = zip(*sample_category_pairs(path, split_name), strict=True)
    logits = predictor.score_pairs(pairs).raise_for_errors().logits
    return float(roc_auc_score(is_right, logits.softmax(-1)[:, PRETRAINED_LABELS.index("hypernym")]))


def merge_label_probabilities(logits: Tensor) -> Tensor:
    """Convert logits over `PRETRAINED_LABELS` to log probabilities over `MERGED_LABELS`."""
    merged_ids = torch.tensor([MERGED_LABELS.index(LABEL_MERGES.get(label, label)) for label in PRETRAINED_LABELS])
    probabilities = torch.zeros(len(logits), len(MERGED_LABELS)).index_add(1, merged_ids, logits.softmax(-1))
    return probabilities.log()


def predict_logits(predictor: Predictor, examples: Sequence[tuple[Pair, str]]) -> tuple[Tensor, Tensor]:
    """Return the logits over `PRETRAINED_LABELS`, and the index of each example's label in `MERGED_LABELS`."""
    logits = predictor.score_pairs([pair for pair, _ in examples]).raise_for_errors().logits
    return logits, torch.tensor([MERGED_LABELS.index(label) for _, label in examples])


def score_vocabularies(predictor: Predictor, paths: Mapping[str, Path], split_name: str = "test") -> dict[str, float]:
    """Score `predictor` on one split of each vocabulary in `paths`.

    Returns:
        The macro F1 under each vocabulary's name, their `mean`, the `calibration error` over all pairs, and
        the mean `wrong-parent AUC`.
    """
    f1_scores = {}
    confidences = []
    is_correct = []
    for name, path in paths.items():
        logits, label_ids = predict_logits(predictor, sample_labeled_pairs(path, split_name))
        log_confidences, predicted_ids = merge_label_probabilities(logits).max(-1)
        f1_scores[name] = float(f1_score(label_ids, predicted_ids, labels=label_ids.unique(), average="macro"))
        confidences += log_confidences.exp().tolist()
        is_correct += (predicted_ids == label_ids).tolist()
    return f1_scores | {
        "mean": statistics.mean(f1_scores.values()),
        "calibration error": compute_calibration_error(confidences, is_correct),
        "wrong-parent AUC": statistics.mean(
            compute_wrong_parent_auc(predictor, path, split_name) for path in paths.values()
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+", help="the names or directories of the models to score")
    parser.add_argument("--split", choices=["validation", "test"], default="test", help="default: test")
    parser.add_argument("--more", nargs="+", default=[], type=Path, metavar="FILE", help="additional vocabularies")
    arguments = parser.parse_args()
    paths = fetch_vocabularies() | {path.name: path for path in arguments.more}
    for model_name in arguments.models:
        scores = score_vocabularies(Predictor.load(model_name), paths, arguments.split)
        print(model_name, *(f"{name} {score:.3f}" for name, score in scores.items()), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
