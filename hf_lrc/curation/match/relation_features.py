"""The relation model's predictions as features."""

from collections.abc import Sequence

import numpy as np

from hf_lrc.curation.match.arrays import Features
from hf_lrc.curation.match.network import LOG_SMOOTHING
from hf_lrc.inference.predictor import Predictor
from hf_lrc.relations import PRETRAINED_LABELS, Pair, get_nearest_pretrained_label
from hf_lrc.retrieval.pair_scorer import score_pairs_cached
from hf_lrc.utils.regression import compute_smoothed_log

REQUIRED_RELATIONS = ("synonym", "hypernym", "hyponym")


def extract_relation_features(predictor: Predictor, label_pairs: Sequence[Pair]) -> tuple[Features, np.ndarray]:
    """Return the log probability of each relation for `label_pairs`, and whether the model could score each pair."""
    batch = score_pairs_cached(predictor, label_pairs)
    is_scored = np.ones(len(label_pairs), bool)
    is_scored[list(batch.errors)] = False
    probabilities = batch.logits.float().softmax(-1).numpy()[is_scored]
    relations = np.array([get_nearest_pretrained_label(relation) for relation in predictor.label_relations])
    features = {
        f"relation_{relation}": compute_smoothed_log(probabilities[:, relations == relation].sum(1), LOG_SMOOTHING)
        for relation in PRETRAINED_LABELS
    }
    return features, is_scored
