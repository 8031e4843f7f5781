import evaluate
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from hf_lrc import InputError
from hf_lrc.metrics.scores import compute_calibration_error, compute_weighted_f1

REFERENCES = ["SYN", "SYN", "ANT", "RANDOM", "RANDOM"]
PREDICTIONS = ["SYN", "ANT", "ANT", "SYN", "RANDOM"]


def compute_f1_metric(**overrides):
    inputs = {"predictions": PREDICTIONS, "references": REFERENCES} | overrides
    return evaluate.load("hf_lrc/weighted_f1").compute(**inputs)


def test_weighted_f1_ignore_labels_keeps_false_positives():
    scores = compute_f1_metric(ignore_labels=["RANDOM"])
    assert scores["f1"] == pytest.approx((2 * 1 / 2 + 2 / 3) / 3)
    assert scores["per_class"]["SYN"] == {"precision": 0.5, "recall": 0.5, "f1": 0.5, "support": 2}


def test_weighted_f1_drop_labels_removes_false_positives():
    assert compute_f1_metric(drop_labels=["RANDOM"])["f1"] == pytest.approx(2 / 3)


def test_weighted_f1_accumulates_tensors_arrays_and_scalars():
    metric = evaluate.load("hf_lrc/weighted_f1")
    metric.add_batch(predictions=torch.tensor([0, 1]), references=np.array([0, 1]))
    metric.add(prediction=np.int64(1), reference=0)
    assert metric.compute()["recall"] == pytest.approx(2 / 3)


def test_weighted_f1_add_accepts_plural_keywords():
    metric = evaluate.load("hf_lrc/weighted_f1")
    for prediction, reference in zip(PREDICTIONS, REFERENCES, strict=True):
        metric.add(predictions=prediction, references=reference)
    assert metric.compute()["f1"] == pytest.approx(f1_score(REFERENCES, PREDICTIONS, average="weighted"))


def test_weighted_f1_add_works_in_a_combined_metric():
    metric = evaluate.combine(["hf_lrc/weighted_f1"])
    for prediction, reference in zip(PREDICTIONS, REFERENCES, strict=True):
        metric.add(prediction=prediction, reference=reference)
    assert metric.compute()["f1"] == pytest.approx(f1_score(REFERENCES, PREDICTIONS, average="weighted"))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"predictions": [0] * 5}, "all names or all ids"),
        ({"predictions": [0.9] * 5}, "integer ids, but got 0.9"),
        ({"ignore_labels": [3]}, "all names or all ids"),
        ({"ignore_labels": ["random"]}, "matches no row"),
        ({"ignore_labels": "RANDOM"}, "to be a list"),
        ({"ignore_labels": ["SYN", "ANT", "RANDOM"]}, "every gold label is excluded"),
        ({"predictions": ["SYN"]}, "equal length"),
        ({"predictions": [], "references": []}, "at least one row"),
    ],
)
def test_weighted_f1_rejects_invalid_inputs(overrides, message):
    with pytest.raises(InputError, match=message):
        compute_f1_metric(**overrides)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1))
def test_compute_weighted_f1_matches_scikit_learn(rows):
    predictions, references = zip(*rows, strict=True)
    expected = f1_score(references, predictions, average="weighted", zero_division=0)
    assert compute_weighted_f1(predictions, references)["f1"] == pytest.approx(expected)


def test_spearman_scores_each_group():
    metric = evaluate.load("hf_lrc/spearman")
    scores = metric.compute(predictions=[0.1, 0.2, 0.4, 0.3, 0.5], references=[1, 2, 3, 4, 5], groups=list("NNVVA"))
    assert scores == {
        "spearman": pytest.approx(0.9),
        "per_group": {"A": None, "N": pytest.approx(1), "V": pytest.approx(-1)},
    }


def test_spearman_rejects_nan():
    with pytest.raises(InputError, match="finite"):
        evaluate.load("hf_lrc/spearman").compute(predictions=[float("nan"), 1], references=[1, 2])


def test_compute_calibration_error_weights_bins_by_size():
    calibration_error = compute_calibration_error([0.9, 0.9, 0.3], [True, False, True])
    assert calibration_error == pytest.approx(2 / 3 * 0.4 + 1 / 3 * 0.7)


def test_evaluate_load_lists_the_metrics_for_an_unknown_name():
    with pytest.raises(InputError, match="weighted_f1"):
        evaluate.load("hf_lrc/f1")
