"""Tests that require the published datasets and WordNet."""

import itertools
import os
from pathlib import Path

import evaluate
import numpy as np
import pytest
from datasets import load_dataset
from transformers import pipeline

import hf_lrc
from hf_lrc.data.generation.broad_pairs import get_excluded_pairs, make_lemmatized_pair_key
from hf_lrc.data.loading import get_pairs, load_data
from hf_lrc.relations import PRETRAINED_LABELS

pytestmark = pytest.mark.real

EXPECTED_SPLIT_SIZES = {
    "cogalexv": {"train": 3054, "test": 4260},
    "evalution": {"train": 5160, "validation": 372, "test": 1846},
    "root09": {"train": 8933, "validation": 638, "test": 3191},
    "bless": {"train": 18582, "validation": 1327, "test": 6637},
    "khn": {"train": 40256, "validation": 2876, "test": 14377},
    "hyperlex:random": {"train": 1831, "validation": 130, "test": 655},
    "hyperlex:lexical": {"train": 1133, "validation": 85, "test": 269},
    "cogalexvi:en": {"train": 5210, "validation": 1736, "test": 1738},
    "cogalexvi:de+zh": {"train": 4882 + 2514, "validation": 1627 + 838, "test": 1628 + 838},
    "cogalexvi:it": {"test": 1007},
}


def make_unordered_key(pair):
    """Normalize a pair independently of the key functions that the generators use."""
    return frozenset(term.lower().replace("_", " ").strip() for term in pair)


def collect_pair_keys(splits):
    return {make_unordered_key(pair) for split in splits for pair in get_pairs(split)}


@pytest.fixture(scope="module")
def benchmark_evaluation_keys():
    """The keys of the validation and test pairs of every benchmark, except the HyperLex translations."""
    keys = set()
    for name in EXPECTED_SPLIT_SIZES:
        splits = load_data(name).splits
        keys |= collect_pair_keys(split for split_name, split in splits.items() if split_name != "train")
    return keys


@pytest.fixture(scope="module")
def wordnet_dataset():
    return load_data("wordnet")


@pytest.mark.parametrize("name", EXPECTED_SPLIT_SIZES)
def test_load_data_returns_every_published_row(name):
    splits = load_data(name).splits
    assert {split_name: len(split["label"]) for split_name, split in splits.items()} == EXPECTED_SPLIT_SIZES[name]
    for split in splits.values():
        assert all(split["source"]) and all(split["target"])


@pytest.mark.parametrize(
    ("language", "official_f1", "all_rows_f1"),
    [("en", 0.5173, 0.4647), ("de", 0.5001, 0.4495), ("zh", 0.8812, 0.8565), ("it", 0.4783, 0.4024)],
)
def test_weighted_f1_reproduces_the_scores_of_the_cogalexvi_winner(language, official_f1, all_rows_f1):
    path = Path(os.environ.get("HF_LRC_MIRROR", "")) / "samples" / f"transrelation_predictions_{language}.tsv"
    if not path.exists():
        pytest.skip("HF_LRC_MIRROR does not contain the winning system's predictions")
    dataset = load_data(f"cogalexvi:{language}")
    references = [dataset.labels[label_id] for label_id in dataset.get_split("test")["label"]]
    predictions = [line.split("\t")[2].strip() for line in path.read_text(encoding="utf-8").splitlines()]
    metric = evaluate.load("hf_lrc/weighted_f1")
    scores = []
    for protocol in dataset.protocols:
        result = metric.compute(
            predictions=predictions,
            references=references,
            ignore_labels=protocol.ignore_labels,
            drop_labels=protocol.drop_labels,
        )
        scores.append(result["f1"])
    assert scores == pytest.approx([official_f1, all_rows_f1], abs=5e-5)


def test_load_data_wordnet_excludes_benchmark_validation_and_test_pairs(wordnet_dataset, benchmark_evaluation_keys):
    assert not collect_pair_keys(wordnet_dataset.splits.values()) & benchmark_evaluation_keys


@pytest.mark.parametrize("split_name", ["validation", "test"])
def test_load_data_wordnet_has_an_unseen_term_in_each_held_out_pair(split_name, wordnet_dataset):
    train_terms = {term for pair in get_pairs(wordnet_dataset.splits["train"]) for term in pair}
    assert not any(train_terms.issuperset(pair) for pair in get_pairs(wordnet_dataset.splits[split_name]))


def test_load_data_wordnet_has_every_label_in_the_test_split(wordnet_dataset):
    assert set(wordnet_dataset.splits["test"]["label"]) == set(range(len(PRETRAINED_LABELS)))


def test_load_data_wordnet_reproduces_the_rows_that_the_pretrained_models_were_trained_on(wordnet_dataset):
    assert wordnet_dataset.compute_fingerprint() == "453d009112e1089b"


def test_load_data_broad_excludes_benchmark_validation_and_test_pairs(benchmark_evaluation_keys):
    broad_keys = collect_pair_keys(load_data("broad:en").splits.values())
    translated_keys = collect_pair_keys(load_data("hyperlex:de+it+hr").splits.values())
    assert not broad_keys & (benchmark_evaluation_keys | translated_keys)
    # Train pairs are not excluded. Their overlap shows that the keys of the two datasets are comparable.
    assert broad_keys & collect_pair_keys([load_data("evalution").splits["train"]])


def test_load_dataset_broad_lexicon_excludes_all_evaluation_pairs(checkout):
    rows = load_dataset("hf_lrc/broad", "lexicon", split="train").to_dict()
    evaluation_pairs = []
    for line in (checkout / "benchmarks" / "queries_test.txt").read_text(encoding="utf-8").splitlines():
        evaluation_pairs += itertools.combinations(line.split(", "), 2)
    for line in (checkout / "benchmarks" / "everyday.tsv").read_text(encoding="utf-8").splitlines():
        source, _, targets = line.split("\t")
        evaluation_pairs += [(source, target) for target in targets.split(", ")]
    excluded_keys = get_excluded_pairs() | {make_lemmatized_pair_key(*pair) for pair in evaluation_pairs}
    assert set(rows["language"]) == {"en", "de", "fr", "nl", "pt"}
    assert excluded_keys.isdisjoint(make_lemmatized_pair_key(*pair) for pair in get_pairs(rows))


@pytest.mark.parametrize("model_name", ["base", pytest.param("large", marks=pytest.mark.slow)])
def test_pipeline_scores_are_calibrated_on_unseen_words(model_name):
    test_split = load_dataset("hf_lrc/wordnet", split="test")
    predictions = pipeline("lexical-relation", model=hf_lrc.ready_model(model_name))(test_split)
    scores = np.array([prediction["score"] for prediction in predictions])
    predicted_labels = np.array([prediction["label"] for prediction in predictions])
    is_correct = predicted_labels == test_split.features["label"].int2str(test_split["label"])
    bin_indices = (scores * 10).astype(int)
    calibration_error = np.abs(np.bincount(bin_indices, scores - is_correct)).sum() / len(scores)
    assert calibration_error <= 0.05


def test_analyze_runs_all_five_statistical_tests(tmp_path):
    results = hf_lrc.analyze("base", "evalution", split="validation", output=tmp_path / "page.html")
    assert list(results["tests"]) == ["Relation", "Polysemy", "Part of speech", "Domain", "Prototypicality"]
    assert all(0 <= test["p"] <= 1 for test in results["tests"].values())
