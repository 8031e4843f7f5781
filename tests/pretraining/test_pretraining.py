"""Runs the schedule of a pretrained model on tiny models and a small vocabulary."""

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file

import hf_lrc
from hf_lrc.data.generation.broad_pairs import make_lemmatized_pair_key
from hf_lrc.relations import PRETRAINED_LABELS, get_inverse_label_ids
from hf_lrc.retrieval.sentence_encoder import SentenceEncoder
from scripts.pretraining.adapters import TrainingData, build_predictor, build_untrained_model
from scripts.pretraining.distillation import label_with_teacher
from scripts.pretraining.labeled_pairs import build_partial_label_data
from scripts.pretraining.quantization import quantize_predictor
from scripts.pretraining.schedules import Schedule, Stage
from scripts.pretraining.teacher import SimilarityCorrection, compute_soft_labels
from scripts.pretraining.transfer_pairs import sample_transfer_rows
from scripts.pretraining.transfer_sources import TransferSource, restore_word_order
from scripts.train_ready_models import list_stage_paths, run_schedule

CHILDREN_BY_CATEGORY = {
    "animal": ["dog", "cat", "horse", "tiger"],
    "object": ["chair", "table", "piano", "knife", "bread knife"],
    "material": ["stone", "glass", "ice"],
}


@pytest.fixture(scope="module")
def encoder(encoders):
    return SentenceEncoder(encoders["bert"])


@pytest.fixture(scope="module")
def transfer_rows(encoder):
    paths = [f"{category} > {child}" for category, children in CHILDREN_BY_CATEGORY.items() for child in children]
    source = TransferSource(hf_lrc.read_vocabulary([*CHILDREN_BY_CATEGORY, *paths]), anchor_count=100)
    return sample_transfer_rows([source], encoder, {make_lemmatized_pair_key("animals", "cat")}, {"tiger"})


def test_sample_transfer_rows_allows_hypernym_only_for_the_right_category(transfer_rows):
    category_rows = [row for row in transfer_rows if row["target"] in CHILDREN_BY_CATEGORY]
    assert {row["kind"] for row in category_rows} >= {"parent", "wrong category"}
    for row in category_rows:
        assert ("hypernym" in row["possible"]) == (row["source"] in CHILDREN_BY_CATEGORY[row["target"]])


def test_sample_transfer_rows_omits_excluded_pairs_and_held_out_words(transfer_rows):
    pairs = [{row["source"], row["target"]} for row in transfer_rows]
    assert {"dog", "animal"} in pairs
    assert {"cat", "animal"} not in pairs
    assert not any("tiger" in pair for pair in pairs)


def test_similarity_correction_learns_from_similarity_and_stays_symmetric():
    cosines = torch.linspace(0, 1, 200)
    logits = torch.randn(200, len(PRETRAINED_LABELS), generator=torch.Generator().manual_seed(0))
    correction = SimilarityCorrection().fit(logits, cosines, is_broader=cosines > 0.5)
    corrected_logits = correction(logits, cosines)
    hypernym_gains = (corrected_logits.softmax(-1) - logits.softmax(-1))[:, PRETRAINED_LABELS.index("hypernym")]
    assert (hypernym_gains[:50] < 0).all() and (hypernym_gains[-50:] > 0).all()
    inverse_ids = get_inverse_label_ids(PRETRAINED_LABELS)
    assert correction(logits[:, inverse_ids], cosines).allclose(corrected_logits[:, inverse_ids])


def test_similarity_correction_keeps_the_odds_of_labels_that_no_link_shows():
    cosines = torch.linspace(0, 1, 200)
    logits = torch.randn(200, len(PRETRAINED_LABELS), generator=torch.Generator().manual_seed(0))
    corrected_logits = SimilarityCorrection().fit(logits, cosines, is_broader=cosines > 0.5)(logits, cosines)
    for labels in (("hypernym", "holonym", "synonym"), ("antonym", "co-hyponym", "unrelated")):
        label_ids = list(map(PRETRAINED_LABELS.index, labels))
        assert corrected_logits[:, label_ids].softmax(-1).allclose(logits[:, label_ids].softmax(-1), atol=1e-4)


def test_compute_soft_labels_moves_half_of_an_excluded_label_to_the_preferred_one():
    soft_labels = compute_soft_labels(torch.tensor([[20.0, 0.0, 0.0]]), torch.tensor([[0.0, 1.0, 0.4]]))
    assert soft_labels.tolist() == [pytest.approx([0.5, 0.5, 0], abs=1e-6)]


def test_run_schedule_trains_each_stage_once_from_the_previous_one(encoders, encoder, transfer_rows, tmp_path):
    backbone = encoders["roberta"]
    rows = transfer_rows * 30
    loaded_stages = []

    def load_supervised_data(_):
        loaded_stages.append("supervised")
        return build_partial_label_data(rows)

    def load_distillation_data(cache_directory):
        loaded_stages.append("distillation")
        teacher = quantize_predictor(build_predictor(build_untrained_model(backbone), load_file(stage_paths[0])))
        soft_labels = label_with_teacher(transfer_rows[:2], transfer_rows[2:], teacher, encoder, cache_directory)
        return TrainingData([(row["source"], row["target"]) for row in transfer_rows], soft_labels, is_partial=False)

    stages = Stage("first", load_supervised_data, 5e-3, 16), Stage("second", load_distillation_data, 1e-4, 16)
    schedule = Schedule({}, stages, lora_rank=4)
    stage_paths = list_stage_paths("tiny", schedule, tmp_path)
    for _ in range(2):
        run_schedule("tiny", schedule, backbone, tmp_path)

    assert loaded_stages == ["supervised", "distillation"]
    with safe_open(stage_paths[0], "pt") as stage_file:
        assert stage_file.metadata() == {"pairs": str(len(rows))}
    first_weights, second_weights = map(load_file, stage_paths)
    up_key = next(key for key in first_weights if key.endswith(".up"))
    change = (second_weights[up_key] - first_weights[up_key]).float().norm()
    assert 0 < change < 0.2 * first_weights[up_key].float().norm()


def test_restore_word_order_reverses_an_inverted_heading_but_no_enumeration():
    assert restore_word_order("Leukemia, Myeloid, Acute") == "Acute Myeloid Leukemia"
    assert restore_word_order("Amino Acids, Peptides, and Proteins") == "Amino Acids, Peptides, and Proteins"
