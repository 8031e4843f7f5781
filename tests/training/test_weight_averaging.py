import logging
import re

import pytest
import tiny
import torch
from safetensors.torch import load_file

import hf_lrc
from hf_lrc.inference.predictor import Predictor

ROWS = tiny.make_labeled_rows(tiny.SOURCES[:3])
SWAPPED_LABELS = {"hypernym": "synonym", "synonym": "hypernym"}
SWAPPED_ROWS = [(source, target, SWAPPED_LABELS.get(label, label)) for source, target, label in ROWS]


def parse_initial_fraction(log_text):
    match = re.search(r"final weights = ([\d.]+)% initial model \+ ([\d.]+)% fine-tuned model", log_text)
    assert float(match[1]) + float(match[2]) == 100
    return float(match[1]) / 100


# The initial model already fits ROWS, so it gets the maximum fraction for those.
@pytest.mark.parametrize(("rows", "min_fraction", "max_fraction"), [(ROWS, 0.75, 0.75), (SWAPPED_ROWS, 0.125, 0.625)])
def test_train_averages_weights_as_far_as_training_accuracy_allows(
    rows, min_fraction, max_fraction, model_dir, tmp_path, caplog
):
    data_path = tiny.write_rows(tmp_path / "pairs.tsv", rows)
    settings = tiny.FAST_SETTINGS | {"model": model_dir, "batch_size": 8, "epochs": 20}
    hf_lrc.train(data_path, output_dir=tmp_path / "fine_tuned", average_with_start=False, **settings)
    with caplog.at_level(logging.INFO, "hf_lrc"):
        hf_lrc.train(data_path, output_dir=tmp_path / "averaged", **settings)
    fraction = parse_initial_fraction(caplog.text)
    assert min_fraction <= fraction <= max_fraction

    initial_weights = load_file(f"{model_dir}/model.safetensors")
    fine_tuned_weights = load_file(tmp_path / "fine_tuned/model.safetensors")
    averaged_weights = load_file(tmp_path / "averaged/model.safetensors")
    for name, initial_weight in initial_weights.items():
        if name.startswith("encoder."):
            expected = fine_tuned_weights[name].lerp(initial_weight, fraction)
            torch.testing.assert_close(averaged_weights[name], expected, atol=1e-5, rtol=0)

    predictor = Predictor.load(tmp_path / "averaged")
    predictions = predictor.format_predictions(predictor.score_pairs([row[:2] for row in rows]))
    correct_count = sum(prediction["label"] == row[2] for prediction, row in zip(predictions, rows, strict=True))
    assert correct_count >= 0.9 * len(rows)


def test_train_on_graded_data_keeps_at_least_half_of_initial_weights(model_dir, tmp_path, caplog):
    rows = [(*row, 5.5 if row[2] == "hypernym" else 0.0) for row in SWAPPED_ROWS]
    data_path = tiny.write_rows(tmp_path / "graded.tsv", rows, ("source", "target", "label", "grade"))
    with caplog.at_level(logging.INFO, "hf_lrc"):
        hf_lrc.train(
            data_path, model=model_dir, output_dir=tmp_path / "model", **tiny.FAST_SETTINGS | {"batch_size": 8}
        )
    assert parse_initial_fraction(caplog.text) >= 0.5
