"""The logistic regression, and the helper that fits it."""

import numpy as np
import pytest
from scipy import special

from hf_lrc.utils.regression import (
    compute_logits,
    predict_binary_probabilities,
    predict_class_probabilities,
    stack_feature_rows,
)
from scripts.regression_fitting import fit_binary_regression, fit_multinomial_regression


def test_compute_logits_broadcasts_features_and_ignores_unweighted_ones():
    features = {"cosine": [[1.0, 2.0], [3.0, np.nan]], "is_leaf": [[True], [False]], "unused": [9]}
    logits = compute_logits({"intercept": 1.0, "cosine": 2.0, "is_leaf": -1.0}, features)
    np.testing.assert_array_equal(logits, [[2.0, 4.0], [7.0, np.nan]])


def test_predict_class_probabilities_applies_offsets_and_does_not_overflow():
    weights = {"first": {"intercept": 0.0, "value": 1.0}, "second": {"intercept": 0.0, "value": 0.0}}
    features = stack_feature_rows([{"value": 0.0}, {"value": 1e6}])
    probabilities = predict_class_probabilities(weights, features, {"second": np.log(2)})
    assert probabilities["first"] == pytest.approx([0.25, 1.0])
    assert probabilities["second"] == pytest.approx([0.5, 0.0])


def test_fit_binary_regression_recovers_unstandardized_weights():
    rng = np.random.default_rng(0)
    values = rng.normal(10, 5, 20_000)
    weights = fit_binary_regression({"value": values}, rng.random(len(values)) < special.expit(0.3 * values - 4))
    assert weights == pytest.approx({"intercept": -4, "value": 0.3}, rel=0.05)


def test_fit_binary_regression_shifts_weighted_frequency_to_prior():
    features = {"constant": [1.0] * 4}
    weights = fit_binary_regression(features, [True, True, False, False], sample_weights=[3, 3, 1, 1], prior=0.01)
    assert predict_binary_probabilities(weights, features) == pytest.approx([0.01] * 4, rel=0.01)


def test_fit_multinomial_regression_omits_reference_class():
    features = {"value": [-5.0, 0.0, 5.0] * 30}
    weights = fit_multinomial_regression(features, ["low", "none", "high"] * 30, "none")
    probabilities = predict_class_probabilities(weights, features)
    assert set(weights) == {"low", "high"}
    assert probabilities["low"][0] > 0.8 and probabilities["high"][2] > 0.8
