"""The small networks that convert features to the probability of each predicate. `scripts/fit_match.py` fits them."""

from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from scipy.special import softmax

from hf_lrc.curation.match.arrays import Features
from hf_lrc.utils.regression import compute_smoothed_log

WEIGHTS_PATH = Path(__file__).with_name("weights.safetensors")
# The classes of a pair. With `BROAD`, the target is the most specific broader concept of a source with no equivalent.
EQUIVALENT, BROAD, NARROW, UNMAPPED = range(4)
CLASS_NAMES = ("equivalent", "broad", "narrow", "unmapped")
LOG_SMOOTHING = 0.001
_ROWS_PER_CHUNK = 50_000

# By "STAGE.PARAMETER".
Weights = dict[str, np.ndarray]


@cache
def load_weights() -> Weights:
    """Return the bundled weights of all stages."""
    return load_file(WEIGHTS_PATH)


def stack_features(features: Features, rows: slice | np.ndarray) -> np.ndarray:
    """Return `rows` of `features` as a matrix with shape (pair, feature)."""
    return np.stack([values[rows] for values in features.values()], axis=1, dtype=np.float32)


def predict_probabilities(weights: Weights, stage: str, features: Features) -> np.ndarray:
    """Run the network of `stage`, which has one hidden layer and a skip connection. The shape is (pair, class)."""
    pair_count = len(next(iter(features.values())))
    probabilities = np.empty((pair_count, len(CLASS_NAMES)), np.float32)
    for start in range(0, pair_count, _ROWS_PER_CHUNK):
        chunk = slice(start, start + _ROWS_PER_CHUNK)
        inputs = (stack_features(features, chunk) - weights[f"{stage}.mean"]) / weights[f"{stage}.scale"]
        hidden = np.maximum(inputs @ weights[f"{stage}.hidden"] + weights[f"{stage}.hidden_bias"], 0)
        logits = hidden @ weights[f"{stage}.output"] + inputs @ weights[f"{stage}.skip"] + weights[f"{stage}.bias"]
        probabilities[chunk] = softmax(logits, axis=1)
    return probabilities


def extract_probability_features(probabilities: np.ndarray) -> Features:
    """Return the output of one stage as features of the next."""
    return {
        f"log_{name}": compute_smoothed_log(probabilities[:, index], LOG_SMOOTHING)
        for index, name in enumerate(CLASS_NAMES)
    }
