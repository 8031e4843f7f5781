"""Fits the weights that `hf_lrc.utils.regression` predicts from. The fitting scripts import this module."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from sklearn.linear_model import LogisticRegression

from hf_lrc.utils.regression import INTERCEPT_KEY, BinaryWeights, FeatureColumns, MultinomialWeights

# A floor on the standard deviation, so that the L2 penalty still restrains the weight of a rare indicator.
_MIN_FEATURE_SCALE = 0.25
_DECIMAL_COUNT = 4


def fit_multinomial_regression(
    features: FeatureColumns,
    labels: ArrayLike,
    reference_class: str,
    *,
    sample_weights: ArrayLike | None = None,
    priors: Mapping[str, float] | None = None,
    inverse_penalty: float = 1.0,
) -> MultinomialWeights:
    """Fit an L2-penalized logistic regression on standardized features.

    Args:
        features: One value for each example, by feature name.
        labels: The class name of each example.
        reference_class: The class that the log odds of the other classes refer to.
        sample_weights: The weight of each example. By default 1.
        priors: The expected frequency of each class except `reference_class`. The intercepts are shifted from the
            frequencies in `labels` to these (logit adjustment).
        inverse_penalty: scikit-learn's `C`.

    Returns:
        The rounded weights of each class except `reference_class`, for unstandardized features.
    """
    matrix = np.column_stack([np.asarray(column).astype(np.float64) for column in features.values()])
    labels = np.asarray(labels)
    sample_weights = np.ones(len(labels)) if sample_weights is None else np.asarray(sample_weights).astype(np.float64)
    means, scales = matrix.mean(0), matrix.std(0).clip(min=_MIN_FEATURE_SCALE)
    classifier = LogisticRegression(C=inverse_penalty, max_iter=2000)
    classifier.fit((matrix - means) / scales, labels, sample_weights)
    coefficients = classifier.coef_ / scales
    parameters = np.column_stack([classifier.intercept_ - coefficients @ means, coefficients])
    if len(parameters) == 1:  # a binary classifier has parameters only for its second class
        parameters = np.vstack([np.zeros_like(parameters), parameters])
    parameters_by_class = dict(zip(classifier.classes_.tolist(), parameters, strict=True))
    reference_parameters = parameters_by_class.pop(reference_class)
    weights = {}
    for class_name, class_parameters in parameters_by_class.items():
        values = class_parameters - reference_parameters
        if priors:
            observed_odds = sample_weights[labels == class_name].sum() / sample_weights[labels == reference_class].sum()
            values[0] += np.log(priors[class_name] / (1 - sum(priors.values())) / observed_odds)
        weights[class_name] = dict(zip([INTERCEPT_KEY, *features], values.round(_DECIMAL_COUNT).tolist(), strict=True))
    return weights


def fit_binary_regression(
    features: FeatureColumns,
    is_positive: ArrayLike,
    *,
    sample_weights: ArrayLike | None = None,
    prior: float | None = None,
    inverse_penalty: float = 1.0,
) -> BinaryWeights:
    """Fit `fit_multinomial_regression` with two classes. `prior` is the expected frequency of the positive one."""
    weights = fit_multinomial_regression(
        features,
        np.where(np.asarray(is_positive), "positive", "negative"),
        "negative",
        sample_weights=sample_weights,
        priors=None if prior is None else {"positive": prior},
        inverse_penalty=inverse_penalty,
    )
    return weights["positive"]
