"""Estimates the probability that each candidate pair has the requested relation."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NotRequired, TypedDict

import torch
from torch import Tensor

from hf_lrc.curation.suggest.candidates import CandidatePairs
from hf_lrc.errors import InputError
from hf_lrc.inference.model_selection import get_default_model_name
from hf_lrc.inference.predictor import Predictor
from hf_lrc.model.heads import compute_head_fingerprint
from hf_lrc.relations import PRETRAINED_LABELS, find_matching_label, get_canonical_relation
from hf_lrc.retrieval.pair_scorer import score_pairs_cached
from hf_lrc.text.spelling import RARE_ZIPF_FREQUENCY, get_min_zipf_frequency
from hf_lrc.utils.regression import BinaryWeights, FeatureColumns, predict_binary_probabilities

log = logging.getLogger(__name__)

WEIGHTS_PATH = Path(__file__).with_name("weights.json")
# A pair to which the relation model gives at least this probability passes the default threshold.
CONFIDENT_PROBABILITY = 0.9
UNSCORED = -1.0
# The relation model takes nearly all of the time. It scores the _MIN_SCORED_PAIRS most probable pairs, and any other
# pair whose retrieval features alone give a probability of at least _MIN_THRESHOLD_FRACTION * threshold.
_MIN_SCORED_PAIRS = 1500
_MIN_THRESHOLD_FRACTION = 0.1
_CUSTOM_LABEL_THRESHOLD = 0.5
_PROBABILITY_FLOOR = 1e-3


class ScoringWeights(TypedDict):
    """The regression that selects pairs for the relation model, the one that gives the score, and its threshold."""

    retrieval: NotRequired[BinaryWeights]
    combined: BinaryWeights
    threshold: float


class CandidateScorer:
    """Scores candidate pairs with two logistic regressions, which `scripts/fit_suggest.py` fits.

    The first uses the retrieval features to select the pairs for the relation model. The second adds the model's
    features and gives the score. A custom label has no regressions, so its score is the model's probability.

    Args:
        predictor: The relation model.
        relation: One of the model's labels, or another name for it.
        language: The language tag of the terms.

    Attributes:
        label: The model's label for `relation`.
        canonical_relation: The canonical name of `label`, or None for a custom label.
        default_threshold: The minimum score to report, unless the user sets one.
        model_weights: All of the model's weights, by relation or kind of rule.

    Raises:
        InputError: If the model has no label for `relation`, or the label means "unrelated".
    """

    def __init__(self, predictor: Predictor, relation: str, language: str = "en") -> None:
        label_id = find_matching_label(
            str(relation), get_canonical_relation(str(relation)), predictor.labels, predictor.label_relations
        )
        if label_id is None or predictor.label_relations[label_id] == "unrelated":
            labels = [label for label in predictor.labels if get_canonical_relation(label) != "unrelated"]
            raise InputError(f"Expected the relation to be one of {', '.join(labels)}, but got {relation!r:.60}.")
        self._predictor = predictor
        self._label_id = label_id
        self._language = language
        self.label = predictor.labels[label_id]
        self.canonical_relation = predictor.label_relations[label_id]
        self.model_weights = _load_model_weights(predictor, language)
        self._weights = None
        if self.canonical_relation:
            self._weights = self.model_weights.get(self.canonical_relation, self.model_weights.get("other"))
        self.default_threshold = self._weights["threshold"] if self._weights else _CUSTOM_LABEL_THRESHOLD

    def __call__(
        self,
        candidates: CandidatePairs,
        sources: Sequence[str],
        targets: Sequence[str],
        threshold: float,
        max_scored_pairs: int | None = None,
    ) -> Tensor:
        """Return each candidate's score, or `UNSCORED` if it is too improbable to score or the model rejects it."""
        row_indices = self._select_rows_to_score(candidates, threshold)[:max_scored_pairs]
        selected = candidates.select_rows(row_indices)
        features = selected.get_feature_columns() | self.extract_model_features(
            selected.list_term_pairs(sources, targets)
        )
        scores = torch.full((len(candidates.features),), UNSCORED)
        scores[row_indices] = compute_scores(self._weights, features)
        if self.canonical_relation == "synonym":
            # Antonyms and co-hyponyms are the costly false positives, so their probability caps a synonym's score.
            is_capped = features["is_acronym"] == 0
            contrast_probabilities = sum(
                features[f"{name}_log_probability"].expm1() for name in ("antonym", "co-hyponym")
            )
            upper_bounds = (1 - _PROBABILITY_FLOOR * contrast_probabilities * is_capped).clamp(min=0).nan_to_num(1)
            scores[row_indices] = scores[row_indices].minimum(upper_bounds)
        return scores

    def _select_rows_to_score(self, candidates: CandidatePairs, threshold: float) -> Tensor:
        """Return the indices of the rows for the relation model, most probable first."""
        if not self._weights:
            return torch.arange(len(candidates.features))
        probabilities = predict_probabilities(self._weights["retrieval"], candidates.get_feature_columns())
        probable_count = int((probabilities >= _MIN_THRESHOLD_FRACTION * threshold).sum())
        return probabilities.argsort(descending=True, stable=True)[: max(probable_count, _MIN_SCORED_PAIRS)]

    def extract_model_features(self, pairs: Sequence[tuple[str, str]]) -> dict[str, Tensor]:
        """Run the relation model, and return its features. `relation_log_odds` is NaN for a pair that it rejects."""
        predictions = score_pairs_cached(self._predictor, pairs)
        probabilities = predictions.logits.softmax(-1)
        log_odds = probabilities[:, self._label_id].logit(eps=1e-5)
        if predictions.errors:
            log_odds[list(predictions.errors)] = torch.nan
            first_error = predictions.errors[min(predictions.errors)]
            log.warning("The model rejected %d pairs. The first error: %s", len(predictions.errors), first_error)
        # The model is far more accurate on frequent words than on the specialized terms of a thesaurus.
        zipf_frequencies = torch.tensor([self._get_pair_frequency(pair) - RARE_ZIPF_FREQUENCY for pair in pairs])
        features = {
            "relation_log_odds": log_odds,
            "zipf_frequency": zipf_frequencies,
            "relation_log_odds_times_zipf_frequency": zipf_frequencies * log_odds,
        }
        # It matters which relation competes: a second choice of "hyponym" suggests a synonym, and "antonym" does not.
        for competing_relation in PRETRAINED_LABELS:
            label_ids = [
                label_id
                for label_id, relation in enumerate(self._predictor.label_relations)
                if relation == competing_relation and label_id != self._label_id
            ]
            probability = probabilities[:, label_ids].sum(1)
            features[f"{competing_relation}_log_probability"] = (probability / _PROBABILITY_FLOOR).log1p()
        return features

    def _get_pair_frequency(self, pair: tuple[str, str]) -> float:
        return min(get_min_zipf_frequency(term, self._language) for term in pair)


