"""Binary and multinomial logistic regression from weights stored as JSON. `scripts/regression_fitting.py` fits them."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

INTERCEPT_KEY = "intercept"

FloatArray = NDArray[np.float64]
# The values of each feature by its name. The values are lists, arrays or CPU tensors that broadcast to one shape.
FeatureColumns = Mapping[str, ArrayLike]
# The coefficient of each feature by its name, and `INTERCEPT_KEY`.
BinaryWeights = dict[str, float]
# For each class, the weights of its log odds against the reference class, which has no entry.
MultinomialWeights = dict[str, BinaryWeights]


def compute_smoothed_log(probabilities: ArrayLike, smoothing: float) -> np.ndarray:
    """Return log(`probabilities` + `smoothing`), a feature that is bounded however confident a model is."""
    return np.log(np.asarray(probabilities) + smoothing)


def stack_feature_rows(rows: Sequence[Mapping[str, float]]) -> dict[str, FloatArray]:
    """Convert one mapping for each example to one array for each feature. `rows` must not be empty."""
    return {name: np.array([row[name] for row in rows], dtype=np.float64) for name in rows[0]}


def compute_logits(weights: Mapping[str, float], features: FeatureColumns) -> FloatArray:
    """Return the log odds of each example. Features without a weight are ignored, and a NaN value gives NaN.

    Raises:
        KeyError: If `features` lacks a feature of `weights`.
    """
    logits = np.asarray(weights[INTERCEPT_KEY], dtype=np.float64)
    for name, coefficient in weights.items():
        if name != INTERCEPT_KEY:
            logits = logits + coefficient * np.asarray(features[name]).astype(np.float64)
    return logits


def predict_binary_probabilities(weights: Mapping[str, float], features: FeatureColumns) -> FloatArray:
    """Return the probability of the positive class for each example."""
    return special.expit(compute_logits(weights, features))


def predict_class_probabilities(
    weights: MultinomialWeights, features: FeatureColumns, logit_offsets: Mapping[str, ArrayLike] | None = None
) -> dict[str, FloatArray]:
    """Predict the probabilities of a multinomial regression.

    Args:
        weights: The weights of each class except the reference class.
        features: The features of the examples.
        logit_offsets: A value to add to the log odds of a class, for all examples or for each one.

    Returns:
        The probabilities of each class in `weights`. The remainder to 1 is the probability of the reference class.
    """
    offsets = logit_offsets or {}
    logits = [compute_logits(weights[name], features) + np.asarray(offsets.get(name, 0.0)) for name in weights]
    probabilities = special.softmax(np.stack(np.broadcast_arrays(0.0, *logits)), axis=0)
    return dict(zip(weights, probabilities[1:], strict=True))
