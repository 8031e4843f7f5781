import random

import pytest
import tiny
import torch

import hf_lrc
from hf_lrc import InputError
from hf_lrc.data import catalog
from hf_lrc.data.loading import LabeledDataset
from hf_lrc.inference.evaluation import map_labels_to_dataset
from hf_lrc.inference.logit_adjustment import compute_logit_adjustment
from hf_lrc.relations import PRETRAINED_LABELS, find_matching_label
from hf_lrc.text.normalization import compute_pair_hash

UNSEEN_ROWS = tiny.make_labeled_rows(tiny.SOURCES[14:])


def write_two_label_file(directory, hypernym_name, synonym_name):
    """Write `UNSEEN_ROWS` without the label `unrelated`, which the model still predicts for a third of them."""
    rows = [
        (source, target, hypernym_name if label == "hypernym" else synonym_name)
        for source, target, label in UNSEEN_ROWS
    ]
    return tiny.write_rows(directory / f"{synonym_name}.tsv", rows)


def make_empty_dataset(name):
    relation_by_label = catalog.get_dataset_spec(name).labels
    return LabeledDataset(name, {}, list(relation_by_label), list(relation_by_label.values()))


def test_evaluate_excludes_training_pairs_regardless_of_order_and_case(model_dir, tmp_path):
    rows = [(source.title(), target, label) for source, target, label in tiny.ROWS]
    shuffled_path = tiny.write_rows(tmp_path / "shuffled.tsv", random.Random(0).sample(rows, len(rows)))
    unseen_scores = hf_lrc.evaluate(model_dir, tiny.write_rows(tmp_path / "unseen.tsv", UNSEEN_ROWS))
    training_pair_count = len(tiny.ROWS) - len(UNSEEN_ROWS)
    assert hf_lrc.evaluate(model_dir, shuffled_path) == unseen_scores | {"left_out": training_pair_count}


def test_evaluate_rejects_a_file_with_only_training_pairs(model_dir, splits):
    with pytest.raises(InputError, match="trained on every one"):
        hf_lrc.evaluate(model_dir, splits / "train.tsv")


def test_evaluate_gives_the_same_score_for_label_aliases(model_dir, tmp_path):
    canonical_scores = hf_lrc.evaluate(model_dir, write_two_label_file(tmp_path, "hypernym", "synonym"))
    alias_scores = hf_lrc.evaluate(model_dir, write_two_label_file(tmp_path, "hyper", "syn"))
    assert alias_scores["f1"] == canonical_scores["f1"]
    assert alias_scores["mapping"] == {"hypernym": "hyper", "synonym": "syn", "unrelated": None}
    assert "answers" not in alias_scores


def test_evaluate_limit_answers_restricts_the_predicted_labels(model_dir, tmp_path):
    path = write_two_label_file(tmp_path, "hyper", "syn")
    restricted_scores = hf_lrc.evaluate(model_dir, path, limit_answers=True)
    assert restricted_scores["f1"] != hf_lrc.evaluate(model_dir, path)["f1"]
    assert "limited" in restricted_scores["answers"]


def test_evaluate_limit_answers_requires_two_labels(model_dir, tmp_path):
    with pytest.raises(InputError, match="only the label 'hyper'"):
        hf_lrc.evaluate(model_dir, write_two_label_file(tmp_path, "hyper", "hyper"), limit_answers=True)


@pytest.mark.parametrize(("format_version", "expects_warning"), [(1, True), (2, False)])
def test_evaluate_warns_if_the_model_records_no_training_pairs(
    format_version, expects_warning, checkout, tmp_path, caplog
):
    model_directory = checkout / f"tests/fixtures/format_{format_version}/mask"
    path = tiny.write_rows(tmp_path / "pairs.tsv", [("ice", "cream", "hypernym"), ("hot", "cold", "unrelated")])
    hf_lrc.evaluate(model_directory, path)
    assert ("does not record its training pairs" in caplog.text) == expects_warning


def test_train_excludes_test_pairs_seen_by_it_or_the_initial_model(model_dir, tmp_path):
    tiny.write_rows(tmp_path / "train.tsv", tiny.make_labeled_rows(tiny.SOURCES[14:17]))
    tiny.write_rows(tmp_path / "test.tsv", tiny.ROWS)
    scores = hf_lrc.train(tmp_path, model=model_dir, output_dir=tmp_path / "model", epochs=1).scores
    assert (scores["pairs"], scores["left_out"]) == (36, len(tiny.ROWS) - 36)


@pytest.mark.parametrize("pair", [("Ice_Cream", "dessert"), ("dessert", "ice-cream")])
def test_compute_pair_hash_is_stable(pair):
    assert compute_pair_hash(*pair) == 1519234418248245219


def test_find_matching_label_prefers_the_relation_over_the_name():
    assert find_matching_label("mero", "meronym", ["mero", "HasA"], ["holonym", "has"]) == 1


def test_find_matching_label_matches_custom_labels_case_insensitively():
    assert find_matching_label("Tool", None, ["place", "tool"], [None, None]) == 1


def test_find_matching_label_returns_none_without_a_match():
    assert find_matching_label("event", "event", ["attri"], ["attribute"]) is None


@pytest.mark.parametrize(
    ("dataset_name", "expected_mapping"),
    [
        ("cogalexv", {"hypernym": "HYPER", "holonym": "PART_OF", "hyponym": None, "meronym": None}),
        ("bless", {"hypernym": "hyper", "meronym": "mero", "holonym": None}),
        ("khn", {"hypernym": "hypo", "hyponym": None, "meronym": "mero", "unrelated": "false"}),
        ("hyperlex", {"hypernym": "hyp", "hyponym": "r-hyp", "holonym": "mero", "meronym": None}),
        ("evalution", {"holonym": "PartOf", "meronym": "HasA", "unrelated": None}),
    ],
)
def test_map_labels_to_dataset_preserves_the_direction(dataset_name, expected_mapping):
    mapping = map_labels_to_dataset(PRETRAINED_LABELS, PRETRAINED_LABELS, make_empty_dataset(dataset_name))
    assert {label: mapping.get(label) for label in expected_mapping} == expected_mapping


def test_map_labels_to_dataset_skips_an_equal_name_with_the_opposite_direction():
    bless = make_empty_dataset("bless")
    assert "mero" not in map_labels_to_dataset(bless.labels, bless.label_relations, make_empty_dataset("hyperlex"))


def test_compute_logit_adjustment_matches_the_class_priors():
    logits = torch.randn(500, 3, generator=torch.Generator().manual_seed(0)) * 3
    offsets = compute_logit_adjustment(logits, torch.tensor([799, 149, 49]))
    mean_probabilities = (logits + offsets).softmax(-1).mean(0)
    assert mean_probabilities.tolist() == pytest.approx([0.8, 0.15, 0.05], abs=1e-3)
