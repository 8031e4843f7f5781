import shutil

import pytest
import tiny
import torch
from transformers import pipeline

import hf_lrc
from hf_lrc.training.calibration import fit_temperature

VALIDATION_ROWS = tiny.make_labeled_rows(tiny.SOURCES[14:17])
TEST_PAIRS = [row[:2] for row in tiny.make_labeled_rows(tiny.SOURCES[17:])]
WRONG_LABELS = {"hypernym": "synonym", "synonym": "unrelated", "unrelated": "hypernym"}


def corrupt_labels(rows):
    """Give every third row a wrong label."""
    return [
        (source, target, WRONG_LABELS[label] if index % 3 == 0 else label)
        for index, (source, target, label) in enumerate(rows)
    ]


def get_scores(predictions):
    return torch.tensor([prediction["score"] for prediction in predictions])


@pytest.fixture
def retrain_and_predict(encoders, splits, tmp_path):
    """Repeats the run of the `trained` fixture with one split file replaced, and predicts `TEST_PAIRS`."""

    def run(file_name, rows):
        shutil.copytree(splits, tmp_path / "data")
        tiny.write_rows(tmp_path / "data" / file_name, rows)
        hf_lrc.train(tmp_path / "data", model=encoders["roberta"], output_dir=tmp_path / "model", **tiny.FAST_SETTINGS)
        return pipeline("lexical-relation", model=str(tmp_path / "model"))(TEST_PAIRS)

    return run


def test_train_calibrates_scores_to_validation_accuracy_and_keeps_labels(retrain_and_predict, relate):
    baseline = relate(TEST_PAIRS)
    calibrated = retrain_and_predict("val.tsv", corrupt_labels(VALIDATION_ROWS))
    assert [prediction["label"] for prediction in calibrated] == [prediction["label"] for prediction in baseline]
    assert get_scores(baseline).mean() > 0.9
    assert get_scores(calibrated).mean() == pytest.approx(2 / 3, abs=0.1)


@pytest.mark.parametrize(("file_name", "sources"), [("test.tsv", tiny.SOURCES[17:]), ("val.tsv", tiny.SOURCES[:3])])
def test_train_does_not_calibrate_on_test_or_training_pairs(retrain_and_predict, relate, file_name, sources):
    predictions = retrain_and_predict(file_name, corrupt_labels(tiny.make_labeled_rows(sources)))
    assert torch.allclose(get_scores(predictions), get_scores(relate(TEST_PAIRS)), atol=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_fit_temperature_recovers_logit_scale(seed):
    generator = torch.Generator().manual_seed(seed)
    logits = 2 * torch.randn(2000, 2 + seed, generator=generator)
    labels = logits.softmax(-1).multinomial(1, generator=generator)[:, 0]
    logit_scale = 1 + seed / 2
    assert fit_temperature(logits * logit_scale, labels) == pytest.approx(logit_scale, rel=0.1)


@pytest.mark.parametrize("seed", range(10))
def test_fit_temperature_returns_1_if_all_predictions_are_correct(seed):
    logits = 2 * torch.randn(2000, 2 + seed, generator=torch.Generator().manual_seed(seed))
    assert fit_temperature(logits, logits.argmax(-1)) == 1


def test_fit_temperature_limits_effect_of_single_error():
    assert 1 < fit_temperature(torch.tensor([[5.0, 0.0]]), torch.tensor([1])) < 2.5