def _load_model_weights(predictor: Predictor, language: str) -> dict[str, ScoringWeights]:
    """Load the weights fitted for this model, or else those of the default model for `language`."""
    stored_weights = json.loads(WEIGHTS_PATH.read_text(encoding="utf-8"))
    names_by_fingerprint = {fingerprint: name for name, fingerprint in stored_weights["fingerprints"].items()}
    fingerprint = compute_head_fingerprint(predictor.model.head.state_dict())
    return stored_weights[names_by_fingerprint.get(fingerprint, get_default_model_name(language))]


def compute_scores(
    weights: ScoringWeights | None, features: dict[str, Tensor], trusts_model: Tensor | bool = True
) -> Tensor:
    """Return the score of each pair, or `UNSCORED` if the relation model rejected it.

    Args:
        weights: The regression, or None to return the relation model's probability.
        features: The features, including those from `CandidateScorer.extract_model_features`.
        trusts_model: Where true, a pair that reaches `CONFIDENT_PROBABILITY` scores at least the default threshold.
    """
    model_probabilities = features["relation_log_odds"].sigmoid()
    if not weights:
        return model_probabilities.nan_to_num(UNSCORED)
    scores = predict_probabilities(weights["combined"], features)
    is_confident = (model_probabilities >= CONFIDENT_PROBABILITY) & trusts_model
    return torch.where(is_confident, scores.clamp(min=weights["threshold"]), scores).nan_to_num(UNSCORED)


def predict_probabilities(weights: BinaryWeights, features: FeatureColumns) -> Tensor:
    """Return `predict_binary_probabilities` as a tensor."""
    return torch.from_numpy(predict_binary_probabilities(weights, features)).float()
